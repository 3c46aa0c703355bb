//! A program that keeps running while we exchange lines with it, and leaves none of its processes.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use rustix::process::{Signal, kill_process, kill_process_group};

use super::process::{self, Group, Reaped, TICK};
use crate::error::{Context, Result};

/// A longer line arrives in pieces, so that output without an end cannot fill the memory.
const LINE_BYTES: u64 = 64 << 20;

/// How long a program gets to end by itself, after each of the two ways of asking it to.
const TIME_TO_END: Duration = Duration::from_secs(2);

/// How long the last lines of a program that has ended may take to arrive.
const TIME_TO_DRAIN: Duration = Duration::from_secs(1);

/// What has come from the program.
pub enum Heard {
    /// A line of its standard output.
    Output(String),
    /// A line of its standard error.
    Log(String),
    /// It has ended with this status, and all its lines have been heard.
    Exit(i32),
}

/// A running program. It is ended when this is dropped, with all that it has started.
pub struct Peer {
    group: Group,
    child: Reaped,
    /// Takes the lines for its standard input, which is closed when this is gone.
    input: Option<mpsc::Sender<String>>,
    heard: mpsc::Receiver<Heard>,
    /// When it was first seen to have ended.
    ended: Option<Instant>,
}

impl Peer {
    /// Starts `command` in `folder`.
    pub(super) fn start(mut command: Command, folder: &Path) -> Result<Self> {
        let group = Group::new().context("start the shell")?;
        let mut child = command
            .current_dir(folder)
            .env("PWD", folder)
            .process_group(group.leader().as_raw_pid())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .context("start the shell")?;

        // A program that does not read its input must not block us.
        let (input, lines) = mpsc::channel::<String>();
        if let Some(mut stdin) = child.stdin.take() {
            std::thread::spawn(move || {
                let mut lines = lines.into_iter();
                lines.try_for_each(|line| stdin.write_all(line.as_bytes()))
            });
        }
        // The channel is bounded, so that endless output cannot outrun us.
        let (sender, heard) = mpsc::sync_channel(64);
        if let Some(stdout) = child.stdout.take() {
            read_in_background(stdout, Heard::Output, sender.clone());
        }
        if let Some(stderr) = child.stderr.take() {
            read_in_background(stderr, Heard::Log, sender);
        }
        Ok(Self {
            group,
            child: Reaped(child),
            input: Some(input),
            heard,
            ended: None,
        })
    }

    /// Sends one line. If the program is gone, [`Self::listen`] tells of that.
    pub fn send(&self, line: &str) {
        if let Some(input) = &self.input {
            let _ = input.send(format!("{line}\n"));
        }
    }

    /// Waits a moment for the next thing that the program does.
    pub fn listen(&mut self) -> Result<Option<Heard>> {
        let status = self.child.0.try_wait().context("wait for a command")?;
        // A process that it has left behind may hold the pipes open, so the wait is bounded.
        if let Some(status) = status
            && self.ended.get_or_insert_with(Instant::now).elapsed() > TIME_TO_DRAIN
        {
            return Ok(Some(Heard::Exit(process::code(status))));
        }
        match self.heard.recv_timeout(TICK) {
            Ok(heard) => Ok(Some(heard)),
            Err(mpsc::RecvTimeoutError::Timeout) => Ok(None),
            Err(mpsc::RecvTimeoutError::Disconnected) => {
                std::thread::sleep(TICK / 5);
                Ok(status.map(|status| Heard::Exit(process::code(status))))
            }
        }
    }

    /// Suspends the program and what it has started, until [`Self::resume`].
    pub fn pause(&self) {
        self.signal(Signal::STOP);
        // The leader stays awake, since it ends the group if we are killed.
        let _ = kill_process(self.group.leader(), Signal::CONT);
    }

    pub fn resume(&self) {
        self.signal(Signal::CONT);
    }

    fn signal(&self, signal: Signal) {
        let _ = kill_process_group(self.group.leader(), signal);
    }

    /// Waits a short while for the program's end, and returns whether that came.
    fn ends_soon(&mut self) -> bool {
        let began = Instant::now();
        while began.elapsed() < TIME_TO_END {
            // Its output is still read, or a full pipe would keep it from ending.
            if self.listen().is_err() || self.ended.is_some() {
                return true;
            }
        }
        false
    }
}

impl Drop for Peer {
    /// Lets the program end by itself first, since only it knows the processes that it has put in
    /// groups of their own. Dropping the group then kills whatever is left.
    fn drop(&mut self) {
        self.resume();
        self.input = None;
        if !self.ends_soon() {
            self.signal(Signal::TERM);
            self.ends_soon();
        }
    }
}

fn read_in_background(
    stream: impl Read + Send + 'static,
    as_heard: fn(String) -> Heard,
    sender: mpsc::SyncSender<Heard>,
) {
    std::thread::spawn(move || {
        let mut reader = BufReader::new(stream);
        loop {
            let mut line = Vec::new();
            let Ok(1..) = (&mut reader).take(LINE_BYTES).read_until(b'\n', &mut line) else {
                break;
            };
            let text = String::from_utf8_lossy(&line).trim_end().to_owned();
            if sender.send(as_heard(text)).is_err() {
                break;
            }
        }
    });
}
