//! Runs a shell command with a time limit and capped output, and leaves none of its processes.

use std::collections::VecDeque;
use std::io::{PipeReader, Read, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{LazyLock, mpsc};
use std::time::{Duration, Instant};

use regex::Regex;
use rustix::process::{Pid, Signal, kill_process_group};

use crate::error::{Context, Result};
use crate::event::Events;
use crate::interrupt;
use crate::text::pattern;

/// How many bytes are kept from each end of the output, as a rule.
pub const KEPT: usize = 256 << 10;

/// How often a running command is looked at.
pub const TICK: Duration = Duration::from_millis(10);

/// How a command ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// It exited with this status. Death by a signal is 128 plus its number, as in a shell.
    Status(i32),
    TimedOut,
}

/// What a command did.
pub struct Finished {
    pub exit: Exit,
    /// Standard output and error in their order, without colour codes.
    pub output: String,
    pub seconds: f64,
}

/// The exit status as a shell reports it.
pub fn code(status: ExitStatus) -> i32 {
    status.code().unwrap_or(128 + status.signal().unwrap_or(0))
}

/// Runs `command` in `folder` with `input`. Its output is streamed to `events` as it arrives.
pub fn run(
    mut command: Command,
    folder: &Path,
    input: &str,
    limit: Duration,
    kept_bytes: usize,
    events: &Events,
) -> Result<Finished> {
    let began = Instant::now();
    // One pipe for both streams keeps their order.
    let (reader, writer) = std::io::pipe().context("open a pipe")?;
    let group = Group::new().context("start the shell")?;
    command
        .current_dir(folder)
        .env("PWD", folder)
        .process_group(group.leader().as_raw_pid());
    let child = command
        .stdin(Stdio::piped())
        .stdout(writer.try_clone().context("open a pipe")?)
        .stderr(writer)
        .spawn();
    // It holds the pipe's writing end, so the reader would never see the end of the output.
    drop(command);
    let mut running = Running {
        _group: group,
        child: Reaped(child.context("start the shell")?),
    };
    if let Some(mut stdin) = running.child.0.stdin.take() {
        // A command that does not read its input must not block us.
        let input = input.to_owned();
        std::thread::spawn(move || stdin.write_all(input.as_bytes()));
    }
    let pieces = read_in_background(reader);
    let mut output = Capped {
        kept: kept_bytes,
        ..Capped::default()
    };
    let exit = loop {
        match pieces.recv_timeout(TICK) {
            Ok(piece) => output.take(&piece, events),
            // The output has ended, so the command is about to.
            Err(mpsc::RecvTimeoutError::Disconnected) => std::thread::sleep(TICK / 5),
            Err(mpsc::RecvTimeoutError::Timeout) => {}
        }
        interrupt::check()?;
        if let Some(status) = running.child.0.try_wait().context("wait for a command")? {
            break Exit::Status(code(status));
        }
        if began.elapsed() > limit {
            break Exit::TimedOut;
        }
    };
    // The group is killed before the last output is read, since a process that is left in the
    // background would keep the pipe open.
    drop(running);
    // A process that left the group may hold the pipe open, so the wait for its end is bounded.
    let deadline = Instant::now() + Duration::from_secs(1);
    while let Some(wait) = deadline.checked_duration_since(Instant::now())
        && let Ok(piece) = pieces.recv_timeout(wait)
    {
        output.take(&piece, events);
    }
    Ok(Finished {
        exit,
        output: output.text(),
        seconds: began.elapsed().as_secs_f64(),
    })
}

fn read_in_background(mut reader: PipeReader) -> mpsc::Receiver<Vec<u8>> {
    // The channel is bounded, so that endless output cannot outrun us and fill the memory.
    let (sender, pieces) = mpsc::sync_channel(64);
    std::thread::spawn(move || {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(count @ 1..) = reader.read(&mut buffer) {
            if sender.send(buffer[..count].to_vec()).is_err() {
                break;
            }
        }
    });
    pieces
}

/// A command that is ended when this is dropped. The group is dropped first, so the wait for the
/// child is short.
struct Running {
    _group: Group,
    child: Reaped,
}

/// A child that is killed and waited for when this is dropped.
pub struct Reaped(pub Child);

impl Drop for Reaped {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// A process group that ends when this value does, or this process, by `kill -9` too: its leader
/// only waits for the end of a pipe from here.
pub struct Group(Child);

impl Group {
    /// The process whose id is also the group's.
    pub fn leader(&self) -> Pid {
        Pid::from_child(&self.0)
    }

    pub fn new() -> std::io::Result<Self> {
        let mut leader = Command::new("/bin/sh");
        leader
            .args(["-c", "trap '' HUP INT TERM; read -r _; kill -9 0"])
            .env_clear()
            .process_group(0);
        leader
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .map(Self)
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        let _ = kill_process_group(self.leader(), Signal::KILL);
        let _ = self.0.wait();
    }
}

/// The start and the end of some output, without its middle if it is long.
#[derive(Default)]
struct Capped {
    /// How many bytes are kept from each end.
    kept: usize,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    dropped: usize,
}

impl Capped {
    /// Adds the next piece, and shows it.
    fn take(&mut self, piece: &[u8], events: &Events) {
        events.stream(without_colour(piece));
        let (head, tail) = piece.split_at(piece.len().min(self.kept - self.head.len()));
        self.head.extend(head);
        self.tail.extend(tail);
        let excess = self.tail.len().saturating_sub(self.kept);
        self.tail.drain(..excess);
        self.dropped += excess;
    }

    fn text(mut self) -> String {
        if self.dropped > 0 {
            self.head
                .extend(format!("\n[{} bytes left out]\n", self.dropped).bytes());
        }
        self.head.extend(self.tail);
        without_colour(&self.head)
    }
}

fn without_colour(bytes: &[u8]) -> String {
    static CODE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\x1b\[[0-9;?]*[A-Za-z]"));
    CODE.replace_all(&crate::text::decode(bytes), "")
        .into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(command: &str, limit: Duration) -> Finished {
        let mut variables: Vec<_> = std::env::vars_os().collect();
        variables.extend(
            ["GIT_DIR", "GIT_AUTHOR_NAME", "GITHEAD_1"].map(|name| (name.into(), "leak".into())),
        );
        crate::workdir::Shell::new(variables)
            .run_own(command, Path::new("/"), "in", limit, &Events::silent())
            .unwrap()
    }

    #[test]
    fn a_command_gets_its_input_and_none_of_the_calling_gits_state() {
        let finished = run(
            "cat; echo \"[$GIT_DIR$GIT_AUTHOR_NAME$GITHEAD_1]\" >&2; exit 3",
            Duration::MAX,
        );
        assert_eq!(
            (finished.exit, finished.output.as_str()),
            (Exit::Status(3), "in[]\n")
        );
    }

    #[test]
    fn endless_output_is_capped_and_stopped_at_the_limit() {
        let finished = run("yes", Duration::from_millis(200));
        assert_eq!(finished.exit, Exit::TimedOut);
        assert!(finished.output.len() < 2 * KEPT + 100);
    }

    #[test]
    fn a_background_process_does_not_hold_up_the_result() {
        assert_eq!(
            run("sleep 1000 & echo done", Duration::MAX).output,
            "done\n"
        );
    }
}
