//! Counts an instance's memories and tables together, against its grant and the host's budget.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use async_trait::async_trait;
use wasmtime::{ResourceLimiterAsync, Result};

use super::engine::MAX_TABLE_ELEMENTS;
use super::{Halt, Reservation, Seat, Stop};
use crate::policy::Size;

/// One bulk instruction cannot be interrupted, and over this much memory it would take many milliseconds.
const HEAVY: usize = 24 << 20;

pub struct Limiter {
    limit: Size,
    pub used: usize,
    /// What the guest's handles make the host hold.
    for_handles: usize,
    prepaid: usize,
    growth: Reservation,
    halt: Arc<Halt>,
}

impl Limiter {
    /// The `image` is paid for elsewhere.
    pub fn new(limit: Size, seat: &Seat, image: usize, halt: Arc<Halt>) -> Self {
        Self {
            limit,
            used: 0,
            for_handles: 0,
            prepaid: image.max(super::engine::KEPT_PER_SLOT),
            growth: seat.share.memory(),
            halt,
        }
    }

    pub fn charge_handles(&mut self, bytes: usize) -> Result<(), Stop> {
        self.for_handles = bytes;
        self.reserve(self.used)
    }

    fn reserve(&mut self, used: usize) -> Result<(), Stop> {
        let beyond_seat = (used + self.for_handles).saturating_sub(self.prepaid);
        if self.growth.grow_to(beyond_seat) { Ok(()) } else { Err(Stop::HostMemory) }
    }

    /// Traps rather than refuses: a guest that is refused memory crashes, and hides the cause.
    async fn grow(&mut self, more: usize, possible: bool) -> Result<bool> {
        let used = self.used.saturating_add(more);
        if used > self.limit.0 {
            return Err(Stop::limit("ran out of memory", "memory", self.limit).into());
        }
        if possible {
            self.reserve(used)?;
            self.used = used;
            let share = &self.growth.share;
            let quota = Size(share.memory_quota.load(Relaxed));
            if share.instance_memory.fetch_add(more, Relaxed) + more > quota.0 {
                return Err(Stop::limit("needs more memory than its tenant has left", "quota memory", quota).into());
            }
        }
        if self.used > HEAVY && !self.halt.is_heavy() {
            self.halt.mark_heavy();
            tokio::task::yield_now().await;
        }
        Ok(possible)
    }
}

impl Drop for Limiter {
    fn drop(&mut self) {
        self.growth.share.instance_memory.fetch_sub(self.used, Relaxed);
    }
}

#[async_trait]
impl ResourceLimiterAsync for Limiter {
    async fn memory_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> Result<bool> {
        self.grow(desired - current, maximum.is_none_or(|maximum| desired <= maximum)).await
    }

    async fn table_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> Result<bool> {
        if desired > MAX_TABLE_ELEMENTS {
            return Err(Stop::limit("grew a table too far", "table elements", MAX_TABLE_ELEMENTS).into());
        }
        self.grow((desired - current) * size_of::<usize>(), maximum.is_none_or(|maximum| desired <= maximum)).await
    }
}
