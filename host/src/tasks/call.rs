//! Who may call which agent.

use std::sync::Arc;

use crate::a2a::{ErrorKind, Result, Version};
use crate::catalog::Agent;
use crate::ids::{Identity, Owner, TaskId};
use crate::sandbox::Tree;
use crate::telemetry::Trace;
use crate::tenants::{Ability, Credential};

/// What a request showed of where it comes from.
#[derive(Clone)]
pub enum Proof {
    None,
    Local,
    Credential(Arc<Credential>),
}

impl Proof {
    pub fn credential(&self) -> Option<&Arc<Credential>> {
        if let Self::Credential(credential) = self { Some(credential) } else { None }
    }

    /// As whom it may call this agent.
    pub fn identity_at(&self, agent: &Agent) -> Result<Arc<Identity>> {
        let identity = match self {
            Self::Local if agent.id.tenant.is_operator() => Identity::local(),
            Self::Credential(given) if given.covers(&agent.id) && given.can(Ability::Call) => {
                given.seen_by(&agent.id.tenant)
            }
            _ if agent.grant.public => Identity::anonymous(),
            Self::Credential(_) => return Err(ErrorKind::Forbidden.error("this credential may not call this agent")),
            Self::None | Self::Local => {
                return Err(ErrorKind::Unauthenticated.error(
                    "this agent needs Authorization: Bearer KEY, and `agentyard key create` makes one. Callers need none if \
                     its grant says public = true, or if they are local to a host that has no keys, tenants or public URL",
                ));
            }
        };
        agent.account.require_active().map(|()| identity)
    }
}

/// Who is calling which agent, and how.
pub struct Call {
    pub agent: Arc<Agent>,
    pub owner: Owner,
    pub identity: Arc<Identity>,
    pub version: Version,
    /// The agent's extensions that the caller activated.
    pub extensions: Vec<String>,
    pub trace: Option<Trace>,
    pub credential: Option<Arc<Credential>>,
    /// The task that delegates, if one does, and its call tree.
    pub(super) parent: Option<(TaskId, Arc<Tree>)>,
}

impl Call {
    pub fn authorize(agent: Arc<Agent>, proof: &Proof, extensions: &[String], trace: Option<Trace>) -> Result<Self> {
        let (identity, extensions) = (proof.identity_at(&agent)?, agent.component.description.activate(extensions));
        Ok(Self { extensions, credential: proof.credential().cloned(), ..Self::admitted(agent, identity, trace)? })
    }

    pub(super) fn admitted(agent: Arc<Agent>, identity: Arc<Identity>, trace: Option<Trace>) -> Result<Self> {
        agent.account.count_request()?;
        let owner = Owner { agent: agent.id.clone(), caller: identity.owner() };
        Ok(Self {
            agent,
            owner,
            identity,
            version: Version::V1,
            extensions: Vec::new(),
            trace,
            credential: None,
            parent: None,
        })
    }

    pub fn speaking(self, version: Version) -> Result<Self> {
        let protocols = self.agent.grant.protocols;
        match version {
            Version::V1 if !protocols.v1 => Err(ErrorKind::VersionNotSupported.error("this agent speaks only A2A 0.3")),
            Version::V03 if !protocols.v03 => {
                Err(ErrorKind::VersionNotSupported.error("this agent speaks only A2A 1.0; send A2A-Version: 1.0"))
            }
            _ => Ok(Self { version, ..self }),
        }
    }

    pub fn require_identity(&self, to: &str) -> Result<()> {
        match self.owner.caller.is_anonymous() {
            true => Err(ErrorKind::Unauthenticated.error(format!("an anonymous caller cannot {to}"))),
            false => Ok(()),
        }
    }
}
