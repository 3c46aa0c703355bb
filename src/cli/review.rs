//! `approve` and `reject`.

use std::path::PathBuf;

use clap::Args;
use serde_json::json;

use super::CommandContext;
use super::output::{ExitStatus, Output};
use crate::audit::Subject;
use crate::error::{Error, Result};
use crate::land::{self, Opinion, Reviewing};
use crate::record::{self, Code, Decision, REVIEWERS};
use crate::signing::Key;
use crate::text;
use crate::workspace::Workspace;

/// The options that `approve` and `reject` share.
#[derive(Args)]
struct SigningArgs {
    /// The SSH key to sign with; by default git's own signing key
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
    /// Do not ask for confirmation; an approval then needs a listed key
    #[arg(long, short)]
    yes: bool,
    /// Review against REF instead of the protected branch
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    /// Push the branch afterwards, so that others see the review
    #[arg(long)]
    push: bool,
}

impl SigningArgs {
    /// Begins the review of a task, with the key that will sign it.
    fn open<'a>(&self, workspace: &'a Workspace, task: Option<&str>) -> Result<Reviewing<'a>> {
        let subject = Subject::find(&workspace.repo, task, self.base.as_deref())?;
        // A review that cannot be pushed as asked is refused before anyone reads the change.
        if self.push {
            land::review_remote(&workspace.repo, &subject)?;
        }
        let key = self
            .key
            .as_ref()
            .map(|key| Key::File(workspace.folder.join(key)));
        Reviewing::open(workspace, subject, key)
    }

    /// Records the review, pushes it if that was asked for, and reports on it.
    fn conclude(
        &self,
        workspace: &Workspace,
        output: &Output,
        reviewing: Reviewing,
        opinion: Opinion,
    ) -> Result<ExitStatus> {
        let subject = reviewing.subject().clone();
        let mut reviewed = reviewing.record(opinion)?;
        if self.push {
            reviewed.mark_published(land::publish_review(workspace, &subject)?);
        }
        output.result(&reviewed, &reviewed.text())?;
        Ok(ExitStatus::Done)
    }
}

/// The arguments of `approve`.
#[derive(Args)]
pub struct ApproveArgs {
    /// An id, a unique prefix of one, or a branch; by default the current branch
    task: Option<String>,
    /// Accept a blocker: no_checks, check_failed, tests_weakened or deep_review_missing (repeatable)
    #[arg(long = "waive", value_name = "CODE", value_parser = waivable)]
    waives: Vec<Code>,
    #[command(flatten)]
    signing: SigningArgs,
}

/// Reads the value of `--waive`.
fn waivable(name: &str) -> Result<Code, String> {
    Code::waivable(name).ok_or_else(|| {
        let codes = Code::WAIVABLE.map(record::word).join(", ");
        format!("only these can be waived: {codes}")
    })
}

impl ApproveArgs {
    /// Shows the change, asks for confirmation, and records the approval.
    pub fn run(self, context: &CommandContext) -> Result<ExitStatus> {
        let workspace = context.workspace()?;
        let output = &context.output;
        let reviewing = self.signing.open(&workspace, self.task.as_deref())?;
        // Without a listed key, only the terminal shows that a person approves, and not an agent.
        let must_confirm = !self.signing.yes || !reviewing.proves_identity();
        if must_confirm && !output.is_interactive() {
            return Err(no_terminal(&reviewing));
        }
        let briefing = briefing(&reviewing)?;
        if output.json || must_confirm {
            output.say(briefing);
        } else {
            output.partial(&(briefing + "\n"))?;
        }
        if must_confirm && !self.confirm(output)? {
            let text = "Not approved; nothing was written\n";
            output.result(&json!({"cancelled": true}), text)?;
            return Ok(ExitStatus::Refused);
        }
        let opinion = Opinion {
            decision: Decision::Approve,
            note: None,
            waives: self.waives,
        };
        self.signing
            .conclude(&workspace, output, reviewing, opinion)
    }

    /// Asks whether to approve. Anything but a yes is a no.
    fn confirm(&self, output: &Output) -> Result<bool> {
        let mut question = String::from("Approve this change");
        for code in &self.waives {
            question += &format!(", waiving {}", record::word(code));
        }
        question += "? [y/N] ";
        let answer = output.ask(&question)?.unwrap_or_default();
        Ok(matches!(answer.to_lowercase().as_str(), "y" | "yes"))
    }
}

/// Makes the error for an approval that needs a confirmation where nobody can give one.
fn no_terminal(reviewing: &Reviewing) -> Error {
    if reviewing.proves_identity() {
        return Error::input("there is no terminal to confirm at")
            .hint("read the change, then pass --yes");
    }
    let message = format!("without {REVIEWERS}, an approval can be given only at a terminal");
    let hint = "run it at one, or commit that file on the protected branch \
                with a line `EMAIL PUBLIC-KEY` for each reviewer";
    Error::input(message).hint(hint)
}

/// Writes what the reviewer is to read, and names the files that it leaves out.
fn briefing(reviewing: &Reviewing) -> Result<String> {
    let mut briefing = reviewing.briefing()?;
    for path in reviewing.unshown()? {
        let path = text::one_line(&text::revealed(path));
        briefing += &format!("\nNot shown, and covered all the same: {path}");
    }
    Ok(briefing)
}

/// The arguments of `reject`.
#[derive(Args)]
pub struct RejectArgs {
    /// An id, a unique prefix of one, or a branch; by default the current branch
    #[arg(value_name = "TASK")]
    first: String,
    /// What is wrong
    note: Option<String>,
    #[command(flatten)]
    signing: SigningArgs,
}

impl RejectArgs {
    /// Records the rejection.
    pub fn run(self, context: &CommandContext) -> Result<ExitStatus> {
        let workspace = context.workspace()?;
        let (task, note) = super::task_and_note(&workspace.repo, self.first, self.note)?;
        let reviewing = self.signing.open(&workspace, task.as_deref())?;
        let opinion = Opinion {
            decision: Decision::Reject,
            note: Some(note),
            waives: Vec::new(),
        };
        self.signing
            .conclude(&workspace, &context.output, reviewing, opinion)
    }
}
