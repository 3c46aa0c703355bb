//! What a client tells a hook, and what the hook answers.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::clients::{Dialect, READING_TOOLS};
use crate::file;
use crate::secrets::mask;

/// What a client sends to a hook on its standard input.
pub struct Call {
    /// The client's id for the conversation. A subagent has that of its parent.
    pub session: String,
    pub is_subagent: bool,
    /// The folder that the agent works in.
    pub folder: Option<PathBuf>,
    /// The file in which the client logs the conversation.
    pub transcript: Option<PathBuf>,
    /// Whether the agent is in a mode that allows no edits.
    pub is_planning: bool,
    /// The user's words, which only the prompt hook gets.
    pub prompt: String,
    /// The tool, which only the tool hooks get.
    pub tool: Tool,
    /// What is still running, which only the stop hook gets.
    pub background: Background,
    /// Whether the user has cut the agent short.
    pub is_aborted: bool,
}

/// One call of one of the agent's tools.
pub struct Tool {
    /// An id that is the same before and after the call.
    pub id: String,
    pub only_reads: bool,
    /// The file or folder that it keeps to, as the agent has named it.
    path: Option<PathBuf>,
    /// Whether it starts a command that goes on after the call.
    pub is_background_command: bool,
}

/// What an agent has left running.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Background {
    /// Subagents, which come to an end.
    pub has_subagents: bool,
    /// Anything else, such as a development server, which may run for ever.
    pub has_commands: bool,
}

impl Call {
    /// Reads what it can. A hook must not fail on input that it does not understand.
    pub fn parse(input: &[u8]) -> Self {
        // Cursor may start its input with a byte order mark.
        let input = input.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(input);
        let input: Value = serde_json::from_slice(input).unwrap_or_default();
        // One client may run another's hooks, so every client's names are read.
        let parent = first_text(&input, &["/parentAgentId", "/parent_agent_id"]);
        let session = first_text(&input, &["/conversation_id", "/session_id", "/sessionId"]);
        let folder = first_text(&input, &["/cwd", "/workspace_roots/0"]);
        let status = input["status"].as_str();
        Self {
            session: parent.or(session).unwrap_or_default().into(),
            is_subagent: parent.is_some() || input["agent_id"].is_string(),
            folder: folder.map(PathBuf::from),
            transcript: input["transcript_path"].as_str().map(PathBuf::from),
            is_planning: input["permission_mode"] == "plan",
            prompt: input["prompt"].as_str().unwrap_or_default().into(),
            tool: Tool::parse(&input),
            background: Background::parse(&input["background_tasks"]),
            is_aborted: status.is_some_and(|status| status != "completed"),
        }
    }

    /// Whether the prompt is the client's own, to say that something in the background has finished.
    pub fn is_notification(&self) -> bool {
        self.prompt.trim_start().starts_with("<task-notification>")
    }

    /// The path that the tool keeps to, from the checkout's `root`. One outside it stays absolute.
    pub fn path_in(&self, root: &Path) -> Option<String> {
        let folder = self.folder.as_deref().unwrap_or(root);
        let named = folder.join(self.tool.path.as_ref()?);
        // A write goes through symlinks, and the file or its folder need not exist yet.
        let existing = named.ancestors().find(|place| place.exists())?;
        let mut real = existing.canonicalize().ok()?;
        real.extend(named.strip_prefix(existing).ok()?);
        let path = real.strip_prefix(root).unwrap_or(&real);
        Some(path.to_string_lossy().into())
    }
}

impl Tool {
    fn parse(input: &Value) -> Self {
        let name = first_text(input, &["/tool_name", "/toolName"]).unwrap_or_default();
        let arguments = input.get("tool_input").unwrap_or(&input["toolArgs"]);
        let id = match input["tool_use_id"].as_str() {
            Some(id) => id.into(),
            None => file::name_for(arguments.to_string()),
        };
        let is_command = arguments["command"].is_string();
        // A command or a server's tool may write anywhere, whichever file it is given.
        let path = if is_command || name.starts_with("mcp") {
            None
        } else {
            first_text(arguments, &["/file_path", "/notebook_path", "/path"])
        };
        let is_background = arguments["run_in_background"] == true
            || arguments["is_background"] == true
            || arguments["mode"] == "async";
        Self {
            id,
            only_reads: READING_TOOLS.contains(&name),
            path: path.map(PathBuf::from),
            is_background_command: is_command && is_background,
        }
    }
}

impl Background {
    fn parse(tasks: &Value) -> Self {
        let mut background = Self::default();
        for task in tasks.as_array().into_iter().flatten() {
            if task["status"] != "running" && task["status"] != "pending" {
                continue;
            }
            if task["type"] == "subagent" || task["type"] == "workflow" {
                background.has_subagents = true;
            } else {
                background.has_commands = true;
            }
        }
        background
    }
}

/// When the last of the tools with these ids ended, as Claude Code's transcript has it.
pub fn end_of_tools(transcript: &Path, ids: &[&str]) -> Option<Timestamp> {
    let lines = BufReader::new(file::open(transcript).ok()?).lines();
    let mut pending = ids.to_vec();
    let mut end = None;
    for line in lines.map_while(Result::ok) {
        // A transcript can be very long, so few of its lines are parsed.
        if !pending.iter().any(|id| line.contains(id)) {
            continue;
        }
        let entry: Value = serde_json::from_str(&line).unwrap_or_default();
        let answered = first_text(&entry, &["/message/content/0/tool_use_id"]);
        // The result is logged again when it is sent to the model, so only its first entry counts.
        if let Some(id) = answered
            && pending.contains(&id)
            && let Some(time) = entry["timestamp"].as_str()
        {
            pending.retain(|other| *other != id);
            end = time.parse().ok();
        }
    }
    end
}

/// The string at the first of these JSON pointers that has one that is not empty.
fn first_text<'a>(input: &'a Value, pointers: &[&str]) -> Option<&'a str> {
    let texts = pointers
        .iter()
        .map(|pointer| input.pointer(pointer)?.as_str());
    texts.flatten().find(|text| !text.is_empty())
}

/// What a hook answers.
#[derive(Debug, PartialEq)]
pub enum Reply {
    /// The client goes on as it would without the hook.
    Nothing,
    /// The agent goes on for this `reason`. The person reads the `note`, which may be empty.
    SendBack { reason: String, note: String },
    /// The agent stops, and the person reads this.
    Tell(String),
}

impl Reply {
    /// The reply as a client expects it on standard output.
    pub fn json(&self, dialect: Dialect) -> Option<Value> {
        match (self, dialect) {
            // A reason goes to the agent's model, so it must hold no secret.
            (Self::SendBack { reason, .. }, Dialect::Cursor) => {
                Some(json!({"followup_message": mask(reason)}))
            }
            (Self::SendBack { reason, note }, Dialect::Claude) if !note.is_empty() => {
                Some(json!({"decision": "block", "reason": mask(reason), "systemMessage": note}))
            }
            (Self::SendBack { reason, .. }, _) => {
                Some(json!({"decision": "block", "reason": mask(reason)}))
            }
            // Cursor has no field for a message to the person.
            (_, Dialect::Cursor) => Some(json!({"continue": true})),
            (Self::Tell(message), Dialect::Copilot) => {
                Some(json!({"type": "progress", "message": message}))
            }
            (Self::Tell(message), _) => Some(json!({"systemMessage": message})),
            (Self::Nothing, _) => None,
        }
    }
}
