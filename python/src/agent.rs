//! minolab's own agents.

use std::time::Instant;

use minolab_core::{
    agent::{self, Agent, Scores},
    game::{ACTIONS, Position, Rules},
};
use numpy::{PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use rayon::prelude::*;

use crate::{
    boards::{GameRules, Matrix, matrix, positions},
    calls::{POLL, exception, interruptible, pool},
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
        let rows = |scores: Vec<Scores>| scores.into_iter().map(<[f32; ACTIONS]>::from);
        if self.0.searches {
            let scores = interruptible(py, || Ok(in_parallel(agent, rules, &positions)))?;
            return matrix(py, rows(scores).collect::<Vec<_>>().into_flattened(), ACTIONS);
        }
        // Starting threads that can be cancelled would cost more than most calls do. So the work
        // goes in slices that grow to fill the time between looks for Ctrl-C.
        let (pool, mut all) = (pool()?, Vec::with_capacity(positions.len()));
        let mut size = 256 * pool.current_num_threads();
        while all.len() < positions.len() {
            let (slice, start) =
                (&positions[all.len()..positions.len().min(all.len() + size)], Instant::now());
            all.extend(rows(py.detach(|| match slice.len() <= agent.games_at_once() {
                true => agent.score(rules, slice),
                false => pool.install(|| in_parallel(agent, rules, slice)),
            })));
            py.check_signals()?;
            size *= if start.elapsed() < POLL / 4 { 4 } else { 1 };
        }
        matrix(py, all.into_flattened(), ACTIONS)
    }
}

fn in_parallel(agent: &dyn Agent, rules: Rules, positions: &[Position]) -> Vec<Scores> {
    let chunks = positions.par_chunks(agent.games_at_once().max(1));
    chunks.map(|chunk| agent.score(rules, chunk)).collect::<Vec<_>>().concat()
}
