//! One agent's pooled connections.

use std::collections::HashMap;
use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use http::{HeaderMap, Request, Response, Uri};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client;
use hyper_util::rt::{TokioIo, TokioTimer};
use parking_lot::Mutex;
use tokio::net::TcpStream;
use tower::util::BoxCloneSyncService;

use super::secrets::SecretCache;
use super::{Body, Egress, Failure, Permit, connector};
use crate::policy::Reach;

const IDLE_TIMEOUT: Duration = Duration::from_secs(30);
const LOOKUPS_AT_ONCE: usize = 16;
const IDLE_PER_HOST: usize = 64;
/// With the number of requests, these bound what a server can make the host buffer.
const MAX_BUFFER: u32 = 256 << 10;
const MAX_RESPONSE_HEADERS: u32 = 64 << 10;

type Pool = Client<HttpsConnector<BoxCloneSyncService<Uri, TokioIo<TcpStream>, Failure>>, Body>;

/// Agents share no connection, so none can stall another's HTTP/2 streams. Within an agent there is a pool for
/// each reach, so a connection that one rule allowed is never used under a rule that would not.
pub struct Outlet {
    egress: Arc<Egress>,
    pools: Mutex<HashMap<Reach, Arc<Pool>>>,
    pub(super) secrets: SecretCache,
}

impl Outlet {
    pub fn new(egress: Arc<Egress>) -> Self {
        Self { egress, pools: Mutex::default(), secrets: SecretCache::default() }
    }

    /// Sends to the permit's URL, with `query` in place of its own parameters of those names.
    /// Follows no redirect, and never sends a request twice.
    pub async fn send(
        &self,
        permit: &Permit,
        query: &[(&str, String)],
        headers: HeaderMap,
        body: Body,
    ) -> Result<Response<Body>, Failure> {
        if let Some(canned) = &self.egress.canned {
            return canned.answer(permit);
        }
        let mut url = permit.target.url().clone();
        if !query.is_empty() {
            let own = permit.target.url().query_pairs().filter(|(key, _)| query.iter().all(|(name, _)| name != key));
            url.query_pairs_mut().clear().extend_pairs(own).extend_pairs(query);
        }
        let mut request = Request::new(body);
        *request.uri_mut() = url.as_str().parse().map_err(|fault| Failure::Invalid(format!("not a URL: {fault}")))?;
        *request.method_mut() = permit.method.clone();
        *request.headers_mut() = headers;
        received(self.pool(permit.reach).request(request).await)
    }

    fn pool(&self, reach: Reach) -> Arc<Pool> {
        let make = || {
            let (egress, lookups) = (self.egress.clone(), Arc::new(tokio::sync::Semaphore::new(LOOKUPS_AT_ONCE)));
            let tcp = BoxCloneSyncService::new(tower::service_fn(move |uri| {
                connector::connect(egress.clone(), lookups.clone(), reach, uri)
            }));
            let tls = HttpsConnectorBuilder::new().with_tls_config(self.egress.tls.clone());
            let pool = Client::builder(Spawner(self.egress.runtime.clone()))
                .pool_timer(TokioTimer::new())
                .pool_idle_timeout(IDLE_TIMEOUT)
                .pool_max_idle_per_host(IDLE_PER_HOST)
                .http1_max_buf_size(MAX_BUFFER as usize)
                .http2_initial_stream_window_size(MAX_BUFFER)
                .http2_initial_connection_window_size(64 * MAX_BUFFER)
                .http2_max_header_list_size(MAX_RESPONSE_HEADERS)
                .build(tls.https_or_http().enable_all_versions().wrap_connector(tcp));
            Arc::new(pool)
        };
        self.pools.lock().entry(reach).or_insert_with(make).clone()
    }
}

#[derive(Clone)]
struct Spawner(tokio::runtime::Handle);

impl<F: Future<Output = ()> + Send + 'static> hyper::rt::Executor<F> for Spawner {
    fn execute(&self, future: F) {
        self.0.spawn(future);
    }
}

pub(super) fn root_cause<'a>(error: &'a (dyn Error + 'static)) -> &'a (dyn Error + 'static) {
    // `io::Error::source` skips the error that it wraps.
    let wrapped = error.downcast_ref::<std::io::Error>().and_then(|io| io.get_ref());
    wrapped.map(|inner| inner as &dyn Error).or_else(|| error.source()).map_or(error, root_cause)
}

/// Puts what the HTTP client gave in our terms.
pub(super) fn received(
    result: Result<Response<Incoming>, hyper_util::client::legacy::Error>,
) -> Result<Response<Body>, Failure> {
    let response = result.map_err(|error| failure(&error, error.is_connect()))?;
    Ok(response.map(|body| body.map_err(|error| failure(&error, false)).boxed_unsync()))
}

pub(super) fn failure(error: &(dyn Error + 'static), before_sending: bool) -> Failure {
    let cause = root_cause(error);
    match cause.downcast_ref::<Failure>() {
        Some(own) => own.clone(),
        None if before_sending && cause.is::<rustls::Error>() => Failure::Tls(cause.to_string()),
        None if before_sending => Failure::Unreachable(cause.to_string()),
        None => Failure::Broken(cause.to_string()),
    }
}
