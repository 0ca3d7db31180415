//! A network of any family, with its parameters on a device.

use burn::tensor::{Device, Tensor};

use super::{
    backend::{matrix, vector},
    module::{AnyModule, Writing},
};
use crate::{Result, error::require, network::Dimensions};

pub(crate) struct Loaded {
    pub(super) module: Box<dyn AnyModule>,
    pub(super) family: &'static str,
    pub(super) dimensions: Dimensions,
    /// The weights and the bias of a fixed linear map that is added to a module's log risk. Families
    /// that have kernels start from the same map, and go on to train it.
    pub(super) first_guess: Option<(Tensor<2>, f32)>,
}

impl Loaded {
    pub(super) fn new(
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
