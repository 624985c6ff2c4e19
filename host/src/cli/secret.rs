use std::io::{IsTerminal, Read};

use anyhow::{Context, ensure};

use super::settings::{by, key_from, open_store, secret_key};
use super::source::SourceArgs;
use super::terminal::{cell, items, say_json, say_table};
use crate::ids::{Name, Tenant};
use crate::store::Purpose;

/// More than a secret may be, so that the store can say so.
const MAX_READ: u64 = 64 << 10;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    /// The tenant whose secrets these are [default: the operator, or the key's own]
    #[arg(long, global = true)]
    tenant: Option<Tenant>,
    #[command(flatten)]
    source: SourceArgs,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Set a secret to what stdin holds; a running host uses it within a second
    Set { name: Name },
    /// List the secrets' names
    List {
        /// Print them as JSON
        #[arg(long)]
        json: bool,
    },
    /// Remove a secret
    Remove { name: Name },
    /// With the host stopped, encrypt everything under AGENTYARD_NEW_SECRET_KEY, or else under a new key file
    Rekey,
}

pub async fn run(Args { action, tenant, source }: Args) -> anyhow::Result<()> {
    match action {
        Action::Set { name } => {
            let value = read_value(&name)?;
            source.open_or_create().await?.set_secret(tenant, &name, value).await?;
        }
        Action::List { json } => {
            let names = source.open().await?.secrets(tenant).await?;
            if json {
                return say_json(&names);
            }
            say_table(
                ["NAME", "CHANGED"],
                items(&names).iter().map(|secret| ["name", "changed"].map(|key| cell(&secret[key]))),
            )?;
        }
        Action::Remove { name } => source.open().await?.remove_secret(tenant, &name).await?,
        Action::Rekey => {
            let (old, new) = (secret_key()?, key_from("AGENTYARD_NEW_SECRET_KEY")?);
            // Otherwise the key would quietly move from the operator's vault into the data folder.
            ensure!(
                old.is_none() || new.is_some(),
                "the key comes from AGENTYARD_SECRET_KEY, so give its successor in AGENTYARD_NEW_SECRET_KEY"
            );
            let next_step = if new.is_some() {
                "Start the host with the new key in AGENTYARD_SECRET_KEY."
            } else {
                "Back up the new secret.key."
            };
            open_store(&source.settings.load()?, Purpose::Host).await?.change_key(new, &by()).await?;
            eprintln!("Everything is now encrypted under the new key. {next_step}");
        }
    }
    Ok(())
}

fn read_value(name: &Name) -> anyhow::Result<String> {
    if std::io::stdin().is_terminal() {
        return Ok(rpassword::prompt_password(format!("Value of {name}: "))?);
    }
    std::io::read_to_string(std::io::stdin().take(MAX_READ)).context("cannot read the value from stdin")
}
