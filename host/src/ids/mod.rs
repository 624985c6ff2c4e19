//! Checked names. They appear in URLs and store keys, so only valid ones can be made.

mod caller;

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use aws_lc_rs::digest::{SHA256, digest};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;
use uuid::Uuid;

pub use caller::{Caller, Identity};

const MAX_NAME: usize = 63;

/// The name of an agent, a tenant or a secret: `[a-z0-9][a-z0-9_-]{0,62}`, after lower-casing.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Name(Arc<str>);

#[derive(Debug, thiserror::Error)]
#[error("{given:?} is not a valid name: {cause}; {suggestion:?} would do")]
pub struct InvalidName {
    given: String,
    cause: String,
    suggestion: String,
}

impl FromStr for Name {
    type Err = InvalidName;

    fn from_str(given: &str) -> Result<Self, InvalidName> {
        let allowed = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
        let cause = if let Some(bad) = given.chars().find(|&c| !allowed(c)) {
            format!("it has {bad:?}, and only a-z, 0-9, '_' and '-' are allowed")
        } else if !given.starts_with(|c: char| c.is_ascii_alphanumeric()) {
            "it must start with a letter or a digit".into()
        } else if given.len() > MAX_NAME {
            format!("it is longer than {MAX_NAME} characters")
        } else {
            return Ok(Self(given.to_ascii_lowercase().into()));
        };
        let unaccented: String = given.nfkd().filter(|c| !is_combining_mark(*c)).collect();
        let words: Vec<_> =
            unaccented.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
        let mut suggestion = if words.is_empty() { "agent".into() } else { words.join("-").to_ascii_lowercase() };
        suggestion.truncate(MAX_NAME);
        Err(InvalidName { given: given.chars().take(2 * MAX_NAME).collect(), cause, suggestion })
    }
}

impl TryFrom<String> for Name {
    type Error = InvalidName;

    fn try_from(given: String) -> Result<Self, InvalidName> {
        given.parse()
    }
}

impl Name {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// A tenant, or the operator. The operator's name is empty in the store, and `-` wherever people see it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(try_from = "String", into = "String")]
pub struct Tenant(pub Option<Name>);

impl Tenant {
    pub const OPERATOR: Self = Self(None);

    pub fn is_operator(&self) -> bool {
        self.0.is_none()
    }
    pub fn as_str(&self) -> &str {
        self.name().unwrap_or("")
    }

    pub fn name(&self) -> Option<&str> {
        self.0.as_ref().map(Name::as_str)
    }

    /// What its URLs start with.
    pub fn path(&self) -> String {
        self.name().map(|name| format!("/tenants/{name}")).unwrap_or_default()
    }
}

impl FromStr for Tenant {
    type Err = InvalidName;

    fn from_str(name: &str) -> Result<Self, InvalidName> {
        Ok(Self((!matches!(name, "" | "-")).then(|| name.parse()).transpose()?))
    }
}

impl fmt::Display for Tenant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name().unwrap_or("-"))
    }
}

/// Lets serde read and write a type as its text.
macro_rules! as_text {
    ($($type:ty),*) => {$(
        impl TryFrom<String> for $type {
            type Error = <Self as FromStr>::Err;

            fn try_from(text: String) -> Result<Self, Self::Error> {
                text.parse()
            }
        }

        impl From<$type> for String {
            fn from(value: $type) -> Self {
                value.to_string()
            }
        }
    )*};
}

as_text!(Tenant, AgentId, Digest);

/// Written `echo`, or `acme/orders` for a tenant's agent.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(with = "String")]
pub struct AgentId {
    pub tenant: Tenant,
    pub name: Name,
}

impl AgentId {
    /// Where the agent is served, below the host's base URL.
    pub fn path(&self) -> String {
        format!("{}/agents/{}", self.tenant.path(), self.name)
    }
}

impl FromStr for AgentId {
    type Err = InvalidName;

    fn from_str(text: &str) -> Result<Self, InvalidName> {
        Ok(match text.split_once('/') {
            Some((tenant, name)) => Self { tenant: Tenant(Some(tenant.parse()?)), name: name.parse()? },
            None => Self { tenant: Tenant::default(), name: text.parse()? },
        })
    }
}

impl fmt::Display for AgentId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.tenant.0 {
            Some(tenant) => write!(f, "{tenant}/{}", self.name),
            None => self.name.fmt(f),
        }
    }
}

/// Whom a task or a context belongs to. Every lookup takes one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Owner {
    pub agent: AgentId,
    pub caller: Caller,
}

/// A SHA-256 hash; of its bytes, a component's identity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(try_from = "String", into = "String")]
pub struct Digest(pub [u8; 32]);

impl FromStr for Digest {
    type Err = hex::FromHexError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        hex::FromHex::from_hex(text).map(Self)
    }
}

impl Digest {
    pub fn of(bytes: &[u8]) -> Self {
        Self(digest(&SHA256, bytes).as_ref().try_into().expect("SHA-256 has 32 bytes"))
    }

    /// Enough to tell versions apart in a log, or to serve as a tag.
    pub fn short(&self) -> String {
        hex::encode(&self.0[..12])
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

/// A version 7 UUID. Its first half grows with time and is the store's key; its second half cannot be guessed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TaskId {
    pub key: i64,
    pub secret: i64,
}

impl TaskId {
    /// The next id after the one with the key `previous`, even if the clock stepped back.
    /// Of `lanes` hosts, each makes only the keys in its own `lane`.
    pub fn after(previous: i64, now_ms: i64, (lane, lanes): (i64, i64)) -> Self {
        const VERSION: i64 = 0x7000;
        let previous = (previous >> 16 << 12) | (previous & 0xfff);
        let earliest = (previous + 1).max(now_ms << 12);
        let count = earliest + (lane - earliest).rem_euclid(lanes);
        Self { key: (count >> 12 << 16) | VERSION | (count & 0xfff), secret: new_secret() }
    }

    /// An id for the context that this task starts. It shares the key, so the store needs no index to find that
    /// task by it, and has a secret of its own.
    pub fn new_context(self) -> String {
        Self { key: self.key, secret: new_secret() }.text()
    }

    pub fn text(self) -> String {
        Uuid::from_u64_pair(self.key.cast_unsigned(), self.secret.cast_unsigned())
            .hyphenated()
            .encode_lower(&mut Uuid::encode_buffer())
            .into()
    }

    /// Only the spelling that the host gave out names a task.
    pub fn parse(text: &str) -> Option<Self> {
        let canonical = text.len() == 36 && !text.bytes().any(|byte| byte.is_ascii_uppercase());
        let (key, secret) = Uuid::try_parse(text).ok().filter(|_| canonical)?.as_u64_pair();
        Some(Self { key: key.cast_signed(), secret: secret.cast_signed() })
    }
}

impl fmt::Display for TaskId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text())
    }
}

/// A UUID's variant bits, then 62 random ones.
fn new_secret() -> i64 {
    (rand::random::<u64>() >> 2 | 1 << 63).cast_signed()
}

/// When an id from [`unique_id`] was made, in milliseconds since 1970.
pub fn time_of(id: &str) -> Option<i64> {
    let (seconds, nanos) = Uuid::try_parse(id).ok()?.get_timestamp()?.to_unix();
    i64::try_from(seconds * 1000 + u64::from(nanos / 1_000_000)).ok()
}

/// A random id that sorts by time, so that an index of such ids grows at one end.
pub fn unique_id() -> String {
    let now = jiff::Timestamp::now().as_millisecond().cast_unsigned();
    uuid::Builder::from_unix_timestamp_millis(now, &rand::random())
        .into_uuid()
        .hyphenated()
        .encode_lower(&mut Uuid::encode_buffer())
        .into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refused_name_comes_with_one_that_would_do() {
        assert_eq!("Echo_2".parse::<Name>().unwrap().as_str(), "echo_2");
        assert!("a".repeat(63).parse::<Name>().is_ok());
        for bad in ["My Agent", "-x", "café", "", "a.b", "../x", &"a".repeat(64)] {
            let error = bad.parse::<Name>().unwrap_err();
            assert!(error.suggestion.parse::<Name>().is_ok(), "{error}");
        }
    }

    #[test]
    fn task_ids_grow_and_stay_version_7_when_the_clock_stands_still() {
        let mut previous = TaskId::after(0, 1_800_000_000_000, (0, 1));
        for _ in 0..10_000 {
            let next = TaskId::after(previous.key, 1_700_000_000_000, (3, 256));
            assert!(next.key > previous.key && next.key % 256 == 3);
            assert_eq!(Uuid::parse_str(&next.to_string()).unwrap().get_version_num(), 7);
            assert_eq!(TaskId::parse(&next.to_string()), Some(next));
            previous = next;
        }
    }
}
