//! A file lock that the system releases however the process ends.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::Path;
use std::time::Duration;

use crate::error::{Context, Result};
use crate::{file, interrupt};

const POLL_PAUSE: Duration = Duration::from_millis(20);

/// An exclusive lock, which is held until it is dropped.
pub struct Lock(File);

impl Lock {
    /// Locks an open file. Returns `None` if someone else holds it.
    pub fn try_take(file: File) -> io::Result<Option<Self>> {
        match file.try_lock() {
            Ok(()) => Ok(Some(Self(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    /// Waits for the lock on `path`, and makes the file if need be.
    pub fn wait_for(path: &Path) -> Result<Self> {
        // A blocking call would not notice Ctrl-C.
        loop {
            let taken = Self::try_take_path(path).context(format!("lock {}", path.display()))?;
            if let Some(lock) = taken {
                return Ok(lock);
            }
            interrupt::check()?;
            std::thread::sleep(POLL_PAUSE);
        }
    }

    fn try_take_path(path: &Path) -> io::Result<Option<Self>> {
        if let Some(folder) = path.parent() {
            fs::create_dir_all(folder)?;
        }
        Self::try_take(file::open_to_append(path)?)
    }

    /// Whether someone holds the lock on this file.
    pub fn is_taken(file: &File) -> bool {
        // With a shared lock, those who only look do not mistake each other for a holder.
        let attempt = file.try_lock_shared();
        let _ = file.unlock();
        matches!(attempt, Err(TryLockError::WouldBlock))
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough: a process that another thread is just starting shares the descriptor.
        let _ = self.0.unlock();
    }
}
