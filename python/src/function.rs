//! A Python callable as an agent.

use std::sync::Arc;

use minolab_core::{
    Result,
    agent::{Agent, Fallible, OwnAgent, Scores, VisiblePieces},
    game::{Board, MAX_PREVIEW, PlacementSet, Position, Rules, WIDTH},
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
    let own =
        Function { function: Arc::new(function.clone().unbind()), wants_more: !wanted.is_empty() };
    let agent: Arc<dyn Agent> = if of_afterstates {
        let judge = Fallible::of_afterstates(move |rules, left| own.score_boards(rules, left));
        Arc::new(judge.in_batches_of(BOARDS_AT_ONCE))
    } else {
        let policy = Fallible::new(move |rules, positions| own.score_actions(rules, positions));
        Arc::new(policy.in_batches_of(BOARDS_AT_ONCE))
    };
    Ok(OwnAgent {
        agent,
        fingerprint: function.getattr("fingerprint")?.extract()?,
        made_for: made_for.map(|rules| rules.get().0),
        sees: VisiblePieces {
            preview: if takes("preview") { MAX_PREVIEW } else { 0 },
            hold: takes("held") || of_afterstates,
            bag: takes("bag"),
        },
    })
}

struct Function {
    function: Arc<Py<PyAny>>,
    /// Whether it takes more than boards and pieces.
    wants_more: bool,
}

impl Function {
    fn score_actions(&self, rules: Rules, positions: &[Position]) -> Result<Vec<Scores>> {
        let (function, positions, wants_more) =
            (self.function.clone(), positions.to_vec(), self.wants_more);
        ask(move |py| {
            let (boards, pieces) = arrays(py, &positions)?;
            let more = wants_more.then(|| queues(py, &positions)).transpose()?;
            let arguments = (boards, pieces, more, GameRules(rules));
            let answer: PyReadonlyArray2<f32> =
                function.bind(py).call_method1("score_actions", arguments)?.extract()?;
            let rows = positions.iter().zip(answer.as_slice()?.chunks(answer.shape()[1]));
            rows.map(|(position, row)| safe_scores(rules, position, row)).collect()
        })
    }

    fn score_boards(&self, rules: Rules, left: &[(&Position, Board, u32)]) -> Result<Vec<f32>> {
        let boards: Vec<_> = left.iter().map(|(_, board, _)| *board.columns()).collect();
        let lines: Vec<_> = left.iter().map(|&(.., lines)| lines as u8).collect();
        let parents: Option<Vec<_>> =
            self.wants_more.then(|| left.iter().map(|own| *own.0).collect());
        let function = self.function.clone();
        ask(move |py| {
            let boards = matrix(py, boards.into_flattened(), WIDTH)?;
            let more = parents.map(|parents| queues(py, &parents)).transpose()?;
            let arguments = (boards, lines.into_pyarray(py), more, GameRules(rules));
            floats(function.bind(py).call_method1("score_boards", arguments)?)
        })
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
