//! Lets no one else in: the API can run commands.

use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, CONTENT_TYPE, HOST, ORIGIN, WWW_AUTHENTICATE};
use axum::http::{HeaderName, HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use sha2::{Digest, Sha256};

use super::refusal::Refusal;
use super::{Address, MAX_BODY_BYTES, ServerState};
use crate::error::Error;

/// The headers of every response. They keep the page from running or loading anything foreign, and
/// other sites from framing or reading it.
const HEADERS: [(&str, &str); 6] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
    ),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "no-referrer"),
    ("cache-control", "no-store"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
];

/// A header's value. One that is not text counts as empty, and not as absent.
fn header(request: &Request, name: HeaderName) -> Option<&str> {
    let value = request.headers().get(name)?;
    Some(value.to_str().unwrap_or_default())
}

fn is_own_host(host: &str, port: u16) -> bool {
    ["127.0.0.1", "localhost"]
        .iter()
        .any(|name| host.eq_ignore_ascii_case(&format!("{name}:{port}")))
}

fn has_token(request: &Request, token: &str) -> bool {
    let credentials = header(request, AUTHORIZATION).and_then(|value| value.split_once(' '));
    let Some((scheme, given)) = credentials else {
        return false;
    };
    // Hashes are compared, so that the time taken tells nothing of the token.
    scheme.eq_ignore_ascii_case("bearer") && Sha256::digest(given) == Sha256::digest(token)
}

/// The refusal of a request whose header called `name` is another site's.
fn foreign(name: &str, address: &Address) -> Refusal {
    let error = Error::input(format!("the {name} is not this server's"));
    Refusal::new(
        StatusCode::FORBIDDEN,
        error.hint(format!("use {}", address.url)),
    )
}

/// Fails for a request that another site has sent, or that lacks the token.
fn admit(request: &Request, address: &Address) -> Result<(), Refusal> {
    // A name that someone else controls can be made to lead here.
    let host = header(request, HOST).unwrap_or_default();
    if !is_own_host(host, address.port) {
        return Err(foreign("Host", address));
    }
    if let Some(origin) = header(request, ORIGIN)
        && origin.strip_prefix("http://") != Some(host)
    {
        return Err(foreign("Origin", address));
    }
    // The page's own files need no token, since a browser fetches them before it can send one.
    if request.uri().path().starts_with("/api/") && !has_token(request, &address.token) {
        let error = Error::input("the token is missing or wrong").hint(
            "send `Authorization: Bearer TOKEN`, with the one that `git agent serve` printed",
        );
        return Err(Refusal::new(StatusCode::UNAUTHORIZED, error));
    }
    Ok(())
}

/// Gives what axum itself has refused the shape of our own errors.
fn with_json_error(response: Response) -> Response {
    let status = response.status();
    let kind = response.headers().get(CONTENT_TYPE);
    if !status.is_client_error() || kind.is_some_and(|kind| kind == "application/json") {
        return response;
    }
    let message = if status == StatusCode::PAYLOAD_TOO_LARGE {
        format!("a request may have at most {MAX_BODY_BYTES} bytes")
    } else {
        status.canonical_reason().unwrap_or_default().to_lowercase()
    };
    let error = Error::input(message).hint("docs/api.md lists the routes");
    Refusal::new(status, error).into_response()
}

/// The middleware around every route.
pub async fn guard(State(server): ServerState, request: Request, next: Next) -> Response {
    let mut response = match admit(&request, &server.address) {
        Ok(()) => with_json_error(next.run(request).await),
        Err(refusal) => refusal.into_response(),
    };
    let lacks_token = response.status() == StatusCode::UNAUTHORIZED;
    let headers = response.headers_mut();
    for (name, value) in HEADERS {
        headers.insert(name, HeaderValue::from_static(value));
    }
    if lacks_token {
        headers.insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
    }
    response
}
