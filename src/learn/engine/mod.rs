//! Taking one gradient step. Burn differentiates the network in both engines.

mod host;
mod resident;

pub(super) use host::Host;
pub(super) use resident::Resident;

use super::{
    Device,
    batch::Batch,
    device::Kind,
    optimizer::{State, Update},
};
use crate::network::Blueprint;

pub(super) trait Engine: Send {
    /// Steps down the batch's mean loss. It may return before the device has finished.
    fn step(&mut self, batch: &Batch, update: Update);
    /// The sum of the mean losses of the steps since it was last asked.
    fn take_loss(&mut self) -> f64;
    /// Steps that should pass between calls of [`Self::take_loss`], which waits for the device.
    fn steps_between_reads(&self) -> u64;
    fn parameters(&self) -> Vec<f32>;
    fn state(&self) -> State<Vec<f32>>;
}

pub(super) fn start(
    device: &Device,
    blueprint: &Blueprint,
    state: State<Vec<f32>>,
) -> Box<dyn Engine> {
    match device.kind {
        Kind::Cpu => Box::new(Host::new(blueprint, state)),
        _ => Box::new(Resident::new(device, blueprint, state)),
    }
}
