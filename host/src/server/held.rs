//! A large response counts against its agent's memory until the caller has taken it.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use http_body::{Body as _, Frame, SizeHint};

use super::response::Body;
use crate::a2a::{Error, Result};
use crate::sandbox::{Reservation, Share};

/// Below this, a write costs about what its connection does anyway.
const SMALL: usize = 64 << 10;

/// A body of known size is refused now if there is no room. A stream is cut at the write that finds none.
pub fn hold(body: Body, share: &Arc<Share>) -> Result<Body> {
    let prepaid = match body.size_hint().exact() {
        Some(size) if size as usize <= SMALL => return Ok(body),
        size => size.map(|size| reserve(share, size as usize).map(Arc::new)).transpose()?,
    };
    Ok(Body::new(Held { body, share: share.clone(), prepaid }))
}

fn reserve(share: &Arc<Share>, size: usize) -> Result<Reservation> {
    share.reserve(size).ok_or_else(|| Error::overloaded("memory"))
}

struct Held {
    body: Body,
    share: Arc<Share>,
    prepaid: Option<Arc<Reservation>>,
}

struct Paid {
    bytes: Bytes,
    _memory: Arc<Reservation>,
}

impl AsRef<[u8]> for Paid {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl http_body::Body for Held {
    type Data = Bytes;
    type Error = Error;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>>>> {
        let frame = std::task::ready!(Pin::new(&mut self.body).poll_frame(cx));
        Poll::Ready(frame.map(|frame| {
            let frame = frame?;
            let Some(size) = frame.data_ref().map(Bytes::len).filter(|size| *size > SMALL) else { return Ok(frame) };
            let _memory = self.prepaid.clone().map_or_else(|| reserve(&self.share, size).map(Arc::new), Ok)?;
            Ok(frame.map_data(|bytes| Bytes::from_owner(Paid { bytes, _memory })))
        }))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
