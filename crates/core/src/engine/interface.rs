//! The one trait between the training loop and a network.

use std::collections::BTreeMap;

use super::{Batch, Profile, State, Tensor, Update};
use crate::Result;

/// A network in training. The loop, its checkpoints and metrics, `compare` and `improve` know a
/// network only by this. minolab's CPU kernels, its GPU kernels and Burn each implement it.
pub trait Engine: Send {
    /// Takes one step down the batch's mean loss. It may return before its device has finished.
    fn step(&mut self, batch: Batch, update: Update) -> Result<()>;

    /// The sum of the mean losses of the steps since it was last asked.
    fn take_loss(&mut self) -> Result<f64>;

    /// All that a checkpoint must hold for it to go on.
    fn state(&self) -> Result<State>;

    /// The parameters of its [state](Self::state).
    fn parameters(&self) -> Result<Vec<f32>> {
        Ok(self.state()?.parameters)
    }

    /// Those of its family's tensors that it does not hold as 32-bit floats, in their own types, for a
    /// model's file. They are to have the values of `parameters`, which are its own or an average of them.
    fn typed_tensors(&self, _parameters: &[f32]) -> Result<BTreeMap<String, Tensor>> {
        Ok(BTreeMap::new())
    }

    /// Waits until its device has finished.
    fn wait(&self) -> Result<()> {
        Ok(())
    }

    /// Steps that should pass between calls of [`Self::take_loss`], if that waits for a device.
    fn steps_between_reads(&self) -> u64 {
        1
    }

    /// Times each kernel of one more step, if it has kernels and has taken a step.
    #[doc(hidden)]
    fn profile(self: Box<Self>) -> Option<Profile> {
        None
    }
}
