//! What one call costs an agent that makes many in a row.

use std::time::Instant;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::client::{Client, steps};
use crate::exchange::Exchange;
use crate::figures::{ROUNDS, Row, ms_since, quantile};
use crate::load::Load;
use crate::servers::{Server, Site};

const CALLS_PER_TASK: usize = 200;
const TASKS: usize = 15;

/// In microseconds. It includes the artifact in which the probe reports each call.
async fn time_of(step: Value, (field, expected): (&str, Value), probe: &Server) -> Result<f64> {
    let (mut client, mut times) = (Client::open(&probe.endpoint, false).await?, Vec::new());
    for _ in 0..TASKS {
        let (part, started) = (steps(vec![step.clone(); CALLS_PER_TASK]), Instant::now());
        let task = client.send(part, true).await?;
        times.push(ms_since(started) * 1000.0 / CALLS_PER_TASK as f64);
        let mut results = (0..CALLS_PER_TASK).map(|call| &task["artifacts"][call]["parts"][0]["data"]);
        ensure!(
            results.all(|result| result[field] == expected),
            "a call failed: {:.500}",
            task["artifacts"].to_string()
        );
    }
    Ok(quantile(times, 0.5))
}

pub async fn requests() -> Result<Vec<Row>> {
    let (upstream, mut gets, mut posts, mut native) = (Server::upstream()?, Vec::new(), Vec::new(), Vec::new());
    let grant = format!("[[http]]\nurl = \"{}/*\"\nmethods = [\"GET\", \"POST\"]", upstream.url());
    for _ in 0..ROUNDS {
        let site = Site::new()?.agent("probe", &grant)?;
        let probe = site.start("probe")?;
        for (method, times) in [("GET", &mut gets), ("POST", &mut posts)] {
            let step = json!({ "do": "fetch", "url": upstream.url() + "/now", "method": method });
            times.push(time_of(step, ("status", 200.into()), &probe).await?);
        }
        let load = Load::new(1, || Exchange::new("/now", &[], "").expecting("done", 1));
        native.push(load.round(&upstream.endpoint).await?.median * 1000.0);
    }
    Ok(vec![Row::of("GET, µs", gets).beside("hyper's client", native), Row::of("POST, after its fsync, µs", posts)])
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
            let step = json!({ "do": "call", "agent": peer });
            times.push(time_of(step, ("state", "TASK_STATE_COMPLETED".into()), &probe).await?);
        }
    }
    Ok(vec![Row::of("call on this host, µs", near).beside("on another, by loopback", far)])
}
