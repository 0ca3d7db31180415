//! Linear heuristics: feature sets, weights, and the kernel that scores placements with them.

mod catalogue;
mod dt;
mod file;
mod kernel;
mod published;
#[cfg(test)]
mod reference;
mod signs;
mod thesis;

use serde::{Deserialize, Serialize};

pub use catalogue::FeatureSet;
#[doc(hidden)]
pub use file::WeightsFile;
pub(crate) use published::NAMES as PUBLISHED;
#[doc(hidden)]
pub use published::published;

use self::catalogue::{DT, OTHERS, ROWS_CLEARED, THESIS};
use crate::{
    Result,
    error::require,
    game::{Landing, MAX_PLACEMENTS, Position, Rules},
};

/// A weighted sum of features. It is an [`Agent`](crate::agent::Agent).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "file::StoredHeuristic", into = "file::StoredHeuristic")]
pub struct Heuristic {
    features: FeatureSet,
    /// In the catalogue's order, and signed so that higher is better; 0 for features outside the set.
    gains: [f32; catalogue::LEN],
    reduced: bool,
}

impl Heuristic {
    /// A heuristic with one weight for each of `features.names()`.
    pub fn new(features: FeatureSet, weights: &[f32]) -> Result<Self> {
        let names = features.names();
        require!(
            weights.len() == names.len(),
            "{features} needs {} weights, not {}",
            names.len(),
            weights.len()
        );
        let mut gains = [0.0; catalogue::LEN];
        for ((slot, &weight), name) in features.slots().into_iter().zip(weights).zip(names) {
            require!(
                weight.abs() <= 1e20,
                "the weight of {name} is {weight}; it must be a number within ±1e20"
            );
            gains[slot] = weight * features.sign();
        }
        Ok(Self { features, gains, reduced: false })
    }

    /// Whether it chooses on the thesis's reconstruction of the board from its clamped steps.
    /// It then plays that choice on the real board, even if it loses there.
    pub fn reduced(self, reduced: bool) -> Self {
        Self { reduced, ..self }
    }

    /// The features that it weighs.
    pub fn features(&self) -> FeatureSet {
        self.features
    }

    /// Its weights, in the order of the features' names.
    pub fn weights(&self) -> Vec<f32> {
        self.features.slots().iter().map(|&slot| self.gains[slot] * self.features.sign()).collect()
    }

    /// The gain of every feature: signed so that higher is better, and 0 for those it does not use.
    /// The 9 `dt` features come first, then the thesis's 15, `rows_cleared`, `aggregate_height` and
    /// `bumpiness`.
    #[doc(hidden)]
    pub fn catalogue_gains(&self) -> [f32; 27] {
        self.gains
    }

    #[doc(hidden)]
    pub fn is_reduced(&self) -> bool {
        self.reduced
    }

    /// Whether a mirrored move always gets the same score.
    #[doc(hidden)]
    pub fn is_symmetric(&self) -> bool {
        !self.features.is_cost() && !any_gain(&self.gains[THESIS])
    }

    /// `position` as this heuristic sees it.
    #[inline]
    pub(crate) fn view(&self, rules: Rules, position: Position) -> Position {
        if self.reduced { position.reduced(rules) } else { position }
    }

    /// The part of a score that belongs to the move and not to the board that it leaves.
    pub(crate) fn move_score(&self, landing: &Landing) -> f32 {
        dot(&self.gains, &dt::move_features(landing))
            + self.gains[ROWS_CLEARED] * landing.lines as f32
    }

    /// A score far below any that play meets, to stand for a lost game in a mean.
    pub(crate) fn loss_score(&self) -> f32 {
        let size = |gains: &[f32]| gains.iter().map(|gain| gain.abs()).sum::<f32>();
        // The thesis's features are scaled to about 1, and the rest are counts.
        -(500.0 * (size(&self.gains[DT]) + size(&self.gains[OTHERS]))
            + 10.0 * size(&self.gains[THESIS]))
    }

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
        kernel::visit_scores(crate::simd::level(), self, rules, positions, visit);
    }

    /// The plain twin of [`Self::visit_scores`], for one position.
    #[doc(hidden)]
    pub fn plain_scores(&self, rules: Rules, position: Position) -> [f32; MAX_PLACEMENTS] {
        let Position { board, piece, .. } = self.view(rules, position);
        let mut scores = [f32::NEG_INFINITY; MAX_PLACEMENTS];
        let gains = self.catalogue_gains();
        let [uses_dt, uses_thesis, uses_others] =
            [DT, THESIS, OTHERS].map(|family| any_gain(&gains[family]));
        crate::simd::natively(
            #[inline(always)]
            || {
                for (score, placement) in scores.iter_mut().zip(piece.placements().iter()) {
                    if let Some(landing) = rules.land(&board, piece, placement) {
                        *score = 0.0;
                        if uses_dt {
                            *score += dot(&gains[DT], &dt::features(rules, &landing));
                        }
                        if uses_thesis {
                            *score += dot(&gains[THESIS], &thesis::features(rules, &landing.board));
                        }
                        if uses_others {
                            *score += dot(&gains[OTHERS], &catalogue::others(&landing));
                        }
                    }
                }
            },
        );
        scores
    }
}

#[inline(always)]
fn any_gain(gains: &[f32]) -> bool {
    gains.iter().any(|&gain| gain != 0.0)
}

#[inline(always)]
fn dot(gains: &[f32], features: &[f32]) -> f32 {
    gains.iter().zip(features).fold(0.0, |sum, (gain, feature)| sum + gain * feature)
}
