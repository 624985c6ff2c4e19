//! The forms that ProtoJSON accepts beyond plain JSON: null for unset, numbers as strings, enums as numbers.

use std::fmt;
use std::marker::PhantomData;
use std::sync::LazyLock;

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurposeConfig, Simd};
use bytes::Bytes;
use serde::de::{self, Deserializer, SeqAccess, Visitor};
use serde::{Deserialize, Serialize, Serializer};

use super::{Error, ErrorKind, Json, Result};

/// A list item costs far more in memory than on the wire, so the size of a request does not bound it.
pub const MAX_LIST: usize = 10_000;

/// Parses a request's parameters. An error names the field at fault.
pub fn parse<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T> {
    let fault = match serde_json::from_str(json) {
        Ok(parsed) if json.trim_start().starts_with('{') => return Ok(parsed),
        Ok(_) => return Err(Error::invalid("params", "must be an object")),
        Err(fault) => fault,
    };
    if let Err(syntax) = serde_json::from_str::<de::IgnoredAny>(json) {
        return Err(ErrorKind::Parse.error(format!("invalid JSON: {syntax}")));
    }
    // Tracking the path slows parsing, so only a request that has failed pays for it.
    let traced = serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_str(json));
    let path = traced.err().map(|traced| traced.path().to_string()).filter(|path| path != ".");
    let problem = fault.to_string();
    let problem = problem.rsplit_once(" at line ").map_or(problem.as_str(), |(problem, _)| problem);
    Err(match problem.strip_prefix("missing field `").map(|name| name.trim_end_matches('`')) {
        Some(name) => Error::invalid(path.map_or_else(|| name.into(), |path| format!("{path}.{name}")), "is required"),
        None => Error::invalid(path.unwrap_or_else(|| "params".into()), problem),
    })
}

pub fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(input: D) -> Result<T, D::Error> {
    Ok(Option::deserialize(input)?.unwrap_or_default())
}

/// Tells `"data": null`, which is a value, from no `data` at all.
pub fn present<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Json>, D::Error> {
    Json::deserialize(input).map(Some)
}

pub fn list<'de, D: Deserializer<'de>, T: Deserialize<'de>>(input: D) -> Result<Vec<T>, D::Error> {
    struct Bounded<T>(PhantomData<T>);

    impl<'de, T: Deserialize<'de>> Visitor<'de> for Bounded<T> {
        type Value = Vec<T>;

        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str("a list")
        }

        fn visit_unit<E>(self) -> Result<Vec<T>, E> {
            Ok(Vec::new())
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut input: A) -> Result<Vec<T>, A::Error> {
            let mut items = Vec::new();
            while let Some(item) = input.next_element()? {
                if items.len() == MAX_LIST {
                    return Err(de::Error::custom(format!("has more than {MAX_LIST} items")));
                }
                items.push(item);
            }
            Ok(items)
        }
    }

    input.deserialize_any(Bounded(PhantomData))
}

/// A scalar of any type as text, since query strings and ProtoJSON both may quote it.
struct Scalar(Option<String>);

impl<'de> Deserialize<'de> for Scalar {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        struct AsText;

        macro_rules! as_text {
            ($($visit:ident($scalar:ty)),*) => {
                $(fn $visit<E>(self, value: $scalar) -> Result<Scalar, E> {
                    Ok(Scalar(Some(value.to_string()).filter(|text| !text.is_empty())))
                })*
            };
        }

        impl Visitor<'_> for AsText {
            type Value = Scalar;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a string, a number or a boolean")
            }

            as_text!(visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str));

            fn visit_unit<E>(self) -> Result<Scalar, E> {
                Ok(Scalar(None))
            }
        }

        input.deserialize_any(AsText)
    }
}

pub fn int<'de, D: Deserializer<'de>>(input: D) -> Result<Option<i32>, D::Error> {
    let parse = |text: String| text.parse().map_err(|_| de::Error::custom(format!("{text:?} is not a 32-bit integer")));
    Scalar::deserialize(input)?.0.map(parse).transpose()
}

pub fn flag<'de, D: Deserializer<'de>>(input: D) -> Result<bool, D::Error> {
    let Some(text) = Scalar::deserialize(input)?.0 else { return Ok(false) };
    text.to_ascii_lowercase().parse().map_err(|_| de::Error::custom(format!("{text:?} is not true or false")))
}

/// The number of an enum value, given by name or by number. `names` are in the proto's order.
pub fn enum_number<'de, D: Deserializer<'de>>(input: D, names: &[&str]) -> Result<usize, D::Error> {
    let Some(text) = Scalar::deserialize(input)?.0 else { return Ok(0) };
    let number = names.iter().position(|name| *name == text).or_else(|| text.parse().ok());
    let unknown = || de::Error::custom(format!("{text:?} is not one of {}", names[1..].join(", ")));
    number.filter(|number| *number < names.len()).ok_or_else(unknown)
}

/// Bytes, written in standard base64 and read in either alphabet, with or without padding.
#[derive(Clone)]
pub struct Base64(pub Bytes);

const ANY_PADDING: GeneralPurposeConfig =
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent);
static STANDARD: LazyLock<Simd> = LazyLock::new(|| Simd::standard(ANY_PADDING));
static URL_SAFE: LazyLock<Simd> = LazyLock::new(|| Simd::url_safe(ANY_PADDING));

pub(super) fn to_base64(bytes: &[u8]) -> String {
    STANDARD.encode(bytes)
}

impl Serialize for Base64 {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        match super::document::set_aside(&self.0) {
            Some(marker) => output.serialize_str(&marker),
            None => output.collect_str(&base64::display::Base64Display::new(&self.0, &*STANDARD)),
        }
    }
}

impl<'de> Deserialize<'de> for Base64 {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        struct Decode;

        impl Visitor<'_> for Decode {
            type Value = Base64;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("base64 text")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Base64, E> {
                let bytes = STANDARD.decode(text).or_else(|fault| URL_SAFE.decode(text).map_err(|_| fault));
                bytes.map(|bytes| Base64(bytes.into())).map_err(|fault| E::custom(format!("not base64: {fault}")))
            }
        }

        input.deserialize_str(Decode)
    }
}
