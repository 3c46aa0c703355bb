//! Keeps git from waiting for ever on a named pipe.
//!
//! Git opens each `.gitignore` and `.gitattributes` that it meets without asking what it is, and a
//! command can have left a pipe under such a name. Looking for one before every git command would
//! cost a walk of the checkout, so the search begins only once a command is slow.

use std::fs::File;
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, RecvTimeoutError, TryRecvError};
use std::time::Duration;

use rustix::fs::OFlags;

const READ_BY_GIT: [&str; 3] = [".gitignore", ".gitattributes", ".gitmodules"];
const SLOW: Duration = Duration::from_secs(1);
const RETRY: Duration = Duration::from_millis(10);

/// Makes such pipes in `checkout` read as empty files, until the sender of `running` is dropped.
pub(super) fn unblock(checkout: &Path, running: &Receiver<()>) {
    if running.recv_timeout(SLOW) != Err(RecvTimeoutError::Timeout) {
        return;
    }
    let pipes = find(checkout, running);
    while !pipes.is_empty() && running.recv_timeout(RETRY) == Err(RecvTimeoutError::Timeout) {
        for pipe in &pipes {
            // A writer that comes and goes gives the waiting reader the end of the file.
            let _ = File::options()
                .write(true)
                .custom_flags(OFlags::NONBLOCK.bits().cast_signed())
                .open(pipe);
        }
    }
}

fn find(checkout: &Path, running: &Receiver<()>) -> Vec<PathBuf> {
    let mut pipes = Vec::new();
    let mut folders = vec![checkout.to_owned()];
    while running.try_recv() == Err(TryRecvError::Empty)
        && let Some(folder) = folders.pop()
    {
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            let Ok(kind) = entry.file_type() else {
                continue;
            };
            let name = entry.file_name();
            if kind.is_dir() && name != ".git" {
                folders.push(entry.path());
            } else if kind.is_fifo() && READ_BY_GIT.iter().any(|known| name == *known) {
                pipes.push(entry.path());
            }
        }
    }
    pipes
}
