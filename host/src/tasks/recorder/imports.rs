//! What the sandbox and the egress door ask of a turn.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::json;

use super::Recorder;
use crate::a2a::{ArtifactChunk, Event, Json, Message, State, Status, Task};
use crate::egress::{Budget, Failure, Refusal, Sponsor};
use crate::ids::{AgentId, Caller, Name, TaskId};
use crate::policy::StateScope;
use crate::sandbox::{StateChange, StateResult, Stop, Turn};
use crate::store::{self, AuditRecord, Detail, Space, StateWrite, StateWritten};

/// What a state write costs beside its bytes. Each is a commit, so even empty ones must add up.
const STATE_WRITE_OVERHEAD: usize = 4096;

fn fault(error: store::Error) -> Stop {
    tracing::error!(%error, "the store failed");
    Stop::HostFault
}

impl Recorder {
    /// A turn may read as much as a task may hold.
    fn spend_on_reading(&self, bytes: usize) -> Result<(), Stop> {
        let (mut pending, limit) = (self.pending.lock(), self.agent.grant.limits.output);
        pending.read += bytes;
        if pending.read > limit.0 {
            return Err(Stop::limit("read more from tasks than one may hold", "output", limit));
        }
        if pending.memory.grow(bytes) { Ok(()) } else { Err(Stop::HostMemory) }
    }

    fn space(&self, scope: StateScope) -> Space {
        match scope {
            StateScope::Task => Space::Task(self.live.owner.clone(), self.live.id),
            StateScope::Context => Space::Context(self.live.owner.clone(), self.message.context_id.clone()),
            StateScope::Agent => Space::Agent(self.agent.id.clone()),
        }
    }
}

#[async_trait]
impl Turn for Recorder {
    fn names(&self) -> (&AgentId, TaskId) {
        (&self.agent.id, self.live.id)
    }

    fn info(&self) -> String {
        #[derive(serde::Serialize)]
        struct Info<'a> {
            #[serde(flatten)]
            plain: serde_json::Value,
            /// Apart from the rest, as a `Value` would round its numbers.
            metadata: &'a Option<Json>,
        }

        let caller = &self.live.owner.caller;
        let plain = json!({
            "taskId": self.message.task_id,
            "contextId": self.message.context_id,
            "turn": self.attempt.turn,
            "caller": { "id": caller.as_str(), "anonymous": *caller == Caller::Anonymous },
            "deadline": self.deadline,
            "acceptedOutputModes": self.accepted_output_modes,
            "extensions": self.extensions,
        });
        serde_json::to_string(&Info { plain, metadata: &self.metadata }).expect("plain data")
    }

    fn history(&self) -> &[Arc<Message>] {
        &self.history
    }

    async fn read_task(&self, id: &str) -> Result<Option<Task>, Stop> {
        if id == self.message.task_id {
            self.announce().await;
            let published = self.pending.lock().seq;
            self.on_disk(published).await;
        } else if !self.message.reference_task_ids.iter().any(|referenced| referenced == id) {
            return Ok(None);
        }
        let Some(id) = TaskId::parse(id) else { return Ok(None) };
        let load = async |detail| self.service.store.load(&self.live.owner, id, detail).await.map_err(fault);
        if let Some(head) = load(Detail::Head).await? {
            self.spend_on_reading(head.size as usize)?;
        }
        let stored = load(Detail::Artifacts).await?;
        Ok(stored.filter(|stored| stored.reply.is_none()).map(|stored| stored.task))
    }

    async fn progress(&self, note: Option<Message>) -> Result<(), Stop> {
        self.record(Event::Status(Status::now(State::Working, note.map(|note| self.addressed(note))))).await
    }

    async fn publish(&self, chunk: ArtifactChunk) -> Result<(), Stop> {
        self.record(Event::Artifact(chunk)).await
    }

    async fn state(&self, scope: StateScope, key: String) -> Result<Option<Vec<u8>>, Stop> {
        self.service.store.state(self.space(scope), key).await.map_err(fault)
    }

    async fn state_keys(&self, scope: StateScope, prefix: String, after: Option<String>) -> Result<Vec<String>, Stop> {
        self.service.store.state_keys(self.space(scope), prefix, after).await.map_err(fault)
    }

    async fn change_state(
        &self,
        scope: StateScope,
        StateChange { key, expected, value }: StateChange,
    ) -> Result<StateResult, Stop> {
        let bytes = STATE_WRITE_OVERHEAD
            + [value.as_ref(), expected.iter().flatten().next()]
                .iter()
                .flatten()
                .map(|bytes| bytes.len())
                .sum::<usize>();
        {
            let mut pending = self.pending.lock();
            self.spend(&mut pending, bytes)?;
            pending.size += bytes as u64;
        }
        self.announce().await;
        let (space, quota) = (self.space(scope), self.agent.grant.state.size.0);
        let write = StateWrite { task: self.live.id, attempt: self.attempt, space, key, expected, value, quota };
        Ok(match self.service.store.write_state(write).await.map_err(fault)? {
            StateWritten::Done => StateResult::Written,
            StateWritten::NotAsExpected => StateResult::NotAsExpected,
            StateWritten::OverQuota => StateResult::OverQuota,
        })
    }
}

#[async_trait]
impl Sponsor for Recorder {
    async fn before_sending(&self) -> Result<(), Failure> {
        self.announce().await;
        self.halt.reason().map_or(Ok(()), |_| Err(Failure::Unreachable("the turn has ended".into())))
    }

    async fn secret(&self, name: &Name) -> Result<Option<String>, Failure> {
        let secret = self.service.store.secret(&self.agent.id.tenant, name).await;
        secret.map_err(|error| Failure::Unreachable(fault(error).to_string()))
    }

    async fn refused(&self, request: &str, Refusal { reason, remedy }: &Refusal) {
        let (agent, task) = self.names();
        tracing::warn!(%agent, %task, request, reason, to_allow = remedy, "an outbound request was refused");
        let record = AuditRecord {
            agent: agent.name.to_string(),
            task: task.to_string(),
            remedy: remedy.clone(),
            ..AuditRecord::new("http-refused", &agent.tenant, format!("{request}: {reason}"))
        };
        if let Err(error) = self.service.store.audit(record).await {
            self.halt.stop(fault(error));
        }
    }

    fn exhausted(&self, budget: Budget) {
        let limits = &self.agent.grant.limits;
        self.halt.stop(match budget {
            Budget::Requests => Stop::limit("sent too many requests", "requests", limits.requests),
            Budget::Traffic => Stop::limit("sent and received too much", "traffic", limits.traffic),
        });
    }
}
