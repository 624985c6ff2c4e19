//! What the sandbox needs from the task service, and what it hands back.

use std::sync::Arc;

use async_trait::async_trait;
use futures_util::stream::BoxStream;
use http::{HeaderMap, Method};
use serde::{Deserialize, Serialize};

use super::Stop;
use super::journal::{Conclusion, End, News, Step, checksum};
use crate::a2a::{Artifact, ArtifactChunk, Message, Parts, State, Task, text_of};
use crate::egress::Body;
use crate::policy::StateScope;
use crate::telemetry::Note;

const MAX_CONCLUSION: usize = 2000;

/// The task that a guest is working on. An error ends the turn.
///
/// A method that is given a [`Step`] adds it to the journal, in such a way that it is committed with its effect.
#[async_trait]
pub trait Turn: Send + Sync {
    fn note(&self, note: Note);

    async fn read_task(&self, id: &str) -> Result<Option<Task>, Stop>;

    async fn progress(&self, note: Option<Message>, step: Step) -> Result<(), Stop>;

    async fn publish(&self, chunk: ArtifactChunk, step: Step) -> Result<(), Stop>;

    async fn state(&self, scope: StateScope, key: String) -> Result<Option<Vec<u8>>, Stop>;

    async fn state_keys(&self, scope: StateScope, prefix: String, after: Option<String>) -> Result<Vec<String>, Stop>;

    async fn change_state(&self, scope: StateScope, change: StateChange, step: Step) -> Result<StateResult, Stop>;

    /// Commits the journal without waiting, as it now holds something that could not be learned again.
    fn save_journal(&self);

    /// Called once, at the first call out.
    fn outside(self: Arc<Self>) -> Arc<dyn Outside>;
}

pub type Feed = BoxStream<'static, News>;

pub trait Outside: Send + Sync {
    /// The call counts from now, and not from when its feed is first polled.
    fn call(self: Arc<Self>, order: Order) -> Feed;
}

pub struct Order {
    /// Counts the turn's calls. It is the same in every attempt.
    pub number: u32,
    /// An earlier attempt may have sent it.
    pub again: bool,
    pub request: Request,
}

pub enum Request {
    Http { method: Method, url: String, headers: HeaderMap, body: Body },
    FindPeers { skill: Option<String> },
    SendToPeer { parts: Parts, options: String },
    CancelAtPeer { peer: String, task_id: String },
    Chat(String),
    ListTools,
    InvokeTool { name: String, arguments: String },
}

pub struct StateChange {
    pub key: String,
    /// If set, write only if the key holds this.
    pub expected: Option<Option<Vec<u8>>>,
    pub value: Option<Vec<u8>>,
}

#[derive(Clone, Copy, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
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

impl Ending {
    pub fn state(self) -> State {
        if let Self::In(state) = self { state } else { State::Completed }
    }
}

impl End {
    pub fn new(grant: &crate::policy::Grant, result: &Result<Outcome, Stop>, fuel: u64) -> Box<Self> {
        let (conclusion, by_host) =
            (Conclusion::of(result), !matches!(result, Ok(_) | Err(Stop::Trap | Stop::Invalid(_))));
        Box::new(Self { grant: grant.observable(), home: grant.home.clone(), conclusion, fuel, by_host })
    }
}

impl Conclusion {
    pub fn of(result: &Result<Outcome, Stop>) -> Self {
        let (state, text, sum) = match result {
            Ok(Outcome { ending, message, artifacts }) => {
                let parts =
                    message.iter().flat_map(|said| &said.parts).chain(artifacts.iter().flat_map(|made| &made.parts));
                let text = message.as_ref().map(|said| text_of(&said.parts)).unwrap_or_default();
                (ending.state(), text, checksum(parts.map(|part| part.content_bytes())))
            }
            Err(stop) => (stop.state(), stop.to_string(), 0),
        };
        Self { state: state.word().into(), text: format!("{text:.MAX_CONCLUSION$}"), sum }
    }
}
