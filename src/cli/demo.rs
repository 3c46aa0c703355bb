//! `demo`.

use std::path::PathBuf;

use clap::Args;
use serde_json::json;

use super::CommandContext;
use super::output::{ExitStatus, Output};
use super::task::ModelFlag;
use crate::audit::Subject;
use crate::error::{Context as _, Result};
use crate::land;
use crate::ledger::Options;
use crate::record::StopReason;
use crate::report::{self, Summary};
use crate::task::{Proposal, TaskRequest, demo};
use crate::text::shell_word;
use crate::workspace::Workspace;

/// The arguments of `demo`.
#[derive(Args)]
pub struct DemoArgs {
    /// Where to create the sample repository; by default a new temporary folder
    #[arg(value_name = "FOLDER")]
    place: Option<PathBuf>,
    #[command(flatten)]
    model: ModelFlag,
}

impl DemoArgs {
    /// Runs two tasks in a sample repository. It succeeds if the first is merged and the second is
    /// blocked.
    pub fn run(self, context: &CommandContext) -> Result<ExitStatus> {
        let output = &context.output;
        let mut options = Options {
            model: self.model.model,
            ..Options::default()
        };
        context.machine.model_for(&mut options, &context.folder)?;
        let folder = match self.place {
            Some(place) => context.folder.join(place),
            // It is kept, so that the user can look around afterwards.
            None => tempfile::TempDir::with_prefix("git-agent-demo-")
                .context("create a folder")?
                .keep(),
        };
        demo::create(&folder)?;
        let workspace = Workspace::open(&folder, context.machine.clone())?;
        let place = folder.to_string_lossy();
        output.partial(&format!("A sample repository is in {place}.\n\n"))?;

        output.partial(
            "1. The model changes a rule that a test asks for, in the code and in the README.\n\n",
        )?;
        let fix = run_task(&workspace, output, demo::new_rule(options.model))?;
        // The model may have left a file out of its intent, or given a reason to leave it alone.
        let changed = &fix.listed.changed_files;
        let untouched = demo::RULE_FILES
            .into_iter()
            .find(|path| !changed.iter().any(|own| own == path));
        let is_done = untouched.is_none() && fix.listed.stop_reason == Some(StopReason::Verified);
        if is_done {
            merge(&workspace, output, &fix)?;
        } else if let Some(path) = untouched {
            output.partial(&format!(
                "The model did not change {path}, so its task is not merged.\n\n"
            ))?;
        }

        output
            .partial("2. Another tool weakens the password rule, under a harmless request.\n\n")?;
        let auth = run_task(&workspace, output, demo::auth_change())?;
        let refusal = merge(&workspace, output, &auth)?;

        let value = json!({
            "repository": folder,
            "task": fix,
            "auth_task": auth,
            "auth_merge": refusal,
        });
        let text = format!("Look around: git -C {} log --all\n", shell_word(&place));
        output.result(&value, &text)?;
        Ok(ExitStatus::of(is_done && !refusal.gate.allowed()))
    }
}

/// Runs a task, and shows it as if the user had typed the command.
fn run_task(workspace: &Workspace, output: &Output, request: TaskRequest) -> Result<Summary> {
    output.partial(&format!("$ git agent task {}\n", shell_word(&request.text)))?;
    let proposal = Proposal::new(workspace, request)?;
    output.say(report::intent(&proposal.intent));
    let summary = proposal.start()?;
    output.partial(&format!("\n{}\n", summary.text()))?;
    match summary.error {
        Some(error) => Err(error),
        None => Ok(summary),
    }
}

/// Tries to merge a task, and shows it as if the user had typed the command.
fn merge(workspace: &Workspace, output: &Output, task: &Summary) -> Result<report::Merge> {
    let subject = Subject::find(&workspace.repo, Some(&task.word), None)?;
    let merge = land::merge(workspace, &subject, &land::MergeOptions::default())?;
    output.partial(&format!("$ git agent merge {}\n", subject.word()))?;
    output.partial(&format!("{}\n", merge.text()))?;
    Ok(merge)
}
