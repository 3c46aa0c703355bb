//! A file lock that the system releases however the process ends.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::Path;
use std::time::Duration;

use crate::error::{Context, Result};

pub struct Lock(File);

impl Lock {
    /// `None` if someone else holds it.
    pub fn try_take(file: File) -> io::Result<Option<Self>> {
        match file.try_lock() {
            Ok(()) => Ok(Some(Self(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    /// Makes the file if need be. Ctrl-C ends the wait.
    pub fn wait_for(path: &Path) -> Result<Self> {
        let open = || {
            path.parent().map_or(Ok(()), fs::create_dir_all)?;
            crate::file::open_to_append(path)
        };
        loop {
            match open()
                .and_then(Self::try_take)
                .context(format!("lock {}", path.display()))?
            {
                Some(lock) => return Ok(lock),
                None => crate::interrupt::check()?,
            }
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    /// Those who only look do not mistake each other for a holder.
    pub fn is_taken(file: &File) -> bool {
        let found = file.try_lock_shared();
        let _ = file.unlock();
        matches!(found, Err(TryLockError::WouldBlock))
    }
}

/// Closing is not enough: a process that another thread is just starting shares the descriptor.
impl Drop for Lock {
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}
