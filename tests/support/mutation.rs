//! Spoils valid input at random. `FUZZ_SEED` sets how, and `FUZZ_TIMES` multiplies the number of cases.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::{Value, json, setting};

const WORDS: &[&str] = &[
    "",
    " ",
    "-1",
    "0",
    "1e999",
    "18446744073709551615",
    "9223372036854775807",
    "2147483648",
    "0.5",
    "true",
    "null",
    "*",
    "..",
    "/",
    "%",
    "%00",
    "%2e",
    "\\",
    "\0",
    "\r\n",
    "\u{feff}",
    "é",
    "ß",
    "İ",
    "😀",
    "\"",
    "'",
    "[",
    "]",
    "{",
    "}",
    "{{",
    "=",
    ":",
    "@",
    "#",
    "?",
    "\\ud800",
    "99999999999999999999d",
    "16EiB",
    "9999-12-31T23:59:60Z",
    "[::1]",
    "http://",
];

pub struct Mutator(StdRng);

impl Mutator {
    /// With the numbers of its cases.
    pub fn new(cases: u64) -> (Self, std::ops::Range<u64>) {
        (Self(StdRng::seed_from_u64(setting("FUZZ_SEED", 1))), 0..cases * setting("FUZZ_TIMES", 1))
    }

    pub fn pick<'a, T>(&mut self, choices: &'a [T]) -> &'a T {
        choices.choose(&mut self.0).unwrap()
    }

    pub fn bytes(&mut self, valid: &[u8]) -> Vec<u8> {
        let mut bytes = valid.to_vec();
        let start = self.0.random_range(0..=bytes.len());
        let end = bytes.len().min(start + self.pick(&[0, 1, 1, 2, 5, 30]));
        let instead = match self.0.random_range(0..5) {
            0 => vec![self.0.random()],
            1 => bytes[start..end].repeat(*self.pick(&[0, 2, 200])),
            _ => self.pick(WORDS).as_bytes().to_vec(),
        };
        bytes.splice(start..end, instead);
        bytes
    }

    pub fn text(&mut self, valid: &str) -> String {
        String::from_utf8_lossy(&self.bytes(valid.as_bytes())).into()
    }

    /// Changes one value somewhere inside, and keeps the whole well-formed.
    pub fn json(&mut self, valid: &Value) -> Value {
        let (mut spoilt, mut places) = (valid.clone(), Vec::new());
        list_places(valid, String::new(), &mut places);
        let elsewhere = valid.pointer(self.pick(&places).as_str()).unwrap().clone();
        let (word, value) = (self.pick(WORDS), spoilt.pointer_mut(self.pick(&places).as_str()).unwrap());
        *value = match (self.0.random_range(0..6), value.take()) {
            (0 | 1, Value::String(text)) => self.text(&text).into(),
            (0 | 1, Value::Number(_)) => {
                self.pick(&[json!(0), json!(-1), json!(u32::MAX), json!(i64::MAX), json!(u64::MAX)]).clone()
            }
            (0, Value::Array(items)) => [&items[..], &items].concat().into(),
            (1, Value::Array(_)) => json!([]),
            (0 | 1, Value::Object(fields)) => fields.into_iter().filter(|_| self.0.random_bool(0.7)).collect(),
            (2, _) => elsewhere,
            (3, old) => json!([old]),
            _ => serde_json::from_str(word).unwrap_or(json!(word)),
        };
        spoilt
    }
}

fn list_places(value: &Value, here: String, places: &mut Vec<String>) {
    let items = super::items(value).iter().enumerate().map(|(index, item)| (index.to_string(), item));
    let fields =
        value.as_object().into_iter().flatten().map(|(key, field)| (key.replace('~', "~0").replace('/', "~1"), field));
    items.chain(fields).for_each(|(step, inner)| list_places(inner, format!("{here}/{step}"), places));
    places.push(here);
}
