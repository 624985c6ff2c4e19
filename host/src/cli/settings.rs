//! Flags beat `AGENTYARD_*` variables, which beat the file.

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};

use crate::policy::{Config, parse_toml};
use crate::store::{SecretKey, Sqlite};

const DEFAULT_FILE: &str = "agentyard.toml";

#[derive(clap::Args)]
pub struct Settings {
    /// The configuration file [default: agentyard.toml, if there is one]
    #[arg(long, global = true, env = "AGENTYARD_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// The folder for tasks, secrets and compiled code [default: .agentyard]
    #[arg(long, global = true, env = "AGENTYARD_DATA", value_name = "DIR")]
    data: Option<PathBuf>,
}

impl Settings {
    /// For a command in which `--data` means something else.
    pub fn from_environment() -> Self {
        let path = |name: &str| std::env::var_os(name).map(PathBuf::from);
        Self { config: path("AGENTYARD_CONFIG"), data: path("AGENTYARD_DATA") }
    }

    pub fn load(&self) -> anyhow::Result<Config> {
        let file =
            self.config.as_deref().or(Some(Path::new(DEFAULT_FILE)).filter(|file| file.symlink_metadata().is_ok()));
        let mut config = match file {
            Some(file) => {
                let bytes = std::fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
                parse_toml::<Config>(&file.display().to_string(), &bytes)?
                    .relative_to(file.parent().unwrap_or(Path::new("")))
            }
            None => Config::default(),
        };
        config.data = self.data.clone().unwrap_or(config.data);
        Ok(config)
    }

    /// Beside a host that may be running.
    pub fn open_store(&self) -> anyhow::Result<Sqlite> {
        Ok(Sqlite::open(&self.load()?.data, secret_key()?)?)
    }
}

pub fn secret_key() -> anyhow::Result<Option<SecretKey>> {
    key_from("AGENTYARD_SECRET_KEY")
}

pub fn key_from(variable: &str) -> anyhow::Result<Option<SecretKey>> {
    let parse = |value: std::ffi::OsString| {
        value.to_string_lossy().parse().map_err(|problem| anyhow!("{variable} is not valid: {problem}"))
    };
    std::env::var_os(variable).map(parse).transpose()
}
