//! What the sandbox needs from the task service, and what it hands back.

use std::sync::Arc;

use async_trait::async_trait;

use super::Stop;
use crate::a2a::{Artifact, ArtifactChunk, Message, State, Task};
use crate::egress::Sponsor;
use crate::ids::{AgentId, TaskId};
use crate::policy::StateScope;

/// The task that a guest is working on. An error ends the turn.
#[async_trait]
pub trait Turn: Sponsor {
    fn names(&self) -> (&AgentId, TaskId);

    /// As `task.info` defines it.
    fn info(&self) -> String;

    fn history(&self) -> &[Arc<Message>];

    async fn read_task(&self, id: &str) -> Result<Option<Task>, Stop>;

    async fn progress(&self, note: Option<Message>) -> Result<(), Stop>;

    async fn publish(&self, chunk: ArtifactChunk) -> Result<(), Stop>;

    async fn state(&self, scope: StateScope, key: String) -> Result<Option<Vec<u8>>, Stop>;

    async fn state_keys(&self, scope: StateScope, prefix: String, after: Option<String>) -> Result<Vec<String>, Stop>;

    async fn change_state(&self, scope: StateScope, change: StateChange) -> Result<StateResult, Stop>;
}

pub struct StateChange {
    pub key: String,
    /// If set, write only if the key holds this.
    pub expected: Option<Option<Vec<u8>>>,
    pub value: Option<Vec<u8>>,
}

pub enum StateResult {
    Written,
    NotAsExpected,
    OverQuota,
}

/// What `handle` returned, checked against the protocol.
pub struct Outcome {
    pub ending: Ending,
    /// Its task and context ids are not yet set.
    pub message: Option<Message>,
    pub artifacts: Vec<Artifact>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Reply,
    In(State),
}
