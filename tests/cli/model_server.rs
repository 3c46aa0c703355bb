//! The pipeline through a real llama-server and a real Ollama on loopback.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use crate::sandbox::{POLICY, Sandbox, finish};

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        // Killed outright, Ollama would leave its runner behind.
        let _ = kill_process(Pid::from_child(&self.0), Signal::TERM);
        let _ = self.0.wait();
    }
}

/// Returns once it has loaded the model.
fn serve(model: &str) -> (Server, String) {
    let port = TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port()
        .to_string();
    let mut command = Command::new("llama-server");
    command.args([
        "-m",
        model,
        "--host",
        "127.0.0.1",
        "--port",
        &port,
        "-c",
        "4096",
        "-np",
        "1",
        "-t",
        "1",
    ]);
    let mut server = Server(
        command
            .args(["--api-key", "sesame"])
            .stderr(Stdio::piped())
            .spawn()
            .unwrap(),
    );
    let mut log = BufReader::new(server.0.stderr.take().unwrap())
        .lines()
        .map_while(Result::ok);
    assert!(log.any(|line| line.contains("listening on http")));
    std::thread::spawn(move || log.count());
    (server, format!("http://127.0.0.1:{port}/v1"))
}

#[test]
#[ignore = "needs llama-server"]
fn llama_server_runs_a_task_and_its_refusals_are_explained() {
    let pull = ["model", "pull", "HuggingFaceTB/SmolLM2-135M-Instruct"];
    let model = finish(Command::new(env!("CARGO_BIN_EXE_git-agent")).args(pull))
        .exits(0)
        .stdout;
    let (_server, url) = serve(model.trim());
    let policy = "generation: {max_new_tokens: 120}\nlimits: {rounds: 1, steps: 3}\n";
    let repo = Sandbox::with_files(&[
        ("greet.py", "def greet():\n    return \"Hello\"\n"),
        (POLICY, policy),
    ]);
    let task = |request: &str, key: &str| {
        let mut command = repo.command("git");
        finish(
            command
                .args(["agent", "task", request, "--model", &url, "--json", "--yes"])
                .env("GIT_AGENT_API_KEY", key),
        )
    };

    let request = "greet() should return \"Goodbye\"";
    let ran = task(request, "sesame");
    let (evidence, branch) = (&ran.json()["evidence"], &ran.json()["branch"]);
    assert!(
        ran.code <= 1 && evidence["code_sent_to"].is_null(),
        "{}",
        ran.stderr
    );
    assert!(
        evidence["model"]
            .as_str()
            .unwrap()
            .starts_with("SmolLM2-135M-Instruct"),
        "{evidence}"
    );
    assert!(evidence["rounds"][0]["candidates"].as_u64().unwrap() > 0);
    let code = repo.git(&["show", &format!("{}:greet.py", branch.as_str().unwrap())]);
    assert!(ran.code == 1 || code.contains("Goodbye"));

    task(request, "wrong").exits(4).says("GIT_AGENT_API_KEY");
    repo.git(&["config", "agent.context", "99999"]);
    task(&format!("{request} {}", "1 ".repeat(4000)), "sesame")
        .exits(4)
        .says("does not fit the server's context");
}

#[test]
#[ignore = "needs Ollama"]
fn ollama_answers_and_calls_tools_and_an_unknown_model_is_explained() {
    let pull = ["model", "pull", "HuggingFaceTB/SmolLM2-135M-Instruct"];
    let model = finish(Command::new(env!("CARGO_BIN_EXE_git-agent")).args(pull))
        .exits(0)
        .stdout;
    let (repo, host) = (
        Sandbox::new(),
        TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap(),
    );
    let command = |program: &str, args: &[&str]| {
        let mut command = repo.command(program);
        command
            .args(args)
            .env("OLLAMA_HOST", host.to_string())
            .env("OLLAMA_NO_CLOUD", "1");
        command
    };
    let _server = Server(
        command("ollama", &["serve"])
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap(),
    );
    repo.write("../Modelfile", format!("FROM {model}"));
    crate::sandbox::wait_until(|| {
        finish(&mut command(
            "ollama",
            &["create", "small", "-f", "../Modelfile"],
        ))
        .code
            == 0
    });

    let agent = |args: &[&str]| finish(&mut command("git-agent", args));
    agent(&["model", "list", "ollama"])
        .exits(0)
        .says("ollama:small:latest");
    for name in ["ollama:small".into(), format!("http://{host}/v1#small")] {
        agent(&["doctor", "--model", &name]).says("calls tools, with a context of 8192 tokens");
    }
    agent(&["task", "x", "--model", "ollama:other"])
        .exits(4)
        .says("no such model")
        .says("ollama pull");
    finish(&mut command("ollama", &["stop", "small"]));
}
