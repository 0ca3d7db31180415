//! Measuring a Python callable, or one of minolab's agents.

use std::{
    ops::Range,
    sync::{Arc, OnceLock},
};

use minolab_core::{
    Call, Error, Silent,
    agent::{Agent, Fallible, Scores},
    evaluate::{EvalSettings, Measurement, measure},
    game::{ACTIONS, PlacementSet, Position, Rules},
};
use numpy::PyReadonlyArray2;
use pyo3::{exceptions::PyValueError, prelude::*};

use crate::{
    agent::Player,
    boards::{GameRules, arrays},
    calls::{exception, interruptible, score_in_slices, to_json},
};

/// Boards that a callable is given at once, where there are that many.
const BOARDS: usize = 16_384;

/// `policy` is a [`Player`] or a callable. `hybrid` holds the options of an agent's name that follow
/// its network, and `settings` is JSON. It returns JSON, with every warning.
#[pyfunction]
pub fn evaluate(
    py: Python,
    policy: Py<PyAny>,
    name: &str,
    hybrid: Option<&str>,
    rules: &GameRules,
    settings: &str,
    seed: u64,
) -> PyResult<(String, Vec<String>)> {
    let settings: EvalSettings =
        serde_json::from_str(settings).map_err(|cause| PyValueError::new_err(cause.to_string()))?;
    let rules = rules.0;
    let run = |agent: &dyn Agent| measure(agent, name, rules, &settings, seed, &Silent);
    let result = if let Ok(player) = policy.cast_bound::<Player>(py) {
        let player = &player.get().0;
        interruptible(py, || player.check(rules).and_then(|()| run(&**player)))?
    } else {
        let callable =
            Fallible::new(move |rules, positions: &[Position]| call(&policy, rules, positions));
        let mut agent: Arc<dyn Agent> = Arc::new(callable.in_batches_of(BOARDS));
        if let Some(options) = hybrid {
            let spread = |judge| {
                Arc::new(OnThreads { judge, interruption: OnceLock::new() }) as Arc<dyn Agent>
            };
            let build = || minolab_core::agent::Player::proposed_by(name, agent, options, spread);
            let player = Call::new().enter(build).map_err(exception)?;
            player.check(rules).map_err(exception)?;
            agent = player.agent;
        }
        // An agent with such batches is asked from this thread alone, where Python sees Ctrl-C and
        // a framework keeps its settings, such as PyTorch's `no_grad`.
        py.detach(|| Call::new().enter(|| run(&*agent))).map_err(exception)?
    };
    Ok((to_json(&result)?, Measurement::all_warnings(&[(name, &result)])))
}

/// The callable's scores of the safe placements.
fn call(policy: &Py<PyAny>, rules: Rules, positions: &[Position]) -> PyResult<Vec<Scores>> {
    Python::attach(|py| {
        py.check_signals()?;
        let answer = policy.bind(py).call1(arrays(py, positions)?)?;
        let answer: PyReadonlyArray2<f32> = answer.extract()?;
        let rows = positions.iter().zip(answer.as_slice()?.as_chunks::<ACTIONS>().0);
        let scores = |(position, row): (&Position, &[f32; ACTIONS])| {
            let safe = rules.safe_placements(&position.board, position.piece);
            let scores: Scores =
                safe.iter().map(|placement| (placement, row[placement.action()])).collect();
            if scores.best().is_none() && !safe.is_empty() {
                return Err(PyValueError::new_err(format!(
                    "the policy's score is -inf for every safe action of piece {} on the board {:?}",
                    position.piece,
                    position.board.columns()
                )));
            }
            Ok(scores)
        };
        rows.map(scores).collect()
    })
}

/// A reranker that shares each large batch among threads.
struct OnThreads {
    judge: Arc<dyn Agent>,
    interruption: OnceLock<Error>,
}

impl Agent for OnThreads {
    fn score(&self, rules: Rules, positions: &[Position]) -> Vec<Scores> {
        let all: Vec<_> = positions.iter().map(|position| position.piece.placements()).collect();
        self.score_among(rules, positions, &all)
    }

    fn score_among(
        &self,
        rules: Rules,
        positions: &[Position],
        allowed: &[PlacementSet],
    ) -> Vec<Scores> {
        let score = |rows: Range<usize>| {
            self.judge.score_among(rules, &positions[rows.clone()], &allowed[rows])
        };
        score_in_slices(positions.len(), self.judge.games_at_once(), score).unwrap_or_else(
            |signal| {
                self.interruption.get_or_init(|| Error::of_agent(signal));
                vec![Scores::NONE; positions.len()]
            },
        )
    }

    fn status(&self) -> minolab_core::Result<()> {
        self.interruption.get().cloned().map_or_else(|| self.judge.status(), Err)
    }
}
