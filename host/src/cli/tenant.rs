use std::io::Write;
use std::path::PathBuf;

use anyhow::Context;
use http::Method;
use http_body_util::BodyExt;
use serde_json::Value;

use super::admin_api::{AdminApi, segment};
use super::settings::{Settings, by};
use super::terminal::{say_json, say_table};
use crate::ids::{Name, Tenant};
use crate::policy::Size;
use crate::store::Scope;
use crate::tenants::roster;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    settings: Settings,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List tenants, with what they have used
    List {
        /// Print them as JSON
        #[arg(long)]
        json: bool,
    },
    /// Create a tenant, or replace its ceiling and quotas
    Set {
        name: Name,
        /// A TOML file with the keys of [tenants.NAME] [default: the default ceiling and quotas]
        file: Option<PathBuf>,
    },
    /// Refuse a tenant's calls and keys, and stop its running turns
    Suspend { name: Name },
    /// End a suspension
    Resume { name: Name },
    /// Print all that a running host has stored for a tenant or a caller, one JSON object a line
    Export(Subject),
    /// Erase a caller, or a suspended tenant, from a running host; this cannot be undone
    Erase(Subject),
}

#[derive(clap::Args)]
struct Subject {
    /// The tenant; - is the operator's own
    name: Tenant,
    /// Only this caller, such as key:alice
    #[arg(long)]
    caller: Option<String>,
    #[command(flatten)]
    api: AdminApi,
}

pub async fn run(Args { action, settings }: Args) -> anyhow::Result<()> {
    let suspend = async |name, suspended| {
        anyhow::Ok(
            roster::suspend(&settings.open_store().await?, &settings.load()?, &Tenant(Some(name)), suspended, &by())
                .await?,
        )
    };
    match action {
        Action::List { json } => {
            let shown: Vec<_> = roster::show(&settings.open_store().await?, &settings.load()?, &Scope::Everything)
                .await?
                .into_values()
                .collect();
            if json {
                return say_json(&shown);
            }
            let row = |tenant: &Value| {
                let (text, used) = (|key: &str| tenant[key].as_str().unwrap_or_default().to_owned(), &tenant["used"]);
                let (state, stored) = (
                    if tenant["suspended"] == true { "suspended" } else { "active" },
                    used["storage"].as_u64().unwrap_or(0),
                );
                [
                    text("name"),
                    state.into(),
                    text("source"),
                    Size(stored as usize).to_string(),
                    used["fuelThisMonth"].to_string(),
                    used["tokensThisMonth"].to_string(),
                ]
            };
            Ok(say_table(
                ["NAME", "STATE", "SETTINGS", "STORED", "FUEL THIS MONTH", "TOKENS THIS MONTH"],
                shown.iter().map(row),
            )?)
        }
        Action::Set { name, file } => {
            let read = |file: PathBuf| {
                std::fs::read_to_string(&file).with_context(|| format!("cannot read {}", file.display()))
            };
            let text = file.map(read).transpose()?.unwrap_or_default();
            Ok(roster::set(&settings.open_store().await?, &settings.load()?, &Tenant(Some(name)), text, &by()).await?)
        }
        Action::Suspend { name } => suspend(name, true).await,
        Action::Resume { name } => suspend(name, false).await,
        Action::Export(Subject { name, caller, api }) => {
            let query = caller.map(|caller| format!("?caller={}", segment(&caller))).unwrap_or_default();
            let mut body = api.send(Method::GET, &format!("tenants/{name}/export{query}"), None).await?;
            while let Some(frame) = body.frame().await {
                std::io::stdout()
                    .write_all(&frame.context("the export is not whole")?.into_data().unwrap_or_default())?;
            }
            Ok(())
        }
        Action::Erase(Subject { name, caller, api }) => {
            let part = caller.map(|caller| format!("/callers/{}", segment(&caller))).unwrap_or_default();
            eprintln!(
                "Erased, with {} tasks.",
                api.ask(Method::DELETE, &format!("tenants/{name}{part}"), None).await?["tasks"]
            );
            Ok(())
        }
    }
}
