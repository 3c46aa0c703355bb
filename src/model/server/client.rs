//! Requests to a model server: the key, time limits, bounded retries and the event stream.

use std::io::{BufRead, BufReader, Read};
use std::time::{Duration, Instant};

use serde_json::Value;
use ureq::http::{HeaderValue, Response};
use ureq::{Agent, Body, RequestBuilder};

use crate::error::{Error, Result};
use crate::model::catalog::Address;
use crate::model::{ToolCall, Usage, http};
use crate::text;

const TRIES: u32 = 3;
const LONGEST_WAIT: Duration = Duration::from_secs(30);
/// For a question that needs no model.
const QUICK: Duration = Duration::from_secs(20);
/// Of one response. A stream spends some 300 bytes on a token.
const MOST_BYTES: u64 = 64 << 20;

pub enum Piece {
    Text(String),
    /// More of the call at this place in the reply.
    Call(usize, ToolCall),
    /// The reply starts again, for this reason.
    Retry(String),
    End {
        cut_off: bool,
        stated: Option<Usage>,
    },
}

enum Fault {
    /// It may work again, perhaps after the wait that the server asks for.
    Passing(Error, Option<Duration>),
    Lasting(Error),
}

#[derive(Clone)]
pub struct Client {
    agent: Agent,
    address: Address,
    key: Option<String>,
    timeout: Duration,
}

pub fn overflow(detail: &str) -> Error {
    Error::failure(format!("the prompt does not fit the server's context ({detail})"))
        .hint("start the server with a larger context, and state it with `git config agent.context N`")
}

impl Client {
    /// No redirect is followed, and loopback takes no proxy: code goes where the evidence says.
    pub fn new(address: &Address, key: Option<String>, timeout: Duration) -> Result<Self> {
        if key.as_ref().is_some_and(|key| !key.is_ascii() || HeaderValue::from_str(key).is_err()) {
            return Err(Error::input("GIT_AGENT_API_KEY has characters that no key has").hint("set it again"));
        }
        let config = http::client().max_redirects(0);
        let config = if address.is_loopback() { config.proxy(None) } else { config };
        Ok(Self { agent: config.build().into(), address: address.clone(), key, timeout })
    }

    /// `None` where the server has no such page.
    pub fn get(&self, url: &str) -> Result<Option<Value>> {
        let limit = QUICK.min(self.timeout);
        let get = || {
            let response = self.prepared(self.agent.get(url), limit).call();
            match response.map_err(|cause| self.unreachable(&cause, limit))? {
                response if [404, 405, 501].contains(&response.status().as_u16()) => Ok(None),
                response => Ok(serde_json::from_reader(self.accepted(response)?).ok()),
            }
        };
        retry(get, &|_| true)
    }

    /// Passes on the reply piece by piece, for as long as `pass_on` wants more.
    pub fn chat(&self, request: &Value, pass_on: &dyn Fn(Piece) -> bool) -> Result<()> {
        retry(|| self.chat_once(request, pass_on), &|why| pass_on(Piece::Retry(why)))
    }

    fn chat_once(&self, request: &Value, pass_on: &dyn Fn(Piece) -> bool) -> Result<(), Fault> {
        let began = Instant::now();
        let post =
            self.prepared(self.agent.post(format!("{}/chat/completions", self.address.base)), self.timeout);
        let response = post.content_type("application/json").send(request.to_string());
        let body = self.accepted(response.map_err(|cause| self.unreachable(&cause, self.timeout))?)?;
        let (mut reason, mut stated) = (None, None);
        for line in body.lines().map_while(Result::ok) {
            // A server that cannot stream sends the whole reply as one object.
            let data = line.strip_prefix("data:").or(line.strip_prefix("error:")).unwrap_or(&line);
            let Ok(event) = serde_json::from_str::<Value>(data) else { continue };
            if !event["error"].is_null() || line.starts_with("error:") {
                return Err(self.refusal(500, data, None));
            }
            let choice = &event["choices"][0];
            // Thinking arrives in a field of its own, and passes as an empty piece.
            let said = if choice["delta"].is_object() { &choice["delta"] } else { &choice["message"] };
            let text = Piece::Text(said["content"].as_str().unwrap_or_default().into());
            let calls = said["tool_calls"].as_array().into_iter().flatten().enumerate().map(call_piece);
            if choice.is_object() && !std::iter::once(text).chain(calls).all(pass_on) {
                return Ok(());
            }
            reason = choice["finish_reason"].as_str().map(String::from).or(reason);
            let count = |name: &str| event["usage"][name].as_u64().map(|count| count as u32 as usize);
            if let (Some(tokens_in), Some(tokens_out)) = (count("prompt_tokens"), count("completion_tokens"))
            {
                stated = Some(Usage { tokens_in, tokens_out });
            }
        }
        match reason.as_deref() {
            Some("content_filter" | "abort" | "error") => {
                let message =
                    format!("{} ended the reply early ({})", self.address.host, reason.unwrap_or_default());
                Err(Fault::Lasting(Error::failure(message).hint("see the server's log")))
            }
            Some(reason) => {
                pass_on(Piece::End { cut_off: reason == "length", stated });
                Ok(())
            }
            None if began.elapsed() >= self.timeout => Err(self.late(self.timeout)),
            None => {
                let error = Error::failure(format!("the reply from {} broke off", self.address.host));
                Err(Fault::Passing(error.hint("see the server's log"), None))
            }
        }
    }

    fn prepared<B>(&self, request: RequestBuilder<B>, limit: Duration) -> RequestBuilder<B> {
        let request = request.config().timeout_global(Some(limit)).build();
        self.key.iter().fold(request, |request, key| request.header("authorization", format!("Bearer {key}")))
    }

    fn accepted(&self, response: Response<Body>) -> Result<impl BufRead + use<>, Fault> {
        let status = response.status().as_u16();
        let wait = response.headers().get("retry-after").and_then(|wait| wait.to_str().ok()?.parse().ok());
        let mut body = BufReader::new(response.into_body().into_reader().take(MOST_BYTES));
        if status == 200 {
            return Ok(body);
        }
        let mut said = Vec::new();
        let _ = body.by_ref().take(1 << 16).read_to_end(&mut said);
        Err(self.refusal(status, &String::from_utf8_lossy(&said), wait.map(Duration::from_secs)))
    }

    fn refusal(&self, status: u16, body: &str, wait: Option<Duration>) -> Fault {
        let value: Value = serde_json::from_str(body).unwrap_or_default();
        let places = [&value["error"]["message"], &value["error"], &value["message"]];
        let said = places.into_iter().find_map(Value::as_str).unwrap_or(body);
        let said =
            text::shorten(&self.key.iter().fold(said.to_owned(), |said, key| said.replace(key, "…")), 300);
        let error = Error::failure(format!("{} answered HTTP {status}: {said}", self.address.host));
        let lower = said.to_lowercase();
        match status {
            _ if ["context size", "context length", "context window"]
                .iter()
                .any(|words| lower.contains(words)) =>
            {
                Fault::Lasting(overflow(&said))
            }
            401 | 403 => Fault::Lasting(error.hint("put the server's key in the GIT_AGENT_API_KEY variable")),
            408 | 429 | 500.. => Fault::Passing(error.hint("see the server's log, or try again later"), wait),
            300..=399 => Fault::Lasting(error.hint("redirects are not followed; give --model the final URL")),
            _ => Fault::Lasting(error.hint("check the URL and the model's name: http://HOST:PORT/v1#MODEL")),
        }
    }

    fn unreachable(&self, cause: &ureq::Error, limit: Duration) -> Fault {
        if matches!(cause, ureq::Error::Timeout(ureq::Timeout::Global)) {
            return self.late(limit);
        }
        let error =
            Error::failure(format!("could not reach the model server at {}: {cause}", self.address.host));
        Fault::Passing(error.hint("start the server, or check --model and git's agent.model"), None)
    }

    fn late(&self, limit: Duration) -> Fault {
        let message = format!("{} gave no whole reply within {} s", self.address.host, limit.as_secs());
        Fault::Lasting(
            Error::failure(message)
                .hint("check the server, or allow more with `git config agent.timeout SECONDS`"),
        )
    }
}

fn call_piece((place, call): (usize, &Value)) -> Piece {
    // Some servers send the arguments as an object, and not as its text.
    let text = |value: &Value| match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    let function = &call["function"];
    Piece::Call(
        call["index"].as_u64().map_or(place, |index| index as usize),
        ToolCall {
            id: text(&call["id"]),
            name: text(&function["name"]),
            arguments: text(&function["arguments"]),
        },
    )
}

/// `go_on` is told why there is another try, and may call it off.
fn retry<T>(attempt: impl Fn() -> Result<T, Fault>, go_on: &dyn Fn(String) -> bool) -> Result<T> {
    let mut tries = 0;
    loop {
        tries += 1;
        match attempt() {
            Ok(value) => return Ok(value),
            Err(Fault::Passing(error, wait)) if tries < TRIES && go_on(error.message.clone()) => {
                let until =
                    Instant::now() + wait.unwrap_or(Duration::from_millis(250 << tries)).min(LONGEST_WAIT);
                while Instant::now() < until {
                    crate::interrupt::check()?;
                    std::thread::sleep(Duration::from_millis(20));
                }
            }
            Err(Fault::Passing(error, _) | Fault::Lasting(error)) => return Err(error),
        }
    }
}
