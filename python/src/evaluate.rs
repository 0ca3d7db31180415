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
use numpy::{IntoPyArray, PyReadonlyArray2};
use pyo3::{exceptions::PyValueError, prelude::*};

use crate::{
    agent::Player,
    boards::{GameRules, arrays},
    calls::{exception, interruptible, score_in_slices, to_json},
};

/// Boards that a callable is given at once, where there are that many.
const BOARDS: usize = 16_384;

/// `policy` is a [`Player`], or a callable of boards, pieces and the pieces shown after them. `hybrid` holds the options of an agent's name that follow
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
    let mut ignored_preview = None;
    let mut result = if let Ok(player) = policy.cast_bound::<Player>(py) {
        let player = &player.get().0;
        ignored_preview = player.ignored_preview(rules);
        interruptible(py, || player.check(rules).and_then(|()| run(&**player)))?
    } else {
        if rules.preview() > 0 && !policy.getattr(py, "takes_preview")?.is_truthy(py)? {
            ignored_preview = Some(
                "it takes no `preview` argument, so this is its play with no preview".to_owned(),
            );
        }
        let callable =
            Fallible::new(move |rules, positions: &[Position]| call(&policy, rules, positions));
        let own: Arc<dyn Agent> = Arc::new(callable.in_batches_of(BOARDS));
        let mut reranked = None;
        if let Some(options) = hybrid {
            let spread = |judge| {
                Arc::new(OnThreads { judge, interruption: OnceLock::new() }) as Arc<dyn Agent>
            };
            let build =
                || minolab_core::agent::Player::hybrid_around(name, own.clone(), options, spread);
            let player = Call::new().enter(build).map_err(exception)?;
            player.check(rules).map_err(exception)?;
            ignored_preview = ignored_preview.filter(|_| !player.uses_preview());
            reranked = Some(player);
        }
        let agent = reranked.as_deref().unwrap_or(&*own);
        // An agent with such batches is asked from this thread alone, where Python sees Ctrl-C and
        // a framework keeps its settings, such as PyTorch's `no_grad`.
        py.detach(|| Call::new().enter(|| run(agent))).map_err(exception)?
    };
    result.warnings.extend(ignored_preview);
    Ok((to_json(&result)?, Measurement::all_warnings(&[(name, &result)])))
}

/// The callable's scores of the safe placements.
fn call(policy: &Py<PyAny>, rules: Rules, positions: &[Position]) -> PyResult<Vec<Scores>> {
    Python::attach(|py| {
        py.check_signals()?;
        let (boards, pieces) = arrays(py, positions)?;
        let shown = positions.iter().flat_map(Position::preview).map(|piece| piece.index() as u8);
        let shown = shown.collect::<Vec<_>>().into_pyarray(py);
        let answer = policy.bind(py).call1((boards, pieces, shown))?;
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
