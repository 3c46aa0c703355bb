//! The pipeline with a scripted model, in real repositories.

mod candidates;
mod criteria;
mod endings;
mod looking_back;
mod named_files;
mod places;
mod reviews;
mod rounds;
mod side_by_side;
mod tools;
mod writers;

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use super::*;
use crate::audit::Subject;
use crate::config;
use crate::error::Result;
use crate::event::Events;
use crate::git::Repo;
use crate::ledger::Options;
use crate::model::scripted::{CUT_OFF, Scripted};
use crate::record::{Code, StopReason, Trigger};
use crate::report::Summary;
use crate::workspace::{Machine, Workspace};

const SLUG: &str = "def slugify(text):\n    return text\n";
const GOOD: &str = "def slugify(text):\n    return text.strip()";
const BAD: &str = "def slugify(text):\n    return None";
const POLICY: &str = "checks: {test: 'grep strip slug.py || { echo no strip here; false; }'}";

struct Fixture {
    workspace: Workspace,
    _folder: tempfile::TempDir,
}

/// One line of a reply.
fn call(name: &str, arguments: Value) -> String {
    format!("{}\n", json!({"name": name, "arguments": arguments}))
}

fn intent_for(files: &[&str]) -> String {
    let fields = json!({
        "understanding": "Slugs lose their padding.", "assumptions": ["None"],
        "success_criteria": ["a padded slug comes back bare"], "files": files,
    });
    call("intent", fields)
}

fn intent() -> String {
    intent_for(&["slug.py"])
}

fn finish() -> String {
    call(
        "finish",
        json!({"outcome": "done", "message": "Trim slugs"}),
    )
}

fn edit(code: &str) -> String {
    call(
        "edit",
        json!({"path": "slug.py", "definition": "slugify", "new": code}),
    )
}

fn create(path: &str, content: &str) -> String {
    call("create", json!({"path": path, "content": content}))
}

/// A reply that edits, and finishes.
fn writes(code: &str) -> String {
    edit(code) + &finish()
}

fn review(result: &str) -> String {
    json!({"notes": "Noted.", "review_result": result, "next_step": "Go on.", "recommend_continue": result != "on_course"}).to_string()
}

impl Fixture {
    fn new(files: &[(&str, &[u8])]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap().join("repo");
        for (path, bytes) in [
            &[
                ("slug.py", SLUG.as_bytes()),
                (config::PATH, POLICY.as_bytes()),
            ],
            files,
        ]
        .concat()
        {
            fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
            fs::write(root.join(path), bytes).unwrap();
        }
        fs::set_permissions(root.join("slug.py"), fs::Permissions::from_mode(0o755)).unwrap();
        std::os::unix::fs::symlink(folder.path(), root.join("outside")).unwrap();
        let config = [
            ("user.name", "Ada"),
            ("user.email", "ada@example.com"),
            ("commit.gpgSign", "false"),
            ("core.hooksPath", "/dev/null"),
            ("core.autocrlf", "false"),
            ("agent.model", "qwen3-4b"),
        ];
        Repo::create(&root, &config, "Start").unwrap();
        let machine = Machine {
            cache: folder.path().join("cache"),
            data: folder.path().join("data"),
            ..crate::cli::environment::machine(Events::silent())
        };
        Self {
            workspace: Workspace::open(&root, machine).unwrap(),
            _folder: folder,
        }
    }

    fn script(&mut self, replies: &[&str]) -> Scripted {
        self.workspace
            .machine
            .scripted
            .insert(Scripted::new(replies))
            .clone()
    }

    fn propose(&self, text: &str) -> Result<Proposal<'_>> {
        Proposal::new(
            &self.workspace,
            TaskRequest {
                text: text.into(),
                id: Some("t".into()),
                ..TaskRequest::default()
            },
        )
    }

    fn task(&mut self, text: &str, replies: &[&str]) -> (Summary, Vec<String>) {
        let model = self.script(replies);
        (
            self.propose(text).unwrap().start().unwrap(),
            model.prompts(),
        )
    }

    fn subject(&self) -> Subject {
        Subject::find(&self.workspace.repo, Some("t"), None).unwrap()
    }

    fn committed(&self, path: &str) -> Vec<u8> {
        self.workspace
            .repo
            .read(self.subject().tip, path)
            .unwrap()
            .unwrap()
    }
}

fn codes(task: &Summary) -> Vec<Code> {
    task.gate
        .blockers()
        .iter()
        .map(|blocker| blocker.code())
        .collect()
}

fn steps(task: &Summary) -> &[String] {
    &task.evidence.as_ref().unwrap().steps
}
