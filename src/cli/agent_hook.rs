//! What the hooks in other coding agents call. It never fails, since a client may take that for a block.

use std::io::Read;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use clap::{Args, ValueEnum};

use super::output::Status;
use super::{Context, environment};
use crate::clients::{self, Client, Dialect};
use crate::error::{Context as _, Result};
use crate::event::Events;
use crate::hooks::agents::settings::Settings;
use crate::hooks::agents::{self, Call, Reply};
use crate::hooks::{FIRED, PROBE};
use crate::workspace::{Machine, Workspace};

#[derive(Args)]
pub struct AgentHook {
    client: String,
    event: Event,
    #[arg(long, default_value = "")]
    session: String,
}

#[derive(Clone, Copy, ValueEnum)]
enum Event {
    Prompt,
    /// The prompt hook's slow part, which it leaves running.
    Begin,
    Stop,
}

impl AgentHook {
    pub fn run(self, context: &Context) -> Result<Status> {
        let (client, mut input) = (clients::find(&self.client)?, Vec::new());
        let _ = std::io::stdin().read_to_end(&mut input);
        let Some(hooks) = &client.hooks else {
            return Ok(Status::Done);
        };
        let reply = match Call::parse(&input) {
            _ if environment::is_set(PROBE) => Reply::Tell(FIRED.into()),
            // A task judges its own writer.
            call if call.is_aborted || context.machine.is_inside_task => Reply::Nothing,
            call => self.answer(
                context,
                client,
                &call,
                Duration::from_secs(hooks.usual_seconds),
            ),
        };
        // Cursor has no field for this, and keeps a hook's standard error in its log.
        if let (Reply::Tell(message), Dialect::Cursor) = (&reply, hooks.dialect) {
            context.output.say(message);
        }
        let _ = reply
            .json(hooks.dialect)
            .map(|json| context.output.write(&format!("{json}\n")));
        Ok(Status::Done)
    }

    fn answer(
        &self,
        context: &Context,
        client: &'static Client,
        call: &Call,
        usual_limit: Duration,
    ) -> Reply {
        let folder = call
            .folder
            .as_deref()
            .filter(|folder| folder.is_dir())
            .unwrap_or(&context.folder);
        // The agent may have gone into a submodule of the checkout that has the hooks.
        let mut checkouts = folder
            .ancestors()
            .filter(|folder| folder.join(".git").exists());
        let hooked = checkouts
            .find_map(|root| Some((root, Settings::read(root, client).ok()?.stop_limit()?)));
        let (folder, limit) = hooked.unwrap_or((folder, usual_limit));
        let machine = Machine {
            events: Events::silent(),
            ..context.machine.clone()
        };
        let Ok(workspace) = Workspace::open(folder, machine) else {
            return Reply::Nothing;
        };
        let done = match self.event {
            Event::Stop => return agents::stop(&workspace, client.name, call, limit),
            Event::Begin => agents::begin(&workspace.repo, &self.session),
            Event::Prompt => agents::prompt(&workspace, call).and_then(|has_begun| {
                if has_begun {
                    self.begin_aside(folder, call)
                } else {
                    Ok(())
                }
            }),
        };
        // What a prompt hook prints on standard output would go to the model.
        let _ = done.inspect_err(|error| context.output.say(format!("git-agent: {error}")));
        Reply::Nothing
    }

    /// Should this not run, the stop hook makes up for it.
    fn begin_aside(&self, folder: &Path, call: &Call) -> Result<()> {
        let mut command = Command::new(std::env::current_exe().context("find this program")?);
        command.args([
            "hooks",
            "agent",
            &self.client,
            "begin",
            &format!("--session={}", call.session),
        ]);
        command.current_dir(folder).process_group(0);
        command
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        command.spawn().map(drop).context("look at the checkout")
    }
}
