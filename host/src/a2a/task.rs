//! A task, and the events that it is the sum of.

use std::sync::Arc;

use indexmap::IndexMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::protojson::{self, or_default};
use super::{Artifact, Message, Timestamp};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum State {
    #[default]
    Unspecified,
    Submitted,
    Working,
    Completed,
    Failed,
    Canceled,
    InputRequired,
    Rejected,
    AuthRequired,
}

impl State {
    /// In the order of their numbers in the proto.
    pub const ALL: [Self; 9] = [
        Self::Unspecified,
        Self::Submitted,
        Self::Working,
        Self::Completed,
        Self::Failed,
        Self::Canceled,
        Self::InputRequired,
        Self::Rejected,
        Self::AuthRequired,
    ];
    const NAMES: [&str; 9] = [
        "TASK_STATE_UNSPECIFIED",
        "TASK_STATE_SUBMITTED",
        "TASK_STATE_WORKING",
        "TASK_STATE_COMPLETED",
        "TASK_STATE_FAILED",
        "TASK_STATE_CANCELED",
        "TASK_STATE_INPUT_REQUIRED",
        "TASK_STATE_REJECTED",
        "TASK_STATE_AUTH_REQUIRED",
    ];
    const WORDS: [&str; 9] = [
        "unknown",
        "submitted",
        "working",
        "completed",
        "failed",
        "canceled",
        "input-required",
        "rejected",
        "auth-required",
    ];

    pub fn is_active(self) -> bool {
        matches!(self, Self::Submitted | Self::Working)
    }

    pub fn is_paused(self) -> bool {
        matches!(self, Self::InputRequired | Self::AuthRequired)
    }

    pub fn is_terminal(self) -> bool {
        matches!(self, Self::Completed | Self::Failed | Self::Canceled | Self::Rejected)
    }

    /// Whether a turn ends in this state.
    pub fn is_settled(self) -> bool {
        self.is_paused() || self.is_terminal()
    }

    /// The name in 0.3, which also suits people.
    pub fn word(self) -> &'static str {
        Self::WORDS[self as usize]
    }

    pub fn from_word(word: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|state| state.word() == word)
    }
}

/// However people write it.
impl std::str::FromStr for State {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let word = text.trim().to_lowercase().replace(['_', ' '], "-").replace("cancelled", "canceled");
        let unknown = || format!("{text:?} is not one of {}", Self::WORDS[1..].join(", "));
        Self::from_word(word.trim_start_matches("task-state-")).ok_or_else(unknown)
    }
}

impl Serialize for State {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        output.serialize_str(Self::NAMES[*self as usize])
    }
}

impl<'de> Deserialize<'de> for State {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Ok(Self::ALL[protojson::enum_number(input, &Self::NAMES)?])
    }
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Status {
    pub state: State,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<Arc<Message>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timestamp: Option<Timestamp>,
}

impl Status {
    pub fn now(state: State, message: Option<Arc<Message>>) -> Self {
        Self { state, message, timestamp: Some(Timestamp::now()) }
    }
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ArtifactChunk {
    pub artifact: Arc<Artifact>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub append: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub last_chunk: bool,
}

/// One entry in a task's log. This JSON form is what the store keeps.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Event {
    /// The caller's message, which opens a turn.
    Received(Arc<Message>),
    Status(Status),
    Artifact(ArtifactChunk),
    /// A bare answer. It ends the log, and no caller learns of the task.
    Reply(Arc<Message>),
}

impl Event {
    /// About how many bytes this takes, in memory or on disk.
    pub fn size(&self) -> usize {
        const OVERHEAD: usize = 128;
        OVERHEAD
            + match self {
                Self::Received(message) | Self::Reply(message) => message.size(),
                Self::Status(status) => status.message.as_ref().map_or(0, |message| message.size()),
                Self::Artifact(chunk) => chunk.artifact.size(),
            }
    }

    /// What subscribers are told of this event, if anything.
    pub fn to_update(&self, task_id: &str, context_id: &str) -> Option<StreamResponse> {
        let (task_id, context_id) = (task_id.to_owned(), context_id.to_owned());
        match self.clone() {
            Self::Received(_) => None,
            Self::Reply(message) => Some(StreamResponse::Message(message)),
            Self::Status(status) => Some(StreamResponse::StatusUpdate { task_id, context_id, status }),
            Self::Artifact(ArtifactChunk { artifact, append, last_chunk }) => {
                Some(StreamResponse::ArtifactUpdate { task_id, context_id, artifact, append, last_chunk })
            }
        }
    }
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Task {
    pub id: String,
    pub context_id: String,
    pub status: Status,
    /// None leaves the key out, which `ListTasks` tells from an empty list.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub artifacts: Option<Artifacts>,
    #[serde(deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<Arc<Message>>,
}

impl Task {
    pub fn apply(&mut self, event: &Event) {
        match event {
            Event::Received(message) => {
                self.retire_question();
                self.history.push(message.clone());
            }
            Event::Status(status) => {
                self.retire_question();
                self.status = status.clone();
            }
            Event::Artifact(chunk) => self.artifacts.get_or_insert_default().add(chunk),
            Event::Reply(_) => {}
        }
    }

    /// Follows what a server streams. A bare message counts as a completed task with no id.
    pub fn follow(&mut self, response: StreamResponse) {
        match response {
            StreamResponse::Task(task) => *self = task,
            StreamResponse::Message(reply) => {
                self.context_id.clone_from(&reply.context_id);
                self.status = Status { state: State::Completed, message: Some(reply), timestamp: None };
            }
            StreamResponse::StatusUpdate { task_id, context_id, status } => {
                (self.id, self.context_id, self.status) = (task_id, context_id, status);
            }
            StreamResponse::ArtifactUpdate { artifact, append, last_chunk, .. } => {
                self.apply(&Event::Artifact(ArtifactChunk { artifact, append, last_chunk }));
            }
        }
    }

    /// A question becomes history once the task moves on. Progress notes do not.
    fn retire_question(&mut self) {
        if self.status.state.is_paused() {
            self.history.extend(self.status.message.take());
        }
    }

    pub fn with_history(mut self, length: Option<i32>) -> Self {
        let keep = length.and_then(|length| usize::try_from(length).ok()).unwrap_or(usize::MAX);
        self.history.drain(..self.history.len().saturating_sub(keep));
        self
    }

    /// About how many bytes this takes.
    pub fn size(&self) -> usize {
        let messages = self.history.iter().chain(&self.status.message).map(|message| message.size());
        messages.chain(self.artifacts().map(|artifact| artifact.size())).sum()
    }

    pub fn artifacts(&self) -> impl Iterator<Item = &Arc<Artifact>> {
        self.artifacts.iter().flat_map(|artifacts| artifacts.0.values())
    }
}

/// By id, in the order in which they first appeared.
#[derive(Clone, Debug, Default)]
pub struct Artifacts(IndexMap<String, Arc<Artifact>>);

impl Artifacts {
    fn add(&mut self, ArtifactChunk { artifact: chunk, append, .. }: &ArtifactChunk) {
        let Some(whole) = append.then(|| self.0.get_mut(&chunk.artifact_id)).flatten() else {
            self.0.insert(chunk.artifact_id.clone(), chunk.clone());
            return;
        };
        let whole = Arc::make_mut(whole);
        whole.parts.extend_from_slice(&chunk.parts);
        for (kept, newer) in [(&mut whole.name, &chunk.name), (&mut whole.description, &chunk.description)] {
            if !newer.is_empty() {
                kept.clone_from(newer);
            }
        }
        if chunk.metadata.is_some() {
            whole.metadata.clone_from(&chunk.metadata);
        }
        if !chunk.extensions.is_empty() {
            whole.extensions.clone_from(&chunk.extensions);
        }
    }
}

impl FromIterator<Arc<Artifact>> for Artifacts {
    fn from_iter<I: IntoIterator<Item = Arc<Artifact>>>(artifacts: I) -> Self {
        Self(artifacts.into_iter().map(|artifact| (artifact.artifact_id.clone(), artifact)).collect())
    }
}

impl Serialize for Artifacts {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        output.collect_seq(self.0.values())
    }
}

impl<'de> Deserialize<'de> for Artifacts {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Ok(Vec::deserialize(input)?.into_iter().collect())
    }
}

/// An item of a stream or a webhook's body. The first two are also the answers to `SendMessage`.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum StreamResponse {
    Task(Task),
    Message(Arc<Message>),
    StatusUpdate {
        task_id: String,
        context_id: String,
        status: Status,
    },
    ArtifactUpdate {
        task_id: String,
        context_id: String,
        artifact: Arc<Artifact>,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        append: bool,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        last_chunk: bool,
    },
}

impl StreamResponse {
    /// About how many bytes this takes.
    pub fn size(&self) -> usize {
        match self {
            Self::Task(task) => task.size(),
            Self::Message(message) => message.size(),
            Self::StatusUpdate { status, .. } => status.message.as_ref().map_or(0, |message| message.size()),
            Self::ArtifactUpdate { artifact, .. } => artifact.size(),
        }
    }
}
