//! Requests to a model server: the key, time limits, bounded retries and the event stream.

use std::io::{BufRead, BufReader, Read};
use std::time::{Duration, Instant};

use serde_json::Value;
use ureq::http::{HeaderValue, Response};
use ureq::{Agent, Body, RequestBuilder};

use super::protocol::{End, Heard};
use super::refusal::{Fault, refusal};
use crate::error::{Error, Result};
use crate::model::address::{Address, Protocol};
use crate::model::{Sources, http};

const TRIES: u32 = 3;
/// A provider's limits are by the minute.
const HOSTED_TRIES: u32 = 7;
const LONGEST_WAIT: Duration = Duration::from_secs(60);
/// For a question that needs no model.
const QUICK: Duration = Duration::from_secs(20);
/// Of one response. A stream spends some 300 bytes on a token.
const MOST_BYTES: u64 = 64 << 20;

pub enum Piece {
    /// One event has come, with this much of the reply's text.
    Text(String),
    /// The reply starts again, for this reason.
    Retry(String),
}

#[derive(Clone)]
pub struct Client {
    agent: Agent,
    address: Address,
    key: Option<String>,
    timeout: Duration,
}

impl Client {
    /// No redirect is followed, and loopback takes no proxy: code goes where the evidence says.
    pub fn new(address: &Address, sources: &Sources, timeout: Duration) -> Result<Self> {
        let names = address.key_variables();
        let key = match names
            .iter()
            .find_map(|name| Some((name, sources.server_variables.get(name)?)))
        {
            Some((name, key)) if !key.is_ascii() || HeaderValue::from_str(key).is_err() => {
                return Err(
                    Error::input(format!("{name} has characters that no key has"))
                        .hint("set it again"),
                );
            }
            None if address.is_hosted() => {
                return Err(
                    Error::input(format!("{} needs a key, and none is set", address.host))
                        .hint(format!("export {}=…", names[0])),
                );
            }
            found => found.map(|(_, key)| key.clone()),
        };
        let config = http::client().max_redirects(0);
        let config = if address.is_loopback() {
            config.proxy(None)
        } else {
            config
        };
        Ok(Self {
            agent: config.build().into(),
            address: address.clone(),
            key,
            timeout,
        })
    }

    /// Asks for a page, or posts a `question`. The inner error is the server's refusal.
    pub fn ask(&self, url: &str, question: Option<&Value>) -> Result<Result<Value>> {
        let limit = QUICK.min(self.timeout);
        let response = match question {
            Some(question) => self.post(url, question, limit),
            None => self.prepared(self.agent.get(url), url, limit).call(),
        };
        let body = self.accepted(response.map_err(|cause| self.unreachable(&cause, limit))?);
        Ok(body
            .map(|body| serde_json::from_reader(body).unwrap_or_default())
            .map_err(Error::from))
    }

    /// Passes on the reply's text piece by piece. `None` once `pass_on` wants no more.
    pub fn chat(
        &self,
        protocol: Protocol,
        request: &Value,
        pass_on: &dyn Fn(Piece) -> bool,
    ) -> Result<Option<Heard>, Fault> {
        let mut tries = 0;
        loop {
            tries += 1;
            let most = if self.address.is_hosted() {
                HOSTED_TRIES
            } else {
                TRIES
            };
            match self.chat_once(protocol, request, pass_on) {
                Err(Fault::Passing(error, wait))
                    if tries < most && pass_on(Piece::Retry(error.message.clone())) =>
                {
                    let wait = wait.unwrap_or(Duration::from_millis(250 << tries));
                    http::pause(wait.min(LONGEST_WAIT)).map_err(Fault::Lasting)?;
                }
                outcome => return outcome,
            }
        }
    }

    fn chat_once(
        &self,
        protocol: Protocol,
        request: &Value,
        pass_on: &dyn Fn(Piece) -> bool,
    ) -> Result<Option<Heard>, Fault> {
        let (began, host, mut heard) = (Instant::now(), &self.address.host, Heard::default());
        let response = self.post(&protocol.url(&self.address.base), request, self.timeout);
        let mut body =
            self.accepted(response.map_err(|cause| self.unreachable(&cause, self.timeout))?)?;
        if body
            .fill_buf()
            .is_ok_and(|start| start.trim_ascii_start().starts_with(b"<"))
        {
            let error = Error::failure(format!(
                "{host} answered with a web page, and not as a model server"
            ));
            return Err(Fault::Lasting(
                error.hint("check the URL: http://HOST:PORT/v1#MODEL"),
            ));
        }
        // A server that cannot stream may spread its one object over many lines.
        let is_spread = body
            .fill_buf()
            .is_ok_and(|start| start.starts_with(b"{\n") || start.starts_with(b"{\r"));
        let whole = is_spread
            .then(|| std::io::read_to_string(&mut body).ok())
            .flatten();
        for line in whole.into_iter().chain(body.lines().map_while(Result::ok)) {
            let data = line
                .strip_prefix("data:")
                .or(line.strip_prefix("error:"))
                .unwrap_or(&line);
            if data.trim() == "[DONE]" {
                heard.end.get_or_insert(End::Whole);
            }
            let Ok(event) = serde_json::from_str::<Value>(data) else {
                continue;
            };
            if !event["error"].is_null() || event["type"] == "error" || line.starts_with("error:") {
                let status = event["error"]["code"]
                    .as_u64()
                    .filter(|code| (400..600).contains(code));
                return Err(self.refusal(status.unwrap_or(500) as u16, data, None));
            }
            let known = heard.text.len();
            protocol.hear(&event, &mut heard);
            if !pass_on(Piece::Text(heard.text[known..].into())) {
                return Ok(None);
            }
        }
        match &heard.end {
            Some(End::Early(reason)) => {
                let message = format!(
                    "{host} ended the reply early ({})",
                    crate::text::shorten(reason, 200)
                );
                Err(Fault::Lasting(
                    Error::failure(message).hint("try again, or with another model"),
                ))
            }
            Some(_) => Ok(Some(heard)),
            None if began.elapsed() >= self.timeout => Err(self.late(self.timeout)),
            None => {
                let error = Error::failure(format!("the reply from {host} broke off"));
                Err(Fault::Passing(error.hint("see the server's log"), None))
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
            Some(key) if self.address.is("gemini") && !url.starts_with(&self.address.base) => {
                request.header("x-goog-api-key", key)
            }
            Some(key) => request.header("authorization", format!("Bearer {key}")),
        }
    }

    fn accepted(&self, response: Response<Body>) -> Result<impl BufRead + use<>, Fault> {
        let (status, wait) = (response.status().as_u16(), http::retry_after(&response));
        let mut body = BufReader::new(response.into_body().into_reader().take(MOST_BYTES));
        if status == 200 {
            return Ok(body);
        }
        let mut said = Vec::new();
        let _ = body.by_ref().take(1 << 16).read_to_end(&mut said);
        Err(self.refusal(status, &String::from_utf8_lossy(&said), wait))
    }

    fn refusal(&self, status: u16, body: &str, wait: Option<Duration>) -> Fault {
        // A short one is a placeholder, and would be found in any word.
        let secret = self.key.iter().filter(|key| key.len() > 4);
        refusal(
            &self.address,
            status,
            &secret.fold(body.to_owned(), |body, key| body.replace(key, "…")),
            wait,
        )
    }

    fn unreachable(&self, cause: &ureq::Error, limit: Duration) -> Fault {
        if matches!(cause, ureq::Error::Timeout(ureq::Timeout::Global)) {
            return self.late(limit);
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
        Fault::Passing(
            error.hint(format!("{fix}, or check --model and git's agent.model")),
            None,
        )
    }

    fn late(&self, limit: Duration) -> Fault {
        let message = format!(
            "{} gave no whole reply within {} s",
            self.address.host,
            limit.as_secs()
        );
        Fault::Lasting(
            Error::failure(message)
                .hint("check the server, or allow more with `git config agent.timeout SECONDS`"),
        )
    }
}
