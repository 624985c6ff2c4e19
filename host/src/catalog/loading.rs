//! Turns an agent's files into a component and a grant.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, bail, ensure};
use tokio::sync::Semaphore;
use tokio::task::spawn_blocking;

use super::folder::{Source, Stamped};
use super::{Component, Library};
use crate::ids::Digest;
use crate::policy::{Grant, MountSource, Size, parse_toml};

const MAX_GRANT: Size = Size::mib(1);
/// Each holds a whole file in memory.
const LOADS_AT_ONCE: usize = 32;

pub struct Loader {
    library: Arc<Library>,
    max_component: Size,
    /// It holds the secret key and every caller's tasks, so no grant may mount it.
    data: PathBuf,
    turns: Semaphore,
}

impl Loader {
    pub fn new(library: Arc<Library>, max_component: Size, data: &Path) -> Self {
        let data = data.canonicalize().unwrap_or_else(|_| data.into());
        Self { library, max_component, data, turns: Semaphore::new(LOADS_AT_ONCE) }
    }

    pub async fn component(&self, source: &Source) -> anyhow::Result<Arc<Component>> {
        let path = the_one(&source.components)?.context("there is no .wasm file")?.to_owned();
        let _turn = self.turns.acquire().await?;
        let (file, limit) = (path.clone(), self.max_component);
        let load = async {
            let read =
                spawn_blocking(move || read(&file, limit, "component").map(|wasm| (Digest::of(&wasm), wasm.into())));
            let (digest, wasm) = read.await??;
            self.library.add(digest, wasm).await
        };
        load.await.with_context(|| path.display().to_string())
    }

    pub async fn grant(&self, source: &Source) -> anyhow::Result<Grant> {
        let Some(path) = the_one(&source.grants)?.map(Path::to_owned) else { return Ok(Grant::default()) };
        let data = self.data.clone();
        let _turn = self.turns.acquire().await?;
        spawn_blocking(move || {
            let name = path.display().to_string();
            let mut grant: Grant = parse_toml(&name, &read(&path, MAX_GRANT, "grant size").context(name.clone())?)?;
            for mount in &mut grant.files {
                if let MountSource::Folder(folder) = &mut mount.source {
                    let beside_grant = path.with_file_name("").join(&*folder);
                    *folder = mountable(&beside_grant, &data)
                        .with_context(|| format!("{name}: cannot mount {}", folder.display()))?;
                }
            }
            Ok(grant)
        })
        .await?
    }
}

fn mountable(folder: &Path, data: &Path) -> anyhow::Result<PathBuf> {
    let folder = folder.canonicalize()?;
    ensure!(folder.is_dir(), "it is not a folder");
    ensure!(
        !folder.starts_with(data) && !data.starts_with(&folder),
        "that would expose the host's data, {}",
        data.display()
    );
    Ok(folder)
}

fn the_one(files: &[Stamped]) -> anyhow::Result<Option<&Path>> {
    match files {
        [first, second, ..] => {
            let other = second.path.file_stem().unwrap_or_default().to_string_lossy().to_lowercase();
            let (first, second) = (first.path.display(), second.path.display());
            bail!("{first} and {second} have the same name once lower-cased; rename one (\"{other}-2\" would do)")
        }
        _ => Ok(files.first().map(|file| file.path.as_path())),
    }
}

fn read(path: &Path, limit: Size, limit_name: &str) -> anyhow::Result<Vec<u8>> {
    // Opening a pipe would wait for ever.
    let about = path.metadata()?;
    ensure!(about.is_file(), "it is not a regular file");
    ensure!(about.len() <= limit.0 as u64, "it is too large (limit: {limit_name} = {limit})");
    let mut bytes = Vec::with_capacity(about.len() as usize);
    File::open(path)?.take(limit.0 as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}
