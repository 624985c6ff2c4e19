//! API keys. Only their hashes are stored; they are 256 random bits, so a fast hash is enough.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Ability;
use super::roster::{self, Guarded};
use crate::a2a::{Error, ErrorKind, Result, Timestamp};
use crate::ids::{Digest, Name, Tenant};
use crate::policy::Span;
use crate::store::{Record, Records, Scope, Store};

pub const PREFIX: &str = "ay_";
const MAX_PER_TENANT: usize = 10_000;
const MAX_LISTED: usize = 100;
const MAX_SCOPE: usize = 256;
const CODE_LIFE: Span = Span(Duration::from_mins(30));
const SESSION_LIFE: Span = Span(Duration::from_hours(12));

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum KeyKind {
    Key,
    /// In a console link. It is traded once for a session.
    Code,
    Session,
}

#[derive(Clone, Deserialize, Serialize)]
pub struct Key {
    pub hash: Digest,
    pub kind: KeyKind,
    pub name: Name,
    pub can: Vec<Ability>,
    pub agents: Vec<Name>,
    pub scopes: Vec<String>,
    pub created: Timestamp,
    pub expires: Option<Timestamp>,
}

impl Record for Key {
    const KIND: &str = "key";
}

impl Key {
    pub fn id(&self) -> String {
        self.hash.short()
    }
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct NewKey {
    pub name: Name,
    #[serde(default)]
    pub can: Vec<Ability>,
    #[serde(default)]
    pub agents: Vec<Name>,
    #[serde(default)]
    pub scopes: Vec<String>,
    pub expires_in: Option<Span>,
}

#[derive(Serialize)]
pub struct Shown {
    pub id: String,
    pub tenant: Tenant,
    pub name: Name,
    pub can: Vec<Ability>,
    pub agents: Vec<Name>,
    pub scopes: Vec<String>,
    pub created: Timestamp,
    pub expires: Option<Timestamp>,
    /// Only when it is made.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub key: String,
}

impl Shown {
    fn new(tenant: Tenant, key: Key, secret: String) -> Self {
        let (id, Key { name, can, agents, scopes, created, expires, .. }) = (key.id(), key);
        Self { id, tenant, name, can, agents, scopes, created, expires, key: secret }
    }
}

impl NewKey {
    fn check(&self, tenant: &Tenant) -> Result<()> {
        if self.can.contains(&Ability::Admin) && !self.agents.is_empty() {
            return Err(Error::invalid(
                "agents",
                "an admin key can make other keys, so it cannot be limited to some agents",
            ));
        }
        if self.can.contains(&Ability::Metrics) && !tenant.is_operator() {
            return Err(Error::invalid("can", "metrics cover every tenant, so only the operator's keys can read them"));
        }
        if [self.can.len(), self.agents.len(), self.scopes.len()].iter().any(|count| *count > MAX_LISTED) {
            return Err(Error::invalid(
                "agents",
                format!("a key may list at most {MAX_LISTED} agents, and as many scopes"),
            ));
        }
        match self
            .scopes
            .iter()
            .find(|scope| !(1..=MAX_SCOPE).contains(&scope.len()) || !scope.bytes().all(|byte| byte.is_ascii_graphic()))
        {
            Some(scope) => Err(Error::invalid(
                "scopes",
                format!("{scope:?} must be 1 to {MAX_SCOPE} ASCII characters, with no space"),
            )),
            None => Ok(()),
        }
    }

    fn for_console(life: Span) -> Self {
        let name = "console".parse().expect("a valid name");
        Self { name, can: vec![Ability::Admin], agents: Vec::new(), scopes: Vec::new(), expires_in: Some(life) }
    }

    fn make(self, kind: KeyKind) -> (Key, String) {
        let (secret, created) = (format!("{PREFIX}{}", hex::encode(rand::random::<[u8; 32]>())), Timestamp::now());
        let Self { name, can, agents, scopes, expires_in } = self;
        let (can, expires) =
            (if can.is_empty() { vec![Ability::Call] } else { can }, expires_in.map(|life| created.plus(life.0)));
        (Key { hash: Digest::of(secret.as_bytes()), kind, name, can, agents, scopes, created, expires }, secret)
    }
}

pub async fn create(store: &Store, tenant: &Tenant, new: NewKey, by: &str) -> Result<Shown> {
    new.check(tenant)?;
    let (key, secret) = new.make(KeyKind::Key);
    let stored = key.clone();
    let add = store.change_records(tenant, by, move |records| {
        if records.count::<Key>()? >= MAX_PER_TENANT {
            return Ok(Err(
                ErrorKind::Conflict.error(format!("a tenant may have at most {MAX_PER_TENANT} keys; revoke some"))
            ));
        }
        roster::imply(records)?;
        Guarded::note(records)?;
        records.put(&stored.id(), &stored)?;
        let can = stored.can.iter().map(Ability::to_string).collect::<Vec<_>>().join(", ");
        records.audit("key-created", "", format!("{} ({}), which can {can}", stored.name, stored.id())).map(Ok)
    });
    add.await?.map(|()| Shown::new(tenant.clone(), key, secret))
}

/// By id, or all that have this name. Returns how many.
pub async fn revoke(store: &Store, tenant: &Tenant, which: &str, by: &str) -> Result<usize> {
    let which = which.to_lowercase();
    let missing = ErrorKind::NotFound
        .error(format!("{} has no key with the id or name {which:?}", tenant.name().unwrap_or("the operator")));
    let remove = store.change_records(tenant, by, move |records| {
        let mut keys = records.all::<Key>()?;
        keys.retain(|(id, key)| *id == which || key.name.as_str() == which);
        for (id, key) in &keys {
            records.remove::<Key>(id)?;
            records.audit("key-revoked", "", format!("{} ({id})", key.name))?;
        }
        Ok(keys.len())
    });
    Some(remove.await?).filter(|count| *count > 0).ok_or(missing)
}

/// Revokes the keys with this name, and takes the name out of the records of their making. False if there were none.
pub async fn erase(store: &Store, tenant: &Tenant, name: &str, by: &str) -> Result<bool> {
    let revoked = revoke(store, tenant, name, by)
        .await
        .or_else(|error| if error.kind == ErrorKind::NotFound { Ok(0) } else { Err(error) })?;
    store.redact_audit(tenant, format!("{name} ("), "erased (").await?;
    Ok(revoked > 0)
}

pub async fn list(store: &Store, scope: &Scope) -> Result<Vec<Shown>> {
    let mut keys = store.records::<Key>().await?;
    keys.retain(|(tenant, _, key)| scope.includes(tenant) && key.kind != KeyKind::Code);
    keys.sort_by(|(a, _, one), (b, _, other)| (a, &one.name, one.created).cmp(&(b, &other.name, other.created)));
    Ok(keys.into_iter().map(|(tenant, _, key)| Shown::new(tenant, key, String::new())).collect())
}

/// For a console link. Neither it nor its session counts as the host having had a key.
pub async fn new_code(store: &Store, tenant: &Tenant) -> Result<String> {
    let (code, secret) = NewKey::for_console(CODE_LIFE).make(KeyKind::Code);
    let add = move |records: &mut Records| {
        let is_over = |key: &Key| key.kind != KeyKind::Key && key.expires <= Some(Timestamp::now());
        records
            .all::<Key>()?
            .iter()
            .filter(|(_, key)| is_over(key))
            .try_for_each(|(id, _)| records.remove::<Key>(id))?;
        records.put(&code.id(), &code)
    };
    store.change_records(tenant, "", add).await?;
    Ok(secret)
}

pub async fn sign_in(store: &Store, tenant: &Tenant, code_id: String) -> Result<Shown> {
    let (session, secret) = NewKey::for_console(SESSION_LIFE).make(KeyKind::Session);
    let stored = session.clone();
    let trade = store.change_records(tenant, "a console link", move |records| {
        if records.get::<Key>(&code_id)?.is_none() {
            return Ok(Err(
                ErrorKind::Unauthenticated.error("this link was already used; `agentyard console` prints a new one")
            ));
        }
        records.remove::<Key>(&code_id)?;
        records.put(&stored.id(), &stored)?;
        records.audit("signed-in", "", stored.id()).map(Ok)
    });
    trade.await?.map(|()| Shown::new(tenant.clone(), session, secret))
}
