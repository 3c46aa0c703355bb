//! `list`, `show`, `replay`, `why` and `insights`.

use std::path::Path;

use clap::Args;
use jiff::Timestamp;

use super::output::Status;
use super::{Context, TaskName};
use crate::error::{Error, Result};
use crate::{history, report};

pub fn list(context: &Context) -> Result<Status> {
    let tasks = history::list(&context.workspace()?)?;
    if tasks.is_empty() {
        context.output.say("No tasks yet. Start one with: git agent task \"what to do\"");
    }
    context.output.paged(&tasks, &report::list(&tasks))?;
    Ok(Status::Done)
}

pub fn show(context: &Context, task: &TaskName) -> Result<Status> {
    let workspace = context.workspace()?;
    let summary = history::summary(&workspace, &task.find(&workspace)?)?;
    context.output.paged(&summary, &summary.full_text())?;
    Ok(Status::Done)
}

#[derive(Args)]
pub struct Replay {
    #[command(flatten)]
    task: TaskName,
    /// Run the recorded checks again at the recorded commits, and say whether the evidence holds
    #[arg(long)]
    run: bool,
    /// Show each edit as a diff
    #[arg(long, short)]
    patch: bool,
}

impl Replay {
    pub fn run(self, context: &Context) -> Result<Status> {
        let workspace = context.workspace()?;
        let replay = history::replay(&workspace, &self.task.find(&workspace)?, self.patch, self.run)?;
        context.output.paged(&replay, &replay.text())?;
        Ok(Status::of(replay.holds != Some(false)))
    }
}

#[derive(Args)]
pub struct Why {
    /// A file, and a line of it as your checkout has it; without a line, every line
    #[arg(value_name = "FILE[:LINE]")]
    place: String,
}

impl Why {
    pub fn run(self, context: &Context) -> Result<Status> {
        let is_file = context.folder.join(&self.place).is_file();
        let (file, line) = match self.place.rsplit_once(':').filter(|_| !is_file) {
            None => (self.place.as_str(), None),
            Some((file, line)) => {
                // An editor adds the column.
                let with_column = file.rsplit_once(':').filter(|(_, line)| line.parse::<usize>().is_ok());
                let (file, line) =
                    with_column.filter(|_| !context.folder.join(file).is_file()).unwrap_or((file, line));
                let wrong = || {
                    Error::input(format!("`{line}` is no line number")).hint("lines count from 1: FILE:12")
                };
                (file, Some(line.parse().ok().filter(|&line| line > 0).ok_or_else(wrong)?))
            }
        };
        if context.folder.join(file).is_dir() {
            return Err(Error::input(format!("`{file}` is a folder")).hint("name a file in it"));
        }
        let why = history::why(&context.workspace()?, Path::new(file), line)?;
        context.output.paged(&why, &why.text())?;
        Ok(Status::Done)
    }
}

#[derive(Args)]
pub struct Insights {
    /// Count only tasks that began at or after WHEN: 2026-03-01, 30d, or "2 weeks ago"
    #[arg(long, value_name = "WHEN")]
    since: Option<String>,
}

impl Insights {
    pub fn run(self, context: &Context) -> Result<Status> {
        let since = self.since.map(|text| report::since(&text, Timestamp::now())).transpose()?;
        let insights = history::insights(&context.workspace()?, since)?;
        context.output.paged(&insights, &insights.text())?;
        Ok(Status::Done)
    }
}
