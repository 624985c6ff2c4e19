//! Quotas, suspension and the bill.

use futures_util::future::join_all;

use crate::support::*;

/// The tenant `acme` has these quotas, and `globex` the defaults.
async fn with_quotas(quotas: &str) -> (Host, Agent, Agent) {
    let host = Site::new()
        .config(&format!("[tenants.acme.quotas]\n{quotas}"))
        .agent("acme/probe", "probe", "")
        .agent("globex/probe", "probe", "")
        .start();
    let acme = host.agent("acme/probe").with_key(&host.key("--tenant acme --name a").await);
    let globex = host.agent("globex/probe").with_key(&host.key("--tenant globex --name a").await);
    (host, acme, globex)
}

fn nothing() -> Value {
    steps(json!([]))
}

fn long() -> Value {
    steps(json!([{ "do": "sleep", "ms": 600_000 }]))
}

/// Returns the `Retry-After`.
async fn assert_over(agent: &Agent, neighbour: &Agent, quota: &str) -> u64 {
    for (binding, code) in [(Binding::JsonRpc, -32603), (Binding::Rest, 429), (Binding::Grpc, 8)] {
        let fault = agent.via(binding).try_send(nothing()).await.unwrap_err();
        assert_eq!((fault.code, &*fault.reason), (code, "QUOTA_EXCEEDED"));
        assert_has(fault.message, quota);
    }
    assert_completed(&neighbour.send(nothing()).await);
    agent.open("SendMessage", json!({ "message": nothing() })).await.headers["retry-after"]
        .to_str()
        .unwrap()
        .parse()
        .unwrap()
}

#[tokio::test]
async fn running_turns_are_capped_and_a_resend_is_not_a_new_one() {
    let (_host, acme, globex) = with_quotas("running = 2").await;
    let message = long();
    let (first, _) = (acme.start(message.clone()).await, acme.start(long()).await);
    assert_eq!(assert_over(&acme, &globex, "running = 2").await, 1);
    assert_eq!(acme.start(message).await["id"], first["id"]);
    acme.on("CancelTask", &first).await.unwrap();
    assert_completed(&acme.send(nothing()).await);
}

#[tokio::test]
async fn requests_are_capped_by_rate_and_strangers_use_none_of_it() {
    let (host, acme, _) = with_quotas("requests_per_second = 3").await;
    host.agent("acme/probe").card().await;
    join_all((0..20).map(async |_| host.agent("acme/probe").call("ListTasks", json!({})).await.unwrap_err())).await;
    let answers = join_all((0..200).map(|_| acme.call("ListTasks", json!({})))).await;
    let refused: Vec<_> = answers.iter().filter_map(|answer| answer.as_ref().err()).collect();
    assert!(
        (1..=197).contains(&refused.len())
            && refused.iter().all(|fault| fault.message.contains("requests_per_second = 3"))
    );
    eventually("the rate recovers", async || acme.call("ListTasks", json!({})).await.is_ok()).await;
}

#[tokio::test]
async fn spent_fuel_closes_the_day_or_month_across_a_restart() {
    for (quota, longest) in [("fuel_per_day", 86_400), ("fuel_per_month", 31 * 86_400)] {
        let (host, acme, globex) = with_quotas(&format!("{quota} = 1000")).await;
        assert_completed(&acme.send(nothing()).await);
        eventually("the meter is read", async || acme.try_send(nothing()).await.is_err()).await;
        assert!((1..=longest).contains(&assert_over(&acme, &globex, quota).await));
        let host = host.kill().start();
        assert_has(
            host.agent("acme/probe")
                .with_key(&host.key("--tenant acme --name a").await)
                .try_send(nothing())
                .await
                .unwrap_err()
                .message,
            quota,
        );
    }
}

#[tokio::test]
async fn storage_is_capped_and_deleting_frees_it() {
    let (host, acme, globex) = with_quotas("storage = \"100KiB\"").await;
    let large = |size: usize| {
        message(json!([{ "data": { "steps": [{ "do": "chunks", "count": 500 }] } }, { "text": "x".repeat(size) }]))
    };
    assert_has(acme.try_send(large(101 << 10)).await.unwrap_err().message, "storage = 100 KiB");
    let task = acme.send(large(90 << 10)).await;
    eventually("the meter is read", async || acme.try_send(nothing()).await.is_err()).await;
    assert_over(&acme, &globex, "storage").await;
    host.words(&format!(
        "tasks {} delete {} --key {}",
        acme.url(),
        id(&task),
        host.key("--tenant acme --name a").await
    ))
    .await;
    eventually("there is room again", async || acme.try_send(nothing()).await.is_ok()).await;
    assert_eq!(
        host.number("SELECT stored FROM meters WHERE tenant = 'acme'"),
        host.number("SELECT sum(stored) FROM tasks JOIN owners ON id = owner WHERE tenant = 'acme'")
            + host.number("SELECT sum(length(json)) FROM audit WHERE tenant = 'acme'")
    );
}

#[tokio::test]
async fn memory_is_capped_across_a_tenants_turns() {
    let (_host, acme, globex) = with_quotas("memory = \"3MiB\"").await;
    assert_failed(&acme.send(steps(json!([{ "do": "grow" }]))).await, "quota memory = 3 MiB");
    for _ in 0..2 {
        let mut stream = acme.stream(steps(json!([{ "do": "count" }, { "do": "sleep", "ms": 600_000 }]))).await;
        while stream.one().await["artifactUpdate"].is_null() {}
    }
    assert_over(&acme, &globex, "memory = 3 MiB").await;
}

#[tokio::test]
async fn one_switch_suspends_a_tenant() {
    let (host, acme, globex) = with_quotas("").await;
    let (admin, running, neighbours) =
        (host.key("--tenant acme --name boss --can admin").await, acme.start(long()).await, globex.start(long()).await);
    host.words("tenant suspend acme").await;
    eventually("its turn is stopped", async || host.story(&running).await["state"] == "failed").await;
    assert_has(acme.try_send(nothing()).await.unwrap_err().message, "suspended");
    assert_eq!(host.admin(&admin, "POST tenants/acme/resume", "").await.status, 403);
    assert_eq!(state(&globex.get(&neighbours).await), "WORKING");
    host.words("tenant resume acme").await;
    eventually("it is served again", async || acme.try_send(nothing()).await.is_ok()).await;
    assert_failed(&acme.get(&running).await, "suspended");
}

#[tokio::test]
async fn usage_equals_the_receipts_after_a_crash() {
    let (host, acme, globex) = with_quotas("").await;
    let paused = acme.send(steps(json!([{ "do": "ask" }]))).await;
    acme.send(answering(&paused, steps(json!([{ "do": "panic" }])))).await;
    let load: Vec<_> = [acme, globex]
        .into_iter()
        .cycle()
        .take(16)
        .map(|agent| tokio::spawn(async move { while agent.try_send(nothing()).await.is_ok() {} }))
        .collect();
    eventually("some have run", async || host.number("SELECT count(*) FROM tasks") > 100).await;
    load.iter().for_each(|caller| caller.abort());
    let site = host.kill();

    let (rows, all) = (
        site.json("usage --by tenant").await,
        "FROM (SELECT fuel, micros FROM tasks UNION ALL SELECT fuel, micros FROM turns) AS receipts",
    );
    let total = |key: &str| items(&rows).iter().map(|row| row[key].as_i64().unwrap()).sum::<i64>();
    assert_eq!(
        [total("turns"), total("fuel"), total("micros")],
        ["count(fuel)", "sum(fuel)", "sum(micros)"].map(|sum| site.number(&format!("SELECT {sum} {all}")))
    );
    assert_eq!((&rows[0]["tenant"], &rows[1]["tenant"]), (&json!("acme"), &json!("globex")));
    assert_eq!(site.json("usage --tenant acme --by agent").await[0]["turns"], rows[0]["turns"]);
    assert_eq!(site.json("usage --to 2020-01-01").await, json!([]));
}

#[tokio::test]
async fn no_cell_of_the_csv_is_a_formula() {
    let (host, ..) = with_quotas("").await;
    // A tenant sees the operator's callers with a leading minus.
    host.agent("acme/probe").with_key(&host.key("--name root --can admin").await).send(nothing()).await;
    let csv = host.words("usage --csv --by tenant,caller").await;
    assert!(
        csv.starts_with("\"tenant\",\"caller\",\"turns\"") && csv.contains("\n\"acme\",\"'-/key:root\",1,"),
        "{csv}"
    );
}
