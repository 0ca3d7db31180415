//! A Burn module as a family of networks.

use std::{
    fmt,
    sync::{Mutex, PoisonError},
};

use burn::{
    module::Module,
    tensor::{Device, Tensor},
};

use super::{
    Backend, BurnEvaluator,
    backend::{matrix, values, vector},
    module::{AnyModule, Forward, Reading, Writing},
    program::Operations,
};
use crate::{
    Result,
    error::{require, usage},
    game::{Piece, WIDTH},
    guard,
    network::{Blueprint, Builder, Evaluator, Family, Head, Input},
};

/// A Burn module that can be built at any width and depth. Once it is [registered](register), its
/// name works wherever `mlp` does. docs/extending.md has a whole example.
pub trait BurnFamily: Module + 'static {
    /// Such as `gru`, for `--arch gru:32x2` and `--family gru`.
    const NAME: &'static str;
    /// The one input that it takes, or `None` if it can take any.
    const INPUT: Option<Input> = None;
    /// AdamW's default peak rate. Above a width of 64, it falls with the square root of the width.
    const RATE: f32 = 0.005;

    /// An untrained network. A model file keeps only its float `Param`s and `RunningState`s, so
    /// nothing else in it may be random. A panic here refuses these dimensions, with its message.
    fn new(dimensions: Dimensions, device: &Device) -> Self;

    /// Maps `[boards, inputs]`, each 0 or 1, to `[boards, outputs]`.
    fn forward(&self, inputs: Tensor<2>) -> Tensor<2>;

    /// Those of one board's forward pass, for a sweep's report.
    fn multiply_adds(_dimensions: Dimensions) -> Option<usize> {
        None
    }
}

/// Lets the rest of this program train, load and play the family `M`.
pub fn register<M: BurnFamily>() -> Result<()> {
    of::<M>().register()
}

pub(super) const fn of<M: BurnFamily>() -> Family {
    Family::new(
        M::NAME,
        M::INPUT,
        M::RATE,
        &const { Modules { build: build::<M>, multiply_adds: M::multiply_adds } },
    )
}

/// The size of the network that a [`BurnFamily`] is asked for.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Dimensions {
    /// The 32 of `gru:32x2`.
    pub width: usize,
    /// The 2 of `gru:32x2`.
    pub layers: usize,
    /// The inputs for one board. For a policy head, the last 7 are the piece.
    pub inputs: usize,
    /// 40 for a policy head, and otherwise 1.
    pub outputs: usize,
    /// The board's rows.
    pub height: usize,
    /// What the outputs mean.
    pub head: Head,
}

impl Dimensions {
    fn of(blueprint: &Blueprint) -> Self {
        Self {
            width: blueprint.arch.widths[0],
            layers: blueprint.arch.hidden_layers(),
            inputs: blueprint.inputs(),
            outputs: blueprint.outputs(),
            height: blueprint.height(),
            head: blueprint.head,
        }
    }

    fn piece_inputs(self) -> usize {
        if self.head == Head::Policy { Piece::ALL.len() } else { 0 }
    }

    /// The features that [`Self::by_column`] gives each column.
    pub fn column_features(self) -> usize {
        (self.inputs - self.piece_inputs()) / WIDTH + WIDTH + self.piece_inputs()
    }

    /// Inputs of [`Input::Columns`] as `[boards, 10, features]`. Each column has its own inputs, its
    /// place, and for a policy head the piece.
    pub fn by_column(self, inputs: Tensor<2>) -> Tensor<3> {
        let ([boards, _], pieces) = (inputs.dims(), self.piece_inputs());
        let own = self.inputs - pieces;
        let places = Tensor::<2>::eye(WIDTH, &inputs.device()).unsqueeze::<3>();
        let mut parts = vec![
            inputs.clone().narrow(1, 0, own).reshape([boards, own / WIDTH, WIDTH]).swap_dims(1, 2),
            places.expand([boards, WIDTH, WIDTH]),
        ];
        if pieces > 0 {
            let piece = inputs.narrow(1, own, pieces).unsqueeze_dim::<3>(1);
            parts.push(piece.expand([boards, WIDTH, pieces]));
        }
        Tensor::cat(parts, 2)
    }

    /// The values that [`Self::join_columns`] takes from each column.
    pub fn column_outputs(self) -> usize {
        self.outputs.div_ceil(WIDTH)
    }

    /// The outputs, from `[boards, 10, column_outputs]`. For a policy head, a column gives the logit of
    /// each rotation whose leftmost cell is there. Any other head gets the mean over the columns.
    pub fn join_columns(self, columns: Tensor<3>) -> Tensor<2> {
        let joined =
            if self.head == Head::Policy { columns.swap_dims(1, 2) } else { columns.mean_dim(1) };
        joined.flatten(1, 2)
    }
}

impl<M: BurnFamily> Forward for M {
    fn outputs(&self, inputs: Tensor<2>) -> Tensor<2> {
        self.forward(inputs)
    }
}

fn build<M: BurnFamily>(dimensions: Dimensions, device: &Device) -> Box<dyn AnyModule> {
    Box::new(M::new(dimensions, device))
}

struct Modules {
    build: fn(Dimensions, &Device) -> Box<dyn AnyModule>,
    multiply_adds: fn(Dimensions) -> Option<usize>,
}

impl fmt::Debug for Modules {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a Burn module")
    }
}

impl Builder for Modules {
    fn tensors(&self, blueprint: &Blueprint) -> Result<Vec<(String, Vec<usize>)>> {
        let slots =
            guard::catch(|| (self.build)(Dimensions::of(blueprint), &Device::flex()).slots())
                .map_err(|cause| usage!("{blueprint} cannot be built: {cause}"))?;
        require!(!slots.is_empty(), "{} has no parameters to train", blueprint.arch);
        Ok(slots.into_iter().map(|slot| (slot.name, slot.shape)).collect())
    }

    fn multiply_adds(&self, blueprint: &Blueprint) -> Option<usize> {
        (self.multiply_adds)(Dimensions::of(blueprint))
    }

    /// They are drawn on the CPU, so a seed gives the same ones on any device.
    fn first_parameters(&self, blueprint: &Blueprint, seed: u64) -> Vec<f32> {
        // Burn has one generator for the whole process.
        static GENERATOR: Mutex<()> = Mutex::new(());
        let (_turn, device) =
            (GENERATOR.lock().unwrap_or_else(PoisonError::into_inner), Device::flex());
        device.seed(seed);
        let module = (self.build)(Dimensions::of(blueprint), &device);
        module.read(Reading::Saved).into_iter().flatten().flat_map(values).collect()
    }

    fn on_cpu(&self, blueprint: &Blueprint, parameters: &[f32]) -> Box<dyn Evaluator> {
        Box::new(BurnEvaluator::new(Backend::flex(), blueprint, parameters))
    }
}

/// A network of any family, on a device of Burn's.
pub(super) struct Loaded {
    pub module: Box<dyn AnyModule>,
    blueprint: Blueprint,
    /// The weights and the bias of a fixed linear map that is added to a module's log risk. Families
    /// that have kernels start from the same map, and go on to train it.
    first_risk: Option<(Tensor<2>, f32)>,
}

impl Loaded {
    pub fn new(blueprint: &Blueprint, parameters: &[f32], device: &Device) -> Self {
        let builder = blueprint.builder().map(|builder| builder as &dyn std::any::Any);
        let modules = builder.and_then(|builder| builder.downcast_ref::<Modules>());
        let mut module = match modules {
            Some(modules) => (modules.build)(Dimensions::of(blueprint), device),
            None => Box::new(Operations::new(blueprint.program(), device)),
        };
        module.write(Writing::Saved(vector(parameters.into(), device)));
        let first_risk = modules.and(blueprint.first_risk());
        let first_risk = first_risk.map(|(weights, bias)| (matrix(weights, 1, device), bias));
        Self { module, blueprint: blueprint.clone(), first_risk }
    }

    pub fn for_play(&self) -> Self {
        let (blueprint, first_risk) = (self.blueprint.clone(), self.first_risk.clone());
        Self { module: self.module.for_play(), blueprint, first_risk }
    }

    pub fn forward(&self, inputs: Tensor<2>) -> Result<Tensor<2>> {
        let (arch, wanted) = (&self.blueprint.arch, [inputs.dims()[0], self.blueprint.outputs()]);
        let outputs = self.module.run(inputs.clone());
        require!(
            outputs.dims() == wanted,
            "{arch} gave outputs of shape {:?}, where a {} head needs {wanted:?}",
            outputs.dims(),
            self.blueprint.head
        );
        Ok(match &self.first_risk {
            Some((weights, bias)) => outputs + inputs.matmul(weights.clone()).add_scalar(*bias),
            None => outputs,
        })
    }
}
