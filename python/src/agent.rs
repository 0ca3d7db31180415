//! minolab's own agents.

use std::collections::BTreeMap;

use minolab_core::{
    agent::{self, Snapshot},
    game::ACTIONS,
    network::Model,
};
use numpy::{PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use rayon::prelude::*;

use crate::{
    boards::{GameRules, Matrix, matrix, positions},
    calls::{exception, interruptible, score_in_slices},
};

#[pyclass(frozen, module = "minolab._native")]
pub struct Player(pub agent::Player, Snapshot);

impl Player {
    fn load(py: Python, spec: &str, mut snapshot: Snapshot) -> PyResult<Self> {
        interruptible(py, || Ok(Self(snapshot.load(spec)?, snapshot)))
    }
}

#[pymethods]
impl Player {
    /// `saved` holds the bytes that some of its names stand for.
    #[new]
    #[pyo3(signature = (spec, saved = BTreeMap::new()))]
    fn new(py: Python, spec: &str, saved: BTreeMap<String, Vec<u8>>) -> PyResult<Self> {
        Self::load(py, spec, Snapshot::from_files(saved).map_err(exception)?)
    }

    fn __getnewargs__(&self) -> (&str, BTreeMap<String, Vec<u8>>) {
        (self.0.name(), self.1.to_files())
    }

    /// The same weights, with `options` after its name.
    fn with_options(&self, py: Python, options: &str) -> PyResult<Self> {
        Self::load(py, &format!("{}{options}", self.0.name()), self.1.clone())
    }

    fn made_for(&self) -> Option<GameRules> {
        self.0.made_for().map(GameRules)
    }

    fn warnings(&self) -> Vec<String> {
        self.0.warnings().into()
    }

    fn score<'py>(
        &self,
        py: Python<'py>,
        boards: PyReadonlyArray2<u32>,
        pieces: PyReadonlyArray1<u8>,
        rules: &GameRules,
    ) -> PyResult<Matrix<'py, f32>> {
        let (agent, rules) = (&*self.0, rules.0);
        self.0.check(rules).map_err(exception)?;
        let positions = positions(rules, &boards, Some(&pieces))?;
        let scores = if self.0.searches() {
            // One position's search can take long, and only a call of its own can stop that.
            let each = positions
                .par_chunks(agent.games_at_once().max(1))
                .flat_map_iter(|some| agent.score(rules, some));
            interruptible(py, || Ok(each.collect()))?
        } else {
            let score = |rows| agent.score(rules, &positions[rows]);
            py.detach(|| score_in_slices(positions.len(), agent.games_at_once(), score))?
        };
        let rows: Vec<[f32; ACTIONS]> = scores.into_iter().map(Into::into).collect();
        matrix(py, rows.into_flattened(), ACTIONS)
    }
}

/// Writes `contents` at `path`, if they are a sound model file.
#[pyfunction]
pub fn write_model(path: std::path::PathBuf, contents: &[u8]) -> PyResult<()> {
    let model = Model::from_bytes(contents).map_err(pyo3::exceptions::PyValueError::new_err)?;
    model.write(&path).map_err(exception)
}
