//! The only user of the YAML library, so that replacing it touches one file.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Context, Result};

/// Far above any real policy or record.
pub const MAX_BYTES: usize = 4 << 20;

/// The error is a sentence for the user, with the line where the parser knows it.
pub fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, String> {
    if bytes.len() > MAX_BYTES {
        return Err(format!("it has {} bytes, and the limit is {MAX_BYTES}", bytes.len()));
    }
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    if malformed {
        return Err("it is not UTF-8 text".into());
    }
    serde_yaml::from_str(&text).map_err(|error| error.to_string())
}

pub fn write(value: &impl Serialize) -> Result<String> {
    serde_yaml::to_string(value).context("write YAML")
}
