//! Who a request comes from, and by what name it reached the host.

use std::net::IpAddr;

use http::header;
use http::uri::Authority;

use super::{Head, Server};
use crate::ids::{AgentId, Caller};

const FORWARDING: [&str; 6] = ["forwarded", "via", "x-real-ip", "x-client-ip", "true-client-ip", "cf-connecting-ip"];

impl Head {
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
    /// None if the request proves no identity.
    pub(super) fn identify(&self, head: &Head) -> Option<Caller> {
        self.is_local(head).then_some(Caller::Local)
    }

    fn is_local(&self, head: &Head) -> bool {
        let headers = &head.parts.headers;
        let Some(authority) = head.authority().filter(is_loopback_name) else { return false };
        let is_own_origin = |origin: &http::HeaderValue| {
            let origin = origin.to_str().unwrap_or_default();
            origin.split_once("://").is_some_and(|(_, rest)| authority == rest)
                || self.config.cors.origins.iter().any(|listed| listed.0 == origin)
        };
        self.address.ip().is_loopback()
            && self.config.public_url.is_none()
            && !headers
                .keys()
                .any(|name| name.as_str().starts_with("x-forwarded-") || FORWARDING.contains(&name.as_str()))
            && headers.get_all(header::ORIGIN).iter().all(is_own_origin)
    }

    /// The agent whose own host name the request used.
    pub(super) fn agent_by_host(&self, head: &Head) -> Option<&AgentId> {
        if self.config.hosts.is_empty() {
            return None;
        }
        self.config.hosts.get(head.authority()?.host().trim_end_matches('.').to_ascii_lowercase().as_str())
    }
}
