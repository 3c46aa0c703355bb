//! Saves an object's id as text, for a field with `#[serde(with = "saved_id")]`.

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serializer};

use super::Oid;

pub fn serialize<S: Serializer>(id: &Oid, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(id)
}

pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Oid, D::Error> {
    let text = String::deserialize(deserializer)?;
    super::id(&text).ok_or_else(|| D::Error::custom("not the id of an object"))
}
