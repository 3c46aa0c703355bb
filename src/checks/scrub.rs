//! Takes secrets and this machine's paths out of text that will be committed.

use std::ffi::OsString;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::error::{Context, Result};
use crate::text::pattern;

const REDACTED: &str = "[redacted]";

#[derive(Clone, Default)]
pub struct Scrubber {
    /// The values of variables whose names suggest a secret.
    secrets: Vec<String>,
    /// Each folder with its stand-in, the longest first.
    folders: Vec<(Regex, &'static str)>,
    /// Commands that the repository already holds.
    public: Vec<String>,
}

static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?-u:\b)(gh[pousr]_[A-Za-z0-9]{20,}|github_pat_[A-Za-z0-9_]{20,}|hf_[A-Za-z0-9]{20,}|npm_[A-Za-z0-9]{30,}",
        r"|sk-[A-Za-z0-9_-]{20,}|[sr]k_live_[A-Za-z0-9]{16,}|xox[abprs]-[A-Za-z0-9-]{10,}|AKIA[A-Z0-9]{16}",
        r"|eyJ[A-Za-z0-9_-]{10,}\.[A-Za-z0-9_-]{10,}\.[A-Za-z0-9_-]+)",
        r"|-----BEGIN [A-Z ]*PRIVATE KEY-----(?s:.*?)(-----END [A-Z ]*PRIVATE KEY-----|\z)"
    ))
});
static URL_PASSWORD: LazyLock<Regex> = LazyLock::new(|| pattern(r"(://[^/\s:@]*:)([^/\s@]+)@"));

fn paths_below(folders: &str) -> Regex {
    pattern(&format!(
        r#"(^|[\s"'`(=:\[]|file://)/(?:{folders})/(?:[^\s"'`/]+/)*"#
    ))
}

/// Whether an environment variable holds, or leads to, a secret.
pub fn is_secret(name: &str, value: &str) -> bool {
    const WORDS: [&str; 8] = [
        "key",
        "keys",
        "privatekey",
        "pat",
        "pass",
        "auth",
        "dsn",
        "cookie",
    ];
    const PARTS: [&str; 4] = ["secret", "passw", "credential", "passphrase"];
    let is_telling = |word: &String| {
        WORDS.contains(&word.as_str())
            || ["token", "apikey", "accesskey"]
                .iter()
                .any(|end| word.ends_with(end))
            || word == "pwd" && name != "PWD"
            || PARTS.iter().any(|part| word.contains(part))
    };
    // Compiling the patterns is left until a value could match, since every hook starts here.
    let could_match = value.contains('@') && value.contains("://")
        || value.len() >= 20 && !value.contains(['/', ' ', ':'])
        || value.contains("PRIVATE KEY");
    crate::text::words(name).iter().any(is_telling) || could_match && Scrubber::finds_token(value)
}

/// Whether it is neither a word nor a piece of code, which may follow a telling name too.
fn is_made_up(value: &str) -> bool {
    value.contains(|c: char| c.is_ascii_digit()) && !value.contains('(')
}

impl Scrubber {
    pub fn new(variables: &[(OsString, OsString)]) -> Self {
        let mut scrubber = Self::default();
        for (name, value) in variables {
            let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
            if name == "HOME" {
                scrubber = scrubber.with_folder(Path::new(&*value), "~");
            } else if !name.starts_with("GIT_CONFIG_KEY") {
                scrubber.learn_variable(&name, &value);
            }
        }
        scrubber
    }

    pub fn finds_token(text: &str) -> bool {
        TOKEN.is_match(text) || URL_PASSWORD.is_match(text)
    }

    /// Learns the secrets in a file of `NAME=value` lines, such as a copied `.env`.
    pub fn learn(&mut self, text: &str) {
        for (name, value) in text.lines().filter_map(|line| line.split_once('=')) {
            self.learn_variable(name, value.trim().trim_matches(['"', '\'']));
        }
    }

    fn learn_variable(&mut self, name: &str, value: &str) {
        if value.len() >= 8 && is_secret(name, value) {
            self.secrets.push(value.into());
            // A password such as `postgres` is also a word that the text may need.
            let password = value
                .contains('@')
                .then(|| URL_PASSWORD.captures(value))
                .flatten()
                .map(|url| url[2].to_owned());
            self.secrets
                .extend(password.filter(|password| password.len() >= 8 && is_made_up(password)));
        }
    }

    /// Learns the secrets that a person has pasted among other words, each after its name.
    pub fn learn_from_prose(&mut self, text: &str) {
        static NAMED: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r#"(--[[:word:]-]+ |[[:word:]-]+["'*`]*(?: is | *[:=][* ]*))(?:Bearer |Basic )?["'`]?([[:graph:]&&[^"'`,;]]{6,})"#,
            )
        });
        for (_, [name, value]) in NAMED.captures_iter(text).map(|found| found.extract()) {
            let is_telling =
                is_secret(name, value) || name.to_lowercase().starts_with("authorization");
            self.secrets.extend(
                (is_telling && is_made_up(value)).then(|| value.trim_end_matches('.').to_owned()),
            );
        }
    }

    pub fn with_folder(mut self, folder: &Path, stand_in: &'static str) -> Self {
        if folder.is_absolute() && folder.parent().is_some() {
            let folder = regex::escape(folder.to_string_lossy().trim_end_matches('/'));
            self.folders.push((
                pattern(&format!(r"(^|[^[:word:].~-]){folder}($|[^[:word:]-])")),
                stand_in,
            ));
            self.folders
                .sort_by_key(|(folder, _)| std::cmp::Reverse(folder.as_str().len()));
        }
        self
    }

    /// The gate compares a record's commands with the policy's, so those stay as they are.
    pub fn keeping(self, commands: impl Iterator<Item = String>) -> Self {
        Self {
            public: commands.collect(),
            ..self
        }
    }

    /// Only paths below known folders go, since `/api/users` is more likely a route than a file.
    pub fn clean(&self, text: &str) -> String {
        static SYSTEM_PATH: LazyLock<Regex> = LazyLock::new(|| {
            paths_below("usr|opt|home|Users|root|tmp|var|private|nix|mnt|Library|rustc")
        });
        self.without(text, &SYSTEM_PATH)
    }

    /// A command keeps the paths that any machine may have, so that it runs in another clone.
    pub fn clean_command(&self, command: &str) -> String {
        static LOCAL_PATH: LazyLock<Regex> =
            LazyLock::new(|| paths_below("home|Users|root|tmp|var|private|mnt"));
        let is_public = self.public.iter().any(|public| public == command);
        if is_public {
            command.into()
        } else {
            self.without(command, &LOCAL_PATH)
        }
    }

    fn without(&self, text: &str, paths: &Regex) -> String {
        let text = self.secrets.iter().fold(text.to_owned(), |text, secret| {
            text.replace(secret, REDACTED)
        });
        let text = TOKEN.replace_all(&text, REDACTED);
        let mut text = URL_PASSWORD
            .replace_all(&text, format!("${{1}}{REDACTED}@"))
            .into_owned();
        for (folder, stand_in) in &self.folders {
            text = folder
                .replace_all(&text, format!("${{1}}{stand_in}$2"))
                .into_owned();
        }
        paths.replace_all(&text, "${1}…/").into_owned()
    }

    /// A copy of a record with all of its prose cleaned. Names that must keep matching stay.
    pub fn record<T: Serialize + DeserializeOwned>(&self, record: &T) -> Result<T> {
        let mut value = serde_json::to_value(record).context("prepare a record")?;
        self.clean_value(&mut value);
        serde_json::from_value(value).context("prepare a record")
    }

    fn clean_value(&self, value: &mut Value) {
        const PROSE: [&str; 23] = [
            "request",
            "understanding",
            "assumptions",
            "business_constraints",
            "text",
            "note",
            "stated_understanding",
            "stated_assumption",
            "captured_intent",
            "output",
            "obstacles",
            "next_step",
            "notes",
            "uncovered",
            "message",
            "model",
            "proofs",
            "changed_behaviour",
            "removed",
            "flaky",
            "new_failures",
            "old_failures",
            "test",
        ];
        match value {
            Value::String(text) => *text = self.clean(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.clean_value(item)),
            Value::Object(fields) => {
                for (key, field) in fields {
                    if let ("check" | "command", Value::String(command)) =
                        (key.as_str(), &mut *field)
                    {
                        *command = self.clean_command(command);
                    } else if PROSE.contains(&key.as_str())
                        || field.is_object()
                        || field[0].is_object()
                    {
                        self.clean_value(field);
                    }
                }
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_and_local_paths_go_and_routes_stay() {
        let variables = [
            ("API_TOKEN".into(), "hunter2hunter2".into()),
            ("HOME".into(), "/home/ada".into()),
        ];
        let scrubber = Scrubber::new(&variables).with_folder(Path::new("/home/ada/app"), ".");
        let text = format!(
            "hunter2hunter2 ghp_{} pg://u:pw@db File \"/home/ada/app/a.py\" /home/ada/b /usr/lib/python3/case.py /api/users",
            "a".repeat(36)
        );
        let clean =
            "[redacted] [redacted] pg://u:[redacted]@db File \"./a.py\" ~/b …/case.py /api/users";
        assert_eq!(scrubber.clean(&text), clean);
    }

    #[test]
    fn a_password_goes_however_it_is_pasted() {
        let mut scrubber = Scrubber::new(&[("HOME".into(), "/root".into())]);
        scrubber.learn("DATABASE_URL=postgres://u:pw0rdXYZ@db/x\n");
        let text = "pw0rdXYZ mysql://root:S3cretpw@h/db, password: hunt3r2 --password Hunter2025x **Password**: hunter2026";
        scrubber.learn_from_prose(text);
        assert_eq!(
            scrubber.clean(text).matches(REDACTED).count(),
            5,
            "{}",
            scrubber.clean(text)
        );
    }
}
