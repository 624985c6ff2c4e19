//! JSON kept as it was written, so that large numbers and key order survive.

use std::fmt;
use std::ops::Range;

use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

/// Conversions recurse, and protobuf readers give up near this depth too.
const MAX_DEPTH: u32 = 64;

/// Valid JSON on one line (it travels in server-sent events), nested at most [`MAX_DEPTH`] deep.
#[derive(Clone, Debug, Serialize)]
pub struct Json(Box<RawValue>);

impl Json {
    pub fn parse(text: String) -> serde_json::Result<Self> {
        Self::checked(RawValue::from_string(text)?)
    }

    fn checked(raw: Box<RawValue>) -> serde_json::Result<Self> {
        // A raw value is only skimmed. This pass also refuses lone surrogates and numbers out of range.
        Nesting(MAX_DEPTH).deserialize(&mut serde_json::Deserializer::from_str(raw.get()))?;
        if raw.get().contains('\n') || raw.get().contains('\r') {
            return RawValue::from_string(raw.get().replace(['\n', '\r'], " ")).map(Self);
        }
        Ok(Self(raw))
    }

    pub fn of(value: &impl Serialize) -> serde_json::Result<Self> {
        Self::checked(serde_json::value::to_raw_value(value)?)
    }

    /// An object that holds this value under `key`. It is for output, so it may be one level too deep.
    pub fn wrapped(&self, key: &str) -> Self {
        let object = std::collections::BTreeMap::from([(key, self)]);
        Self(serde_json::value::to_raw_value(&object).expect("valid JSON"))
    }

    pub fn as_str(&self) -> &str {
        self.0.get()
    }

    pub fn is_object(&self) -> bool {
        self.as_str().starts_with('{')
    }

    pub fn to_value(&self) -> Value {
        serde_json::from_str(self.as_str()).expect("checked when made")
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::checked(Box::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}

/// About what `json` would take as a [`Value`]. That can be a hundred times its text, so too many values are refused.
pub fn size_as_value(json: &str) -> Result<usize, String> {
    const MAX_VALUES: usize = 500_000;
    let values = outside_strings(json).filter(|(_, byte)| matches!(byte, b',' | b'[' | b'{')).count();
    match values {
        ..=MAX_VALUES => Ok(2 * json.len() + 256 * values),
        _ => Err(format!("it has more than {MAX_VALUES} JSON values")),
    }
}

/// The places of the integers that a [`Value`] would round, as they need more than 64 bits.
pub fn wide_integers(json: &str) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0;
    outside_strings(json).filter_map(move |(start, byte)| {
        if start < end || !matches!(byte, b'-' | b'0'..=b'9') {
            return None;
        }
        let is_numeric = |byte: &u8| matches!(byte, b'0'..=b'9' | b'-' | b'+' | b'.' | b'e' | b'E');
        end = start + json[start..].bytes().take_while(is_numeric).count();
        let number = &json[start..end];
        let digits = number.strip_prefix('-').unwrap_or(number);
        let is_integer = !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
        (is_integer && number.parse::<i64>().is_err() && number.parse::<u64>().is_err()).then_some(start..end)
    })
}

/// Turns them into strings, as ProtoJSON does with large integers, so that every digit survives in a [`Value`].
pub fn quote_wide_integers(json: &str) -> String {
    let (mut quoted, mut done) = (String::with_capacity(json.len()), 0);
    for Range { start, end } in wide_integers(json) {
        quoted.extend([&json[done..start], "\"", &json[start..end], "\""]);
        done = end;
    }
    quoted + &json[done..]
}

fn outside_strings(json: &str) -> impl Iterator<Item = (usize, u8)> {
    let (mut in_string, mut escaped) = (false, false);
    json.bytes().enumerate().filter(move |&(_, byte)| {
        in_string ^= byte == b'"' && !escaped;
        escaped = byte == b'\\' && !escaped;
        !in_string
    })
}

/// Walks a value, with this many levels left.
#[derive(Clone, Copy)]
struct Nesting(u32);

impl Nesting {
    fn deeper<E: de::Error>(self) -> Result<Self, E> {
        self.0.checked_sub(1).map(Self).ok_or_else(|| E::custom(format!("nested more than {MAX_DEPTH} deep")))
    }
}

impl<'de> DeserializeSeed<'de> for Nesting {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! accept {
    ($($visit:ident($($scalar:ty)?)),*) => {
        $(fn $visit<E>(self $(, _: $scalar)?) -> Result<(), E> {
            Ok(())
        })*
    };
}

impl<'de> Visitor<'de> for Nesting {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("JSON")
    }

    accept!(visit_unit(), visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str));

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let inner = self.deeper()?;
        while items.next_element_seed(inner)?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        let inner = self.deeper()?;
        while entries.next_entry_seed(inner, inner)?.is_some() {}
        Ok(())
    }
}
