//! Accepts connections, and speaks HTTP/1.1 and HTTP/2 on them, with or without TLS.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use futures_util::FutureExt;
use http::{HeaderName, HeaderValue, Method, header};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto::Builder;
use rustix::process::{Resource, getrlimit};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tower::{Layer, ServiceExt};
use tower_http::cors::{AllowHeaders, CorsLayer};

use super::request::EXTENSION_HEADERS;
use super::{Certificate, Server};

/// For the TLS handshake, and again for the first request.
const GREETING: Duration = Duration::from_secs(15);
/// Longer than the minute for which load balancers commonly reuse an idle connection.
const IDLE: Duration = Duration::from_secs(75);
#[cfg(target_os = "linux")]
const STALL: Duration = Duration::from_mins(5);
const MAX_HEAD: u32 = 64 << 10;

struct Listener {
    server: Arc<Server>,
    http: Builder<TokioExecutor>,
    cors: Option<CorsLayer>,
    certificate: Option<Arc<Certificate>>,
}

/// Serves for ever.
pub async fn listen(socket: TcpListener, server: Arc<Server>, certificate: Option<Arc<Certificate>>) {
    let mut http = Builder::new(TokioExecutor::new());
    http.http1().writev(true).timer(TokioTimer::new()).header_read_timeout(IDLE);
    http.http2().timer(TokioTimer::new()).keep_alive_interval(IDLE / 2).max_header_list_size(MAX_HEAD);
    let listener = Arc::new(Listener { cors: cors(&server), server, http, certificate });

    // Half of the file descriptors are left for the store, components and outbound calls.
    let descriptors = getrlimit(Resource::Nofile).current.map_or(1 << 20, |limit| limit.min(1 << 20));
    let room = Arc::new(Semaphore::new(descriptors as usize / 2));
    loop {
        let place = room.clone().acquire_owned().await;
        match socket.accept().await {
            Ok((stream, _)) => drop(tokio::spawn(listener.clone().greet(stream).map(|_| drop(place)))),
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                sleep(Duration::from_millis(100)).await;
            }
        }
    }
}

fn cors(server: &Server) -> Option<CorsLayer> {
    let origins: Vec<HeaderValue> =
        server.config.cors.origins.iter().filter_map(|origin| origin.0.parse().ok()).collect();
    let exposed: Vec<HeaderName> =
        [header::ETAG, header::RETRY_AFTER, header::WWW_AUTHENTICATE].into_iter().chain(EXTENSION_HEADERS).collect();
    (!origins.is_empty()).then(|| {
        CorsLayer::new()
            .allow_origin(origins)
            .allow_methods([Method::GET, Method::POST, Method::DELETE])
            .allow_headers(AllowHeaders::mirror_request())
            .expose_headers(exposed)
            .max_age(Duration::from_mins(10))
    })
}

impl Listener {
    /// A connection's failure is its client's affair.
    async fn greet(self: Arc<Self>, stream: TcpStream) -> std::io::Result<()> {
        stream.set_nodelay(true)?;
        // Frees what is held for a caller who has stopped reading.
        #[cfg(target_os = "linux")]
        rustix::net::sockopt::set_tcp_user_timeout(&stream, STALL.as_millis() as u32)?;
        let local = stream.local_addr()?;
        match &self.certificate {
            Some(certificate) => {
                let stream = Box::pin(timeout(GREETING, certificate.acceptor().accept(stream))).await??;
                Box::pin(self.converse(stream, local)).await;
            }
            None => self.converse(stream, local).await,
        }
        Ok(())
    }

    async fn converse(
        self: &Arc<Self>,
        stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
        local: SocketAddr,
    ) {
        let asked = AtomicBool::new(false);
        let service = hyper::service::service_fn(|request| {
            asked.store(true, Relaxed);
            let server = self.server.clone();
            let respond = move |request| {
                let server = server.clone();
                async move { Ok::<_, Infallible>(server.respond(request, local).await) }
            };
            match &self.cors {
                Some(cors) => cors.layer(tower::service_fn(respond)).oneshot(request).boxed(),
                None => respond(request).boxed(),
            }
        });
        let mut connection =
            std::pin::pin!(self.http.serve_connection(TokioIo::new(super::coalescing::Coalescing(stream)), service));
        // Hyper's own timeout starts only once it knows that it hears HTTP/1.1.
        if timeout(GREETING, &mut connection).await.is_ok() || !asked.load(Relaxed) {
            return;
        }
        while timeout(IDLE, &mut connection).await.is_err() {
            if !asked.swap(false, Relaxed) {
                // The answers that are under way still end as they would.
                connection.as_mut().graceful_shutdown();
            }
        }
    }
}
