//! A client of a running host's admin API.

use std::path::PathBuf;

use anyhow::{Context, bail};
use http::{Method, Request, header};
use http_body_util::BodyExt;
use serde_json::Value;

use crate::egress::{Body, Direct, client_tls, full_body};
use crate::ids::Tenant;
use crate::policy::PublicUrl;

#[derive(clap::Args)]
pub struct AdminApi {
    /// The host's base URL, such as http://127.0.0.1:8080
    #[arg(long, global = true, env = "AGENTYARD_URL")]
    url: Option<PublicUrl>,
    /// A key from `agentyard key create`
    #[arg(long, global = true, env = "AGENTYARD_KEY", hide_env_values = true)]
    key: Option<String>,
    /// A certificate authority to trust, as a PEM file
    #[arg(long, global = true, value_name = "FILE")]
    ca: Vec<PathBuf>,
}

/// A content type, and the content.
pub type Content = Option<(String, Vec<u8>)>;

pub fn segment(text: &str) -> String {
    percent_encoding::utf8_percent_encode(text, percent_encoding::NON_ALPHANUMERIC).to_string()
}

impl AdminApi {
    pub fn base(&self) -> &str {
        self.url.as_ref().map_or("http://127.0.0.1:8080", |url| url.0.as_str().trim_end_matches('/'))
    }

    pub fn is_given(&self) -> bool {
        self.url.is_some() && self.key.is_some()
    }

    pub async fn tenant_or_own(&self, tenant: Option<Tenant>) -> anyhow::Result<Tenant> {
        match tenant {
            Some(tenant) => Ok(tenant),
            None => Ok(serde_json::from_value(self.ask(Method::GET, "me", None).await?["tenant"].take())?),
        }
    }

    pub async fn send(&self, method: Method, path: &str, content: Content) -> anyhow::Result<Body> {
        let key = self.key.as_ref().context("give a key with --key or AGENTYARD_KEY; `agentyard key create --name NAME --can deploy` or `--can admin` makes one")?;
        let (content_type, body) = content.unwrap_or(("application/json".into(), Vec::new()));
        let request = Request::builder().method(method).uri(format!("{}/admin/{path}", self.base()));
        let request = request
            .header(header::AUTHORIZATION, format!("Bearer {}", key.trim()))
            .header(header::CONTENT_TYPE, content_type);
        let sent = Direct::new(client_tls(&self.ca)?)
            .send(request.body(full_body(body)).context("the key is not one line of text")?)
            .await;
        let (head, body) =
            sent.with_context(|| format!("cannot reach {}; name the host with --url", self.base()))?.into_parts();
        if head.status.is_success() {
            return Ok(body);
        }
        let answer: Value = serde_json::from_slice(&body.collect().await?.to_bytes()).unwrap_or_default();
        match answer["error"]["message"].as_str() {
            Some(message) => bail!("{message}"),
            None => bail!("{} answered {}; --url must be the host's base URL", self.base(), head.status),
        }
    }

    pub async fn read(&self, method: Method, path: &str, content: Content) -> anyhow::Result<Vec<u8>> {
        Ok(self.send(method, path, content).await?.collect().await?.to_bytes().into())
    }

    pub async fn ask(&self, method: Method, path: &str, content: Content) -> anyhow::Result<Value> {
        serde_json::from_slice(&self.read(method, path, content).await?)
            .with_context(|| format!("{} is not an agentyard host", self.base()))
    }
}
