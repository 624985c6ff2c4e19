//! Tells an MCP client where to get a token: OAuth's protected resource metadata, RFC 9728.

use http::header;
use serde_json::json;

use super::response::{self, JSON, Response};
use super::{Head, Server};
use crate::a2a::{Error, ErrorKind, Result};
use crate::ids::Tenant;

/// The path of the MCP endpoint follows it.
pub const METADATA_PATH: &str = "/.well-known/oauth-protected-resource";

impl Server {
    fn mcp_url(&self, head: &Head, inserted: &str, tenant: &Tenant) -> String {
        format!("{}{inserted}{}/mcp", self.base_url(head, false).as_str().trim_end_matches('/'), tenant.path())
    }

    pub(super) async fn resource_metadata(&self, head: &Head, tenant: &Tenant) -> Result<Response> {
        let none = || ErrorKind::NotFound.error("this endpoint has no OIDC issuer; it takes a key");
        let issuer = self.catalog.tenants.issuer(tenant).ok_or_else(none)?;
        let mut metadata = json!({
            "resource": self.mcp_url(head, "", tenant),
            "authorization_servers": [issuer.identifier().await?],
            "bearer_methods_supported": ["header"],
        });
        // The RFC has an empty list left out.
        if !issuer.scopes().is_empty() {
            metadata["scopes_supported"] = issuer.scopes().into();
        }
        Ok(response::json(JSON, &metadata))
    }

    /// The refusal of a request to the tenant's MCP endpoint.
    pub(super) fn challenge(&self, head: &Head, tenant: &Tenant, error: &Error) -> Response {
        let mut response = response::error(JSON, error);
        if error.kind == ErrorKind::Unauthenticated && self.catalog.tenants.issuer(tenant).is_some() {
            let challenge = format!("Bearer resource_metadata=\"{}\"", self.mcp_url(head, METADATA_PATH, tenant));
            response.headers_mut().insert(header::WWW_AUTHENTICATE, challenge.try_into().expect("a URL is ASCII"));
        }
        response
    }
}
