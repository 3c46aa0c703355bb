//! Our entries in a client's settings, and the skill beside them. All else in those files stays as
//! it was typed, comments included.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstArray, CstInputValue, CstNode, CstObject, CstRootNode};
use serde_json::{Value, json};

use super::command::{CALL, HookCommand, HookEvent};
use crate::clients::{self, Client, Dialect, Hooks};
use crate::error::{Context, Error, Result};
use crate::file;
use crate::git::Repo;
use crate::hooks::{edited_by_user, mentions};

const SKILL: &str = include_str!("../../../hooks/SKILL.md");
const BOM: &str = "\u{FEFF}";

/// A longer time limit is taken for a day, so that no arithmetic on it overflows.
const MAX_LIMIT_SECONDS: f64 = 86_400.0;

/// No client accepts looser JSON than this.
const JSON_WITH_COMMENTS: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

/// The file in which one client keeps its hooks.
pub struct Settings {
    path: PathBuf,
    client: &'static Client,
    hooks: &'static Hooks,
    has_bom: bool,
    root: CstRootNode,
}

/// An entry in the settings whose command calls git-agent.
struct HookEntry {
    /// The list that holds the entry.
    list: CstArray,
    node: CstNode,
    fields: Value,
    command: String,
}

impl Settings {
    /// Reads a client's settings in a checkout. A missing file counts as empty.
    pub fn read(checkout: &Path, client: &'static Client) -> Result<Self> {
        let hooks = hooks_of(client)?;
        let path = checkout.join(hooks.file);
        let text = file::if_present(file::read_to_string(&path))
            .map_err(|cause| unusable(hooks, cause))?
            .unwrap_or_default();
        let mut json = text.trim_start_matches(BOM);
        if json.trim().is_empty() {
            json = "{}\n";
        }
        let root = CstRootNode::parse(json, &JSON_WITH_COMMENTS)
            .map_err(|cause| unusable(hooks, cause))?;
        Ok(Self {
            path,
            client,
            hooks,
            has_bom: text.starts_with(BOM),
            root,
        })
    }

    /// The commands for the client's event `key` that call git-agent, as the file has them.
    pub fn installed_commands(&self, key: &str) -> Vec<String> {
        let entries = self.entries(key).into_iter();
        entries.map(|entry| entry.command).collect()
    }

    /// How long the client waits for the stop hook, if that is installed here.
    pub fn stop_limit(&self) -> Option<Duration> {
        let entry = self.entries(self.hooks.stop_event).pop()?;
        let Some(limit) = entry.fields[self.hooks.limit_key].as_f64() else {
            return Some(Duration::from_secs(self.hooks.default_seconds));
        };
        let seconds = (limit / self.hooks.limit_units as f64).clamp(0.0, MAX_LIMIT_SECONDS);
        Some(Duration::from_secs_f64(seconds))
    }

    fn command_key(&self) -> &'static str {
        if self.hooks.dialect == Dialect::Copilot {
            "bash"
        } else {
            "command"
        }
    }

    /// The object that has a list of hooks for each event.
    fn events(&self) -> Option<CstObject> {
        self.root.object_value()?.object_value("hooks")
    }

    fn list_for(&self, key: &str) -> Option<CstArray> {
        self.events()?.array_value(key)
    }

    fn entries(&self, key: &str) -> Vec<HookEntry> {
        let Some(outer) = self.list_for(key) else {
            return Vec::new();
        };
        // Some clients put their entries in groups, and others straight in the event's list.
        let mut lists: Vec<CstArray> = outer
            .elements()
            .into_iter()
            .filter_map(|group| group.as_object()?.array_value("hooks"))
            .collect();
        lists.push(outer);

        let mut entries = Vec::new();
        for list in lists {
            for node in list.elements() {
                let fields = node.to_serde_value().unwrap_or_default();
                let command = fields[self.command_key()].as_str().unwrap_or_default();
                if command.contains(CALL) {
                    entries.push(HookEntry {
                        list: list.clone(),
                        command: command.to_owned(),
                        node,
                        fields,
                    });
                }
            }
        }
        entries
    }

    /// Adds our hook for `event` under `key`. Returns `None` if the file has the wrong shape for it.
    fn add(&self, event: HookEvent, key: &str) -> Option<()> {
        let ours = HookCommand::new(self.client, event);
        let entries = self.entries(key);
        // Whatever the user has put around our call is theirs.
        if entries
            .iter()
            .any(|entry| ours.is_in(&entry.command) && !ours.is_outdated(&entry.command))
        {
            return Some(());
        }
        // An entry that is outdated, or was copied from another client's settings, keeps its time limit.
        if let Some(copied) = entries
            .iter()
            .find(|entry| HookCommand::all().any(|other| other.is_all_of(&entry.command)))
        {
            return self.set_command(copied, &ours.script);
        }

        let top = self.root.object_value_or_create()?;
        let mut entry = json!({
            "type": "command",
            self.command_key(): ours.script,
            self.hooks.limit_key: event.limit_seconds() * self.hooks.limit_units,
        });
        if self.hooks.dialect == Dialect::Claude {
            entry = json!({"hooks": [entry]});
        } else if top.get("version").is_none() {
            top.insert(0, "version", to_syntax(&1.into()));
        }
        top.object_value_or_create("hooks")?
            .array_value_or_create(key)?
            .append(to_syntax(&entry));
        Some(())
    }

    fn set_command(&self, entry: &HookEntry, command: &str) -> Option<()> {
        let field = entry.node.as_object()?.get(self.command_key())?;
        field.set_value(command.into());
        Some(())
    }

    /// Takes our hook under `key` out, and keeps what the user has added to its command.
    fn remove(&self, key: &str) -> Result<()> {
        for entry in self.entries(key) {
            let rest = HookCommand::all()
                .find_map(|ours| ours.remove_from(&entry.command))
                .ok_or_else(|| edited_by_user(&self.path, &entry.command))?;
            if rest.is_empty() {
                entry.remove();
                self.remove_if_empty(key);
            } else {
                self.set_command(&entry, &rest);
            }
        }
        Ok(())
    }

    /// Removes the list under `key` if it is empty, and then the object that held it likewise.
    fn remove_if_empty(&self, key: &str) -> Option<()> {
        let events = self.events()?;
        if is_empty(&self.list_for(key)?) {
            events.get(key)?.remove();
        }
        if is_empty(&events) {
            self.root.object_value()?.get("hooks")?.remove();
        }
        Some(())
    }

    /// Whether nothing is left but what we put in a new file.
    fn is_blank(&self) -> bool {
        let compact: String = self.root.to_string().split_whitespace().collect();
        compact == "{}" || compact == r#"{"version":1}"#
    }

    fn text(&self) -> String {
        let bom = if self.has_bom { BOM } else { "" };
        format!("{bom}{}", self.root)
    }
}

impl HookEntry {
    /// Removes the entry, and its group if that held nothing else.
    fn remove(self) {
        self.node.remove();
        let holder = self.list.parent().and_then(|field| field.parent());
        if let Some(group) = holder.and_then(|holder| holder.as_object())
            && group.parent().is_some_and(|parent| parent.is_array())
            && is_empty(&self.list)
        {
            group.remove();
        }
    }
}

/// The changes to clients' files. All are planned before any is made, so that one unusable file
/// leaves the others untouched.
pub struct Edits(Vec<Edit>);

#[derive(PartialEq)]
enum Edit {
    Write { path: PathBuf, text: String },
    Remove { path: PathBuf },
}

impl Edits {
    /// Plans the hooks and the skill for the clients with these names.
    pub fn to_install(repo: &Repo, names: &[String]) -> Result<Self> {
        let mut edits = Self(Vec::new());
        for name in names {
            let settings = Settings::read(repo.root(), clients::find(name)?)?;
            for (event, key) in HookEvent::all_of(settings.hooks) {
                settings.add(event, key).ok_or_else(|| {
                    unusable(
                        settings.hooks,
                        "it is no object whose `hooks` has a list for each event",
                    )
                })?;
            }
            edits.plan_write(repo, &settings.path, settings.text())?;
            // A skill that is there may have the team's own notes in it.
            let skill = skill_path(repo, settings.hooks);
            if !skill.exists() {
                edits.plan_write(repo, &skill, SKILL.into())?;
            }
        }
        Ok(edits)
    }

    /// Plans the removal of our hooks, and of each skill that is as we wrote it.
    pub fn to_uninstall(repo: &Repo) -> Result<Self> {
        let mut edits = Self(Vec::new());
        for client in clients::ALL.iter() {
            let Some(hooks) = &client.hooks else {
                continue;
            };
            let path = repo.root().join(hooks.file);
            if is_inside(repo, &path) && mentions(&path, CALL) {
                let settings = Settings::read(repo.root(), client)?;
                for (_, key) in HookEvent::all_of(hooks) {
                    settings.remove(key)?;
                }
                // Removing a symlink would leave our hooks in the file that it leads to.
                if settings.is_blank() && !path.is_symlink() {
                    edits.plan(Edit::Remove { path });
                } else {
                    edits.plan_write(repo, &path, settings.text())?;
                }
            }
            let skill = skill_path(repo, hooks);
            if is_inside(repo, &skill)
                && !skill.is_symlink()
                && file::read_to_string(&skill).is_ok_and(|text| text.lines().eq(SKILL.lines()))
            {
                edits.plan(Edit::Remove { path: skill });
            }
        }
        Ok(edits)
    }

    fn plan_write(&mut self, repo: &Repo, path: &Path, text: String) -> Result<()> {
        if !is_inside(repo, path) {
            return Err(
                Error::input(format!("{} leads out of the repository", path.display()))
                    .hint("replace the link with a copy, or leave that agent out"),
            );
        }
        let path = path.to_owned();
        self.plan(Edit::Write { path, text });
        Ok(())
    }

    fn plan(&mut self, edit: Edit) {
        // Several clients share one folder of skills.
        if !self.0.contains(&edit) {
            self.0.push(edit);
        }
    }

    /// Makes the changes, and returns the files that it wrote or removed.
    pub fn apply(self) -> Result<Vec<PathBuf>> {
        let mut changed = Vec::new();
        for edit in self.0 {
            match edit {
                Edit::Write { path, text } => {
                    file::rewrite(&path, text.as_bytes())
                        .context(format!("write {}", path.display()))?;
                    changed.push(path);
                }
                Edit::Remove { path } => {
                    remove_with_empty_folders(&path)?;
                    changed.push(path);
                }
            }
        }
        Ok(changed)
    }
}

fn hooks_of(client: &'static Client) -> Result<&'static Hooks> {
    client.hooks.as_ref().ok_or_else(|| {
        Error::input(format!("{} has no hook that can send it back", client.name)).hint(format!(
            "leave it out, and run it with `git agent task --agent {}`",
            client.name
        ))
    })
}

/// Converts a value for the syntax tree. Our entries hold no booleans and no nulls.
fn to_syntax(value: &Value) -> CstInputValue {
    match value {
        Value::Array(items) => CstInputValue::Array(items.iter().map(to_syntax).collect()),
        Value::Object(fields) => CstInputValue::Object(
            fields
                .iter()
                .map(|(key, value)| (key.clone(), to_syntax(value)))
                .collect(),
        ),
        Value::String(text) => text.into(),
        other => CstInputValue::Number(other.to_string()),
    }
}

/// Whether a list or an object holds nothing, not even a comment.
fn is_empty(container: &impl ToString) -> bool {
    let text = container.to_string();
    text.trim_matches(['[', ']', '{', '}']).trim().is_empty()
}

fn unusable(hooks: &Hooks, cause: impl std::fmt::Display) -> Error {
    Error::input(format!("cannot use {}: {cause}", hooks.file))
        .hint("mend that file: it is JSON, in UTF-8")
}

fn skill_path(repo: &Repo, hooks: &Hooks) -> PathBuf {
    repo.root().join(hooks.skills).join("git-agent/SKILL.md")
}

/// Whether `path` is really in the repository. A symlink may lead to settings that all of the
/// user's repositories share.
fn is_inside(repo: &Repo, path: &Path) -> bool {
    path.ancestors()
        .find(|place| place.symlink_metadata().is_ok())
        .and_then(|nearest| nearest.canonicalize().ok())
        .is_some_and(|real| repo.owns(&real))
}

fn remove_with_empty_folders(path: &Path) -> Result<()> {
    // Two clients' skill folders may be one, through a symlink.
    file::if_present(fs::remove_file(path)).context(format!("remove {}", path.display()))?;
    for folder in path.ancestors().skip(1) {
        if fs::remove_dir(folder).is_err() {
            break;
        }
    }
    Ok(())
}
