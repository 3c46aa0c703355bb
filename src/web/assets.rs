//! The page's files, which are part of the program.

use axum::http::header::CONTENT_TYPE;
use axum::http::{Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};

macro_rules! files {
    ($($name:literal),*) => { &[$(($name, include_str!(concat!("page/", $name)))),*] };
}

/// Each file's name, with its text.
const FILES: &[(&str, &str)] = files![
    "index.html",
    "icon.svg",
    "style.css",
    "review.css",
    "api.js",
    "change.js",
    "compose.js",
    "diff.js",
    "dom.js",
    "evidence.js",
    "file.js",
    "files.js",
    "heading.js",
    "inbox.js",
    "insights.js",
    "intent.js",
    "live.js",
    "main.js",
    "notes.js",
    "settings.js",
    "store.js",
    "timeline.js",
    "verdict.js"
];

/// Serves one of the page's files. It gets every request that no route takes.
pub async fn get(method: Method, uri: Uri) -> Response {
    if method != Method::GET && method != Method::HEAD {
        return StatusCode::NOT_FOUND.into_response();
    }
    let wanted = match uri.path() {
        "/" => "index.html",
        path => path.trim_start_matches('/'),
    };
    let Some((name, content)) = FILES.iter().find(|(name, _)| *name == wanted) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let kind = match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    ([(CONTENT_TYPE, kind)], *content).into_response()
}
