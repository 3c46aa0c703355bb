//! Calls GitHub's REST API, with a time limit, and repeats only what is safe to repeat.

use std::time::Duration;

use http::{HeaderMap, Method, Uri};
use octocrab::Octocrab;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::runtime::Runtime;

use crate::error::{Context, Error, Result};
use crate::event::Events;
use crate::{secrets, text};

/// How often a call is made at most.
const TRIES: u32 = 3;
const FIRST_PAUSE: Duration = Duration::from_millis(500);
/// The most seconds to wait for a rate limit. A job that waits longer costs more than running it
/// again.
const LONGEST_WAIT: u64 = 90;
const MOST_PAGES: usize = 100;

/// A blocking client for one host's API, with one token.
pub struct RestClient {
    runtime: Runtime,
    octocrab: Octocrab,
    timeout: Duration,
    events: Events,
}

/// Whether a call may be made again when it is not known what became of it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Repeat {
    /// A second call would change nothing more.
    Safe,
    /// A second call could create a second comment, or the like.
    Unsafe,
}

/// GitHub's answer to one call, with any status.
pub struct RestResponse {
    pub status: u16,
    headers: HeaderMap,
    body: String,
    /// The call's method and path, for errors.
    asked: String,
}

impl RestResponse {
    /// Reads a header as text.
    fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// Reads a header as a number.
    fn number(&self, header: &str) -> Option<u64> {
        self.header(header)?.parse().ok()
    }

    /// Returns the seconds to wait, if a rate limit has turned the call away.
    fn rate_limit_wait(&self) -> Option<u64> {
        if !matches!(self.status, 403 | 429) {
            return None;
        }
        if let Some(seconds) = self.number("retry-after") {
            return Some(seconds);
        }
        if self.number("x-ratelimit-remaining") == Some(0)
            && let Some(reset) = self.number("x-ratelimit-reset")
        {
            let now = jiff::Timestamp::now().as_second().unsigned_abs();
            return Some(reset.saturating_sub(now).saturating_add(1));
        }
        // A secondary limit may name no time, and GitHub then asks for a minute. Any other 403 is a
        // lack of permission.
        let is_secondary = self.status == 429 || self.body.contains("rate limit");
        is_secondary.then_some(60)
    }

    /// Reads the body of a success, and turns any other status into an error.
    pub fn value<T: DeserializeOwned>(self) -> Result<T> {
        if !(200..300).contains(&self.status) {
            return Err(self.error());
        }
        // A 204 has no body, which is no JSON.
        let body = if self.body.is_empty() {
            "null"
        } else {
            &self.body
        };
        serde_json::from_str(body).context(format!("read GitHub's answer to {}", self.asked))
    }

    /// Makes the error for a refusal, with GitHub's own reasons.
    fn error(&self) -> Error {
        let body: Value = serde_json::from_str(&self.body).unwrap_or_default();
        let details = body["errors"].as_array().into_iter().flatten();
        let messages: Vec<_> = details
            .chain([&body])
            .filter_map(|detail| detail["message"].as_str())
            .collect();
        let reasons = text::shorten(&messages.join("; "), 300);
        let message = format!(
            "GitHub answered {} with {}: {reasons}",
            self.asked, self.status
        );
        Error::failure(message).hint(self.hint())
    }

    /// Says what can be done about a refusal.
    fn hint(&self) -> String {
        if let Some(seconds) = self.rate_limit_wait() {
            return format!("the rate limit ends in {seconds} s; run this again then");
        }
        let hint = match self.status {
            401 => "the token is wrong or has expired: set GH_TOKEN, or run `gh auth login`",
            403 | 404 => {
                "check the repository's name and what the token may do there; \
                 Actions needs leave to create pull requests"
            }
            500.. => "run this again later",
            _ => "correct that, then run this again",
        };
        hint.into()
    }
}

impl RestClient {
    /// Prepares calls to the API at `address`, each of which may take up to `timeout`.
    pub fn new(address: &str, token: &str, timeout: Duration, events: Events) -> Result<Self> {
        let uri = parse_address(address)?;
        if !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(
                Error::input("the GitHub token holds characters that no token has")
                    .hint("copy it again"),
            );
        }
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .context("start the client")?;
        let transport = transport(&uri)?;
        // Octocrab can be built only inside a runtime.
        let build = async {
            Octocrab::builder()
                .base_uri(uri)?
                .personal_token(token.to_owned())
                .build_with_reqwest(transport)
        };
        let octocrab = runtime
            .block_on(build)
            .map_err(|error| cause(&error))
            .context("prepare the GitHub client")?;
        Ok(Self {
            runtime,
            octocrab,
            timeout,
            events,
        })
    }

    /// Makes a call one time, within the time limit.
    fn once(&self, method: &Method, path: &str, body: Option<&Value>) -> Result<RestResponse> {
        let asked = format!("{method} {}", path.split('?').next().unwrap_or(path));
        let call = async {
            let request = http::Request::builder()
                .method(method)
                .uri(path)
                .header("accept", "application/vnd.github+json");
            let request = self.octocrab.build_request(request, body)?;
            let response = self.octocrab.execute(request).await?;
            Ok::<_, octocrab::Error>(RestResponse {
                status: response.status().as_u16(),
                headers: response.headers().clone(),
                body: self.octocrab.body_to_string(response).await?,
                asked: asked.clone(),
            })
        };
        // The timer needs the runtime, so it is made inside a future.
        let limited = async { tokio::time::timeout(self.timeout, call).await };
        let problem = match self.runtime.block_on(limited) {
            Ok(Ok(response)) => return Ok(response),
            Ok(Err(error)) => cause(&error),
            Err(_) => format!("no answer came in {} s", self.timeout.as_secs()),
        };
        let message = format!("could not reach GitHub for {asked}: {problem}");
        Err(Error::failure(message).hint("run this again later"))
    }

    /// Makes a call, and repeats it after a passing failure where that is safe. Everything that is
    /// posted goes through here, so this is where it is scrubbed.
    pub fn call(
        &self,
        method: Method,
        path: &str,
        body: Option<&Value>,
        retry: Repeat,
    ) -> Result<RestResponse> {
        let mut body = body.cloned();
        if let Some(body) = &mut body {
            secrets::scrub_json(body);
        }
        let mut outcome = self.once(&method, path, body.as_ref());
        for attempt in 1..TRIES {
            let Some(pause) = pause_before_retry(&outcome, retry, attempt) else {
                break;
            };
            let seconds = pause.as_secs_f64();
            self.events
                .step(format!("GitHub is busy; trying again in {seconds:.1} s"));
            std::thread::sleep(pause);
            outcome = self.once(&method, path, body.as_ref());
        }
        outcome
    }

    /// Reads every page of a list. One that is too long is an error, since a verdict must not rest
    /// on part of it.
    pub fn list<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>> {
        let separator = if path.contains('?') { '&' } else { '?' };
        let mut items = Vec::new();
        for page in 1..=MOST_PAGES {
            let page_path = format!("{path}{separator}per_page=100&page={page}");
            let response = self.call(Method::GET, &page_path, None, Repeat::Safe)?;
            let has_more = response
                .header("link")
                .is_some_and(|link| link.contains("rel=\"next\""));
            items.extend(response.value::<Vec<T>>()?);
            if !has_more {
                return Ok(items);
            }
        }
        Err(Error::failure(format!(
            "{path} has more than {MOST_PAGES} pages"
        )))
    }
}

/// Reads the API's address, and refuses one to which the token would travel in the clear.
fn parse_address(address: &str) -> Result<Uri> {
    let problem = match address.parse::<Uri>() {
        Ok(uri) if uri.scheme_str() == Some("https") => return Ok(uri),
        Ok(uri) if uri.scheme_str() == Some("http") && is_local(&uri) => return Ok(uri),
        Ok(_) => "a token travels only by https",
        Err(_) => "it is no URL",
    };
    Err(
        Error::input(format!("{address} cannot be GitHub's API: {problem}"))
            .hint("correct GITHUB_API_URL"),
    )
}

/// Whether the address is on this machine.
fn is_local(uri: &Uri) -> bool {
    matches!(uri.host(), Some("127.0.0.1" | "localhost" | "[::1]"))
}

/// Makes the HTTP client. Unlike octocrab's own, it heeds HTTPS_PROXY and NO_PROXY.
fn transport(uri: &Uri) -> Result<reqwest::Client> {
    // It fails only if this has been done before.
    #[allow(
        deprecated,
        reason = "ring lacks only post-quantum key exchange, and builds in far less time"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let mut builder = reqwest::Client::builder();
    // Plain http must stay on this machine.
    if is_local(uri) {
        builder = builder.no_proxy();
    }
    builder
        .build()
        .map_err(|error| cause(&error))
        .context("prepare the GitHub client")
}

/// Says how long to wait after the call's `attempt`th try, or `None` if it is not to be repeated.
fn pause_before_retry(
    outcome: &Result<RestResponse>,
    retry: Repeat,
    attempt: u32,
) -> Option<Duration> {
    if let Ok(response) = outcome {
        // A call that was turned away has done nothing, so any may be repeated.
        if let Some(seconds @ ..=LONGEST_WAIT) = response.rate_limit_wait() {
            return Some(Duration::from_secs(seconds));
        }
        if response.status < 500 {
            return None;
        }
    }
    match retry {
        Repeat::Safe => Some(FIRST_PAUSE * attempt * attempt),
        Repeat::Unsafe => None,
    }
}

/// Words the innermost cause of an error in one line. Octocrab's own wording holds a backtrace.
fn cause(error: &(dyn std::error::Error + 'static)) -> String {
    let mut root = error;
    while let Some(source) = root.source() {
        root = source;
    }
    root.to_string().lines().next().unwrap_or_default().into()
}
