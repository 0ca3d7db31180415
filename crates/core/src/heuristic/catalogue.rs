//! Every feature in one list, and the named sets of them.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{dt, scoring, thesis};
use crate::{
    game::{Board, Landing, Piece, Rules},
    settings::display_as_flag,
};

/// The number of features. A feature's place among them is its *slot*.
pub(super) const LEN: usize = 40;
pub(super) const DT: Range<usize> = 0..9;
pub(super) const THESIS: Range<usize> = 9..24;
/// The features that belong to no family.
pub(super) const OTHERS: Range<usize> = 24..27;
pub(super) const SCORING: Range<usize> = 27..LEN;
pub(super) const HOLES: usize = 4;
/// The thesis's `holes`, which is divided by the board's area.
const SCALED_HOLES: usize = 15;
pub(super) const ROWS_CLEARED: usize = 24;
pub(super) const AGGREGATE_HEIGHT: usize = 25;
pub(super) const BUMPINESS: usize = 26;

pub(super) fn name(slot: usize) -> &'static str {
    match slot {
        ROWS_CLEARED => "rows_cleared",
        AGGREGATE_HEIGHT => "aggregate_height",
        BUMPINESS => "bumpiness",
        SCALED_HOLES => "scaled_holes",
        _ if DT.contains(&slot) => dt::NAMES[slot],
        _ if SCORING.contains(&slot) => scoring::NAMES[slot - SCORING.start],
        _ => thesis::NAMES[slot - THESIS.start],
    }
}

/// The values of the features in `OTHERS`.
#[inline(always)]
pub(super) fn others(landing: &Landing) -> [f32; 3] {
    let steps = landing.board.steps(Board::MAX_HEIGHT as i32);
    [
        landing.lines as f32,
        landing.board.heights().iter().sum::<u32>() as f32,
        steps.iter().map(|step| step.abs()).sum::<i32>() as f32,
    ]
}

/// What a heuristic looks at. Except in the thesis's sets, weights are signed and high sums win.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum FeatureSet {
    /// The 9 features of Dellacherie, Thiery and Scherrer.
    Dt,
    /// The 11 features that Larrodera's thesis kept. The weighted sum is a cost.
    Thesis11,
    /// All 15 features of the thesis. The weighted sum is a cost.
    Thesis15,
    /// The 4 features of Yiyuan Lee.
    Lee,
    /// The 6 features of Islam El-Ashi.
    ElTetris,
    /// The 27 features of all those sets.
    All,
    /// 19 features with which it can keep a well open, to score points.
    Scoring,
    /// All 40 features.
    AllScoring,
}

display_as_flag!(FeatureSet);

impl FeatureSet {
    /// The sets with signed weights, in the order that a file with no set is fitted to them.
    pub(super) const SIGNED: [Self; 6] =
        [Self::Lee, Self::ElTetris, Self::Dt, Self::All, Self::Scoring, Self::AllScoring];

    /// The features' names, in the order of their weights.
    pub fn names(self) -> Vec<&'static str> {
        let own_name =
            |slot| if slot == SCALED_HOLES && self.is_cost() { "holes" } else { name(slot) };
        self.slots().into_iter().map(own_name).collect()
    }

    pub(super) fn slots(self) -> Vec<usize> {
        match self {
            Self::Dt => DT.collect(),
            Self::Thesis11 => {
                [1, 2, 3, 6, 7, 9, 10, 11, 12, 13, 14].map(|index| THESIS.start + index).into()
            }
            Self::Thesis15 => THESIS.collect(),
            Self::Lee => vec![AGGREGATE_HEIGHT, ROWS_CLEARED, HOLES, BUMPINESS],
            Self::ElTetris => vec![0, ROWS_CLEARED, 2, 3, HOLES, 5],
            Self::All => (0..OTHERS.end).collect(),
            Self::Scoring => [0, 3, HOLES, 6, 7, 8].into_iter().chain(SCORING).collect(),
            Self::AllScoring => (0..LEN).collect(),
        }
    }

    /// The features' values for a move.
    pub fn values(self, rules: Rules, landing: &Landing) -> Vec<f32> {
        self.values_holding(None, rules, landing)
    }

    /// The same for a move that leaves a piece `held`.
    pub(crate) fn values_holding(
        self,
        held: Option<Piece>,
        rules: Rules,
        landing: &Landing,
    ) -> Vec<f32> {
        let all = [
            &dt::features(rules, landing)[..],
            &thesis::features(rules, &landing.board),
            &others(landing),
            &scoring::features(rules, landing, held),
        ]
        .concat();
        self.slots().into_iter().map(|slot| all[slot]).collect()
    }

    /// Whether its weighted sum is a cost, so that low sums win.
    pub(crate) fn is_cost(self) -> bool {
        matches!(self, Self::Thesis11 | Self::Thesis15)
    }

    /// Turns a weighted sum into a score, where higher is better.
    pub(super) fn sign(self) -> f32 {
        if self.is_cost() { -1.0 } else { 1.0 }
    }
}

#[inline(always)]
pub(super) fn any_gain(gains: &[f32]) -> bool {
    gains.iter().any(|&gain| gain != 0.0)
}
