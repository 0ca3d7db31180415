//! A network's forward pass through Burn.

use std::sync::{Mutex, PoisonError};

use burn::tensor::Device;

use super::{Backend, backend::values, loaded::Loaded};
use crate::{
    Error, ErrorKind, Result, guard,
    network::{Dimensions, Evaluator, Head, Sparse},
};

pub(crate) struct BurnEvaluator {
    backend: Backend,
    family: &'static str,
    dimensions: Dimensions,
    /// A module cannot be shared between threads, so each pass takes a copy, which shares its tensors.
    network: Mutex<Loaded>,
}

impl BurnEvaluator {
    pub fn new(backend: Backend, load: impl FnOnce(&Device) -> Loaded) -> Self {
        let network = backend.enter(|| load(&backend.device));
        let Loaded { family, dimensions, .. } = network;
        Self { backend, family, dimensions, network: network.into() }
    }

    fn pass(&self, rows: &[&[u16]]) -> Result<Vec<f32>> {
        self.backend.enter(|| {
            let network = self.network.lock().unwrap_or_else(PoisonError::into_inner).for_play();
            network.forward(self.backend.inputs(rows, self.dimensions.inputs)).map(values)
        })
    }
}

impl Evaluator for BurnEvaluator {
    fn forward(&self, inputs: &Sparse) -> Result<Vec<f32>> {
        let rows: Vec<_> = inputs.rows().collect();
        let passes =
            || rows.chunks(self.backend.boards_at_once()).map(|rows| self.pass(rows)).collect();
        let outputs: Result<Vec<_>> = guard::catch(passes).map_err(|cause| {
            let message = format!("{} failed in Burn: {}", self.family, cause.trim());
            Error::of_kind(ErrorKind::Device, message, None)
        })?;
        Ok(outputs?.concat())
    }

    fn games_at_once(&self) -> usize {
        match (self.backend.is_wgpu(), self.dimensions.head) {
            (true, _) => 4096,
            (false, Head::Policy) => 256,
            (false, _) => 48,
        }
    }
}
