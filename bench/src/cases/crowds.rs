//! Many turns that are live at once.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures_util::future::try_join_all;
use serde_json::json;

use crate::client::{Client, steps};
use crate::exchange::{Binding, Exchange, Payload};
use crate::figures::{ROUNDS, Row};
use crate::load::Load;
use crate::servers::{Server, Site};

const SPINNERS: usize = 200;
const SENDERS: usize = 20;
/// When no turn has reached the upstream for this long, the rest are queued.
const STILL: Duration = Duration::from_secs(3);

pub async fn neighbour() -> Result<Vec<Row>> {
    let (mut alone, mut crowded) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        let site = Site::new()?.agent("quiet/echo", "")?.agent("noisy/probe", "")?;
        let server = site.start("quiet/echo")?;
        alone.push(Load::small_echo(1).round(&server.endpoint).await?.p99);
        let mut noisy = Client::open(&server.endpoint.of("noisy/probe"), false).await?;
        for _ in 0..SPINNERS {
            noisy.send(steps([json!({ "do": "spin" })]), false).await?;
        }
        crowded.push(Load::small_echo(1).round(&server.endpoint).await?.p99);
        ensure!(count(&mut noisy, "WORKING").await? == SPINNERS, "some have stopped spinning");
    }
    Ok(vec![Row::of("echo's p99 while another tenant spins 200 turns, ms", crowded).beside("alone", alone)])
}

/// One connection's rate, alone and while many connections keep the store busy for another tenant.
pub async fn neighbour_in_the_store() -> Result<Vec<Row>> {
    let (mut gets, mut sends) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        let site = Site::new()?.agent("quiet/echo", "")?.agent("noisy/echo", "")?;
        let server = site.start("quiet/echo")?;
        let (quiet, noisy) = (&server.endpoint, &server.endpoint.of("noisy/echo"));
        let rates = async |own: Load, noise: Load| {
            let alone = own.round(quiet).await?;
            let (_, crowded) = tokio::try_join!(noise.round(noisy), own.round(quiet))?;
            anyhow::Ok([crowded.rate, alone.rate])
        };
        Load::small_echo(64).run(noisy, Duration::from_secs(1)).await?;
        let task = Client::open(quiet, false).await?.send(json!({ "text": "hello" }), true).await?;
        let get = Load::new(1, move || Exchange::rpc("GetTask", json!({ "id": task["id"] })).expecting("hello", 2));
        // Each reads as many tasks as a search may, and finds none.
        let search = Load::new(64, || Exchange::new("/admin/tasks?tenant=noisy&q=nowhere", &[], "").expecting("[]", 1));
        gets.push(rates(get, search).await?);
        sends.push(rates(Load::small_echo(1), Load::echo(64, Binding::JsonRpc, Payload::File(1 << 20))).await?);
    }
    let row = |measure, rounds: Vec<[f64; 2]>| {
        Row::of(measure, rounds.iter().map(|round| round[0])).beside("alone", rounds.iter().map(|round| round[1]))
    };
    Ok(vec![row("gets/s while another tenant searches", gets), row("sends/s while it sends 1 MiB files", sends)])
}

async fn count(client: &mut Client, state: &str) -> Result<usize> {
    let list = Exchange::rpc("ListTasks", json!({ "status": format!("TASK_STATE_{state}"), "pageSize": 1 }));
    let page: serde_json::Value = serde_json::from_slice(&client.run(&list.expecting("totalSize", 1)).await?)?;
    Ok(page["result"]["totalSize"].as_u64().unwrap_or(0) as usize)
}

/// Each turn of one agent waits for an upstream, which answers once no more arrive.
pub async fn waiting(agent: &str, turns: usize) -> Result<Vec<Row>> {
    let upstream = Server::upstream()?;
    let site = Site::new()?.agent(agent, &format!("[[http]]\nurl = \"{}/*\"", upstream.url()))?;
    let (server, fetch) = (site.start(agent)?, |path| json!({ "text": format!("http {}{path}", upstream.url()) }));
    Client::open(&server.endpoint, false).await?.send(fetch("/now"), true).await?;
    let before = server.memory()?;
    let send = async |_| {
        let mut client = Client::open(&server.endpoint, false).await?;
        for _ in 0..turns / SENDERS {
            client.send(fetch("/held"), false).await?;
        }
        anyhow::Ok(())
    };
    try_join_all((0..SENDERS).map(send)).await?;

    let (mut control, mut live, mut changed) = (Client::open(&upstream.endpoint, false).await?, 0, Instant::now());
    while live < turns && changed.elapsed() < STILL {
        tokio::time::sleep(STILL / 30).await;
        let now = str::from_utf8(&control.run(&Exchange::new("/count", &[], "")).await?)?.parse()?;
        (live, changed) = (now, if now > live { Instant::now() } else { changed });
    }
    let each = (server.memory()? - before) * 1024.0 / live as f64;

    control.run(&Exchange::new("/release", &[], "")).await?;
    let mut client = Client::open(&server.endpoint, false).await?;
    while count(&mut client, "SUBMITTED").await? + count(&mut client, "WORKING").await? > 0 {
        tokio::time::sleep(STILL / 30).await;
    }
    ensure!(count(&mut client, "COMPLETED").await? == turns + 1, "some turns failed");
    Ok(vec![Row::of(format!("of {turns} turns, live at once"), [live as f64]), Row::of("KiB each", [each])])
}
