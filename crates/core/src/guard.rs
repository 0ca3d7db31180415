//! Turning another crate's panic into an error. Burn panics when a GPU fails, and the Parquet
//! reader can on a damaged file.

use std::{
    cell::Cell,
    panic::{self, AssertUnwindSafe},
};

thread_local!(static GUARDED: Cell<bool> = const { Cell::new(false) });

/// Keeps the panics that minolab turns into errors from being printed. It replaces the process's panic hook,
/// so only a program may call it.
pub fn silence_caught_panics() {
    let usual = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        if !GUARDED.get() {
            usual(info);
        }
    }));
}

/// Runs `work`. If it panics, returns the message.
pub fn catch<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    let outer = GUARDED.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(work));
    GUARDED.set(outer);
    outcome.map_err(|payload| match payload.downcast::<String>() {
        Ok(message) => *message,
        Err(payload) => payload.downcast_ref::<&str>().copied().unwrap_or("no reason given").into(),
    })
}
