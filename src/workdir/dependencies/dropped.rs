//! Finds the Python packages that a change stops declaring. The borrowed environment still has
//! them, so no test would miss one.
//!
//! Node needs nothing of the kind, because its packages are copies, and a dropped one is removed.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;
use serde_json::{Value, json};

use super::declared::{dependencies, strings_in};
use crate::error::Result;
use crate::event::Events;
use crate::git::Oid;
use crate::workdir::Workdir;
use crate::{projects, text};

/// Asks the installed metadata and the source which of the dropped packages are still imported.
const SCRIPT: &str = include_str!("undeclared_imports.py");

/// The files that declare dependencies in a form which is not parsed. Any word in them counts.
const OTHER_MANIFESTS: [&str; 5] = [
    "setup.py",
    "setup.cfg",
    "Pipfile",
    "tox.ini",
    "environment.yml",
];

/// A package's name with its extras, as in `requests[socks]`.
static REQUIREMENT: LazyLock<Regex> =
    LazyLock::new(|| text::pattern(r"[A-Za-z0-9][A-Za-z0-9._-]*( *\[[A-Za-z0-9._, -]*\])?"));

/// The first import of a package that the change no longer declares.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct UndeclaredImport {
    pub package: String,
    pub path: String,
    /// The line's number, from 1.
    pub line: usize,
}

impl Workdir<'_> {
    /// The packages that the base declares and `tree` does not, although its code imports them.
    /// Nothing runs unless a package was dropped.
    pub fn undeclared_imports(&mut self, tree: Oid) -> Result<Vec<UndeclaredImport>> {
        let mut dropped_by_home: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
        for change in self.repo.changes(self.base, tree)? {
            if !is_parsed(&change.path) {
                continue;
            }
            let before = requirements(&change.path, &self.repo.text_of(change.before)?);
            let after = requirements(&change.path, &self.repo.text_of(change.after)?);
            let home = self.projects.home_of(&change.path);
            for package in names(&before).difference(&names(&after)) {
                let dropped = dropped_by_home.entry(home.into()).or_default();
                dropped.insert(package.clone());
            }
        }
        let mut imports = Vec::new();
        for (home, dropped) in dropped_by_home {
            imports.extend(self.imports_of(dropped, tree, &home)?);
        }
        Ok(imports)
    }

    /// The imports of the `dropped` packages, in the code that uses the environment of `home`.
    fn imports_of(
        &mut self,
        mut dropped: BTreeSet<String>,
        tree: Oid,
        home: &str,
    ) -> Result<Vec<UndeclaredImport>> {
        let mut declared = BTreeSet::new();
        let mut sources = Vec::new();
        for (path, blob) in self.repo.blobs(tree)? {
            let declares = is_parsed(&path) || OTHER_MANIFESTS.contains(&file_name(&path));
            // A project may rely on what a project around it declares.
            if declares && projects::is_within(home, self.projects.home_of(&path)) {
                declared.extend(requirements(&path, &text::decode(&self.repo.blob(blob)?)));
            }
            if path.ends_with(".py") && self.projects.home_of(&path) == home {
                sources.push(path);
            }
        }
        // A package may only have moved to another manifest.
        dropped = &dropped - &names(&declared);
        if dropped.is_empty() || sources.is_empty() {
            return Ok(Vec::new());
        }

        self.prepare_in(tree, home)?;
        let question = json!({"dropped": dropped, "declared": declared, "sources": sources});
        // With `-I`, no file of the project can stand in for a module that the script imports.
        let finished = self.shell_at(home).run(
            &format!("python3 -I -B -c {}", text::shell_word(SCRIPT)),
            self.worktree.path(),
            &question.to_string(),
            &Events::silent(),
        )?;
        let mut imports: Vec<UndeclaredImport> = finished
            .output
            .lines()
            .filter_map(|line| serde_json::from_str(line).ok())
            .collect();
        // The answer goes into records, so it may hold nothing but what was asked about.
        imports
            .retain(|import| dropped.contains(&import.package) && sources.contains(&import.path));
        Ok(imports)
    }
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// Whether a file is a manifest whose requirements can be told from its other words.
fn is_parsed(path: &str) -> bool {
    let is_list = path.ends_with(".txt") || path.ends_with(".in");
    let mut last_names = path.rsplit('/').take(2);
    file_name(path) == "pyproject.toml"
        || is_list && last_names.any(|name| name.contains("requirements"))
}

/// The packages that a manifest asks for, each with its extras and without its version.
fn requirements(path: &str, text: &str) -> BTreeSet<String> {
    if !is_parsed(path) {
        let words = REQUIREMENT.find_iter(text);
        return words.map(|word| word.as_str().into()).collect();
    }
    let mut items = dependencies(file_name(path), text);
    if path.ends_with(".toml") {
        items.extend(of_tools(text));
    }
    let mut found = BTreeSet::new();
    for item in &items {
        // An address gives the package's name at its end.
        let item = item.rsplit("#egg=").next().unwrap_or(item);
        if let Some(requirement) = REQUIREMENT.find(item).filter(|it| it.start() == 0) {
            found.insert(requirement.as_str().into());
        }
    }
    found
}

/// What a `pyproject.toml` asks for in the tables of Poetry and uv.
fn of_tools(text: &str) -> Vec<String> {
    let file: Value = toml::from_str(text).unwrap_or_default();
    let poetry = &file["tool"]["poetry"];
    let mut tables = vec![&poetry["dependencies"], &poetry["dev-dependencies"]];
    for (_, group) in poetry["group"].as_object().into_iter().flatten() {
        tables.push(&group["dependencies"]);
    }
    let mut items = strings_in(&file["tool"]["uv"]["dev-dependencies"]);
    for (name, options) in tables.into_iter().filter_map(Value::as_object).flatten() {
        let extras = strings_in(&options["extras"]);
        items.push(format!("{name}[{}]", extras.join(",")));
    }
    items
}

/// The names of these requirements, as package indexes compare them.
fn names(requirements: &BTreeSet<String>) -> BTreeSet<String> {
    requirements
        .iter()
        .filter_map(|requirement| requirement.split([' ', '[']).next())
        .map(|name| name.to_lowercase().replace(['_', '.'], "-"))
        .collect()
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;
    use crate::file;

    /// Runs the script on `source`, where each package is installed with a file and a requirement.
    fn undeclared(source: &str, declared: &str) -> Vec<(String, usize)> {
        let folder = tempfile::tempdir().unwrap();
        let write = |path: &str, text: &str| {
            file::replace(&folder.path().join(path), text.as_bytes()).unwrap();
        };
        for (name, module, requires) in [
            ("PyWidget", "widget/__init__.py", "bolt"),
            ("cloud_auth", "cloud/auth/__init__.py", "bolt"),
            ("bolt", "bolt.py", "pywidget; extra == 'ui'"),
        ] {
            let info = format!("site/{name}-1.dist-info");
            let metadata = format!("Name: {name}\nVersion: 1\nRequires-Dist: {requires}\n");
            write(&format!("{info}/METADATA"), &metadata);
            write(&format!("{info}/RECORD"), &format!("{module},,\n"));
            write(&format!("site/{module}"), "");
        }
        write("app.py", source);
        let dropped = ["pywidget", "cloud-auth", "bolt"];
        let question = json!({"dropped": dropped, "declared": [declared], "sources": ["app.py"]});
        write("question", &question.to_string());
        let output = Command::new("sh")
            .args(["-c", "PYTHONPATH=site python3 -c \"$0\" <question", SCRIPT])
            .current_dir(folder.path())
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
        text::decode(&output.stdout)
            .lines()
            .map(|line| serde_json::from_str::<UndeclaredImport>(line).unwrap())
            .map(|import| (import.package, import.line))
            .collect()
    }

    #[test]
    fn an_import_is_undeclared_if_a_fresh_install_would_fail_on_it() {
        let widget = "def draw():\n    from widget.a import b\n";
        assert_eq!(undeclared(widget, "bolt"), [("pywidget".into(), 2)]);
        assert_eq!(undeclared(widget, "bolt[ui]"), []);
        assert_eq!(undeclared("import bolt\n", "PyWidget"), []);

        let namespace = "import cloud.storage\nfrom cloud import auth\n";
        assert_eq!(undeclared(namespace, "bolt"), [("cloud-auth".into(), 2)]);

        let optional = "try:\n    import widget\nexcept ImportError:\n    pass\n";
        assert_eq!(undeclared(optional, "bolt"), []);
    }

    #[test]
    fn a_requirement_is_a_name_with_its_extras() {
        let list = "Flask_Login>=1 # why\n-r base.txt\nrequests[socks]==2\n-e git+x#egg=own\n";
        let found = requirements("requirements/dev.txt", list);
        assert!(found.contains("requests[socks]"));
        assert_eq!(
            Vec::from_iter(names(&found)),
            ["flask-login", "own", "requests"]
        );

        let poetry = "[tool.poetry.group.dev.dependencies]\nhttpx = { extras = ['http2'] }\n";
        let found = requirements("pyproject.toml", poetry);
        assert_eq!(Vec::from_iter(found), ["httpx[http2]"]);
    }
}
