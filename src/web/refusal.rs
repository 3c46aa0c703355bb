//! The one shape of every error, and the reading of a request's body.

use axum::Json;
use axum::body::Bytes;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::error::{Error, Kind};

/// What a route returns.
pub type JsonResult<T> = Result<Json<T>, Refusal>;

/// An error with its HTTP status.
#[derive(Clone)]
pub struct Refusal {
    status: StatusCode,
    pub error: Error,
}

impl Refusal {
    pub fn new(status: StatusCode, error: Error) -> Self {
        Self { status, error }
    }

    pub fn conflict(error: Error) -> Self {
        Self::new(StatusCode::CONFLICT, error)
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        let status = match error.kind {
            Kind::Input => StatusCode::BAD_REQUEST,
            Kind::Interrupted if crate::interrupt::was_signalled() => {
                StatusCode::SERVICE_UNAVAILABLE
            }
            Kind::Interrupted | Kind::Budget => StatusCode::CONFLICT,
            Kind::Failure | Kind::Setup => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self { status, error }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.status, Json(json!({"error": self.error}))).into_response()
    }
}

/// Reads a request's JSON. An empty body stands for `{}`.
pub fn body<T: DeserializeOwned>(bytes: &Bytes) -> Result<T, Refusal> {
    serde_json::from_slice(if bytes.is_empty() { b"{}" } else { bytes }).map_err(|problem| {
        Error::input(format!("the body is not valid: {problem}"))
            .hint("send a JSON object, as docs/api.md describes")
            .into()
    })
}
