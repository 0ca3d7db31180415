//! Boards as arrays, and the functions of boards alone.

use minolab_core::{
    game::{ACTIONS, Board, Piece, PlacementSet, Position, Rules, Scoring, WIDTH},
    network::{Encoder, Head, Input},
};
use numpy::{
    Element, IntoPyArray, PyArray1, PyArray2, PyArray3, PyArrayMethods, PyReadonlyArray1,
    PyReadonlyArray2,
};
use pyo3::{exceptions::PyValueError, prelude::*};

use crate::{
    calls::{choice, exception, to_json},
    queues::{Queues, with_queue},
};

pub type Matrix<'py, T> = Bound<'py, PyArray2<T>>;
pub type Vector<'py, T> = Bound<'py, PyArray1<T>>;

#[pyclass(frozen, name = "Rules", module = "minolab._native")]
pub struct GameRules(pub Rules);

#[pymethods]
impl GameRules {
    #[new]
    #[pyo3(signature = (height, overflow, dealer = "uniform", preview = 0, hold = false, scoring = None))]
    fn new(
        height: i64,
        overflow: &str,
        dealer: &str,
        preview: i64,
        hold: bool,
        scoring: Option<(String, u64)>,
    ) -> PyResult<Self> {
        let count = |name, value: i64| {
            u32::try_from(value)
                .map_err(|_| PyValueError::new_err(format!("{name} cannot be {value}")))
        };
        let rules = Rules::new(count("height", height)?, choice("overflow", overflow)?)
            .map_err(exception)?;
        let (dealer, preview) = (choice("dealer", dealer)?, count("preview", preview)?);
        let scoring = scoring.map(|(table, pieces)| Scoring::new(table.parse()?, pieces));
        let rules = rules.with_hold(hold).with_scoring(scoring.transpose().map_err(exception)?);
        rules.with_dealer(dealer, preview as usize).map(Self).map_err(exception)
    }

    fn __getnewargs__(&self) -> (u32, String, String, usize, bool, Option<(String, u64)>) {
        let Self(rules) = self;
        let scoring = rules.scoring().map(|own| (own.table().to_string(), own.pieces()));
        (
            rules.height(),
            rules.overflow().to_string(),
            rules.dealer().to_string(),
            rules.preview(),
            rules.has_hold(),
            scoring,
        )
    }

    #[getter]
    fn actions(&self) -> usize {
        self.0.actions()
    }

    fn json(&self) -> PyResult<String> {
        to_json(&self.0)
    }
}

/// The positions of `boards` and `pieces`, each checked. With no pieces, they all hold I.
pub fn positions(
    rules: Rules,
    boards: &PyReadonlyArray2<u32>,
    pieces: Option<&PyReadonlyArray1<u8>>,
    queues: Queues,
) -> PyResult<Vec<Position>> {
    let queues =
        queues.as_ref().map(|own| own.as_slice()).transpose()?.unwrap_or_default().as_chunks().0;
    let pieces = pieces.map(|pieces| pieces.as_slice()).transpose()?.unwrap_or_default();
    let position = |(row, &columns): (usize, &[u32; WIDTH])| {
        let board =
            Board::from_columns(columns).and_then(|board| rules.check(&board).map(|()| board));
        let board =
            board.map_err(|cause| PyValueError::new_err(format!("boards[{row}]: {cause}")))?;
        let number = pieces.get(row).map_or(0, |&piece| usize::from(piece));
        let piece = Piece::ALL
            .get(number)
            .ok_or_else(|| PyValueError::new_err(format!("pieces[{row}] is {number}")))?;
        let position = Position::new(board, *piece);
        Ok(queues.get(row).map_or(position, |queue| with_queue(position, queue)))
    };
    boards.as_slice()?.as_chunks().0.iter().enumerate().map(position).collect()
}

/// `values` as rows of `width`.
pub fn matrix<T: Element>(py: Python<'_>, values: Vec<T>, width: usize) -> PyResult<Matrix<'_, T>> {
    let rows = values.len() / width;
    values.into_pyarray(py).reshape([rows, width])
}

pub fn floats(array: Bound<PyAny>) -> PyResult<Vec<f32>> {
    Ok(array.extract::<PyReadonlyArray1<f32>>()?.as_slice()?.into())
}

/// `count` rows of zeros and ones, end to end, from the inputs that are on in each.
pub fn dense<'a>(rows: impl Iterator<Item = &'a [u16]>, count: usize, width: usize) -> Vec<u8> {
    let mut values = vec![0; count * width];
    for (row, on) in values.chunks_mut(width).zip(rows) {
        on.iter().for_each(|&input| row[usize::from(input)] = 1);
    }
    values
}

/// `rows` rows of `width` zeros, which `fill` then writes without the GIL. NumPy allocates them, so
/// that a lack of memory is an exception.
pub fn filled<'py, T: Element + Send>(
    py: Python<'py>,
    (rows, width): (usize, usize),
    fill: impl FnOnce(&mut [T]) + Send,
) -> PyResult<Matrix<'py, T>> {
    let zeros =
        py.import("numpy")?.call_method1("zeros", ((rows, width), numpy::dtype::<T>(py)))?;
    let array = zeros.cast_into::<PyArray2<T>>()?;
    let mut writable = array.readwrite();
    let values = writable.as_slice_mut()?;
    py.detach(|| fill(values));
    drop(writable);
    Ok(array)
}

/// The boards and pieces of `positions`.
pub fn arrays<'py>(
    py: Python<'py>,
    positions: &[Position],
) -> PyResult<(Matrix<'py, u32>, Vector<'py, u8>)> {
    let boards: Vec<_> = positions.iter().map(|position| *position.board.columns()).collect();
    let pieces: Vec<_> = positions.iter().map(|position| position.piece.index() as u8).collect();
    Ok((matrix(py, boards.into_flattened(), WIDTH)?, pieces.into_pyarray(py)))
}

/// A row of the rules' actions for each of `count` sets.
pub fn masks(
    py: Python<'_>,
    rules: Rules,
    count: usize,
    set: impl Fn(usize) -> PlacementSet + Send,
) -> PyResult<Matrix<'_, bool>> {
    filled(py, (count, rules.actions()), move |masks: &mut [bool]| {
        for (row, mask) in masks.chunks_mut(rules.actions()).enumerate() {
            // A length that is known when it is compiled spares the classic game half of the work.
            match rules.has_hold() {
                true => mask.copy_from_slice(&set(row).mask()),
                false => mask.copy_from_slice(&set(row).mask()[..ACTIONS]),
            }
        }
    })
}

pub fn safe_masks<'py>(
    py: Python<'py>,
    rules: Rules,
    positions: &[Position],
) -> PyResult<Matrix<'py, bool>> {
    masks(py, rules, positions.len(), |row| rules.safe_moves(&positions[row]))
}

pub fn encoded<'py>(
    py: Python<'py>,
    encoder: Encoder,
    positions: &[Position],
) -> PyResult<Matrix<'py, f32>> {
    let mut outcome = Ok(());
    let inputs = filled(py, (positions.len(), encoder.width()), |zeros| {
        outcome = encoder.write(positions, zeros)
    });
    outcome.map_err(exception).and(inputs)
}

#[pyfunction]
pub fn input_width(input: &str, rules: &GameRules) -> PyResult<usize> {
    Ok(Encoder::new(choice::<Input>("the encoding", input)?, rules.0).width())
}

#[pyfunction]
pub fn encode<'py>(
    py: Python<'py>,
    boards: PyReadonlyArray2<u32>,
    pieces: Option<PyReadonlyArray1<u8>>,
    queues: Queues,
    input: &str,
    rules: &GameRules,
) -> PyResult<Matrix<'py, f32>> {
    let encoder = Encoder::new(choice("the encoding", input)?, rules.0);
    let encoder = if pieces.is_some() { encoder } else { encoder.for_head(Head::Value) };
    encoded(py, encoder, &positions(rules.0, &boards, pieces.as_ref(), queues)?)
}

#[pyfunction]
pub fn safe_actions<'py>(
    py: Python<'py>,
    boards: PyReadonlyArray2<u32>,
    pieces: PyReadonlyArray1<u8>,
    queues: Queues,
    rules: &GameRules,
) -> PyResult<Matrix<'py, bool>> {
    safe_masks(py, rules.0, &positions(rules.0, &boards, Some(&pieces), queues)?)
}

#[pyfunction]
pub fn afterstates<'py>(
    py: Python<'py>,
    boards: PyReadonlyArray2<u32>,
    pieces: PyReadonlyArray1<u8>,
    queues: Queues,
    rules: &GameRules,
) -> PyResult<(Bound<'py, PyArray3<u32>>, Matrix<'py, bool>)> {
    let (rules, positions) = (rules.0, positions(rules.0, &boards, Some(&pieces), queues)?);
    let actions = rules.actions();
    let after = filled(py, (positions.len(), actions * WIDTH), |after: &mut [u32]| {
        for (position, after) in positions.iter().zip(after.as_chunks_mut().0.chunks_mut(actions)) {
            for placement in rules.moves(position).iter() {
                if let Some(landing) = rules.outcome(position, placement) {
                    after[placement.action()] = *landing.board.columns();
                }
            }
        }
    })?;
    Ok((after.reshape([positions.len(), actions, WIDTH])?, safe_masks(py, rules, &positions)?))
}

/// The rows of a piece's first rotation, top first.
#[pyfunction]
pub fn draw(piece: usize) -> Vec<&'static str> {
    let drawing = |piece: &Piece| Some(piece.drawing(piece.placements().iter().next()?));
    Piece::ALL.get(piece).and_then(drawing).map_or(Vec::new(), |text| text.split('/').collect())
}
