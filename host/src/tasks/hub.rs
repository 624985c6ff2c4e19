//! The tasks that someone is running or watching at this moment.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::a2a::{Error, Event};
use crate::ids::{Owner, TaskId};
use crate::sandbox::Halt;
use crate::store::{Attempt, Fingerprint};

/// Subscribers that keep up read from memory. One that falls further behind than this reads from the store.
const RECENT: usize = 1 << 20;

/// By the task's key, which is all that another host's notice says.
#[derive(Default)]
pub struct Hub(Mutex<HashMap<i64, Vec<Entry>>>);

/// The owner is compared too, so that a stranger who names a task finds nothing here either.
struct Entry {
    owner: Owner,
    id: TaskId,
    live: Weak<Live>,
}

impl Hub {
    pub fn open(self: &Arc<Self>, owner: &Owner, id: TaskId) -> Arc<Live> {
        let mut lives = self.0.lock();
        let entries = lives.entry(id.key).or_insert_with(|| Vec::with_capacity(1));
        let known = entries
            .iter()
            .filter(|entry| entry.id == id && entry.owner == *owner)
            .find_map(|entry| entry.live.upgrade());
        known.unwrap_or_else(|| {
            let (gate, feed, changed) = Default::default();
            let live = Arc::new(Live { owner: owner.clone(), id, gate, feed, changed, hub: self.clone() });
            entries.push(Entry { owner: owner.clone(), id, live: Arc::downgrade(&live) });
            live
        })
    }

    /// Those with this key, or else all.
    pub fn find(&self, key: Option<i64>) -> Vec<Arc<Live>> {
        let lives = self.0.lock();
        match key {
            Some(key) => lives.get(&key).into_iter().flatten().filter_map(|entry| entry.live.upgrade()).collect(),
            None => lives.values().flatten().filter_map(|entry| entry.live.upgrade()).collect(),
        }
    }
}

pub struct Live {
    pub owner: Owner,
    pub id: TaskId,
    /// Held to start a turn, or to change the task while it has none.
    pub gate: tokio::sync::Mutex<()>,
    feed: Mutex<Feed>,
    changed: Notify,
    hub: Arc<Hub>,
}

#[derive(Default)]
pub struct Feed {
    /// The number of the last event that was committed while this entry existed.
    pub seq: u64,
    pub turn: Option<Running>,
    /// How often a commit has failed, and the last error.
    pub faults: (u32, Option<Error>),
    /// How often another host may have added to the log.
    pub pokes: u64,
    recent: VecDeque<Batch>,
    recent_size: usize,
}

#[derive(Clone)]
pub struct Running {
    pub attempt: Attempt,
    pub request: Option<Fingerprint>,
    /// The number of the last event before this turn's.
    pub after: u64,
    pub context_id: String,
    pub halt: Arc<Halt>,
}

#[derive(Clone)]
pub struct Batch {
    pub after: u64,
    pub events: Arc<[Event]>,
    size: usize,
}

impl Batch {
    pub fn new(after: u64, events: Arc<[Event]>) -> Self {
        Self { after, size: events.iter().map(Event::size).sum(), events }
    }

    pub fn last(&self) -> u64 {
        self.after + self.events.len() as u64
    }
}

impl Feed {
    /// The batch that holds the event after number `seq`, if it is still in memory.
    pub fn batch_after(&self, seq: u64) -> Option<&Batch> {
        self.recent.get(self.recent.partition_point(|batch| batch.last() <= seq)).filter(|batch| batch.after <= seq)
    }
}

impl Live {
    pub fn read<T>(&self, look: impl FnOnce(&Feed) -> T) -> T {
        look(&self.feed.lock())
    }

    pub async fn until<T>(&self, look: impl Fn(&Feed) -> Option<T>) -> T {
        loop {
            let changed = self.changed.notified();
            if let Some(found) = self.read(&look) {
                return found;
            }
            changed.await;
        }
    }

    pub async fn idle(&self) {
        self.until(|feed| feed.turn.is_none().then_some(())).await;
    }

    pub fn running(&self) -> Option<Running> {
        self.feed.lock().turn.clone()
    }

    /// Has readers look in the store. With `ends_turn`, the turn that ran here is now someone else's.
    pub fn poke(&self, ends_turn: bool) {
        let mut feed = self.feed.lock();
        feed.pokes += 1;
        feed.turn.take_if(|_| ends_turn);
        drop(feed);
        self.changed.notify_waiters();
    }

    pub fn claim(&self, turn: Running) {
        self.feed.lock().turn = Some(turn);
    }

    /// Shows events that are on disk. With `ends_turn`, the task is free for its next turn in the same step.
    pub fn publish(&self, batch: Batch, ends_turn: bool) {
        let mut feed = self.feed.lock();
        feed.seq = batch.last();
        feed.recent_size += batch.size;
        feed.recent.push_back(batch);
        while feed.recent.len() > 1 && feed.recent_size > RECENT {
            feed.recent_size -= feed.recent.pop_front().map_or(0, |old| old.size);
        }
        feed.turn.take_if(|_| ends_turn);
        drop(feed);
        self.changed.notify_waiters();
    }

    /// Ends the turn without its last events, and tells everyone who is waiting for them.
    pub fn abandon(&self, error: Error) {
        let mut feed = self.feed.lock();
        (feed.faults, feed.turn) = ((feed.faults.0 + 1, Some(error)), None);
        drop(feed);
        self.changed.notify_waiters();
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        if let std::collections::hash_map::Entry::Occupied(mut entries) = self.hub.0.lock().entry(self.id.key) {
            entries.get_mut().retain(|entry| entry.live.strong_count() > 0);
            if entries.get().is_empty() {
                entries.remove();
            }
        }
    }
}
