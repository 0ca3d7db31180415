//! The signals that ask a command to stop.

use crate::{Result, error::failure};

/// Calls `stop` at each Ctrl-C.
#[cfg(not(unix))]
pub(super) fn on_request_to_stop(stop: impl Fn(bool) + Send + 'static) -> Result<()> {
    ctrlc::set_handler(move || stop(true))
        .map_err(|cause| failure!("cannot handle Ctrl-C: {cause}"))
}

/// Calls `stop` at each Ctrl-C, at each signal that a batch scheduler sends before it kills a job, and
/// at a hang-up, unless the command was started under `nohup`. `stop` is told whether it was Ctrl-C.
#[cfg(unix)]
pub(super) fn on_request_to_stop(stop: impl Fn(bool) + Send + 'static) -> Result<()> {
    use signal_hook::{
        consts::{SIGHUP, SIGINT, SIGTERM, SIGUSR1, SIGUSR2, SIGXCPU},
        iterator::Signals,
    };
    let refused = |cause| failure!("cannot handle signals: {cause}");
    let hang_up = (!is_ignored(SIGHUP)).then_some(SIGHUP);
    let handled = [SIGINT, SIGTERM, SIGUSR1, SIGUSR2, SIGXCPU].into_iter().chain(hang_up);
    let mut signals = Signals::new(handled).map_err(refused)?;
    let listen = move || signals.forever().for_each(|signal| stop(signal == SIGINT));
    std::thread::Builder::new().spawn(listen).map(drop).map_err(refused)
}

#[cfg(unix)]
#[allow(unsafe_code)]
fn is_ignored(signal: libc::c_int) -> bool {
    // SAFETY: zeros are a valid `sigaction`, and with no new action the call only fills that in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}
