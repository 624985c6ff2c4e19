//! Decides what a message is: a resend, the start of a task, or the next turn of one.
//!
//! A caller can hang up at any `await`, so nothing here changes before the last one.

use std::sync::Arc;

use super::driver::{Place, Plan};
use super::follower::Follower;
use super::hub::Running;
use super::recorder::{Opening, Recorder, Room};
use super::updates::View;
use super::{Call, Service, parse_id};
use crate::a2a::{Error, ErrorKind, Result, SendRequest, Task};
use crate::catalog::Component;
use crate::ids::TaskId;
use crate::sandbox::Program;
use crate::store::{Detail, Fingerprint};

/// How often a message is looked at afresh after another host got in first.
const RACES: usize = 3;

impl Service {
    /// Returns once the message's turn is on disk. The outer error says that nothing was started.
    pub(super) async fn send(self: &Arc<Self>, call: &Call, mut request: SendRequest) -> Result<Result<View>> {
        let mut races = if self.store.is_shared() { RACES } else { 0 };
        loop {
            let spare = (races > 0).then(|| request.clone());
            let mut view = self.admit(call, request).await?;
            match (view.open().await, spare) {
                (Err(lost), Some(again)) if lost.kind == ErrorKind::Conflict => (request, races) = (again, races - 1),
                (opened, _) => return Ok(opened.map(|()| view)),
            }
        }
    }

    async fn admit(self: &Arc<Self>, call: &Call, request: SendRequest) -> Result<View> {
        let message = &request.message;
        let is_first = message.task_id.is_empty();
        // Anonymous callers share an owner, so one of them could collect another's task by sending the same text.
        let deduplicate = call.agent.grant.deduplicate && !(is_first && call.owner.caller.is_anonymous());
        let hash = || message.fingerprint(&call.owner);
        let fingerprint = deduplicate.then(|| crate::heavy::run(message.size(), hash));

        let history_length = request.configuration.history_length;
        let view = match is_first {
            true => self.start_task(call, request, fingerprint).await?,
            false => Box::pin(self.continue_task(call, request, fingerprint)).await?,
        };
        Ok(View { history_length, ..view })
    }

    async fn start_task(
        self: &Arc<Self>,
        call: &Call,
        request: SendRequest,
        fingerprint: Option<Fingerprint>,
    ) -> Result<View> {
        let component = &call.agent.component;
        // Loading may be slow, so it comes before the lock.
        let program = self.program(component).await?;
        let mut _only_copy = None;
        if let Some(fingerprint) = fingerprint {
            _only_copy = Some(self.resend_locks[fingerprint as usize % self.resend_locks.len()].lock().await);
            if let Some(id) = self.store.find_request(&call.agent.id.tenant, fingerprint).await?
                && let Some(view) = Box::pin(self.rejoin(call, id)).await?
            {
                return Ok(view);
            }
        }

        let given = &request.message.context_id;
        if !given.is_empty() && call.owner.caller.is_anonymous() && !self.store.has_context(&call.owner, given).await? {
            return Err(Error::invalid(
                "message.contextId",
                "an anonymous caller can only continue a context that the host made",
            ));
        }
        let room = self.make_room(call, &request, component.clone(), program, 0)?;
        let live = self.hub.open(&call.owner, self.store.new_task(fingerprint));
        let context_id = if given.is_empty() { live.id.new_context() } else { given.clone() };
        let task = Task { id: live.id.text(), context_id, ..Task::default() };
        Ok(self.launch(call, request, room, Opening { live, task, before: None, fingerprint }))
    }

    /// The task that an earlier copy of a first message started, unless it was deleted or never stored.
    async fn rejoin(&self, call: &Call, id: TaskId) -> Result<Option<View>> {
        let live = self.hub.open(&call.owner, id);
        let follower = Follower::new(self.store.clone(), live.clone());
        let running = live.read(|feed| feed.turn.as_ref().map(|turn| (turn.after, turn.context_id.clone())));
        Ok(match (self.store.load(&call.owner, id, Detail::Artifacts).await?, running) {
            (Some(stored), _) => Some(View::of(call, stored, follower, None)?),
            (None, Some((after, context_id))) => {
                let task = Task { id: id.to_string(), context_id, ..Task::default() };
                Some(View { task, reply: None, follower, turn_after: Some(after), history_length: None, _memory: None })
            }
            (None, None) => None,
        })
    }

    async fn continue_task(
        self: &Arc<Self>,
        call: &Call,
        request: SendRequest,
        fingerprint: Option<Fingerprint>,
    ) -> Result<View> {
        let live = self.hub.open(&call.owner, parse_id(&request.message.task_id)?);
        let _gate = live.gate.lock().await;
        let follower = Follower::new(self.store.clone(), live.clone());
        // In this order: with the gate held and no turn running, only another host can make the store's word stale.
        let running = live.running();
        let stored = self.find(&call.owner, live.id, Detail::Artifacts).await?;

        let context_id = &request.message.context_id;
        if !context_id.is_empty() && *context_id != stored.task.context_id {
            return Err(Error::invalid("message.contextId", "is not the context of this task"));
        }
        if let Some(fingerprint) = fingerprint {
            if self.store.has_request(&call.owner, live.id, fingerprint).await? {
                // Its turn may have reached the disk only since the task was read.
                return View::of(call, self.find(&call.owner, live.id, Detail::Artifacts).await?, follower, None);
            }
            if let Some(twin) =
                running.as_ref().filter(|turn| turn.request == Some(fingerprint) && turn.after == stored.seq)
            {
                return View::of(call, stored, follower, Some(twin.after));
            }
        }
        let state = stored.task.status.state;
        if state.is_terminal() {
            return Err(ErrorKind::UnsupportedOperation.error(format!(
                "the task is {} and takes no more messages; to go on, keep the contextId and drop the taskId",
                state.word(),
            )));
        }
        if state.is_active() || stored.to_cancel || running.is_some_and(|turn| turn.after == stored.seq) {
            return Err(
                ErrorKind::UnsupportedOperation.error("the task is still working; wait until it asks for input")
            );
        }
        // The last turn's end is on disk, and may be a moment from being published.
        live.idle().await;

        let component = self.pinned(&call.agent.component, stored.digest).await?;
        let program = self.program(&component).await?;
        if let Some(config) = &request.configuration.task_push_notification_config {
            self.check_push_count(&live, &super::push_configs::inline_id(config)).await?;
        }
        let room = self.make_room(call, &request, component, program, stored.spent.output as usize)?;
        let before = Some((stored.seq, stored.attempt, stored.spent));
        Ok(self.launch(call, request, room, Opening { live: live.clone(), task: stored.task, before, fingerprint }))
    }

    /// A task stays on the version that started it.
    pub(super) async fn pinned(&self, current: &Arc<Component>, digest: crate::ids::Digest) -> Result<Arc<Component>> {
        if current.digest() == digest {
            Ok(current.clone())
        } else {
            self.catalog.library.stored(digest).await.map_err(cannot_load)
        }
    }

    pub(super) async fn program(&self, component: &Component) -> Result<Arc<Program>> {
        self.catalog.library.program(component).await.map_err(cannot_load)
    }

    /// The last checks, which a resend skips, as its first copy passed them.
    fn make_room(
        &self,
        call: &Call,
        request: &SendRequest,
        component: Arc<Component>,
        program: Arc<Program>,
        history: usize,
    ) -> Result<(Room, Place)> {
        component.description.check_extensions(&call.extensions)?;
        component.description.check_input(&request.message)?;
        if let Some(config) = &request.configuration.task_push_notification_config {
            self.check_webhook(&call.owner, config, "configuration.taskPushNotificationConfig.url")?;
        }
        // A turn that is draining may need its peers in order to end.
        if call.parent.is_some() { self.health() } else { self.readiness() }?;
        let (agent, size) = (&call.agent, request.size());
        if !agent.grant.llm.models.is_empty() {
            agent.account.check_tokens(0)?;
        }
        let admitted = agent.account.admit(&program, size)?;
        let memory = agent.share.reserve(size + history).ok_or_else(|| Error::overloaded("memory"))?;
        let seat = agent.share.try_seat(&program, agent.grant.has_local_peers().then_some(call.identity.via.len()));
        let place = seat.map(Place::Seated).or_else(|| Some(Place::Queued(Some(agent.share.join_queue()?))));
        Ok((Room { component, program, memory, admitted }, place.ok_or_else(|| Error::overloaded("queue"))?))
    }

    fn launch(
        self: &Arc<Self>,
        call: &Call,
        request: SendRequest,
        (room, place): (Room, Place),
        opening: Opening,
    ) -> View {
        let (live, task, request_key) = (opening.live.clone(), opening.task.clone(), opening.fingerprint);
        let after = opening.before.map_or(0, |(seq, ..)| seq);
        let mut follower = Follower::new(self.store.clone(), live.clone());
        follower.seq = after;
        let recorder = Recorder::open(self.clone(), call, request, opening, room, matches!(place, Place::Seated(_)));
        let (attempt, halt, context_id) = (recorder.attempt, recorder.halt.clone(), task.context_id.clone());
        live.claim(Running { attempt, request: request_key, after, context_id, halt });
        self.turns.spawn(Plan { recorder, place }.drive());
        View { task, reply: None, follower, turn_after: Some(after), history_length: None, _memory: None }
    }
}

fn cannot_load(error: anyhow::Error) -> Error {
    let error = match error.downcast::<crate::store::Error>() {
        Ok(outage) => return outage.into(),
        Err(other) => other,
    };
    tracing::error!(error = format!("{error:#}"), "cannot load a component");
    ErrorKind::Internal.error("the host cannot load the agent; its log has the details")
}
