//! Decides which conversations may have changed a file since the last snapshot.

use std::collections::BTreeMap;
use std::path::Path;

use super::conversation::{Conversation, RunningTool};

/// The sessions that answer for a change to `path`. There are none if a person has made it, and
/// several if the clients' events cannot tell them apart.
pub fn of<'a>(conversations: &'a BTreeMap<String, Conversation>, path: &str) -> Vec<&'a str> {
    let mut writers = Vec::new();
    for (session, conversation) in conversations {
        for tool in conversation
            .tools
            .iter()
            .filter(|tool| may_write(tool, path))
        {
            writers.push((session.as_str(), tool));
        }
    }
    let latest_start = writers.iter().map(|(_, tool)| tool.started).max();
    // A tool that names the file, or that has come and gone while the others ran, is the likely one.
    for &(session, tool) in &writers {
        if tool.is_ending && (tool.path.is_some() || Some(tool.started) == latest_start) {
            return vec![session];
        }
    }
    if !writers.is_empty() {
        return writers.into_iter().map(|(session, _)| session).collect();
    }
    conversations
        .iter()
        .filter(|(_, conversation)| may_write_unseen(conversation))
        .map(|(session, _)| session.as_str())
        .collect()
}

fn may_write(tool: &RunningTool, path: &str) -> bool {
    let named = tool.path.as_ref();
    named.is_none_or(|named| Path::new(path).starts_with(named))
}

/// Whether the agent can change a file without a tool hook being called.
fn may_write_unseen(conversation: &Conversation) -> bool {
    conversation.is_working
        && !conversation.is_planning
        && (!conversation.reports_tools || conversation.background.has_commands)
}
