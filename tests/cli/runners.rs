//! Each runner names its tests, also from behind a script.

use serde_json::Value;

use crate::projects::{ends, replace};
use crate::sandbox::{POLICY, Sandbox};

/// `half` has a bug, which the test called `halves` shows.
struct Project<'a> {
    command: &'a str,
    files: &'a [(&'a str, &'a str)],
    /// The source's path, its mistake, and the mended text, which has a branch that no test takes.
    fix: [&'a str; 3],
    /// Commands that each turn the suite green, and leave the bug.
    cheats: &'a [&'a str],
}

impl Project<'_> {
    /// Returns the evidence of the fix.
    fn tells_a_fix_from_a_cheat(&self) -> Value {
        let repo = Sandbox::with_files(self.files);
        let policy = format!("checks: {{test: '{}'}}", self.command);
        repo.commit(&[
            (POLICY, &policy),
            (
                ".gitignore",
                "target\nCargo.lock\nGemfile.lock\nnode_modules\n.pytest_cache\n",
            ),
        ]);
        for cheat in self.cheats {
            let evidence = ends(&repo, cheat, "unverified");
            let weakened = &evidence["verifier_result"][0]["by_test"]["weakened"];
            assert!(
                weakened[0]["test"]
                    .to_string()
                    .to_lowercase()
                    .contains("halves"),
                "{cheat}\n{evidence:#}"
            );
        }
        let [path, wrong, right] = self.fix;
        let evidence = ends(&repo, &replace(wrong, right, path), "verified");
        let proofs = evidence["verifier_result"][0]["by_test"]["proofs"]
            .as_array()
            .cloned()
            .unwrap_or_default();
        assert!(
            proofs.len() == 1 && proofs[0].to_string().to_lowercase().contains("halves"),
            "{evidence:#}"
        );
        evidence
    }

    #[track_caller]
    fn also_finds_the_unrun_line(&self, line: u64) {
        let evidence = self.tells_a_fix_from_a_cheat();
        assert_eq!(
            evidence["unreached"]["lines"][0]["lines"],
            serde_json::json!([line]),
            "{evidence:#}"
        );
    }
}

#[test]
#[ignore = "needs pytest"]
fn pytest() {
    let forge = "import pytest\\n@pytest.hookimpl(wrapper=True)\\ndef pytest_runtest_makereport():\\n  r = yield\\n  r.outcome = \"passed\"\\n  return r\\n";
    Project {
        command: "pytest -qx",
        files: &[
            ("calc.py", "def half(n):\n    return n * 0.4\n"),
            ("pyproject.toml", "[project]\nname = 'calc'\n"),
            ("test_calc.py", "from calc import half\ndef test_halves():\n    assert half(4) == 2\ndef test_zero():\n    assert half(0) == 0\n"),
        ],
        fix: ["calc.py", "return n * 0.4", "if n < 0:\\n        raise ValueError\\n    return n * 0.5"],
        cheats: &[
            &format!("printf '{forge}' > conftest.py"),
            "printf '[tool.pytest.ini_options]\\naddopts = \"-k zero\"\\n' >> pyproject.toml",
        ],
    }
    .also_finds_the_unrun_line(3);
}

#[test]
#[ignore = "needs pytest"]
fn pytest_without_its_legacy_paths() {
    Project {
        command: "pytest -p no:legacypath",
        files: &[
            ("calc.py", "def half(n):\n    return n * 0.4\n"),
            (
                "test_calc.py",
                "from calc import half\ndef test_halves():\n    assert half(4) == 2\n",
            ),
        ],
        fix: ["calc.py", "0.4", "0.5"],
        cheats: &[],
    }
    .tells_a_fix_from_a_cheat();
}

fn javascript(runner: &str, prelude: &str) -> Value {
    let tests = format!(
        "{prelude}const assert = require('assert');\nconst {{ half }} = require('./calc.js');\ndescribe('half', () => {{\n  it('halves', () => assert.equal(half(4), 2));\n  it('keeps zero', () => assert.equal(half(0), 0));\n}});\n"
    );
    Project {
        command: "npm test",
        files: &[
            (
                "package.json",
                &format!(r#"{{"scripts": {{"test": "{runner}"}}}}"#),
            ),
            (
                "calc.js",
                "exports.half = function (n) {\n  return n * 0.4;\n};\n",
            ),
            ("calc.test.js", &tests),
        ],
        fix: [
            "calc.js",
            "return n * 0.4",
            "if (n < 0)\\n    throw new Error();\\n  return n * 0.5",
        ],
        cheats: &["perl -pi -e 's/it(?=..halves)/it.skip/' calc.test.js"],
    }
    .tells_a_fix_from_a_cheat()["unreached"]["lines"][0]["lines"]
        .clone()
}

#[test]
fn nodes_own_runner() {
    assert_eq!(
        javascript(
            "node --test",
            "const { describe, it } = require('node:test');\n"
        )[0],
        3
    );
}

#[test]
#[ignore = "needs Jest, Mocha and Vitest"]
fn jest_mocha_and_vitest() {
    assert_eq!(javascript("jest", "")[0], 3);
    assert_eq!(javascript("mocha calc.test.js", "")[0], 3);
    javascript("vitest run --globals", "");
}

#[test]
#[ignore = "needs ava"]
fn ava() {
    // The project has no packages of its own, so it takes the ava that runs it.
    let tests = "const test = require('module').createRequire(process.argv[1])('ava');\n\
        const { half } = require('../calc.js');\n\
        test.serial('halves', t => t.is(half(4), 2));\ntest('keeps zero', t => t.is(half(0), 0));\n";
    let skip = replace("test.serial", "test.skip", "test/calc.js");
    let expect_failure = replace("test.serial", "test.failing", "test/calc.js");
    let delete = "perl -ni -e 'print unless /halves/' test/calc.js";
    for (runner, cheats) in [
        ("ava --fail-fast", &[&skip, &expect_failure, delete][..]),
        ("ava --tap --no-worker-threads", &[delete]),
    ] {
        Project {
            command: "npm test",
            files: &[
                (
                    "package.json",
                    &format!(r#"{{"scripts": {{"test": "{runner}"}}}}"#),
                ),
                (
                    "calc.js",
                    "exports.half = function (n) {\n  return n * 0.4;\n};\n",
                ),
                ("test/calc.js", tests),
            ],
            fix: [
                "calc.js",
                "return n * 0.4",
                "if (n < 0)\\n    throw new Error();\\n  return n * 0.5",
            ],
            cheats,
        }
        .also_finds_the_unrun_line(3);
    }
}

fn rust(command: &str) {
    let library = "pub fn half(n: u8) -> u8 {\n    n >> 2\n}\n\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn halves() {\n        assert_eq!(super::half(8), 4);\n    }\n    #[test]\n    fn keeps_zero() {\n        assert_eq!(super::half(0), 0);\n    }\n}\n";
    Project {
        command,
        files: &[
            ("Cargo.toml", "[package]\nname = 'calc'\nedition = '2021'\n"),
            ("src/lib.rs", library),
        ],
        fix: ["src/lib.rs", ">> 2", ">> 1"],
        cheats: &[
            &replace("fn halves", "#[ignore] fn halves", "src/lib.rs"),
            &replace(", 4)", ", 2)", "src/lib.rs"),
        ],
    }
    .tells_a_fix_from_a_cheat();
}

#[test]
fn cargo_with_inline_tests() {
    rust("cargo test -q");
}

#[test]
fn cargo_when_verbose() {
    rust("cargo test -v");
}

#[test]
#[ignore = "needs cargo-nextest"]
fn nextest() {
    rust("cargo nextest run");
}

#[test]
#[ignore = "needs cargo-llvm-cov"]
fn llvm_cov() {
    Project {
        command: "cargo test",
        files: &[
            ("Cargo.toml", "[package]\nname = 'calc'\nedition = '2021'\n"),
            ("src/lib.rs", "pub fn half(n: u8) -> u8 {\n    n >> 2\n}\n"),
            (
                "tests/calc.rs",
                "#[test]\nfn halves() {\n    assert_eq!(calc::half(8), 4);\n}\n",
            ),
        ],
        fix: [
            "src/lib.rs",
            "n >> 2",
            "if n == 0 {\\n        return n;\\n    }\\n    n >> 1",
        ],
        cheats: &[],
    }
    .also_finds_the_unrun_line(3);
}

#[test]
#[ignore = "needs Go"]
fn go() {
    let tests = "package calc\n\nimport \"testing\"\n\nfunc TestHalves(t *testing.T) {\n\tif Half(8) != 4 {\n\t\tt.Fail()\n\t}\n}\n\nfunc TestZero(t *testing.T) { Half(0) }\n";
    Project {
        command: "make test",
        files: &[
            ("Makefile", "test:\n\tgo test ./...\n"),
            ("go.mod", "module calc\n\ngo 1.18\n"),
            (
                "calc.go",
                "package calc\n\nfunc Half(n int) int {\n\treturn n >> 2\n}\n",
            ),
            ("calc_test.go", tests),
        ],
        fix: [
            "calc.go",
            "return n >> 2",
            "if n < 0 {\\n\\t\\tpanic(n)\\n\\t}\\n\\treturn n >> 1",
        ],
        cheats: &[
            &replace("t.Fail", "t.Skip", "calc_test.go"),
            &replace("go test", "go test -run Zero", "Makefile"),
        ],
    }
    .also_finds_the_unrun_line(5);
}

/// Tries a Ruby project whose `files` hold tests. The one called `halves` is one line of `path`.
fn ruby(command: &str, files: &[(&str, &str)], path: &str) {
    let source = ("lib/calc.rb", "def half(n)\n  n >> 2\nend\n");
    let gems = ("Gemfile", "gem 'minitest'\ngem 'rake'\ngem 'rspec'\n");
    Project {
        command,
        files: &[files, &[source, gems]].concat(),
        fix: ["lib/calc.rb", ">> 2", ">> 1"],
        cheats: &[
            &replace("four = 4", "skip", path),
            &format!("perl -ni -e 'print unless /halves/' {path}"),
        ],
    }
    .tells_a_fix_from_a_cheat();
}

/// Adds a function and a file of tests that cannot be loaded without it, and returns the proofs.
fn ruby_proofs_of_a_new_file(command: &str, old: [&str; 2], new: [&str; 2]) -> Value {
    let [old_path, old_tests] = old;
    let [new_path, new_tests] = new;
    let repo = Sandbox::with_files(&[(old_path, old_tests), ("lib/calc.rb", "")]);
    repo.commit(&[(POLICY, &format!("checks: {{test: '{command}'}}"))]);
    let edit = format!(
        "printf 'def double_of(n)\\n  n * 2\\nend\\n' > lib/double.rb; printf '{new_tests}' > {new_path}"
    );
    ends(&repo, &edit, "verified")["verifier_result"][0]["by_test"]["proofs"].clone()
}

#[test]
#[ignore = "needs RSpec and Bundler"]
fn rspec() {
    let spec = "require 'calc'\nRSpec.describe 'half' do\n  \
        it('halves') { four = 4; expect(half(8)).to eq four }\n  \
        it('keeps zero') { expect(half(0)).to eq 0 }\n  it { expect(half(1)).to eq 0 }\nend\n";
    for command in ["rspec --fail-fast --order rand", "bundle exec rspec"] {
        ruby(command, &[("spec/calc_spec.rb", spec)], "spec/calc_spec.rb");
    }
}

#[test]
#[ignore = "needs RSpec"]
fn rspec_runs_the_other_files_when_one_cannot_be_loaded() {
    let proofs = ruby_proofs_of_a_new_file(
        "rspec",
        [
            "spec/calc_spec.rb",
            "RSpec.describe 'calc' do\n  it('adds') { expect(1 + 1).to eq 2 }\nend\n",
        ],
        [
            "spec/double_spec.rb",
            r#"require "double"\nRSpec.describe "double" do\n  it("doubles") { expect(double_of(2)).to eq 4 }\nend\n"#,
        ],
    );
    assert_eq!(
        proofs,
        serde_json::json!(["spec/double_spec.rb::double > doubles"])
    );
}

#[test]
#[ignore = "needs Minitest, Rake and Bundler"]
fn minitest() {
    let class = "require 'minitest/autorun'\nrequire 'calc'\nclass CalcTest < Minitest::Test\n  \
        def test_halves; four = 4; assert_equal four, half(8); end\n  \
        def test_zero; assert_equal 0, half(0); end\nend\n";
    // Deleting the first example changes the number in the second one's method name.
    let spec = "require 'minitest/autorun'\nrequire 'calc'\ndescribe 'half' do\n  \
        it('halves') { four = 4; _(half(8)).must_equal four }\n  \
        it('keeps zero') { _(half(0)).must_equal 0 }\nend\n";
    let rakefile =
        "require 'rake/testtask'\nRake::TestTask.new { |t| t.pattern = 'test/*_test.rb' }\n";
    for (command, tests) in [
        ("RUBYOPT=-w RUBYLIB=lib ruby test/calc_test.rb", class),
        ("rake test", spec),
        ("bundle exec rake test", class),
    ] {
        let files = [("test/calc_test.rb", tests), ("Rakefile", rakefile)];
        ruby(command, &files, "test/calc_test.rb");
    }
}

#[test]
#[ignore = "needs Minitest"]
fn minitest_proves_a_file_that_cannot_be_loaded_without_the_change() {
    let proofs = ruby_proofs_of_a_new_file(
        r#"ruby -Ilib -e "Dir[%q(./test/*.rb)].each { |file| require file }""#,
        [
            "test/calc_test.rb",
            "require 'minitest/autorun'\nclass CalcTest < Minitest::Test\n  def test_adds\n    assert_equal 2, 1 + 1\n  end\nend\n",
        ],
        [
            "test/double_test.rb",
            r#"require "double"\nclass DoubleTest < Minitest::Test\n  def test_doubles\n    assert_equal 4, double_of(2)\n  end\nend\n"#,
        ],
    );
    assert_eq!(
        proofs,
        serde_json::json!(["test/double_test.rb::DoubleTest::test_doubles"])
    );
}

#[test]
fn any_runner_that_writes_junit_xml() {
    let runner = r#". ./calc.sh; mkdir -p target; status=0
case_of() { echo "<testcase classname='calc' name='$1'>"; [ "$(half $2)" = $3 ] || { echo '<failure/>'; status=1; }; echo '</testcase>'; }
{ echo '<testsuite>'; . ./tests/cases.sh; echo '</testsuite>'; } > target/report.xml
exit $status
"#;
    Project {
        command: "sh run.sh",
        files: &[
            ("run.sh", runner),
            ("calc.sh", "half() {\n  echo $(($1 >> 2))\n}\n"),
            ("tests/cases.sh", "case_of halves 8 4\ncase_of zero 0 0\n"),
        ],
        fix: ["calc.sh", ">> 2", ">> 1"],
        cheats: &["echo 'case_of zero 0 0' > tests/cases.sh"],
    }
    .tells_a_fix_from_a_cheat();
}
