//! Lets no one else in: the API can run commands.

use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, CONTENT_TYPE, HOST, ORIGIN, WWW_AUTHENTICATE};
use axum::http::{HeaderName, HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use sha2::{Digest, Sha256};

use super::refusal::Refusal;
use super::{Address, Shared};
use crate::error::Error;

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

fn admit(request: &Request, Address { port, token, url }: &Address) -> Result<(), Refusal> {
    let header = |name| {
        request
            .headers()
            .get(name)
            .map(|value: &HeaderValue| value.to_str().unwrap_or_default())
    };
    let forbidden = |what: &str| {
        Refusal::new(
            StatusCode::FORBIDDEN,
            Error::input(format!("{what} is not this server's")).hint(format!("use {url}")),
        )
    };
    // A name that someone else controls can be made to lead here.
    let is_own = |host: &&str| {
        ["127.0.0.1", "localhost"]
            .iter()
            .any(|name| host.eq_ignore_ascii_case(&format!("{name}:{port}")))
    };
    let host = header(HOST)
        .filter(is_own)
        .ok_or_else(|| forbidden("the Host"))?;
    if header(ORIGIN).is_some_and(|origin| origin.strip_prefix("http://") != Some(host)) {
        return Err(forbidden("the Origin"));
    }
    let given = header(AUTHORIZATION)
        .and_then(|value| value.split_once(' '))
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    // Hashes are compared, so that the time taken tells nothing of the token.
    if request.uri().path().starts_with("/api/")
        && given.map(|(_, given)| Sha256::digest(given)) != Some(Sha256::digest(token))
    {
        let error = Error::input("the token is missing or wrong").hint(
            "send `Authorization: Bearer TOKEN`, with the one that `git agent serve` printed",
        );
        return Err(Refusal::new(StatusCode::UNAUTHORIZED, error));
    }
    Ok(())
}

pub async fn guard(State(server): Shared, request: Request, next: Next) -> Response {
    let mut response = match admit(&request, &server.address) {
        Ok(()) => next.run(request).await,
        Err(refusal) => refusal.into_response(),
    };
    // What axum itself refuses gets the usual shape.
    let status = response.status();
    if status.is_client_error()
        && response
            .headers()
            .get(CONTENT_TYPE)
            .is_none_or(|kind| kind != "application/json")
    {
        let message = match status {
            StatusCode::PAYLOAD_TOO_LARGE => {
                format!("a request may have at most {} bytes", super::MAX_BODY_BYTES)
            }
            _ => status.canonical_reason().unwrap_or_default().to_lowercase(),
        };
        response = Refusal::new(
            status,
            Error::input(message).hint("docs/api.md lists the routes"),
        )
        .into_response();
    }
    let headers = response.headers_mut();
    headers.extend(HEADERS.map(|(name, value)| {
        (
            HeaderName::from_static(name),
            HeaderValue::from_static(value),
        )
    }));
    headers.extend(
        (status == StatusCode::UNAUTHORIZED)
            .then(|| (WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))),
    );
    response
}
