//! The one error type.

use std::{io, path::Path};

/// Why an operation stopped. Each message names the cause and, where there is one, the mend.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The request makes no sense as given.
    #[error("{0}")]
    Usage(String),
    /// The request was sound but could not be carried out.
    #[error("{0}")]
    Failure(String),
    /// The process was asked to stop. Finished work has been saved.
    #[error("interrupted; finished work is saved, and the same command goes on from there")]
    Interrupted,
}

/// A result whose error is [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// Something is wrong with what `path` holds.
    pub(crate) fn in_file(path: &Path, cause: impl std::fmt::Display) -> Self {
        Self::Failure(format!("{}: {cause}", path.display()))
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
            Self::Failure(format!("cannot {action} {}: {cause}{mend}", path.display()))
        }
    }
}

/// An [`Error::Usage`] from a format string.
macro_rules! usage {
    ($($message:tt)*) => { $crate::Error::Usage(format!($($message)*)) };
}

/// An [`Error::Failure`] from a format string.
macro_rules! failure {
    ($($message:tt)*) => { $crate::Error::Failure(format!($($message)*)) };
}

/// Returns an [`Error::Usage`] unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)*) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::error::usage!($($message)*));
        }
    };
}

pub(crate) use {failure, require, usage};
