//! Flags as other programs write them, such as `--batch_size=64`, `--force=True` and `--width=[8, 16]`.

use std::ffi::OsString;

use clap::{Arg, ArgAction, Command};

fn truth(word: &str) -> Option<bool> {
    word.to_lowercase().parse().ok()
}

/// `words` as `command` takes them.
pub(crate) fn respelt(
    command: &Command,
    words: impl IntoIterator<Item = OsString>,
) -> Vec<OsString> {
    let (mut words, mut own, mut all) = (words.into_iter().peekable(), None, Vec::new());
    while let Some(word) = words.next_if(|word| word != "--") {
        own = own.or(command.find_subcommand(&word));
        let text = word.to_str().and_then(|text| text.strip_prefix("--")).unwrap_or_default();
        let (name, value) =
            text.split_once('=').map_or((text, None), |(name, value)| (name, Some(value)));
        let name = name.replace('_', "-");
        let is_named = |flag: &&Arg| flag.get_long() == Some(&name);
        let flags = own.into_iter().chain([command]).flat_map(Command::get_arguments);
        let Some(flag) = flags.into_iter().find(is_named) else {
            all.push(word);
            continue;
        };
        let is_switch = flag.get_value_parser().type_id() == std::any::TypeId::of::<bool>();
        let follows = |next: &OsString| {
            is_switch && value.is_none() && next.to_str().and_then(truth).is_some()
        };
        let next = words.next_if(follows);
        match value.or(next.as_ref().and_then(|next| next.to_str())) {
            None => all.push(format!("--{name}").into()),
            Some(value) => all.extend(spellings(flag, &name, value).into_iter().map(Into::into)),
        }
    }
    all.into_iter().chain(words).collect()
}

/// The words that give `value` to `flag`.
fn spellings(flag: &Arg, name: &str, value: &str) -> Vec<String> {
    let items = value.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
    match (flag.get_action(), truth(value), items) {
        (ArgAction::SetTrue, Some(true), _) => vec![format!("--{name}")],
        (ArgAction::SetTrue, Some(false), _) => Vec::new(),
        _ if value == "None" => Vec::new(),
        (ArgAction::Append, _, Some(items)) => {
            (items.split(',').map(|item| item.trim_matches([' ', '\'', '"'])))
                .filter(|item| !item.is_empty())
                .map(|item| format!("--{name}={item}"))
                .collect()
        }
        _ => vec![format!("--{name}={value}")],
    }
}
