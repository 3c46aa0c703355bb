//! SSH signatures on review statements, made and checked by `ssh-keygen`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use base64::prelude::{BASE64_STANDARD, Engine};
use tempfile::TempDir;

use crate::error::{Context, Error, Result};
use crate::git::Repo;
use crate::record::REVIEWERS;
use crate::{config, file, text};

/// Keeps a signature made for another purpose, such as a commit's, from counting as a review.
const NAMESPACE: &str = "git-agent-review";

const FIRST_LINE: &[u8] = b"-----BEGIN SSH SIGNATURE-----";

/// Several times the size of a signature by the largest RSA key.
const MAX_SIGNATURE_BYTES: usize = 16 << 10;

/// The key that a reviewer signs with.
pub enum Key {
    /// The file of a private key, or of a public one whose private half ssh-agent holds.
    File(PathBuf),
    /// The text of a public key whose private half ssh-agent holds.
    Literal(String),
}

impl Key {
    /// The SSH key that git signs with, if it has one.
    pub fn of_git(repo: &Repo) -> Option<Self> {
        let value = repo.config("user.signingKey")?;
        if let Some(literal) = value.strip_prefix("key::") {
            return Some(Self::Literal(literal.into()));
        }
        // Git still accepts this older form.
        if value.starts_with("ssh-") {
            return Some(Self::Literal(value));
        }
        // A value that names no file is the id of a GPG key.
        let path = repo.root().join(repo.config_path("user.signingKey")?);
        path.is_file().then_some(Self::File(path))
    }
}

/// A temporary folder, since `ssh-keygen` takes most of its input as files.
struct InputFiles(TempDir);

impl InputFiles {
    fn new() -> Result<Self> {
        let folder = tempfile::tempdir().context("create a temporary folder")?;
        Ok(Self(folder))
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> Result<PathBuf> {
        let path = self.0.path().join(name);
        fs::write(&path, bytes).context("write a temporary file")?;
        Ok(path)
    }
}

/// Removes the byte order mark and the CRLF that editors and git on Windows may add, and that
/// `ssh-keygen` does not accept.
fn normalised(bytes: &[u8]) -> String {
    text::decode(bytes)
        .replace("\r\n", "\n")
        .replace('\r', "\n")
}

fn run(command: &mut Command) -> Result<Output> {
    let output = command.output();
    output
        .context(format!("run {}", command.get_program().display()))
        .map_err(|error| error.hint("install OpenSSH 8.2 or later"))
}

/// Whether these bytes have the look of a signature. Nothing is checked.
pub fn is_signature(bytes: &[u8]) -> bool {
    bytes.starts_with(FIRST_LINE) && bytes.len() < MAX_SIGNATURE_BYTES
}

/// The public key that an SSH signature says it was made with. Nothing is checked.
pub fn key_of(signature: &[u8]) -> Option<Vec<u8>> {
    let base64: String = normalised(signature)
        .lines()
        .filter(|line| !line.starts_with('-'))
        .map(str::trim)
        .collect();
    let bytes = BASE64_STANDARD.decode(base64).ok()?;
    // Four bytes of version come first, and then the key with its length.
    let after_version = bytes.strip_prefix(b"SSHSIG")?.get(4..)?;
    let (length, rest) = after_version.split_first_chunk()?;
    let key = rest.get(..u32::from_be_bytes(*length) as usize)?;
    Some(key.to_vec())
}

/// Signs `message` with the program that git would use, and returns the signature.
pub fn sign(repo: &Repo, key: &Key, message: &[u8]) -> Result<Vec<u8>> {
    let inputs = InputFiles::new()?;
    let key = match key {
        Key::File(path) => path.clone(),
        Key::Literal(text) => inputs.write("key.pub", text)?,
    };
    let statement = inputs.write("statement", message)?;
    let program = repo.config("gpg.ssh.program");
    let mut command = Command::new(program.as_deref().unwrap_or("ssh-keygen"));
    command.args(["-Y", "sign", "-n", NAMESPACE, "-f"]);
    command.arg(&key).arg(&statement);
    // It may ask for a passphrase.
    command.stdin(Stdio::inherit());
    let output = run(&mut command)?;
    if output.status.success()
        && let Ok(signature) = file::read(statement.with_extension("sig"))
    {
        return Ok(signature);
    }
    Err(Error::input(format!(
        "could not sign with {}: {}",
        key.display(),
        text::decode(&output.stderr).trim()
    ))
    .hint("give --key a private key, or a public one that ssh-agent holds"))
}

/// A `reviewers` file, in OpenSSH's allowed_signers format.
pub struct Reviewers {
    inputs: InputFiles,
    list: PathBuf,
}

impl Reviewers {
    pub fn new(list: &[u8]) -> Result<Self> {
        let inputs = InputFiles::new()?;
        let list = inputs.write("reviewers", normalised(list) + "\n")?;
        Ok(Self { inputs, list })
    }

    /// The names under which the signing key is listed. There are none unless the signature is good.
    pub fn signer(&self, message: &[u8], signature: &[u8]) -> Result<Vec<String>> {
        let signature = self.inputs.write("signature", normalised(signature))?;
        let message = self.inputs.write("statement", normalised(message))?;
        // This only looks the key up, and says nothing of the message.
        let found = run(&mut self.ssh_keygen("find-principals", &signature))?;
        let names: Vec<String> = text::decode(&found.stdout)
            .lines()
            .map(String::from)
            .collect();
        match names.first() {
            Some(name) if self.verifies(name, &message, &signature)? => Ok(names),
            _ => Ok(Vec::new()),
        }
    }

    fn verifies(&self, name: &str, message: &Path, signature: &Path) -> Result<bool> {
        let mut command = self.ssh_keygen("verify", signature);
        command.args(["-n", NAMESPACE, "-I", name]);
        command.stdin(file::open(message).context("read a temporary file")?);
        Ok(run(&mut command)?.status.success())
    }

    fn ssh_keygen(&self, operation: &str, signature: &Path) -> Command {
        let mut command = Command::new("ssh-keygen");
        command.args(["-Y", operation]);
        command.arg("-f").arg(&self.list);
        command.arg("-s").arg(signature);
        command
    }
}

/// Counts the keys in a `reviewers` file, and fails if the file is not sound.
pub fn count_reviewers(list: &[u8]) -> Result<usize> {
    if list.len() > config::MAX_BYTES {
        return Err(Error::input(format!(
            "{REVIEWERS} has {} bytes, and the limit is {}",
            list.len(),
            config::MAX_BYTES
        ))
        .hint("list fewer keys"));
    }
    let mut count = 0;
    for (number, line) in (1..).zip(normalised(list).lines()) {
        let line = line.trim();
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        // `ssh-keygen` would pass over such a line in silence.
        if !is_name_and_key(line) {
            return Err(Error::input(format!(
                "line {number} of {REVIEWERS} is not a name followed by a public key"
            ))
            .hint("write it like: ada@example.com ssh-ed25519 AAAAC3…"));
        }
        count += 1;
    }
    // Nobody could approve a change to an empty list.
    if count == 0 {
        return Err(Error::input(format!("{REVIEWERS} lists nobody"))
            .hint("add a reviewer, or delete the file"));
    }
    Ok(count)
}

/// Whether a `reviewers` file has a key under exactly this name.
pub fn lists_reviewer(list: &[u8], name: &str) -> bool {
    let text = normalised(list);
    let first_words = text
        .lines()
        .filter_map(|line| line.split_whitespace().next());
    first_words
        .flat_map(|names| names.trim_matches('"').split(','))
        .any(|listed| listed.eq_ignore_ascii_case(name))
}

fn is_name_and_key(line: &str) -> bool {
    // Options may stand between the name and the key's type.
    let after_name: Vec<&str> = line.split_whitespace().skip(1).collect();
    after_name
        .windows(2)
        .any(|pair| is_key_type(pair[0]) && pair[1].starts_with("AAAA"))
}

fn is_key_type(word: &str) -> bool {
    ["ssh-", "ecdsa-", "sk-"]
        .iter()
        .any(|prefix| word.starts_with(prefix))
}
