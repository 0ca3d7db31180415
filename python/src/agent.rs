//! minolab's own agents.

use minolab_core::{agent, game::ACTIONS};
use numpy::{PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use rayon::prelude::*;

use crate::{
    boards::{GameRules, Matrix, matrix, positions},
    calls::{exception, interruptible, score_in_slices},
};

#[pyclass(frozen)]
pub struct Player(pub agent::Player);

#[pymethods]
impl Player {
    #[new]
    fn new(py: Python, spec: &str) -> PyResult<Self> {
        interruptible(py, || agent::Player::load(spec)).map(Self)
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
