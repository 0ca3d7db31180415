//! Advisory locks, which the system releases however the process ends.

use std::{
    fs::{File, TryLockError},
    io,
    path::Path,
};

use crate::{Error, Result, error::failure, paths::Shown};

pub struct Lock(File);

impl Lock {
    fn open(path: &Path) -> Result<Self> {
        let file = File::options().create(true).truncate(false).read(true).write(true).open(path);
        file.map(Self).map_err(Error::io("write", path))
    }

    /// Locks `path`, which stands for `output`, or fails at once.
    pub fn take(path: &Path, output: &Path, shared: bool) -> Result<Self> {
        let lock = Self::open(path)?;
        match if shared { lock.0.try_lock_shared() } else { lock.0.try_lock() } {
            Ok(()) => Ok(lock),
            Err(TryLockError::WouldBlock) => Err(failure!(
                "another process is writing {}; wait for it, or choose another --out",
                output.shown()
            )),
            Err(TryLockError::Error(cause)) => Err(unsupported(path, &cause)),
        }
    }

    pub(super) fn wait(path: &Path) -> Result<Self> {
        let lock = Self::open(path)?;
        lock.0.lock().map_err(|cause| unsupported(path, &cause))?;
        Ok(lock)
    }
}

/// A file that is open for writing fails to lock only for lack of support.
fn unsupported(path: &Path, cause: &io::Error) -> Error {
    failure!(
        "cannot lock {}: its file system gives no file locks ({cause}), and they keep two runs from mixing their files; put --out on another file system, or have this one mounted with locks (for Lustre, -o flock)",
        path.shown()
    )
}
