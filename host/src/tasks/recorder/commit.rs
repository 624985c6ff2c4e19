//! Moves a turn's events to the store, and only then to its subscribers.

use std::sync::Arc;

use super::Recorder;
use crate::a2a::{Event, State, Timestamp};
use crate::store::{self, Append};
use crate::tasks::hub::Batch;

impl Recorder {
    /// Runs until the turn's last event is on disk. Whatever gathers during one commit goes in the next, so a turn
    /// that ends before this is first polled takes a single write.
    pub async fn commit_all(&self) -> store::Result<()> {
        let mut after = self.after;
        loop {
            let Some(write) = self.take_write(after) else {
                self.work.notified().await;
                continue;
            };
            let (batch, ends_turn) = (Batch::new(after, write.events.clone()), write.receipt.is_some());
            after = batch.last();
            let has_pushes = self.service.store.append(write).await?;
            self.live.publish(batch, ends_turn);
            if has_pushes {
                self.service.deliver(&self.live.owner, self.live.id);
            }
            if ends_turn {
                return Ok(());
            }
        }
    }

    fn take_write(&self, after: u64) -> Option<Append> {
        let mut pending = self.pending.lock();
        if !pending.announced || pending.events.is_empty() {
            return None;
        }
        pending.unwritten = 0;
        let events: Arc<[Event]> = std::mem::take(&mut pending.events).into();
        let expires = match events.last() {
            _ if pending.receipt.is_none() => None,
            Some(Event::Status(status)) if State::is_paused(status.state) => {
                Some(Timestamp::now().plus(self.agent.grant.limits.pause.0))
            }
            _ => self.service.removal_time(&self.live.owner),
        };
        let (owner, id, opens) = (self.live.owner.clone(), self.live.id, pending.opens.take());
        Some(Append {
            owner,
            id,
            attempt: self.attempt,
            after,
            events,
            opens,
            receipt: pending.receipt,
            size: pending.size,
            expires,
        })
    }
}
