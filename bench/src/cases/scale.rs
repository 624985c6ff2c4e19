//! Many agents, many stored tasks, and a long run.

use std::fs;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rand::seq::IndexedRandom;
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::client::{Client, Endpoint};
use crate::exchange::{Binding, Content, Exchange, Payload};
use crate::figures::{ROUNDS, Row, ms_since};
use crate::load::Load;
use crate::servers::Site;

const AGENTS: usize = 10_000;
const BUSY_AGENTS: usize = 1_000;
const STORED: usize = 1_000_000;
const SOAK_MINUTES: usize = 10;

/// In milliseconds.
async fn one_echo(endpoint: &Endpoint) -> Result<f64> {
    let started = Instant::now();
    Client::open(endpoint, false).await?.send(json!({ "text": "hello" }), true).await?;
    Ok(ms_since(started))
}

/// Each is `echo` with a custom section of its own, so it has its own digest, file and mapping. That section does not
/// change the machine code, which is copied to spare ten minutes of compiling.
async fn fill_with_agents(site: &Site) -> Result<()> {
    one_echo(&site.start("echo")?.endpoint).await?;
    let (wasm, folder) = (fs::read(site.path("agents/echo.wasm"))?, site.path(".agentyard/compiled"));
    let digest = hex::encode(Sha256::digest(&wasm));
    let mut names = fs::read_dir(&folder)?.filter_map(|entry| entry.ok()?.file_name().into_string().ok());
    let compiled = names.find(|name| name.starts_with(&digest)).context("echo was not compiled")?;
    for number in 0..AGENTS {
        let own = [&wasm[..], &[0, 6, 5], format!("{number:05}").as_bytes()].concat();
        fs::copy(folder.join(&compiled), folder.join(compiled.replace(&digest, &hex::encode(Sha256::digest(&own)))))?;
        fs::write(site.path(&format!("agents/echo-{number}.wasm")), own)?;
    }
    rustix::fs::sync();
    Ok(())
}

async fn until_all_serve(endpoint: &Endpoint) -> Result<()> {
    let mut client = Client::open(endpoint, false).await?;
    for number in 0..AGENTS {
        client
            .run(
                &Exchange::new(format!("/agents/echo-{number}/tasks"), &[("a2a-version", "1.0")], "")
                    .expecting("totalSize", 1),
            )
            .await?;
    }
    Ok(())
}

pub async fn agents() -> Result<Vec<Row>> {
    let site = Site::uncompiled()?.agent("echo", "")?;
    fill_with_agents(&site).await?;
    let site = site.agent("echo-py", "")?;
    let first_run = site.start("echo-py")?;
    until_all_serve(&first_run.endpoint).await?;
    one_echo(&first_run.endpoint).await?;
    drop(first_run);

    let content = Content::new(Payload::Text(100));
    let any_busy = || format!("/agents/echo-{}", rand::random_range(0..BUSY_AGENTS));
    let spread = Load::new(64, move || content.echo(Binding::JsonRpc).at(any_busy()));
    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        let started = Instant::now();
        // The last in the order of names.
        let server = site.start(&format!("echo-{}", AGENTS - 1))?;
        let first_reply = one_echo(&server.endpoint).await.map(|_| ms_since(started))?;
        until_all_serve(&server.endpoint).await?;
        let idle = server.memory()?;
        let cold = one_echo(&server.endpoint.of(&format!("echo-{}", AGENTS / 2))).await?;
        let cold_python = one_echo(&server.endpoint.of("echo-py")).await?;
        let (many, one) = (spread.round(&server.endpoint).await?, Load::small_echo(64).round(&server.endpoint).await?);
        rounds.push([first_reply, idle, cold, cold_python, many.rate, one.rate]);
    }
    let column = |index: usize| rounds.iter().map(move |round| round[index]);
    Ok(vec![
        Row::of("10,000 agents: restart to first reply, ms", column(0)),
        Row::of("idle, MiB", column(1)),
        Row::of("send to one that is not loaded, ms", column(2)),
        Row::of("the same in Python, ms", column(3)),
        Row::of("requests/s over 1,000 of them", column(4)).beside("one", column(5)),
    ])
}

/// Sends until there are `count` tasks. Returns the ids of a thousand, from all through the store.
async fn fill_with_tasks(endpoint: &Endpoint, count: usize) -> Result<Vec<String>> {
    let (mut client, mut ids, mut sent) = (Client::open(endpoint, false).await?, Vec::new(), 0);
    while ids.len() < 1000 {
        while sent < ids.len() * (count / 1000 - 1) {
            sent += Load::small_echo(64).run(endpoint, Duration::from_secs(1)).await?.count;
        }
        let task = client.send(json!({ "text": "hello" }), true).await?;
        ids.push(task["id"].as_str().context("no id")?.to_owned());
    }
    Ok(ids)
}

/// The rates of get, list and send.
async fn rates(endpoint: &Endpoint, ids: Vec<String>) -> Result<[f64; 3]> {
    let get = Load::new(64, move || {
        let id = ids.choose(&mut rand::rng()).expect("there are some");
        Exchange::rpc("GetTask", json!({ "id": id })).expecting(id.clone(), 1).expecting("hello", 2)
    });
    let list = Load::new(64, || Exchange::rpc("ListTasks", "{}").expecting("TASK_STATE_COMPLETED", 50));
    Ok([
        get.round(endpoint).await?.rate,
        list.round(endpoint).await?.rate,
        Load::small_echo(64).round(endpoint).await?.rate,
    ])
}

pub async fn stored_tasks() -> Result<Vec<Row>> {
    let full = Site::new()?.agent("echo", "")?;
    let ids = fill_with_tasks(&full.start("echo")?.endpoint, STORED).await?;
    let (mut ours, mut fresh) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        ours.push(rates(&full.start("echo")?.endpoint, ids.clone()).await?);
        let site = Site::new()?.agent("echo", "")?;
        let server = site.start("echo")?;
        fresh.push(rates(&server.endpoint, fill_with_tasks(&server.endpoint, 1000).await?).await?);
    }
    let row = |(index, what)| {
        let column = |rounds: &[[f64; 3]]| Vec::from_iter(rounds.iter().map(|round| round[index]));
        Row::of(format!("{what}/s, with 1,000,000 tasks"), column(&ours)).beside("with 1,000", column(&fresh))
    };
    Ok(["gets", "pages of 50", "sends"].into_iter().enumerate().map(row).collect())
}

pub async fn soak() -> Result<Vec<Row>> {
    let site = Site::new()?.agent("echo", "")?;
    let (server, mut minutes) = (site.start("echo")?, Vec::new());
    for _ in 0..SOAK_MINUTES {
        let figures = Load::small_echo(64).run(&server.endpoint, Duration::from_mins(1)).await?;
        minutes.push([server.memory()?, figures.rate]);
    }
    let row = |measure, index: usize| {
        Row::of(measure, [minutes[SOAK_MINUTES - 1][index]]).beside("after one", [minutes[0][index]])
    };
    Ok(vec![row("MiB after ten minutes", 0), row("requests/s in the last", 1)])
}
