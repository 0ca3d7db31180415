//! A family of networks that Python trains and runs, behind the core's traits.

use std::sync::{Arc, OnceLock};

use minolab_core::{
    Result,
    engine::{self, Engine, State},
    network::{Dimensions, Evaluator, Input, Sparse},
};
use numpy::IntoPyArray;
use pyo3::prelude::*;

use crate::{
    boards::{dense, floats, matrix},
    caller::ask,
    calls::{BOARDS_AT_ONCE, choice, exception},
    training::Training,
};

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

    fn parameter_count(&self, size: Dimensions) -> Option<usize> {
        with_design(&self.family, size, |design| design.getattr("parameter_count")?.extract()).ok()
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
            let moments = |name: &str| match state.tensors.get(name).and_then(|own| own.floats()) {
                Some(values) => values.to_vec(),
                None => vec![0.0; state.parameters.len()],
            };
            let arrays =
                [state.parameters.clone(), moments("first_moments"), moments("second_moments")]
                    .map(|values| values.into_pyarray(py));
            let loss = size.head.loss().to_string();
            family.call_method1(py, "_engine", (size_of(size), arrays, loss))
        })?;
        Ok(Box::new(Training::new(engine, size)?))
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
