//! JSON-RPC with an agent, a message to a line, and the errors for an agent that does not keep to it.

use std::collections::VecDeque;
use std::fmt::Display;

use agent_client_protocol_schema::v1 as acp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::recordable;
use crate::error::{Context, Error, Result};
use crate::workdir::{Heard, Peer};

/// How many of the agent's last lines of log an error shows.
const LOG_LINES: usize = 10;

/// How many characters an error shows of one such line.
const LINE_LENGTH: usize = 300;

/// The status with which a shell says that it did not find a program.
const NOT_FOUND: i32 = 127;

/// A message from the agent.
pub enum Message {
    /// It answers our request.
    Response(Result<Value, acp::Error>),
    /// It waits for our answer.
    Request {
        id: acp::RequestId,
        method: String,
        params: Value,
    },
    Notification {
        method: String,
        params: Value,
    },
}

/// The fields that a message of any kind may have.
#[derive(Deserialize)]
struct Envelope {
    id: Option<acp::RequestId>,
    method: Option<String>,
    #[serde(default)]
    params: Value,
    #[serde(default)]
    result: Value,
    error: Option<acp::Error>,
}

/// The two ends of the talk with one agent. We have at most one request open at a time.
pub struct Connection {
    pub peer: Peer,
    /// What errors call the agent.
    pub name: String,
    /// Whether other text is expected among the messages, as it is while a program starts.
    pub is_starting: bool,
    /// The id of our latest request.
    last_id: i64,
    /// The last lines that were no messages.
    log: VecDeque<String>,
}

impl Connection {
    pub fn new(peer: Peer, name: String) -> Self {
        Self {
            peer,
            name,
            is_starting: true,
            last_id: 0,
            log: VecDeque::new(),
        }
    }

    pub fn request(&mut self, method: &str, params: impl Serialize) -> Result<()> {
        self.last_id += 1;
        self.send(acp::Request {
            id: acp::RequestId::Number(self.last_id),
            method: method.into(),
            params: Some(params),
        })
    }

    pub fn notify(&self, method: &str, params: impl Serialize) -> Result<()> {
        self.send(acp::Notification {
            method: method.into(),
            params: Some(params),
        })
    }

    pub fn respond(&self, id: acp::RequestId, result: impl Serialize) -> Result<()> {
        self.send(acp::Response::<_>::Result { id, result })
    }

    /// Answers a request for something that we have not offered.
    pub fn decline(&self, id: acp::RequestId) -> Result<()> {
        let error = acp::Error::method_not_found();
        self.send(acp::Response::<()>::Error { id, error })
    }

    fn send(&self, message: impl Serialize) -> Result<()> {
        let line = serde_json::to_string(&acp::JsonRpcMessage::wrap(message))
            .context("write a message to the agent")?;
        self.peer.send(&line);
        Ok(())
    }

    /// Waits a moment for the next message. Fails if the agent has ended.
    pub fn receive(&mut self) -> Result<Option<Message>> {
        match self.peer.listen()? {
            Some(Heard::Output(line)) if line.is_empty() => {}
            Some(Heard::Output(line)) => match self.parse(&line) {
                Ok(message) => return Ok(Some(message)),
                Err(_) if self.is_starting && !line.starts_with('{') => self.keep(&line),
                Err(cause) => {
                    self.keep(&line);
                    return Err(self.malformed(cause));
                }
            },
            Some(Heard::Log(line)) => self.keep(&line),
            Some(Heard::Exit(status)) => return Err(self.ended(status)),
            None => {}
        }
        Ok(None)
    }

    fn parse(&self, line: &str) -> Result<Message, &'static str> {
        let envelope: Envelope = serde_json::from_str(line).or(Err("a line is not JSON-RPC"))?;
        let params = envelope.params;
        let ours = acp::RequestId::Number(self.last_id);
        match (envelope.method, envelope.id, envelope.error) {
            (Some(method), Some(id), _) => Ok(Message::Request { id, method, params }),
            (Some(method), None, _) => Ok(Message::Notification { method, params }),
            // An agent that could not read our request does not know its id.
            (None, _, Some(error)) => Ok(Message::Response(Err(error))),
            (None, Some(id), None) if id == ours => Ok(Message::Response(Ok(envelope.result))),
            (None, _, None) => Err("it answers no request"),
        }
    }

    /// Reads the content of a message about `method` as the protocol defines it.
    pub fn read<T: DeserializeOwned>(&self, method: &str, content: Value) -> Result<T> {
        serde_json::from_value(content)
            .map_err(|cause| self.malformed(format!("{method}: {cause}")))
    }

    fn keep(&mut self, line: &str) {
        if line.is_empty() {
            return;
        }
        let line = recordable(line, LINE_LENGTH);
        tracing::debug!("the agent logs: {line}");
        if self.log.len() == LOG_LINES {
            self.log.pop_front();
        }
        self.log.push_back(line);
    }

    /// The error that the agent did `what`. Its log follows on further lines, which the evidence
    /// leaves out.
    pub fn failure(&self, what: impl Display) -> Error {
        let mut message = format!("{} {what}", self.name);
        if !self.log.is_empty() {
            message.push(':');
        }
        for line in &self.log {
            message += &format!("\n  {line}");
        }
        Error::failure(message)
    }

    fn malformed(&self, cause: impl Display) -> Error {
        let cause = recordable(&cause.to_string(), LINE_LENGTH);
        self.failure(format!("sent a malformed message ({cause})"))
            .hint("update the agent, and have it write only ACP messages to its standard output")
    }

    fn ended(&self, status: i32) -> Error {
        if !self.is_starting {
            return self.failure(format!(
                "exited with status {status} before it had finished"
            ));
        }
        let error = self.failure(format!("exited with status {status} before it spoke ACP"));
        if status == NOT_FOUND {
            error.hint("install the agent, or give its full path after `acp:`")
        } else {
            error.hint(NEEDS_A_FLAG)
        }
    }
}

/// The hint for a program that starts and does not speak the protocol.
pub const NEEDS_A_FLAG: &str = "use a recent version of the agent, with the argument that makes \
     it speak ACP, as in --agent 'acp:gemini --acp'; --with runs a command that does not";
