//! What is rare about a board, which decides whether splitting follows it and in which bin.
//!
//! Many measures each put a board in a bin. It is *ordinary* if plain play often visits every one of
//! those. Otherwise it is resampled in whichever of them is rarest. So the followed boards spread to
//! the extremes of every measure, at a cost that is the sum of their bins and not the product.

use std::sync::LazyLock;

use super::Bins;
use crate::{
    agent::{Agent, Decision},
    game::{Board, Position, Rules, WIDTH},
    heuristic::{Heuristic, published},
};

/// The measures of a board's shape: two for each column, and six for the whole.
const SHAPES: usize = 2 * WIDTH + 6;
/// The bins that one measure may have.
const LEVELS: usize = 256;
/// Bins of danger have the numbers below this. The shapes' follow, and then those of the two
/// measures of a move.
const DANGER_BINS: usize = 2048;
const BINS: usize = DANGER_BINS + (SHAPES + 2) * LEVELS;
/// The steps into which the range of the agent's own scores is cut.
const SCORE_LEVELS: f32 = 12.0;
/// A bin is common if plain play spends at least this share of its moves there.
const COMMON: f64 = 0.003;

fn bin_of(measure: usize, level: i32) -> u16 {
    (DANGER_BINS + measure * LEVELS) as u16 + level.clamp(0, LEVELS as i32 - 1) as u16
}

pub(super) fn is_by_danger(bin: u16) -> bool {
    usize::from(bin) < DANGER_BINS
}

/// A board's bin by danger, and by each measure of its shape.
#[derive(Clone, Copy)]
pub(super) struct Profile {
    bins: [u16; 1 + SHAPES],
    /// Orders the boards within a bin.
    pub danger: u16,
}

impl Profile {
    #[inline(always)]
    pub fn of(board: &Board) -> Self {
        let (bin, danger) = Bins::Standard.place(board);
        let heights = board.heights().map(|height| height as i32);
        let holes = board.hole_counts().map(|holes| holes as i32);
        let weighted =
            |weights: [i32; WIDTH]| (0..WIDTH).map(|c| weights[c] * heights[c]).sum::<i32>();
        let (total, all_holes) = (weighted([1; WIDTH]), holes.iter().sum::<i32>());
        let roughness: i32 = heights.windows(2).map(|pair| (pair[0] - pair[1]).abs()).sum();
        let signed = |value: i32, step: i32| value.div_euclid(step) + LEVELS as i32 / 2;
        let whole = [
            all_holes / 2,
            roughness / 4,
            (total + 5 * all_holes) / 30 * 8 + (roughness / 8).min(5),
            // A slope, a hump and a comb.
            signed(weighted([9, 7, 5, 3, 1, -1, -3, -5, -7, -9]), 16),
            signed(weighted([-6, -2, 1, 3, 4, 4, 3, 1, -2, -6]), 12),
            signed(weighted([1, -1, 1, -1, 1, -1, 1, -1, 1, -1]), 3),
        ];
        let mut bins = [(bin >> 8) * 32 + (bin & 31); 1 + SHAPES];
        for c in 0..WIDTH {
            bins[1 + c] = bin_of(c, signed(WIDTH as i32 * heights[c] - total, 2 * WIDTH as i32));
            bins[1 + WIDTH + c] = bin_of(WIDTH + c, holes[c]);
        }
        for (measure, level) in (2 * WIDTH..).zip(whole) {
            bins[1 + measure] = bin_of(measure, level);
        }
        Self { bins, danger }
    }
}

/// Which bins plain play often visits.
pub(super) struct Census {
    common: Vec<bool>,
    /// Visits since `common` was last worked out, and the boards that made them.
    visits: Vec<u32>,
    boards: u32,
}

impl Census {
    /// Until it is [revised](Self::revise), every board is ordinary.
    pub fn new() -> Self {
        Self { common: vec![true; BINS], visits: vec![0; BINS], boards: 0 }
    }

    #[inline(always)]
    pub fn is_ordinary(&self, profile: &Profile) -> bool {
        profile.bins.iter().fold(true, |all, &bin| all & self.common[usize::from(bin)])
    }

    #[inline(always)]
    pub fn count(&mut self, profile: &Profile) {
        profile.bins.iter().for_each(|&bin| self.visits[usize::from(bin)] += 1);
        self.boards += 1;
    }

    /// Goes by the boards that were counted since the last revision.
    pub fn revise(&mut self) {
        let least = COMMON * f64::from(std::mem::take(&mut self.boards));
        for (common, visits) in self.common.iter_mut().zip(&mut self.visits) {
            *common = f64::from(std::mem::take(visits)) > least;
        }
    }
}

/// What was thought of the move that left a board.
#[derive(Clone, Copy)]
pub(super) struct Opinion {
    /// The agent's own score for it.
    score: f32,
    /// How far it falls short of the best move, for a sound heuristic.
    regret: f32,
}

/// The opinions of `decisions`, which the agent gave `scores`.
pub(super) fn opinions(
    rules: Rules,
    positions: &[Position],
    decisions: &[Decision],
    scores: &[f32],
) -> Vec<Opinion> {
    static CRITIC: LazyLock<Heuristic> =
        LazyLock::new(|| published("dt20").expect("it is built in"));
    let critic = positions.chunks(64).flat_map(|positions| CRITIC.score(rules, positions));
    (critic.zip(decisions).zip(scores))
        .map(|((critic, decision), &score)| {
            let played = decision.placement.and_then(|placement| critic.get(placement));
            Opinion { score, regret: played.map_or(0.0, |played| critic.highest() - played) }
        })
        .collect()
}

/// What is known of a board that is to be resampled.
pub(super) struct Signs {
    pub profile: Profile,
    pub weight: f64,
    /// `None` if plain play has just handed the board over.
    pub opinion: Option<Opinion>,
}

/// Each board's bin: of those that it is in, the one whose copies would be lightest. A bin of danger
/// gets `favour` times the copies of another, so with an infinite `favour` only those are used.
pub(super) fn rarest_bins(boards: &[Signs], favour: f64) -> Vec<u16> {
    let scores = boards.iter().filter_map(|signs| Some(signs.opinion?.score));
    let (lowest, highest) = (scores.filter(|score| score.is_finite()))
        .fold((f32::MAX, f32::MIN), |(low, high), at| (low.min(at), high.max(at)));
    let by_move = |signs: &Signs| {
        let Opinion { score, regret } = signs.opinion?;
        let confidence = (SCORE_LEVELS * (score - lowest) / (highest - lowest)) as i32;
        // A board that is dangerous, and that the agent thinks safe, has a rare boldness.
        let boldness = i32::from(signs.profile.danger / 40) * 16 + confidence.clamp(0, 15);
        Some([bin_of(SHAPES, boldness), bin_of(SHAPES + 1, (2.0 * regret.ln_1p()) as i32)])
    };
    let by_moves: Vec<_> = boards.iter().map(by_move).collect();
    let mut weights = vec![0.0; BINS];
    for (signs, by_move) in boards.iter().zip(&by_moves) {
        for &bin in signs.profile.bins.iter().chain(by_move.iter().flatten()) {
            weights[usize::from(bin)] += signs.weight;
        }
    }
    let rarest = |(signs, by_move): (&Signs, &Option<[u16; 2]>)| {
        let [by_danger, by_shape @ ..] = &signs.profile.bins;
        let mut best = (*by_danger, weights[usize::from(*by_danger)] / favour);
        for &bin in by_shape.iter().chain(by_move.iter().flatten()) {
            let weight = weights[usize::from(bin)];
            best = if weight < best.1 { (bin, weight) } else { best };
        }
        best.0
    };
    boards.iter().zip(&by_moves).map(rarest).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rare_board_is_kept_apart_from_its_common_mirror_image() {
        let common = Board::from_columns([7, 7, 7, 3, 3, 1, 1, 0, 0, 0]).unwrap();
        let [common, rare] = [common, common.mirrored()].map(|board| Profile::of(&board));
        assert_eq!(common.bins[0], rare.bins[0]);
        let signs = [(common, 0.5), (common, 0.5), (rare, 1e-9)].map(|(profile, weight)| Signs {
            profile,
            weight,
            opinion: None,
        });
        let bins = rarest_bins(&signs, 1.0);
        assert!(bins[0] == bins[1] && bins[0] != bins[2], "{bins:?}");

        let mut census = Census::new();
        (0..10_000).for_each(|_| census.count(&common));
        census.count(&rare);
        census.revise();
        assert!(census.is_ordinary(&common) && !census.is_ordinary(&rare));
    }
}
