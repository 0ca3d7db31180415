//! The command as a process of its own: its signals, threads and exit status.

use std::{ffi::OsString, process::ExitCode};

use super::{
    commands::{Cli, Command},
    console::Console,
    signals,
};
use crate::{
    Call, Error, ErrorKind, Result,
    error::{failure, require},
    guard,
    settings::within,
};

const INTERRUPTED: u8 = 130;

/// Runs the command line. It exits with 0 on success, 1 on failure, 2 on wrong usage and 130 if
/// interrupted.
///
/// It takes over the process's signals, panic hook and thread pool, so call it before starting a thread.
pub fn main() -> ExitCode {
    main_with(std::env::args_os()).into()
}

/// [`main`], on `arguments`, of which the first is the program's name. Returns the exit status.
pub fn main_with(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    silence_wayland();
    guard::silence_caught_panics();
    let cli = Cli::read(arguments).unwrap_or_else(|error| error.exit());
    let console = Console::new(cli.json, cli.quiet);
    let resumes = !matches!(cli.command, Command::Watch(_) | Command::Bench(_));
    let outcome = start(cli, &console);
    console.clear();
    let Err(error) = outcome else { return 0 };
    if resumes || !matches!(error, Error::Interrupted) {
        console.error(&error);
    }
    match error.kind() {
        ErrorKind::Usage => 2,
        ErrorKind::Interrupted => INTERRUPTED,
        _ => 1,
    }
}

/// A layer of Mesa looks for a display while wgpu lists adapters, and on a server with no
/// `XDG_RUNTIME_DIR` it prints errors that mean nothing here. This turns that layer off. A made-up
/// `XDG_RUNTIME_DIR` would silence it too, but newer drivers crash on one.
#[allow(unsafe_code)]
fn silence_wayland() {
    let is_unset = |name| std::env::var_os(name).is_none();
    if cfg!(target_os = "linux") && is_unset("XDG_RUNTIME_DIR") && is_unset("NODEVICE_SELECT") {
        // SAFETY: this is the first thing that the program does, so there is no other thread.
        unsafe { std::env::set_var("NODEVICE_SELECT", "1") };
    }
}

fn start(cli: Cli, console: &Console) -> Result<()> {
    require!(
        cli.import.is_empty(),
        "--import runs Python, which this program lacks; use the minolab that pip installs, as in `python -m minolab`"
    );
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
    rayon::scope(|_| cli.command.run(console))
}
