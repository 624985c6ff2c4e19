//! What a card's signature covers. The specification and the official SDKs disagree, so a card
//! carries one signature for each distinct reading, and a client accepts it if any one verifies.

use std::fmt::Write;

use serde_json::Value;

use super::card::{as_v03_sdk_reads_it, without_v03_fields};

/// The distinct payloads of an unsigned card from [`render`](super::card::render).
pub fn all(card: &Value) -> Vec<String> {
    let current = without_v03_fields(card.clone());
    // The 1.x SDKs also drop everything that is empty; section 8.4.1 does not.
    let mut payloads = vec![canonical(&without_empties(current.clone())), canonical(&current)];
    payloads.dedup();
    if card.get("url").is_some() {
        payloads.push(escape_non_ascii(&canonical(&without_empties(as_v03_sdk_reads_it(card.clone())))));
    }
    payloads
}

fn without_empties(value: Value) -> Value {
    let kept = |value: &Value| match value {
        Value::Null => false,
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(entries) => !entries.is_empty(),
        _ => true,
    };
    match value {
        Value::Array(items) => items.into_iter().map(without_empties).filter(kept).collect(),
        Value::Object(entries) => entries
            .into_iter()
            .map(|(key, value)| (key, without_empties(value)))
            .filter(|(_, value)| kept(value))
            .collect(),
        scalar => scalar,
    }
}

/// RFC 8785.
fn canonical(value: &Value) -> String {
    serde_json_canonicalizer::to_string(value).expect("a `Value` has no NaN and only string keys")
}

/// As Python's `json.dumps` does by default.
fn escape_non_ascii(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len());
    for unit in json.encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte @ ..0x7f) => escaped.push(byte.into()),
            _ => write!(escaped, "\\u{unit:04x}").expect("writing to a string"),
        }
    }
    escaped
}
