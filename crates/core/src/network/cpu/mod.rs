//! Fast inference and gradients on the CPU. Burn's tensors are the plain twin of all of it.

mod backprop;
mod cells;
mod dense;
mod embedding;
mod incremental;
mod kernels;
mod layout;
mod norm;
mod rounding;
mod runner;
mod tiled;
mod window;

use std::sync::{Mutex, PoisonError};

#[doc(hidden)]
pub use backprop::Backprop;
pub(super) use rounding::in_binary_steps;
#[doc(hidden)]
pub use rounding::quantize;

use super::{Blueprint, Evaluator};

/// Fast inference on the calling thread. A row's outputs do not depend on the rest of its batch.
#[doc(hidden)]
pub fn on_cpu(blueprint: &Blueprint, parameters: &[f32]) -> Box<dyn Evaluator> {
    if let Some(builder) = blueprint.builder() {
        return builder.on_cpu(blueprint, parameters);
    }
    match incremental::Incremental::new(blueprint, parameters) {
        Some(fastest) => Box::new(fastest),
        None => Box::new(runner::Runner::new(&blueprint.program(), parameters)),
    }
}

/// Working memory that threads borrow in turn, so that it is neither allocated nor cleared again.
struct Spare<T>(Mutex<Vec<T>>);

impl<T> Default for Spare<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> Spare<T> {
    fn lend<R>(&self, new: impl FnOnce() -> T, work: impl FnOnce(&mut T) -> R) -> R {
        let all = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let taken = all().pop();
        let mut memory = taken.unwrap_or_else(new);
        let outcome = work(&mut memory);
        all().push(memory);
        outcome
    }
}
