//! Why a turn ended without an outcome, and how to make it.

use std::fmt::Display;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use tokio::sync::Notify;

use crate::a2a::State;

/// Its text is what the caller is told, so it holds nothing that the guest wrote to its log.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Stop {
    #[error("The agent {what} (limit: {name} = {value}).")]
    Limit { what: &'static str, name: &'static str, value: String },
    #[error("The host has no memory to spare for this agent (limit: the host's memory budget).")]
    HostMemory,
    #[error("The agent crashed with a trap. The task's timeline has the details, which `agentyard trace` shows.")]
    Trap,
    #[error("The agent's response is invalid: {0}.")]
    Invalid(String),
    #[error("The task was canceled.")]
    Canceled,
    #[error("The host failed while running this task. Its log has the details.")]
    HostFault,
    #[error("The task was stopped, because its tenant was suspended.")]
    Suspended,
    #[error("The task waited too long for input (limit: pause).")]
    Unanswered,
    #[error(
        "The turn was cut off by a crash or restart of the host, and cannot be resumed: {0}. It may have been partly carried out."
    )]
    Unresumable(String),
    /// Its detail quotes the guest, so it goes to the timeline alone.
    #[error(
        "The turn was cut off by a crash or restart of the host, and diverged from its journal when it ran again. It may have been partly carried out."
    )]
    Diverged(String),
    /// Only in a replay.
    #[error("The recording ends here.")]
    JournalEnds,
    /// Another attempt has the turn, so this one's end is never stored.
    #[error("The turn is now someone else's.")]
    Superseded,
}

impl Stop {
    pub fn state(&self) -> State {
        if matches!(self, Self::Canceled) { State::Canceled } else { State::Failed }
    }
    pub fn limit(what: &'static str, name: &'static str, value: impl Display) -> Self {
        Self::Limit { what, name, value: value.to_string() }
    }
}

/// Steers a turn from outside. The first reason to stop wins.
#[derive(Default)]
pub struct Halt {
    reason: OnceLock<Stop>,
    raised: Notify,
    heavy: AtomicBool,
}

impl Halt {
    pub fn stop(&self, reason: Stop) {
        if self.reason.set(reason).is_ok() {
            self.raised.notify_waiters();
        }
    }

    pub fn reason(&self) -> Option<&Stop> {
        self.reason.get()
    }

    pub async fn stopped(&self) -> &Stop {
        loop {
            let raised = self.raised.notified();
            if let Some(reason) = self.reason() {
                return reason;
            }
            raised.await;
        }
    }

    /// Asks that the turn leave the serving threads at its next pause.
    pub(super) fn mark_heavy(&self) {
        self.heavy.store(true, Relaxed);
    }

    pub(super) fn is_heavy(&self) -> bool {
        self.heavy.load(Relaxed)
    }
}
