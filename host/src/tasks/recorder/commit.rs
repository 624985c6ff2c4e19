//! Moves a turn's events to the store, and only then to its subscribers.

use std::mem::take;
use std::sync::Arc;
use std::time::Duration;

use super::{Pending, Recorder};
use crate::a2a::{Event, State, Timestamp};
use crate::sandbox::Stop;
use crate::sandbox::journal::Part;
use crate::store::{self, Append, JournalChange};
use crate::tasks::hub::Batch;

/// Notes wait this long for a commit that would happen anyway.
const NOTES_WAIT: Duration = Duration::from_millis(250);

impl Recorder {
    /// Runs until the turn's last event is on disk. Whatever gathers during one commit goes in the next, so a turn
    /// that ends before this is first polled takes a single write.
    pub async fn commit_all(&self) -> store::Result<()> {
        let result = loop {
            match self.commit_next().await {
                Ok(false) => {}
                last => break last.map(drop),
            }
        };
        self.pending.lock().is_over = true;
        self.committed.notify_waiters();
        result
    }

    /// True if that ended the turn.
    async fn commit_next(&self) -> store::Result<bool> {
        let Some(write) = self.take_write()? else {
            if self.pending.lock().notes.is_empty() {
                self.work.notified().await;
            } else {
                self.wait_with_notes().await;
            }
            return Ok(false);
        };
        let (batch, receipt) = (Batch::new(write.after, write.events.clone()), write.receipt);
        let appended = self.service.store.append(write).await?;
        {
            let mut pending = self.pending.lock();
            (pending.commits.1, pending.is_on_disk) = (pending.commits.0, true);
            pending.verdict = appended.verdict.or(pending.verdict);
        }
        self.committed.notify_waiters();
        if let Some(receipt) = &receipt {
            self.agent.account.spend(receipt);
            let is_stopped = matches!(batch.events.last(), Some(Event::Status(status)) if matches!(status.state, State::Canceled | State::Failed));
            if is_stopped && self.agent.grant.has_local_peers() {
                self.service.cancels.notify_one();
            }
        }
        if !batch.events.is_empty() {
            self.live.publish(batch, receipt.is_some());
        }
        if appended.has_pushes {
            self.service.deliver(&self.live.owner, self.live.id);
        }
        Ok(receipt.is_some())
    }

    async fn wait_with_notes(&self) {
        let due = async {
            while !self.pending.lock().is_due() {
                self.work.notified().await;
            }
        };
        if Box::pin(tokio::time::timeout(NOTES_WAIT, due)).await.is_err() {
            self.pending.lock().is_urgent = true;
        }
    }

    fn take_write(&self) -> store::Result<Option<Append>> {
        let mut pending = self.pending.lock();
        if pending.is_over {
            return Err(pending.outage.take().unwrap_or(store::Error::Stale));
        }
        if !pending.is_due() {
            return Ok(None);
        }
        (pending.unwritten, pending.is_urgent) = (0, false);
        pending.commits.0 += 1;
        let events: Arc<[Event]> = take(&mut pending.events).into();
        let expires = match events.last() {
            _ if pending.receipt.is_none() => None,
            Some(Event::Status(status)) if status.state.is_paused() => {
                Some(Timestamp::now().plus(self.agent.grant.limits.pause.0))
            }
            _ => self.service.removal_time(&self.live.owner),
        };
        let is_dropped = pending.receipt.is_some() && pending.end.is_none();
        let (number, part) = (pending.parts, if is_dropped { None } else { self.take_part(&mut pending) });
        let notes = take(&mut pending.notes);
        let mut write = Append {
            owner: self.live.owner.clone(),
            id: self.live.id,
            attempt: self.attempt,
            after: pending.seq - events.len() as u64,
            events,
            opens: pending.opens.take(),
            receipt: pending.receipt,
            spent: pending.spent,
            expires,
            journal: if is_dropped && number > 0 { JournalChange::Drop } else { JournalChange::None },
            notes: None,
            state: pending.state.take(),
        };
        drop(pending);
        if let Some((part, size)) = part {
            write.journal =
                JournalChange::Add { part: number, json: crate::heavy::run(size, || serde_json::to_vec(&part))? };
        }
        write.notes = (!notes.is_empty()).then(|| serde_json::to_vec(&notes)).transpose()?;
        Ok(Some(write))
    }

    /// With about how many bytes it holds.
    fn take_part(&self, pending: &mut Pending) -> Option<(Part, usize)> {
        let (is_first, spent) = (pending.parts == 0, self.spent_outside());
        let has_sent = std::mem::replace(&mut pending.saved_requests, spent[0]) != spent[0];
        let (part, size) =
            self.journal.take().or_else(|| (is_first || has_sent || pending.end.is_some()).then(Default::default))?;
        pending.parts += 1;
        Some((Part { briefing: is_first.then(|| self.briefing.clone()), spent, end: pending.end.take(), ..part }, size))
    }

    pub fn is_on_disk(&self) -> bool {
        self.pending.lock().is_on_disk
    }

    /// Returns once all that was recorded so far is on disk.
    pub(super) async fn flush(&self) -> Result<(), Stop> {
        let needed = {
            let mut pending = self.pending.lock();
            pending.announced = true;
            pending.is_urgent |= self.journal.has_untaken() || pending.saved_requests != self.requests.used();
            pending.commits.0 + u64::from(pending.is_due())
        };
        self.work.notify_one();
        loop {
            let committed = self.committed.notified();
            match &*self.pending.lock() {
                pending if pending.commits.1 >= needed => return Ok(()),
                pending if pending.is_over => return Err(Stop::Superseded),
                _ => {}
            }
            committed.await;
        }
    }
}

impl Pending {
    fn is_due(&self) -> bool {
        self.is_over || (self.announced && (self.is_urgent || !self.events.is_empty()))
    }
}
