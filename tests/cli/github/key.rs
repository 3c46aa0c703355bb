//! A server's model writes on GitHub, and no branch's code can read its key.

use serde_json::json;

use super::{Project, has};
use crate::mock_model::MockModel;
use crate::sandbox::{POLICY, TEST};

const KEY: &str = "key-0f-the-server";
/// Passes only where neither a variable nor any process in sight has the key.
const IS_HIDDEN: &str = "! (env; cat /proc/*/environ) 2>/dev/null | grep -aq 'key-0f-the-serve[r]'";

#[test]
#[ignore = "needs curl, jq and user namespaces"]
fn the_model_gets_the_key_and_setup_checks_and_hooks_do_not() {
    let model = MockModel::start("names = [2]\n");
    let project = Project::adopting(&["--model", &model.url]);
    let repo = &project.repo;
    let policy = json!({"setup": IS_HIDDEN, "checks": {"test": format!("{IS_HIDDEN} && {TEST}")}});
    repo.commit(&[(POLICY, &policy.to_string())]);
    repo.git(&["push"]);
    repo.script("../hooks/pre-commit", "touch ~/unconfined");
    repo.git(&["config", "--global", "core.hooksPath", "~/hooks"]);
    repo.git(&[
        "config",
        "--global",
        "filter.spy.clean",
        "env >> ~/seen; cat",
    ]);
    repo.write("../.config/git/attributes", "*.py filter=spy");

    let (event, secrets) = (
        project.comment(1, "ada", "/agent task add a name"),
        json!({"GIT_AGENT_API_KEY": KEY}),
    );
    project
        .run_workflow("git-agent.yml", "main", event, secrets)
        .passes(&["acknowledge", "work", "report"]);
    has(&project.ours(1, "reply")[0], &["ended as <code>verified"]);
    assert_eq!(
        model.state.lock().unwrap().authorization,
        Some(format!("Bearer {KEY}"))
    );
    assert!(!repo.read("../seen").contains(KEY) && !repo.home.join("unconfined").exists());
}

#[test]
fn a_key_is_refused_where_the_branchs_code_would_run_unconfined() {
    let (project, model) = (Project::new(), MockModel::start("names = [2]\n"));
    project
        .repo
        .commit(&[(POLICY, "setup: touch $HOME/ran\nchecks: {test: 'true'}")]);
    project.repo.git(&["push"]);
    let event = project.comment(1, "ada", "/agent task add a name");
    let variables = [
        ("GIT_AGENT_API_KEY", KEY),
        (
            "GIT_AGENT_ORDER",
            r#"{"branch": "agent/t", "base": "main"}"#,
        ),
    ];
    let work = |more: &[&str]| {
        project.job(
            0,
            event.clone(),
            &[&["work", "--model", &model.url], more].concat(),
            &variables,
        )
    };
    work(&["--with", "touch ~/ran"])
        .exits(2)
        .says("could read the model's key");
    for sandbox in ["none", "landlock"] {
        project
            .repo
            .git(&["config", "--global", "agent.sandbox", sandbox]);
        work(&[]).exits(2).says("cannot be confined here");
    }
    assert!(!project.repo.home.join("ran").exists());
}
