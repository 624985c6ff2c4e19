//! Sends to an echo agent, as fast as they are answered.

use std::time::Instant;

use anyhow::Result;

use crate::client::Client;
use crate::exchange::{Binding, Content, Payload};
use crate::figures::{ROUNDS, Row, ms_since};
use crate::load::{Figures, Load};
use crate::postgres::Postgres;
use crate::servers::{Peer, Server, Site};

pub struct Echo {
    pub agent: &'static str,
    pub peer: Peer,
    pub binding: Binding,
    pub payload: Payload,
    pub connections: usize,
    pub on_postgres: bool,
}

impl Echo {
    pub const SMALL: Self = Self {
        agent: "echo",
        peer: Peer::Rust,
        binding: Binding::JsonRpc,
        payload: Payload::Text(100),
        connections: 64,
        on_postgres: false,
    };

    /// Each round has a fresh server, so that neither side carries the other's background work.
    pub async fn run(self) -> Result<Vec<Row>> {
        let (peer_binding, peer) = match self.binding {
            Binding::OldDialect | Binding::Mcp => (Binding::JsonRpc, format!("{}, by 1.0", self.peer.name())),
            own => (own, self.peer.name().into()),
        };
        let load = |binding| Load::echo(self.connections, binding, self.payload);
        let database = || self.on_postgres.then(|| Postgres::shared().new_database());
        let (mut ours, mut theirs) = (Vec::new(), Vec::new());
        for _ in 0..ROUNDS {
            let mut site = Site::new()?.agent(self.agent, "")?;
            if let Some(url) = database() {
                site = site.env("AGENTYARD_DATABASE_URL", &url).env("AGENTYARD_SECRET_KEY", &"5e".repeat(32));
            }
            ours.push(load(self.binding).round(&site.start(self.agent)?.endpoint).await?);
            drop(site);
            theirs.push(load(peer_binding).round(&self.peer.start(database().as_deref())?.endpoint).await?);
        }
        let row = |measure, of: fn(&Figures) -> f64| {
            Row::of(measure, ours.iter().map(of)).beside(&peer, theirs.iter().map(of))
        };
        Ok(vec![row("requests/s", |round| round.rate), row("p99, ms", |round| round.p99)])
    }
}

/// The Rust SDK refuses a request of this size.
pub async fn largest_file() -> Result<Vec<Row>> {
    const MIB: usize = 20;
    let (content, mut times, mut peaks) = (Content::new(Payload::File(MIB << 20)), Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        let site = Site::new()?.agent("echo", "")?;
        let server = site.start("echo")?;
        let mut client = Client::open(&server.endpoint, false).await?;
        client.run(&Content::new(Payload::File(100)).echo(Binding::JsonRpc)).await?;
        let (before, exchange, started) = (server.peak_memory()?, content.echo(Binding::JsonRpc), Instant::now());
        client.run(&exchange).await?;
        times.push(ms_since(started));
        peaks.push(server.peak_memory()? - before);
    }
    Ok(vec![
        Row::of("one send, ms", times),
        Row::of("peak memory, MiB", peaks).beside("the file", [MIB as f64; ROUNDS]),
    ])
}

pub async fn exporting_spans() -> Result<Vec<Row>> {
    let (collector, mut rates) = (Server::upstream()?, [Vec::new(), Vec::new()]);
    for _ in 0..ROUNDS {
        for (url, rates) in [collector.url(), String::new()].iter().zip(&mut rates) {
            let site = Site::new()?.agent("echo", "")?.env("OTEL_EXPORTER_OTLP_ENDPOINT", url);
            rates.push(Load::small_echo(64).round(&site.start("echo")?.endpoint).await?.rate);
        }
    }
    let [with, without] = rates;
    Ok(vec![Row::of("requests/s, every span exported", with).beside("no collector", without)])
}
