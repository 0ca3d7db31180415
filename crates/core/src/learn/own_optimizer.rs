//! The flags that a family's own optimiser takes the place of.

use crate::{Result, network::Blueprint, options::refuse_idle};

/// The settings of minolab's optimisers. The rate, its schedule and clipping serve any.
pub(crate) const OPTIMIZER_SETTINGS: [&str; 6] =
    ["optimizer", "momentum", "adam_betas", "weight_decay", "decay", "later_rate"];

/// Refuses any of those that is `given`, if `network` brings its own optimiser.
pub(crate) fn refuse_beside_own_optimizer(given: &[&str], network: &Blueprint) -> Result<()> {
    let Some(optimizer) = network.own_optimizer() else { return Ok(()) };
    let family = network.arch.family_name();
    refuse_idle(given, &OPTIMIZER_SETTINGS, format!("{family}'s own optimiser, {optimizer}"))
}
