//! A stand-in for GitHub's API on loopback, with a bare repository behind it.
//!
//! With `GIT_AGENT_TEST_EXCHANGES` set, it notes every call there for `tests/openapi.py`.

use std::io::Write;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard};

use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

pub const TOKEN: &str = "token-of-the-job";
pub const BOT: &str = "github-actions[bot]";
const WRITERS: [&str; 3] = ["ada", "bob", "cy"];
/// Far below what is asked for, so that every list is paged.
const PAGE: usize = 3;

pub enum Fault {
    /// Nothing is done.
    Refuse(u16, &'static [(&'static str, &'static str)]),
    /// It is done, and the answer is lost.
    Lose,
    Hang,
    /// Happens just before the call is served.
    Meanwhile(Box<dyn Fn() + Send>),
}

#[derive(Default)]
pub struct Hub {
    pub origin: PathBuf,
    /// Numbered from 2, since 1 is an issue.
    pub pulls: Vec<Value>,
    /// Each with the number of its thread.
    pub comments: Vec<(u64, Value)>,
    pub reviews: Vec<(u64, Value)>,
    pub events: Vec<(u64, Value)>,
    pub statuses: Vec<(String, Value)>,
    pub reactions: Vec<(u64, Value)>,
    pub line_comments: Vec<(u64, Value)>,
    /// Each with its workflow's file, oldest first. A run's id is its place, from 1.
    pub runs: Vec<(String, Value)>,
    /// Holds a folder for each artifact, as `RUN/NAME`.
    pub artifacts: PathBuf,
    pub check_runs: Vec<Value>,
    /// The rules and the classic protection of `main`.
    pub rules: Vec<Value>,
    pub protection: Option<Value>,
    /// Each strikes once, the first call that starts with its method and holds its text.
    pub faults: Vec<(&'static str, &'static str, Fault)>,
    clock: u64,
}

pub fn user(login: &str) -> Value {
    json!({"login": login, "id": 7, "type": if login.ends_with("[bot]") { "Bot" } else { "User" }})
}

impl Hub {
    pub fn git(&self, args: &[&str]) -> String {
        let output = Command::new("git")
            .arg("--git-dir")
            .arg(&self.origin)
            .args(args)
            .output()
            .unwrap();
        String::from_utf8(output.stdout).unwrap().trim().into()
    }

    /// A new id, and a time after all earlier ones.
    pub fn tick(&mut self) -> (u64, String) {
        self.clock += 1;
        (
            self.clock,
            jiff::Timestamp::from_second(1_790_000_000 + self.clock as i64)
                .unwrap()
                .to_string(),
        )
    }

    pub fn add_comment(&mut self, number: u64, login: &str, body: &str) -> Value {
        let (id, at) = self.tick();
        let comment = json!({"id": id, "body": body, "user": user(login), "created_at": at});
        self.comments.push((number, comment.clone()));
        comment
    }

    /// `head` is `owner:branch`. A fork's branch is kept as `refs/forks/branch`.
    pub fn add_pull(&mut self, login: &str, head: &str, base: &str, body: &Value) -> u64 {
        let (number, (owner, branch)) =
            (self.pulls.len() as u64 + 2, head.split_once(':').unwrap());
        let end = |owner: &str, branch: &str| json!({"label": format!("{owner}:{branch}"), "ref": branch, "repo": {"full_name": format!("{owner}/shop")}});
        self.pulls.push(json!({
            "number": number, "state": "open", "user": user(login), "body": body, "head": end(owner, branch),
            "base": end("acme", base), "html_url": format!("https://github.example/acme/shop/pull/{number}"),
        }));
        number
    }

    pub fn add_run(&mut self, file: &str, event: &str, branch: &str, sha: &str) -> usize {
        let id = self.runs.len() + 1;
        let run = json!({"id": id, "event": event, "status": "completed", "head_branch": branch, "head_sha": sha});
        self.runs.push((file.into(), run));
        id
    }

    pub fn pull(&self, number: u64) -> Value {
        let mut pull = self.pulls[number as usize - 2].clone();
        for end in ["head", "base"] {
            let folder = if pull[end]["repo"]["full_name"] == "acme/shop" {
                "heads"
            } else {
                "forks"
            };
            pull[end]["sha"] = self
                .git(&[
                    "rev-parse",
                    &format!("refs/{folder}/{}", pull[end]["ref"].as_str().unwrap()),
                ])
                .into();
        }
        self.git(&[
            "update-ref",
            &format!("refs/pull/{number}/head"),
            pull["head"]["sha"].as_str().unwrap(),
        ]);
        pull
    }

    fn serve(&mut self, method: &str, path: &str, query: &str, body: &Value) -> (u16, Value) {
        let of = |items: &[(u64, Value)], number: &str| -> Value {
            items
                .iter()
                .filter(|(own, _)| own.to_string() == number)
                .map(|(_, item)| item.clone())
                .collect()
        };
        let text = |key: &str| body[key].as_str().unwrap_or_default();
        let invalid = (
            422,
            json!({"message": "Validation Failed", "documentation_url": ""}),
        );
        let parts: Vec<_> = path
            .trim_start_matches("/api/v3/repos/")
            .split('/')
            .collect();
        let asked = |name: &str| {
            query
                .split('&')
                .find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
        };
        let missing = (404, json!({"message": "Not Found"}));
        match (method, &parts[..]) {
            _ if path.ends_with("/apps/github-actions") => (200, json!({"id": 15368})),
            _ if text("body").chars().count() > 65_536 => invalid,
            ("GET", ["acme", "shop"]) => (
                200,
                json!({"full_name": "acme/shop", "default_branch": "main"}),
            ),
            ("GET", ["eve", "shop"]) => (
                200,
                json!({"full_name": "eve/shop", "parent": {"full_name": "acme/shop"}}),
            ),
            (_, [owner, ..]) if *owner != "acme" => missing,
            ("GET", [_, _, "contents", file @ ..]) => {
                let name = format!("{}:{}", asked("ref").unwrap_or("main"), file.join("/"));
                let content = BASE64_STANDARD.encode(self.git(&["show", &name]));
                match self.git(&["rev-parse", "--verify", "--quiet", &name]) {
                    sha if sha.is_empty() => missing,
                    sha => (200, json!({"type": "file", "sha": sha, "content": content})),
                }
            }
            ("GET", [_, _, "branches"]) => {
                let names = self.git(&["branch", "--format=%(refname:short)"]);
                (
                    200,
                    names.lines().map(|name| json!({"name": name})).collect(),
                )
            }
            ("GET", [_, _, "branches", name]) => {
                let checks = self.protection.clone().filter(|_| *name == "main");
                (
                    200,
                    json!({"protection": {"required_status_checks": checks.unwrap_or(json!({"enforcement_level": "off"}))}}),
                )
            }
            ("GET", [_, _, "branches", _, "protection", "required_status_checks"]) => missing,
            ("GET", [_, _, "rules", "branches", name]) => (
                200,
                self.rules
                    .iter()
                    .filter(|_| *name == "main")
                    .cloned()
                    .collect(),
            ),
            ("POST", [_, _, "rulesets"]) => {
                self.rules.extend(body["rules"].as_array().unwrap().clone());
                (201, json!({"id": 1}))
            }
            ("GET", [_, _, "actions", "workflows", file, "runs"]) => {
                let runs = self.runs.iter().rev().filter(|(own, _)| own == file);
                (
                    200,
                    json!({"workflow_runs": runs.map(|(_, run)| run).collect::<Vec<_>>()}),
                )
            }
            ("GET", [_, _, "actions", "runs", run, "artifacts"]) => {
                let exists = self
                    .artifacts
                    .join(run)
                    .join(asked("name").unwrap())
                    .exists();
                (
                    200,
                    json!({"artifacts": Vec::from_iter(exists.then(|| json!({"expired": false})))}),
                )
            }
            ("POST", [_, _, "check-runs"]) => {
                self.check_runs.push(body.clone());
                (201, json!({"id": self.tick().0}))
            }
            ("GET", [_, _, "commits", sha, "pulls"]) => {
                let all = (0..self.pulls.len()).map(|at| self.pull(at as u64 + 2));
                (
                    200,
                    all.filter(|pull| pull["merge_commit_sha"] == *sha)
                        .collect(),
                )
            }
            ("GET", [_, _, "pulls", number, "comments"]) => (200, of(&self.line_comments, number)),
            ("GET", [_, _, "collaborators", login, "permission"]) => (
                200,
                json!({"permission": if WRITERS.contains(login) { "write" } else { "read" }}),
            ),
            ("GET", [_, _, "pulls"]) => {
                let head = asked("head").map(|head| head.replace("%3A", ":").replace("%2F", "/"));
                let all = (0..self.pulls.len()).map(|at| self.pull(at as u64 + 2));
                let is_wanted = |pull: &Value| {
                    head.as_ref()
                        .is_none_or(|head| pull["head"]["label"] == *head)
                };
                (
                    200,
                    all.filter(|pull| pull["state"] == "open" && is_wanted(pull))
                        .collect(),
                )
            }
            ("POST", [_, _, "pulls"]) => {
                let number = self.add_pull(BOT, text("head"), text("base"), &body["body"]);
                self.pulls[number as usize - 2]["title"] = text("title").into();
                (201, self.pull(number))
            }
            ("GET", [_, _, "pulls", number]) => (200, self.pull(number.parse().unwrap())),
            ("PATCH", [_, _, "pulls", number]) => {
                self.pulls[number.parse::<usize>().unwrap() - 2]["body"] = text("body").into();
                (200, self.pull(number.parse().unwrap()))
            }
            ("GET", [_, _, "pulls", number, "reviews"]) => (200, of(&self.reviews, number)),
            ("GET", [_, _, "pulls", number, "commits"]) => {
                let pull = self.pull(number.parse().unwrap());
                let range =
                    format!("{}..{}", pull["base"]["sha"], pull["head"]["sha"]).replace('"', "");
                // GitHub knows an account by the commit's address, whatever the name.
                let commit = |line: &str| json!({"sha": line[..40], "author": line.contains("cy-at-home").then(|| user("cy"))});
                (
                    200,
                    self.git(&["log", "--format=%H %ae", &range])
                        .lines()
                        .map(commit)
                        .collect(),
                )
            }
            ("GET", [_, _, "issues", number, "events"]) => (200, of(&self.events, number)),
            ("GET", [_, _, "issues", number, "comments"]) => (200, of(&self.comments, number)),
            ("POST", [_, _, "issues", number, "comments"]) => (
                201,
                self.add_comment(number.parse().unwrap(), BOT, text("body")),
            ),
            ("PATCH", [_, _, "issues", "comments", id]) => {
                let (_, comment) = self
                    .comments
                    .iter_mut()
                    .find(|(_, it)| it["id"] == id.parse::<u64>().unwrap())
                    .unwrap();
                comment["body"] = text("body").into();
                (200, comment.clone())
            }
            ("DELETE", [_, _, "issues", "comments", id]) => {
                self.comments
                    .retain(|(_, comment)| comment["id"] != id.parse::<u64>().unwrap());
                (204, Value::Null)
            }
            ("POST", [_, _, "issues", "comments", id, "reactions"]) => {
                let reaction = (id.parse().unwrap(), body["content"].clone());
                let is_new = !self.reactions.contains(&reaction);
                self.reactions.extend(is_new.then_some(reaction));
                (200 + u16::from(is_new), body.clone())
            }
            ("POST", [_, _, "statuses", sha]) => {
                if text("description").chars().count() > 140
                    || text("description").chars().any(|c| c.len_utf8() == 4)
                {
                    return invalid;
                }
                self.statuses.push((sha.to_string(), body.clone()));
                (201, body.clone())
            }
            _ => panic!("the stand-in does not know {method} {path}"),
        }
    }
}

pub struct StandIn {
    /// As GitHub Enterprise has it.
    pub url: String,
    hub: Arc<Mutex<Hub>>,
}

impl StandIn {
    pub fn start(origin: PathBuf) -> Self {
        let hub = Arc::new(Mutex::new(Hub {
            artifacts: origin.with_file_name("artifacts"),
            origin,
            ..Hub::default()
        }));
        let shared = hub.clone();
        let answer =
            move |method, uri, headers, body| answer(shared.clone(), method, uri, headers, body);
        Self {
            url: crate::sandbox::listen(axum::Router::new().fallback(answer)) + "/api/v3",
            hub,
        }
    }

    pub fn hub(&self) -> MutexGuard<'_, Hub> {
        self.hub.lock().unwrap()
    }
}

async fn answer(
    hub: Arc<Mutex<Hub>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: String,
) -> Response {
    let refusal = |status: u16| {
        (
            StatusCode::from_u16(status).unwrap(),
            json!({"message": "No"}).to_string(),
        )
            .into_response()
    };
    if headers
        .get("authorization")
        .is_none_or(|given| *given != format!("Bearer {TOKEN}"))
    {
        return refusal(401);
    }
    let fault = {
        let (faults, call) = (
            &mut hub.lock().unwrap().faults,
            format!("{} {body}", uri.path()),
        );
        faults
            .iter()
            .position(|(own, text, _)| method == *own && call.contains(text))
            .map(|at| faults.remove(at).2)
    };
    let is_lost = match fault {
        Some(Fault::Refuse(status, extra)) => {
            let mut response = refusal(status);
            response
                .headers_mut()
                .extend(extra.iter().map(|(name, value)| {
                    (
                        name.parse::<axum::http::HeaderName>().unwrap(),
                        value.parse().unwrap(),
                    )
                }));
            return response;
        }
        Some(Fault::Hang) => std::future::pending().await,
        Some(Fault::Meanwhile(act)) => {
            act();
            false
        }
        other => other.is_some(),
    };
    let (query, body) = (
        uri.query().unwrap_or_default(),
        serde_json::from_str(&body).unwrap_or_default(),
    );
    let (status, mut reply) = hub
        .lock()
        .unwrap()
        .serve(method.as_str(), uri.path(), query, &body);
    let mut link = "";
    if let Value::Array(items) = &mut reply {
        let page: usize = query
            .rsplit_once("&page=")
            .map_or(1, |(_, page)| page.parse().unwrap());
        link = if items.len() > page * PAGE {
            "<https://github.example/next>; rel=\"next\""
        } else {
            ""
        };
        *items = items
            .iter()
            .skip((page - 1) * PAGE)
            .take(PAGE)
            .cloned()
            .collect();
    }
    if let Some(path) = std::env::var_os("GIT_AGENT_TEST_EXCHANGES") {
        let path_asked = uri.path().trim_start_matches("/api/v3");
        let exchange = json!({"method": method.as_str(), "path": path_asked, "query": query, "body": body, "status": status, "reply": reply});
        let mut file = std::fs::File::options()
            .create(true)
            .append(true)
            .open(path)
            .unwrap();
        file.write_all(format!("{exchange}\n").as_bytes()).unwrap();
    }
    if is_lost {
        return refusal(502);
    }
    let reply = if reply.is_null() {
        String::new()
    } else {
        reply.to_string()
    };
    (
        StatusCode::from_u16(status).unwrap(),
        [("link", link)],
        reply,
    )
        .into_response()
}
