//! The shell commands by which a client's hooks call git-agent.

use serde_json::json;

use crate::clients::{self, Client};

/// The words that every one of these commands contains.
pub const CALL: &str = "git-agent hooks agent";

/// A moment at which a client runs one of our hooks.
#[derive(Clone, Copy)]
pub enum HookEvent {
    /// The user has sent a prompt.
    Prompt,
    /// The agent wants to end its turn.
    Stop,
}

impl HookEvent {
    pub const ALL: [Self; 2] = [Self::Prompt, Self::Stop];

    /// The time limit that a new entry gets.
    pub fn limit_seconds(self) -> u64 {
        match self {
            Self::Prompt => 10,
            Self::Stop => 600,
        }
    }
}

/// Our command for one client and one event.
pub struct HookCommand {
    /// The call itself, such as `git-agent hooks agent claude stop`.
    call: String,
    /// The call inside the shell code that `init` writes.
    pub script: String,
}

impl HookCommand {
    pub fn new(client: &Client, event: HookEvent) -> Self {
        let call = match event {
            HookEvent::Prompt => format!("{CALL} {} prompt", client.name),
            HookEvent::Stop => format!("{CALL} {} stop", client.name),
        };
        let attempt = format!("command -v git-agent >/dev/null && {call}");
        // Neither script may fail, since some clients take that for a block.
        let script = match event {
            HookEvent::Prompt => format!("{attempt} || true"),
            HookEvent::Stop => format!("{attempt} || {{ {}; }} || true", notice_of_absence()),
        };
        Self { call, script }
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
        for ours in [&self.script, &self.call] {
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
