//! `run`, `stop` and `drop`.

use clap::Args;
use serde_json::json;

use super::output::{ExitStatus, Output};
use super::task::{BudgetArgs, ModelFlag, conclude, status};
use super::{CommandContext, TaskName};
use crate::audit::Subject;
use crate::error::{Kind, Result};
use crate::ledger::Options;
use crate::task;
use crate::workspace::Workspace;

/// The arguments of `run`.
#[derive(Args)]
pub struct RunArgs {
    /// Continue this task from its last commit; by default, work through the queue
    task: Option<String>,
    /// Let CMD write the code, in place of the writers that the task was given (repeatable)
    #[arg(long, value_name = "CMD", requires = "task")]
    with: Vec<String>,
    /// Let another coding agent write it (repeatable)
    #[arg(long, value_name = "NAME", requires = "task")]
    agent: Vec<String>,
    /// Have the writer do the task N times
    #[arg(long, value_name = "N", requires = "task")]
    writers: Option<usize>,
    #[command(flatten)]
    model: ModelFlag,
    #[command(flatten)]
    budget: BudgetArgs,
}

impl RunArgs {
    /// Continues the named task, or else works through the queue.
    pub fn run(self, context: &CommandContext) -> Result<ExitStatus> {
        let workspace = context.workspace()?;
        let options = self.budget.options(Options {
            model: self.model.model,
            ..Options::of_writers(self.agent, self.with, self.writers)
        });
        let Some(name) = &self.task else {
            return run_queue(&workspace, &options, &context.output);
        };
        let subject = Subject::find(&workspace.repo, Some(name), None)?;
        let summary = task::resume(&workspace, &subject, &options)?;
        conclude(&context.output, &summary)
    }
}

/// Runs every queued task, and returns the worst of their statuses.
fn run_queue(workspace: &Workspace, options: &Options, output: &Output) -> Result<ExitStatus> {
    let mut results = Vec::new();
    let mut worst = ExitStatus::Done;
    let drained = task::drain(workspace, options, |id, outcome| {
        match outcome {
            Ok(summary) => {
                output.partial(&format!("{}\n", summary.text()))?;
                worst = worst.max(status(output, &summary));
                results.push(json!(summary));
            }
            Err(error) => {
                worst = worst.max(output.explain(&error));
                results.push(json!({"id": id, "error": error}));
            }
        }
        Ok(())
    });
    match drained {
        // Once a task has run, its result is printed whatever goes wrong later.
        Err(error) if results.is_empty() => return Err(error),
        Err(error) if error.kind == Kind::Interrupted => worst = ExitStatus::Failed,
        Err(error) => worst = worst.max(output.explain(&error)),
        Ok(()) if results.is_empty() => {
            output.say("Nothing is queued. Add work with: git agent task --queue \"what to do\"");
        }
        Ok(()) => {}
    }
    output.result(&results, "")?;
    Ok(worst)
}

/// Ends a running task, and shows its summary.
pub fn stop(context: &CommandContext, task: &TaskName) -> Result<ExitStatus> {
    let workspace = context.workspace()?;
    let subject = Subject::find_local(&workspace.repo, task.task.as_deref(), None)?;
    let summary = task::stop(&workspace, &subject)?;
    context.output.result(&summary, &summary.text())?;
    Ok(ExitStatus::Done)
}

/// Removes a task, and shows how to get it back.
pub fn drop(context: &CommandContext, task: &TaskName) -> Result<ExitStatus> {
    let workspace = context.workspace()?;
    let subject = Subject::find_local(&workspace.repo, task.task.as_deref(), None)?;
    let dropped = task::drop_task(&workspace, &subject)?;
    context.output.result(&dropped, &dropped.text())?;
    Ok(ExitStatus::Done)
}
