//! A stand-in for a runner of Actions. It runs a workflow's own shell steps and conditions as they
//! are written, and imitates GitHub's actions for checkouts and artifacts.

use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;

use regex::{Captures, Regex};
use serde_json::{Value, json};

use super::Project;
use super::stand_in::TOKEN;
use crate::sandbox::{Sandbox, finish};

/// An expression of Actions is one of Jinja's, but for its operators.
fn evaluate(expression: &str, context: &Value) -> minijinja::Value {
    let mut jinja = minijinja::Environment::new();
    jinja.set_undefined_behavior(minijinja::UndefinedBehavior::Chainable);
    jinja.add_function("contains", |text: Option<String>, part: String| {
        text.is_some_and(|it| it.contains(&part))
    });
    jinja.add_function("always", || true);
    jinja.add_function("cancelled", || false);
    let words = Regex::new(r"!(\w)")
        .unwrap()
        .replace_all(expression, "not $1")
        .replace("&&", "and")
        .replace("||", "or");
    // What is missing counts as empty.
    let words = Regex::new(r"([\w.]+) ([!=]=) ''")
        .unwrap()
        .replace_all(&words, "($1 or '') $2 ''");
    jinja
        .compile_expression(&words)
        .unwrap()
        .eval(context)
        .unwrap()
}

fn expand(value: &Value, context: &Value) -> String {
    let text = value
        .as_str()
        .map_or_else(|| value.to_string(), String::from);
    let fill = |found: &Captures| evaluate(&found[1], context).to_string();
    Regex::new(r"\$\{\{(.*?)\}\}")
        .unwrap()
        .replace_all(&text, fill)
        .into()
}

fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

fn is_due(condition: &Value, is_sound: bool, context: &Value) -> bool {
    condition.as_str().map_or(is_sound, |it| {
        (is_sound || it.contains("()")) && evaluate(it, context).is_true()
    })
}

struct Runner<'a> {
    project: &'a Project,
    checkout: Sandbox,
    temp: PathBuf,
    /// What the checkout action checks out.
    commit: &'a str,
    path: String,
    log: &'a mut String,
}

impl Runner<'_> {
    fn steps(&mut self, steps: &Value, context: &mut Value) -> bool {
        let mut is_sound = true;
        for step in steps.as_array().unwrap() {
            if is_due(&step["if"], is_sound, context) {
                let has_passed = if step["run"].is_null() {
                    self.action(step, context)
                } else {
                    self.shell(step, context)
                };
                is_sound &= has_passed || step["continue-on-error"] == true;
            }
        }
        is_sound
    }

    fn shell(&mut self, step: &Value, context: &mut Value) -> bool {
        let [output, path] = ["output", "path"].map(|name| self.temp.join(name));
        for file in [&output, &path] {
            std::fs::write(file, "").unwrap();
        }
        let mut command = self.checkout.command("bash");
        command.args([
            "--noprofile",
            "--norc",
            "-eo",
            "pipefail",
            "-c",
            step["run"].as_str().unwrap(),
        ]);
        command
            .env("PATH", &self.path)
            .env("GITHUB_OUTPUT", &output)
            .env("GITHUB_PATH", &path);
        command
            .env("RUNNER_TEMP", &self.temp)
            .env("GITHUB_EVENT_PATH", self.temp.join("event.json"));
        command.envs([
            (
                "GITHUB_EVENT_NAME",
                context["github"]["event_name"].as_str().unwrap(),
            ),
            ("GITHUB_API_URL", &self.project.github.url),
            ("GITHUB_REPOSITORY", "acme/shop"),
            ("GITHUB_SHA", self.commit),
            ("RUNNER_OS", "Linux"),
            ("RUNNER_ARCH", "X64"),
        ]);
        let ran = finish(
            command.envs(entries(&step["env"]).map(|(name, value)| (name, expand(value, context)))),
        );
        *self.log += &(ran.stdout + &ran.stderr);
        for folder in std::fs::read_to_string(path).unwrap().lines() {
            self.path = format!("{folder}:{}", self.path);
        }
        for (name, value) in std::fs::read_to_string(output)
            .unwrap()
            .lines()
            .filter_map(|it| it.split_once('='))
        {
            context["steps"][step["id"].as_str().unwrap()]["outputs"][name] = value.into();
        }
        ran.code == 0
    }

    fn action(&mut self, step: &Value, context: &Value) -> bool {
        let with = |name: &str| step["with"].get(name).map(|value| expand(value, context));
        let artifact = || {
            let run = with("run-id").unwrap_or(context["github"]["run_id"].to_string());
            self.project
                .github
                .hub()
                .artifacts
                .join(run)
                .join(with("name").unwrap())
        };
        // An artifact's files lose their modes.
        let copy = |from: &Path, to: &Path| {
            let script = r#"[ -e "$0" ] && mkdir -p "$1" && if [ -d "$0" ]; then cp "$0"/* "$1"; else cp "$0" "$1"; fi && chmod 644 "$1"/*"#;
            finish(
                self.project
                    .repo
                    .command("sh")
                    .args(["-c", script])
                    .args([from, to]),
            )
            .code
                == 0
        };
        match step["uses"].as_str().unwrap().split('@').next().unwrap() {
            "actions/checkout" => {
                self.check_out(with("fetch-depth").is_some(), with("submodules").is_some())
            }
            "actions/upload-artifact" => return copy(with("path").unwrap().as_ref(), &artifact()),
            "actions/download-artifact" => {
                return copy(&artifact(), with("path").unwrap().as_ref());
            }
            "actions/cache/restore" | "actions/cache/save" => {}
            own => {
                let action: Value =
                    serde_yaml::from_str(&self.checkout.read(&format!("{own}/action.yml")))
                        .unwrap();
                let input = |(name, about): (&String, &Value)| {
                    (
                        name.clone(),
                        with(name).map_or(about["default"].clone(), Value::from),
                    )
                };
                let mut context = context.clone();
                context["inputs"] = Value::Object(entries(&action["inputs"]).map(input).collect());
                return self.steps(&action["runs"]["steps"], &mut context);
            }
        }
        true
    }

    fn check_out(&self, is_whole: bool, with_submodules: bool) {
        let origin = format!("file://{}/origin.git", self.checkout.home.display());
        let fetch = if is_whole {
            "origin '+refs/heads/*:refs/remotes/origin/*'"
        } else {
            "--depth=1 origin"
        };
        self.checkout.shell(&format!(
            "export GIT_LFS_SKIP_SMUDGE=1; git init -q; git remote add origin '{origin}'
            git fetch -q {fetch} {0}; git checkout -q {0}
            if {with_submodules}; then git -c protocol.file.allow=always submodule -q update --init --recursive; fi",
            self.commit
        ));
    }
}

pub struct Run {
    pub id: usize,
    /// Each job's result.
    pub jobs: Value,
    pub log: String,
}

impl Run {
    #[track_caller]
    pub fn passes(self, jobs: &[&str]) -> Self {
        let ran = entries(&self.jobs).filter(|(_, job)| job["result"] != "skipped");
        let ran: Vec<_> = ran
            .map(|(name, job)| (name.as_str(), job["result"] == "success"))
            .collect();
        assert_eq!(
            ran,
            Vec::from_iter(jobs.iter().map(|name| (*name, true))),
            "{}",
            self.log
        );
        self
    }
}

impl Project {
    /// Runs the workflow's `file` as `branch` has it. The runner has no git-agent of its own, and its `sudo` fails.
    pub fn run_workflow(
        &self,
        file: &str,
        branch: &str,
        (name, mut event): (&str, Value),
        secrets: Value,
    ) -> Run {
        let commit = self.github.hub().git(&["rev-parse", branch]);
        let text = self
            .github
            .hub()
            .git(&["show", &format!("{commit}:.github/workflows/{file}")]);
        let workflow: Value = serde_yaml::from_str(&text).unwrap();
        assert!(
            workflow["on"].get(name).is_some(),
            "{name} does not start {file}"
        );
        let id = self.github.hub().add_run(file, name, branch, &commit);
        event["repository"] = json!({"full_name": "acme/shop", "default_branch": "main"});
        self.repo.script("../tools/sudo", "exit 1");
        let path = std::env::var("PATH").unwrap();
        let others = path
            .split(':')
            .filter(|folder| !Path::new(folder).join("git-agent").exists());
        let path = format!(
            "{}/tools:{}",
            self.repo.home.display(),
            others.collect::<Vec<_>>().join(":")
        );

        let mut run = Run {
            id,
            jobs: json!({}),
            log: String::new(),
        };
        for (job_name, job) in entries(&workflow["jobs"]) {
            let folder = format!("runner-{}", self.jobs.fetch_add(1, Ordering::Relaxed));
            let (checkout, temp) = (
                self.repo.at(format!("{folder}/shop")),
                self.repo.home.join(folder).join("temp"),
            );
            checkout.write("../temp/event.json", event.to_string());
            let github = json!({"event_name": name, "event": event, "token": TOKEN, "run_id": id});
            let runner = json!({"temp": temp, "os": "Linux", "arch": "X64"});
            let mut context =
                json!({"github": github, "runner": runner, "needs": run.jobs, "secrets": secrets});
            let needs = job["needs"]
                .as_array()
                .cloned()
                .unwrap_or(Vec::from_iter(job.get("needs").cloned()));
            let is_sound = needs
                .iter()
                .all(|need| run.jobs[need.as_str().unwrap()]["result"] == "success");
            let result = if is_due(&job["if"], is_sound, &context) {
                let mut runner = Runner {
                    project: self,
                    checkout,
                    temp,
                    commit: &commit,
                    path: path.clone(),
                    log: &mut run.log,
                };
                if runner.steps(&job["steps"], &mut context) {
                    "success"
                } else {
                    "failure"
                }
            } else {
                "skipped"
            };
            let outputs =
                entries(&job["outputs"]).map(|(name, value)| (name, expand(value, &context)));
            run.jobs[job_name] = json!({"result": result, "outputs": Value::from_iter(outputs)});
        }
        run
    }
}
