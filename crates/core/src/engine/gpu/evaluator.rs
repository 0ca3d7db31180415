//! A network's forward pass on a wgpu device.

use std::sync::Arc;

use super::{
    Gpu, Network,
    context::Movable,
    kernels::loss::place_of_action,
    mover::{GpuMover, Placed},
};
use crate::{
    Result,
    network::{Blueprint, Evaluator, Mover, Sparse},
};

/// Games whose moves make one batch. Their placements are enough to fill any card.
const GAMES: usize = 16_384;

pub(crate) struct GpuEvaluator(Arc<Movable<Placed>>);

impl GpuEvaluator {
    pub fn new(gpu: Arc<Gpu>, blueprint: &Blueprint, parameters: &[f32]) -> Self {
        let (blueprint, parameters) = (blueprint.clone(), parameters.to_vec());
        let place = move |gpu| Ok(Placed::new(Network::new(gpu, &blueprint), &parameters));
        Self(Arc::new(Movable::new(gpu, place)))
    }
}

fn outputs(Placed { network, parameters, .. }: &Placed, inputs: &Sparse) -> Result<Vec<f32>> {
    let Network { gpu, blueprint, encoding, .. } = network;
    let (most, outputs) = (network.most_boards(), blueprint.outputs());
    let mut out = Vec::with_capacity(inputs.len() * outputs);
    for first in (0..inputs.len()).step_by(most) {
        let boards = most.min(inputs.len() - first);
        let mut bits = vec![0u32; boards * encoding.words];
        for (row, bits) in (first..).zip(bits.chunks_mut(encoding.words)) {
            inputs.row(row).iter().for_each(|&on| bits[usize::from(on / 32)] |= 1 << (on % 32));
        }
        let answer = gpu
            .enter(|| gpu.read(network.forward(parameters, &gpu.upload(bits), boards).outputs()));
        for row in answer()?.chunks(outputs.next_multiple_of(4)) {
            out.extend(
                (0..outputs).map(|own| row[place_of_action(own, network.outputs.by_column)]),
            );
        }
    }
    Ok(out)
}

impl Evaluator for GpuEvaluator {
    fn forward(&self, inputs: &Sparse) -> Result<Vec<f32>> {
        self.0.run(|placed| outputs(placed, inputs))
    }

    fn games_at_once(&self) -> usize {
        GAMES
    }

    fn mover(&self) -> Option<Box<dyn Mover>> {
        Some(Box::new(GpuMover { placed: self.0.clone(), shortlist: None }))
    }
}
