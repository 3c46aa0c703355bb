//! What a server's refusal means, and what can be done about it.

use std::time::Duration;

use serde_json::Value;

use crate::error::Error;
use crate::model::address::Address;
use crate::text;

/// Why a request failed, by what can be done about it.
pub enum RequestFailure {
    /// The same request may work later, perhaps after the wait that the server asks for.
    Transient(Error, Option<Duration>),
    /// Another request may work. The text is what the server said.
    Rejected(Error, String),
    /// Trying again would not help.
    Permanent(Error),
}

impl From<RequestFailure> for Error {
    fn from(fault: RequestFailure) -> Self {
        let (RequestFailure::Transient(error, _)
        | RequestFailure::Rejected(error, _)
        | RequestFailure::Permanent(error)) = fault;
        error
    }
}

/// The error for a prompt that is longer than the server's context.
pub fn overflow(detail: &str) -> Error {
    let message = format!("the prompt does not fit the server's context ({detail})");
    let hint = "start the server with a larger context, \
                or state its real size with `git config agent.context N`";
    Error::failure(message).hint(hint)
}

/// The words by which servers say that a prompt is too long.
const CONTEXT_IS_FULL: &[&str] = &[
    "context size",
    "context length",
    "context window",
    "context_length",
    "prompt is too long",
    "input token count",
];

/// The words by which such a refusal speaks of the limit on the reply.
const REPLY_IS_COUNTED: &[&str] = &[
    "max_tokens",
    "in the completion",
    "for the completion",
    "in the output",
    "output tokens",
];

/// Whether a server's failure is that it could not parse the call which the model wrote. Ollama
/// passes on the words of its parsers for JSON and XML.
pub fn is_unreadable_call(error: &Error) -> bool {
    let said = error.message.to_lowercase();
    let signs = [
        "parsing tool call",
        "parse tool call",
        "tool call parsing",
        "xml syntax error",
        "failed to parse json",
        "unexpected end of json input",
        "invalid character '",
    ];
    signs.iter().any(|sign| said.contains(sign))
}

/// The words by which providers say that an account has no money left.
const CREDIT_IS_SPENT: &[&str] = &["insufficient_quota", "credit balance", "usage limits"];

/// The words by which servers say that they lack something, such as a model.
const NOT_FOUND: &[&str] = &[
    "not found",
    "not_found",
    "does not exist",
    "not a valid model",
    "invalid model",
];

/// What the body of an error response says.
struct ErrorBody {
    /// The server's message, short enough to show.
    message: String,
    /// The whole message and its error codes in lower case, to be searched.
    searchable: String,
}

impl ErrorBody {
    fn parse(body: &str) -> Self {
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
        let message = places.into_iter().find_map(Value::as_str).unwrap_or(body);
        let codes = [
            &error["code"],
            &error["type"],
            &error["param"],
            &value["code"],
        ]
        .map(|code| code.as_str().unwrap_or_default());
        Self {
            message: text::shorten(message, 400),
            searchable: format!("{message} {}", codes.join(" ")).to_lowercase(),
        }
    }

    fn says(&self, signs: &[&str]) -> bool {
        signs.iter().any(|sign| self.searchable.contains(sign))
    }
}

/// Decides what an error response means. The key must have been taken out of `body` already.
pub fn classify(
    address: &Address,
    status: u16,
    body: &str,
    wait: Option<Duration>,
) -> RequestFailure {
    // Servers disagree about statuses, so the words are looked at first.
    let body = ErrorBody::parse(body);
    let answer = format!("{} answered HTTP {status}: {}", address.host, body.message);
    // Some servers count the reply's limit against the context or the credit, so a lower one may do.
    if body.says(REPLY_IS_COUNTED) && (status == 402 || body.says(CONTEXT_IS_FULL)) {
        let error = if status == 402 {
            Error::failure(format!("the quota is spent: {answer}"))
                .hint("see your plan and billing at the provider, or try later")
        } else {
            overflow(&body.message)
        };
        return RequestFailure::Rejected(error, "max_tokens".into());
    }
    if status == 413 || body.says(CONTEXT_IS_FULL) {
        return RequestFailure::Permanent(overflow(&body.message));
    }
    let is_spent = status == 402 || body.says(CREDIT_IS_SPENT);
    if is_spent || (status == 429 && body.says(&["quota"])) {
        let error = Error::failure(format!("the quota is spent: {answer}"))
            .hint("see your plan and billing at the provider, or try later");
        // A quota for each minute comes back by itself, and credit does not.
        return if is_spent {
            RequestFailure::Permanent(error)
        } else {
            RequestFailure::Transient(error, wait)
        };
    }
    if matches!(status, 401 | 403) || (status == 400 && body.says(&["api key", "api_key"])) {
        let cause = if status == 403 {
            "access was refused"
        } else {
            "the key was not accepted"
        };
        let error = Error::failure(format!("{cause}: {answer}"));
        return RequestFailure::Permanent(error.hint(key_hint(address)));
    }
    if status < 500 && body.says(NOT_FOUND) && body.says(&["model"]) {
        let error = Error::failure(format!("the server has no such model: {answer}"));
        return RequestFailure::Permanent(error.hint(model_hint(address)));
    }
    let error = Error::failure(answer);
    match status {
        // llama-server refuses tools so, when it was started without its templates.
        500 if body.says(&["--jinja", "unsupported param"]) => {
            RequestFailure::Rejected(error.hint("see the server's log"), body.searchable)
        }
        408 | 429 | 500.. => RequestFailure::Transient(
            error.hint("see the server's log or status page, or try again later"),
            wait,
        ),
        300..=399 => RequestFailure::Permanent(
            error.hint("redirects are not followed; give --model the final URL"),
        ),
        // OpenRouter answers "no endpoints" when no provider takes one of the request's fields.
        404 | 405 if !body.says(&["no endpoints"]) => {
            RequestFailure::Permanent(error.hint("check the URL: http://HOST:PORT/v1#MODEL"))
        }
        _ => RequestFailure::Rejected(
            error.hint("this model or server cannot take the request; try another model"),
            body.searchable,
        ),
    }
}

/// Says where this server's key belongs.
fn key_hint(address: &Address) -> String {
    match address.key_variables().first() {
        Some(name) => format!("put a valid key in the {name} variable"),
        None => {
            "name the server by its URL, and put its key in the GIT_AGENT_API_KEY variable".into()
        }
    }
}

/// Says how to find a model that this server has.
fn model_hint(address: &Address) -> String {
    let server = address.naming("");
    let server = server.trim_end_matches([':', '#']);
    let listing = format!("`git agent model list {server}` shows its models");
    if address.is("ollama") {
        format!("fetch it with `ollama pull`; {listing}")
    } else {
        listing
    }
}
