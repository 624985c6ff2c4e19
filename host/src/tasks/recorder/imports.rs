//! What the sandbox and the egress door ask of a turn.

use std::sync::Arc;

use async_trait::async_trait;

use super::Recorder;
use crate::a2a::{ArtifactChunk, Event, Message, State, Status, Task};
use crate::egress::{Budget, Failure, Holder, Refusal, Sponsor};
use crate::ids::{Name, TaskId, Tenant};
use crate::policy::StateScope;
use crate::sandbox::journal::Step;
use crate::sandbox::{Outside, StateChange, StateResult, Stop, Turn};
use crate::store::{self, AuditRecord, Detail, Space, StateWrite, StateWritten};
use crate::tasks::outbound::Outbound;
use crate::telemetry::{METRICS, Note, NoteKind};

/// What a state write costs beside its bytes. Each is a commit, so even empty ones must add up.
const STATE_WRITE_OVERHEAD: usize = 4096;

pub fn state_result(written: StateWritten) -> StateResult {
    match written {
        StateWritten::Done => StateResult::Written,
        StateWritten::NotAsExpected => StateResult::NotAsExpected,
        StateWritten::OverQuota => StateResult::OverQuota,
    }
}

impl Recorder {
    /// The store's failure is not the task's, so this attempt is given up and the turn is resumed later.
    fn outage(&self, error: store::Error) -> Stop {
        self.pending.lock().outage = Some(error);
        self.halt.stop(Stop::Superseded);
        Stop::Superseded
    }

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
            StateScope::Context => {
                Space::Context(self.live.owner.clone(), self.conversation.message.context_id.clone())
            }
            StateScope::Agent => Space::Agent(self.agent.id.clone()),
        }
    }

    /// `action` is for the audit log.
    pub async fn refuse(&self, action: &'static str, request: &str, Refusal { reason, remedy }: &Refusal) {
        let (agent, task, trace) = (&self.agent.id, self.live.id, hex::encode(self.briefing.trace_id));
        let tenant = agent.tenant.name();
        tracing::warn!(tenant, %agent, %task, trace, request, reason, to_allow = remedy, "an outbound request was refused");
        METRICS.refusal(action);
        let detail = format!("{request}: {reason}");
        self.note(Note::now(NoteKind::Refused, &detail).with_detail(remedy));
        let record =
            AuditRecord { remedy: remedy.clone(), ..AuditRecord::of_task(action, &self.live.owner, task, detail) };
        if let Err(error) = self.service.store.audit(record).await {
            self.outage(error);
        }
    }
}

#[async_trait]
impl Turn for Recorder {
    fn note(&self, note: Note) {
        self.pending.lock().add_note(note);
        self.work.notify_one();
    }

    async fn read_task(&self, id: &str) -> Result<Option<Task>, Stop> {
        let message = &self.conversation.message;
        if id == message.task_id {
            self.flush().await?;
        } else if !message.reference_task_ids.iter().any(|referenced| referenced == id) {
            return Ok(None);
        }
        let Some(id) = TaskId::parse(id) else { return Ok(None) };
        let load = async |detail| {
            self.service.store.load(&self.live.owner, id, detail).await.map_err(|error| self.outage(error))
        };
        if let Some(head) = load(Detail::Head).await? {
            self.spend_on_reading(head.spent.output as usize)?;
        }
        let stored = load(Detail::Artifacts).await?;
        Ok(stored.filter(|stored| stored.reply.is_none()).map(|stored| stored.task))
    }

    async fn progress(&self, note: Option<Message>, step: Step) -> Result<(), Stop> {
        self.record(Event::Status(Status::now(State::Working, note.map(|note| self.addressed(note)))), step).await
    }

    async fn publish(&self, chunk: ArtifactChunk, step: Step) -> Result<(), Stop> {
        self.record(Event::Artifact(chunk), step).await
    }

    async fn state(&self, scope: StateScope, key: String) -> Result<Option<Vec<u8>>, Stop> {
        self.service.store.state(self.space(scope), key).await.map_err(|error| self.outage(error))
    }

    async fn state_keys(&self, scope: StateScope, prefix: String, after: Option<String>) -> Result<Vec<String>, Stop> {
        self.service.store.state_keys(self.space(scope), prefix, after).await.map_err(|error| self.outage(error))
    }

    async fn change_state(&self, scope: StateScope, change: StateChange, step: Step) -> Result<StateResult, Stop> {
        let StateChange { key, expected, value } = change;
        let bytes = STATE_WRITE_OVERHEAD + value.iter().chain(expected.iter().flatten()).map(Vec::len).sum::<usize>();
        let (space, quota) = (self.space(scope), self.agent.grant.state.size.0);
        {
            let mut pending = self.pending.lock();
            self.make_room(&mut pending, bytes)?;
            pending.spent.output += bytes as u64;
            (pending.state, pending.is_urgent) =
                (Some(Box::new(StateWrite { space, key, expected, value, quota })), true);
            self.journal.record(step);
        }
        self.flush().await?;
        self.pending.lock().verdict.take().map(state_result).ok_or(Stop::HostFault)
    }

    fn save_journal(&self) {
        self.pending.lock().is_urgent = true;
        self.work.notify_one();
    }

    fn outside(self: Arc<Self>) -> Arc<dyn Outside> {
        Arc::new(Outbound::new(self))
    }
}

#[async_trait]
impl Sponsor for Recorder {
    async fn before_sending(&self, harmless: bool) -> Result<(), Failure> {
        let ended = || Failure::Unreachable("the turn has ended".into());
        if !harmless || !self.is_on_disk() {
            self.flush().await.map_err(|_| ended())?;
        }
        let is_closed = !harmless && self.pending.lock().receipt.is_some();
        if is_closed || self.halt.reason().is_some() { Err(ended()) } else { Ok(()) }
    }

    async fn secret(&self, holder: Holder, name: &Name) -> Result<Option<String>, Failure> {
        let tenant = if holder == Holder::Operator { &Tenant::OPERATOR } else { &self.agent.id.tenant };
        self.service
            .store
            .secret(tenant, name)
            .await
            .map_err(|error| Failure::Unreachable(self.outage(error).to_string()))
    }

    async fn refused(&self, request: &str, refusal: &Refusal) {
        self.refuse("http-refused", request, refusal).await;
    }

    fn spend(&self, budget: Budget, amount: u64) -> Result<(), Failure> {
        let limits = &self.agent.grant.limits;
        self.halt.stop(match budget {
            Budget::Requests if !self.requests.spend(amount) => {
                Stop::limit("sent too many requests", "requests", limits.requests)
            }
            Budget::Traffic if !self.traffic.spend(amount) => {
                Stop::limit("sent and received too much", "traffic", limits.traffic)
            }
            _ => return Ok(()),
        });
        Err(Failure::Broken("the turn's budget is spent".into()))
    }
}
