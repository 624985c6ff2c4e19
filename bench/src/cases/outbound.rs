//! What one call costs an agent that makes many in a row.

use std::time::Instant;

use anyhow::Result;
use serde_json::{Value, json};

use crate::client::{Client, Endpoint, message, steps};
use crate::exchange::Exchange;
use crate::figures::{ROUNDS, Row, ms_since, quantile};
use crate::load::Load;
use crate::servers::{Server, Site};

const CALLS_PER_TASK: usize = 200;
const TASKS: usize = 15;

/// In microseconds. A right answer has `expected` once for each call.
async fn time_of(part: Value, expected: &'static str, agent: &Endpoint) -> Result<f64> {
    let (mut client, mut times) = (Client::open(agent, false).await?, Vec::new());
    for _ in 0..TASKS {
        let send = Exchange::rpc("SendMessage", json!({ "message": message(part.clone()) }));
        let started = Instant::now();
        client.run(&send.expecting(expected, CALLS_PER_TASK)).await?;
        times.push(ms_since(started) * 1000.0 / CALLS_PER_TASK as f64);
    }
    Ok(quantile(times, 0.5))
}

pub async fn requests() -> Result<Vec<Row>> {
    let (upstream, mut rounds) = (Server::upstream()?, Vec::new());
    let grant = format!("[[http]]\nurl = \"{}/*\"\nmethods = [\"GET\", \"POST\"]", upstream.url());
    let (url, ok) = (upstream.url() + "/now", "\"status\":200");
    let by_import = |method| {
        let each = vec![json!({ "use": "http", "url": url, "method": method }); CALLS_PER_TASK];
        json!({ "data": { "use": "all", "each": each } })
    };
    let by_wasi = steps(vec![json!({ "do": "fetch", "url": url }); CALLS_PER_TASK]);
    let native = Load::new(1, || Exchange::new("/now", &[], "").expecting("done", 1));
    for _ in 0..ROUNDS {
        let site = Site::new()?.agent("probe", &grant)?.agent("toolbox", &grant)?;
        let server = site.start("toolbox")?;
        rounds.push([
            time_of(by_import("GET"), ok, &server.endpoint).await?,
            time_of(by_wasi.clone(), ok, &server.endpoint.of("probe")).await?,
            time_of(by_import("POST"), ok, &server.endpoint).await?,
            native.round(&upstream.endpoint).await?.median * 1000.0,
        ]);
    }
    let column = |index: usize| rounds.iter().map(move |round| round[index]);
    Ok(vec![
        Row::of("GET by the `http` import, µs", column(0)).beside("hyper's client", column(3)),
        Row::of("GET by `wasi:http`, with an artifact for each, µs", column(1)).beside("hyper's client", column(3)),
        Row::of("POST, after its fsync, µs", column(2)),
    ])
}

pub async fn peers() -> Result<Vec<Row>> {
    let (mut near, mut far) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        let other_site = Site::new()?.agent("probe", "public = true")?;
        let other = other_site.start("probe")?;
        let grant = format!("[[peers]]\nagent = \"echo\"\n[[peers]]\nname = \"far\"\nurl = \"{}\"", other.url());
        let site = Site::new()?.agent("probe", &grant)?;
        std::fs::copy(site.path("agents/probe.wasm"), site.path("agents/echo.wasm"))?;
        let probe = site.start("probe")?;
        for (peer, times) in [("echo", &mut near), ("far", &mut far)] {
            let calls = steps(vec![json!({ "do": "call", "agent": peer }); CALLS_PER_TASK]);
            times.push(time_of(calls, "{\"state\":\"TASK_STATE_COMPLETED\"}", &probe.endpoint).await?);
        }
    }
    Ok(vec![Row::of("call on this host, µs", near).beside("on another, by loopback", far)])
}
