//! Flags that several commands share.

use std::path::PathBuf;

use clap::{ArgMatches, parser::ValueSource};
use serde::{Serialize, de::DeserializeOwned};

use crate::{
    Destination, Result,
    agent::Player,
    error::usage,
    game::{Overflow, Rules},
    learn::DeviceChoice,
    store,
};

#[derive(clap::Args)]
pub(super) struct RuleFlags {
    /// Rows on the board, 4 to 24 [default: what the dataset or model was made for, or else 20]
    #[arg(long, value_name = "ROWS", value_parser = clap::value_parser!(u32).range(4..=24), help_heading = "General")]
    pub height: Option<u32>,
    /// When a placement above the top loses [default: as for --height, or else fit-first]
    #[arg(long, value_enum, ignore_case = true, value_name = "RULE", help_heading = "General")]
    pub overflow: Option<Overflow>,
}

impl RuleFlags {
    pub fn for_players(&self, players: &[&Player]) -> Result<Rules> {
        Player::rules_for(players, self.height, self.overflow)
    }

    /// The rules as flagged, and otherwise as in `usual`.
    pub fn over(&self, usual: Rules) -> Result<Rules> {
        Rules::new(self.height.unwrap_or(usual.height()), self.overflow.unwrap_or(usual.overflow()))
    }
}

#[derive(clap::Args)]
pub(super) struct SeedFlag {
    /// Fixes every random choice
    #[arg(long, value_name = "N", default_value_t = 0, help_heading = "General")]
    pub seed: u64,
}

#[derive(clap::Args)]
pub(super) struct DeviceFlag {
    /// Where networks run: auto, gpu, gpu:N, wgpu, cpu or ndarray
    #[arg(long, default_value = "auto", help_heading = "General")]
    pub device: DeviceChoice,
}

#[derive(clap::Args)]
pub(super) struct OutFlags {
    /// Where to write; the same command goes on from what it finds there
    #[arg(long, value_name = "PATH")]
    pub out: PathBuf,
    /// Replace what --out holds if it was made with other settings
    #[arg(long)]
    pub force: bool,
}

impl OutFlags {
    pub fn destination(&self) -> Destination {
        Destination::new(&self.out).force(self.force)
    }
}

/// `preset`, but for the settings that the user typed, which come from `parsed`.
pub(super) fn typed_over<T: Serialize + DeserializeOwned>(
    preset: &T,
    parsed: &T,
    matches: &ArgMatches,
) -> Result<T> {
    let (mut merged, parsed) = (store::to_json(preset), store::to_json(parsed));
    for (key, value) in parsed.as_object().into_iter().flatten() {
        if matches.value_source(key) == Some(ValueSource::CommandLine) {
            merged[key] = value.clone();
        }
    }
    serde_json::from_value(merged)
        .map_err(|cause| usage!("a setting is not a finite number: {cause}"))
}
