use std::io::IsTerminal;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::net::{TcpListener, TcpSocket};
use tokio::signal::unix::{SignalKind, signal};

use super::host::{Folders, Host};
use super::settings::{Settings, open_store};
use super::terminal::say;
use crate::catalog::{Layout, Loader};
use crate::ids::Tenant;
use crate::policy::{Config, PublicUrl};
use crate::server::{Certificate, Server, Signer, listen};
use crate::store::Purpose;
use crate::telemetry::{export_spans, flush_spans};

/// For handing this host's turns over, and for its last spans.
const PARTING: Duration = Duration::from_secs(1);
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
    serve(config, Layout::WithTenants, compiled).await
}

/// Runs until SIGTERM or Ctrl-C.
pub async fn serve(config: Config, layout: Layout, compiled: PathBuf) -> anyhow::Result<()> {
    let config = Arc::new(config);
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let descriptors = getrlimit(Resource::Nofile);
    // Where this is refused, the listener makes do with fewer connections.
    let _ = setrlimit(Resource::Nofile, Rlimit { current: descriptors.maximum, ..descriptors });

    let store = open_store(&config, Purpose::Host).await?;
    let socket = bind(&config.listen)
        .await
        .with_context(|| format!("cannot listen on {}; choose another address with --listen", config.listen))?;
    let address = socket.local_addr()?;
    let certificate =
        futures_util::future::OptionFuture::from(config.tls.clone().map(Certificate::start)).await.transpose()?;
    let (folders, _claim) = Folders::claim(&config.data, compiled, &store)?;
    let host = Host::assemble(config.clone(), store, folders, Some(address), None).await?;
    export_spans(host.direct.clone()).context("cannot export spans as the OTEL_* variables say")?;
    let (signer, catalog) =
        (Signer::start(config.cards.signing_keys.clone(), host.store.clone()).await?, &host.catalog);
    catalog
        .watch(&config.agents, layout, Loader::new(catalog.library.clone(), config.clone()))
        .with_context(|| format!("cannot read the agents' folder {}", config.agents.display()))?;
    catalog.follow_uploads().await?;
    let service = host.start_service();
    announce(&config, address, &host).await;
    let server = Server::new(config.clone(), address, host.store.clone(), catalog.clone(), service.clone(), signer);
    tokio::spawn(listen(socket, server, certificate));

    let mut stop = async || tokio::select! { _ = terminate.recv() => (), _ = interrupt.recv() => () };
    stop().await;
    tracing::info!(grace = %config.grace, "stopping once the running turns have ended");
    tokio::select! {
        // The last answers are on disk, and need a moment to leave.
        () = async { service.drain().await; tokio::time::sleep(Duration::from_millis(50)).await } => {}
        _ = tokio::time::timeout(config.grace.0, stop()) => tracing::warn!("stopped with turns still running; they will be resumed"),
    }
    // If this fails, the lease lapses by itself.
    let _ = tokio::time::timeout(PARTING, async {
        tokio::join!(host.store.give_up_lease(), tokio::task::spawn_blocking(flush_spans))
    })
    .await;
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

async fn announce(config: &Config, address: SocketAddr, Host { store, catalog, .. }: &Host) {
    if !address.ip().is_loopback() && config.public_url.is_none() {
        tracing::warn!("cards will name this machine's own address; if callers use another, set --public-url");
    }
    let scheme = if config.tls.is_some() { "https" } else { "http" };
    let own = format!("{scheme}://{address}");
    // A server's output is often collected with its log, which must hold no credential.
    let is_a_trial = address.ip().is_loopback() && config.public_url.is_none() && !catalog.tenants.is_guarded();
    let is_private = std::io::stdout().is_terminal() || is_a_trial;
    let link = if is_private { super::console::link(store, config, &own, &Tenant::OPERATOR).await.ok() } else { None };
    let link = link.unwrap_or_else(|| "`agentyard console` prints a link that signs you in".into());
    // Nobody may be reading.
    let _ = say(format!("agentyard is serving {} at {own}\nconsole: {link}", config.agents.display()));
}
