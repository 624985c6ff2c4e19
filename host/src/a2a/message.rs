//! Messages, artifacts and their parts. As in protobuf, an empty string means unset.

use std::sync::Arc;

use bytes::Bytes;
use serde::ser::SerializeMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::protojson::{self, Base64, MAX_LIST, list, or_default};
use super::{Error, Json, Result};

/// Ids are index keys and appear in every event, so they must stay small.
const MAX_ID: usize = 512;

/// Shared, as the same part is in the log, in snapshots and in every subscriber's stream.
pub type Parts = Vec<Arc<Part>>;

#[derive(Clone, Debug)]
pub enum Content {
    Text(String),
    Raw(Bytes),
    Url(String),
    Data(Json),
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "WirePart")]
pub struct Part {
    pub content: Content,
    pub media_type: String,
    pub filename: String,
    pub metadata: Option<Json>,
}

impl From<Content> for Part {
    fn from(content: Content) -> Self {
        Self { content, media_type: String::new(), filename: String::new(), metadata: None }
    }
}

impl Part {
    pub const NEEDS_CONTENT: &str = "a part needs exactly one of text, raw, url and data";

    pub fn text(text: impl Into<String>) -> Arc<Self> {
        Arc::new(Content::Text(text.into()).into())
    }

    pub fn content_bytes(&self) -> &[u8] {
        match &self.content {
            Content::Text(text) | Content::Url(text) => text.as_bytes(),
            Content::Raw(bytes) => bytes,
            Content::Data(json) => json.as_str().as_bytes(),
        }
    }
}

/// All but the files' bytes, for people to read.
pub fn text_of(parts: &Parts) -> String {
    let texts = parts.iter().filter(|part| !matches!(part.content, Content::Raw(_)));
    texts.map(|part| String::from_utf8_lossy(part.content_bytes())).collect::<Vec<_>>().join(" ")
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "a part")]
struct WirePart {
    text: Option<String>,
    raw: Option<Base64>,
    url: Option<String>,
    #[serde(deserialize_with = "protojson::present")]
    data: Option<Json>,
    #[serde(alias = "media_type", deserialize_with = "or_default")]
    media_type: String,
    #[serde(deserialize_with = "or_default")]
    filename: String,
    metadata: Option<Json>,
}

impl TryFrom<WirePart> for Part {
    type Error = &'static str;

    fn try_from(wire: WirePart) -> Result<Self, Self::Error> {
        // Beside other content, a null `data` comes from a client that writes null for every unset field.
        let unset = wire.data.as_ref().is_none_or(|data| data.as_str() == "null");
        let content = match (wire.text, wire.raw, wire.url, wire.data) {
            (Some(text), None, None, _) if unset => Content::Text(text),
            (None, Some(raw), None, _) if unset => Content::Raw(raw.0),
            (None, None, Some(url), _) if unset => Content::Url(url),
            (None, None, None, Some(data)) => Content::Data(data),
            _ => return Err(Part::NEEDS_CONTENT),
        };
        Ok(Self { content, media_type: wire.media_type, filename: wire.filename, metadata: wire.metadata })
    }
}

impl Serialize for Part {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        let mut map = output.serialize_map(None)?;
        match &self.content {
            Content::Text(text) => map.serialize_entry("text", text)?,
            Content::Raw(bytes) => map.serialize_entry("raw", &Base64(bytes.clone()))?,
            Content::Url(url) => map.serialize_entry("url", url)?,
            Content::Data(data) => map.serialize_entry("data", data)?,
        }
        for (key, value) in [("mediaType", &self.media_type), ("filename", &self.filename)] {
            if !value.is_empty() {
                map.serialize_entry(key, value)?;
            }
        }
        if let Some(metadata) = &self.metadata {
            map.serialize_entry("metadata", metadata)?;
        }
        map.end()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    #[default]
    Unspecified,
    User,
    Agent,
}

impl Role {
    /// In the order of their numbers in the proto.
    pub const ALL: [Self; 3] = [Self::Unspecified, Self::User, Self::Agent];
    const NAMES: [&str; 3] = ["ROLE_UNSPECIFIED", "ROLE_USER", "ROLE_AGENT"];
}

impl Serialize for Role {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        output.serialize_str(Self::NAMES[*self as usize])
    }
}

impl<'de> Deserialize<'de> for Role {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Ok(Self::ALL[protojson::enum_number(input, &Self::NAMES)?])
    }
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase", expecting = "a message")]
pub struct Message {
    #[serde(alias = "message_id", deserialize_with = "or_default")]
    pub message_id: String,
    #[serde(alias = "context_id", deserialize_with = "or_default", skip_serializing_if = "String::is_empty")]
    pub context_id: String,
    #[serde(alias = "task_id", deserialize_with = "or_default", skip_serializing_if = "String::is_empty")]
    pub task_id: String,
    pub role: Role,
    #[serde(deserialize_with = "list")]
    pub parts: Parts,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Json>,
    #[serde(deserialize_with = "list", skip_serializing_if = "Vec::is_empty")]
    pub extensions: Vec<String>,
    #[serde(alias = "reference_task_ids", deserialize_with = "list", skip_serializing_if = "Vec::is_empty")]
    pub reference_task_ids: Vec<String>,
}

impl Message {
    pub fn from_user(parts: Parts) -> Self {
        Self { message_id: crate::ids::unique_id(), role: Role::User, parts, ..Self::default() }
    }

    /// The rules that hold for every message, whoever wrote it.
    pub fn validate(&self) -> Result<()> {
        check_id("message.messageId", &self.message_id)?;
        if !self.context_id.is_empty() {
            check_id("message.contextId", &self.context_id)?;
        }
        if self.role == Role::Unspecified {
            return Err(Error::invalid("message.role", "is required"));
        }
        check_length("message.extensions", self.extensions.len())?;
        check_length("message.referenceTaskIds", self.reference_task_ids.len())?;
        check_object("message.metadata", &self.metadata)?;
        check_parts("message", &self.parts)
    }

    /// About how many bytes this takes, in memory or on disk.
    pub fn size(&self) -> usize {
        let lists = self.extensions.iter().chain(&self.reference_task_ids);
        size_of_all(&self.parts, &self.metadata, lists.chain([&self.message_id, &self.context_id]))
    }
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Artifact {
    #[serde(alias = "artifact_id")]
    pub artifact_id: String,
    #[serde(deserialize_with = "or_default", skip_serializing_if = "String::is_empty")]
    pub name: String,
    #[serde(deserialize_with = "or_default", skip_serializing_if = "String::is_empty")]
    pub description: String,
    pub parts: Parts,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Json>,
    #[serde(deserialize_with = "list", skip_serializing_if = "Vec::is_empty")]
    pub extensions: Vec<String>,
}

impl Artifact {
    pub fn validate(&self) -> Result<()> {
        check_id("artifact.artifactId", &self.artifact_id)?;
        check_object("artifact.metadata", &self.metadata)?;
        check_parts("artifact", &self.parts)
    }

    /// About how many bytes this takes, in memory or on disk.
    pub fn size(&self) -> usize {
        let texts = self.extensions.iter().chain([&self.artifact_id, &self.name, &self.description]);
        size_of_all(&self.parts, &self.metadata, texts)
    }
}

fn size_of_all<'a>(parts: &Parts, metadata: &Option<Json>, texts: impl Iterator<Item = &'a String>) -> usize {
    let json = |json: &Option<Json>| json.as_ref().map_or(0, |json| json.as_str().len());
    let part = |part: &Arc<Part>| {
        let content = match &part.content {
            Content::Text(text) | Content::Url(text) => size_of_text(text),
            Content::Raw(_) | Content::Data(_) => part.content_bytes().len(),
        };
        size_of::<Part>()
            + content
            + size_of_text(&part.media_type)
            + size_of_text(&part.filename)
            + json(&part.metadata)
    };
    let texts: usize = texts.map(|text| size_of::<String>() + size_of_text(text)).sum();
    parts.iter().map(part).sum::<usize>() + json(metadata) + texts
}

/// Most control characters take six bytes in JSON.
fn size_of_text(text: &str) -> usize {
    // Counting in bytes, a run at a time, lets the compiler use vector instructions.
    let controls = |run: &[u8]| {
        run.iter().map(|&byte| u8::from((byte < b' ') & (byte != b'\n') & (byte != b'\t'))).fold(0, u8::wrapping_add)
    };
    text.len() + 5 * text.as_bytes().chunks(224).map(|run| usize::from(controls(run))).sum::<usize>()
}

pub(super) fn check_id(field: &str, id: &str) -> Result<()> {
    match id.len() {
        0 => Err(Error::invalid(field, "is required")),
        1..=MAX_ID => Ok(()),
        _ => Err(Error::invalid(field, format!("is longer than {MAX_ID} bytes"))),
    }
}

pub(super) fn check_object(field: &str, json: &Option<Json>) -> Result<()> {
    match json {
        Some(json) if !json.is_object() => Err(Error::invalid(field, "must be an object")),
        _ => Ok(()),
    }
}

pub(super) fn check_length(field: &str, length: usize) -> Result<()> {
    if length > MAX_LIST { Err(Error::invalid(field, format!("has more than {MAX_LIST} items"))) } else { Ok(()) }
}

fn check_parts(within: &str, parts: &Parts) -> Result<()> {
    if parts.is_empty() || parts.len() > MAX_LIST {
        return Err(Error::invalid(format!("{within}.parts"), format!("must have 1 to {MAX_LIST} parts")));
    }
    match parts.iter().position(|part| part.metadata.as_ref().is_some_and(|json| !json.is_object())) {
        Some(index) => Err(Error::invalid(format!("{within}.parts[{index}].metadata"), "must be an object")),
        None => Ok(()),
    }
}
