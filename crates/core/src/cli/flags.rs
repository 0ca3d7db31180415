//! Flags that several commands share.

use std::{path::PathBuf, str::FromStr};

use clap::{ArgMatches, parser::ValueSource};
use serde::{Serialize, de::DeserializeOwned};

use crate::{
    Destination, Error, Progress, Result,
    agent::Player,
    device::{Device, DeviceChoice, EngineChoice},
    engine::Dtype,
    error::{require, usage},
    game::{Piece, Rules},
    store,
};

#[derive(clap::Args)]
pub(super) struct AdversaryFlag {
    /// The agent whose scores --dealer worst goes by [default: bcts]
    #[arg(long, value_name = "AGENT", help_heading = "Rules")]
    pub adversary: Option<String>,
}

/// Says so if `player`'s files look wrong, if its beam has no preview, and what it cannot see.
pub(super) fn warn_about(player: &Player, rules: Rules, progress: &dyn Progress) {
    crate::progress::warn(progress, player.warnings());
    if rules.preview() == 0 && player.has_beam {
        progress.note(&format!("{}: beam does nothing without a preview", player.name()));
    }
    for warning in player.blind_spots(rules) {
        progress.note(&format!("{}: {warning}", player.name()));
    }
}

/// Pieces as letters, such as `IOT` or `i, o, t`.
#[derive(Clone, Default)]
pub(super) struct Pieces(pub Vec<Piece>);

impl FromStr for Pieces {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let letters = text.chars().filter(|&letter| letter != ',' && !letter.is_whitespace());
        letters.map(|letter| letter.to_string().parse()).collect::<Result<_>>().map(Self)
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
    device: DeviceChoice,
    #[command(flatten)]
    engine: EngineFlag,
}

impl DeviceFlag {
    pub fn choice(&self) -> (DeviceChoice, EngineChoice) {
        (self.device, self.engine.engine)
    }

    /// One game's batches are too small for a GPU to gain on.
    pub fn for_one_game(&self) -> (DeviceChoice, EngineChoice) {
        let device =
            if self.device == DeviceChoice::Auto { DeviceChoice::Cpu } else { self.device };
        (device, self.engine.engine)
    }

    pub fn open(&self, progress: &dyn Progress) -> Result<Device> {
        Device::open_with(self.device, self.engine.engine, progress)
    }
}

#[derive(clap::Args)]
pub(super) struct EngineFlag {
    /// What does a network's arithmetic on its device
    #[arg(long, value_enum, ignore_case = true, default_value = "auto", help_heading = "General")]
    pub engine: EngineChoice,
}

#[derive(clap::Args)]
pub(super) struct DtypeFlag {
    /// What a GPU multiplies in while it trains
    #[arg(long, value_enum, ignore_case = true, default_value = "f32", help_heading = "General")]
    pub dtype: Dtype,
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

/// Refuses any of the `idle` settings that the user typed, since `choice` would ignore it.
pub(super) fn refuse_idle(matches: &ArgMatches, idle: &[&str], choice: &str) -> Result<()> {
    for name in idle {
        require!(
            matches.value_source(name) != Some(ValueSource::CommandLine),
            "--{} does nothing with {choice}; drop it",
            name.replace('_', "-")
        );
    }
    Ok(())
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
            // JSON has no NaN or infinity, and the null in their place would mean the default.
            require!(!value.is_null(), "--{} must be a finite number", key.replace('_', "-"));
            merged[key] = value.clone();
        }
    }
    serde_json::from_value(merged)
        .map_err(|cause| usage!("a setting is not a finite number: {cause}"))
}
