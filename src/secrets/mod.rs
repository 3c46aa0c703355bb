//! The one door by which text leaves: into a commit or a ref, to GitHub, to a model, or to the log.
//!
//! No writer of text has to remember it, because the few functions that send text out call it
//! themselves: `yaml::write`, git's commits, `TaskId`, the GitHub client and the loaded model.
//! For the same reason, what is known to be secret is kept for the whole process.

mod credentials;
mod fields;
mod formats;
mod named;
mod scrubber;

use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub use credentials::{added_credential, holds_credential};
pub use named::is_secret_variable;
use scrubber::{KnownSecret, Scrubber, Strictness};

use crate::error::Result;
use crate::text;

/// A larger file holds data, and not settings.
const MAX_SETTINGS_BYTES: u64 = 256 << 10;

static SCRUBBER: Mutex<Scrubber> = Mutex::new(Scrubber::new());

fn scrubber() -> MutexGuard<'static, Scrubber> {
    // A thread that panicked leaves the lists valid, and nothing may go out unscrubbed.
    SCRUBBER.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Remembers the value of an environment variable, if it is a secret.
pub fn learn_variable(name: &str, value: &str) {
    scrubber().learn_variable(name, value);
}

/// Remembers the secrets in what a person typed, so that they are also known without their names.
pub fn learn_from_prose(text: &str) {
    scrubber().learn_from_prose(text);
}

/// Remembers the secrets in one of the user's private files, such as `.env`.
pub fn learn_from_file(path: &Path) {
    let is_settings = path
        .metadata()
        .is_ok_and(|data| data.is_file() && data.len() <= MAX_SETTINGS_BYTES);
    if is_settings && let Ok(bytes) = crate::file::read(path) {
        scrubber().learn_from_settings(&text::decode(&bytes));
    }
}

/// The secrets in the text of a private file of settings.
pub fn in_settings(text: &str) -> Vec<KnownSecret> {
    let mut scrubber = Scrubber::new();
    scrubber.learn_from_settings(text);
    scrubber.known
}

/// Whether a file of this name holds a person's own variables, and is not a template for them.
pub fn is_env_file(path: &str) -> bool {
    const TEMPLATES: [&str; 4] = ["example", "sample", "template", "dist"];
    let name = path.rsplit('/').next().unwrap_or(path);
    name.starts_with(".env") && !TEMPLATES.iter().any(|end| name.ends_with(end))
}

/// Has [`clean`] write `stand_in` for a folder of this machine.
pub fn learn_folder(folder: &Path, stand_in: &'static str) {
    scrubber().learn_folder(folder, stand_in);
}

/// Keeps a command that the repository already holds as it is. The gate compares a record's
/// commands with the policy's.
pub fn learn_public_command(command: &str) {
    scrubber().learn_public_command(command);
}

/// Forgets the secrets that are ordinary words of the project, such as the password `postgres`.
/// Hiding those would garble its code, and keep nothing from a reader.
pub fn forget_committed_words(is_committed: impl Fn(&str) -> bool) {
    // The lock is not held while git searches, since git's commands are logged through it.
    let mut words = scrubber().plain_values();
    words.retain(|word| is_committed(word));
    scrubber().forget(&words);
}

/// Returns `text` with `[redacted]` in place of each secret.
pub fn scrub(text: &str) -> String {
    scrubber().scrub(text, Strictness::Prose)
}

/// Returns `text` without secrets, and without this machine's folders.
pub fn clean(text: &str) -> String {
    scrubber().clean(text)
}

/// Like [`clean`], but keeps the paths that any machine may have, so that the command still runs
/// in another clone.
pub fn clean_command(command: &str) -> String {
    scrubber().clean_command(command)
}

/// Whether a name that must stay as it is, such as a task's id, holds a secret.
pub fn is_in_name(name: &str) -> bool {
    scrubber().scrub(name, Strictness::Name) != name
}

/// Scrubs a commit's message. Its trailers hold ids, which a password that is a mere word must not
/// garble.
pub fn scrub_commit_message(message: &str) -> String {
    let Some((body, last)) = message.trim_end().rsplit_once("\n\n") else {
        return scrub(message);
    };
    let is_trailers = last.lines().all(|line| {
        line.split_once(": ")
            .is_some_and(|(key, _)| key.contains('-') && !key.contains(' '))
    });
    if !is_trailers {
        return scrub(message);
    }
    let trailers = scrubber().scrub(last, Strictness::Name);
    format!("{}\n\n{trailers}\n", scrub(body))
}

/// Returns a copy of a record in which every text is cleaned, except its ids.
pub fn clean_record<T: Serialize + DeserializeOwned>(record: &T) -> Result<T> {
    fields::clean_record(&scrubber(), record)
}

/// Scrubs every text of a request to a web API, except its ids.
pub fn scrub_json(value: &mut Value) {
    fields::scrub_json(&scrubber(), value);
}

/// Returns `text` as a model may read it. Each secret gets a stand-in of its own, such as
/// `[redacted-2]`, so that [`unmask`] can keep it in a file that the model edits.
pub fn mask(text: &str) -> String {
    scrubber().mask(text)
}

/// Puts the secrets that `file` already holds back into what a model wrote for that file. No other
/// secret is put back, so a model cannot move one to where it could read it.
pub fn unmask(written: &str, file: &str) -> String {
    scrubber().unmask(written, file)
}

/// A stand-in from [`mask`] that `new` has and `old` has not. Saving it would lose a secret.
pub fn added_stand_in(old: &str, new: &str) -> Option<String> {
    let mut stand_ins = scrubber().stand_ins().into_iter();
    stand_ins.find(|stand_in| new.contains(stand_in) && !old.contains(stand_in))
}
