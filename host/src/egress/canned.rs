//! Answers requests from a list. A request still needs its permit, and still counts against its budgets.

use futures_util::stream;
use http::Response;
use http_body::Frame;
use http_body_util::StreamBody;
use parking_lot::Mutex;

use super::{Body, Failure, Permit};
use crate::policy::{CannedFault, CannedResponse};

pub struct Canned(pub Mutex<Vec<CannedResponse>>);

impl Canned {
    pub fn answer(&self, Permit { method, target, .. }: &Permit) -> Result<Response<Body>, Failure> {
        let mut responses = self.0.lock();
        let canned = responses.iter_mut().find(|canned| {
            let same_method = canned.method.as_ref().is_none_or(|own| own.eq_ignore_ascii_case(method.as_str()));
            canned.times != Some(0) && same_method && canned.url.matches(target)
        });
        let canned = canned.ok_or_else(|| {
            tracing::warn!("no canned response is left for {method} {}", target.without_query());
            Failure::Unreachable("no canned response matches".into())
        })?;
        canned.times = canned.times.map(|times| times - 1);
        if canned.fault == Some(CannedFault::Unreachable) {
            return Err(Failure::Unreachable("a canned fault".into()));
        }

        let pieces = [&canned.body].into_iter().chain(&canned.chunks).filter(|piece| !piece.is_empty());
        let mut frames: Vec<_> = pieces.map(|piece| Ok(Frame::data(piece.clone().into()))).collect();
        frames.extend(canned.fault.map(|_| Err(Failure::Broken("a canned fault".into()))));
        let head = canned.headers.iter().fold(Response::builder(), |head, (name, value)| head.header(name, value));
        let response = head.status(canned.status.unwrap_or(200)).body(Body::new(StreamBody::new(stream::iter(frames))));
        response
            .map_err(|fault| Failure::Invalid(format!("the canned response for {} is not valid: {fault}", canned.url)))
    }
}
