//! The commands, and the flags that they all take.

use clap::{CommandFactory, Parser, Subcommand};

use super::{
    agents, autopsy, bench, bot, compare, completions, console::Console, devices, eval, export,
    generate, improve, inspect, plan, run, suggest, train, tune, watch,
};
use crate::Result;

/// Evolve, train and measure players of the falling-blocks game.
#[derive(Parser)]
#[command(
    name = "minolab",
    version,
    max_term_width = 100,
    after_help = "Example:\n  minolab run --out runs/first\n\nIn the minolab that pip installs, any command takes --import FILE.py, which defines your PyTorch families."
)]
pub(super) struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// Threads to use [default: one for each core]
    #[arg(long, global = true, value_name = "N", help_heading = "General", value_parser = crate::settings::size)]
    pub threads: Option<usize>,
    /// Print one JSON document
    #[arg(long, global = true, help_heading = "General")]
    pub json: bool,
    /// Print no progress or logs
    #[arg(long, short, global = true, help_heading = "General")]
    pub quiet: bool,
    /// The command that pip installs has taken these out before it gets here.
    #[arg(long, global = true, hide = true, value_name = "FILE.py")]
    pub import: Vec<std::path::PathBuf>,
}

impl Cli {
    /// `words` start with the program's name.
    pub fn read(words: impl IntoIterator<Item = std::ffi::OsString>) -> Result<Self, clap::Error> {
        Self::try_parse_from(crate::words::respelt(&Self::command(), words))
    }
}

#[derive(Subcommand)]
pub(super) enum Command {
    Run(run::Args),
    Tune(tune::Args),
    Generate(generate::Args),
    Train(train::Args),
    Improve(improve::Args),
    Compare(Box<compare::Args>),
    Eval(Box<eval::Args>),
    Agents(agents::Args),
    Autopsy(autopsy::Args),
    Suggest(suggest::Args),
    Watch(watch::Args),
    Plan(plan::Args),
    Bot(bot::Args),
    Inspect(inspect::Args),
    Devices(devices::Args),
    Bench(bench::Args),
    Export(export::Args),
    Completions(completions::Args),
}

impl Command {
    pub fn run(self, console: &Console) -> Result<()> {
        match self {
            Self::Run(args) => args.run(console),
            Self::Compare(args) => args.run(console),
            Self::Tune(args) => args.run(console),
            Self::Generate(args) => args.run(console),
            Self::Train(args) => args.run(console),
            Self::Improve(args) => args.run(console),
            Self::Eval(args) => args.run(console),
            Self::Agents(args) => args.run(console),
            Self::Autopsy(args) => args.run(console),
            Self::Suggest(args) => args.run(console),
            Self::Watch(args) => args.run(console),
            Self::Plan(args) => args.run(console),
            Self::Bot(args) => args.run(console),
            Self::Inspect(args) => args.run(console),
            Self::Devices(args) => args.run(console),
            Self::Bench(args) => args.run(console),
            Self::Export(args) => args.run(console),
            Self::Completions(args) => args.run(Cli::command(), console),
        }
    }

    /// Whether it has work to save, or a terminal to restore, before it stops.
    pub fn stops_gracefully(&self) -> bool {
        matches!(
            self,
            Self::Bench(_)
                | Self::Run(_)
                | Self::Compare(_)
                | Self::Tune(_)
                | Self::Generate(_)
                | Self::Train(_)
                | Self::Improve(_)
                | Self::Watch(_)
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_count_and_share_takes_the_documented_spellings() {
        let mut checked = 0;
        for command in Cli::command().get_subcommands() {
            for flag in command.get_arguments().filter(|flag| flag.get_id() != "seed") {
                let spellings = match flag.get_value_names().map(|names| names[0].as_str()) {
                    Some("N" | "N,..." | "K") => ["1e1", "0.01k"],
                    Some("SHARE" | "P,...") => ["5%", "0.05"],
                    _ => continue,
                };
                for text in spellings {
                    let alone =
                        clap::Arg::new("value").value_parser(flag.get_value_parser().clone());
                    let parsed = clap::Command::new("").arg(alone).try_get_matches_from(["", text]);
                    assert!(parsed.is_ok(), "{command} --{} {text}", flag.get_id());
                    checked += 1;
                }
            }
        }
        assert!(checked > 100);
    }

    #[test]
    fn every_example_in_the_help_parses() {
        Cli::command().debug_assert();
        for command in Cli::command().get_subcommands() {
            let help = command
                .get_after_help()
                .unwrap_or_else(|| panic!("{command} has no example"))
                .to_string();
            for example in help.lines().skip(1) {
                let words = example.split_whitespace().take_while(|&word| word != ">");
                assert!(Cli::try_parse_from(words).is_ok(), "{example}");
            }
        }
    }
}
