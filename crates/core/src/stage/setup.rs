//! The options that all stages share.

use std::path::PathBuf;

use crate::{
    Destination, Progress, Result, Shard,
    agent::{AgentChoice, Player},
    error::{require, usage},
    game::RuleChoices,
};
#[cfg(feature = "lab")]
use crate::{
    device::{Device, DeviceChoice, EngineChoice, load_player},
    engine::Dtype,
};

/// The options that all stages share. Each is the command's flag of that name, and has its default.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Setup {
    /// Where to write: a folder, or for `tune` a file. The same call goes on from what it finds there.
    pub out: Option<PathBuf>,
    /// Whether to replace what `out` holds, if that was made with other settings.
    pub force: bool,
    /// Any that are left open are those of the stage's models or data, or else the classic game's.
    pub rules: RuleChoices,
    /// Fixes every random choice. The default is 0.
    pub seed: Option<u64>,
    /// This process's share of `generate`, `compare` or `evaluate`.
    pub shard: Option<Shard>,
    /// Where networks run. Only `compare` takes more than one, and none means `auto`.
    #[cfg(feature = "lab")]
    pub devices: Vec<DeviceChoice>,
    /// What does a network's arithmetic on its device.
    #[cfg(feature = "lab")]
    pub engine: EngineChoice,
    /// What a GPU multiplies in while it trains.
    #[cfg(feature = "lab")]
    pub dtype: Dtype,
}

impl Setup {
    /// The defaults, writing to `out`.
    pub fn new(out: impl Into<PathBuf>) -> Self {
        Self { out: Some(out.into()), ..Self::default() }
    }

    pub(crate) fn seed(&self) -> u64 {
        self.seed.unwrap_or(0)
    }

    /// The destination of a `stage` whose work can be shared out.
    pub(super) fn shared(&self, stage: &str) -> Result<(Destination, Shard)> {
        let out = self.out.as_ref().ok_or_else(|| usage!("{stage} needs --out"))?;
        Ok((Destination::new(out).force(self.force), self.shard.unwrap_or(Shard::WHOLE)))
    }

    /// That of any other.
    pub(super) fn whole(&self, stage: &str) -> Result<Destination> {
        require!(self.shard.is_none(), "{stage} runs in one process, so it takes no shard");
        Ok(self.shared(stage)?.0)
    }

    /// Loads the `agents` that are only named. Their networks run on its device.
    pub(crate) fn players<'a>(
        &self,
        agents: impl IntoIterator<Item = &'a AgentChoice>,
        #[cfg_attr(not(feature = "lab"), allow(unused))] progress: &dyn Progress,
    ) -> Result<Vec<Player>> {
        #[cfg(feature = "lab")]
        let (choice, opened) = ((self.one_device()?, self.engine), std::cell::OnceCell::new());
        let load = |agent: &AgentChoice| match agent {
            AgentChoice::Loaded(player) => Ok(Player::clone(player)),
            #[cfg(feature = "lab")]
            AgentChoice::Named(text) => load_player(text, choice, &opened, progress),
            #[cfg(not(feature = "lab"))]
            AgentChoice::Named(text) => Player::load(text),
        };
        agents.into_iter().map(load).collect()
    }
}

#[cfg(feature = "lab")]
impl Setup {
    fn one_device(&self) -> Result<DeviceChoice> {
        require!(self.devices.len() <= 1, "only compare takes more than one device");
        Ok(self.devices.first().copied().unwrap_or(DeviceChoice::Auto))
    }

    fn open(&self, choice: DeviceChoice, progress: &dyn Progress) -> Result<Device> {
        Device::open(choice, self.engine, progress)?.with_dtype(self.dtype)
    }

    pub(crate) fn open_device(&self, progress: &dyn Progress) -> Result<Device> {
        self.open(self.one_device()?, progress)
    }

    pub(super) fn open_devices(&self, progress: &dyn Progress) -> Result<Vec<Device>> {
        let choices =
            if self.devices.is_empty() { &[DeviceChoice::Auto] } else { &self.devices[..] };
        choices.iter().map(|&choice| self.open(choice, progress)).collect()
    }
}
