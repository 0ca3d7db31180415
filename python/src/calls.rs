//! Running the core for Python: its threads, Ctrl-C, and its errors as exceptions.

use std::{
    error::Error as _,
    io,
    ops::Range,
    sync::{Arc, Mutex, PoisonError},
    time::Instant,
};

use minolab_core::{Call, Error, ErrorKind, Result, agent::Scores};
use pyo3::{
    exceptions::{PyKeyboardInterrupt, PyRuntimeError, PyValueError},
    prelude::*,
};
use rayon::{ThreadPool, prelude::*};

use crate::caller::{POLL, serving};

/// The games that advance together for an agent that runs Python code. It is asked from one thread.
pub const BOARDS_AT_ONCE: usize = 16_384;

pub fn exception(error: Error) -> PyErr {
    let source = error.source();
    if let Some(own) = source.and_then(|source| source.downcast_ref::<PyErr>()) {
        return Python::attach(|py| own.clone_ref(py));
    }
    if let Some(cause) = source.and_then(|source| source.downcast_ref::<io::Error>()) {
        return io::Error::new(cause.kind(), error.to_string()).into();
    }
    match error.kind() {
        ErrorKind::Usage | ErrorKind::Data => value_error(&error),
        ErrorKind::Interrupted => PyKeyboardInterrupt::new_err(()),
        _ => PyRuntimeError::new_err(error.to_string()),
    }
}

/// This process's threads. A fork leaves its parent's behind, so a child starts its own.
fn pool() -> PyResult<Arc<ThreadPool>> {
    static POOL: Mutex<Option<(u32, Arc<ThreadPool>)>> = Mutex::new(None);
    let mut slot = POOL.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, pool)) = slot.as_ref().filter(|(owner, _)| *owner == std::process::id()) {
        return Ok(pool.clone());
    }
    let pool = Call::new().pool(0).build();
    let pool = Arc::new(pool.map_err(|cause| PyRuntimeError::new_err(cause.to_string()))?);
    std::mem::forget(slot.replace((std::process::id(), pool.clone())));
    Ok(pool)
}

/// Runs `work`, which may take long, without the GIL. Ctrl-C cancels it.
pub fn interruptible<T: Send>(py: Python, work: impl FnOnce() -> Result<T> + Send) -> PyResult<T> {
    run(py, &Call::new(), None, work)
}

/// [`interruptible`], as `call`, on so many `threads`. This thread runs any Python code that it needs.
pub fn run<T: Send>(
    py: Python,
    call: &Call,
    threads: Option<usize>,
    work: impl FnOnce() -> Result<T> + Send,
) -> PyResult<T> {
    let threads = threads.map_or_else(|| pool().map(|pool| pool.current_num_threads()), Ok)?;
    py.detach(|| serving(call, threads, work))?.map_err(exception)
}

/// Scores `count` positions on every thread, `chunk` at a time. It is called without the GIL.
///
/// [`interruptible`] starts threads, which would cost more than most of these calls do. So the work
/// goes in slices that grow to fill the time between looks for Ctrl-C.
pub fn score_in_slices(
    count: usize,
    chunk: usize,
    score: impl Fn(Range<usize>) -> Vec<Scores> + Sync,
) -> PyResult<Vec<Scores>> {
    let chunk = chunk.max(1);
    if count <= chunk {
        return Ok(score(0..count));
    } else if chunk >= BOARDS_AT_ONCE {
        let each = (0..count).step_by(chunk).map(|first| score(first..count.min(first + chunk)));
        return Ok(each.flatten().collect());
    }
    let (pool, mut all, mut looked) = (pool()?, Vec::with_capacity(count), Instant::now());
    let mut size = 2 * chunk * pool.current_num_threads();
    while all.len() < count {
        let (start, end) = (Instant::now(), count.min(all.len() + size));
        let chunks = (all.len()..end).into_par_iter().step_by(chunk);
        let scored = chunks.map(|first| score(first..end.min(first + chunk)));
        all.extend(pool.install(|| scored.collect::<Vec<_>>()).into_iter().flatten());
        size *= if start.elapsed() < POLL / 8 { 8 } else { 1 };
        if looked.elapsed() > POLL {
            Python::attach(|py| py.check_signals())?;
            looked = Instant::now();
        }
    }
    Ok(all)
}

/// One of the core's enums, from its name on the command line.
pub fn choice<T: serde::de::DeserializeOwned>(what: &str, name: &str) -> PyResult<T> {
    minolab_core::named(name).map_err(|cause| value_error(format!("{what} is {cause}")))
}

pub fn value_error(cause: impl ToString) -> PyErr {
    PyValueError::new_err(cause.to_string())
}
