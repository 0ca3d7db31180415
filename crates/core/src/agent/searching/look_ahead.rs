//! Expected look-ahead, which the thesis calls simulation.

use std::sync::Arc;

use super::scale::Scale;
use crate::{
    agent::{Agent, Scores, interface::every_placement, score_with_hold},
    game::{Piece, PlacementSet, Position, Rules},
    store::cancel,
};

/// Afterstates expanded together. It bounds memory at any depth.
const BLOCK: usize = 32;

/// Scores a placement by how well `next` does, on average, with each piece that may come next.
pub(in crate::agent) struct LookAhead {
    pub next: Arc<dyn Agent>,
    pub scale: Scale,
}

impl LookAhead {
    /// The scores of the current piece's `allowed` placements.
    fn score_own(
        &self,
        rules: Rules,
        positions: &[Position],
        allowed: &[PlacementSet],
    ) -> Vec<Scores> {
        let mut moves = Vec::new();
        for (index, (position, allowed)) in positions.iter().zip(allowed).enumerate() {
            moves.extend(allowed.iter().filter_map(|placement| {
                Some((index, placement, rules.play(position, placement)?))
            }));
        }
        let mut scores = vec![Scores::NONE; positions.len()];
        // Deep searches are slow enough to hold up Ctrl-C. Every caller drops its work once cancelled.
        for block in moves
            .chunks(BLOCK * self.next.games_at_once().div_ceil(64))
            .take_while(|_| !cancel::requested())
        {
            let (mut futures, mut ends) =
                (Vec::with_capacity(block.len() * Piece::ALL.len()), vec![0]);
            for &(_, _, (_, left)) in block {
                left.futures(rules).for_each(|future| futures.push(future));
                ends.push(futures.len());
            }
            let best = self.next.best_scores(rules, &futures);
            for (&(index, placement, (landing, _)), &[start, end]) in
                block.iter().zip(ends.array_windows())
            {
                let expected = self.scale.expected(rules, &landing.board, &best[start..end]);
                scores[index].set(placement, self.scale.move_score(rules, &landing) + expected);
            }
        }
        scores
    }
}

impl Agent for LookAhead {
    fn score(&self, rules: Rules, positions: &[Position]) -> Vec<Scores> {
        self.score_among(rules, positions, &every_placement(rules, positions))
    }

    fn score_among(
        &self,
        rules: Rules,
        positions: &[Position],
        allowed: &[PlacementSet],
    ) -> Vec<Scores> {
        score_with_hold(rules, positions, allowed, |asked, among| {
            self.score_own(rules, asked, among)
        })
    }

    fn games_at_once(&self) -> usize {
        self.next.games_at_once().div_ceil(3)
    }

    fn status(&self) -> crate::Result<()> {
        self.next.status()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::{
        agent::loading::player::Player,
        game::samples,
        heuristic::{Heuristic, published},
    };

    /// The best score at `depth`, by plain recursion.
    fn plain_best(
        heuristic: &Heuristic,
        rules: Rules,
        position: Position,
        depth: u32,
    ) -> Option<f32> {
        if depth == 0 {
            return heuristic
                .plain_scores(rules, position)
                .into_iter()
                .filter(|score| score.is_finite())
                .reduce(f32::max);
        }
        let landings = position
            .piece
            .placements()
            .iter()
            .filter_map(|placement| rules.land(&position.board, position.piece, placement));
        let value = |landing: crate::game::Landing| {
            let next = Piece::ALL.map(|piece| {
                plain_best(heuristic, rules, Position::new(landing.board, piece), depth - 1)
            });
            heuristic.move_score(rules, &landing)
                + next.iter().map(|best| best.unwrap_or(heuristic.loss_score())).sum::<f32>() / 7.0
        };
        landings.map(value).reduce(f32::max)
    }

    proptest! {
        #![proptest_config(samples::config(12))]
        #[test]
        fn look_ahead_equals_plain_recursion((rules, positions) in samples::positions(3), depth in 1..=2u32) {
            let player = Player::load(&format!("dt10,depth={depth}")).unwrap();
            for (&position, best) in positions.iter().zip(player.best_scores(rules, &positions)) {
                let plain = plain_best(&published("dt10").unwrap(), rules, position, depth);
                prop_assert_eq!(best, plain.unwrap_or(f32::NEG_INFINITY));
            }
        }
    }
}
