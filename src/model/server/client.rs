//! Requests to a model server: the key, time limits, bounded retries and the event stream.

use std::io::{BufRead, BufReader, Read};
use std::time::{Duration, Instant};

use serde_json::Value;
use ureq::http::{HeaderValue, Response};
use ureq::{Agent, Body, RequestBuilder};

use super::protocol::{FinishReason, StreamedReply};
use super::refusal::{RequestFailure, classify, is_unreadable_call};
use crate::error::{Error, Result};
use crate::model::address::{Address, Protocol};
use crate::model::{Sources, http};
use crate::text;

/// How often a request is tried, while its failure may be transient.
const TRIES: u32 = 3;
/// A provider's rate limits are by the minute, so its tries must span about that long.
const HOSTED_TRIES: u32 = 7;
const LONGEST_WAIT: Duration = Duration::from_secs(60);
/// The time limit for a request that needs no model, such as the list of models.
const QUICK_TIMEOUT: Duration = Duration::from_secs(20);
/// The limit on the size of one response. A stream spends some 300 bytes on a token.
const MOST_BYTES: u64 = 64 << 20;

/// What a request reports while it is under way.
pub enum StreamProgress {
    /// One event has come, with this much of the reply's text.
    Text(String),
    /// The reply starts again, for this reason.
    Retry(String),
}

/// Sends requests to one server, with that server's key.
#[derive(Clone)]
pub struct ServerClient {
    agent: Agent,
    address: Address,
    key: Option<String>,
    /// How long one whole reply may take.
    timeout: Duration,
}

impl ServerClient {
    /// Makes a client, and fails if the key that the server needs is missing or malformed.
    pub fn new(address: &Address, sources: &Sources, timeout: Duration) -> Result<Self> {
        let key = find_key(address, sources)?;
        // Code must go where the evidence says, so no redirect is followed, and a server on this
        // machine is never reached through a proxy.
        let mut config = http::client().max_redirects(0);
        if address.is_loopback() {
            config = config.proxy(None);
        }
        Ok(Self {
            agent: config.build().into(),
            address: address.clone(),
            key,
            timeout,
        })
    }

    /// Asks for a page, or posts a `question`. The inner error is the server's refusal.
    pub fn fetch_json(&self, url: &str, question: Option<&Value>) -> Result<Result<Value>> {
        let limit = QUICK_TIMEOUT.min(self.timeout);
        let response = match question {
            Some(question) => self.post(url, question, limit),
            None => self.prepared(self.agent.get(url), url, limit).call(),
        };
        let response = response.map_err(|cause| self.unreachable(&cause, limit))?;
        Ok(match self.successful_body(response) {
            Ok(body) => Ok(serde_json::from_reader(body).unwrap_or_default()),
            Err(refusal) => Err(refusal.into()),
        })
    }

    /// Asks for a reply, and passes on its text piece by piece. A transient failure is tried again.
    /// Returns `None` once `pass_on` wants no more.
    pub fn chat(
        &self,
        protocol: Protocol,
        request: &Value,
        pass_on: &dyn Fn(StreamProgress) -> bool,
    ) -> Result<Option<StreamedReply>, RequestFailure> {
        let most_tries = if self.address.is_hosted() {
            HOSTED_TRIES
        } else {
            TRIES
        };
        let mut tries = 0;
        loop {
            tries += 1;
            match self.chat_once(protocol, request, pass_on) {
                // The same request would bring the same call, so the model has to be told.
                Err(RequestFailure::Transient(error, _))
                    if request["tools"].is_array() && is_unreadable_call(&error) =>
                {
                    return Ok(Some(StreamedReply {
                        end: Some(FinishReason::Unreadable(error.message)),
                        ..StreamedReply::default()
                    }));
                }
                Err(RequestFailure::Transient(error, wait))
                    if tries < most_tries
                        && pass_on(StreamProgress::Retry(error.message.clone())) =>
                {
                    let backoff = Duration::from_millis(250 << tries);
                    let wait = wait.unwrap_or(backoff).min(LONGEST_WAIT);
                    http::pause(wait).map_err(RequestFailure::Permanent)?;
                }
                outcome => return outcome,
            }
        }
    }

    /// Makes one try of [`Self::chat`].
    fn chat_once(
        &self,
        protocol: Protocol,
        request: &Value,
        pass_on: &dyn Fn(StreamProgress) -> bool,
    ) -> Result<Option<StreamedReply>, RequestFailure> {
        let began = Instant::now();
        let response = self
            .post(&protocol.url(&self.address.base), request, self.timeout)
            .map_err(|cause| self.unreachable(&cause, self.timeout))?;
        let body = self.successful_body(response)?;
        let mut reply = StreamedReply::default();
        for line in self.event_lines(body)? {
            // Server-sent events have a prefix, and Ollama's lines of JSON have none.
            let data = line
                .strip_prefix("data:")
                .or(line.strip_prefix("error:"))
                .unwrap_or(&line);
            if data.trim() == "[DONE]" {
                reply.end.get_or_insert(FinishReason::Whole);
            }
            // A stream also has blank lines, comments and events' names, none of which is JSON.
            let Ok(event) = serde_json::from_str::<Value>(data) else {
                continue;
            };
            // The status line has gone out by now, so a later failure comes as an event.
            if !event["error"].is_null() || event["type"] == "error" || line.starts_with("error:") {
                let status = match event["error"]["code"].as_u64() {
                    Some(code @ 400..600) => code as u16,
                    _ => 500,
                };
                return Err(self.refusal(status, data, None));
            }
            // OpenAI's Responses API puts the failure inside the response.
            let response = &event["response"];
            let passing_status = match response["error"]["code"].as_str() {
                Some("rate_limit_exceeded") => Some(429),
                Some("server_error") => Some(500),
                _ => None,
            };
            if let Some(status) = passing_status {
                return Err(self.refusal(status, &response.to_string(), None));
            }
            let known = reply.text.len();
            protocol.read_event(&event, &mut reply);
            if !pass_on(StreamProgress::Text(reply.text[known..].into())) {
                return Ok(None);
            }
        }
        self.require_whole(reply, began).map(Some)
    }

    /// Splits a response into lines, each of which holds at most one event.
    fn event_lines(
        &self,
        mut body: impl BufRead,
    ) -> Result<impl Iterator<Item = String>, RequestFailure> {
        let start = body.fill_buf().unwrap_or_default();
        if start.trim_ascii_start().starts_with(b"<") {
            let host = &self.address.host;
            let error = Error::failure(format!(
                "{host} answered with a web page, and not as a model server"
            ));
            return Err(RequestFailure::Permanent(
                error.hint("check the URL: http://HOST:PORT/v1#MODEL"),
            ));
        }
        // A server that cannot stream may spread its one object over many lines.
        let is_spread = start.starts_with(b"{\n") || start.starts_with(b"{\r");
        let whole = if is_spread {
            std::io::read_to_string(&mut body).ok()
        } else {
            None
        };
        Ok(whole.into_iter().chain(body.lines().map_while(Result::ok)))
    }

    /// Fails for a reply whose stream has stopped without a proper end.
    fn require_whole(
        &self,
        reply: StreamedReply,
        began: Instant,
    ) -> Result<StreamedReply, RequestFailure> {
        let host = &self.address.host;
        match &reply.end {
            Some(FinishReason::Early(reason)) => {
                let reason = text::shorten(reason, 200);
                let error = Error::failure(format!("{host} ended the reply early ({reason})"));
                Err(RequestFailure::Permanent(
                    error.hint("try again, or with another model"),
                ))
            }
            Some(_) => Ok(reply),
            None if began.elapsed() >= self.timeout => Err(self.timed_out(self.timeout)),
            None => {
                let error = Error::failure(format!("the reply from {host} broke off"));
                Err(RequestFailure::Transient(
                    error.hint("see the server's log"),
                    None,
                ))
            }
        }
    }

    fn post(
        &self,
        url: &str,
        body: &Value,
        limit: Duration,
    ) -> Result<Response<Body>, ureq::Error> {
        self.prepared(self.agent.post(url), url, limit)
            .content_type("application/json")
            .send(body.to_string())
    }

    /// Gives a request its time limit, and the key in the header that this server reads.
    fn prepared<B>(
        &self,
        request: RequestBuilder<B>,
        url: &str,
        limit: Duration,
    ) -> RequestBuilder<B> {
        let request = request.config().timeout_global(Some(limit)).build();
        match &self.key {
            None => request,
            Some(key) if self.address.is("anthropic") => request
                .header("x-api-key", key)
                .header("anthropic-version", "2023-06-01"),
            // Gemini's own routes, outside its copy of OpenAI's, take the key in another header.
            Some(key) if self.address.is("gemini") && !url.starts_with(&self.address.base) => {
                request.header("x-goog-api-key", key)
            }
            Some(key) => request.header("authorization", format!("Bearer {key}")),
        }
    }

    /// The body of a successful response. Any other status becomes the failure that it stands for.
    fn successful_body(
        &self,
        response: Response<Body>,
    ) -> Result<impl BufRead + use<>, RequestFailure> {
        let status = response.status().as_u16();
        let wait = http::retry_after(&response);
        let mut body = BufReader::new(response.into_body().into_reader().take(MOST_BYTES));
        if status == 200 {
            return Ok(body);
        }
        let mut said = Vec::new();
        // The status is enough to report a failure, so a body that breaks off is used as it is.
        let _ = body.by_ref().take(1 << 16).read_to_end(&mut said);
        Err(self.refusal(status, &text::decode(&said), wait))
    }

    /// Classifies an error response, without the key, which servers often quote.
    fn refusal(&self, status: u16, body: &str, wait: Option<Duration>) -> RequestFailure {
        let body = match &self.key {
            // A short key is a placeholder, and would be found in any word.
            Some(key) if key.len() > 4 => body.replace(key, "…"),
            _ => body.to_owned(),
        };
        classify(&self.address, status, &body, wait)
    }

    /// The failure for a request that got no response at all.
    fn unreachable(&self, cause: &ureq::Error, limit: Duration) -> RequestFailure {
        if matches!(cause, ureq::Error::Timeout(ureq::Timeout::Global)) {
            return self.timed_out(limit);
        }
        let error = Error::failure(format!(
            "could not reach the model server at {}: {cause}",
            self.address.host
        ));
        let fix = if self.address.is_hosted() {
            "check the network"
        } else {
            "start the server"
        };
        RequestFailure::Transient(
            error.hint(format!("{fix}, or check --model and git's agent.model")),
            None,
        )
    }

    fn timed_out(&self, limit: Duration) -> RequestFailure {
        let message = format!(
            "{} gave no whole reply within {} s",
            self.address.host,
            limit.as_secs()
        );
        RequestFailure::Permanent(
            Error::failure(message)
                .hint("check the server, or allow more with `git config agent.timeout SECONDS`"),
        )
    }
}

/// The server's key, from the first of its variables that is set.
fn find_key(address: &Address, sources: &Sources) -> Result<Option<String>> {
    let names = address.key_variables();
    for name in &names {
        let Some(key) = sources.server_variables.get(name) else {
            continue;
        };
        if !key.is_ascii() || HeaderValue::from_str(key).is_err() {
            let message = format!("{name} has characters that no key has");
            return Err(Error::input(message).hint("set it again"));
        }
        return Ok(Some(key.clone()));
    }
    if address.is_hosted() {
        let message = format!("{} needs a key, and none is set", address.host);
        return Err(Error::input(message).hint(format!("export {}=…", names[0])));
    }
    Ok(None)
}
