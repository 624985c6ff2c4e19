//! Spoilt input is served or refused. It never causes an internal error, a panic or a store failure.

use prost::Message;

use crate::support::*;

async fn assert_unharmed(host: &Host, echo: &Agent) {
    let log = host.log();
    assert!(!log.contains("panicked") && !log.contains("\"ERROR\""), "{log:.3000}");
    assert_completed(&echo.send(text("still here")).await);
}

#[track_caller]
fn assert_no_fault(answer: &http::Answer, sent: impl std::fmt::Debug) {
    let is_internal = answer.text.contains("-32603") || answer.header("grpc-status") == "13";
    assert!(answer.status < 500 && !is_internal, "{sent:?}: {}", answer.text);
}

fn full_message() -> Value {
    let parts = json!([
        { "text": "hello", "metadata": { "a": [1, "b"] } },
        { "data": { "n": 1.5, "list": [null, true] } },
        { "raw": "aGVsbG8=", "filename": "a.txt", "mediaType": "text/plain" },
        { "url": "https://example.com/a" },
    ]);
    let more = [("contextId", json!("c")), ("referenceTaskIds", json!(["r"])), ("extensions", json!(["urn:e"]))];
    more.into_iter().fold(message(parts), |message, (key, value)| with(message, key, value))
}

#[tokio::test]
async fn requests_in_every_dialect() {
    let host = Site::with(&["echo"]).start();
    let echo = host.agent("echo");
    let (task, _) = (echo.send(text("one")).await, echo.send(text("two")).await);
    let token = echo.call("ListTasks", json!({ "pageSize": 1 })).await.unwrap()["nextPageToken"].take();
    let send = json!({ "message": full_message(), "configuration": { "historyLength": 1, "acceptedOutputModes": ["a/b"] }, "metadata": {} });
    let old_parts = json!([
        { "kind": "text", "text": "hello" },
        { "kind": "data", "data": { "n": 1 } },
        { "kind": "file", "file": { "bytes": "aGk=", "name": "a", "mimeType": "a/b" } },
    ]);
    let old_send = json!({ "message": { "kind": "message", "messageId": "m", "role": "user", "parts": old_parts }, "configuration": { "blocking": true } });
    let list = json!({ "pageSize": 1, "pageToken": token, "status": "TASK_STATE_COMPLETED", "statusTimestampAfter": "2020-01-01T00:00:00Z" });
    let calls = [
        ("1.0", "SendMessage", send.clone()),
        ("1.0", "SendStreamingMessage", send.clone()),
        ("1.0", "GetTask", json!({ "id": task["id"], "historyLength": 1 })),
        ("1.0", "ListTasks", list.clone()),
        ("1.0", "ListTasks", json!({ "contextId": task["contextId"], "includeArtifacts": true })),
        ("1.0", "ListTaskPushNotificationConfigs", json!({ "taskId": task["id"], "pageSize": 1, "pageToken": "a" })),
        ("1.0", "DeleteTaskPushNotificationConfig", json!({ "taskId": task["id"], "id": "a" })),
        ("0.3", "message/send", old_send.clone()),
        ("0.3", "message/stream", old_send),
        ("0.3", "tasks/pushNotificationConfig/get", json!({ "id": task["id"], "pushNotificationConfigId": "a" })),
    ];
    let protobuf =
        serde_json::from_value::<a2a_pb::protojson::SendMessageRequest>(send.clone()).unwrap().encode_to_vec();
    let tool_call = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": { "name": "echo", "arguments": { "message": "a", "data": {} } } });

    let ((mut spoil, cases), mut served) = (Mutator::new(300), 0);
    for _ in cases {
        let (version, method, params) = spoil.pick(&calls);
        let call = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
        let headers = [
            ("a2a-version", *version),
            ("accept", "application/json, text/event-stream"),
            ("content-type", "application/json"),
        ];
        let query = spoil.json(&list).as_object().map(|fields| {
            let plain = |value: &Value| value.as_str().map_or(value.to_string(), String::from);
            serde_urlencoded::to_string(Vec::from_iter(fields.iter().map(|(key, value)| (key, plain(value))))).unwrap()
        });
        for (verb, url, body) in [
            ("POST", echo.url(), spoil.json(&call).to_string().into()),
            ("POST", echo.url(), spoil.bytes(call.to_string().as_bytes())),
            ("POST", echo.url() + "/message:send", spoil.json(&send).to_string().into()),
            ("GET", format!("{}/tasks?A2A-Version=1.0&{}", echo.url(), query.unwrap_or_default()), Vec::new()),
            ("POST", format!("{}/mcp", host.url), spoil.json(&tool_call).to_string().into()),
        ] {
            let answer = http::send(verb, &url, &headers, body.clone()).await;
            assert_no_fault(&answer, (url, String::from_utf8_lossy(&body)));
            served += usize::from(answer.text.to_lowercase().contains("completed"));
        }
        let message = spoil.bytes(&protobuf);
        let (url, headers) = (
            format!("{}/lf.a2a.v1.A2AService/SendMessage", host.url),
            [http::V1[0], ("content-type", "application/grpc")],
        );
        let framed = [&[0][..], &(message.len() as u32).to_be_bytes(), &message].concat();
        let answer = http::open("POST", &url, &headers, framed, true).await.unwrap();
        assert!(answer.headers().get("grpc-status").is_none_or(|code| code != "13"), "{message:?}");
    }
    assert!(served > 100, "only {served} got past the parsers");
    assert_unharmed(&host, &echo).await;
}

const GRANT: &str = r#"protocols = ["1.0", "0.3"]
callers = ["acme/*"]
limits = { fuel = 1000000000, memory = "64MiB", timeout = "1m", pause = "1d", requests = 5, concurrent_requests = 2 }
config = { region = "eu" }
state = { scopes = ["task", "agent"], size = "1MiB" }
files = [{ path = "/tmp", scratch = "1MiB" }]
peers = [{ agent = "cart", scopes = ["a"] }, { url = "https://partner.example.com/agents/stock" }]
tools = [{ url = "https://tools.example.com/mcp", allow = ["add"] }]
http = [{ url = "https://*.example.com:8443/v1/a%20b/*", methods = ["GET"], headers = { A = "Bearer {{secret.k}}" } }]
"#;

const TENANT: &str = r#"public = true
scratch = "1MiB"
http = [{ url = "https://api.example.com/*", methods = ["GET", "POST"] }]
limits = { fuel = 1000, timeout = "1m" }
quotas = { requests_per_second = 5, running = 2, memory = "1GiB", storage = "1GiB", fuel_per_day = 1000 }
"#;

/// Each is spoilt as text, or as a tree that is still TOML.
fn spoilt_toml(spoil: &mut Mutator, valid: &str) -> String {
    let tree = spoil.json(&toml::from_str(valid).unwrap());
    toml::to_string(&tree).unwrap_or_else(|_| spoil.text(valid))
}

#[tokio::test]
async fn grants_and_tenant_settings() {
    let host = Site::with(&["echo"]).start();
    let (key, small) =
        (host.key("--name operator --can admin").await, components::described(r#"{"description": "Small."}"#));
    assert_eq!(host.upload(&key, "-/small", &small, GRANT).await.status, 200);
    let ((mut spoil, cases), mut accepted) = (Mutator::new(150), 0);
    for _ in cases {
        let (grant, settings) = (spoilt_toml(&mut spoil, GRANT), spoilt_toml(&mut spoil, TENANT));
        assert_no_fault(&host.admin(&key, "PUT tenants/acme", &settings).await, &settings);
        assert_no_fault(&host.upload(&key, "acme/small", &small, &grant).await, (&grant, &settings));
        let uploaded = host.upload(&key, "-/small?approve=true", &small, &grant).await;
        assert_no_fault(&uploaded, &grant);
        if uploaded.status == 200 {
            accepted += 1;
            let refusal = host.agent("small").with_key(&key).try_send(text("hi")).await.err();
            assert!(
                refusal.as_ref().is_none_or(|fault| fault.reason == "VERSION_NOT_SUPPORTED"),
                "{grant}: {refusal:?}"
            );
        }
    }
    assert!(accepted > 10, "only {accepted} got past the parser");
    assert_unharmed(&host, &host.agent("echo").with_key(&key)).await;
}

#[tokio::test]
async fn replay_files() {
    let upstream = Upstream::ok().await;
    let host = Site::new().agent("probe", "probe", &upstream.rule("/*", "")).start();
    let script = json!([{ "do": "sleep", "ms": 1 }, { "do": "fetch", "url": upstream.url }, { "do": "count" }, { "do": "panic" }]);
    let task = host.agent("probe").send(steps(script)).await;
    host.words(&format!("trace {} --export turn.json", id(&task))).await;
    let mut valid: Value = serde_json::from_slice(&std::fs::read(host.path("turn.json")).unwrap()).unwrap();

    let (component, (mut spoil, cases), mut replayed) = (valid["component"].take(), Mutator::new(40), 0);
    for _ in cases {
        let mut file = spoil.json(&valid);
        let shown = file.to_string();
        file.get_mut("component").into_iter().for_each(|slot| *slot = component.clone());
        host.write("spoilt.json", file.to_string());
        let ran = host.run(&["replay", "spoilt.json"], "").await;
        assert!([0, 1].contains(&ran.code) && !ran.err.contains("host/src"), "{shown}: {ran:?}");
        replayed += usize::from(ran.out.contains("recorded"));
    }
    assert!(replayed > 3, "only {replayed} got past the parser");
}
