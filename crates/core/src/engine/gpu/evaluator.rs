//! A network's forward pass on a wgpu device.

use std::sync::Arc;

use burn_cubecl::cubecl::server::Handle;

use super::{Gpu, Network, mover::GpuMover};
use crate::{
    Result,
    network::{Blueprint, Evaluator, Mover, Sparse},
};

/// Games whose moves make one batch. Their placements are enough to fill any card.
const GAMES: usize = 16_384;

pub(crate) struct GpuEvaluator {
    network: Arc<Network>,
    parameters: Handle,
}

impl GpuEvaluator {
    pub fn new(gpu: Arc<Gpu>, blueprint: &Blueprint, parameters: &[f32]) -> Self {
        let network = Arc::new(Network::new(gpu, blueprint));
        Self { parameters: network.gpu.enter(|| network.upload(parameters)), network }
    }

    fn run(&self, inputs: &Sparse) -> Result<Vec<f32>> {
        let Network { gpu, blueprint, encoding, .. } = &*self.network;
        let (most, outputs) = (self.network.most_boards(), blueprint.outputs());
        let mut out = Vec::with_capacity(inputs.len() * outputs);
        for first in (0..inputs.len()).step_by(most) {
            let boards = most.min(inputs.len() - first);
            let mut bits = vec![0u32; boards * encoding.words];
            for (row, bits) in (first..).zip(bits.chunks_mut(encoding.words)) {
                inputs.row(row).iter().for_each(|&on| bits[usize::from(on / 32)] |= 1 << (on % 32));
            }
            let answer = gpu.enter(|| {
                gpu.read(
                    self.network.forward(&self.parameters, &gpu.upload(bits), boards).outputs(),
                )
            });
            out.extend(
                answer()?.chunks(outputs.next_multiple_of(4)).flat_map(|row| &row[..outputs]),
            );
        }
        Ok(out)
    }
}

impl Evaluator for GpuEvaluator {
    fn forward(&self, inputs: &Sparse) -> Result<Vec<f32>> {
        self.network.gpu.shrinking(|| self.run(inputs))
    }

    fn games_at_once(&self) -> usize {
        GAMES
    }

    fn mover(&self) -> Option<Box<dyn Mover>> {
        Some(Box::new(GpuMover::new(self.network.clone(), self.parameters.clone())))
    }
}
