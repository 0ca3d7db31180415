//! The settings that a family's own optimiser and loss take the place of.

use crate::{Result, dataset::Labels, error::require, network::Blueprint, options::refuse_idle};

/// The settings of minolab's optimisers. The rate, its schedule and clipping serve any.
pub(crate) const OPTIMIZER_SETTINGS: [&str; 6] =
    ["optimizer", "momentum", "adam_betas", "weight_decay", "decay", "later_rate"];

/// Refuses those of the `given` settings, and the `labels` if they are given, that `network` would ignore.
pub(crate) fn refuse_beside_own_recipe(
    (given, labels): (&[&str], Option<Labels>),
    network: &Blueprint,
) -> Result<()> {
    let family = network.arch.family_name();
    require!(
        labels != Some(Labels::Margin) || !network.has_own_loss(),
        "--labels margin is part of minolab's loss, and {family} has its own; give soft or hard"
    );
    let Some(optimizer) = network.own_optimizer() else { return Ok(()) };
    refuse_idle(given, &OPTIMIZER_SETTINGS, format!("{family}'s own optimiser, {optimizer}"))
}
