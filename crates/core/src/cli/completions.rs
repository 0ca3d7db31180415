//! `minolab completions`.

use clap_complete::Shell;

use super::console::Console;
use crate::Result;

/// Print a shell's completion script
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  minolab completions bash > ~/.local/share/bash-completion/completions/minolab"
)]
pub(super) struct Args {
    #[arg(ignore_case = true)]
    shell: Shell,
}

impl Args {
    pub fn run(self, mut command: clap::Command, console: &Console) -> Result<()> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut command, "minolab", &mut script);
        console.print(&String::from_utf8_lossy(&script))
    }
}
