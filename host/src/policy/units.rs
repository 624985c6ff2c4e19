//! Sizes and lengths of time, as people write them.

use std::fmt;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};

/// Bytes, written `"256MiB"`, `"256 MB"` or as a plain number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(try_from = "toml::Value")]
#[schemars(with = "serde_json::Value", extend("type" = ["string", "integer"]))]
pub struct Size(pub usize);

impl Size {
    pub const fn mib(count: usize) -> Self {
        Self(count << 20)
    }
}

impl TryFrom<toml::Value> for Size {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        let bytes = match &value {
            toml::Value::Integer(bytes) => usize::try_from(*bytes).ok(),
            toml::Value::String(text) => {
                text.trim().parse().ok().and_then(|bytesize::ByteSize(size)| size.try_into().ok())
            }
            _ => None,
        };
        bytes.map(Self).ok_or_else(|| format!("{value} is not a size; write it like \"256MiB\""))
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&bytesize::ByteSize(self.0 as u64).display().iec().to_string().replace(".0 ", " "))
    }
}

impl Serialize for Size {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        self.0.serialize(output)
    }
}

/// Written `"500ms"`, `"15m"` or `"30 days"`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(try_from = "toml::Value")]
#[schemars(with = "String")]
pub struct Span(pub Duration);

impl Span {
    pub const fn minutes(count: u64) -> Self {
        Self(Duration::from_mins(count))
    }

    pub const fn days(count: u64) -> Self {
        Self(Duration::from_hours(24 * count))
    }
}

impl TryFrom<toml::Value> for Span {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        let text = value.as_str().unwrap_or_default().trim();
        // humantime reads "15M" as months, which nobody who sets a timeout means.
        if text.split(|c: char| !c.is_alphabetic()).any(|unit| unit == "M") {
            return Err(format!("{value} could be minutes or months; write \"m\" or \"months\""));
        }
        match humantime::parse_duration(&text.to_lowercase()).map(Self) {
            Ok(span) if !span.0.is_zero() && span <= Self::days(36_500) => Ok(span),
            Ok(_) => Err(format!("{value} must be more than zero and at most 100 years")),
            Err(_) => Err(format!("{value} is not a length of time; write it like \"30s\", \"15m\" or \"7d\"")),
        }
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        humantime::format_duration(self.0).fmt(f)
    }
}

impl Serialize for Span {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        output.collect_str(self)
    }
}
