//! Ending a task from outside its turns: cancel, delete, expiry and recovery.

use std::sync::Arc;
use std::time::Duration;

use super::hub::{Batch, Live};
use super::recorder::host_message;
use super::{Call, Service, parse_id};
use crate::a2a::{ErrorKind, Event, Result, State, Status, Task, TaskRequest, Timestamp};
use crate::ids::{Caller, Owner};
use crate::sandbox::Stop;
use crate::store::{Append, Detail, StoredTask};

const RETRY: Duration = Duration::from_secs(1);

impl Service {
    pub(super) async fn cancel(self: &Arc<Self>, call: &Call, request: &TaskRequest) -> Result<Task> {
        let live = self.hub.open(&call.owner, parse_id(&request.id)?);
        let (this, id) = (self.clone(), live.id);
        detached(async move { this.stop(&live).await }).await?;
        Ok(self.find(&call.owner, id, Detail::Artifacts).await?.task)
    }

    async fn stop(self: &Arc<Self>, live: &Live) -> Result<()> {
        let _gate = live.gate.lock().await;
        let halt = live.read(|feed| feed.turn.as_ref().map(|turn| turn.halt.clone()));
        if let Some(halt) = &halt {
            halt.stop(Stop::Canceled);
            live.idle().await;
        }
        // The turn may have ended by itself first.
        let stored = self.find(&live.owner, live.id, Detail::Head).await?;
        match stored.task.status.state {
            State::Canceled if halt.is_some() => Ok(()),
            ended if ended.is_terminal() => {
                Err(ErrorKind::TaskNotCancelable.error(format!("the task is already {}", ended.word())))
            }
            _ => self.end(live, &stored, State::Canceled, Stop::Canceled.to_string()).await,
        }
    }

    /// Removes a task for good, canceling it first if it has not ended. This is not an A2A operation.
    pub async fn delete(self: &Arc<Self>, call: &Call, id: &str) -> Result<()> {
        let (this, live) = (self.clone(), self.hub.open(&call.owner, parse_id(id)?));
        detached(async move {
            match this.stop(&live).await {
                Err(error) if error.kind != ErrorKind::TaskNotCancelable => Err(error),
                _ => Ok(this.store.delete(&live.owner, live.id).await?),
            }
        })
        .await
    }

    /// Ends a task that has no turn running. The caller holds its gate.
    async fn end(self: &Arc<Self>, live: &Live, stored: &StoredTask, state: State, reason: String) -> Result<()> {
        let reason = host_message(&stored.task.id, &stored.task.context_id, reason);
        let events: Arc<[Event]> = [Event::Status(Status::now(state, Some(reason)))].into();
        let write = Append {
            owner: live.owner.clone(),
            id: live.id,
            attempt: stored.attempt,
            after: stored.seq,
            events: events.clone(),
            opens: None,
            receipt: None,
            size: stored.size,
            expires: self.removal_time(&live.owner),
        };
        let has_pushes = self.store.append(write).await?;
        live.publish(Batch::new(stored.seq, events), false);
        if has_pushes {
            self.deliver(&live.owner, live.id);
        }
        Ok(())
    }

    /// When a task that ends now is removed. An identified caller's never is.
    pub(super) fn removal_time(&self, owner: &Owner) -> Option<Timestamp> {
        (owner.caller == Caller::Anonymous).then(|| Timestamp::now().plus(self.config.limits.anonymous_tasks.0))
    }

    /// Fails a task that the store shows as working, although no turn is.
    pub(super) async fn fail_cut_off(self: &Arc<Self>, live: &Live, reason: &str) -> Result<()> {
        let _gate = live.gate.lock().await;
        if live.read(|feed| feed.turn.is_some()) {
            return Ok(());
        }
        match self.store.load(&live.owner, live.id, Detail::Head).await? {
            Some(stored) if stored.task.status.state.is_active() => {
                self.end(live, &stored, State::Failed, reason.into()).await
            }
            _ => Ok(()),
        }
    }

    /// For a turn whose events could not be written. Keeps trying, so that no task reads as working for ever.
    pub(super) async fn fail_abandoned(self: &Arc<Self>, live: &Live) {
        while self.fail_cut_off(live, &Stop::HostFault.to_string()).await.is_err() {
            tokio::time::sleep(RETRY).await;
        }
    }

    pub(super) async fn expire(self: &Arc<Self>, live: &Live) -> Result<()> {
        let _gate = live.gate.lock().await;
        if live.read(|feed| feed.turn.is_some()) {
            return Ok(());
        }
        let stored = self.store.load(&live.owner, live.id, Detail::Head).await?;
        match stored.filter(|stored| stored.expires.is_some_and(|expires| expires <= Timestamp::now())) {
            Some(stored) if stored.task.status.state.is_paused() => {
                self.end(live, &stored, State::Failed, "The task waited too long for input (limit: pause).".into())
                    .await
            }
            Some(_) => Ok(self.store.delete(&live.owner, live.id).await?),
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
