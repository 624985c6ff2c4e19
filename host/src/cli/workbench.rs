//! A host with no listener and a throwaway store, for the commands that try agents without serving them.

use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context;
use tempfile::TempDir;

use super::settings::secret_key;
use crate::a2a::{Message, Operation, SendRequest};
use crate::catalog::{Catalog, Library, Loader, Source, require_asks};
use crate::egress::{Egress, client_tls};
use crate::ids::{Caller, Tenant, unique_id};
use crate::policy::{CannedResponse, Config, Grant, HostLimits};
use crate::sandbox::Sandbox;
use crate::store::{Secrets, Sqlite, Store};
use crate::tasks::{Call, Reply, Service, Updates};

/// Few turns run here, and a small pool is quicker to make.
const SLOTS: u32 = 32;
/// Each build of a JavaScript or Python agent leaves tens of megabytes.
const CACHED_BUILDS: usize = 16;

pub struct Workbench {
    pub loader: Loader,
    library: Arc<Library>,
    store: Arc<dyn Store>,
    _folder: TempDir,
}

impl Workbench {
    pub fn new(config: &Config) -> anyhow::Result<Self> {
        let folder = tempfile::tempdir()?;
        let store: Arc<dyn Store> = Arc::new(Sqlite::open_for_host(&folder.path().join("data"), None)?);
        let limits = HostLimits { running: Some(SLOTS), ..config.limits.clone() };
        let sandbox = Sandbox::new(compile_cache(folder.path()), folder.path().join("scratch"), &limits)?;
        let library = Library::new(sandbox, store.clone());
        Ok(Self {
            loader: Loader::new(library.clone(), limits.component, &config.data),
            library,
            store,
            _folder: folder,
        })
    }

    /// Loads the agent as `serve` would, behind the same task service.
    pub async fn start(
        &self,
        config: Config,
        file: &Path,
        canned: Option<Vec<CannedResponse>>,
    ) -> anyhow::Result<TrialAgent> {
        let (id, source) = Source::beside(file)?;
        let (grant, component) = (self.loader.grant(&source).await?, self.loader.component(&source).await?);
        require_asks(&component.description, &grant).with_context(|| file.display().to_string())?;
        self.provide_secrets(&config, &grant, canned.is_some()).await?;

        let egress = Egress::new(client_tls(&config.egress.ca)?, None, canned);
        let catalog = Catalog::new(self.library.clone(), egress.clone());
        catalog.add(&id, component, grant);
        let agent = catalog.agent(&id).await?;
        let extensions: Vec<_> = agent.component.description.extensions.iter().map(|one| one.uri.clone()).collect();
        let call = Call::authorize(agent, Some(Caller::Local), &extensions)?;
        Ok(TrialAgent { service: Service::start(self.store.clone(), catalog, egress, config.into()).await?, call })
    }

    /// Offline, any value will do. Otherwise they are the ones that `agentyard secret set` stored here.
    async fn provide_secrets(&self, config: &Config, grant: &Grant, offline: bool) -> anyhow::Result<()> {
        let operator = Tenant::default();
        for name in grant.secrets() {
            let value = match offline {
                true => Some(unique_id()),
                false if config.data.exists() => {
                    Sqlite::open(&config.data, secret_key()?)?.secret(&operator, name).await?
                }
                false => None,
            };
            if let Some(value) = value {
                self.store.set_secret(&operator, name, &value).await?;
            }
        }
        Ok(())
    }
}

pub struct TrialAgent {
    service: Arc<Service>,
    call: Call,
}

impl TrialAgent {
    pub async fn send(&self, message: Message) -> anyhow::Result<Updates> {
        match self
            .service
            .execute(&self.call, Operation::Stream(SendRequest { message, ..SendRequest::default() }))
            .await?
        {
            Reply::Stream(updates) => Ok(updates),
            _ => unreachable!("a streaming operation gives a stream"),
        }
    }
}

/// The user's own cache of compiled components, or else a folder in `fallback`.
pub fn compile_cache(fallback: &Path) -> PathBuf {
    user_cache().unwrap_or_else(|_| fallback.join("compiled"))
}

fn user_cache() -> anyhow::Result<PathBuf> {
    let set = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
    let cache =
        set.or_else(|| Some(std::env::home_dir()?.join(".cache"))).context("no home")?.join("agentyard/compiled");
    std::fs::DirBuilder::new().recursive(true).mode(0o700).create(&cache)?;
    tempfile::tempfile_in(&cache)?;

    let dated = |entry: std::io::Result<std::fs::DirEntry>| {
        entry.and_then(|entry| Ok((entry.metadata()?.modified()?, entry.path()))).ok()
    };
    let mut builds: Vec<_> = std::fs::read_dir(&cache)?.filter_map(dated).collect();
    builds.sort();
    for (_, old) in builds.iter().rev().skip(CACHED_BUILDS) {
        // Another command may be tidying too.
        let _ = std::fs::remove_file(old);
    }
    Ok(cache)
}
