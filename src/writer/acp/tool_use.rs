//! One use of a tool by an agent, put together from the reports about it.

use std::path::{Path, PathBuf};

use agent_client_protocol_schema::v1::{self as acp, ToolCallStatus, ToolKind};
use serde_json::Value;

use super::recordable;
use crate::event::Events;
use crate::{secrets, text};

/// The most characters of a step's line.
pub const LINE_LENGTH: usize = 120;

/// What is known about a tool call.
#[derive(Default)]
pub struct ToolUse {
    pub kind: ToolKind,
    pub status: ToolCallStatus,
    title: String,
    /// Every file and folder that it has been said to touch.
    pub places: Vec<PathBuf>,
    /// The shell command that it runs.
    command: Option<String>,
    pub is_refused: bool,
    /// Whether the user has seen it as a step.
    is_shown: bool,
}

impl ToolUse {
    /// Takes in a report. Agents send the details bit by bit, and leave out what they have sent.
    pub fn update(&mut self, fields: acp::ToolCallUpdateFields) {
        // A later report may be vaguer than the first.
        if let Some(kind) = fields.kind
            && kind != ToolKind::Other
        {
            self.kind = kind;
        }
        self.status = fields.status.unwrap_or(self.status);
        if let Some(title) = fields.title {
            self.title = title;
        }
        for location in fields.locations.into_iter().flatten() {
            self.add_place(location.path);
        }
        for content in fields.content.into_iter().flatten() {
            if let acp::ToolCallContent::Diff(diff) = content {
                self.add_place(diff.path);
            }
        }
        if let Some(Value::Object(arguments)) = fields.raw_input {
            for (name, value) in &arguments {
                self.add_argument(&name.to_lowercase(), value);
            }
        }
    }

    /// Takes in one of the tool's own arguments. The protocol does not name them, but agents agree
    /// on these, and some give a place nowhere else.
    fn add_argument(&mut self, name: &str, value: &Value) {
        let is_place = name.ends_with("path") || name.ends_with("dir") || name == "cwd";
        match value {
            Value::String(path) if is_place && !path.is_empty() => self.add_place(path.into()),
            Value::String(command) if name == "command" => self.command = Some(command.clone()),
            Value::Array(words) if name == "command" => {
                let words: Vec<_> = words.iter().filter_map(Value::as_str).collect();
                self.command = Some(words.join(" "));
            }
            _ => {}
        }
    }

    fn add_place(&mut self, place: PathBuf) {
        if !self.places.contains(&place) {
            self.places.push(place);
        }
    }

    /// The shell command, which some agents give only as the title.
    pub fn command(&self) -> &str {
        self.command.as_deref().unwrap_or(&self.title)
    }

    /// Whether enough is known to show it as a step.
    pub fn is_under_way(&self) -> bool {
        self.status != ToolCallStatus::Pending || self.command.is_some()
    }

    pub fn has_ended(&self) -> bool {
        self.is_refused
            || matches!(
                self.status,
                ToolCallStatus::Completed | ToolCallStatus::Failed
            )
    }

    /// Shows it as a step, unless that has been done.
    pub fn show(&mut self, events: &Events) {
        if !self.is_shown {
            self.is_shown = true;
            events.step(self.line());
        }
    }

    /// The step in the words of our own model's, such as `edit calc.py`.
    pub fn line(&self) -> String {
        let verb = match self.kind {
            ToolKind::Execute => {
                return recordable(&format!("run {}", self.command()), LINE_LENGTH);
            }
            ToolKind::Read => "read",
            ToolKind::Edit => "edit",
            ToolKind::Delete => "delete",
            ToolKind::Move => "move",
            _ if self.title.is_empty() => return "use a tool".into(),
            _ => return recordable(&self.title, LINE_LENGTH),
        };
        // The title of an edit may quote the file, cut short where a secret is no longer recognised.
        let mut paths: Vec<_> = self.places.iter().map(|place| shown(place)).collect();
        paths.dedup();
        if paths.is_empty() {
            return format!("{verb} a file");
        }
        recordable(&format!("{verb} {}", text::some_of(&paths)), LINE_LENGTH)
    }

    /// The step as it is recorded, with its end where that was not good.
    pub fn recorded_line(&self) -> String {
        let line = self.line();
        if self.is_refused {
            format!("{line}: refused")
        } else if self.status == ToolCallStatus::Failed {
            format!("{line}: failed")
        } else {
            line
        }
    }
}

/// A path from the worktree's root, or without this machine's folders if it is elsewhere.
pub fn shown(place: &Path) -> String {
    let path = secrets::clean(&place.to_string_lossy());
    path.strip_prefix("./").unwrap_or(&path).into()
}

/// The first report about a tool call, in the form of the later ones.
pub fn as_update(call: acp::ToolCall) -> acp::ToolCallUpdate {
    let mut fields = acp::ToolCallUpdateFields::default();
    fields.kind = Some(call.kind);
    fields.status = Some(call.status);
    fields.title = Some(call.title);
    fields.content = Some(call.content);
    fields.locations = Some(call.locations);
    fields.raw_input = call.raw_input;
    acp::ToolCallUpdate::new(call.tool_call_id, fields)
}
