use std::io::{IsTerminal, Read};

use anyhow::{Context, ensure};
use serde_json::json;

use super::settings::{Settings, key_from, secret_key};
use super::terminal::{say_json, say_table};
use crate::ids::{Name, Tenant};
use crate::store::{Audit, AuditRecord, Secrets, Sqlite};

/// It has to fit in a header.
const MAX_SECRET: usize = 8 << 10;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    /// The tenant whose secrets these are [default: the operator]
    #[arg(long, global = true)]
    tenant: Option<Name>,
    #[command(flatten)]
    settings: Settings,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Set a secret to what stdin holds; a running host uses it within a second
    Set { name: Name },
    /// List the secrets' names
    List {
        #[arg(long)]
        json: bool,
    },
    /// Remove a secret
    Remove { name: Name },
    /// With the host stopped, encrypt everything under AGENTYARD_NEW_SECRET_KEY, or else under a new key file
    Rekey,
}

pub async fn run(Args { action, tenant, settings }: Args) -> anyhow::Result<()> {
    let tenant = Tenant(tenant);
    match action {
        Action::Set { name } => {
            let (value, store) = (read_value(&name)?, settings.open_store()?);
            store.set_secret(&tenant, &name, &value).await?;
            store.audit(AuditRecord::new("secret-set", &tenant, name.to_string())).await?;
        }
        Action::List { json } => {
            let names = settings.open_store()?.secret_names(&tenant).await?;
            if json {
                say_json(
                    &names
                        .iter()
                        .map(|(name, changed)| json!({ "name": name, "changed": changed }))
                        .collect::<Vec<_>>(),
                )?;
            } else {
                say_table(["NAME", "CHANGED"], names.into_iter().map(|(name, changed)| [name, changed.to_string()]))?;
            }
        }
        Action::Remove { name } => {
            let store = settings.open_store()?;
            ensure!(
                store.remove_secret(&tenant, &name).await?,
                "there is no secret {name}; `agentyard secret list` names them"
            );
            store.audit(AuditRecord::new("secret-removed", &tenant, name.to_string())).await?;
        }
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
            Sqlite::open_for_host(&settings.load()?.data, old)?.change_key(new).await?;
            eprintln!("Everything is now encrypted under the new key. {next_step}");
        }
    }
    Ok(())
}

fn read_value(name: &Name) -> anyhow::Result<String> {
    let mut value = String::new();
    if std::io::stdin().is_terminal() {
        value = rpassword::prompt_password(format!("Value of {name}: "))?;
    } else {
        std::io::stdin()
            .take(2 * MAX_SECRET as u64)
            .read_to_string(&mut value)
            .context("cannot read the value from stdin")?;
    }
    // `echo` and editors add these, and no header value starts or ends with a space.
    let value = value.trim_start_matches('\u{feff}').trim();
    ensure!(!value.is_empty(), "the value is empty; pipe it to stdin");
    ensure!(
        value.len() <= MAX_SECRET && !value.contains(char::is_control),
        "the value must be one line of at most {MAX_SECRET} bytes"
    );
    Ok(value.into())
}
