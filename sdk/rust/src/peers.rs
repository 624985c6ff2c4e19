//! Other agents, as the grant's `[[peers]]` name them: `peers::with_skill("place-order").send([Part::text("3 mugs")])?`.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::bindings::agentyard::agent::calls::Call;
use crate::bindings::agentyard::agent::peers as host;
use crate::calls::{UnderWay, ended_early, read_json};
use crate::message::first_data;
use crate::{Error, Part};

pub use host::Update;

#[derive(Debug, Deserialize)]
#[non_exhaustive]
pub struct Peer {
    pub name: String,
    pub description: String,
    /// As in its card.
    pub skills: Vec<Value>,
}

/// The granted peers that can be reached: all, or those with this skill id or tag.
pub fn find(skill: Option<&str>) -> Result<Vec<Peer>, Error> {
    read_json(&host::find(skill))
}

pub fn named(name: &str) -> Request {
    Request(json!({ "peer": name }))
}

/// The first peer with this skill that takes the message.
pub fn with_skill(skill: &str) -> Request {
    Request(json!({ "skill": skill }))
}

/// Cancels a peer's task, and gives it as it then is.
pub fn cancel(peer: &str, task_id: &str) -> Result<Update, Error> {
    Delegation(host::cancel(peer, task_id)).result()
}

#[derive(Clone)]
pub struct Request(Value);

impl Request {
    /// Answers this task's question.
    pub fn answering(self, task_id: &str) -> Self {
        self.with("taskId", task_id)
    }

    pub fn in_context(self, context_id: &str) -> Self {
        self.with("contextId", context_id)
    }

    /// Within this task, sends with the same key and content are one message, so a retry repeats no work.
    pub fn key(self, key: &str) -> Self {
        self.with("key", key)
    }

    /// Gives up with `outcome-unknown` after this long. The peer's task goes on.
    pub fn timeout_ms(self, ms: u32) -> Self {
        self.with("timeoutMs", ms)
    }

    pub fn metadata(self, metadata: Value) -> Self {
        self.with("metadata", metadata)
    }

    /// Asks for updates before the last one.
    pub fn streaming(self) -> Self {
        self.with("stream", true)
    }

    /// Waits until the peer's turn has ended. A task that failed is a `state`, and no error.
    pub fn send(&self, parts: impl AsRef<[Part]>) -> Result<Update, Error> {
        self.start(parts).result()
    }

    /// Returns at once, so that several can be under way.
    pub fn start(&self, parts: impl AsRef<[Part]>) -> Delegation {
        Delegation(host::send(parts.as_ref(), &self.0.to_string()))
    }

    fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.0[key] = value.into();
        self
    }
}

/// Dropping it only stops listening; [`cancel`] stops the task.
pub struct Delegation(Call);

impl UnderWay for Delegation {
    fn call(&self) -> &Call {
        &self.0
    }
}

impl Delegation {
    /// None follows the one that is `last`.
    pub fn update(&mut self) -> Result<Option<Update>, Error> {
        host::next(&self.0)
    }

    pub fn result(mut self) -> Result<Update, Error> {
        loop {
            match self.update()?.ok_or_else(ended_early)? {
                update if update.last => return Ok(update),
                _ => {}
            }
        }
    }
}

impl Update {
    /// The message's text parts, one to a line.
    pub fn text(&self) -> String {
        self.message.iter().filter_map(Part::as_text).collect::<Vec<_>>().join("\n")
    }

    /// The first data part of the artifacts, or else of the message.
    pub fn data<T: DeserializeOwned>(&self) -> serde_json::Result<Option<T>> {
        first_data(self.artifacts.iter().flat_map(|artifact| &artifact.parts).chain(&self.message))
    }
}
