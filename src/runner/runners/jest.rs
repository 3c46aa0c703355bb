//! Jest, which is asked for its own JSON report.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::error::Result;
use crate::record::TestCounts;
use crate::runner::hooks::Hook;
use crate::runner::reporting::RunOutput;
use crate::runner::runtimes::node::NODE;
use crate::runner::summary::{NUMBER_FIRST, Words, lines_matching};
use crate::runner::{Report, Runner, Status, TestId};
use crate::text::pattern;

pub struct Jest;

impl Runner for Jest {
    fn hooks(&self) -> Vec<Hook> {
        // Both packages have a program called `jest`.
        let hooks = ["jest", "jest-cli"].map(|package| Hook::Reporter {
            runtime: &NODE,
            trigger: package,
            script: include_str!("jest.cjs"),
        });
        hooks.into()
    }

    fn read_report(&self, run: &RunOutput, report: &mut Report) -> Result<()> {
        for json in run.report_files(".jest.json") {
            report.tests.extend(read_json(&json, run.root));
        }
        Ok(())
    }

    /// Reads `Tests: 1 skipped, 2 passed, 3 total`, which PHP's Pest prints too.
    fn read_summary(&self, output: &str) -> Option<TestCounts> {
        static SUMMARY: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"^\s*Tests: +\d+ |^No tests found"));
        let words = Words {
            passed: &["passed"],
            failed: &["failed"],
            skipped: &["skipped", "pending", "todo"],
            total: &[],
        };
        words.count(&NUMBER_FIRST, lines_matching(&SUMMARY, output))
    }

    fn noise(&self) -> &'static [&'static str] {
        &[r"^\s*Time: "]
    }

    fn failure_headings(&self) -> &'static [&'static str] {
        &[r"^\s*● "]
    }
}

/// Reads Jest's JSON report. Files are named by their path from `root`.
pub(super) fn read_json(json: &str, root: &Path) -> Vec<(TestId, Status)> {
    let report: Value = serde_json::from_str(json).unwrap_or_default();
    let mut results = Vec::new();
    for file in items(&report["testResults"]) {
        let path = Path::new(file["name"].as_str().unwrap_or_default());
        let group = path.strip_prefix(root).unwrap_or(path).to_string_lossy();
        let mut has_failed_test = false;
        for test in items(&file["assertionResults"]) {
            let status = Status::from_word(test["status"].as_str().unwrap_or_default());
            has_failed_test |= status == Status::Failed;
            results.push((test_id(&group, test), status));
        }
        if file["status"] == "failed" && !has_failed_test {
            results.push((TestId::of_group(&group), Status::Broken));
        }
    }
    results
}

fn test_id(group: &str, test: &Value) -> TestId {
    let titles: Vec<_> = items(&test["ancestorTitles"])
        .chain([&test["title"]])
        .filter_map(Value::as_str)
        .filter(|title| !title.is_empty())
        .collect();
    let title = titles.last().copied().unwrap_or_default();
    TestId::new(group, &titles.join(" > "), title, "")
}

/// The items of a JSON array. Any other value has none.
fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runner::results::spelled;

    #[test]
    fn a_jest_file_that_fails_with_no_failing_test_is_broken() {
        let json = r#"{"testResults": [{"name": "/r/a.test.js", "status": "failed", "assertionResults": []},
            {"name": "/r/b.test.js", "status": "passed", "assertionResults": [
                {"ancestorTitles": ["", "sum"], "title": "adds", "status": "pending"}]}]}"#;
        assert_eq!(
            spelled(read_json(json, Path::new("/r"))),
            ["a.test.js Broken", "b.test.js::sum > adds Skipped"]
        );
    }
}
