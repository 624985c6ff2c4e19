//! Everything durable, behind one interface. Each operation is one whole transaction, and a write is on
//! disk when it returns.

mod records;
mod sqlite;
mod vault;

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;

pub use records::*;
pub use sqlite::Sqlite;
pub use vault::{SecretKey, Vault};

use crate::a2a::{Event, Timestamp};
use crate::ids::{Digest, Name, Owner, TaskId, Tenant};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The task has moved on, or is gone, since the writer last saw it.
    #[error("the task was changed by someone else")]
    Stale,
    #[error("{0}")]
    Failed(Arc<str>),
}

impl Error {
    fn failed(cause: impl std::fmt::Display) -> Self {
        Self::Failed(cause.to_string().into())
    }
}

impl From<serde_json::Error> for Error {
    fn from(cause: serde_json::Error) -> Self {
        Self::failed(format!("a stored record is damaged: {cause}"))
    }
}

pub trait Store: Tasks + Pushes + States + Components + Secrets + Audit + Send + Sync {
    /// The folder whose free space bounds what can be stored, if it is on this machine.
    fn folder(&self) -> Option<&Path>;
}

#[async_trait]
pub trait Tasks {
    /// Makes an id for a new task. `find_request` knows it by `request` from now on.
    fn new_task(&self, request: Option<Fingerprint>) -> TaskId;

    /// The latest id made for this request, for at least 24 hours. Its task may never have been stored.
    async fn find_request(&self, request: Fingerprint) -> Result<Option<TaskId>>;

    /// Whether this request opened one of the task's turns.
    async fn has_request(&self, owner: &Owner, id: TaskId, request: Fingerprint) -> Result<bool>;

    /// Adds events to a task's log, and creates the task if they are its first.
    /// Returns whether the task has push configs, which now have something to deliver.
    async fn append(&self, write: Append) -> Result<bool>;

    async fn load(&self, owner: &Owner, id: TaskId, detail: Detail) -> Result<Option<StoredTask>>;

    /// Some of the events that follow number `after`; none only if there are none.
    async fn events(&self, owner: &Owner, id: TaskId, after: u64) -> Result<Vec<Event>>;

    async fn list(&self, owner: &Owner, query: ListQuery) -> Result<Listing>;

    async fn has_context(&self, owner: &Owner, context_id: &str) -> Result<bool>;

    /// Removes a task that has ended, with its push configs and state. Receipts go with it.
    async fn delete(&self, owner: &Owner, id: TaskId) -> Result<()>;

    /// Tasks with a turn that has not ended.
    async fn active(&self) -> Result<Vec<(Owner, TaskId)>>;

    /// Some of the tasks whose `expires` has passed.
    async fn expired(&self, now: Timestamp) -> Result<Vec<(Owner, TaskId)>>;
}

/// A push config's place in its task's log is the outbox: what follows it is still to be delivered.
#[async_trait]
pub trait Pushes {
    /// Adds or replaces a config, which starts at the log's end.
    async fn put_push(&self, owner: &Owner, id: TaskId, push: Push) -> Result<()>;

    /// In order of id.
    async fn pushes(&self, owner: &Owner, id: TaskId) -> Result<Vec<StoredPush>>;

    async fn delete_push(&self, owner: &Owner, id: TaskId, config_id: &str) -> Result<()>;

    async fn record_delivery(&self, id: TaskId, config_id: &str, progress: Delivery) -> Result<()>;

    /// Tasks that have a config with something to deliver.
    async fn undelivered(&self) -> Result<Vec<(Owner, TaskId)>>;
}

#[async_trait]
pub trait States {
    async fn state(&self, space: Space, key: String) -> Result<Option<Vec<u8>>>;

    async fn state_keys(&self, space: Space, prefix: String, after: Option<String>) -> Result<Vec<String>>;

    async fn write_state(&self, write: StateWrite) -> Result<StateWritten>;
}

#[async_trait]
pub trait Components {
    /// Keeps a component, with what its `describe` returned.
    async fn put_component(&self, digest: Digest, wasm: Arc<[u8]>, description: String) -> Result<()>;

    async fn description(&self, digest: Digest) -> Result<Option<String>>;

    async fn wasm(&self, digest: Digest) -> Result<Option<Vec<u8>>>;

    /// Removes the components that are not `in_use` and that no unfinished task pins. Returns those that stay.
    async fn prune_components(&self, in_use: Vec<Digest>) -> Result<Vec<Digest>>;
}

/// Values here are encrypted at rest, as are push configs.
#[async_trait]
pub trait Secrets {
    async fn set_secret(&self, tenant: &Tenant, name: &Name, value: &str) -> Result<()>;

    async fn secret(&self, tenant: &Tenant, name: &Name) -> Result<Option<String>>;

    /// Each name, with when it was last set.
    async fn secret_names(&self, tenant: &Tenant) -> Result<Vec<(String, Timestamp)>>;

    /// False if there was none.
    async fn remove_secret(&self, tenant: &Tenant, name: &Name) -> Result<bool>;

    /// The keys that sign cards, newest first.
    async fn signing_keys(&self) -> Result<Vec<Vec<u8>>>;

    /// Adds a key, and keeps at most `keep` older ones.
    async fn add_signing_key(&self, key: &[u8], keep: u32) -> Result<()>;

    /// Encrypts everything again under another key. The store must then be opened anew.
    async fn reseal(&self, new: Vault) -> Result<()>;
}

#[async_trait]
pub trait Audit {
    async fn audit(&self, record: AuditRecord) -> Result<()>;

    /// The latest records, oldest first.
    async fn audit_log(&self, limit: u32) -> Result<Vec<AuditRecord>>;
}
