//! A closed loop: each connection sends its next request when the last is answered and checked.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use bytes::Bytes;
use futures_util::future::try_join_all;
use http::{Request, header};
use http_body_util::{BodyExt, Full};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;

use crate::servers::Server;
use crate::work::Case;

pub struct Figures {
    pub rate: f64,
    pub p99: Duration,
}

pub async fn run(server: &Server, case: &'static Case, length: Duration) -> Result<Figures> {
    let started = Instant::now();
    let spawn = |_| tokio::spawn(connection(server.address.clone(), server.base.clone(), case, started + length));
    let connections = try_join_all((0..case.connections).map(spawn)).await?;
    let mut latencies = connections.into_iter().collect::<Result<Vec<_>>>()?.concat();
    let rate = latencies.len() as f64 / started.elapsed().as_secs_f64();
    latencies.sort_unstable();
    Ok(Figures { rate, p99: latencies[latencies.len() * 99 / 100] })
}

async fn connection(address: String, base: String, case: &Case, until: Instant) -> Result<Vec<Duration>> {
    let stream = TcpStream::connect(&address).await?;
    stream.set_nodelay(true)?;
    let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
    tokio::spawn(connection);
    let mut latencies = Vec::new();
    while latencies.is_empty() || Instant::now() < until {
        let mut exchange = case.exchange();
        let request = Request::post(format!("{base}{}", exchange.path))
            .header(header::HOST, &address)
            .header(header::CONTENT_TYPE, "application/json")
            .header("a2a-version", "1.0")
            .body(Full::new(Bytes::from(std::mem::take(&mut exchange.body))))?;
        sender.ready().await?;
        let sent = Instant::now();
        let answer = sender.send_request(request).await?.collect().await?.to_bytes();
        latencies.push(sent.elapsed());
        let answer = str::from_utf8(&answer)?;
        ensure!(case.is_right(&exchange, answer), "a wrong answer from {address}: {answer:.500}");
    }
    Ok(latencies)
}
