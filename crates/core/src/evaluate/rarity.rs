//! The bins of an audit, which search for the boards on which an agent goes wrong.
//!
//! Many measures each put a board in a bin, and it is resampled in whichever of those holds the
//! least weight. So the population spreads to the extremes of every measure, at a cost that is the
//! sum of their bins and not the product. The standard bins are among them, and none is replaced.

use std::{array, sync::LazyLock};

use crate::{
    agent::{Agent, Decision},
    game::{Board, Position, Rules, WIDTH},
    heuristic::{Heuristic, published},
};

/// Two for each column, and the rest for the whole board.
const MEASURES: usize = 2 * WIDTH + 8;
/// The bins that one measure may have.
const LEVELS: usize = 256;
/// The numbers that the standard bins take, before those of the measures.
const STANDARD: usize = 2048;
/// The steps into which the range of the agent's own scores is cut.
const SCORE_LEVELS: f32 = 12.0;

/// What is known of a board that a move has just left.
pub(super) struct Signs<'a> {
    pub board: &'a Board,
    pub weight: f64,
    /// Its standard bin and its danger.
    pub place: (u16, u16),
    /// The agent's own score for the move.
    pub score: f32,
    pub regret: f32,
}

/// How far each move falls short of the best one, for a sound heuristic.
pub(super) fn regrets(rules: Rules, positions: &[Position], decisions: &[Decision]) -> Vec<f32> {
    static CRITIC: LazyLock<Heuristic> =
        LazyLock::new(|| published("dt20").expect("it is built in"));
    let scored = positions.chunks(64).flat_map(|positions| CRITIC.score(rules, positions));
    (scored.zip(decisions))
        .map(|(scores, decision)| {
            let played = decision.placement.and_then(|placement| scores.get(placement));
            played.map_or(0.0, |played| scores.highest() - played)
        })
        .collect()
}

/// Each board's bin.
pub(super) fn bins(boards: &[Signs]) -> Vec<u16> {
    let scores = boards.iter().map(|signs| signs.score).filter(|score| score.is_finite());
    let range = scores.fold((f32::MAX, f32::MIN), |(low, high), at| (low.min(at), high.max(at)));
    let candidates: Vec<_> = crate::simd::natively(
        #[inline(always)]
        || boards.iter().map(|signs| candidates(signs, range)).collect(),
    );
    let mut weights = vec![0.0; STANDARD + MEASURES * LEVELS];
    for (bins, signs) in candidates.iter().zip(boards) {
        bins.iter().for_each(|&bin| weights[usize::from(bin)] += signs.weight);
    }
    let lighter = |a: u16, b: u16| if weights[b as usize] < weights[a as usize] { b } else { a };
    candidates.iter().map(|bins| bins.iter().copied().fold(bins[0], lighter)).collect()
}

/// The board's standard bin, and its bin by each measure.
#[inline(always)]
fn candidates(signs: &Signs, (lowest, highest): (f32, f32)) -> [u16; 1 + MEASURES] {
    let (bin, danger) = signs.place;
    let heights = signs.board.heights().map(|height| height as i32);
    let holes = signs.board.hole_counts().map(|holes| holes as i32);
    let weighted = |weights: [i32; WIDTH]| (0..WIDTH).map(|c| weights[c] * heights[c]).sum::<i32>();
    let (total, all_holes) = (weighted([1; WIDTH]), holes.iter().sum::<i32>());
    let roughness: i32 = heights.windows(2).map(|pair| (pair[0] - pair[1]).abs()).sum();
    let confidence = (SCORE_LEVELS * (signs.score - lowest) / (highest - lowest)) as i32;
    let signed = |value: i32, step: i32| value.div_euclid(step) + LEVELS as i32 / 2;
    let whole = [
        all_holes / 2,
        roughness / 4,
        (total + 5 * all_holes) / 30 * 8 + (roughness / 8).min(5),
        // A slope, a hump and a comb.
        signed(weighted([9, 7, 5, 3, 1, -1, -3, -5, -7, -9]), 16),
        signed(weighted([-6, -2, 1, 3, 4, 4, 3, 1, -2, -6]), 12),
        signed(weighted([1, -1, 1, -1, 1, -1, 1, -1, 1, -1]), 3),
        // A board that is dangerous, and that the agent thinks safe, is rare by this one.
        i32::from(danger / 40) * 16 + confidence.clamp(0, 15),
        (2.0 * signs.regret.ln_1p()) as i32,
    ];
    array::from_fn(|index| {
        let Some(measure) = index.checked_sub(1) else { return (bin >> 8) * 32 + (bin & 31) };
        let level = match measure {
            c @ ..WIDTH => signed(WIDTH as i32 * heights[c] - total, 2 * WIDTH as i32),
            c if c < 2 * WIDTH => holes[c - WIDTH],
            other => whole[other - 2 * WIDTH],
        };
        (STANDARD + measure * LEVELS) as u16 + level.clamp(0, LEVELS as i32 - 1) as u16
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::evaluate::Bins;

    #[test]
    fn a_rare_board_is_kept_apart_from_its_common_mirror_image() {
        let common = Board::from_columns([7, 7, 7, 3, 3, 1, 1, 0, 0, 0]).unwrap();
        let boards = [common, common, common.mirrored()];
        let signs = |(board, weight)| Signs {
            board,
            weight,
            place: Bins::Standard.place(board),
            score: 0.0,
            regret: 0.0,
        };
        let signs: Vec<_> = boards.iter().zip([0.5, 0.5, 1e-9]).map(signs).collect();
        assert_eq!(signs[0].place, signs[2].place);
        let bins = bins(&signs);
        assert!(bins[0] == bins[1] && bins[0] != bins[2], "{bins:?}");
    }
}
