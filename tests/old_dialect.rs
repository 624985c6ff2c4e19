//! A2A 0.3 over JSON-RPC.

use crate::support::*;

/// Every response, with no version header, as clients of that generation send.
async fn call(agent: &Agent, method: &str, params: Value) -> Vec<Value> {
    let request = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
    let answer = http::send("POST", &agent.url(), &http::V1[1..], request.to_string()).await;
    assert_eq!(
        answer.header("content-type") == "text/event-stream",
        method == "message/stream" || method == "tasks/resubscribe"
    );
    let lines = answer.text.lines().filter(|line| !line.is_empty() && !line.starts_with("event:"));
    lines.map(|line| serde_json::from_str(line.trim_start_matches("data: ")).unwrap()).collect()
}

async fn one(agent: &Agent, method: &str, params: Value) -> Value {
    let mut response = call(agent, method, params).await.remove(0);
    response.get_mut("result").map(Value::take).unwrap_or(response)
}

fn old(parts: Value) -> Value {
    json!({ "message": with(with(message(parts), "role", "user"), "kind", "message") })
}

fn old_steps(steps: Value) -> Value {
    old(json!([{ "kind": "data", "data": { "steps": steps } }]))
}

#[tokio::test]
async fn one_task_reads_the_same_in_both_generations() {
    let host = Site::with(&["echo"]).start();
    let echo = host.agent("echo");
    let parts = json!([
        { "kind": "text", "text": "hi" },
        { "kind": "file", "file": { "bytes": "AP8=", "mimeType": "a/b", "name": "f" } },
        { "kind": "file", "file": { "uri": "https://example.com/f" } },
        { "kind": "data", "data": { "value": [1] }, "metadata": { "data_part_compat": true, "own": 1 } },
    ]);
    let task = one(&echo, "message/send", old(parts.clone())).await;
    assert_eq!((&task["kind"], &task["status"]["state"]), (&json!("task"), &json!("completed")));
    assert_eq!((&task["artifacts"][0]["parts"], &task["history"][0]["kind"]), (&parts, &json!("message")));
    assert_eq!(one(&echo, "tasks/get", json!({ "id": task["id"] })).await, task);
    let current = json!([
        { "text": "hi" },
        { "raw": "AP8=", "mediaType": "a/b", "filename": "f" },
        { "url": "https://example.com/f" },
        { "data": [1], "metadata": { "own": 1 } },
    ]);
    assert_eq!(echo.get(&task).await["artifacts"][0]["parts"], current);
}

#[tokio::test]
async fn a_stream_marks_its_last_status_and_carries_its_errors() {
    let host = Site::with(&["probe"]).start();
    let probe = host.agent("probe");
    let events =
        call(&probe, "message/stream", old_steps(json!([{ "do": "chunks", "count": 1 }, { "do": "ask" }]))).await;
    let kinds: Vec<_> = events.iter().map(|event| event["result"]["kind"].as_str().unwrap()).collect();
    assert_eq!(kinds, ["task", "artifact-update", "status-update"]);
    assert_eq!(
        (&events[2]["result"]["final"], &events[2]["result"]["status"]["state"]),
        (&json!(true), &json!("input-required"))
    );
    assert_eq!(one(&probe, "tasks/resubscribe", json!({ "id": "nothing" })).await["error"]["code"], -32001);

    let waiting = with(old_steps(json!([{ "do": "spin" }])), "configuration", json!({ "blocking": false }));
    let task = one(&probe, "message/send", waiting).await;
    assert_eq!(task["status"]["state"], "working");
    assert_eq!(one(&probe, "tasks/cancel", json!({ "id": task["id"] })).await["status"]["state"], "canceled");
    assert_eq!(one(&probe, "agent/getAuthenticatedExtendedCard", json!({})).await["url"], probe.url());
}

#[tokio::test]
async fn a_webhook_gets_the_whole_task() {
    let receiver = Upstream::ok().await;
    let host = Site::with(&["probe"]).config("[push]\nallow = [\"http://127.0.0.1:*\"]").start();
    let probe = host.agent("probe");
    let task = one(&probe, "message/send", old_steps(json!([{ "do": "count" }, { "do": "ask" }]))).await;
    let config =
        json!({ "id": "c", "url": receiver.url, "authentication": { "schemes": ["Basic"], "credentials": "x" } });
    let set = json!({ "taskId": task["id"], "pushNotificationConfig": config });
    assert_eq!(one(&probe, "tasks/pushNotificationConfig/set", set.clone()).await, set);
    assert_eq!(one(&probe, "tasks/pushNotificationConfig/get", json!({ "id": task["id"] })).await, set);

    let canceled = one(&probe, "tasks/cancel", json!({ "id": task["id"] })).await;
    let seen = &receiver.sees(1).await[0];
    assert_eq!(
        (seen.json(), seen.header("content-type"), seen.header("authorization")),
        (canceled, "application/json", "Basic x")
    );
    let which = json!({ "id": task["id"], "pushNotificationConfigId": "c" });
    assert_eq!(one(&probe, "tasks/pushNotificationConfig/delete", which).await, Value::Null);
    assert_eq!(one(&probe, "tasks/pushNotificationConfig/list", json!({ "id": task["id"] })).await, json!([]));
}

#[tokio::test]
async fn a_generation_that_is_off_is_neither_listed_nor_served() {
    let host =
        Site::new().agent("new", "echo", "protocols = [\"1.0\"]").agent("old", "echo", "protocols = [\"0.3\"]").start();
    let hello = || old(json!([{ "kind": "text", "text": "hi" }]));
    assert_eq!(one(&host.agent("new"), "message/send", hello()).await["error"]["code"], -32009);
    assert!(!host.agent("new").card().await.to_string().contains("\"0.3"));
    assert_eq!(one(&host.agent("old"), "message/send", hello()).await["kind"], "task");
    assert_eq!(host.agent("old").try_send(text("hi")).await.unwrap_err().code, -32009);
    assert_eq!(items(&host.agent("old").card().await["supportedInterfaces"]).len(), 1);
}
