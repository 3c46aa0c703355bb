//! A verdict as a file that a CI host shows: SARIF, GitLab's Code Quality, or Markdown.

mod remarks;

use std::collections::BTreeSet;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::markdown::escape;
use super::verdict::{blocker_message, fix, notices};
use crate::gate::Verdict;
use crate::secrets;
use crate::text::url_encoded;
use remarks::Remark;

/// The kinds of file that `--report` writes.
#[derive(Clone, Copy, Debug)]
pub enum ReportFormat {
    Sarif,
    CodeQuality,
    Markdown,
}

/// Writes the verdict in `format`. The file leaves the machine, so it is scrubbed.
pub fn export(verdict: &Verdict, format: ReportFormat) -> String {
    let mut value = match format {
        ReportFormat::Sarif => sarif(&remarks::of(verdict)),
        ReportFormat::CodeQuality => code_quality(&remarks::of(verdict)),
        ReportFormat::Markdown => return markdown(verdict),
    };
    secrets::scrub_json(&mut value);
    format!("{value:#}\n")
}

fn sarif(remarks: &[Remark]) -> Value {
    let rules: BTreeSet<_> = remarks.iter().map(|remark| &remark.rule).collect();
    let rules: Vec<_> = rules.into_iter().map(|id| json!({"id": id})).collect();
    let results: Vec<_> = remarks.iter().map(sarif_result).collect();
    let version = env!("CARGO_PKG_VERSION");
    json!({
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": "git-agent", "version": version, "rules": rules}},
            "results": results,
        }],
    })
}

fn sarif_result(remark: &Remark) -> Value {
    // To SARIF, square brackets make a link.
    let text = remark
        .message
        .replace('\\', "\\\\")
        .replace('[', "\\[")
        .replace(']', "\\]");
    json!({
        "ruleId": remark.rule,
        "level": if remark.blocks { "error" } else { "warning" },
        "message": {"text": text},
        "locations": [{
            "physicalLocation": {
                "artifactLocation": {"uri": relative_uri(&remark.path)},
                "region": {"startLine": remark.line},
            },
        }],
    })
}

fn relative_uri(path: &str) -> String {
    let parts: Vec<_> = path.split('/').map(url_encoded).collect();
    parts.join("/")
}

fn code_quality(remarks: &[Remark]) -> Value {
    remarks.iter().map(code_quality_issue).collect()
}

fn code_quality_issue(remark: &Remark) -> Value {
    let Remark {
        rule, path, line, ..
    } = remark;
    // GitLab shows only one of the issues that share a fingerprint.
    let fingerprint = Sha256::digest(format!("{rule} {path}:{line} {}", remark.message));
    json!({
        "check_name": rule,
        "description": remark.message,
        "severity": if remark.blocks { "blocker" } else { "minor" },
        "fingerprint": format!("{fingerprint:.32x}"),
        "location": {"path": path, "lines": {"begin": line}},
    })
}

fn markdown(verdict: &Verdict) -> String {
    let mut text = format!("## git-agent: {}\n", super::verdict::headline(verdict));
    if !verdict.allowed() {
        text += "\n";
    }
    for blocker in verdict.blockers() {
        let message = escape(&blocker_message(blocker));
        let fix = escape(&fix(blocker, verdict.invocation()));
        text += &format!("- {message}\n  - fix: {fix}\n");
    }
    let notes = notices(verdict);
    if !notes.is_empty() {
        text += "\n**Notes**\n\n";
    }
    for note in notes {
        text += &format!("- {}\n", escape(&note));
    }
    text
}
