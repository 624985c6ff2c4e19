//! One task with many chunks.

use std::time::Instant;

use anyhow::{Result, ensure};
use futures_util::future::try_join_all;
use http_body_util::BodyExt;
use serde_json::{Value, json};

use crate::client::{Client, Endpoint, message, steps};
use crate::exchange::Exchange;
use crate::figures::{ROUNDS, Row, ms_since};
use crate::servers::{Peer, Server, Site};

const CHUNKS: usize = 5_000;
const SUBSCRIBERS: usize = 100;
/// Time for them all to subscribe.
const HEAD_START_MS: u32 = 300;

fn script(sleep: u32, count: usize) -> Value {
    steps([json!({ "do": "sleep", "ms": sleep }), json!({ "do": "chunks", "count": count })])
}

fn every_chunk(method: &str, params: Value, count: usize) -> Exchange {
    Exchange::rpc(method, params).expecting("\"artifactUpdate\"", count).expecting("TASK_STATE_COMPLETED", 1)
}

/// In milliseconds, with the bytes that went to disk.
async fn stream(server: &Server, count: usize) -> Result<(f64, f64)> {
    let mut client = Client::open(&server.endpoint, false).await?;
    client.send(script(0, 1), true).await?;
    let exchange = every_chunk("SendStreamingMessage", json!({ "message": message(script(0, count)) }), count);
    let (written, started) = (server.bytes_written()?, Instant::now());
    client.run(&exchange).await?;
    Ok((ms_since(started), server.bytes_written()? - written))
}

pub async fn chunks() -> Result<Vec<Row>> {
    let (mut few, mut many, mut theirs) = (Vec::new(), Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        for (count, rounds) in [(CHUNKS, &mut few), (10 * CHUNKS, &mut many)] {
            let site = Site::new()?.agent("probe", "")?;
            rounds.push(stream(&site.start("probe")?, count).await?);
        }
        theirs.push(stream(&Peer::Rust.start(None)?, CHUNKS).await?);
    }
    let times = |rounds: &[(f64, f64)]| Vec::from_iter(rounds.iter().map(|round| round.0));
    let written = |rounds: &[(f64, f64)]| Vec::from_iter(rounds.iter().map(|round| round.1 / f64::from(1 << 20)));
    Ok(vec![
        Row::of("5,000 chunks, ms", times(&few)).beside(Peer::Rust.name(), times(&theirs)),
        Row::of("50,000 chunks, ms", times(&many)).beside("5,000", times(&few)),
        Row::of("50,000 chunks, MiB written", written(&many)).beside("5,000", written(&few)),
    ])
}

/// From the first chunk until all have ended, and how many were dropped on the way.
async fn fan_out(endpoint: &Endpoint) -> Result<(f64, f64)> {
    let clients = try_join_all((0..SUBSCRIBERS).map(|_| Client::open(endpoint, false))).await?;
    let task = Client::open(endpoint, false).await?.send(script(HEAD_START_MS, CHUNKS), false).await?;
    let (started, exchange) = (Instant::now(), every_chunk("SubscribeToTask", json!({ "id": task["id"] }), CHUNKS));
    let subscribe = async |mut client: Client| {
        let response = client.start(&exchange).await?;
        ensure!(ms_since(started) < HEAD_START_MS.into(), "a subscriber came too late");
        Ok(response.collect().await?)
    };
    let streams = try_join_all(clients.into_iter().map(subscribe)).await?;
    let time = ms_since(started) - f64::from(HEAD_START_MS);
    Ok((time, streams.into_iter().map(|stream| f64::from(u8::from(!exchange.is_right(&stream.to_bytes())))).sum()))
}

pub async fn subscribers() -> Result<Vec<Row>> {
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        let site = Site::new()?.agent("probe", "")?;
        let (time, dropped) = fan_out(&site.start("probe")?.endpoint).await?;
        ensure!(dropped == 0.0, "a subscriber missed events");
        ours.push(time);
        theirs.push(fan_out(&Peer::Rust.start(None)?.endpoint).await?);
    }
    let dropped = theirs.iter().map(|round| round.1).sum::<f64>() / ROUNDS as f64;
    let peer = format!("{}, which dropped {dropped:.0} of them", Peer::Rust.name());
    Ok(vec![Row::of("5,000 chunks to 100, ms", ours).beside(peer, theirs.iter().map(|round| round.0))])
}
