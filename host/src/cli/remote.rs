//! Reaches an agent from the command line. The user chose the address, so `egress` has no say.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Context;
use async_trait::async_trait;
use http::{HeaderMap, HeaderName, HeaderValue, Method, Request, Response, header};

use url::Url;

use crate::clients::{A2aClient, Transport};
use crate::egress::{Body, Direct, Failure, client_tls, full_body};

const MAX_REDIRECTS: usize = 5;

#[derive(clap::Args)]
pub struct Remote {
    /// The agent's URL, or its card's
    url: String,
    /// A key or token, sent as `Authorization: Bearer` [default: AGENTYARD_KEY, for the host in AGENTYARD_URL]
    #[arg(long, global = true)]
    key: Option<String>,
    /// A further header, as `Name: value`
    #[arg(long = "header", short = 'H', global = true, value_name = "HEADER")]
    headers: Vec<String>,
    /// A certificate authority to trust, as a PEM file
    #[arg(long, global = true, value_name = "FILE")]
    ca: Vec<PathBuf>,
}

impl Remote {
    pub async fn connect(&self) -> anyhow::Result<A2aClient> {
        let url = Url::parse(&self.url).ok().filter(Url::has_host);
        let url = url.with_context(|| format!("{:?} is not a URL like http://127.0.0.1:8080/agents/echo", self.url))?;
        let (key, mut headers) = (self.key.clone().or_else(|| exported_key(&url)), HeaderMap::new());
        for line in self.headers.iter().cloned().chain(key.iter().map(|key| format!("Authorization: Bearer {key}"))) {
            let parse = |(name, value): (&str, &str)| {
                Some((HeaderName::try_from(name.trim()).ok()?, HeaderValue::try_from(value.trim()).ok()?))
            };
            let (name, value) =
                line.split_once(':').and_then(parse).context("a header must be one line, as `Name: value`")?;
            headers.append(name, value);
        }

        let transport = Following { client: Direct::new(client_tls(&self.ca)?), given: url, headers };
        A2aClient::discover(Arc::new(transport), &self.url).await.with_context(|| format!("cannot reach {}", self.url))
    }
}

/// That key may administer its own host, so no other gets it. With no `AGENTYARD_URL`, its host is on this machine.
fn exported_key(url: &Url) -> Option<String> {
    let key = std::env::var("AGENTYARD_KEY").ok()?;
    let is_its_host = match std::env::var("AGENTYARD_URL") {
        Ok(home) => Url::parse(&home).is_ok_and(|home| home.origin() == url.origin()),
        Err(_) => url.authority().parse().is_ok_and(|authority| crate::server::is_loopback_name(&authority)),
    };
    if !is_its_host {
        eprintln!("AGENTYARD_KEY is not sent, as AGENTYARD_URL does not name this host.");
    }
    is_its_host.then_some(key)
}

/// Follows redirects, but takes the user's headers to no other origin.
struct Following {
    client: Direct,
    given: Url,
    headers: HeaderMap,
}

#[async_trait]
impl Transport for Following {
    async fn send(
        &self,
        method: Method,
        url: &str,
        headers: HeaderMap,
        body: Vec<u8>,
    ) -> Result<Response<Body>, Failure> {
        let invalid = |fault: &dyn std::fmt::Display| Failure::Invalid(format!("{url} is not a URL: {fault}"));
        let (mut url, body) = (Url::parse(url).map_err(|fault| invalid(&fault))?, bytes::Bytes::from(body));
        for _ in 0..=MAX_REDIRECTS {
            if !self.headers.is_empty() && url.origin() != self.given.origin() {
                let other = url.origin().ascii_serialization();
                return Err(Failure::Invalid(format!(
                    "the agent leads on to {other}; to send your key or headers there, use its URL there"
                )));
            }
            let mut request = Request::builder()
                .method(&method)
                .uri(url.as_str())
                .body(full_body(body.clone()))
                .map_err(|fault| invalid(&fault))?;
            *request.headers_mut() = headers.clone();
            request.headers_mut().extend(self.headers.clone());
            let response = self.client.send(request).await?;

            let repeatable = matches!(response.status().as_u16(), 307 | 308)
                || (response.status().is_redirection() && method == Method::GET);
            match response
                .headers()
                .get(header::LOCATION)
                .filter(|_| repeatable)
                .and_then(|next| url.join(next.to_str().ok()?).ok())
            {
                Some(next) => url = next,
                None => return Ok(response),
            }
        }
        Err(Failure::Unreachable("too many redirects".into()))
    }
}
