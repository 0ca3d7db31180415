//! Working memory that threads share.

use std::{
    sync::{Mutex, PoisonError},
    thread::{self, ThreadId},
};

/// Working memory that threads borrow in turn, so that it is neither allocated nor cleared again. A thread
/// takes back what it last used, which is still in its core's cache.
pub(super) struct Spare<T>(Mutex<Vec<(ThreadId, T)>>);

impl<T> Default for Spare<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> Spare<T> {
    pub(super) fn lend<R>(&self, new: impl FnOnce() -> T, work: impl FnOnce(&mut T) -> R) -> R {
        let all = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let (own, mut free) = (thread::current().id(), all());
        let at = free.iter().position(|(user, _)| *user == own).or(free.len().checked_sub(1));
        let taken = at.map(|at| free.swap_remove(at).1);
        drop(free);
        let mut memory = taken.unwrap_or_else(new);
        let outcome = work(&mut memory);
        all().push((own, memory));
        outcome
    }
}
