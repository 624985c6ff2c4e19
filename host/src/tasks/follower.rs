//! Reads a task's log from a sequence number on, waiting at its end. Nothing is queued for a reader.

use std::sync::Arc;

use super::hub::{Batch, Live};
use crate::a2a::{Error, ErrorKind, Event, Result};
use crate::store::Store;

pub struct Follower {
    store: Arc<Store>,
    live: Arc<Live>,
    /// The number of the last event that was read.
    pub seq: u64,
    batch: Option<Batch>,
    known_faults: u32,
    known_pokes: u64,
    /// Set while it waits for a turn that was started here to reach the disk. Until then, what another host adds
    /// to the log is not that turn, and a lost race is this reader's affair.
    pub awaits_own_turn: bool,
}

impl Follower {
    /// Make it before reading the snapshot that sets `seq`, so that nothing falls between the two.
    pub fn new(store: Arc<Store>, live: Arc<Live>) -> Self {
        let (known_faults, known_pokes) = live.read(|feed| (feed.faults.0, feed.pokes));
        Self { store, known_faults, known_pokes, awaits_own_turn: false, live, seq: 0, batch: None }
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

    async fn next_batch(&mut self) -> Result<Batch> {
        loop {
            let news = self.live.until(|feed| match &feed.faults {
                _ if feed.seq > self.seq => Some(Ok((feed.batch_after(self.seq).cloned(), None))),
                (count, Some(error))
                    if *count > self.known_faults && (self.awaits_own_turn || error.kind != ErrorKind::Conflict) =>
                {
                    Some(Err(error.clone()))
                }
                _ => (feed.pokes > self.known_pokes && !self.awaits_own_turn).then_some(Ok((None, Some(feed.pokes)))),
            });
            let poked = match news.await? {
                (Some(in_memory), _) => return Ok(in_memory),
                (None, poked) => poked,
            };
            let events = self.store.events(&self.live.owner, self.live.id, self.seq).await?;
            if !events.is_empty() {
                return Ok(Batch::new(self.seq, events.into()));
            }
            self.known_pokes = poked.ok_or_else(Error::task_not_found)?;
        }
    }
}
