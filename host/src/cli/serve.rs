use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::net::{TcpListener, TcpSocket};
use tokio::signal::unix::{SignalKind, signal};

use super::settings::{Settings, secret_key};
use crate::catalog::{Catalog, Library, Loader};
use crate::egress::{Egress, client_tls};
use crate::policy::{Config, PublicUrl};
use crate::sandbox::Sandbox;
use crate::server::{Certificate, Server, Signer, listen};
use crate::store::{Sqlite, Store};
use crate::tasks::Service;

/// How long running turns get after SIGTERM. Docker kills after ten seconds.
const GRACE: Duration = Duration::from_secs(8);
const BACKLOG: u32 = 4096;

#[derive(clap::Args)]
pub struct Args {
    /// The folder of .wasm files and their grants [default: agents]
    #[arg(env = "AGENTYARD_AGENTS", value_name = "DIR")]
    agents: Option<PathBuf>,
    /// The address to listen on [default: 127.0.0.1:8080]
    #[arg(long, env = "AGENTYARD_LISTEN", value_name = "HOST:PORT")]
    listen: Option<String>,
    /// The URL by which callers reach this host, for the cards
    #[arg(long, env = "AGENTYARD_PUBLIC_URL", value_name = "URL")]
    public_url: Option<PublicUrl>,
    #[command(flatten)]
    settings: Settings,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let mut config = args.settings.load()?;
    config.agents = args.agents.unwrap_or(config.agents);
    config.listen = args.listen.unwrap_or(config.listen);
    config.public_url = args.public_url.or(config.public_url);
    if config.agents == Config::default().agents {
        // A folder that was named and is missing is more likely a slip.
        std::fs::create_dir_all(&config.agents).context("cannot make the folder `agents`")?;
    }
    let compiled = config.data.join("compiled");
    serve(config, compiled).await
}

/// Runs until SIGTERM or Ctrl-C.
pub async fn serve(config: Config, compiled: PathBuf) -> anyhow::Result<()> {
    let config = Arc::new(config);
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let descriptors = getrlimit(Resource::Nofile);
    // Where this is refused, the listener makes do with fewer connections.
    let _ = setrlimit(Resource::Nofile, Rlimit { current: descriptors.maximum, ..descriptors });

    let store: Arc<dyn Store> = Arc::new(Sqlite::open_for_host(&config.data, secret_key()?)?);
    let socket = bind(&config.listen)
        .await
        .with_context(|| format!("cannot listen on {}; choose another address with --listen", config.listen))?;
    let address = socket.local_addr()?;
    let certificate =
        futures_util::future::OptionFuture::from(config.tls.clone().map(Certificate::start)).await.transpose()?;
    let signer = Signer::start(config.cards.signing_keys.clone(), store.clone()).await?;

    let egress = Egress::new(client_tls(&config.egress.ca)?, Some(address), None);
    let library = Library::new(Sandbox::new(compiled, config.data.join("scratch"), &config.limits)?, store.clone());
    let catalog = Catalog::new(library.clone(), egress.clone());
    let loader = Loader::new(library, config.limits.component, &config.data);
    catalog
        .watch(&config.agents, loader)
        .with_context(|| format!("cannot read the agents' folder {}", config.agents.display()))?;
    let service = Service::start(store, catalog.clone(), egress, config.clone()).await?;

    announce(&config, address);
    tokio::spawn(listen(socket, Server::new(config, address, catalog, service.clone(), signer), certificate));
    let mut stop = async || tokio::select! { _ = terminate.recv() => (), _ = interrupt.recv() => () };
    stop().await;
    tracing::info!("stopping once the running turns have ended");
    tokio::select! {
        // The last answers are on disk, and need a moment to leave.
        () = async { service.drain().await; tokio::time::sleep(Duration::from_millis(50)).await } => {}
        _ = tokio::time::timeout(GRACE, stop()) => tracing::warn!("stopped with turns still running"),
    }
    Ok(())
}

async fn bind(address: &str) -> anyhow::Result<TcpListener> {
    let address =
        tokio::net::lookup_host(address).await?.min_by_key(SocketAddr::is_ipv6).context("it resolves to nothing")?;
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    Ok(socket.listen(BACKLOG)?)
}

fn announce(config: &Config, address: SocketAddr) {
    if !address.ip().is_loopback() && config.public_url.is_none() {
        tracing::warn!("cards will name this machine's own address; if callers use another, set --public-url");
    }
    let scheme = if config.tls.is_some() { "https" } else { "http" };
    // Nobody may be reading.
    let _ = super::terminal::say(format!("agentyard is serving {} at {scheme}://{address}", config.agents.display()));
}
