//! A session with an agent: how it is opened, prompted and cancelled.

use std::time::{Duration, Instant};

use acp::{AGENT_METHOD_NAMES as OURS, CLIENT_METHOD_NAMES as THEIRS};
use agent_client_protocol_schema::{ProtocolVersion, v1 as acp};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::connection::{Connection, Message, NEEDS_A_FLAG};
use super::recordable;
use super::turn::Turn;
use crate::error::{Error, Result};
use crate::interrupt;
use crate::workdir::Workdir;
use crate::writer::Ending;

/// How long an agent may take to start. A command such as `npx` may have to download it first.
const TIME_TO_START: Duration = Duration::from_secs(120);

/// How long an agent gets to stop its tools once it is cancelled.
const TIME_TO_CANCEL: Duration = Duration::from_secs(3);

/// How often in one round an agent is told to go on after a refusal.
const MOST_NUDGES: usize = 5;

/// The most characters of an agent's name and version.
const NAME_LENGTH: usize = 80;

/// The most characters of an error that an agent reports.
const ERROR_LENGTH: usize = 250;

/// An agent that is running, and the conversation that it holds with us.
pub struct Session {
    agent: RunningAgent,
    id: acp::SessionId,
    /// The agent's name and version, for the evidence.
    name_and_version: String,
}

/// An agent that is running, whether or not it has a session yet.
struct RunningAgent {
    connection: Connection,
    /// The ways of logging in that it has named.
    logins: Vec<acp::AuthMethod>,
}

impl Session {
    /// Starts `command` in the worktree. Without a `name`, the agent is called what it calls itself.
    pub fn open(workdir: &Workdir, command: &str, name: Option<&str>) -> Result<Self> {
        let folder = workdir.worktree().path();
        let shown = recordable(command, 100);
        workdir.events().step(format!("Starting {shown}"));
        let peer = workdir.shell_at("").start_own(command, folder)?;
        let mut agent = RunningAgent {
            connection: Connection::new(peer, name.unwrap_or("the agent").into()),
            logins: Vec::new(),
        };

        let greeting: acp::InitializeResponse = agent.call(OURS.initialize, introduction())?;
        if greeting.protocol_version != ProtocolVersion::V1 {
            let version = greeting.protocol_version.as_u16();
            let what = format!("speaks version {version} of ACP, and git-agent speaks version 1");
            let error = agent.connection.failure(what);
            return Err(error.hint("update the older of the two"));
        }
        agent.logins = greeting.auth_methods;
        let own = greeting.agent_info.as_ref();
        let name = name.or(own.map(|own| own.name.as_str()));
        if let Some(name) = name {
            agent.connection.name = recordable(name, NAME_LENGTH);
        }
        let version = own.map_or("(version unknown)", |own| own.version.as_str());
        // The command's arguments stay out of the record, since one may be a key.
        let name = name.unwrap_or("an ACP agent");
        let name_and_version = recordable(&format!("{name} {version}"), NAME_LENGTH);

        let request = acp::NewSessionRequest::new(folder);
        let opened: acp::NewSessionResponse = agent.call(OURS.session_new, request)?;
        agent.connection.is_starting = false;
        Ok(Self {
            agent,
            id: opened.session_id,
            name_and_version,
        })
    }

    /// Has the agent work on `prompt` until it stops. What it does on the way goes to `turn`.
    pub fn prompt(&mut self, prompt: &str, turn: &mut Turn) -> Result<Ending> {
        self.agent.connection.peer.resume();
        turn.begin(&self.name_and_version);
        let mut stop = self.exchange(prompt, turn)?;
        // Some agents take a refusal as the user's wish to speak, and wait.
        let mut nudges = 0;
        while matches!(stop, acp::StopReason::EndTurn | acp::StopReason::Cancelled)
            && let Some(nudge) = turn.take_nudge()
        {
            if nudges == MOST_NUDGES {
                let name = &self.agent.connection.name;
                return Ok(Ending::GaveUp(format!(
                    "{name} kept asking for what is refused"
                )));
            }
            nudges += 1;
            stop = self.exchange(&nudge, turn)?;
        }
        // The checks take turns in the worktree now, and work in the background would disturb them.
        self.agent.connection.peer.pause();
        Ok(turn.finish(stop, &self.agent.connection.name))
    }

    /// Sends one prompt, and serves the agent until it has answered that.
    fn exchange(&mut self, prompt: &str, turn: &mut Turn) -> Result<acp::StopReason> {
        let content = acp::ContentBlock::Text(acp::TextContent::new(prompt));
        let request = acp::PromptRequest::new(self.id.clone(), vec![content]);
        self.agent
            .connection
            .request(OURS.session_prompt, request)?;
        loop {
            if let Err(error) = interrupt::check() {
                self.cancel();
                return Err(error);
            }
            match self.agent.connection.receive()? {
                Some(Message::Response(response)) => {
                    let response: acp::PromptResponse =
                        self.agent.result(OURS.session_prompt, response)?;
                    return Ok(response.stop_reason);
                }
                Some(Message::Request { id, method, params }) => {
                    self.serve(id, &method, params, turn)?;
                }
                Some(Message::Notification { method, params }) => {
                    // The protocol grows, so an update of a kind that we do not know is passed over.
                    if method == THEIRS.session_update
                        && let Ok(news) = serde_json::from_value::<acp::SessionNotification>(params)
                    {
                        turn.update(news.update);
                    }
                }
                None => {}
            }
            // The answer may be days away, so the agent does not wait for it.
            if turn.has_question() {
                self.cancel();
                return Ok(acp::StopReason::Cancelled);
            }
        }
    }

    /// Answers one request of the agent's.
    fn serve(
        &self,
        id: acp::RequestId,
        method: &str,
        params: Value,
        turn: &mut Turn,
    ) -> Result<()> {
        let connection = &self.agent.connection;
        if method == THEIRS.session_request_permission {
            let outcome = turn.permit(connection.read(method, params)?);
            connection.respond(id, acp::RequestPermissionResponse::new(outcome))
        } else if method == THEIRS.elicitation_create {
            let action = turn.elicit(&connection.read(method, params)?);
            connection.respond(id, acp::CreateElicitationResponse::new(action))
        } else {
            connection.decline(id)
        }
    }

    /// Asks the agent to stop its work, and waits a short while for that. It is ended next in any
    /// case, so nothing that goes wrong here matters.
    fn cancel(&mut self) {
        let connection = &mut self.agent.connection;
        let notice = acp::CancelNotification::new(self.id.clone());
        let _ = connection.notify(OURS.session_cancel, notice);
        let began = Instant::now();
        while began.elapsed() < TIME_TO_CANCEL {
            let _ = match connection.receive() {
                Ok(Some(Message::Response(_))) | Err(_) => return,
                Ok(Some(Message::Request { id, method, .. }))
                    if method == THEIRS.session_request_permission =>
                {
                    let outcome = acp::RequestPermissionOutcome::Cancelled;
                    connection.respond(id, acp::RequestPermissionResponse::new(outcome))
                }
                Ok(Some(Message::Request { id, .. })) => connection.decline(id),
                Ok(Some(Message::Notification { .. }) | None) => Ok(()),
            };
        }
    }
}

impl RunningAgent {
    /// Makes one of the requests that come before any prompt, and waits for its result.
    fn call<T: DeserializeOwned>(&mut self, method: &str, params: impl Serialize) -> Result<T> {
        self.connection.request(method, params)?;
        let began = Instant::now();
        while began.elapsed() < TIME_TO_START {
            interrupt::check()?;
            match self.connection.receive()? {
                Some(Message::Response(response)) => return self.result(method, response),
                Some(Message::Request { id, .. }) => self.connection.decline(id)?,
                Some(Message::Notification { .. }) | None => {}
            }
        }
        let seconds = TIME_TO_START.as_secs();
        let what = format!("did not answer `{method}` within {seconds} seconds");
        Err(self.connection.failure(what).hint(NEEDS_A_FLAG))
    }

    /// The result of our request for `method`, or an error that says what the agent had against it.
    fn result<T: DeserializeOwned>(
        &self,
        method: &str,
        response: Result<Value, acp::Error>,
    ) -> Result<T> {
        let error = match response {
            Ok(result) => return self.connection.read(method, result),
            Err(error) => error,
        };
        let name = &self.connection.name;
        let said = recordable(&error.message, ERROR_LENGTH);
        if error.code == acp::ErrorCode::AuthRequired {
            return Err(Error::failure(format!("{name} needs a login: {said}")).hint(self.login()));
        }
        let mut message = format!("{name} failed at `{method}`: {said}");
        // The message is often only "Internal error", and the cause is in the data.
        if let Some(data) = error.data {
            message += &format!("\n  {}", recordable(&data.to_string(), 4 * ERROR_LENGTH));
        }
        Err(Error::failure(message))
    }

    /// The hint for a user who is not logged in. We start no login, since one may open a browser.
    fn login(&self) -> String {
        let ways: Vec<_> = self
            .logins
            .iter()
            .map(|way| recordable(way.description().unwrap_or(way.name()), ERROR_LENGTH))
            .collect();
        let hint = "log in with the agent itself, then continue the task with `git agent run`";
        if ways.is_empty() {
            return hint.into();
        }
        format!("{hint}. It offers: {}", ways.join("; "))
    }
}

/// Who we are and what we offer. The agent reads, writes and runs with its own tools, so that is
/// only a way to ask a question.
fn introduction() -> acp::InitializeRequest {
    let forms = acp::ElicitationCapabilities::new().form(acp::ElicitationFormCapabilities::new());
    let program = acp::Implementation::new("git-agent", env!("CARGO_PKG_VERSION"));
    acp::InitializeRequest::new(ProtocolVersion::V1)
        .client_capabilities(acp::ClientCapabilities::new().elicitation(forms))
        .client_info(program)
}
