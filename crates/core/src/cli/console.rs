//! Results go to standard output, and progress and logs to standard error, unless another program
//! has called the command and takes them itself.

use std::{
    io::{self, IsTerminal, Write},
    ops::ControlFlow,
    sync::{Mutex, OnceLock},
    time::{Duration, Instant},
};

use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;
use serde_json::{Map, Value};

use crate::{Error, Progress, Result, error::failure, store, text::whole};

/// What a command would have printed.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Outcome {
    /// Under `--json`.
    pub json: Value,
    /// Without it.
    pub text: String,
}

#[derive(Default)]
pub(super) struct Console<'a> {
    /// The program that takes the news, if one has called the command.
    host: Option<&'a dyn Progress>,
    /// The result, which is kept for that program.
    pub outcome: OnceLock<Outcome>,
    json: bool,
    quiet: bool,
    terminal: bool,
    stage: Mutex<Option<Stage>>,
}

struct Stage {
    name: String,
    began: Instant,
    /// What was already done when it began, as after a resume.
    head_start: u64,
    shown: Instant,
    bar: Option<ProgressBar>,
}

impl Drop for Stage {
    fn drop(&mut self) {
        self.bar.iter().for_each(ProgressBar::finish_and_clear);
    }
}

impl<'a> Console<'a> {
    pub fn new(json: bool, quiet: bool) -> Self {
        let terminal = io::stderr().is_terminal()
            && std::env::var_os("TERM").is_none_or(|term| term != "dumb");
        Self { json, quiet, terminal, ..Self::default() }
    }

    /// One that prints nothing. `host` gets updates at the pace of a terminal.
    pub fn hosted(host: &'a dyn Progress) -> Self {
        Self { host: Some(host), terminal: true, ..Self::default() }
    }

    /// Prints a command's result: `value` under `--json`, and otherwise `text`.
    pub fn result(&self, value: &impl Serialize, text: impl FnOnce() -> String) -> Result<()> {
        if self.host.is_some() {
            self.outcome.get_or_init(|| Outcome { json: store::to_json(value), text: text() });
            return Ok(());
        }
        self.print(&if self.json { format!("{:#}", store::to_json(value)) } else { text() })
    }

    /// Prints a line. A reader that has gone away is no error.
    pub fn print(&self, text: &str) -> Result<()> {
        self.clear();
        match writeln!(io::stdout().lock(), "{}", text.trim_end()) {
            Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
                Err(failure!("cannot write to standard output: {cause}"))
            }
            _ => Ok(()),
        }
    }

    pub fn error(&self, error: &Error) {
        let label = if matches!(error, Error::Interrupted) { "" } else { "error: " };
        log(&format!("{label}{error}"));
    }

    /// Takes the progress bar off the screen.
    pub fn clear(&self) {
        if let Ok(mut stage) = self.stage.lock() {
            *stage = None;
        }
    }

    fn bar(&self) -> Option<ProgressBar> {
        let style = ProgressStyle::with_template("{prefix} [{bar:12}] {wide_msg}")
            .ok()
            .filter(|_| self.terminal && self.host.is_none())?;
        Some(ProgressBar::new(1).with_style(style.progress_chars("=> ")))
    }
}

/// With standard error closed there is nobody to tell, so failure is ignored.
fn log(line: &str) {
    let _ = writeln!(io::stderr().lock(), "{line}");
}

impl Progress for Console<'_> {
    fn note(&self, message: &str) {
        if let Some(host) = self.host {
            host.note(message);
        } else if !self.quiet
            && let Ok(stage) = self.stage.lock()
        {
            match stage.as_ref().and_then(|stage| stage.bar.as_ref()) {
                Some(bar) => bar.suspend(|| log(message)),
                None => log(message),
            }
        }
    }

    fn update(&self, name: &str, done: u64, total: u64, detail: &dyn Fn() -> String) {
        let Some(mut current) = self.stage.try_lock().ok().filter(|_| !self.quiet) else { return };
        let now = Instant::now();
        current.take_if(|stage| stage.name != name || done < stage.head_start);
        let stage = current.get_or_insert_with(|| Stage {
            name: name.into(),
            began: now,
            head_start: done,
            shown: now,
            bar: self.bar(),
        });
        if now - stage.shown < Duration::from_millis(if self.terminal { 100 } else { 5000 }) {
            return;
        }
        stage.shown = now;
        let mut message = match total {
            0 => format!("{} ", whole(done)),
            _ => format!("{:.0}%, ", 100.0 * done as f64 / total as f64),
        };
        if (stage.head_start + 1..total).contains(&done) {
            let left = (now - stage.began).as_secs_f64() * (total - done) as f64
                / (done - stage.head_start) as f64;
            message += &format!("{}:{:02} left, ", left as u64 / 60, left as u64 % 60);
        }
        message += &detail();
        match (self.host, &stage.bar) {
            (Some(host), _) => host.update(name, done, total, &|| message.clone()),
            (_, Some(bar)) => {
                bar.set_prefix(stage.name.clone());
                bar.update(|state| {
                    state.set_len(total.max(done));
                    state.set_pos(done);
                });
                bar.set_message(message);
            }
            _ => log(&format!("{name}: {message}")),
        }
    }

    fn record(&self, record: &Map<String, Value>) -> Result<ControlFlow<()>> {
        self.host.map_or(Ok(ControlFlow::Continue(())), |host| host.record(record))
    }

    fn failed(&self, cell: &str, error: &Error) {
        self.host.inspect(|host| host.failed(cell, error));
    }
}
