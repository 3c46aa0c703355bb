//! `approve` and `reject`.

use std::path::PathBuf;

use clap::Args;
use serde_json::json;

use super::Context;
use super::output::Status;
use crate::audit::Subject;
use crate::error::{Error, Result};
use crate::land::{Opinion, Reviewing};
use crate::record::{self, Code, Decision, REVIEWERS};
use crate::signing::Key;
use crate::text;
use crate::workspace::Workspace;

#[derive(Args)]
struct Signing {
    /// The SSH key to sign with; by default git's own signing key
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
    /// Do not ask for confirmation; an approval then needs a listed key
    #[arg(long, short)]
    yes: bool,
    /// Review against REF instead of the protected branch
    #[arg(long, value_name = "REF")]
    base: Option<String>,
}

impl Signing {
    fn open<'a>(&self, workspace: &'a Workspace, task: Option<&str>) -> Result<Reviewing<'a>> {
        let key = self
            .key
            .as_ref()
            .map(|key| Key::File(workspace.folder.join(key)));
        Reviewing::open(
            workspace,
            Subject::find(&workspace.repo, task, self.base.as_deref())?,
            key,
        )
    }
}

#[derive(Args)]
pub struct Approve {
    /// An id, a unique prefix of one, or a branch; by default the current branch
    task: Option<String>,
    /// Accept a blocker: no_checks, check_failed, tests_weakened or deep_review_missing (repeatable)
    #[arg(long = "waive", value_name = "CODE", value_parser = waivable)]
    waives: Vec<Code>,
    #[command(flatten)]
    signing: Signing,
}

fn waivable(name: &str) -> Result<Code, String> {
    Code::waivable(name).ok_or_else(|| {
        format!(
            "only these can be waived: {}",
            Code::WAIVABLE.map(record::word).join(", ")
        )
    })
}

impl Approve {
    pub fn run(self, context: &Context) -> Result<Status> {
        let (workspace, output) = (context.workspace()?, &context.output);
        let reviewing = self.signing.open(&workspace, self.task.as_deref())?;
        let asks = !(self.signing.yes && reviewing.proves_identity());
        if asks && !output.is_interactive() {
            return Err(match reviewing.proves_identity() {
                true => Error::input("there is no terminal to confirm at").hint("read the change, then pass --yes"),
                false => Error::input(format!("without {REVIEWERS}, an approval can be given only at a terminal"))
                    .hint("run it at one, or commit that file on the protected branch with a line `EMAIL PUBLIC-KEY` for each reviewer"),
            });
        }
        let mut briefing = reviewing.briefing()?;
        for path in reviewing.unshown()? {
            briefing += &format!(
                "\nNot shown, and covered all the same: {}",
                text::one_line(&text::revealed(path))
            );
        }
        match output.json || asks {
            true => output.say(briefing),
            false => output.result(&(), &(briefing + "\n"))?,
        }
        let waives: String = self
            .waives
            .iter()
            .map(|code| format!(", waiving {}", record::word(code)))
            .collect();
        if asks
            && !output
                .ask(&format!("Approve this change{waives}? [y/N] "))?
                .is_some_and(|answer| ["y", "yes"].contains(&answer.to_lowercase().as_str()))
        {
            output.result(
                &json!({"cancelled": true}),
                "Not approved; nothing was written\n",
            )?;
            return Ok(Status::Refused);
        }
        let reviewed = reviewing.record(Opinion {
            decision: Decision::Approve,
            note: None,
            waives: self.waives,
        })?;
        output
            .result(&reviewed, &reviewed.text())
            .map(|()| Status::Done)
    }
}

#[derive(Args)]
pub struct Reject {
    /// An id, a unique prefix of one, or a branch; by default the current branch
    #[arg(value_name = "TASK")]
    first: String,
    /// What is wrong
    note: Option<String>,
    #[command(flatten)]
    signing: Signing,
}

impl Reject {
    pub fn run(self, context: &Context) -> Result<Status> {
        let workspace = context.workspace()?;
        let (task, note) = super::task_and_note(&workspace.repo, self.first, self.note)?;
        let opinion = Opinion {
            decision: Decision::Reject,
            note: Some(note),
            waives: Vec::new(),
        };
        let reviewed = self
            .signing
            .open(&workspace, task.as_deref())?
            .record(opinion)?;
        context
            .output
            .result(&reviewed, &reviewed.text())
            .map(|()| Status::Done)
    }
}
