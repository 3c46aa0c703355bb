//! What the hooks in other coding agents call. It never fails, since a client may take that for a block.

use std::io::Read;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use clap::{Args, ValueEnum};

use super::output::ExitStatus;
use super::{CommandContext, environment};
use crate::clients::{self, Client, Dialect};
use crate::error::{Context as _, Result};
use crate::event::Events;
use crate::hooks::agents::settings::Settings;
use crate::hooks::agents::{self, Call, Reply};
use crate::hooks::{FIRED, PROBE};
use crate::workspace::{Machine, Workspace};

/// The arguments that an agent's settings give to the hook.
#[derive(Args)]
pub struct AgentHookArgs {
    client: String,
    event: AgentEvent,
}

/// The moment at which a hook is called.
#[derive(Clone, Copy, ValueEnum)]
enum AgentEvent {
    /// The user has sent a prompt.
    Prompt,
    /// The prompt hook's slow part, which it leaves running.
    Begin,
    /// One of the agent's tools is about to run.
    BeforeTool,
    /// One of the agent's tools has run.
    AfterTool,
    /// The agent wants to end its turn.
    Stop,
}

impl AgentHookArgs {
    /// Reads the agent's call from standard input, and prints the reply in its dialect.
    pub fn run(self, context: &CommandContext) -> Result<ExitStatus> {
        let client = clients::find(&self.client)?;
        let mut input = Vec::new();
        let _ = std::io::stdin().read_to_end(&mut input);
        let Some(hooks) = &client.hooks else {
            return Ok(ExitStatus::Done);
        };
        let call = Call::parse(&input);
        let reply = if environment::is_set(PROBE) {
            // `doctor` only wants to see that the hook is reached, and with its input.
            Reply::Tell(format!("{FIRED} for {}", call.session))
        } else if context.machine.is_inside_task {
            // A task judges its own writer.
            Reply::Nothing
        } else {
            let usual_limit = Duration::from_secs(hooks.default_seconds);
            self.answer(context, client, &call, usual_limit)
        };
        // Cursor has no field for this, and keeps a hook's standard error in its log.
        if let (Reply::Tell(message), Dialect::Cursor) = (&reply, hooks.dialect) {
            context.output.say(message);
        }
        if let Some(json) = reply.json(hooks.dialect) {
            let _ = context.output.write(&format!("{json}\n"));
        }
        Ok(ExitStatus::Done)
    }

    /// Handles the event in the checkout where the agent works.
    fn answer(
        &self,
        context: &CommandContext,
        client: &'static Client,
        call: &Call,
        usual_limit: Duration,
    ) -> Reply {
        let start = match &call.folder {
            Some(folder) if folder.is_dir() => folder,
            _ => &context.folder,
        };
        let (folder, limit) = hooked_checkout(start, client).unwrap_or((start, usual_limit));
        let machine = Machine {
            events: Events::silent(),
            ..context.machine.clone()
        };
        let Ok(workspace) = Workspace::open(folder, machine) else {
            return Reply::Nothing;
        };
        let outcome = match self.event {
            AgentEvent::Stop => return agents::stop(&workspace, client.name, call, limit),
            AgentEvent::Begin => agents::begin(&workspace),
            AgentEvent::BeforeTool => agents::before_tool(&workspace.repo, call),
            AgentEvent::AfterTool => agents::after_tool(&workspace.repo, call),
            AgentEvent::Prompt => self.note_prompt(&workspace, folder, call),
        };
        // What these hooks print on standard output may go to the model.
        if let Err(error) = outcome {
            context.output.say(format!("git-agent: {error}"));
        }
        Reply::Nothing
    }

    /// Notes a prompt, and leaves the slow look at the checkout to a process in the background.
    /// Should that not run, the next hook makes up for it.
    fn note_prompt(&self, workspace: &Workspace, folder: &Path, call: &Call) -> Result<()> {
        let has_begun = agents::prompt(workspace, call)?;
        if !has_begun {
            return Ok(());
        }
        // With a group of its own and none of our pipes, the agent neither waits for it nor ends
        // it.
        Command::new(std::env::current_exe().context("find this program")?)
            .args(["hooks", "agent", &self.client, "begin"])
            .current_dir(folder)
            .process_group(0)
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .context("look at the checkout")?;
        Ok(())
    }
}

/// Finds the checkout at or above `folder` that has this client's hooks, and the time that its stop
/// hook is given. The agent may have gone into a submodule of that checkout.
fn hooked_checkout<'a>(folder: &'a Path, client: &'static Client) -> Option<(&'a Path, Duration)> {
    for root in folder.ancestors() {
        if root.join(".git").exists()
            && let Ok(settings) = Settings::read(root, client)
            && let Some(limit) = settings.stop_limit()
        {
            return Some((root, limit));
        }
    }
    None
}
