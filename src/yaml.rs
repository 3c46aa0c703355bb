//! The only user of the YAML library, so that replacing it touches one file.

use std::cell::Cell;

use serde::de::{self, DeserializeOwned, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde::{Deserializer, Serialize};

use crate::error::{Context, Result};

/// The parser's time grows with the square of the nesting.
const MAX_DEPTH: usize = 10_000;

/// The error is a sentence for the user, with the line where the parser knows it.
pub fn parse<T: DeserializeOwned>(bytes: &[u8], limit: usize) -> Result<T, String> {
    if bytes.len() > limit {
        return Err(format!(
            "it has {} bytes, and the limit is {limit}",
            bytes.len()
        ));
    }
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    if malformed {
        return Err("it is not UTF-8 text".into());
    }
    let mut depth = 0usize;
    for byte in text.bytes() {
        depth = (depth + usize::from(b"[{".contains(&byte)))
            .saturating_sub(usize::from(b"]}".contains(&byte)));
        if depth > MAX_DEPTH {
            return Err("its brackets are nested too deeply".into());
        }
    }
    if text.contains('&') && text.contains('*') {
        // A dry run finds a bomb before it takes any memory. Other errors are the real run's to tell.
        let left = Cell::new(Some(limit * 2));
        let _ = Weigh(&left).deserialize(serde_yaml::Deserializer::from_str(&text));
        left.get()
            .ok_or("its aliases expand beyond the size limit")?;
    }
    serde_yaml::from_str(&text)
        .map_err(|error| format!("{error}{}", unseen_cause(&text).unwrap_or_default()))
}

/// What pasting and editors bring in, and the parser's message does not name.
fn unseen_cause(text: &str) -> Option<String> {
    (1..).zip(text.lines()).find_map(|(number, line)| {
        let cause = match line {
            _ if line.starts_with("```") => "is a Markdown fence",
            _ if line.trim_start_matches(' ').starts_with('\t') => "is indented with a tab",
            _ if line.contains('\u{A0}') => "has a no-break space",
            _ => return None,
        };
        Some(format!(" (line {number} {cause})"))
    })
}

/// Writes a record that may leave this machine, without secrets or local folders.
pub fn write<T: Serialize + DeserializeOwned>(record: &T) -> Result<String> {
    write_unscrubbed(&crate::secrets::clean_record(record)?)
}

/// Writes a value as it is, for a file or a command that stays on this machine.
pub fn write_unscrubbed(value: &impl Serialize) -> Result<String> {
    serde_yaml::to_string(value).context("write YAML")
}

/// Spends a budget of bytes on everything that a document expands to, and keeps none of it.
#[derive(Clone, Copy)]
struct Weigh<'a>(&'a Cell<Option<usize>>);

impl Weigh<'_> {
    fn spend<E: de::Error>(self, bytes: usize) -> Result<(), E> {
        self.0
            .set(self.0.get().and_then(|left| left.checked_sub(bytes)));
        self.0.get().map(drop).ok_or_else(|| E::custom("too large"))
    }
}

impl<'de> DeserializeSeed<'de> for Weigh<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        self.spend(1)?;
        deserializer.deserialize_any(self)
    }
}

macro_rules! weightless {
    ($($method:ident: $kind:ty),*) => { $(fn $method<E>(self, _: $kind) -> Result<(), E> { Ok(()) })* };
}

impl<'de> Visitor<'de> for Weigh<'_> {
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

    /// A tagged value.
    fn visit_enum<A: de::EnumAccess<'de>>(self, tagged: A) -> Result<(), A::Error> {
        de::VariantAccess::newtype_variant_seed(tagged.variant_seed(self)?.1, self)
    }
}
