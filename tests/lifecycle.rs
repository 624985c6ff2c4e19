//! Turns, streams, cancel and resends.

use futures_util::future::join_all;

use crate::support::*;

#[tokio::test]
async fn what_a_caller_sends_comes_back_unchanged() {
    let host = Site::with(&["echo"]).start();
    let parts = r#"[{"text":"é \"q\"\n\u0000","metadata":{"z":1,"a":2}},{"raw":"AP/+","mediaType":"image/png","filename":"a.png"},{"url":"https://example.com/f"},{"data":{"z":123456789012345678901234567890,"a":1.10}},{"data":null},{"text":""}]"#;
    let body = format!(
        r#"{{"message":{{"messageId":"m","role":"ROLE_USER","parts":{parts},"metadata":{{"n":9007199254740993}}}}}}"#
    );
    let url = host.agent("echo").url();
    let sent = http::send("POST", &format!("{url}/message:send"), http::V1, body).await;
    let stored = http::get(&format!("{url}/tasks/{}", sent.json()["task"]["id"].as_str().unwrap()), http::V1).await;
    for answer in [sent, stored] {
        assert_eq!(answer.text.matches(parts).count(), 2, "in the history and the artifact: {}", answer.text);
        assert_has(answer.text, r#"{"n":9007199254740993}"#);
    }
}

#[tokio::test]
async fn ordering_asks_for_what_is_missing() {
    let host = Site::new().agent("ordering", "ordering", "[state]\nscopes = [\"agent\"]").start();
    let ordering = host.agent("ordering");
    let task = ordering.send(text("I would like to place an order")).await;
    assert_eq!((state(&task), said(&task)), ("INPUT_REQUIRED", "Which item would you like?"));
    assert_has(said(&ordering.send(answering(&task, text("blue mugs"))).await), "What quantity of blue mugs");
    assert_eq!(state(&ordering.send(answering(&task, text("2.5"))).await), "INPUT_REQUIRED");
    let done = ordering.send(answering(&task, data(json!({ "quantity": 3.0 })))).await;
    assert_eq!(
        (&done["id"], &result(&done)["item"], &result(&done)["quantity"]),
        (&task["id"], &json!("blue mugs"), &json!(3))
    );
    assert_has(said(&done), result(&done)["orderId"].as_str().unwrap());
    let roles: Vec<_> =
        items(&done["history"]).iter().map(|message| &message["role"].as_str().unwrap()[5..6]).collect();
    assert_eq!(roles.concat(), "UAUAUAU");

    let keyed = || text(r#"{"item": "mug", "quantity": 1, "key": "cart-1"}"#);
    let (first, second) = (ordering.send(keyed()).await, ordering.send(keyed()).await);
    assert_ne!(first["id"], second["id"]);
    assert_eq!(result(&first), result(&second));
}

#[tokio::test]
async fn no_instance_serves_two_turns() {
    let host = Site::with(&["probe"]).start();
    let probe = host.agent("probe");
    let task = probe.send(steps(json!([{ "do": "count" }, { "do": "count" }, { "do": "ask" }]))).await;
    assert_eq!(result(&task)["count"], 2);
    assert_eq!(result(&probe.send(answering(&task, steps(json!([{ "do": "count" }])))).await)["count"], 1);
    assert_eq!(result(&probe.send(steps(json!([{ "do": "count" }]))).await)["count"], 1);
}

#[tokio::test]
async fn a_trap_is_explained_to_the_operator_and_not_to_the_caller() {
    let host = Site::with(&["probe"]).start();
    let task = host.agent("probe").send(steps(json!([{ "do": "panic" }]))).await;
    assert_failed(&task, "trap");
    assert!(!said(&task).contains("probe"));
    assert_has(host.log(), "probe panicked");
    assert_has(host.log(), "probe::handle");
}

#[tokio::test]
async fn a_resend_returns_the_first_task() {
    let host = Site::with(&["probe", "echo"]).agent("again", "echo", "deduplicate = false").start();
    let (probe, echo) = (host.agent("probe"), host.agent("echo"));
    let slow = steps(json!([{ "do": "sleep", "ms": 200 }, { "do": "count" }]));
    let copies = join_all((0..20).map(|_| probe.send(slow.clone()))).await;
    assert_completed(&copies[0]);
    assert!(copies.iter().all(|copy| *copy == copies[0]));
    assert_eq!(probe.via(Binding::Grpc).send(slow.clone()).await["id"], copies[0]["id"]);
    assert_eq!(probe.stream(slow.clone()).await.rest().await, [json!({ "task": copies[0] })]);
    assert_eq!(probe.call("ListTasks", json!({})).await.unwrap()["totalSize"], 1);

    let first = text("one");
    let task = echo.send(first.clone()).await;
    assert_ne!(echo.send(with(first.clone(), "parts", json!([{ "text": "two" }]))).await["id"], task["id"]);
    assert_ne!(echo.send(text("one")).await["id"], task["id"]);
    assert_eq!(echo.send(first.clone()).await, task);
    assert_ne!(host.agent("again").send(first.clone()).await["id"], host.agent("again").send(first).await["id"]);
}

#[tokio::test]
async fn spacing_and_key_order_do_not_make_a_new_message() {
    let host = Site::with(&["echo"]).start();
    let send = async |data: &str| {
        let body = format!(r#"{{"message":{{"messageId":"m","role":1,"parts":[{{"data":{data}}}]}}}}"#);
        http::send("POST", &format!("{}/agents/echo/message:send", host.url), http::V1, body).await.json()["task"]["id"]
            .take()
    };
    let first = send(r#"{"a":[1,{"b":"é","c":2}],"d":100000000000000000001}"#).await;
    assert_eq!(send(r#"{ "d": 100000000000000000001, "a": [1, {"c": 2, "b": "\u00e9"}] }"#).await, first);
    assert_ne!(send(r#"{"a":[1,{"b":"é","c":2}],"d":100000000000000000002}"#).await, first);
}

#[tokio::test]
async fn a_resent_answer_runs_once_even_after_the_task_ended() {
    let host = Site::with(&["probe"]).start();
    let probe = host.agent("probe");
    let task = probe.send(steps(json!([{ "do": "ask" }]))).await;
    let second = answering(&task, steps(json!([{ "do": "sleep", "ms": 100 }, { "do": "count" }, { "do": "ask" }])));
    for copy in join_all((0..10).map(|_| probe.send(second.clone()))).await {
        assert_eq!((state(&copy), items(&copy["artifacts"]).len()), ("INPUT_REQUIRED", 1));
    }
    let third = answering(&task, steps(json!([])));
    let done = probe.send(third.clone()).await;
    assert_eq!(probe.send(third).await, done);
    assert_eq!(probe.send(second).await, done);
}

#[tokio::test]
async fn every_subscriber_gets_every_chunk_once() {
    let host = Site::with(&["probe"]).start();
    let probe = host.agent("probe");
    let task = probe.start(steps(json!([{ "do": "chunks", "count": 200, "delay_ms": 2 }, { "do": "ask" }]))).await;
    let mut streams = Vec::new();
    for binding in Binding::ALL.into_iter().cycle().take(12) {
        streams.push(probe.via(binding).subscribe(&task).await);
        pause(25).await;
    }
    probe.settled(&task).await;
    probe.send(answering(&task, steps(json!([])))).await;
    for stream in streams {
        let events = stream.rest().await;
        assert_eq!(streamed(&events), numbers(200));
        assert_eq!(state(&events.last().unwrap()["statusUpdate"]), "COMPLETED");
    }
}

#[tokio::test]
async fn a_reader_that_stalls_holds_nobody_up_and_misses_nothing() {
    let host = Site::with(&["hostile"]).start();
    let hostile = host.agent("hostile");
    // Far more than the sockets' buffers and the host's window hold, so the rest must come from the store.
    let mut stalled = hostile.stream(data(json!({ "attack": "chunks", "n": 20_000 }))).await;
    let task = stalled.one().await["task"].take();
    let is_done = async || {
        hostile.call("ListTasks", json!({ "status": "TASK_STATE_COMPLETED" })).await.unwrap()["totalSize"] == 1
    };
    eventually("the task completes", is_done).await;
    let events = stalled.rest().await;
    assert_eq!(events.iter().filter(|event| event["artifactUpdate"]["taskId"] == task["id"]).count(), 20_000);
    assert_eq!(events.len(), 20_001);
}

#[tokio::test]
async fn a_paused_task_fails_when_it_has_waited_too_long() {
    let host = Site::new().agent("brief", "probe", "[limits]\npause = \"300ms\"").agent("patient", "probe", "").start();
    let ask = || steps(json!([{ "do": "ask" }]));
    let (patient, brief) = (host.agent("patient").send(ask()).await, host.agent("brief").send(ask()).await);
    eventually("the pause ends", async || state(&host.agent("brief").get(&brief).await) == "FAILED").await;
    assert_failed(&host.agent("brief").get(&brief).await, "pause");
    assert_eq!(state(&host.agent("patient").get(&patient).await), "INPUT_REQUIRED");
}

#[tokio::test]
async fn a_task_has_only_so_many_turns() {
    let host = Site::new().agent("probe", "probe", "[limits]\nturns = 2").start();
    let (probe, ask) = (host.agent("probe"), || steps(json!([{ "do": "ask" }])));
    let task = probe.send(ask()).await;
    assert_eq!(state(&probe.send(answering(&task, ask())).await), "INPUT_REQUIRED");
    assert_failed(&probe.send(answering(&task, ask())).await, "turns = 2");
}

#[tokio::test]
async fn turns_queue_for_a_slot_and_a_full_queue_sheds() {
    // One agent's share of these is three slots and three places.
    let host = Site::with(&["probe", "echo"]).config("[limits]\nrunning = 4\nqueue = 4").start();
    let (probe, sleep) = (host.agent("probe"), || steps(json!([{ "do": "sleep", "ms": 600_000 }])));
    host.agent("echo").card().await;
    let paused = probe.send(steps(json!([{ "do": "ask" }]))).await;
    let mut tasks = Vec::new();
    for expected in ["WORKING", "WORKING", "WORKING", "SUBMITTED", "SUBMITTED", "SUBMITTED"] {
        assert_eq!(state(tasks.push_mut(probe.start(sleep()).await)), expected);
    }
    let mut shed = probe.via(Binding::Rest).open("SendMessage", json!({ "message": sleep() })).await;
    assert_eq!(shed.headers["retry-after"], "1");
    let fault = shed.next().await.unwrap().unwrap_err();
    assert_eq!(fault.code, 503);
    assert_has(fault.message, "queue");
    assert_eq!(state(&probe.get(&paused).await), "INPUT_REQUIRED");
    assert_completed(&host.agent("echo").send(text("the neighbour has room")).await);

    for leaving in [3, 0] {
        assert_eq!(state(&probe.on("CancelTask", &tasks[leaving]).await.unwrap()), "CANCELED");
    }
    eventually("the next in line starts", async || state(&probe.get(&tasks[4]).await) == "WORKING").await;
    assert_eq!(state(&probe.get(&tasks[5]).await), "SUBMITTED");
}

#[tokio::test]
async fn the_host_starts_with_little_address_space() {
    let host = Site::with(&["echo"]).start_after("ulimit -v 6000000");
    for task in join_all((0..40).map(async |_| host.agent("echo").send(text("hi")).await)).await {
        assert_completed(&task);
    }
}

#[tokio::test]
async fn files_of_any_size_come_back_whole_from_memory_and_from_the_store() {
    use base64::Engine;
    let host = Site::with(&["echo"]).start();
    // Around where a file is set apart from its JSON, and where it takes a second row.
    let sizes = [0, 48 << 10, (48 << 10) + 1, 3 << 19, (3 << 19) + 2];
    let file = |size| base64::prelude::BASE64_STANDARD.encode(Vec::from_iter(rand::random_iter::<u8>().take(size)));
    let parts = Value::from_iter(sizes.map(|size| json!({ "raw": file(size), "filename": format!("{size}.bin") })));
    for binding in Binding::ALL {
        let echo = host.agent("echo").via(binding);
        let sent = echo.send(message(parts.clone())).await;
        for task in [echo.get(&sent).await, sent] {
            assert!(task["artifacts"][0]["parts"] == parts && task["history"][0]["parts"] == parts, "{binding:?}");
        }
    }
    for task in items(&host.agent("echo").call("ListTasks", json!({})).await.unwrap()["tasks"]) {
        host.words(&format!("tasks {} delete {}", host.agent("echo").url(), id(task))).await;
    }
    assert_eq!(host.number("SELECT count(*) FROM files"), 0);
}
