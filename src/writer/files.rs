//! The tools that change files: edit, create, delete, move and revert. Each makes a new tree of an
//! old one.

use serde::Deserialize;
use serde_json::json;

use super::guard::Guard;
use crate::agent::{Browser, Observation, definition_name, plain_path};
use crate::code::{Source, edit};
use crate::error::{Error, Result};
use crate::git::{Entry, Oid};
use crate::model::Tool;
use crate::secrets;
use crate::workdir::Workdir;

/// Describes the file tools to the model.
pub fn tools() -> Vec<Tool> {
    let name = json!({"type": "string", "maxLength": 200});
    let text = json!({"type": "string"});
    vec![
        Tool::new(
            "edit",
            "Put `new` in the place of the exact text `old`, or of the whole function or class that is named \
             `definition`. With neither, add it to the file's end",
            json!({
                "path": name,
                "old?": text,
                "definition?": definition_name(),
                "new": text,
                "all?": {"type": "boolean"},
            }),
        ),
        Tool::new(
            "create",
            "Write a new file",
            json!({"path": name, "content": text}),
        ),
        Tool::new("delete", "Delete a file", json!({"path": name})),
        Tool::new(
            "move",
            "Move or rename a file",
            json!({"path": name, "to": name}),
        ),
        Tool::new(
            "revert",
            "Put a file back as it was before the task",
            json!({"path": name}),
        ),
    ]
}

/// The arguments of the `edit` tool.
#[derive(Deserialize)]
pub struct EditArguments {
    path: String,
    /// The name of the function or class to replace, or to look for `old` in.
    definition: Option<String>,
    /// The exact text to replace.
    old: Option<String>,
    new: String,
    /// Whether `old` is replaced wherever it stands.
    all: Option<bool>,
}

/// What a file tool has done: the new tree, and what is said about it.
pub struct Edited {
    pub tree: Oid,
    pub observation: Observation,
}

impl Edited {
    fn new(tree: Oid, line: String) -> Self {
        let text = "Done.".into();
        Self {
            tree,
            observation: Observation { line, text },
        }
    }
}

/// The files of the browser's tree, as the model may change them.
pub struct Files<'a> {
    pub workdir: &'a Workdir<'a>,
    pub browser: Browser<'a>,
    pub guard: Guard<'a>,
}

/// The file's `text` after an edit, or why the edit does not apply.
fn edited_text(path: &str, text: &str, arguments: &EditArguments) -> Result<String, String> {
    let new = &arguments.new;
    let all = arguments.all.unwrap_or_default();
    // The model has seen stand-ins where the file has secrets, and quotes those.
    let unmasked = arguments
        .old
        .as_deref()
        .map(|old| secrets::unmask(old, text));
    let old = unmasked.as_deref().filter(|old| !old.is_empty());
    let name = arguments
        .definition
        .as_deref()
        .filter(|name| !name.is_empty());
    let lines: Vec<_> = text.lines().collect();
    match (name.map(|name| edit::definition(path, &lines, name)), old) {
        (Some(found), None) => Ok(edit::replace_definition(&lines, &found?, new)),
        // Text that stands in several places is meant where the definition is.
        (Some(Ok(found)), Some(old)) => {
            edit::replace_within(&lines, found.lines.clone(), old, new, all)
                .map_err(|problem| format!("within {}, {problem}", found.name))
        }
        (_, Some(old)) => edit::replace_text(text, old, new, all),
        (None, None) => edit::append(path, text, new),
    }
}

impl Files<'_> {
    /// Replaces a text or a definition in a file, or adds to its end.
    pub fn edit(&self, arguments: &EditArguments) -> Result<Edited> {
        let path = self.writable(&arguments.path)?;
        let source = self.existing_source(path)?;
        let text = edited_text(path, source.text(), arguments).map_err(Error::input)?;
        let tree = self.write(path, &source, &text)?;
        let mut edited = Edited::new(tree, format!("edit {path}"));
        // The edit may be one file's share of a rename, so the model is shown where the name remains.
        let browser = Browser {
            tree,
            ..self.browser
        };
        if let Some(old) = &arguments.old
            && !arguments.new.contains(old)
            && let Some(places) = browser.places_of(old)?
        {
            edited.observation.text += &format!(" {places}");
        }
        Ok(edited)
    }

    /// Writes a new file, or the whole of a short one that exists.
    pub fn create(&self, path: &str, content: &str) -> Result<Edited> {
        let path = self.writable(path)?;
        let old = self.source(path)?.unwrap_or_else(Source::empty);
        // Most of a long file was never shown, and would be lost.
        if old.text().len() > self.browser.room {
            return Err(Error::input(format!(
                "{path} exists already. Change it with edit"
            )));
        }
        // Text is edited with plain line ends, and gets the file's own back when it is saved.
        let tree = self.write(path, &old, &content.replace("\r\n", "\n"))?;
        Ok(Edited::new(tree, format!("create {path}")))
    }

    /// Deletes a file or a link.
    pub fn delete(&self, path: &str) -> Result<Edited> {
        let path = plain_path(path);
        // Only writing could go through a link, so a link itself may be deleted or moved.
        self.guard.require_allowed(path)?;
        self.entry(path)?;
        let worktree = self.workdir.worktree();
        let tree = worktree.tree_with_entries(self.browser.tree, &[(path, None)])?;
        Ok(Edited::new(tree, format!("delete {path}")))
    }

    /// Moves a file or a link to a path that is free.
    pub fn rename(&self, path: &str, to: &str) -> Result<Edited> {
        let path = plain_path(path);
        self.guard.require_allowed(path)?;
        let entry = self.entry(path)?;
        let to = self.writable(to)?;
        if self.browser.repo.entry(self.browser.tree, to)?.is_some() {
            return Err(Error::input(format!("{to} exists already")));
        }
        let entries = [(path, None), (to, Some(entry))];
        let worktree = self.workdir.worktree();
        let tree = worktree.tree_with_entries(self.browser.tree, &entries)?;
        Ok(Edited::new(tree, format!("move {path} to {to}")))
    }

    /// Puts a file or a link back as the task's base has it, or removes one that the base lacks.
    pub fn revert(&self, path: &str) -> Result<Edited> {
        let path = plain_path(path);
        self.guard.require_allowed(path)?;
        let Browser { repo, tree, .. } = self.browser;
        let changes = repo.changes(self.workdir.base(), tree)?;
        let Some(change) = changes.iter().find(|change| change.path == path) else {
            return Err(Error::input(format!(
                "{path} is no file that the task has changed"
            )));
        };
        // Something else may have taken the place of a file that is gone, or of its folder.
        if change.after.is_none() {
            self.writable(path)?;
        }
        let worktree = self.workdir.worktree();
        let tree = worktree.tree_with_entries(tree, &[(path, change.before)])?;
        Ok(Edited::new(tree, format!("revert {path}")))
    }

    /// The model's `path` as git spells it, if a file may be written there.
    fn writable<'p>(&self, path: &'p str) -> Result<&'p str> {
        let path = plain_path(path);
        self.guard
            .require_writable(self.workdir, self.browser.tree, path)?;
        Ok(path)
    }

    /// The file or link at `path`, or an error for the model.
    fn entry(&self, path: &str) -> Result<Entry> {
        match self.browser.repo.entry(self.browser.tree, path)? {
            Some(entry) if entry.is_folder() || entry.is_submodule() => {
                Err(Error::input(format!("{path} is a folder")))
            }
            entry => entry.ok_or_else(|| self.browser.missing(path)),
        }
    }

    /// The text of the file at `path`, if there is one.
    fn source(&self, path: &str) -> Result<Option<Source>> {
        let Some(bytes) = self.workdir.read(self.browser.tree, path)? else {
            return Ok(None);
        };
        Ok(Some(Source::of_file(path, &bytes)?))
    }

    fn existing_source(&self, path: &str) -> Result<Source> {
        self.source(path)?.ok_or_else(|| self.browser.missing(path))
    }

    /// The tree with `text` in the place of `old`, saved as that was.
    fn write(&self, path: &str, old: &Source, text: &str) -> Result<Oid> {
        // The model writes back the stand-ins that it was shown, and the file must keep its
        // secrets.
        let text = &secrets::unmask(text, old.text());
        if let Some(stand_in) = secrets::added_stand_in(old.text(), text) {
            return Err(Error::input(format!(
                "{stand_in} stands for a secret, which may not go into {path}. Have the code read it from the environment"
            )));
        }
        edit::require_content(path, old.text(), text).map_err(Error::input)?;
        edit::require_syntax(path, old.text(), text).map_err(Error::input)?;
        let bytes = old.encode(text).map_err(Error::input)?;
        let before = self.browser.tree;
        let tree = self.workdir.tree_with(before, &[(path.into(), bytes)])?;
        if self.browser.repo.changes(before, tree)?.is_empty() {
            return Err(Error::input(format!("that leaves {path} as it is")));
        }
        Ok(tree)
    }

    /// The tree with `text` as the whole of an existing file.
    pub fn replace(&self, path: &str, text: &str) -> Result<Oid> {
        self.write(path, &self.existing_source(path)?, text)
    }
}
