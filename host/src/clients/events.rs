//! Reads a response as a series of JSON texts: its server-sent events, or else its one body.

use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use http::{Response, header};
use http_body_util::BodyExt;
use sse_stream::SseStream;

use super::Error;
use crate::egress::Body;

pub async fn text(body: Body) -> Result<String, Error> {
    let text = String::from_utf8(body.collect().await?.to_bytes().into());
    let text = text.map_err(|_| Error::Protocol("the answer is not UTF-8".into()))?;
    check_size(&text).map(|()| text)
}

pub fn check_size(json: &str) -> Result<(), Error> {
    let size = crate::heavy::run(json.len(), || crate::a2a::size_as_value(json));
    size.map(drop).map_err(|problem| Error::Protocol(format!("the answer is too large: {problem}")))
}

pub fn is_stream(response: &Response<Body>) -> bool {
    response.headers().get(header::CONTENT_TYPE).is_some_and(|value| value.as_bytes().starts_with(b"text/event-stream"))
}

pub fn texts(response: Response<Body>) -> BoxStream<'static, Result<String, Error>> {
    if !is_stream(&response) {
        return stream::once(text(response.into_body())).boxed();
    }
    SseStream::new(response.into_body())
        .map_err(|error| Error::Protocol(format!("the stream broke off: {error}")))
        .try_filter_map(async |event| Ok(event.data.filter(|data| !data.trim().is_empty())))
        .and_then(async |data| check_size(&data).map(|()| data))
        .boxed()
}
