//! Runs one admitted turn to its end, whatever becomes of the connection that asked for it.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;

use super::recorder::Recorder;
use crate::a2a::{Error, ErrorKind};
use crate::sandbox::{Finished, Outcome, Program, Reservation, Run, Seat, Stop};

pub enum Place {
    Seated(Seat),
    Queued(Reservation),
}

pub struct Plan {
    pub recorder: Arc<Recorder>,
    pub program: Arc<Program>,
    pub place: Place,
}

impl Plan {
    pub async fn drive(self) {
        let recorder = self.recorder.clone();
        let run = async {
            recorder.close(self.run().await);
        };
        let commit = async { recorder.commit_all().await.inspect_err(|_| recorder.halt.stop(Stop::HostFault)) };
        // The guest goes first, so that a turn which ends at once is committed in one piece.
        let both = async { tokio::join!(biased; run, commit).1 };
        let error = match AssertUnwindSafe(both).catch_unwind().await {
            Ok(Ok(())) => return,
            Ok(Err(error)) => Error::from(error),
            Err(_) => ErrorKind::Internal.error("the host failed while running this task; its log has the details"),
        };
        recorder.live.abandon(error);
        Box::pin(recorder.service.fail_abandoned(&recorder.live)).await;
    }

    async fn run(self) -> Finished<Outcome> {
        let recorder = self.recorder.clone();
        let timeout = recorder.agent.grant.limits.timeout;
        let time_out = async {
            tokio::time::sleep_until((recorder.started + timeout.0).into()).await;
            recorder.halt.stop(Stop::limit("ran out of time", "timeout", timeout));
            std::future::pending().await
        };
        tokio::select! {
            biased;
            finished = self.run_guest() => finished,
            never = time_out => never,
        }
    }

    async fn run_guest(self) -> Finished<Outcome> {
        let Self { recorder, program, place } = self;
        let agent = &recorder.agent;
        let seat = match place {
            Place::Seated(seat) => seat,
            Place::Queued(_in_line) => tokio::select! {
                seat = Box::pin(agent.share.seat(&program)) => {
                    recorder.note_start();
                    seat
                }
                stop = recorder.halt.stopped() => return Finished::unstarted(stop.clone()),
            },
        };
        let run = Run {
            program,
            grant: agent.grant.clone(),
            outlet: agent.outlet.clone(),
            turn: recorder.clone(),
            halt: recorder.halt.clone(),
            seat,
            message: recorder.message.clone(),
        };
        recorder.service.catalog.library.sandbox.handle(run).await
    }
}
