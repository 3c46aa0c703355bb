//! A worktree in which a project's commands work: it has a sandbox, the project's dependencies, and
//! the one cache of runs.
//!
//! Writers edit trees in it, commits are made from it, and the verifier runs checks in it. All trees
//! take turns in the one worktree, unless [`side_by_side`] finds room for more, and no check is asked
//! the same of the same code twice.

mod borrow;
mod cache;
mod check_run;
pub mod dependencies;
mod edit;
mod installs;
mod obstacles;
mod output;
mod peer;
mod preflight;
mod private;
mod process;
mod provide;
mod reads;
mod runs;
pub mod sandbox;
mod shell;
mod side_by_side;
mod variables;

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::{Duration, Instant};

pub use check_run::{CheckRun, RunMode};
pub use dependencies::UndeclaredImport;
pub use edit::Captured;
pub use peer::{Heard, Peer};
pub use process::{Exit, Finished};
pub use runs::{Job, Purpose, Reuse};
pub use shell::{INSIDE, Shell};

use crate::audit::Target;
use crate::error::{Error, Result};
use crate::event::Events;
use crate::git::{Oid, Repo, Worktree};
use crate::projects::Projects;
use crate::workspace::Workspace;
use crate::{file, interrupt, secrets};
use borrow::BorrowedFolders;
use cache::RunCache;
use provide::Provisions;
use reads::ReadWatcher;
use sandbox::Sandbox;
use side_by_side::Origin;

/// A worktree of our own, with all that a project's commands need in it.
pub struct Workdir<'a> {
    repo: &'a Repo,
    events: &'a Events,
    worktree: Worktree,
    /// The checks' `TMPDIR`.
    temporary: PathBuf,
    /// The commit that the work starts from, which is what "before the change" means.
    base: Oid,
    /// The shell for checks, as it is before any project's dependencies.
    shell: Shell,
    projects: Projects,
    provisions: Provisions,
    borrowed: BorrowedFolders,
    runs: RunCache,
    reads: ReadWatcher,
    origin: Origin,
    /// The notices that the user has had, so that none is repeated.
    told: HashSet<String>,
}

impl<'a> Workdir<'a> {
    /// Checks `commit` out into a new worktree, under the policy of `target`.
    pub fn open(workspace: &'a Workspace, target: &Target, commit: Oid, base: Oid) -> Result<Self> {
        let repo = workspace.lender();
        let machine = &workspace.machine;
        interrupt::arm();
        let began = Instant::now();
        machine.events.step("Preparing a worktree");
        let worktree = repo.add_worktree(&machine.cache, commit)?;
        let temporary = worktree.temporary()?;
        workspace.tidy_daily();

        secrets::learn_folder(worktree.path(), ".");
        secrets::learn_folder(&temporary, "$TMPDIR");
        for check in target.projects.checks() {
            secrets::learn_public_command(&check.command);
        }
        for path in private::env_files(&worktree) {
            secrets::learn_from_file(&repo.root().join(path));
        }

        let shell = shell_for_checks(workspace, target, &worktree, temporary.clone())?;
        // Without a sandbox a check could forge a stored result, so results then last only as long
        // as this process.
        let stores_results = shell.sandbox.is_some();
        Ok(Self {
            repo,
            events: &machine.events,
            worktree,
            temporary,
            base,
            shell,
            projects: target.projects.clone(),
            provisions: Provisions::new(target.policy.setup.clone(), machine.guards_key),
            borrowed: BorrowedFolders::default(),
            runs: RunCache::new(repo.results_folder(&machine.cache), stores_results),
            reads: ReadWatcher::default(),
            origin: Origin {
                machine: machine.clone(),
                target: target.clone(),
                commit,
                seconds: began.elapsed().as_secs_f64(),
            },
            told: HashSet::new(),
        })
    }

    pub fn repo(&self) -> &'a Repo {
        self.repo
    }

    pub fn events(&self) -> &'a Events {
        self.events
    }

    /// The commit that the work starts from.
    pub fn base(&self) -> Oid {
        self.base
    }

    pub fn worktree(&self) -> &Worktree {
        &self.worktree
    }

    pub fn projects(&self) -> &Projects {
        &self.projects
    }

    /// The sandbox that confines the checks, if there is one.
    pub fn sandbox(&self) -> Option<&Sandbox> {
        self.shell.sandbox.as_ref()
    }

    /// Hands the worktree to a person, without the dependencies that we lent it.
    pub fn into_worktree(self) -> Worktree {
        dependencies::withdraw(&self.worktree, &self.projects.homes());
        self.worktree
    }
}

/// The user's shell, led to the worktree and put in the strongest sandbox that starts here.
fn shell_for_checks(
    workspace: &Workspace,
    target: &Target,
    worktree: &Worktree,
    temporary: PathBuf,
) -> Result<Shell> {
    let repo = workspace.lender();
    let machine = &workspace.machine;
    let mut shell = machine.shell.clone();
    shell.limit = Duration::from_secs(target.policy.limits.check_seconds);
    shell.passed = target.policy.sandbox.env.clone();
    shell.redirect(repo.root(), worktree.path());
    shell.set_for_checks("TMPDIR", &temporary);
    shell.use_cache(&worktree.cache());

    let wanted = sandbox::wanted(repo)?;
    if let Some(program) = &machine.program {
        shell.sandbox = Sandbox::find(
            program,
            wanted.as_deref(),
            vec![worktree.path().into(), worktree.cache(), temporary],
            &[machine.secrets.clone(), secret_files(repo, worktree)].concat(),
            &target.policy.sandbox,
            &shell.path("HOME").unwrap_or_default(),
        );
    }
    // Code that shares our processes could read the key from ours, or leave one behind to wait for it.
    let has_own_processes = shell
        .sandbox
        .as_ref()
        .is_some_and(Sandbox::has_own_processes);
    if machine.guards_key && !has_own_processes {
        let problem = "the branch's code cannot be confined here, so it could read the model's key";
        return Err(Error::input(problem).hint(
            "use Linux with user namespaces, as after \
             `sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`",
        ));
    }
    if shell.sandbox.is_none() {
        machine
            .events
            .notice("no sandbox is in use, so the checks run with your permissions");
    }
    Ok(shell)
}

/// The repository's own secrets: uncommitted `.env` files, the signing key, git-crypt's keys, and
/// git's settings if they hold a token.
fn secret_files(repo: &Repo, worktree: &Worktree) -> Vec<PathBuf> {
    let mut files = vec![repo.root().join(".env")];
    for path in private::env_files(worktree) {
        files.push(repo.root().join(path));
    }
    files.extend(repo.config_path("user.signingKey"));
    // CI systems put their token into `http.extraheader`, encoded.
    let config = file::read_to_string(repo.config_file()).unwrap_or_default();
    if config.to_lowercase().contains("extraheader") || secrets::holds_credential(&config) {
        files.push(repo.config_file());
    }
    // A virtual environment may be called `.env` too.
    files.retain(|path| path.is_file());
    files.push(repo.crypt_folder());
    files
}
