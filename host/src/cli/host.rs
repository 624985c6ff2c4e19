//! Puts the rooms together, for `serve` and for the workbench.

use std::fs::{DirBuilder, File};
use std::net::SocketAddr;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context;

use crate::catalog::{Catalog, Library};
use crate::egress::{Direct, Egress, client_tls};
use crate::policy::{CannedResponse, Config};
use crate::sandbox::Sandbox;
use crate::store::Store;
use crate::tasks::Service;
use crate::tenants::Tenants;

pub struct Folders {
    pub compiled: PathBuf,
    pub scratch: PathBuf,
}

impl Folders {
    /// Hosts on one database may share a data folder too, so each takes the first scratch folder that is not locked.
    pub fn claim(data: &Path, compiled: PathBuf, store: &Store) -> anyhow::Result<(Self, Option<File>)> {
        if !store.is_shared() {
            return Ok((Self { compiled, scratch: data.join("scratch") }, None));
        }
        let unusable = || format!("cannot use {} for compiled code and scratch files", data.display());
        DirBuilder::new().recursive(true).mode(0o700).create(data).with_context(unusable)?;
        for number in 1.. {
            let lock = File::create(data.join(format!("scratch-{number}.lock"))).with_context(unusable)?;
            match lock.try_lock() {
                Ok(()) => return Ok((Self { compiled, scratch: data.join(format!("scratch-{number}")) }, Some(lock))),
                Err(std::fs::TryLockError::WouldBlock) => {}
                Err(error) => return Err(error).with_context(unusable),
            }
        }
        unreachable!("the numbers do not end")
    }
}

pub struct Host {
    pub store: Arc<Store>,
    pub catalog: Arc<Catalog>,
    pub direct: Direct,
    config: Arc<Config>,
    egress: Arc<Egress>,
}

impl Host {
    pub async fn assemble(
        config: Arc<Config>,
        store: Store,
        folders: Folders,
        listener: Option<SocketAddr>,
        canned: Option<Vec<CannedResponse>>,
    ) -> anyhow::Result<Self> {
        let (store, tls) = (Arc::new(store), client_tls(&config.egress.ca)?);
        let (direct, egress) = (Direct::new(tls.clone()), Egress::new(tls, listener, canned));
        let library = Library::new(Sandbox::new(folders.compiled, folders.scratch, &config.limits)?, store.clone());
        let capacity = library.clone();
        let tenants =
            Tenants::start(store.clone(), config.clone(), direct.clone(), move || capacity.sandbox.share()).await?;
        let catalog = Catalog::new(library, tenants, store.clone(), config.clone(), egress.clone());
        Ok(Self { store, catalog, direct, config, egress })
    }

    pub fn start_service(&self) -> Arc<Service> {
        Service::start(self.store.clone(), self.catalog.clone(), self.egress.clone(), self.config.clone())
    }
}
