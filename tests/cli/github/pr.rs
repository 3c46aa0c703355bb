use super::{Project, TOKEN, has};
use crate::sandbox::{Ran, finish};

/// The remote looks like GitHub's, and leads to the bare repository.
fn with_task(url: &str) -> Project {
    let project = Project::new();
    let repo = &project.repo;
    repo.git(&["remote", "set-url", "origin", url]);
    repo.git(&[
        "config",
        &format!("url.{}/origin.git.insteadOf", repo.home.display()),
        url,
    ]);
    repo.task(
        "t",
        "echo 'x = 1' >> src/names.py",
        &["--check", "grep x src/names.py"],
    )
    .exits(0);
    repo.script("../bin/gh", "exit 1");
    project
}

fn pr(project: &Project, task: &str, variables: &[(&str, &str)]) -> Ran {
    let mut command = project.repo.command("sh");
    command
        .args(["-c", "PATH=$HOME/bin:$PATH git agent pr $0", task])
        .env("GITHUB_API_URL", &project.github.url);
    finish(command.envs(variables.iter().copied()))
}

#[test]
fn pr_pushes_and_opens_once_and_keeps_what_a_person_added() {
    let project = with_task("git@github.com:acme/shop.git");
    pr(
        &project,
        "t",
        &[("GH_TOKEN", TOKEN), ("GITHUB_TOKEN", "other")],
    )
    .exits(0)
    .says("Opened https://");
    assert_eq!(project.head(2), project.repo.tip("agent/t"));
    let body = project.github.hub().pull(2)["body"]
        .as_str()
        .unwrap()
        .to_owned();
    has(
        &body,
        &[
            "**Request:** tidy up",
            "| proven | its check passes, and did not before |",
            "**Uncovered**",
        ],
    );

    project.github.hub().pulls[0]["body"] = format!("Mine.\r\n{body}\r\nMine too.").into();
    project.repo.agent(&["revise", "t", "once more"]).exits(0);
    project.repo.script(
        "../bin/gh",
        &format!("test \"$*\" = 'auth token --hostname github.com' && echo {TOKEN}"),
    );
    pr(&project, "t", &[]).exits(0).says("Updated");
    let hub = project.github.hub();
    let body = hub.pulls[0]["body"].as_str().unwrap();
    assert!(hub.pulls.len() == 1 && body.starts_with("Mine.") && body.ends_with("Mine too."));
    assert_eq!(
        (
            body.matches("**Request:**").count(),
            body.contains("once more")
        ),
        (1, true)
    );
}

#[test]
fn from_a_fork_on_an_enterprise_host_it_opens_in_the_parent() {
    let project = with_task("https://git.corp.example/eve/shop");
    project
        .repo
        .git(&["push", "origin", "agent/t:refs/forks/agent/t"]);
    pr(
        &project,
        "t",
        &[("GH_ENTERPRISE_TOKEN", TOKEN), ("GH_TOKEN", "other")],
    )
    .exits(0);
    assert_eq!(
        project.github.hub().pulls[0]["head"]["label"],
        "eve:agent/t"
    );
}

#[test]
fn nothing_is_pushed_without_a_working_token_or_a_change() {
    let project = with_task("https://github.com/acme/shop");
    project.repo.task("queued", "true", &["--queue"]).exits(0);
    pr(&project, "t", &[]).exits(2).says("gh auth login");
    pr(&project, "t", &[("GH_TOKEN", "old")])
        .exits(4)
        .says("wrong or has expired");
    pr(
        &project,
        "t",
        &[("GH_TOKEN", TOKEN), ("GITHUB_API_URL", "ftp://127.0.0.1")],
    )
    .exits(2)
    .says("only by https");
    pr(&project, "t --remote nosuch", &[("GH_TOKEN", TOKEN)])
        .exits(2)
        .says("`nosuch` is missing");
    pr(&project, "queued", &[("GH_TOKEN", TOKEN)])
        .exits(2)
        .says("no change");
    assert_eq!(
        project.github.hub().git(&["branch", "--list", "agent/*"]),
        ""
    );
}
