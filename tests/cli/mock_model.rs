//! An OpenAI-compatible server on loopback that fills in any schema, and calls the tools with prepared code.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use axum::http::HeaderMap;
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
    /// Calls that are made one by one once the intent is stated, in place of writing the code.
    pub calls: VecDeque<(&'static str, Value)>,
    /// Calls that are made one by one before the intent is stated.
    pub early_calls: VecDeque<(&'static str, Value)>,
    /// The files that each of several writers makes, in place of the code.
    pub files_by_writer: Vec<Vec<(&'static str, String)>>,
    /// What it says of the differences between their attempts.
    pub ruling: Option<Value>,
    /// Code is held back while this is set.
    pub is_paused: bool,
    /// The values of fields that a schema asks for, in place of made-up ones.
    pub answers: Value,
    pub requests: Vec<Value>,
    /// That header of the last request.
    pub authorization: Option<String>,
}

fn fill(schema: &Value, request: &Value) -> Value {
    match schema["type"].as_str() {
        _ if schema["enum"].is_array() => schema["enum"][0].clone(),
        Some("array") | None => json!([]),
        Some("boolean") => false.into(),
        _ if request.to_string().contains("空格") => "去掉名字两端的空格。".into(),
        _ => "Do as <b>asked</b>.".into(),
    }
}

/// The next calls, given the names of the tools.
async fn calls(
    state: &Mutex<Script>,
    request: &Value,
    tools: &[&str],
) -> Vec<(&'static str, Value)> {
    let messages = request["messages"].as_array().unwrap();
    let lines = messages
        .iter()
        .filter_map(|message| message["content"].as_str())
        .flat_map(str::lines);
    let said: String = lines
        .filter(|line| line.starts_with("Task: ") || line.starts_with("The user adds: "))
        .collect();
    let path = if said.contains("src/auth.py") {
        "src/auth.py"
    } else {
        "src/names.py"
    };
    if tools.contains(&"report") {
        return vec![(
            "report",
            json!({"effect": "It differs.", "verdict": "sound", "findings": []}),
        )];
    }
    if said.contains("mumble") {
        return vec![("mumble", json!({}))];
    }
    for (words, choices) in [("digits", ["2", "3", "4"]), ("width", ["50", "80", "100"])] {
        if tools.contains(&"ask") && said.contains(words) {
            let question = format!("What should the {words} be?");
            return vec![("ask", json!({"question": question, "choices": choices}))];
        }
    }
    if tools.contains(&"ask") && said.contains("improve") {
        let choices = [
            "Return the names unchanged.",
            "Raise an error for an empty list.",
        ];
        return vec![(
            "ask",
            json!({"question": "What should be better?", "choices": choices}),
        )];
    }
    if tools.contains(&"intent") {
        if let Some(call) = state.lock().unwrap().early_calls.pop_front() {
            return vec![call];
        }
        let sentence = fill(&json!({"type": "string"}), request);
        return vec![(
            "intent",
            json!({"understanding": sentence, "success_criteria": [sentence], "files": [path]}),
        )];
    }
    while state.lock().unwrap().is_paused {
        tokio::time::sleep(std::time::Duration::from_millis(20)).await;
    }
    let mut script = state.lock().unwrap();
    if let Some(call) = script.calls.pop_front() {
        return vec![call];
    }
    let keyed = script.keyed.iter().find(|(words, _)| said.contains(words));
    let content = keyed.map_or(script.code.as_str(), |(_, code)| code);
    let finish = json!({"outcome": "done", "message": "Do as asked", "untested": "the project has no test of its own"});
    for (number, files) in (1..).zip(&script.files_by_writer) {
        if request
            .to_string()
            .contains(&format!("You are writer {number} of"))
        {
            let mut calls = Vec::new();
            for (path, content) in files {
                calls.push(("create", json!({"path": path, "content": content})));
            }
            calls.push(("finish", finish));
            return calls;
        }
    }
    vec![
        ("create", json!({"path": path, "content": content})),
        ("finish", finish),
    ]
}

async fn complete(state: Arc<Mutex<Script>>, headers: HeaderMap, request: Value) -> String {
    state.lock().unwrap().authorization = headers
        .get("authorization")
        .map(|it| it.to_str().unwrap().into());
    state.lock().unwrap().requests.push(request.clone());
    let delta = match request["response_format"]["json_schema"]["schema"]["properties"].as_object()
    {
        Some(fields) if fields.contains_key("ask_about") => {
            json!({"content": json!(state.lock().unwrap().ruling).to_string()})
        }
        Some(fields) => {
            let answers = state.lock().unwrap().answers.clone();
            let filled = Value::from_iter(fields.iter().map(|(name, schema)| {
                let answer = answers.get(name).cloned();
                (name, answer.unwrap_or_else(|| fill(schema, &request)))
            }));
            json!({"content": filled.to_string()})
        }
        None => {
            let tools = request["tools"].as_array().unwrap().iter();
            let tools: Vec<_> = tools
                .map(|tool| tool["function"]["name"].as_str().unwrap())
                .collect();
            let call = |(index, (name, arguments)): (usize, (&str, Value))| json!({"index": index, "function": {"name": name, "arguments": arguments.to_string()}});
            json!({"tool_calls": calls(&state, &request, &tools).await.into_iter().enumerate().map(call).collect::<Vec<_>>()})
        }
    };
    format!(
        "data: {}\n\ndata: [DONE]\n\n",
        json!({"choices": [{"delta": delta, "finish_reason": "stop"}]})
    )
}

impl MockModel {
    pub fn start(code: &str) -> Self {
        let state = Arc::new(Mutex::new(Script {
            code: code.into(),
            ..Script::default()
        }));
        let shared = state.clone();
        let routes = Router::new()
            .route(
                "/v1/models",
                get(async || Json(json!({"data": [{"id": "mock", "max_model_len": 32000}]}))),
            )
            .route(
                "/v1/chat/completions",
                post(move |headers, Json(request)| complete(shared.clone(), headers, request)),
            );
        Self {
            url: crate::sandbox::listen(routes) + "/v1",
            state,
        }
    }
}
