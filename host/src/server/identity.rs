//! Who a request comes from, and by what name it reached the host.

use std::net::IpAddr;

use http::header;
use http::uri::Authority;

use super::{Head, Server};
use crate::a2a::Result;
use crate::ids::{AgentId, Tenant};
use crate::tasks::Proof;

const FORWARDING: [&str; 6] = ["forwarded", "via", "x-real-ip", "x-client-ip", "true-client-ip", "cf-connecting-ip"];

impl Head {
    pub fn bearer(&self) -> Option<&str> {
        let (scheme, token) = self.header(header::AUTHORIZATION).trim().split_once(' ')?;
        scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
    }
    pub fn authority(&self) -> Option<Authority> {
        let from_header = || Authority::try_from(self.parts.headers.get(header::HOST)?.as_bytes()).ok();
        self.parts.uri.authority().cloned().or_else(from_header).filter(|authority| !authority.as_str().contains('@'))
    }
}

/// No attacker's DNS can make a browser use one of these names.
pub fn is_loopback_name(authority: &Authority) -> bool {
    let host = authority.host().trim_matches(['[', ']']);
    host.eq_ignore_ascii_case("localhost") || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

impl Server {
    /// A key or token that is not valid is an error, and never quietly taken for none. `tenant` is whose issuer
    /// counts, where that is known.
    pub(super) async fn prove(&self, head: &Head, tenant: Option<&Tenant>) -> Result<Proof> {
        if let Some(token) = head.bearer()
            && let Some(credential) = self.catalog.tenants.authenticate(token, tenant).await?
        {
            return Ok(Proof::Credential(credential));
        }
        Ok(if self.is_local(head) { Proof::Local } else { Proof::None })
    }

    pub(super) fn is_local(&self, head: &Head) -> bool {
        // A proxy that adds no header looks local, and a host with keys or tenants is likely behind one.
        if self.catalog.tenants.is_guarded() && !self.config.trust_local {
            return false;
        }
        let headers = &head.parts.headers;
        self.address.ip().is_loopback()
            && head.authority().is_some_and(|authority| is_loopback_name(&authority))
            && self.config.public_url.is_none()
            && !headers
                .keys()
                .any(|name| name.as_str().starts_with("x-forwarded-") || FORWARDING.contains(&name.as_str()))
            && self.allows_origin(head)
    }

    /// False for a request from a page that is neither the host's own nor listed.
    pub(super) fn allows_origin(&self, head: &Head) -> bool {
        head.parts.headers.get_all(header::ORIGIN).iter().all(|origin| {
            let origin = origin.to_str().unwrap_or_default();
            let own = head.authority().filter(is_loopback_name).zip(origin.split_once("://"));
            own.is_some_and(|(authority, (_, rest))| authority == rest)
                || self.config.public_url.as_ref().is_some_and(|url| url.0.origin().ascii_serialization() == origin)
                || self.config.cors.origins.iter().any(|listed| listed.0 == origin)
        })
    }

    /// The agent whose own host name the request used.
    pub(super) fn agent_by_host(&self, head: &Head) -> Option<&AgentId> {
        if self.config.hosts.is_empty() {
            return None;
        }
        self.config.hosts.get(head.authority()?.host().trim_end_matches('.').to_ascii_lowercase().as_str())
    }
}
