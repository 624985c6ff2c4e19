//! One turn's budgets for requests, concurrency and bytes.

use std::pin::Pin;
use std::sync::Arc;

use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http_body::{Body as _, Frame, SizeHint};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::{Body, Failure, Sponsor};
use crate::policy::Limits;

/// A budget that, once spent, ends the turn.
#[derive(Clone, Copy)]
pub enum Budget {
    Requests,
    Traffic,
}

pub struct Meter {
    sponsor: Arc<dyn Sponsor>,

    in_flight: Arc<Semaphore>,
}

impl Meter {
    pub fn new(limits: &Limits, sponsor: Arc<dyn Sponsor>) -> Self {
        let in_flight = Arc::new(Semaphore::new(limits.concurrent_requests as usize));
        Self { sponsor, in_flight }
    }

    pub fn spend(&self, budget: Budget, amount: usize) -> Result<(), Failure> {
        self.sponsor.spend(budget, amount as u64)
    }

    pub fn begin(&self) -> Result<OwnedSemaphorePermit, Failure> {
        self.in_flight.clone().try_acquire_owned().map_err(|_| Failure::Busy)
    }

    /// Counts the body as it passes, and holds the request's place among the concurrent ones until it ends.
    pub fn count(self: &Arc<Self>, body: Body, place: Option<OwnedSemaphorePermit>) -> Body {
        Body::new(Counted { place: place.filter(|_| !body.is_end_stream()), body, meter: self.clone() })
    }
}

struct Counted {
    body: Body,
    meter: Arc<Meter>,
    place: Option<OwnedSemaphorePermit>,
}

impl http_body::Body for Counted {
    type Data = Bytes;
    type Error = Failure;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Failure>>> {
        // Trailers are headers that nothing has checked, so they end the body unsent.
        let data = ready!(Pin::new(&mut self.body).poll_frame(cx))
            .and_then(|frame| frame.map(|f| f.into_data().ok()).transpose());
        let counted =
            data.map(|data| data.and_then(|data| self.meter.spend(Budget::Traffic, data.len()).map(|()| data)));
        if !matches!(counted, Some(Ok(_))) || self.body.is_end_stream() {
            self.place = None;
        }
        Poll::Ready(counted.map(|data| data.map(Frame::data)))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
