//! Flags beat `AGENTYARD_*` variables, which beat the file.

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};

use crate::policy::{Config, parse_toml};
use crate::store::{Location, PostgresAddress, Purpose, SecretKey, Store};

const DEFAULT_FILE: &str = "agentyard.toml";

#[derive(clap::Args)]
pub struct Settings {
    /// The configuration file [default: agentyard.toml, if there is one]
    #[arg(long, global = true, env = "AGENTYARD_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// The folder for tasks, secrets and compiled code [default: .agentyard]
    #[arg(long, global = true, env = "AGENTYARD_DATA", value_name = "DIR")]
    data: Option<PathBuf>,
    /// Keep tasks and secrets in PostgreSQL, which several hosts can share
    #[arg(long, global = true, env = "AGENTYARD_DATABASE_URL", hide_env_values = true, value_name = "URL")]
    database_url: Option<String>,
}

/// For `--tenant`, where none means all.
pub fn scope(tenant: Option<crate::ids::Tenant>) -> crate::store::Scope {
    tenant.map_or(crate::store::Scope::Everything, crate::store::Scope::Of)
}

/// Who is acting, for the audit log.
pub fn by() -> String {
    format!("cli:{}", std::env::var("USER").unwrap_or_else(|_| format!("uid-{}", rustix::process::getuid().as_raw())))
}

pub fn database(url: &str) -> anyhow::Result<Location> {
    Ok(Location::Postgres(
        PostgresAddress::parse(url, crate::egress::client_tls).context("the database URL is not valid")?.into(),
    ))
}

pub async fn open_store(config: &Config, purpose: Purpose) -> anyhow::Result<Store> {
    let location = config.database_url.as_deref().map_or(Ok(Location::Folder(config.data.clone())), database)?;
    Ok(Store::open(location, purpose, secret_key()?).await?)
}

pub fn has_store(config: &Config) -> bool {
    config.database_url.is_some() || config.data.join("agentyard.db").exists()
}

impl Settings {
    /// For a command in which `--data` means something else.
    pub fn from_environment() -> Self {
        let path = |name: &str| std::env::var_os(name).map(PathBuf::from);
        Self {
            config: path("AGENTYARD_CONFIG"),
            data: path("AGENTYARD_DATA"),
            database_url: std::env::var("AGENTYARD_DATABASE_URL").ok(),
        }
    }

    /// Whether the command line itself names a store.
    pub fn has_store_flag(&self) -> bool {
        let exported = Self::from_environment();
        self.data != exported.data || self.database_url != exported.database_url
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
        config.database_url = self.database_url.clone().or(config.database_url).filter(|url| !url.is_empty());
        Ok(config)
    }

    /// Beside a host that may be running.
    pub async fn open_store(&self) -> anyhow::Result<Store> {
        open_store(&self.load()?, Purpose::Command).await
    }

    /// For a command that only reads, and would show an empty store for a mistyped folder.
    pub async fn open_existing(&self) -> anyhow::Result<Store> {
        let config = self.load()?;
        anyhow::ensure!(
            has_store(&config),
            "there is no store in {}; name the host's with --data or --database-url",
            config.data.display()
        );
        open_store(&config, Purpose::Command).await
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
