//! `serve`, through its API and in a browser.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, Stdio};

use serde_json::{Value, json};

use crate::mock_model::MockModel;
use crate::sandbox::{POLICY, Sandbox, finish, python, wait_until};

const EDIT: &str = "echo 'x = 1' >> src/names.py";
const REQUEST: &str = "set names to [1] in src/names.py";

struct Server {
    process: Child,
    address: Value,
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

impl Server {
    fn start(repo: &Sandbox, more: &[&str]) -> Self {
        let mut command = repo.command("git-agent");
        let mut process = command
            .args(["serve", "--port", "0", "--json"])
            .args(more)
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let line = BufReader::new(process.stdout.take().unwrap())
            .lines()
            .next()
            .unwrap()
            .unwrap();
        Self {
            process,
            address: serde_json::from_str(&line).unwrap(),
        }
    }

    fn field(&self, name: &str) -> &str {
        self.address[name].as_str().unwrap()
    }

    /// With a body it is a POST.
    fn text(&self, path: &str, body: Option<String>) -> (u16, String) {
        let agent = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .proxy(None)
            .build()
            .new_agent();
        let request = http::Request::builder().uri(format!("{}/api/{path}", self.field("url")));
        let request = request.header("authorization", format!("Bearer {}", self.field("token")));
        let request = request
            .method(if body.is_some() { "POST" } else { "GET" })
            .body(body.unwrap_or_default());
        let mut response = agent.run(request.unwrap()).unwrap();
        (
            response.status().as_u16(),
            response.body_mut().read_to_string().unwrap(),
        )
    }

    #[track_caller]
    fn call(&self, path: &str, body: Option<Value>, status: u16) -> Value {
        let (given, text) = self.text(path, body.map(|body| body.to_string()));
        assert_eq!(given, status, "{text}");
        let value: Value = serde_json::from_str(&text).unwrap();
        assert_eq!(
            value["error"]["message"].is_string(),
            status >= 400,
            "{text}"
        );
        value
    }

    #[track_caller]
    fn get(&self, path: &str) -> Value {
        self.call(path, None, 200)
    }

    #[track_caller]
    fn post(&self, path: &str, body: Value, status: u16) -> Value {
        self.call(path, Some(body), status)
    }

    /// Returns when the task's job has ended.
    fn events(&self, id: &str) -> Vec<Value> {
        let (_, text) = self.text(&format!("tasks/{id}/events"), None);
        text.lines()
            .filter_map(|line| line.strip_prefix("data: "))
            .map(|data| serde_json::from_str(data).unwrap())
            .collect()
    }

    fn link(&self) -> String {
        format!("{}/#token={}", self.field("url"), self.field("token"))
    }

    fn signal(&mut self, name: &str) -> Option<i32> {
        finish(
            std::process::Command::new("sh")
                .args(["-c", &format!("kill -{name} {}", self.process.id())]),
        )
        .exits(0);
        self.process.wait().unwrap().code()
    }
}

#[test]
fn only_a_caller_with_the_token_the_right_host_and_no_other_origin_gets_in() {
    let repo = Sandbox::new();
    let server = Server::start(&repo, &[]);
    let host = format!("127.0.0.1:{}", server.address["port"]);
    let raw = |path: &str, headers: &[&str]| {
        let (mut stream, mut answer) =
            (std::net::TcpStream::connect(&host).unwrap(), String::new());
        write!(
            stream,
            "GET {path} HTTP/1.1\r\nConnection: close\r\n{}\r\n\r\n",
            headers.join("\r\n")
        )
        .unwrap();
        stream.read_to_string(&mut answer).unwrap();
        assert!(
            answer.contains("content-security-policy: default-src 'none'")
                && !answer.contains(server.field("token"))
        );
        answer[9..12].to_owned()
    };
    let (own, token) = (
        format!("Host: {host}"),
        format!("Authorization: Bearer {}", server.field("token")),
    );
    assert_eq!(
        raw(
            "/api/tasks",
            &[&own, &token, &format!("Origin: http://{host}")]
        ),
        "200"
    );
    assert_eq!(raw("/", &[&own]), "200");
    assert_eq!(raw("/api/tasks", &[&own]), "401");
    assert_eq!(
        raw("/api/preview/events", &[&own, &format!("{token}0")]),
        "401"
    );
    assert_eq!(raw("/api/tasks", &[&own, &token, "Origin: null"]), "403");
    assert_eq!(raw("/", &[&format!("{own}.rebound.example")]), "403");
    assert_eq!(raw("/../Cargo.toml", &[&own]), "404");
    assert_ne!(
        Server::start(&repo, &[]).field("token"),
        server.field("token")
    );
    repo.agent(&["serve", "--port", &server.address["port"].to_string()])
        .exits(4)
        .says("another --port");
}

#[test]
fn every_error_has_one_shape() {
    let repo = Sandbox::new();
    let server = Server::start(&repo, &[]);
    for (path, status) in [
        ("nosuch", 404),
        ("tasks/nosuch", 404),
        ("generate", 405),
        ("insights?since=soon", 400),
        ("tasks/%FF", 400),
    ] {
        server.call(path, None, status);
    }
    let bodies = [
        json!({}),
        json!([1]),
        json!({"requets": "x"}),
        json!({"request": "x", "with": "true", "generation": {"top_p": 7}}),
    ];
    for body in bodies {
        server.post("generate", body, 400);
    }
    server.post("generate", json!({"request": "x".repeat(270_000)}), 413);
    server.post("generate", json!({"draft": "gone"}), 410);
    server.post(
        "generate",
        json!({"draft": "gone", "checks": ["false"]}),
        400,
    );
    assert_eq!(server.get("tasks"), json!([]));
}

#[test]
fn a_draft_is_corrected_generated_and_revised_and_goes_on_in_the_terminal() {
    let (repo, model) = (
        Sandbox::with_policy("checks: {test: 'echo checking; grep 1 src/names.py'}"),
        MockModel::start("names = [1]"),
    );
    model.state.lock().unwrap().keyed =
        vec![("third", "names = [1, 3]"), ("second", "names = [1, 2]")];
    let server = Server::start(&repo, &["--model", &model.url]);
    let draft = server.post("preview", json!({"request": REQUEST, "id": "t"}), 200);
    assert!(
        draft["trace"]["model_said"].is_string()
            && repo.git(&["branch", "--list", "agent/*"]).is_empty()
    );
    server.post("preview", json!({"draft": "t", "request": ""}), 400);
    let corrected = server.post("preview", json!({"draft": "t", "note": "only that"}), 200);
    assert_eq!(corrected["intent"]["turns"][1]["trigger"], "correction");

    server.post(
        "generate",
        json!({"draft": "t", "generation": {"max_new_tokens": 333}}),
        202,
    );
    let events = server.events("t");
    let streamed = |kind: &str| {
        events
            .iter()
            .filter(|it| it["type"] == kind)
            .map(|it| it["text"].as_str().unwrap())
            .collect::<String>()
    };
    assert!(
        streamed("step").contains("create src/names.py") && streamed("output").contains("checking")
    );
    assert_eq!(
        events.last().unwrap(),
        &json!({"type": "end", "error": null})
    );
    assert_eq!(
        model.state.lock().unwrap().requests.last().unwrap()["max_tokens"],
        333
    );
    let task = server.get("tasks/t");
    assert_eq!(
        (
            &task["stop_reason"],
            &task["evidence"]["review"]["review_result"]
        ),
        (&json!("verified"), &json!("on_course"))
    );
    assert!(
        task["files"][0]["patch"]
            .as_str()
            .unwrap()
            .contains("+names = [1]")
            && task["files"][0]["tier"] == "L2"
    );

    server.post("tasks/t/continue", json!({"note": "a second"}), 202);
    server.events("t");
    repo.agent(&["revise", "t", "a third"]).exits(0);
    server.post("tasks/t/continue", json!({"note": "past the limit"}), 409);
    assert_eq!(server.get("tasks/t/gate")["allowed"], true);
    assert_eq!(
        server.post("tasks/t/merge", json!({}), 200)["result"],
        "merged"
    );
    assert!(
        server.get("tasks/t")["files"][0]["patch"]
            .as_str()
            .unwrap()
            .contains("+names = [1, 3]")
    );
    assert_eq!(server.get("insights")["intent_correction"]["count"], 1);
}

#[test]
fn requests_wait_up_to_the_limit_while_reads_go_on_and_a_signal_loses_none() {
    let (repo, model) = (Sandbox::new(), MockModel::start("names = [1]"));
    model.state.lock().unwrap().is_paused = true;
    let mut server = Server::start(&repo, &["--model", &model.url]);
    let generate = |id: String, status| {
        server.post(
            "generate",
            json!({"request": REQUEST, "id": id, "yes": true}),
            status,
        )
    };
    generate("first".into(), 202);
    wait_until(|| server.get("tasks/first")["turns"][0].is_object());
    (0..8).for_each(|n| drop(generate(format!("t{n}"), 202)));
    generate("too-many".into(), 429);
    assert_eq!(server.get("tasks").as_array().unwrap().len(), 9);
    assert_eq!(
        server.post("tasks/t1/stop", json!({}), 200)["state"],
        "queued"
    );
    server.post("tasks/t2/continue", json!({}), 409);
    assert_eq!(
        server.post("tasks/first/stop", json!({}), 200)["stop_reason"],
        "interrupted"
    );

    wait_until(|| server.get("tasks/t0")["turns"][0].is_object());
    assert_eq!(server.signal("TERM"), Some(0));
    assert!(repo.has_only_its_checkout());
    model.state.lock().unwrap().is_paused = false;
    let mut server = Server::start(&repo, &[]);
    assert_eq!(
        [
            &server.get("tasks/t0")["stop_reason"],
            &server.get("tasks/t7")["state"]
        ],
        ["interrupted", "queued"]
    );
    server.post("tasks/t7/continue", json!({}), 202);
    server.events("t7");
    assert_eq!(server.get("tasks/t7")["stop_reason"], "verified");
    assert_eq!(server.signal("INT"), Some(0));
}

#[test]
fn of_many_requests_at_once_a_refused_one_leaves_no_task() {
    let (repo, model) = (Sandbox::new(), MockModel::start("names = [1]"));
    model.state.lock().unwrap().is_paused = true;
    let server = &Server::start(&repo, &["--model", &model.url]);
    let send = |n| {
        server
            .text(
                "generate",
                Some(json!({"request": REQUEST, "id": format!("t{n}"), "yes": true}).to_string()),
            )
            .0
    };
    let statuses: Vec<_> = std::thread::scope(|scope| {
        let all: Vec<_> = (0..24).map(|n| scope.spawn(move || send(n))).collect();
        all.into_iter()
            .map(|thread| thread.join().unwrap())
            .collect()
    });
    let accepted = statuses.iter().filter(|&&status| status == 202).count();
    assert!(statuses.contains(&429) && accepted >= 8, "{statuses:?}");
    assert_eq!(server.get("tasks").as_array().unwrap().len(), accepted);
}

#[test]
fn a_preview_with_a_key_is_made_once_and_a_corrected_answer_is_no_criterion() {
    let (repo, model) = (Sandbox::new(), MockModel::start("names = [1]"));
    let (server, wrong) = (
        Server::start(&repo, &["--model", &model.url]),
        "Return the names unchanged.",
    );
    let criteria = |draft: &Value| draft["intent"]["success_criteria"].to_string();
    let body = json!({"request": "improve src/names.py", "answer": wrong, "key": "k"});
    let (first, asked) = (
        server.post("preview", body.clone(), 200),
        model.state.lock().unwrap().requests.len(),
    );
    assert!(criteria(&first).contains(wrong));
    assert_eq!(
        (
            server.post("preview", body, 200),
            model.state.lock().unwrap().requests.len()
        ),
        (first.clone(), asked)
    );
    let corrected = server.post(
        "preview",
        json!({"draft": first["draft"], "note": "no, raise an error"}),
        200,
    );
    assert!(!criteria(&corrected).contains(wrong));
}

#[test]
fn two_writers_question_is_answered_through_the_api() {
    let repo = crate::writers::project();
    let model = crate::writers::with_a_model::model("neither", 1);
    let server = Server::start(&repo, &["--model", &model.url]);
    server.post(
        "generate",
        json!({"request": "add mean", "id": "t", "writers": 2}),
        202,
    );
    server.events("t");
    let asked = server.get("tasks/t");
    assert_eq!(asked["stop_reason"], "needs_answer", "{asked}");

    let choice = &asked["intent"]["question"]["choices"][1];
    server.post("tasks/t/continue", json!({"note": choice}), 202);
    server.events("t");
    let winner = &server.get("tasks/t")["evidence"]["comparison"]["winner"];
    assert_eq!(*winner, json!({"attempt": 2, "reason": "answer"}));
}

#[test]
fn an_unsigned_approval_is_refused_with_the_command_for_a_terminal() {
    let repo = Sandbox::new();
    repo.task("t", "echo x > src/auth.py", &[]);
    let server = Server::start(&repo, &[]);
    let task = server.get("tasks/t");
    assert_eq!(
        task["approval"],
        json!({"signed": false, "command": "git agent approve t"})
    );
    assert_eq!(
        server.post("tasks/t/approve", json!({"commit": task["commit"]}), 403)["error"]["hint"],
        "git agent approve t"
    );
    assert_eq!(
        server.post("tasks/t/merge", json!({}), 200)["result"],
        "blocked"
    );
    assert_eq!(repo.tip("agent/t"), task["commit"]);
}

#[test]
fn a_signed_approval_is_for_the_commit_that_was_read_and_not_by_its_author() {
    let repo = Sandbox::with_reviewers();
    repo.task("t", "echo x >> src/auth.py", &[]).exits(0);
    let (server, old) = (
        Server::start(&repo, &["--key", "../bob"]),
        repo.tip("agent/t"),
    );
    server.post("tasks/t/reject", json!({"note": "not yet"}), 200);
    repo.agent(&["revise", "t", "more", "--with", EDIT])
        .exits(0);
    let now = json!({"commit": repo.tip("agent/t")});
    server.post("tasks/t/approve", json!({"commit": old}), 409);
    server.post("tasks/t/approve", json!({}), 400);
    Server::start(&repo, &["--key", "../ada"]).post("tasks/t/approve", now.clone(), 400);
    assert_eq!(
        server.post("tasks/t/approve", now, 200)["gate"]["allowed"],
        true
    );
    assert_eq!(server.get("changes/t")["approved"], true);
    server.post(
        "tasks/t/approve",
        json!({"commit": repo.tip("agent/t")}),
        409,
    );
    // There is no remote.
    assert_eq!(server.get("changes/t")["publish"], Value::Null);
    server.post("tasks/t/publish", json!({}), 400);
}

#[test]
fn settings_that_a_person_gives_reach_every_call() {
    let repo = Sandbox::with_policy("generation: {temperature: 0.3, seed: 7}");
    let model = MockModel::start("names = [1]");
    let take_settings = || {
        let requests = std::mem::take(&mut model.state.lock().unwrap().requests);
        let mut settings: Vec<_> = requests
            .iter()
            .map(|it| json!([it["temperature"], it["top_p"], it["seed"]]))
            .collect();
        settings.dedup();
        settings
    };
    repo.agent(&["task", REQUEST, "--yes", "--model", &model.url]);
    assert_eq!(take_settings(), [json!([0.3, 0.8, 7])]);

    let server = Server::start(&repo, &["--model", &model.url]);
    let generation = json!({"top_p": 0.5, "seed": 9});
    let request = json!({"request": REQUEST, "id": "t", "generation": generation});
    server.post("preview", request, 200);
    server.post("generate", json!({"draft": "t"}), 202);
    server.events("t");
    assert_eq!(take_settings(), [json!([0.3, 0.5, 9])]);

    // What the task leaves open follows the policy as it is now.
    repo.commit(&[(POLICY, "generation: {temperature: 0.4}")]);
    repo.agent(&["revise", "t", "once more"]);
    assert_eq!(take_settings(), [json!([0.4, 0.5, 9])]);
}

#[test]
fn a_failure_is_told_to_a_later_reader_and_a_raised_timeout_counts() {
    let repo = Sandbox::new();
    let model = MockModel::start("names = [1]");
    model.state.lock().unwrap().is_paused = true;
    repo.git(&["config", "agent.timeout", "1"]);
    let server = Server::start(&repo, &["--model", &model.url]);
    let request = json!({"request": REQUEST, "id": "t", "yes": true});
    server.post("generate", request, 202);
    let events = server.events("t");
    assert!(events.iter().any(|event| event["type"] == "prompted"));
    let failure = &server.get("changes/t")["failure"];
    assert!(failure["hint"].as_str().unwrap().contains("agent.timeout"));

    repo.git(&["config", "agent.timeout", "600"]);
    let asked = model.state.lock().unwrap().requests.len();
    server.post("tasks/t/continue", json!({}), 202);
    wait_until(|| model.state.lock().unwrap().requests.len() > asked);
    std::thread::sleep(std::time::Duration::from_secs(2));
    model.state.lock().unwrap().is_paused = false;
    server.events("t");
    assert_eq!(server.get("changes/t")["failure"], Value::Null);
}

#[test]
#[ignore = "needs Chromium and playwright-core"]
fn writing_in_a_browser() {
    let (repo, model) = (Sandbox::with_reviewers(), MockModel::start("names = [1]"));
    model.state.lock().unwrap().keyed = vec![
        ("slowly", "slow = True"),
        ("markup", "allow = \"<img src=x onerror=alert(1)>\""),
        ("src/auth.py", "allow = True"),
    ];
    let (signing, unsigned) = (
        Server::start(&repo, &["--model", &model.url, "--key", "../bob"]),
        Server::start(&repo, &[]),
    );
    walk(&repo, "writing", [signing.link(), unsigned.link()]);
    assert!(repo.read("src/auth.py").contains("<img src=x"));
}

#[test]
#[ignore = "needs Chromium and playwright-core"]
fn answering_in_a_browser() {
    let repo = Sandbox::new();
    let model = MockModel::start("names = [1]");
    let server = Server::start(&repo, &["--model", &model.url]);
    walk(&repo, "answering", [server.link(), String::new()]);
}

#[test]
#[ignore = "needs Chromium and playwright-core"]
fn reviewing_in_a_browser() {
    let repo = Sandbox::with_reviewers();
    let server = Server::start(&repo, &["--model", "none", "--key", "../bob"]);
    walk(&repo, "reviewing", [server.link(), python()]);
}

#[test]
#[ignore = "needs Chromium and playwright-core"]
fn proving_in_a_browser() {
    let repo = Sandbox::with_reviewers();
    let server = Server::start(&repo, &["--model", "none", "--key", "../bob"]);
    walk(&repo, "proving", [server.link(), python()]);
}

#[test]
#[ignore = "needs Chromium and playwright-core"]
fn rereading_in_a_browser() {
    let repo = Sandbox::with_reviewers();
    let server = Server::start(&repo, &["--model", "none", "--key", "../bob"]);
    walk(&repo, "rereading", [server.link(), python()]);
}

#[test]
#[ignore = "needs Chromium and playwright-core"]
fn waiting_in_a_browser() {
    let repo = Sandbox::new();
    let model = MockModel::start("names = [1]");
    let server = Server::start(&repo, &[]);
    walk(&repo, "waiting", [server.link(), model.url.clone()]);
}

#[test]
#[ignore = "needs Chromium and playwright-core"]
fn sharing_in_a_browser() {
    let ada = Sandbox::with_reviewers();
    ada.publish();
    ada.git(&["clone", "../origin.git", "../bobs"]);
    let bob = ada.at("bobs");
    bob.git(&["config", "user.name", "Bob"]);
    bob.git(&["config", "user.email", "bob@example.com"]);
    let server = Server::start(&bob, &["--key", "../bob"]);
    walk(
        &ada,
        "sharing",
        [server.link(), bob.root.display().to_string()],
    );
    assert_eq!(ada.read("src/auth.py"), "allow = False\nadmin = False\n");
}

fn walk(repo: &Sandbox, name: &str, arguments: [String; 2]) {
    let script = format!("{}/tests/browser/{name}.cjs", env!("CARGO_MANIFEST_DIR"));
    let own = std::env::vars().filter(|(name, _)| {
        name.starts_with("GIT_AGENT_TEST_") || ["NODE_PATH", "CHROMIUM"].contains(&name.as_str())
    });
    finish(repo.command("node").envs(own).arg(script).args(arguments)).exits(0);
}
