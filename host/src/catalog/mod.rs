//! Which agents exist, and in which version: those in the folder, and those that were uploaded.

mod asks;
mod deploying;
mod folder;
mod library;
mod loading;
mod report;
mod uploads;
mod watch;

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::RwLock;
use tokio::sync::Notify;

pub use asks::{grant_lines, require_asks};
pub use deploying::Deployment;
pub use folder::{Kind, Layout, Scan, Source};
pub use library::{Component, Library};
pub use loading::Loader;
pub use report::{Asked, Permissions};

use crate::a2a::{Error, ErrorKind, Timestamp};
use crate::egress::{Egress, Outlet};
use crate::ids::{AgentId, Tenant};
use crate::policy::{Config, Grant, Provenance, TenantSettings};
use crate::sandbox::Share;
use crate::store::Store;
use crate::telemetry::METRICS;
use crate::tenants::{Account, Tenants};

/// How long a request waits for an agent that is being compiled for the first time.
const PATIENCE: Duration = Duration::from_secs(60);

/// One version of an agent under one grant. A turn keeps the one that it started with.
pub struct Agent {
    pub id: AgentId,
    pub component: Arc<Component>,
    pub grant: Arc<Grant>,
    pub account: Arc<Account>,
    /// Its tenant's, as they were when the grant was held to them.
    pub settings: Arc<TenantSettings>,
    pub outlet: Arc<Outlet>,
    pub share: Arc<Share>,
    pub loaded: Timestamp,
    label: OnceLock<&'static str>,
}

impl Agent {
    /// For metrics.
    pub fn label(&self) -> &'static str {
        self.label.get_or_init(|| METRICS.agent_label(&self.id))
    }
}

struct Entry {
    provenance: Provenance,
    serving: Option<Arc<Agent>>,
    loading: bool,
    /// Why its latest version did not load.
    problem: Option<String>,
}

/// What a load comes to.
struct Next {
    component: Arc<Component>,
    grant: Grant,
    settings: Arc<TenantSettings>,
}

pub struct Catalog {
    pub library: Arc<Library>,
    pub tenants: Arc<Tenants>,
    store: Arc<Store>,
    config: Arc<Config>,
    egress: Arc<Egress>,
    entries: RwLock<BTreeMap<AgentId, Entry>>,
    uploads: tokio::sync::Mutex<uploads::Applied>,
    changed: Notify,
}

impl Catalog {
    pub fn new(
        library: Arc<Library>,
        tenants: Arc<Tenants>,
        store: Arc<Store>,
        config: Arc<Config>,
        egress: Arc<Egress>,
    ) -> Arc<Self> {
        let (entries, uploads, changed) = Default::default();
        Arc::new(Self { library, tenants, store, config, egress, entries, uploads, changed })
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
                    Some(Entry { problem: None, .. }) => {
                        Some(format!("the agent \"{id}\" is waiting for the operator's approval"))
                    }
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

    /// Waits for however long it is away.
    pub async fn when_served(&self, id: &AgentId) -> Arc<Agent> {
        loop {
            let changed = self.changed.notified();
            if let Some(agent) = self.serving(id) {
                return agent;
            }
            changed.await;
        }
    }

    /// Waits for those of the tenant's agents that are loading, and have no earlier version to serve.
    pub async fn until_loaded(&self, tenant: &Tenant) {
        for id in self.names_in(tenant) {
            let _ = self.agent(&id).await;
        }
    }

    /// In order of name.
    pub fn agents(&self) -> Vec<Arc<Agent>> {
        self.entries.read().values().filter_map(|entry| entry.serving.clone()).collect()
    }

    /// Served or not.
    pub fn names_in(&self, tenant: &Tenant) -> Vec<AgentId> {
        let first = AgentId { tenant: tenant.clone(), name: "0".parse().expect("a valid name") };
        self.entries.read().range(first..).map(|(id, _)| id).take_while(|id| id.tenant == *tenant).cloned().collect()
    }

    /// The operator's agent, if exactly one is served or about to be. A tenant's never speaks for the whole host.
    pub fn only_agent(&self) -> Option<AgentId> {
        let entries = self.entries.read();
        let own = entries.iter().take_while(|(id, _)| id.tenant.is_operator());
        let mut present = own.filter(|(_, entry)| entry.serving.is_some() || entry.loading);
        present.next().filter(|_| present.next().is_none()).map(|(id, _)| id.clone())
    }

    /// Serves one of the operator's agents that is in neither the folder nor the store.
    pub fn add(&self, id: &AgentId, component: Arc<Component>, grant: Grant) {
        self.begin_loading(id, Provenance::Folder);
        let settings = self.tenants.account(&id.tenant).settings();
        self.end_loading(id, Provenance::Folder, Some(Next { component, grant, settings }), None);
    }

    pub fn serving(&self, id: &AgentId) -> Option<Arc<Agent>> {
        self.entries.read().get(id)?.serving.clone()
    }

    fn is_in_folder(&self, id: &AgentId) -> bool {
        self.entries.read().get(id).is_some_and(|entry| entry.provenance == Provenance::Folder)
    }

    /// The folder takes a name over from an upload, and never the other way round.
    fn begin_loading(&self, id: &AgentId, provenance: Provenance) {
        let new = || Entry { provenance, serving: None, loading: true, problem: None };
        let mut entries = self.entries.write();
        let entry = entries.entry(id.clone()).or_insert_with(new);
        if entry.provenance == provenance {
            entry.loading = true;
        } else if provenance == Provenance::Folder {
            *entry = new();
        }
    }

    /// With no `next`, whatever was serving carries on.
    fn end_loading(&self, id: &AgentId, provenance: Provenance, next: Option<Next>, problem: Option<String>) {
        if let Some(entry) = self.entries.write().get_mut(id).filter(|entry| entry.provenance == provenance) {
            (entry.loading, entry.problem) = (false, problem);
            if let Some(Next { component, grant, settings }) = next {
                let account = self.tenants.account(&id.tenant);
                let share = match &entry.serving {
                    Some(old) => old.share.clone(),
                    None if id.tenant.is_operator() => self.library.sandbox.share(),
                    None => account.share.clone(),
                };
                let (id, grant, outlet) = (id.clone(), Arc::new(grant), Arc::new(Outlet::new(self.egress.clone())));
                let (loaded, label) = (Timestamp::now(), OnceLock::new());
                entry.serving =
                    Some(Arc::new(Agent { id, component, grant, account, settings, outlet, share, loaded, label }));
            }
        }
        self.changed.notify_waiters();
    }

    /// Has its callers wait for its next load.
    fn hold_back(&self, agent: &Arc<Agent>) {
        if let Some(entry) = self.entries.write().get_mut(&agent.id)
            && entry.serving.take_if(|current| Arc::ptr_eq(current, agent)).is_some()
        {
            entry.loading = true;
        }
    }

    fn withdraw(&self, id: &AgentId, provenance: Provenance, problem: Option<String>) {
        if let Some(entry) = self.entries.write().get_mut(id).filter(|entry| entry.provenance == provenance) {
            *entry = Entry { provenance, serving: None, loading: false, problem };
        }
        self.changed.notify_waiters();
    }

    fn remove(&self, id: &AgentId, provenance: Provenance) {
        let mut entries = self.entries.write();
        if entries.get(id).is_some_and(|entry| entry.provenance == provenance) {
            entries.remove(id);
            tracing::info!(agent = %id, "removed; its tasks are kept");
        }
        self.changed.notify_waiters();
    }
}
