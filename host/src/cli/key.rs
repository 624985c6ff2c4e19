use super::settings::{Settings, by, open_store, scope};
use super::terminal::{say, say_json, say_table};
use crate::ids::{Name, Tenant};
use crate::policy::Span;
use crate::store::Purpose;
use crate::tenants::keys::{self, NewKey, Shown};
use crate::tenants::{Ability, roster};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    /// Whose keys these are [default: the operator's; for list, everyone's]
    #[arg(long, global = true)]
    tenant: Option<Tenant>,
    #[command(flatten)]
    settings: Settings,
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

pub async fn run(Args { action, tenant, settings }: Args) -> anyhow::Result<()> {
    match action {
        Action::Create { name, can, agents, scopes, expires } => {
            let (config, tenant) = (settings.load()?, tenant.unwrap_or_default());
            let store = open_store(&config, Purpose::Command).await?;
            let is_new = !tenant.is_operator() && !roster::list(&store, &config).await?.contains_key(&tenant);
            let made =
                keys::create(&store, &tenant, NewKey { name, can, agents, scopes, expires_in: expires }, &by()).await?;
            if is_new {
                eprintln!("{tenant} is a new tenant, with the default ceiling and quotas.");
            }
            Ok(say(made.key)?)
        }
        Action::List { json } => {
            let keys = keys::list(&settings.open_existing().await?, &scope(tenant)).await?;
            if json {
                return say_json(&keys);
            }
            let row = |Shown { id, tenant, name, can, agents, expires, .. }: Shown| {
                let can = can.iter().map(ToString::to_string).collect::<Vec<_>>().join(",");
                let agents = if agents.is_empty() {
                    "all".into()
                } else {
                    agents.iter().map(Name::as_str).collect::<Vec<_>>().join(",")
                };
                [
                    id,
                    tenant.to_string(),
                    name.to_string(),
                    can,
                    agents,
                    expires.map_or("never".into(), |time| time.to_string()),
                ]
            };
            Ok(say_table(["ID", "TENANT", "NAME", "CAN", "AGENTS", "EXPIRES"], keys.into_iter().map(row))?)
        }
        Action::Revoke { which } => {
            let count =
                keys::revoke(&settings.open_existing().await?, &tenant.unwrap_or_default(), &which, &by()).await?;
            eprintln!("Revoked {count} key{}.", if count == 1 { "" } else { "s" });
            Ok(())
        }
    }
}
