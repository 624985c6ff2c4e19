//! The only code that connects outward for an agent or a caller.
//!
//! A [`Permit`] can be made only by checking a grant or the webhook rules, and an [`Outlet`] sends nothing
//! without one. A [`Door`] is one turn's way to an outlet: it adds budgets, secrets and the audit trail.

mod blanking;
mod canned;
mod connector;
mod direct;
mod door;
mod meter;
mod outlet;
mod permit;
mod secrets;
mod tls;

use std::net::SocketAddr;
use std::sync::Arc;

use bytes::Bytes;
use http_body_util::BodyExt;
use http_body_util::combinators::UnsyncBoxBody;

pub use direct::Direct;
pub use door::{Door, Sponsor, Way};
pub use meter::Budget;
pub use outlet::Outlet;
pub use permit::{Permit, Refusal};
pub use secrets::Holder;
pub use tls::client_tls;

use self::connector::{Resolver, SystemResolver};
use crate::policy::CannedResponse;

pub type Body = UnsyncBoxBody<Bytes, Failure>;

pub fn full_body(bytes: impl Into<Bytes>) -> Body {
    http_body_util::Full::new(bytes.into()).map_err(|never| match never {}).boxed_unsync()
}

/// Safe to show a guest: it holds no secret, and no address that a name resolved to.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Failure {
    #[error("{0}")]
    Invalid(String),
    #[error("{}", .0.reason)]
    Refused(Refusal),
    #[error("too many requests are under way (limit: concurrent_requests)")]
    Busy,
    #[error("the host name does not resolve")]
    Unresolved,
    #[error("cannot connect: {0}")]
    Unreachable(String),
    #[error("TLS failed: {0}")]
    Tls(String),
    /// The server may have acted on the request.
    #[error("the exchange broke off: {0}")]
    Broken(String),
}

/// What all outlets share.
pub struct Egress {
    tls: rustls::ClientConfig,
    resolver: Box<dyn Resolver>,
    /// No rule reaches it, as its loopback callers are trusted.
    own_listener: Option<SocketAddr>,
    /// Connections run here, and not among the guests that opened them.
    runtime: tokio::runtime::Handle,
    canned: Option<canned::Canned>,
}

impl Egress {
    /// With `canned` responses, nothing is sent at all.
    pub fn new(
        tls: rustls::ClientConfig,
        own_listener: Option<SocketAddr>,
        canned: Option<Vec<CannedResponse>>,
    ) -> Arc<Self> {
        let (runtime, canned) = (tokio::runtime::Handle::current(), canned.map(|list| canned::Canned(list.into())));
        Arc::new(Self { tls, resolver: Box::new(SystemResolver), own_listener, runtime, canned })
    }
}
