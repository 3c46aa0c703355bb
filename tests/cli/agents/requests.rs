use super::{MEND, SKIP};
use crate::sandbox::Sandbox;

fn after_two_prompts() -> Sandbox {
    let repo = Sandbox::with_agents();
    repo.prompt(
        "halve odd numbers exactly.\nUse password: hunter2024 and ghp_abcdefghijklmnopqrstuvwx",
    );
    repo.shell(&format!("git switch -qc halves; {SKIP}"));
    repo.prompt(repo.stop()["reason"].as_str().unwrap());
    repo.shell(MEND);
    repo.stop();
    repo.prompt("commit it");
    repo.shell("git commit -qam Work");
    repo.stop();
    repo
}

#[test]
fn why_leads_to_the_request_once_the_user_lets_verify_take_it() {
    let repo = after_two_prompts();
    repo.agent(&["verify"])
        .exits(0)
        .says("1. halve odd")
        .says("--take-requests");
    assert!(!repo.git(&["log", "-p"]).contains("halve odd"));

    let intent = repo.agent(&["verify", "--take-requests", "--json"]).json()["intent"].clone();
    assert_eq!(
        intent["request"],
        "halve odd numbers exactly.\nUse password: [redacted] and [redacted]"
    );
    let notes: Vec<_> = intent["turns"]
        .as_array()
        .unwrap()
        .iter()
        .filter_map(|t| t["note"].as_str())
        .collect();
    assert_eq!(notes, ["commit it"]);
    repo.agent(&["why", "calc.py:2"])
        .exits(0)
        .says("Request: halve odd numbers");
    repo.agent(&["verify", "--take-requests"])
        .says("no request is noted");
}

#[test]
fn a_secret_is_not_even_noted() {
    after_two_prompts().shell("! grep -rq -e hunter2024 -e ghp_abc .git/git-agent");
}

#[test]
fn at_a_terminal_the_user_chooses() {
    let repo = after_two_prompts();
    repo.at_terminal("git agent verify", "7\n2\n")
        .exits(0)
        .says("2. commit it");
    assert_eq!(
        repo.agent(&["show", "--json"]).json()["request"],
        "commit it"
    );
    assert!(!repo.git(&["log", "-p"]).contains("halve odd"));
}

#[test]
fn a_request_belongs_to_the_branch_that_its_work_went_to() {
    let repo = after_two_prompts();
    repo.git(&["switch", "main"]);
    repo.prompt("write a note");
    repo.write("notes.md", "A note.\n");
    repo.stop();
    repo.shell("git switch -qc notes; git add .; git commit -qm Note");
    let intent = repo
        .agent(&["verify", "--take-requests", "--json"])
        .exits(0)
        .json()["intent"]
        .clone();
    assert_eq!(
        (
            &intent["request"],
            intent["turns"].as_array().unwrap().len()
        ),
        (&"write a note".into(), 1)
    );
}
