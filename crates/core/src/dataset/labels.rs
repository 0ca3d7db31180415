//! What a network is taught to match, and the rows that teach it.

use serde::{Deserialize, Serialize};

use crate::{
    agent::{PerAction, Scores},
    game::{Placement, PlacementSet, Position},
};

/// What a network is taught to match.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Labels {
    /// The softmax of the teacher's scores; hard labels where a file has no scores.
    Soft,
    /// The teacher's choice alone.
    Hard,
}

/// A row with all that is known of the teacher's view.
#[derive(Clone)]
pub(crate) struct Example {
    pub position: Position,
    pub action: Placement,
    pub safe: PlacementSet,
    /// The teacher's scores and their temperature.
    pub scores: Option<(Scores, f32)>,
    pub symmetric: bool,
}

impl Example {
    /// The probability to teach for each action.
    pub fn target(&self, labels: Labels) -> PerAction {
        match &self.scores {
            Some((scores, temperature))
                if labels == Labels::Soft && scores.get(self.action).is_some() =>
            {
                scores.softmax(*temperature)
            }
            _ => std::array::from_fn(|action| f32::from(action == self.action.action())),
        }
    }

    /// Whether `placement` is the teacher's choice, or ties with it.
    pub fn agrees(&self, placement: Placement) -> bool {
        placement == self.action || self.scores.is_some_and(|(scores, _)| scores.is_best(placement))
    }
}

/// A temperature for soft labels: a fixed share of the median gap between the two best of `scores`,
/// so that labels are equally sharp whatever the scale of the scores.
pub(super) fn temperature_of(scores: &[Scores]) -> f32 {
    const SHARE_OF_GAP: f32 = 0.3;
    let gap =
        |scores: &Scores| scores.ranked().first_chunk().map(|[best, second]| best.1 - second.1);
    let mut gaps: Vec<_> =
        scores.iter().filter_map(gap).filter(|gap| (1e-30..1e30).contains(gap)).collect();
    gaps.sort_by(f32::total_cmp);
    gaps.get(gaps.len() / 2).map_or(1.0, |median| SHARE_OF_GAP * median)
}
