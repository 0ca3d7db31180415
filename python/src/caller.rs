//! Running Python code for the core's threads.
//!
//! All of it runs on the thread that made the call. That is where Python sees Ctrl-C, and where a
//! framework keeps its settings, such as PyTorch's `no_grad` or MLflow's active run.

use std::{
    cell::RefCell,
    sync::mpsc::{self, Receiver, RecvTimeoutError, Sender},
    time::{Duration, Instant},
};

use minolab_core::{Call, Error, ErrorKind, Result};
use pyo3::{exceptions::PyException, prelude::*};

/// How often a long call looks for Ctrl-C.
pub const POLL: Duration = Duration::from_millis(50);

/// Work for the calling thread. An error from it ends the whole call.
type Job = Box<dyn FnOnce(Python) -> PyResult<()> + Send>;

thread_local!(static CALLER: RefCell<Option<Sender<Option<Job>>>> = const { RefCell::new(None) });

/// The working threads' end of a call. Dropping it tells the calling thread that the work is over.
pub struct Line(Sender<Option<Job>>);

/// The calling thread's end.
pub struct Caller(Receiver<Option<Job>>);

pub fn connect() -> (Line, Caller) {
    let (sender, receiver) = mpsc::channel();
    (Line(sender), Caller(receiver))
}

impl Line {
    /// Makes every thread of the current pool send its Python work down this line.
    pub fn share(&self) {
        rayon::broadcast(|_| CALLER.set(Some(self.0.clone())));
    }
}

impl Drop for Line {
    fn drop(&mut self) {
        let _ = self.0.send(None);
    }
}

impl Caller {
    /// Does jobs until the work is over, and holds the GIL only for those. An exception that ends the
    /// call cancels it, but jobs still run, so that it can save.
    pub fn serve(self, call: &Call) -> PyResult<()> {
        let (mut ending, mut looked) = (Ok(()), Instant::now());
        loop {
            let mut outcome = match self.0.recv_timeout(POLL) {
                Ok(Some(job)) => Python::attach(job),
                Err(RecvTimeoutError::Timeout) => Ok(()),
                Ok(None) | Err(RecvTimeoutError::Disconnected) => return ending,
            };
            if looked.elapsed() >= POLL {
                outcome = outcome.and(Python::attach(|py| py.check_signals()));
                looked = Instant::now();
            }
            if outcome.is_err() {
                call.cancel();
            }
            ending = ending.and(outcome);
        }
    }
}

/// Has `job` done without waiting for it. Any exception ends the call.
pub fn tell(job: impl FnOnce(Python) -> PyResult<()> + Send + 'static) {
    let job: Job = Box::new(job);
    let unsent = match CALLER.with_borrow(Clone::clone) {
        Some(caller) => caller.send(Some(job)).err().and_then(|refused| refused.0),
        None => Some(job),
    };
    // A thread that works for no caller does the job itself.
    let _ = unsent.map(Python::attach);
}

/// The result of a job that may not have been done yet.
pub struct Answer<T>(Receiver<Result<T>>);

impl<T> Answer<T> {
    pub fn wait(self) -> Result<T> {
        self.0.recv().unwrap_or(Err(Error::Interrupted))
    }
}

/// Has `job` done, after those that this thread has posted before. An exception comes back as the
/// source of an error. One such as `KeyboardInterrupt` also ends the call.
pub fn post<T: Send + 'static>(
    job: impl FnOnce(Python) -> PyResult<T> + Send + 'static,
) -> Answer<T> {
    let (reply, answer) = mpsc::channel();
    tell(move |py| {
        let outcome = job(py);
        let ending =
            outcome.as_ref().err().filter(|raised| !raised.is_instance_of::<PyException>(py));
        let ending = ending.map(|raised| raised.clone_ref(py));
        let kind = if ending.is_some() { ErrorKind::Interrupted } else { ErrorKind::Agent };
        let error = |raised: PyErr| Error::of_kind(kind, raised.to_string(), Some(raised.into()));
        let _ = reply.send(outcome.map_err(error));
        ending.map_or(Ok(()), Err)
    });
    Answer(answer)
}

/// [`post`]s `job` and waits for it.
pub fn ask<T: Send + 'static>(
    job: impl FnOnce(Python) -> PyResult<T> + Send + 'static,
) -> Result<T> {
    post(job).wait()
}
