//! What a server's refusal means, and what can be done about it.

use std::time::Duration;

use serde_json::Value;

use crate::error::Error;
use crate::model::address::Address;
use crate::text;

pub enum Fault {
    /// It may work again, perhaps after the wait that the server asks for.
    Passing(Error, Option<Duration>),
    /// It may work with another request. The text is what the server said.
    Request(Error, String),
    Lasting(Error),
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        let (Fault::Passing(error, _) | Fault::Request(error, _) | Fault::Lasting(error)) = fault;
        error
    }
}

pub fn overflow(detail: &str) -> Error {
    Error::failure(format!("the prompt does not fit the server's context ({detail})")).hint(
        "start the server with a larger context, or state its real size with `git config agent.context N`",
    )
}

/// `body` no longer holds the key.
pub fn refusal(address: &Address, status: u16, body: &str, wait: Option<Duration>) -> Fault {
    let value: Value = serde_json::from_str(body).unwrap_or_default();
    // Gemini sends a list, and OpenRouter has the provider's own words further in.
    let value = value.get(0).unwrap_or(&value);
    let error = &value["error"];
    let places = [
        &error["metadata"]["raw"],
        &error["message"],
        error,
        &value["message"],
        &value["detail"],
    ];
    let said = places.into_iter().find_map(Value::as_str).unwrap_or(body);
    let codes = [
        &error["code"],
        &error["type"],
        &error["param"],
        &value["code"],
    ]
    .map(|code| code.as_str().unwrap_or_default());
    let all = format!("{said} {}", codes.join(" ")).to_lowercase();
    let says = |signs: &[&str]| signs.iter().any(|sign| all.contains(sign));
    let said = text::shorten(said, 400);
    let answer = format!("{} answered HTTP {status}: {said}", address.host);
    let failure =
        |cause: &str, hint: String| Error::failure(format!("{cause}: {answer}")).hint(hint);

    let is_full = [
        "context size",
        "context length",
        "context window",
        "context_length",
        "prompt is too long",
        "input token count",
    ];
    if says(&is_full) || status == 413 {
        return Fault::Lasting(overflow(&said));
    }
    let is_spent = status == 402 || says(&["insufficient_quota", "credit balance", "usage limits"]);
    if is_spent || status == 429 && says(&["quota"]) {
        let error = failure(
            "the quota is spent",
            "see your plan and billing at the provider, or try later".into(),
        );
        return if is_spent {
            Fault::Lasting(error)
        } else {
            Fault::Passing(error, wait)
        };
    }
    if matches!(status, 401 | 403) || status == 400 && says(&["api key", "api_key"]) {
        let hint = match address.key_variables().first() {
            Some(name) => format!("put a valid key in the {name} variable"),
            None => "name the server by its URL, and put its key in the GIT_AGENT_API_KEY variable"
                .into(),
        };
        return Fault::Lasting(failure(
            if status == 403 {
                "access was refused"
            } else {
                "the key was not accepted"
            },
            hint,
        ));
    }
    let is_absent = says(&[
        "not found",
        "not_found",
        "does not exist",
        "not a valid model",
        "invalid model",
    ]);
    if is_absent && says(&["model"]) && status < 500 {
        let listing = format!(
            "`git agent model list {}` shows its models",
            address.naming("").trim_end_matches([':', '#'])
        );
        let hint = if address.is("ollama") {
            format!("fetch it with `ollama pull`; {listing}")
        } else {
            listing
        };
        return Fault::Lasting(failure("the server has no such model", hint));
    }
    let error = Error::failure(answer);
    match status {
        // llama-server refuses tools so, when it was started without its templates.
        500 if says(&["--jinja", "unsupported param"]) => {
            Fault::Request(error.hint("see the server's log"), all)
        }
        408 | 429 | 500.. => Fault::Passing(
            error.hint("see the server's log or status page, or try again later"),
            wait,
        ),
        300..=399 => {
            Fault::Lasting(error.hint("redirects are not followed; give --model the final URL"))
        }
        404 | 405 if !says(&["no endpoints"]) => {
            Fault::Lasting(error.hint("check the URL: http://HOST:PORT/v1#MODEL"))
        }
        _ => Fault::Request(
            error.hint("this model or server cannot take the request; try another model"),
            all,
        ),
    }
}
