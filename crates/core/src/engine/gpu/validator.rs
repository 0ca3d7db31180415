//! Validation on the device.

use std::sync::Arc;

use super::{
    Gpu, Network, groups,
    kernels::{
        GROUP,
        loss::{Agree, Outputs},
    },
    rows::{Picks, Rows},
};
use crate::{
    Result,
    dataset::{Agreement, Packed},
    network::Blueprint,
    store::cancel,
};

/// Rows that stay on the device, to set one set of parameters after another against.
pub(crate) struct Validator {
    network: Network,
    rows: Rows,
    count: usize,
}

impl Validator {
    pub fn new(gpu: Arc<Gpu>, blueprint: &Blueprint, packed: Packed) -> Self {
        let count = packed.rows();
        let rows = gpu.enter(|| {
            let rows = Rows::sized_for(&gpu, &packed);
            rows.write(&gpu, packed);
            rows
        });
        Self { network: Network::new(gpu, blueprint), rows, count }
    }

    /// The sums over its rows.
    pub fn sums(&self, parameters: &[f32]) -> Result<Agreement> {
        self.network.gpu.shrinking(|| self.sums_in_parts(parameters))
    }

    fn sums_in_parts(&self, parameters: &[f32]) -> Result<Agreement> {
        let (network, gpu) = (&self.network, &self.network.gpu);
        let most = (network.most_boards() / network.boards_in_sample()).max(1);
        let figures = gpu.enter(|| {
            let (parameters, figures) = (network.upload(parameters), gpu.empty(2 * self.count));
            for first in (0..self.count).step_by(most) {
                let count = most.min(self.count - first);
                let (bits, targets) = self.rows.batch(network, Picks::InOrder(first), count);
                let values =
                    network.forward(&parameters, &bits, count * network.boards_in_sample());
                let launch =
                    (Agree(Outputs::of(network.blueprint.head)), groups(count.div_ceil(GROUP)));
                gpu.launch("", launch, [values.outputs(), &targets, &figures], [count, first]);
                gpu.wait(&figures).and(cancel::check())?;
            }
            gpu.read(&figures)()
        })?;
        let one = |&[loss, above]: &[f32; 2]| Agreement::of_row(loss.into(), above as usize);
        Ok(figures.as_chunks().0.iter().map(one).sum())
    }
}
