//! What a bearer token proves.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::keys::{Key, KeyKind, PREFIX};
use super::{Account, Tenants, oidc};
use crate::a2a::{ErrorKind, Result, Timestamp};
use crate::ids::{AgentId, Caller, Digest, Identity, Tenant};
use crate::store::Scope;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Ability {
    /// Send messages to agents, and read the resulting tasks
    Call,
    /// Upload agents and roll them back
    Deploy,
    /// All else too: keys, secrets, usage, and every caller's tasks
    Admin,
    /// Read /metrics (the operator's keys only)
    Metrics,
}

impl std::fmt::Display for Ability {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

pub struct Credential {
    pub account: Arc<Account>,
    pub identity: Arc<Identity>,
    pub expires: Option<Timestamp>,
    /// None for an issuer's token, which can only call.
    pub key: Option<Key>,
}

impl Credential {
    pub(super) fn of_key(account: Arc<Account>, key: Key) -> Self {
        let identity = Identity { scopes: key.scopes.clone(), ..Identity::of(Caller::key(&key.name)) };
        Self { account, identity: identity.into(), expires: key.expires, key: Some(key) }
    }

    pub fn tenant(&self) -> &Tenant {
        &self.account.tenant
    }

    pub fn can(&self, ability: Ability) -> bool {
        let has = |key: &Key| key.can.contains(&ability) || key.can.contains(&Ability::Admin);
        self.key.as_ref().map_or(ability == Ability::Call, has)
    }

    /// An admin of the operator's own, who manages every tenant.
    pub fn is_operator(&self) -> bool {
        self.tenant().is_operator() && self.can(Ability::Admin)
    }

    pub fn scope(&self) -> Scope {
        if self.is_operator() { Scope::Everything } else { Scope::Of(self.tenant().clone()) }
    }

    pub fn covers(&self, agent: &AgentId) -> bool {
        let lists = |key: &Key| key.agents.is_empty() || key.agents.contains(&agent.name);
        self.is_operator() || (*self.tenant() == agent.tenant && self.key.as_ref().is_none_or(lists))
    }

    /// Its identity as `tenant` sees it.
    pub fn seen_by(&self, tenant: &Tenant) -> Arc<Identity> {
        if tenant == self.tenant() { self.identity.clone() } else { self.identity.abroad(self.tenant()).into() }
    }

    fn require_fresh(&self) -> Result<()> {
        match self.expires {
            Some(expires) if expires <= Timestamp::now() => {
                Err(ErrorKind::Unauthenticated.error(format!("the credential expired at {expires}")))
            }
            _ => self.account.require_active(),
        }
    }
}

fn unknown_key() -> crate::a2a::Error {
    ErrorKind::Unauthenticated.error("the key is not valid; it may have been revoked")
}

impl Tenants {
    /// None if the token is no key, and no issuer that could have made it is known: that of `tenant`, or else any.
    pub async fn authenticate(&self, token: &str, tenant: Option<&Tenant>) -> Result<Option<Arc<Credential>>> {
        let credential = match token.starts_with(PREFIX) {
            true => Some(self.find_key(token, false).await?),
            false => Box::pin(self.verify_token(token, tenant)).await?,
        };
        credential.iter().try_for_each(|credential| credential.require_fresh())?;
        Ok(credential)
    }

    /// A console link's code, which is good for nothing but signing in.
    pub async fn authenticate_code(&self, code: &str) -> Result<Arc<Credential>> {
        let credential = self.find_key(code, true).await?;
        credential.require_fresh().map(|()| credential)
    }

    async fn find_key(&self, token: &str, is_code: bool) -> Result<Arc<Credential>> {
        let hash = Digest::of(token.as_bytes());
        let mut found = self.keys.read().get(&hash).cloned();
        if found.is_none() {
            // It may have been made a moment ago.
            let _ = Box::pin(self.refresh()).await;
            found = self.keys.read().get(&hash).cloned();
        }
        found
            .filter(|found| found.key.as_ref().is_some_and(|key| (key.kind == KeyKind::Code) == is_code))
            .ok_or_else(unknown_key)
    }

    async fn verify_token(&self, token: &str, tenant: Option<&Tenant>) -> Result<Option<Arc<Credential>>> {
        let mut accounts = match tenant {
            Some(tenant) => Vec::from_iter(self.accounts.read().get(tenant).cloned()),
            None => self.accounts(),
        };
        accounts.sort_by(|a, b| a.tenant.cmp(&b.tenant));
        let (claimed, mut refusal) = (oidc::claimed_issuer(token), None);
        for account in accounts {
            let Some(issuer) =
                account.issuer().filter(|issuer| tenant.is_some() || claimed.as_deref() == Some(issuer.url()))
            else {
                continue;
            };
            match issuer.verify(token).await {
                Ok((identity, expires)) => {
                    return Ok(Some(Arc::new(Credential {
                        account,
                        identity: identity.into(),
                        expires: Some(expires),
                        key: None,
                    })));
                }
                Err(error) => refusal = Some(error),
            }
        }
        refusal.map_or(Ok(None), Err)
    }

    /// Waits until the credential is revoked or expires, or a tenant involved is suspended.
    pub async fn lapse(&self, credential: Option<&Credential>, callee: &Account) -> crate::a2a::Error {
        let mut changes = self.changes();
        loop {
            let is_known = credential
                .and_then(|given| given.key.as_ref())
                .is_none_or(|key| self.keys.read().contains_key(&key.hash));
            let holds =
                if is_known { credential.map_or(Ok(()), Credential::require_fresh) } else { Err(unknown_key()) };
            if let Err(error) = holds.and_then(|()| callee.require_active()) {
                return error;
            }
            let left = credential.and_then(|given| given.expires).map_or(std::time::Duration::MAX, Timestamp::ahead);
            let _ = tokio::time::timeout(left, changes.changed()).await;
        }
    }
}
