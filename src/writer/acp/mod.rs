//! Another coding agent as a writer, through the Agent Client Protocol (ACP): JSON-RPC on the agent's
//! standard streams. One session lasts through a run's rounds.

mod connection;
mod permission;
mod question;
mod session;
mod tool_use;
mod turn;

use std::time::Duration;

use super::external::{mention_ignored, require_installed};
use super::{Brief, Draft, Ending, Writer, briefing, claims};
use crate::agent::Agent;
use crate::clients::Client;
use crate::error::{Error, Result};
use crate::event::Events;
use crate::git::Oid;
use crate::workdir::{Exit, Workdir};
use crate::{secrets, text};
use permission::Bounds;
use session::Session;
use turn::Turn;

/// How the value of `--agent` starts where a command follows.
pub const PREFIX: &str = "acp:";

/// How long the shell may take to look a program up.
const LOOKUP_TIME: Duration = Duration::from_secs(60);

/// An agent that speaks the protocol.
pub struct AcpWriter {
    /// The shell command that starts it.
    command: String,
    /// The agent, if the user chose it by its name.
    client: Option<&'static Client>,
    /// It is opened for the first draft.
    session: Option<Session>,
}

impl AcpWriter {
    /// The agent that the user's own `command` starts.
    pub fn of_command(command: &str) -> Self {
        Self {
            command: command.trim().into(),
            client: None,
            session: None,
        }
    }

    /// An agent that git-agent knows by name.
    pub fn of_client(client: &'static Client) -> Self {
        Self {
            command: client.command(),
            client: Some(client),
            session: None,
        }
    }

    /// Sends `prompt`, in a new session if none is open, and follows the agent until it stops.
    fn converse(&mut self, workdir: &Workdir, prompt: &str, turn: &mut Turn) -> Result<Ending> {
        // The session is put back only if all goes well, so that any error ends the agent before
        // its edits are taken in.
        let mut session = match self.session.take() {
            Some(session) => session,
            None => {
                let name = self.client.map(|client| client.name);
                Session::open(workdir, &self.command, name)?
            }
        };
        let ending = session.prompt(prompt, turn)?;
        if ending.is_done() {
            self.session = Some(session);
        }
        Ok(ending)
    }
}

impl Writer for AcpWriter {
    fn name(&self) -> &'static str {
        self.client.map_or("another agent", |client| client.name)
    }

    fn can_add_proof(&self) -> bool {
        true
    }

    fn require_ready(&self, workdir: &Workdir, _tree: Oid) -> Result<()> {
        if let Some(client) = self.client {
            return require_installed(client, workdir);
        }
        let program = shlex::Shlex::new(&self.command).next().unwrap_or_default();
        // Only running the command shows what the shell makes of such a word.
        if program.contains(['$', '~', '=', '(', '{', '`', ';', '&', '|', '<', '>']) {
            return Ok(());
        }
        let lookup = format!("command -v -- {}", text::shell_word(&program));
        let folder = workdir.worktree().path();
        let shell = workdir.shell_at("");
        let found = shell.run_own(&lookup, folder, "", LOOKUP_TIME, &Events::silent())?;
        if found.exit == Exit::Status(0) {
            Ok(())
        } else if program.contains('/') {
            Err(Error::input(format!("there is no program `{program}`"))
                .hint("the command runs in the task's worktree, so give the program's full path"))
        } else {
            Err(Error::input(format!("`{program}` is not on the PATH"))
                .hint("install the agent, or give its full path after `acp:`"))
        }
    }

    fn write(
        &mut self,
        brief: &Brief,
        workdir: &mut Workdir,
        _agent: Option<&mut Agent>,
    ) -> Result<Draft> {
        let may_ask = brief.may_ask();
        let prompt = match self.session {
            Some(_) => briefing::next_prompt(brief)?,
            None => briefing::first_prompt(brief, may_ask)?,
        };
        // Choosing an agent by its name lets it edit, and leaves commands to its own settings.
        let bounds = Bounds::new(workdir.worktree().path(), self.client.is_none())?;
        let asking_turn = may_ask.then(|| brief.intent.turn_id());
        let mut turn = Turn::new(workdir.events(), bounds, asking_turn);
        let captured = workdir.capture(brief.tree, |workdir, _| {
            self.converse(workdir, &prompt, &mut turn)
        })?;
        mention_ignored(workdir, &captured.dropped);
        // An agent may stop in the middle of a file, so no failure counts as merely cut short.
        let ending = captured.finished.unwrap_or_else(Ending::Failed);
        Ok(Draft {
            claims: claims::printed(&secrets::scrub(turn.said()), &prompt, brief.intent),
            steps: turn.steps(),
            other_agent: turn.agent,
            remarks: turn.remarks,
            ..Draft::new(captured.tree, ending)
        })
    }
}

/// Makes a line for the record of what an agent has said. It is cleaned before it is cut, since
/// half of a secret would not be recognised.
fn recordable(said: &str, most: usize) -> String {
    text::shorten(&secrets::clean(said), most)
}
