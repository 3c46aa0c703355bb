//! A marked block of our lines in a file that belongs to the user.

use std::fs;
use std::path::{Path, PathBuf};

use super::edited_by_user;
use crate::error::{Context, Result};
use crate::file;

const BEGIN: &str = "# git-agent: begin";
const END: &str = "# git-agent: end";
const BOM: &str = "\u{FEFF}";

/// A file of the user's, split where our block is or would go.
pub struct BlockFile {
    path: PathBuf,
    before: String,
    /// The lines between the markers, if the file has a block.
    inside: Option<String>,
    after: String,
}

impl BlockFile {
    /// Reads the file at `path`. A missing file counts as empty.
    pub fn read(path: &Path) -> Result<Self> {
        let text = file::if_present(file::read_to_string(path))
            .context(format!("read {}", path.display()))?
            .unwrap_or_default();
        let body = text.strip_prefix(BOM).unwrap_or(&text);
        let bom = &text[..text.len() - body.len()];
        let lines: Vec<&str> = body.split_inclusive('\n').collect();
        let begin = lines.iter().position(|line| line.trim_end() == BEGIN);
        let end = lines.iter().position(|line| line.trim_end() == END);
        if let (Some(begin), Some(end)) = (begin, end)
            && begin < end
        {
            return Ok(Self {
                path: path.into(),
                before: bom.to_owned() + &lines[..begin].concat(),
                inside: Some(lines[begin + 1..end].concat()),
                after: lines[end + 1..].concat(),
            });
        }
        // A `#!` line and YAML's document marker work only at the very top.
        let top = usize::from(body.starts_with("#!") || body.starts_with("---"));
        Ok(Self {
            path: path.into(),
            before: bom.to_owned() + &lines[..top].concat(),
            inside: None,
            after: lines[top..].concat(),
        })
    }

    /// Whether the file at `path` can be read, and has our marker.
    pub fn is_at(path: &Path) -> bool {
        super::mentions(path, BEGIN)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The text around the block.
    pub fn outside(&self) -> String {
        format!("{}{}", self.before, self.after)
    }

    /// Writes `block` between the markers. A block that the user has added to stays as it is.
    pub fn insert(&self, block: &str) -> Result<()> {
        if self.first_addition(block).is_some() {
            return Ok(());
        }
        let mut text = self.before.clone();
        if !text.trim_start_matches(BOM).is_empty() && !text.ends_with('\n') {
            text.push('\n');
        }
        self.write(&format!("{text}{BEGIN}\n{block}{END}\n{}", self.after))
    }

    /// The file's text without `block` and its markers, but with the lines that the user put
    /// between them. Fails if those lines are tangled with ours.
    pub fn without(&self, block: &str) -> Result<String> {
        let Some(addition) = self.first_addition(block) else {
            return Ok(self.outside());
        };
        let inside = self.inside.as_deref().unwrap_or_default();
        match inside.split_once(block) {
            // In YAML, an indented line below ours needs ours as its parent.
            Some((above, below)) if !below.trim_start_matches('\n').starts_with([' ', '\t']) => {
                Ok(format!("{}{above}{below}{}", self.before, self.after))
            }
            _ => Err(edited_by_user(&self.path, addition)),
        }
    }

    /// Gives the file this text. If that is empty, the file is removed.
    pub fn write(&self, text: &str) -> Result<()> {
        // Removing a symlink would leave our block in the file that it leads to.
        let written = if text.is_empty() && !self.path.is_symlink() {
            fs::remove_file(&self.path)
        } else {
            file::rewrite(&self.path, text.as_bytes())
        };
        written.context(format!("write {}", self.path.display()))
    }

    /// The first line between the markers that is not one of `block`'s.
    fn first_addition(&self, block: &str) -> Option<&str> {
        let mut lines = self.inside.as_deref()?.lines();
        lines.find(|line| !line.trim().is_empty() && !block.lines().any(|own| own == *line))
    }
}
