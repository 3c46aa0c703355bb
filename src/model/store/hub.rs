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

/// For a hub that is busy or failing.
const TRIES: u32 = 6;

#[derive(Debug)]
pub enum Miss {
    Refused { what: String, status: u16 },
    Unreachable(Error),
    Failed(Error),
}

impl From<Error> for Miss {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl From<Miss> for Error {
    fn from(miss: Miss) -> Self {
        match miss {
            Miss::Refused { what, status } => {
                Error::failure(format!("the hub refuses {what} (HTTP {status})"))
                    .hint("check the name, set a valid HF_TOKEN for a gated or private model, or choose another with --model")
            }
            Miss::Unreachable(error) | Miss::Failed(error) => error,
        }
    }
}

/// What the hub says about a file.
struct Remote {
    commit: String,
    hash: String,
    size: u64,
}

pub struct Repository<'a> {
    name: &'a str,
    folder: PathBuf,
    sources: &'a Sources,
    events: &'a Events,
}

impl<'a> Repository<'a> {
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

    /// The cached revision's folder. Once there is one, every further file comes from that revision.
    pub fn snapshot(&self) -> Option<PathBuf> {
        Some(self.folder.join("snapshots").join(self.revision()?))
    }

    fn revision(&self) -> Option<String> {
        let commit = fs::read_to_string(self.folder.join("refs/main")).ok()?;
        is_hash(commit.trim()).then(|| commit.trim().into())
    }

    pub fn get(&self, file: &str) -> Result<PathBuf, Miss> {
        if !is_hub_path(file) {
            return Err(
                Error::failure(format!("{} names the unsafe path `{file}`", self.name)).into(),
            );
        }
        if let Some(path) = self
            .snapshot()
            .map(|folder| folder.join(file))
            .filter(|p| p.exists())
        {
            return Ok(path);
        }
        let revision = self.revision().unwrap_or_else(|| "main".into());
        let url = format!(
            "{}/{}/resolve/{revision}/{file}",
            self.sources.endpoint, self.name
        );
        let remote = self.describe(&url, file)?;
        let blob = self.folder.join("blobs").join(&remote.hash);
        let _lock = self.lock(&remote.hash).context("lock the model cache")?;
        if !blob.exists() {
            self.download(&url, file, &remote, &blob)?;
        }
        Ok(self
            .link(file, &remote)
            .context("write to the model cache")?)
    }

    pub fn list(&self) -> Result<Vec<String>, Miss> {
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

    /// The hash is on the hub's own answer, before the redirect to its storage. Any
    /// other redirect, as for a renamed repository or from a mirror, is followed.
    fn describe(&self, url: &str, file: &str) -> Result<Remote, Miss> {
        let header = |response: &Response<Body>, names: &[&str]| {
            let value = names
                .iter()
                .find_map(|name| response.headers().get(*name))?;
            Some(
                value
                    .to_str()
                    .ok()?
                    .trim_start_matches("W/")
                    .trim_matches('"')
                    .to_owned(),
            )
        };
        let (mut response, mut url) = (self.send(Method::HEAD, url, 0)?, url.to_owned());
        for _ in 0..5 {
            let is_described = header(&response, &["x-repo-commit"]).is_some();
            match header(&response, &["location"]) {
                Some(path) if path.starts_with('/') => url = format!("{}{path}", origin(&url)),
                Some(other) if !is_described => url = other,
                _ => break,
            }
            response = self.send(Method::HEAD, &url, 0)?;
        }
        let remote = || {
            Some(Remote {
                commit: header(&response, &["x-repo-commit"]).filter(|id| is_hash(id))?,
                hash: header(&response, &["x-linked-etag", "etag"]).filter(|id| is_hash(id))?,
                size: header(&response, &["x-linked-size", "content-length"])?
                    .parse()
                    .ok()?,
            })
        };
        let unchecked =
            Error::failure(format!("the hub gave no revision, hash or size for {file}"))
                .hint("check that HF_ENDPOINT names a Hugging Face hub or a mirror of one");
        Ok(remote().ok_or(unchecked)?)
    }

    fn download(&self, url: &str, file: &str, remote: &Remote, blob: &Path) -> Result<(), Miss> {
        self.events
            .step(format!("Downloading {}/{file}", self.name));
        let partial = blob.with_extension("incomplete");
        let writing = || format!("write {}", partial.display());
        let mut output = File::options()
            .create(true)
            .append(true)
            .open(&partial)
            .context(writing())?;
        let length = |output: &File| output.metadata().map(|data| data.len()).context(writing());
        let (mut fruitless, mut furthest) = (0, length(&output)?);
        // The header is looked at whenever the file has doubled, until it is whole.
        let mut next_look = file.ends_with(".gguf").then_some(1);
        while length(&output)? < remote.size {
            let response = self.send(Method::GET, url, length(&output)?)?;
            if response.status() != 206 {
                output.set_len(0).context(writing())?;
            }
            let mut body = response.into_body().into_reader();
            let (mut done, mut buffer) = (length(&output)?, vec![0; 1 << 18]);
            while let Ok(count @ 1..) = body.read(&mut buffer) {
                crate::interrupt::check()?;
                output.write_all(&buffer[..count]).context(writing())?;
                done += count as u64;
                self.events.progress(done, remote.size, Unit::Bytes);
                if next_look.is_some_and(|size| done >= size) {
                    let is_whole = local::check_start(&partial, file)
                        .inspect_err(|_| drop(fs::remove_file(&partial)))?;
                    next_look = (!is_whole).then_some(2 * done);
                }
            }
            fruitless = if done > furthest { 0 } else { fruitless + 1 };
            furthest = furthest.max(done);
            if fruitless == FRUITLESS_TRIES {
                let message = format!(
                    "the download of {file} broke at {done} of {} bytes",
                    remote.size
                );
                return Err(Error::failure(message)
                    .hint("run the command again to resume it")
                    .into());
            }
        }
        if hash_like(&partial, &remote.hash)? != remote.hash {
            fs::remove_file(&partial).context(writing())?;
            let message = format!("{file} does not match the hub's hash, so it was discarded");
            return Err(Error::failure(message).hint("run the command again").into());
        }
        Ok(fs::rename(&partial, blob).context(writing())?)
    }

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

    fn link(&self, file: &str, remote: &Remote) -> io::Result<PathBuf> {
        let path = self
            .folder
            .join("snapshots")
            .join(&remote.commit)
            .join(file);
        let target = format!(
            "{}blobs/{}",
            "../".repeat(file.split('/').count() + 1),
            remote.hash
        );
        fs::create_dir_all(path.parent().unwrap_or(&self.folder))?;
        if !path.exists() {
            let _ = fs::remove_file(&path);
            std::os::unix::fs::symlink(target, &path)?;
        }
        if self.revision().is_none() {
            fs::create_dir_all(self.folder.join("refs"))?;
            fs::write(self.folder.join("refs/main"), &remote.commit)?;
        }
        Ok(path)
    }

    /// The token goes to the hub alone: the client drops it on a redirect to another host.
    fn send(&self, method: Method, url: &str, from: u64) -> Result<Response<Body>, Miss> {
        let unreachable =
            |message: String, hint: &str| Miss::Unreachable(Error::failure(message).hint(hint));
        if self.sources.offline {
            let message = format!("{} is not downloaded, and HF_HUB_OFFLINE is set", self.name);
            return Err(unreachable(
                message,
                "unset HF_HUB_OFFLINE, or give --model a local file",
            ));
        }
        let cannot_reach = |cause: String| {
            let message = format!("could not reach the hub for {}: {cause}", self.name);
            unreachable(
                message,
                "check the network and HF_ENDPOINT, or give --model a local file",
            )
        };
        let client = client(if method == Method::HEAD { 0 } else { 10 });
        let mut token = self
            .sources
            .token
            .as_ref()
            .filter(|_| origin(url) == origin(&self.sources.endpoint));
        let mut tries = 0;
        loop {
            tries += 1;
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
                .map_err(|cause| cannot_reach(cause.to_string()))?;
            match response.status().as_u16() {
                // An expired token is refused even for a public model.
                401 if token.take().is_some() => {}
                status @ (401 | 403 | 404) => {
                    return Err(Miss::Refused {
                        what: self.name.into(),
                        status,
                    });
                }
                429 | 500.. if tries < TRIES => {
                    let wait =
                        http::retry_after(&response).unwrap_or(Duration::from_millis(250 << tries));
                    http::pause(wait.min(Duration::from_secs(60)))?;
                }
                status @ 400.. => return Err(cannot_reach(format!("HTTP {status}"))),
                _ => return Ok(response),
            }
        }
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

fn is_hash(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// The hub names large files by SHA-256, and small ones by their git blob id.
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
