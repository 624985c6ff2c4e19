//! Takes up a turn that was cut off, here or on another host.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::Service;
use super::driver::{Place, Plan};
use super::hub::{Live, Running};
use super::recorder::{Recorder, Resumption, Room};
use crate::a2a::{Error, ErrorKind, Result};
use crate::ids::{Owner, TaskId};
use crate::sandbox::journal::{Answer, CAP, End, Part};
use crate::sandbox::{Halt, Stop};
use crate::store::{self, Attempt, Detail, JournalChange, JournalPart, Receipt, Store, StoredTask};
use crate::telemetry::METRICS;

/// A turn that is itself the cause of the crashes must not bring the host down for ever.
const MAX_CUT_OFFS: u32 = 3;
const MEMORY_TRIES: usize = 6000;

pub async fn read_journal(store: &Store, owner: &Owner, id: TaskId, turn: u32) -> store::Result<Vec<Part>> {
    let parse = |JournalPart { json, verdict }| {
        let mut part: Part = crate::heavy::run(json.len(), || serde_json::from_slice(&json))?;
        if let Some((write, verdict)) =
            part.steps.iter_mut().find(|step| matches!(step.2, Answer::Awaited)).zip(verdict)
        {
            write.2 = Answer::Verdict(super::recorder::state_result(verdict));
        }
        Ok(part)
    };
    store.journal(owner, id, turn).await?.into_iter().map(parse).collect()
}

impl Service {
    /// For a turn that this host has just claimed. It counts as running when this returns.
    pub(super) async fn take_up(self: &Arc<Self>, live: Arc<Live>, claimed: Attempt) -> store::Result<()> {
        let gate = live.gate.lock().await;
        let head = self.store.load(&live.owner, live.id, Detail::Head).await?;
        // If this host stalled since, the turn may be another's by now.
        let Some(head) = head.filter(|head| head.task.status.state.is_active() && head.attempt == claimed) else {
            return Ok(());
        };
        // This host may have lost the turn while it was paused, and now have it back.
        if let Some(old) = live.running() {
            if old.attempt >= head.attempt {
                return Ok(());
            }
            old.halt.stop(Stop::Superseded);
            live.idle().await;
        }
        let (halt, context_id) = (Arc::new(Halt::default()), head.task.context_id.clone());
        live.claim(Running { attempt: head.attempt, request: None, after: 0, context_id, halt: halt.clone() });
        drop(gate);
        tokio::spawn(self.clone().resume(live, head, halt));
        Ok(())
    }

    async fn resume(self: Arc<Self>, live: Arc<Live>, head: StoredTask, halt: Arc<Halt>) {
        let live = &live;
        let prepared = tokio::select! {
            biased;
            stop = halt.stopped() => Ok(Err(stop.clone())),
            prepared = self.prepare(live, &head, &halt) => prepared,
        };
        let outcome = match prepared {
            Ok(Ok(recorder)) => {
                let (agent, trace) = (&live.owner.agent, hex::encode(&head.trace[..16]));
                tracing::info!(tenant = agent.tenant.name(), %agent, task = %live.id, trace, attempt = head.attempt.number, "resuming a turn");
                METRICS.resume();
                return drop(self.turns.spawn(Plan { recorder, place: Place::Queued(None) }.drive()));
            }
            Ok(Err(Stop::Superseded)) => return live.poke(true),
            Ok(Err(stop)) => self.give_up(live, &head, stop).await,
            Err(error) if error.kind == ErrorKind::Unavailable => Err(error),
            Err(_) => self.give_up(live, &head, Stop::HostFault).await,
        };
        if outcome.is_err() {
            live.poke(true);
            self.in_doubt.store(true, Relaxed);
        }
    }

    /// Bills what the journal shows was spent outside. The fuel of an attempt that was cut off is not known.
    async fn give_up(self: &Arc<Self>, live: &Live, head: &StoredTask, stop: Stop) -> Result<()> {
        let (agent, trace) = (&live.owner.agent, hex::encode(&head.trace[..16]));
        tracing::warn!(tenant = agent.tenant.name(), %agent, task = %live.id, trace, reason = %stop, "a turn was not resumed");
        let journal = read_journal(&self.store, &live.owner, live.id, head.attempt.turn).await.unwrap_or_default();
        let spent @ [requests, traffic, tokens] = journal.last().map(|part| part.spent).unwrap_or_default();
        let (receipt, mut closing) = (Receipt { requests, traffic, tokens, ..Receipt::default() }, JournalChange::None);
        // A replay needs the grant.
        if let Some(agent) = self.catalog.serving(agent).filter(|_| !journal.is_empty()) {
            let end = End::new(&agent.grant, &Err(stop.clone()), agent.grant.limits.fuel);
            let json =
                serde_json::to_vec(&Part { spent, end: Some(end), ..Part::default() }).map_err(store::Error::from)?;
            closing = JournalChange::Add { part: journal.len() as u32, json };
        }
        Ok(self.end(live, head, &stop, Some((receipt, closing))).await?)
    }

    /// The inner error ends the task.
    async fn prepare(
        self: &Arc<Self>,
        live: &Arc<Live>,
        head: &StoredTask,
        halt: &Arc<Halt>,
    ) -> Result<Result<Arc<Recorder>, Stop>> {
        if head.to_cancel {
            return Ok(Err(Stop::Canceled));
        }
        if head.cut_offs >= MAX_CUT_OFFS {
            return Ok(Err(Stop::Unresumable(format!("it has now been cut off {MAX_CUT_OFFS} times"))));
        }
        let agent = self.catalog.when_served(&live.owner.agent).await;
        if agent.account.require_active().is_err() {
            return Ok(Err(Stop::Suspended));
        }
        let component = self.pinned(&agent.component, head.digest).await?;
        let (program, mut memory) = (self.program(&component).await?, agent.share.memory());
        let journal_size = self.store.journal_size(&live.owner, live.id, head.attempt.turn).await?;
        for tries in (0..MEMORY_TRIES).rev() {
            match memory.grow(head.spent.output as usize + journal_size) {
                true => break,
                false if tries == 0 => return Ok(Err(Stop::HostMemory)),
                false => tokio::time::sleep(Duration::from_millis(100)).await,
            }
        }
        let journal = read_journal(&self.store, &live.owner, live.id, head.attempt.turn).await?;
        if journal.iter().any(|part| part.overflowed) {
            return Ok(Err(Stop::Unresumable(format!("its journal had passed its cap of {CAP}"))));
        }
        let stored = self.find(&live.owner, live.id, Detail::Artifacts).await?;
        let briefing = journal.first().and_then(|part| part.briefing.clone());
        let told = briefing.and_then(|briefing| Some((briefing.conversation(&stored.task.history)?, briefing)));
        let (conversation, briefing) = told.ok_or_else(Error::task_not_found)?;
        if stored.attempt != head.attempt {
            return Ok(Err(Stop::Superseded));
        }
        let room = Room { component, program, memory, admitted: agent.account.readmit() };
        let resumption = Resumption { live: live.clone(), halt: halt.clone(), stored, briefing, conversation, journal };
        Ok(Ok(Recorder::resume(self.clone(), agent, resumption, room)))
    }

    /// Lets go of the turns that this host holds and is not running, so that they are claimed anew.
    pub(super) async fn release_strays(&self) -> store::Result<()> {
        for (owner, id) in self.store.held_turns().await? {
            let live = self.hub.open(&owner, id);
            let _gate = live.gate.lock().await;
            if live.running().is_none()
                && let Some(head) = self.store.load(&owner, id, Detail::Head).await?
            {
                self.store.release_turn(id, head.attempt).await?;
            }
        }
        Ok(())
    }
}
