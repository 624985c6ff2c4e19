//! The two ways that a turn's record begins: with a message, or from a journal.

use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::{Pending, Recorder};
use crate::a2a::{Event, Message, SendRequest, State, Status, Task, Timestamp};
use crate::catalog::{Agent, Component};
use crate::sandbox::journal::{Mode, Part, Past};
use crate::sandbox::{Allowance, Briefing, Conversation, Halt, Journal, Program, Reservation, Stop, Tree, Turn};
use crate::store::{Attempt, Fingerprint, NewTurn, Spent, StoredTask};
use crate::tasks::hub::Live;
use crate::tasks::push_configs::inline_push;
use crate::tasks::{Call, Service};
use crate::telemetry::{Note, NoteKind, Span, SpanKind, Trace};
use crate::tenants::Admitted;

/// What a turn needs of the host, taken before anything is promised.
pub struct Room {
    pub component: Arc<Component>,
    pub program: Arc<Program>,
    pub memory: Reservation,
    pub admitted: Admitted,
}

/// Where a new turn starts from.
pub struct Opening {
    pub live: Arc<Live>,
    pub task: Task,
    /// For any turn but the first: the task's last event and attempt, and what it has spent.
    pub before: Option<(u64, Attempt, Spent)>,
    pub fingerprint: Option<Fingerprint>,
}

pub struct Resumption {
    pub live: Arc<Live>,
    pub halt: Arc<Halt>,
    pub stored: StoredTask,
    pub briefing: Arc<Briefing>,
    pub conversation: Conversation,
    pub journal: Vec<Part>,
}

/// What the two ways differ in.
struct Start {
    live: Arc<Live>,
    halt: Arc<Halt>,
    attempt: Attempt,
    told: (Arc<Briefing>, Conversation),
    past: Option<Past>,
    spent: [u64; 3],
    tree: Arc<Tree>,
    started: Instant,
    span: Span,
    pending: Pending,
}

impl Recorder {
    pub fn open(
        service: Arc<Service>,
        call: &Call,
        request: SendRequest,
        opening: Opening,
        room: Room,
        is_seated: bool,
    ) -> Arc<Self> {
        let (Opening { live, mut task, before, fingerprint }, SendRequest { message, configuration, metadata }) =
            (opening, request);
        let (Room { component, program, memory, admitted }, limits) = (room, &call.agent.grant.limits);
        let message = Arc::new(Message { task_id: task.id.clone(), context_id: task.context_id.clone(), ..message });
        let (after, turn, spent) =
            before.map_or((0, 1, Spent::default()), |(seq, attempt, spent)| (seq, attempt.turn + 1, spent));
        let span = Span::start(call.trace.as_ref(), SpanKind::Server);

        let mut pending = Pending::after(&task, after, spent, memory);
        pending.announced = before.is_some() || !component.description.may_reply;
        pending.is_queued = !is_seated;
        pending.opens = Some(NewTurn {
            push: configuration
                .task_push_notification_config
                .map(|config| inline_push(*config, &task.id, call.version)),
            context_id: task.context_id,
            digest: component.digest(),
            request: fingerprint,
            parent: call.parent.as_ref().map(|(id, _)| *id),
            trace: span.trace.to_stored(),
        });
        pending.push(Event::Received(message.clone()));
        pending.push(Event::Status(Status::now(if is_seated { State::Working } else { State::Submitted }, None)));
        task.history.extend(task.status.message);

        let halt = Arc::new(Halt::default());
        if turn > limits.turns {
            halt.stop(Stop::limit("had too many turns in one task", "turns", limits.turns));
        } else if pending.spent.output > limits.output.0 as u64 {
            halt.stop(Stop::limit("was sent more than a task may hold", "output", limits.output));
        }
        let (started, now) = (Instant::now(), Timestamp::now());
        let tree =
            call.parent.as_ref().map_or_else(|| Tree::rooted_in(&call.agent.grant, started), |(_, tree)| tree.clone());
        let briefing = Briefing {
            agent: call.agent.id.clone(),
            turn,
            caller: call.identity.clone(),
            trace_id: span.trace.id(),
            started: now,
            deadline: now.plus(limits.timeout.0.min(tree.deadline.saturating_duration_since(started))),
            accepted_output_modes: configuration.accepted_output_modes,
            extensions: call.extensions.clone(),
            metadata,
            seed: rand::random(),
            history_length: task.history.len(),
        };
        let (told, attempt) =
            ((briefing.into(), Conversation { history: task.history.into(), message }), Attempt { turn, number: 1 });
        let start = Start { live, halt, attempt, told, past: None, spent: [0; 3], tree, started, span, pending };
        Self::new(service, call.agent.clone(), start, (component, program, admitted))
    }

    /// The attempt gets its whole timeout and fuel again, and is the root of its own call tree.
    pub fn resume(service: Arc<Service>, agent: Arc<Agent>, resumption: Resumption, room: Room) -> Arc<Self> {
        let Resumption { live, halt, stored, briefing, conversation, journal } = resumption;
        let mut pending = Pending::after(&stored.task, stored.seq, stored.spent, room.memory);
        (pending.announced, pending.is_on_disk, pending.parts) = (true, true, journal.len() as u32);
        pending.is_queued = stored.task.status.state == State::Submitted;
        let (started, spent) = (Instant::now(), journal.last().map(|part| part.spent).unwrap_or_default());
        let tree = Tree::rooted_in(&agent.grant, started);
        tree.tokens.spend(spent[2]);
        let (past, span) = (
            Past::new(Mode::Resume, briefing.started, journal),
            Span::start(Some(&Trace::from_stored(stored.trace)), SpanKind::Internal),
        );
        let start = Start {
            live,
            halt,
            attempt: stored.attempt,
            told: (briefing, conversation),
            past: Some(past),
            spent,
            tree,
            started,
            span,
            pending,
        };
        let this = Self::new(service, agent, start, (room.component, room.program, room.admitted));
        this.note(Note::now(
            NoteKind::Resumed,
            &format!("The turn was cut off. This is attempt {}.", stored.attempt.number),
        ));
        this
    }

    fn new(
        service: Arc<Service>,
        agent: Arc<Agent>,
        start: Start,
        held: (Arc<Component>, Arc<Program>, Admitted),
    ) -> Arc<Self> {
        let Start { live, halt, attempt, told: (briefing, conversation), past, spent, tree, started, span, pending } =
            start;
        let (limits, (component, program, admitted)) = (&agent.grant.limits, held);
        Arc::new(Self {
            journal: Journal::new(past, agent.share.memory()),
            deadline: tree.deadline.min(started + limits.timeout.0),
            requests: Allowance::new(limits.requests.into(), spent[0]),
            traffic: Allowance::new(limits.traffic.0 as u64, spent[1]),
            tokens: Allowance::new(agent.grant.llm.tokens, spent[2]),
            pending: Mutex::new(Pending { admitted: Some(admitted), ..pending }),
            work: Notify::new(),
            committed: Notify::new(),
            _component: component,
            service,
            agent,
            live,
            halt,
            briefing,
            conversation,
            program,
            tree,
            span,
            started,
            attempt,
        })
    }
}
