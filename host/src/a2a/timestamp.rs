use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// Milliseconds since 1970, written in RFC 3339 with a `Z`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Timestamp(pub i64);

impl Timestamp {
    pub fn now() -> Self {
        Self(jiff::Timestamp::now().as_millisecond())
    }

    pub fn plus(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(duration.as_millis().try_into().unwrap_or(i64::MAX)))
    }

    pub fn minus(self, duration: Duration) -> Self {
        Self(self.0.saturating_sub(duration.as_millis().try_into().unwrap_or(i64::MAX)))
    }

    /// How long it is until then; zero if it has passed.
    pub fn ahead(self) -> Duration {
        Duration::from_millis(self.0.saturating_sub(Self::now().0).try_into().unwrap_or(0))
    }

    /// Rounds up, so that "at or after" still means the same.
    pub fn from_parts(seconds: i64, nanos: i32) -> Self {
        Self(seconds.saturating_mul(1000).saturating_add((i64::from(nanos) + 999_999).div_euclid(1_000_000)))
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.3}", jiff::Timestamp::from_millisecond(self.0).unwrap_or(jiff::Timestamp::MAX))
    }
}

impl FromStr for Timestamp {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let unreadable = |_| format!("{text:?} is not a time like 2026-01-31T12:00:00Z");
        let time: jiff::Timestamp = text.parse().map_err(unreadable)?;
        Ok(Self::from_parts(time.as_second(), time.subsec_nanosecond()))
    }
}

impl Serialize for Timestamp {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        output.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Timestamp {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        String::deserialize(input)?.parse().map_err(de::Error::custom)
    }
}

const MILLIS_PER_DAY: i64 = 86_400_000;

/// Days since 1970 in UTC, written `2026-01-31`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct Day(pub i64);

impl Day {
    pub fn today() -> Self {
        Self(Timestamp::now().0.div_euclid(MILLIS_PER_DAY))
    }

    pub fn first_of_month(self) -> Self {
        Self(self.0 + 1 - i64::from(self.date().day()))
    }

    pub fn first_of_next_month(self) -> Self {
        Self(self.first_of_month().0 + i64::from(self.date().days_in_month()))
    }

    /// How long it is until this day begins.
    pub fn ahead(self) -> Duration {
        Timestamp(self.0 * MILLIS_PER_DAY).ahead()
    }

    fn date(self) -> jiff::civil::Date {
        let start = jiff::Timestamp::from_millisecond(self.0 * MILLIS_PER_DAY).unwrap_or_default();
        jiff::tz::Offset::UTC.to_datetime(start).date()
    }
}

impl fmt::Display for Day {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.date().fmt(f)
    }
}

impl FromStr for Day {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let date: jiff::civil::Date =
            text.trim().parse().map_err(|_| format!("{text:?} is not a day like 2026-01-31"))?;
        Ok(Self(date.duration_since(jiff::civil::date(1970, 1, 1)).as_hours() / 24))
    }
}

impl TryFrom<String> for Day {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl Serialize for Day {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        output.collect_str(self)
    }
}

#[test]
fn a_month_starts_on_its_first_day() {
    let day: Day = "2028-02-29".parse().unwrap();
    assert_eq!(day.first_of_month().to_string(), "2028-02-01");
    assert_eq!(day.first_of_next_month().to_string(), "2028-03-01");
}
