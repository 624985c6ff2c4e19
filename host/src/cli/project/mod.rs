//! An author's project: one agent, in a folder of its name.

mod bindings;
mod files;
mod recipes;
mod tool;

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};

use crate::ids::Name;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Language {
    Rust,
    #[value(alias = "typescript")]
    Ts,
    #[value(alias = "javascript")]
    Js,
    #[value(alias = "py")]
    Python,
    Go,
    C,
}

/// The file by which a project's language is known.
const MARKS: [(Language, &str); 6] = [
    (Language::Rust, "Cargo.toml"),
    (Language::Ts, "agent.ts"),
    (Language::Js, "agent.js"),
    (Language::Python, "agent.py"),
    (Language::Go, "go.mod"),
    (Language::C, "agent.c"),
];

#[derive(Clone)]
pub struct Project {
    pub folder: PathBuf,
    pub name: Name,
    language: Language,
}

fn name_of(folder: &Path) -> anyhow::Result<Name> {
    folder.file_name().unwrap_or_default().to_string_lossy().parse().context("an agent is named after its folder")
}

impl Project {
    pub fn create(folder: &Path, language: Language) -> anyhow::Result<Self> {
        let folder = std::path::absolute(folder)?;
        let project = Self { name: name_of(&folder)?, folder, language };
        let is_free =
            project.folder.read_dir().map_or(!project.folder.exists(), |mut entries| entries.next().is_none());
        ensure!(is_free, "{} already exists; choose another name", project.folder.display());
        ensure!(
            !["cargo", "pyproject", "agentyard"].contains(&project.name.as_str()),
            "{}.toml means something else; choose another name",
            project.name
        );
        project.write_template()?;
        project.write_sdk()?;
        Ok(project)
    }

    pub fn open(folder: &Path) -> anyhow::Result<Self> {
        let folder = folder.canonicalize().with_context(|| format!("cannot open {}", folder.display()))?;
        let (language, _) = MARKS.into_iter().find(|(_, mark)| folder.join(mark).exists()).with_context(|| {
            let marks = MARKS.map(|(_, mark)| mark).join(", ");
            format!("{} has none of {marks}; `agentyard new NAME --lang L` makes a project", folder.display())
        })?;
        Ok(Self { name: name_of(&folder)?, folder, language })
    }

    pub fn component(&self) -> PathBuf {
        self.folder.join(format!("{}.wasm", self.name))
    }

    /// Where the SDK, the WIT, local tools and scratch files go. Nothing there is the author's.
    fn own(&self, relative: &str) -> PathBuf {
        self.folder.join(".agent").join(relative)
    }

    /// Replaces the component in one step, and only if the build succeeds.
    pub async fn build(&self) -> anyhow::Result<PathBuf> {
        let (this, started) = (self.clone(), std::time::Instant::now());
        let build = move || {
            this.write_sdk()?;
            std::fs::create_dir_all(this.own("build"))?;
            let staged = this.own("component.wasm");
            this.compile(&staged)?;
            anyhow::Ok(std::fs::rename(staged, this.component())?)
        };
        tokio::task::spawn_blocking(build).await??;
        let size = crate::policy::Size(self.component().metadata()?.len() as usize);
        eprintln!("Built {}.wasm ({size}) in {:.1?}", self.name, started.elapsed());
        Ok(self.component())
    }
}
