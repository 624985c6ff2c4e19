//! A server on loopback that agents and webhooks call, and that remembers what it saw.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use bytes::Bytes;
use futures_util::stream::{self, BoxStream};
use futures_util::{Stream, StreamExt};
use http::{HeaderMap, Request, Response, Version};
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use hyper::body::Incoming;
use hyper_util::rt::{TokioExecutor, TokioIo};
use parking_lot::Mutex;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::TlsAcceptor;

use super::{Value, eventually};

#[derive(Clone, Debug)]
pub struct Seen {
    pub method: String,
    /// The path and the query.
    pub target: String,
    pub version: Version,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Seen {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap()
    }
}

pub struct Reply(Response<BoxStream<'static, Bytes>>);

impl Reply {
    pub fn body(body: impl Into<Bytes>) -> Self {
        Self::chunks(stream::iter([body.into()]))
    }

    pub fn chunks(chunks: impl Stream<Item = Bytes> + Send + 'static) -> Self {
        Self(Response::new(chunks.boxed()))
    }

    /// Not even its head is sent.
    pub fn never() -> Self {
        Self::body("").status(102)
    }

    pub fn status(mut self, status: u16) -> Self {
        *self.0.status_mut() = status.try_into().unwrap();
        self
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.0.headers_mut().append(http::HeaderName::try_from(name).unwrap(), value.parse().unwrap());
        self
    }
}

pub struct Upstream {
    pub url: String,
    pub port: u16,
    seen: Arc<Mutex<Vec<Seen>>>,
    connections: Arc<AtomicUsize>,
}

impl Upstream {
    pub async fn ok() -> Self {
        Self::start(|_| Reply::body("ok")).await
    }

    pub async fn start(answer: impl Fn(&Seen) -> Reply + Send + Sync + 'static) -> Self {
        Self::serve(None, Arc::new(answer)).await
    }

    pub async fn secure(authority: &Authority, answer: impl Fn(&Seen) -> Reply + Send + Sync + 'static) -> Self {
        let (certificate, key) = authority.issue("localhost");
        let (chain, key) =
            (CertificateDer::from_pem_slice(certificate.as_bytes()), PrivateKeyDer::from_pem_slice(key.as_bytes()));
        let config = rustls::ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
        let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        let mut config = config.with_single_cert(vec![chain.unwrap()], key.unwrap()).unwrap();
        config.alpn_protocols = vec![b"h2".into()];
        Self::serve(Some(Arc::new(config).into()), Arc::new(answer)).await
    }

    async fn serve(tls: Option<TlsAcceptor>, answer: Arc<dyn Fn(&Seen) -> Reply + Send + Sync>) -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        let url = if tls.is_some() { format!("https://localhost:{port}") } else { format!("http://127.0.0.1:{port}") };
        let this = Self { url, port, seen: Arc::default(), connections: Arc::default() };
        let (log, connections) = (this.seen.clone(), this.connections.clone());
        let service = hyper::service::service_fn(move |request: Request<Incoming>| {
            let (log, answer) = (log.clone(), answer.clone());
            async move {
                let (head, body) = request.into_parts();
                let (method, target) = (head.method.to_string(), head.uri.path_and_query().unwrap().to_string());
                let seen = Seen {
                    method,
                    target,
                    version: head.version,
                    headers: head.headers,
                    body: body.collect().await?.to_bytes(),
                };
                log.lock().push(seen.clone());
                let Reply(reply) = answer(&seen);
                if reply.status().is_informational() {
                    std::future::pending::<()>().await;
                }
                hyper::Result::Ok(
                    reply.map(|chunks| StreamBody::new(chunks.map(|chunk| Ok::<_, Infallible>(Frame::data(chunk))))),
                )
            }
        });
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                connections.fetch_add(1, Ordering::SeqCst);
                stream.set_nodelay(true).unwrap();
                let (tls, service) = (tls.clone(), service.clone());
                tokio::spawn(async move {
                    let http = hyper_util::server::conn::auto::Builder::new(TokioExecutor::new());
                    match tls {
                        Some(tls) => http.serve_connection(TokioIo::new(tls.accept(stream).await?), service).await,
                        None => http.serve_connection(TokioIo::new(stream), service).await,
                    }
                });
            }
        });
        this
    }

    pub fn seen(&self) -> Vec<Seen> {
        self.seen.lock().clone()
    }

    pub async fn sees(&self, count: usize) -> Vec<Seen> {
        eventually(&format!("{count} requests arrive"), async || self.seen.lock().len() >= count).await;
        self.seen()
    }

    pub fn connections(&self) -> usize {
        self.connections.load(Ordering::SeqCst)
    }

    /// A rule that allows `path` here.
    pub fn rule(&self, path: &str, more: &str) -> String {
        format!("[[http]]\nurl = \"{}{path}\"\n{more}\n", self.url)
    }
}

/// A certificate authority that nothing trusts until it is told to.
pub struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    pub fn new() -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(rcgen::DnType::CommonName, format!("test authority {}", rand::random::<u32>()));
        Self(CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap())
    }

    pub fn pem(&self) -> String {
        self.0.pem()
    }

    /// A certificate and its key, as PEM.
    pub fn issue(&self, name: &str) -> (String, String) {
        let key = KeyPair::generate().unwrap();
        (CertificateParams::new([name.into()]).unwrap().signed_by(&key, &self.0).unwrap().pem(), key.serialize_pem())
    }
}
