//! minolab's own agents.

use std::{cell::RefCell, collections::BTreeMap};

use minolab_core::{
    agent::{self, Loader, Source, on_cpu},
    game::ACTIONS,
};
use numpy::{PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use rayon::prelude::*;

use crate::{
    boards::{GameRules, Matrix, matrix, positions},
    calls::{exception, interruptible, score_in_slices},
};

#[pyclass(frozen, module = "minolab._native")]
pub struct Player(pub agent::Player, Sources);

/// What each name in an agent's text stood for when it was loaded.
type Sources = BTreeMap<String, Source>;

impl Player {
    /// Takes the names in `spec` from `sources`, and reads only those that it lacks.
    fn load(py: Python, spec: &str, sources: Sources) -> PyResult<Self> {
        interruptible(py, || {
            let sources = RefCell::new(sources);
            let source = |name: &str| {
                let known = sources.borrow().get(name).cloned();
                let source = known.map_or_else(|| Source::load(name), Ok)?;
                sources.borrow_mut().insert(name.into(), source.clone());
                Ok(source)
            };
            let player =
                agent::Player::load_with(spec, Loader { source: &source, backend: &on_cpu })?;
            Ok(Self(player, sources.into_inner()))
        })
    }
}

#[pymethods]
impl Player {
    /// `saved` holds the bytes that some of its names stand for.
    #[new]
    #[pyo3(signature = (spec, saved = BTreeMap::new()))]
    fn new(py: Python, spec: &str, saved: BTreeMap<String, Vec<u8>>) -> PyResult<Self> {
        let source = |(name, bytes): (String, Vec<u8>)| Ok((name, Source::from_bytes(&bytes)?));
        let sources = saved.into_iter().map(source).collect::<Result<_, _>>().map_err(exception)?;
        Self::load(py, spec, sources)
    }

    fn __getnewargs__(&self) -> (&str, BTreeMap<&str, Vec<u8>>) {
        (self.0.name(), self.1.iter().map(|(name, source)| (&**name, source.to_bytes())).collect())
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
        let scores = if self.0.searches {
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
    minolab_core::network::Model::from_bytes(contents)
        .map_err(pyo3::exceptions::PyValueError::new_err)?;
    minolab_core::store::write(&path, contents).map_err(exception)
}
