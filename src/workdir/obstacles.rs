//! Tells from a failed check's output where the sandbox may have been in its way, and how to let it
//! through. Nothing is run to find out.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::Shell;
use super::sandbox::{Mechanism, Plan, services};
use crate::git::Worktree;
use crate::lang;
use crate::record::TestCounts;
use crate::runner::{ResultsByTest, Status};
use crate::text::{self, pattern};

/// PostgreSQL, MySQL, Redis, MongoDB, RabbitMQ, Elasticsearch and memcached.
const USUAL_PORTS: [u16; 7] = [5432, 3306, 6379, 27017, 5672, 9200, 11211];

/// Hidden files, such as the settings of CI, and documents.
const NOT_CODE: [&str; 3] = [".*", "*.md", "*.rst"];

static REFUSED: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)connection ?refused|ECONNREFUSED|connection to \S+ refused"));
static UNREACHABLE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i)network is unreachable|(?-i:\bENETUNREACH|\bENOTFOUND|EAI_AGAIN)",
        r"|temporary failure in name resolution|could not resolve host|unknown ?host",
        r"|name or service not known|dns error"
    ))
});
/// Landlock alone answers any closed connection with a lack of permission.
static DENIED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)connect.*(permission denied|EACCES)|EACCES.*connect|\[Errno 13\] Permission denied[^:]",
    )
});

/// A failed check's output.
struct FailedOutput<'a> {
    text: &'a str,
    words: BTreeSet<&'a str>,
    /// A suite that cannot even start often does not say what it lacks.
    never_started: bool,
}

impl<'a> FailedOutput<'a> {
    fn new(text: &'a str, never_started: bool) -> Self {
        Self {
            text,
            words: text
                .split(|c: char| !c.is_alphanumeric() && c != '_')
                .collect(),
            never_started,
        }
    }
}

/// Whether a failed run looks as if its suite could not start. Where only some tests were chosen,
/// it is nothing unusual for all of them to fail.
pub fn never_started(counts: Option<TestCounts>, is_whole: bool) -> bool {
    counts.is_none_or(|counts| counts.passed == 0 && (is_whole || counts.failed == 0))
}

/// What the sandbox or the worktree may have kept from a failed check. Each text goes on from "it
/// may have failed because".
pub fn obstacles(
    output: &str,
    never_started: bool,
    shell: &Shell,
    worktree: &Worktree,
) -> Vec<String> {
    let output = FailedOutput::new(output, never_started);
    let mut found = Vec::new();
    if let Some(sandbox) = &shell.sandbox {
        let home = shell.path("HOME").unwrap_or_default();
        found.extend(closed_sockets(&output, &sandbox.plan));
        found.extend(closed_network(
            &output,
            &sandbox.plan,
            &services::listening(),
        ));
        found.extend(closed_files(&output, &sandbox.plan, &home));
    }
    found.extend(withheld_variables(&output, shell, worktree));
    found.extend(absent_files(&output, worktree));
    found
}

/// A place where skipped tests ask for something that the sandbox withheld.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hindrance {
    pub path: String,
    /// The line that asks for it, from 1.
    pub line: usize,
    /// What is withheld, and how to let it through.
    pub obstacle: String,
}

/// The withheld variables and the closed ports that skipped tests, or their fixtures, name.
pub fn hindrances(tests: &ResultsByTest, shell: &Shell, worktree: &Worktree) -> Vec<Hindrance> {
    let skipped = tests
        .iter()
        .filter(|(_, status)| *status == Status::Skipped);
    let groups: BTreeSet<_> = skipped.map(|(id, _)| id.group.as_str()).collect();
    if groups.is_empty() {
        return Vec::new();
    }
    let mut withheld = Vec::new();
    for name in shell.withheld() {
        withheld.push((name.clone(), withheld_variable(&name)));
    }
    if let Some(sandbox) = shell.sandbox.as_ref().filter(|it| !it.plan.network) {
        let mut ports = services::listening();
        // Any small number may be in a test by chance.
        ports.retain(|port| *port > 1023 && !sandbox.plan.ports.contains(port));
        for port in ports {
            withheld.push((port.to_string(), closed_ports(&[port], &sandbox.plan)));
        }
    }

    let words: Vec<_> = withheld.iter().map(|(word, _)| word.as_str()).collect();
    // Where a runner groups by package, nothing says which file holds the skipped test.
    let knows_files = groups.iter().all(|group| lang::is_file_of_tests(group));
    let mut found = Vec::new();
    for mention in worktree.mentions(&words, &[]) {
        let path = mention.path.as_str();
        let is_theirs = groups.contains(path)
            || lang::is_program(path) && lang::supports_tests(path)
            || lang::is_program(path)
                && lang::is_test(path)
                && !(knows_files && tests.groups().contains(path));
        if is_theirs && let Some(at) = withheld.iter().position(|(word, _)| *word == mention.word) {
            found.push(Hindrance {
                path: mention.path,
                line: mention.line,
                obstacle: withheld.swap_remove(at).1,
            });
        }
    }
    found
}

fn withheld_variable(names: &str) -> String {
    let obstacle = format!("the sandbox withholds {names} as a secret");
    with_remedy(&obstacle, &format!("env: [{names}]"))
}

fn closed_ports(ports: &[u16], plan: &Plan) -> String {
    let obstacle = format!("the sandbox closes port {} of this machine", listed(ports));
    let all = [&plan.ports, ports].concat();
    with_remedy(&obstacle, &format!("ports: [{}]", listed(&all)))
}

fn with_remedy(obstacle: &str, setting: &str) -> String {
    format!(
        "{obstacle}. To allow it, commit `sandbox: {{{setting}}}` in {}",
        crate::config::PATH
    )
}

fn withheld_variables(output: &FailedOutput, shell: &Shell, worktree: &Worktree) -> Option<String> {
    let mut names = shell.withheld();
    let mut in_code = BTreeSet::new();
    if output.never_started {
        let words: Vec<_> = names.iter().map(String::as_str).collect();
        for mention in worktree.mentions(&words, &NOT_CODE) {
            in_code.insert(mention.word);
        }
    }
    names.retain(|name| {
        // Libraries for settings name a missing variable in lower case.
        output.words.contains(name.as_str())
            || name.contains('_') && output.words.contains(name.to_lowercase().as_str())
            || in_code.contains(name)
    });
    if names.is_empty() {
        return None;
    }
    Some(withheld_variable(&names.join(", ")))
}

fn absent_files(output: &FailedOutput, worktree: &Worktree) -> Option<String> {
    let mut paths = Vec::from_iter(worktree.ignored_by_owner());
    paths.retain(|path| {
        let name = path.rsplit('/').next().unwrap_or_default();
        // A name without a dot could be any word.
        let is_named = name.contains('.') && output.text.contains(name);
        let is_settings = name == ".env" || name.starts_with(".env.");
        (is_named || is_settings && output.never_started) && !worktree.path().join(path).exists()
    });
    if paths.is_empty() {
        return None;
    }
    let paths = text::some_of(&paths);
    Some(format!(
        "the worktree lacks your ignored {paths}. To copy it, name it in .worktreeinclude"
    ))
}

fn closed_sockets(output: &FailedOutput, plan: &Plan) -> Option<String> {
    let is_refused =
        output.text.contains("family not supported") || output.text.contains("EAFNOSUPPORT");
    (is_refused && plan.mechanism == Mechanism::Landlock && plan.closes_sockets).then(|| {
        with_remedy(
            "the sandbox refuses Unix sockets, to close Docker's",
            "sockets: true",
        )
    })
}

/// Blames a port of this machine if something listens there, and otherwise the network as a whole.
fn closed_network(output: &FailedOutput, plan: &Plan, listening: &BTreeSet<u16>) -> Option<String> {
    if plan.network {
        return None;
    }
    let (port_sign, network_sign) = match plan.mechanism {
        Mechanism::Landlock => (&DENIED, &DENIED),
        _ => (&REFUSED, &UNREACHABLE),
    };
    let ports = wanted_ports(output, plan, listening);
    if !ports.is_empty() && port_sign.is_match(output.text) {
        return Some(closed_ports(&ports, plan));
    }
    network_sign
        .is_match(output.text)
        .then(|| with_remedy("the sandbox closes the network", "network: true"))
}

/// The closed ports that the output names, or else those of the usual databases.
fn wanted_ports(output: &FailedOutput, plan: &Plan, listening: &BTreeSet<u16>) -> Vec<u16> {
    let mut closed = Vec::from_iter(listening.iter().copied());
    closed.retain(|port| !plan.ports.contains(port));
    let mut named = closed.clone();
    // Any small number may be a line's.
    named.retain(|port| *port > 1023 && output.words.contains(port.to_string().as_str()));
    if named.is_empty() {
        closed.retain(|port| USUAL_PORTS.contains(port));
        return closed;
    }
    named
}

fn listed(ports: &[u16]) -> String {
    let ports: Vec<_> = ports.iter().map(u16::to_string).collect();
    ports.join(", ")
}

fn closed_files(output: &FailedOutput, plan: &Plan, home: &Path) -> Vec<String> {
    const MAX_LINES: usize = 20;
    const MAX_OBSTACLES: usize = 3;
    let signs = match plan.mechanism {
        Mechanism::Landlock => ["permission denied", "eacces"],
        Mechanism::SandboxExec => ["operation not permitted", "eperm"],
        _ => ["read-only file system", "erofs"],
    };
    let refusals = output.text.lines().filter(|line| {
        let line = line.to_lowercase();
        signs.iter().any(|sign| line.contains(sign))
    });
    let mut found = BTreeSet::new();
    for path in refusals.take(MAX_LINES).filter_map(last_path) {
        if plan.hidden.iter().any(|secret| path.starts_with(secret)) {
            let path = with_tilde(path, home);
            found.insert(format!(
                "the sandbox hides {path}, since it may hold a secret"
            ));
        } else if let Some(place) = place_to_open(path, plan) {
            let place = with_tilde(&place, home);
            let setting = format!("writable: [{}]", serde_json::Value::from(place.as_str()));
            found.insert(with_remedy(
                &format!("the sandbox keeps {place} read-only"),
                &setting,
            ));
        }
    }
    found.into_iter().take(MAX_OBSTACLES).collect()
}

/// The last absolute path in a line. The first may be that of the program which complains.
fn last_path(line: &str) -> Option<&Path> {
    static PATH: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"'(/[^']+)'|"(/[^"]+)"|(?:^|[\s‘])(/[^\s:,'"’]+)"#));
    let (_, [path]) = PATH.captures_iter(line).last()?.extract();
    Some(Path::new(path))
}

/// What the policy would have to make writable, if the user could write to `path` themselves.
fn place_to_open(path: &Path, plan: &Plan) -> Option<PathBuf> {
    // The sandbox lets checks write there, so the refusal has another cause.
    if plan.all_writable().any(|folder| path.starts_with(folder)) {
        return None;
    }
    let existing = path.ancestors().find(|place| place.exists())?;
    let user_may_write = rustix::fs::access(existing, rustix::fs::Access::WRITE_OK).is_ok();
    if !user_may_write || existing.parent().is_none() {
        return None;
    }
    // A folder that is yet to be made is less to open than the one that holds it.
    let new_folder = path
        .ancestors()
        .find(|inner| inner.parent() == Some(existing) && inner.extension().is_none());
    Some(new_folder.unwrap_or(existing).into())
}

fn with_tilde(path: &Path, home: &Path) -> String {
    match path.strip_prefix(home) {
        Ok(inner) => format!("~/{}", inner.display()),
        Err(_) => path.display().to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn explain(output: &str, listening: &[u16]) -> String {
        let plan = Plan {
            ports: vec![6379],
            ..Plan::new(Mechanism::Namespaces)
        };
        let listening = listening.iter().copied().collect();
        closed_network(&FailedOutput::new(output, true), &plan, &listening).unwrap_or_default()
    }

    #[test]
    fn a_refusal_is_laid_to_the_port_that_it_names_or_to_a_database_and_only_if_one_listens() {
        assert!(
            explain("ECONNREFUSED ::1:8000", &[22, 5432, 8000]).contains("{ports: [6379, 8000]}")
        );
        assert!(
            explain("line 22: Connection refused", &[22, 5432, 8000])
                .contains("{ports: [6379, 5432]}")
        );
        assert_eq!(explain("ECONNREFUSED ::1:8000", &[22, 6379]), "");
        assert_eq!(explain("NamespaceNotFoundError", &[]), "");
        assert_eq!(explain("expected 5432", &[5432]), "");
        assert!(explain("getaddrinfo EAI_AGAIN example.org", &[]).contains("{network: true}"));
    }

    #[test]
    fn a_few_chosen_tests_that_all_fail_have_started() {
        let all_failed = Some(TestCounts {
            passed: 0,
            failed: 2,
            skipped: 0,
        });
        assert!(never_started(all_failed, true));
        assert!(!never_started(all_failed, false));
        assert!(never_started(None, false));
    }
}
