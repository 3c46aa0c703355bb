//! Downloads from a Hugging Face hub into the cache layout that its other clients use.
//!
//! A file gets its final name only after its hash has matched, so what is in the cache is whole.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::Value;
use sha2::{Digest, Sha256};
use ureq::http::{Method, Request, Response};
use ureq::{Agent, Body};

use crate::error::{Context, Error, Result};
use crate::event::{Events, Unit};
use crate::model::catalog::is_hub_path;
use crate::model::{Sources, http, local};

/// Connections in a row that may break without bringing a byte.
const FRUITLESS_TRIES: u32 = 3;

/// How often a request is tried while the hub is busy or failing.
const TRIES: u32 = 6;

/// The hub counts requests over windows of this length, so no wait need be longer.
const RATE_WINDOW: Duration = Duration::from_secs(300);

/// Why a file could not be had from the hub.
#[derive(Debug)]
pub enum HubError {
    /// The hub lacks it or withholds it, so another model may still be there.
    Refused { what: String, status: u16 },
    /// The repository is there, but none of its files is the one that is wanted.
    NoSuchFile(Error),
    /// The hub does not answer, so only a model that is already here can be used.
    Unreachable(Error),
    /// Anything else, such as a full disk or a wrong hash.
    Failed(Error),
}

impl From<Error> for HubError {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl From<HubError> for Error {
    fn from(error: HubError) -> Self {
        match error {
            HubError::Refused { what, status } => {
                let hint = "check the name, set a valid HF_TOKEN for a gated or private model, \
                            or choose another with --model";
                Error::failure(format!("the hub refuses {what} (HTTP {status})")).hint(hint)
            }
            HubError::NoSuchFile(error)
            | HubError::Unreachable(error)
            | HubError::Failed(error) => error,
        }
    }
}

/// What the hub says about a file.
struct HubFile {
    /// The repository's revision.
    commit: String,
    /// The hash of the content, which is also its name in the cache.
    hash: String,
    size: u64,
}

impl HubFile {
    /// Reads the hub's headers. Those with `x-linked` describe a large file that is stored
    /// elsewhere.
    fn from_headers(response: &Response<Body>) -> Option<Self> {
        let commit = header(response, &["x-repo-commit"])?;
        let hash = header(response, &["x-linked-etag", "etag"])?;
        let size = header(response, &["x-linked-size", "content-length"])?
            .parse()
            .ok()?;
        // Both become parts of paths, so nothing but a hash may pass.
        (is_hash(&commit) && is_hash(&hash)).then_some(Self { commit, hash, size })
    }
}

/// A download that is not whole yet.
struct PartialFile {
    path: PathBuf,
    output: File,
    length: u64,
    /// The length at which a GGUF file's header is next looked at. `None` once it has been seen
    /// whole, and for any other file.
    next_header_check: Option<u64>,
}

impl PartialFile {
    /// Opens what an earlier try has left of `file` at `path`, or an empty file.
    fn open(path: PathBuf, file: &str) -> Result<Self> {
        let output = File::options()
            .create(true)
            .append(true)
            .open(&path)
            .context(writing(&path))?;
        let length = output.metadata().context(writing(&path))?.len();
        Ok(Self {
            path,
            output,
            length,
            next_header_check: file.ends_with(".gguf").then_some(1),
        })
    }

    fn clear(&mut self) -> Result<()> {
        self.length = 0;
        self.output.set_len(0).context(writing(&self.path))
    }

    fn append(&mut self, bytes: &[u8]) -> Result<()> {
        self.length += bytes.len() as u64;
        self.output.write_all(bytes).context(writing(&self.path))
    }

    /// Fails, and deletes the download, as soon as its header shows a model that cannot be run.
    /// That spares the user the gigabytes behind it.
    fn check_header(&mut self, file: &str) -> Result<()> {
        if self
            .next_header_check
            .is_none_or(|length| self.length < length)
        {
            return Ok(());
        }
        match local::check_start(&self.path, file) {
            Ok(true) => self.next_header_check = None,
            // Each look reads the file from its start, so the next waits until it has doubled.
            Ok(false) => self.next_header_check = Some(2 * self.length),
            Err(error) => {
                let _ = fs::remove_file(&self.path);
                return Err(error);
            }
        }
        Ok(())
    }
}

/// What was being done, for an error about `path`.
fn writing(path: &Path) -> String {
    format!("write {}", path.display())
}

/// The first of these headers that is present, without the marks around an ETag.
fn header(response: &Response<Body>, names: &[&str]) -> Option<String> {
    let value = names
        .iter()
        .find_map(|name| response.headers().get(*name))?;
    let text = value.to_str().ok()?;
    Some(text.trim_start_matches("W/").trim_matches('"').to_owned())
}

/// One repository of the hub, and its folder in the cache.
///
/// There `blobs/HASH` holds a file's content, `snapshots/COMMIT/NAME` links to it, and `refs/main`
/// names the commit.
pub struct HubRepository<'a> {
    name: &'a str,
    folder: PathBuf,
    sources: &'a Sources,
    events: &'a Events,
}

impl<'a> HubRepository<'a> {
    pub fn new(name: &'a str, sources: &'a Sources, events: &'a Events) -> Self {
        let folder = sources
            .hub_cache
            .join(format!("models--{}", name.replace('/', "--")));
        Self {
            name,
            folder,
            sources,
            events,
        }
    }

    /// The cached revision's folder. Once there is one, every further file comes from that
    /// revision.
    pub fn snapshot(&self) -> Option<PathBuf> {
        Some(self.folder.join("snapshots").join(self.revision()?))
    }

    /// The commit that the cache has files of.
    fn revision(&self) -> Option<String> {
        let commit = fs::read_to_string(self.folder.join("refs/main")).ok()?;
        is_hash(commit.trim()).then(|| commit.trim().into())
    }

    /// The path of `file` in the cache, to which it is downloaded if it is not there yet.
    pub fn get(&self, file: &str) -> Result<PathBuf, HubError> {
        if !is_hub_path(file) {
            return Err(
                Error::failure(format!("{} names the unsafe path `{file}`", self.name)).into(),
            );
        }
        if let Some(folder) = self.snapshot()
            && folder.join(file).exists()
        {
            return Ok(folder.join(file));
        }
        let revision = self.revision().unwrap_or_else(|| "main".into());
        let url = format!(
            "{}/{}/resolve/{revision}/{file}",
            self.sources.endpoint, self.name
        );
        let remote = self.describe(&url, file)?;
        let blob = self.folder.join("blobs").join(&remote.hash);
        let _lock = self.lock(&remote.hash).context("lock the model cache")?;
        // Another process may have finished it while this one waited for the lock.
        if !blob.exists() {
            self.download(&url, file, &remote, &blob)?;
        }
        Ok(self
            .link(file, &remote)
            .context("write to the model cache")?)
    }

    /// The paths of all the repository's files.
    pub fn list(&self) -> Result<Vec<String>, HubError> {
        let url = format!(
            "{}/api/models/{}/tree/main?recursive=true",
            self.sources.endpoint, self.name
        );
        let body = self.send(Method::GET, &url, 0)?.into_body().into_reader();
        let entries: Vec<Value> =
            serde_json::from_reader(body).context("read the hub's file list")?;
        Ok(entries
            .iter()
            .filter_map(|entry| Some(entry["path"].as_str()?.into()))
            .collect())
    }

    /// Asks the hub for a file's revision, hash and size.
    fn describe(&self, url: &str, file: &str) -> Result<HubFile, HubError> {
        let mut url = url.to_owned();
        let mut response = self.send(Method::HEAD, &url, 0)?;
        // The hash is on the hub's own answer, before the redirect to its storage. Any other
        // redirect, as for a renamed repository or from a mirror, is followed.
        for _ in 0..5 {
            let is_described = header(&response, &["x-repo-commit"]).is_some();
            match header(&response, &["location"]) {
                Some(path) if path.starts_with('/') => url = format!("{}{path}", origin(&url)),
                Some(other) if !is_described => url = other,
                _ => break,
            }
            response = self.send(Method::HEAD, &url, 0)?;
        }
        HubFile::from_headers(&response).ok_or_else(|| {
            Error::failure(format!("the hub gave no revision, hash or size for {file}"))
                .hint("check that HF_ENDPOINT names a Hugging Face hub or a mirror of one")
                .into()
        })
    }

    /// Downloads `file` to `blob`. It goes on from an earlier try, and after a broken connection.
    fn download(
        &self,
        url: &str,
        file: &str,
        remote: &HubFile,
        blob: &Path,
    ) -> Result<(), HubError> {
        self.events
            .step(format!("Downloading {}/{file}", self.name));
        let mut partial = PartialFile::open(blob.with_extension("incomplete"), file)?;
        let mut fruitless_tries = 0;
        // Progress is measured against the furthest point so far. Otherwise a server that starts
        // over and breaks at the same place would be tried for ever.
        let mut furthest = partial.length;
        while partial.length < remote.size {
            let response = self.send(Method::GET, url, partial.length)?;
            // A server that ignores the range sends the file from its start.
            if response.status() != 206 {
                partial.clear()?;
            }
            let mut body = response.into_body().into_reader();
            let mut buffer = vec![0; 1 << 18];
            while let Ok(count @ 1..) = body.read(&mut buffer) {
                crate::interrupt::check()?;
                partial.append(&buffer[..count])?;
                self.events
                    .progress(partial.length, remote.size, Unit::Bytes);
                partial.check_header(file)?;
            }
            if partial.length > furthest {
                furthest = partial.length;
                fruitless_tries = 0;
            } else {
                fruitless_tries += 1;
            }
            if fruitless_tries == FRUITLESS_TRIES {
                let message = format!(
                    "the download of {file} broke at {} of {} bytes",
                    partial.length, remote.size
                );
                return Err(Error::failure(message)
                    .hint("run the command again to resume it")
                    .into());
            }
        }
        if hash_like(&partial.path, &remote.hash)? != remote.hash {
            // If it stayed, the next try would resume from the same wrong bytes.
            fs::remove_file(&partial.path).context(writing(&partial.path))?;
            let message = format!("{file} does not match the hub's hash, so it was discarded");
            return Err(Error::failure(message).hint("run the command again").into());
        }
        Ok(fs::rename(&partial.path, blob).context(writing(&partial.path))?)
    }

    /// Takes the lock on one blob, at the path where the hub's other clients look for it.
    fn lock(&self, hash: &str) -> io::Result<File> {
        let locks = self
            .sources
            .hub_cache
            .join(".locks")
            .join(self.folder.file_name().unwrap_or_default());
        fs::create_dir_all(self.folder.join("blobs"))?;
        fs::create_dir_all(&locks)?;
        let lock = File::create(locks.join(format!("{hash}.lock")))?;
        if lock.try_lock().is_err() {
            self.events
                .step("Waiting for another download of this model");
            lock.lock()?;
        }
        Ok(lock)
    }

    /// Gives a downloaded blob its name in the snapshot, and returns that path.
    fn link(&self, file: &str, remote: &HubFile) -> io::Result<PathBuf> {
        let path = self
            .folder
            .join("snapshots")
            .join(&remote.commit)
            .join(file);
        // The link climbs out of the file's own folders, the commit's and `snapshots`.
        let target = format!(
            "{}blobs/{}",
            "../".repeat(file.split('/').count() + 1),
            remote.hash
        );
        fs::create_dir_all(path.parent().unwrap_or(&self.folder))?;
        if !path.exists() {
            // A link whose blob was deleted does not "exist", but is still in the way.
            let _ = fs::remove_file(&path);
            std::os::unix::fs::symlink(target, &path)?;
        }
        // A revision that is there stays, so that all of a model's files come from one commit.
        if self.revision().is_none() {
            fs::create_dir_all(self.folder.join("refs"))?;
            fs::write(self.folder.join("refs/main"), &remote.commit)?;
        }
        Ok(path)
    }

    /// Requests `url` from the byte `from` on, and tries again while the hub is busy.
    fn send(&self, method: Method, url: &str, from: u64) -> Result<Response<Body>, HubError> {
        if self.sources.offline {
            let message = format!("{} is not downloaded, and HF_HUB_OFFLINE is set", self.name);
            let hint = "unset HF_HUB_OFFLINE, or give --model a local file";
            return Err(HubError::Unreachable(Error::failure(message).hint(hint)));
        }
        // `describe` follows its redirects itself, to read the headers on the way.
        let client = client(if method == Method::HEAD { 0 } else { 10 });
        // The token goes to the hub alone. The client also drops it on a redirect to another host.
        let is_hub = origin(url) == origin(&self.sources.endpoint);
        let mut token = if is_hub {
            self.sources.token.as_ref()
        } else {
            None
        };
        let mut tries = 0;
        loop {
            tries += 1;
            // Sizes and ranges are of the file as it is stored, so the hub is asked not to compress
            // it.
            let mut request = Request::builder()
                .method(&method)
                .uri(url)
                .header("accept-encoding", "identity");
            if let Some(token) = token {
                request = request.header("authorization", format!("Bearer {token}"));
            }
            if from > 0 {
                request = request.header("range", format!("bytes={from}-"));
            }
            let request = request
                .body(())
                .context("make a request from HF_ENDPOINT and HF_TOKEN")?;
            let response = client
                .run(request)
                .map_err(|cause| self.cannot_reach(cause.to_string()))?;
            match response.status().as_u16() {
                // An expired token is refused even for a public model.
                401 if token.is_some() => token = None,
                status @ (401 | 403 | 404) => {
                    return Err(HubError::Refused {
                        what: self.name.into(),
                        status,
                    });
                }
                429 if tries < TRIES
                    && let Some(reset) = http::rate_limit_reset(&response) =>
                {
                    let wait = reset.clamp(Duration::from_secs(1), RATE_WINDOW);
                    self.events.notice(format!(
                        "the hub's rate limit is reached; trying again in {} s",
                        wait.as_secs()
                    ));
                    http::pause(wait)?;
                }
                429 | 500.. if tries < TRIES => {
                    let wait =
                        http::retry_after(&response).unwrap_or(Duration::from_millis(250 << tries));
                    http::pause(wait.min(Duration::from_secs(60)))?;
                }
                status @ 400.. => return Err(self.cannot_reach(format!("HTTP {status}"))),
                _ => return Ok(response),
            }
        }
    }

    fn cannot_reach(&self, cause: String) -> HubError {
        let message = format!("could not reach the hub for {}: {cause}", self.name);
        let hint = "check the network and HF_ENDPOINT, or give --model a local file";
        HubError::Unreachable(Error::failure(message).hint(hint))
    }
}

/// A URL's scheme and host.
fn origin(url: &str) -> &str {
    url.match_indices('/')
        .nth(2)
        .map_or(url, |(at, _)| &url[..at])
}

fn client(redirects: u32) -> Agent {
    let config = http::client()
        .max_redirects(redirects)
        .redirect_auth_headers(ureq::config::RedirectAuthHeaders::SameHost)
        // A mirror may fetch a whole file before it sends the first byte.
        .timeout_per_read(Some(Duration::from_secs(300)));
    config.build().into()
}

/// Whether `text` is a SHA-1 or a SHA-256 in hexadecimal.
fn is_hash(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Hashes a file in the way that `expected` was made. The hub names large files by SHA-256, and
/// small ones by their git blob id.
fn hash_like(path: &Path, expected: &str) -> Result<String> {
    if expected.len() == 40 {
        return crate::git::blob_id_of(path);
    }
    let mut hasher = Sha256::new();
    File::open(path)
        .and_then(|mut file| io::copy(&mut file, &mut hasher))
        .context("read the download")?;
    Ok(format!("{:x}", hasher.finalize()))
}
