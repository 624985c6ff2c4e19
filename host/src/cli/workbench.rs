//! A host with no listener and a throwaway store, for the commands that try agents without serving them.

use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context;
use tempfile::TempDir;

use super::host::{Folders, Host};
use super::settings::{has_store, open_store};
use crate::a2a::{Message, Operation, SendRequest};
use crate::catalog::{Loader, Source, require_asks};
use crate::ids::{Tenant, unique_id};
use crate::policy::{CannedResponse, Config, Grant};
use crate::store::{Location, Purpose, Store};
use crate::tasks::{Call, Proof, Reply, Service, Updates};

/// Few turns run here, and a small pool is quicker to make.
const SLOTS: u32 = 32;
/// Each build of a JavaScript or Python agent leaves tens of megabytes.
const CACHED_BUILDS: usize = 16;

pub struct Workbench {
    pub config: Arc<Config>,
    pub host: Host,
    is_offline: bool,
    _folder: TempDir,
}

impl Workbench {
    /// With `canned` responses, nothing is sent.
    pub async fn new(mut config: Config, canned: Option<Vec<CannedResponse>>) -> anyhow::Result<Self> {
        config.limits.running = Some(SLOTS);
        let (folder, config, is_offline) = (tempfile::tempdir()?, Arc::new(config), canned.is_some());
        let store = Store::open(Location::Folder(folder.path().join("data")), Purpose::Host, None).await?;
        let folders = Folders { compiled: compile_cache(folder.path()), scratch: folder.path().join("scratch") };
        Ok(Self {
            host: Host::assemble(config.clone(), store, folders, None, canned).await?,
            config,
            is_offline,
            _folder: folder,
        })
    }

    pub fn loader(&self) -> Loader {
        Loader::new(self.host.catalog.library.clone(), self.config.clone())
    }

    /// Loads the agent as `serve` would, behind the same task service, with the peers beside it that it may call.
    pub async fn start(&self, file: &Path) -> anyhow::Result<TrialAgent> {
        let (id, source) = Source::beside(file)?;
        let (loader, settings, mut wanted) = (self.loader(), Default::default(), vec![(id.clone(), source)]);
        let mut beside =
            crate::catalog::Scan::of(&Path::new(".").join(file).with_file_name(""), crate::catalog::Layout::Flat)?
                .agents;
        beside.remove(&id);
        while let Some((id, source)) = wanted.pop() {
            let (grant, component) =
                (loader.grant(&id, &source, &settings).await?, loader.component(&id, &source).await?);
            require_asks(&component.description, &grant).with_context(|| format!("{id}.wasm"))?;
            self.provide_secrets(&grant).await?;
            wanted.extend(grant.local_peers().filter_map(|peer| beside.remove_entry(&peer.id(&Tenant::OPERATOR))));
            self.host.catalog.add(&id, component, grant);
        }
        let agent = self.host.catalog.agent(&id).await?;
        let extensions: Vec<_> = agent.component.description.extensions.iter().map(|one| one.uri.clone()).collect();
        Ok(TrialAgent {
            service: self.host.start_service(),
            call: Call::authorize(agent, &Proof::Local, &extensions, None)?,
        })
    }

    /// Offline, any value will do. Otherwise they are the ones that `agentyard secret set` stored here.
    async fn provide_secrets(&self, grant: &Grant) -> anyhow::Result<()> {
        let models = grant.llm.models.iter().filter_map(|name| self.config.models.get(name));
        for name in grant.secrets().chain(models.flat_map(|model| model.rule.secrets())) {
            let value = match self.is_offline {
                true => Some(unique_id()),
                false if has_store(&self.config) => {
                    open_store(&self.config, Purpose::Command).await?.secret(&Tenant::OPERATOR, name).await?
                }
                false => None,
            };
            if let Some(value) = value {
                self.host.store.set_secret(&Tenant::OPERATOR, name, &value, "").await?.map_err(anyhow::Error::msg)?;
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
