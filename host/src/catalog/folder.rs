//! What the agents' folder holds at one moment.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::Context;

use crate::ids::{AgentId, Name, Tenant};

/// One tenant's files must not slow the scans for everyone.
const MAX_TENANT_FILES: usize = 20_000;

#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    /// Each subfolder with a `.wasm` file is a tenant's.
    WithTenants,
    /// For a project, whose subfolders are its own.
    Flat,
}

/// A file, and enough about it to tell when it has changed. Links are followed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stamped {
    pub path: PathBuf,
    stamp: Option<[i64; 7]>,
}

impl Stamped {
    pub fn now(path: PathBuf) -> Self {
        let stamp = fs::metadata(&path).ok().map(|file| {
            let [device, inode, size] = [file.dev(), file.ino(), file.len()].map(u64::cast_signed);
            [device, inode, size, file.mtime(), file.mtime_nsec(), file.ctime(), file.ctime_nsec()]
        });
        Self { path, stamp }
    }

    fn is_current(&self) -> bool {
        *self == Self::now(self.path.clone())
    }
}

/// An agent's files. There are several of a kind only if their names differ just in case.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Source {
    pub components: Vec<Stamped>,
    pub grants: Vec<Stamped>,
}

impl Source {
    /// The agent that `file` belongs to, as its folder would serve it.
    pub fn beside(file: &Path) -> anyhow::Result<(AgentId, Self)> {
        file.metadata().with_context(|| format!("cannot read {}", file.display()))?;
        anyhow::ensure!(Kind::of(file).is_some(), "{} is neither a .wasm nor a .toml file", file.display());
        let name: Name = file.file_stem().unwrap_or_default().to_string_lossy().parse()?;
        let folder = file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let found = Scan::of(folder, Layout::Flat)?
            .agents
            .remove_entry(&AgentId { tenant: Tenant::default(), name: name.clone() });
        found.with_context(|| format!("there is no {name}.wasm beside {}", file.display()))
    }

    pub fn files(&self) -> impl Iterator<Item = &Stamped> {
        self.components.iter().chain(&self.grants)
    }

    pub fn is_current(&self) -> bool {
        self.files().all(Stamped::is_current)
    }
}

#[derive(Default)]
pub struct Scan {
    pub agents: BTreeMap<AgentId, Source>,
    /// About files that look meant for an agent and belong to none.
    pub problems: BTreeSet<String>,
    pub tenant_folders: Vec<PathBuf>,
}

fn entries(folder: &Path, most: usize) -> io::Result<Vec<PathBuf>> {
    let mut paths = fs::read_dir(folder)?.take(most).map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}

impl Scan {
    pub fn of(folder: &Path, layout: Layout) -> io::Result<Self> {
        let mut scan = Self::default();
        for path in entries(folder, usize::MAX)? {
            if Kind::of(&path).is_none() && layout == Layout::WithTenants && !is_hidden(&path) && path.is_dir() {
                scan.add_tenant(path);
            } else {
                scan.add(Tenant::OPERATOR, path);
            }
        }

        // Other tools keep .toml files too, so a stray one is worth a word only if it may be a misspelt grant.
        let strays: Vec<_> = scan.agents.extract_if(.., |_, source| source.components.is_empty()).collect();
        for (id, source) in strays {
            let is_near = |other: &AgentId| {
                other.tenant == id.tenant && strsim::osa_distance(other.name.as_str(), id.name.as_str()) <= 2
            };
            if let Some((near, _)) = scan.agents.iter().find(|(other, files)| files.grants.is_empty() && is_near(other))
            {
                scan.problems.insert(format!(
                    "{} is ignored; is it meant to be {}.toml?",
                    source.grants[0].path.display(),
                    near.name
                ));
            }
        }
        Ok(scan)
    }

    fn add_tenant(&mut self, folder: PathBuf) {
        let name = folder.file_name().unwrap_or_default().to_string_lossy().parse::<Name>();
        let problem = match (entries(&folder, MAX_TENANT_FILES + 1), name) {
            // It may be there only to be mounted.
            (Ok(paths), _) if !paths.iter().any(|path| Kind::of(path) == Some(Kind::Component)) => return,
            (Ok(paths), _) if paths.len() > MAX_TENANT_FILES => format!("it has more than {MAX_TENANT_FILES} files"),
            (Ok(paths), Ok(name)) => {
                paths.into_iter().for_each(|path| self.add(Tenant(Some(name.clone())), path));
                return self.tenant_folders.push(folder);
            }
            (Ok(_), Err(error)) => error.to_string(),
            (Err(error), _) => error.to_string(),
        };
        self.problems.insert(format!("{} is ignored: {problem}", folder.display()));
    }

    fn add(&mut self, tenant: Tenant, path: PathBuf) {
        // Windows hides the extension that its editors add.
        if path.extension().is_some_and(|last| last == "txt") && Kind::of(&path.with_extension("")).is_some() {
            self.problems.insert(format!("{} is ignored; take the .txt off its name", path.display()));
        }
        let (Some(stem), Some(kind)) = (path.file_stem().map(|stem| stem.to_string_lossy()), Kind::of(&path)) else {
            return;
        };
        match stem.parse::<Name>() {
            Ok(name) => {
                let source = self.agents.entry(AgentId { tenant, name }).or_default();
                if kind == Kind::Component { &mut source.components } else { &mut source.grants }
                    .push(Stamped::now(path));
            }
            Err(error) => drop(self.problems.insert(format!("{} is ignored: {error}", path.display()))),
        }
    }
}

fn is_hidden(path: &Path) -> bool {
    path.file_name().is_none_or(|name| name.as_encoded_bytes().starts_with(b"."))
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Component,
    Grant,
}

impl Kind {
    pub fn of(path: &Path) -> Option<Self> {
        let extension = path.extension().filter(|_| !is_hidden(path))?;
        [("wasm", Self::Component), ("toml", Self::Grant)]
            .into_iter()
            .find(|(name, _)| extension.eq_ignore_ascii_case(name))
            .map(|(_, kind)| kind)
    }
}
