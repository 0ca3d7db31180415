//! Many games, stepped together.

use minolab_core::{
    env::Env,
    game::{ACTIONS, Placement, PlacementSet},
    network::Encoder,
};
use numpy::{IntoPyArray, PyReadonlyArray1};
use pyo3::{exceptions::PyValueError, prelude::*};

use crate::{
    boards::{GameRules, Matrix, Vector, arrays, encoded, masks},
    calls::{choice, exception},
};

#[pyclass]
#[derive(Clone)]
pub struct Games {
    env: Env,
    encoder: Encoder,
    /// Each game's safe placements. A game that has none is over.
    safe: Vec<PlacementSet>,
    /// Games with this many moves are cut short.
    most_moves: u64,
}

impl Games {
    fn is_truncated(&self, lane: usize) -> bool {
        self.env.games()[lane].moves() >= self.most_moves
    }

    fn find_safe(&mut self) {
        let rules = self.env.rules();
        let games = self.env.positions().iter().zip(self.env.games());
        self.safe.clear();
        self.safe.extend(games.map(|(position, game)| match game.is_over() {
            true => PlacementSet::EMPTY,
            false => rules.safe_placements(&position.board, position.piece),
        }));
    }
}

#[pymethods]
impl Games {
    #[new]
    fn new(
        rules: &GameRules,
        input: &str,
        seeds: Vec<u64>,
        most_moves: Option<u64>,
    ) -> PyResult<Self> {
        let encoder = Encoder::new(choice("observation", input)?, rules.0);
        let mut games = Self {
            env: Env::new(rules.0, seeds).map_err(exception)?,
            encoder,
            safe: Vec::new(),
            most_moves: most_moves.unwrap_or(u64::MAX),
        };
        games.find_safe();
        Ok(games)
    }

    /// Starts the next game in each of `lanes`, or the first of a new seed.
    fn restart(&mut self, lanes: Vec<(usize, Option<u64>)>) -> PyResult<()> {
        for (lane, seed) in lanes {
            match seed {
                _ if lane >= self.safe.len() => {
                    return Err(PyValueError::new_err(format!("there is no game {lane}")));
                }
                Some(seed) => self.env.reseed(lane, seed),
                None => self.env.restart(lane),
            }
            let position = self.env.positions()[lane];
            self.safe[lane] = self.env.rules().safe_placements(&position.board, position.piece);
        }
        Ok(())
    }

    /// Plays `actions`, and returns the lines that each cleared and whether its game is now over. A
    /// game that had ended starts again instead. If `strict`, an action that is no placement of its
    /// piece is an error, and otherwise it loses.
    fn step<'py>(
        &mut self,
        py: Python<'py>,
        actions: PyReadonlyArray1<i64>,
        strict: bool,
    ) -> PyResult<(Vector<'py, f32>, Vector<'py, bool>)> {
        let (actions, positions) = (actions.as_slice()?, self.env.positions());
        let ended: Vec<_> = (0..self.safe.len())
            .map(|lane| self.is_over(lane) || self.is_truncated(lane))
            .collect();
        let mut moves = Vec::with_capacity(positions.len());
        for (lane, (&action, position)) in actions.iter().zip(positions).enumerate() {
            let placement = usize::try_from(action).ok().and_then(Placement::from_action);
            let fault = match placement {
                _ if ended[lane] => None,
                None => Some(format!("actions run from 0 to {}", ACTIONS - 1)),
                Some(placement) if strict && !position.piece.placements().contains(placement) => {
                    Some(format!(
                        "piece {} has no rotation {} at column {}; choose from info[\"action_mask\"], or pass impossible=\"lose\"",
                        position.piece,
                        placement.rotation(),
                        placement.column()
                    ))
                }
                Some(_) => None,
            };
            if let Some(fault) = fault {
                return Err(PyValueError::new_err(format!(
                    "action {action} in game {lane} is impossible: {fault}"
                )));
            }
            moves.push(placement.filter(|_| !ended[lane]));
        }
        let (lines, over): (Vec<_>, Vec<_>) = py
            .detach(|| {
                let lines = self.env.step(&moves)?.iter().map(|&lines| lines as f32).collect();
                (0..moves.len())
                    .filter(|&lane| ended[lane])
                    .for_each(|lane| self.env.restart(lane));
                self.find_safe();
                Ok((lines, self.safe.iter().map(|safe| safe.is_empty()).collect()))
            })
            .map_err(exception)?;
        Ok((lines.into_pyarray(py), over.into_pyarray(py)))
    }

    fn truncated<'py>(&self, py: Python<'py>) -> Vector<'py, bool> {
        (0..self.safe.len())
            .map(|lane| self.is_truncated(lane))
            .collect::<Vec<_>>()
            .into_pyarray(py)
    }

    fn is_over(&self, lane: usize) -> bool {
        self.safe.get(lane).is_none_or(|safe| safe.is_empty())
    }

    fn __deepcopy__(&self, _memo: Py<PyAny>) -> Self {
        self.clone()
    }

    fn observe<'py>(&self, py: Python<'py>) -> PyResult<Matrix<'py, f32>> {
        encoded(py, self.encoder, self.env.positions())
    }

    /// A game that is over allows action 0, so that a masked softmax has something to take.
    fn masks<'py>(&self, py: Python<'py>) -> PyResult<Matrix<'py, bool>> {
        masks(py, self.safe.len(), |lane| match self.safe[lane] {
            PlacementSet::EMPTY => Placement::from_action(0).into_iter().collect(),
            safe => safe,
        })
    }

    fn positions<'py>(&self, py: Python<'py>) -> PyResult<(Matrix<'py, u32>, Vector<'py, u8>)> {
        arrays(py, self.env.positions())
    }

    fn lines<'py>(&self, py: Python<'py>) -> Vector<'py, u64> {
        self.env.games().iter().map(|game| game.lines()).collect::<Vec<_>>().into_pyarray(py)
    }

    /// The pieces that game `lane` shows after its current one.
    fn preview(&self, lane: usize) -> Vec<usize> {
        self.env
            .positions()
            .get(lane)
            .iter()
            .flat_map(|position| position.preview())
            .map(|piece| piece.index())
            .collect()
    }
}
