//! `list`, `show`, `replay`, `why` and `insights`.

use std::path::Path;

use clap::Args;
use jiff::Timestamp;

use super::output::ExitStatus;
use super::{CommandContext, TaskName};
use crate::error::{Error, Result};
use crate::record::Tier;
use crate::report::inbox::Needs;
use crate::{history, report};

/// The arguments of `list`.
#[derive(Args, Default, PartialEq)]
pub struct ListArgs {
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

impl ListArgs {
    /// Lists the tasks, or those that match the filters.
    pub fn run(self, context: &CommandContext) -> Result<ExitStatus> {
        let workspace = context.workspace()?;
        let output = &context.output;
        // Without a filter no task has to be judged, which is much faster.
        if self == Self::default() {
            let listing = history::listing(&workspace.repo, workspace.events())?;
            if listing.tasks.is_empty() && listing.unreadable.is_empty() {
                output.say("No tasks yet. Start one with: git agent task \"what to do\"");
            }
            output.paged(&listing.tasks, &listing.text())?;
            return Ok(ExitStatus::Done);
        }
        let words = self.search.as_deref().unwrap_or_default();
        let mut rows = history::inbox(&workspace, self.branches, None)?;
        rows.retain(|row| self.wants(row.standing.needs, row.standing.tier) && row.mentions(words));
        if rows.is_empty() {
            output.say("Nothing matches");
        }
        output.paged(&rows, &report::inbox::inbox(&rows))?;
        Ok(ExitStatus::Done)
    }

    /// Whether `--needs` and `--tier` let a row through.
    fn wants(&self, needs: Needs, tier: Tier) -> bool {
        let tier = tier.to_string();
        let has_needs = self.needs.is_empty() || self.needs.contains(&needs);
        let has_tier = self.tier.is_empty()
            || self
                .tier
                .iter()
                .any(|name| name.eq_ignore_ascii_case(&tier));
        has_needs && has_tier
    }
}

/// Shows a task's intent, evidence and verdict.
pub fn show(context: &CommandContext, task: &TaskName) -> Result<ExitStatus> {
    let workspace = context.workspace()?;
    let summary = history::summary(&workspace, &task.find(&workspace)?)?;
    context.output.paged(&summary, &summary.full_text())?;
    Ok(ExitStatus::Done)
}

/// The arguments of `replay`.
#[derive(Args)]
pub struct ReplayArgs {
    #[command(flatten)]
    task: TaskName,
    /// Run the recorded checks again at the recorded commits, and say whether the evidence holds
    #[arg(long)]
    run: bool,
    /// Show each edit as a diff
    #[arg(long, short)]
    patch: bool,
}

impl ReplayArgs {
    /// Shows a task's turns, and fails if its checks were run again and disagree with the evidence.
    pub fn run(self, context: &CommandContext) -> Result<ExitStatus> {
        let workspace = context.workspace()?;
        let subject = self.task.find(&workspace)?;
        let replay = history::replay(&workspace, &subject, self.patch, self.run)?;
        context.output.paged(&replay, &replay.text())?;
        Ok(ExitStatus::of(replay.holds != Some(false)))
    }
}

/// The arguments of `why`.
#[derive(Args)]
pub struct WhyArgs {
    /// A file, and a line of it as your checkout has it; without a line, every line
    #[arg(value_name = "FILE[:LINE]")]
    place: String,
}

impl WhyArgs {
    /// Shows the tasks behind a line or a file.
    pub fn run(self, context: &CommandContext) -> Result<ExitStatus> {
        let (file, line) = split_place(&context.folder, &self.place);
        let line = line.map(parse_line).transpose()?;
        if context.folder.join(file).is_dir() {
            return Err(Error::input(format!("`{file}` is a folder")).hint("name a file in it"));
        }
        let why = history::why(&context.workspace()?, Path::new(file), line)?;
        context.output.paged(&why, &why.text())?;
        Ok(ExitStatus::Done)
    }
}

/// Splits `FILE[:LINE[:COLUMN]]` into the file and the line. A file's own name may hold colons, so
/// the longest part that names a file is taken for it.
fn split_place<'a>(folder: &Path, place: &'a str) -> (&'a str, Option<&'a str>) {
    if folder.join(place).is_file() {
        return (place, None);
    }
    let Some((rest, last)) = place.rsplit_once(':') else {
        return (place, None);
    };
    // An editor adds the column.
    if let Some((file, line)) = rest.rsplit_once(':')
        && line.parse::<usize>().is_ok()
        && !folder.join(rest).is_file()
    {
        return (file, Some(line));
    }
    (rest, Some(last))
}

/// Reads a line number.
fn parse_line(text: &str) -> Result<usize> {
    match text.parse() {
        Ok(line) if line > 0 => Ok(line),
        _ => {
            Err(Error::input(format!("`{text}` is no line number"))
                .hint("lines count from 1: FILE:12"))
        }
    }
}

/// The arguments of `insights`.
#[derive(Args)]
pub struct InsightsArgs {
    /// Count only tasks that began at or after WHEN: 2026-03-01, 30d, or "2 weeks ago"
    #[arg(long, value_name = "WHEN")]
    since: Option<String>,
}

impl InsightsArgs {
    /// Shows the figures over all tasks.
    pub fn run(self, context: &CommandContext) -> Result<ExitStatus> {
        let since = self
            .since
            .map(|text| report::since(&text, Timestamp::now()))
            .transpose()?;
        let insights = history::insights(&context.workspace()?, since)?;
        context.output.paged(&insights, &insights.text())?;
        Ok(ExitStatus::Done)
    }
}
