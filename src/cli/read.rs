//! `list` and `show`.

use clap::Args;

use super::Context;
use super::output::Status;
use crate::audit::Subject;
use crate::error::Result;
use crate::{report, workflow};

pub fn list(context: &Context) -> Result<Status> {
    let tasks = workflow::list(&context.workspace()?)?;
    if tasks.is_empty() {
        context.output.say("No tasks yet. Start one with: git agent task \"what to do\"");
    }
    context.output.result(&tasks, &report::list(&tasks))?;
    Ok(Status::Done)
}

#[derive(Args)]
pub struct Show {
    /// An id, a unique prefix of one, or a branch; by default the current branch's task
    task: Option<String>,
}

impl Show {
    pub fn run(self, context: &Context) -> Result<Status> {
        let workspace = context.workspace()?;
        let summary =
            workflow::summary(&workspace, &Subject::find(&workspace.repo, self.task.as_deref(), None)?)?;
        context.output.result(&summary, &summary.full_text())?;
        Ok(Status::Done)
    }
}
