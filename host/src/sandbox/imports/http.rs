//! `wasi:http` and the small `http` import. Both make the same kind of call.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use ::http::{HeaderMap, HeaderName, HeaderValue, Method, Response, header};
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http_body::{Body, Frame, SizeHint};
use http_body_util::{BodyExt, StreamBody};
use parking_lot::Mutex;
use wasmtime::component::{Linker, Resource};
use wasmtime_wasi_http::p2::bindings::http::outgoing_handler::Host as _;
use wasmtime_wasi_http::p2::bindings::http::types::{self as wasi, HostOutgoingRequest};
use wasmtime_wasi_http::{Error as WasiError, FieldMapError, RequestOptions, WasiBody, WasiHttpHooks, WasiHttpView};

use super::Answer;
use super::calls::Call;
use crate::egress::{self, Failure};
use crate::sandbox::guest::{Guest, MAX_HANDLE_SIZE};
use crate::sandbox::journal::{Cause, Fault, News, Step};
use crate::sandbox::wit::http;
use crate::sandbox::{Feed, Request};

/// For a method, a scheme or a host with its port.
const MAX_WORD: usize = 512;

type Done = Box<dyn Future<Output = Result<(), WasiError>> + Send>;
type Handed = (::http::Request<WasiBody>, RequestOptions, tokio::sync::oneshot::Sender<Call>);

/// Wasmtime's hook can neither trap nor reach the guest, so it leaves the request here for `handle` to start.
#[derive(Default)]
pub struct Hooks(Mutex<Option<Handed>>);

impl WasiHttpHooks for Hooks {
    fn send_request(
        &mut self,
        request: ::http::Request<WasiBody>,
        options: Option<RequestOptions>,
        _: Done,
    ) -> Box<dyn Future<Output = Result<(Response<WasiBody>, Done), WasiError>> + Send> {
        let (started, call) = tokio::sync::oneshot::channel();
        *self.0.get_mut() = Some((request, options.unwrap_or_default(), started));
        Box::new(async move {
            let response = respond(call.await.map_err(|_| WasiError::ConnectionTerminated)?).await?;
            Ok((response, Box::new(std::future::ready(Ok(()))) as Done))
        })
    }

    fn p2_outgoing_body_chunk_size(&mut self) -> usize {
        MAX_HANDLE_SIZE
    }
}

async fn respond(mut call: Call) -> Result<Response<WasiBody>, WasiError> {
    let head = match call.take().await {
        News::Head { status, headers } => headers
            .iter()
            .fold(Response::builder().status(status), |head, (name, value)| head.header(name, &value.0[..])),
        News::Failed(fault) => return Err(to_wasi(fault)),
        _ => return Err(WasiError::HttpProtocolError),
    };
    let frames = stream::try_unfold(call, async |mut call| match call.take().await {
        News::Piece(bytes) | News::LastPiece(bytes) => Ok(Some((Frame::data(bytes.0), call))),
        News::Failed(fault) => Err(to_wasi(fault)),
        _ => Ok(None),
    });
    head.body(StreamBody::new(frames).boxed_unsync()).map_err(|_| WasiError::HttpProtocolError)
}

fn with_timeouts(feed: Feed, options: RequestOptions) -> Feed {
    let first = options.first_byte_timeout.map(|wait| wait.saturating_add(options.connect_timeout.unwrap_or_default()));
    let timed = stream::unfold((feed, first, Cause::ResponseTimeout), move |(mut feed, patience, cause)| async move {
        let next = tokio::time::timeout(patience.unwrap_or(Duration::MAX), feed.next()).await;
        let news = next.unwrap_or_else(|_| Some(News::Failed(cause.fault("the agent's own timeout passed"))))?;
        Some((news, (feed, options.between_bytes_timeout, Cause::ReadTimeout)))
    });
    timed.boxed()
}

/// Discards what the guest goes on writing once nobody reads it. Otherwise whether a write fails would be a race.
struct Drained(WasiBody);

impl Body for Drained {
    type Data = Bytes;
    type Error = Failure;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Failure>>> {
        Pin::new(&mut self.0).poll_frame(cx).map_err(|error| Failure::Broken(error.to_string()))
    }

    fn is_end_stream(&self) -> bool {
        self.0.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.0.size_hint()
    }
}

impl Drop for Drained {
    fn drop(&mut self) {
        if let Some(runtime) = tokio::runtime::Handle::try_current().ok().filter(|_| !self.0.is_end_stream()) {
            let mut body = std::mem::take(&mut self.0);
            runtime.spawn(async move { while let Some(Ok(_)) = body.frame().await {} });
        }
    }
}

fn step(method: &str, url: &str, body: &[u8]) -> Step {
    Step::new(format!("sends {method:.20} {:.200}", url.split('?').next().unwrap_or_default()), [url.as_bytes(), body])
}

pub fn link(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
    type Arguments = (Resource<wasi::OutgoingRequest>, Option<Resource<wasi::RequestOptions>>);
    linker.instance("wasi:http/outgoing-handler@0.2.12")?.func_wrap(
        "handle",
        |mut store, (request, options): Arguments| {
            let guest: &mut Guest = store.data_mut();
            let response = match guest.http().handle(request, options) {
                Ok(response) => response,
                Err(error) => return Ok((Err(error.downcast()?),)),
            };
            if let Some((request, options, started)) = guest.hooks.0.get_mut().take() {
                let (::http::request::Parts { method, uri, headers, .. }, body) = request.into_parts();
                let (url, body) = (uri.to_string(), Drained(body).boxed_unsync());
                let step = step(method.as_str(), &url, b"");
                let _ = started.send(guest.start_call(
                    step,
                    Request::Http { method, url, headers, body },
                    move |feed| with_timeouts(feed, options),
                )?);
            }
            Ok((Ok(response),))
        },
    )?;

    // Wasmtime keeps these four strings at any length, so each is bounded before it gets there.
    let mut types = linker.instance("wasi:http/types@0.2.12")?;
    macro_rules! bound {
        ($name:literal, $set:ident, $type:ty, $text:pat => $length:expr, $limit:expr) => {
            let name = concat!("[method]outgoing-request.", $name);
            types.func_wrap(name, |mut store, (request, value): (Resource<wasi::OutgoingRequest>, $type)| {
                let too_long = matches!(&value, $text if $length > $limit);
                Ok((if too_long { Err(()) } else { store.data_mut().http().$set(request, value)? },))
            })?;
        };
    }
    bound!("set-method", set_method, wasi::Method, wasi::Method::Other(text) => text.len(), MAX_WORD);
    bound!("set-scheme", set_scheme, Option<wasi::Scheme>, Some(wasi::Scheme::Other(text)) => text.len(), MAX_WORD);
    bound!("set-authority", set_authority, Option<String>, Some(text) => text.len(), MAX_WORD);
    bound!("set-path-with-query", set_path_with_query, Option<String>, Some(text) => text.len(), MAX_HANDLE_SIZE / 2);
    Ok(())
}

fn to_wasi(fault: Fault) -> WasiError {
    match fault.cause {
        Cause::Invalid => WasiError::HttpRequestUriInvalid,
        Cause::NotGranted => WasiError::HttpRequestDenied,
        Cause::Busy => WasiError::ConnectionLimitReached,
        Cause::Unresolved => WasiError::DestinationNotFound,
        Cause::Unreachable => WasiError::ConnectionRefused,
        Cause::Certificate => WasiError::TlsCertificateError,
        Cause::Tls => WasiError::TlsProtocolError,
        Cause::ResponseTimeout => WasiError::HttpResponseTimeout,
        Cause::ReadTimeout => WasiError::ConnectionReadTimeout,
        _ => WasiError::ConnectionTerminated,
    }
}

impl http::Host for Guest {
    fn send(&mut self, request: http::Request) -> wasmtime::Result<Resource<Call>> {
        const PER_HEADER: usize = 64;
        let size: usize = request.headers.iter().map(|(name, value)| PER_HEADER + name.len() + value.len()).sum();
        if size + request.method.len() > MAX_HANDLE_SIZE {
            return Err(FieldMapError::TotalSizeTooBig.into());
        }
        let call = match head_of(&request) {
            Some((method, headers)) => {
                let step = step(method.as_str(), &request.url, &request.body);
                let (url, body) = (request.url, egress::full_body(request.body));
                self.start_call(step, Request::Http { method, url, headers, body }, |feed| feed)?
            }
            None => Call::failed(Cause::Invalid.fault("the method or a header is malformed")),
        };
        Ok(self.table.push(call)?)
    }

    async fn response(&mut self, call: Resource<Call>) -> Answer<http::Head> {
        self.head(&call).await
    }
}

fn head_of(request: &http::Request) -> Option<(Method, HeaderMap)> {
    let method = Method::try_from(request.method.to_ascii_uppercase().as_str()).ok()?;
    let parse =
        |(name, value): &(String, String)| Some((HeaderName::try_from(name).ok()?, HeaderValue::try_from(value).ok()?));
    let mut headers: HeaderMap = request.headers.iter().map(parse).collect::<Option<_>>()?;
    headers.remove(header::CONTENT_LENGTH);
    if !request.body.is_empty() || matches!(method, Method::POST | Method::PUT | Method::PATCH) {
        headers.insert(header::CONTENT_LENGTH, request.body.len().into());
    }
    Some((method, headers))
}
