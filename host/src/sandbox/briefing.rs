//! What a turn is told at its start.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::a2a::{Json, Message, Timestamp};
use crate::ids::{AgentId, Identity};

#[derive(Deserialize, Serialize)]
pub struct Briefing {
    pub agent: AgentId,
    pub turn: u32,
    pub caller: Arc<Identity>,
    /// In hex, like the seed, as tools such as `jq` round large numbers.
    #[serde(with = "hex")]
    pub trace_id: [u8; 16],
    pub started: Timestamp,
    pub deadline: Timestamp,
    pub accepted_output_modes: Vec<String>,
    pub extensions: Vec<String>,
    pub metadata: Option<Json>,
    /// Of all its random numbers.
    #[serde(with = "hex")]
    pub seed: [u8; 32],
    /// How many of the task's messages came before this turn's.
    pub history_length: usize,
}

/// The task's messages. They are in its log, so the journal does not repeat them.
#[derive(Clone, Deserialize, Serialize)]
pub struct Conversation {
    pub history: Arc<[Arc<Message>]>,
    /// Its task and context ids are set.
    pub message: Arc<Message>,
}

impl Briefing {
    /// As `task.info` defines it.
    pub(super) fn info(&self, message: &Message, delay: std::time::Duration) -> String {
        #[derive(Serialize)]
        struct Info<'a> {
            #[serde(flatten)]
            plain: Value,
            /// Apart from the rest, as a `Value` would round its numbers.
            metadata: &'a Option<Json>,
        }
        let mut caller = json!(self.caller);
        caller["anonymous"] = self.caller.caller.is_anonymous().into();
        let plain = json!({
            "taskId": message.task_id,
            "contextId": message.context_id,
            "turn": self.turn,
            "caller": caller,
            "traceId": hex::encode(self.trace_id),
            "deadline": self.deadline.plus(delay),
            "acceptedOutputModes": self.accepted_output_modes,
            "extensions": self.extensions,
        });
        serde_json::to_string(&Info { plain, metadata: &self.metadata }).expect("plain data")
    }

    /// Picks this turn's messages out of its task's history.
    pub fn conversation(&self, history: &[Arc<Message>]) -> Option<Conversation> {
        let (before, rest) = history.split_at_checked(self.history_length)?;
        Some(Conversation { history: before.into(), message: rest.first()?.clone() })
    }
}
