//! Building responses: JSON, errors and server-sent events.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use http::{HeaderValue, StatusCode, header};
use http_body::Frame;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use serde::Serialize;
use serde_json::json;

use super::Head;
use super::request::EXTENSION_HEADERS;
use crate::a2a::{Document, Error, ErrorKind, Result};
use crate::tasks::{Call, Update, Updates};

pub type Body = UnsyncBoxBody<Bytes, Error>;
pub type Response = http::Response<Body>;

pub const JSON: &str = "application/json";
/// Proxies commonly drop a connection that is silent for a minute.
const KEEP_ALIVE: Duration = Duration::from_secs(15);
/// Events that are ready together go out in one write of about this size.
const WRITE_SIZE: usize = 32 << 10;

pub fn with_body(content_type: &'static str, body: Body) -> Response {
    let mut response = Response::new(body);
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

pub fn bytes(content_type: &'static str, body: impl Into<Bytes>) -> Response {
    with_body(content_type, Full::new(body.into()).map_err(|never| match never {}).boxed_unsync())
}

pub fn write_json(into: &mut Vec<u8>, value: &impl Serialize) {
    serde_json::to_writer(into, value).expect("the protocol's types have only string keys");
}

pub fn json(content_type: &'static str, value: &impl Serialize) -> Response {
    let document = Document::of(value);
    if document.files.is_empty() {
        return bytes(content_type, document.json);
    }
    with_body(content_type, Pieces { left: document.length(), pieces: document.into_pieces() }.boxed_unsync())
}

/// A body of known size that is made as it is read.
struct Pieces<I> {
    pieces: I,
    left: usize,
}

impl<I: Iterator<Item = Bytes> + Unpin> http_body::Body for Pieces<I> {
    type Data = Bytes;
    type Error = Error;

    fn poll_frame(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>>>> {
        let piece = self.pieces.next().inspect(|piece| self.left -= piece.len());
        Poll::Ready(piece.map(|piece| Ok(Frame::data(piece))))
    }

    fn size_hint(&self) -> http_body::SizeHint {
        http_body::SizeHint::with_exact(self.left as u64)
    }
}

/// Sets the HTTP status of an error, and the headers that go with it.
pub fn with_status(mut response: Response, error: &Error) -> Response {
    *response.status_mut() = error.kind.codes().http;
    if error.kind == ErrorKind::Unauthenticated {
        response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
    }
    response.headers_mut().extend(error.kind.retry_after().map(|seconds| (header::RETRY_AFTER, seconds.into())));
    count_refusal(error);
    response
}

pub fn count_refusal(error: &Error) {
    if error.kind.is_transport() {
        crate::telemetry::METRICS.refusal(error.kind.codes().reason);
    }
}

/// A `google.rpc.Status`.
pub fn status_json(error: &Error, status: StatusCode) -> serde_json::Value {
    let status_name = error.kind.codes().status;
    json!({ "error": { "code": status.as_u16(), "status": status_name, "message": error.message, "details": error.details() } })
}

pub fn error(content_type: &'static str, error: &Error) -> Response {
    with_status(json(content_type, &status_json(error, error.kind.codes().http)), error)
}

/// Charges the body to the agent, and names the activated extensions in the header that the caller used.
pub fn finish(response: Response, head: &Head, call: &Call) -> Result<Response> {
    let (parts, body) = response.into_parts();
    let mut response = Response::from_parts(parts, super::held::hold(body, &call.agent.share)?);
    if !call.extensions.is_empty()
        && let Ok(value) = HeaderValue::try_from(call.extensions.join(", "))
    {
        for name in EXTENSION_HEADERS.into_iter().filter(|name| head.parts.headers.contains_key(name)) {
            response.headers_mut().insert(name, value.clone());
        }
    }
    Ok(response)
}

/// Turns updates into writes. `idle` is sent after a silence, if there is any.
pub fn writes(
    updates: Updates,
    idle: &'static [u8],
    mut encode: impl FnMut(&mut Vec<u8>, Result<Update>) + Send + 'static,
) -> impl Stream<Item = Result<Frame<Bytes>>> + Send {
    let encode = move |buffer: &mut Vec<u8>, update: Result<Update>| {
        crate::heavy::run(update.as_ref().map_or(0, |update| update.response.size()), || encode(buffer, update));
    };
    stream::unfold((updates.fuse(), encode), move |(mut updates, mut encode)| async move {
        let mut buffer = Vec::new();
        match tokio::time::timeout(if idle.is_empty() { Duration::MAX } else { KEEP_ALIVE }, updates.next()).await {
            Ok(update) => encode(&mut buffer, update?),
            Err(_) => buffer.extend_from_slice(idle),
        }
        while buffer.len() < WRITE_SIZE
            && let Poll::Ready(Some(update)) = std::future::poll_fn(|cx| updates.poll_next_unpin(cx).into()).await
        {
            encode(&mut buffer, update);
        }
        Some((Ok(Frame::data(buffer.into())), (updates, encode)))
    })
}

/// `data` writes one JSON value, which is always on one line.
pub fn events(updates: Updates, mut data: impl FnMut(&mut Vec<u8>, Result<Update>) + Send + 'static) -> Response {
    let frames = writes(updates, b": keep-alive\n\n", move |buffer, update| {
        buffer.extend_from_slice(if update.is_ok() { b"data: " } else { b"event: error\ndata: " });
        data(buffer, update);
        buffer.extend_from_slice(b"\n\n");
    });
    let mut response = with_body("text/event-stream", StreamBody::new(frames).boxed_unsync());
    response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-cache"));
    response.headers_mut().insert("x-accel-buffering", HeaderValue::from_static("no"));
    response
}
