//! `minolab completions`.

use clap::CommandFactory;
use clap_complete::Shell;

use super::{Cli, Console};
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
    pub fn run(self, console: &Console) -> Result<()> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "minolab", &mut script);
        console.print(&String::from_utf8_lossy(&script))
    }
}
