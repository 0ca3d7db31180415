//! Many games, stepped together.

use minolab_core::{
    Result,
    env::Env,
    game::{Placement, PlacementSet, Scoring},
};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::{
    boards::{GameRules, Matrix, Positions, Vector, masks},
    calls::{exception, value_error},
};

#[pyclass(module = "minolab._native")]
pub struct Games {
    env: Env,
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

    /// Plays `moves`, and returns the lines of each. The games that had `ended` start again.
    fn play(&mut self, moves: &[Option<Placement>], ended: &[bool]) -> Result<Vec<u32>> {
        let lines = self.env.step(moves)?;
        (0..moves.len()).filter(|&lane| ended[lane]).for_each(|lane| self.env.restart(lane));
        self.find_safe();
        self.over = self.safe.iter().map(|safe| safe.is_empty()).collect();
        Ok(lines)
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
    fn new(rules: &GameRules, seeds: Vec<u64>, most_moves: Option<u64>) -> PyResult<Self> {
        let over = vec![false; seeds.len()];
        let env = Env::new(rules.0, seeds).map_err(exception)?;
        let pieces = rules.0.scoring().map_or(u64::MAX, Scoring::pieces);
        let most_moves = most_moves.unwrap_or(u64::MAX).min(pieces);
        let mut games = Self { env, safe: Vec::new(), over, most_moves };
        games.find_safe();
        Ok(games)
    }

    fn __getnewargs__(&self) -> (GameRules, Vec<u64>, u64) {
        (GameRules(self.env.rules()), Vec::new(), self.most_moves)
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
    fn set_positions(&mut self, lanes: Vec<usize>, given: &Positions) -> PyResult<()> {
        let games = self.over.len();
        for (lane, at) in lanes.into_iter().zip(&given.1).filter(|&(lane, _)| lane < games) {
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
                    return Err(value_error(format!("there is no game {lane}")));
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
                let fault = format!("action {action} in game {lane} is impossible: {fault}");
                return Err(value_error(fault));
            }
            moves.push(placement.filter(|_| !ended[lane]));
        }
        let lines = py.detach(|| self.play(&moves, &ended)).map_err(exception)?;
        let rewards = PyArray1::from_iter(py, lines.iter().map(|&own| rules.reward(own) as f32));
        Ok((rewards, PyArray1::from_slice(py, &self.over), impossible.into_pyarray(py)))
    }

    fn truncated<'py>(&self, py: Python<'py>) -> Vector<'py, bool> {
        PyArray1::from_iter(py, (0..self.safe.len()).map(|lane| self.is_truncated(lane)))
    }

    fn any_ended(&self) -> bool {
        (0..self.over.len()).any(|lane| self.has_ended(lane))
    }

    /// A game that is over allows action 0, so that a masked softmax has something to take.
    fn masks<'py>(&self, py: Python<'py>) -> PyResult<Matrix<'py, bool>> {
        masks(py, self.env.rules(), self.safe.len(), |lane| match self.safe[lane] {
            PlacementSet::EMPTY => Placement::from_action(0).into_iter().collect(),
            safe => safe,
        })
    }

    fn positions(&self) -> Positions {
        Positions(self.env.rules(), self.env.positions().into())
    }

    fn lines<'py>(&self, py: Python<'py>) -> Vector<'py, u64> {
        PyArray1::from_iter(py, self.env.games().iter().map(|game| game.lines()))
    }

    fn points<'py>(&self, py: Python<'py>) -> Vector<'py, u64> {
        let scoring = self.env.rules().scoring().unwrap_or_default();
        PyArray1::from_iter(py, self.env.games().iter().map(|game| scoring.total(game.clears())))
    }
}
