//! Noticing weights whose signs are the wrong way round.

use super::{Heuristic, catalogue};

/// The features that grow with the holes.
const OF_HOLES: [&str; 7] = [
    "column_transitions",
    "holes",
    "hole_depth",
    "rows_with_holes",
    "scaled_holes",
    "weighted_holes",
    "hole_cover",
];
/// The only features of which more is better, apart from those for scoring, which may go either way.
const WANTED: [&str; 3] = ["eroded_cells", "diversity", "rows_cleared"];

impl Heuristic {
    /// A warning if, on balance, it seeks holes or all that is bad. One feature alone says little:
    /// `dt10` favours `holes`, and makes up for it with `rows_with_holes`.
    pub(super) fn sign_warning(&self) -> Option<String> {
        let gains = || (0..catalogue::OTHERS.end).map(catalogue::name).zip(self.gains);
        let for_holes =
            || gains().filter(|(name, _)| OF_HOLES.contains(name)).map(|(_, gain)| gain);
        let for_harm = gains().filter(|(name, _)| !WANTED.contains(name)).map(|(_, gain)| gain);
        let is_cost = self.features.is_cost();
        let reversed = for_holes().sum::<f32>() > 0.0
            || for_harm.sum::<f32>() > 0.0
            || (is_cost && for_holes().any(|gain| gain > 0.0));
        let rule = match is_cost {
            true => {
                "the sum of a thesis set is a cost, so holes and the like need positive weights"
            }
            false => "the highest sum wins, so holes and the like need negative weights",
        };
        reversed.then(|| format!("the signs look reversed: {rule}"))
    }
}
