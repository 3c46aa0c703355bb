//! The option `--report`, which `gate` and `check` share.

use std::path::{Path, PathBuf};

use clap::Args;

use crate::error::{Context, Error, Result};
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
    if path.starts_with('~') {
        return Err("the shell leaves ~ alone after a colon, so write $HOME");
    }
    if path.is_empty() || path == "-" {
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

    /// Fails if a report would overwrite another, or anything but a plain file. A link may be the
    /// judged branch's own, and lead anywhere.
    pub fn check(&self, folder: &Path) -> Result<()> {
        for (index, ReportFile { path, .. }) in self.reports.iter().enumerate() {
            let name = path.display();
            if folder
                .join(path)
                .symlink_metadata()
                .is_ok_and(|data| !data.is_file())
            {
                return Err(
                    Error::input(format!("the report {name} would not be a plain file"))
                        .hint("name a file that is no link, folder or device"),
                );
            }
            if self.reports[..index]
                .iter()
                .any(|earlier| earlier.path == *path)
            {
                return Err(
                    Error::input(format!("two reports would be written to {name}"))
                        .hint("give each format its own file"),
                );
            }
        }
        Ok(())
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
