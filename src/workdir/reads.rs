//! Notices which of the worktree's files a command opens, whatever language it is written in.
//!
//! Only Linux tells. Elsewhere nothing is known, and every file counts as used.

use std::collections::BTreeSet;
use std::path::Path;

#[cfg(target_os = "linux")]
pub use linux::ReadWatcher;

#[cfg(not(target_os = "linux"))]
#[derive(Default)]
pub struct ReadWatcher;

#[cfg(not(target_os = "linux"))]
impl ReadWatcher {
    pub fn watch<T>(
        &mut self,
        _root: &Path,
        _folders: &BTreeSet<&str>,
        work: impl FnOnce() -> T,
    ) -> (T, Option<BTreeSet<String>>) {
        (work(), None)
    }
}

#[cfg(target_os = "linux")]
mod linux {
    use std::collections::HashMap;
    use std::mem::MaybeUninit;
    use std::os::fd::OwnedFd;
    use std::sync::mpsc::{self, RecvTimeoutError};
    use std::time::Duration;

    use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
    use rustix::io::Errno;

    use super::{BTreeSet, Path};
    use crate::projects;

    /// The kernel holds 16,384 events, and no program opens as many files in this time.
    const PAUSE: Duration = Duration::from_millis(10);

    /// One inotify instance. It serves all runs, because closing one takes the kernel a while.
    #[derive(Default)]
    pub struct ReadWatcher(Option<OwnedFd>);

    impl ReadWatcher {
        /// Does `work`, and returns the files that were opened meanwhile in these folders of `root`.
        /// There is no list if any may have been missed.
        pub fn watch<T>(
            &mut self,
            root: &Path,
            folders: &BTreeSet<&str>,
            work: impl FnOnce() -> T,
        ) -> (T, Option<BTreeSet<String>>) {
            if self.0.is_none() {
                self.0 = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok();
            }
            let Some(events) = &self.0 else {
                return (work(), None);
            };
            let Some(watched) = add_watches(events, root, folders) else {
                return (work(), None);
            };
            // What git has opened since the last run is not the command's doing.
            drain(events, &watched, &mut BTreeSet::new());

            let (working, has_ended) = mpsc::channel::<()>();
            std::thread::scope(|scope| {
                let reader = scope.spawn(move || {
                    let mut opened = BTreeSet::new();
                    let mut is_complete = true;
                    loop {
                        let is_last =
                            has_ended.recv_timeout(PAUSE) != Err(RecvTimeoutError::Timeout);
                        is_complete &= drain(events, &watched, &mut opened);
                        if is_last {
                            return is_complete.then_some(opened);
                        }
                    }
                });
                let result = work();
                drop(working);
                (result, reader.join().unwrap_or_default())
            })
        }
    }

    /// The folder behind each watch. `None` where the user's limit on watches is too low.
    fn add_watches<'a>(
        events: &OwnedFd,
        root: &Path,
        folders: &BTreeSet<&'a str>,
    ) -> Option<HashMap<i32, &'a str>> {
        let mut watched = HashMap::new();
        for &folder in folders {
            match inotify::add_watch(events, root.join(folder), WatchFlags::OPEN) {
                Ok(watch) => watched.insert(watch, folder),
                // The task records are in the tree, and not on the disk.
                Err(Errno::NOENT) => continue,
                Err(_) => return None,
            };
        }
        Some(watched)
    }

    /// Adds the waiting events to `opened`, and returns whether none was lost.
    fn drain(
        events: &OwnedFd,
        watched: &HashMap<i32, &str>,
        opened: &mut BTreeSet<String>,
    ) -> bool {
        let mut buffer = [MaybeUninit::uninit(); 1 << 14];
        let mut reader = inotify::Reader::new(events, &mut buffer);
        let mut is_complete = true;
        while let Ok(event) = reader.next() {
            is_complete &= !event.events().contains(ReadFlags::QUEUE_OVERFLOW);
            if !event.events().contains(ReadFlags::ISDIR)
                && let Some(name) = event.file_name()
                && let Some(folder) = watched.get(&event.wd())
            {
                opened.insert(projects::joined(folder, &name.to_string_lossy()));
            }
        }
        is_complete
    }

    #[cfg(test)]
    mod tests {
        use super::*;

        #[test]
        fn only_what_is_opened_during_the_work_counts() {
            let root = tempfile::tempdir().unwrap();
            std::fs::create_dir(root.path().join("data")).unwrap();
            let mut watcher = ReadWatcher::default();
            for name in ["early.txt", "data/late.txt"] {
                std::fs::write(root.path().join("unread.txt"), "").unwrap();
                std::fs::write(root.path().join(name), "").unwrap();
                let read = || std::fs::read(root.path().join(name)).unwrap();
                let (_, opened) = watcher.watch(root.path(), &["", "data"].into(), read);
                assert_eq!(opened, Some([name.to_owned()].into()));
            }
        }
    }
}
