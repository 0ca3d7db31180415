//! The `minolab` command, for a program that registers families of its own and then calls [`main`].

mod agents;
mod agreement;
mod autopsy;
mod bench;
mod board;
mod bot;
mod compare;
mod completions;
mod console;
mod devices;
mod eval;
mod export;
mod flags;
mod generate;
mod improve;
mod inspect;
mod plan;
mod run;
mod signals;
mod suggest;
mod train;
mod tune;
mod watch;

use std::process::ExitCode;

use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser, Subcommand};

use self::console::Console;
use crate::{Call, Error, ErrorKind, Result, error::failure, guard, settings::within};

/// Evolve, train and measure players of the falling-blocks game.
#[derive(Parser)]
#[command(
    name = "minolab",
    version,
    max_term_width = 100,
    after_help = "Example:\n  minolab run --out runs/first"
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Threads to use [default: one for each core]
    #[arg(long, global = true, value_name = "N", help_heading = "General", value_parser = crate::settings::size)]
    threads: Option<usize>,
    /// Print one JSON document
    #[arg(long, global = true, help_heading = "General")]
    json: bool,
    /// Print no progress or logs
    #[arg(long, short, global = true, help_heading = "General")]
    quiet: bool,
}

#[derive(Subcommand)]
enum Command {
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
    fn run(self, matches: &ArgMatches, console: &Console) -> Result<()> {
        match self {
            Self::Run(args) => args.run(console),
            Self::Compare(args) => args.run(matches, console),
            Self::Tune(args) => args.run(matches, console),
            Self::Generate(args) => args.run(console),
            Self::Train(args) => args.run(console),
            Self::Improve(args) => args.run(matches, console),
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
    fn stops_gracefully(&self) -> bool {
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

const INTERRUPTED: u8 = 130;

/// Runs the command line. It exits with 0 on success, 1 on failure, 2 on wrong usage and 130 if
/// interrupted.
///
/// It takes over the process's signals, panic hook and thread pool, so call it before starting a thread.
pub fn main() -> ExitCode {
    silence_wayland();
    guard::silence_caught_panics();
    let matches = Cli::command().get_matches();
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let console = Console::new(cli.json, cli.quiet);
    let resumes = !matches!(cli.command, Command::Watch(_) | Command::Bench(_));
    let outcome = start(cli, matches.subcommand().map_or(&matches, |(_, own)| own), &console);
    console.clear();
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    if resumes || !matches!(error, Error::Interrupted) {
        console.error(&error);
    }
    ExitCode::from(match error.kind() {
        ErrorKind::Usage => 2,
        ErrorKind::Interrupted => INTERRUPTED,
        _ => 1,
    })
}

/// Graphics drivers look for a display while wgpu lists adapters, and on a server with no
/// `XDG_RUNTIME_DIR` the Wayland library then prints errors that mean nothing here.
#[allow(unsafe_code)]
fn silence_wayland() {
    if cfg!(target_os = "linux") && std::env::var_os("XDG_RUNTIME_DIR").is_none() {
        // SAFETY: this is the first thing that the program does, so there is no other thread.
        unsafe { std::env::set_var("XDG_RUNTIME_DIR", "/nonexistent") };
    }
}

fn start(cli: Cli, matches: &ArgMatches, console: &Console) -> Result<()> {
    within("--threads", cli.threads.unwrap_or(1), 1..=1024)?;
    let call = Call::new();
    let pool = call.pool(cli.threads.unwrap_or(0));
    pool.build_global().map_err(|cause| failure!("cannot start threads: {cause}"))?;
    let graceful = cli.command.stops_gracefully();
    // A second Ctrl-C does not wait. Files are whole even then. A scheduler may repeat its signals.
    let stop = move |by_ctrl_c: bool| {
        if (by_ctrl_c && call.is_cancelled()) || !graceful {
            std::process::exit(INTERRUPTED.into());
        }
        call.cancel();
    };
    signals::on_request_to_stop(stop)?;
    // Running inside the pool spares every parallel step a hand-over from an outside thread.
    rayon::scope(|_| cli.command.run(matches, console))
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
    fn the_flags_defaults_are_the_librarys() {
        fn check<T: clap::Args + Default + PartialEq + std::fmt::Debug>() {
            let matches = T::augment_args(clap::Command::new("")).get_matches_from([""]);
            assert_eq!(T::from_arg_matches(&matches).unwrap(), T::default());
        }
        check::<crate::tune::TuneSettings>();
        check::<crate::dataset::GenerateSettings>();
        check::<crate::learn::TrainSettings>();
        check::<crate::learn::ImproveSettings>();
        check::<crate::evaluate::EvalSettings>();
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
