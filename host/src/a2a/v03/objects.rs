//! Messages, tasks and stream items as 0.3 writes them.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::a2a::protojson::{Base64, list, or_default};
use crate::a2a::{self, Content, Error, Json, Result, State, StreamResponse};

/// 0.3 data must be an object. As in the Python SDK, any other value is wrapped, and this key in the part's
/// metadata says so.
const WRAPPED: &str = "data_part_compat";

#[derive(Default, Deserialize, Serialize)]
#[serde(default, expecting = "a part")]
struct Part {
    kind: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<File>,
    #[serde(skip_serializing_if = "Option::is_none")]
    data: Option<Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    metadata: Option<Json>,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct File {
    #[serde(skip_serializing_if = "Option::is_none")]
    bytes: Option<Base64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    uri: Option<String>,
    #[serde(alias = "mime_type", deserialize_with = "or_default", skip_serializing_if = "String::is_empty")]
    mime_type: String,
    #[serde(deserialize_with = "or_default", skip_serializing_if = "String::is_empty")]
    name: String,
}

fn entries(object: Option<&Json>) -> BTreeMap<String, Json> {
    object.and_then(|json| serde_json::from_str(json.as_str()).ok()).unwrap_or_default()
}

fn object(entries: &BTreeMap<String, Json>) -> Option<Json> {
    if entries.is_empty() { None } else { Json::of(entries).ok() }
}

impl From<&a2a::Part> for Part {
    fn from(part: &a2a::Part) -> Self {
        let of_kind = |kind: &str| Self { kind: kind.into(), metadata: part.metadata.clone(), ..Self::default() };
        let file =
            |bytes, uri| Some(File { bytes, uri, mime_type: part.media_type.clone(), name: part.filename.clone() });
        match &part.content {
            Content::Text(text) => Self { text: Some(text.clone()), ..of_kind("text") },
            Content::Raw(bytes) => Self { file: file(Some(Base64(bytes.clone())), None), ..of_kind("file") },
            Content::Url(url) => Self { file: file(None, Some(url.clone())), ..of_kind("file") },
            Content::Data(data) if data.is_object() => Self { data: Some(data.clone()), ..of_kind("data") },
            Content::Data(data) => {
                let mut metadata = entries(part.metadata.as_ref());
                metadata.insert(WRAPPED.into(), Json::of(&true).expect("valid JSON"));
                Self { data: Some(data.wrapped("value")), metadata: object(&metadata), ..of_kind("data") }
            }
        }
    }
}

impl TryFrom<Part> for a2a::Part {
    type Error = &'static str;

    fn try_from(part: Part) -> Result<Self, Self::Error> {
        let mut metadata = part.metadata;
        let plain = |content| Self::from(content);
        let converted = match (part.text, part.file, part.data) {
            (Some(text), None, None) => plain(Content::Text(text)),
            (None, Some(File { bytes, uri, mime_type, name }), None) => {
                let content = match (bytes, uri) {
                    (Some(bytes), None) => Content::Raw(bytes.0),
                    (None, Some(uri)) => Content::Url(uri),
                    _ => return Err("a file needs exactly one of bytes and uri"),
                };
                Self { media_type: mime_type, filename: name, ..plain(content) }
            }
            (None, None, Some(mut data)) => {
                let mut notes = entries(metadata.as_ref().filter(|json| json.as_str().contains(WRAPPED)));
                if notes.remove(WRAPPED).is_some_and(|flag| flag.as_str() == "true")
                    && let Some(value) = entries(Some(&data)).remove("value")
                {
                    (data, metadata) = (value, object(&notes));
                }
                plain(Content::Data(data))
            }
            _ => return Err("a part needs exactly one of text, file and data"),
        };
        Ok(Self { metadata, ..converted })
    }
}

fn old_parts(parts: &a2a::Parts) -> Vec<Part> {
    parts.iter().map(|part| Part::from(&**part)).collect()
}

fn new_parts(within: &str, parts: Vec<Part>) -> Result<a2a::Parts> {
    let convert = |(index, part): (usize, Part)| {
        part.try_into().map(Arc::new).map_err(|problem| Error::invalid(format!("{within}.parts[{index}]"), problem))
    };
    parts.into_iter().enumerate().map(convert).collect()
}

#[derive(Clone, Copy, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
enum Role {
    User,
    Agent,
}

#[derive(Deserialize, Serialize)]
#[serde(tag = "kind", rename = "message", rename_all = "camelCase", expecting = "a message")]
pub struct Message {
    #[serde(alias = "message_id")]
    message_id: String,
    #[serde(default, alias = "context_id", deserialize_with = "or_default", skip_serializing_if = "String::is_empty")]
    context_id: String,
    #[serde(default, alias = "task_id", deserialize_with = "or_default", skip_serializing_if = "String::is_empty")]
    task_id: String,
    role: Role,
    #[serde(deserialize_with = "list")]
    parts: Vec<Part>,
    #[serde(skip_serializing_if = "Option::is_none")]
    metadata: Option<Json>,
    #[serde(default, deserialize_with = "list", skip_serializing_if = "Vec::is_empty")]
    extensions: Vec<String>,
    #[serde(default, deserialize_with = "list", skip_serializing_if = "Vec::is_empty")]
    reference_task_ids: Vec<String>,
}

impl From<&a2a::Message> for Message {
    fn from(message: &a2a::Message) -> Self {
        let a2a::Message { message_id, context_id, task_id, role, parts, metadata, extensions, reference_task_ids } =
            message.clone();
        let role = if role == a2a::Role::Agent { Role::Agent } else { Role::User };
        Self {
            message_id,
            context_id,
            task_id,
            role,
            parts: old_parts(&parts),
            metadata,
            extensions,
            reference_task_ids,
        }
    }
}

impl TryFrom<Message> for a2a::Message {
    type Error = Error;

    fn try_from(message: Message) -> Result<Self> {
        let Message { message_id, context_id, task_id, role, parts, metadata, extensions, reference_task_ids } =
            message;
        let role = if matches!(role, Role::Agent) { a2a::Role::Agent } else { a2a::Role::User };
        let parts = new_parts("message", parts)?;
        Ok(Self { message_id, context_id, task_id, role, parts, metadata, extensions, reference_task_ids })
    }
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Artifact {
    artifact_id: String,
    #[serde(deserialize_with = "or_default", skip_serializing_if = "String::is_empty")]
    name: String,
    #[serde(deserialize_with = "or_default", skip_serializing_if = "String::is_empty")]
    description: String,
    parts: Vec<Part>,
    #[serde(skip_serializing_if = "Option::is_none")]
    metadata: Option<Json>,
    #[serde(deserialize_with = "list", skip_serializing_if = "Vec::is_empty")]
    extensions: Vec<String>,
}

impl From<&Arc<a2a::Artifact>> for Artifact {
    fn from(artifact: &Arc<a2a::Artifact>) -> Self {
        let a2a::Artifact { artifact_id, name, description, parts, metadata, extensions } = (**artifact).clone();
        Self { artifact_id, name, description, parts: old_parts(&parts), metadata, extensions }
    }
}

impl Artifact {
    fn upgrade(self) -> Result<Arc<a2a::Artifact>> {
        let Self { artifact_id, name, description, parts, metadata, extensions } = self;
        let parts = new_parts("artifact", parts)?;
        Ok(Arc::new(a2a::Artifact { artifact_id, name, description, parts, metadata, extensions }))
    }
}

#[derive(Deserialize, Serialize)]
pub struct Status {
    state: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<Message>,
    /// Text, since servers of that generation often leave out the time zone.
    #[serde(skip_serializing_if = "Option::is_none")]
    timestamp: Option<String>,
}

impl From<&a2a::Status> for Status {
    fn from(status: &a2a::Status) -> Self {
        let timestamp = status.timestamp.map(|time| time.to_string());
        Self { state: status.state.word().into(), message: status.message.as_deref().map(Message::from), timestamp }
    }
}

impl Status {
    fn upgrade(self) -> Result<a2a::Status> {
        Ok(a2a::Status {
            state: State::from_word(&self.state).unwrap_or_default(),
            message: self.message.map(a2a::Message::try_from).transpose()?.map(Arc::new),
            timestamp: self.timestamp.and_then(|time| time.parse().ok()),
        })
    }
}

#[derive(Deserialize, Serialize)]
#[serde(tag = "kind", rename = "task", rename_all = "camelCase")]
pub struct Task {
    id: String,
    context_id: String,
    status: Status,
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    artifacts: Vec<Artifact>,
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    history: Vec<Message>,
}

impl From<&a2a::Task> for Task {
    fn from(task: &a2a::Task) -> Self {
        Self {
            id: task.id.clone(),
            context_id: task.context_id.clone(),
            status: (&task.status).into(),
            artifacts: task.artifacts().map(Artifact::from).collect(),
            history: task.history.iter().map(|message| Message::from(&**message)).collect(),
        }
    }
}

impl Task {
    pub fn upgrade(self) -> Result<a2a::Task> {
        let has_artifacts = !self.artifacts.is_empty();
        let artifacts = self.artifacts.into_iter().map(Artifact::upgrade).collect::<Result<_>>()?;
        Ok(a2a::Task {
            id: self.id,
            context_id: self.context_id,
            status: self.status.upgrade()?,
            artifacts: has_artifacts.then_some(artifacts),
            history: self.history.into_iter().map(|message| message.try_into().map(Arc::new)).collect::<Result<_>>()?,
        })
    }
}

#[derive(Deserialize, Serialize)]
#[serde(tag = "kind", rename = "status-update", rename_all = "camelCase")]
pub struct StatusUpdate {
    task_id: String,
    context_id: String,
    status: Status,
    #[serde(default, rename = "final")]
    last: bool,
}

#[derive(Deserialize, Serialize)]
#[serde(tag = "kind", rename = "artifact-update", rename_all = "camelCase")]
pub struct ArtifactUpdate {
    task_id: String,
    context_id: String,
    artifact: Artifact,
    #[serde(default, deserialize_with = "or_default")]
    append: bool,
    #[serde(default, deserialize_with = "or_default")]
    last_chunk: bool,
}

/// An item of a stream, or the answer to `message/send`.
#[derive(Serialize)]
#[serde(untagged)]
pub enum Event {
    Task(Task),
    Message(Message),
    Status(StatusUpdate),
    Artifact(ArtifactUpdate),
}

impl Event {
    /// `last` says that the stream closes after this item.
    pub fn new(response: &StreamResponse, last: bool) -> Self {
        match response {
            StreamResponse::Task(task) => Self::Task(task.into()),
            StreamResponse::Message(message) => Self::Message((&**message).into()),
            StreamResponse::StatusUpdate { task_id, context_id, status } => Self::Status(StatusUpdate {
                task_id: task_id.clone(),
                context_id: context_id.clone(),
                status: status.into(),
                last,
            }),
            StreamResponse::ArtifactUpdate { task_id, context_id, artifact, append, last_chunk } => {
                let (task_id, context_id, artifact) = (task_id.clone(), context_id.clone(), artifact.into());
                Self::Artifact(ArtifactUpdate {
                    task_id,
                    context_id,
                    artifact,
                    append: *append,
                    last_chunk: *last_chunk,
                })
            }
        }
    }

    /// Reads what a 0.3 server sent. Serde's tagged enums cannot hold raw JSON, so `kind` is read first.
    pub fn parse(json: &str) -> Result<StreamResponse> {
        #[derive(Deserialize)]
        struct Tag {
            kind: String,
        }

        Ok(match a2a::parse::<Tag>(json)?.kind.as_str() {
            "task" => StreamResponse::Task(a2a::parse::<Task>(json)?.upgrade()?),
            "message" => StreamResponse::Message(Arc::new(a2a::parse::<Message>(json)?.try_into()?)),
            "status-update" => {
                let StatusUpdate { task_id, context_id, status, .. } = a2a::parse(json)?;
                StreamResponse::StatusUpdate { task_id, context_id, status: status.upgrade()? }
            }
            "artifact-update" => {
                let ArtifactUpdate { task_id, context_id, artifact, append, last_chunk } = a2a::parse(json)?;
                StreamResponse::ArtifactUpdate {
                    task_id,
                    context_id,
                    artifact: artifact.upgrade()?,
                    append,
                    last_chunk,
                }
            }
            other => return Err(Error::invalid("kind", format!("{other:?} is unknown"))),
        })
    }
}
