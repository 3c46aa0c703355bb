//! An OpenAI-compatible server on loopback that fills in any schema, and writes prepared code.

use std::sync::{Arc, Mutex};

use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::{Value, json};

pub struct MockModel {
    pub url: String,
    pub state: Arc<Mutex<Script>>,
}

#[derive(Default)]
pub struct Script {
    /// Written when nothing in `keyed` applies.
    code: String,
    /// Other code, for a prompt that holds the words.
    pub keyed: Vec<(&'static str, &'static str)>,
    /// Code is held back while this is set.
    pub is_paused: bool,
    pub requests: Vec<Value>,
}

fn fill(name: &str, schema: &Value, request: &Value) -> Value {
    match (name, schema["type"].as_str()) {
        _ if schema["enum"].is_array() => schema["enum"][0].clone(),
        (_, Some("array") | None) => json!([]),
        (_, Some("boolean")) => false.into(),
        // The second reading of a vague request is the sampled one.
        ("behaviour", _) if request["temperature"].as_f64() > Some(0.0) => {
            "Raise an error for an empty list.".into()
        }
        ("behaviour", _) => "Return the names unchanged.".into(),
        _ if request.to_string().contains("空格") => "去掉名字两端的空格。".into(),
        _ => "Do as <b>asked</b>.".into(),
    }
}

async fn complete(state: Arc<Mutex<Script>>, request: Value) -> String {
    state.lock().unwrap().requests.push(request.clone());
    let text = match request["response_format"]["json_schema"]["schema"]["properties"].as_object() {
        Some(fields) => {
            Value::from_iter(fields.iter().map(|(name, schema)| (name, fill(name, schema, &request))))
                .to_string()
        }
        None => {
            while state.lock().unwrap().is_paused {
                tokio::time::sleep(std::time::Duration::from_millis(20)).await;
            }
            let script = state.lock().unwrap();
            let keyed = script.keyed.iter().find(|(words, _)| request.to_string().contains(words));
            format!("```\n{}\n```\n", keyed.map_or(script.code.as_str(), |(_, code)| code))
        }
    };
    format!(
        "data: {}\n\ndata: [DONE]\n\n",
        json!({"choices": [{"delta": {"content": text}, "finish_reason": "stop"}]})
    )
}

impl MockModel {
    pub fn start(code: &str) -> Self {
        let state = Arc::new(Mutex::new(Script { code: code.into(), ..Script::default() }));
        let shared = state.clone();
        let routes = Router::new()
            .route(
                "/v1/models",
                get(async || Json(json!({"data": [{"id": "mock", "max_model_len": 32000}]}))),
            )
            .route("/v1/chat/completions", post(move |Json(request)| complete(shared.clone(), request)));
        Self { url: crate::sandbox::listen(routes) + "/v1", state }
    }
}
