use super::settings::Settings;
use super::terminal::say;
use crate::ids::Tenant;
use crate::policy::{Config, PublicUrl};
use crate::store::Store;
use crate::tenants::{keys, roster};

#[derive(clap::Args)]
#[command(after_help = "The link works once, within 30 minutes, and signs in for 12 hours.")]
pub struct Args {
    /// Where the host is reached [default: its public URL, or else where it listens]
    #[arg(long, env = "AGENTYARD_PUBLIC_URL")]
    url: Option<PublicUrl>,
    /// Where it listens
    #[arg(long, env = "AGENTYARD_LISTEN", value_name = "HOST:PORT")]
    listen: Option<String>,
    /// Sign in as this tenant's admin [default: the operator]
    #[arg(long)]
    tenant: Option<Tenant>,
    #[command(flatten)]
    settings: Settings,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let (mut config, store, tenant) =
        (args.settings.load()?, args.settings.open_existing().await?, args.tenant.unwrap_or_default());
    config.public_url = args.url.or(config.public_url);
    if !tenant.is_operator() {
        roster::find(&store, &config, &tenant).await?;
    }
    let own = format!(
        "{}://{}",
        if config.tls.is_some() { "https" } else { "http" },
        args.listen.as_ref().unwrap_or(&config.listen)
    );
    Ok(say(link(&store, &config, &own, &tenant).await?)?)
}

/// The code is in the fragment, which a browser sends to no server and no log.
pub async fn link(store: &Store, config: &Config, own_url: &str, tenant: &Tenant) -> anyhow::Result<String> {
    let base = config.public_url.as_ref().map_or(own_url, |public| public.0.as_str()).trim_end_matches('/');
    Ok(format!("{base}/console/#code={}", keys::new_code(store, tenant).await?))
}
