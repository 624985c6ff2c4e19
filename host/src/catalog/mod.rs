//! Which agents exist, and in which version.

mod asks;
mod folder;
mod library;
mod loading;
mod watch;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::RwLock;
use tokio::sync::Notify;

pub use asks::{describe_permission, grant_lines, is_granted, require_asks};
pub use folder::{Kind, Scan, Source};
pub use library::{Component, Library};
pub use loading::Loader;

use crate::a2a::{Error, ErrorKind, Timestamp};
use crate::egress::{Egress, Outlet};
use crate::ids::AgentId;
use crate::policy::Grant;
use crate::sandbox::Share;

/// How long a request waits for an agent that is being compiled for the first time.
const PATIENCE: Duration = Duration::from_secs(60);

/// One version of an agent under one grant. A turn keeps the one that it started with.
pub struct Agent {
    pub id: AgentId,
    pub component: Arc<Component>,
    pub grant: Arc<Grant>,
    pub outlet: Arc<Outlet>,
    pub share: Arc<Share>,
    pub loaded: Timestamp,
}

#[derive(Default)]
struct Entry {
    serving: Option<Arc<Agent>>,
    loading: bool,
}

pub struct Catalog {
    pub library: Arc<Library>,
    egress: Arc<Egress>,
    entries: RwLock<BTreeMap<AgentId, Entry>>,
    changed: Notify,
}

impl Catalog {
    pub fn new(library: Arc<Library>, egress: Arc<Egress>) -> Arc<Self> {
        Arc::new(Self { library, egress, entries: RwLock::default(), changed: Notify::new() })
    }

    pub async fn agent(&self, id: &AgentId) -> Result<Arc<Agent>, Error> {
        if let Some(agent) = self.serving(id) {
            return Ok(agent);
        }
        let loaded = async {
            loop {
                let changed = self.changed.notified();
                let problem = match self.entries.read().get(id) {
                    Some(Entry { serving: Some(agent), .. }) => return Ok(agent.clone()),
                    Some(Entry { loading: true, .. }) => None,
                    Some(_) => Some(format!("the agent \"{id}\" did not load; the host's log says why")),
                    None => Some(format!("there is no agent \"{id}\"; GET /agents lists them")),
                };
                match problem {
                    Some(problem) => return Err(ErrorKind::AgentNotFound.error(problem)),
                    None => changed.await,
                }
            }
        };
        let slow = |_| ErrorKind::Unavailable.error(format!("the agent \"{id}\" is still compiling"));
        Box::pin(tokio::time::timeout(PATIENCE, loaded)).await.map_err(slow)?
    }

    /// In order of name.
    pub fn agents(&self) -> Vec<Arc<Agent>> {
        self.entries.read().values().filter_map(|entry| entry.serving.clone()).collect()
    }

    /// The agent, if exactly one is served or about to be.
    pub fn only_agent(&self) -> Option<AgentId> {
        let entries = self.entries.read();
        let mut present = entries.iter().filter(|(_, entry)| entry.serving.is_some() || entry.loading);
        present.next().filter(|_| present.next().is_none()).map(|(id, _)| id.clone())
    }

    /// Serves an agent that is not in the folder.
    pub fn add(&self, id: &AgentId, component: Arc<Component>, grant: Grant) {
        self.begin_loading(id);
        self.end_loading(id, Some((component, grant)));
    }

    fn serving(&self, id: &AgentId) -> Option<Arc<Agent>> {
        self.entries.read().get(id)?.serving.clone()
    }

    fn begin_loading(&self, id: &AgentId) {
        self.entries.write().entry(id.clone()).or_default().loading = true;
    }

    /// With no `next`, whatever was serving carries on.
    fn end_loading(&self, id: &AgentId, next: Option<(Arc<Component>, Grant)>) {
        if let Some(entry) = self.entries.write().get_mut(id) {
            entry.loading = false;
            if let Some((component, grant)) = next {
                let share =
                    entry.serving.as_ref().map_or_else(|| self.library.sandbox.share(), |old| old.share.clone());
                let (grant, outlet) = (Arc::new(grant), Arc::new(Outlet::new(self.egress.clone())));
                entry.serving =
                    Some(Arc::new(Agent { id: id.clone(), component, grant, outlet, share, loaded: Timestamp::now() }));
            }
        }
        self.changed.notify_waiters();
    }

    fn withdraw(&self, id: &AgentId) {
        self.entries.write().entry(id.clone()).and_modify(|entry| *entry = Entry::default());
        self.changed.notify_waiters();
    }

    fn remove(&self, id: &AgentId) {
        self.entries.write().remove(id);
        self.changed.notify_waiters();
    }
}
