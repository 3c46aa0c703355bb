//! `list`, `show`, `replay`, `why` and `insights`.

use std::path::Path;

use clap::Args;
use jiff::Timestamp;

use super::output::Status;
use super::{Context, TaskName};
use crate::error::{Error, Result};
use crate::report::inbox::Needs;
use crate::{history, report};

#[derive(Args, Default, PartialEq)]
pub struct List {
    /// Only what waits for this, with the gate's reason; several with commas
    #[arg(long, value_name = "WHAT", value_delimiter = ',')]
    needs: Vec<Needs>,
    /// Only this tier, as the gate rates it now; several with commas
    #[arg(long, value_delimiter = ',', value_parser = ["L0", "L1", "L2", "L3", "L4"], ignore_case = true)]
    tier: Vec<String>,
    /// Only what has these words in its name, request or reason
    #[arg(long, value_name = "WORDS")]
    search: Option<String>,
    /// Also list branches that have no task
    #[arg(long)]
    branches: bool,
}

impl List {
    pub fn run(self, context: &Context) -> Result<Status> {
        let (workspace, output) = (context.workspace()?, &context.output);
        if self == Self::default() {
            let tasks = history::list(&workspace)?;
            if tasks.is_empty() {
                output.say("No tasks yet. Start one with: git agent task \"what to do\"");
            }
            return output
                .paged(&tasks, &report::list(&tasks))
                .map(|()| Status::Done);
        }
        let mut rows = history::inbox(&workspace, self.branches, None)?;
        rows.retain(|row| {
            let (needs, tier) = (row.standing.needs, row.standing.tier.to_string());
            (self.needs.is_empty() || self.needs.contains(&needs))
                && (self.tier.is_empty()
                    || self
                        .tier
                        .iter()
                        .any(|wanted| wanted.eq_ignore_ascii_case(&tier)))
                && row.mentions(self.search.as_deref().unwrap_or_default())
        });
        if rows.is_empty() {
            output.say("Nothing matches");
        }
        output
            .paged(&rows, &report::inbox::inbox(&rows))
            .map(|()| Status::Done)
    }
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
        let replay = history::replay(
            &workspace,
            &self.task.find(&workspace)?,
            self.patch,
            self.run,
        )?;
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
                let with_column = file
                    .rsplit_once(':')
                    .filter(|(_, line)| line.parse::<usize>().is_ok());
                let (file, line) = with_column
                    .filter(|_| !context.folder.join(file).is_file())
                    .unwrap_or((file, line));
                let wrong = || {
                    Error::input(format!("`{line}` is no line number"))
                        .hint("lines count from 1: FILE:12")
                };
                (
                    file,
                    Some(
                        line.parse()
                            .ok()
                            .filter(|&line| line > 0)
                            .ok_or_else(wrong)?,
                    ),
                )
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
        let since = self
            .since
            .map(|text| report::since(&text, Timestamp::now()))
            .transpose()?;
        let insights = history::insights(&context.workspace()?, since)?;
        context.output.paged(&insights, &insights.text())?;
        Ok(Status::Done)
    }
}
