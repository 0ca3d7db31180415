//! Playing as if the dealer were an adversary, by alpha-beta search.

use super::{
    budget::{Budget, Purse},
    scale::Judge,
};
use crate::{
    agent::{Agent, Scores, interface::every_placement},
    game::{Afterstate, Piece, Placement, PlacementSet, Position, Rules},
    search::{Duel, alpha_beta},
};

/// The most pieces that one line of play places.
const DEEPEST: u32 = 32;
/// The pieces that are usually worst come first, since they cut the search soonest.
const WORST_FIRST: [Piece; 7] =
    [Piece::S, Piece::Z, Piece::O, Piece::J, Piece::L, Piece::T, Piece::I];

/// It scores only the placement that it chooses: the search proves no more of the others than that
/// they are no better.
pub(in crate::agent) struct Minimax {
    pub judge: Judge,
    pub budget: Budget,
}

#[derive(Clone, Copy)]
struct State {
    /// The sum of the move scores so far.
    carried: f32,
    placed: u32,
    phase: Phase,
}

#[derive(Clone, Copy)]
enum Phase {
    /// The player is to make one of these moves.
    Dealt(Position, PlacementSet),
    /// The adversary is to answer this placement, which has this score.
    Placed(Placement, f32, Afterstate),
}

struct Game<'a> {
    judge: &'a Judge,
    rules: Rules,
    purse: Purse,
}

impl Duel for Game<'_> {
    type State = State;

    fn maximises(&self, state: &State) -> bool {
        matches!(state.phase, Phase::Dealt(..))
    }

    fn children(&mut self, state: &State) -> Vec<State> {
        let (position, allowed) = match state.phase {
            Phase::Dealt(position, allowed) => (position, allowed),
            Phase::Placed(.., left) => {
                let mut futures: Vec<_> = left.futures(self.rules).collect();
                futures.sort_by_key(|next| WORST_FIRST.iter().position(|&own| own == next.piece));
                let deal =
                    |next| State { phase: Phase::Dealt(next, self.rules.moves(&next)), ..*state };
                return futures.into_iter().map(deal).collect();
            }
        };
        self.purse.spend(1);
        let scores = self.judge.agent.score_among(self.rules, &[position], &[allowed])[0];
        let place = |(placement, score)| {
            let (landing, left) = self.rules.play(&position, placement)?;
            Some(State {
                carried: state.carried + self.judge.scale.move_score(self.rules, &landing),
                placed: state.placed + 1,
                phase: Phase::Placed(placement, state.carried + score, left),
            })
        };
        scores.iter().filter_map(place).collect()
    }

    /// Depths are odd, so a line ends on a dealt piece only when it is lost. A later loss is better.
    fn value(&self, state: &State) -> f32 {
        match state.phase {
            Phase::Placed(_, score, _) => score,
            Phase::Dealt(..) => {
                self.judge.scale.loss_score() * (1.0 + 1.0 / (1 + state.placed) as f32)
            }
        }
    }

    fn is_spent(&self) -> bool {
        self.purse.is_empty()
    }
}

impl Minimax {
    fn search(
        &self,
        rules: Rules,
        position: &Position,
        allowed: PlacementSet,
        deepest: u32,
    ) -> Scores {
        let root = State { carried: 0.0, placed: 0, phase: Phase::Dealt(*position, allowed) };
        let mut game = Game { judge: &self.judge, rules, purse: self.budget.open() };
        let verdict = alpha_beta(&mut game, &root, (1..2 * deepest).step_by(2));
        let choice = verdict.and_then(|verdict| match verdict.choice.phase {
            Phase::Placed(placement, ..) => Some((placement, verdict.value)),
            Phase::Dealt(..) => None,
        });
        choice.into_iter().collect()
    }
}

impl Agent for Minimax {
    fn score(&self, rules: Rules, positions: &[Position]) -> Vec<Scores> {
        self.score_among(rules, positions, &every_placement(rules, positions))
    }

    fn score_among(
        &self,
        rules: Rules,
        positions: &[Position],
        allowed: &[PlacementSet],
    ) -> Vec<Scores> {
        let search = |(position, &allowed)| self.search(rules, position, allowed, DEEPEST);
        positions.iter().zip(allowed).map(search).collect()
    }

    fn games_at_once(&self) -> usize {
        1
    }

    fn status(&self) -> crate::Result<()> {
        self.judge.agent.status()
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use proptest::prelude::*;

    use super::*;
    use crate::{agent::searching::scale::Scale, game::samples, heuristic::published};

    proptest! {
        #![proptest_config(samples::config(40))]
        #[test]
        fn two_pieces_deep_it_finds_the_best_worst_case((rules, positions) in samples::positions(1)) {
            let (heuristic, Position { board, piece, .. }) = (published("dt10").unwrap(), positions[0]);
            let worst_case = |landing: crate::game::Landing| {
                let best = heuristic.best_scores(rules, &Piece::ALL.map(|next| Position::new(landing.board, next)));
                heuristic.move_score(rules, &landing) + best.into_iter().fold(f32::INFINITY, f32::min)
            };
            let landings = piece.placements().iter().filter_map(|placement| rules.land(&board, piece, placement));
            let plain = landings.map(worst_case).fold(f32::NEG_INFINITY, f32::max);

            let judge = Judge { agent: Arc::new(heuristic.clone()), scale: Scale::Linear(heuristic.clone()) };
            let minimax = Minimax { judge, budget: Budget::new(Some(1000), None) };
            let found = minimax.search(rules, &positions[0], piece.placements(), 2).highest();
            prop_assert!(if plain.is_finite() { found == plain } else { found < heuristic.loss_score() }, "{found} against {plain}");
        }
    }
}
