//! A Python callable as an agent.

use std::{collections::BTreeMap, sync::Arc};

use minolab_core::{
    Result,
    agent::{Agent, Fallible, OwnAgent, Scores, VisiblePieces},
    game::{Board, MAX_PREVIEW, PlacementSet, Position, Rules},
};
use numpy::{IntoPyArray, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::{
    boards::{GameRules, Positions, floats},
    caller::ask,
    calls::{BOARDS_AT_ONCE, value_error},
};

/// The agents of a `dict` of `minolab._function.Function`s.
pub fn own_agents(functions: &Bound<PyAny>) -> PyResult<Vec<(String, OwnAgent)>> {
    let functions: BTreeMap<String, Bound<PyAny>> = functions.extract()?;
    functions.into_iter().map(|(name, function)| Ok((name, own_agent(&function)?))).collect()
}

fn own_agent(function: &Bound<PyAny>) -> PyResult<OwnAgent> {
    let made_for: Option<Bound<GameRules>> = function.getattr("made_for")?.extract()?;
    let wanted: Vec<String> = function.getattr("wanted")?.extract()?;
    let of_afterstates = function.getattr("head")?.eq("afterstate")?;
    let takes = |name: &str| wanted.iter().any(|own| own == name);
    let own = Function(Arc::new(function.clone().unbind()));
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

struct Function(Arc<Py<PyAny>>);

impl Function {
    fn score_actions(&self, rules: Rules, positions: &[Position]) -> Result<Vec<Scores>> {
        let (function, positions) = (self.0.clone(), positions.to_vec());
        ask(move |py| {
            let positions = Bound::new(py, Positions(rules, positions))?;
            let answer: PyReadonlyArray2<f32> =
                function.bind(py).call_method1("score_actions", (&positions,))?.extract()?;
            let rows = positions.get().1.iter().zip(answer.as_slice()?.chunks(answer.shape()[1]));
            rows.map(|(position, row)| safe_scores(rules, position, row)).collect()
        })
    }

    /// Each board that is `left` goes with the pieces of the position that it came from.
    fn score_boards(&self, rules: Rules, left: &[(&Position, Board, u32)]) -> Result<Vec<f32>> {
        let after = |&(parent, board, lines): &(&Position, Board, u32)| {
            let mut position = *parent;
            position.board = board;
            (position, lines as u8)
        };
        let (positions, lines): (Vec<_>, Vec<_>) = left.iter().map(after).unzip();
        let function = self.0.clone();
        ask(move |py| {
            let arguments = (Positions(rules, positions), lines.into_pyarray(py));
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
        return Err(value_error(format!(
            "the policy's score is -inf for every safe action of piece {} on the board {:?}",
            position.piece,
            position.board.columns()
        )));
    }
    Ok(scores)
}
