//! Using the preview, by beam search through the pieces that it shows.

use std::{collections::HashSet, sync::Arc};

use super::scale::Judge;
use crate::{
    agent::{Agent, Decision, Scores, interface::every_placement},
    game::{Placement, PlacementSet, Position, Rules},
    store::cancel,
};

/// Scores a placement by the best way on through the preview. With no preview it is `last`.
pub(in crate::agent) struct Beam {
    /// Places every known piece but the last.
    pub judge: Judge,
    /// Places the last, perhaps looking further ahead.
    pub last: Arc<dyn Agent>,
    /// The boards kept after each piece.
    pub width: usize,
}

/// A way to place the pieces so far.
#[derive(Clone, Copy)]
struct Line {
    first: Placement,
    /// The position that it has reached.
    position: Position,
    /// The sum of its move scores.
    carried: f32,
    /// The same, with the score of its board.
    score: f32,
}

fn is_blind(positions: &[Position]) -> bool {
    positions.iter().all(|position| position.preview().next().is_none())
}

fn positions(lines: &[Line]) -> Vec<Position> {
    lines.iter().map(|line| line.position).collect()
}

impl Beam {
    /// The best ways to go on from `lines`, each to a different position. From the `root`, each is its own first.
    fn extend(&self, rules: Rules, lines: &[Line], scores: &[Scores], root: bool) -> Vec<Line> {
        let mut moves = Vec::new();
        for (line, scores) in lines.iter().zip(scores) {
            for (placement, score) in scores.iter() {
                moves.push((line.carried + score, line, placement));
            }
        }
        moves.sort_by(|a, b| b.0.total_cmp(&a.0));
        let (mut kept, mut met) = (Vec::new(), HashSet::with_capacity(self.width));
        for (score, line, placement) in moves {
            if kept.len() == self.width {
                break;
            }
            if let Some((landing, left)) = rules.play(&line.position, placement)
                && met.insert(left)
                && let Some(next) = left.futures(rules).next()
            {
                kept.push(Line {
                    first: if root { placement } else { line.first },
                    // A later first hold would take a piece that the other lines still have to place.
                    position: next.with_hold_used(rules.has_hold() && next.held().is_none()),
                    carried: line.carried + self.judge.scale.move_score(rules, &landing),
                    score,
                });
            }
        }
        kept
    }

    /// If every line loses to some piece, the lines that got furthest are scored as they stand.
    fn search(&self, rules: Rules, position: &Position, allowed: PlacementSet) -> Scores {
        // The first hold takes one of the pieces shown, and all lines must place equally many.
        let may_draw = rules.has_hold() && position.held().is_none() && !position.has_used_hold();
        let depth = position.preview().count().saturating_sub(may_draw.into());
        if depth == 0 {
            return self.last.score_among(rules, &[*position], &[allowed])[0];
        }
        let start = Line { first: Placement::HOLD, position: *position, carried: 0.0, score: 0.0 };
        let scores = self.judge.agent.score_among(rules, &[*position], &[allowed]);
        let mut lines = self.extend(rules, &[start], &scores, true);
        for _ in 1..depth {
            let scores = self.judge.agent.score(rules, &positions(&lines));
            let longer = self.extend(rules, &lines, &scores, false);
            if longer.is_empty() || cancel::requested() {
                return best_by_first(&lines);
            }
            lines = longer;
        }
        let best = self.last.best_scores(rules, &positions(&lines));
        if best.iter().any(|&score| score > f32::NEG_INFINITY) {
            lines.iter_mut().zip(best).for_each(|(line, best)| line.score = line.carried + best);
        }
        best_by_first(&lines)
    }
}

fn best_by_first(lines: &[Line]) -> Scores {
    let mut scores = Scores::NONE;
    for &Line { first, score, .. } in lines {
        scores.set(first, scores.get(first).map_or(score, |other| other.max(score)));
    }
    scores
}

impl Agent for Beam {
    fn score(&self, rules: Rules, positions: &[Position]) -> Vec<Scores> {
        if is_blind(positions) {
            return self.last.score(rules, positions);
        }
        self.score_among(rules, positions, &every_placement(rules, positions))
    }

    fn score_among(
        &self,
        rules: Rules,
        positions: &[Position],
        allowed: &[PlacementSet],
    ) -> Vec<Scores> {
        if is_blind(positions) {
            return self.last.score_among(rules, positions, allowed);
        }
        let search = |(position, &allowed)| self.search(rules, position, allowed);
        positions.iter().zip(allowed).map(search).collect()
    }

    fn decide(&self, rules: Rules, positions: &[Position]) -> Vec<Decision> {
        if is_blind(positions) {
            return self.last.decide(rules, positions);
        }
        self.score(rules, positions).iter().map(Decision::from).collect()
    }

    fn best_scores(&self, rules: Rules, positions: &[Position]) -> Vec<f32> {
        if is_blind(positions) {
            return self.last.best_scores(rules, positions);
        }
        self.score(rules, positions).iter().map(Scores::highest).collect()
    }

    fn games_at_once(&self) -> usize {
        self.last.games_at_once()
    }

    fn status(&self) -> crate::Result<()> {
        self.judge.agent.status().and(self.last.status())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::{
        agent::loading::player::Player,
        game::{Board, Piece, samples},
        heuristic::{Heuristic, published},
    };

    /// The best score for placing all of `pieces`, by plain recursion.
    fn plain_best(heuristic: &Heuristic, rules: Rules, board: Board, pieces: &[Piece]) -> f32 {
        let (piece, rest) = (pieces[0], &pieces[1..]);
        if rest.is_empty() {
            return heuristic
                .plain_scores(rules, Position::new(board, piece))
                .into_iter()
                .fold(f32::NEG_INFINITY, f32::max);
        }
        let landings =
            piece.placements().iter().filter_map(|placement| rules.land(&board, piece, placement));
        let value = |landing| {
            heuristic.move_score(rules, &landing)
                + plain_best(heuristic, rules, landing.board, rest)
        };
        landings.map(value).fold(f32::NEG_INFINITY, f32::max)
    }

    proptest! {
        #![proptest_config(samples::config(40))]
        #[test]
        fn a_wide_enough_beam_is_exhaustive((rules, dealt) in samples::positions(3), shown in 1..=2usize) {
            let pieces: Vec<_> = dealt.iter().map(|position| position.piece).cycle().take(1 + shown).collect();
            let spec = if shown == 1 { "dt10" } else { "dt10,beam=1200" };
            let found = Player::load(spec).unwrap().best_scores(rules, &[dealt[0].with_preview(&pieces[1..])])[0];
            let plain = plain_best(&published("dt10").unwrap(), rules, dealt[0].board, &pieces);
            if plain.is_finite() {
                prop_assert!((found - plain).abs() < 1e-2, "{found} against {plain}");
            } else {
                let can_move = !rules.safe_placements(&dealt[0].board, pieces[0]).is_empty();
                prop_assert_eq!(found.is_finite(), can_move);
            }
        }
    }
}
