//! The tools that change files: edit, create, delete and move. Each makes a new tree of an old one.

use serde::Deserialize;
use serde_json::json;

use super::guard::Guard;
use crate::agent::{Browser, Observation, arguments, definition_name, plain_path};
use crate::code::{Source, edit};
use crate::error::{Error, Result};
use crate::git::{Entry, Oid};
use crate::model::{Tool, ToolCall};
use crate::secrets;
use crate::verify::Verifier;

pub fn tools() -> Vec<Tool> {
    let (name, text) = (
        json!({"type": "string", "maxLength": 200}),
        json!({"type": "string"}),
    );
    vec![
        Tool::new(
            "edit",
            "Put `new` in the place of the exact text `old`, or of the whole function or class that is named \
             `definition`. With neither, add it to the file's end",
            json!({"path": name, "old?": text, "definition?": definition_name(), "new": text, "all?": {"type": "boolean"}}),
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
    ]
}

#[derive(Deserialize)]
struct Place {
    path: String,
}

#[derive(Deserialize)]
struct Edit {
    definition: Option<String>,
    old: Option<String>,
    new: String,
    all: Option<bool>,
}

#[derive(Deserialize)]
struct Create {
    content: String,
}

#[derive(Deserialize)]
struct Move {
    to: String,
}

pub struct Files<'a> {
    pub verifier: &'a Verifier<'a>,
    pub browser: Browser<'a>,
    pub guard: Guard<'a>,
}

impl Files<'_> {
    /// The new tree, and what came of the call.
    pub fn call(&self, call: &ToolCall) -> Result<(Oid, Observation)> {
        let (tree, line) = self.apply(call)?;
        // One file's share of a rename.
        let old = arguments::<Edit>(call)
            .ok()
            .and_then(|edit| edit.old.filter(|old| !edit.new.contains(old)));
        let left = old
            .map(|name| {
                Browser {
                    tree,
                    ..self.browser
                }
                .places_of(&name)
            })
            .transpose()?
            .flatten();
        let text = left.map_or("Done.".into(), |places| format!("Done. {places}"));
        Ok((tree, Observation { line, text }))
    }

    fn apply(&self, call: &ToolCall) -> Result<(Oid, String)> {
        let Place { path } = arguments(call)?;
        let (path, tree, worktree) = (
            plain_path(&path),
            self.browser.tree,
            self.verifier.worktree(),
        );
        // Only writing could go through a link.
        match call.name.as_str() {
            "edit" | "create" => self.guard.require_writable(self.verifier, tree, path)?,
            _ => self.guard.require_allowed(path)?,
        }
        let line = format!("{} {path}", call.name);
        match call.name.as_str() {
            "edit" => Ok((self.edit(path, arguments(call)?)?, line)),
            "create" => Ok((
                self.create(path, &arguments::<Create>(call)?.content)?,
                line,
            )),
            "delete" => Ok((
                self.entry(path)
                    .and_then(|_| worktree.tree_with_entries(tree, &[(path, None)]))?,
                line,
            )),
            _ => {
                let Move { to } = arguments(call)?;
                let (entry, to) = (self.entry(path)?, plain_path(&to));
                self.guard.require_writable(self.verifier, tree, to)?;
                if self.entry(to).is_ok() {
                    return Err(Error::input(format!("{to} exists already")));
                }
                Ok((
                    worktree.tree_with_entries(tree, &[(path, None), (to, Some(entry))])?,
                    format!("{line} to {to}"),
                ))
            }
        }
    }

    fn entry(&self, path: &str) -> Result<Entry> {
        match self.browser.repo.entry(self.browser.tree, path)? {
            Some(entry) if entry.is_folder() || entry.is_submodule() => {
                Err(Error::input(format!("{path} is a folder")))
            }
            entry => entry.ok_or_else(|| self.browser.missing(path)),
        }
    }

    fn source(&self, path: &str) -> Result<Option<Source>> {
        self.verifier
            .read(self.browser.tree, path)?
            .map(|bytes| Source::of_file(path, &bytes))
            .transpose()
    }

    fn edit(
        &self,
        path: &str,
        Edit {
            definition,
            old,
            new,
            all,
        }: Edit,
    ) -> Result<Oid> {
        let source = self
            .source(path)?
            .ok_or_else(|| self.browser.missing(path))?;
        let (text, all) = (source.text(), all.unwrap_or_default());
        let old = old.map(|old| secrets::unmask(&old, text));
        let lines: Vec<_> = text.lines().collect();
        let definition = definition
            .filter(|name| !name.is_empty())
            .map(|name| edit::definition(path, &lines, &name));
        let edited = match (definition, old.filter(|old| !old.is_empty())) {
            (Some(found), None) => {
                found.map(|found| edit::replace_definition(&lines, &found, &new))
            }
            // Text that stands in several places is meant where the definition is.
            (Some(Ok(found)), Some(old)) => {
                edit::replace_within(&lines, found.lines.clone(), &old, &new, all)
                    .map_err(|problem| format!("within {}, {problem}", found.name))
            }
            (_, Some(old)) => edit::replace_text(text, &old, &new, all),
            (None, None) => edit::append(path, text, &new),
        };
        self.write(path, &source, &edited.map_err(Error::input)?)
    }

    fn create(&self, path: &str, content: &str) -> Result<Oid> {
        let old = self.source(path)?;
        // Most of a long file was never shown, and would be lost.
        if old
            .as_ref()
            .is_some_and(|old| old.text().len() > self.browser.room)
        {
            return Err(Error::input(format!(
                "{path} exists already. Change it with edit"
            )));
        }
        self.write(
            path,
            &old.unwrap_or_else(Source::empty),
            &content.replace("\r\n", "\n"),
        )
    }

    /// The tree with `text` in the place of `old`, saved as that was.
    fn write(&self, path: &str, old: &Source, text: &str) -> Result<Oid> {
        let text = &secrets::unmask(text, old.text());
        if let Some(stand_in) = secrets::added_stand_in(old.text(), text) {
            return Err(Error::input(format!(
                "{stand_in} stands for a secret, which may not go into {path}. Have the code read it from the environment"
            )));
        }
        edit::require_content(path, old.text(), text).map_err(Error::input)?;
        edit::require_syntax(path, old.text(), text).map_err(Error::input)?;
        let tree = self.verifier.tree_with(
            self.browser.tree,
            &[(path.into(), old.encode(text).map_err(Error::input)?)],
        )?;
        if self
            .browser
            .repo
            .changes(self.browser.tree, tree)?
            .is_empty()
        {
            return Err(Error::input(format!("that leaves {path} as it is")));
        }
        Ok(tree)
    }

    /// The tree with `text` as the whole of an existing file.
    pub fn replace(&self, path: &str, text: &str) -> Result<Oid> {
        self.write(
            path,
            &self
                .source(path)?
                .ok_or_else(|| self.browser.missing(path))?,
            text,
        )
    }
}
