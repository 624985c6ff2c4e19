//! Reading what all bindings share: the version, the extensions and a bounded body.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::{HeaderName, header};
use http_body::Body;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use tokio::time::{Instant, timeout, timeout_at};

use super::{Head, Server};
use crate::a2a::{Error, ErrorKind, Result, Version};
use crate::sandbox::Share;

pub const EXTENSION_HEADERS: [HeaderName; 2] =
    [HeaderName::from_static("a2a-extensions"), HeaderName::from_static("x-a2a-extensions")];
/// A body has this long, and a second more for each `SLOWEST_RATE` bytes that have come. It may not pause longer.
const BODY_GRACE: Duration = Duration::from_secs(30);
const SLOWEST_RATE: usize = 16 << 10;
const LINGER: Duration = Duration::from_secs(5);

impl Head {
    pub fn header(&self, name: impl header::AsHeaderName) -> &str {
        self.parts.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
    }

    pub fn query(&self) -> &str {
        self.parts.uri.query().unwrap_or_default()
    }

    pub fn version(&self) -> Result<Version> {
        let in_query = || {
            url::form_urlencoded::parse(self.query().as_bytes())
                .find(|(key, _)| key.eq_ignore_ascii_case("a2a-version"))
        };
        match self.parts.headers.get("a2a-version") {
            Some(value) => Version::parse(&String::from_utf8_lossy(value.as_bytes())),
            None => Version::parse(&in_query().unwrap_or_default().1),
        }
    }

    /// For the bindings that speak only 1.0.
    pub fn current_version(&self) -> Result<Version> {
        if self.version()? == Version::V1 { Ok(Version::V1) } else { Err(super::version_required()) }
    }

    pub fn extensions(&self) -> Vec<String> {
        let values = EXTENSION_HEADERS
            .into_iter()
            .flat_map(|name| self.parts.headers.get_all(name))
            .filter_map(|value| value.to_str().ok());
        values.flat_map(|list| list.split(',')).map(|uri| uri.trim().to_owned()).collect()
    }

    pub fn require_json(&self) -> Result<()> {
        let given = self.header(header::CONTENT_TYPE).split(';').next().unwrap_or_default().trim();
        if ["application/json", "application/a2a+json", ""].iter().any(|known| given.eq_ignore_ascii_case(known)) {
            return Ok(());
        }
        Err(ErrorKind::ContentTypeNotSupported
            .error(format!("the body is {given}; send Content-Type: application/json")))
    }
}

/// A request's body. If it is dropped unread, the rest is discarded for a moment, since closing a socket with
/// unread data resets it, and the client would lose the error that says why.
pub struct Payload {
    body: Option<Incoming>,
    /// The client is waiting for leave to send.
    withheld: bool,
}

impl Payload {
    pub fn new(head: &Head, body: Incoming) -> Self {
        Self { body: Some(body), withheld: head.parts.headers.contains_key(header::EXPECT) }
    }
}

impl Drop for Payload {
    fn drop(&mut self) {
        if let Some(mut body) = self.body.take().filter(|body| !self.withheld && !body.is_end_stream()) {
            tokio::spawn(timeout(LINGER, async move { while let Some(Ok(_)) = body.frame().await {} }));
        }
    }
}

impl Server {
    /// Reads the body and hands it to `parse`. `framing` bytes do not count towards the limit.
    pub(super) fn read<T>(
        &self,
        payload: Payload,
        payer: &Arc<Share>,
        framing: usize,
        parse: impl FnOnce(&[u8]) -> Result<T>,
    ) -> impl Future<Output = Result<T>> {
        payload.read(payer, ("request", self.config.limits.request), framing, parse)
    }
}

impl Payload {
    pub async fn read<T>(
        mut self,
        payer: &Arc<Share>,
        (name, limit): (&str, crate::policy::Size),
        framing: usize,
        parse: impl FnOnce(&[u8]) -> Result<T>,
    ) -> Result<T> {
        let fits = |size: usize| match size <= limit.0.saturating_add(framing) {
            true => Ok(()),
            false => Err(ErrorKind::TooLarge.error(format!("the request is too large (limit: {name} = {limit})"))),
        };
        let body = self.body.as_mut().expect("taken only below");
        fits(body.size_hint().lower() as usize)?;
        self.withheld = false;

        let (started, mut memory) = (Instant::now(), payer.memory());
        let (mut chunks, mut size) = (Vec::<Bytes>::new(), 0);
        let mut joined = Vec::new();
        loop {
            let deadline =
                (started + Duration::from_secs((size / SLOWEST_RATE) as u64)).min(Instant::now()) + BODY_GRACE;
            let frame = timeout_at(deadline, body.frame())
                .await
                .map_err(|_| ErrorKind::InvalidRequest.error("the body came too slowly"))?;
            let Some(frame) = frame else { break };
            let frame =
                frame.map_err(|error| ErrorKind::InvalidRequest.error(format!("the body broke off: {error}")))?;
            let data = frame.into_data().unwrap_or_default();
            size += data.len();
            fits(size)?;
            if !memory.grow(data.len()) {
                return Err(Error::overloaded("memory"));
            }
            chunks.push(data);
            // Most bodies come in one piece, which is parsed where it lies.
            if chunks.len() > 1 || !joined.is_empty() {
                // Growing step by step would hold several copies. A claim of size counts once a part of it has come.
                let whole = size + body.size_hint().lower() as usize;
                joined.reserve(if whole / 256 < size { whole - joined.len() } else { 0 });
                chunks.drain(..).for_each(|chunk| joined.extend_from_slice(&chunk));
            }
        }
        self.body = None;
        let whole = chunks.first().map_or(&joined[..], |only| only);
        crate::heavy::run(size, || parse(whole))
    }
}

/// Windows tools put a byte-order mark before JSON, and RFC 8259 lets a reader ignore it.
pub fn json_text(body: &[u8]) -> Result<&str> {
    let text =
        str::from_utf8(body).map_err(|fault| ErrorKind::Parse.error(format!("the body is not UTF-8: {fault}")))?;
    Ok(text.trim_start_matches('\u{feff}'))
}
