//! One turn's record: it gathers what the guest publishes, and commits it behind the guest's back.

mod commit;
mod imports;
mod opening;
mod timeline;

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use tokio::sync::Notify;

pub use imports::state_result;
pub use opening::{Opening, Resumption, Room};

use super::Service;
use super::hub::Live;
use crate::a2a::{ArtifactChunk, Event, Message, Part, Role, State, Status, Task};
use crate::catalog::{Agent, Component};
use crate::ids::unique_id;
use crate::policy::Size;
use crate::sandbox::journal::{End, Step};
use crate::sandbox::{
    Allowance, Briefing, Conversation, Ending, Finished, Halt, Journal, Outcome, Program, Reservation, Run, Stop, Tree,
};
use crate::store::{Attempt, NewTurn, Receipt, Spent, StateWrite, StateWritten};
use crate::telemetry::{METRICS, Note, Span};
use crate::tenants::Admitted;

/// How far a guest may run ahead of the disk.
const WINDOW: usize = 1 << 20;

pub struct Recorder {
    pub service: Arc<Service>,
    pub agent: Arc<Agent>,
    pub live: Arc<Live>,
    pub halt: Arc<Halt>,
    pub attempt: Attempt,
    pub briefing: Arc<Briefing>,
    pub conversation: Conversation,
    pub program: Arc<Program>,
    pub tree: Arc<Tree>,
    pub span: Span,
    pub started: Instant,
    pub deadline: Instant,
    pub tokens: Allowance,
    requests: Allowance,
    traffic: Allowance,
    journal: Arc<Journal>,
    /// Keeps its digest in the store until the task pins it.
    _component: Arc<Component>,
    pending: Mutex<Pending>,
    work: Notify,
    committed: Notify,
}

/// What is not yet on its way to the store. Steps join the journal under this lock, so each commits with its effect.
struct Pending {
    events: Vec<Event>,
    unwritten: usize,
    /// The number of the last event so far.
    seq: u64,
    opens: Option<NewTurn>,
    state: Option<Box<StateWrite>>,
    notes: Vec<Note>,
    /// The notes of calls that have not ended.
    calls: BTreeMap<u32, (Note, Instant)>,
    receipt: Option<Receipt>,
    /// Set at the end if the journal is kept.
    end: Option<Box<End>>,
    /// Until then nothing is written, as the turn may yet end in a bare reply.
    announced: bool,
    /// Someone wants a commit, although there may be no event.
    is_urgent: bool,
    is_queued: bool,
    is_on_disk: bool,
    /// Nothing more will be committed.
    is_over: bool,
    /// How many commits were begun, and how many are done.
    commits: (u64, u64),
    /// How many parts the journal has in the store.
    parts: u32,
    /// How many requests the last of them says were sent.
    saved_requests: u64,
    verdict: Option<StateWritten>,
    /// Why the attempt was given up, if a read failed.
    outage: Option<crate::store::Error>,
    spent: Spent,
    /// Bytes of tasks that the guest has read.
    read: usize,
    artifact_ids: HashSet<String>,
    /// A blocking caller holds all of the turn's output until it ends.
    memory: Reservation,
    admitted: Option<Admitted>,
}

impl Pending {
    fn after(task: &Task, seq: u64, spent: Spent, memory: Reservation) -> Self {
        Self {
            events: Vec::with_capacity(4),
            unwritten: 0,
            seq,
            opens: None,
            state: None,
            notes: Vec::new(),
            calls: BTreeMap::new(),
            receipt: None,
            end: None,
            announced: false,
            is_urgent: false,
            is_queued: false,
            is_on_disk: false,
            is_over: false,
            commits: (0, 0),
            parts: 0,
            saved_requests: 0,
            verdict: None,
            outage: None,
            spent,
            read: 0,
            artifact_ids: task.artifacts().map(|artifact| artifact.artifact_id.clone()).collect(),
            memory,
            admitted: None,
        }
    }

    fn push(&mut self, event: Event) {
        self.push_sized(event.size(), event);
    }

    fn push_sized(&mut self, size: usize, event: Event) {
        self.unwritten += size;
        self.spent.output += size as u64;
        self.seq += 1;
        self.events.push(event);
    }
}

impl Recorder {
    pub fn run(self: &Arc<Self>) -> Run {
        Run {
            program: self.program.clone(),
            grant: self.agent.grant.clone(),
            told: Some((self.briefing.clone(), self.conversation.clone())),
            turn: Some(self.clone()),
            journal: self.journal.clone(),
            tree: self.tree.clone(),
            halt: self.halt.clone(),
        }
    }

    /// For a turn that waited in the queue.
    pub fn note_start(&self) {
        let mut pending = self.pending.lock();
        if std::mem::take(&mut pending.is_queued) {
            pending.push(Event::Status(Status::now(State::Working, None)));
            self.work.notify_one();
        }
    }

    /// Counts bytes that the guest made against the task's limit and the host's memory.
    fn make_room(&self, pending: &mut Pending, bytes: usize) -> Result<(), Stop> {
        let limit = self.agent.grant.limits.output;
        if pending.spent.output + bytes as u64 > limit.0 as u64 {
            return Err(Stop::limit("produced more than a task may hold", "output", limit));
        }
        if pending.memory.grow(bytes) { Ok(()) } else { Err(Stop::HostMemory) }
    }

    fn add(&self, pending: &mut Pending, event: Event) -> Result<(), Stop> {
        let size = event.size();
        self.make_room(pending, size)?;
        if let Event::Artifact(ArtifactChunk { artifact, append, .. }) = &event
            && !pending.artifact_ids.contains(&artifact.artifact_id)
        {
            if *append {
                return Err(Stop::Invalid("it appended to an artifact that does not exist".into()));
            }
            pending.artifact_ids.insert(artifact.artifact_id.clone());
        }
        pending.announced = true;
        pending.push_sized(size, event);
        Ok(())
    }

    /// Adds an event in mid-turn. Waits only if the guest is too far ahead of the disk.
    async fn record(&self, event: Event, step: Step) -> Result<(), Stop> {
        let is_far_ahead = {
            let mut pending = self.pending.lock();
            self.add(&mut pending, event)?;
            self.journal.record(step);
            pending.unwritten > WINDOW
        };
        self.work.notify_one();
        if is_far_ahead { self.flush().await } else { Ok(()) }
    }

    fn addressed(&self, message: Message) -> Arc<Message> {
        let Message { task_id, context_id, .. } = &*self.conversation.message;
        Arc::new(Message { task_id: task_id.clone(), context_id: context_id.clone(), ..message })
    }

    /// Adds the turn's last events.
    pub fn close(&self, Finished { result, fuel, peak_memory }: Finished<Outcome>) {
        let mut pending = self.pending.lock();
        // The tenant has its place back before any caller can learn that the turn has ended.
        pending.admitted = None;
        if matches!(result, Err(Stop::Superseded)) {
            pending.is_over = true;
            return self.work.notify_one();
        }
        let (grant, message) = (&self.agent.grant, &self.conversation.message);
        if grant.keep_journal || !result.as_ref().is_ok_and(|outcome| outcome.ending.state() != State::Failed) {
            pending.end = Some(End::new(grant, &result, fuel));
        }
        let state = result.and_then(|outcome| self.add_outcome(&mut pending, outcome)).unwrap_or_else(|stop| {
            // The guest may have succeeded, and its outcome been refused.
            pending.end.get_or_insert_with(|| End::new(grant, &Err(stop.clone()), fuel));
            let reason = host_message(&message.task_id, &message.context_id, stop.to_string());
            pending.push(Event::Status(Status::now(stop.state(), Some(reason))));
            stop.state()
        });
        pending.close_calls();

        let (time, [requests, traffic, tokens]) = (self.started.elapsed(), self.spent_outside());
        pending.receipt =
            Some(Receipt { fuel, peak_memory, micros: time.as_micros() as u64, requests, traffic, tokens });
        pending.announced = true;
        drop(pending);
        self.work.notify_one();

        let (agent, task, memory) = (&self.agent.id, &*message.task_id, Size(peak_memory as usize));
        tracing::debug!(%agent, task, fuel, %memory, requests, ms = time.as_micros() as f64 / 1000.0, "turn ended");
        METRICS.turn(self.agent.label(), state.word(), time, fuel, tokens);
        self.span.end(state == State::Failed, || {
            let attributes = vec![
                ("gen_ai.operation.name", "invoke_agent".into()),
                ("gen_ai.agent.name", agent.to_string()),
                ("agentyard.tenant", agent.tenant.to_string()),
                ("agentyard.fuel", fuel.to_string()),
                ("a2a.task.id", task.into()),
                ("a2a.task.state", state.word().into()),
            ];
            (format!("invoke_agent {agent}"), attributes)
        });
    }

    fn spent_outside(&self) -> [u64; 3] {
        [&self.requests, &self.traffic, &self.tokens].map(Allowance::used)
    }

    fn add_outcome(
        &self,
        pending: &mut Pending,
        Outcome { ending, message, artifacts }: Outcome,
    ) -> Result<State, Stop> {
        for artifact in artifacts {
            self.add(
                pending,
                Event::Artifact(ArtifactChunk { artifact: artifact.into(), append: false, last_chunk: true }),
            )?;
        }
        match (ending, message) {
            (Ending::Reply, Some(message)) if !pending.announced => {
                self.make_room(pending, message.size())?;
                // Nothing was written, so the log can still become the message and its reply.
                pending.events.truncate(1);
                pending.seq = 1;
                pending.push(Event::Reply(Arc::new(Message {
                    context_id: self.conversation.message.context_id.clone(),
                    ..message
                })));
            }
            (_, message) => self.add(
                pending,
                Event::Status(Status::now(ending.state(), message.map(|message| self.addressed(message)))),
            )?,
        }
        Ok(ending.state())
    }
}

/// What the host says on an agent's behalf.
pub fn host_message(task_id: &str, context_id: &str, text: String) -> Arc<Message> {
    let (task_id, context_id, parts) = (task_id.into(), context_id.into(), vec![Part::text(text)]);
    Arc::new(Message { message_id: unique_id(), task_id, context_id, role: Role::Agent, parts, ..Message::default() })
}
