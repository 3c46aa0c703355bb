//! Any runner that writes JUnit XML into the worktree, such as Maven's or Gradle's.

use roxmltree::{Document, Node};

use crate::error::Result;
use crate::runner::reporting::RunOutput;
use crate::runner::{Report, Runner, Status, TestId};

pub struct JunitXml;

impl Runner for JunitXml {
    fn read_report(&self, run: &RunOutput, report: &mut Report) -> Result<()> {
        // A runner that we know may write XML too, and its tests would then be named twice.
        if report.tests.is_empty() {
            for xml in run.new_xml_files()? {
                report.tests.extend(read_xml(&xml));
            }
        }
        Ok(())
    }
}

/// Reads each `testcase` element. Any other XML gives nothing.
fn read_xml(xml: &str) -> Vec<(TestId, Status)> {
    let Ok(document) = Document::parse(xml) else {
        return Vec::new();
    };
    document
        .descendants()
        .filter(|node| node.has_tag_name("testcase"))
        .map(|test| (test_id(test), status(test)))
        .collect()
}

fn test_id(test: Node) -> TestId {
    let class = test.attribute("classname").or(test.attribute("class"));
    let full_name = test.attribute("name").unwrap_or_default();
    // Parameters follow the name, as in `halves(int)[2]`.
    let (name, case) = match full_name.find(['(', '[']) {
        Some(at) if at > 0 => full_name.split_at(at),
        _ => (full_name, ""),
    };
    let case = case.trim_start_matches("()");
    TestId::new(class.unwrap_or_default(), name, name, case)
}

fn status(test: Node) -> Status {
    if has_child(test, "failure") || has_child(test, "error") {
        Status::Failed
    } else if has_child(test, "skipped") {
        Status::Skipped
    } else {
        Status::Passed
    }
}

fn has_child(node: Node, tag: &str) -> bool {
    node.children().any(|child| child.has_tag_name(tag))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runner::results::spelled;

    #[test]
    fn junit_gives_each_case_and_other_xml_nothing() {
        let xml = r#"<testsuites><testsuite><testcase classname="a.T" name="adds()"/>
            <testcase classname="a.T" name="halves(int)[2]"><failure/></testcase>
            <testcase classname="a.T" name="later"><skipped/></testcase></testsuite></testsuites>"#;
        assert_eq!(
            spelled(read_xml(xml)),
            [
                "a.T::adds Passed",
                "a.T::halves(int)[2] Failed",
                "a.T::later Skipped"
            ]
        );
        assert!(read_xml("<project/>").is_empty() && read_xml("<testcase").is_empty());
    }
}
