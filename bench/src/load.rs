//! A closed loop: each connection sends its next request when the last is answered and checked.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use futures_util::future::try_join_all;

use crate::client::{Client, Endpoint};
use crate::exchange::{Binding, Content, Exchange, Payload};
use crate::figures::{ms_since, quantile};

const WARM_UP: Duration = Duration::from_millis(500);
const ROUND: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub struct Load {
    pub connections: usize,
    pub http2: bool,
    pub next: Arc<dyn Fn() -> Exchange + Send + Sync>,
}

pub struct Figures {
    pub count: usize,
    pub rate: f64,
    /// In milliseconds.
    pub median: f64,
    pub p99: f64,
}

impl Load {
    pub fn new(connections: usize, next: impl Fn() -> Exchange + Send + Sync + 'static) -> Self {
        Self { connections, http2: false, next: Arc::new(next) }
    }

    pub fn echo(connections: usize, binding: Binding, payload: Payload) -> Self {
        let content = Content::new(payload);
        Self { http2: binding == Binding::Grpc, ..Self::new(connections, move || content.echo(binding)) }
    }

    pub fn small_echo(connections: usize) -> Self {
        Self::echo(connections, Binding::JsonRpc, Payload::Text(100))
    }

    pub async fn round(&self, endpoint: &Endpoint) -> Result<Figures> {
        self.run(endpoint, WARM_UP).await?;
        self.run(endpoint, ROUND).await
    }

    pub async fn run(&self, endpoint: &Endpoint, length: Duration) -> Result<Figures> {
        let started = Instant::now();
        let spawn = |_| tokio::spawn(self.clone().connection(endpoint.clone(), started + length));
        let connections = try_join_all((0..self.connections).map(spawn)).await?;
        let latencies = connections.into_iter().collect::<Result<Vec<_>>>()?.concat();
        let (count, rate) = (latencies.len(), latencies.len() as f64 / started.elapsed().as_secs_f64());
        let [median, p99] = [0.5, 0.99].map(|share| quantile(latencies.iter().copied(), share));
        Ok(Figures { count, rate, median, p99 })
    }

    async fn connection(self, endpoint: Endpoint, until: Instant) -> Result<Vec<f64>> {
        let (mut client, mut latencies) = (Client::open(&endpoint, self.http2).await?, Vec::new());
        while latencies.is_empty() || Instant::now() < until {
            let (exchange, sent) = ((self.next)(), Instant::now());
            client.run(&exchange).await?;
            latencies.push(ms_since(sent));
        }
        Ok(latencies)
    }
}
