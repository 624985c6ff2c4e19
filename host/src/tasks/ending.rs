//! Ending a task from outside its turns: cancel, delete and expiry.

use std::sync::Arc;
use std::time::Duration;

use super::hub::{Batch, Live};
use super::recorder::host_message;
use super::{Call, Service, parse_id};
use crate::a2a::{Error, ErrorKind, Event, Result, State, Status, Task, TaskRequest, Timestamp};
use crate::ids::Owner;
use crate::sandbox::Stop;
use crate::store::{self, Append, Detail, JournalChange, Receipt, StoredTask};

/// Long enough for a dead host's turn to be claimed.
const CANCEL_PATIENCE: Duration = Duration::from_secs(20);
const LOOK_AGAIN: Duration = Duration::from_millis(100);

fn already(state: State) -> Error {
    ErrorKind::TaskNotCancelable.error(format!("the task is already {}", state.word()))
}

impl Service {
    pub(super) async fn cancel(self: &Arc<Self>, call: &Call, request: &TaskRequest) -> Result<Task> {
        let live = self.hub.open(&call.owner, parse_id(&request.id)?);
        let (this, id) = (self.clone(), live.id);
        detached(async move { this.stop(&live).await }).await?;
        Ok(self.find(&call.owner, id, Detail::Artifacts).await?.task)
    }

    async fn stop(self: &Arc<Self>, live: &Live) -> Result<()> {
        if self.stop_here(live).await? {
            return Ok(());
        }
        self.store.request_cancel(&live.owner, live.id).await?;
        let ended = async {
            loop {
                let seen = live.read(|feed| (feed.pokes, feed.seq));
                match self.find(&live.owner, live.id, Detail::Head).await?.task.status.state {
                    State::Canceled => return Ok(()),
                    ended if ended.is_terminal() => return Err(already(ended)),
                    _ => drop(
                        tokio::time::timeout(
                            LOOK_AGAIN,
                            live.until(|feed| ((feed.pokes, feed.seq) != seen).then_some(())),
                        )
                        .await,
                    ),
                }
            }
        };
        let slow =
            |_| ErrorKind::Unavailable.error("the cancel is recorded, and takes effect when a host has the task again");
        tokio::time::timeout(CANCEL_PATIENCE, ended).await.map_err(slow)?
    }

    /// False if the task's turn is another host's, or no host's at the moment.
    pub(super) async fn stop_here(self: &Arc<Self>, live: &Live) -> Result<bool> {
        let _gate = live.gate.lock().await;
        let running = live.running();
        if let Some(turn) = &running {
            turn.halt.stop(Stop::Canceled);
            live.idle().await;
        }
        // The turn may have ended by itself first.
        let stored = self.find(&live.owner, live.id, Detail::Head).await?;
        match stored.task.status.state {
            State::Canceled if running.is_some() => Ok(true),
            ended if ended.is_terminal() => Err(already(ended)),
            active if active.is_active() => Ok(false),
            _ => match self.end(live, &stored, &Stop::Canceled, None).await {
                Err(store::Error::Stale) => Ok(false),
                ended => Ok(ended.map(|()| true)?),
            },
        }
    }

    /// Removes a task for good, canceling it first if it has not ended. This is not an A2A operation.
    pub async fn delete(self: &Arc<Self>, call: &Call, id: &str) -> Result<()> {
        let (this, live) = (self.clone(), self.hub.open(&call.owner, parse_id(id)?));
        detached(async move { this.remove(&live).await }).await
    }

    pub(super) async fn remove(self: &Arc<Self>, live: &Live) -> Result<()> {
        match self.stop(live).await {
            Err(error) if error.kind != ErrorKind::TaskNotCancelable => Err(error),
            _ => Ok(self.store.delete(&live.owner, live.id).await?),
        }
    }

    /// Ends a task that has no guest running. With `turn`, this also ends the turn that the caller holds.
    pub(super) async fn end(
        self: &Arc<Self>,
        live: &Live,
        stored: &StoredTask,
        stop: &Stop,
        turn: Option<(Receipt, JournalChange)>,
    ) -> store::Result<()> {
        let (receipt, journal) = turn.unzip();
        let reason = host_message(&stored.task.id, &stored.task.context_id, stop.to_string());
        let events: Arc<[Event]> = [Event::Status(Status::now(stop.state(), Some(reason)))].into();
        let write = Append {
            owner: live.owner.clone(),
            id: live.id,
            attempt: stored.attempt,
            after: stored.seq,
            events: events.clone(),
            opens: None,
            receipt,
            spent: stored.spent,
            expires: self.removal_time(&live.owner),
            journal: journal.unwrap_or(JournalChange::None),
            notes: None,
            state: None,
        };
        let appended = self.store.append(write).await;
        if let Err(store::Error::Failed(_)) = appended {
            // The commit may have happened all the same.
            self.in_doubt.store(true, std::sync::atomic::Ordering::Relaxed);
            live.poke(false);
        }
        let has_pushes = appended?.has_pushes;
        live.publish(Batch::new(stored.seq, events), receipt.is_some());
        // The store has marked its children.
        self.cancels.notify_one();
        if has_pushes {
            self.deliver(&live.owner, live.id);
        }
        Ok(())
    }

    /// When a task that ends now is removed. An identified caller's is left to `retention`.
    pub(super) fn removal_time(&self, owner: &Owner) -> Option<Timestamp> {
        owner.caller.stems_from_anonymous().then(|| Timestamp::now().plus(self.config.limits.anonymous_tasks.0))
    }

    pub(super) async fn expire(self: &Arc<Self>, live: &Live) -> store::Result<()> {
        let _gate = live.gate.lock().await;
        let stored = self.store.load(&live.owner, live.id, Detail::Head).await?;
        let is_due = |stored: &StoredTask| stored.expires.is_some_and(|expires| expires <= Timestamp::now());
        match stored.filter(|stored| is_due(stored) && live.running().is_none()) {
            Some(stored) if stored.task.status.state.is_paused() => {
                self.end(live, &stored, &Stop::Unanswered, None).await
            }
            Some(_) => self.store.delete(&live.owner, live.id).await,
            None => Ok(()),
        }
    }
}

/// Runs to its end even if the caller hangs up, which could otherwise fall between a commit and its publishing.
pub(super) async fn detached<T: Send + 'static>(work: impl Future<Output = Result<T>> + Send + 'static) -> Result<T> {
    tokio::spawn(work)
        .await
        .unwrap_or_else(|_| Err(ErrorKind::Internal.error("the host failed; its log has the details")))
}
