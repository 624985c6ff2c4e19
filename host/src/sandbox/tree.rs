//! What a turn shares with all that it delegates to on this host.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use super::Stop;
use crate::policy::{Grant, Span};

/// How many agents may pass one call on.
pub const MAX_DEPTH: usize = 8;

/// How many messages a whole tree may send on this host.
const MAX_MESSAGES: u64 = 1024;

pub struct Tree {
    pub messages: Allowance,
    pub deadline: Instant,
    pub timeout: Span,
    pub fuel: Allowance,
    pub tokens: Allowance,
}

pub struct Allowance {
    pub limit: u64,
    used: AtomicU64,
}

impl Allowance {
    pub fn new(limit: u64, used: u64) -> Self {
        Self { limit, used: used.into() }
    }

    /// False if that passes the limit. It is counted all the same.
    pub fn spend(&self, amount: u64) -> bool {
        self.used.fetch_add(amount, Relaxed).saturating_add(amount) <= self.limit
    }

    pub fn refund(&self, amount: u64) {
        self.used.fetch_sub(amount, Relaxed);
    }

    pub fn used(&self) -> u64 {
        self.used.load(Relaxed)
    }

    pub fn left(&self) -> u64 {
        self.limit.saturating_sub(self.used())
    }
}

impl Tree {
    /// For a turn that no agent asked for, or that was resumed.
    pub fn rooted_in(grant: &Grant, started: Instant) -> Arc<Self> {
        let (fuel, tokens) = (Allowance::new(grant.limits.fuel, 0), Allowance::new(grant.llm.tokens, 0));
        let (timeout, messages) = (grant.limits.timeout, Allowance::new(MAX_MESSAGES, 0));
        Arc::new(Self { deadline: started + timeout.0, timeout, fuel, tokens, messages })
    }

    pub(super) fn out_of_fuel(&self) -> Stop {
        Stop::limit("ran out of the fuel that its call tree shares", "fuel", self.fuel.limit)
    }
}
