//! Each provider as a stand-in on loopback, which refuses what the real one is known to refuse.

use std::io::Write;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::http::{HeaderMap, StatusCode, Uri};
use serde_json::{Value, json};

use crate::sandbox::{Ran, Sandbox, finish, listen};

type Answer = Result<String, (StatusCode, String)>;
type Requests = Arc<Mutex<Vec<Value>>>;

fn items(list: &Value) -> impl DoubleEndedIterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn refuse(status: u16, message: &str) -> (StatusCode, String) {
    (
        StatusCode::from_u16(status).unwrap(),
        json!({"error": {"message": message}}).to_string(),
    )
}

fn require(holds: bool, message: &str) -> Result<(), (StatusCode, String)> {
    if holds {
        Ok(())
    } else {
        Err(refuse(400, message))
    }
}

fn events(all: impl IntoIterator<Item = Value>) -> Answer {
    Ok(all
        .into_iter()
        .map(|event| format!("data: {event}\n\n"))
        .collect())
}

/// The model: its text, and its calls with their ids.
fn decide(request: &Value) -> (String, Vec<(String, &'static str, Value)>) {
    let tools = if request["tool_choice"].is_null() && request["tools"].is_array() {
        request["tools"].to_string()
    } else {
        String::new()
    };
    let has = |name: &str| tools.contains(&format!("\"name\":\"{name}\""));
    let intent =
        json!({"understanding": "Trim.", "success_criteria": ["Trims."], "files": ["src/auth.py"]});
    let calls = match () {
        () if has("greet") => vec![("greet", json!({"name": "Ada"}))],
        () if tools.is_empty() => Vec::new(),
        () if !request.to_string().contains("a distant line") => {
            vec![("read", json!({"path": "notes.cfg"}))]
        }
        () if has("report") => {
            vec![(
                "report",
                json!({"effect": "Trims.", "verdict": "sound", "findings": []}),
            )]
        }
        () if has("intent") => vec![("intent", intent)],
        () => vec![
            (
                "create",
                json!({"path": "src/auth.py", "content": "trim = True\n"}),
            ),
            (
                "finish",
                json!({"outcome": "done", "message": "Trim", "untested": "there are no tests"}),
            ),
        ],
    };
    let review = json!({"notes": "Fine.", "review_result": "on_course", "next_step": "Merge.", "recommend_continue": false});
    let text = if calls.is_empty() {
        format!("Here it is:\n```json\n{review}\n```")
    } else {
        String::new()
    };
    (
        text,
        calls
            .into_iter()
            .map(|(name, input)| (format!("id_{:x}", fastrand::u64(..)), name, input))
            .collect(),
    )
}

/// The rules that OpenAI and Anthropic have for a binding schema.
fn require_plain(schema: &Value) -> Result<(), (StatusCode, String)> {
    let typed = schema["properties"]
        .as_object()
        .into_iter()
        .flatten()
        .all(|(_, field)| field["type"].is_string());
    require(
        typed && !schema.to_string().contains("maxLength"),
        "Invalid: a keyword is not permitted, or a type is missing",
    )
}

fn openai(request: &Value) -> Answer {
    require(
        request["temperature"].is_null(),
        "Unsupported parameter: 'temperature'",
    )?;
    require_plain(&request["text"]["format"]["schema"])?;
    let kinds: Vec<_> = items(&request["input"])
        .map(|item| item["type"].as_str().unwrap_or("message"))
        .collect();
    let count = |kind| kinds.iter().filter(|own| **own == kind).count();
    require(
        count("function_call") == count("function_call_output"),
        "No output found for a call",
    )?;
    require(
        count("function_call") == 0 || count("reasoning") > 0,
        "A call came without its item",
    )?;
    let (text, calls) = decide(request);
    let thought = json!({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "x", "status": null});
    let calls = calls.into_iter().map(|(id, name, input)| json!({"type": "function_call", "call_id": id, "name": name, "arguments": input.to_string()}));
    let usage = json!({"input_tokens": 1000, "output_tokens": 10, "input_tokens_details": {"cached_tokens": 900}});
    let response = json!({"output": Value::from_iter([thought].into_iter().chain(calls)), "usage": usage, "error": null});
    events([
        json!({"type": "response.output_text.delta", "delta": text}),
        json!({"type": "response.completed", "response": response}),
    ])
}

fn anthropic(request: &Value) -> Answer {
    require(
        request["temperature"].is_null() && request["top_p"].is_null(),
        "Extra inputs are not permitted",
    )?;
    require(
        request["max_tokens"]
            .as_u64()
            .is_some_and(|most| most <= 8192),
        "Too many",
    )?;
    require_plain(&request["output_config"]["format"]["schema"])?;
    // A signature holds for the tools that it was made with.
    let signature = request["tools"].to_string().len().to_string();
    for (at, message) in items(&request["messages"]).enumerate() {
        require(
            message["role"] == ["user", "assistant"][at % 2],
            "roles must alternate",
        )?;
        for block in items(&message["content"]) {
            require(block["text"] != "", "content blocks must be non-empty")?;
            require(
                block["type"] != "thinking" || block["signature"] == signature,
                "Invalid `signature` in `thinking` block",
            )?;
            let mut next = items(&request["messages"][at + 1]["content"]);
            require(
                block["type"] != "tool_use"
                    || next.any(|result| result["tool_use_id"] == block["id"]),
                "A result is missing",
            )?;
        }
    }
    let start = |index: usize, block: Value| json!({"type": "content_block_start", "index": index, "content_block": block});
    let more = |index: usize, delta: Value| json!({"type": "content_block_delta", "index": index, "delta": delta});
    let (text, calls) = decide(request);
    let cached = if request["cache_control"].is_object() {
        900
    } else {
        0
    };
    let mut all = vec![
        json!({"type": "message_start", "message": {"usage": {"input_tokens": 1000 - cached, "cache_read_input_tokens": cached, "output_tokens": 1}}}),
        start(
            0,
            json!({"type": "thinking", "thinking": "", "signature": ""}),
        ),
        more(0, json!({"type": "thinking_delta", "thinking": "Hm."})),
        more(
            0,
            json!({"type": "signature_delta", "signature": signature}),
        ),
        more(1, json!({"type": "text_delta", "text": text})),
    ];
    for (index, (id, name, input)) in (2..).zip(calls) {
        all.push(start(
            index,
            json!({"type": "tool_use", "id": id, "name": name, "input": {}}),
        ));
        all.push(more(
            index,
            json!({"type": "input_json_delta", "partial_json": input.to_string()}),
        ));
    }
    all.push(json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 10}}));
    events(all)
}

fn ollama(request: &Value) -> Answer {
    require(
        request["options"]["num_ctx"] == 16_384
            && request["truncate"] == false
            && request["think"] == false,
        "wrong",
    )?;
    let (text, calls) = decide(request);
    let calls = calls
        .into_iter()
        .map(|(_, name, input)| json!({"function": {"name": name, "arguments": input}}));
    let said =
        json!({"message": {"content": text, "tool_calls": Value::from_iter(calls)}, "done": false});
    Ok(format!(
        "{said}\n{}\n",
        json!({"done": true, "done_reason": "stop", "prompt_eval_count": 1000, "eval_count": 10})
    ))
}

fn chat(provider: &str, request: &Value) -> Answer {
    let mut earlier =
        items(&request["messages"]).filter(|message| message["tool_calls"].is_array());
    let has_schema = request["response_format"].is_object();
    match provider {
        "gemini" => {
            require(
                request["seed"].is_null(),
                "Invalid JSON payload received. Unknown name \"seed\"",
            )?;
            require(
                earlier.all(|message| message["tool_calls"][0]["extra_content"].is_object()),
                "Missing a thought_signature",
            )?;
        }
        "openrouter" => {
            require(
                has_schema == (request["provider"]["require_parameters"] == true),
                "Ignored",
            )?;
            require(
                earlier.all(|message| message["reasoning_details"][0]["text"] == "Hm."),
                "Lost",
            )?;
        }
        "vllm" => require(
            request["chat_template_kwargs"]["enable_thinking"] == false,
            "Cut off",
        )?,
        "gateway" => {
            require(
                request["max_tokens"].is_null(),
                "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.",
            )?;
            require(
                request["temperature"].is_null(),
                "Unsupported value: 'temperature' does not support 0",
            )?;
            require(
                !has_schema,
                "This type of output, json_schema, is unavailable",
            )?;
        }
        _ => {}
    }
    let (text, calls) = decide(request);
    let call = |(id, name, input): (String, &str, Value)| {
        let signature =
            (provider == "gemini").then(|| json!({"google": {"thought_signature": "x"}}));
        json!({"id": id, "function": {"name": name, "arguments": input.to_string()}, "extra_content": signature})
    };
    let pieces = if provider == "openrouter" {
        &["H", "m."][..]
    } else {
        &[]
    };
    let thoughts = pieces.iter().map(
        |text| json!({"reasoning_details": [{"type": "reasoning.text", "index": 0, "text": text}]}),
    );
    let said =
        json!({"content": text, "tool_calls": Value::from_iter(calls.into_iter().map(call))});
    let usage = json!({"prompt_tokens": 1000, "completion_tokens": 10, "prompt_tokens_details": {"cached_tokens": 900}});
    let deltas = thoughts
        .chain([said])
        .map(|delta| json!({"choices": [{"delta": delta}]}));
    events(
        deltas
            .chain([json!({"choices": [{"delta": {}, "finish_reason": "stop"}], "usage": usage})]),
    )
}

fn respond(provider: &str, path: &str, headers: &HeaderMap, request: &Value) -> Answer {
    let (header, key) = match provider {
        "ollama" => ("authorization", None),
        "anthropic" => ("x-api-key", Some("key-anthropic".into())),
        "gemini" if !path.contains("/openai/") => ("x-goog-api-key", Some("key-gemini".into())),
        "openai" | "gemini" | "openrouter" => {
            ("authorization", Some(format!("Bearer key-{provider}")))
        }
        _ => ("authorization", Some("Bearer key-url".into())),
    };
    let keys = headers
        .iter()
        .filter(|(_, value)| value.to_str().unwrap().contains("key-"));
    if !keys
        .map(|(name, value)| (name.as_str(), value.to_str().unwrap()))
        .eq(key.as_deref().map(|key| (header, key)))
    {
        return Err(refuse(401, "Incorrect key"));
    }
    if request["model"]
        .as_str()
        .is_some_and(|model| !model.ends_with("m:8b"))
    {
        return Err(refuse(404, "That model does not exist"));
    }
    let page = match (provider, path) {
        ("openai", "/v1/responses") => return openai(request),
        ("anthropic", "/v1/messages") => return anthropic(request),
        ("ollama", "/api/chat") => return ollama(request),
        (_, "/v1/chat/completions") | ("gemini", "/v1beta/openai/chat/completions") => {
            return chat(provider, request);
        }
        ("anthropic", "/v1/models/m:8b") => json!({"max_input_tokens": 50_000, "max_tokens": 8192}),
        ("gemini", "/v1beta/models/m:8b") => json!({"inputTokenLimit": 50_000}),
        ("openrouter", "/v1/models") => json!({"data": [{"id": "m:8b", "context_length": 50_000}]}),
        ("vllm", "/v1/models") => {
            json!({"data": [{"id": "m:8b", "owned_by": "vllm", "max_model_len": 50_000}]})
        }
        ("lmstudio", "/api/v0/models/m:8b") => json!({"loaded_context_length": 50_000}),
        ("ollama", "/v1/models") => json!({"data": [{"id": "m:8b"}, {"id": "other"}]}),
        ("ollama", "/api/show") => {
            json!({"model_info": {"general.architecture": "a", "a.context_length": 50_000}})
        }
        ("gateway", "/v1/models") => return Err(refuse(401, "Not for this key")),
        _ => return Err(refuse(404, "No such page")),
    };
    Ok(page.to_string())
}

/// `.ci/run` checks these against the makers' own types.
fn keep_for_the_schema_check(provider: &str, path: &str, request: &Value) {
    static FILE: Mutex<()> = Mutex::new(());
    if let Some(file) =
        std::env::var_os("GIT_AGENT_TEST_PROMPTS").filter(|_| request["stream"] == true)
    {
        let (_turn, line) = (
            FILE.lock(),
            json!({"provider": provider, "path": path, "body": request}),
        );
        writeln!(
            std::fs::File::options()
                .create(true)
                .append(true)
                .open(file)
                .unwrap(),
            "{line}"
        )
        .unwrap();
    }
}

struct StandIn {
    url: String,
    requests: Requests,
}

impl StandIn {
    fn of(provider: &'static str) -> Self {
        let requests = Requests::default();
        let seen = requests.clone();
        let url = listen(Router::new().fallback(
            async move |uri: Uri, headers: HeaderMap, body: String| {
                let request = serde_json::from_str(&body).unwrap_or_default();
                keep_for_the_schema_check(provider, uri.path(), &request);
                let answer = respond(provider, uri.path(), &headers, &request);
                seen.lock().unwrap().extend(
                    answer
                        .is_err()
                        .then_some(request)
                        .filter(|request| request["stream"] == true),
                );
                answer
            },
        ));
        Self { url, requests }
    }

    /// With every provider's key at hand, and every provider's address leading here.
    fn run(&self, repo: &Sandbox, args: &[&str], more: &[(&str, &str)]) -> Ran {
        let mut command = repo.command("git-agent");
        for (name, owner) in [
            ("OPENAI", "openai"),
            ("ANTHROPIC", "anthropic"),
            ("GEMINI", "gemini"),
            ("OPENROUTER", "openrouter"),
            ("GIT_AGENT", "url"),
        ] {
            command.env(format!("{name}_API_KEY"), format!("key-{owner}"));
        }
        for name in [
            "OPENAI_BASE_URL",
            "ANTHROPIC_BASE_URL",
            "GOOGLE_GEMINI_BASE_URL",
            "OPENROUTER_BASE_URL",
            "OLLAMA_HOST",
        ] {
            command.env(name, &self.url);
        }
        finish(command.args(args).envs(more.iter().copied()))
    }
}

#[test]
fn each_provider_runs_a_whole_task_with_its_own_key_and_states_its_context() {
    // With how many requests it refuses, and its context.
    for (provider, refused, context) in [
        ("openai", 0, 128_000),
        ("anthropic", 1, 50_000),
        ("gemini", 0, 50_000),
        ("openrouter", 0, 50_000),
        ("ollama", 0, 16_384),
        ("lmstudio", 0, 50_000),
        ("vllm", 0, 50_000),
        ("gateway", 3, 4096),
    ] {
        let (server, repo) = (StandIn::of(provider), Sandbox::new());
        repo.commit(&[("notes.cfg", "a distant line\n")]);
        let is_url = ["lmstudio", "vllm", "gateway"].contains(&provider);
        let model = if is_url {
            format!("{}#m:8b", server.url)
        } else {
            format!("{provider}:m:8b")
        };
        let ran = server.run(
            &repo,
            &["task", "trim", "--json", "--yes", "--model", &model],
            &[],
        );
        let evidence = &ran.json()["evidence"];
        assert_eq!(
            evidence["stop_reason"], "verified",
            "{provider}: {}",
            ran.stderr
        );
        assert!(
            evidence["review"].is_object() && evidence["deep_review"]["files"][0].is_object(),
            "{evidence:#}"
        );
        let [read, written, cached] =
            ["in", "out", "cached"].map(|kind| evidence["cost"][format!("tokens_{kind}")].as_u64());
        assert_eq!(
            (read, cached),
            (
                written.map(|n| n * 100),
                written.map(|n| n * 90).filter(|_| provider != "ollama")
            )
        );
        assert_eq!(
            server.requests.lock().unwrap().len(),
            refused,
            "{provider}: {}",
            ran.stderr
        );
        server
            .run(&repo, &["doctor", "--model", &model], &[])
            .says(&format!("calls tools, with a context of {context} "));
    }
}

#[test]
fn a_missing_key_a_bad_key_and_an_unknown_model_are_told_apart() {
    let (server, repo) = (StandIn::of("openai"), Sandbox::new());
    let task = |model, key| {
        server.run(
            &repo,
            &["task", "x", "--model", model],
            &[("OPENAI_API_KEY", key)],
        )
    };
    task("openai:m:8b", "")
        .exits(2)
        .says("export OPENAI_API_KEY");
    task("openai:m:8b", "key-old")
        .exits(4)
        .says("key was not accepted")
        .says("Incorrect key")
        .says("OPENAI_API_KEY");
    task("openai:typo", "key-openai")
        .exits(4)
        .says("no such model")
        .says("model list openai");
    server
        .run(&repo, &["doctor", "--model", "openai:typo"], &[])
        .exits(1)
        .says("FAIL  model");
}

#[test]
fn a_local_servers_models_are_listed() {
    let (server, repo) = (StandIn::of("ollama"), Sandbox::new());
    assert_eq!(
        server
            .run(&repo, &["model", "list", "ollama"], &[])
            .exits(0)
            .stdout,
        "ollama:m:8b\nollama:other\n"
    );
    repo.git(&["config", "agent.model", "ollama"]);
    server
        .run(&repo, &["model", "list"], &[])
        .says("qwen3-4b")
        .says("ollama:other");
    server
        .run(&repo, &["task", "x"], &[])
        .exits(2)
        .says("--model ollama:MODEL");
}
