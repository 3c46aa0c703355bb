//! The model's tools once the intent is committed: those for files, `run` and `finish`.

use std::collections::HashSet;

use serde::Deserialize;
use serde_json::json;

use super::files::{self, EditArguments, Edited, Files};
use super::guard::Guard;
use super::named_files::NamedFiles;
use crate::agent::{
    Browser, Effect, ListArguments, Observation, ReadArguments, SearchArguments, Toolbox,
    browsing_tools, says_nothing,
};
use crate::error::{Error, Kind, Result};
use crate::git::Oid;
use crate::model::Tool;
use crate::record::{self, Check, CheckKind, Outcome};
use crate::workdir::{Exit, Finished};
use crate::workdir::{RunMode, Workdir};
use crate::{audit, lang, runner, text, verify};

/// Those that come on top of the tools that read.
pub fn writing_tools() -> Vec<Tool> {
    // A long `maxLength` is more than llama-server can make a grammar of.
    let text = json!({"type": "string"});
    let run = Tool::new(
        "run",
        "Run a shell command at the repository's root, without git or a network",
        json!({"command": text}),
    );
    let finish = Tool::new(
        "finish",
        "End the task: done, with its commit message, or stuck, with the reason. `untested` says why no test can show the change, and `unchanged` why a file that the task names needs no change",
        json!({"outcome": {"enum": ["done", "stuck"]}, "message": text, "untested?": text, "unchanged?": text}),
    );
    files::tools().into_iter().chain([run, finish]).collect()
}

/// A call of a tool while the model writes.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WritingCall {
    List(ListArguments),
    Search(SearchArguments),
    Read(ReadArguments),
    Edit(EditArguments),
    Create { path: String, content: String },
    Delete { path: String },
    Move { path: String, to: String },
    Run { command: String },
    Finish(Finish),
}

#[derive(Deserialize)]
pub struct Finish {
    pub outcome: Claim,
    pub message: String,
    /// Why no test shows the change.
    untested: Option<String>,
    /// Why a file that the request names is left as it was.
    unchanged: Option<String>,
}

impl Finish {
    pub fn why_untested(&self) -> Option<String> {
        let reason = text::shorten(self.untested.as_deref()?, 300);
        (!reason.is_empty()).then_some(reason)
    }

    pub fn why_unchanged(&self) -> Option<String> {
        let reason = text::shorten(self.unchanged.as_deref()?, 300);
        (!says_nothing(&reason)).then_some(reason)
    }
}

/// A sign that the model says "done" too soon.
#[derive(PartialEq, Eq, Hash)]
enum Objection {
    NamedFileUntouched,
    NothingChanged,
    LocksOutOfDate,
    Untested,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Claim {
    Done,
    Stuck,
}

pub struct Editor<'a, 'v> {
    workdir: &'a mut Workdir<'v>,
    browser: Browser<'v>,
    guard: Guard<'a>,
    named: NamedFiles,
    /// The project's and the task's.
    checks: &'a [Check],
    /// A check fails before the edit, so no new test is asked for.
    has_failing_check: bool,
    start: Oid,
    /// The last tree whose lock files were brought up to date.
    locked: Oid,
    /// What keeps them from being so.
    pub lock_problems: Vec<String>,
    /// The objections to `finish` that have been made. None is made twice.
    objected: HashSet<Objection>,
}

impl<'a, 'v> Editor<'a, 'v> {
    pub fn new(
        workdir: &'a mut Workdir<'v>,
        browser: Browser<'v>,
        guard: Guard<'a>,
        named: NamedFiles,
        checks: &'a [Check],
        has_failing_check: bool,
    ) -> Self {
        // An earlier run may have stopped between a manifest and its lock file.
        let locked = workdir.base();
        let (start, lock_problems, objected) = (browser.tree, Vec::new(), HashSet::new());
        Self {
            workdir,
            browser,
            guard,
            named,
            checks,
            has_failing_check,
            start,
            locked,
            lock_problems,
            objected,
        }
    }

    /// The named files that are still to be changed. There are none while the task has changed
    /// nothing at all, because it then ends as `no_change`.
    pub fn untouched(&self) -> Result<Vec<String>> {
        let Browser { repo, tree, .. } = self.browser;
        if audit::code_changes(repo, self.workdir.base(), tree)?.is_empty() {
            return Ok(Vec::new());
        }
        self.named.untouched(repo, tree)
    }

    fn update_locks(&mut self) -> Result<()> {
        let changes = self.browser.repo.changes(self.locked, self.browser.tree)?;
        if changes.iter().any(|change| lang::is_manifest(&change.path)) {
            let (tree, problems) = self
                .workdir
                .with_locks_updated(self.locked, self.browser.tree)?;
            let (tree, undone) = self.guard.mend(self.workdir, self.browser.tree, tree)?;
            self.lock_problems = problems;
            self.lock_problems.extend(
                undone
                    .iter()
                    .map(|path| format!("{path} is out of date, and may not change")),
            );
            self.browser.tree = tree;
            self.workdir.prepare(tree)?;
            self.lock_problems
                .extend_from_slice(self.workdir.install_problems());
        }
        self.locked = self.browser.tree;
        Ok(())
    }

    /// Goes on from the tree that `tool` makes.
    fn change_files(&mut self, tool: impl FnOnce(&Files) -> Result<Edited>) -> Result<Observation> {
        let edited = tool(&Files {
            workdir: self.workdir,
            browser: self.browser,
            guard: self.guard,
        })?;
        self.browser.tree = edited.tree;
        Ok(edited.observation)
    }

    fn finish(&mut self, finish: Finish) -> Result<Effect<Finish>> {
        let word = match finish.outcome {
            Claim::Done => {
                self.object_to(&finish)?;
                "finish"
            }
            Claim::Stuck => "give up",
        };
        let subject = finish.message.lines().next().unwrap_or_default();
        Ok(Effect::End(format!("{word}: {subject}"), finish))
    }

    fn run(&mut self, command: &str) -> Result<Observation> {
        if command.contains('\0') {
            return Err(Error::input("a command cannot hold a NUL character"));
        }
        self.update_locks()?;
        let before = self.browser.tree;
        let mut notes = self.lock_problems.clone();
        let (ending, output) = match self.workdir.run_models_command(before, command)? {
            Some(captured) => {
                let (tree, undone) = self.guard.mend(self.workdir, before, captured.tree)?;
                self.browser.tree = tree;
                let changed: Vec<_> = self
                    .browser
                    .repo
                    .changes(before, tree)?
                    .into_iter()
                    .map(|c| c.path)
                    .collect();
                for (what, paths) in [
                    ("It changed", changed),
                    (
                        "Git ignores these, so they last only as long as the command:",
                        captured.dropped,
                    ),
                    ("These may not change, and were put back:", undone),
                ] {
                    notes.extend(
                        (!paths.is_empty()).then(|| format!("{what} {}", text::some_of(&paths))),
                    );
                }
                let finished = captured.finished?;
                (ending(&finished), finished.output)
            }
            None => {
                let check = self
                    .checks
                    .iter()
                    .find(|check| check.command == command.trim())
                    .ok_or_else(|| {
                        let all: Vec<_> = self
                            .checks
                            .iter()
                            .map(|check| format!("`{}`", check.command))
                            .collect();
                        Error::input(format!(
                            "no sandbox confines commands here, so only the checks can be run: {}",
                            all.join(", ")
                        ))
                    })?;
                let result = verify::explained(self.workdir, before, check)?;
                (record::word(result.after).replace('_', " "), result.output)
            }
        };
        let output = text::abridge(&runner::strip_noise(&output), self.browser.room).into_owned();
        Ok(Observation {
            line: format!("run {}: {ending}", text::shorten(command, 80)),
            text: [output, format!("[{ending}]")]
                .into_iter()
                .chain(notes)
                .collect::<Vec<_>>()
                .join("\n")
                .trim()
                .into(),
        })
    }

    /// Fails, once for each reason, where "done" is probably said too soon.
    fn object_to(&mut self, finish: &Finish) -> Result<()> {
        self.update_locks()?;
        // A reason that comes before the question does not count: small models fill in every field.
        let untouched = self.untouched()?;
        if !untouched.is_empty() && self.objected.insert(Objection::NamedFileUntouched) {
            return Err(Error::input(format!(
                "the task names {}, which you have not changed. Make the change, or finish with the reason in `unchanged`",
                untouched.join(", ")
            )));
        }
        let is_unchanged = self
            .browser
            .repo
            .changes(self.start, self.browser.tree)?
            .is_empty();
        if is_unchanged && untouched.is_empty() && self.objected.insert(Objection::NothingChanged) {
            return Err(Error::input(
                "you have just changed no file. Make the change, or finish as stuck. If it is all there already, finish again",
            ));
        }
        if !self.lock_problems.is_empty() && self.objected.insert(Objection::LocksOutOfDate) {
            return Err(Error::input(self.lock_problems.join("\n")));
        }
        if finish.why_untested().is_none()
            && !self.objected.contains(&Objection::Untested)
            && self.lacks_test()?
        {
            self.objected.insert(Objection::Untested);
            return Err(Error::input(
                "no test fails without your change. Add one, or finish with the reason in `untested`",
            ));
        }
        Ok(())
    }

    /// Whether source has changed in a project with tests, and none of them needs the change.
    fn lacks_test(&mut self) -> Result<bool> {
        let changes =
            audit::code_changes(self.browser.repo, self.workdir.base(), self.browser.tree)?;
        let is_source = |path: &&String| lang::is_program(path) && !lang::is_test(path);
        let sources: Vec<_> = changes
            .iter()
            .map(|change| &change.path)
            .filter(is_source)
            .collect();
        if self.has_failing_check || sources.is_empty() {
            return Ok(false);
        }
        let mut tests = self.workdir.projects().checks_for(sources);
        tests.retain(|check| check.name == CheckKind::Test);
        for test in &tests {
            let before = self
                .workdir
                .run_before(self.workdir.base(), test, RunMode::of(test))?;
            if before.outcome != Outcome::Passed
                || verify::tests_need_change(self.workdir, self.browser.tree, test)?
            {
                return Ok(false);
            }
        }
        Ok(!tests.is_empty())
    }
}

fn ending(finished: &Finished) -> String {
    match (&finished.exit, runner::test_counts(&finished.output)) {
        (Exit::TimedOut, _) => "out of time".into(),
        (_, Some(tests)) if tests.failed > 0 => format!("{} failed", tests.failed),
        (Exit::Status(0), Some(tests)) => format!("{} passed", tests.passed),
        (Exit::Status(status), _) => format!("exit status {status}"),
    }
}

impl Toolbox for Editor<'_, '_> {
    type Call = WritingCall;
    type End = Finish;

    fn tools(&self) -> Vec<Tool> {
        [browsing_tools(), writing_tools()].concat()
    }

    fn tree(&self) -> Oid {
        self.browser.tree
    }

    fn call(&mut self, call: WritingCall) -> Result<Effect<Finish>> {
        let seen = match call {
            WritingCall::List(arguments) => self.browser.list(&arguments),
            WritingCall::Search(arguments) => self.browser.search(&arguments),
            WritingCall::Read(arguments) => self.browser.read(&arguments),
            WritingCall::Edit(arguments) => self.change_files(|files| files.edit(&arguments)),
            WritingCall::Create { path, content } => {
                self.change_files(|files| files.create(&path, &content))
            }
            WritingCall::Delete { path } => self.change_files(|files| files.delete(&path)),
            WritingCall::Move { path, to } => self.change_files(|files| files.rename(&path, &to)),
            WritingCall::Run { command } => self.run(&command),
            WritingCall::Finish(finish) => {
                return self.finish(finish).map_err(blame_edit_for_setup);
            }
        };
        seen.map(Effect::Seen).map_err(blame_edit_for_setup)
    }
}

/// The setup command worked before the model began, so its failure is for the model to mend.
fn blame_edit_for_setup(error: Error) -> Error {
    if error.kind == Kind::Setup {
        Error::input(error.message)
    } else {
        error
    }
}
