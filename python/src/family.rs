//! A family of networks that Python trains and runs, behind the core's traits.

use std::sync::{Arc, OnceLock};

use minolab_core::{
    Result,
    engine::{self, Engine, State},
    network::{Behaviour, Dimensions, Evaluator, FamilyOptions, Input, Sparse},
};
use numpy::{IntoPyArray, PyReadonlyArray1};
use pyo3::prelude::*;
use serde_json::json;

use crate::{
    boards::{dense, floats, matrix},
    caller::ask,
    calls::{BOARDS_AT_ONCE, choice, exception, value_error},
    tensors,
    training::Training,
};

/// The most rows in one forward pass of play.
const ROWS_AT_ONCE: usize = 4096;

/// The fields of a `minolab._families.Size`.
pub type Size = (usize, usize, usize, usize, usize, String, String, String, String, String);

pub fn size_of(size: Dimensions) -> Size {
    let Dimensions { width, layers, inputs, outputs, height, head, input, .. } = size;
    let [rules, options] = [json!(size.rules), json!(size.options)].map(|own| own.to_string());
    let (head, loss, input) = (head.to_string(), head.loss().to_string(), input.to_string());
    (width, layers, inputs, outputs, height, head, loss, input, rules, options)
}

/// Makes `name` stand for `family`, a `minolab.torch.Family`. Its `options` are JSON.
#[pyfunction]
pub fn register(
    name: String,
    input: Option<&str>,
    rate: f32,
    options: &str,
    has_loss: bool,
    family: Py<PyAny>,
) -> PyResult<()> {
    let input = input.map(|name| choice("input", name)).transpose()?;
    let options = serde_json::from_str(options).map_err(value_error)?;
    let family =
        Family { name: name.leak(), input, rate, options, has_loss, family: Arc::new(family) };
    engine::register_family(family).map_err(exception)
}

/// A [`Behaviour`] as JSON, from each reading's tensors and rounding.
#[pyfunction]
pub fn behaviour(
    exact: &str,
    readings: Vec<(Vec<PyReadonlyArray1<f32>>, f32)>,
) -> PyResult<String> {
    let mut behaviour = Behaviour::new(exact);
    for (tensors, rounding) in &readings {
        let tensors: Vec<_> = tensors.iter().map(|own| own.as_slice()).collect::<Result<_, _>>()?;
        behaviour = behaviour.with(tensors, *rounding);
    }
    serde_json::to_string(&behaviour).map_err(value_error)
}

struct Family {
    name: &'static str,
    input: Option<Input>,
    rate: f32,
    options: FamilyOptions,
    has_loss: bool,
    family: Arc<Py<PyAny>>,
}

impl Family {
    /// What `read` makes of the fact called `name` about its network of this size.
    fn fact<T: Send + 'static>(
        &self,
        size: Dimensions,
        name: &'static str,
        read: fn(Bound<PyAny>) -> PyResult<T>,
    ) -> Result<T> {
        let family = self.family.clone();
        ask(move |py| read(family.bind(py).call_method1("_fact", (size_of(size), name))?))
    }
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

    fn options(&self) -> FamilyOptions {
        self.options
    }

    fn optimizer(&self, size: Dimensions) -> Option<String> {
        let family = self.family.clone();
        ask(move |py| family.call_method1(py, "_optimizer", (size_of(size),))?.extract(py)).ok()?
    }

    fn has_loss(&self) -> bool {
        self.has_loss
    }

    fn behaviour(&self, size: Dimensions) -> Result<Option<Behaviour>> {
        self.fact(size, "behaviour", |text| {
            serde_json::from_str(&text.extract::<String>()?).map_err(value_error)
        })
    }

    fn rounding(&self, size: Dimensions) -> Result<Option<f32>> {
        self.fact(size, "rounding", |share| share.extract())
    }

    fn tensors(&self, size: Dimensions) -> Result<Vec<(String, Vec<usize>)>> {
        self.fact(size, "tensors", |tensors| tensors.extract())
    }

    fn parameter_count(&self, size: Dimensions) -> Option<usize> {
        self.fact(size, "parameter_count", |count| count.extract()).ok()
    }

    fn multiply_adds(&self, size: Dimensions) -> Option<usize> {
        self.fact(size, "multiply_adds", |count| count.extract()).ok()
    }

    fn first_parameters(&self, size: Dimensions, seed: u64) -> Result<Vec<f32>> {
        let family = self.family.clone();
        ask(move |py| {
            floats(family.bind(py).call_method1("_first_parameters", (size_of(size), seed))?)
        })
    }

    fn evaluator(&self, size: Dimensions, parameters: &[f32]) -> Box<dyn Evaluator> {
        let (family, parameters) = (self.family.clone(), parameters.to_vec());
        Box::new(Playing { family, size, parameters, network: OnceLock::new() })
    }

    fn engine(&self, size: Dimensions, state: State) -> Result<Box<dyn Engine>> {
        let family = self.family.clone();
        let engine = ask(move |py| {
            let saved = tensors::to_bytes(py, &state.tensors)?;
            let parameters = state.parameters.into_pyarray(py);
            family.call_method1(py, "_engine", (size_of(size), parameters, saved))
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
