//! The pipeline through a real llama-server on loopback.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::process::{Child, Command, Stdio};

use crate::sandbox::{POLICY, Sandbox, finish};

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// Returns once it has loaded the model.
fn serve(model: &str) -> (Server, String) {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string();
    let mut command = Command::new("llama-server");
    command.args(["-m", model, "--host", "127.0.0.1", "--port", &port, "-c", "4096", "-np", "1", "-t", "1"]);
    let mut server = Server(command.args(["--api-key", "sesame"]).stderr(Stdio::piped()).spawn().unwrap());
    let mut log = BufReader::new(server.0.stderr.take().unwrap()).lines().map_while(Result::ok);
    assert!(log.any(|line| line.contains("listening on http")));
    std::thread::spawn(move || log.count());
    (server, format!("http://127.0.0.1:{port}/v1"))
}

#[test]
#[ignore = "needs llama-server"]
fn llama_server_runs_a_task_and_its_refusals_are_explained() {
    let pull = ["model", "pull", "HuggingFaceTB/SmolLM2-135M-Instruct"];
    let model = finish(Command::new(env!("CARGO_BIN_EXE_git-agent")).args(pull)).exits(0).stdout;
    let (_server, url) = serve(model.trim());
    let policy = "generation: {max_new_tokens: 120}\nlimits: {rounds: 1, steps: 3}\n";
    let repo = Sandbox::with_files(&[("greet.py", "def greet():\n    return \"Hello\"\n"), (POLICY, policy)]);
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
    assert!(ran.code <= 1 && evidence["code_sent_to"].is_null(), "{}", ran.stderr);
    assert!(evidence["model"].as_str().unwrap().starts_with("SmolLM2-135M-Instruct"), "{evidence}");
    assert!(evidence["rounds"][0]["candidates"].as_u64().unwrap() > 0);
    let code = repo.git(&["show", &format!("{}:greet.py", branch.as_str().unwrap())]);
    assert!(ran.code == 1 || code.contains("Goodbye"));

    task(request, "wrong").exits(4).says("GIT_AGENT_API_KEY");
    repo.git(&["config", "agent.context", "99999"]);
    task(&format!("{request} {}", "1 ".repeat(4000)), "sesame")
        .exits(4)
        .says("does not fit the server's context");
}
