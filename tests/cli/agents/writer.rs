use super::{BREAK, MEND};
use crate::sandbox::{Sandbox, finish};

#[test]
fn another_agent_gets_a_prompt_then_the_failing_test_and_is_named_in_the_evidence() {
    let repo = Sandbox::with_agents();
    repo.git(&["config", "--global", "--unset", "agent.model"]);
    let codex = format!(
        "[ \"$1\" = --version ] && exec echo codex-cli 0.9.1\ncat > ~/prompt\n\
         git-agent hooks agent claude stop > ~/hook < /dev/null\n\
         if grep -q '9 != 6' ~/prompt; then git checkout -q HEAD calc.py; {MEND}; else {BREAK}; fi"
    );
    repo.script("../bin/codex", &codex);
    let script = "PATH=~/bin:$PATH git agent task 'halve exactly' --agent codex --constraint 'no new file' --json";
    let task = finish(repo.command("sh").args(["-c", script]))
        .exits(0)
        .json();

    let evidence = &task["evidence"];
    assert_eq!(
        (&evidence["writer"], &evidence["cost"]["rounds"]),
        (&"codex 0.9.1".into(), &2.into())
    );
    let prompt = repo.read("../prompt");
    assert!(
        prompt.starts_with("Task: halve exactly") && prompt.contains("Constraint: no new file"),
        "{prompt}"
    );
    assert_eq!(repo.read("../hook"), "");
    repo.agent(&["verify", "halve"])
        .exits(0)
        .says("Written by codex 0.9.1");
}

#[test]
fn an_agent_that_is_unknown_or_not_installed_leaves_no_branch() {
    let repo = Sandbox::with_failing_test();
    repo.agent(&["task", "mend", "--agent", "clod"])
        .exits(2)
        .says("name one of claude");
    repo.agent(&["task", "mend", "--agent", "cursor"])
        .exits(2)
        .says("`cursor-agent` is not on the PATH");
    assert_eq!(repo.git(&["branch", "--list", "agent/*"]), "");
}
