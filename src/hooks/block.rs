//! A marked block of lines in a file that belongs to the user.

use std::fs;
use std::path::Path;

use crate::error::{Context, Result};

const BEGIN: &str = "# git-agent: begin\n";
const END: &str = "# git-agent: end\n";

/// The file without the block. A missing file is empty.
pub fn rest(path: &Path) -> Result<String> {
    let text = if path.exists() {
        fs::read_to_string(path).context(format!("read {}", path.display()))?
    } else {
        String::new()
    };
    let parts = text
        .split_once(BEGIN)
        .and_then(|(before, inside)| Some([before, inside.split_once(END)?.1].concat()));
    Ok(parts.unwrap_or(text))
}

/// Puts the block at the top, below any `#!` line or YAML document marker.
pub fn insert(path: &Path, block: &str) -> Result<()> {
    let rest = rest(path)?;
    let keeps_first = rest.starts_with("#!") || rest.starts_with("---");
    let (first, others) = rest.split_at(
        rest.find('\n')
            .filter(|_| keeps_first)
            .map_or(0, |end| end + 1),
    );
    let write = |()| fs::write(path, [first, BEGIN, block, END, others].concat());
    fs::create_dir_all(path.parent().unwrap_or(path))
        .and_then(write)
        .context(format!("write {}", path.display()))
}

/// Returns whether there was a block. A file that held nothing else goes with it.
pub fn remove(path: &Path) -> Result<bool> {
    if !fs::read_to_string(path).is_ok_and(|text| text.contains(BEGIN)) {
        return Ok(false);
    }
    let rest = rest(path)?;
    let done = if rest.is_empty() {
        fs::remove_file(path)
    } else {
        fs::write(path, rest)
    };
    done.context(format!("write {}", path.display()))
        .map(|()| true)
}
