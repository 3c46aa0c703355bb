//! The command line: parse, call, show.

mod agent_hook;
mod completion;
mod demo;
pub(crate) mod environment;
mod gate;
mod github;
mod help;
mod init;
mod log;
mod manual;
mod model;
mod output;
mod progress;
mod queue;
mod read;
mod report_files;
mod requests;
mod review;
#[cfg(feature = "web")]
mod serve;
mod setup;
mod task;
mod terminal;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::audit::Subject;
use crate::error::{Error, Result};
use crate::git::Repo;
use crate::workdir::sandbox;
use crate::workspace::{Machine, Workspace};
use environment::Keys;
use output::{ExitStatus, Output};

/// A coding agent for git that records its intent, proves its work and gates risky merges
#[derive(Parser)]
#[command(name = "git-agent", bin_name = "git agent", version, after_help = EXIT_STATUS)]
struct Cli {
    /// Run as if started in DIR
    #[arg(
        short = 'C',
        value_name = "DIR",
        global = true,
        help_heading = "Global options"
    )]
    folder: Option<PathBuf>,
    /// Print the result as JSON
    #[arg(long, global = true, help_heading = "Global options")]
    json: bool,
    /// Do not send long output to a pager
    #[arg(long, global = true, help_heading = "Global options")]
    no_pager: bool,
    /// Log each git command and each run of a check, with its reason, on standard error
    #[arg(short, long, global = true, help_heading = "Global options")]
    verbose: bool,
    #[command(subcommand)]
    command: CliCommand,
}

const EXIT_STATUS: &str = "Exit status: 0 done (verified, allowed), 1 not verified or blocked, \
                           2 bad usage or input, 3 needs an answer, 4 could not do the job.";

/// The subcommands. Each one's comment is its line in the help.
#[derive(Subcommand)]
enum CliCommand {
    /// Carry a request to a branch with its intent, code and evidence
    Task(task::TaskArgs),
    /// Continue a task with an answer or a correction
    Revise(task::ReviseArgs),
    /// Run the checks on a branch and commit fresh evidence
    Verify(task::VerifyArgs),
    /// Say whether the checkout could land as it is, uncommitted work included
    Check(gate::CheckArgs),
    /// Work through the queue, or continue a task that was cut short
    Run(queue::RunArgs),
    /// End a running task, and keep its best attempt
    Stop(TaskName),
    /// Remove a task's branch and worktree, and say how to get it back
    Drop(TaskName),
    /// Show the tier of each changed file, and why
    Risk(gate::RiskArgs),
    /// Say whether a branch may land
    Gate(gate::GateArgs),
    /// Read a change, and record your signed approval of it
    Approve(review::ApproveArgs),
    /// Block a change until you approve it
    Reject(review::RejectArgs),
    /// Gate the merged tree, then merge
    Merge(gate::MergeArgs),
    /// List the tasks
    List(read::ListArgs),
    /// Show a task's intent, evidence and verdict
    Show(TaskName),
    /// Show a task's turns in order, or run its recorded checks again
    Replay(read::ReplayArgs),
    /// Lead from a line to its task's request, criteria, evidence and approver
    Why(read::WhyArgs),
    /// Show how often intents were corrected, what was verified, and what it cost
    Insights(read::InsightsArgs),
    /// Serve a local web page and a JSON API for tasks and reviews
    #[cfg(feature = "web")]
    Serve(serve::ServeArgs),
    /// Push a task's branch, and open or update its pull request
    Pr(github::PrArgs),
    /// Handle an event in GitHub Actions
    Github(github::GithubArgs),
    /// Write a policy with the detected checks, and install the hooks
    Init(init::InitArgs),
    /// Install or remove the hooks
    #[command(subcommand)]
    Hooks(setup::HooksCommand),
    /// Check the set-up, and prove that the hooks fire
    Doctor(setup::DoctorArgs),
    /// Download, list and measure models
    #[command(subcommand)]
    Model(model::ModelCommand),
    /// Run a real task in a sample repository, and see the gate stop an auth change
    Demo(demo::DemoArgs),
    /// Print the script that completes commands, options and task ids
    Completions {
        /// Load its script at start-up, as in: source <(git agent completions bash)
        shell: completion::CompletionShell,
    },
    /// What the completion scripts call
    #[command(hide = true)]
    Complete(completion::CompleteArgs),
}

/// The argument that names a task.
#[derive(Args)]
struct TaskName {
    /// An id, a unique prefix of one, or a branch; by default the current branch's task
    task: Option<String>,
}

impl TaskName {
    /// Finds the named task, or else the current branch's.
    fn find(&self, workspace: &Workspace) -> Result<Subject> {
        Subject::find(&workspace.repo, self.task.as_deref(), None)
    }
}

/// What every command is given.
struct CommandContext {
    /// The folder that the command runs in, as an absolute path.
    folder: PathBuf,
    machine: Machine,
    output: Output,
}

impl CommandContext {
    /// Opens the repository that the command runs in.
    fn workspace(&self) -> Result<Workspace> {
        Workspace::open(&self.folder, self.machine.clone())
    }
}

/// Runs the `git-agent` program with this process's arguments and environment.
pub fn main() -> ExitCode {
    if let Some(status) = run_as_sandbox() {
        return status;
    }
    manual::install(Cli::command);
    let matches = help::grouped(Cli::command()).get_matches();
    let arguments = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let folder = arguments.folder.clone().unwrap_or(".".into());
    if arguments.command.may_load_a_model() {
        #[expect(unsafe_code)]
        // SAFETY: no thread has been started yet.
        unsafe {
            environment::bind_candle_threads(&folder)
        };
    }
    let keys = match &arguments.command {
        #[expect(unsafe_code)]
        // SAFETY: no thread has been started yet.
        CliCommand::Github(step) if step.runs_code() => unsafe {
            Keys::take(step.model(), &folder)
        },
        _ => Keys::default(),
    };
    let output = Output::new(arguments.json, !arguments.no_pager, folder);
    let status = run(arguments, keys, &output).unwrap_or_else(|error| output.fail(&error));
    ExitCode::from(status as u8)
}

/// Confines one script, if the program has started itself again for that.
fn run_as_sandbox() -> Option<ExitCode> {
    let words: Vec<_> = std::env::args_os()
        .map(|word| word.to_string_lossy().into_owned())
        .collect();
    let [_, first, plan, script] = words.as_slice() else {
        return None;
    };
    if first != sandbox::GO_BETWEEN {
        return None;
    }
    let status = sandbox::confine(plan, script).unwrap_or_else(|error| {
        eprintln!("{error}");
        // 127 reads as "could not run", and not as a failing test.
        127
    });
    Some(ExitCode::from(status))
}

impl CliCommand {
    /// Whether the command can come to run a model.
    fn may_load_a_model(&self) -> bool {
        use CliCommand::*;
        #[cfg(feature = "web")]
        if let Serve(_) = self {
            return true;
        }
        matches!(
            self,
            Task(_) | Revise(_) | Verify(_) | Run(_) | Github(_) | Doctor(_) | Model(_) | Demo(_)
        )
    }
}

/// Sets up what every command is given, and runs the chosen one.
fn run(arguments: Cli, keys: Keys, output: &Output) -> Result<ExitStatus> {
    let folder = arguments.folder.unwrap_or_else(|| ".".into());
    let folder = match folder.canonicalize() {
        Ok(absolute) if absolute.is_dir() => absolute,
        _ => {
            let message = format!("there is no folder {}", folder.display());
            return Err(Error::input(message).hint("give -C a folder that exists"));
        }
    };
    let context = CommandContext {
        folder,
        machine: keys.give_to(environment::machine(output.events())),
        output: output.clone(),
    };
    // The environment's secrets are known from here on, so the log can leave them out.
    log::start(arguments.verbose)?;
    match arguments.command {
        CliCommand::Task(command) => command.run(&context),
        CliCommand::Revise(command) => command.run(&context),
        CliCommand::Verify(command) => command.run(&context),
        CliCommand::Check(command) => command.run(&context),
        CliCommand::Risk(command) => command.run(&context),
        CliCommand::Gate(command) => command.run(&context),
        CliCommand::Merge(command) => command.run(&context),
        CliCommand::Approve(command) => command.run(&context),
        CliCommand::Reject(command) => command.run(&context),
        CliCommand::Init(command) => command.run(&context),
        CliCommand::Hooks(command) => command.run(&context),
        #[cfg(feature = "web")]
        CliCommand::Serve(command) => command.run(&context),
        CliCommand::Pr(command) => command.run(&context),
        CliCommand::Github(command) => command.run(&context),
        CliCommand::Doctor(command) => command.run(&context),
        CliCommand::List(command) => command.run(&context),
        CliCommand::Show(task) => read::show(&context, &task),
        CliCommand::Replay(command) => command.run(&context),
        CliCommand::Why(command) => command.run(&context),
        CliCommand::Insights(command) => command.run(&context),
        CliCommand::Run(command) => command.run(&context),
        CliCommand::Stop(task) => queue::stop(&context, &task),
        CliCommand::Drop(task) => queue::drop(&context, &task),
        CliCommand::Completions { shell } => completion::script(&context, shell),
        CliCommand::Complete(command) => command.run(&context, Cli::command()),
        CliCommand::Model(command) => command.run(&context),
        CliCommand::Demo(command) => command.run(&context),
    }
}

/// Reads `[TASK] NOTE`. A lone argument is the note, unless it names a task.
fn task_and_note(
    repo: &Repo,
    first: String,
    second: Option<String>,
) -> Result<(Option<String>, String)> {
    match second {
        Some(note) => Ok((Some(first), note)),
        None if Subject::find(repo, Some(&first), None).is_ok() => {
            Err(Error::input("the note is missing").hint(format!("add it in quotes after {first}")))
        }
        None => Ok((None, first)),
    }
}
