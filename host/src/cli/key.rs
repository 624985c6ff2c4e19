use anyhow::Context;

use super::source::SourceArgs;
use super::terminal::{cell, items, say, say_json, say_table};
use crate::ids::{Name, Tenant};
use crate::policy::Span;
use crate::tenants::Ability;
use crate::tenants::keys::NewKey;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    /// Whose keys these are [default: the operator's; for list, everyone's]
    #[arg(long, global = true)]
    tenant: Option<Tenant>,
    #[command(flatten)]
    source: SourceArgs,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Make a key and print it; it cannot be shown again
    Create {
        /// The caller that it stands for; a new key with the same name keeps the old one's tasks
        #[arg(long)]
        name: Name,
        /// What it may do [default: call]
        #[arg(long, value_delimiter = ',', ignore_case = true)]
        can: Vec<Ability>,
        /// Limit it to these agents
        #[arg(long = "agent", alias = "agents", value_delimiter = ',', value_name = "NAME")]
        agents: Vec<Name>,
        /// Scopes that agents are told the caller has
        #[arg(long = "scope", alias = "scopes", value_delimiter = ',', value_name = "SCOPE")]
        scopes: Vec<String>,
        /// How long it lasts, such as 90d [default: until revoked]
        #[arg(long, value_name = "TIME", value_parser = |text: &str| Span::try_from(toml::Value::from(text)))]
        expires: Option<Span>,
    },
    /// List keys
    List {
        /// Print them as JSON
        #[arg(long)]
        json: bool,
    },
    /// Revoke a key; a running host refuses it within a second, and ends its streams
    Revoke {
        /// Its id, or a name to revoke all keys of
        which: String,
    },
}

pub async fn run(Args { action, tenant, source }: Args) -> anyhow::Result<()> {
    match action {
        Action::Create { name, can, agents, scopes, expires } => {
            let new = NewKey { name, can, agents, scopes, expires_in: expires };
            Ok(say(cell(&source.open_or_create().await?.create_key(tenant, new).await?["key"]))?)
        }
        Action::List { json } => {
            let keys = source.open().await?.keys(tenant).await?;
            if json {
                return say_json(&keys);
            }
            let columns =
                [("id", ""), ("tenant", ""), ("name", ""), ("can", ""), ("agents", "all"), ("expires", "never")];
            let row = |key: &serde_json::Value| {
                columns.map(|(column, unset)| {
                    Some(cell(&key[column])).filter(|text| !text.is_empty()).unwrap_or(unset.into())
                })
            };
            Ok(say_table(["ID", "TENANT", "NAME", "CAN", "AGENTS", "EXPIRES"], items(&keys).iter().map(row))?)
        }
        Action::Revoke { which } => {
            let advice = if tenant.is_none() {
                "nothing was revoked (a tenant's key needs --tenant)"
            } else {
                "nothing was revoked"
            };
            source.open().await?.revoke_key(tenant, &which).await.context(advice)
        }
    }
}
