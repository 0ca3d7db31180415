//! What makes batches on the device, as a part of each recorded step.

use std::sync::Arc;

use burn_cubecl::cubecl::server::Handle;

use super::{Network, kernels::round::ROUND_WORDS};

/// Puts a supplier on the device. It is called again if the first step must be taken again.
pub(crate) type MakeSupplier = Box<dyn Fn(&Arc<Network>) -> Arc<dyn Supplier> + Send>;

/// A source of batches that lives on the device, and renews itself with a moving average of the
/// parameters.
pub(crate) trait Supplier: Send + Sync {
    /// The words of the schedule that steer `step`.
    fn round(&self, step: u64) -> [u32; ROUND_WORDS];

    /// The inputs and targets of `count` samples of the running step's batch, from sample `first` on.
    /// The schedule's rounds begin at word `rounds`.
    fn batch(
        &self,
        schedule: &Handle,
        rounds: usize,
        first: usize,
        count: usize,
    ) -> (Handle, Handle);

    /// Makes new samples, once the running step's gradient has been found.
    fn renew(&self, schedule: &Handle, rounds: usize);

    /// The moving average, which the engine updates.
    fn average(&self) -> &Handle;

    /// How far the average follows the parameters once `steps` steps are done.
    fn averaging_share(&self, steps: u64) -> f32;
}
