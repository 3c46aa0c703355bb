//! Which projects a repository holds, and whose checks a change gets.

use crate::projects::{ends, replace};
use crate::sandbox::{POLICY, Sandbox};

/// Every detected command.
fn found(files: &[(&str, &str)]) -> Vec<String> {
    let all = Sandbox::with_files(files)
        .agent(&["init", "--json", "--no-hooks", "--no-trial"])
        .exits(0)
        .json();
    let checks = all["projects"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|project| project["checks"].as_array().unwrap());
    checks
        .map(|check| check["command"].as_str().unwrap().into())
        .collect()
}

/// The test commands that an edit of `paths` gets. Every tool is a script that passes.
pub fn tested(repo: &Sandbox, paths: &str) -> Vec<String> {
    for tool in ["npm", "pnpm", "cargo", "go", "uv"] {
        repo.script(&format!("../bin/{tool}"), "");
    }
    let task =
        format!("PATH=~/bin:$PATH git agent task x --json --with 'echo more | tee -a {paths}'");
    let ran = crate::sandbox::finish(repo.command("sh").args(["-c", &task]));
    let results = ran.json()["evidence"]["verifier_result"].take();
    let tests = results
        .as_array()
        .unwrap_or_else(|| panic!("{ran:?}"))
        .iter()
        .filter(|result| result["name"] == "test");
    tests
        .map(|result| result["command"].as_str().unwrap().into())
        .collect()
}

const TESTED: &str = r#"{"scripts": {"test": "node --test"}}"#;

#[test]
fn each_ecosystem_gets_the_command_that_its_users_run() {
    let cases: [(&[(&str, &str)], &str); 19] = [
        (
            &[("manage.py", ""), ("requirements.txt", "django")],
            "python3 manage.py test --noinput",
        ),
        (
            &[
                ("manage.py", ""),
                ("requirements/dev.txt", "pytest-django"),
                ("pytest.ini", ""),
            ],
            "python3 -m pytest",
        ),
        (
            &[
                (
                    "pyproject.toml",
                    "[tool.poetry.dev-dependencies]\npytest = '8'",
                ),
                ("poetry.lock", ""),
            ],
            "python3 -m pytest",
        ),
        (
            &[("tox.ini", "[testenv]\ncommands = python runtests.py")],
            "tox run -e py",
        ),
        (
            &[("test/a_test.py", "class A(TestCase): pass")],
            "python3 -m unittest discover -s test -p '*_test.py'",
        ),
        (
            &[("package.json", TESTED), ("bun.lock", "")],
            "bun run test",
        ),
        (
            &[
                ("package.json", "\u{FEFF}{}"),
                ("bun.lockb", ""),
                ("src/a.test.ts", ""),
            ],
            "bun test",
        ),
        (
            &[(
                "deno.jsonc",
                "// Ours\n{\"tasks\": {\"test\": \"deno test\"}}",
            )],
            "deno task test",
        ),
        (
            &[("justfile", "test_dir := 'a'\r\n@test *args:\r\n  true\r\n")],
            "just test",
        ),
        (
            &[("pom.xml", ""), ("mvnw", ""), ("core/pom.xml", "")],
            "./mvnw --batch-mode test",
        ),
        (
            &[("settings.gradle.kts", ""), ("app/build.gradle.kts", "")],
            "gradle test --continue",
        ),
        (&[("Gemfile", ""), (".rspec", "")], "bundle exec rspec"),
        (&[(".rspec", "")], "rspec"),
        (
            &[("Gemfile", "gem 'rspec'"), ("spec/a/a_spec.rb", "")],
            "bundle exec rspec",
        ),
        (&[("Rakefile", ""), ("test/a_test.rb", "")], "rake test"),
        (
            &[
                ("Gemfile", ""),
                ("Rakefile", "Rake::TestTask.new do |task|"),
                ("spec/spec_helper.rb", "require 'minitest/autorun'"),
            ],
            "bundle exec rake test",
        ),
        (
            &[("composer.json", "{}"), ("phpunit.xml.dist", "")],
            "vendor/bin/phpunit",
        ),
        (
            &[
                ("App.sln", ""),
                ("A.Tests/A.csproj", "Microsoft.NET.Test.Sdk"),
            ],
            "dotnet test",
        ),
        (
            &[
                ("my apps/web/package.json", TESTED),
                ("examples/a/package.json", TESTED),
            ],
            "cd 'my apps/web' && npm test",
        ),
    ];
    for (files, command) in cases {
        assert_eq!(found(files), [command]);
    }
}

#[test]
fn a_change_gets_the_tests_of_its_projects_and_of_those_that_depend_on_them() {
    let package = |name: &str, needs: &str| {
        format!(
            r#"{{"name": "{name}", "scripts": {{"test": "t"}}, "peerDependencies": {{"{needs}": "*"}}}}"#
        )
    };
    let repo = Sandbox::with_files(&[
        ("package.json", "{}"),
        ("pnpm-lock.yaml", ""),
        ("pnpm-workspace.yaml", "packages: ['libs/*', 'examples/*']"),
        ("libs/a/package.json", &package("@x/a", "other")),
        (
            "libs/b/package.json",
            r#"{"name": "@x/b", "peerDependencies": {"@x/a": "*"}}"#,
        ),
        ("libs/c/package.json", &package("@x/c", "other")),
        ("examples/d/package.json", &package("d", "@x/b")),
    ]);
    assert_eq!(
        tested(&repo, "libs/a/x.js README.md"),
        ["cd examples/d && pnpm test", "cd libs/a && pnpm test"]
    );
    assert_eq!(tested(&repo, "libs/c/x.js"), ["cd libs/c && pnpm test"]);
    assert_eq!(tested(&repo, "shared.js").len(), 3);
}

#[test]
fn a_chain_goes_through_a_package_without_checks_and_data_and_the_roots_checks_are_for_all() {
    let repo = Sandbox::with_files(&[
        ("go.mod", "module x"),
        (
            "app/package.json",
            r#"{"scripts": {"test": "t"}, "peerDependencies": {"mid": "file:../mid"}}"#,
        ),
        (
            "mid/package.json",
            r#"{"name": "mid", "peerDependencies": {"core": "file:../core"}}"#,
        ),
        ("core/package.json", TESTED),
    ]);
    let [app, core] = ["cd app && npm test", "cd core && npm test"];
    assert_eq!(tested(&repo, "core/x.js"), [app, core]);
    assert_eq!(tested(&repo, "x.go"), ["go test ./..."]);
    assert_eq!(tested(&repo, "limits.json").len(), 3);
    repo.commit(&[(
        POLICY,
        "checks: {test: go all}\nprojects: [{path: core}, {path: app}]",
    )]);
    assert_eq!(tested(&repo, "core/x.js"), ["go all", app, core]);
}

#[test]
fn a_projects_only_suite_counts_as_its_tests() {
    let repo = Sandbox::with_files(&[("package.json", r#"{"scripts": {"test:e2e": "t"}}"#)]);
    assert_eq!(tested(&repo, "x.js"), ["npm run test:e2e"]);
}

#[test]
fn a_root_that_tests_one_language_is_not_run_for_another() {
    let repo = Sandbox::with_files(&[
        ("package.json", TESTED),
        ("pyproject.toml", "[tool.uv.workspace]\nmembers = ['api']"),
        ("scripts/test.sh", ""),
        ("api/pyproject.toml", "[project]\nname = 'api'"),
        ("api/scripts/test.sh", "# pytest"),
    ]);
    assert_eq!(
        tested(&repo, "api/x.in"),
        ["cd api && bash scripts/test.sh"]
    );
}

#[test]
fn cargo_and_go_workspaces_are_read() {
    let repo = Sandbox::with_files(&[
        ("rust/Cargo.toml", "[workspace]\nmembers = ['crates/*']"),
        ("rust/crates/a/Cargo.toml", "[package]\nname = 'x_a'"),
        (
            "rust/crates/b/Cargo.toml",
            "[package]\nname = 'b'\n[dependencies]\nx-a.workspace = true",
        ),
        (
            "go.work",
            "go 1.22\nuse (\n\t./api // the server\n\t./lib\n)",
        ),
        ("api/go.mod", "module x/api"),
        ("api/main.go", "import \"x/lib/text\""),
        ("lib/go.mod", "module x/lib"),
    ]);
    let [a, b] = ["a", "b"].map(|name| format!("cd rust/crates/{name} && cargo test"));
    assert_eq!(tested(&repo, "rust/crates/a/x.txt.in"), [a, b]);
    assert_eq!(
        tested(&repo, "rust/x.in rust/crates/b/x.in"),
        ["cd rust && cargo test --workspace"]
    );
    assert_eq!(
        tested(&repo, "lib/x.in"),
        ["cd api && go test ./...", "cd lib && go test ./..."]
    );
    assert_eq!(tested(&repo, "api/x.in"), ["cd api && go test ./..."]);
}

#[test]
fn the_policy_names_projects_with_their_setup_and_a_file_of_none_runs_all() {
    let policy = "projects:\n- {path: ./api/, checks: {test: 'test -e made'}, setup: touch made}\n\
                  - {path: web, depends_on: [api]}\n- {path: cli, checks: {test: 'true'}}";
    let repo = Sandbox::with_files(&[
        (POLICY, policy),
        ("api/a", ""),
        ("web/package.json", TESTED),
        ("cli/a", ""),
    ]);
    assert_eq!(
        tested(&repo, "api/x.in"),
        ["cd api && test -e made", "cd web && npm test"]
    );
    assert_eq!(tested(&repo, "web/x.in"), ["cd web && npm test"]);
    assert_eq!(tested(&repo, "x.in").len(), 3);
    assert_eq!(
        ends(&repo, "echo a > api/x.in", "verified")["verifier_result"][0]["after"],
        "passed"
    );
    repo.shell("git rm -rq cli; git commit -qm Gone");
    repo.agent(&["doctor"]).exits(1).says("has no folder cli");
}

#[test]
fn a_backend_and_a_frontend_each_run_with_their_own_packages() {
    let python = "import extra, unittest, calc\nclass T(unittest.TestCase):\n    def test_double(self):\n        assert calc.double(3) == 6\n";
    let node = "require('extra');\nrequire('node:test')('one', () => require('assert').equal(require('./a').one(), 1));\n";
    let repo = Sandbox::with_files(&[
        (".gitignore", ".venv\nnode_modules\n"),
        ("services/api/pyproject.toml", "[project]\nname = 'api'\n"),
        ("services/api/calc.py", "def double(x):\n    return x * 2\n"),
        ("services/api/test_calc.py", python),
        ("web/package.json", TESTED),
        ("web/a.js", "exports.one = () => 1;\n"),
        ("web/a.test.js", node),
    ]);
    repo.write("web/node_modules/extra/index.js", "");
    repo.shell("cd services/api; python3 -m venv --without-pip .venv; touch $(echo .venv/lib/*/site-packages)/extra.py");
    let evidence = ends(
        &repo,
        &replace("x * 2", "x + x", "services/api/calc.py"),
        "verified",
    );
    assert_eq!(evidence["verifier_result"].as_array().unwrap().len(), 1);
    ends(
        &repo,
        &replace("x * 2", "x * 3", "services/api/calc.py"),
        "checks_failed",
    );
    ends(&repo, &replace("=> 1", "=> 2 - 1", "web/a.js"), "verified");
    let skip = format!(
        "{}; {}",
        replace("=> 1", "=> 2", "web/a.js"),
        replace("node --test", "true", "web/package.json")
    );
    ends(&repo, &skip, "unverified");

    repo.agent(&["init"])
        .exits(0)
        .says("`npm test`: package.json sets `scripts.test`")
        .says("Tried `cd web && npm test`: passed");
    let fixed = repo
        .read(POLICY)
        .replace("# These", "## These")
        .replace("\n# ", "\n");
    repo.commit(&[(POLICY, &fixed)]);
    repo.agent(&["doctor"])
        .exits(0)
        .says("`cd web && npm test`: the policy");
}
