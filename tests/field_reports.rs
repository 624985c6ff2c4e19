//! Faults that other A2A servers have had. Each test names the report that it comes from.

use futures_util::future::join_all;
use http_body_util::BodyExt;

use crate::support::*;

fn ask() -> Value {
    steps(json!([{ "do": "ask" }]))
}

fn sleeping() -> Value {
    steps(json!([{ "do": "sleep", "ms": 600_000 }, { "do": "count" }]))
}

fn with_hook(message: Value, config: Value) -> Value {
    json!({ "message": message, "configuration": { "taskPushNotificationConfig": config } })
}

/// kagent 2447, a2a-dotnet 344.
#[tokio::test]
async fn a_task_does_not_depend_on_its_connection() {
    let host = Site::with(&["probe"]).start();
    for probe in Binding::ALL.map(|binding| host.agent("probe").via(binding)) {
        let mut stream =
            probe.stream(steps(json!([{ "do": "chunks", "count": 1 }, { "do": "sleep", "ms": 100 }]))).await;
        let task = stream.one().await["task"].take();
        stream.one().await;
        drop(stream);
        assert_completed(&probe.settled(&task).await);

        let task =
            probe.stream(steps(json!([{ "do": "chunks", "count": 30, "delay_ms": 100 }]))).await.one().await["task"]
                .take();
        assert_eq!(streamed(&probe.subscribe(&task).await.rest().await), numbers(30));
    }
}

/// molecule-core 176.
#[tokio::test]
async fn tasks_outlive_a_restart() {
    let host = Site::with(&["probe"]).start();
    let task = host.agent("probe").start(steps(json!([{ "do": "sleep", "ms": 2000 }, { "do": "count" }]))).await;
    let host = host.kill().start();
    assert_eq!(result(&host.agent("probe").settled(&task).await), json!({ "count": 1 }));
}

/// A2A 2049.
#[tokio::test]
async fn parallel_blocking_sends_all_complete() {
    let host = Site::with(&["probe"]).start();
    let probe = host.agent("probe");
    join_all((0..200).map(|_| probe.send(steps(json!([{ "do": "sleep", "ms": 2000 }])))))
        .await
        .iter()
        .for_each(assert_completed);
}

/// strands harness-sdk 2245; a2a-python 585 and a2a-java 810.
#[tokio::test]
async fn a_crash_shows_everywhere_and_webhooks_carry_their_credentials() {
    let receiver = Upstream::ok().await;
    let host = Site::with(&["probe"]).config(&format!("[push]\nallow = [\"{}\"]", receiver.url)).start();
    let config =
        json!({ "url": receiver.url, "token": "y", "authentication": { "scheme": "Bearer", "credentials": "x" } });
    let crash = with_hook(steps(json!([{ "do": "sleep", "ms": 20 }, { "do": "panic" }])), config);
    let events = host.agent("probe").open("SendStreamingMessage", crash).await.rest().await;
    let seen = &receiver.sees(2).await[1];
    for holder in
        [&events[1]["statusUpdate"], &seen.json()["statusUpdate"], &host.agent("probe").get(&events[0]["task"]).await]
    {
        assert_failed(holder, "trap");
    }
    assert_eq!((seen.header("authorization"), seen.header("x-a2a-notification-token")), ("Bearer x", "y"));
}

/// a2a-python 1170, a2a-js 132.
#[tokio::test]
async fn cancel_is_written_and_stops_the_agent() {
    let host = Site::with(&["probe"]).start();
    let probe = host.agent("probe");
    let chatty = steps(json!([{ "do": "chunks", "count": 100_000, "delay_ms": 1 }]));
    for task in
        [probe.start(steps(json!([{ "do": "spin" }]))).await, probe.start(chatty).await, probe.send(ask()).await]
    {
        let canceled = probe.on("CancelTask", &task).await.unwrap();
        pause(100).await;
        assert_eq!((state(&canceled), &probe.get(&task).await), ("CANCELED", &canceled));
    }
}

/// a2a-js 632, a2a-rust 66, crewAI 4166.
#[tokio::test]
async fn a_task_has_one_id_and_one_turn_at_a_time() {
    let host = Site::with(&["probe"]).start();
    let probe = host.agent("probe");
    let task = probe.send(ask()).await;
    for _ in 0..2 {
        assert_eq!(probe.send(answering(&task, ask())).await["id"], task["id"]);
    }
    let params = || json!({ "message": answering(&task, sleeping()), "configuration": { "returnImmediately": true } });
    let racing = join_all((0..10).map(|_| probe.call("SendMessage", params()))).await;
    assert_eq!(racing.iter().filter(|sent| sent.as_ref().is_err_and(|fault| fault.code == -32004)).count(), 9);
    probe.on("CancelTask", &task).await.unwrap();
    assert_has(
        probe.try_send(answering(&task, ask())).await.unwrap_err().message,
        "keep the contextId and drop the taskId",
    );
}

/// a2a-go 439, a2a-java 990.
#[tokio::test]
async fn at_a_question_a_send_closes_and_a_subscription_stays_open() {
    let host = Site::with(&["probe"]).start();
    let probe = host.agent("probe").via(Binding::Rest);
    let task = probe.stream(ask()).await.rest().await[0]["task"].take();
    let mut watcher = probe.subscribe(&task).await;
    assert_eq!(state(&watcher.one().await["task"]), "INPUT_REQUIRED");
    probe.send(answering(&task, steps(json!([])))).await;
    assert_eq!(
        watcher.rest().await.iter().map(|event| state(&event["statusUpdate"])).collect::<Vec<_>>(),
        ["WORKING", "COMPLETED"]
    );
    assert_eq!(http::get(&format!("{}/tasks/unknown:subscribe", probe.url()), http::V1).await.status, 404);
}

/// a2a-rs 201. Oversized bodies are in `requests.rs`.
#[tokio::test]
async fn a_silent_stream_is_kept_alive() {
    let host = Site::with(&["probe"]).start();
    let (url, body) = (host.agent("probe").url() + "/message:stream", json!({ "message": sleeping() }).to_string());
    let mut stream = http::open("POST", &url, http::V1, body, false).await.unwrap();
    assert_eq!(
        (&stream.headers()["cache-control"], &stream.headers()["x-accel-buffering"]),
        (&"no-cache".parse().unwrap(), &"no".parse().unwrap())
    );
    let mut seen = Vec::new();
    while !seen.ends_with(b"\n\n: keep-alive\n\n") {
        seen.extend(
            tokio::time::timeout(PATIENCE, stream.frame()).await.unwrap().unwrap().unwrap().into_data().unwrap(),
        );
    }
}

/// a2a-python 1159.
#[tokio::test]
async fn someone_elses_task_looks_like_a_missing_one() {
    let host = Site::new().agent("probe", "probe", "public = true").start();
    let (owner, stranger) = (host.agent("probe"), host.agent("probe").stranger());
    let task = owner.start(sleeping()).await;
    for method in [
        "GetTask",
        "CancelTask",
        "SubscribeToTask",
        "SendMessage",
        "ListTaskPushNotificationConfigs",
        "CreateTaskPushNotificationConfig",
        "DeleteTaskPushNotificationConfig",
    ] {
        let about = async |id: &Value| {
            let params = json!({ "id": id, "taskId": id, "url": "https://hooks.invalid/", "message": with(ask(), "taskId", id) });
            format!("{:?}", stranger.call(method, params).await.unwrap_err())
        };
        assert_eq!(about(&task["id"]).await, about(&json!("01a2d5ad-8f28-7000-974f-681a6ba81036")).await, "{method}");
    }
    let delete = format!("{}/tasks/{}", owner.url(), task["id"].as_str().unwrap());
    assert_eq!(http::send("DELETE", &delete, &[http::V1[0], ("via", "proxy")], "").await.status, 404);
    assert_eq!(state(&owner.get(&task).await), "WORKING");
}

/// a2a-python 1038; adk-python 6686 and 7230.
#[tokio::test]
async fn chunks_add_up() {
    let host = Site::with(&["probe", "hostile"]).start();
    assert_failed(&host.agent("hostile").send(data(json!({ "attack": "append-to-nothing" }))).await, "does not exist");
    let events =
        host.agent("probe").stream(steps(json!([{ "do": "chunks", "count": 3, "delay_ms": 10 }]))).await.rest().await;
    assert_eq!(events.iter().filter(|event| event.get("task").is_some()).count(), 1);
    assert_eq!(texts(&host.agent("probe").get(&events[0]["task"]).await["artifacts"][0]), numbers(3));
}

/// A2A 1263.
#[tokio::test]
async fn a_task_that_changes_between_pages_is_not_repeated() {
    let host = Site::with(&["probe"]).start();
    let probe = host.agent("probe");
    let mut tasks = Vec::new();
    for _ in 0..4 {
        tasks.push(probe.send(ask()).await);
    }
    let first = probe.call("ListTasks", json!({ "pageSize": 2 })).await.unwrap();
    pause(2).await;
    for changed in [3, 1] {
        probe.on("CancelTask", &tasks[changed]).await.unwrap();
    }
    let second = probe.call("ListTasks", json!({ "pageToken": first["nextPageToken"] })).await.unwrap();
    assert_eq!(items(&second["tasks"]), &tasks[..1]);
}

/// a2a-go 373, a2a-js 584, a2a-python 786.
#[tokio::test]
async fn a_private_webhook_needs_to_be_listed() {
    let (listed, unlisted) = (Upstream::ok().await, Upstream::ok().await);
    let host = Site::with(&["probe"]).config(&format!("[push]\nallow = [\"{}\"]", listed.url)).start();
    let probe = host.agent("probe");
    let task = probe.send(ask()).await;
    for url in [
        unlisted.url.clone(),
        format!("https://127.1:{}", unlisted.port),
        format!("https://localhost:{}", unlisted.port),
    ] {
        assert_eq!(probe.call("SendMessage", with_hook(ask(), json!({ "url": url }))).await.unwrap_err().code, -32602);
        assert_eq!(
            probe
                .call("CreateTaskPushNotificationConfig", json!({ "taskId": task["id"], "url": url }))
                .await
                .unwrap_err()
                .code,
            -32602
        );
    }
    probe.call("SendMessage", with_hook(answering(&task, ask()), json!({ "url": listed.url }))).await.unwrap();
    listed.sees(2).await;
    assert_eq!(unlisted.connections(), 0);
}

/// a2a-python 398, adk-python 2467, agentgateway 1031 and 2701.
#[tokio::test]
async fn every_url_of_a_card_is_the_public_one() {
    let site = Site::new().agent("echo", "echo", "public = true\nlist_grpc = true");
    let host = site.config("public_url = \"https://gateway.example/a2a/\"").start();
    let card = host.agent("echo").card().await;
    let urls: Vec<_> =
        items(&card["supportedInterfaces"]).iter().chain([&card]).map(|one| one["url"].as_str().unwrap()).collect();
    let public = "https://gateway.example/a2a/agents/echo";
    assert_eq!(urls, [public, public, "gateway.example:443", public, public]);
    let through_proxy =
        [("host", "gateway.example"), ("x-forwarded-proto", "http"), ("x-forwarded-host", "other.example")];
    assert_eq!(http::get(&format!("{}/a2a/agents/echo", host.url), &through_proxy).await.json(), card);
}

/// kagent 1118, a2a-java 189, aisix 913.
#[tokio::test]
async fn the_card_is_wherever_clients_look() {
    let host = Site::with(&["echo"]).start();
    let card = host.agent("echo").card().await;
    for path in [
        "/agents/echo/",
        "/agents/echo/.well-known/agent-card.json",
        "/agents/echo/.well-known/agent.json",
        "/.well-known/agent.json",
    ] {
        assert_eq!(http::get(&format!("{}{path}", host.url), &[]).await.json(), card, "{path}");
    }
}

/// aura 451, litellm 30795, a2a-samples 599. The signature reports (a2a-js 605 and 663) are in `real_clients.rs`.
#[tokio::test]
async fn every_listed_interface_works_in_its_listed_version() {
    let host = Site::new().agent("echo", "echo", "list_grpc = true").start();
    let card = host.agent("echo").card().await;
    assert_eq!((items(&card["supportedInterfaces"]).len(), &card["url"]), (4, &card["supportedInterfaces"][3]["url"]));
    for interface in items(&card["supportedInterfaces"]) {
        let [url, binding, version] =
            ["url", "protocolBinding", "protocolVersion"].map(|key| interface[key].as_str().unwrap());
        let root = url.trim_end_matches("/agents/echo");
        let agent = match (binding, version) {
            ("JSONRPC", _) => Agent::new(root, "echo", Binding::JsonRpc),
            ("HTTP+JSON", _) => Agent::new(root, "echo", Binding::Rest),
            _ => Agent::new(&format!("http://{url}"), interface["tenant"].as_str().unwrap(), Binding::Grpc),
        };
        let (method, role) = if version == "0.3" { ("message/send", "user") } else { ("SendMessage", "ROLE_USER") };
        let answer = agent
            .header("a2a-version", version)
            .call(method, json!({ "message": with(text("hi"), "role", role) }))
            .await;
        assert_has(answer.unwrap().to_string().to_lowercase(), "completed");
    }
}
