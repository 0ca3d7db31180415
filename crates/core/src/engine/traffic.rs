//! What a step costs on a wgpu device.

use serde::Serialize;

/// Counts of what has passed between the host and a device.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Traffic {
    /// Those inside a replayed step included.
    pub launches: u64,
    pub uploads: u64,
    pub reads: u64,
}

impl Traffic {
    /// Adds what was counted between `before` and `after`.
    pub fn add_between(&mut self, before: Self, after: Self) {
        self.launches += after.launches - before.launches;
        self.uploads += after.uploads - before.uploads;
        self.reads += after.reads - before.reads;
    }

    pub fn per_step(self, steps: u64) -> StepTraffic {
        let mean = |count: u64| count as f64 / steps.max(1) as f64;
        StepTraffic {
            launches_per_step: mean(self.launches),
            uploads_per_step: mean(self.uploads),
            reads_per_step: mean(self.reads),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub(crate) struct StepTraffic {
    pub launches_per_step: f64,
    pub uploads_per_step: f64,
    pub reads_per_step: f64,
}

/// One step, taken apart.
#[derive(Debug, Serialize)]
pub struct Profile {
    /// The parts that its batch is cut into.
    pub parts: usize,
    /// The most samples, cells or partial sums that one thread adds up.
    pub longest_sum: usize,
    /// The fewest threads that work in a workgroup of any kernel of ours, but for Muon's and scalar ones.
    pub fewest_working_threads: Option<usize>,
    /// The bytes that the gradient of the layers on one-hot inputs writes and then reads again.
    pub sparse_gradient_bytes: Option<usize>,
    /// Each launch, run alone.
    pub kernels: Vec<KernelTime>,
}

#[derive(Debug, Serialize)]
pub struct KernelTime {
    pub kernel: String,
    /// In all, and the fewest that work in a workgroup. CubeCL's own kernels give neither.
    pub threads: Option<usize>,
    pub working_threads: Option<usize>,
    pub seconds: f64,
}
