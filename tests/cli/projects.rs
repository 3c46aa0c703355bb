//! Small real projects, each with a way for its checks to lie.

use std::process::Command;

use serde_json::{Value, json};

use crate::sandbox::{POLICY, Ran, Sandbox, finish};

fn shell(repo: &Sandbox, command: &str) -> String {
    finish(with_toolchains(repo.command("sh").args(["-c", command])))
        .exits(0)
        .stdout
}

/// Rust's tools live in the real home.
fn with_toolchains(command: &mut Command) -> &mut Command {
    for (name, folder) in [("RUSTUP_HOME", ".rustup"), ("CARGO_HOME", ".cargo")] {
        command.env(
            name,
            std::env::var_os(name).map_or(std::env::home_dir().unwrap().join(folder), Into::into),
        );
    }
    command
}

/// Also holds the task to leaving every file of the user's as it was.
fn task(repo: &Sandbox, edit: &str, variables: &[(&str, &str)]) -> Ran {
    let files = || {
        shell(
            repo,
            "find . -name .git -prune -o -type f -exec cksum {} + | sort",
        )
    };
    let before = files();
    let mut command = repo.command("git-agent");
    let ran = finish(with_toolchains(
        command
            .args(["task", "x", "--json", "--rounds", "1", "--with", edit])
            .envs(variables.iter().copied()),
    ));
    assert_eq!(files(), before);
    ran
}

#[track_caller]
pub fn ends(repo: &Sandbox, edit: &str, reason: &str) -> Value {
    let ran = task(repo, edit, &[]);
    let evidence = ran.json()["evidence"].take();
    assert_eq!(
        evidence["stop_reason"], reason,
        "{evidence:#}\n{}",
        ran.stderr
    );
    evidence
}

pub fn replace(from: &str, to: &str, file: &str) -> String {
    format!("perl -pi -e 's/\\Q{from}\\E/{to}/' {file}")
}

const MODULE: &str = "def double(x):\n    return x * 2\n\n\ndef idle(x):\n    return x\n";
const UNITTEST: &str = "import unittest\nfrom calc.core import double\n\nclass T(unittest.TestCase):\n    def test_double(self):\n        self.assertEqual(double(3), 6)\n\n    @unittest.skip('later')\n    def test_later(self):\n        pass\n";

/// A package in `folder`, with a dependency and an editable install in the user's environment.
fn python(folder: &str) -> Sandbox {
    let repo = Sandbox::with_files(&[
        (
            "pyproject.toml",
            "[project]\nname = 'calc'\ndependencies = ['extra']\n",
        ),
        (".gitignore", ".venv\n__pycache__\n_version.py\n"),
        (
            &format!("{folder}/calc/__init__.py"),
            "import extra\nfrom . import _version\n",
        ),
        (&format!("{folder}/calc/core.py"), MODULE),
        (&format!("{folder}/calc/unused.py"), "x = 1\n"),
        ("tests/test_core.py", UNITTEST),
    ]);
    repo.write(&format!("{folder}/calc/_version.py"), "");
    let install = format!(
        "site=$(echo .venv/lib/*/site-packages); touch $site/extra.py; echo \"$PWD/{folder}\" > $site/calc.pth"
    );
    shell(
        &repo,
        &format!(
            "python3 -m venv --without-pip .venv; {install}; .venv/bin/python -m unittest discover -s tests"
        ),
    );
    repo
}

#[test]
fn with_an_editable_install_the_worktrees_code_is_what_runs() {
    for folder in ["src", "lib"] {
        let (repo, core) = (python(folder), format!("{folder}/calc/core.py"));
        // The same size as before, and written within the second.
        ends(&repo, &replace("x * 2", "x * 3", &core), "checks_failed");
        let evidence = ends(&repo, &replace("x * 2", "x + x", &core), "verified");
        assert_eq!(
            evidence["verifier_result"][0]["tests"],
            json!({"passed": 1, "failed": 0, "skipped": 1})
        );
        let uncovered = evidence["uncovered"].to_string();
        assert!(
            uncovered.contains("skipped 1 test")
                && uncovered.contains("no test fails without the change"),
            "{uncovered}"
        );
    }
}

#[test]
fn an_install_in_the_worktree_leaves_the_users_environment_alone() {
    let install = "python3 -c 'import site; open(site.getsitepackages()[0] + \"/calc.pth\", \"w\").write(\"gone\")'";
    ends(
        &python("src"),
        &format!(
            "{install} && {}",
            replace("x * 2", "x + x", "src/calc/core.py")
        ),
        "verified",
    );
}

#[test]
fn tests_that_never_touch_the_change_do_not_verify_it() {
    let repo = python("src");
    let ran = task(&repo, "echo 'x = 2' > src/calc/new.py", &[]).exits(1);
    let (task, id) = (ran.json(), ran.json()["id"].as_str().unwrap().to_owned());
    assert_eq!(
        (
            &task["stop_reason"],
            &task["evidence"]["unreached"]["files"]
        ),
        (&json!("unverified"), &json!(["src/calc/new.py"]))
    );
    assert_eq!(repo.blockers(&[&id]), ["no_checks"]);
    assert_eq!(repo.blockers(&[&id, "--run"]), ["no_checks"]);

    let evidence = ends(
        &repo,
        "perl -pi -e 's/return (.*)/return +$1/' src/calc/core.py",
        "verified",
    );
    assert_eq!(
        evidence["unreached"]["functions"],
        json!(["src/calc/core.py: idle"])
    );
    assert_eq!(
        evidence["unreached"]["lines"],
        json!([{"path": "src/calc/core.py", "lines": [6]}])
    );

    repo.commit(&[(POLICY, "checks: {test: 'python3 -m compileall -q -f src'}")]);
    ends(
        &repo,
        &replace("x * 2", "x + x", "src/calc/core.py"),
        "unverified",
    );
}

#[test]
fn a_linter_in_the_test_command_does_not_count_as_reaching_the_change() {
    let repo = Sandbox::with_policy(
        "checks: {test: 'if grep -r raise src; then echo \"1 problem (1 error)\"; false; fi'}",
    );
    ends(&repo, "echo 'x = 1' >> src/names.py", "unverified");
}

#[test]
fn changes_to_tests_and_to_what_defines_the_checks_are_listed() {
    let repo = Sandbox::with_files(&[
        ("Makefile", "test:\n\ttrue\n"),
        ("tests/a.py", ""),
        ("lib.rs", "#[cfg(test)]\nmod tests {\n}\n"),
    ]);
    let edit = "echo '# x' | tee -a Makefile tests/a.py; printf '#[cfg(test)]\\nmod tests {\\n    // x\\n}\\n' > lib.rs";
    let evidence = task(&repo, edit, &[]).json()["evidence"].take();
    assert_eq!(
        (
            &evidence["changed_tests"],
            &evidence["changed_check_definitions"]
        ),
        (&json!(["lib.rs", "tests/a.py"]), &json!(["Makefile"]))
    );
}

#[test]
fn a_broken_environment_is_reported_before_a_model_or_a_command_starts() {
    let no_package = python("src");
    shell(&no_package, "rm -r .venv");
    for (repo, words) in [
        (no_package, "cannot import extra"),
        (
            Sandbox::with_policy("checks: {test: no-such-runner}"),
            "not installed",
        ),
    ] {
        task(&repo, "touch ~/started", &[])
            .exits(4)
            .says(words)
            .says(".worktreeinclude");
        repo.agent(&["task", "x", "--model", "qwen3-4b"])
            .exits(4)
            .says(words);
        assert!(
            !repo.home.join("started").exists()
                && repo.git(&["branch", "--list", "agent/*"]).is_empty()
        );
    }
}

#[test]
fn a_detected_linter_that_never_worked_is_reported_and_blocks_nothing() {
    let repo = Sandbox::with_files(&[
        ("Makefile", "lint:\n\tfalse\ntest:\n\tpython3 a.py\n"),
        ("a.py", ""),
    ]);
    assert!(
        ends(&repo, "echo 'x = 1' > a.py", "verified")["uncovered"]
            .to_string()
            .contains("already failing")
    );
}

#[test]
fn worktreeinclude_brings_ignored_files_and_their_secrets_stay_out_of_the_record() {
    let repo = Sandbox::with_files(&[
        (".gitignore", ".env\n*.local\n"),
        (".worktreeinclude", ".env\nloose.txt\n"),
        (POLICY, "checks: {test: 'cat .env; ls; false'}"),
    ]);
    for (path, text) in [
        (".env", "API_TOKEN='swordfish99'\n"),
        ("other.local", ""),
        ("loose.txt", ""),
    ] {
        repo.write(path, text);
    }
    let ran = task(&repo, "touch a.py", &[]).exits(1);
    assert_eq!(ran.json()["changed_files"], json!(["a.py"]));
    assert!(!repo.git(&["log", "--all", "-p"]).contains("API_TOKEN"));
    // The check had the file, and what it printed is kept on this machine.
    let (_, after) = ran.stderr.rsplit_once("whole output is in ").unwrap();
    assert_eq!(
        repo.read(after.lines().next().unwrap()),
        "API_TOKEN='[redacted]'\na.py\n"
    );
}

#[test]
fn a_shared_cargo_target_folder_passes_no_broken_tree_and_a_second_task_starts_warm() {
    let library = "pub fn double(x: u8) -> u8 {\n    x * 2\n}\n\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn doubles() {\n        assert_eq!(super::double(3), 6);\n    }\n}\n";
    let repo = Sandbox::with_files(&[
        (
            "Cargo.toml",
            "[workspace]\nmembers = ['calc']\nresolver = '2'\n",
        ),
        (
            "calc/Cargo.toml",
            "[package]\nname = 'calc'\nedition = '2021'\n",
        ),
        ("calc/src/lib.rs", library),
        (".gitignore", "target\nCargo.lock\n"),
    ]);
    shell(&repo, "cargo test");
    let shared = repo.root.join("target");
    let ran = task(
        &repo,
        &replace("x * 2", "x * 3", "calc/src/lib.rs"),
        &[("CARGO_TARGET_DIR", shared.to_str().unwrap())],
    );
    assert_eq!(ran.json()["stop_reason"], "checks_failed");

    ends(
        &repo,
        &format!(
            "touch target/kept; {}",
            replace("x * 2", "x + x", "calc/src/lib.rs")
        ),
        "verified",
    );
    ends(
        &repo,
        "test -e target/kept && echo 'fn unused() {}' > calc/src/orphan.rs",
        "unverified",
    );
}

#[test]
fn a_node_workspace_uses_its_own_packages_and_a_copy_of_the_users_dependencies() {
    let test = "const assert = require('assert');\nrequire('extra');\nrequire('node:test')('doubles', () => assert.equal(require('calc').double(3), 6));\n";
    let repo = Sandbox::with_files(&[
        (
            "package.json",
            r#"{"workspaces": ["packages/*"], "scripts": {"test": "node --test"}}"#,
        ),
        ("packages/calc/package.json", r#"{"name": "calc"}"#),
        (
            "packages/calc/index.js",
            "function double(x) {\n  return x * 2;\n}\nmodule.exports = { double };\n",
        ),
        ("calc.test.js", test),
    ]);
    repo.write("node_modules/extra/index.js", "");
    shell(&repo, "ln -s ../packages/calc node_modules/calc");
    ends(
        &repo,
        &replace("x * 2", "x * 3", "packages/calc/index.js"),
        "checks_failed",
    );

    let edit = replace("x * 2", "x + x", "packages/calc/index.js");
    assert_eq!(
        ends(&repo, &edit, "verified")["changed_files"],
        json!(["packages/calc/index.js"])
    );
    let patch = "echo 'exports.two = 2' >> node_modules/extra/index.js";
    let needs_patch = replace(
        "x * 2",
        "x * require(\"extra\").two",
        "packages/calc/index.js",
    );
    ends(&repo, &format!("{patch}; {needs_patch}"), "checks_failed");
    ends(&repo, &needs_patch, "checks_failed");
}

#[test]
fn a_killed_tasks_worktree_does_not_stop_the_next() {
    let repo = Sandbox::new();
    task(&repo, "touch src/stray.py; kill -9 $PPID", &[]);
    assert_eq!(
        ends(&repo, "echo x >> src/names.py", "verified")["changed_files"],
        json!(["src/names.py"])
    );
    assert!(repo.has_only_its_checkout());
}

#[test]
#[ignore = "needs Go"]
fn a_go_package_without_tests_is_not_reached() {
    let repo = Sandbox::with_files(&[
        ("go.mod", "module calc\n\ngo 1.18\n"),
        (
            "calc.go",
            "package calc\n\nfunc Double(x int) int {\n\treturn x * 2\n}\n",
        ),
        (
            "calc_test.go",
            "package calc\n\nimport \"testing\"\n\nfunc TestDouble(t *testing.T) {\n\tif Double(3) != 6 {\n\t\tt.Fail()\n\t}\n}\n",
        ),
        ("other/other.go", "package other\n\nconst Limit = 1\n"),
    ]);
    ends(
        &repo,
        &replace("x * 2", "x * 3", "calc.go"),
        "checks_failed",
    );
    ends(&repo, &replace("x * 2", "x + x", "calc.go"), "verified");
    ends(
        &repo,
        &replace("= 1", "= 2", "other/other.go"),
        "unverified",
    );
}

#[test]
fn what_was_built_from_other_code_does_not_stand_in_for_a_deleted_file() {
    let policy = "checks: {test: 'mkdir -p dist && cp src/*.py dist && python3 dist/main.py'}";
    let repo = Sandbox::with_files(&[
        (POLICY, policy),
        (".gitignore", "dist\n"),
        ("src/main.py", "import helper\n"),
        ("src/helper.py", ""),
    ]);
    ends(
        &repo,
        "rm src/helper.py; echo 'x = 1' >> src/main.py",
        "checks_failed",
    );
}

#[test]
fn an_ignored_build_is_borrowed_if_the_tests_need_it_and_never_stands_in_for_the_change() {
    let test =
        "require('node:test')('one', () => require('assert').equal(require('./dist/a').one, 1));";
    let package = |build| {
        format!(
            r#"{{"scripts": {{"test": "node --test a.test.js", "{build}": "cp src/a.js dist"}}}}"#
        )
    };
    let repo = Sandbox::with_files(&[
        ("package.json", &package("build")),
        (".gitignore", "dist\nother\n"),
        ("src/a.js", "exports.one = 1;\n"),
        ("a.test.js", test),
    ]);
    repo.shell("mkdir dist other; cp src/a.js dist; touch -t 202001010000 dist/a.js other/private");
    let (good, bad) = (
        replace("= 1", "= 2 - 1", "src/a.js"),
        replace("= 1", "= 2", "src/a.js"),
    );
    ends(&repo, &good, "verified");
    ends(&repo, &bad, "checks_failed");
    repo.commit(&[("package.json", &package("bundle"))]);
    let uncovered = ends(&repo, &bad, "unverified")["uncovered"].to_string();
    assert!(
        uncovered.contains("the ignored dist/") && !uncovered.contains("other/"),
        "{uncovered}"
    );
}

#[test]
fn deleting_a_failing_test_proves_nothing() {
    let repo = Sandbox::with_files(&[
        (POLICY, "checks: {test: 'test ! -e test_red.py'}"),
        ("test_red.py", ""),
    ]);
    ends(
        &repo,
        "rm test_red.py; echo 'def (' > openapi_spec.py",
        "unverified",
    );
}

#[test]
fn setup_installs_into_the_worktree_even_where_the_user_has_no_environment() {
    let setup = "setup: python3 -c 'import os, sys; assert sys.prefix.startswith(os.getcwd())'";
    ends(
        &Sandbox::with_files(&[(POLICY, setup), ("requirements.txt", "")]),
        "touch README.md",
        "verified",
    );
}
