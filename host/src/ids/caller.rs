//! Who is calling, as the host authenticated it.

use std::sync::{Arc, LazyLock};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{AgentId, Name, Tenant};

/// `local`, `anonymous`, `key:NAME`, `oidc:SUBJECT@ISSUER` or `agent:ID>ORIGINAL`. Each is a name within one tenant.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
pub struct Caller(Arc<str>);

const ANONYMOUS: &str = "anonymous";

impl Caller {
    pub fn key(name: &Name) -> Self {
        Self(format!("key:{name}").into())
    }

    pub fn oidc(subject: &str, issuer: &str) -> Self {
        Self(format!("oidc:{subject}@{issuer}").into())
    }

    /// Inherits the usage of callers that were erased.
    pub fn erased() -> Self {
        Self("erased".into())
    }

    pub fn from_stored(text: &str) -> Self {
        Self(text.into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Any of a public agent's callers without credentials. They are strangers to each other.
    pub fn is_anonymous(&self) -> bool {
        self.as_str() == ANONYMOUS
    }

    /// For a delegated task, on whose behalf it was started. Otherwise the caller itself.
    pub fn original(&self) -> &str {
        self.0.strip_prefix("agent:").and_then(|rest| rest.split_once('>')).map_or(&self.0, |(_, original)| original)
    }

    pub fn stems_from_anonymous(&self) -> bool {
        self.original() == ANONYMOUS
    }
}

/// The original caller, as one tenant's agents see it.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Identity {
    #[serde(rename = "id")]
    pub caller: Caller,
    pub scopes: Vec<String>,
    pub claims: Value,
    /// The agents that passed the call on, in order.
    pub via: Vec<AgentId>,
}

impl Identity {
    pub fn of(caller: Caller) -> Self {
        Self { caller, scopes: Vec::new(), claims: Value::Null, via: Vec::new() }
    }

    /// Someone on this machine, while the host has no other notion of identity.
    pub fn local() -> Arc<Self> {
        static LOCAL: LazyLock<Arc<Identity>> = LazyLock::new(|| Identity::of(Caller("local".into())).into());
        LOCAL.clone()
    }

    pub fn anonymous() -> Arc<Self> {
        static SHARED: LazyLock<Arc<Identity>> = LazyLock::new(|| Identity::of(Caller(ANONYMOUS.into())).into());
        SHARED.clone()
    }

    /// As another tenant than `home` sees it. One tenant's names, scopes and claims mean nothing in another.
    pub fn abroad(&self, home: &Tenant) -> Self {
        let caller = match self.caller.is_anonymous() {
            true => self.caller.clone(),
            false => Caller(format!("{home}/{}", self.caller.0).into()),
        };
        Self { via: self.via.clone(), ..Self::of(caller) }
    }

    /// Whom its tasks belong to: the calling agent and the original caller together, if there is such an agent.
    pub fn owner(&self) -> Caller {
        self.via.last().map_or(self.caller.clone(), |agent| Caller(format!("agent:{agent}>{}", self.caller.0).into()))
    }
}
