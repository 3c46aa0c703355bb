//! The client against a scripted server on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::{Arc, Barrier, Mutex};

use serde_json::json;

use super::*;
use crate::model::catalog::Choice;
use crate::model::settings::Settings;
use crate::model::{Message, Sources, Tool};

type Requests = Arc<Mutex<Vec<(String, Value)>>>;

fn read_request(stream: &TcpStream) -> (String, Value) {
    let mut reader = BufReader::new(stream);
    let head: Vec<_> = reader
        .by_ref()
        .lines()
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty())
        .collect();
    let length = head
        .iter()
        .find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    (
        head.join("\n"),
        serde_json::from_reader(reader.take(length.unwrap_or(0))).unwrap_or_default(),
    )
}

/// `answer` gets the number of the chat request, and gives the response after its HTTP version.
fn serve(
    models: Value,
    answer: impl Fn(usize) -> String + Send + Sync + 'static,
) -> (String, Requests) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let requests = Requests::default();
    let shared = Arc::new((models, answer, requests.clone()));
    std::thread::spawn(move || {
        for (mut stream, shared) in listener.incoming().flatten().zip(std::iter::repeat(shared)) {
            std::thread::spawn(move || {
                let ((models, answer, requests), request) = (&*shared, read_request(&stream));
                let response = match request.0.split(' ').nth(1).unwrap() {
                    "/v1/models" => format!("200 OK\r\n\r\n{}", json!({"data": models})),
                    "/v1/chat/completions" => {
                        let mut requests = requests.lock().unwrap();
                        requests.push(request);
                        let number = requests.len() - 1;
                        drop(requests);
                        answer(number)
                    }
                    "/api/v0/models/studio" if requests.lock().unwrap().is_empty() => {
                        format!("200 OK\r\n\r\n{}", json!({"state": "not-loaded"}))
                    }
                    "/api/v0/models/studio" => {
                        format!("200 OK\r\n\r\n{}", json!({"loaded_context_length": 20_000}))
                    }
                    _ => "404 Not Found\r\n\r\n".into(),
                };
                let _ = write!(stream, "HTTP/1.0 {response}");
            });
        }
    });
    (url, requests)
}

fn connect(url: &str) -> Result<Server> {
    let Some(Choice::Server(address)) = Choice::parse(url, Path::new("."))? else {
        panic!("{url}")
    };
    let sources = crate::cli::environment::machine(Events::silent()).sources;
    let sources = Sources {
        server_variables: [("GIT_AGENT_API_KEY", "hunter2".into())].into(),
        ..sources
    };
    let settings = Settings {
        timeout: Some(Duration::from_secs(3)),
        ..Settings::default()
    };
    Server::connect(&address, &sources, &settings, &Events::silent())
}

fn server(answer: impl Fn(usize) -> String + Send + Sync + 'static) -> (Server, Requests) {
    let (url, requests) = serve(
        json!([{"id": "/home/me/small.gguf", "max_model_len": 3000}]),
        answer,
    );
    (connect(&url).unwrap(), requests)
}

fn stream(text: &str, reason: Option<&str>) -> String {
    let event = |choice: Value| format!("data: {}\n\n", json!({"choices": [choice]}));
    let pieces: String = text
        .chars()
        .map(|c| event(json!({"delta": {"content": c}})))
        .collect();
    let usage = json!({"choices": [], "usage": {"prompt_tokens": 70, "completion_tokens": 7}});
    let end = reason.map(|reason| {
        format!(
            "{}data: {usage}\n\ndata: [DONE]\n\n",
            event(json!({"finish_reason": reason}))
        )
    });
    format!("200 OK\r\n\r\n{pieces}{}", end.unwrap_or_default())
}

fn prompt(text: &str) -> Prompt {
    Prompt {
        messages: vec![Message::new(Role::User, text)],
        ..Prompt::default()
    }
}

fn ask(server: &mut Server, prompt: &Prompt) -> Result<Reply> {
    server.complete(prompt, &mut Usage::default(), &Events::silent())
}

#[test]
fn a_request_carries_the_key_and_the_schema_and_the_record_gets_no_path() {
    let (mut server, requests) = server(|_| stream("{\"a\": \"你\"}", Some("stop")));
    let schema = json!({"properties": {"pattern": {"type": "string", "pattern": "^.*$"}}});
    let mut usage = Usage::default();
    let reply = server
        .complete(
            &Prompt {
                schema: Some(schema),
                ..prompt("?")
            },
            &mut usage,
            &Events::silent(),
        )
        .unwrap();
    assert_eq!(
        (
            reply.text.as_str(),
            reply.cut_off,
            usage.tokens_in,
            usage.tokens_out
        ),
        ("{\"a\": \"你\"}", false, 70, 7)
    );
    let (head, body) = requests.lock().unwrap().remove(0);
    assert!(
        head.contains("authorization: Bearer hunter2")
            && body["max_tokens"].as_u64().unwrap() == 2048
    );
    assert_eq!(
        body["response_format"]["json_schema"]["schema"],
        json!({"properties": {"pattern": {"type": "string"}}})
    );
    assert!(
        server.name().starts_with("small.gguf at 127.0.0.1:") && server.remote_host().is_none()
    );
}

#[test]
fn thinking_is_dropped_and_gets_room_of_its_own_once_it_has_eaten_a_reply() {
    let replies = [
        ("<think>Well", "length"),
        ("<think>Well</think>x", "stop"),
        ("A draft\n</think>\ny =", "length"),
    ];
    let (mut server, requests) =
        server(move |number| stream(replies[number].0, Some(replies[number].1)));
    for expected in [("x", false), ("y =", true)] {
        let reply = ask(&mut server, &prompt("?")).unwrap();
        assert_eq!((reply.text.as_str(), reply.cut_off), expected);
    }
    let limits: Vec<_> = requests
        .lock()
        .unwrap()
        .iter()
        .map(|(_, body)| body["max_tokens"].clone())
        .collect();
    assert_eq!(limits, [2048, 2992, 2992]);
}

#[test]
fn a_prompt_that_the_server_has_cut_gives_no_reply() {
    let (mut server, _) = server(|_| stream("sound", Some("stop")));
    assert!(
        ask(&mut server, &prompt(&"word ".repeat(600)))
            .unwrap_err()
            .message
            .contains("read only 70 of")
    );
}

#[test]
fn a_busy_server_and_a_broken_stream_are_tried_again_a_few_times() {
    let (mut mending, _) = server(|number| match number {
        0 => "429 Slow Down\r\nretry-after: 0\r\n\r\n".into(),
        1 => stream("hal", None),
        _ => stream("whole", Some("stop")),
    });
    assert_eq!(ask(&mut mending, &prompt("?")).unwrap().text, "whole");
    let (mut broken, requests) = server(|_| stream("hal", None));
    assert!(
        ask(&mut broken, &prompt("?"))
            .unwrap_err()
            .message
            .ends_with("broke off")
    );
    assert_eq!(requests.lock().unwrap().len(), 3);
}

#[test]
fn a_lasting_refusal_is_explained_at_once_and_without_the_key() {
    for (response, explanation) in [
        (
            "401 No\r\n\r\n{\"error\": {\"message\": \"hunter2 is wrong\"}}",
            "GIT_AGENT_API_KEY",
        ),
        (
            "400 No\r\n\r\n{\"message\": \"maximum context length is 9\"}",
            "does not fit",
        ),
        (
            "200 OK\r\n\r\ndata: {\"error\": \"Context size has been exceeded\"}\n\n",
            "does not fit",
        ),
        (
            "400 No\r\n\r\n[{\"error\": {\"message\": \"API key not valid\"}}]",
            "key was not accepted",
        ),
        (
            "429 No\r\n\r\n{\"error\": {\"message\": \"Pay\", \"code\": \"insufficient_quota\"}}",
            "quota is spent",
        ),
        (
            "404 No\r\n\r\n{\"error\": \"model 'a' not found\"}",
            "no such model",
        ),
        ("400 No\r\n\r\n{\"error\": \"odd\"}", "HTTP 400: odd"),
        ("200 OK\r\n\r\n<html>", "a web page"),
        (
            "307 Moved\r\nlocation: /elsewhere\r\n\r\n",
            "redirects are not followed",
        ),
    ] {
        let (mut server, requests) = server(move |_| response.into());
        let error = format!("{:?}", ask(&mut server, &prompt("?")).unwrap_err());
        assert!(
            error.contains(explanation) && !error.contains("hunter2"),
            "{error}"
        );
        assert!(
            ask(&mut server, &prompt(&"long ".repeat(2000)))
                .unwrap_err()
                .message
                .contains("does not fit")
        );
        assert_eq!(requests.lock().unwrap().len(), 1);
    }
}

#[test]
fn a_silent_server_runs_into_the_time_limit() {
    let (mut server, _) = server(|_| {
        loop {
            std::thread::park();
        }
    });
    assert!(
        ask(&mut server, &prompt("?"))
            .unwrap_err()
            .message
            .contains("within 3 s")
    );
}

#[test]
fn candidates_are_requested_side_by_side_and_no_more_once_one_is_taken() {
    let all_here = Barrier::new(SIDE_BY_SIDE);
    let (mut server, requests) = server(move |_| {
        all_here.wait();
        stream("x", Some("stop"))
    });
    let take: Take = &mut |_, _| Ok(ControlFlow::Break(()));
    server
        .complete_each(
            &vec![prompt("?"); 9],
            &mut Usage::default(),
            &Events::silent(),
            take,
        )
        .unwrap();
    assert_eq!(requests.lock().unwrap().len(), SIDE_BY_SIDE);
}

#[test]
fn among_several_models_one_must_be_named() {
    let (url, _) = serve(json!([{"id": "a"}, {"id": "org/b:4b"}]), |_| String::new());
    assert!(connect(&url).err().unwrap().message.contains("a, org/b:4b"));
    let named = connect(&format!("{url}#org/b:4b")).unwrap();
    assert_eq!(
        (named.model.as_str(), named.context),
        ("org/b:4b", connect::ASSUMED_CONTEXT)
    );
}

fn with_tool() -> Prompt {
    let tools = vec![Tool::new(
        "read",
        "Read a file",
        json!({"path": {"type": "string"}}),
    )];
    let call = ToolCall {
        id: "c1".into(),
        name: "read".into(),
        arguments: "{\"path\": \"a\"}".into(),
    };
    let messages = vec![
        Message {
            offers: tools.clone(),
            ..Message::new(Role::System, "Be brief.")
        },
        Message {
            calls: vec![call.clone()],
            ..Message::new(Role::Assistant, "")
        },
        Message {
            calls: vec![call],
            ..Message::new(Role::Tool, "x = 1")
        },
    ];
    Prompt {
        messages,
        tools,
        ..Prompt::default()
    }
}

#[test]
fn native_calls_are_put_together_from_their_pieces_and_sent_back_with_their_results() {
    let (mut server, requests) = server(|_| {
        let pieces = [
            json!({"index": 0, "id": "a", "function": {"name": "read", "arguments": "{\"path\":"}}),
            json!({"index": 0, "function": {"arguments": "\"b\"}"}}),
            json!({"index": 0, "id": "b", "function": {"name": "read", "arguments": {"path": "c"}}}),
        ];
        let event = |call| {
            format!(
                "data: {}\n\n",
                json!({"choices": [{"delta": {"tool_calls": [call]}}]})
            )
        };
        stream("", Some("tool_calls")).replacen("data:", &(pieces.map(event).concat() + "data:"), 1)
    });
    let calls = ask(&mut server, &with_tool()).unwrap().calls;
    let arguments: Vec<_> = calls.iter().map(|call| call.arguments.as_str()).collect();
    assert_eq!(arguments, [r#"{"path":"b"}"#, r#"{"path":"c"}"#]);
    let (_, body) = requests.lock().unwrap().remove(0);
    assert_eq!(body["tools"][0]["function"]["name"], "read");
    assert_eq!(body["messages"][1]["tool_calls"][0]["id"], "c1");
    assert_eq!(
        body["messages"][2],
        json!({"role": "tool", "content": "x = 1", "tool_call_id": "c1"})
    );
}

#[test]
fn a_call_that_is_only_quoted_is_none_and_a_whole_one_survives_a_cut() {
    let endings = [("", "stop"), (" would be wrong", "stop"), ("", "length")];
    let call = r#"{"name": "read", "arguments": {}}"#;
    let (mut server, _) =
        server(move |at| stream(&format!("{call}{}", endings[at].0), Some(endings[at].1)));
    assert_eq!(
        endings.map(|_| ask(&mut server, &with_tool()).unwrap().calls.len()),
        [1, 0, 1]
    );
}

#[test]
fn a_server_that_refuses_tools_gets_them_in_the_prompt_and_a_schema_for_the_call() {
    let (mut server, requests) = server(|number| match number {
        0 => "400 No\r\n\r\n{\"error\": \"small does not support tools\"}".into(),
        _ => stream(
            r#"{"name": "read", "arguments": {"path": "b"}}"#,
            Some("stop"),
        ),
    });
    assert_eq!(
        ask(&mut server, &with_tool()).unwrap().calls[0].arguments,
        r#"{"path":"b"}"#
    );
    let (_, body) = requests.lock().unwrap().remove(1);
    assert!(body["tools"].is_null() && body["response_format"].to_string().contains("\"read\""));
    assert!(
        body["messages"][0]["content"]
            .as_str()
            .unwrap()
            .contains("Read a file")
    );
    assert_eq!(body["messages"][2]["role"], "user");
}

/// A prompt with a tool, whose reply may be as long as the server allows.
fn with_a_tool() -> Prompt {
    let mut prompt = prompt("?");
    prompt.tools = vec![Tool::new("list", "", json!({}))];
    prompt.generation.max_new_tokens = 100_000;
    prompt
}

/// The reply that a protocol makes of one event.
fn read(protocol: Protocol, event: Value) -> StreamedReply {
    let mut reply = StreamedReply::default();
    protocol.read_event(&event, &mut reply);
    reply
}

#[test]
fn a_limit_that_the_server_refuses_is_lowered_until_it_is_taken() {
    let (url, requests) =
        serve(
            json!([{"id": "m", "max_model_len": 100_000}]),
            |number| {
                match number {
            0 => "400 No\r\n\r\nmax_tokens is too large".into(),
            1 => {
                "400 No\r\n\r\nover the context length: 9 in the messages, 16384 in the completion"
                    .into()
            }
            _ => stream(
                "{\"name\": \"list\", \"arguments\": {}}\n{\"name",
                Some("length"),
            ),
        }
            },
        );
    let reply = ask(&mut connect(&url).unwrap(), &with_a_tool()).unwrap();
    assert!(reply.cut_off && reply.calls.len() == 1);
    let requests = requests.lock().unwrap();
    let limits: Vec<_> = requests
        .iter()
        .map(|(_, body)| body["max_tokens"].clone())
        .collect();
    assert_eq!(limits, [32_768, 16_384, 8192]);
}

#[test]
fn a_call_that_the_server_cannot_read_is_a_reply_with_a_fault_and_is_not_asked_for_again() {
    for (response, words) in [
        (
            "200 OK\r\n\r\n{\"error\": \"error parsing tool call: raw='{'\"}\n".to_owned(),
            "parsing",
        ),
        (
            stream("", Some("function_call_filter: MALFORMED_FUNCTION_CALL")),
            "MALFORMED",
        ),
    ] {
        let (mut server, requests) = server(move |_| response.clone());
        let reply = ask(&mut server, &with_a_tool()).unwrap();
        assert!(reply.fault.unwrap().contains(words));
        assert_eq!(requests.lock().unwrap().len(), 1);
    }
    let event = json!({"delta": {"stop_reason": "schema_enforcement_failed"}});
    let end = read(Protocol::Messages, event).end;
    assert!(matches!(end, Some(FinishReason::Unreadable(_))));
}

#[test]
fn a_filtered_reply_is_not_whole_and_a_passing_failure_in_the_stream_is_tried_again() {
    let (mut filtered, _) = server(|_| stream("half", Some("content_filter: RECITATION")));
    let error = ask(&mut filtered, &prompt("?")).unwrap_err();
    assert!(error.message.contains("RECITATION"));

    let (mut mending, _) =
        server(
            |number| match ["rate_limit_exceeded", "server_error"].get(number) {
                Some(code) => {
                    let event =
                        json!({"type": "response.failed", "response": {"error": {"code": code}}});
                    format!("200 OK\r\n\r\ndata: {event}\n\n")
                }
                None => stream("whole", Some("stop")),
            },
        );
    assert_eq!(ask(&mut mending, &prompt("?")).unwrap().text, "whole");
}

#[test]
fn the_phase_of_openais_text_goes_back_with_it() {
    let (mut server, _) = server(|_| String::new());
    server.protocol = Protocol::Responses;
    let output = json!([{"type": "message", "phase": "commentary"}]);
    let event = json!({"type": "response.completed", "response": {"output": output}});
    let mut streamed = read(Protocol::Responses, event);
    streamed.text = "Looking.".into();
    let call = PendingRequest {
        request: Value::Null,
        max_tokens: 1,
        usage: Usage::default(),
    };
    let mut next = prompt("?");
    server
        .conclude(&next, &call, Ok(streamed), &Events::silent())
        .unwrap();
    next.messages
        .push(Message::new(Role::Assistant, "Looking."));
    assert_eq!(server.request(&next, 99)["input"][1]["phase"], "commentary");
}

#[test]
fn lm_studio_is_made_to_load_its_model_so_that_it_states_the_context() {
    let (url, _) = serve(json!([{"id": "studio"}]), |_| stream("Hi", Some("length")));
    assert_eq!(connect(&url).unwrap().context(), 20_000);
}
