//! A step's samples and update, as `minolab.torch` takes them.

use minolab_core::{
    engine::{Batch, Decay, Rule, Update},
    game::{Placement, Position, Rules},
    network::{Encoder, Head, Input},
};
use numpy::{IntoPyArray, PyReadonlyArray2};
use pyo3::{
    prelude::*,
    types::{PyDict, PyTuple},
};

use crate::{
    boards::{GameRules, Positions, Vector, dense, matrix},
    calls::{choice, exception},
};

pub struct Samples {
    /// A row for each board whose target counts.
    pub inputs: Vec<u8>,
    width: usize,
    targets: Vec<f32>,
    margin: f32,
    positions: Positions,
    choices: Vec<i64>,
    moves: Vec<i64>,
}

impl Samples {
    pub fn of(batch: &Batch, input: Input, head: Head, rules: Rules) -> Self {
        let width = Encoder::new(input, rules).for_head(head).width();
        let targets: Vec<_> = batch.targets().collect();
        let inputs = if head == Head::Afterstate {
            let counted = || batch.inputs().zip(&targets).filter(|&(_, &target)| target >= 0.0);
            dense(counted().map(|(on, _)| on), counted().count(), width)
        } else {
            dense(batch.inputs(), batch.samples(), width)
        };
        let action = |placement: Placement| placement.action() as i64;
        Self {
            inputs,
            width,
            targets,
            margin: batch.margin(),
            positions: Positions(rules, batch.positions().collect()),
            choices: batch.choices().map(action).collect(),
            moves: batch.moves().map(action).collect(),
        }
    }

    /// The fields of a `minolab.torch._batch.Samples`.
    pub fn into_fields(self, py: Python) -> PyResult<Bound<PyTuple>> {
        let each = self.targets.len() / self.positions.1.len();
        let (inputs, targets) =
            (matrix(py, self.inputs, self.width)?, matrix(py, self.targets, each)?);
        let [choices, moves] = [self.choices, self.moves].map(|own| own.into_pyarray(py));
        (inputs, targets, self.margin, self.positions, choices, moves).into_pyobject(py)
    }
}

/// The samples by which a module's behaviour is known.
#[pyfunction]
pub fn fixed_samples<'py>(
    py: Python<'py>,
    input: &str,
    head: &str,
    rules: &GameRules,
) -> PyResult<Bound<'py, PyTuple>> {
    let (input, head) = (choice("input", input)?, choice("head", head)?);
    let batch = Batch::fixed(input, head, rules.0).map_err(exception)?;
    Samples::of(&batch, input, head, rules.0).into_fields(py)
}

/// The positions that rows of `cells` show, and the lines that their moves cleared.
#[pyfunction]
pub fn decode<'py>(
    rows: PyReadonlyArray2<'py, u8>,
    head: &str,
    rules: &GameRules,
) -> PyResult<(Positions, Vector<'py, u8>)> {
    let encoder = Encoder::new(Input::Cells, rules.0).for_head(choice("head", head)?);
    let decode = |row: &[u8]| {
        let on = row.iter().enumerate().filter(|&(_, &value)| value != 0).map(|(input, _)| input);
        encoder.decode(on).map(|(position, lines)| (position, lines as u8)).map_err(exception)
    };
    let (positions, lines): (Vec<Position>, Vec<u8>) =
        rows.as_slice()?.chunks(encoder.width()).map(decode).collect::<PyResult<_>>()?;
    Ok((Positions(rules.0, positions), lines.into_pyarray(rows.py())))
}

/// The fields of a `minolab.torch._optimizers.Settings`.
pub fn settings_of<'py>(py: Python<'py>, update: Update) -> PyResult<Bound<'py, PyDict>> {
    // So that 0.01 is the 0.01 of Python, and not 0.009999999776.
    let as_typed = |number: f32| number.to_string().parse::<f64>().unwrap_or(number.into());
    let (rule, momentum) = match update.rule {
        Rule::Muon { momentum, .. } => ("muon", momentum),
        Rule::Sgd { momentum } => ("sgd", momentum),
        _ => ("adamw", 0.0),
    };
    let fields = PyDict::new(py);
    fields.set_item("rule", rule)?;
    fields.set_item("rate", as_typed(update.peak_rate))?;
    fields.set_item("momentum", as_typed(momentum))?;
    fields.set_item("betas", <(f64, f64)>::from(update.betas.map(as_typed)))?;
    fields.set_item("weight_decay", as_typed(update.weight_decay))?;
    fields.set_item("decays_all", update.decay == Decay::All)?;
    fields.set_item("later_share", as_typed(update.later_share))?;
    fields.set_item("clip_norm", update.clip_norm.map(as_typed))?;
    Ok(fields)
}
