//! One row of a dataset, ready to train on.

use super::Labels;
use crate::{
    agent::{PerAction, Scores},
    game::{Placement, PlacementSet, Position},
};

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
