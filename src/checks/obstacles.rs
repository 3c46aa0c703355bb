//! Tells from a failed check's output where the sandbox may have been in its way, and how to let it
//! through. Nothing is run to find out.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::sandbox::{Mechanism, Plan, services};
use super::{Run, Shell};
use crate::git::Worktree;
use crate::text::{self, pattern};

/// PostgreSQL, MySQL, Redis, MongoDB, RabbitMQ, Elasticsearch and memcached.
const USUAL_PORTS: [u16; 7] = [5432, 3306, 6379, 27017, 5672, 9200, 11211];

/// Each goes on from "it may have failed because".
pub fn obstacles(run: &Run, shell: &Shell, worktree: &Worktree) -> Vec<String> {
    let words: BTreeSet<_> = run
        .output
        .split(|c: char| !c.is_alphanumeric() && c != '_')
        .collect();
    // A suite that cannot even start often does not say what it lacks.
    let never_started = run.tests.is_none_or(|tests| tests.passed == 0);
    let mut found = Vec::new();
    if let Some(plan) = shell.sandbox.as_ref().map(|sandbox| &sandbox.plan) {
        found.extend(connections(
            &run.output,
            &words,
            plan,
            &services::listening(),
        ));
        found.extend(files(
            &run.output,
            plan,
            &shell.path("HOME").unwrap_or_default(),
        ));
    }
    let mut withheld = shell.withheld();
    withheld.retain(|name| {
        words.contains(name.as_str())
            || name.contains('_') && words.contains(name.to_lowercase().as_str())
            || never_started && worktree.code_mentions(name)
    });
    if !withheld.is_empty() {
        let names = withheld.join(", ");
        found.push(format!(
            "the sandbox withholds {names} as a secret{}",
            allow(&format!("env: [{names}]"))
        ));
    }
    let mut absent = worktree.ignored_by_owner();
    absent.retain(|path| {
        let name = path.rsplit('/').next().unwrap_or_default();
        let is_settings = name == ".env" || name.starts_with(".env.");
        (name.contains('.') && run.output.contains(name) || is_settings && never_started)
            && !worktree.path().join(path).exists()
    });
    if !absent.is_empty() {
        let paths = text::some_of(&Vec::from_iter(absent));
        found.push(format!(
            "the worktree lacks your ignored {paths}. To copy it, name it in .worktreeinclude"
        ));
    }
    found
}

fn allow(setting: &str) -> String {
    format!(
        ". To allow it, commit `sandbox: {{{setting}}}` in {}",
        crate::config::PATH
    )
}

fn connections(
    output: &str,
    words: &BTreeSet<&str>,
    plan: &Plan,
    listening: &BTreeSet<u16>,
) -> Vec<String> {
    static SIGNS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
        [
            r"(?i)connection ?refused|ECONNREFUSED|connection to \S+ refused",
            r"(?i)network is unreachable|(?-i:\bENETUNREACH|\bENOTFOUND|EAI_AGAIN)|temporary failure in name resolution|could not resolve host|unknown ?host|name or service not known|dns error",
            r"(?i)connect.*(permission denied|EACCES)|EACCES.*connect|\[Errno 13\] Permission denied[^:]",
        ]
        .map(pattern)
    });
    let [refused, unreachable, denied] = &*SIGNS;
    let (mut found, is_alone) = (Vec::new(), plan.mechanism == Mechanism::Landlock);
    if is_alone
        && plan.closes_sockets
        && ["family not supported", "EAFNOSUPPORT"]
            .iter()
            .any(|s| output.contains(s))
    {
        found.push(format!(
            "the sandbox refuses Unix sockets, to close Docker's{}",
            allow("sockets: true")
        ));
    }
    if plan.network {
        return found;
    }
    let is_stopped = if is_alone { denied } else { refused }.is_match(output);
    let closed = || {
        listening
            .iter()
            .filter(|port| is_stopped && !plan.ports.contains(port))
    };
    // Any small number may be a line's.
    let is_named = |port: &&u16| **port > 1023 && words.contains(port.to_string().as_str());
    let mut wanted: Vec<_> = closed().filter(is_named).collect();
    if wanted.is_empty() {
        wanted.extend(closed().filter(|port| USUAL_PORTS.contains(port)));
    }
    if !wanted.is_empty() {
        let list = |ports: Vec<&u16>| {
            ports
                .into_iter()
                .map(u16::to_string)
                .collect::<Vec<_>>()
                .join(", ")
        };
        let setting = format!(
            "ports: [{}]",
            list(plan.ports.iter().chain(wanted.clone()).collect())
        );
        found.push(format!(
            "the sandbox closes port {} of this machine{}",
            list(wanted),
            allow(&setting)
        ));
    } else if if is_alone {
        is_stopped
    } else {
        unreachable.is_match(output)
    } {
        found.push(format!(
            "the sandbox closes the network{}",
            allow("network: true")
        ));
    }
    found
}

fn files(output: &str, plan: &Plan, home: &Path) -> Vec<String> {
    static PATH: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"'(/[^']+)'|"(/[^"]+)"|(?:^|[\s‘])(/[^\s:,'"’]+)"#));
    let signs = match plan.mechanism {
        Mechanism::Landlock => ["permission denied", "eacces"],
        Mechanism::SandboxExec => ["operation not permitted", "eperm"],
        _ => ["read-only file system", "erofs"],
    };
    let is_refusal = |line: &&str| signs.iter().any(|sign| line.to_lowercase().contains(sign));
    // A program's own path comes first.
    let last_path = |line| {
        Some(Path::new(
            PATH.captures_iter(line)
                .last()?
                .iter()
                .skip(1)
                .flatten()
                .next()?
                .as_str(),
        ))
    };
    let spelt = |path: &Path| match path.strip_prefix(home) {
        Ok(inner) => format!("~/{}", inner.display()),
        Err(_) => path.display().to_string(),
    };
    let mut found = BTreeSet::new();
    for path in output
        .lines()
        .filter(is_refusal)
        .take(20)
        .filter_map(last_path)
    {
        if plan.hidden.iter().any(|secret| path.starts_with(secret)) {
            found.insert(format!(
                "the sandbox hides {}, since it may hold a secret",
                spelt(path)
            ));
        } else if !plan.all_writable().any(|folder| path.starts_with(folder))
            && let Some(place) = path.ancestors().find(|place| place.exists())
            && rustix::fs::access(place, rustix::fs::Access::WRITE_OK).is_ok()
            && place.parent().is_some()
        {
            // A folder that is yet to be made is less to open than the one that holds it.
            let new = path
                .ancestors()
                .find(|inner| inner.parent() == Some(place) && inner.extension().is_none());
            let place = new.unwrap_or(place);
            let setting = format!("writable: [{}]", serde_json::Value::from(spelt(place)));
            found.insert(format!(
                "the sandbox keeps {} read-only{}",
                spelt(place),
                allow(&setting)
            ));
        }
    }
    found.into_iter().take(3).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_is_laid_to_the_port_that_it_names_or_to_a_database_and_only_if_one_listens() {
        let plan = Plan {
            ports: vec![6379],
            ..Plan::new(Mechanism::Namespaces)
        };
        let explain = |output: &str, listening: &[u16]| {
            connections(
                output,
                &output.split([' ', ':']).collect(),
                &plan,
                &listening.iter().copied().collect(),
            )
            .concat()
        };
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
}
