//! `wasi:http` and the small `http` import. Both lead to the turn's one door.

use std::sync::Arc;

use ::http::{HeaderMap, HeaderName, HeaderValue, Method, Request, Response, header};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use http_body_util::BodyExt;
use tower_http::timeout::TimeoutBody;
use wasmtime::component::{Linker, Resource};
use wasmtime_wasi_http::WasiHttpView;
use wasmtime_wasi_http::p2::bindings::http::types::{self as wasi, HostOutgoingRequest};
use wasmtime_wasi_http::{Error as WasiError, FieldMapError, RequestOptions, WasiBody, WasiHttpHooks};

use super::calls::{Call, News};
use super::{Answer, refusal};
use crate::egress::{self, Budget, Door, Failure};
use crate::policy::Grant;
use crate::sandbox::guest::{Guest, Links, MAX_HANDLE_SIZE};
use crate::sandbox::wit::{http, model};

/// For a method, a scheme or a host with its port.
const MAX_WORD: usize = 512;

pub struct Outbound {
    grant: Arc<Grant>,
    links: Links,
    /// Made at the first request, as most turns send none.
    door: Option<Arc<Door>>,
}

impl Outbound {
    pub fn new(grant: Arc<Grant>, links: Links) -> Self {
        Self { grant, links, door: None }
    }

    pub fn used(&self, budget: Budget) -> u64 {
        self.door.as_ref().map_or(0, |door| door.used(budget))
    }

    fn send(&mut self, method: Method, url: &str, headers: HeaderMap, body: egress::Body) -> Sending {
        let Some((turn, outlet)) = &self.links else { return failed("`describe` may not send requests") };
        let open = || Arc::new(Door::new(self.grant.clone(), outlet.clone(), turn.clone()));
        self.door.get_or_insert_with(open).send(method, url, headers, body).boxed()
    }
}

type Sending = BoxFuture<'static, Result<Response<egress::Body>, Failure>>;

fn failed(problem: &str) -> Sending {
    std::future::ready(Err(Failure::Invalid(problem.into()))).boxed()
}

type Done = Box<dyn Future<Output = Result<(), WasiError>> + Send>;

impl WasiHttpHooks for Outbound {
    fn send_request(
        &mut self,
        request: Request<WasiBody>,
        options: Option<RequestOptions>,
        _: Done,
    ) -> Box<dyn Future<Output = Result<(Response<WasiBody>, Done), WasiError>> + Send> {
        let (head, body) = request.into_parts();
        let body = body.map_err(|error| Failure::Broken(error.to_string())).boxed_unsync();
        let sending = self.send(head.method, &head.uri.to_string(), head.headers, body);
        let RequestOptions { connect_timeout, first_byte_timeout, between_bytes_timeout } = options.unwrap_or_default();
        Box::new(async move {
            let patience = first_byte_timeout.map(|wait| wait.saturating_add(connect_timeout.unwrap_or_default()));
            let timed = tokio::time::timeout(patience.unwrap_or(std::time::Duration::MAX), sending).await;
            let response = timed.map_err(|_| WasiError::HttpResponseTimeout)?.map_err(to_wasi)?;
            let response = response.map(|body| match between_bytes_timeout {
                Some(wait) => TimeoutBody::new(wait, body)
                    .map_err(|error| {
                        error.downcast().map_or(WasiError::ConnectionReadTimeout, |failure| to_wasi(*failure))
                    })
                    .boxed_unsync(),
                None => body.map_err(to_wasi).boxed_unsync(),
            });
            Ok((response, Box::new(std::future::ready(Ok(()))) as Done))
        })
    }

    fn p2_outgoing_body_chunk_size(&mut self) -> usize {
        MAX_HANDLE_SIZE
    }
}

/// Wasmtime keeps these four strings at any length, so each is bounded before it gets there.
pub fn link(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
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

fn to_wasi(failure: Failure) -> WasiError {
    match failure {
        Failure::Invalid(_) => WasiError::HttpRequestUriInvalid,
        Failure::Refused(_) => WasiError::HttpRequestDenied,
        Failure::Busy => WasiError::ConnectionLimitReached,
        Failure::Unresolved => WasiError::DestinationNotFound,
        Failure::Unreachable(_) => WasiError::ConnectionRefused,
        Failure::Tls(cause) if cause.contains("certificate") => WasiError::TlsCertificateError,
        Failure::Tls(_) => WasiError::TlsProtocolError,
        Failure::Broken(_) => WasiError::ConnectionTerminated,
    }
}

fn to_guest(failure: Failure) -> model::Error {
    let code = match failure {
        Failure::Invalid(_) => "invalid",
        Failure::Refused(_) => "not-granted",
        Failure::Busy => "busy",
        Failure::Unresolved | Failure::Unreachable(_) | Failure::Tls(_) => "unreachable",
        Failure::Broken(_) => "failed",
    };
    refusal(code, failure)
}

impl http::Host for Guest {
    fn send(&mut self, request: http::Request) -> wasmtime::Result<Resource<Call>> {
        const PER_HEADER: usize = 64;
        let size: usize = request.headers.iter().map(|(name, value)| PER_HEADER + name.len() + value.len()).sum();
        if size + request.method.len() > MAX_HANDLE_SIZE {
            return Err(FieldMapError::TotalSizeTooBig.into());
        }
        let sending = match head_of(&request) {
            Some((method, headers)) => {
                self.outbound.send(method, &request.url, headers, egress::full_body(request.body))
            }
            None => failed("the method or a header is malformed"),
        };
        let call = Call::start(async move |news| {
            let (head, mut body) = sending.await.map_err(to_guest)?.into_parts();
            let text = |(name, value): (&HeaderName, &HeaderValue)| {
                (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into())
            };
            let mut next = News::Head(http::Head {
                status: head.status.as_u16(),
                headers: head.headers.iter().map(text).collect(),
            });
            while news.send(next).await.is_ok()
                && let Some(frame) = body.frame().await
            {
                next = News::Piece(frame.map_err(to_guest)?.into_data().unwrap_or_default().into());
            }
            Ok(())
        });
        Ok(self.table.push(call)?)
    }

    async fn response(&mut self, call: Resource<Call>) -> Answer<http::Head> {
        Ok(self.table.get_mut(&call)?.head().await)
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
