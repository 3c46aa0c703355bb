//! The checks that a change needs are run, and on just what it commits.

use crate::projects::{ends, replace};
use crate::sandbox::{POLICY, Sandbox};
use crate::several_projects::tested;

const UNITTEST: &str = "checks:\n  test: python3 -B -m unittest\n";

/// A project whose one test runs `body`.
fn testing(body: &str, more: &[(&str, &str)]) -> Sandbox {
    let test = format!(
        "import json, unittest\n\nclass T(unittest.TestCase):\n    def test_it(self):\n        {body}\n"
    );
    let files = [(POLICY, UNITTEST), ("test_it.py", test.as_str())];
    Sandbox::with_files(&[&files, more].concat())
}

/// Runs a task of one round, and returns how it ends.
fn stop_reason(repo: &Sandbox, id: &str, command: &str) -> String {
    let ran = repo.task(id, command, &["--rounds", "1"]);
    let reason = ran.json()["evidence"]["stop_reason"].clone();
    serde_json::from_value(reason).unwrap_or_else(|_| panic!("{ran:?}"))
}

#[test]
fn a_conflict_marker_blocks_at_any_tier() {
    let repo = testing("pass", &[("NEWS.md", "News\n")]);
    let heading = "echo ======= >>NEWS.md";
    assert_eq!(stop_reason(&repo, "heading", heading), "verified");

    let conflict = r"printf '<<<<<<< HEAD\na\n=======\nb\n>>>>>>> wide\n' >>NEWS.md";
    assert_eq!(stop_reason(&repo, "conflict", conflict), "checks_failed");
    assert_eq!(repo.blockers(&["conflict"]), ["check_failed"]);

    repo.shell(conflict);
    repo.agent(&["check"]).exits(1).says("NEWS.md:2");
}

#[test]
fn a_translation_is_tested() {
    let repo = testing(
        "json.load(open('locales/en.json'))",
        &[("locales/en.json", "{}\n")],
    );
    let edit = "echo '{' >locales/en.json";
    assert_eq!(stop_reason(&repo, "t", edit), "checks_failed");
}

#[test]
fn docs_are_tested_only_where_a_program_names_them() {
    let repo = testing(
        "self.assertIn('id:', open('rules/one.md').read())",
        &[
            ("rules/one.md", "id: one\n"),
            ("setup.py", "open('README.md')\n"),
        ],
    );
    repo.commit_on("rule", &[("rules/one.md", "Be brief.\n")]);
    assert_eq!(repo.blockers(&["rule"]), ["no_evidence"]);
    assert_eq!(repo.blockers(&["rule", "--run"]), ["check_failed"]);

    repo.commit_on("readme", &[("README.md", "Hello.\n")]);
    repo.agent(&["gate", "readme"])
        .exits(0)
        .says("note: no test ran on this change");
}

#[test]
fn a_project_without_tests_can_change_its_styles() {
    let repo = Sandbox::with_files(&[("site.css", "a {}\n")]);
    repo.commit_on("style", &[("site.css", "b {}\n")]);
    repo.agent(&["gate", "style"])
        .exits(0)
        .says("note: no test ran on this change");
}

#[test]
fn an_empty_folder_is_not_there_for_the_checks() {
    let repo = testing("pass", &[(".gitignore", "*.log\n")]);
    let test = "sed -i.log 's|pass|open(\"logs/day/a.log\", \"w\").close()|' test_it.py";
    let empty = format!("mkdir -p logs/day && {test}");
    assert_eq!(stop_reason(&repo, "empty", &empty), "checks_failed");
    let kept = format!("{empty} && touch logs/day/keep");
    assert_ne!(stop_reason(&repo, "kept", &kept), "checks_failed");
}

#[test]
fn an_empty_folder_that_setup_made_stays() {
    let policy = format!("{UNITTEST}setup: mkdir -p logs/day\n");
    let body = "open('logs/day/a', 'x').close()";
    let repo = testing(body, &[(POLICY, &policy), ("site.css", "")]);
    assert_eq!(stop_reason(&repo, "t", "echo 'a {}' >site.css"), "verified");
}

#[test]
fn a_file_among_packages_is_committed_as_a_fixture_or_else_not_checked() {
    let repo = testing("pass", &[]);
    for (id, is_committed) in [("fixtures", true), ("vendor", false)] {
        let folder = format!("{id}/node_modules");
        let edit = format!(
            "mkdir -p {folder} && echo 1 >{folder}/a.js && \
             perl -pi -e 's|pass|open(\"{folder}/a.js\").close()|' test_it.py"
        );
        let has_failed = stop_reason(&repo, id, &edit) == "checks_failed";
        assert_eq!(has_failed, !is_committed, "{id}");
        let files = repo.git(&["ls-tree", "-r", &format!("agent/{id}")]);
        assert_eq!(files.contains("a.js"), is_committed, "{id}");
    }
}

#[test]
fn an_editable_package_is_imported_from_the_worktree_whatever_its_folder_is_called() {
    let repo = testing(
        "import shop; self.assertEqual(shop.price(), 5)",
        &[
            (".gitignore", ".venv\n"),
            ("src/__init__.py", "def price():\n    return 2 + 3\n"),
        ],
    );
    // This is what `pip install -e .` leaves for `package-dir = {shop = "src"}`, in short.
    repo.shell(
        r#"python3 -m venv --without-pip .venv; source=$PWD/src; cd .venv/lib/*/site-packages
echo 'import __editable___shop_finder' >__editable__.shop.pth
cat >__editable___shop_finder.py <<END
import importlib.util, sys
MAPPING = {'shop': '$source'}
class Finder:
    def find_spec(name, path=None, target=None):
        if name in MAPPING:
            return importlib.util.spec_from_file_location(name, MAPPING[name] + '/__init__.py')
sys.meta_path.append(Finder)
END"#,
    );
    let file = "src/__init__.py";
    ends(&repo, &replace("2 + 3", "3 + 2", file), "verified");
    ends(&repo, &replace("2 + 3", "2 - 3", file), "checks_failed");
}

#[test]
#[ignore = "needs npm"]
fn the_last_dependency_of_a_node_package_cannot_be_dropped_while_it_is_used() {
    let scripts = r#""scripts": {"test": "node --test"}"#;
    let package = format!(r#"{{{scripts}, "dependencies": {{"pad": "1"}}}}"#);
    let repo = Sandbox::with_files(&[
        (".gitignore", "node_modules\n"),
        ("package.json", &package),
        (
            "a.test.js",
            "require('node:test')('t', () => require('pad'));\n",
        ),
    ]);
    repo.write("node_modules/pad/index.js", "");
    let manifest = r#"{"name": "pad", "version": "1.0.0"}"#;
    repo.write("node_modules/pad/package.json", manifest);
    let edit = format!("echo '{{{scripts}}}' >package.json");
    ends(&repo, &edit, "checks_failed");
}

#[test]
#[ignore = "needs pnpm"]
fn pnpm_runs_the_tests_on_the_copied_packages() {
    let package = r#"{"scripts": {"test": "node --test"}, "dependencies": {"pad": "file:vendor"}}"#;
    let test = "require('pad');\nrequire('node:test')('t', () => require('assert').equal(require('./a').one(), 1));\n";
    let repo = Sandbox::with_files(&[
        (".gitignore", "node_modules\n"),
        ("package.json", package),
        (
            "vendor/package.json",
            r#"{"name": "pad", "version": "1.0.0"}"#,
        ),
        ("vendor/index.js", ""),
        ("a.js", "exports.one = () => 1 + 0;\n"),
        ("a.test.js", test),
    ]);
    repo.shell("pnpm install --offline && git add -A && git commit -qm Lock");
    // An install before the script would remove this file.
    repo.write("node_modules/.pnpm/kept", "");
    let check = "pnpm test && test -e node_modules/.pnpm/kept";
    repo.commit(&[(POLICY, &format!("checks:\n  test: {check}\n"))]);
    ends(&repo, &replace("1 + 0", "0 + 1", "a.js"), "verified");
}

#[test]
#[ignore = "needs uv"]
fn uv_installs_one_of_the_extras_that_conflict() {
    let manifest = "[project]\nname = 'x'\nversion = '1'\nrequires-python = '>=3.8'\n\
                    [project.optional-dependencies]\ncpu = []\ngpu = []\n\
                    [tool.uv]\nconflicts = [[{extra = 'cpu'}, {extra = 'gpu'}]]\n";
    let repo = testing("pass", &[("pyproject.toml", manifest), ("site.css", "")]);
    repo.shell("uv lock --offline && git add -A && git commit -qm Lock");
    let ran = repo.task("t", "echo 'a {}' >site.css", &[]).exits(0);
    assert!(ran.stderr.contains("uv sync"), "{ran:?}");
    assert!(!ran.stderr.contains("failed"), "{ran:?}");
}

#[test]
#[ignore = "needs uv"]
fn a_changed_uv_lock_is_installed_though_the_checkout_has_it_already() {
    let manifest = "[project]\nname = 'x'\nversion = '1'\nrequires-python = '>=3.8'\n";
    let files = [("pyproject.toml", manifest), (".gitignore", ".venv\n")];
    let repo = testing("pass", &files);
    repo.shell("uv sync --offline && git add -A && git commit -qm Lock && git switch -qc work");
    repo.write("pyproject.toml", manifest.replace("'1'", "'2'"));
    repo.shell("uv lock --offline && git commit -qam Release");
    let ran = repo.agent(&["gate", "work", "--run"]);
    assert!(ran.stderr.contains("uv sync"), "{ran:?}");
    assert!(!ran.stdout.contains("no test uses"), "{ran:?}");
}

#[test]
fn a_project_that_imports_another_by_path_is_tested_with_it() {
    let package = r#"{"scripts": {"test": "t"}}"#;
    let repo = Sandbox::with_files(&[
        ("package.json", package),
        ("lib/package.json", package),
        ("app/package.json", package),
        ("app/src/a.js", "require('../../lib/a');\n"),
        ("cli/package.json", package),
        (
            "cli/a.js",
            "import '../app/src/a.js';\nimport '../shared';\n",
        ),
        ("other/package.json", package),
        ("other/src/a.js", "require('../lib/a');\n"),
    ]);
    let [app, cli, lib] = ["app", "cli", "lib"].map(|name| format!("cd {name} && npm test"));
    assert_eq!(tested(&repo, "lib/a.js"), [app, cli.clone(), lib]);
    assert_eq!(tested(&repo, "shared.js"), ["npm test", &cli]);
    assert_eq!(tested(&repo, "unshared.js"), ["npm test"]);
}

#[test]
fn a_package_that_the_user_has_declared_and_not_yet_installed_is_installed() {
    let package =
        r#"{"scripts": {"test": "node test.js"}, "devDependencies": {"pad": "file:pad"}}"#;
    let repo = Sandbox::with_files(&[
        (".gitignore", "node_modules\n"),
        ("package.json", package),
        ("pad/package.json", r#"{"name": "pad", "version": "1.0.0"}"#),
        ("pad/index.js", ""),
        ("test.js", "require('pad');\n"),
    ]);
    repo.write("node_modules/older/index.js", "");
    ends(&repo, "echo \"require('pad');\" >>test.js", "verified");
    assert!(!repo.root.join("node_modules/pad").exists());
}
