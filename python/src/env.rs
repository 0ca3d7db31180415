//! Many games, stepped together.

use minolab_core::{
    env::Env,
    game::{Placement, PlacementSet, Scoring},
    network::Encoder,
};
use numpy::{IntoPyArray, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::{exceptions::PyValueError, prelude::*};

use crate::{
    boards::{GameRules, Matrix, Vector, arrays, encoded, masks, positions},
    calls::{choice, exception},
    queues::queues,
};

#[pyclass(module = "minolab._native")]
pub struct Games {
    env: Env,
    /// The name of its encoding.
    input: String,
    encoder: Encoder,
    /// Each game's safe placements.
    safe: Vec<PlacementSet>,
    /// Whether a step has left each game with none.
    over: Vec<bool>,
    /// Games with this many moves are cut short.
    most_moves: u64,
}

impl Games {
    fn is_truncated(&self, lane: usize) -> bool {
        self.env.games()[lane].moves() >= self.most_moves
    }

    fn has_ended(&self, lane: usize) -> bool {
        self.over[lane] || self.is_truncated(lane)
    }

    fn find_safe(&mut self) {
        let rules = self.env.rules();
        let games = self.env.positions().iter().zip(self.env.games());
        self.safe.clear();
        self.safe.extend(games.map(|(position, game)| match game.is_over() {
            true => PlacementSet::EMPTY,
            false => rules.safe_moves(position),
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
            over: vec![false; seeds.len()],
            env: Env::new(rules.0, seeds).map_err(exception)?,
            input: input.into(),
            encoder,
            safe: Vec::new(),
            most_moves: most_moves
                .into_iter()
                .chain(rules.0.scoring().map(Scoring::pieces))
                .min()
                .unwrap_or(u64::MAX),
        };
        games.find_safe();
        Ok(games)
    }

    fn __getnewargs__(&self) -> (GameRules, &str, Vec<u64>, u64) {
        (GameRules(self.env.rules()), &self.input, Vec::new(), self.most_moves)
    }

    fn __getstate__(&self) -> (String, Vec<bool>) {
        (self.env.save(), self.over.clone())
    }

    fn __setstate__(&mut self, state: (String, Vec<bool>)) -> PyResult<()> {
        let (lanes, over) = state;
        (self.env, self.over) = (Env::restore(self.env.rules(), &lanes).map_err(exception)?, over);
        self.over.resize(self.env.games().len(), false);
        self.find_safe();
        Ok(())
    }

    /// Deals each game's unseen pieces from a new seed.
    fn redeal(&mut self, seeds: Vec<u64>) {
        (0..self.safe.len()).zip(seeds).for_each(|(lane, seed)| self.env.redeal(lane, seed));
    }

    /// Gives each of `lanes` a board and a piece.
    fn set_positions(
        &mut self,
        lanes: Vec<usize>,
        boards: PyReadonlyArray2<u32>,
        pieces: PyReadonlyArray1<u8>,
    ) -> PyResult<()> {
        let given = positions(self.env.rules(), &boards, Some(&pieces), None)?;
        for (lane, at) in lanes.into_iter().zip(given).filter(|&(lane, _)| lane < self.over.len()) {
            self.env.set_position(lane, at.board, at.piece).map_err(exception)?;
        }
        self.find_safe();
        Ok(())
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
            self.over[lane] = false;
            let position = self.env.positions()[lane];
            self.safe[lane] = self.env.rules().safe_moves(&position);
        }
        Ok(())
    }

    /// Plays `actions`, and returns the lines or points that each earned, whether its game is now over, and
    /// whether it was no placement of its piece. That is an error if `strict`, and otherwise it loses.
    /// A game that had ended starts again instead.
    fn step<'py>(
        &mut self,
        py: Python<'py>,
        actions: PyReadonlyArray1<i64>,
        strict: bool,
    ) -> PyResult<(Vector<'py, f32>, Vector<'py, bool>, Vector<'py, bool>)> {
        let (actions, rules, positions) =
            (actions.as_slice()?, self.env.rules(), self.env.positions());
        let ended: Vec<_> = (0..self.over.len()).map(|lane| self.has_ended(lane)).collect();
        let mut impossible = Vec::with_capacity(positions.len());
        let mut moves = Vec::with_capacity(positions.len());
        for (lane, (&action, position)) in actions.iter().zip(positions).enumerate() {
            let placement = usize::try_from(action).ok().and_then(|action| rules.placement(action));
            // Any action that holds will do for a first hold, which places nothing.
            let only_holds = |own: Placement| {
                own.holds()
                    && rules.outcome(position, own).is_some_and(|landing| !landing.placed_a_piece())
            };
            let exists =
                placement.is_some_and(|own| rules.moves(position).contains(own) || only_holds(own));
            impossible.push(!exists && !ended[lane]);
            let fault = match placement {
                _ if ended[lane] => None,
                None => Some(format!("actions run from 0 to {}", rules.actions() - 1)),
                Some(placement) if strict && placement.holds() && position.has_used_hold() => {
                    Some("there is one hold a move".into())
                }
                Some(placement) if strict && !exists => Some(format!(
                    "piece {} has no rotation {} at column {}; choose from info[\"action_mask\"], or pass impossible=\"lose\"",
                    rules.piece_placed(position, placement).unwrap_or(position.piece),
                    placement.rotation(),
                    placement.column()
                )),
                Some(_) => None,
            };
            if let Some(fault) = fault {
                return Err(PyValueError::new_err(format!(
                    "action {action} in game {lane} is impossible: {fault}"
                )));
            }
            moves.push(placement.filter(|_| !ended[lane]));
        }
        let lines: Vec<_> = py
            .detach(|| {
                let lines = self
                    .env
                    .step(&moves)?
                    .iter()
                    .map(|&lines| rules.reward(lines) as f32)
                    .collect();
                (0..moves.len())
                    .filter(|&lane| ended[lane])
                    .for_each(|lane| self.env.restart(lane));
                self.find_safe();
                self.over = self.safe.iter().map(|safe| safe.is_empty()).collect();
                Ok(lines)
            })
            .map_err(exception)?;
        Ok((
            lines.into_pyarray(py),
            self.over.clone().into_pyarray(py),
            impossible.into_pyarray(py),
        ))
    }

    fn truncated<'py>(&self, py: Python<'py>) -> Vector<'py, bool> {
        (0..self.safe.len())
            .map(|lane| self.is_truncated(lane))
            .collect::<Vec<_>>()
            .into_pyarray(py)
    }

    fn any_ended(&self) -> bool {
        (0..self.over.len()).any(|lane| self.has_ended(lane))
    }

    fn observe<'py>(&self, py: Python<'py>) -> PyResult<Matrix<'py, f32>> {
        encoded(py, self.encoder, self.env.positions())
    }

    /// A game that is over allows action 0, so that a masked softmax has something to take.
    fn masks<'py>(&self, py: Python<'py>) -> PyResult<Matrix<'py, bool>> {
        masks(py, self.env.rules(), self.safe.len(), |lane| match self.safe[lane] {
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

    fn points<'py>(&self, py: Python<'py>) -> Vector<'py, u64> {
        let scoring = self.env.rules().scoring().unwrap_or_default();
        self.env
            .games()
            .iter()
            .map(|game| scoring.total(game.clears()))
            .collect::<Vec<_>>()
            .into_pyarray(py)
    }

    fn queues<'py>(&self, py: Python<'py>) -> PyResult<Matrix<'py, i8>> {
        queues(py, self.env.positions())
    }
}
