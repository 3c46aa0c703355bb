//! Makes a verifier ready: its worktree, its sandbox, and proof that the checks work there.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;
use std::time::Duration;

use super::Verifier;
use crate::audit::Target;
use crate::checks;
use crate::checks::sandbox::{self, Sandbox};
use crate::config::OldFailures;
use crate::error::{Error, Result};
use crate::git::{Oid, Repo, Worktree};
use crate::record::{Check, Outcome};
use crate::workspace::Workspace;
use crate::{interrupt, projects, text};

/// The signing key, git-crypt's keys, the checkout's uncommitted `.env` files, and git's settings if they hold a token.
fn secrets_of(repo: &Repo, worktree: &Worktree) -> Vec<PathBuf> {
    let ignored = worktree
        .ignored_by_owner()
        .into_iter()
        .chain([".env".into()]);
    let env_files = ignored.filter(|path| {
        path.rsplit('/')
            .next()
            .is_some_and(|name| name.starts_with(".env"))
    });
    let config = std::fs::read_to_string(repo.config_file()).unwrap_or_default();
    let has_token =
        config.to_lowercase().contains("extraheader") || crate::secrets::holds_credential(&config);
    let files = env_files
        .map(|path| repo.root().join(path))
        .chain(repo.config_path("user.signingKey"));
    let files = files
        .chain(has_token.then(|| repo.config_file()))
        .filter(|path| path.is_file());
    files.chain([repo.crypt_folder()]).collect()
}

impl<'a> Verifier<'a> {
    /// Checks `commit` out into a new worktree.
    pub fn open(workspace: &'a Workspace, target: &Target, commit: Oid, base: Oid) -> Result<Self> {
        let Workspace { repo, machine, .. } = workspace;
        interrupt::arm();
        machine.events.step("Preparing a worktree");
        let worktree = repo.add_worktree(&machine.cache, commit)?;
        let temporary_path = worktree.temporary()?;
        workspace.tidy_daily();

        let mut shell = machine.shell.clone();
        shell.limit = Duration::from_secs(target.policy.limits.check_seconds);
        shell.passed = target.policy.sandbox.env.clone();
        shell.redirect(repo.root(), worktree.path());
        shell.set_for_checks("TMPDIR", &temporary_path);
        shell.use_cache(&worktree.cache());
        let writable = vec![
            worktree.path().into(),
            worktree.cache(),
            temporary_path.clone(),
        ];
        let secrets = [machine.secrets.clone(), secrets_of(repo, &worktree)].concat();
        let (wanted, home) = (
            sandbox::wanted(repo)?,
            shell.path("HOME").unwrap_or_default(),
        );
        let find = |program| {
            Sandbox::find(
                program,
                wanted.as_deref(),
                writable,
                &secrets,
                &target.policy.sandbox,
                &home,
            )
        };
        shell.sandbox = machine.program.as_deref().and_then(find);
        // Anywhere else, code can reach other processes or leave one behind.
        if machine.guards_key
            && !shell
                .sandbox
                .as_ref()
                .is_some_and(Sandbox::has_own_processes)
        {
            return Err(Error::input("the branch's code cannot be confined here, so it could read the model's key")
                .hint("use Linux with user namespaces, as after `sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`"));
        }
        if shell.sandbox.is_none() {
            machine
                .events
                .notice("no sandbox is in use, so the checks run with your permissions");
        }

        crate::secrets::learn_folder(worktree.path(), ".");
        crate::secrets::learn_folder(&temporary_path, "$TMPDIR");
        for check in target.projects.checks() {
            crate::secrets::learn_public_command(&check.command);
        }
        for path in worktree.ignored_by_owner() {
            if crate::secrets::is_env_file(&path) {
                crate::secrets::learn_from_file(&repo.root().join(path));
            }
        }
        let setup = target.policy.setup.clone();
        // Without a sandbox a check could write there, and what a `setup` installs is not known.
        let has_setup = setup.is_some()
            || target
                .projects
                .all()
                .iter()
                .any(|project| project.setup.is_some());
        let results_folder =
            (shell.sandbox.is_some() && !has_setup).then(|| repo.results_folder(&machine.cache));
        let tests = target
            .projects
            .checks()
            .filter(|check| check.name.runs_tests());
        Ok(Self {
            repo,
            events: &machine.events,
            worktree,
            shell,
            base,
            setup,
            provided: None,
            projects: target.projects.clone(),
            homes: BTreeMap::new(),
            install_problems: Vec::new(),
            distrusts_manifests: false,
            confines_setup: machine.guards_key,
            clean: None,
            copied: Vec::new(),
            borrowed: Vec::new(),
            tried: HashSet::new(),
            declared: Vec::new(),
            runs: HashMap::new(),
            results_folder,
            told: HashSet::new(),
            test_commands: tests.map(|check| check.command.clone()).collect(),
            tolerates_old_failures: target.policy.tests.old_failures == OldFailures::Allow,
            criteria: HashSet::new(),
            sides: None,
            examples: HashMap::new(),
        })
    }

    /// Runs the project's checks on the base, and fails if no edit could make one of them work.
    pub fn require_working(&mut self, checks: &[Check]) -> Result<()> {
        for check in checks
            .iter()
            .filter(|check| !check.detected || check.name.is_about_the_task())
        {
            let run = self.before(check)?;
            let problem = match run.missing_module() {
                Some(module)
                    if self
                        .is_dependency(module, &projects::split_command(&check.command).0)? =>
                {
                    format!("it cannot import {module}")
                }
                _ if run.outcome == Outcome::Unavailable => "a tool is not installed".into(),
                _ => continue,
            };
            let output = text::abridge(&checks::strip_noise(&run.output), 600).into_owned();
            return Err(Error::failure(format!("`{}` cannot work in a fresh worktree, because {problem}:\n{output}", check.command))
                .hint("install the project's dependencies in your checkout, list ignored files that it needs in .worktreeinclude, or give the policy a `setup`"));
        }
        Ok(())
    }

    /// Whether a manifest names the module, or the user has it as an ignored file. Any other may be
    /// just what the task is there to write.
    fn is_dependency(&self, module: &str, folder: &str) -> Result<bool> {
        let simple = |name: &str| name.to_lowercase().replace('_', "-");
        let package = simple(module.split('.').next().unwrap_or(module));
        for name in [
            "package.json",
            "pyproject.toml",
            "requirements.txt",
            "requirements-dev.txt",
            "setup.cfg",
            "Cargo.toml",
        ] {
            let text = simple(&String::from_utf8_lossy(
                &self
                    .repo()
                    .read(self.base, &projects::joined(folder, name))?
                    .unwrap_or_default(),
            ));
            let lines = text.lines().filter(|line| {
                !line
                    .trim_start()
                    .trim_start_matches('"')
                    .starts_with("name")
            });
            let mut words = lines
                .flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && !"-@/".contains(c)));
            if !package.is_empty() && !module.contains('.') && words.any(|word| word == package) {
                return Ok(true);
            }
        }
        let file = format!("{}.py", module.replace('.', "/"));
        Ok(self
            .worktree
            .ignored_by_owner()
            .iter()
            .any(|ignored| ignored.ends_with(&file)))
    }

    /// The sandbox's name for the evidence, and what it leaves open.
    pub(super) fn confinement(&self) -> (&'static str, Option<String>) {
        match &self.shell.sandbox {
            None => ("none", Some("the checks ran without a sandbox".into())),
            Some(Sandbox { plan, .. }) => (
                plan.mechanism.name(),
                plan.left_open()
                    .map(|open| format!("the checks could use {open}")),
            ),
        }
    }
}
