//! The `task`, `config`, `log` and `state` imports.

use futures_util::future::join_all;

use crate::support::*;

async fn ok(agent: &Agent, message: Value) -> Value {
    let answer = result(&agent.send(message).await);
    answer.get("ok").unwrap_or_else(|| panic!("{answer}")).clone()
}

#[tokio::test]
async fn an_agent_learns_about_its_task_and_caller() {
    let host = Site::with(&["toolbox"]).start();
    let toolbox = host.agent("toolbox").header("a2a-extensions", "urn:test:optional,urn:other");
    let first = toolbox.send(message(json!([{ "text": "hello" }, { "data": { "end": "ask" } }]))).await;
    let asking = answering(&first, data(json!({ "use": "info", "end": "ask" })));
    let params =
        json!({ "message": asking, "metadata": { "n": 1 }, "configuration": { "acceptedOutputModes": ["a/b"] } });
    let mut info = result(&toolbox.call("SendMessage", params).await.unwrap()["task"])["ok"].take();
    assert!(info["deadline"].take().as_str().unwrap() > first["status"]["timestamp"].as_str().unwrap());
    assert_eq!(info["traceId"].take().as_str().unwrap().len(), 32);
    let caller = json!({ "id": "local", "anonymous": false, "scopes": [], "claims": null, "via": [] });
    let expected = json!({
        "taskId": first["id"], "contextId": first["contextId"], "turn": 2, "caller": caller, "traceId": null,
        "deadline": null, "acceptedOutputModes": ["a/b"], "extensions": ["urn:test:optional"], "metadata": { "n": 1 },
    });
    assert_eq!(info, expected);
    let history = ok(&toolbox, answering(&first, data(json!({ "use": "history" })))).await;
    assert_eq!(
        history,
        json!([["Role::User", "hello"], ["Role::Agent", "go on"], ["Role::User", ""], ["Role::Agent", "go on"]])
    );
}

#[tokio::test]
async fn an_agent_reads_only_the_callers_tasks_that_the_message_refers_to() {
    let host = Site::new().agent("toolbox", "toolbox", "public = true").start();
    let toolbox = host.agent("toolbox");
    let earlier = toolbox.send(text("earlier")).await;
    let read = || data(json!({ "use": "read", "id": earlier["id"] }));
    let referring = || with(read(), "referenceTaskIds", [&earlier["id"]]);
    assert_eq!(ok(&toolbox, referring()).await, earlier);
    assert_has(result(&toolbox.send(read()).await), "not-found");
    assert_has(result(&toolbox.stranger().send(referring()).await), "not-found");
    assert_eq!(
        ok(&toolbox, with(data(json!({ "use": "details" })), "referenceTaskIds", ["a"])).await,
        json!({ "referenceTaskIds": ["a"] })
    );
}

#[tokio::test]
async fn an_agent_has_its_config_and_none_of_the_hosts_environment() {
    let host = Site::new()
        .agent("toolbox", "toolbox", "[config]\nregion = \"eu\"\nsizes = [1, 2]")
        .env("PRIVATE", "x")
        .start();
    let toolbox = host.agent("toolbox");
    for (key, value) in [("region", json!("eu")), ("sizes", json!("[1,2]")), ("PRIVATE", Value::Null)] {
        assert_eq!(ok(&toolbox, data(json!({ "use": "config", "key": key }))).await, value);
    }
    assert_eq!(ok(&toolbox, data(json!({ "use": "environment" }))).await, 0);
}

#[tokio::test]
async fn a_guest_cannot_forge_a_log_line() {
    let host = Site::with(&["toolbox"]).start();
    let forged = "a\n{\"level\":\"ERROR\",\"message\":\"forged\"}\u{1b}[2J";
    let task = host.agent("toolbox").send(data(json!({ "use": "log", "text": forged }))).await;
    let entries: Vec<Value> = host.log().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(
        entries
            .iter()
            .any(|entry| entry["text"] == forged && entry["task"] == task["id"] && entry["agent"] == "toolbox")
    );
    assert!(entries.iter().any(|entry| entry["message"] == "stdout" && entry["text"] == "a"));
    assert!(entries.iter().all(|entry| entry["message"] != "forged") && !host.log().contains('\u{1b}'));
}

#[tokio::test]
async fn state_is_shared_exactly_as_far_as_its_scope() {
    let grant = "public = true\n[state]\nscopes = [\"task\", \"context\", \"agent\"]";
    let host = Site::with(&["toolbox"]).agent("a", "toolbox", grant).agent("b", "toolbox", grant).start();
    let mut task = host.agent("a").send(with(data(json!({ "end": "ask" })), "contextId", "c")).await;
    for scope in ["task", "context", "agent"] {
        task = host
            .agent("a")
            .send(answering(&task, data(json!({ "use": "set", "scope": scope, "key": "k", "value": 1, "end": "ask" }))))
            .await;
    }
    let host = host.kill().start();
    let a = host.agent("a");
    for (agent, place, expected) in [
        (&a, json!({ "taskId": task["id"] }), [true, true, true]),
        (&a, json!({ "contextId": "c" }), [false, true, true]),
        (&a, json!({ "contextId": "other" }), [false, false, true]),
        (&a.stranger(), json!({ "contextId": "" }), [false, false, true]),
        (&host.agent("b"), json!({ "contextId": "c" }), [false, false, false]),
    ] {
        let (field, value) = place.as_object().unwrap().iter().next().unwrap();
        for (scope, expected) in ["task", "context", "agent"].into_iter().zip(expected) {
            let get = with(data(json!({ "use": "get", "scope": scope, "key": "k", "end": "ask" })), field, value);
            assert_eq!(ok(agent, get).await == 1, expected, "{scope} at {place}");
        }
    }
    assert_has(
        result(&host.agent("toolbox").send(data(json!({ "use": "get", "scope": "agent", "key": "k" }))).await),
        "not-granted",
    );
}

#[tokio::test]
async fn state_has_keys_and_a_quota_that_removal_frees() {
    let host = Site::new().agent("toolbox", "toolbox", "[state]\nscopes = [\"agent\"]\nsize = 1000").start();
    let run = async |order: Value| result(&host.agent("toolbox").send(data(with(order, "scope", "agent"))).await);
    let set =
        async |key: &str, size: usize| run(json!({ "use": "set", "key": key, "value": "x".repeat(size - 2) })).await;
    // A key costs its bytes, its value's, and 32.
    assert_has(set("a", 968).await, "quota");
    assert_has(set("a", 967).await, "ok");
    assert_has(set("b", 2).await, "quota");
    run(json!({ "use": "remove", "key": "a" })).await;
    for key in ["b", "aé", "a", "a%", &"k".repeat(512)] {
        assert_has(set(key, 2).await, "ok");
    }
    assert_has(set(&"k".repeat(513), 2).await, "invalid");
    assert_eq!(run(json!({ "use": "keys", "prefix": "a" })).await["ok"], json!(["a", "a%", "aé"]));
}

#[tokio::test]
async fn concurrent_orders_cannot_oversell() {
    let host = Site::new().agent("shop", "toolbox", "[state]\nscopes = [\"agent\"]").start();
    let shop = host.agent("shop");
    ok(&shop, data(json!({ "use": "set", "scope": "agent", "key": "mugs", "value": 10 }))).await;
    let orders =
        join_all((0..30).map(|_| shop.send(data(json!({ "use": "take", "scope": "agent", "key": "mugs" }))))).await;
    let mut left: Vec<_> = orders.iter().filter_map(|order| result(order)["ok"].as_u64()).collect();
    left.sort_unstable();
    assert_eq!(left, Vec::from_iter(0..10));
    assert_eq!(orders.iter().filter(|order| result(order)["error"] == "sold out").count(), 20);
}
