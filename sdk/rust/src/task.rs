//! The task that this turn belongs to.

use serde::Deserialize;
use serde_json::Value;

use crate::bindings::agentyard::agent::task as host;
use crate::{Artifact, Part, Result};

pub use host::history;

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Info {
    pub task_id: String,
    pub context_id: String,
    /// Counts from 1.
    pub turn: u32,
    pub caller: Caller,
    /// The W3C trace id of this turn.
    pub trace_id: String,
    /// When the turn times out, in RFC 3339.
    pub deadline: String,
    pub accepted_output_modes: Vec<String>,
    /// The agent's extensions that the caller activated.
    pub extensions: Vec<String>,
    /// The request's metadata.
    pub metadata: Value,
}

#[derive(Debug, Deserialize)]
#[non_exhaustive]
pub struct Caller {
    pub id: String,
    pub anonymous: bool,
    pub scopes: Vec<String>,
    /// A token's, or null.
    pub claims: Value,
    /// The agents that passed the call on, in order.
    pub via: Vec<String>,
}

pub fn info() -> Info {
    serde_json::from_str(&host::info()).expect("the host follows the WIT")
}

/// This task, or one that the current message refers to, as an A2A Task.
pub fn read(id: &str) -> Result<Value> {
    Ok(serde_json::from_str(&host::read(id)?)?)
}

/// Tells the caller that work goes on.
pub fn progress(text: &str) {
    host::progress(&[Part::text(text)], None);
}

/// Adds a whole artifact now, and returns its id.
pub fn publish(artifact: impl Into<Artifact>) -> String {
    host::publish(&artifact.into(), false, true)
}

/// One artifact, sent in chunks as they are made.
#[derive(Default)]
pub struct Stream {
    id: Option<String>,
    name: Option<String>,
}

impl Stream {
    pub fn named(name: &str) -> Self {
        Self { id: None, name: Some(name.into()) }
    }

    pub fn send(&mut self, part: Part) {
        self.chunk(part, false);
    }

    /// Sends the last chunk, marked as such.
    pub fn finish(mut self, part: Part) {
        self.chunk(part, true);
    }

    fn chunk(&mut self, part: Part, last: bool) {
        let chunk = Artifact { id: self.id.take(), name: self.name.take(), ..Artifact::from(part) };
        self.id = Some(host::publish(&chunk, chunk.id.is_some(), last));
    }
}
