//! Datasets, a batch at a time.

use std::path::PathBuf;

use minolab_core::{
    Call, Shard,
    dataset::{self, Labels},
    network::Encoder,
};
use numpy::IntoPyArray;
use pyo3::{exceptions::PyValueError, prelude::*};

use crate::{
    boards::{GameRules, Matrix, Vector, arrays, encoded, matrix, safe_masks},
    calls::{choice, exception, interruptible},
    queues::queues,
};

#[pyclass(frozen)]
pub struct Dataset(dataset::Dataset);

#[pymethods]
impl Dataset {
    /// `rules` is the JSON of those that were given.
    #[new]
    fn new(py: Python, path: PathBuf, rules: &str) -> PyResult<Self> {
        let rules = serde_json::from_str(rules)
            .map_err(|cause| PyValueError::new_err(cause.to_string()))?;
        interruptible(py, || dataset::Dataset::open_with(path, rules)).map(Self)
    }

    fn rules(&self) -> GameRules {
        GameRules(self.0.rules())
    }

    fn warnings(&self) -> Vec<String> {
        self.0.warnings().into()
    }

    fn rows(&self, split: &str) -> PyResult<u64> {
        Ok(self.0.rows(choice("split", split)?))
    }

    fn batches(
        &self,
        split: &str,
        input: &str,
        sizes: (usize, u64),
        seed: Option<u64>,
        mirror: bool,
        shard: (usize, usize),
    ) -> PyResult<Batches> {
        let ((size, memory_limit), (worker, workers)) = (sizes, shard);
        let encoder = Encoder::new(choice("input", input)?, self.0.rules());
        let batches = self.0.batches(choice("split", split)?, size, seed).map_err(exception)?;
        let shard = Shard::new(worker, workers).map_err(exception)?;
        Ok(Batches(batches.within(memory_limit).shard(shard).mirror(mirror), encoder))
    }
}

#[pyclass]
pub struct Batches(dataset::Batches, Encoder);

#[pymethods]
impl Batches {
    fn next(&mut self, py: Python) -> PyResult<Option<Rows>> {
        let Self(batches, encoder) = self;
        let batch = match batches.reads_files_next() {
            true => interruptible(py, || batches.next().transpose())?,
            false => {
                py.detach(|| Call::new().enter(|| batches.next().transpose())).map_err(exception)?
            }
        };
        Ok(batch.map(|batch| Rows(batch, *encoder)))
    }
}

/// A batch. Each array is made only if it is asked for.
#[pyclass(frozen)]
pub struct Rows(dataset::Minibatch, Encoder);

#[pymethods]
impl Rows {
    fn positions<'py>(&self, py: Python<'py>) -> PyResult<(Matrix<'py, u32>, Vector<'py, u8>)> {
        arrays(py, self.0.positions())
    }

    fn queues<'py>(&self, py: Python<'py>) -> PyResult<Matrix<'py, i8>> {
        queues(py, self.0.positions())
    }

    fn inputs<'py>(&self, py: Python<'py>) -> PyResult<Matrix<'py, f32>> {
        encoded(py, self.1, self.0.positions())
    }

    fn safe<'py>(&self, py: Python<'py>) -> PyResult<Matrix<'py, bool>> {
        safe_masks(py, self.0.rules(), self.0.positions())
    }

    fn actions<'py>(&self, py: Python<'py>) -> Vector<'py, i64> {
        self.0.actions().map(|action| action.action() as i64).collect::<Vec<_>>().into_pyarray(py)
    }

    fn targets<'py>(&self, py: Python<'py>) -> PyResult<Matrix<'py, f32>> {
        matrix(py, py.detach(|| self.0.targets(Labels::Soft).concat()), self.0.rules().actions())
    }
}
