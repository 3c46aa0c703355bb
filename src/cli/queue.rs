//! `run`, `stop` and `drop`.

use clap::Args;
use serde_json::json;

use super::output::Status;
use super::task::{Budget, ModelFlag, conclude, status};
use super::{Context, TaskName};
use crate::audit::Subject;
use crate::error::{Kind, Result};
use crate::ledger::Options;
use crate::task;

#[derive(Args)]
pub struct Run {
    /// Continue this task from its last commit; by default, work through the queue
    task: Option<String>,
    /// Let CMD write the code, in place of the writer that the task was given
    #[arg(long, value_name = "CMD", requires = "task")]
    with: Option<String>,
    /// Let another coding agent write it
    #[arg(long, value_name = "NAME", requires = "task", conflicts_with = "with")]
    agent: Option<String>,
    #[command(flatten)]
    model: ModelFlag,
    #[command(flatten)]
    budget: Budget,
}

impl Run {
    pub fn run(self, context: &Context) -> Result<Status> {
        let (workspace, output) = (context.workspace()?, &context.output);
        let Self {
            with,
            agent,
            model: ModelFlag { model },
            ..
        } = self;
        let given = self.budget.options(Options {
            model,
            with,
            agent,
            ..Options::default()
        });
        if let Some(task) = &self.task {
            let subject = Subject::find(&workspace.repo, Some(task), None)?;
            return conclude(output, &task::resume(&workspace, &subject, &given)?);
        }
        let (mut done, mut worst) = (Vec::new(), None);
        let drained = task::drain(&workspace, &given, |id, outcome| {
            let own = match outcome {
                Ok(summary) => {
                    if !output.json {
                        output.result(&(), &format!("{}\n", summary.text()))?;
                    }
                    let own = status(output, &summary);
                    done.push(json!(summary));
                    own
                }
                Err(error) => {
                    done.push(json!({"id": id, "error": error}));
                    output.explain(&error)
                }
            };
            worst = worst.max(Some(own));
            Ok(())
        });
        match drained {
            Err(error) if worst.is_none() => return Err(error),
            Err(error) if error.kind == Kind::Interrupted => worst = Some(Status::Failed),
            Err(error) => worst = worst.max(Some(output.explain(&error))),
            Ok(()) if worst.is_none() => output
                .say("Nothing is queued. Add work with: git agent task --queue \"what to do\""),
            Ok(()) => {}
        }
        output.result(&done, "")?;
        Ok(worst.unwrap_or(Status::Done))
    }
}

pub fn stop(context: &Context, task: &TaskName) -> Result<Status> {
    let workspace = context.workspace()?;
    let summary = task::stop(&workspace, &task.find(&workspace)?)?;
    context
        .output
        .result(&summary, &summary.text())
        .map(|()| Status::Done)
}

pub fn drop(context: &Context, task: &TaskName) -> Result<Status> {
    let workspace = context.workspace()?;
    let dropped = task::drop_task(&workspace, &task.find(&workspace)?)?;
    context
        .output
        .result(&dropped, &dropped.text())
        .map(|()| Status::Done)
}
