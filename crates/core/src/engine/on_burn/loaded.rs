//! A network of any family, with its parameters on a device.

use burn::tensor::{Device, Tensor};

use super::{
    backend::{matrix, vector},
    module::{AnyModule, Writing},
    program::Operations,
};
use crate::{
    Result,
    error::require,
    network::{Blueprint, Dimensions},
};

pub(crate) struct Loaded {
    pub(super) module: Box<dyn AnyModule>,
    pub(super) family: &'static str,
    pub(super) dimensions: Dimensions,
    /// The weights and the bias of a fixed linear map that is added to a module's log risk. Families
    /// that have kernels start from the same map, and go on to train it.
    first_guess: Option<(Tensor<2>, f32)>,
}

impl Loaded {
    pub(super) fn of_module(
        mut module: Box<dyn AnyModule>,
        (family, dimensions): (&'static str, Dimensions),
        parameters: &[f32],
        device: &Device,
    ) -> Self {
        module.write(Writing::Saved(vector(parameters.into(), device)));
        let first_guess = dimensions.first_guess();
        let first_guess = first_guess.map(|(weights, bias)| (matrix(weights, 1, device), bias));
        Self { module, family, dimensions, first_guess }
    }

    /// A network of a family that has kernels.
    pub(super) fn of_operations(
        blueprint: &Blueprint,
        parameters: &[f32],
        device: &Device,
    ) -> Self {
        let module = Box::new(Operations::new(blueprint.program(), device));
        let kind = (blueprint.arch.family_name(), blueprint.dimensions());
        Self { first_guess: None, ..Self::of_module(module, kind, parameters, device) }
    }

    pub(super) fn for_play(&self) -> Self {
        Self { module: self.module.for_play(), first_guess: self.first_guess.clone(), ..*self }
    }

    pub(super) fn forward(&self, inputs: Tensor<2>) -> Result<Tensor<2>> {
        let wanted = [inputs.dims()[0], self.dimensions.outputs];
        let outputs = self.module.run(inputs.clone());
        require!(
            outputs.dims() == wanted,
            "{} gave outputs of shape {:?}, where a {} head needs {wanted:?}",
            self.family,
            outputs.dims(),
            self.dimensions.head
        );
        Ok(match &self.first_guess {
            Some((weights, bias)) => outputs + inputs.matmul(weights.clone()).add_scalar(*bias),
            None => outputs,
        })
    }
}
