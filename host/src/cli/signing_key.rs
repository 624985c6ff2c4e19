use anyhow::ensure;

use super::settings::{Settings, by};
use crate::ids::Tenant;
use crate::server::new_signing_key;
use crate::store::AuditRecord;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    settings: Settings,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Sign with a new key from now on; a running host follows within a second
    Rotate {
        /// How many earlier keys stay published, so that cached cards still verify; 0 after a leak
        #[arg(long, default_value_t = 1)]
        keep: u32,
    },
}

pub async fn run(Args { action: Action::Rotate { keep }, settings }: Args) -> anyhow::Result<()> {
    ensure!(
        settings.load()?.cards.signing_keys.is_empty(),
        "the keys come from `signing_keys` under [cards]; put a new one first in that list"
    );
    let store = settings.open_store().await?;
    store.add_signing_key(&new_signing_key(), keep).await?;
    Ok(store
        .audit(AuditRecord::new("signing-key-rotated", &by(), &Tenant::OPERATOR, format!("kept up to {keep} earlier")))
        .await?)
}
