//! `demo`.

use std::path::PathBuf;

use clap::Args;
use serde_json::json;

use super::Context;
use super::output::Status;
use super::task::ModelFlag;
use crate::audit::Subject;
use crate::error::{Context as _, Result};
use crate::land;
use crate::ledger::Options;
use crate::record::StopReason;
use crate::report::{self, Summary};
use crate::task::{Proposal, Request, demo};
use crate::text::shell_word;
use crate::workspace::Workspace;

#[derive(Args)]
pub struct Demo {
    /// Where to create the sample repository; by default a new temporary folder
    #[arg(value_name = "FOLDER")]
    place: Option<PathBuf>,
    #[command(flatten)]
    model: ModelFlag,
}

impl Demo {
    pub fn run(self, context: &Context) -> Result<Status> {
        let mut options = Options {
            model: self.model.model,
            ..Options::default()
        };
        context.machine.model_for(&mut options, &context.folder)?;
        let folder = match self.place {
            Some(place) => context.folder.join(place),
            None => tempfile::TempDir::with_prefix("git-agent-demo-")
                .context("create a folder")?
                .keep(),
        };
        demo::create(&folder)?;
        let workspace = Workspace::open(&folder, context.machine.clone())?;
        let narrate = |text: String| match context.output.json {
            true => Ok(()),
            false => context.output.result(&(), &text),
        };
        let task = |request: Request| -> Result<(Summary, Subject)> {
            narrate(format!("$ git agent task {}\n", shell_word(&request.text)))?;
            let proposal = Proposal::new(&workspace, request)?;
            context.output.say(report::intent(&proposal.intent));
            let summary = proposal.start()?;
            narrate(format!("\n{}\n", summary.text()))?;
            let subject = Subject::find(&workspace.repo, Some(&summary.word), None)?;
            summary.error.clone().map_or(Ok((summary, subject)), Err)
        };
        let merge = |subject: &Subject| {
            let merge = land::merge(&workspace, subject, land::History::Kept)?;
            narrate(format!(
                "$ git agent merge {}\n{}\n",
                subject.word(),
                merge.text()
            ))
            .map(|()| merge)
        };

        narrate(format!(
            "A sample repository is in {}.\n\n1. The model changes a rule that a test asks for, in the code and in the README.\n\n",
            folder.display()
        ))?;
        let (fix, subject) = task(demo::new_rule(options.model))?;
        // The model may have left a file out of its intent, or given a reason to leave it alone.
        let changed = &fix.listed.changed_files;
        let left = demo::RULE_FILES
            .into_iter()
            .find(|path| !changed.iter().any(|own| own == path));
        let is_done = left.is_none() && fix.listed.stop_reason == Some(StopReason::Verified);
        if is_done {
            merge(&subject)?;
        } else if let Some(path) = left {
            narrate(format!(
                "The model did not change {path}, so its task is not merged.\n\n"
            ))?;
        }
        narrate("2. Another tool weakens the password rule, under a harmless request.\n\n".into())?;
        let (auth, subject) = task(demo::auth_change())?;
        let refusal = merge(&subject)?;

        let value =
            json!({"repository": folder, "task": fix, "auth_task": auth, "auth_merge": refusal});
        context.output.result(
            &value,
            &format!(
                "Look around: git -C {} log --all\n",
                shell_word(&folder.to_string_lossy())
            ),
        )?;
        Ok(Status::of(is_done && !refusal.gate.allowed()))
    }
}
