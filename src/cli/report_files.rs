//! The option `--report`, which `gate` and `check` share.

use std::path::{Path, PathBuf};

use clap::Args;

use crate::error::{Context, Result};
use crate::file;
use crate::gate::Verdict;
use crate::report::{ReportFormat, export};

/// The files into which a verdict is also written.
#[derive(Args)]
pub struct ReportFiles {
    /// Also write the verdict to FILE, as sarif, gitlab (Code Quality) or markdown; may be repeated
    #[arg(long = "report", value_name = "FORMAT:FILE", value_parser = parse)]
    reports: Vec<ReportFile>,
}

#[derive(Clone)]
struct ReportFile {
    format: ReportFormat,
    path: PathBuf,
}

fn parse(value: &str) -> Result<ReportFile, &'static str> {
    let (format, path) = value.split_once(':').unwrap_or((value, ""));
    let format = match format.to_lowercase().as_str() {
        "sarif" => ReportFormat::Sarif,
        "gitlab" => ReportFormat::CodeQuality,
        "markdown" => ReportFormat::Markdown,
        _ => return Err("start it with sarif:, gitlab: or markdown:"),
    };
    if path.is_empty() {
        return Err("name the file after a colon, as in sarif:git-agent.sarif");
    }
    Ok(ReportFile {
        format,
        path: path.into(),
    })
}

impl ReportFiles {
    pub fn is_empty(&self) -> bool {
        self.reports.is_empty()
    }

    /// Writes each file. A relative path starts at `folder`.
    pub fn write(&self, folder: &Path, verdict: &Verdict) -> Result<()> {
        for report in &self.reports {
            let text = export(verdict, report.format);
            file::rewrite(&folder.join(&report.path), text.as_bytes())
                .context(format!("write the report {}", report.path.display()))?;
        }
        Ok(())
    }
}
