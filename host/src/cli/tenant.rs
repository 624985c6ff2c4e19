use std::io::Write;
use std::path::PathBuf;

use anyhow::Context;
use http::Method;
use http_body_util::BodyExt;
use serde_json::Value;

use super::admin_api::segment;
use super::source::SourceArgs;
use super::terminal::{cell, items, say_json, say_table};
use crate::ids::{Name, Tenant};
use crate::policy::Size;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    source: SourceArgs,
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
        /// A TOML file with the keys of [tenants.NAME] [default: for a new tenant, the default ceiling and quotas]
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
}

pub async fn run(Args { action, source }: Args) -> anyhow::Result<()> {
    match action {
        Action::List { json } => {
            let tenants = source.open().await?.tenants().await?;
            if json {
                return say_json(&tenants);
            }
            let row = |tenant: &Value| {
                let (state, used) = (if tenant["suspended"] == true { "suspended" } else { "active" }, &tenant["used"]);
                let stored = Size(used["storage"].as_u64().unwrap_or(0) as usize).to_string();
                [
                    cell(&tenant["name"]),
                    state.into(),
                    cell(&tenant["source"]),
                    stored,
                    cell(&used["fuelThisMonth"]),
                    cell(&used["tokensThisMonth"]),
                ]
            };
            Ok(say_table(
                ["NAME", "STATE", "SETTINGS", "STORED", "FUEL THIS MONTH", "TOKENS THIS MONTH"],
                items(&tenants).iter().map(row),
            )?)
        }
        Action::Set { name, file: None } => {
            let source = source.open_or_create().await?;
            let exists = items(&source.tenants().await?).iter().any(|known| known["name"] == name.as_str());
            anyhow::ensure!(!exists, "{name} exists; to replace its settings, give a file");
            source.set_tenant(Tenant(Some(name)), String::new()).await
        }
        Action::Set { name, file: Some(file) } => {
            let text = std::fs::read_to_string(&file)
                .with_context(|| format!("cannot read {} as UTF-8 text", file.display()))?;
            let is_empty = text.trim_start_matches('\u{feff}').trim().is_empty();
            anyhow::ensure!(
                !is_empty,
                "{} is empty; to go back to the defaults, write a comment in it",
                file.display()
            );
            source
                .open_or_create()
                .await?
                .set_tenant(Tenant(Some(name)), text)
                .await
                .with_context(|| format!("cannot apply {}", file.display()))
        }
        Action::Suspend { name } => source.open().await?.suspend(Tenant(Some(name)), true).await,
        Action::Resume { name } => source.open().await?.suspend(Tenant(Some(name)), false).await,
        Action::Export(Subject { name, caller }) => {
            let query = caller.map(|caller| format!("?caller={}", segment(&caller))).unwrap_or_default();
            let mut body = source.api.send(Method::GET, &format!("tenants/{name}/export{query}"), None).await?;
            while let Some(frame) = body.frame().await {
                std::io::stdout()
                    .write_all(&frame.context("the export is not whole")?.into_data().unwrap_or_default())?;
            }
            Ok(())
        }
        Action::Erase(Subject { name, caller }) => {
            let part = caller.map(|caller| format!("/callers/{}", segment(&caller))).unwrap_or_default();
            eprintln!(
                "Erased. Tasks removed: {}.",
                source.api.ask(Method::DELETE, &format!("tenants/{name}{part}"), None).await?["tasks"]
            );
            Ok(())
        }
    }
}
