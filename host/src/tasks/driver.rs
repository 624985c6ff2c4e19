//! Runs one admitted turn to its end, whatever becomes of the connection that asked for it.

use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_util::{FutureExt, TryFutureExt};

use super::recorder::Recorder;
use crate::a2a::{Error, ErrorKind};
use crate::policy::Span;
use crate::sandbox::{Finished, Outcome, Reservation, Seat, Stop};
use crate::store;

/// A delegated turn's parents hold what it may be waiting for, so its wait is bounded.
const DELEGATED_WAIT: Span = Span(Duration::from_secs(30));

pub enum Place {
    Seated(Seat),
    /// A resumed turn takes no place in the queue, as it cannot be refused.
    Queued(Option<Reservation>),
}

pub struct Plan {
    pub recorder: Arc<Recorder>,
    pub place: Place,
}

impl Plan {
    pub async fn drive(self) {
        let recorder = self.recorder.clone();
        // Pinned where they are made, as moving a future copies all of it.
        let run = pin!(self.run().map(|finished| recorder.close(finished)));
        let commit = pin!(recorder.commit_all().inspect_err(|_| recorder.halt.stop(Stop::Superseded)));
        // The guest goes first, so that a turn which ends at once is committed in one piece.
        let both = async { tokio::join!(biased; run, commit).1 };
        let error = match AssertUnwindSafe(both).catch_unwind().await {
            Ok(Ok(())) => return,
            Ok(Err(store::Error::Stale)) if recorder.is_on_disk() => {
                recorder.live.poke(true);
                return recorder.service.in_doubt.store(true, Relaxed);
            }
            Ok(Err(store::Error::Stale)) => {
                ErrorKind::Conflict.error("another message reached the task first; send this one again")
            }
            Ok(Err(error)) => Error::from(error),
            Err(_) => ErrorKind::Internal.error("the host failed while running this task; its log has the details"),
        };
        // If any of the turn is on disk, it is resumed from there.
        let is_fault = error.kind != ErrorKind::Conflict;
        recorder.live.abandon(error);
        recorder.service.in_doubt.fetch_or(is_fault, Relaxed);
    }

    async fn run(self) -> Finished<Outcome> {
        let recorder = self.recorder.clone();
        let time_out = pin!(async {
            let (own, tree) = (recorder.agent.grant.limits.timeout, &recorder.tree);
            tokio::time::sleep_until(recorder.deadline.into()).await;
            recorder.halt.stop(match recorder.deadline < recorder.started + own.0 {
                true => Stop::limit("ran out of the time that its call tree shares", "timeout", tree.timeout),
                false => Stop::limit("ran out of time", "timeout", own),
            });
            std::future::pending().await
        });
        let guest = pin!(self.run_guest());
        tokio::select! {
            biased;
            finished = guest => finished,
            never = time_out => never,
        }
    }

    async fn run_guest(self) -> Finished<Outcome> {
        let Self { recorder, place } = self;
        let seat = match place {
            Place::Seated(seat) => seat,
            Place::Queued(_in_line) => match Box::pin(wait_for_seat(&recorder)).await {
                Ok(seat) => seat,
                Err(stop) => return Finished::unstarted(stop),
            },
        };
        recorder.service.catalog.library.sandbox.handle(recorder.run(), seat).await
    }
}

async fn wait_for_seat(recorder: &Recorder) -> Result<Seat, Stop> {
    let (agent, depth) = (&recorder.agent, recorder.briefing.caller.via.len());
    let seat = agent.share.seat(&recorder.program, agent.grant.has_local_peers().then_some(depth));
    let patience = if depth > 0 && recorder.attempt.number == 1 { DELEGATED_WAIT.0 } else { Duration::MAX };
    let late = |_| Stop::limit("found no free instance for a delegated turn", "wait", DELEGATED_WAIT);
    tokio::select! {
        seat = tokio::time::timeout(patience, seat) => seat.map_err(late).inspect(|_| recorder.note_start()),
        stop = recorder.halt.stopped() => Err(stop.clone()),
    }
}
