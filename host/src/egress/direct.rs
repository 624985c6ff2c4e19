//! For addresses that the operator chose, such as an issuer or a collector, and for the command line.

use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use http::{Request, Response};
use http_body_util::{BodyExt, Limited};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use opentelemetry_http::{HttpClient, HttpError};
use tokio::runtime::Handle;

use super::outlet::received;
use super::{Body, Failure, full_body};

const PATIENCE: Duration = Duration::from_secs(10);
const MAX_DOCUMENT: usize = 1 << 20;

#[derive(Clone, Debug)]
pub struct Direct {
    client: Client<HttpsConnector<HttpConnector>, Body>,
    runtime: Handle,
}

impl Direct {
    pub fn new(tls: rustls::ClientConfig) -> Self {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_connect_timeout(Some(Duration::from_secs(30)));
        let tls = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http().enable_all_versions();
        let client = Client::builder(TokioExecutor::new()).pool_timer(TokioTimer::new()).build(tls.wrap_connector(tcp));
        Self { client, runtime: Handle::current() }
    }

    pub async fn send(&self, request: Request<Body>) -> Result<Response<Body>, Failure> {
        received(self.client.request(request).await)
    }

    /// For a small answer that should come at once.
    pub async fn fetch(&self, request: Request<Bytes>) -> Result<Response<Bytes>, Failure> {
        let exchange = async {
            let (head, body) = self.send(request.map(full_body)).await?.into_parts();
            let body =
                Limited::new(body, MAX_DOCUMENT).collect().await.map_err(|fault| Failure::Broken(fault.to_string()))?;
            Ok(Response::from_parts(head, body.to_bytes()))
        };
        let late = |_| Failure::Broken(format!("no answer came within {PATIENCE:?}"));
        tokio::time::timeout(PATIENCE, exchange).await.map_err(late)?
    }
}

/// The span exporter calls from a thread of its own.
#[async_trait]
impl HttpClient for Direct {
    async fn send_bytes(&self, request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        let this = self.clone();
        let answer = self.runtime.spawn(async move { this.fetch(request).await }).await?;
        match &answer {
            Ok(response) if response.status().is_success() => {}
            Ok(response) => tracing::warn!(status = %response.status(), "the collector refused some spans"),
            Err(error) => tracing::warn!(%error, "cannot export spans"),
        }
        Ok(answer?)
    }
}
