//! Decides an agent's requests for permission: yes inside the worktree, and no outside.
//!
//! This goes by what the agent says that it will do. It guards against mistakes, and is no sandbox.

use std::fmt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use agent_client_protocol_schema::v1::ToolKind;

use super::tool_use::{ToolUse, shown};
use crate::error::{Context, Result};

/// What an agent is allowed.
pub struct Bounds {
    /// The worktree, without links in its path.
    worktree: PathBuf,
    allows_commands: bool,
}

/// Why a request is refused.
#[derive(Debug, PartialEq)]
pub enum Refusal {
    /// It touches this place, which is not among the worktree's files.
    Outside(PathBuf),
    /// It names no place, so it could reach anywhere.
    Unplaced,
    /// It is a command, and the agent may only edit.
    Command,
    /// The only yes on offer would cover later requests too.
    OnlyForGood,
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Outside(place) => write!(f, "{} is outside the worktree", shown(place)),
            Self::Unplaced => f.write_str("it is not known to stay inside the worktree"),
            Self::Command => {
                f.write_str("only commands that the agent's own settings allow may run")
            }
            Self::OnlyForGood => f.write_str("it could not be allowed just once"),
        }
    }
}

impl Bounds {
    pub fn new(worktree: &Path, allows_commands: bool) -> Result<Self> {
        Ok(Self {
            worktree: worktree.canonicalize().context("find the worktree")?,
            allows_commands,
        })
    }

    /// Why the agent may not do this, if it may not.
    pub fn refusal(&self, tool: &ToolUse) -> Option<Refusal> {
        let mut places = tool.places.clone();
        if tool.kind == ToolKind::Execute {
            if !self.allows_commands {
                return Some(Refusal::Command);
            }
            places.extend(places_in(tool.command()));
        }
        if let Some(place) = places.iter().find(|place| !self.holds(place)) {
            return Some(Refusal::Outside(place.clone()));
        }
        match tool.kind {
            // Without a place, these work in the session's folder or touch nothing.
            ToolKind::Execute | ToolKind::Search | ToolKind::Think | ToolKind::SwitchMode => None,
            ToolKind::Fetch => Some(Refusal::Unplaced),
            _ => places.is_empty().then_some(Refusal::Unplaced),
        }
    }

    /// Whether `place`, which need not exist yet, is in the worktree once its links are followed.
    fn holds(&self, place: &Path) -> bool {
        if place.starts_with("~") {
            return false;
        }
        let mut real = PathBuf::new();
        for part in self.worktree.join(place).components() {
            if part == Component::ParentDir {
                real.pop();
                continue;
            }
            real.push(part);
            if real.is_symlink() {
                // A link to nothing would have the file made wherever it points.
                let Ok(target) = real.canonicalize() else {
                    return false;
                };
                real = target;
            }
        }
        // The worktree's `.git` leads to the user's repository.
        real.strip_prefix(&self.worktree)
            .is_ok_and(|inner| !inner.iter().any(|name| name.eq_ignore_ascii_case(".git")))
    }
}

/// The words of a shell command that could lead out of the folder in which it runs.
fn places_in(command: &str) -> Vec<PathBuf> {
    let mut places = Vec::new();
    let is_separator = |c: char| c.is_whitespace() || ";&|<>()=`".contains(c);
    // Quoted text is one word, so that a path with a space in it stays whole.
    for quoted in shlex::split(command).unwrap_or_else(|| vec![command.into()]) {
        let words: Vec<_> = if quoted.starts_with('/') && !quoted.contains([';', '&', '|']) {
            vec![quoted.as_str()]
        } else {
            quoted.split(is_separator).collect()
        };
        for word in words {
            let place = PathBuf::from(word.replace("${HOME}", "~").replace("$HOME", "~"));
            if could_lead_out(&place) {
                places.push(place);
            }
        }
    }
    places
}

fn could_lead_out(word: &Path) -> bool {
    if word.is_relative() {
        return word.starts_with("~") || word.components().any(|it| it == Component::ParentDir);
    }
    // A pattern or a route, such as `/api/users`, starts with no folder of this machine.
    let top: PathBuf = word.components().take(2).collect();
    // Programs and devices are outside, and using them is what any command does.
    let is_program = word
        .metadata()
        .is_ok_and(|data| data.is_file() && data.permissions().mode() & 0o111 != 0);
    top.exists() && !is_program && !word.starts_with("/dev")
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use serde_json::{Value, json};

    use super::*;

    /// Whether the tool call with these fields is granted. `ROOT` stands for the worktree's parent.
    fn is_granted(fields: Value, allows_commands: bool) -> bool {
        let root = tempfile::tempdir().unwrap();
        let worktree = root.path().join("work tree");
        fs::create_dir_all(worktree.join("src")).unwrap();
        symlink(root.path(), worktree.join("up")).unwrap();
        symlink("src", worktree.join("lib")).unwrap();
        symlink(root.path().join("nothing"), worktree.join("dangling")).unwrap();
        let fields = fields.to_string();
        let fields = fields.replace("ROOT", &root.path().to_string_lossy());
        let mut tool = ToolUse::default();
        tool.update(serde_json::from_str(&fields).unwrap());
        let bounds = Bounds::new(&worktree, allows_commands).unwrap();
        bounds.refusal(&tool).is_none()
    }

    #[test]
    fn an_edit_is_granted_where_its_path_really_leads_into_the_worktree() {
        for (path, expected) in [
            ("ROOT/work tree/src/new/a.py", true),
            ("src/../a.py", true),
            ("lib/a.py", true),
            ("ROOT/work tree 2/a.py", false),
            ("ROOT/work tree/../a.py", false),
            ("new/../../a.py", false),
            ("up/a.py", false),
            ("dangling", false),
            (".git", false),
            ("~/.profile", false),
        ] {
            for fields in [
                json!({"kind": "edit", "locations": [{"path": "a.py"}, {"path": path}]}),
                json!({"kind": "edit", "content": [{"type": "diff", "path": path, "newText": ""}]}),
                json!({"kind": "edit", "rawInput": {"file_path": path}}),
            ] {
                assert_eq!(is_granted(fields.clone(), true), expected, "{fields}");
            }
        }
    }

    #[test]
    fn a_command_is_granted_unless_it_names_a_place_outside() {
        for (command, expected) in [
            ("/bin/sh -c 'pytest src' 2>/dev/null", true),
            ("cd 'ROOT/work tree/src' && git diff main..HEAD~1", true),
            ("grep -r /api/users .", true),
            ("cat ../notes", false),
            ("echo a >ROOT/notes", false),
            ("sh -c 'cd ROOT; ls'", false),
            ("cp a.py \"$HOME/a.py\"", false),
            ("git --git-dir=ROOT/other status", false),
        ] {
            let fields = json!({"kind": "execute", "rawInput": {"command": command}});
            assert_eq!(is_granted(fields.clone(), true), expected, "{command}");
            assert!(!is_granted(fields, false), "{command}");
        }
        let elsewhere = json!({"kind": "execute", "rawInput": {"command": "ls", "cwd": "ROOT"}});
        assert!(!is_granted(elsewhere, true));
    }

    #[test]
    fn what_could_reach_anywhere_is_refused() {
        for kind in ["edit", "delete", "read", "fetch", "other"] {
            assert!(!is_granted(json!({"kind": kind}), true), "{kind}");
        }
        assert!(is_granted(json!({"kind": "search"}), true));
    }
}
