//! Works out a project's checks from its committed files, so that every machine finds the same.

use serde_json::Value;

use crate::config::Checks;
use crate::error::Result;
use crate::git::{Oid, Repo};

struct Project<'a> {
    repo: &'a Repo,
    commit: Oid,
    names: Vec<String>,
}

/// Where several ecosystems offer a kind of check, all of them run. Make fills the gaps.
pub fn detect(repo: &Repo, commit: Oid) -> Result<Checks> {
    let project = Project { repo, commit, names: repo.names(commit, "")? };
    let found = [project.cargo(), project.node()?, project.python()?, project.go()];
    let makefile = project.text("Makefile")?;
    let all = |pick: fn(&Checks) -> &Option<String>, targets: &[&str]| {
        let commands: Vec<_> = found.iter().filter_map(|checks| pick(checks).as_deref()).collect();
        let has_target = |target: &&&str| {
            let rule = |line: &str| {
                line.strip_prefix(**target).is_some_and(|rest| rest.trim_start().starts_with(':'))
            };
            makefile.lines().any(|line| rule(line) && !line.contains(":="))
        };
        match commands.is_empty() {
            false => Some(commands.join(" && ")),
            true => targets.iter().find(has_target).map(|target| format!("make {target}")),
        }
    };
    Ok(Checks {
        lint: all(|checks| &checks.lint, &["lint"]),
        types: all(|checks| &checks.types, &["typecheck"]),
        test: all(|checks| &checks.test, &["test", "check"]),
        integration: all(|checks| &checks.integration, &["integration", "test-integration", "e2e"]),
    })
}

impl Project<'_> {
    fn has(&self, name: &str) -> bool {
        self.names.iter().any(|found| found == name)
    }

    fn text(&self, path: &str) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.repo.read(self.commit, path)?.unwrap_or_default()).into())
    }

    fn cargo(&self) -> Checks {
        let command = |text: &str| self.has("Cargo.toml").then(|| text.to_owned());
        Checks {
            types: command("cargo check --workspace"),
            test: command("cargo test --workspace"),
            ..Checks::default()
        }
    }

    fn go(&self) -> Checks {
        let command = |text: &str| self.has("go.mod").then(|| text.to_owned());
        Checks { lint: command("go vet ./..."), test: command("go test ./..."), ..Checks::default() }
    }

    fn node(&self) -> Result<Checks> {
        let text = self.text("package.json")?;
        let package: Value = serde_json::from_str(text.trim_start_matches('\u{FEFF}')).unwrap_or_default();
        let declared = package["packageManager"].as_str().unwrap_or_default();
        let locks = [("pnpm", "pnpm-lock.yaml"), ("yarn", "yarn.lock")];
        let manager = locks.iter().find(|(name, lock)| self.has(lock) || declared.starts_with(name));
        let manager = manager.map_or("npm", |(name, _)| name);
        let script = |names: &[&str]| {
            let real = |script: &str| !script.contains("no test specified");
            let name = names.iter().find(|name| package["scripts"][name].as_str().is_some_and(real))?;
            Some(if *name == "test" { format!("{manager} test") } else { format!("{manager} run {name}") })
        };
        Ok(Checks {
            lint: script(&["lint"]),
            types: script(&["typecheck", "type-check", "check-types", "test:types"]),
            test: script(&["test"]),
            integration: script(&["test:integration", "test:e2e", "e2e"]),
        })
    }

    fn python(&self) -> Result<Checks> {
        let mut settings = String::new();
        for name in ["pyproject.toml", "setup.cfg", "tox.ini", "requirements.txt", "requirements-dev.txt"] {
            settings += &self.text(name)?;
        }
        let lint = settings.contains("[tool.ruff") || self.has("ruff.toml") || self.has(".ruff.toml");
        let types = settings.contains("[tool.mypy") || settings.contains("[mypy]") || self.has("mypy.ini");
        let pytest = settings.contains("pytest") || self.has("pytest.ini") || self.has("conftest.py");
        let test = if pytest { Some("pytest".into()) } else { self.python_runner()? };
        let sources = self.repo.names(self.commit, "src")?;
        Ok(Checks {
            lint: lint.then(|| "ruff check --no-fix .".into()),
            types: types.then(|| format!("mypy {}", if sources.is_empty() { "." } else { "src" })),
            test: test.map(|runner| format!("python3 -m {runner}")),
            integration: None,
        })
    }

    /// The runner that the test files are written for.
    fn python_runner(&self) -> Result<Option<String>> {
        let mut unittest = None;
        for folder in ["", "tests", "test"] {
            let names = self.repo.names(self.commit, folder)?;
            let is_test = |name: &&String| {
                name.starts_with("test") && name.ends_with(".py") || name.ends_with("_test.py")
            };
            for name in names.iter().filter(is_test).take(20) {
                let text = self.text(&format!("{folder}/{name}"))?;
                if text.contains("import pytest") || text.lines().any(|line| line.starts_with("def test")) {
                    return Ok(Some("pytest".into()));
                }
                if text.contains("TestCase") {
                    let found_from_root = folder.is_empty() || names.iter().any(|name| name == "__init__.py");
                    let start = if found_from_root { String::new() } else { format!(" -s {folder}") };
                    let pattern = if name.starts_with("test") { "" } else { " -p '*_test.py'" };
                    unittest.get_or_insert(format!("unittest discover{start}{pattern}"));
                }
            }
        }
        Ok(unittest)
    }
}
