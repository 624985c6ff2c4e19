//! Webhook delivery.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use crate::support::*;

fn site() -> Site {
    Site::with(&["probe"]).config("[push]\nallow = [\"http://127.0.0.1:*\"]")
}

async fn send_with_hook(host: &Host, message: Value, url: &str) -> Value {
    let configuration = json!({ "taskPushNotificationConfig": { "url": url, "token": "hook-token-1234" } });
    host.agent("probe")
        .call("SendMessage", json!({ "message": message, "configuration": configuration }))
        .await
        .unwrap()["task"]
        .take()
}

/// A status as its state, and a chunk as its text.
fn gist(seen: &Seen) -> String {
    let event = seen.json();
    event
        .get("statusUpdate")
        .map_or_else(|| texts(&event["artifactUpdate"]["artifact"]).concat(), |update| state(update).into())
}

/// Answers 503 until the switch is set.
async fn flaky() -> (Upstream, Arc<AtomicBool>) {
    let up = Arc::new(AtomicBool::new(false));
    let switch = up.clone();
    (Upstream::start(move |_| Reply::body("").status(if up.load(SeqCst) { 200 } else { 503 })).await, switch)
}

#[tokio::test]
async fn events_arrive_in_order_across_turns() {
    let (receiver, host) = (Upstream::ok().await, site().start());
    let task =
        send_with_hook(&host, steps(json!([{ "do": "chunks", "count": 50 }, { "do": "ask" }])), &receiver.url).await;
    send_with_hook(&host, answering(&task, steps(json!([]))), &receiver.url).await;
    let expected =
        [vec!["WORKING".into()], numbers(50), ["INPUT_REQUIRED", "WORKING", "COMPLETED"].map(String::from).into()]
            .concat();
    let seen = receiver.sees(expected.len()).await;
    assert_eq!(seen.iter().map(gist).collect::<Vec<_>>(), expected);
    assert_eq!(seen[0].header("content-type"), "application/a2a+json");
    assert!(receiver.connections() < 10);
}

#[tokio::test]
async fn a_delivery_is_retried_under_one_id_and_survives_a_crash() {
    let ((receiver, up), host) = (flaky().await, site().start());
    assert_completed(&send_with_hook(&host, steps(json!([{ "do": "chunks", "count": 1 }])), &receiver.url).await);
    receiver.sees(2).await;
    let site = host.kill();
    assert!(!site.stores("hook-token-1234"));

    up.store(true, SeqCst);
    let _host = site.start();
    eventually("the last event arrives", async || gist(receiver.seen().last().unwrap()) == "COMPLETED").await;
    let mut deliveries: Vec<_> =
        receiver.seen().iter().map(|seen| (gist(seen), seen.header("x-a2a-delivery-id").to_owned())).collect();
    deliveries.dedup();
    assert_eq!(deliveries.iter().map(|(gist, _)| gist).collect::<Vec<_>>(), ["WORKING", "0", "COMPLETED"]);
    assert_ne!(deliveries[0].1, deliveries[1].1);
}

#[tokio::test]
async fn a_failing_webhook_delays_nothing_and_stops_when_deleted() {
    let ((failing, _), healthy, host) = (flaky().await, Upstream::ok().await, site().start());
    let probe = host.agent("probe");
    let task = probe.send(steps(json!([{ "do": "ask" }]))).await;
    for (id, url) in [("a", &failing.url), ("b", &healthy.url)] {
        probe
            .call("CreateTaskPushNotificationConfig", json!({ "taskId": task["id"], "id": id, "url": url }))
            .await
            .unwrap();
    }
    assert_completed(&probe.send(answering(&task, steps(json!([])))).await);
    assert_eq!(healthy.sees(2).await.iter().map(gist).collect::<Vec<_>>(), ["WORKING", "COMPLETED"]);

    failing.sees(1).await;
    probe.call("DeleteTaskPushNotificationConfig", json!({ "taskId": task["id"], "id": "a" })).await.unwrap();
    // One may have been on its way.
    pause(200).await;
    let tries = failing.seen().len();
    pause(2500).await;
    assert_eq!(failing.seen().len(), tries);
}

#[tokio::test]
async fn a_webhook_follows_no_redirect() {
    let elsewhere = Upstream::ok().await;
    let location = elsewhere.url.clone();
    let (receiver, host) =
        (Upstream::start(move |_| Reply::body("").status(307).header("location", &location)).await, site().start());
    send_with_hook(&host, steps(json!([])), &receiver.url).await;
    receiver.sees(2).await;
    assert_eq!(elsewhere.connections(), 0);
}

#[tokio::test]
async fn many_busy_webhooks_all_get_everything() {
    let (receiver, host) = (Upstream::ok().await, site().start());
    let probe = host.agent("probe");
    let chatty_task = async |_| {
        let task = probe.send(steps(json!([{ "do": "ask" }]))).await;
        for _ in 0..10 {
            probe
                .call("CreateTaskPushNotificationConfig", json!({ "taskId": task["id"], "url": receiver.url }))
                .await
                .unwrap();
        }
        probe.send(answering(&task, steps(json!([{ "do": "chunks", "count": 30, "delay_ms": 2 }])))).await
    };
    let tasks = futures_util::future::join_all((0..3).map(chatty_task)).await;
    assert_eq!(receiver.sees(3 * 10 * 32).await.len(), 3 * 10 * 32);
    assert_completed(&probe.get(&tasks[0]).await);
}
