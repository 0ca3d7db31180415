//! A Python callable as an agent.

use std::sync::{Arc, OnceLock};

use minolab_core::{
    Error, Result,
    agent::{Agent, OwnAgent, Scores, Sight, score_with_hold},
    game::{MAX_PREVIEW, PlacementSet, Position, Rules, WIDTH},
};
use numpy::{IntoPyArray, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::{exceptions::PyValueError, prelude::*};

use crate::{
    boards::{GameRules, arrays, floats, matrix},
    caller::ask,
    calls::BOARDS_AT_ONCE,
    queues::queues,
};

/// The agent of a `minolab._function.Function`.
pub fn own_agent(function: &Bound<PyAny>) -> PyResult<OwnAgent> {
    let made_for: Option<Bound<GameRules>> = function.getattr("made_for")?.extract()?;
    let (wanted, of_afterstates) = (
        function.getattr("wanted")?.extract::<Vec<String>>()?,
        function.getattr("head")?.eq("afterstate")?,
    );
    let takes = |name: &str| wanted.iter().any(|own| own == name);
    let agent = Function {
        function: Arc::new(function.clone().unbind()),
        of_afterstates,
        wants_more: !wanted.is_empty(),
        fault: OnceLock::new(),
    };
    Ok(OwnAgent {
        agent: Arc::new(agent),
        fingerprint: function.getattr("fingerprint")?.extract()?,
        made_for: made_for.map(|rules| rules.get().0),
        sight: Sight {
            preview: if takes("preview") { MAX_PREVIEW } else { 0 },
            hold: takes("held") || of_afterstates,
            bag: takes("bag"),
        },
    })
}

struct Function {
    function: Arc<Py<PyAny>>,
    of_afterstates: bool,
    /// Whether it takes more than boards and pieces.
    wants_more: bool,
    fault: OnceLock<Error>,
}

impl Function {
    fn score_actions(
        &self,
        rules: Rules,
        positions: &[Position],
        allowed: &[PlacementSet],
    ) -> Result<Vec<Scores>> {
        let (function, positions, wants_more) =
            (self.function.clone(), positions.to_vec(), self.wants_more);
        let scores: Vec<Scores> = ask(move |py| {
            let (boards, pieces) = arrays(py, &positions)?;
            let more = wants_more.then(|| queues(py, &positions)).transpose()?;
            let arguments = (boards, pieces, more, GameRules(rules));
            let answer: PyReadonlyArray2<f32> =
                function.bind(py).call_method1("score_actions", arguments)?.extract()?;
            let rows = positions.iter().zip(answer.as_slice()?.chunks(answer.shape()[1]));
            rows.map(|(position, row)| safe_scores(rules, position, row)).collect()
        })?;
        let among = |(scores, allowed): (&Scores, &PlacementSet)| {
            scores.iter().filter(|scored| allowed.contains(scored.0)).collect()
        };
        Ok(scores.iter().zip(allowed).map(among).collect())
    }

    fn score_afterstates(
        &self,
        rules: Rules,
        positions: &[Position],
        allowed: &[PlacementSet],
    ) -> Result<Vec<Scores>> {
        let (mut columns, mut owners) = (Vec::new(), Vec::new());
        let (mut parents, mut lines) = (Vec::new(), Vec::new());
        for (index, (position, allowed)) in positions.iter().zip(allowed).enumerate() {
            for placement in allowed.iter() {
                if let Some(landing) = rules.land(&position.board, position.piece, placement) {
                    columns.extend(landing.board.columns());
                    owners.push((index, placement));
                    parents.extend(self.wants_more.then_some(*position));
                    lines.push(landing.lines as u8);
                }
            }
        }
        let (function, mut scores) = (self.function.clone(), vec![Scores::NONE; positions.len()]);
        if !owners.is_empty() {
            let values = ask(move |py| {
                let more = (!parents.is_empty()).then(|| queues(py, &parents)).transpose()?;
                let arguments = (
                    matrix::<u32>(py, columns, WIDTH)?,
                    lines.into_pyarray(py),
                    more,
                    GameRules(rules),
                );
                floats(function.bind(py).call_method1("score_boards", arguments)?)
            })?;
            for ((index, placement), value) in owners.into_iter().zip(values) {
                // A board that it rates at −∞ is still better than giving up.
                scores[index].set(placement, value.max(f32::MIN));
            }
        }
        Ok(scores)
    }
}

/// `row` may leave out the actions that hold.
fn safe_scores(rules: Rules, position: &Position, row: &[f32]) -> PyResult<Scores> {
    let safe: PlacementSet =
        rules.safe_moves(position).iter().filter(|own| own.action() < row.len()).collect();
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
}

impl Agent for Function {
    fn score(&self, rules: Rules, positions: &[Position]) -> Vec<Scores> {
        let all: Vec<_> = positions.iter().map(|position| rules.moves(position)).collect();
        self.score_among(rules, positions, &all)
    }

    fn score_among(
        &self,
        rules: Rules,
        positions: &[Position],
        allowed: &[PlacementSet],
    ) -> Vec<Scores> {
        let score = if self.of_afterstates { Self::score_afterstates } else { Self::score_actions };
        let unless_faulty = |positions: &[Position], allowed: &[PlacementSet]| {
            if self.fault.get().is_none() && !positions.is_empty() {
                match score(self, rules, positions, allowed) {
                    Ok(scores) => return scores,
                    Err(fault) => drop(self.fault.set(fault)),
                }
            }
            vec![Scores::NONE; positions.len()]
        };
        match self.of_afterstates {
            true => score_with_hold(rules, positions, allowed, unless_faulty),
            false => unless_faulty(positions, allowed),
        }
    }

    fn games_at_once(&self) -> usize {
        BOARDS_AT_ONCE
    }

    fn status(&self) -> Result<()> {
        self.fault.get().cloned().map_or(Ok(()), Err)
    }
}
