//! A real repository with a home of its own, so that no test sees the developer's settings.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;

pub const POLICY: &str = ".git-agent/config.yaml";

pub const REVIEWERS: &str = ".git-agent/reviewers";

/// Passes unless a file under `src/` says BROKEN, or has been broken on purpose.
pub const TEST: &str = "! grep -rq -e BROKEN -e raise src";

/// Passes once `src/names.py` defines `trim`.
pub const IMPORTS_TRIM: &str = "python3 -c 'from src.names import trim'";

pub struct Sandbox {
    pub home: PathBuf,
    pub root: PathBuf,
    _folder: Option<tempfile::TempDir>,
}

#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "\n{}\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "no {text:?} in\n{}\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|_| panic!("no JSON in\n{}\n{}", self.stdout, self.stderr))
    }
}

pub fn finish(command: &mut Command) -> Ran {
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    Ran {
        code: output.status.code().unwrap_or(-1),
        stdout: text(&output.stdout),
        stderr: text(&output.stderr),
    }
}

/// By its full path, since a version manager's `python3` would look for itself in the real home.
pub fn python() -> String {
    finish(Command::new("python3").args(["-c", "import sys; print(sys.executable)"]))
        .exits(0)
        .stdout
        .trim()
        .into()
}

/// Serves on loopback until the tests end, and returns the address.
pub fn listen(routes: axum::Router) -> String {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .unwrap();
    let listener = runtime
        .block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))
        .unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || runtime.block_on(async { axum::serve(listener, routes).await }));
    url
}

/// The limit only keeps a broken test from hanging.
#[track_caller]
pub fn wait_until(mut holds: impl FnMut() -> bool) {
    let began = std::time::Instant::now();
    while !holds() {
        assert!(began.elapsed().as_secs() < 120, "it never happened");
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
}

impl Sandbox {
    /// A folder that is no repository yet. Its path has a space.
    pub fn bare_folder() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let home = folder.path().canonicalize().unwrap();
        let root = home.join("my project");
        fs::create_dir(&root).unwrap();
        let config = "[user]\nname = Ada\nemail = ada@example.com\nuseConfigOnly = true\n\
                      [init]\ndefaultBranch = main\n[agent]\nmodel = none\n[gc]\nauto = 0\n[maintenance]\nauto = false\n";
        fs::write(home.join(".gitconfig"), config).unwrap();
        Self {
            home,
            root,
            _folder: Some(folder),
        }
    }

    pub fn with_files(files: &[(&str, &str)]) -> Self {
        let sandbox = Self::bare_folder();
        sandbox.git(&["init"]);
        sandbox.commit(files);
        sandbox
    }

    pub fn with_policy(policy: &str) -> Self {
        Self::with_files(&[
            ("src/names.py", "names = []\n"),
            ("README.md", "# Names\n"),
            (POLICY, policy),
        ])
    }

    pub fn new() -> Self {
        Self::with_policy(&format!("checks:\n  test: '{TEST}'\n"))
    }

    /// Ada and Bob are listed as reviewers and Eve is not; each has a key in the home folder.
    /// `src/auth.py` exists, and no deep review is needed.
    pub fn with_reviewers() -> Self {
        let repo = Self::with_policy(&format!(
            "checks: {{test: '{TEST}'}}\nreview: {{deep: false}}\n"
        ));
        let line = |name: &str| {
            finish(
                repo.command("ssh-keygen")
                    .args(["-q", "-t", "ed25519", "-N", "", "-f"])
                    .arg(repo.home.join(name)),
            )
            .exits(0);
            format!(
                "{name}@example.com {}",
                repo.read(&format!("../{name}.pub"))
            )
        };
        let lines = ["ada", "bob", "eve"].map(line);
        repo.commit(&[
            (REVIEWERS, &lines[..2].concat()),
            ("src/auth.py", "allow = False\n"),
        ]);
        repo
    }

    pub fn approve(&self, task: &str, reviewer: &str, more: &[&str]) -> Ran {
        self.agent(
            &[
                &[
                    "approve",
                    task,
                    "--yes",
                    "--key",
                    self.home.join(reviewer).to_str().unwrap(),
                ],
                more,
            ]
            .concat(),
        )
    }

    /// Gives the repository a bare `origin` that has `main`.
    pub fn publish(&self) {
        self.git(&["init", "--bare", "../origin.git"]);
        self.git(&[
            "remote",
            "add",
            "origin",
            self.home.join("origin.git").to_str().unwrap(),
        ]);
        self.git(&["push", "-u", "origin", "main"]);
    }

    /// Runs a shell command at a terminal, where `typed` is waiting to be read.
    pub fn at_terminal(&self, command: &str, typed: &str) -> Ran {
        self.write("../typed", typed);
        let spawn = "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(['sh', '-c', sys.argv[1]])))";
        finish(
            self.command(&python())
                .args(["-c", spawn, command])
                .stdin(fs::File::open(self.home.join("typed")).unwrap()),
        )
    }

    /// The same user in another folder.
    pub fn at(&self, root: impl AsRef<Path>) -> Self {
        Self {
            home: self.home.clone(),
            root: self.home.join(root),
            _folder: None,
        }
    }

    pub fn command(&self, program: &str) -> Command {
        let ours = Path::new(env!("CARGO_BIN_EXE_git-agent")).parent().unwrap();
        let mut command = Command::new(program);
        command
            .current_dir(&self.root)
            .stdin(Stdio::null())
            .env_clear();
        command.env(
            "PATH",
            format!("{}:{}", ours.display(), std::env::var("PATH").unwrap()),
        );
        command.env("HOME", &self.home).envs([
            ("GIT_CONFIG_NOSYSTEM", "1"),
            ("HF_HUB_OFFLINE", "1"),
            ("GIT_EDITOR", "true"),
        ]);
        command
    }

    pub fn try_git(&self, args: &[&str]) -> Ran {
        finish(self.command("git").args(args))
    }

    #[track_caller]
    pub fn git(&self, args: &[&str]) -> String {
        self.try_git(args).exits(0).stdout.trim_end().into()
    }

    /// Stops at the first command that fails.
    #[track_caller]
    pub fn shell(&self, script: &str) {
        finish(self.command("sh").args(["-ec", script])).exits(0);
    }

    pub fn agent(&self, args: &[&str]) -> Ran {
        self.try_git(&[&["agent"], args].concat())
    }

    /// A task whose code `command` writes.
    pub fn task(&self, id: &str, command: &str, more: &[&str]) -> Ran {
        self.agent(
            &[
                &["task", "tidy up", "--json", "--id", id, "--with", command],
                more,
            ]
            .concat(),
        )
    }

    /// The codes of the gate's blockers.
    #[track_caller]
    pub fn blockers(&self, args: &[&str]) -> Vec<String> {
        let ran = self.agent(&[&["gate", "--json"], args].concat());
        let verdict = ran.json();
        let blockers = verdict["blockers"]
            .as_array()
            .unwrap_or_else(|| panic!("{verdict}"));
        assert_eq!(verdict["allowed"], blockers.is_empty());
        ran.exits(i32::from(!blockers.is_empty()));
        blockers
            .iter()
            .map(|blocker| blocker["code"].as_str().unwrap().into())
            .collect()
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn script(&self, path: &str, body: &str) {
        self.write(path, format!("#!/bin/sh\n{body}\n"));
        fs::set_permissions(self.root.join(path), fs::Permissions::from_mode(0o755)).unwrap();
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.root.join(path)).unwrap()
    }

    pub fn commit(&self, files: &[(&str, &str)]) {
        for (path, content) in files {
            self.write(path, content);
            self.git(&["add", "--force", path]);
        }
        self.git(&["commit", "--allow-empty", "-m", "Change things"]);
    }

    /// Commits on `branch`, which is made from the current one if need be, and comes back.
    pub fn commit_on(&self, branch: &str, files: &[(&str, &str)]) {
        self.try_git(&["branch", branch]);
        self.git(&["switch", branch]);
        self.commit(files);
        self.git(&["switch", "-"]);
    }

    pub fn tip(&self, revision: &str) -> String {
        self.git(&["rev-parse", revision])
    }

    /// A process that has ended, and that nobody has waited for, is not.
    pub fn is_alive(&self, pid: &str) -> bool {
        let state = finish(self.command("ps").args(["-o", "stat=", "-p", pid])).stdout;
        state.trim().starts_with(|state| state != 'Z')
    }

    pub fn has_only_its_checkout(&self) -> bool {
        self.git(&["worktree", "list"]).lines().count() == 1
    }
}
