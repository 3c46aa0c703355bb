//! Calls GitHub's REST API, with a time limit, and repeats only what is safe to repeat.

use std::time::Duration;

use http::{HeaderMap, Method};
use octocrab::Octocrab;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::runtime::Runtime;

use crate::error::{Context, Error, Result};
use crate::event::Events;
use crate::{secrets, text};

const TRIES: u32 = 3;
const FIRST_PAUSE: Duration = Duration::from_millis(500);
/// For a rate limit. A job that waits longer costs more than running it again.
const LONGEST_WAIT: u64 = 90;
const MOST_PAGES: usize = 100;

pub struct Client {
    runtime: Runtime,
    octocrab: Octocrab,
    timeout: Duration,
    events: Events,
}

/// What a second call would do after a first one whose fate is unknown.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Twice {
    Harmless,
    Duplicates,
}

pub struct Reply {
    pub status: u16,
    headers: HeaderMap,
    body: String,
    /// The method and path, for errors.
    asked: String,
}

impl Reply {
    fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// The seconds that a rate limit asks for.
    fn wait(&self) -> Option<u64> {
        let number = |name| self.header(name)?.parse::<u64>().ok();
        let until_reset = || {
            let reset = number("x-ratelimit-reset")
                .filter(|_| number("x-ratelimit-remaining") == Some(0))?;
            Some(
                reset
                    .saturating_sub(jiff::Timestamp::now().as_second().unsigned_abs())
                    .saturating_add(1),
            )
        };
        let secondary = (self.status == 429 || self.body.contains("rate limit")).then_some(60);
        number("retry-after")
            .or_else(until_reset)
            .or(secondary)
            .filter(|_| [403, 429].contains(&self.status))
    }

    pub fn value<T: DeserializeOwned>(self) -> Result<T> {
        let body = if self.body.is_empty() {
            "null"
        } else {
            &self.body
        };
        if (200..300).contains(&self.status) {
            return serde_json::from_str(body)
                .context(format!("read GitHub's answer to {}", self.asked));
        }
        let said: Value = serde_json::from_str(body).unwrap_or_default();
        let details = said["errors"]
            .as_array()
            .into_iter()
            .flatten()
            .chain([&said]);
        let said: Vec<_> = details
            .filter_map(|detail| detail["message"].as_str())
            .collect();
        let hint = match (self.status, self.wait()) {
            (_, Some(seconds)) => format!("the rate limit ends in {seconds} s; run this again then"),
            (401, _) => "the token is wrong or has expired: set GH_TOKEN, or run `gh auth login`".into(),
            (403 | 404, _) => "check the repository's name and what the token may do there; Actions needs leave to create pull requests".into(),
            (500.., _) => "run this again later".into(),
            _ => "correct that, then run this again".into(),
        };
        let said = text::shorten(&said.join("; "), 300);
        Err(Error::failure(format!(
            "GitHub answered {} with {}: {said}",
            self.asked, self.status
        ))
        .hint(hint))
    }
}

impl Client {
    pub fn new(address: &str, token: &str, timeout: Duration, events: Events) -> Result<Self> {
        let wrong = |why| {
            Error::input(format!("{address} cannot be GitHub's API: {why}"))
                .hint("correct GITHUB_API_URL")
        };
        let uri: http::Uri = address.parse().map_err(|_| wrong("it is no URL"))?;
        let is_local =
            ["127.0.0.1", "localhost", "[::1]"].contains(&uri.host().unwrap_or_default());
        if uri.scheme_str() != Some("https") && !(is_local && uri.scheme_str() == Some("http")) {
            return Err(wrong("a token travels only by https"));
        }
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
        // It fails only if this has been done before.
        #[allow(
            deprecated,
            reason = "ring lacks only post-quantum key exchange, and builds in far less time"
        )]
        let _ = rustls::crypto::ring::default_provider().install_default();
        // Unlike octocrab's own client, this one heeds HTTPS_PROXY and NO_PROXY. Plain http stays on this machine.
        let http = if is_local {
            reqwest::Client::builder().no_proxy()
        } else {
            reqwest::Client::builder()
        };
        let http = http
            .build()
            .map_err(|error| cause(&error))
            .context("prepare the GitHub client")?;
        let build = async {
            Octocrab::builder()
                .base_uri(uri)?
                .personal_token(token.to_owned())
                .build_with_reqwest(http)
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

    fn once(&self, method: &Method, path: &str, body: Option<&Value>) -> Result<Reply> {
        let asked = format!("{method} {}", path.split('?').next().unwrap_or(path));
        let call = async {
            let request = http::Request::builder()
                .method(method)
                .uri(path)
                .header("accept", "application/vnd.github+json");
            let response = self
                .octocrab
                .execute(self.octocrab.build_request(request, body)?)
                .await?;
            let (status, headers) = (response.status().as_u16(), response.headers().clone());
            Ok::<_, octocrab::Error>((
                status,
                headers,
                self.octocrab.body_to_string(response).await?,
            ))
        };
        let problem = match self
            .runtime
            .block_on(async { tokio::time::timeout(self.timeout, call).await })
        {
            Ok(Ok((status, headers, body))) => {
                return Ok(Reply {
                    status,
                    headers,
                    body,
                    asked,
                });
            }
            Ok(Err(error)) => cause(&error),
            Err(_) => format!("no answer came in {} s", self.timeout.as_secs()),
        };
        Err(
            Error::failure(format!("could not reach GitHub for {asked}: {problem}"))
                .hint("run this again later"),
        )
    }

    pub fn call(
        &self,
        method: Method,
        path: &str,
        body: Option<&Value>,
        twice: Twice,
    ) -> Result<Reply> {
        let mut body = body.cloned();
        if let Some(body) = &mut body {
            secrets::scrub_json(body);
        }
        let body = body.as_ref();
        let mut outcome = self.once(&method, path, body);
        for attempt in 1..TRIES {
            let pause = match outcome.as_ref().map(|reply| (reply.status, reply.wait())) {
                // A call that was turned away has done nothing.
                Ok((_, Some(seconds @ ..=LONGEST_WAIT))) => Duration::from_secs(seconds),
                Ok((500.., _)) | Err(_) if twice == Twice::Harmless => {
                    FIRST_PAUSE * attempt * attempt
                }
                _ => break,
            };
            self.events.step(format!(
                "GitHub is busy; trying again in {:.1} s",
                pause.as_secs_f64()
            ));
            std::thread::sleep(pause);
            outcome = self.once(&method, path, body);
        }
        outcome
    }

    /// Every page. A list that is too long is an error, since a verdict must not rest on part of one.
    pub fn list<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>> {
        let (mut all, joint) = (Vec::new(), if path.contains('?') { '&' } else { '?' });
        for page in 1..=MOST_PAGES {
            let reply = self.call(
                Method::GET,
                &format!("{path}{joint}per_page=100&page={page}"),
                None,
                Twice::Harmless,
            )?;
            let has_more = reply
                .header("link")
                .is_some_and(|link| link.contains("rel=\"next\""));
            all.extend(reply.value::<Vec<T>>()?);
            if !has_more {
                return Ok(all);
            }
        }
        Err(Error::failure(format!(
            "{path} has more than {MOST_PAGES} pages"
        )))
    }
}

/// Octocrab's own wording holds a backtrace.
fn cause(error: &(dyn std::error::Error + 'static)) -> String {
    let root = std::iter::successors(Some(error), |error| error.source())
        .last()
        .unwrap_or(error);
    root.to_string().lines().next().unwrap_or_default().into()
}
