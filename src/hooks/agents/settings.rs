//! Our entries in a client's settings, and the skill beside them. All else in those files stays as
//! it was typed, comments included.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstArray, CstInputValue, CstNode, CstObject, CstRootNode};
use serde_json::{Value, json};

use crate::clients::{self, Client, Dialect, Hooks};
use crate::error::{Context, Error, Result};
use crate::git::Repo;

const SKILL: &str = include_str!("../../../hooks/SKILL.md");
const CALL: &str = "git-agent hooks agent";
const PROMPT_SECONDS: u64 = 10;
const STOP_SECONDS: u64 = 600;
const BOM: &str = "\u{FEFF}";
/// No client reads more than this.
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

/// Neither may fail, since some clients take that for a block. Without git-agent, the stop hook
/// says so once in each clone.
pub fn commands(client: &Client) -> [String; 2] {
    let call = |event| {
        format!(
            "command -v git-agent >/dev/null && {CALL} {} {event}",
            client.name
        )
    };
    let notice = json!({"systemMessage": "This repository checks the work of agents with git-agent. It is missing or too old here, so nothing is checked."});
    let once = r#"mkdir "$(git rev-parse --git-common-dir)/git-agent-missed""#;
    [
        format!("{} || true", call("prompt")),
        format!(
            "{} || {{ {once} 2>/dev/null && echo '{notice}'; }} || true",
            call("stop")
        ),
    ]
}

fn hooks_of(client: &'static Client) -> Result<&'static Hooks> {
    client.hooks.as_ref().ok_or_else(|| {
        Error::input(format!("{} has no hook that can send it back", client.name)).hint(format!(
            "leave it out, and run it with `git agent task --agent {}`",
            client.name
        ))
    })
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(fields) => CstInputValue::Object(
            fields
                .iter()
                .map(|(key, value)| (key.clone(), input(value)))
                .collect(),
        ),
        Value::String(text) => text.into(),
        other => CstInputValue::Number(other.to_string()),
    }
}

/// One client's hooks file.
pub struct Settings {
    path: PathBuf,
    hooks: &'static Hooks,
    /// Empty where there is no file.
    text: String,
    root: CstRootNode,
}

impl Settings {
    pub fn read(checkout: &Path, client: &'static Client) -> Result<Self> {
        let hooks = hooks_of(client)?;
        let path = checkout.join(hooks.file);
        let text = match fs::read_to_string(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
            read => read.map_err(|cause| unusable(hooks, cause))?,
        };
        let json = Some(text.trim_start_matches(BOM)).filter(|json| !json.trim().is_empty());
        let root = CstRootNode::parse(json.unwrap_or("{}\n"), &JSON_WITH_COMMENTS);
        Ok(Self {
            path,
            hooks,
            root: root.map_err(|cause| unusable(hooks, cause))?,
            text,
        })
    }

    fn command_key(&self) -> &'static str {
        if self.hooks.dialect == Dialect::Copilot {
            "bash"
        } else {
            "command"
        }
    }

    fn events(&self) -> Option<CstObject> {
        self.root.object_value()?.object_value("hooks")
    }

    /// Ours for an event, each with the list that holds it.
    fn entries(&self, event: &str) -> Vec<(CstArray, CstNode, Value)> {
        let Some(list) = self.events().and_then(|events| events.array_value(event)) else {
            return Vec::new();
        };
        let groups = list
            .elements()
            .into_iter()
            .filter_map(|group| group.as_object()?.array_value("hooks"));
        let is_ours = |value: &Value| {
            value[self.command_key()]
                .as_str()
                .is_some_and(|own| own.contains(CALL))
        };
        let mut found = Vec::new();
        for list in groups.chain([list.clone()]) {
            for node in list.elements() {
                found.extend(
                    node.to_serde_value()
                        .filter(is_ours)
                        .map(|value| (list.clone(), node, value)),
                );
            }
        }
        found
    }

    /// Those of the prompt hook and of the stop hook.
    pub fn installed_commands(&self) -> [Option<String>; 2] {
        let command = |event| {
            Some(
                self.entries(event).pop()?.2[self.command_key()]
                    .as_str()?
                    .to_owned(),
            )
        };
        [self.hooks.prompt_event, self.hooks.stop_event].map(command)
    }

    /// How long the client waits for the stop hook, if that is installed here.
    pub fn stop_limit(&self) -> Option<Duration> {
        let ((key, per_second), (.., entry)) =
            (self.hooks.limit, self.entries(self.hooks.stop_event).pop()?);
        let stated = entry[key]
            .as_f64()
            .map(|limit| (limit / per_second as f64).clamp(0.0, 86_400.0));
        Some(stated.map_or(
            Duration::from_secs(self.hooks.usual_seconds),
            Duration::from_secs_f64,
        ))
    }

    /// An entry that is there keeps its time limit.
    fn add(&self, event: &str, command: &str, seconds: u64) -> Option<()> {
        if let Some((_, entry, value)) = self.entries(event).pop() {
            let key = self.command_key();
            return (value[key] == command).then_some(()).or_else(|| {
                entry
                    .as_object()?
                    .get(key)
                    .map(|field| field.set_value(command.into()))
            });
        }
        let (top, (key, per_second)) = (self.root.object_value_or_create()?, self.hooks.limit);
        let mut entry =
            json!({"type": "command", self.command_key(): command, key: seconds * per_second});
        if self.hooks.dialect == Dialect::Claude {
            entry = json!({"hooks": [entry]});
        } else if top.get("version").is_none() {
            top.insert(0, "version", input(&1.into()));
        }
        top.object_value_or_create("hooks")?
            .array_value_or_create(event)?
            .append(input(&entry));
        Some(())
    }

    /// With whatever held nothing else.
    fn remove(&self, event: &str) -> Option<()> {
        let entries = Some(self.entries(event)).filter(|entries| !entries.is_empty())?;
        for (list, entry, _) in entries {
            entry.remove();
            let group = list.parent().and_then(|field| field.parent()?.as_object());
            if let Some(group) =
                group.filter(|group| group.parent().is_some_and(|holder| holder.is_array()))
                && is_bare(&list)
            {
                group.remove();
            }
        }
        let events = self.events()?;
        is_bare(&events.array_value(event)?)
            .then_some(events.get(event)?)?
            .remove();
        is_bare(&events)
            .then_some(self.root.object_value()?.get("hooks")?)?
            .remove();
        Some(())
    }

    fn edited(&self) -> String {
        format!(
            "{}{}",
            if self.text.starts_with(BOM) { BOM } else { "" },
            self.root
        )
    }
}

/// Whether a list or an object holds nothing, not even a comment.
fn is_bare(container: &impl ToString) -> bool {
    container
        .to_string()
        .trim_matches(['[', ']', '{', '}'])
        .trim()
        .is_empty()
}

fn unusable(hooks: &Hooks, cause: impl std::fmt::Display) -> Error {
    Error::input(format!("cannot use {}: {cause}", hooks.file))
        .hint("mend that file: it is JSON, in UTF-8")
}

fn skill_path(repo: &Repo, hooks: &Hooks) -> PathBuf {
    repo.root().join(hooks.skills).join("git-agent/SKILL.md")
}

/// A link may lead to settings that all of the user's repositories share.
fn is_own(repo: &Repo, path: &Path) -> bool {
    let nearest = path
        .ancestors()
        .find(|place| place.symlink_metadata().is_ok());
    nearest
        .and_then(|place| place.canonicalize().ok())
        .is_some_and(|place| repo.owns(&place))
}

/// The files to write, with their contents. Nothing is written until all are known to be usable.
pub struct Installation(Vec<(PathBuf, String)>);

impl Installation {
    pub fn plan(repo: &Repo, names: &[String]) -> Result<Self> {
        let mut files = Vec::new();
        for name in names {
            let client = clients::find(name)?;
            let (settings, [prompt, stop]) =
                (Settings::read(repo.root(), client)?, commands(client));
            let hooks = settings.hooks;
            let added = settings.add(hooks.prompt_event, &prompt, PROMPT_SECONDS);
            added
                .and_then(|()| settings.add(hooks.stop_event, &stop, STOP_SECONDS))
                .ok_or_else(|| {
                    unusable(
                        hooks,
                        "it is no object whose `hooks` has a list for each event",
                    )
                })?;
            // A skill that is there may have the team's own notes in it.
            let skill = Some(skill_path(repo, hooks))
                .filter(|skill| !skill.exists())
                .map(|skill| (skill, SKILL.into()));
            for file in [(settings.path.clone(), settings.edited())]
                .into_iter()
                .chain(skill)
            {
                if !is_own(repo, &file.0) {
                    return Err(Error::input(format!(
                        "{} leads out of the repository",
                        file.0.display()
                    ))
                    .hint("replace the link with a copy, or leave that agent out"));
                }
                files.extend((!files.contains(&file)).then_some(file));
            }
        }
        Ok(Self(files))
    }

    pub fn write(self) -> Result<Vec<PathBuf>> {
        let write = |(path, text): (PathBuf, String)| {
            let written = path
                .parent()
                .map_or(Ok(()), fs::create_dir_all)
                .and_then(|()| fs::write(&path, text));
            written
                .context(format!("write {}", path.display()))
                .map(|()| path)
        };
        self.0.into_iter().map(write).collect()
    }
}

/// Returns the files that it changed or removed.
pub fn uninstall(repo: &Repo) -> Result<Vec<PathBuf>> {
    let mut changed = Vec::new();
    for (client, hooks) in clients::ALL
        .iter()
        .filter_map(|client| Some((client, client.hooks.as_ref()?)))
    {
        let (path, skill) = (repo.root().join(hooks.file), skill_path(repo, hooks));
        if is_own(repo, &path) && crate::hooks::shim::says(&path, CALL) {
            let settings = Settings::read(repo.root(), client)?;
            settings.remove(hooks.prompt_event);
            settings.remove(hooks.stop_event);
            let rest: String = settings.root.to_string().split_whitespace().collect();
            match ["{}", r#"{"version":1}"#].contains(&rest.as_str()) {
                true => remove_file(&path)?,
                false => {
                    fs::write(&path, settings.edited()).context(format!("write {}", hooks.file))?
                }
            }
            changed.push(path);
        }
        if is_own(repo, &skill)
            && fs::read_to_string(&skill).is_ok_and(|text| text.lines().eq(SKILL.lines()))
        {
            changed.push(remove_file(&skill).map(|()| skill)?);
        }
    }
    Ok(changed)
}

/// With the folders that held nothing else.
fn remove_file(path: &Path) -> Result<()> {
    fs::remove_file(path).context(format!("remove {}", path.display()))?;
    let _ = path.ancestors().skip(1).try_for_each(fs::remove_dir);
    Ok(())
}
