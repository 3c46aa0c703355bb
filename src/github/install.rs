//! Writes the workflows and their action into a repository.

use std::path::PathBuf;

use crate::config;
use crate::error::{Context, Error, Result};
use crate::event::Events;
use crate::git::Repo;
use crate::model::address;
use crate::model::catalog::Choice;
use crate::setup::{ProgramOrigin, is_plain, protected_filter};
use crate::text;

pub const CHECKS: &str = ".github/workflows/git-agent-checks.yml";
const BUILD: &str = ".github/workflows/git-agent-build.yml";
const MODEL: &str = ".github/workflows/git-agent-model.yml";
const ACTION: &str = ".github/actions/git-agent/action.yml";

/// The path of each file that is written, with its template.
const TEMPLATES: [(&str, &str); 5] = [
    (
        config::GITHUB_WORKFLOW,
        include_str!("../../.github/templates/git-agent.yml"),
    ),
    (
        CHECKS,
        include_str!("../../.github/templates/git-agent-checks.yml"),
    ),
    (
        BUILD,
        include_str!("../../.github/templates/git-agent-build.yml"),
    ),
    (
        MODEL,
        include_str!("../../.github/templates/git-agent-model.yml"),
    ),
    (ACTION, include_str!("../../.github/templates/action.yml")),
];

/// The line of a template that is replaced by the key of a model's server.
const KEY_PLACE: &str = "# A server's key goes here, as KEY: ${{ secrets.KEY }}";

/// What a team chooses about its workflows.
pub struct Workflows {
    origin: ProgramOrigin,
    model: Option<WorkflowModel>,
}

/// The model that the workflows are told to use.
struct WorkflowModel {
    /// The name as the user has written it.
    name: String,
    /// What that name stands for, or `None` for no model.
    choice: Option<Choice>,
}

impl WorkflowModel {
    /// Reads the name, and refuses one that a runner could not use, such as a local file.
    fn parse(name: &str, repo: &Repo) -> Result<Self> {
        let choice = Choice::parse(name, repo.root())?;
        if !is_plain(name) || matches!(choice, Some(Choice::Path(_))) {
            return Err(
                Error::input(format!("the workflows cannot use the model `{name}`"))
                    .hint("name an alias, a Hugging Face id, PROVIDER:MODEL or a server's URL"),
            );
        }
        Ok(Self {
            name: name.into(),
            choice,
        })
    }
}

impl Workflows {
    /// Checks the options of `init --github`.
    pub fn new(repo: &Repo, origin: ProgramOrigin, model: Option<&str>) -> Result<Self> {
        let model = model
            .map(|name| WorkflowModel::parse(name, repo))
            .transpose()?;
        Ok(Self { origin, model })
    }

    /// Names the repository secret that holds the key of the model's server.
    pub fn secret(&self) -> Option<&'static str> {
        match &self.model.as_ref()?.choice {
            Some(Choice::Server(address)) => address.key_variables().first().copied(),
            _ => None,
        }
    }

    /// Whether the model runs on the runner itself, as the default one does.
    fn has_local_model(&self) -> bool {
        match &self.model {
            Some(model) => !matches!(model.choice, None | Some(Choice::Server(_))),
            None => true,
        }
    }

    /// Replaces a template's placeholders. Where nothing is chosen, a comment shows what could be.
    fn filled(&self, template: &str, protected: &str) -> String {
        let mut local_model = String::from("# M");
        let mut writer = String::from("# --model M, or --with CMD");
        if let Some(model) = &self.model {
            let name = text::shell_word(&model.name);
            writer = format!("--model {name}");
            if self.has_local_model() {
                local_model = name;
            }
        }
        let key = match self.secret() {
            Some(name) => format!("{name}: ${{{{ secrets.{name} }}}}"),
            None => KEY_PLACE.into(),
        };
        template
            .replace("RELEASE-URL", &self.origin.release)
            .replace("SOURCE-COMMIT", &self.origin.source)
            .replace("[PROTECTED]", protected)
            .replace("LOCAL-MODEL", &local_model)
            .replace("WRITER", &writer)
            .replace(KEY_PLACE, &key)
    }

    /// Writes the workflows, and returns the files that changed. In one that exists, only what is
    /// chosen anew changes.
    pub fn write(&self, repo: &Repo, events: &Events) -> Result<Vec<PathBuf>> {
        let protected = protected_filter(repo)?;
        let mut written = Vec::new();
        for (name, template) in TEMPLATES {
            let path = repo.root().join(name);
            let fresh = self.filled(template, &protected);
            let text = if path.exists() {
                let old = crate::file::read_to_string(&path).context(format!("read {name}"))?;
                self.updated(name, &old, &fresh, events)
            } else {
                self.needs(name).then_some(fresh)
            };
            let Some(text) = text else { continue };
            crate::file::rewrite(&path, text.as_bytes()).context(format!("write {name}"))?;
            if name == ACTION && !self.origin.is_known() {
                events.notice(
                    "the workflows cannot get git-agent yet: run this again with --source URL@COMMIT, or --release URL",
                );
            }
            written.push(path);
        }
        Ok(written)
    }

    /// Whether these choices have a use for the file `name`.
    fn needs(&self, name: &str) -> bool {
        match name {
            BUILD => !self.origin.source.is_empty(),
            MODEL => self.has_local_model(),
            _ => true,
        }
    }

    /// Returns the new text of a file that exists, or `None` if it stays as it is.
    fn updated(&self, name: &str, old: &str, fresh: &str, events: &Events) -> Option<String> {
        if !fixed_lines(old).eq(fixed_lines(fresh)) {
            events.notice(format!(
                "{name} differs from this version's, and your edit is kept; delete it to have it written again"
            ));
        }
        // The action says where the program comes from, and the workflows name the model.
        let is_chosen_anew = if name == ACTION {
            self.origin.is_named
        } else {
            self.model.is_some()
        };
        if !is_chosen_anew {
            return None;
        }
        with_choices_of(fresh, old).filter(|text| text != old)
    }
}

/// Whether an option of `init` decides this line.
fn is_chosen(line: &str) -> bool {
    let line = line.trim();
    is_key_line(line) || is_program_line(line) || is_model_line(line)
}

/// Whether the line passes on the key of a model's server, or is the placeholder for that.
fn is_key_line(line: &str) -> bool {
    let variable = line
        .split_once(": ${{ secrets.")
        .map(|(variable, _)| variable);
    line == KEY_PLACE || address::variables().any(|known| Some(known) == variable)
}

/// Whether the line gives the action's release or source, which may be empty.
fn is_program_line(line: &str) -> bool {
    line.strip_prefix("default: \"")
        .is_some_and(|rest| rest == "\"" || rest.contains("://"))
}

/// Whether the line names the model, or has the placeholder for it.
fn is_model_line(line: &str) -> bool {
    let arguments = line
        .strip_prefix("- run: git agent github work ")
        .or(line.strip_prefix("run: git agent model pull "));
    let Some(arguments) = arguments else {
        return false;
    };
    // A line with further arguments is the user's own.
    arguments.starts_with("# ") || !arguments.trim_start_matches("--model ").contains(' ')
}

/// Lists the lines that no option of `init` decides.
fn fixed_lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter(|line| !is_chosen(line))
}

/// Returns `old` with the chosen lines of `fresh`, or `None` if an edit has added or removed such a
/// line.
fn with_choices_of(fresh: &str, old: &str) -> Option<String> {
    let mut choices = fresh.lines().filter(|line| is_chosen(line));
    let mut text = String::new();
    for line in old.split_inclusive('\n') {
        if is_chosen(line) {
            text += &with_choice(line, choices.next()?.trim());
        } else {
            text += line;
        }
    }
    choices.next().is_none().then_some(text)
}

/// A chosen line with `choice` in place of its value. A comment after the value stays, and so does
/// the secret that the user has given the same variable.
fn with_choice(line: &str, choice: &str) -> String {
    let old = line.trim();
    if let Some((variable, _)) = choice.split_once("secrets.")
        && old.starts_with(variable)
    {
        return line.to_owned();
    }
    // After anything but a quoted value or an expression, a `#` starts our own placeholder.
    let value = old
        .split_once(" #")
        .map(|(value, _comment)| value.trim_end())
        .filter(|value| value.ends_with(['"', '}']));
    line.replacen(value.unwrap_or(old), choice, 1)
}

#[cfg(test)]
mod tests {
    use super::with_choice;

    #[test]
    fn a_new_choice_keeps_the_users_comment_and_their_name_for_a_secret() {
        assert_eq!(
            with_choice(
                "  default: \"https://a\"  # ours\n",
                "default: \"https://b\""
            ),
            "  default: \"https://b\"  # ours\n"
        );
        let renamed = "  OPENAI_API_KEY: ${{ secrets.TEAM_KEY }}\n";
        assert_eq!(
            with_choice(renamed, "OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}"),
            renamed
        );
    }
}
