//! A property: whichever input holds a secret, and however the task ends, the secret is in no object,
//! no ref, no comment and no request to the model.

use serde_json::{Value, json};

use super::{Project, TOKEN};
use crate::mock_model::MockModel;
use crate::sandbox::{POLICY, Ran, finish};

/// Makes secrets up, and remembers where each was planted.
struct Planter {
    random: fastrand::Rng,
    planted: Vec<(&'static str, String)>,
}

impl Planter {
    /// A value that nothing marks as a secret.
    fn value(&mut self, place: &'static str) -> String {
        let mut value: String = (0..35).map(|_| self.random.alphanumeric()).collect();
        value.push(self.random.digit(10));
        self.planted.push((place, value.clone()));
        value
    }

    fn token(&mut self, place: &'static str) -> String {
        let prefix = self
            .random
            .choice(["ghp_", "hf_", "glpat-", "sk-proj-", "xoxb-"]);
        format!("{}{}", prefix.unwrap(), self.value(place))
    }

    /// A secret in one of the forms in which people paste them.
    fn pasted(&mut self, place: &'static str) -> String {
        match self.random.usize(..5) {
            0 => self.token(place),
            1 => format!("API_KEY={}", self.value(place)),
            2 => format!("postgres://app:{}@db/shop", self.value(place)),
            3 => format!("Server=db;Password={};", self.value(place)),
            _ => format!("password: {}", self.value(place)),
        }
    }
}

type Call = (&'static str, Value);

fn write(content: &str) -> Call {
    (
        "create",
        json!({"path": "src/names.py", "content": content}),
    )
}

fn end(outcome: &str, planter: &mut Planter) -> Call {
    let message = format!("Use {}", planter.token("a commit message"));
    let untested = planter.token("a reason");
    (
        "finish",
        json!({"outcome": outcome, "message": message, "untested": untested}),
    )
}

/// The model's calls and the task's options that lead to this ending.
fn script(ending: &str, planter: &mut Planter) -> (Vec<Call>, &'static [&'static str]) {
    let mut calls = vec![
        (
            "run",
            json!({"command": format!("echo {}; env", planter.token("a command"))}),
        ),
        ("search", json!({"pattern": planter.token("a search")})),
        (
            "read",
            json!({"path": format!("{}.txt", planter.token("a file's name"))}),
        ),
    ];
    let mut options: &[&str] = &[];
    match ending {
        "verified" | "needs_answer" => calls.push(write("names = [1]\n")),
        "checks_failed" => calls.push(write("names = ['BROKEN']\n")),
        "unverified" => calls.push(("create", json!({"path": "new.py", "content": "x = 1\n"}))),
        "unfinished" => calls.extend([write("names = [1]\n"), end("stuck", planter)]),
        "budget" => options = &["--max-tokens", "1"],
        "no_change" => options = &["--with", "true"],
        "error" => options = &["--with", "echo $SERVICE_TOKEN; exit 1"],
        "interrupted" => options = &["--with", "kill -INT $PPID; sleep 60"],
        _ => unreachable!("{ending}"),
    }
    calls.extend((0..4).map(|_| end("done", planter)));
    (calls, options)
}

fn play(ending: &str, seed: u64) {
    let mut planter = Planter {
        random: fastrand::Rng::with_seed(seed),
        planted: Vec::new(),
    };
    let project = Project::new();
    let repo = &project.repo;
    let test = "cat .env ~/notes.txt; ls -a . ~; ! grep -rq -e BROKEN -e raise src";
    repo.commit(&[
        (
            POLICY,
            &format!("checks: {{test: '{test}'}}\nreview: {{deep: false}}\n"),
        ),
        (".gitignore", ".env\n"),
        (".worktreeinclude", ".env\n"),
    ]);
    repo.git(&["push"]);
    repo.write(
        ".env",
        format!("DB_PASSWORD={} # staging\n", planter.value(".env")),
    );
    repo.write("../notes.txt", planter.value("a private file"));
    repo.write(
        &format!("../{}", planter.value("a private file's name")),
        "",
    );
    let variables = [
        ("SERVICE_TOKEN", planter.value("a withheld variable")),
        ("UNTELLING", planter.value("another variable")),
    ];
    let model = MockModel::start("names = [2]\n");
    let agent = |args: &[&str]| -> Ran {
        let mut command = repo.command("git-agent");
        command.args(args).arg("--json").envs(variables.clone());
        command.env("GITHUB_API_URL", &project.github.url);
        finish(command.envs([("GH_TOKEN", TOKEN), ("GH_REPO", "acme/shop")]))
    };

    let (calls, options) = script(ending, &mut planter);
    model.state.lock().unwrap().calls = calls.into();
    // The stand-in asks a question about a request to improve.
    let verb = if ending == "needs_answer" {
        "improve"
    } else {
        "tidy"
    };
    let request = format!("{} {verb} the names", planter.pasted("the request"));
    let criterion = format!("it works with {}", planter.pasted("a criterion"));
    let constraint = format!("keep {}", planter.pasted("a constraint"));
    let check = format!("true {}", planter.token("a check"));
    let mut args = vec!["task", &request, "--model", &model.url, "--rounds", "1"];
    args.extend([
        "--criterion",
        &criterion,
        "--constraint",
        &constraint,
        "--check",
        &check,
    ]);
    args.extend(options);
    let task = agent(&args).json();
    assert_eq!(task["stop_reason"], ending, "seed {seed}: {task}");

    let id = task["id"].as_str().unwrap();
    let note = format!("Take {}", planter.pasted("a note or an answer"));
    agent(&["revise", id, &note, "--yes", "--max-tokens", "100000"]);
    let rejection = format!("Not {}", planter.pasted("a review"));
    agent(&["reject", id, &rejection]);
    let remote = "https://github.com/acme/shop";
    let origin = repo.home.join("origin.git");
    repo.git(&["remote", "set-url", "origin", remote]);
    repo.git(&[
        "config",
        &format!("url.{}.insteadOf", origin.display()),
        remote,
    ]);
    agent(&["pr", id]);
    let command = format!("/agent task {}", planter.pasted("a comment"));
    let reply = project.say_with(1, "ada", &command, &["--with", "echo x = 1 >>src/names.py"]);

    let mut left = vec![("a reply", reply)];
    for place in [repo.at("my project"), repo.at("origin.git")] {
        let objects = ["cat-file", "--batch-all-objects", "--batch"];
        left.push(("an object", place.git(&objects)));
        left.push(("a ref", place.git(&["for-each-ref"])));
    }
    let requests = model.state.lock().unwrap().requests.clone();
    left.push(("a prompt", Value::from(requests).to_string()));
    let hub = project.github.hub();
    left.push(("GitHub", format!("{:?} {:?}", hub.pulls, hub.statuses)));
    assert!(!hub.pulls.is_empty(), "seed {seed}: nothing was posted");
    for (exit, text) in left {
        let text = text.to_lowercase();
        for (input, secret) in &planter.planted {
            // A slug keeps only the start of a word.
            let leak = text.find(&secret[..12].to_lowercase());
            let around = leak.map(|at| &text[text.floor_char_boundary(at.saturating_sub(200))..at]);
            assert_eq!(
                around, None,
                "{ending}, seed {seed}: {input} reached {exit}"
            );
        }
    }
}

#[test]
fn no_secret_leaves_however_a_task_ends() {
    let endings = [
        "verified",
        "checks_failed",
        "unverified",
        "needs_answer",
        "unfinished",
        "no_change",
        "budget",
        "error",
        "interrupted",
    ];
    let seeds = std::env::var("GIT_AGENT_TEST_SEEDS").map_or(endings.len(), |n| n.parse().unwrap());
    for (seed, ending) in (0..seeds as u64).zip(endings.iter().cycle()) {
        play(ending, seed);
    }
}
