//! A host with no listener and a throwaway store, for the commands that try agents without serving them.

use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context;
use tempfile::TempDir;

use crate::catalog::{Library, Loader};
use crate::policy::Config;
use crate::sandbox::Sandbox;
use crate::store::{Sqlite, Store};

/// Each build of a JavaScript or Python agent leaves tens of megabytes.
const CACHED_BUILDS: usize = 16;

pub struct Workbench {
    pub loader: Loader,
    _folder: TempDir,
}

impl Workbench {
    pub fn new(config: &Config) -> anyhow::Result<Self> {
        let folder = tempfile::tempdir()?;
        let store: Arc<dyn Store> = Arc::new(Sqlite::open_for_host(&folder.path().join("data"), None)?);
        let sandbox = Sandbox::new(compile_cache(folder.path()), folder.path().join("scratch"), &config.limits)?;
        let library = Library::new(sandbox, store);
        Ok(Self { loader: Loader::new(library, config.limits.component, &config.data), _folder: folder })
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
