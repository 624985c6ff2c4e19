//! All that a turn learns from outside, so that it can be run again to the same point.
//!
//! A guest is deterministic but for what its imports return. Each import asks the journal first: while there is a
//! past, the answer comes from there and nothing is done twice. After that the import acts, and adds to the journal.

mod entries;
mod past;

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::Notify;

pub use entries::*;
pub use past::{Mode, Past};

use super::{Reservation, Stop};
use crate::policy::Size;

pub const CAP: Size = Size::mib(16);
/// This much is not worth a claim on the memory budget.
const FREE: usize = 64 << 10;

pub struct Journal {
    state: Mutex<State>,
    started: Instant,
    caught_up: Notify,
}

struct State {
    past: Option<Box<Past>>,
    fresh: Part,
    size: usize,
    untaken: usize,
    memory: Reservation,
    overflowed: bool,
    calls: u32,
    is_waiting: bool,
    /// What the clock read at `started`.
    clock_base: u64,
}

/// What is known of a call that was made before.
pub struct Earlier {
    pub number: u32,
    pub news: Vec<News>,
}

impl State {
    fn is_repeating(&self) -> bool {
        self.past.as_ref().is_some_and(|past| past.mode != Mode::Resume || !past.is_used_up())
    }

    fn repeating(&mut self) -> Option<&mut Past> {
        if self.is_repeating() { self.past.as_deref_mut() } else { None }
    }

    /// Past the cap the turn goes on, but can no longer be resumed.
    fn add(&mut self, size: usize, add: impl FnOnce(&mut Part)) {
        if self.overflowed {
            return;
        }
        self.size += size;
        self.untaken += size;
        if self.size <= CAP.0 && self.memory.grow_to(self.untaken.saturating_sub(FREE)) {
            return add(&mut self.fresh);
        }
        (self.overflowed, self.fresh) = (true, Part { overflowed: true, ..Part::default() });
    }
}

impl Journal {
    pub fn new(past: Option<Past>, memory: Reservation) -> Arc<Self> {
        let (size, calls, clock_base) =
            past.as_ref().map_or((0, 0, 0), |past| (past.size, past.calls, past.clock_base()));
        let past = past.map(Box::new);
        let state = State {
            past,
            fresh: Part::default(),
            size,
            untaken: 0,
            memory,
            overflowed: false,
            calls,
            is_waiting: false,
            clock_base,
        };
        Arc::new(Self { state: state.into(), started: Instant::now(), caught_up: Notify::new() })
    }

    /// What was added since the last time, if anything, and about how many bytes that is.
    pub fn take(&self) -> Option<(Part, usize)> {
        let mut state = self.state.lock();
        let size = std::mem::take(&mut state.untaken);
        (size > 0).then(|| (std::mem::take(&mut state.fresh), size))
    }

    pub fn has_untaken(&self) -> bool {
        self.state.lock().untaken > 0
    }

    /// None if the guest is past all that it did before.
    pub(super) fn mode(&self) -> Option<Mode> {
        self.state.lock().repeating().map(|past| past.mode)
    }

    /// Runs `recall` on the past, or gives None if there is none left.
    fn recall<T>(&self, recall: impl FnOnce(&mut Past) -> Result<T, Stop>) -> Result<Option<T>, Stop> {
        let mut state = self.state.lock();
        let Some(past) = state.repeating() else { return Ok(None) };
        let recalled = recall(past)?;
        if !state.is_repeating() {
            self.caught_up.notify_waiters();
        }
        Ok(Some(recalled))
    }

    pub(super) async fn until_caught_up(&self) {
        let caught_up = self.caught_up.notified();
        if self.mode().is_some() {
            caught_up.await;
        }
    }

    /// Nanoseconds since the turn first began. The guest must not see this, as it is not recorded.
    pub(super) fn elapsed(&self) -> u64 {
        self.state.lock().clock_base.saturating_add(self.started.elapsed().as_nanos() as u64)
    }

    /// How long after the turn first began. The guest may see this only through [`Self::timed`].
    pub(super) fn attempt_began_ms(&self) -> u32 {
        (self.state.lock().clock_base / 1_000_000).try_into().unwrap_or(u32::MAX)
    }

    pub(super) fn skip_ahead(&self, by: Duration) {
        let mut state = self.state.lock();
        state.clock_base = state.clock_base.saturating_add(by.as_nanos() as u64);
    }

    pub(super) fn read_clock(&self) -> Result<u64, Stop> {
        let now = self.elapsed();
        Ok(self.recall(|past| past.clock(now))?.unwrap_or_else(|| {
            self.state.lock().add(size_of::<u64>(), |part| part.clock.push(now));
            now
        }))
    }

    /// How the wait or read that the guest is starting came out before. It must be followed by [`Self::timed`].
    pub(super) fn timing(&self) -> Result<Option<Vec<u32>>, Stop> {
        self.state.lock().is_waiting = true;
        Ok(self.recall(|past| past.peek_timing())?.flatten())
    }

    /// Whether the guest is in the middle of a wait or a read.
    pub(super) fn is_waiting(&self) -> bool {
        self.state.lock().is_waiting
    }

    pub(super) fn timed(&self, outcome: &[u32]) -> Result<(), Stop> {
        self.state.lock().is_waiting = false;
        if self.recall(|past| past.pop_timing(outcome))?.is_none() {
            let add = |part: &mut Part| part.timing.extend([outcome.len() as u32].iter().chain(outcome));
            self.state.lock().add(size_of::<u32>() + size_of_val(outcome), add);
        }
        Ok(())
    }

    /// What the guest was told, if it took this step before. If not, whoever takes it must [`Self::record`] it.
    pub(super) fn answer(&self, step: &Step) -> Result<Option<Answer>, Stop> {
        self.recall(|past| past.answer(step))
    }

    pub fn record(&self, step: Step) {
        self.state.lock().add(step.size(), |part| part.steps.push(step));
    }

    pub(super) fn earlier_call(&self, step: &Step) -> Result<Option<Earlier>, Stop> {
        self.recall(|past| past.call(step))
    }

    pub(super) fn record_call(&self, step: Step) -> u32 {
        let mut state = self.state.lock();
        let number = state.calls;
        state.calls += 1;
        state.add(step.size(), |part| part.steps.push(step.answered(Answer::Call(number))));
        number
    }

    pub(super) fn record_news(&self, call: u32, news: &News) {
        self.state.lock().add(news.size(), |part| part.news.push((call, news.clone())));
    }

    /// For a guest that has returned.
    pub(super) fn check_nothing_is_left(&self) -> Result<(), Stop> {
        self.recall(Past::finish).map(drop)
    }

    pub(super) fn into_past(self: Arc<Self>) -> Option<Box<Past>> {
        self.state.lock().past.take()
    }
}
