//! Reads YAML that anyone may have written, within limits, and writes records.

use std::cell::Cell;

use serde::de::{self, DeserializeOwned, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde::{Deserializer, Serialize};

use crate::error::{Context, Result};

/// How deep brackets may nest. The parser's time grows with the square of the depth.
const MAX_DEPTH: usize = 10_000;

/// Reads a document of at most `limit` bytes. The error is a sentence for the user, with the line
/// where the parser knows it.
pub fn parse<T: DeserializeOwned>(bytes: &[u8], limit: usize) -> Result<T, String> {
    if bytes.len() > limit {
        return Err(format!(
            "it has {} bytes, and the limit is {limit}",
            bytes.len()
        ));
    }
    // This is the call behind `text::decode`. A damaged command or path must be refused here, though.
    let (text, _encoding, had_errors) = encoding_rs::UTF_8.decode(bytes);
    if had_errors {
        return Err("it is not UTF-8 text".into());
    }
    if nests_too_deeply(&text) {
        return Err("its brackets are nested too deeply".into());
    }
    if expands_beyond(&text, limit * 2) {
        return Err("its aliases expand beyond the size limit".into());
    }
    serde_yaml::from_str(&text).map_err(|error| match unseen_cause(&text) {
        Some(cause) => format!("{error} ({cause})"),
        None => error.to_string(),
    })
}

fn nests_too_deeply(text: &str) -> bool {
    let mut depth: usize = 0;
    for byte in text.bytes() {
        match byte {
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth > MAX_DEPTH {
            return true;
        }
    }
    false
}

/// Whether a document's aliases make it larger than `budget` bytes. Finding out takes no memory.
fn expands_beyond(text: &str, budget: usize) -> bool {
    // An alias is written `*name`, and needs an anchor `&name`.
    if !text.contains('&') || !text.contains('*') {
        return false;
    }
    let left = Cell::new(Some(budget));
    // Any other error is for the real parse to report.
    let _ = SizeBudget(&left).deserialize(serde_yaml::Deserializer::from_str(text));
    left.get().is_none()
}

/// Names what pasting and editors bring in, which the parser's message does not.
fn unseen_cause(text: &str) -> Option<String> {
    for (number, line) in (1..).zip(text.lines()) {
        if line.starts_with("```") {
            return Some(format!("line {number} is a Markdown fence"));
        }
        if line.trim_start_matches(' ').starts_with('\t') {
            return Some(format!("line {number} is indented with a tab"));
        }
        if line.contains('\u{A0}') {
            return Some(format!("line {number} has a no-break space"));
        }
    }
    None
}

/// Writes a record that may leave this machine, without secrets or local folders.
pub fn write<T: Serialize + DeserializeOwned>(record: &T) -> Result<String> {
    write_unscrubbed(&crate::secrets::clean_record(record)?)
}

/// Writes a value as it is, for a file or a command that stays on this machine.
pub fn write_unscrubbed(value: &impl Serialize) -> Result<String> {
    serde_yaml::to_string(value).context("write YAML")
}

/// A visitor that spends bytes on everything that a document expands to, and keeps none of it. The
/// cell holds the bytes that are left, or `None` once they have run out.
#[derive(Clone, Copy)]
struct SizeBudget<'a>(&'a Cell<Option<usize>>);

impl SizeBudget<'_> {
    /// Fails once the budget has run out, which stops the parser.
    fn spend<E: de::Error>(self, bytes: usize) -> Result<(), E> {
        let left = self.0.get().and_then(|left| left.checked_sub(bytes));
        self.0.set(left);
        match left {
            Some(_) => Ok(()),
            None => Err(E::custom("too large")),
        }
    }
}

impl<'de> DeserializeSeed<'de> for SizeBudget<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        // Every value costs something, so that a bomb of empty lists is caught too.
        self.spend(1)?;
        deserializer.deserialize_any(self)
    }
}

/// Defines the visitor's methods for values that cost nothing more.
macro_rules! weightless {
    ($($method:ident: $kind:ty),*) => { $(fn $method<E>(self, _: $kind) -> Result<(), E> { Ok(()) })* };
}

impl<'de> Visitor<'de> for SizeBudget<'_> {
    type Value = ();

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("any value")
    }

    weightless!(visit_bool: bool, visit_i64: i64, visit_i128: i128, visit_u64: u64, visit_u128: u128, visit_f64: f64);

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<(), E> {
        self.spend(text.len())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while items.next_element_seed(self)?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        while entries.next_entry_seed(self, self)?.is_some() {}
        Ok(())
    }

    /// Visits a value with a tag, such as `!name value`, which serde presents as an enum.
    fn visit_enum<A: de::EnumAccess<'de>>(self, tagged: A) -> Result<(), A::Error> {
        let ((), value) = tagged.variant_seed(self)?;
        de::VariantAccess::newtype_variant_seed(value, self)
    }
}
