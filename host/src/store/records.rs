//! What goes into the store and comes out of it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::a2a::{Event, Message, PushConfig, State, Task, Timestamp, Version};
use crate::ids::{AgentId, Digest, Owner, TaskId};

/// Of a message and its owner; see `Message::fingerprint`.
pub type Fingerprint = u128;

/// Names one run of one turn. The store refuses a write from any run but the task's latest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Attempt {
    pub turn: u32,
    pub number: u32,
}

/// What a turn used.
#[derive(Clone, Copy, Debug, Default)]
pub struct Receipt {
    pub fuel: u64,
    pub peak_memory: u64,
    pub micros: u64,
    pub requests: u64,
    pub traffic: u64,
}

pub struct Append {
    pub owner: Owner,
    pub id: TaskId,
    pub attempt: Attempt,
    /// The number of the log's last event before these.
    pub after: u64,
    pub events: Arc<[Event]>,
    /// Set if the events open a turn.
    pub opens: Option<NewTurn>,
    /// Set if they end one.
    pub receipt: Option<Receipt>,
    /// How many bytes of its `output` limit the task has now used.
    pub size: u64,
    pub expires: Option<Timestamp>,
}

pub struct NewTurn {
    pub context_id: String,
    pub digest: Digest,
    pub request: Option<Fingerprint>,
    /// Stored with the turn's first event, so that it misses nothing.
    pub push: Option<Push>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    /// The state, and no messages.
    Head,
    History,
    Artifacts,
}

pub struct StoredTask {
    pub task: Task,
    /// Set if the agent answered with a bare message. No caller then knows of the task.
    pub reply: Option<Arc<Message>>,
    /// The number of the log's last event.
    pub seq: u64,
    pub attempt: Attempt,
    pub digest: Digest,
    pub size: u64,
    pub expires: Option<Timestamp>,
}

/// A task's place in a listing, which is newest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cursor {
    pub stamp: Timestamp,
    pub key: i64,
}

pub struct ListQuery {
    pub context_id: Option<String>,
    pub state: Option<State>,
    pub since: Option<Timestamp>,
    pub after: Option<Cursor>,
    pub limit: usize,
    pub detail: Detail,
}

pub struct Listing {
    /// Fewer than asked for if they are large.
    pub tasks: Vec<Task>,
    pub next: Option<Cursor>,
    pub total: u64,
}

#[derive(Clone, Deserialize, Serialize)]
pub struct Push {
    pub config: PushConfig,
    /// The generation that the caller spoke, and so its webhook expects.
    pub version: Version,
}

pub struct StoredPush {
    pub push: Push,
    pub delivery: Delivery,
    /// Whether the log goes on past `delivery`.
    pub pending: bool,
}

#[derive(Clone, Copy, Default)]
pub struct Delivery {
    /// The number of the last event that needs no more tries.
    pub seq: u64,
    /// Tries in a row that failed.
    pub failures: u32,
}

/// The keys that one scope of an agent's state holds.
#[derive(Clone)]
pub enum Space {
    Task(Owner, TaskId),
    Context(Owner, String),
    Agent(AgentId),
}

pub struct StateWrite {
    pub task: TaskId,
    pub attempt: Attempt,
    pub space: Space,
    pub key: String,
    /// If set, write only if the key holds this.
    pub expected: Option<Option<Vec<u8>>>,
    pub value: Option<Vec<u8>>,
    /// In bytes, for the whole space.
    pub quota: usize,
}

#[derive(Debug, PartialEq, Eq)]
pub enum StateWritten {
    Done,
    NotAsExpected,
    OverQuota,
}

#[derive(Debug, Deserialize, Serialize)]
pub struct AuditRecord {
    pub time: Timestamp,
    /// Such as `http-refused` or `secret-set`.
    pub action: String,
    pub tenant: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub agent: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub task: String,
    pub detail: String,
    /// For a refusal, the lines that would allow it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub remedy: String,
}

impl AuditRecord {
    pub fn new(action: &str, tenant: &crate::ids::Tenant, detail: String) -> Self {
        let (agent, task, remedy) = Default::default();
        Self {
            time: Timestamp::now(),
            action: action.into(),
            tenant: tenant.as_str().into(),
            agent,
            task,
            detail,
            remedy,
        }
    }
}
