//! `backup` and `move`, which are the same copy.

use std::path::PathBuf;

use anyhow::ensure;

use super::settings::{Settings, database, has_store, open_store, secret_key};
use crate::store::{Location, Purpose};

#[derive(clap::Args)]
#[command(
    after_help = "To restore, put secret.key in the copy or set AGENTYARD_SECRET_KEY, and serve with --data DIR."
)]
pub struct Backup {
    /// A folder that holds no store yet
    #[arg(value_name = "DIR")]
    into: PathBuf,
    #[command(flatten)]
    settings: Settings,
}

impl Backup {
    pub async fn run(self) -> anyhow::Result<()> {
        let store = self.settings.open_existing().await?;
        let tasks = store.copy_to(Location::Folder(self.into.clone())).await?;
        let key = store.folder().filter(|_| !matches!(secret_key(), Ok(Some(_))));
        let key = key.map_or("AGENTYARD_SECRET_KEY".into(), |folder| folder.join("secret.key").display().to_string());
        eprintln!("Copied {tasks} tasks, and all else in the store, to {}.", self.into.display());
        eprintln!(
            "The secret key is NOT in the copy, which does not open without it. Keep {key} safe, apart from the copy."
        );
        eprintln!("The agents' folder and agentyard.toml are not in it either.");
        Ok(())
    }
}

#[derive(clap::Args)]
pub struct Move {
    /// The database, as postgres://USER:PASSWORD@HOST/DATABASE [default: --database-url]
    #[arg(value_name = "URL")]
    to: Option<String>,
    #[command(flatten)]
    settings: Settings,
}

impl Move {
    pub async fn run(self) -> anyhow::Result<()> {
        let mut config = self.settings.load()?;
        let configured = config.database_url.take();
        let target = database(
            &self
                .to
                .or(configured)
                .ok_or_else(|| anyhow::anyhow!("name the database to move to, as a postgres:// URL"))?,
        )?;
        ensure!(has_store(&config), "there is no store in {}; name it with --data", config.data.display());
        // As a host, so that none is serving from the folder and nothing is left behind.
        let tasks = open_store(&config, Purpose::Host).await?.copy_to(target).await?;
        let key = if secret_key()?.is_some() {
            "the same".into()
        } else {
            format!("the contents of {} in", config.data.join("secret.key").display())
        };
        eprintln!(
            "Moved {tasks} tasks, and all else in the store. The folder is unchanged; do not serve from it again."
        );
        eprintln!("Start each host with --database-url, and with {key} AGENTYARD_SECRET_KEY.");
        Ok(())
    }
}
