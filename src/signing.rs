//! SSH signatures on review statements, made and checked by `ssh-keygen`.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use base64::prelude::{BASE64_STANDARD, Engine};
use tempfile::TempDir;

use crate::config;
use crate::error::{Context, Error, Result};
use crate::git::Repo;
use crate::record::REVIEWERS;

/// Keeps a signature made for another purpose, such as a commit's, from counting as a review.
const NAMESPACE: &str = "git-agent-review";

const ARMOUR: &[u8] = b"-----BEGIN SSH SIGNATURE-----";

pub enum Key {
    File(PathBuf),
    /// A public key whose private half an agent holds.
    Literal(String),
}

impl Key {
    /// The SSH key that git signs with, if it has one.
    pub fn of_git(repo: &Repo) -> Option<Self> {
        let value = repo.config("user.signingKey")?;
        if let Some(literal) = value
            .strip_prefix("key::")
            .or(value.starts_with("ssh-").then_some(&value))
        {
            return Some(Self::Literal(literal.into()));
        }
        Some(repo.root().join(repo.config_path("user.signingKey")?))
            .filter(|path| path.is_file())
            .map(Self::File)
    }
}

struct Scratch(TempDir);

impl Scratch {
    fn new() -> Result<Self> {
        tempfile::tempdir()
            .map(Self)
            .context("create a temporary folder")
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> Result<PathBuf> {
        let path = self.0.path().join(name);
        fs::write(&path, bytes)
            .context("write a temporary file")
            .map(|()| path)
    }
}

/// Git on Windows, and editors, may add a byte-order mark and CRLF; `ssh-keygen` accepts neither.
fn plain(bytes: &[u8]) -> String {
    encoding_rs::UTF_8
        .decode(bytes)
        .0
        .replace("\r\n", "\n")
        .replace('\r', "\n")
}

fn run(program: &str, args: &[&dyn AsRef<OsStr>], input: Stdio) -> Result<Output> {
    let output = Command::new(program).args(args).stdin(input).output();
    output
        .context(format!("run {program}"))
        .map_err(|error| error.hint("install OpenSSH 8.2 or later"))
}

pub fn is_signature(bytes: &[u8]) -> bool {
    bytes.starts_with(ARMOUR) && bytes.len() < 16 << 10
}

/// The public key that an SSH signature says it was made with. Nothing is checked.
pub fn key_of(signature: &[u8]) -> Option<Vec<u8>> {
    let armoured: String = plain(signature)
        .lines()
        .filter(|line| !line.starts_with('-'))
        .map(str::trim)
        .collect();
    let bytes = BASE64_STANDARD.decode(armoured).ok()?;
    // The version comes first, and then the key with its length.
    let (length, rest) = bytes
        .strip_prefix(b"SSHSIG")?
        .get(4..)?
        .split_first_chunk()?;
    rest.get(..u32::from_be_bytes(*length) as usize)
        .map(Vec::from)
}

pub fn sign(repo: &Repo, key: &Key, message: &[u8]) -> Result<Vec<u8>> {
    let scratch = Scratch::new()?;
    let key = match key {
        Key::File(path) => path.clone(),
        Key::Literal(text) => scratch.write("key.pub", text)?,
    };
    let file = scratch.write("statement", message)?;
    let program = repo
        .config("gpg.ssh.program")
        .unwrap_or_else(|| "ssh-keygen".into());
    let output = run(
        &program,
        &[&"-Y", &"sign", &"-n", &NAMESPACE, &"-f", &key, &file],
        Stdio::inherit(),
    )?;
    fs::read(file.with_extension("sig"))
        .ok()
        .filter(|_| output.status.success())
        .ok_or_else(|| {
            Error::input(format!(
                "could not sign with {}: {}",
                key.display(),
                String::from_utf8_lossy(&output.stderr).trim()
            ))
            .hint("give --key a private key, or a public one that ssh-agent holds")
        })
}

/// A `reviewers` file, in OpenSSH's allowed_signers format.
pub struct Reviewers {
    scratch: Scratch,
    list: PathBuf,
}

impl Reviewers {
    pub fn new(list: &[u8]) -> Result<Self> {
        let scratch = Scratch::new()?;
        Ok(Self {
            list: scratch.write("reviewers", plain(list) + "\n")?,
            scratch,
        })
    }

    /// The names under which the signing key is listed. None unless the signature is good.
    pub fn signer(&self, message: &[u8], signature: &[u8]) -> Result<Vec<String>> {
        let signature = self.scratch.write("signature", plain(signature))?;
        let message = self.scratch.write("statement", plain(message))?;
        let find = run(
            "ssh-keygen",
            &[
                &"-Y",
                &"find-principals",
                &"-f",
                &self.list,
                &"-s",
                &signature,
            ],
            Stdio::null(),
        )?;
        let names: Vec<_> = String::from_utf8_lossy(&find.stdout)
            .lines()
            .map(String::from)
            .collect();
        match names.first() {
            Some(name) if self.verifies(name, &message, &signature)? => Ok(names),
            _ => Ok(Vec::new()),
        }
    }

    fn verifies(&self, name: &str, message: &Path, signature: &Path) -> Result<bool> {
        let input = File::open(message).context("read a temporary file")?.into();
        let args: [&dyn AsRef<OsStr>; _] = [
            &"-Y", &"verify", &"-n", &NAMESPACE, &"-f", &self.list, &"-I", &name, &"-s", &signature,
        ];
        Ok(run("ssh-keygen", &args, input)?.status.success())
    }
}

/// Fails at a line that is neither a comment nor a name followed by a public key, since
/// `ssh-keygen` would pass over it in silence, and for an empty list, which nobody could change.
pub fn count_reviewers(list: &[u8]) -> Result<usize> {
    let is_type = |word: &str| {
        ["ssh-", "ecdsa-", "sk-"]
            .iter()
            .any(|start| word.starts_with(start))
    };
    if list.len() > config::MAX_BYTES {
        return Err(Error::input(format!(
            "{REVIEWERS} has {} bytes, and the limit is {}",
            list.len(),
            config::MAX_BYTES
        ))
        .hint("list fewer keys"));
    }
    let mut count = 0;
    for (number, line) in (1..).zip(plain(list).lines()) {
        let words: Vec<_> = line.split_whitespace().collect();
        if words.first().is_none_or(|first| first.starts_with('#')) {
            continue;
        }
        if !words[1..]
            .windows(2)
            .any(|pair| is_type(pair[0]) && pair[1].starts_with("AAAA"))
        {
            return Err(Error::input(format!(
                "line {number} of {REVIEWERS} is not a name followed by a public key"
            ))
            .hint("write it like: ada@example.com ssh-ed25519 AAAAC3…"));
        }
        count += 1;
    }
    match count {
        0 => Err(Error::input(format!("{REVIEWERS} lists nobody"))
            .hint("add a reviewer, or delete the file")),
        count => Ok(count),
    }
}
