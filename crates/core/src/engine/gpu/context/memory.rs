//! How much of a device's memory its work may take, and taking less when it runs out.
//!
//! A page that could not be allocated stays in CubeCL's pool, and spoils every buffer that is put on
//! it. So work that ran out of memory goes to a fresh device on the same adapter.

use std::sync::{Arc, Mutex};

use super::state::{Gpu, lock};
use crate::{Result, guard};

const LEAST_BUDGET: usize = 1 << 24;

impl Gpu {
    /// The bytes of the largest buffer.
    pub fn largest_buffer(&self) -> usize {
        self.client.properties().memory.max_page_size.min(1 << 31) as usize
    }

    /// The bytes that a part of a batch may take.
    pub fn budget(&self) -> usize {
        self.status().budget
    }

    #[cfg(test)]
    pub fn set_budget(&self, bytes: usize) {
        self.status().budget = bytes;
    }

    /// Makes it run out of memory on any buffer of more than `bytes`, as a small card would.
    #[cfg(test)]
    pub fn refuse_buffers_over(&self, bytes: usize) {
        self.status().refuses_over = Some(bytes);
    }

    /// A fresh device that cuts batches finer, if this one has run out of memory and that may mend
    /// it. Buffers that are no longer needed should be dropped first.
    pub fn shrunk(&self) -> Option<Arc<Self>> {
        let budget = self.budget();
        if !self.status().out_of_memory || budget <= LEAST_BUDGET {
            return None;
        }
        // If this fails, so will the next try, which reports it.
        let _ = self.enter(|| self.client.memory_cleanup());
        let mut successor = lock(&self.successor);
        if successor.is_none() {
            let mut fresh = Self::open(&self.opener).ok()?;
            fresh.traffic = self.traffic.clone();
            fresh.status().budget = budget / 4;
            #[cfg(test)]
            self.status().refuses_over.inspect(|&bytes| fresh.refuse_buffers_over(bytes));
            *successor = Some(Arc::new(fresh));
        }
        successor.clone()
    }

    /// The device that new work should go to.
    pub fn latest(self: &Arc<Self>) -> Arc<Self> {
        let successor = lock(&self.successor).clone();
        successor.map_or_else(|| self.clone(), |successor| successor.latest())
    }
}

type Make<T> = Box<dyn Fn(Arc<Gpu>) -> Result<T> + Send + Sync>;

/// Something on a device that can be made again on a fresh one. It is made when first needed.
pub(crate) struct Movable<T> {
    make: Make<T>,
    placed: Mutex<(Arc<Gpu>, Option<Arc<T>>)>,
}

impl<T> Movable<T> {
    pub fn new(
        gpu: Arc<Gpu>,
        make: impl Fn(Arc<Gpu>) -> Result<T> + Send + Sync + 'static,
    ) -> Self {
        Self { make: Box::new(make), placed: Mutex::new((gpu, None)) }
    }

    /// Runs `work`, which cuts itself into parts by [`Gpu::budget`], again for as long as it runs
    /// out of memory and smaller parts may mend that. A panic in CubeCL becomes an error.
    pub fn run<R>(&self, work: impl Fn(&T) -> Result<R>) -> Result<R> {
        loop {
            let gpu = lock(&self.placed).0.latest();
            let outcome = guard::catch(|| work(&*self.on(&gpu)?));
            let outcome = outcome.unwrap_or_else(|panic| gpu.checked(Err(panic)));
            if outcome.is_ok() || !gpu.status().out_of_memory {
                return outcome;
            }
            lock(&self.placed).1 = None;
            if gpu.shrunk().is_none() {
                return outcome;
            }
        }
    }

    fn on(&self, gpu: &Arc<Gpu>) -> Result<Arc<T>> {
        let mut placed = lock(&self.placed);
        if let Some(made) = placed.1.take().filter(|_| Arc::ptr_eq(&placed.0, gpu)) {
            return Ok(placed.1.insert(made).clone());
        }
        placed.0 = gpu.clone();
        Ok(placed.1.insert(Arc::new((self.make)(gpu.clone())?)).clone())
    }
}
