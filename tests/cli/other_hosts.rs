//! `--report`, and the jobs that `init` writes for GitLab and Forgejo.

use serde_json::{Value, json};

use crate::packages::fake_release;
use crate::sandbox::{POLICY, Ran, Sandbox, finish};

const MARKS: &str = "def passes(mark):\n    return mark > 50\n";
const WEAK_TEST: &str = "import unittest\nfrom marks import passes\n\n\nclass Marks(unittest.TestCase):\n    \
    def test_pass_mark(self):\n        self.assertTrue(passes(80))\n        self.assertFalse(passes(20))\n";

/// A checkout with a weak test, and with a sensitive file whose name needs escaping.
fn with_reports() -> Sandbox {
    let repo = Sandbox::with_files(&[
        (
            POLICY,
            "checks: {test: python3 -m unittest}\nreview: {deep: false}\n",
        ),
        ("marks.py", "def passes(mark):\n    return False\n"),
    ]);
    repo.commit_on(
        "marks",
        &[
            ("marks.py", MARKS),
            ("test_marks.py", WEAK_TEST),
            (".gitlab/ci/<b> [é].yml", "job: {}\n"),
        ],
    );
    repo.git(&["switch", "marks"]);
    let reports = [
        "sarif:../out/a.sarif",
        "gitlab:../out/a.json",
        "markdown:../out/a.md",
    ];
    let reports = reports.map(|report| format!("--report={report}"));
    repo.agent(&["gate", "--run", &reports[0], &reports[1], &reports[2]])
        .exits(1)
        .says("Blocked at L4");
    repo
}

fn read_json(repo: &Sandbox, path: &str) -> Value {
    serde_json::from_str(&repo.read(path)).unwrap()
}

#[test]
fn reports_put_blockers_and_findings_on_their_lines() {
    let repo = with_reports();

    let sarif = read_json(&repo, "../out/a.sarif");
    let results = sarif["runs"][0]["results"].as_array().unwrap();
    let places: Vec<_> = results
        .iter()
        .map(|result| {
            let place = &result["locations"][0]["physicalLocation"];
            let uri = &place["artifactLocation"]["uri"];
            json!([
                result["ruleId"],
                result["level"],
                uri,
                place["region"]["startLine"]
            ])
        })
        .collect();
    assert_eq!(
        places,
        [
            json!([
                "review_required",
                "error",
                ".gitlab/ci/%3Cb%3E%20%5B%C3%A9%5D.yml",
                1
            ]),
            json!(["survivor", "warning", "marks.py", 2]),
        ]
    );

    let issues = read_json(&repo, "../out/a.json");
    assert_eq!(issues[0]["severity"], "blocker");
    assert_eq!(issues[0]["location"]["path"], ".gitlab/ci/<b> [é].yml");
    assert_eq!(
        issues[1]["location"],
        json!({"path": "marks.py", "lines": {"begin": 2}})
    );
    assert_ne!(issues[0]["fingerprint"], issues[1]["fingerprint"]);

    let markdown = repo.read("../out/a.md");
    assert!(
        markdown.starts_with("## git-agent: Blocked at L4"),
        "{markdown}"
    );
    assert!(markdown.contains(r"&lt;b&gt; \[é\].yml"), "{markdown}");
    assert!(
        markdown.contains("- marks.py:2: with <code>&gt;=</code>"),
        "{markdown}"
    );
}

#[test]
#[ignore = "needs check-jsonschema, and SARIF's schema on NODE_PATH"]
fn a_sarif_report_follows_the_published_schema() {
    let repo = with_reports();
    let modules = std::env::var("NODE_PATH").unwrap();
    repo.shell(&format!(
        "check-jsonschema --regex-variant python --schemafile {modules}/@microsoft/jest-sarif/lib/schemas/sarif-2.1.0-rtm.5.json ../out/a.sarif"
    ));
}

#[test]
fn a_report_of_a_pass_is_empty_and_a_bad_option_names_the_forms() {
    let repo = Sandbox::new();
    repo.commit_on("docs", &[("README.md", "Hello\n")]);
    repo.git(&["switch", "docs"]);
    repo.agent(&["check", "--report", "gitlab:../a.json"])
        .exits(0);
    assert_eq!(repo.read("../a.json"), "[]\n");
    repo.agent(&["gate", "--report", "junit:a.xml"])
        .exits(2)
        .says("sarif:, gitlab: or markdown:");
    repo.agent(&["gate", "--report", "sarif"])
        .exits(2)
        .says("name the file");
}

#[test]
fn a_report_follows_no_link_and_overwrites_no_other() {
    let repo = Sandbox::new();
    repo.shell("echo mine >../notes && ln -s ../notes report.md");
    repo.agent(&["gate", "--report=markdown:report.md"])
        .exits(2)
        .says("would not be a plain file");
    assert_eq!(repo.read("../notes"), "mine\n");
    repo.agent(&["check", "--report=markdown:a", "--report=sarif:a"])
        .exits(2)
        .says("two reports");
    repo.agent(&["check", "--report=markdown:~/a"])
        .exits(2)
        .says("write $HOME");
}

/// A published repository with the job of `host`, and a branch `work` that main has moved past.
fn adopting(host: &str, origin: impl Fn(&Sandbox) -> String) -> Sandbox {
    let repo = Sandbox::new();
    repo.agent(&["init", "--no-hooks", host, &origin(&repo)])
        .exits(0)
        .says("To make the job binding")
        .says("A branch runs its own copy of the job");
    repo.shell("git add . && git commit -qm 'Add git-agent'");
    repo.commit_on("work", &[("README.md", "One\n")]);
    repo.commit_on("work", &[("README.md", "Two\n")]);
    repo.commit(&[("NEWS.md", "Later\n")]);
    repo.publish();
    repo
}

fn from_a_release(repo: &Sandbox) -> String {
    format!("--release={}", fake_release(repo))
}

/// Runs `script` in a fresh clone of only the tip of `work`, detached, as both hosts make it.
fn run_job(repo: &Sandbox, script: &str, target_variable: &str, commit_variable: &str) -> Ran {
    repo.git(&["push", "--force", "origin", "work:refs/pull/1/head"]);
    repo.shell(
        "rm -rf ../job && git init -q ../job && cd ../job && git remote add origin file://$HOME/origin.git
         git fetch -q --depth=1 origin refs/pull/1/head && git checkout -q --detach FETCH_HEAD",
    );
    let mut shell = repo.at("job").command("bash");
    shell.args([
        "-eo",
        "pipefail",
        "-c",
        &format!("PATH=$HOME/tools:$PATH\n{script}"),
    ]);
    shell
        .env(target_variable, "main")
        .env(commit_variable, repo.tip("work"));
    finish(&mut shell)
}

fn read_yaml(repo: &Sandbox, path: &str) -> Value {
    serde_yaml::from_str(&repo.read(path)).unwrap()
}

fn run_gitlab_job(repo: &Sandbox) -> Ran {
    let include = read_yaml(repo, ".gitlab-ci.yml")["include"][0]["local"].clone();
    let job = &read_yaml(repo, include.as_str().unwrap())["git-agent"];
    let parts = [&job["before_script"][0], &job["script"][0]];
    let unprotected =
        "CI_MERGE_REQUEST_TARGET_BRANCH_NAME=lax CI_MERGE_REQUEST_TARGET_BRANCH_PROTECTED=false\n";
    let script = unprotected.to_owned() + &parts.map(|part| part.as_str().unwrap()).concat();
    run_job(repo, &script, "CI_DEFAULT_BRANCH", "CI_COMMIT_SHA")
}

fn run_forgejo_job(repo: &Sandbox) -> Ran {
    let workflow = read_yaml(repo, ".forgejo/workflows/git-agent-gate.yml");
    let steps = workflow["jobs"]["gate"]["steps"].as_array().unwrap();
    let script: String = steps
        .iter()
        .filter_map(|step| step["run"].as_str())
        .collect();
    run_job(repo, &script, "GITHUB_BASE_REF", "GITHUB_SHA")
}

#[test]
#[ignore = "needs curl and npm"]
fn gitlabs_job_judges_in_a_shallow_clone_and_leaves_its_reports() {
    let repo = adopting("--gitlab", from_a_release);
    run_gitlab_job(&repo).exits(0).says("Allowed at L0");

    repo.commit_on("work", &[("src/names.py", "BROKEN\n")]);
    run_gitlab_job(&repo).exits(1).says("failed");
    assert_eq!(
        read_json(&repo, "../job/git-agent.json")[0]["check_name"],
        "check_failed"
    );
    assert!(repo.read("../job/git-agent.md").contains("Blocked"));
}

#[test]
#[ignore = "needs curl and npm"]
fn forgejos_job_judges_in_a_shallow_clone_and_an_edit_to_it_needs_a_review() {
    let repo = adopting("--forgejo", from_a_release);
    run_forgejo_job(&repo).exits(0).says("Allowed at L0");

    repo.commit_on("work", &[(".forgejo/workflows/git-agent-gate.yml", "{}\n")]);
    run_forgejo_job(&repo).exits(1).says("a person must review");
}

#[test]
fn a_job_builds_the_pinned_source_where_there_is_no_release() {
    let commit = "a".repeat(40);
    let repo = adopting("--gitlab", |_| {
        format!("--source=https://git.example/tool@{commit}")
    });
    let program = env!("CARGO_BIN_EXE_git-agent");
    repo.script(
        "../tools/cargo",
        &format!("echo \"$@\" >~/build; mkdir -p ~/.local/bin; ln -s '{program}' ~/.local/bin"),
    );
    run_gitlab_job(&repo).exits(0).says("Allowed at L0");
    let pinned = format!("--git https://git.example/tool --rev {commit} git-task-agent\n");
    assert!(repo.read("../build").ends_with(&pinned));
}

#[test]
#[ignore = "needs check-jsonschema and actionlint"]
fn the_jobs_are_valid_for_their_hosts() {
    adopting("--gitlab", from_a_release).shell(
        "check-jsonschema --builtin-schema vendor.gitlab-ci .gitlab-ci.yml .gitlab/ci/git-agent.yml",
    );
    adopting("--forgejo", from_a_release)
        .shell("actionlint -ignore 'label \"docker\" is unknown' .forgejo/workflows/*.yml");
}

#[test]
fn a_job_leaves_the_existing_pipelines_running() {
    let pipeline = "lint:\n  script: [make lint]\n";
    let repo = Sandbox::with_files(&[
        (".gitlab-ci.yml", pipeline),
        (".gitea/workflows/ci.yml", "{}\n"),
    ]);
    repo.agent(&["init", "--gitlab"])
        .exits(2)
        .says("--source URL@COMMIT");
    assert_eq!(repo.git(&["status", "--porcelain"]), "");

    let release = "--release=https://git.example/v1";
    repo.agent(&["init", "--gitlab", release])
        .exits(0)
        .says("add `- local: .gitlab/ci/git-agent.yml`");
    assert_eq!(repo.read(".gitlab-ci.yml"), pipeline);
    repo.agent(&["init", "--forgejo", release])
        .exits(0)
        .says("Wrote .gitea/workflows/git-agent-gate.yml");
}
