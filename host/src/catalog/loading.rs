//! Turns an agent's files into a component and a grant.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::OpenOptionsExt as _;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, anyhow, bail, ensure};
use cap_primitives::fs::{OpenOptions, OpenOptionsExt as _};
use tokio::sync::Semaphore;
use tokio::task::spawn_blocking;

use super::folder::{Source, Stamped};
use super::{Component, Library};
use crate::ids::{AgentId, Digest};
use crate::policy::{Config, Grant, MountSource, Provenance, Size, TenantSettings, parse_toml};
use crate::sandbox::open_mount;

const MAX_GRANT: Size = Size::mib(1);
/// Each holds a whole file in memory.
const LOADS_AT_ONCE: usize = 32;
/// Each takes a thread, and each thread leaves memory behind in the allocator.
const READS_AT_ONCE: usize = 4;

pub struct Loader {
    library: Arc<Library>,
    config: Arc<Config>,
    /// It holds the secret key and every caller's tasks, so no grant may mount it.
    data: PathBuf,
    turns: Semaphore,
    reads: Semaphore,
}

impl Loader {
    pub fn new(library: Arc<Library>, config: Arc<Config>) -> Self {
        let data = config.data.canonicalize().unwrap_or_else(|_| config.data.clone());
        Self { library, config, data, turns: Semaphore::new(LOADS_AT_ONCE), reads: Semaphore::new(READS_AT_ONCE) }
    }

    async fn on_disk<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> anyhow::Result<T> + Send + 'static,
    ) -> anyhow::Result<T> {
        let _read = self.reads.acquire().await?;
        spawn_blocking(work).await?
    }

    pub(super) async fn is_current(&self, source: Source) -> bool {
        self.on_disk(move || Ok(source.is_current())).await.unwrap_or(false)
    }

    pub async fn component(&self, id: &AgentId, source: &Source) -> anyhow::Result<Arc<Component>> {
        let path = the_one(&source.components)?.context("there is no .wasm file")?.to_owned();
        let _turn = self.turns.acquire().await?;
        let (file, limit, confined) = (path.clone(), self.config.limits.component, !id.tenant.is_operator());
        let load = async {
            let read = self.on_disk(move || {
                read(&file, confined, limit, "component").map(|wasm| (Digest::of(&wasm), wasm.into()))
            });
            let (digest, wasm) = read.await?;
            self.library.add(digest, wasm).await
        };
        Box::pin(load).await.with_context(|| path.display().to_string())
    }

    /// Held to `settings`, if it is a tenant's.
    pub async fn grant(&self, id: &AgentId, source: &Source, settings: &TenantSettings) -> anyhow::Result<Grant> {
        let path = the_one(&source.grants)?;
        let mut grant = if let Some(path) = path {
            self.read_grant(path.into(), !id.tenant.is_operator()).await?
        } else {
            Grant::default()
        };
        let checked = check_grant(&mut grant, id, &self.config, settings, Provenance::Folder);
        checked.with_context(|| path.map_or(id.to_string(), |path| path.display().to_string())).map(|()| grant)
    }

    async fn read_grant(&self, path: PathBuf, confined: bool) -> anyhow::Result<Grant> {
        let data = self.data.clone();
        self.on_disk(move || {
            let name = path.display().to_string();
            let mut grant: Grant =
                parse_toml(&name, &read(&path, confined, MAX_GRANT, "grant size").context(name.clone())?)?;
            grant.home = confined.then(|| path.with_file_name(""));
            for mount in &mut grant.files {
                if let MountSource::Folder(folder) = &mut mount.source {
                    let context = format!("{name}: cannot mount {}", folder.display());
                    if let Some(home) = &grant.home {
                        open_mount(Some(home), folder).map_err(explain_escape).context(context.clone())?;
                    }
                    let absolute = mountable(&path.with_file_name("").join(&*folder), &data).context(context)?;
                    if !confined {
                        *folder = absolute;
                    }
                }
            }
            Ok(grant)
        })
        .await
    }
}

pub(super) fn check_grant(
    grant: &mut Grant,
    id: &AgentId,
    config: &Config,
    settings: &TenantSettings,
    provenance: Provenance,
) -> anyhow::Result<()> {
    // The ceiling comes first, so that a tenant cannot learn which other models there are.
    if !id.tenant.is_operator() {
        settings.confine(grant, provenance).map_err(anyhow::Error::msg)?;
    }
    grant.check(&config.models).map_err(anyhow::Error::msg)
}

/// The library's own refusal is the only such error with no code from the system.
fn explain_escape(error: std::io::Error) -> anyhow::Error {
    let escapes = error.kind() == std::io::ErrorKind::PermissionDenied && error.raw_os_error().is_none();
    if escapes { anyhow!("it leads out of the tenant's folder") } else { error.into() }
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

/// If it is `confined`, no link may lead out of the folder that it is in.
fn read(path: &Path, confined: bool, limit: Size, limit_name: &str) -> anyhow::Result<Vec<u8>> {
    // Opening a pipe would otherwise wait for ever.
    let flags = rustix::fs::OFlags::NONBLOCK.bits().cast_signed();
    let file = match path.file_name().filter(|_| confined) {
        Some(name) => {
            let home = File::open(path.with_file_name(""))?;
            cap_primitives::fs::open(&home, name.as_ref(), OpenOptions::new().read(true).custom_flags(flags))
                .map_err(explain_escape)?
        }
        None => File::options().read(true).custom_flags(flags).open(path)?,
    };
    let about = file.metadata()?;
    ensure!(about.is_file(), "it is not a regular file");
    ensure!(about.len() <= limit.0 as u64, "it is too large (limit: {limit_name} = {limit})");
    let mut bytes = Vec::with_capacity(about.len() as usize);
    file.take(limit.0 as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}
