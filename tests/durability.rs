//! What survives a crash, and what the store refuses.

use futures_util::future::join_all;

use crate::support::*;

#[tokio::test]
async fn all_that_was_answered_survives_a_kill() {
    let host = Site::with(&["echo", "probe"]).start();
    let (echo, probe) = (host.agent("echo"), host.agent("probe"));
    let opening = steps(json!([{ "do": "count" }, { "do": "ask" }]));
    let paused = probe.send(opening.clone()).await;
    probe.send(answering(&paused, steps(json!([{ "do": "ask" }])))).await;
    let mut stream = probe.stream(steps(json!([{ "do": "chunks", "count": 2000, "delay_ms": 1 }]))).await;
    let running = stream.one().await["task"].take();
    for _ in 0..20 {
        stream.one().await;
    }
    let messages: Vec<_> = (0..200).map(|number| text(&number.to_string())).collect();
    let answered = join_all(messages.iter().map(|message| echo.send(message.clone()))).await;

    let host = host.kill().start();
    let (echo, probe) = (host.agent("echo"), host.agent("probe"));
    for (message, task) in messages.into_iter().zip(answered) {
        assert_eq!(echo.get(&task).await, task);
        assert_eq!(echo.send(message).await, task);
    }
    assert_eq!(texts(&probe.get(&running).await["artifacts"][0])[..20], numbers(20));
    assert_eq!(texts(&probe.settled(&running).await["artifacts"][0]), numbers(2000));
    assert_eq!(probe.send(opening).await["id"], paused["id"]);
    let done = probe.send(answering(&paused, steps(json!([{ "do": "count" }])))).await;
    assert_eq!((state(&done), items(&done["artifacts"]).len(), items(&done["history"]).len()), ("COMPLETED", 2, 5));
}

#[tokio::test]
async fn nothing_is_shown_or_sent_before_it_is_on_disk() {
    let upstream = Upstream::ok().await;
    // An agent that may reply is not written at admission, so its request is what must wait.
    let host = Site::with(&["echo"]).agent("toolbox", "toolbox", &upstream.rule("/", "methods = [\"POST\"]")).start();
    let (echo, toolbox) = (host.agent("echo"), host.agent("toolbox"));
    echo.send(text("loaded")).await;
    toolbox.send(text("loaded")).await;

    let block = host.block_writes();
    let order = data(json!({ "use": "http", "method": "POST", "url": upstream.url }));
    let mut answer = tokio::spawn(async move { echo.stream(text("held")).await.one().await });
    let request = tokio::spawn(async move { toolbox.send(order).await });
    assert!(tokio::time::timeout(std::time::Duration::from_secs(1), &mut answer).await.is_err());
    assert_eq!(upstream.connections(), 0);
    drop(block);
    assert!(answer.await.unwrap()["task"].is_object());
    assert_eq!(result(&request.await.unwrap())["ok"]["status"], 200);
}

#[tokio::test]
async fn a_failed_write_is_never_acknowledged_and_its_turn_is_resumed_once_writes_work() {
    let host = Site::with(&["probe"]).start();
    let probe = host.agent("probe");
    let mut stream = probe.stream(steps(json!([{ "do": "chunks", "count": 600, "delay_ms": 5 }]))).await;
    let task = stream.one().await["task"].take();
    host.set_disk_full(true);
    assert_eq!(probe.try_send(steps(json!([]))).await.unwrap_err().reason, "UNAVAILABLE");
    while stream.next().await.expect("the stream ended with no error").is_ok() {}

    host.set_disk_full(false);
    assert_eq!(texts(&probe.settled(&task).await["artifacts"][0]), numbers(600));
    assert_completed(&probe.send(steps(json!([]))).await);
    assert_eq!(probe.call("ListTasks", json!({})).await.unwrap()["totalSize"], 2);
}

#[tokio::test]
async fn a_turn_that_ends_at_once_is_one_row_with_its_receipt() {
    let host = Site::with(&["echo"]).start();
    join_all((0..20).map(async |_| host.agent("echo").send(text("hi")).await)).await;
    let number = |sql: &str| host.number(sql);
    assert_eq!(number("SELECT count(*) FROM tasks WHERE fuel > 0 AND peak_memory > 0"), 20);
    // A turn that the machine happened to pause takes a second commit.
    assert!(number("SELECT count(DISTINCT task) FROM events") < 20);
    assert_eq!((number("SELECT count(*) FROM turns"), number("SELECT count(*) FROM journals")), (0, 0));
}

#[tokio::test]
async fn sigterm_lets_running_turns_finish() {
    let host = Site::with(&["probe"]).start();
    let task = host.agent("probe").start(steps(json!([{ "do": "sleep", "ms": 500 }]))).await;
    assert_completed(&host.terminate().await.start().agent("probe").get(&task).await);
}

#[tokio::test]
async fn data_that_cannot_be_used_safely_is_refused() {
    let serve = ["serve", "--listen", "127.0.0.1:0"];
    let host = Site::new().start();
    if host.database_url().is_none() {
        host.run(&serve, "").await.fails_with("another agentyard is serving");
    }
    // A later release that only added to the schema.
    host.sql("ALTER TABLE tasks ADD COLUMN later INTEGER; UPDATE meta SET value = '2' WHERE key = 'schema'");
    let host = host.kill().agent("echo", "echo", "").start();
    assert_completed(&host.agent("echo").send(text("hi")).await);
    host.sql("UPDATE meta SET value = '2' WHERE key = 'oldest user'");
    host.kill().run(&serve, "").await.fails_with("schema version 2");
}

#[tokio::test]
async fn retention_removes_only_tasks_that_have_ended_and_keeps_their_usage() {
    let host = Site::with(&["probe"]).config("retention = \"1s\"").start();
    let probe = host.agent("probe");
    let (paused, ended) = (probe.send(steps(json!([{ "do": "ask" }]))).await, probe.send(steps(json!([]))).await);
    eventually("it is removed", async || probe.on("GetTask", &ended).await.is_err()).await;
    assert_eq!((probe.get(&paused).await, host.json("usage").await[0]["turns"].clone()), (paused, json!(2)));
}

#[tokio::test]
async fn below_the_disk_floor_new_work_is_refused_and_old_is_served() {
    let host = Site::on_sqlite().agent("echo", "echo", "").start();
    let task = host.agent("echo").send(text("hi")).await;
    assert_eq!(http::get(&format!("{}/readyz", host.url), &[]).await.status, 200);
    let host = host.kill().config("[limits]\nfree_disk = \"1000 PiB\"").start();
    assert_has(host.agent("echo").try_send(text("more")).await.unwrap_err().message, "free_disk");
    assert_eq!(host.agent("echo").get(&task).await, task);
    assert_eq!(http::get(&format!("{}/readyz", host.url), &[]).await.status, 503);
    assert_eq!(http::get(&format!("{}/healthz", host.url), &[]).await.status, 200);
}
