//! What a network's outputs mean.

use serde::{Deserialize, Serialize};

use crate::settings::display_as_flag;

/// What a network's outputs mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Head {
    /// From the board and the piece, a logit for each of the 40 actions, or 80 with hold.
    Policy,
    /// From the board that a placement leaves, that placement's logit.
    Afterstate,
    /// From a board, the logarithm of the discounted chance of losing. `improve` trains these.
    #[cfg_attr(feature = "clap", value(hide = true))]
    Risk,
    /// From a board, the discounted lines to come. Q-learning and SARSA train these.
    #[cfg_attr(feature = "clap", value(hide = true))]
    Value,
    /// From a board, the discounted points to come. `improve --objective points` trains these.
    #[cfg_attr(feature = "clap", value(hide = true))]
    Points,
}

display_as_flag!(Head);

impl Head {
    /// Whether its one output is a quantity to be fitted, and not a logit.
    pub(crate) fn is_quantity(self) -> bool {
        matches!(self, Self::Risk | Self::Value | Self::Points)
    }
}
