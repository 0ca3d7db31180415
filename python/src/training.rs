//! A `minolab.torch._engine.Engine` behind the core's trait.
//!
//! Steps go to Python in bursts, and one is taken while the next is being made. If PyTorch has every core,
//! the two take turns, since its threads all wait whenever one of them loses its core.

use std::{
    sync::{Arc, Mutex, OnceLock, PoisonError},
    time::{Duration, Instant},
};

use minolab_core::{
    Error, Result,
    engine::{Batch, Engine, State, Update},
    network::Dimensions,
};
use numpy::IntoPyArray;
use pyo3::prelude::*;

use crate::{
    boards::floats,
    caller::{Answer, ask, post},
    samples::{Samples, settings_of},
    tensors::{self, Tensors},
};

/// The most that a burst may hold and take, which is also how long Ctrl-C may wait for it.
const BURST_STEPS: usize = 32;
const BURST_BYTES: usize = 64 << 20;
const BURST_TIME: Duration = Duration::from_millis(250);

#[derive(Default)]
struct Bursts {
    next: Vec<(Samples, Update)>,
    /// The latest one, which gives the time of a step.
    running: Option<Answer<Duration>>,
    /// The steps that fit in the time of a burst.
    length: usize,
}

pub struct Training {
    engine: Arc<Py<PyAny>>,
    size: Dimensions,
    takes_turns: bool,
    bursts: Mutex<Bursts>,
    /// A step that failed may have been half taken, so nothing of the state can be saved after it.
    fault: OnceLock<Error>,
}

impl Training {
    pub fn new(engine: Py<PyAny>, size: Dimensions) -> Result<Self> {
        let engine = Arc::new(engine);
        let own = engine.clone();
        let takes_turns = ask(move |py| own.call_method0(py, "takes_every_core")?.extract(py))?;
        Ok(Self { engine, size, takes_turns, bursts: Mutex::default(), fault: OnceLock::new() })
    }

    /// Waits for the burst that is running.
    fn finish(&self, bursts: &mut Bursts) -> Result<()> {
        match bursts.running.take().map(Answer::wait) {
            Some(Ok(step)) => bursts.length = BURST_TIME.div_duration_f64(step) as usize,
            Some(Err(fault)) => drop(self.fault.set(fault)),
            None => {}
        }
        self.fault.get().cloned().map_or(Ok(()), Err)
    }

    /// Starts the next burst, once the one before it has ended.
    fn start(&self, bursts: &mut Bursts) -> Result<()> {
        self.finish(bursts)?;
        let (engine, steps) = (self.engine.clone(), std::mem::take(&mut bursts.next));
        let take = move |py: Python| {
            let (start, count) = (Instant::now(), steps.len() as u32);
            let settings = settings_of(py, steps[0].1)?;
            let fields = |(samples, update): (Samples, Update)| {
                Ok((samples.into_fields(py)?, update.step, update.schedule_share))
            };
            let steps = steps.into_iter().map(fields).collect::<PyResult<Vec<_>>>()?;
            engine.call_method1(py, "take_steps", (steps, settings))?;
            Ok(start.elapsed() / count)
        };
        bursts.running = Some(post(take));
        Ok(())
    }

    /// What `read` gives once every step has been taken.
    fn read<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Bound<PyAny>) -> PyResult<T> + Send + 'static,
    ) -> Result<T> {
        let (engine, mut bursts) =
            (self.engine.clone(), self.bursts.lock().unwrap_or_else(PoisonError::into_inner));
        if !bursts.next.is_empty() {
            self.start(&mut bursts)?;
        }
        self.finish(&mut bursts).and_then(|()| ask(move |py| read(engine.bind(py))))
    }
}

impl Engine for Training {
    fn step(&mut self, batch: Batch, update: Update) -> Result<()> {
        let samples = Samples::of(&batch, self.size.input, self.size.head, self.size.rules);
        let mut bursts = self.bursts.lock().unwrap_or_else(PoisonError::into_inner);
        let most = bursts.length.min(BURST_STEPS).min(BURST_BYTES / samples.inputs.len().max(1));
        bursts.next.push((samples, update));
        if bursts.next.len() >= most {
            self.start(&mut bursts)?;
            if self.takes_turns {
                self.finish(&mut bursts)?;
            }
        }
        Ok(())
    }

    fn take_loss(&mut self) -> Result<f64> {
        self.read(|engine| engine.call_method0("take_loss")?.extract())
    }

    fn state(&self) -> Result<State> {
        let mut state = State::new(self.parameters()?);
        state.tensors = self.read(|engine| tensors::from_bytes(engine.call_method0("state")?))?;
        Ok(state)
    }

    fn typed_tensors(&self, parameters: &[f32]) -> Result<Tensors> {
        let parameters = parameters.to_vec();
        self.read(move |engine| {
            let parameters = parameters.into_pyarray(engine.py());
            tensors::from_bytes(engine.call_method1("typed_tensors", (parameters,))?)
        })
    }

    fn parameters(&self) -> Result<Vec<f32>> {
        self.read(|engine| floats(engine.call_method0("parameters")?))
    }

    fn wait(&self) -> Result<()> {
        self.parameters().map(drop)
    }

    fn steps_between_reads(&self) -> u64 {
        BURST_STEPS as u64
    }
}
