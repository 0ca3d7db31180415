//! A Python callable as an agent.

use std::sync::{Arc, OnceLock};

use minolab_core::{
    Error, Result,
    agent::{Agent, OwnAgent, Scores},
    game::{ACTIONS, PlacementSet, Position, Rules, WIDTH},
};
use numpy::{IntoPyArray, PyReadonlyArray2};
use pyo3::{exceptions::PyValueError, prelude::*};

use crate::{
    boards::{GameRules, arrays, floats, matrix},
    caller::ask,
    calls::BOARDS_AT_ONCE,
};

/// The agent of a `minolab._function.Function`.
pub fn own_agent(function: &Bound<PyAny>) -> PyResult<OwnAgent> {
    let made_for: Option<Bound<GameRules>> = function.getattr("made_for")?.extract()?;
    let agent = Function {
        function: Arc::new(function.clone().unbind()),
        of_afterstates: function.getattr("head")?.eq("afterstate")?,
        fault: OnceLock::new(),
    };
    Ok(OwnAgent {
        agent: Arc::new(agent),
        fingerprint: function.getattr("fingerprint")?.extract()?,
        made_for: made_for.map(|rules| rules.get().0),
        uses_preview: function.getattr("takes_preview")?.extract()?,
    })
}

struct Function {
    function: Arc<Py<PyAny>>,
    of_afterstates: bool,
    fault: OnceLock<Error>,
}

impl Function {
    fn score_actions(
        &self,
        rules: Rules,
        positions: &[Position],
        allowed: &[PlacementSet],
    ) -> Result<Vec<Scores>> {
        let (function, positions) = (self.function.clone(), positions.to_vec());
        let scores: Vec<Scores> = ask(move |py| {
            let (boards, pieces) = arrays(py, &positions)?;
            let shown =
                positions.iter().flat_map(Position::preview).map(|piece| piece.index() as u8);
            let shown = shown.collect::<Vec<_>>().into_pyarray(py);
            let arguments = (boards, pieces, shown, rules.height(), rules.overflow().to_string());
            let answer: PyReadonlyArray2<f32> =
                function.bind(py).call_method1("score_actions", arguments)?.extract()?;
            let rows = positions.iter().zip(answer.as_slice()?.as_chunks().0);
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
        for (index, (position, allowed)) in positions.iter().zip(allowed).enumerate() {
            for placement in allowed.iter() {
                if let Some(landing) = rules.land(&position.board, position.piece, placement) {
                    columns.extend(landing.board.columns());
                    owners.push((index, placement));
                }
            }
        }
        let (function, mut scores) = (self.function.clone(), vec![Scores::NONE; positions.len()]);
        if !owners.is_empty() {
            let values = ask(move |py| {
                let arguments = (
                    matrix::<u32>(py, columns, WIDTH)?,
                    rules.height(),
                    rules.overflow().to_string(),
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

fn safe_scores(rules: Rules, position: &Position, row: &[f32; ACTIONS]) -> PyResult<Scores> {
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
}

impl Agent for Function {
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
        if self.fault.get().is_none() && !positions.is_empty() {
            let score =
                if self.of_afterstates { Self::score_afterstates } else { Self::score_actions };
            match score(self, rules, positions, allowed) {
                Ok(scores) => return scores,
                Err(fault) => drop(self.fault.set(fault)),
            }
        }
        vec![Scores::NONE; positions.len()]
    }

    fn games_at_once(&self) -> usize {
        BOARDS_AT_ONCE
    }

    fn status(&self) -> Result<()> {
        self.fault.get().cloned().map_or(Ok(()), Err)
    }
}
