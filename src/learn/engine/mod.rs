//! Taking gradient steps.

mod cpu;
mod loss;

pub(super) use cpu::{CpuEngine, GRADIENT_BUFFERS};

use super::{
    Device,
    batch::Batches,
    improve::Games,
    optimizer::{State, Update},
    traffic::Profile,
};
use crate::{Result, network::Blueprint};

pub(super) trait Engine: Send {
    /// Takes the batches of the next steps, and the update for each.
    fn load(&mut self, batches: Batches, updates: Vec<Update>) -> Result<()>;
    /// Steps down the next batch's mean loss. It may return before the device has finished.
    fn step(&mut self) -> Result<()>;
    /// Waits until the device has finished.
    fn wait(&self) -> Result<()> {
        Ok(())
    }
    /// The sum of the mean losses of the steps since it was last asked.
    fn take_loss(&mut self) -> Result<f64>;
    /// Steps that should pass between calls of [`Self::take_loss`], which waits for the device.
    fn steps_between_reads(&self) -> u64 {
        1
    }
    fn parameters(&self) -> Result<Vec<f32>>;
    fn state(&self) -> Result<State<Vec<f32>>>;
    /// The games of self-play, if they have moved to its device.
    fn games(&self) -> Result<Option<Games>> {
        Ok(None)
    }
    /// Times each kernel of one more step, if it has kernels and has taken a step.
    fn profile(self: Box<Self>) -> Option<Profile> {
        None
    }
}

pub(super) fn start(
    device: &Device,
    blueprint: &Blueprint,
    state: State<Vec<f32>>,
) -> Result<Box<dyn Engine>> {
    #[cfg_attr(not(feature = "burn"), allow(unused_variables))]
    let device = device.for_network(blueprint)?;
    #[cfg(feature = "wgpu")]
    if let Some(gpu) = device.gpu()? {
        return Ok(Box::new(super::gpu::GpuEngine::new(gpu, blueprint, state)));
    }
    #[cfg(feature = "burn")]
    if let Some(backend) = device.burn()? {
        return Ok(Box::new(super::on_burn::BurnEngine::new(backend, blueprint, state)?));
    }
    Ok(Box::new(CpuEngine::new(blueprint, state)))
}
