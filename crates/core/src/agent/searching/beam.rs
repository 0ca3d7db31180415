//! Using the preview, by beam search through the pieces that it shows.

use std::{collections::HashSet, sync::Arc};

use super::scale::Judge;
use crate::{
    agent::{Agent, Decision, Scores},
    game::{Board, Piece, Placement, PlacementSet, Position, Queue, Rules},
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
    /// Its first placement; `None` until that is made.
    first: Option<Placement>,
    board: Board,
    /// The sum of its move scores.
    carried: f32,
    /// The same, with the score of its board.
    score: f32,
}

fn is_blind(positions: &[Position]) -> bool {
    positions.iter().all(|position| position.preview().next().is_none())
}

fn positions(lines: &[Line], piece: Piece, queue: Queue) -> Vec<Position> {
    lines.iter().map(|line| Position { queue, ..Position::new(line.board, piece) }).collect()
}

impl Beam {
    /// The best ways to go on from `lines` with `piece`, each to a different board.
    fn extend(&self, rules: Rules, lines: &[Line], piece: Piece, scores: &[Scores]) -> Vec<Line> {
        let mut moves = Vec::new();
        for (line, scores) in lines.iter().zip(scores) {
            moves.extend(
                scores.iter().map(|(placement, score)| (line.carried + score, line, placement)),
            );
        }
        moves.sort_by(|a, b| b.0.total_cmp(&a.0));
        let (mut kept, mut boards) = (Vec::new(), HashSet::with_capacity(self.width));
        for (score, line, placement) in moves {
            if kept.len() == self.width {
                break;
            }
            if let Some(landing) = rules.land(&line.board, piece, placement)
                && boards.insert(landing.board)
            {
                let carried = line.carried + self.judge.scale.move_score(&landing);
                kept.push(Line {
                    first: line.first.or(Some(placement)),
                    board: landing.board,
                    carried,
                    score,
                });
            }
        }
        kept
    }

    /// If every line loses to some piece, the lines that got furthest are scored as they stand.
    fn search(&self, rules: Rules, position: &Position, allowed: PlacementSet) -> Scores {
        let mut pieces: Vec<_> = position.preview().collect();
        let Some(last) = pieces.pop() else {
            return self.last.score_among(rules, &[*position], &[allowed])[0];
        };
        let queue = position.queue.past_preview();
        let start = Line { first: None, board: position.board, carried: 0.0, score: 0.0 };
        let scores = self.judge.agent.score_among(rules, &[*position], &[allowed]);
        let mut lines = self.extend(rules, &[start], position.piece, &scores);
        for piece in pieces {
            let scores = self.judge.agent.score(rules, &positions(&lines, piece, queue));
            let longer = self.extend(rules, &lines, piece, &scores);
            if longer.is_empty() || cancel::requested() {
                return best_by_first(&lines);
            }
            lines = longer;
        }
        let best = self.last.best_scores(rules, &positions(&lines, last, queue));
        if best.iter().any(|&score| score > f32::NEG_INFINITY) {
            lines.iter_mut().zip(best).for_each(|(line, best)| line.score = line.carried + best);
        }
        best_by_first(&lines)
    }
}

fn best_by_first(lines: &[Line]) -> Scores {
    let mut scores = Scores::NONE;
    for (first, score) in lines.iter().filter_map(|line| Some((line.first?, line.score))) {
        scores.set(first, scores.get(first).map_or(score, |other| other.max(score)));
    }
    scores
}

impl Agent for Beam {
    fn score(&self, rules: Rules, positions: &[Position]) -> Vec<Scores> {
        if is_blind(positions) {
            return self.last.score(rules, positions);
        }
        positions
            .iter()
            .map(|position| self.search(rules, position, position.piece.placements()))
            .collect()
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
        positions
            .iter()
            .zip(allowed)
            .map(|(position, &allowed)| self.search(rules, position, allowed))
            .collect()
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
        game::samples,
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
            heuristic.move_score(&landing) + plain_best(heuristic, rules, landing.board, rest)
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
