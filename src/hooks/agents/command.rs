//! The shell commands by which a client's hooks call git-agent.

use serde_json::json;

use crate::clients::{self, Client, Hooks};

/// The words that every one of these commands contains.
pub const CALL: &str = "git-agent hooks agent";

/// A moment at which a client runs one of our hooks.
#[derive(Clone, Copy, PartialEq)]
pub enum HookEvent {
    /// The user has sent a prompt.
    Prompt,
    /// One of the agent's tools is about to run.
    BeforeTool,
    /// One of the agent's tools has run.
    AfterTool,
    /// The agent wants to end its turn.
    Stop,
}

impl HookEvent {
    const ALL: [Self; 4] = [Self::Prompt, Self::BeforeTool, Self::AfterTool, Self::Stop];

    /// Each event that a client gets a hook for, under each name that the client has for it.
    pub fn all_of(hooks: &Hooks) -> Vec<(Self, &'static str)> {
        let mut events = vec![(Self::Prompt, hooks.prompt_event)];
        for name in hooks.before_tool_events {
            events.push((Self::BeforeTool, name));
        }
        for name in hooks.after_tool_events {
            events.push((Self::AfterTool, name));
        }
        events.push((Self::Stop, hooks.stop_event));
        events
    }

    /// Whether the agent's work goes unchecked without this hook.
    pub fn is_required(self) -> bool {
        matches!(self, Self::Prompt | Self::Stop)
    }

    /// The time limit that a new entry gets.
    pub fn limit_seconds(self) -> u64 {
        match self {
            Self::Prompt => 10,
            Self::BeforeTool | Self::AfterTool => 60,
            Self::Stop => 600,
        }
    }

    /// The word for it on our command line.
    fn argument(self) -> &'static str {
        match self {
            Self::Prompt => "prompt",
            Self::BeforeTool => "before-tool",
            Self::AfterTool => "after-tool",
            Self::Stop => "stop",
        }
    }
}

/// Our command for one client and one event.
pub struct HookCommand {
    /// The call itself, such as `git-agent hooks agent claude stop`.
    call: String,
    /// The call inside shell code that never fails, since some clients take a failure for a block.
    guarded: String,
    /// That code as one command, which is what `init` writes. Cursor appends a here-document, and
    /// without the braces only the last word would get it.
    pub script: String,
}

impl HookCommand {
    pub fn new(client: &Client, event: HookEvent) -> Self {
        let call = format!("{CALL} {} {}", client.name, event.argument());
        let attempt = format!("command -v git-agent >/dev/null && {call}");
        let guarded = match event {
            HookEvent::Stop => format!("{attempt} || {{ {}; }} || true", notice_of_absence()),
            _ => format!("{attempt} || true"),
        };
        Self {
            call,
            script: format!("{{ {guarded}; }}"),
            guarded,
        }
    }

    /// Whether `command` is our shell code and nothing else, with or without its braces.
    pub fn is_all_of(&self, command: &str) -> bool {
        command == self.script || command == self.guarded
    }

    /// Whether `command` is our shell code without its braces, which `init` then adds.
    pub fn is_outdated(&self, command: &str) -> bool {
        command == self.guarded
    }

    /// Whether a here-document that is appended to `command` would reach our call.
    pub fn is_last_in(&self, command: &str) -> bool {
        let command = command.trim_end();
        command.ends_with(&self.call) || command.ends_with("; }")
    }

    /// Our commands for every client and event.
    pub fn all() -> impl Iterator<Item = Self> {
        clients::ALL
            .iter()
            .flat_map(|client| HookEvent::ALL.map(|event| Self::new(client, event)))
    }

    /// Whether `command` makes this call, whatever else it does.
    pub fn is_in(&self, command: &str) -> bool {
        command.contains(&self.call)
    }

    /// What is left of `command` without ours. Returns `None` unless ours is all of it, or is
    /// joined to its start or its end by `&&` or `;`.
    pub fn remove_from(&self, command: &str) -> Option<String> {
        let command = command.trim();
        for ours in [&self.script, &self.guarded, &self.call] {
            if command == ours {
                return Some(String::new());
            }
            for joint in ["&&", ";"] {
                let before = command
                    .strip_suffix(ours.as_str())
                    .and_then(|rest| rest.trim_end().strip_suffix(joint));
                let after = command
                    .strip_prefix(ours.as_str())
                    .and_then(|rest| rest.trim_start().strip_prefix(joint));
                if let Some(rest) = before.or(after) {
                    return Some(rest.trim().to_owned());
                }
            }
        }
        None
    }
}

/// Shell code that says, once in each clone, that git-agent is missing.
fn notice_of_absence() -> String {
    let notice = json!({
        "systemMessage": "This repository checks the work of agents with git-agent. \
                          It is missing or too old here, so nothing is checked."
    });
    // `mkdir` succeeds only the first time.
    let once = r#"mkdir "$(git rev-parse --git-common-dir)/git-agent-missed""#;
    format!("{once} 2>/dev/null && echo '{notice}'")
}
