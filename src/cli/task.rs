//! `task`, `revise` and `verify`.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use clap::Args;
use serde_json::json;

use super::CommandContext;
use super::output::{ExitStatus, Output};
use crate::audit::Subject;
use crate::error::{Error, Kind, Result};
use crate::git::Repo;
use crate::input::MAX_REQUEST_BYTES;
use crate::ledger::{self, Options};
use crate::record::StopReason;
use crate::report::{self, Summary};
use crate::task::{self, Proposal, TaskRequest};
use crate::workspace::Workspace;

/// The option that chooses a model.
#[derive(Args)]
pub struct ModelFlag {
    /// An alias, a Hugging Face id, a GGUF file, a model folder, PROVIDER:MODEL, a server's URL, `default` or `none`
    #[arg(long, value_name = "M")]
    pub model: Option<String>,
}

/// The options that say how a change is checked and reviewed.
#[derive(Args)]
struct JudgingArgs {
    /// A command that must pass after the change (repeatable)
    #[arg(long = "check", value_name = "CMD")]
    checks: Vec<String>,
    #[command(flatten)]
    model: ModelFlag,
}

/// The options that say who writes a change.
#[derive(Args)]
struct WriterArgs {
    /// Let CMD write the code: it runs at the worktree's root, with the intent on standard input (repeatable)
    #[arg(long, value_name = "CMD")]
    with: Vec<String>,
    /// Let another coding agent write the code: claude, codex, gemini, copilot, cursor, opencode, or
    /// acp:CMD for any that speaks the Agent Client Protocol (repeatable)
    #[arg(long, value_name = "NAME")]
    agent: Vec<String>,
    /// Have the writer do the task N times, and ask you where the results differ
    #[arg(long, value_name = "N")]
    writers: Option<usize>,
}

impl WriterArgs {
    /// Turns these into the options of a run.
    fn options(self) -> Options {
        Options::of_writers(self.agent, self.with, self.writers)
    }
}

/// The options that say who writes a change, and for how long.
#[derive(Args)]
struct WritingArgs {
    #[command(flatten)]
    writers: WriterArgs,
    /// The most attempts to make
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    rounds: Option<u32>,
    /// The message of the commit that holds the code
    #[arg(long, short, value_name = "TEXT")]
    message: Option<String>,
    /// Skip the model's review of the change
    #[arg(long)]
    no_review: bool,
    /// Accept the stated understanding, and assume the likelier reading in place of a question
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    budget: BudgetArgs,
}

/// The options that limit a run.
#[derive(Args)]
pub struct BudgetArgs {
    /// Stop with the best attempt once the model has read and written N tokens
    #[arg(long, value_name = "N")]
    max_tokens: Option<usize>,
    /// Stop with the best attempt after N seconds
    #[arg(long, value_name = "N")]
    max_seconds: Option<u64>,
}

impl BudgetArgs {
    /// Adds these limits to `others`.
    pub fn options(self, others: Options) -> Options {
        Options {
            max_tokens: self.max_tokens,
            max_seconds: self.max_seconds,
            ..others
        }
    }
}

impl JudgingArgs {
    /// Turns these into the options of a run.
    fn options(self) -> Options {
        Options {
            model: self.model.model,
            checks: self.checks,
            ..Options::default()
        }
    }
}

impl WritingArgs {
    /// Turns these and `judging` into the options of a run.
    fn options(self, judging: JudgingArgs) -> Options {
        let judging = judging.options();
        self.budget.options(Options {
            model: judging.model,
            checks: judging.checks,
            rounds: self.rounds,
            message: self.message,
            no_review: self.no_review,
            assume: self.yes,
            ..self.writers.options()
        })
    }
}

/// The arguments of `task`.
#[derive(Args)]
pub struct TaskArgs {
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
    judging: JudgingArgs,
    /// Start from REF instead of the protected branch
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    /// Use this id instead of a generated one
    #[arg(long)]
    id: Option<String>,
    #[command(flatten)]
    writing: WritingArgs,
    /// Commit the intent and print a worktree, for a person to write the code
    #[arg(long, conflicts_with_all = ["with", "agent", "writers", "message"])]
    manual: bool,
    /// Show how the request is understood, and write nothing
    #[arg(long)]
    preview: bool,
    /// Only record the request, for `git agent run` to take up
    #[arg(long, conflicts_with = "preview")]
    queue: bool,
}

impl TaskArgs {
    /// Queues, previews or carries out a request.
    pub fn run(self, context: &CommandContext) -> Result<ExitStatus> {
        let workspace = context.workspace()?;
        let output = &context.output;
        let may_ask = !self.writing.yes && output.is_interactive();
        let only_queues = self.queue;
        let only_previews = self.preview;
        let request = self.into_request(&context.folder)?;
        if only_queues {
            return conclude(output, &task::enqueue(&workspace, request)?);
        }
        let proposal = Proposal::new(&workspace, request)?;
        if only_previews {
            return preview(output, &proposal);
        }
        if may_ask {
            return discuss_and_start(&workspace, output, proposal);
        }
        output.say(report::intent(&proposal.intent));
        conclude(output, &proposal.start()?)
    }

    /// Makes the request, and reads its text from a file if one is named.
    fn into_request(self, folder: &Path) -> Result<TaskRequest> {
        let mut files = self.files;
        let text = match &self.request_file {
            Some(path) => {
                // Clap has taken the first file for the request.
                if let Some(first) = self.request {
                    files.insert(0, first.into());
                }
                read_request(folder, path)?
            }
            None => self.request.unwrap_or_default(),
        };
        Ok(TaskRequest {
            text,
            files,
            criteria: self.criteria,
            constraints: self.constraints,
            base: self.base,
            id: self.id,
            options: Options {
                manual: self.manual,
                ..self.writing.options(self.judging)
            },
            preview: self.preview,
        })
    }
}

/// Shows how a request is understood.
fn preview(output: &Output, proposal: &Proposal) -> Result<ExitStatus> {
    let Proposal { intent, trace, .. } = proposal;
    let text = format!(
        "{}{}\n{}",
        report::intent(intent),
        report::question(intent),
        report::trace(trace)
    );
    output.result(&json!({"intent": intent, "trace": trace}), &text)?;
    Ok(ExitStatus::Done)
}

/// Lets the person at the terminal answer the model's question and correct its understanding, and
/// then starts the task unless they quit.
fn discuss_and_start(
    workspace: &Workspace,
    output: &Output,
    mut proposal: Proposal,
) -> Result<ExitStatus> {
    while proposal.intent.open_question().is_some() {
        output.say(report::question(&proposal.intent));
        let answer = output.ask(ASK_FOR_ANSWER)?.unwrap_or_default();
        match answer.as_str() {
            // The task is recorded with its question, to be answered later.
            "" => return conclude(output, &proposal.start()?),
            "q" | "quit" => return cancel(output),
            _ => {}
        }
        match proposal.answer(&answer) {
            Err(error) if error.kind == Kind::Input => {
                output.explain(&error);
            }
            answered => answered?,
        }
    }
    output.say(report::intent(&proposal.intent));
    // Without a model, the understanding is the request itself, and there is nothing to correct.
    while proposal.has_model() {
        let Some(answer) = output.ask(ASK_FOR_CORRECTION)? else {
            return cancel(output);
        };
        match answer.to_lowercase().as_str() {
            "" | "y" | "yes" => break,
            "q" | "quit" | "n" | "no" => return cancel(output),
            _ => proposal.correct(&answer)?,
        }
        output.say(report::intent(&proposal.intent));
    }
    let summary = proposal.start()?;
    if summary.listed.stop_reason == Some(StopReason::NeedsAnswer) {
        return answer_at_once(workspace, output, &summary);
    }
    conclude(output, &summary)
}

/// Lets the person at the terminal answer a question that came up during the writing. It is recorded
/// already, so they can as well answer later.
fn answer_at_once(workspace: &Workspace, output: &Output, asked: &Summary) -> Result<ExitStatus> {
    output.say(format!("\n{}", asked.question_text()));
    let answer = output.ask(ASK_FOR_ANSWER)?.unwrap_or_default();
    if matches!(answer.as_str(), "" | "q" | "quit") {
        output.result(asked, &format!("Next: {}\n", asked.next()))?;
        return Ok(status(output, asked));
    }
    let subject = Subject::find(&workspace.repo, Some(&asked.listed.branch), None)?;
    let summary = task::revise(workspace, subject, &answer, Options::default())?;
    conclude(output, &summary)
}

const ASK_FOR_ANSWER: &str =
    "Answer with a choice, its number or your own words, or press Enter to answer later: ";
const ASK_FOR_CORRECTION: &str = "Press Enter to go ahead, type a correction, or q to quit: ";

/// Reads a request in UTF-8, or in the encoding that its byte order mark names.
fn read_request(folder: &Path, path: &Path) -> Result<String> {
    let name = path.display();
    // In UTF-16, the longest request takes twice its bytes.
    let limit = 2 * MAX_REQUEST_BYTES as u64 + 4;
    let mut bytes = Vec::new();
    let read = match path.to_str() {
        Some("-") => std::io::stdin().take(limit).read_to_end(&mut bytes),
        _ => {
            File::open(folder.join(path)).and_then(|file| file.take(limit).read_to_end(&mut bytes))
        }
    };
    read.map_err(|cause| Error::input(format!("cannot read the request from {name}: {cause}")))?;
    // This is `text::decode`, which does not tell whether any byte was malformed.
    let (text, _encoding, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    // The limit may cut a character in two. Such a request is refused later, for its length.
    let is_whole = (bytes.len() as u64) < limit;
    if is_whole && (is_malformed || text.contains('\0')) {
        return Err(Error::input(format!("{name} is not text in UTF-8")).hint("save it as UTF-8"));
    }
    Ok(text.replace("\r\n", "\n"))
}

/// The arguments of `revise`.
#[derive(Args)]
pub struct ReviseArgs {
    /// An id, a unique prefix of one, or a branch; by default the current branch's task
    #[arg(value_name = "TASK", allow_negative_numbers = true)]
    first: String,
    /// What to change, or the answer to a question
    #[arg(allow_negative_numbers = true)]
    note: Option<String>,
    #[command(flatten)]
    judging: JudgingArgs,
    #[command(flatten)]
    writing: WritingArgs,
}

impl ReviseArgs {
    /// Continues a task with a note or an answer.
    pub fn run(self, context: &CommandContext) -> Result<ExitStatus> {
        let workspace = context.workspace()?;
        // A number alone is an answer, although some task's id may start with it.
        let is_number = self.note.is_none() && self.first.parse::<u64>().is_ok();
        let (task, note) = if is_number && waits_for_answer(&workspace.repo) {
            (None, self.first)
        } else {
            super::task_and_note(&workspace.repo, self.first, self.note)?
        };
        let subject = Subject::find(&workspace.repo, task.as_deref(), None)?;
        let options = self.writing.options(self.judging);
        let summary = task::revise(&workspace, subject, &note, options)?;
        conclude(&context.output, &summary)
    }
}

/// Whether the current branch holds a task with an open question.
fn waits_for_answer(repo: &Repo) -> bool {
    Subject::find(repo, None, None)
        .and_then(|subject| ledger::load(repo, subject.tip, subject.require_task()?))
        .is_ok_and(|(intent, _)| intent.open_question().is_some())
}

/// The arguments of `verify`.
#[derive(Args)]
pub struct VerifyArgs {
    /// A branch or a task; by default the current branch
    branch: Option<String>,
    /// Compare with REF instead of the protected branch
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    #[command(flatten)]
    judging: JudgingArgs,
    /// Say that TEST shows criterion N, or with `none` that no test can (repeatable)
    #[arg(long = "proof", value_name = "N=TEST")]
    proofs: Vec<String>,
    /// Commit what you asked your coding agent for as the branch's intent, without being asked
    #[arg(long)]
    take_requests: bool,
}

impl VerifyArgs {
    /// Runs the checks on a branch, and commits the evidence.
    pub fn run(self, context: &CommandContext) -> Result<ExitStatus> {
        let workspace = context.workspace()?;
        let repo = &workspace.repo;
        let subject = Subject::find(repo, self.branch.as_deref(), self.base.as_deref())?;
        let options = Options {
            proofs: self.proofs,
            ..self.judging.options()
        };
        let summary = task::verify_taking(&workspace, subject, None, options, |subject| {
            super::requests::choose(repo, &context.output, subject, self.take_requests)
        })?;
        conclude(&context.output, &summary)
    }
}

/// Says that the person has called the task off.
fn cancel(output: &Output) -> Result<ExitStatus> {
    output.result(
        &json!({"cancelled": true}),
        "Cancelled; nothing was written\n",
    )?;
    Ok(ExitStatus::Refused)
}

/// Shows a task's summary, and returns the exit status for it.
pub fn conclude(output: &Output, summary: &Summary) -> Result<ExitStatus> {
    output.say("");
    output.result(summary, &summary.text())?;
    Ok(status(output, summary))
}

/// Returns the exit status for a task, and explains its error if it ended with one.
pub fn status(output: &Output, summary: &Summary) -> ExitStatus {
    if let Some(error) = &summary.error {
        return output.explain(error);
    }
    match summary.listed.stop_reason {
        // A queued or `--manual` task has not stopped, and is done as far as the command goes.
        None | Some(StopReason::Verified) => ExitStatus::Done,
        Some(StopReason::NeedsAnswer) => ExitStatus::NeedsAnswer,
        Some(_) => ExitStatus::Refused,
    }
}
