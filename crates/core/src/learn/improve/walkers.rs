//! The boards that are backed up, and how they move on.
//!
//! A good player almost never nears the top, so plain self-play would say nothing of the boards
//! that decide its strength. Some walkers therefore draw dangerous pieces more often, and the rest
//! are spread evenly over the bins of splitting.

use rand::{
    RngExt,
    seq::{IndexedRandom, SliceRandom},
};
use rand_distr::Gumbel;

use super::{ImproveSettings, Learner};
use crate::{
    agent::{Agent, Scores, Selection},
    env::{Env, Turn},
    evaluate::Bins,
    game::{Board, Generator, Piece, Placement, Position, Purpose, Rules},
    heuristic::Heuristic,
};

/// Steps between updates of the averaged network, each of which rebuilds its fast inference.
const REFRESH: u64 = 4;

/// One walker in this many returns to the hard cases, with this chance after each move.
pub(crate) const RETURNING: (usize, f32) = (8, 0.25);

/// The fixed part of a walk.
pub(crate) struct Walk {
    pub settings: ImproveSettings,
    pub rules: Rules,
    pub seed: u64,
    pub heuristic: Heuristic,
    /// Boards to start from besides the empty one.
    pub starts: Vec<Board>,
    /// The boards of autopsies.
    pub hard_cases: Vec<Board>,
}

/// The golden ratio's multiples fill 0..1 evenly, so any run of walkers is a fair sample of roles.
fn spread(index: usize) -> f64 {
    (index as f64 * 0.618_033_988_749_895).fract()
}

/// From each piece's log risk, a weight ∝ (its risk − `contrast` × the lowest risk)^β.
fn piece_weights(risks: [f32; 7], beta: f32, contrast: f32) -> [f32; 7] {
    let highest = risks.into_iter().fold(f32::MIN, f32::max);
    let lowest = risks.into_iter().fold(f32::MAX, f32::min);
    risks
        .map(|risk| (beta * (risk - highest + (1.0 - contrast * (lowest - risk).exp()).ln())).exp())
}

impl Walk {
    /// Whether a backup takes all 7 pieces, as value iteration's does.
    pub fn is_exact(&self) -> bool {
        self.settings.learner() == Learner::ValueIteration
    }

    /// The backups in the buffer after `steps` steps. Those for the next step are already made.
    pub fn backups_in_buffer(&self, steps: u64) -> usize {
        let made = steps.saturating_add(1).saturating_mul(self.settings.backups_per_step as u64);
        made.min(self.settings.buffer as u64) as usize
    }

    /// The most backups that the buffer ever holds. A timed run takes two steps, however short.
    #[cfg(feature = "wgpu")]
    pub fn most_held(&self) -> usize {
        self.backups_in_buffer(self.settings.steps().max(2))
    }

    /// How far the averaged network follows the trained one once `steps` are done, if it moves then.
    pub fn averaging_share(&self, steps: u64) -> Option<f32> {
        let pull = 1.0 - (1.0 - self.settings.averaging).powi(REFRESH as i32);
        steps.is_multiple_of(REFRESH).then_some(pull)
    }

    pub fn start(&self, generator: &mut Generator) -> Board {
        self.starts.choose(generator).copied().unwrap_or(Board::EMPTY)
    }

    /// A random stream for each of `count` backups from number `first`.
    pub fn generators(&self, first: u64, count: usize) -> Vec<Generator> {
        (first..).take(count).map(|backup| Purpose::Walk.stream(self.seed, backup)).collect()
    }

    /// How far walker `index` leans to dangerous pieces; `None` if it is one that covers the bins.
    pub fn beta(&self, index: usize) -> Option<f32> {
        let cover = self.settings.cover;
        (spread(index) >= cover)
            .then(|| self.settings.beta * ((spread(index) - cover) / (1.0 - cover)) as f32)
    }

    /// The walkers that cover the bins.
    pub fn covering(&self) -> impl Iterator<Item = usize> {
        (0..self.settings.walkers()).filter(|&index| self.beta(index).is_none())
    }

    /// Backs up `boards`, the first of which is backup number `first`, and moves each one on.
    /// Returns each board as it was, with its target.
    pub fn back_up(
        &self,
        network: &dyn Agent,
        boards: &mut [Board],
        first: u64,
    ) -> Vec<(Board, f32)> {
        let ImproveSettings { shortlist, unlisted, .. } = self.settings;
        let mut generators = self.generators(first, boards.len());
        let positions: Vec<_> = boards
            .iter()
            .flat_map(|&board| Piece::ALL.map(|piece| Position::new(board, piece)))
            .collect();
        let mut allowed: Vec<_> =
            positions.iter().map(|position| position.piece.placements()).collect();
        if shortlist > 0 {
            let proposed = self.heuristic.score(self.rules, &positions);
            for ((allowed, proposed), generator) in
                allowed.chunks_mut(7).zip(proposed.chunks(7)).zip(&mut generators)
            {
                if !generator.random_bool(unlisted) {
                    allowed.iter_mut().zip(proposed).for_each(|(allowed, scores)| {
                        *allowed = Selection::Best(shortlist).select(scores)
                    });
                }
            }
        }
        let scores = network.score_among(self.rules, &positions, &allowed);

        let (mut backups, mut moves) = (Vec::with_capacity(boards.len()), Vec::new());
        for (i, ((board, scores), generator)) in
            boards.iter().zip(scores.as_chunks::<7>().0).zip(&mut generators).enumerate()
        {
            let best = scores.each_ref().map(Scores::highest);
            backups.push((*board, self.settings.risk(self.rules).backup(self.rules, board, &best)));
            let beta = self.beta((first as usize + i) % self.settings.walkers()).unwrap_or(0.0);
            let (piece, placement) = self.next_move(scores, best, beta, generator).unzip();
            moves.push((piece.unwrap_or(Piece::I), placement));
        }
        let walkers = (first as usize..).map(|backup| backup % self.settings.walkers());
        let returns: Vec<_> =
            walkers.zip(&mut generators).map(|(walker, own)| self.hard_case(walker, own)).collect();
        self.move_on(boards, &moves, generators);
        boards.iter_mut().zip(returns).for_each(|(board, hard)| *board = hard.unwrap_or(*board));
        backups
    }

    /// The hard case that `walker` goes to in place of its move, if it does.
    fn hard_case(&self, walker: usize, generator: &mut Generator) -> Option<Board> {
        let may = walker.is_multiple_of(RETURNING.0) && !self.hard_cases.is_empty();
        (may && generator.random_bool(RETURNING.1.into()))
            .then(|| self.hard_cases[generator.random_range(0..self.hard_cases.len())])
    }

    /// Plays a move on each board. One that loses starts again.
    pub fn move_on(
        &self,
        boards: &mut [Board],
        moves: &[(Piece, Option<Placement>)],
        generators: Vec<Generator>,
    ) {
        let mut env = Env::empty(self.rules);
        for ((&board, &(piece, _)), generator) in boards.iter().zip(moves).zip(generators) {
            env.push(Position::new(board, piece), generator);
        }
        // A board's next piece is drawn at its next backup, so no lane is kept.
        env.advance(
            |lane| moves[lane].1,
            |Turn { lane, landing, .. }, generator| {
                boards[lane] =
                    landing.map_or_else(|| self.start(generator), |landing| landing.board);
                None
            },
        );
    }

    /// Draws a piece by its [weight](piece_weights), and chooses its placement. `None` if all lose.
    fn next_move(
        &self,
        scores: &[Scores; 7],
        best: [f32; 7],
        beta: f32,
        generator: &mut Generator,
    ) -> Option<(Piece, Placement)> {
        let risks = best.map(|score| self.settings.risk(self.rules).given_piece(score));
        let weights = piece_weights(risks, beta, self.settings.contrast.unwrap_or(0.0));
        let piece = *Piece::ALL.choose_weighted(generator, |piece| weights[piece.index()]).ok()?;
        let mut scores = scores[piece.index()];
        if generator.random_bool(self.settings.explore) {
            let noise = Gumbel::new(0.0, 1.0).ok()?;
            scores = scores
                .iter()
                .map(|(placement, score)| (placement, score + generator.sample::<f32, _>(noise)))
                .collect();
        }
        Some((piece, scores.best()?))
    }

    /// Redeals the covering walkers evenly among the bins that they are in.
    pub fn cover(&self, boards: &mut [Board], generator: &mut Generator) {
        let covering: Vec<_> = self.covering().collect();
        let mut binned: Vec<_> = covering
            .iter()
            .map(|&index| (Bins::Standard.place(&boards[index]).0, boards[index]))
            .collect();
        binned.shuffle(generator);
        binned.sort_by_key(|&(bin, _)| bin);
        let mut bins: Vec<_> = binned.chunk_by(|a, b| a.0 == b.0).collect();
        bins.shuffle(generator);
        for (turn, index) in covering.into_iter().enumerate() {
            let bin = bins[turn % bins.len()];
            boards[index] = bin[turn / bins.len() % bin.len()].1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn contrast_takes_a_share_of_the_lowest_risk_from_every_piece() {
        let risks = [2.0f32, 2.0, 3.0, 4.0, 5.0, 6.0, 10.0].map(|risk| (risk / 1e6).ln());
        let percents = |beta, contrast| {
            piece_weights(risks, beta, contrast).map(|weight| (100.0 * weight).round() as u32)
        };
        assert_eq!(percents(1.0, 0.0), [20, 20, 30, 40, 50, 60, 100]);
        assert_eq!(percents(1.0, 0.5), [10, 10, 20, 30, 40, 50, 90]);
        assert_eq!(percents(2.0, 0.5), [1, 1, 4, 9, 16, 25, 81]);
    }
}
