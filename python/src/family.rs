//! A family of networks that Python trains and runs, behind the core's traits.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex, OnceLock, PoisonError},
};

use minolab_core::{
    Error, Result,
    engine::{self, Batch, Engine, Rule, State, Update},
    network::{Dimensions, Evaluator, Head, Input, Sparse},
};
use numpy::{IntoPyArray, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::{
    boards::matrix,
    caller::{Answer, ask, post},
    calls::{BOARDS_AT_ONCE, choice, exception},
};

/// The steps whose batches may be waiting for Python.
const STEPS_AHEAD: usize = 4;
/// The most rows in one forward pass of play.
const ROWS_AT_ONCE: usize = 4096;

/// The fields of a `minolab._families.Size`.
pub type Size = (usize, usize, usize, usize, usize, String);

pub fn size_of(size: Dimensions) -> Size {
    (size.width, size.layers, size.inputs, size.outputs, size.height, size.head.to_string())
}

/// Makes `name` stand for `family`, a `minolab.torch.Family`.
#[pyfunction]
pub fn register(name: String, input: Option<&str>, rate: f32, family: Py<PyAny>) -> PyResult<()> {
    let input = input.map(|name| choice("input", name)).transpose()?;
    engine::register_family(Family { name: name.leak(), input, rate, family: Arc::new(family) })
        .map_err(exception)
}

struct Family {
    name: &'static str,
    input: Option<Input>,
    rate: f32,
    family: Arc<Py<PyAny>>,
}

/// What `job` gives for the `minolab.torch._design.Design` of this size.
fn with_design<T: Send + 'static>(
    family: &Arc<Py<PyAny>>,
    size: Dimensions,
    job: impl FnOnce(Bound<PyAny>) -> PyResult<T> + Send + 'static,
) -> Result<T> {
    let family = family.clone();
    ask(move |py| job(family.bind(py).call_method1("_design", (size_of(size),))?))
}

fn floats(array: Bound<PyAny>) -> PyResult<Vec<f32>> {
    Ok(array.extract::<PyReadonlyArray1<f32>>()?.as_slice()?.into())
}

/// Rows of zeros and ones, end to end.
fn dense<'a>(rows: impl Iterator<Item = &'a [u16]>, count: usize, width: usize) -> Vec<u8> {
    let mut values = vec![0; count * width];
    for (row, on) in values.chunks_mut(width).zip(rows) {
        on.iter().for_each(|&input| row[usize::from(input)] = 1);
    }
    values
}

impl engine::Family for Family {
    fn name(&self) -> &'static str {
        self.name
    }

    fn input(&self) -> Option<Input> {
        self.input
    }

    fn rate(&self) -> f32 {
        self.rate
    }

    fn library(&self) -> String {
        let family = self.family.clone();
        ask(move |py| family.call_method0(py, "_library")?.extract(py)).unwrap_or("PyTorch".into())
    }

    fn follows_device(&self) -> bool {
        true
    }

    fn revision(&self, size: Dimensions) -> Option<String> {
        let family = self.family.clone();
        ask(move |py| family.call_method1(py, "_revision", (size_of(size),))?.extract(py)).ok()
    }

    fn tensors(&self, size: Dimensions) -> Result<Vec<(String, Vec<usize>)>> {
        with_design(&self.family, size, |design| design.getattr("tensors")?.extract())
    }

    fn multiply_adds(&self, size: Dimensions) -> Option<usize> {
        with_design(&self.family, size, |design| design.getattr("multiply_adds")?.extract()).ok()
    }

    fn first_parameters(&self, size: Dimensions, seed: u64) -> Result<Vec<f32>> {
        with_design(&self.family, size, move |design| {
            floats(design.call_method1("first_parameters", (seed,))?)
        })
    }

    fn evaluator(&self, size: Dimensions, parameters: &[f32]) -> Box<dyn Evaluator> {
        let (family, parameters) = (self.family.clone(), parameters.to_vec());
        Box::new(Playing { family, size, parameters, network: OnceLock::new() })
    }

    fn engine(&self, size: Dimensions, state: State) -> Result<Box<dyn Engine>> {
        let family = self.family.clone();
        let engine = ask(move |py| {
            let State { parameters, first, second } = state;
            let arrays = [parameters, first, second].map(|values| values.into_pyarray(py));
            family.call_method1(py, "_engine", (size_of(size), arrays))
        })?;
        Ok(Box::new(Training {
            engine: Arc::new(engine),
            size,
            posted: Mutex::default(),
            fault: OnceLock::new(),
        }))
    }
}

struct Playing {
    family: Arc<Py<PyAny>>,
    size: Dimensions,
    parameters: Vec<f32>,
    /// It is built at the first forward pass, where a failure can be reported.
    network: OnceLock<Arc<Py<PyAny>>>,
}

impl Playing {
    fn network(&self) -> Result<Arc<Py<PyAny>>> {
        if let Some(network) = self.network.get() {
            return Ok(network.clone());
        }
        let (family, size, parameters) = (self.family.clone(), self.size, self.parameters.clone());
        let network = ask(move |py| {
            family.call_method1(py, "_network", (size_of(size), parameters.into_pyarray(py)))
        })?;
        Ok(self.network.get_or_init(|| Arc::new(network)).clone())
    }
}

impl Evaluator for Playing {
    fn forward(&self, inputs: &Sparse) -> Result<Vec<f32>> {
        let (width, mut outputs) = (self.size.inputs, Vec::new());
        for first in (0..inputs.len()).step_by(ROWS_AT_ONCE) {
            let rows = first..inputs.len().min(first + ROWS_AT_ONCE);
            let values = dense(rows.clone().map(|row| inputs.row(row)), rows.len(), width);
            let network = self.network()?;
            outputs.extend(ask(move |py| {
                floats(network.bind(py).call_method1("play", (matrix(py, values, width)?,))?)
            })?);
        }
        Ok(outputs)
    }

    fn games_at_once(&self) -> usize {
        BOARDS_AT_ONCE
    }
}

/// Steps are posted and not waited for, so that Python never waits for a batch.
struct Training {
    engine: Arc<Py<PyAny>>,
    size: Dimensions,
    posted: Mutex<VecDeque<Answer<()>>>,
    /// A step that failed may have been half taken, so nothing of the state can be saved after it.
    fault: OnceLock<Error>,
}

impl Training {
    /// Waits until at most `most` steps are unfinished.
    fn catch_up(&self, most: usize) -> Result<()> {
        let mut posted = self.posted.lock().unwrap_or_else(PoisonError::into_inner);
        let done = posted.len().saturating_sub(most);
        for fault in posted.drain(..done).filter_map(|step| step.wait().err()) {
            self.fault.get_or_init(|| fault);
        }
        self.fault.get().cloned().map_or(Ok(()), Err)
    }

    /// What `read` gives once every step has been taken.
    fn read<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Bound<PyAny>) -> PyResult<T> + Send + 'static,
    ) -> Result<T> {
        let engine = self.engine.clone();
        self.catch_up(0).and_then(|()| ask(move |py| read(engine.bind(py))))
    }
}

impl Engine for Training {
    fn step(&mut self, batch: Batch, update: Update) -> Result<()> {
        let (width, samples, targets) =
            (self.size.inputs, batch.samples(), batch.targets().collect::<Vec<_>>());
        let inputs = if self.size.head == Head::Afterstate {
            let counted = || batch.inputs().zip(&targets).filter(|&(_, &target)| target >= 0.0);
            dense(counted().map(|(on, _)| on), counted().count(), width)
        } else {
            dense(batch.inputs(), samples, width)
        };
        let Update { step, rate, keep, later_share, clip_norm, rule, .. } = update;
        let momentum = if let Rule::Sgd { momentum } = rule { Some(momentum) } else { None };
        let (engine, each) = (self.engine.clone(), targets.len() / samples);
        self.catch_up(STEPS_AHEAD)?;
        let answer = post(move |py| {
            let update = (step, rate, keep, later_share, clip_norm, momentum);
            engine
                .call_method1(
                    py,
                    "step",
                    (matrix(py, inputs, width)?, matrix(py, targets, each)?, update),
                )
                .map(drop)
        });
        self.posted.get_mut().unwrap_or_else(PoisonError::into_inner).push_back(answer);
        Ok(())
    }

    fn take_loss(&mut self) -> Result<f64> {
        self.read(|engine| engine.call_method0("take_loss")?.extract())
    }

    fn state(&self) -> Result<State> {
        let parameters = self.parameters()?;
        self.read(|engine| {
            let moments = |order: usize| floats(engine.call_method1("moments", (order,))?);
            Ok(State { parameters, first: moments(0)?, second: moments(1)? })
        })
    }

    fn parameters(&self) -> Result<Vec<f32>> {
        self.read(|engine| floats(engine.call_method0("parameters")?))
    }

    fn wait(&self) -> Result<()> {
        self.parameters().map(drop)
    }

    fn steps_between_reads(&self) -> u64 {
        32
    }
}
