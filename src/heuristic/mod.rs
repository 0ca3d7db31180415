//! Linear heuristics: feature sets, weights, and the kernel that scores placements with them.

mod dt;
mod file;
mod kernel;
mod published;
#[cfg(test)]
mod reference;
mod thesis;

use serde::{Deserialize, Serialize};

pub(crate) use file::WeightsFile;
pub(crate) use published::{NAMES as PUBLISHED, published};

use crate::{
    Result,
    error::require,
    game::{Landing, MAX_PLACEMENTS, Position, Rules},
    settings::display_as_flag,
};

/// The most features in any set.
const MAX_FEATURES: usize = 15;

/// What a heuristic looks at.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum FeatureSet {
    /// The 9 features of Dellacherie, Thiery and Scherrer. Weights are signed; high sums win.
    Dt,
    /// The 11 features that Larrodera's thesis kept. The weighted sum is a cost.
    Thesis11,
    /// All 15 features of the thesis. The weighted sum is a cost.
    Thesis15,
}

display_as_flag!(FeatureSet);

impl FeatureSet {
    /// The features' names, in the order of their weights.
    pub fn names(self) -> Vec<&'static str> {
        let all: &[&str] = if self == Self::Dt { &dt::NAMES } else { &thesis::NAMES };
        self.slots().iter().map(|&slot| all[slot]).collect()
    }

    /// Where each feature stands in its family's full list.
    fn slots(self) -> &'static [usize] {
        const ALL: [usize; MAX_FEATURES] = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14];
        match self {
            Self::Dt => &ALL[..dt::NAMES.len()],
            Self::Thesis11 => &[1, 2, 3, 6, 7, 9, 10, 11, 12, 13, 14],
            Self::Thesis15 => &ALL,
        }
    }

    /// The features' values for a move.
    pub fn values(self, rules: Rules, landing: &Landing) -> Vec<f32> {
        match self {
            Self::Dt => dt::features(rules, landing).to_vec(),
            _ => {
                let all = thesis::features(rules, &landing.board);
                self.slots().iter().map(|&slot| all[slot]).collect()
            }
        }
    }

    /// Turns a weighted sum into a score, where higher is better.
    fn sign(self) -> f32 {
        if self == Self::Dt { 1.0 } else { -1.0 }
    }
}

/// A weighted sum of features. It is an [`Agent`](crate::agent::Agent).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "file::StoredHeuristic", into = "file::StoredHeuristic")]
pub struct Heuristic {
    features: FeatureSet,
    /// By slot and signed so that higher is better; 0 for features outside the set.
    gains: [f32; MAX_FEATURES],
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
        let mut gains = [0.0; MAX_FEATURES];
        for ((&slot, &weight), name) in features.slots().iter().zip(weights).zip(names) {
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

    pub(crate) fn is_reduced(&self) -> bool {
        self.reduced
    }

    /// Whether a mirrored move always gets the same score.
    pub(crate) fn is_symmetric(&self) -> bool {
        self.features == FeatureSet::Dt
    }

    /// `position` as this heuristic sees it.
    #[inline]
    pub(crate) fn view(&self, rules: Rules, position: Position) -> Position {
        if self.reduced { position.reduced(rules) } else { position }
    }

    /// The part of a score that belongs to the move and not to the board that it leaves.
    pub(crate) fn move_score(&self, landing: &Landing) -> f32 {
        match self.features {
            FeatureSet::Dt => dot(&self.gains, &dt::move_features(landing)),
            _ => 0.0,
        }
    }

    /// A score far below any that play meets, to stand for a lost game in a mean.
    pub(crate) fn loss_score(&self) -> f32 {
        let large_feature = if self.features == FeatureSet::Dt { 500.0 } else { 10.0 };
        -large_feature * self.gains.iter().map(|gain| gain.abs()).sum::<f32>()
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
    pub(crate) fn plain_scores(&self, rules: Rules, position: Position) -> [f32; MAX_PLACEMENTS] {
        let Position { board, piece, .. } = self.view(rules, position);
        let mut scores = [f32::NEG_INFINITY; MAX_PLACEMENTS];
        crate::simd::natively(
            #[inline(always)]
            || {
                for (score, placement) in scores.iter_mut().zip(piece.placements().iter()) {
                    if let Some(landing) = rules.land(&board, piece, placement) {
                        *score = match self.features {
                            FeatureSet::Dt => dot(&self.gains, &dt::features(rules, &landing)),
                            _ => dot(&self.gains, &thesis::features(rules, &landing.board)),
                        };
                    }
                }
            },
        );
        scores
    }
}

#[inline(always)]
fn dot(gains: &[f32], features: &[f32]) -> f32 {
    gains.iter().zip(features).fold(0.0, |sum, (gain, feature)| sum + gain * feature)
}
