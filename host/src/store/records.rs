//! What goes into the store and comes out of it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Result;
use super::db::{Filter, Row};
use crate::a2a::{Event, Message, PushConfig, State, Task, Timestamp, Version};
use crate::ids::{AgentId, Digest, Owner, TaskId, Tenant};
use crate::telemetry::StoredTrace;

/// Of a message and its owner; see `Message::fingerprint`.
pub type Fingerprint = u128;

/// Whose data a query may see.
#[derive(Clone, PartialEq)]
pub enum Scope {
    /// For the operator.
    Everything,
    Of(Tenant),
}

impl Scope {
    pub fn includes(&self, tenant: &Tenant) -> bool {
        self.tenant().is_none_or(|own| own == tenant)
    }

    pub fn tenant(&self) -> Option<&Tenant> {
        if let Self::Of(tenant) = self { Some(tenant) } else { None }
    }

    pub(super) fn filter(&self) -> Filter {
        Filter::everything().and("tenant = ?", self.tenant().cloned())
    }
}

/// Names one run of one turn. The store refuses a write from any run but the task's latest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Attempt {
    pub turn: u32,
    pub number: u32,
}

/// What a turn used, or several together.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Receipt {
    pub fuel: u64,
    pub peak_memory: u64,
    pub micros: u64,
    pub requests: u64,
    pub traffic: u64,
    pub tokens: u64,
}

impl Receipt {
    pub(super) const COLUMNS: &str = "fuel, peak_memory, micros, requests, traffic, tokens";

    /// None if the turn has not ended.
    pub(super) fn read(row: &Row, first: usize) -> Result<Option<Self>> {
        let Some(fuel) = row.get(first)? else { return Ok(None) };
        let [peak_memory, micros, requests, traffic, tokens] = [1, 2, 3, 4, 5].map(|offset| row.get(first + offset));
        Ok(Some(Self {
            fuel,
            peak_memory: peak_memory?,
            micros: micros?,
            requests: requests?,
            traffic: traffic?,
            tokens: tokens?,
        }))
    }

    pub fn add(&mut self, other: &Self) {
        self.fuel += other.fuel;
        self.peak_memory = self.peak_memory.max(other.peak_memory);
        self.micros += other.micros;
        self.requests += other.requests;
        self.traffic += other.traffic;
        self.tokens += other.tokens;
    }
}

/// One commit of a task. All of it happens, or none.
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
    pub spent: Spent,
    pub expires: Option<Timestamp>,
    pub journal: JournalChange,
    /// A JSON array for the timeline.
    pub notes: Option<Vec<u8>>,
    /// Comes with a part of the journal, which keeps its verdict.
    pub state: Option<Box<StateWrite>>,
}

/// How many bytes of its limits a task has used.
#[derive(Clone, Copy, Default)]
pub struct Spent {
    pub output: u64,
    pub timeline: u64,
}

pub enum JournalChange {
    None,
    Add {
        part: u32,
        json: Vec<u8>,
    },
    /// The turn succeeded, and needs its journal no more.
    Drop,
}

pub struct JournalPart {
    pub json: Vec<u8>,
    pub verdict: Option<StateWritten>,
}

pub struct Appended {
    /// Whether the task has push configs that this host is to deliver to.
    pub has_pushes: bool,
    pub verdict: Option<StateWritten>,
}

pub struct NewTurn {
    pub context_id: String,
    pub digest: Digest,
    pub request: Option<Fingerprint>,
    pub parent: Option<TaskId>,
    pub trace: StoredTrace,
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
    pub spent: Spent,
    pub expires: Option<Timestamp>,
    pub to_cancel: bool,
    /// Of the latest turn.
    pub trace: StoredTrace,
    /// How often its host failed under the latest turn.
    pub cut_offs: u32,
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
    /// Whether the log goes on past `delivery`, and this host is to deliver the rest.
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
    pub space: Space,
    pub key: String,
    /// If set, write only if the key holds this.
    pub expected: Option<Option<Vec<u8>>>,
    pub value: Option<Vec<u8>>,
    /// In bytes, for the whole space.
    pub quota: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StateWritten {
    Done,
    NotAsExpected,
    OverQuota,
}

impl StateWritten {
    /// In the order of their stored numbers.
    pub(super) const ALL: [Self; 3] = [Self::Done, Self::NotAsExpected, Self::OverQuota];
}
