//! Admits what a person typed: a request, a note, an answer or a command.

use crate::error::{Error, Result};
use crate::secrets;

/// Far above a pasted bug report.
pub const MAX_REQUEST_BYTES: usize = 64 << 10;

/// Fails for a text that is empty or too long. Any secret in it is remembered, so that it is known
/// wherever it turns up later, with or without its name.
pub fn admit(what: &str, text: &str) -> Result<()> {
    let length = text.trim().len();
    if length == 0 {
        return Err(
            Error::input(format!("the {what} is empty")).hint(format!("give the {what} in quotes"))
        );
    }
    if length > MAX_REQUEST_BYTES {
        return Err(Error::input(format!(
            "the {what} has {length} bytes, and the limit is {MAX_REQUEST_BYTES}"
        ))
        .hint("commit the details as a file, and refer to it"));
    }
    secrets::learn_from_prose(text);
    Ok(())
}
