//! `risk`, `check`, `gate` and `merge`.

use std::sync::Mutex;

use clap::Args;

use super::CommandContext;
use super::output::ExitStatus;
use super::report_files::ReportFiles;
use crate::audit::{self, Subject};
use crate::error::Result;
use crate::event::{Event, Events};
use crate::gate::Verdict;
use crate::{history, land, report};

/// The arguments of `risk`.
#[derive(Args)]
pub struct RiskArgs {
    /// A branch or a task; by default the current branch with its uncommitted work
    branch: Option<String>,
    /// Compare with REF instead of the protected branch
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    /// Rate the last N commits one by one, and show which rules would have asked for review
    #[arg(long, value_name = "N", conflicts_with = "base", value_parser = clap::value_parser!(u32).range(1..=100_000))]
    history: Option<u32>,
}

impl RiskArgs {
    /// Shows the tier of each changed file, or of each recent commit.
    pub fn run(self, context: &CommandContext) -> Result<ExitStatus> {
        let repo = context.workspace()?.repo;
        let subject = match self.branch.as_deref() {
            Some(name) => Subject::find(&repo, Some(name), self.base.as_deref())?,
            None => Subject::find_local(&repo, None, self.base.as_deref())?,
        };
        if let Some(count) = self.history {
            let ratings = history::ratings(&repo, &subject, count as usize)?;
            context.output.paged(&ratings, &ratings.text())?;
            return Ok(ExitStatus::Done);
        }
        // A branch that is named is rated as it was committed.
        let tree = match self.branch {
            Some(_) => subject.tip,
            None => repo.snapshot()?.unwrap_or(subject.tip),
        };
        let risk = audit::facts(&repo, &subject, subject.fork(&repo)?, tree)?.risk();
        context.output.result(&risk, &report::risk(&risk))?;
        Ok(ExitStatus::Done)
    }
}

/// The arguments of `check`.
#[derive(Args)]
pub struct CheckArgs {
    /// Judge against REF instead of the protected branch
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    #[command(flatten)]
    reports: ReportFiles,
}

impl CheckArgs {
    /// Runs the checks on the checkout, and shows the verdict.
    pub fn run(self, context: &CommandContext) -> Result<ExitStatus> {
        self.reports.check(&context.folder)?;
        let mut workspace = context.workspace()?;
        // The verdict has what matters of the checks' output, and an agent pays for every other line.
        let events = workspace.events().clone();
        let is_watched = context.output.is_interactive();
        let unsaid_step = Mutex::new(None);
        let swap_step = move |step| {
            unsaid_step
                .lock()
                .map_or(None, |mut it| std::mem::replace(&mut *it, step))
        };
        workspace.machine.events = Events::new(move |event| match event {
            Event::Step(text) if is_watched => events.step(text),
            Event::Step(text) => drop(swap_step(Some(text))),
            Event::Running(_) => {
                // A step that takes long enough for its progress to show is named after all.
                if let Some(step) = swap_step(None) {
                    events.step(step);
                }
                events.send(event);
            }
            Event::Notice(_) => events.send(event),
            _ => {}
        });
        let verdict = land::check(
            &workspace,
            &Subject::find_local(&workspace.repo, None, self.base.as_deref())?,
        )?;
        show_verdict(context, &verdict, &self.reports)
    }
}

/// Shows a verdict, and writes it into the files that were asked for.
fn show_verdict(
    context: &CommandContext,
    verdict: &Verdict,
    reports: &ReportFiles,
) -> Result<ExitStatus> {
    reports.write(&context.folder, verdict)?;
    context.output.result(verdict, &report::verdict(verdict))?;
    Ok(ExitStatus::of(verdict.allowed()))
}

/// The arguments of `gate`.
#[derive(Args)]
pub struct GateArgs {
    /// A branch or a task; by default the current branch
    branch: Option<String>,
    /// Judge against REF instead of the protected branch
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    /// Run the checks instead of trusting recorded evidence
    #[arg(long)]
    run: bool,
    #[command(flatten)]
    reports: ReportFiles,
}

impl GateArgs {
    /// Shows the verdict on a branch.
    pub fn run(self, context: &CommandContext) -> Result<ExitStatus> {
        self.reports.check(&context.folder)?;
        let workspace = context.workspace()?;
        let subject = Subject::find(
            &workspace.repo,
            self.branch.as_deref(),
            self.base.as_deref(),
        )?;
        // A report is for a reader of the diff, who wants every finding.
        let scope = if self.reports.is_empty() {
            land::Scope::Rerun
        } else {
            land::Scope::RerunWithProof
        };
        let verdict = land::gate(&workspace, &subject, self.run.then_some(scope))?;
        show_verdict(context, &verdict, &self.reports)
    }
}

/// The arguments of `merge`.
#[derive(Args)]
pub struct MergeArgs {
    /// An id, a unique prefix of one, or a branch; by default the current branch
    task: Option<String>,
    /// Merge into BRANCH instead of the task's target
    #[arg(long, value_name = "BRANCH")]
    base: Option<String>,
    /// Land it as one commit, which holds the task's records too
    #[arg(long)]
    squash: bool,
    /// Keep its commits, although the policy says `merge.squash`
    #[arg(long, conflicts_with = "squash")]
    no_squash: bool,
    /// Delete the local branch afterwards
    #[arg(long)]
    delete_branch: bool,
    /// Keep the branch, although the policy says `merge.delete_branch`
    #[arg(long, conflicts_with = "delete_branch")]
    keep_branch: bool,
    /// The message of the squash or the merge commit
    #[arg(long, short, value_name = "TEXT")]
    message: Option<String>,
}

/// What a pair of opposite flags says, if either was given.
fn choice(yes: bool, no: bool) -> Option<bool> {
    (yes || no).then_some(yes)
}

impl MergeArgs {
    /// Merges a branch if the gate allows it.
    pub fn run(self, context: &CommandContext) -> Result<ExitStatus> {
        let workspace = context.workspace()?;
        let subject = Subject::find(&workspace.repo, self.task.as_deref(), self.base.as_deref())?;
        let options = land::MergeOptions {
            squash: choice(self.squash, self.no_squash),
            delete_branch: choice(self.delete_branch, self.keep_branch),
            message: self.message,
        };
        let merge = land::merge(&workspace, &subject, &options)?;
        context.output.result(&merge, &merge.text())?;
        Ok(ExitStatus::of(merge.gate.allowed()))
    }
}
