//! Reads the reports that are meant for programs.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::Value;

use super::{Report, Status, TestId};

fn status(word: &str) -> Status {
    match word {
        "passed" => Status::Passed,
        "failed" => Status::Failed,
        "broken" => Status::Broken,
        _ => Status::Skipped,
    }
}

/// What our own reporters wrote in one process.
pub fn own(text: &str, report: &mut Report) {
    let mut tests = BTreeMap::new();
    for line in text.lines() {
        match line.split('\t').collect::<Vec<_>>()[..] {
            ["test", word, group, name, title, case] => {
                tests.insert(TestId::new(group, name, title, case), status(word));
            }
            ["lines", word, path, lines] => {
                report
                    .coverage
                    .add(path, lines.split(',').flat_map(str::parse), word == "ran");
            }
            ["measurable"] => report.is_measurable = true,
            _ => {}
        }
    }
    report.tests.extend(tests);
}

/// Jest's JSON, which Vitest writes too.
pub fn jest(text: &str, root: &Path) -> Vec<(TestId, Status)> {
    fn items(list: &Value) -> impl Iterator<Item = &Value> {
        list.as_array().into_iter().flatten()
    }
    let (report, mut all) = (
        serde_json::from_str::<Value>(text).unwrap_or_default(),
        Vec::new(),
    );
    for file in items(&report["testResults"]) {
        let path = Path::new(file["name"].as_str().unwrap_or_default());
        let group = path.strip_prefix(root).unwrap_or(path).to_string_lossy();
        for test in items(&file["assertionResults"]) {
            let titles = items(&test["ancestorTitles"])
                .chain([&test["title"]])
                .filter_map(Value::as_str);
            let titles: Vec<_> = titles.filter(|title| !title.is_empty()).collect();
            let id = TestId::new(
                &group,
                &titles.join(" > "),
                titles.last().unwrap_or(&""),
                "",
            );
            all.push((id, status(test["status"].as_str().unwrap_or_default())));
        }
        if file["status"] == "failed"
            && items(&file["assertionResults"]).all(|test| test["status"] != "failed")
        {
            all.push((TestId::new(&group, "", "", ""), Status::Broken));
        }
    }
    all
}

/// Nothing for any other XML.
pub fn junit(text: &str) -> Vec<(TestId, Status)> {
    let Ok(document) = roxmltree::Document::parse(text) else {
        return Vec::new();
    };
    let result = |test: roxmltree::Node| {
        let has = |tag| test.children().any(|child| child.has_tag_name(tag));
        let status = match () {
            () if has("failure") || has("error") => Status::Failed,
            () if has("skipped") => Status::Skipped,
            () => Status::Passed,
        };
        let whole = test.attribute("name").unwrap_or_default();
        let (name, case) = whole.split_at(
            whole
                .find(['(', '['])
                .filter(|at| *at > 0)
                .unwrap_or(whole.len()),
        );
        let group = test
            .attribute("classname")
            .or(test.attribute("class"))
            .unwrap_or_default();
        (
            TestId::new(group, name, name, case.trim_start_matches("()")),
            status,
        )
    };
    document
        .descendants()
        .filter(|node| node.has_tag_name("testcase"))
        .map(result)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spoken(results: Vec<(TestId, Status)>) -> Vec<String> {
        results
            .into_iter()
            .map(|(id, status)| format!("{id} {status:?}"))
            .collect()
    }

    #[test]
    fn junit_gives_each_case_and_other_xml_nothing() {
        let xml = r#"<testsuites><testsuite><testcase classname="a.T" name="adds()"/>
            <testcase classname="a.T" name="halves(int)[2]"><failure/></testcase>
            <testcase classname="a.T" name="later"><skipped/></testcase></testsuite></testsuites>"#;
        assert_eq!(
            spoken(junit(xml)),
            [
                "a.T::adds Passed",
                "a.T::halves(int)[2] Failed",
                "a.T::later Skipped"
            ]
        );
        assert!(junit("<project/>").is_empty() && junit("<testcase").is_empty());
    }

    #[test]
    fn a_jest_file_that_fails_with_no_failing_test_is_broken() {
        let json = r#"{"testResults": [{"name": "/r/a.test.js", "status": "failed", "assertionResults": []},
            {"name": "/r/b.test.js", "status": "passed", "assertionResults": [
                {"ancestorTitles": ["", "sum"], "title": "adds", "status": "pending"}]}]}"#;
        assert_eq!(
            spoken(jest(json, Path::new("/r"))),
            ["a.test.js Broken", "b.test.js::sum > adds Skipped"]
        );
    }
}
