//! The listener, authentication, and thin bindings over the task service.

mod admin;
mod cards;
mod coalescing;
mod console;
mod directory;
mod grpc;
mod held;
mod identity;
mod jsonrpc;
mod listener;
mod mcp;
mod reload;
mod request;
mod response;
mod rest;
mod routes;
mod sign_in;
mod signing;
mod tls;

use std::net::SocketAddr;
use std::sync::Arc;

use futures_util::{StreamExt, stream};
use http::request::Parts;

pub use identity::is_loopback_name;
pub use listener::listen;
pub use signing::{Signer, new_signing_key};
pub use tls::Certificate;

use self::cards::Cards;
use crate::a2a::{Error, ErrorKind, Operation, Output, Result};
use crate::catalog::Catalog;
use crate::ids::AgentId;
use crate::policy::Config;
use crate::sandbox::Share;
use crate::store::Store;
use crate::tasks::{Call, Proof, Reply, Service, Updates};
use crate::telemetry::Trace;

pub struct Server {
    config: Arc<Config>,
    address: SocketAddr,
    store: Arc<Store>,
    catalog: Arc<Catalog>,
    service: Arc<Service>,
    cards: Cards,
    /// For callers with no credentials.
    strangers: Arc<Share>,
}

/// A request's head, and the local address that it came in on.
#[derive(Clone)]
struct Head {
    parts: Parts,
    local: SocketAddr,
}

enum Answer {
    Output(Output),
    Stream(Updates),
}

impl Server {
    pub fn new(
        config: Arc<Config>,
        address: SocketAddr,
        store: Arc<Store>,
        catalog: Arc<Catalog>,
        service: Arc<Service>,
        signer: Arc<Signer>,
    ) -> Arc<Self> {
        let strangers = catalog.library.sandbox.small_share();
        Arc::new(Self { config, address, store, catalog, service, cards: Cards::new(signer), strangers })
    }

    /// Who pays for a gRPC or MCP request while it is read, as only its body names the agent.
    fn payer(&self, proof: &Proof) -> Arc<Share> {
        match proof {
            Proof::Credential(given) => given.account.share.clone(),
            Proof::Local => self.catalog.tenants.account(&crate::ids::Tenant::OPERATOR).share.clone(),
            Proof::None => self.strangers.clone(),
        }
    }

    async fn authorize(&self, head: &Head, agent: &AgentId) -> Result<Call> {
        let proof = self.prove(head, Some(&agent.tenant)).await?;
        Call::authorize(
            self.catalog.agent(agent).await?,
            &proof,
            &head.extensions(),
            Trace::from_headers(&head.parts.headers),
        )
    }

    /// A stream lasts no longer than the right to open it.
    fn while_allowed(&self, call: &Call, updates: Updates) -> Updates {
        if call.credential.is_none() && call.agent.id.tenant.is_operator() {
            return updates;
        }
        let (tenants, credential, callee) =
            (self.catalog.tenants.clone(), call.credential.clone(), call.agent.account.clone());
        let lapse = Box::pin(async move { tenants.lapse(credential.as_deref(), &callee).await });
        let guarded = stream::unfold(Some((updates, lapse)), async |state| {
            let (mut updates, mut lapse) = state?;
            tokio::select! {
                biased;
                error = &mut lapse => Some((Err(error), None)),
                update = updates.next() => Some((update?, Some((updates, lapse)))),
            }
        });
        guarded.boxed()
    }

    async fn execute(&self, head: &Head, call: &Call, operation: Operation) -> Result<Answer> {
        Ok(match self.service.execute(call, operation).await? {
            Reply::Output(output) => Answer::Output(output),
            Reply::Stream(updates) => Answer::Stream(self.while_allowed(call, updates)),
            Reply::ExtendedCard => Answer::Output(Output::Card(self.card(head, &call.agent, true).json.clone())),
        })
    }

    /// For requests that cannot name an agent.
    fn default_agent(&self) -> Result<AgentId> {
        self.config.default_agent.clone().or_else(|| self.catalog.only_agent()).ok_or_else(|| {
            ErrorKind::AgentNotFound
                .error("there is no default agent; GET /agents lists them, and `default_agent` chooses one")
        })
    }
}

fn version_required() -> Error {
    ErrorKind::VersionNotSupported.error("this is an A2A 1.0 call, so it needs the header A2A-Version: 1.0")
}
