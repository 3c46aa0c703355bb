//! `task`, `revise` and `verify`.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use clap::Args;
use serde_json::json;

use super::Context;
use super::output::{Output, Status};
use crate::audit::Subject;
use crate::error::{Error, Kind, Result};
use crate::git::Repo;
use crate::input::MAX_REQUEST_BYTES;
use crate::ledger::{self, Options};
use crate::record::StopReason;
use crate::report::{self, Summary};
use crate::task::{self, Proposal, Request};

#[derive(Args)]
pub struct ModelFlag {
    /// An alias, a Hugging Face id, a GGUF file, a model folder, PROVIDER:MODEL, a server's URL, `default` or `none`
    #[arg(long, value_name = "M")]
    pub model: Option<String>,
}

#[derive(Args)]
struct Judging {
    /// A command that must pass after the change (repeatable)
    #[arg(long = "check", value_name = "CMD")]
    checks: Vec<String>,
    #[command(flatten)]
    model: ModelFlag,
}

#[derive(Args)]
struct Writing {
    /// Let CMD write the code: it runs at the worktree's root, with the intent on standard input
    #[arg(long, value_name = "CMD")]
    with: Option<String>,
    /// Let another coding agent write the code: claude, codex, gemini, copilot, cursor or opencode
    #[arg(long, value_name = "NAME", conflicts_with = "with")]
    agent: Option<String>,
    /// The most attempts to make
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    rounds: Option<u32>,
    /// Skip the model's review of the change
    #[arg(long)]
    no_review: bool,
    /// Accept the stated understanding, and assume the likelier reading in place of a question
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    budget: Budget,
}

#[derive(Args)]
pub struct Budget {
    /// Stop with the best attempt once the model has read and written N tokens
    #[arg(long, value_name = "N")]
    max_tokens: Option<usize>,
    /// Stop with the best attempt after N seconds
    #[arg(long, value_name = "N")]
    max_seconds: Option<u64>,
}

impl Budget {
    pub fn options(self, others: Options) -> Options {
        Options {
            max_tokens: self.max_tokens,
            max_seconds: self.max_seconds,
            ..others
        }
    }
}

impl Judging {
    fn options(self) -> Options {
        Options {
            model: self.model.model,
            checks: self.checks,
            ..Options::default()
        }
    }
}

impl Writing {
    fn options(self, judging: Judging) -> Options {
        let Self {
            with,
            agent,
            rounds,
            no_review,
            yes: assume,
            budget,
        } = self;
        budget.options(Options {
            with,
            agent,
            rounds,
            no_review,
            assume,
            ..judging.options()
        })
    }
}

#[derive(Args)]
pub struct Task {
    /// What to do, in English or Chinese
    #[arg(required_unless_present = "request_file")]
    request: Option<String>,
    /// The files that the model may write; by default it chooses
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Read the request from PATH, or from standard input for `-`; every argument is then a FILE
    #[arg(short = 'F', long = "file", value_name = "PATH")]
    request_file: Option<PathBuf>,
    /// How success will be judged (repeatable)
    #[arg(long = "criterion", value_name = "TEXT")]
    criteria: Vec<String>,
    /// A limit that the change must respect (repeatable)
    #[arg(long = "constraint", value_name = "TEXT")]
    constraints: Vec<String>,
    #[command(flatten)]
    judging: Judging,
    /// Start from REF instead of the protected branch
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    /// Use this id instead of a generated one
    #[arg(long)]
    id: Option<String>,
    #[command(flatten)]
    writing: Writing,
    /// Commit the intent and print a worktree, for a person to write the code
    #[arg(long, conflicts_with_all = ["with", "agent"])]
    manual: bool,
    /// Show how the request is understood, and write nothing
    #[arg(long)]
    preview: bool,
    /// Only record the request, for `git agent run` to take up
    #[arg(long, conflicts_with = "preview")]
    queue: bool,
}

impl Task {
    pub fn run(self, context: &Context) -> Result<Status> {
        let (workspace, output) = (context.workspace()?, &context.output);
        let asks = !self.writing.yes && output.is_interactive();
        let options = Options {
            manual: self.manual,
            ..self.writing.options(self.judging)
        };
        let Self {
            request,
            mut files,
            criteria,
            constraints,
            base,
            id,
            preview,
            ..
        } = self;
        let text = match &self.request_file {
            Some(path) => {
                files.splice(..0, request.map(PathBuf::from));
                read_request(&context.folder, path)?
            }
            None => request.unwrap_or_default(),
        };
        let request = Request {
            text,
            files,
            criteria,
            constraints,
            base,
            id,
            options,
            preview,
        };
        if self.queue {
            return conclude(output, &task::enqueue(&workspace, request)?);
        }
        let mut proposal = Proposal::new(&workspace, request)?;
        if self.preview {
            let Proposal { intent, trace, .. } = &proposal;
            let text = format!(
                "{}{}\n{}",
                report::intent(intent),
                report::question(intent),
                report::trace(trace)
            );
            output.result(&json!({"intent": intent, "trace": trace}), &text)?;
            return Ok(Status::Done);
        }
        // Without an answer, the task is recorded with its question, to be answered later.
        while asks && proposal.intent.open_question().is_some() {
            output.say(report::question(&proposal.intent));
            match output
                .ask("Answer with a choice, its number or your own words, or press Enter to answer later: ")?
                .as_deref()
            {
                None | Some("") => return conclude(output, &proposal.start()?),
                Some("q" | "quit") => return cancel(output),
                Some(answer) => match proposal.answer(answer) {
                    Err(error) if error.kind == Kind::Input => drop(output.explain(&error)),
                    answered => answered?,
                },
            }
        }
        output.say(report::intent(&proposal.intent));
        while asks && proposal.has_model() {
            let answer =
                output.ask("Press Enter to go ahead, type a correction, or q to quit: ")?;
            match answer.as_deref().map(str::to_lowercase).as_deref() {
                Some("" | "y" | "yes") => break,
                None | Some("q" | "quit" | "n" | "no") => return cancel(output),
                Some(_) => proposal.correct(&answer.unwrap_or_default())?,
            }
            output.say(report::intent(&proposal.intent));
        }
        conclude(output, &proposal.start()?)
    }
}

/// A request in UTF-8, or in the encoding that its byte order mark names.
fn read_request(folder: &Path, path: &Path) -> Result<String> {
    // In UTF-16, the longest request takes twice its bytes.
    let most = 2 * MAX_REQUEST_BYTES as u64 + 4;
    let mut bytes = Vec::new();
    let read = match path.to_str() {
        Some("-") => std::io::stdin().take(most).read_to_end(&mut bytes),
        _ => File::open(folder.join(path)).and_then(|file| file.take(most).read_to_end(&mut bytes)),
    };
    read.map_err(|cause| {
        Error::input(format!(
            "cannot read the request from {}: {cause}",
            path.display()
        ))
    })?;
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, is_malformed)
            if bytes.len() as u64 != most && (is_malformed || text.contains('\0')) =>
        {
            Err(
                Error::input(format!("{} is not text in UTF-8", path.display()))
                    .hint("save it as UTF-8"),
            )
        }
        (text, ..) => Ok(text.replace("\r\n", "\n")),
    }
}

#[derive(Args)]
pub struct Revise {
    /// An id, a unique prefix of one, or a branch; by default the current branch's task
    #[arg(value_name = "TASK", allow_negative_numbers = true)]
    first: String,
    /// What to change, or the answer to a question
    #[arg(allow_negative_numbers = true)]
    note: Option<String>,
    #[command(flatten)]
    judging: Judging,
    #[command(flatten)]
    writing: Writing,
}

impl Revise {
    pub fn run(self, context: &Context) -> Result<Status> {
        let workspace = context.workspace()?;
        // A number alone is an answer, although some task's id may start with it.
        let is_number = self.note.is_none() && self.first.parse::<u64>().is_ok();
        let (task, note) = if is_number && waits_for_answer(&workspace.repo) {
            (None, self.first)
        } else {
            super::task_and_note(&workspace.repo, self.first, self.note)?
        };
        let subject = Subject::find(&workspace.repo, task.as_deref(), None)?;
        conclude(
            &context.output,
            &task::revise(
                &workspace,
                subject,
                &note,
                self.writing.options(self.judging),
            )?,
        )
    }
}

/// Whether the current branch holds a task with an open question.
fn waits_for_answer(repo: &Repo) -> bool {
    Subject::find(repo, None, None)
        .and_then(|subject| ledger::load(repo, subject.tip, subject.require_task()?))
        .is_ok_and(|(intent, _)| intent.open_question().is_some())
}

#[derive(Args)]
pub struct Verify {
    /// A branch or a task; by default the current branch
    branch: Option<String>,
    /// Compare with REF instead of the protected branch
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    #[command(flatten)]
    judging: Judging,
    /// Commit what you asked your coding agent for as the branch's intent, without being asked
    #[arg(long)]
    take_requests: bool,
}

impl Verify {
    pub fn run(self, context: &Context) -> Result<Status> {
        let workspace = context.workspace()?;
        let subject = Subject::find(
            &workspace.repo,
            self.branch.as_deref(),
            self.base.as_deref(),
        )?;
        let choose = |subject: &Subject| {
            super::requests::choose(
                &workspace.repo,
                &context.output,
                subject,
                self.take_requests,
            )
        };
        conclude(
            &context.output,
            &task::verify_taking(&workspace, subject, None, self.judging.options(), choose)?,
        )
    }
}

fn cancel(output: &Output) -> Result<Status> {
    output.result(
        &json!({"cancelled": true}),
        "Cancelled; nothing was written\n",
    )?;
    Ok(Status::Refused)
}

pub fn conclude(output: &Output, summary: &Summary) -> Result<Status> {
    output.say("");
    output.result(summary, &summary.text())?;
    Ok(status(output, summary))
}

/// A queued or `--manual` task has not stopped, and is done as far as the command goes.
pub fn status(output: &Output, summary: &Summary) -> Status {
    match &summary.error {
        Some(error) => output.explain(error),
        None if summary.listed.stop_reason == Some(StopReason::NeedsAnswer) => Status::NeedsAnswer,
        None => Status::of(matches!(
            summary.listed.stop_reason,
            None | Some(StopReason::Verified)
        )),
    }
}
