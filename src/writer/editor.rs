//! Carries out the model's calls while it writes, and decides when it may finish.

use std::collections::HashSet;

use super::claims::{self, NamedProof};
use super::files::{Edited, Files};
use super::guard::Guard;
use super::named_files::{NamedFiles, untouched_reason};
use super::tools::{DoneArguments, FinishCall, WritingCall, writing_tools};
use super::{Draft, Ending};
use crate::agent::command::exit_summary;
use crate::agent::{Browser, Effect, Observation, Toolbox, browsing_tools, read_question};
use crate::error::{Error, Kind, Result};
use crate::git::Oid;
use crate::model::Tool;
use crate::record::{self, Check, CheckKind, Intent, Outcome};
use crate::workdir::{Captured, RunMode, Workdir};
use crate::{audit, lang, text, verify};

/// A sign that the model says "done" too soon.
#[derive(PartialEq, Eq, Hash)]
enum Objection {
    NamedFileUntouched,
    NothingChanged,
    ConflictMarkers,
    LocksOutOfDate,
    Untested,
}

/// The model's toolbox for one round of writing.
pub struct Editor<'a, 'w> {
    workdir: &'a mut Workdir<'w>,
    /// Reads the tree as the edits so far have left it.
    browser: Browser<'w>,
    guard: Guard<'a>,
    named: NamedFiles,
    /// The checks of the project and of the task.
    checks: &'a [Check],
    /// Whether a check failed before the edits, in which case no new test is asked for.
    has_failing_check: bool,
    /// The turn that a question would belong to, if the model may ask one.
    asking_turn: Option<u32>,
    /// The tree that the round started from.
    start: Oid,
    /// The last tree whose lock files were brought up to date.
    locked: Oid,
    /// Why the lock files could not be brought up to date.
    lock_problems: Vec<String>,
    /// The objections to `finish` that have been made. None is made twice.
    objected: HashSet<Objection>,
    /// The commit message that the model has finished with.
    message: Option<String>,
    /// The reasons that the model has given for what it left out, worded for the evidence.
    excuses: Vec<String>,
    /// What the model has said shows the criteria.
    proofs: Vec<NamedProof>,
}

impl<'a, 'w> Editor<'a, 'w> {
    /// Starts a round on the tree of `browser`.
    pub fn new(
        workdir: &'a mut Workdir<'w>,
        browser: Browser<'w>,
        guard: Guard<'a>,
        named: NamedFiles,
        checks: &'a [Check],
        has_failing_check: bool,
        asking_turn: Option<u32>,
    ) -> Self {
        Self {
            asking_turn,
            // An earlier run may have stopped between a manifest and its lock file.
            locked: workdir.base(),
            start: browser.tree,
            workdir,
            browser,
            guard,
            named,
            checks,
            has_failing_check,
            lock_problems: Vec::new(),
            objected: HashSet::new(),
            message: None,
            excuses: Vec::new(),
            proofs: Vec::new(),
        }
    }

    /// Lets the round end without an edit, as one may that only has to name the tests of criteria.
    pub fn allow_no_change(&mut self) {
        self.objected.insert(Objection::NothingChanged);
    }

    /// The draft that the edits so far add up to.
    pub fn into_draft(self, ending: Ending, intent: &Intent) -> Draft {
        Draft {
            claims: claims::of_model(self.proofs, intent),
            message: self.message,
            remarks: [self.lock_problems, self.excuses].concat(),
            ..Draft::new(self.browser.tree, ending)
        }
    }

    /// The named files that are still to be changed. There are none while the task has changed
    /// nothing at all, because it then ends as `no_change`.
    fn untouched(&self) -> Result<Vec<String>> {
        let Browser { repo, tree, .. } = self.browser;
        if audit::code_changes(repo, self.workdir.base(), tree)?.is_empty() {
            return Ok(Vec::new());
        }
        self.named.untouched(repo, tree)
    }

    /// Brings the lock files and the dependencies in line with any manifest that has changed. The
    /// model cannot, because its commands have no network.
    fn update_locks(&mut self) -> Result<()> {
        let edited = self.browser.tree;
        let changes = self.browser.repo.changes(self.locked, edited)?;
        if changes.iter().any(|change| lang::is_manifest(&change.path)) {
            let (updated, problems) = self.workdir.with_locks_updated(self.locked, edited)?;
            let (allowed, put_back) = self.guard.enforce(self.workdir, edited, updated)?;
            self.lock_problems = problems;
            for path in put_back {
                let problem = format!("{path} is out of date, and may not change");
                self.lock_problems.push(problem);
            }
            self.browser.tree = allowed;
            self.workdir.prepare(allowed)?;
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

    /// Runs a command of the model's, and keeps the edits that it may make.
    fn run(&mut self, command: &str) -> Result<Observation> {
        self.update_locks()?;
        let mut notes = self.lock_problems.clone();
        let status;
        let output;
        if let Some(captured) = self.browser.run(self.workdir, command)? {
            notes.extend(self.keep_edits(&captured)?);
            // The edits are kept first, so that a command that was interrupted does not lose them.
            let finished = captured.finished?;
            status = exit_summary(&finished);
            output = finished.output;
        } else {
            let check = find_check(self.checks, command)?;
            let result = verify::explained(self.workdir, self.browser.tree, check)?;
            status = record::word(result.after).replace('_', " ");
            output = result.output;
        }
        Ok(self
            .browser
            .command_result(command, &status, &output, notes))
    }

    /// Ends the writing with a question for the user.
    fn ask(&self, arguments: serde_json::Value) -> Result<Effect<Ending>> {
        let Some(turn_id) = self.asking_turn else {
            return Err(Error::input("no question can be asked now"));
        };
        let question = read_question(arguments, turn_id)?;
        Ok(Effect::End(
            "ask a question".into(),
            Ending::Asked(question),
        ))
    }

    /// Goes on from the tree that a command has left, and says what became of its edits.
    fn keep_edits(&mut self, captured: &Captured) -> Result<Vec<String>> {
        let before = self.browser.tree;
        let (tree, put_back) = self.guard.enforce(self.workdir, before, captured.tree)?;
        self.browser.tree = tree;
        let changes = self.browser.repo.changes(before, tree)?;
        let changed: Vec<_> = changes.into_iter().map(|change| change.path).collect();
        let mut notes = Vec::new();
        for (what, paths) in [
            ("It changed", &changed),
            (
                "Git ignores these, so they last only as long as the command:",
                &captured.dropped,
            ),
            ("These may not change, and were put back:", &put_back),
        ] {
            if !paths.is_empty() {
                notes.push(format!("{what} {}", text::some_of(paths)));
            }
        }
        Ok(notes)
    }

    /// Ends the writing as the model asks, unless there is an objection.
    fn finish(&mut self, call: FinishCall) -> Result<Effect<Ending>> {
        match call {
            FinishCall::Stuck { message } => {
                let line = format!("give up: {}", first_line(&message));
                let reason = format!("the model gave up: {}", text::shorten(&message, 500));
                Ok(Effect::End(line, Ending::GaveUp(reason)))
            }
            FinishCall::Done(done) => {
                self.update_locks()?;
                let untouched = self.untouched()?;
                self.object_to(&done, &untouched)?;
                let line = format!("finish: {}", first_line(&done.message));
                let ending = self.weigh_excuses(&done, &untouched);
                self.message = Some(done.message);
                self.proofs = done.proofs;
                Ok(Effect::End(line, ending))
            }
        }
    }

    /// Fails, once for each reason, where "done" is probably said too soon.
    fn object_to(&mut self, done: &DoneArguments, untouched: &[String]) -> Result<()> {
        // A reason that comes before the question does not count: small models fill in every field.
        if !untouched.is_empty() && self.objected.insert(Objection::NamedFileUntouched) {
            return Err(Error::input(format!(
                "the task names {}, which you have not changed. \
                 Make the change, or finish with the reason in `unchanged`",
                untouched.join(", ")
            )));
        }
        let changes = self.browser.repo.changes(self.start, self.browser.tree)?;
        // With a named file untouched, the model has had the objection above and may be answering
        // it.
        if changes.is_empty()
            && untouched.is_empty()
            && self.objected.insert(Objection::NothingChanged)
        {
            return Err(Error::input(
                "you have just changed no file. Make the change, or finish as stuck. \
                 If it is all there already, finish again",
            ));
        }
        let markers = audit::conflict_markers(self.browser.repo, &changes)?;
        if !markers.is_empty() && self.objected.insert(Objection::ConflictMarkers) {
            return Err(Error::input(format!(
                "a conflict marker is left at {}. Resolve the conflict",
                text::some_of(&markers)
            )));
        }
        if !self.lock_problems.is_empty() && self.objected.insert(Objection::LocksOutOfDate) {
            return Err(Error::input(self.lock_problems.join("\n")));
        }
        // This one is asked last and only once, because it runs the tests.
        if done.why_untested().is_none()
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

    /// Notes the model's reasons for what it left out. The work is not done if it has left a named
    /// file untouched without one.
    fn weigh_excuses(&mut self, done: &DoneArguments, untouched: &[String]) -> Ending {
        if let Some(reason) = done.why_untested() {
            let excuse = format!("the model says that no test shows the change: {reason}");
            self.excuses.push(excuse);
        }
        if !untouched.is_empty() {
            let omission = untouched_reason(untouched);
            let Some(reason) = done.why_unchanged() else {
                return Ending::GaveUp(omission);
            };
            self.excuses.push(format!("{omission}. It says: {reason}"));
        }
        Ending::Done
    }

    /// Whether source has changed in a project with tests, and none of them needs the change.
    fn lacks_test(&mut self) -> Result<bool> {
        let base = self.workdir.base();
        let tree = self.browser.tree;
        let changes = audit::code_changes(self.browser.repo, base, tree)?;
        let mut sources: Vec<_> = changes.iter().map(|change| &change.path).collect();
        sources.retain(|path| lang::is_program(path) && !lang::is_test(path));
        if self.has_failing_check || sources.is_empty() {
            return Ok(false);
        }
        let mut tests = self.workdir.projects().checks_for(sources);
        tests.retain(|check| check.name == CheckKind::Test);
        for test in &tests {
            let before = self.workdir.run_before(base, test, RunMode::of(test))?;
            // Where the tests did not pass on the base, a failure without the change would show
            // nothing.
            if before.outcome != Outcome::Passed
                || verify::tests_need_change(self.workdir, tree, test)?
            {
                return Ok(false);
            }
        }
        Ok(!tests.is_empty())
    }
}

impl Toolbox for Editor<'_, '_> {
    type Call = WritingCall;
    type End = Ending;

    fn tools(&self) -> Vec<Tool> {
        let writing = writing_tools(&self.browser, self.asking_turn.is_some());
        [browsing_tools(), writing].concat()
    }

    fn tree(&self) -> Oid {
        self.browser.tree
    }

    fn call(&mut self, call: WritingCall) -> Result<Effect<Ending>> {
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
            WritingCall::Revert { path } => self.change_files(|files| files.revert(&path)),
            WritingCall::Diff(arguments) => self.browser.diff(self.workdir.base(), &arguments),
            WritingCall::Log(arguments) => self
                .browser
                .log(self.workdir.worktree().head()?, &arguments),
            WritingCall::Blame(arguments) => self
                .browser
                .blame(self.workdir.worktree().head()?, &arguments),
            WritingCall::Run { command } => self.run(&command),
            WritingCall::Ask(arguments) => return self.ask(arguments),
            WritingCall::Finish(call) => return self.finish(call).map_err(blame_edit_for_setup),
        };
        seen.map(Effect::Seen).map_err(blame_edit_for_setup)
    }

    fn stopped(reason: String) -> Ending {
        Ending::GaveUp(reason)
    }

    fn state_of_work(&self) -> Option<(Browser<'_>, Oid)> {
        Some((self.browser, self.workdir.base()))
    }
}

fn first_line(message: &str) -> &str {
    message.lines().next().unwrap_or_default()
}

/// The check whose command the model asks for, where no sandbox lets it run any other.
fn find_check<'c>(checks: &'c [Check], command: &str) -> Result<&'c Check> {
    if let Some(check) = checks.iter().find(|check| check.command == command.trim()) {
        return Ok(check);
    }
    let all: Vec<_> = checks
        .iter()
        .map(|check| format!("`{}`", check.command))
        .collect();
    Err(Error::input(format!(
        "no sandbox confines commands here, so only the checks can be run: {}",
        all.join(", ")
    )))
}

/// Hands a failure of the setup command to the model. It worked before the model began, so an edit
/// has broken it.
fn blame_edit_for_setup(error: Error) -> Error {
    if error.kind == Kind::Setup {
        Error::input(error.message)
    } else {
        error
    }
}
