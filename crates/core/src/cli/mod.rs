//! The `minolab` command, for a program that registers families of its own and then calls [`main`],
//! or that runs one command at a time with [`call`].

mod agents;
mod autopsy;
mod bench;
mod board;
mod bot;
mod commands;
mod compare;
mod completions;
mod console;
mod devices;
mod eval;
mod export;
mod flags;
mod generate;
mod hosted;
mod improve;
mod inspect;
mod plan;
mod process;
mod run;
mod signals;
mod suggest;
mod train;
mod tune;
mod watch;

pub use console::Outcome;
pub use hosted::{call, flags_of};
pub use process::{main, main_with};
