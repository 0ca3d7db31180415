//! `minolab autopsy`.

use super::{
    console::Console,
    flags::{DeviceFlag, GameFlags, OutFlags},
};
use crate::{
    Result,
    autopsy::{AutopsyOptions, REPORT_FILE},
    paths::Shown,
};

/// Show why an agent dies: the kinds of death, their shares, and the moves on which games turned
///
/// It stops at the first of --seconds, --moves and --precision that it meets. With none, it stops
/// at ±5% or after 60 seconds. For points it plays games, for up to 60 seconds, and explains the lost ones.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  minolab autopsy policy-deep --out runs/why\n  minolab autopsy bcts --height 20 --moves 50M --out runs/why-bcts\n  minolab improve --from runs/risk --hard-cases runs/why --out runs/risk-2"
)]
pub(super) struct Args {
    #[command(flatten)]
    options: AutopsyOptions,
    #[command(flatten)]
    out: OutFlags,
    #[command(flatten)]
    game: GameFlags,
    #[command(flatten)]
    device: DeviceFlag,
}

impl Args {
    pub fn run(self, console: &Console) -> Result<()> {
        let (setup, out) = (self.device.added_to(self.out.setup(&self.game)), self.out.path());
        let found = crate::autopsy(&self.options, &setup, console)?;
        console.result(&found, || format!("{found}Report: {}", out.join(REPORT_FILE).shown()))
    }
}
