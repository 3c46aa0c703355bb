//! Says how far a check's command has come, while it runs.

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use rustix::fs::{Mode, OFlags};

use super::{Reporting, runners};
use crate::event::{Event, Events, RunProgress};
use crate::file;

/// A run that ends within this time shows no progress.
const QUIET_TIME: Duration = Duration::from_secs(3);

const INTERVAL: Duration = Duration::from_millis(500);

/// How much of one report is read at a time.
const MAX_READ_BYTES: u64 = 4 << 20;

/// How much of a line of output is looked at.
const MAX_LINE_BYTES: usize = 4 << 10;

/// What an earlier run of the same tests showed, if there was one.
#[derive(Clone, Copy, Debug, Default)]
pub struct Expected {
    pub tests: Option<u64>,
    pub seconds: Option<f64>,
}

/// Calls `run`, and meanwhile tells `events` how far it is. `run` must stream the command's output
/// to the events that it is given. Without `reporting`, only the time is told.
pub fn with_progress<T>(
    reporting: Option<&Reporting>,
    expected: Expected,
    events: &Events,
    run: impl FnOnce(&Events) -> T,
) -> T {
    let began = Instant::now();
    let printed = Arc::new(Mutex::new(PrintedTests::default()));
    let counting = match reporting {
        Some(_) => counting_into(Arc::clone(&printed), events.clone()),
        None => events.clone(),
    };
    let mut reported = ReportedTests::default();
    let folder = reporting.map(Reporting::folder);
    let (is_running, has_ended) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let mut estimate = Estimate::new(expected);
            let mut wait = QUIET_TIME;
            while has_ended.recv_timeout(wait) == Err(RecvTimeoutError::Timeout) {
                wait = INTERVAL;
                if let Some(folder) = folder {
                    reported.read(folder);
                }
                let printed = printed.lock().unwrap_or_else(PoisonError::into_inner).ended;
                let seconds = began.elapsed().as_secs_f64();
                let progress = estimate.at(seconds, printed + reported.ended(), reported.planned());
                events.send(Event::Running(progress));
            }
        });
        // It is dropped at a panic too, which ends the thread.
        let _is_running = is_running;
        run(&counting)
    })
}

/// Passes each event on, and shows the command's output to `printed` on the way.
fn counting_into(printed: Arc<Mutex<PrintedTests>>, events: Events) -> Events {
    Events::new(move |event| {
        if let Event::Stream(text) = &event {
            printed
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .read(text);
        }
        events.send(event);
    })
}

/// Counts the tests whose end a runner prints.
#[derive(Default)]
struct PrintedTests {
    ended: u64,
    line: String,
}

impl PrintedTests {
    fn read(&mut self, text: &str) {
        for piece in text.split_inclusive('\n') {
            if self.line.len() < MAX_LINE_BYTES {
                self.line += piece;
            }
            if piece.ends_with('\n') {
                let line = self.line.trim_end();
                if runners::ALL.iter().any(|runner| runner.ends_a_test(line)) {
                    self.ended += 1;
                }
                self.line.clear();
            }
        }
    }
}

/// Counts the tests in the rows that our reporters write, as their files grow.
#[derive(Default)]
struct ReportedTests {
    processes: BTreeMap<PathBuf, ProcessRows>,
}

#[derive(Default)]
struct ProcessRows {
    read_bytes: u64,
    tests: HashSet<String>,
    /// Whether the last test has only the failure that is written when a test starts.
    is_inside_test: bool,
    planned: Vec<u64>,
}

impl ReportedTests {
    fn read(&mut self, folder: &Path) {
        for path in file::children(folder) {
            if path.extension().is_some_and(|extension| extension == "tsv") {
                let process = self.processes.entry(path.clone()).or_default();
                let bytes = read_from(&path, process.read_bytes).unwrap_or_default();
                process.add(&bytes);
            }
        }
    }

    fn ended(&self) -> u64 {
        let ended = self
            .processes
            .values()
            .map(|process| process.tests.len() as u64 - u64::from(process.is_inside_test));
        ended.sum()
    }

    /// How many tests the runners have started on so far, unless one of them cannot tell.
    fn planned(&self) -> Option<u64> {
        let mut total = None;
        for &count in self.processes.values().flat_map(|process| &process.planned) {
            if count == 0 {
                return None;
            }
            total = Some(count.saturating_add(total.unwrap_or(0)));
        }
        total
    }
}

impl ProcessRows {
    /// Takes the whole rows. One that is half written is read again next time.
    fn add(&mut self, bytes: &[u8]) {
        let Some(last) = bytes.iter().rposition(|byte| *byte == b'\n') else {
            return;
        };
        self.read_bytes += last as u64 + 1;
        for row in String::from_utf8_lossy(&bytes[..last]).lines() {
            let fields: Vec<_> = row.splitn(3, '\t').collect();
            match fields[..] {
                ["test", status, test] => {
                    self.is_inside_test = self.tests.insert(test.into()) && status == "failed";
                }
                ["planned", count] => self.planned.push(count.parse().unwrap_or(0)),
                ["finished"] => self.is_inside_test = false,
                _ => {}
            }
        }
    }
}

fn read_from(path: &Path, start: u64) -> std::io::Result<Vec<u8>> {
    // The check made the file. A link could lead out of the sandbox, and a pipe would block us.
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let mut file = File::from(rustix::fs::open(path, flags, Mode::empty())?);
    file.seek(SeekFrom::Start(start))?;
    let mut bytes = Vec::new();
    file.take(MAX_READ_BYTES).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Works out the total and the time left.
struct Estimate {
    expected: Expected,
    /// When ended tests were first seen, and how many. The build before them is no part of the pace.
    first_seen: Option<(f64, u64)>,
}

impl Estimate {
    fn new(expected: Expected) -> Self {
        Self {
            expected,
            first_seen: None,
        }
    }

    fn at(&mut self, seconds: f64, done: u64, planned: Option<u64>) -> RunProgress {
        if done > 0 {
            self.first_seen.get_or_insert((seconds, done));
        }
        // A command may start a second runner, whose tests only an earlier run knows of.
        let total = planned
            .max(self.expected.tests)
            .filter(|total| *total >= done.max(1));
        // Tests differ too much in length for their pace to beat the time that they took before.
        let seconds_left = match self.expected.seconds {
            Some(expected) if expected > seconds => Some(expected - seconds),
            _ => total.and_then(|total| self.left_at_this_pace(seconds, done, total)),
        };
        RunProgress {
            done,
            total,
            seconds: seconds as u64,
            seconds_left: seconds_left.map(|left| left.ceil() as u64),
        }
    }

    fn left_at_this_pace(&self, seconds: f64, done: u64, total: u64) -> Option<f64> {
        let (since, done_then) = self.first_seen?;
        let timed_tests = done.saturating_sub(done_then);
        // The first twentieth of the tests says too little about the rest.
        if timed_tests <= total / 20 || done == total {
            return None;
        }
        Some((seconds - since) / timed_tests as f64 * (total - done) as f64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runner::{Folders, RunOptions};

    #[test]
    fn a_long_run_tells_its_ended_tests_and_a_short_one_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let folders = Folders {
            root: folder.path().into(),
            scripts: folder.path().join("scripts"),
            scratch: folder.path().into(),
        };
        let options = RunOptions::default();
        let reporting = Reporting::start(folders, &options, &|_| false).unwrap();
        let (sender, told) = mpsc::channel();
        let events = Events::new(move |event| {
            if let Event::Running(progress) = event {
                sender.send(progress).unwrap();
            }
        });
        with_progress(Some(&reporting), Expected::default(), &events, |_| {});
        assert!(told.try_recv().is_err());

        // `a` has passed, `b` has failed, `c` is running, and the last row is half written.
        let rows = "planned\t9\ntest\tfailed\tt\ta\ta\t\ntest\tpassed\tt\ta\ta\t\n\
            test\tfailed\tt\tb\tb\t\ntest\tfailed\tt\tc\tc\t\ntest\tpassed\tt";
        let progress = with_progress(Some(&reporting), Expected::default(), &events, |events| {
            std::fs::write(reporting.folder().join("1.tsv"), rows).unwrap();
            events.stream("=== RUN   TestA\n--- PASS: Te");
            events.stream("stA (0.00s)\ntest t::a ... ok\n");
            told.recv().unwrap()
        });
        assert_eq!(progress.to_string(), "4 of 9 tests");
    }

    #[test]
    fn the_time_left_comes_from_an_earlier_run_or_else_from_the_pace() {
        let mut first = Estimate::new(Expected::default());
        assert_eq!(first.at(30.0, 0, None).to_string(), "30 s so far");
        assert_eq!(first.at(60.0, 10, Some(540)).to_string(), "10 of 540 tests");
        assert_eq!(
            first.at(85.0, 212, Some(540)).to_string(),
            "212 of 540 tests, about 45 s left"
        );

        let mut second = Estimate::new(Expected {
            tests: Some(20),
            seconds: Some(300.0),
        });
        assert_eq!(
            second.at(5.0, 0, None).to_string(),
            "0 of 20 tests, about 5 min left"
        );
        assert_eq!(
            second.at(310.0, 21, None).to_string(),
            "21 tests, 5 min so far"
        );
    }
}
