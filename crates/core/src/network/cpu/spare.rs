//! Working memory that threads share.

use std::sync::{Mutex, PoisonError};

/// Working memory that threads borrow in turn, so that it is neither allocated nor cleared again.
pub(super) struct Spare<T>(Mutex<Vec<T>>);

impl<T> Default for Spare<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> Spare<T> {
    pub(super) fn lend<R>(&self, new: impl FnOnce() -> T, work: impl FnOnce(&mut T) -> R) -> R {
        let all = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let taken = all().pop();
        let mut memory = taken.unwrap_or_else(new);
        let outcome = work(&mut memory);
        all().push(memory);
        outcome
    }
}
