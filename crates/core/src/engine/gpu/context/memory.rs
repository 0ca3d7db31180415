//! How much of a device's memory its work may take, and taking less when it runs out.

use super::{Gpu, lock};
use crate::{Result, guard};

const LEAST_BUDGET: usize = 1 << 24;

impl Gpu {
    /// The bytes of the largest buffer.
    pub fn largest_buffer(&self) -> usize {
        self.client.properties().memory.max_page_size.min(1 << 31) as usize
    }

    /// The bytes that a part of a batch may take.
    pub fn budget(&self) -> usize {
        lock(&self.status).budget
    }

    #[cfg(test)]
    pub fn set_budget(&self, bytes: usize) {
        lock(&self.status).budget = bytes;
    }

    /// Makes it run out of memory on any buffer of more than `bytes`, as a small card would.
    #[cfg(test)]
    pub fn refuse_buffers_over(&self, bytes: usize) {
        lock(&self.status).refuses_over = Some(bytes);
    }

    /// Whether the last fault was a lack of memory that smaller parts may mend. If so, batches
    /// are cut finer from now on.
    pub fn shrink(&self) -> bool {
        let mut status = lock(&self.status);
        let helps = std::mem::take(&mut status.out_of_memory) && status.budget > LEAST_BUDGET;
        if helps {
            status.budget /= 4;
            drop(status);
            // If this fails, so will the next try, which reports it.
            let _ = self.enter(|| self.client.memory_cleanup());
        }
        helps
    }

    /// Whether the last fault was a recording that another try should mend. A recording may use only
    /// the pages that its first run left, and CubeCL gives those up when a larger buffer outgrows them.
    pub fn outgrew_its_pages(&self) -> bool {
        std::mem::take(&mut lock(&self.status).pool_too_small)
    }

    /// Runs `work`, which cuts itself into parts by [`Self::budget`], again for as long as it runs
    /// out of memory and smaller parts may mend that. A panic in CubeCL becomes an error.
    pub fn shrinking<T>(&self, mut work: impl FnMut() -> Result<T>) -> Result<T> {
        loop {
            match guard::catch(&mut work).unwrap_or_else(|panic| self.checked(Err(panic))) {
                Err(_) if self.shrink() => {}
                outcome => return outcome,
            }
        }
    }
}
