//! The command inside another program, such as Python.

use std::{any::TypeId, ffi::OsString, path::PathBuf, sync::LazyLock};

use clap::{Arg, CommandFactory};
use serde_json::{Value, json};

use super::{
    commands::Cli,
    console::{Console, Outcome},
};
use crate::{Error, ErrorKind, Progress, Result};

/// Runs the command that `words` spell, such as `["eval", "bcts"]`, on the current threads. Its news
/// goes to `progress`. A sweep whose cells failed still has an outcome, which lists them.
///
/// ```
/// let words = "eval bcts --height 5 --games 10".split(' ').map(Into::into);
/// let outcome = minolab_core::cli::call(words, &minolab_core::Silent)?;
/// assert_eq!(outcome.json["results"][0]["games"], 10);
/// # Ok::<(), minolab_core::Error>(())
/// ```
pub fn call(words: impl IntoIterator<Item = OsString>, progress: &dyn Progress) -> Result<Outcome> {
    let words = ["minolab".into()].into_iter().chain(words);
    let cli = Cli::read(words).map_err(Error::of_flags)?;
    let console = Console::hosted(progress);
    let ended = cli.command.run(&console);
    match (ended, console.outcome.into_inner()) {
        (Err(error), outcome) if outcome.is_none() || error.kind() == ErrorKind::Interrupted => {
            Err(error)
        }
        (_, outcome) => Ok(outcome.unwrap_or_default()),
    }
}

/// Each flag of `command`, from which the Python package makes its keywords.
#[doc(hidden)]
pub fn flags_of(command: &str) -> Vec<Value> {
    static BUILT: LazyLock<clap::Command> = LazyLock::new(|| {
        let mut cli = Cli::command();
        cli.build();
        cli
    });
    let describe = |flag: &Arg| {
        let choices = flag.get_possible_values();
        let choices = choices.iter().filter(|choice| !choice.is_hide_set());
        Some(json!({
            "name": flag.get_long().filter(|name| !["help", "json", "import"].contains(name))?,
            "kind": kind_of(flag),
            "value_name": flag.get_value_names().map(|names| names[0].as_str()),
            "choices": choices.map(|choice| choice.get_name()).collect::<Vec<_>>(),
            "many": matches!(flag.get_action(), clap::ArgAction::Append),
            "bare": flag.get_num_args().is_some_and(|count| count.min_values() == 0),
            "help": flag.get_help().map(|help| match flag.get_default_values() {
                [default] if flag.get_action().takes_values() => format!("{help} [default: {}]", default.display()),
                _ => help.to_string(),
            }),
        }))
    };
    let flags = BUILT.find_subcommand(command).into_iter().flat_map(clap::Command::get_arguments);
    flags.filter_map(describe).collect()
}

fn kind_of(flag: &Arg) -> &'static str {
    let is = |types: &[TypeId]| types.iter().any(|&id| flag.get_value_parser().type_id() == id);
    if is(&[TypeId::of::<bool>()]) {
        "switch"
    } else if is(&[TypeId::of::<u64>(), TypeId::of::<u32>(), TypeId::of::<usize>()]) {
        "count"
    } else if is(&[TypeId::of::<f32>(), TypeId::of::<f64>()]) {
        "number"
    } else if is(&[TypeId::of::<PathBuf>()]) {
        "path"
    } else {
        "text"
    }
}
