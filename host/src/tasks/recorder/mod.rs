//! One turn's record: it gathers what the guest publishes, and commits it behind the guest's back.

mod commit;
mod imports;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::driver::Place;
use super::hub::Live;
use super::push_configs::inline_push;
use super::{Call, Service};
use crate::a2a::{ArtifactChunk, Event, Json, Message, Part, Role, SendRequest, State, Status, Task, Timestamp};
use crate::catalog::{Agent, Component};
use crate::ids::unique_id;
use crate::policy::Size;
use crate::sandbox::{Ending, Finished, Halt, Outcome, Reservation, Stop};
use crate::store::{Attempt, Fingerprint, NewTurn, Receipt};

/// How far a guest may run ahead of the disk.
const WINDOW: usize = 1 << 20;

/// Where a turn starts from.
pub struct Opening {
    pub live: Arc<Live>,
    pub task: Task,
    /// For any turn but the first: the task's last event, attempt and size.
    pub before: Option<(u64, Attempt, u64)>,
    pub fingerprint: Option<Fingerprint>,
}

pub struct Recorder {
    pub service: Arc<Service>,
    pub agent: Arc<Agent>,
    pub live: Arc<Live>,
    pub halt: Arc<Halt>,
    pub message: Arc<Message>,
    pub started: Instant,
    /// Keeps its digest in the store until the task pins it.
    _component: Arc<Component>,
    attempt: Attempt,
    /// The number of the last event before this turn's.
    after: u64,
    deadline: Timestamp,
    history: Vec<Arc<Message>>,
    accepted_output_modes: Vec<String>,
    extensions: Vec<String>,
    metadata: Option<Json>,
    pending: Mutex<Pending>,
    work: Notify,
}

/// What is not yet on its way to the store.
struct Pending {
    events: Vec<Event>,
    unwritten: usize,
    /// The number of the last event so far.
    seq: u64,
    opens: Option<NewTurn>,
    receipt: Option<Receipt>,
    /// Until then nothing is written, as the turn may yet end in a bare reply.
    announced: bool,
    size: u64,
    /// Bytes of tasks that the guest has read.
    read: usize,
    artifact_ids: HashSet<String>,
    /// A blocking caller holds all of the turn's output until it ends.
    memory: Reservation,
}

impl Pending {
    fn push(&mut self, event: Event) {
        self.unwritten += event.size();
        self.size += event.size() as u64;
        self.seq += 1;
        self.events.push(event);
    }
}

impl Recorder {
    pub fn new(
        service: Arc<Service>,
        call: &Call,
        request: SendRequest,
        Opening { live, mut task, before, fingerprint }: Opening,
        component: Arc<Component>,
        place: &Place,
        memory: Reservation,
    ) -> Arc<Self> {
        let SendRequest { message, configuration, metadata } = request;
        let message = Arc::new(Message { task_id: task.id.clone(), context_id: task.context_id.clone(), ..message });
        let (after, turn, size) = before.map_or((0, 1, 0), |(seq, attempt, size)| (seq, attempt.turn + 1, size));
        let push =
            configuration.task_push_notification_config.map(|config| inline_push(*config, &task.id, call.version));

        let mut pending = Pending {
            events: Vec::with_capacity(4),
            unwritten: 0,
            read: 0,
            seq: after,
            receipt: None,
            announced: before.is_some() || !component.description.may_reply,
            size,
            artifact_ids: task.artifacts().map(|artifact| artifact.artifact_id.clone()).collect(),
            memory,
            opens: Some(NewTurn {
                context_id: task.context_id,
                digest: component.digest(),
                request: fingerprint,
                push,
            }),
        };
        pending.push(Event::Received(message.clone()));
        let state = if matches!(place, Place::Seated(_)) { State::Working } else { State::Submitted };
        pending.push(Event::Status(Status::now(state, None)));
        task.history.extend(task.status.message);

        let limits = &call.agent.grant.limits;
        let halt = Arc::new(Halt::default());
        if turn > limits.turns {
            halt.stop(Stop::limit("had too many turns in one task", "turns", limits.turns));
        } else if pending.size > limits.output.0 as u64 {
            halt.stop(Stop::limit("was sent more than a task may hold", "output", limits.output));
        }
        Arc::new(Self {
            service,
            agent: call.agent.clone(),
            live,
            halt,
            message,
            started: Instant::now(),
            _component: component,
            attempt: Attempt { turn, number: 1 },
            after,
            deadline: Timestamp::now().plus(limits.timeout.0),
            history: task.history,
            accepted_output_modes: configuration.accepted_output_modes,
            extensions: call.extensions.clone(),
            metadata,
            pending: Mutex::new(pending),
            work: Notify::new(),
        })
    }

    /// For a turn that waited in the queue.
    pub fn note_start(&self) {
        self.pending.lock().push(Event::Status(Status::now(State::Working, None)));
        self.work.notify_one();
    }

    /// Counts bytes that the guest made against the task's limit and the host's memory.
    fn spend(&self, pending: &mut Pending, bytes: usize) -> Result<(), Stop> {
        let limit = self.agent.grant.limits.output;
        if pending.size + bytes as u64 > limit.0 as u64 {
            return Err(Stop::limit("produced more than a task may hold", "output", limit));
        }
        if pending.memory.grow(bytes) { Ok(()) } else { Err(Stop::HostMemory) }
    }

    fn add(&self, pending: &mut Pending, event: Event) -> Result<(), Stop> {
        self.spend(pending, event.size())?;
        if let Event::Artifact(ArtifactChunk { artifact, append, .. }) = &event
            && !pending.artifact_ids.contains(&artifact.artifact_id)
        {
            if *append {
                return Err(Stop::Invalid("it appended to an artifact that does not exist".into()));
            }
            pending.artifact_ids.insert(artifact.artifact_id.clone());
        }
        pending.announced = true;
        pending.push(event);
        Ok(())
    }

    /// Adds an event in mid-turn. Waits only if the guest is too far ahead of the disk.
    async fn record(&self, event: Event) -> Result<(), Stop> {
        let behind = {
            let mut pending = self.pending.lock();
            self.add(&mut pending, event)?;
            (pending.unwritten > WINDOW).then_some(pending.seq)
        };
        self.work.notify_one();
        if let Some(seq) = behind {
            self.on_disk(seq).await;
        }
        Ok(())
    }

    /// Returns once the task and this turn are on disk.
    async fn announce(&self) {
        self.pending.lock().announced = true;
        self.work.notify_one();
        self.on_disk(self.after + 1).await;
    }

    /// If the commit fails, the turn is halted, and whoever waits here is dropped with it.
    async fn on_disk(&self, seq: u64) {
        self.live.until(|feed| (feed.seq >= seq).then_some(())).await;
    }

    fn addressed(&self, message: Message) -> Arc<Message> {
        Arc::new(Message {
            task_id: self.message.task_id.clone(),
            context_id: self.message.context_id.clone(),
            ..message
        })
    }

    /// Adds the turn's last events.
    pub fn close(&self, Finished { result, usage }: Finished<Outcome>) {
        let mut pending = self.pending.lock();
        if let Err(stop) = result.and_then(|outcome| self.add_outcome(&mut pending, outcome)) {
            let state = if matches!(stop, Stop::Canceled) { State::Canceled } else { State::Failed };
            let reason = host_message(&self.message.task_id, &self.message.context_id, stop.to_string());
            pending.push(Event::Status(Status::now(state, Some(reason))));
        }
        let micros = self.started.elapsed().as_micros() as u64;
        let crate::sandbox::Usage { fuel, peak_memory, requests, traffic } = usage;
        let (agent, task, memory) = (&self.agent.id, self.live.id, Size(peak_memory as usize));
        tracing::debug!(%agent, %task, fuel, %memory, requests, ms = micros as f64 / 1000.0, "turn ended");
        pending.receipt = Some(Receipt { fuel, peak_memory, micros, requests, traffic });
        pending.announced = true;
        drop(pending);
        self.work.notify_one();
    }

    fn add_outcome(&self, pending: &mut Pending, Outcome { ending, message, artifacts }: Outcome) -> Result<(), Stop> {
        for artifact in artifacts {
            self.add(
                pending,
                Event::Artifact(ArtifactChunk { artifact: artifact.into(), append: false, last_chunk: true }),
            )?;
        }
        match (ending, message) {
            (Ending::Reply, Some(message)) if !pending.announced => {
                self.spend(pending, message.size())?;
                // Nothing was written, so the log can still become the message and its reply.
                pending.events.truncate(1);
                pending.seq = 1;
                pending
                    .push(Event::Reply(Arc::new(Message { context_id: self.message.context_id.clone(), ..message })));
                Ok(())
            }
            (ending, message) => {
                let state = if let Ending::In(state) = ending { state } else { State::Completed };
                self.add(pending, Event::Status(Status::now(state, message.map(|message| self.addressed(message)))))
            }
        }
    }
}

/// What the host says on an agent's behalf.
pub fn host_message(task_id: &str, context_id: &str, text: String) -> Arc<Message> {
    let (task_id, context_id, parts) = (task_id.into(), context_id.into(), vec![Part::text(text)]);
    Arc::new(Message { message_id: unique_id(), task_id, context_id, role: Role::Agent, parts, ..Message::default() })
}
