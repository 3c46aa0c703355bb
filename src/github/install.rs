//! Writes the workflows and their action into a repository.

use std::path::PathBuf;

use crate::audit;
use crate::config::{self, Policy};
use crate::error::{Context, Error, Result};
use crate::event::Events;
use crate::git::{self, Repo};
use crate::model::address;
use crate::model::catalog::Choice;
use crate::text;

pub const CHECKS: &str = ".github/workflows/git-agent-checks.yml";
const BUILD: &str = ".github/workflows/git-agent-build.yml";
const MODEL: &str = ".github/workflows/git-agent-model.yml";
const ACTION: &str = ".github/actions/git-agent/action.yml";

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

const KEY_PLACE: &str = "# A server's key goes here, as KEY: ${{ secrets.KEY }}";

/// What a team chooses about its workflows.
pub struct Workflows {
    /// The address of the folder that has this version's programs.
    release: String,
    /// `URL@COMMIT`.
    source: String,
    /// The user has named one of those two.
    is_program_named: bool,
    model: Option<(String, Option<Choice>)>,
}

/// Whether it means itself to YAML, to an expression of Actions and to a shell.
fn is_plain(word: &str) -> bool {
    word.chars()
        .all(|c| c.is_ascii_alphanumeric() || ":/._-~%+#".contains(c))
}

impl Workflows {
    /// A released program knows its own `release`.
    pub fn new(
        repo: &Repo,
        release: Option<&str>,
        source: Option<&str>,
        model: Option<&str>,
    ) -> Result<Self> {
        let is_program_named = release.or(source).is_some();
        let release = release.or(option_env!("GIT_AGENT_RELEASE").filter(|_| source.is_none()));
        if let Some(url) = release.filter(|url| !url.starts_with("https://") || !is_plain(url)) {
            return Err(Error::input(format!("`{url}` is no release's address"))
                .hint("write it as https://github.com/OWNER/NAME/releases/download/TAG"));
        }
        let is_pinned = |(url, commit): (&str, &str)| {
            (url.starts_with("https://") || url.starts_with("file:///"))
                && is_plain(url)
                && git::id(commit).is_some()
        };
        if source.is_some_and(|source| !source.rsplit_once('@').is_some_and(is_pinned)) {
            return Err(Error::input(
                "--source needs a repository's https address, without a password, and a full commit id",
            )
            .hint("write it as https://HOST/OWNER/NAME@COMMIT; `git rev-parse HEAD` there gives the id"));
        }
        let chosen = |name: &str| match Choice::parse(name, repo.root())? {
            choice if is_plain(name) && !matches!(choice, Some(Choice::Path(_))) => {
                Ok((name.to_owned(), choice))
            }
            _ => Err(
                Error::input(format!("the workflows cannot use the model `{name}`"))
                    .hint("name an alias, a Hugging Face id, PROVIDER:MODEL or a server's URL"),
            ),
        };
        Ok(Self {
            release: release.unwrap_or_default().trim_end_matches('/').into(),
            source: source.unwrap_or_default().into(),
            is_program_named,
            model: model.map(chosen).transpose()?,
        })
    }

    /// The repository secret that holds the key of the model's server.
    pub fn secret(&self) -> Option<&'static str> {
        match &self.model {
            Some((_, Some(Choice::Server(address)))) => address.key_variables().first().copied(),
            _ => None,
        }
    }

    fn has_local_model(&self) -> bool {
        !matches!(self.model, Some((_, None | Some(Choice::Server(_)))))
    }

    fn filled(&self, template: &str, protected: &str) -> String {
        let name = self.model.as_ref().map(|(name, _)| text::shell_word(name));
        let key = self
            .secret()
            .map(|name| format!("{name}: ${{{{ secrets.{name} }}}}"));
        let places = [
            ("RELEASE-URL", self.release.clone()),
            ("SOURCE-COMMIT", self.source.clone()),
            ("[PROTECTED]", protected.into()),
            (
                "LOCAL-MODEL",
                name.clone()
                    .filter(|_| self.has_local_model())
                    .unwrap_or("# M".into()),
            ),
            (
                "WRITER",
                name.map_or("# --model M, or --with CMD".into(), |name| {
                    format!("--model {name}")
                }),
            ),
            (KEY_PLACE, key.unwrap_or(KEY_PLACE.into())),
        ];
        places.iter().fold(template.into(), |text, (place, value)| {
            text.replace(place, value)
        })
    }

    /// Returns the files that it wrote. In one that exists, only what is chosen anew changes.
    pub fn write(&self, repo: &Repo, events: &Events) -> Result<Vec<PathBuf>> {
        let (mut written, protected) = (Vec::new(), protected(repo)?);
        for (name, template) in TEMPLATES {
            let path = repo.root().join(name);
            let fresh = self.filled(template, &protected);
            let text = match crate::file::read_to_string(&path) {
                Err(_) if !path.exists() => {
                    let is_needless = name == BUILD && self.source.is_empty()
                        || name == MODEL && !self.has_local_model();
                    (!is_needless).then_some(fresh)
                }
                old => {
                    let old = old.context(format!("read {name}"))?;
                    if !unchosen(&old).eq(unchosen(&fresh)) {
                        events.notice(format!(
                            "{name} differs from this version's, and your edit is kept; delete it to have it written again"
                        ));
                    }
                    let is_chosen_anew = if name == ACTION {
                        self.is_program_named
                    } else {
                        self.model.is_some()
                    };
                    with_choices_of(&fresh, &old).filter(|text| is_chosen_anew && *text != old)
                }
            };
            let Some(text) = text else { continue };
            crate::file::rewrite(&path, text.as_bytes()).context(format!("write {name}"))?;
            if name == ACTION && self.release.is_empty() && self.source.is_empty() {
                events.notice(
                    "the workflows cannot get git-agent yet: run this again with --source URL@COMMIT, or --release URL",
                );
            }
            written.push(path);
        }
        Ok(written)
    }
}

/// Whether an option of `init` decides this line.
fn is_chosen(line: &str) -> bool {
    let line = line.trim();
    let value = |start| line.strip_prefix(start);
    let is_key = |(name, _): (&str, &str)| address::variables().any(|own| own == name);
    let is_model =
        |rest: &str| rest.starts_with("# ") || !rest.trim_start_matches("--model ").contains(' ');
    line == KEY_PLACE
        || line.split_once(": ${{ secrets.").is_some_and(is_key)
        || value("default: \"").is_some_and(|rest| rest == "\"" || rest.contains("://"))
        || value("- run: git agent github work ")
            .or(value("run: git agent model pull "))
            .is_some_and(is_model)
}

fn unchosen(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter(|line| !is_chosen(line))
}

/// `old` with the chosen lines of `fresh`. `None` if an edit has added or removed such a line.
fn with_choices_of(fresh: &str, old: &str) -> Option<String> {
    let mut choices = fresh.lines().filter(|line| is_chosen(line));
    let line = |line: &str| match is_chosen(line) {
        true => Some(with_choice(line, choices.next()?.trim())),
        false => Some(line.to_owned()),
    };
    let text = old
        .split_inclusive('\n')
        .map(line)
        .collect::<Option<String>>();
    text.filter(|_| choices.next().is_none())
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
    let value = ["\" #", "}} #"]
        .iter()
        .find_map(|end| Some(old[..old.find(end)? + end.len() - 1].trim_end()));
    line.replacen(value.unwrap_or(old), choice, 1)
}

/// The protected branches of the checkout's policy, as a workflow's filter.
fn protected(repo: &Repo) -> Result<String> {
    let main = audit::main_branch(repo)
        .map(|(name, _)| name)
        .or_else(|error| repo.current_branch().ok_or(error))?;
    let policy = crate::file::read(repo.root().join(config::PATH))
        .ok()
        .map(|bytes| Policy::parse(&bytes, &main));
    let names = policy
        .transpose()?
        .map(|policy| policy.protected)
        .filter(|names| !names.is_empty());
    // The policy's `*` also matches a slash.
    let names = names
        .unwrap_or(vec![main])
        .into_iter()
        .map(|name| name.replace("**", "*").replace('*', "**"));
    Ok(serde_json::Value::from_iter(names).to_string())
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
