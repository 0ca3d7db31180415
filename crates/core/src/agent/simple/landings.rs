//! The boards that placements leave, for an agent that judges them all in one batch.

use crate::{
    agent::Scores,
    game::{Placement, PlacementSet, Position, Rules},
    network::{Afterstates, encoding::Context},
};

pub(super) struct Landings {
    pub boards: Afterstates,
    /// For each board: the index of its position, the placement that left it, and the lines cleared.
    pub moves: Vec<(usize, Placement, u32)>,
    positions: usize,
}

impl Landings {
    /// Those of each position's `allowed` placements that do not lose, with the inputs of `context`.
    pub fn of(
        rules: Rules,
        positions: &[Position],
        allowed: &[PlacementSet],
        context: Context,
    ) -> Self {
        let count = allowed.iter().map(|set| set.len()).sum();
        let (mut boards, mut moves) =
            (Afterstates::with_capacity(count), Vec::with_capacity(count));
        crate::simd::natively(
            #[inline(always)]
            || {
                for (index, (position, allowed)) in positions.iter().zip(allowed).enumerate() {
                    boards.branch_from(&position.board);
                    let pieces = context.after(rules.dealer(), position.queue);
                    for placement in allowed.iter() {
                        if let Some(landing) =
                            rules.land(&position.board, position.piece, placement)
                        {
                            boards.push(landing.board, pieces | context.cleared(landing.lines));
                            moves.push((index, placement, landing.lines));
                        }
                    }
                }
            },
        );
        Self { boards, moves, positions: positions.len() }
    }

    /// Each position's scores, which `score` makes from a board's value and the lines cleared.
    #[inline]
    pub fn scores(self, values: Vec<f32>, score: impl Fn(f32, u32) -> f32) -> Vec<Scores> {
        let mut scores = vec![Scores::NONE; self.positions];
        for ((index, placement, lines), value) in self.moves.into_iter().zip(values) {
            scores[index].set(placement, score(value, lines));
        }
        scores
    }
}
