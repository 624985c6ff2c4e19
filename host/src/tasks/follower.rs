//! Reads a task's log from a sequence number on, waiting at its end. Nothing is queued for a reader.

use std::sync::Arc;

use super::hub::{Batch, Live};
use crate::a2a::{Error, Event, Result};
use crate::store::Store;

pub struct Follower {
    store: Arc<dyn Store>,
    live: Arc<Live>,
    /// The number of the last event that was read.
    pub seq: u64,
    batch: Option<Batch>,
    known_faults: u32,
}

impl Follower {
    /// Make it before reading the snapshot that sets `seq`, so that nothing falls between the two.
    pub fn new(store: Arc<dyn Store>, live: Arc<Live>) -> Self {
        Self { store, known_faults: live.read(|feed| feed.faults.0), live, seq: 0, batch: None }
    }

    pub async fn next(&mut self) -> Result<&Event> {
        let seq = self.seq;
        let batch = match self.batch.take().filter(|batch| batch.last() > seq) {
            Some(batch) => batch,
            None => self.next_batch().await?,
        };
        self.seq += 1;
        let batch = self.batch.insert(batch);
        Ok(&batch.events[(seq - batch.after) as usize])
    }

    async fn next_batch(&self) -> Result<Batch> {
        let in_memory = self.live.until(|feed| match &feed.faults {
            _ if feed.seq > self.seq => Some(Ok(feed.batch_after(self.seq).cloned())),
            (count, Some(error)) if *count > self.known_faults => Some(Err(error.clone())),
            _ => None,
        });
        if let Some(batch) = in_memory.await? {
            return Ok(batch);
        }
        let events = self.store.events(&self.live.owner, self.live.id, self.seq).await?;
        if events.is_empty() { Err(Error::task_not_found()) } else { Ok(Batch::new(self.seq, events.into())) }
    }
}
