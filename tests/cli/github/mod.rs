//! The real program against a stand-in for GitHub. Each job gets a clone of its own, and the
//! variables that the workflows give it.

mod actions;
mod base;
mod commands;
mod evidence;
mod failures;
#[cfg(feature = "model")]
mod key;
#[cfg(feature = "model")]
mod leaks;
mod pr;
mod set_up;
mod stand_in;
mod status;

use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::{Value, json};

use crate::sandbox::{Ran, Sandbox, TEST, finish};
use stand_in::{BOT, StandIn, TOKEN, user};

const AUTH: (&str, &str) = ("src/auth.py", "allow = True\n");

struct Project {
    /// A developer's clone.
    repo: Sandbox,
    github: StandIn,
    jobs: AtomicU32,
}

impl Project {
    fn new() -> Self {
        let repo = Sandbox::with_policy(&format!(
            "checks: {{test: '{TEST}'}}\nreview: {{deep: false}}\n"
        ));
        repo.commit(&[("src/auth.py", "allow = False\n")]);
        repo.publish();
        Self {
            github: StandIn::start(repo.home.join("origin.git")),
            repo,
            jobs: AtomicU32::new(0),
        }
    }

    /// `run` names the folder that a run's jobs hand over in.
    fn job(
        &self,
        run: u32,
        (name, mut event): (&str, Value),
        args: &[&str],
        variables: &[(&str, &str)],
    ) -> Ran {
        let folder = format!("job-{}", self.jobs.fetch_add(1, Ordering::Relaxed));
        let clone = self.repo.at(&folder);
        let origin = format!("file://{}/origin.git", self.repo.home.display());
        let is_work = args[0] == "work";
        self.repo.git(&[
            "clone",
            if is_work { "--no-tags" } else { "--depth=1" },
            &origin,
            clone.root.to_str().unwrap(),
        ]);
        if let Some(sha) = event["pull_request"]["head"]["sha"]
            .as_str()
            .filter(|_| is_work)
        {
            clone.git(&["fetch", "origin", sha]);
        }
        event["repository"] = json!({"full_name": "acme/shop", "default_branch": "main"});
        clone.write(".git/event.json", event.to_string());
        let step = |args: &[&str]| {
            let mut command = clone.command("git");
            command
                .args(["agent", "github", "--json"])
                .args(args)
                .env("GITHUB_EVENT_NAME", name)
                .env("GITHUB_EVENT_PATH", clone.root.join(".git/event.json"))
                .env("GITHUB_API_URL", &self.github.url)
                .env("RUNNER_TEMP", self.repo.home.join(format!("run-{run}")))
                .envs((args[0] != "work").then_some(("GITHUB_TOKEN", TOKEN)))
                .envs(variables.iter().copied());
            finish(&mut command)
        };
        if is_work && name == "issue_comment" {
            step(&["fetch"]);
        }
        step(args)
    }

    fn comment(&self, number: u64, login: &str, body: &str) -> (&'static str, Value) {
        let comment = self.github.hub().add_comment(number, login, body);
        let issue = json!({"number": number, "pull_request": (number > 1).then(|| json!({}))});
        (
            "issue_comment",
            json!({"action": "created", "issue": issue, "comment": comment}),
        )
    }

    /// The jobs of git-agent.yml. `work` has that step's options, and `between` comes before the report.
    fn deliver(&self, event: &(&str, Value), work: &[&str], between: impl Fn(u32)) -> Ran {
        let run = self.jobs.fetch_add(1, Ordering::Relaxed);
        let output = self.repo.home.join(format!("output-{run}"));
        self.job(
            run,
            event.clone(),
            &["acknowledge"],
            &[("GITHUB_OUTPUT", output.to_str().unwrap())],
        )
        .exits(0);
        let output = std::fs::read_to_string(output).unwrap();
        if let Some(order) = output
            .lines()
            .find_map(|line| line.strip_prefix("order="))
            .filter(|order| !order.is_empty())
        {
            self.job(
                run,
                event.clone(),
                &[&["work"], work].concat(),
                &[("GIT_AGENT_ORDER", order)],
            );
        }
        between(run);
        self.job(run, event.clone(), &["report"], &[])
    }

    /// Returns the reply.
    #[track_caller]
    fn say_with(&self, number: u64, login: &str, body: &str, work: &[&str]) -> String {
        let before = self.ours(number, "reply").len();
        self.deliver(&self.comment(number, login, body), work, |_| ())
            .exits(0);
        let mut replies = self.ours(number, "reply");
        assert_eq!(replies.len(), before + 1);
        replies.pop().unwrap()
    }

    #[track_caller]
    fn say(&self, number: u64, login: &str, body: &str) -> String {
        self.say_with(number, login, body, &[])
    }

    fn ours(&self, number: u64, kind: &str) -> Vec<String> {
        let hub = self.github.hub();
        let own = hub
            .comments
            .iter()
            .filter(|(thread, it)| *thread == number && it["user"]["login"] == BOT);
        let bodies = own.map(|(_, comment)| comment["body"].as_str().unwrap().to_owned());
        bodies
            .filter(|body| body.starts_with(&format!("<!-- git-agent:{kind}")))
            .collect()
    }

    #[track_caller]
    fn the_comment(&self, number: u64) -> String {
        let [comment] = <[_; 1]>::try_from(self.ours(number, "gate")).unwrap();
        comment
    }

    /// Eve's is from a fork.
    fn push(&self, login: &str, branch: &str, files: &[(&str, &str)]) {
        self.repo.commit_on(branch, files);
        self.repo.git(&[
            "push",
            "origin",
            &format!(
                "+{branch}:refs/{}/{branch}",
                if login == "eve" { "forks" } else { "heads" }
            ),
        ]);
    }

    fn open(&self, login: &str, branch: &str, files: &[(&str, &str)]) -> u64 {
        self.push(login, branch, files);
        let head = format!("{}:{branch}", if login == "eve" { "eve" } else { "acme" });
        self.github
            .hub()
            .add_pull(login, &head, "main", &Value::Null)
    }

    fn head(&self, number: u64) -> String {
        self.github.hub().pull(number)["head"]["sha"]
            .as_str()
            .unwrap()
            .into()
    }

    /// The job of git-agent-checks.yml. Returns its run, and the event of its end.
    fn run_checks(&self, number: u64, cause: &str) -> (u32, (&'static str, Value)) {
        let (run, pull) = (
            self.jobs.fetch_add(1, Ordering::Relaxed),
            self.github.hub().pull(number),
        );
        let has_failed = cause == "pull_request"
            && self
                .job(run, (cause, json!({"pull_request": pull})), &["work"], &[])
                .code
                != 0;
        let head = &pull["head"];
        let ended = json!({
            "event": cause, "conclusion": if has_failed { "failure" } else { "success" },
            "head_sha": head["sha"], "head_branch": head["ref"], "head_repository": head["repo"],
        });
        (run, ("workflow_run", json!({"workflow_run": ended})))
    }

    fn check(&self, number: u64) -> Ran {
        let (run, ended) = self.run_checks(number, "pull_request");
        self.job(run, ended, &["report"], &[])
    }

    fn add_review(&self, number: u64, login: &str, state: &str) {
        let (head, mut hub) = (self.head(number), self.github.hub());
        let (id, at) = hub.tick();
        hub.reviews.push((number, json!({"id": id, "user": user(login), "state": state, "body": "", "commit_id": head, "submitted_at": at})));
    }

    /// Returns the status.
    fn review(&self, number: u64, login: &str, state: &str) -> String {
        self.add_review(number, login, state);
        let (run, ended) = self.run_checks(number, "pull_request_review");
        self.job(run, ended, &["report"], &[]).exits(0);
        self.status(number)
    }

    /// Pushes the developer's `main`, and runs the job that this starts.
    fn push_main(&self) -> Ran {
        let before = self.github.hub().git(&["rev-parse", "main"]);
        self.repo.git(&["push", "origin", "+main"]);
        let push =
            json!({"ref": "refs/heads/main", "before": before, "after": self.repo.tip("main")});
        self.job(0, ("push", push), &["report"], &[]).exits(0)
    }

    fn status_of(&self, sha: &str) -> String {
        let hub = self.github.hub();
        let last = hub
            .statuses
            .iter()
            .rfind(|(own, status)| own == sha && status["context"] == "git-agent/gate");
        last.map_or("none", |(_, status)| status["state"].as_str().unwrap())
            .into()
    }

    fn status(&self, number: u64) -> String {
        self.status_of(&self.head(number))
    }
}

#[track_caller]
fn has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in\n{text}");
    }
}

#[test]
fn the_whole_story() {
    let project = Project::new();
    let reply = project.say_with(
        1,
        "ada",
        "/agent task tidy the limits",
        &["--with", "echo 'limit = 3' >> src/auth.py"],
    );
    has(
        &reply,
        &["ended as <code>verified</code>", "Its pull request is #2."],
    );
    has(
        project.github.hub().pull(2)["body"].as_str().unwrap(),
        &[
            "Asked for in #1",
            "**Understanding:** tidy the limits",
            "**Verified**",
        ],
    );
    assert_eq!(project.status(2), "failure");
    let parts = [
        "blocked at L4",
        "a person must review",
        "| Criterion | Standing | Why |",
        "| <code>src/auth.py</code> | L4 |",
        "test: <code>",
    ];
    has(&project.the_comment(2), &parts);

    let approve = format!("/agent approve {}", project.head(2));
    has(
        &project.say(2, "eve", &approve),
        &["only people with write access"],
    );
    has(
        &project.say(2, "ada", &approve),
        &["you asked for or wrote this change"],
    );
    assert_eq!(project.review(2, "eve", "APPROVED"), "failure");
    has(&project.say(2, "bob", &approve), &["Approved the content"]);
    assert_eq!(project.status(2), "success");
    has(
        &project.the_comment(2),
        &["allowed at L4", "bob approved it on GitHub"],
    );

    let branch = project.github.hub().pull(2)["head"]["ref"]
        .as_str()
        .unwrap()
        .to_owned();
    project
        .repo
        .git(&["fetch", "origin", &format!("{branch}:{branch}")]);
    project.push("ada", &branch, &[AUTH]);
    assert_eq!(project.status(2), "none");
    project.check(2).exits(0);
    assert_eq!(project.status(2), "failure");
    has(&project.the_comment(2), &["the approval is void"]);

    let hub = project.github.hub();
    assert_eq!(
        hub.reactions
            .iter()
            .map(|(_, kind)| kind)
            .collect::<Vec<_>>(),
        ["eyes", "confused", "eyes", "eyes"]
    );
    assert_eq!(hub.git(&["for-each-ref", "refs/git-agent"]), "");
}
