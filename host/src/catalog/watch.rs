//! Keeps the catalog in step with the folder.
//!
//! Scans decide what changed, since events miss link swaps and network volumes. Events only bring the next scan
//! forward, and tell which files are still open for writing: half of a grant can be a valid, and wider, grant.

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use notify::event::{AccessKind, AccessMode, ModifyKind};
use notify::{EventKind, RecommendedWatcher, RecursiveMode, Watcher};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::task::spawn_blocking;
use tokio_util::task::AbortOnDropHandle;

use super::folder::{Kind, Layout, Scan, Source};
use super::{Catalog, Loader, Next, require_asks};
use crate::ids::AgentId;
use crate::policy::{Provenance, TenantSettings};

/// A change counts once two scans this far apart agree.
const SETTLE: Duration = Duration::from_millis(100);
const RESCAN: Duration = Duration::from_millis(400);
const RETRY_AFTER_OUTAGE: Duration = Duration::from_secs(2);
/// A writer that has been silent this long is taken to have finished.
const WRITER_PATIENCE: Duration = Duration::from_secs(30);

/// A tenant that keeps changing its files must not thereby keep an old ceiling.
const OLD_CEILING_PATIENCE: Duration = Duration::from_secs(2);

#[derive(Default)]
struct Signals {
    changed: Notify,
    writing: Mutex<HashMap<PathBuf, Instant>>,
}

impl Signals {
    fn note(&self, event: &notify::Event) {
        for path in event.paths.iter().filter(|path| Kind::of(path).is_some()) {
            match event.kind {
                // Only Linux reports the close.
                EventKind::Modify(ModifyKind::Data(_)) if cfg!(target_os = "linux") => {
                    self.writing.lock().insert(path.clone(), Instant::now());
                }
                EventKind::Access(AccessKind::Close(AccessMode::Write))
                | EventKind::Modify(ModifyKind::Name(_))
                | EventKind::Remove(_) => drop(self.writing.lock().remove(path)),
                EventKind::Access(_) => continue,
                _ => {}
            }
            self.changed.notify_one();
        }
    }

    fn is_being_written(&self, source: &Source) -> bool {
        let mut writing = self.writing.lock();
        writing.retain(|_, last_write| last_write.elapsed() < WRITER_PATIENCE);
        source.files().any(|file| writing.contains_key(&file.path))
    }
}

struct Applied {
    source: Source,
    settings: Arc<TenantSettings>,
    _load: AbortOnDropHandle<()>,
}

struct Watch {
    folder: PathBuf,
    layout: Layout,
    catalog: Arc<Catalog>,
    loader: Arc<Loader>,
    signals: Arc<Signals>,
    events: Option<RecommendedWatcher>,
    /// The folders that events come from, with their inodes.
    watched: HashMap<PathBuf, u64>,
    /// What was last loaded or tried. A newer change drops the load that is under way.
    applied: HashMap<AgentId, Applied>,
    /// Changes that one scan has seen. None is a removal.
    unsettled: HashMap<AgentId, Option<Source>>,
    /// Since when each has been served under settings that were replaced.
    outdated: HashMap<AgentId, Instant>,
    reported: BTreeSet<String>,
}

impl Catalog {
    /// Returns once the folder's agents are known by name. They load in the background.
    pub fn watch(self: &Arc<Self>, folder: &Path, layout: Layout, loader: Loader) -> io::Result<()> {
        let signals = Arc::new(Signals::default());
        let listener = signals.clone();
        // Without events, the scans still find every change.
        let events = notify::recommended_watcher(move |event: notify::Result<_>| {
            event.iter().for_each(|event| listener.note(event))
        });
        let mut watch = Watch {
            folder: std::path::absolute(folder)?,
            catalog: self.clone(),
            loader: loader.into(),
            layout,
            signals,
            events: events.ok(),
            watched: HashMap::new(),
            applied: HashMap::new(),
            unsettled: HashMap::new(),
            outdated: HashMap::new(),
            reported: BTreeSet::new(),
        };
        watch.listen(watch.folder.clone());
        let scan = Scan::of(&watch.folder, layout)?;
        watch.unsettled = scan.agents.iter().map(|(id, source)| (id.clone(), Some(source.clone()))).collect();
        watch.apply(scan);
        tokio::spawn(watch.run());
        Ok(())
    }
}

impl Watch {
    async fn run(mut self) {
        let mut last_scan = Duration::ZERO;
        loop {
            tokio::time::sleep(SETTLE).await;
            if self.unsettled.is_empty() {
                // A very large folder is scanned less often while nothing says that it changed.
                let _ = tokio::time::timeout(RESCAN.max(last_scan * 20), self.signals.changed.notified()).await;
            }
            self.listen(self.folder.clone());
            let (started, folder, layout) = (Instant::now(), self.folder.clone(), self.layout);
            match spawn_blocking(move || Scan::of(&folder, layout))
                .await
                .unwrap_or_else(|panic| Err(io::Error::other(panic)))
            {
                Ok(scan) => self.apply(scan),
                Err(error) => {
                    let problems = [format!("cannot read {}: {error}", self.folder.display())].into();
                    // Any other error may pass, and is no reason to stop serving.
                    if error.kind() == io::ErrorKind::NotFound {
                        self.apply(Scan { problems, ..Scan::default() });
                    } else {
                        self.report(problems);
                    }
                }
            }
            last_scan = started.elapsed();
        }
    }

    /// Starts listening for events, and starts again when the folder itself was replaced.
    fn listen(&mut self, folder: PathBuf) {
        let Ok(inode) = folder.metadata().map(|folder| folder.ino()) else {
            self.watched.remove(&folder);
            return;
        };
        if let Some(events) = self.events.as_mut().filter(|_| self.watched.get(&folder) != Some(&inode)) {
            let _ = events.unwatch(&folder);
            self.watched.extend(events.watch(&folder, RecursiveMode::NonRecursive).ok().map(|()| (folder, inode)));
        }
    }

    fn report(&mut self, problems: BTreeSet<String>) {
        for problem in problems.difference(&self.reported) {
            tracing::warn!(problem, "in the agents' folder");
        }
        self.reported = problems;
    }

    fn hold_back_outdated(&mut self) {
        let before = std::mem::take(&mut self.outdated);
        let served =
            self.applied.keys().filter(|id| !id.tenant.is_operator()).filter_map(|id| self.catalog.serving(id));
        for agent in served.filter(|agent| !Arc::ptr_eq(&agent.settings, &agent.account.settings())) {
            let since = before.get(&agent.id).copied().unwrap_or_else(Instant::now);
            self.outdated.insert(agent.id.clone(), since);
            if since.elapsed() > OLD_CEILING_PATIENCE {
                self.catalog.hold_back(&agent);
            }
        }
    }

    fn apply(&mut self, scan: Scan) {
        self.hold_back_outdated();
        self.report(scan.problems);
        self.watched.retain(|folder, _| *folder == self.folder || scan.tenant_folders.contains(folder));
        scan.tenant_folders.into_iter().for_each(|folder| self.listen(folder));
        let settings_of = |id: &AgentId| self.catalog.tenants.account(&id.tenant).settings();
        let removed = self.applied.keys().filter(|id| !scan.agents.contains_key(id)).map(|id| (id.clone(), None));
        let mut changes: Vec<_> = removed.collect();
        let is_new = |(id, source): &(AgentId, Source)| {
            self.applied
                .get(id)
                .is_none_or(|applied| applied.source != *source || !Arc::ptr_eq(&applied.settings, &settings_of(id)))
        };
        changes.extend(scan.agents.into_iter().filter(is_new).map(|(id, source)| (id, Some(source))));

        let seen_before = std::mem::take(&mut self.unsettled);
        for (id, change) in changes {
            if seen_before.get(&id) != Some(&change)
                || change.as_ref().is_some_and(|source| self.signals.is_being_written(source))
            {
                self.unsettled.insert(id, change);
            } else if let Some(source) = change {
                self.applied.remove(&id);
                self.catalog.begin_loading(&id, Provenance::Folder);
                let settings = settings_of(&id);
                let load = load_despite_outages(
                    self.catalog.clone(),
                    self.loader.clone(),
                    id.clone(),
                    source.clone(),
                    settings.clone(),
                );
                // Boxed, or the handle would keep its memory after it has ended.
                let _load = AbortOnDropHandle::new(tokio::spawn(Box::pin(load)));
                self.applied.insert(id, Applied { source, settings, _load });
            } else {
                self.applied.remove(&id);
                self.catalog.remove(&id, Provenance::Folder);
                // An upload may have the same name.
                let catalog = self.catalog.clone();
                tokio::spawn(async move { catalog.sync_uploads().await });
            }
        }
    }
}

async fn load_despite_outages(
    catalog: Arc<Catalog>,
    loader: Arc<Loader>,
    id: AgentId,
    source: Source,
    settings: Arc<TenantSettings>,
) {
    while load(&catalog, &loader, id.clone(), source.clone(), settings.clone()).await {
        tokio::time::sleep(RETRY_AFTER_OUTAGE).await;
    }
}

/// True if the store failed, which says nothing about the agent.
async fn load(catalog: &Catalog, loader: &Loader, id: AgentId, source: Source, settings: Arc<TenantSettings>) -> bool {
    let serving = catalog.serving(&id);
    let previous = serving.as_ref().map(|agent| agent.component.clone());
    let grant = async {
        if !id.tenant.is_operator() {
            if let Err(error) = catalog.tenants.imply(&id.tenant).await {
                tracing::error!(tenant = %id.tenant, %error, "cannot record a tenant");
            }
            // Those that are served keep their places. Among the rest, the first by name get theirs.
            let counts = |other: &&AgentId| match catalog.serving(other) {
                Some(_) => **other < id || (**other > id && serving.is_none()),
                None => **other < id && serving.is_none(),
            };
            let before = catalog.names_in(&id.tenant).iter().filter(counts).count();
            catalog.tenants.account(&id.tenant).check_agents(before)?;
        }
        loader.grant(&id, &source, &settings).await
    };
    let (next, problem) = match grant.await {
        Err(problem) => (None, Some(problem)),
        Ok(grant) => {
            let component = loader.component(&id, &source).await;
            match component.and_then(|component| require_asks(&component.description, &grant).map(|()| component)) {
                Ok(component) => (Some((component, grant)), None),
                // The grant is sound, and may take a permission away. So it applies to what is already running.
                Err(problem) => (previous.clone().map(|component| (component, grant)), Some(problem)),
            }
        }
    };
    if !loader.is_current(source).await {
        // What was read may be a mix of two versions. The next scan loads the newer one.
        return false;
    }
    let is_outage = problem.as_ref().is_some_and(anyhow::Error::is::<crate::store::Error>);

    let usable = match &next {
        Some((component, grant)) => require_asks(&component.description, grant).is_ok(),
        // A grant that was held to another ceiling may exceed this one.
        None => serving.is_none_or(|agent| Arc::ptr_eq(&agent.settings, &settings)),
    };
    let digest = next.as_ref().map(|(component, _)| component.digest().short());
    let problem = problem.map(|problem| format!("{problem:#}"));
    if usable {
        let next = next.map(|(component, grant)| Next { component, grant, settings });
        catalog.end_loading(&id, Provenance::Folder, next, problem.clone());
    } else {
        catalog.withdraw(&id, Provenance::Folder, problem.clone());
    }
    match problem {
        None => tracing::info!(agent = %id, version = digest, path = id.path(), "serving"),
        Some(problem) if usable && previous.is_some() => {
            tracing::error!(agent = %id, problem, "NOT UPDATED; the previous version is still serving");
        }
        Some(problem) => tracing::error!(agent = %id, problem, "NOT SERVED"),
    }
    is_outage
}
