//! The vector kernel: one placement in each lane, pooled across positions.
//!
//! A piece has 9, 17 or 34 placements, which fit 16 lanes badly. So the cheap step, dropping the
//! piece, runs for each position and packs its boards end to end in a [`Pool`]; the dear step,
//! clearing rows and counting features, then runs over full vectors. Low stacks go in 16-bit lanes
//! and the rest in 32-bit lanes. A score does not depend on which other positions are in the batch.
//!
//! Everything here is `#[inline(always)]`: only code inlined into `dispatch!` is compiled for the
//! chosen instruction set.

mod dt;
mod lanes;
mod mixed;
mod pool;
mod scoring;
mod table;
mod thesis;

use fearless_simd::{Level, Simd, dispatch, u16x16, u32x8};

use self::{lanes::Lanes, pool::Pool};
use super::{
    FeatureSet, Heuristic,
    catalogue::{DT, SCORING, THESIS},
    scoring::HOLDS_I,
};
use crate::game::{MAX_PLACEMENTS, Piece, Position, Rules};

impl Heuristic {
    /// Calls `visit` with each position's index and the scores of its piece's placements, in their
    /// order, with −∞ for those that lose. Positions are visited in no fixed order.
    pub(crate) fn visit_scores(
        &self,
        rules: Rules,
        positions: &[Position],
        visit: &mut dyn FnMut(usize, &[f32]),
    ) {
        let views: Vec<_>;
        let mut positions = positions;
        if self.reduced {
            views = positions.iter().map(|&position| self.view(rules, position)).collect();
            positions = &views;
        }
        self.visit_scores_at(crate::simd::level(), rules, positions, visit);
    }

    /// The same with the instructions of `level`, for positions as this heuristic sees them.
    fn visit_scores_at(
        &self,
        level: Level,
        rules: Rules,
        positions: &[Position],
        visit: &mut dyn FnMut(usize, &[f32]),
    ) {
        let passes = match self.features {
            FeatureSet::Dt | FeatureSet::Thesis11 | FeatureSet::Thesis15 => passes::<false>,
            _ => passes::<true>,
        };
        let bonus = self.gains[SCORING][HOLDS_I];
        if bonus == 0.0 {
            return passes(level, self, rules, positions, visit);
        }
        let mut raised = [0.0; MAX_PLACEMENTS];
        passes(level, self, rules, positions, &mut |index, scores| {
            let bonus = if positions[index].held() == Some(Piece::I) { bonus } else { 0.0 };
            raised.iter_mut().zip(scores).for_each(|(raised, score)| *raised = score + bonus);
            visit(index, &raised[..scores.len()]);
        });
    }
}

/// Sets that mix families have code of their own, so that a set of one family pays nothing for them.
fn passes<const MIXED: bool>(
    level: Level,
    heuristic: &Heuristic,
    rules: Rules,
    positions: &[Position],
    visit: &mut dyn FnMut(usize, &[f32]),
) {
    let any_high = dispatch!(level, simd => pass::<_, u16x16<_>, MIXED>(simd, heuristic, rules, positions, visit));
    if any_high {
        dispatch!(level, simd => pass::<_, u32x8<_>, MIXED>(simd, heuristic, rules, positions, visit));
    }
}

/// Scores the positions whose stacks suit lanes of type `V`. Returns whether it left any out.
#[inline(always)]
fn pass<S: Simd, V: Lanes<S>, const MIXED: bool>(
    simd: S,
    heuristic: &Heuristic,
    rules: Rules,
    positions: &[Position],
    visit: &mut dyn FnMut(usize, &[f32]),
) -> bool {
    let mut pool = Pool::<S, V>::new(simd);
    let mut left_out = false;
    let mut next = 0;
    while next < positions.len() {
        while next < positions.len() && pool.has_room() {
            if V::STACKS.contains(&positions[next].board.height()) {
                pool.push(next, &positions[next]);
            } else {
                left_out = true;
            }
            next += 1;
        }
        for start in (0..pool.len()).step_by(V::LEN) {
            let moves = pool.settle(start, rules);
            let score = match heuristic.features {
                _ if MIXED => mixed::score(simd, &heuristic.gains, rules, &moves),
                FeatureSet::Dt => dt::score(simd, &heuristic.gains[DT], rules, &moves),
                _ => thesis::score(simd, &heuristic.gains[THESIS], rules, &moves),
            };
            pool.record(start, score, moves.loses);
        }
        pool.drain(visit);
    }
    left_out
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::game::samples;

    fn agrees(
        features: FeatureSet,
        weights: &[f32],
        rules: Rules,
        positions: &[Position],
        tolerance: f32,
    ) {
        let heuristic = Heuristic::new(features, weights).unwrap();
        for level in [crate::simd::level(), Level::baseline()] {
            let mut visits = vec![0; positions.len()];
            heuristic.visit_scores_at(level, rules, positions, &mut |index, fast| {
                visits[index] += 1;
                assert_eq!(fast.len(), positions[index].piece.placements().len());
                for (&fast, plain) in
                    fast.iter().zip(heuristic.plain_scores(rules, positions[index]))
                {
                    assert!(
                        fast == plain || (fast - plain).abs() < tolerance,
                        "{fast} ≠ {plain} in {:?}",
                        positions[index]
                    );
                }
            });
            assert!(visits.iter().all(|&count| count == 1));
        }
    }

    proptest! {
        #![proptest_config(samples::config(300))]
        #[test]
        fn dt_equals_its_twin_to_the_bit((rules, positions) in samples::positions(70), weights in prop::array::uniform9(-10f32..10.0)) {
            agrees(FeatureSet::Dt, &weights, rules, &positions, 0.0);
        }

        #[test]
        fn mixed_sets_equal_their_twin((rules, positions) in samples::positions(70), weights in prop::array::uniform27(-1f32..1.0), kept: [bool; 27]) {
            agrees(FeatureSet::Lee, &weights[..4], rules, &positions, 0.0);
            agrees(FeatureSet::ElTetris, &weights[..6], rules, &positions, 0.0);
            let some: Vec<_> = weights.iter().zip(kept).map(|(&weight, kept)| if kept { weight } else { 0.0 }).collect();
            agrees(FeatureSet::All, &some, rules, &positions, 2e-4);
        }

        #[test]
        fn scoring_features_equal_their_twin((rules, positions) in samples::under_any_rules(70), weights in prop::collection::vec(-1f32..1.0, 40)) {
            agrees(FeatureSet::Scoring, &weights[..19], rules, &positions, 2e-4);
            agrees(FeatureSet::AllScoring, &weights, rules, &positions, 5e-4);
        }

        #[test]
        fn thesis_equals_its_twin((rules, positions) in samples::positions(70), weights in prop::array::uniform15(0f32..1.0)) {
            agrees(FeatureSet::Thesis15, &weights, rules, &positions, 1e-4);
            agrees(FeatureSet::Thesis11, &weights[..11], rules, &positions, 1e-4);
        }
    }
}
