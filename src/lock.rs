//! A file lock that the system releases however the process ends.

use std::fs::{File, TryLockError};
use std::io;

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
