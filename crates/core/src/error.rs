//! The one error type.

use std::{fmt, io, path::Path, sync::Arc};

use crate::paths::Shown;

/// Another library's error, or a user's.
pub type Source = Box<dyn std::error::Error + Send + Sync>;

/// Why an operation stopped. Each message names the cause and, where there is one, the mend.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The request makes no sense as given.
    #[error("{0}")]
    Usage(String),
    /// The request was sound but could not be carried out.
    #[error(transparent)]
    Failure(Detail),
    /// The call was cancelled. Finished work has been saved.
    #[error("interrupted; finished work is saved, and the same command goes on from there")]
    Interrupted,
}

/// What sort of thing went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The request makes no sense as given.
    Usage,
    /// The system refused to read or write. The source is an [`io::Error`].
    Io,
    /// A file holds the wrong thing.
    Data,
    /// A device failed, was lost or ran out of memory.
    Device,
    /// An agent failed. The source is its own error.
    Agent,
    /// Training's loss or weights became NaN or infinite.
    Diverged,
    /// The call was cancelled.
    Interrupted,
    /// Any other failure.
    Other,
}

/// The contents of [`Error::Failure`]: its message, its [kind](Error::kind) and any `source`.
#[derive(Clone, Debug)]
pub struct Detail {
    kind: ErrorKind,
    message: String,
    source: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

impl fmt::Display for Detail {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Detail {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(self.source.as_deref()?)
    }
}

// A source need not be unwind-safe, but it is only ever read.
impl std::panic::UnwindSafe for Detail {}
impl std::panic::RefUnwindSafe for Detail {}

/// A result whose error is [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// What sort of thing went wrong.
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Usage(_) => ErrorKind::Usage,
            Self::Interrupted => ErrorKind::Interrupted,
            Self::Failure(detail) => detail.kind,
        }
    }

    /// An agent's own error, for [`Agent::status`](crate::agent::Agent::status).
    pub fn of_agent(source: impl Into<Source>) -> Self {
        let source = source.into();
        let message = format!("the agent failed: {source}");
        Self::of_kind(ErrorKind::Agent, message, Some(source))
    }

    /// A failure, for an agent, a network or a device of your own to report.
    pub fn of_kind(kind: ErrorKind, message: String, source: Option<Source>) -> Self {
        Self::Failure(Detail { kind, message, source: source.map(Arc::from) })
    }

    /// clap's refusal, without its advice on how to type a command.
    #[cfg(feature = "clap")]
    pub(crate) fn of_flags(error: clap::Error) -> Self {
        let text = error.to_string();
        let cause = text.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default();
        Self::Usage(cause.lines().map(str::trim).collect::<Vec<_>>().join(" "))
    }

    /// Something is wrong with what `path` holds.
    pub(crate) fn in_file(path: &Path, cause: impl std::fmt::Display) -> Self {
        Self::of_kind(ErrorKind::Data, format!("{}: {cause}", path.shown()), None)
    }

    /// For `map_err`: the system refused to `action` `path`.
    pub(crate) fn io<'a>(action: &'a str, path: &'a Path) -> impl Fn(io::Error) -> Self + 'a {
        move |cause| {
            let mend = match cause.kind() {
                io::ErrorKind::StorageFull => "; free some space and run the command again",
                io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem => {
                    "; check the permissions or choose another path"
                }
                io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => "; check the path",
                _ => "",
            };
            let message = format!("cannot {action} {}: {cause}{mend}", path.shown());
            Self::of_kind(ErrorKind::Io, message, Some(cause.into()))
        }
    }
}

/// An [`Error::Usage`] from a format string.
macro_rules! usage {
    ($($message:tt)*) => { $crate::Error::Usage(format!($($message)*)) };
}

/// An [`Error::Failure`] from a format string.
macro_rules! failure {
    ($($message:tt)*) => { $crate::Error::of_kind($crate::ErrorKind::Other, format!($($message)*), None) };
}

/// Returns an [`Error::Usage`] unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)*) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::Usage(format!($($message)*)));
        }
    };
}

pub(crate) use {failure, require, usage};
