//! `init --github`, the workflows that it writes, and `doctor --github`.

use std::io::{BufRead, BufReader};

use serde_json::{Value, json};

use super::actions::Run;
use super::stand_in::TOKEN;
use super::{Project, has};
use crate::sandbox::{POLICY, Ran, Sandbox, TEST, finish};

const MAIN: &str = "git-agent.yml";
const BUILD: &str = "git-agent-build.yml";
const ACTION: &str = ".github/actions/git-agent/action.yml";

fn source(commit: &str) -> String {
    format!("https://git.example/tools/git-agent@{}", commit.repeat(40))
}

impl Project {
    /// Set up from a source whose build notes its arguments, and gives the program under test.
    pub(super) fn adopting(more: &[&str]) -> Self {
        let project = Self::new();
        let cargo = format!(
            "echo \"$@\" >> ~/builds; mkdir -p built/bin; printf '#!/bin/sh\\nexec \"%s\" \"$@\"\\n' '{}' > built/bin/git-agent",
            env!("CARGO_BIN_EXE_git-agent")
        );
        project.repo.script("../tools/cargo", &cargo);
        project
            .repo
            .agent(
                &[
                    &["init", "--no-hooks", "--github", "--source", &source("a")],
                    more,
                ]
                .concat(),
            )
            .exits(0);
        project
            .repo
            .shell("git add . && git commit -qm 'Add git-agent' && git push -q");
        project
            .workflow(BUILD, "main", ("push", json!({})))
            .passes(&["build"]);
        project
    }

    fn workflow(&self, file: &str, branch: &str, event: (&str, Value)) -> Run {
        self.run_workflow(file, branch, event, json!({}))
    }

    /// Both workflows, as a push to the pull request starts them.
    fn check_by_workflows(&self, number: u64) {
        let pull = self.github.hub().pull(number);
        let (head, event) = (
            &pull["head"],
            ("pull_request", json!({"pull_request": pull})),
        );
        let mut run =
            json!({"event": "pull_request", "head_sha": head["sha"], "head_branch": head["ref"]});
        self.workflow(
            MAIN,
            "main",
            (
                "workflow_run",
                json!({"action": "requested", "workflow_run": run}),
            ),
        )
        .passes(&["report"]);
        assert_eq!(self.status(number), "pending");
        run["id"] = self
            .workflow("git-agent-checks.yml", head["ref"].as_str().unwrap(), event)
            .passes(&["checks"])
            .id
            .into();
        run["conclusion"] = "success".into();
        self.workflow(
            MAIN,
            "main",
            (
                "workflow_run",
                json!({"action": "completed", "workflow_run": run}),
            ),
        )
        .passes(&["report"]);
    }

    fn doctor(&self, variables: &[(&str, &str)]) -> Ran {
        let mut command = self.repo.command("git");
        command
            .args(["agent", "doctor", "--github"])
            .env("GITHUB_API_URL", &self.github.url);
        finish(
            command
                .envs([("GH_REPO", "acme/shop"), ("GH_TOKEN", TOKEN)])
                .envs(variables.iter().copied()),
        )
    }
}

#[test]
#[ignore = "needs curl and jq"]
fn the_workflows_lead_from_a_source_to_a_gated_pull_request_and_build_once() {
    let project = Project::adopting(&["--gate-only"]);
    let number = project.open("ada", "auth", &[super::AUTH]);
    project.check_by_workflows(number);
    assert_eq!(project.status(number), "failure");
    let comment =
        |login, body: &str| project.workflow(MAIN, "main", project.comment(number, login, body));
    comment("ada", "/agent verify").passes(&["acknowledge", "work", "report"]);
    comment("bob", &format!("/agent approve {}", project.head(number)))
        .passes(&["acknowledge", "report"]);
    assert_eq!(project.status(number), "success");

    let before = project.repo.tip("main");
    project.repo.commit(&[("src/auth.py", "allow = None\n")]);
    project.repo.git(&["push"]);
    let push =
        json!({"ref": "refs/heads/main", "before": before, "after": project.repo.tip("main")});
    project
        .workflow(MAIN, "main", ("push", push))
        .passes(&["report"]);
    assert_eq!(project.status(number), "failure");

    project
        .workflow(BUILD, "main", ("schedule", json!({})))
        .passes(&["build"]);
    let build = format!(
        "--git https://git.example/tools/git-agent --rev {}",
        "a".repeat(40)
    );
    assert_eq!(
        project.repo.read("../builds"),
        format!("install --locked {build} --root built git-task-agent\n")
    );
}

#[test]
#[ignore = "needs curl and jq"]
fn a_build_that_a_branch_could_have_shaped_is_never_run() {
    let project = Project::adopting(&[]);
    std::fs::remove_dir_all(&project.github.hub().artifacts).unwrap();
    for (branch, path) in [
        ("source", ACTION),
        ("steps", ".github/workflows/git-agent-build.yml"),
    ] {
        project.push(
            "ada",
            branch,
            &[(path, &(project.repo.read(path) + "# changed\n"))],
        );
        project
            .workflow(BUILD, branch, ("workflow_dispatch", json!({})))
            .passes(&["build"]);
    }
    let run = project.workflow(MAIN, "main", project.comment(1, "ada", "/agent help"));
    has(&run.log, &["There is no build of git-agent"]);
    assert!(project.ours(1, "").is_empty());
}

#[test]
#[ignore = "needs curl and jq"]
fn an_upgrade_that_is_built_before_it_lands_is_the_new_program() {
    let project = Project::adopting(&[]);
    project.push(
        "ada",
        "upgrade",
        &[(
            ACTION,
            &project
                .repo
                .read(ACTION)
                .replace(&source("a"), &source("b")),
        )],
    );
    project
        .workflow(BUILD, "upgrade", ("workflow_dispatch", json!({})))
        .passes(&["build"]);
    has(&project.repo.read("../builds"), &[&"b".repeat(40)]);
    project
        .workflow("git-agent-model.yml", "main", ("schedule", json!({})))
        .passes(&["keep"]);
}

#[test]
#[ignore = "needs curl, jq and Git LFS"]
fn checks_see_large_files_and_submodules() {
    let project = Project::adopting(&["--gate-only"]);
    let (repo, library) = (&project.repo, Sandbox::with_files(&[("version", "one\n")]));
    repo.shell(
        "git lfs install --skip-repo && git lfs update && git lfs track '*.bin' && git add .gitattributes",
    );
    repo.git(&[
        "-c",
        "protocol.file.allow=always",
        "submodule",
        "add",
        library.root.to_str().unwrap(),
        "library",
    ]);
    let test = format!("grep -q large data.bin && grep -q one library/version && {TEST}");
    repo.commit(&[
        ("data.bin", "large\n"),
        (POLICY, &format!("checks: {{test: '{test}'}}")),
    ]);
    repo.git(&["push"]);
    let number = project.open(
        "ada",
        "data",
        &[("data.bin", "larger\n"), ("src/names.py", "names = [1]\n")],
    );
    // As in a private repository, checking out cannot download what is missing.
    repo.git(&[
        "config",
        "--global",
        "filter.lfs.process",
        "git -c remote.origin.url=file:///none lfs filter-process",
    ]);
    project.check_by_workflows(number);
    has(
        &project.the_comment(number),
        &["library/version", " passes"],
    );
    assert_eq!(project.status(number), "success");
}

#[test]
fn init_writes_workflows_that_keep_code_and_tokens_apart() {
    let repo = Sandbox::new();
    repo.agent(&["init", "--github", "--release", "https://x.example/\"$(id)"])
        .exits(2);
    repo.agent(&["init", "--github", "--release", "https://x.example/v1/"])
        .exits(0)
        .says("git-agent/gate");
    has(&repo.read(ACTION), &["default: \"https://x.example/v1\""]);
    let risk = repo.agent(&["risk", "--json"]).json();
    assert_eq!(
        risk["files"]
            .as_array()
            .unwrap()
            .iter()
            .map(|file| &file["tier"])
            .collect::<Vec<_>>(),
        ["L4"; 4]
    );
    let mut working = 0;
    for name in ["git-agent", "git-agent-checks"] {
        let workflow: Value =
            serde_yaml::from_str(&repo.read(&format!(".github/workflows/{name}.yml"))).unwrap();
        for job in workflow["jobs"].as_object().unwrap().values() {
            let steps = job["steps"].as_array().unwrap();
            assert!(
                steps
                    .iter()
                    .filter_map(|step| step["run"].as_str())
                    .all(|line| !line.contains("${{"))
            );
            let is_pinned =
                |name: &str| name.starts_with("./") || name.split_once('@').unwrap().1.len() == 40;
            assert!(
                steps
                    .iter()
                    .filter_map(|step| step["uses"].as_str())
                    .all(is_pinned)
            );
            let permissions = job.get("permissions").unwrap_or(&workflow["permissions"]);
            assert!(
                !permissions.to_string().contains("write")
                    || !job.to_string().contains("actions/cache")
            );
            if let Some(at) = steps
                .iter()
                .position(|step| step["run"].to_string().contains("github work"))
            {
                working += 1;
                assert_eq!(permissions, &json!({"actions": "read", "contents": "read"}));
                assert!(!json!(steps[at..]).to_string().contains("token"));
                assert_eq!(steps[0]["with"]["persist-credentials"], false);
            }
        }
    }
    assert_eq!(working, 2);
    repo.write(".github/workflows/git-agent.yml", "mine");
    repo.agent(&["init", "--github"]).exits(0).says("is kept");
    assert_eq!(repo.read(".github/workflows/git-agent.yml"), "mine");
}

#[test]
fn init_takes_a_pinned_source_and_a_model_and_changes_only_what_is_named_again() {
    let repo = Sandbox::with_policy("protected: [main, 'release/*']");
    let init = |more: &[&str]| repo.agent(&[&["init", "--no-hooks", "--github"], more].concat());
    for wrong in [
        "https://git.example/a@main",
        "https://git.example/a",
        &source("a").replace("//", "//me:pw@"),
    ] {
        init(&["--source", wrong]).exits(2).says("full commit id");
    }
    init(&["--model", "openai:${{ x }}"])
        .exits(2)
        .says("cannot use the model");
    assert!(!repo.root.join(".github").exists());
    init(&[]).exits(0).says("--source URL@COMMIT");
    init(&["--source", &source("a"), "--model", "anthropic:big"])
        .exits(0)
        .says("gh secret set ANTHROPIC_API_KEY");
    init(&["--source", &source("b")]).exits(0);
    assert!(!init(&[]).exits(0).stderr.contains("is kept"));
    has(&repo.read(ACTION), &[&source("b")]);
    let path = ".github/workflows/git-agent.yml";
    repo.write(path, (repo.read(path) + "# mine\n").replace('\n', "\r\n"));
    init(&["--model", "openai:big"]).exits(0);
    has(
        &repo.read(path),
        &[
            "work --model openai:big\r\n",
            "secrets.OPENAI_API_KEY",
            "# mine",
        ],
    );
    init(&["--model", "anthropic:big"]).exits(0);
    has(
        &repo.read(".github/workflows/git-agent.yml"),
        &[
            "work --model anthropic:big",
            "ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}",
            r#"["main","release/**"]"#,
        ],
    );
}

#[test]
fn the_commands_that_init_prints_get_the_workflows_past_its_own_hooks() {
    let repo = Sandbox::with_files(&[("README.md", "# Shop\n")]);
    repo.publish();
    let said = repo
        .agent(&["init", "--github", "--source", &source("a")])
        .exits(0)
        .stdout;
    said.lines()
        .filter(|line| line.starts_with("  git ") && !line.contains("doctor"))
        .for_each(|line| repo.shell(line));
    has(
        &repo.git(&["show", &format!("origin/main:{ACTION}")]),
        &[&source("a")],
    );
}

#[test]
#[ignore = "needs actionlint"]
fn actionlint_accepts_the_workflows_that_init_writes() {
    let repo = Sandbox::new();
    repo.agent(&["init", "--github", "--source", &source("a")])
        .exits(0);
    repo.agent(&["init", "--github", "--model", "openai:big"])
        .exits(0);
    finish(&mut repo.command("actionlint")).exits(0);
}

#[test]
fn doctor_says_what_the_settings_lack_and_its_ruleset_mends_that() {
    let project = Project::new();
    project
        .doctor(&[])
        .exits(1)
        .says("main lacks .github/workflows/git-agent.yml")
        .says("is not required on main");
    project
        .repo
        .agent(&["init", "--no-hooks", "--github"])
        .exits(0);
    project
        .repo
        .shell("git add . && git commit -qm 'Add git-agent' && git push -q");
    let by_anyone = json!([{"context": "git-agent/gate", "app_id": null}]);
    project.github.hub().protection =
        Some(json!({"enforcement_level": "everyone", "checks": by_anyone}));
    let ran = project
        .doctor(&[])
        .exits(1)
        .says("ok    required")
        .says("anyone with write access can give it on main")
        .says("FAIL  up to date");

    let ruleset = ran
        .stdout
        .split("END")
        .nth(1)
        .unwrap()
        .trim_start_matches('\'');
    let request = ureq::post(format!("{}/repos/acme/shop/rulesets", project.github.url));
    request
        .header("authorization", format!("Bearer {TOKEN}"))
        .send(ruleset)
        .unwrap();
    assert!(
        !project
            .doctor(&[])
            .exits(0)
            .says("only Actions can give it on main")
            .stdout
            .contains("ruleset")
    );

    project
        .repo
        .commit(&[(POLICY, "protected: [main, stable]")]);
    project.repo.git(&["push", "origin", "main", "main:stable"]);
    project
        .doctor(&[])
        .exits(1)
        .says("is not required on stable")
        .says("when stable moves")
        .says("refs/heads/stable");
}

#[test]
fn calls_go_through_the_proxy_that_the_environment_names() {
    let (project, proxy) = (
        Project::new(),
        std::net::TcpListener::bind("127.0.0.1:0").unwrap(),
    );
    let address = format!("http://{}", proxy.local_addr().unwrap());
    let (sender, asked) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        proxy.incoming().try_for_each(|stream| {
            sender.send(
                BufReader::new(stream.unwrap())
                    .lines()
                    .next()
                    .unwrap()
                    .unwrap(),
            )
        })
    });
    project
        .doctor(&[("HTTP_PROXY", &address), ("HTTPS_PROXY", &address)])
        .exits(1);
    assert!(asked.try_recv().is_err());
    project
        .doctor(&[
            ("HTTPS_PROXY", &address),
            ("GITHUB_API_URL", "https://github.example/api/v3"),
        ])
        .exits(4);
    assert_eq!(asked.recv().unwrap(), "CONNECT github.example:443 HTTP/1.1");
}

#[test]
fn in_a_forks_clone_doctor_reads_the_parents_settings() {
    let project = Project::new();
    let fork = "https://github.com/eve/shop.git";
    project.repo.git(&["remote", "set-url", "origin", fork]);
    project
        .doctor(&[("GH_REPO", "")])
        .exits(1)
        .says("gh api repos/acme/shop/rulesets");
}

#[test]
#[ignore = "needs curl and npm"]
fn the_action_runs_a_release_only_if_it_has_its_checksum() {
    let project = Project::new();
    let release = crate::packages::fake_release(&project.repo);
    project
        .repo
        .agent(&[
            "init",
            "--no-hooks",
            "--gate-only",
            "--github",
            "--release",
            &release,
        ])
        .exits(0);
    project
        .repo
        .shell("git add . && git commit -qm 'Add git-agent' && git push -q");
    let number = project.open("ada", "auth", &[super::AUTH]);
    project.check_by_workflows(number);
    assert_eq!(project.status(number), "failure");

    crate::packages::damage_release(&project.repo);
    let run = project.workflow(
        MAIN,
        "main",
        project.comment(number, "ada", "/agent status"),
    );
    assert_eq!(run.jobs["acknowledge"]["result"], "failure");
    assert!(run.log.contains("did NOT match"), "{}", run.log);
}
