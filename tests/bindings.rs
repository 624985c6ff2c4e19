//! One table of cases, run against JSON-RPC, HTTP+JSON and gRPC.

use crate::support::*;

async fn on_each_binding(case: impl AsyncFn(&Host, Binding)) {
    let needy = components::described(
        r#"{"description": "Needs one.", "extensions": [{"uri": "urn:a", "required": true}, {"uri": "urn:b"}]}"#,
    );
    for binding in Binding::ALL {
        let site = Site::with(&["echo", "probe", "toolbox"]).agent("plain", "echo", "extended_card = false");
        site.write("agents/needy.wasm", &needy);
        println!("on {binding:?}");
        case(&site.start(), binding).await;
    }
}

#[tokio::test]
async fn errors_are_alike() {
    on_each_binding(async |host, binding| {
        let probe = host.agent("probe").via(binding);
        let (done, paused) = (probe.send(steps(json!([]))).await, probe.send(steps(json!([{ "do": "ask" }]))).await);
        let running = probe.start(steps(json!([{ "do": "sleep", "ms": 600_000 }]))).await;
        let send = |message: Value| ("SendMessage", json!({ "message": message }));
        let hook = |url: &str| ("CreateTaskPushNotificationConfig", json!({ "taskId": done["id"], "url": url }));
        let missing = "01a2d5ad-8f28-7000-974f-681a6ba81036";

        // The reason, then the code on each binding.
        const NOT_FOUND: (&str, [i64; 3]) = ("TASK_NOT_FOUND", [-32001, 404, 5]);
        const UNSUPPORTED: (&str, [i64; 3]) = ("UNSUPPORTED_OPERATION", [-32004, 400, 9]);
        const INVALID: (&str, [i64; 3]) = ("INVALID_PARAMS", [-32602, 400, 3]);
        const MEDIA: (&str, [i64; 3]) = ("CONTENT_TYPE_NOT_SUPPORTED", [-32005, 400, 3]);
        const VERSION: (&str, [i64; 3]) = ("VERSION_NOT_SUPPORTED", [-32009, 400, 9]);
        let agent = |name: &str| host.agent(name).via(binding);
        let cases = [
            (agent("probe"), ("GetTask", json!({ "id": missing })), NOT_FOUND, ""),
            (agent("probe"), ("GetTask", json!({ "id": "nonsense" })), NOT_FOUND, ""),
            (agent("echo"), ("GetTask", json!({ "id": done["id"] })), NOT_FOUND, ""),
            (agent("probe"), ("CancelTask", json!({ "id": missing })), NOT_FOUND, ""),
            (agent("probe"), ("SubscribeToTask", json!({ "id": missing })), NOT_FOUND, ""),
            (agent("probe"), send(with(text("x"), "taskId", missing)), NOT_FOUND, ""),
            (
                agent("probe"),
                ("GetTaskPushNotificationConfig", json!({ "taskId": done["id"], "id": "x" })),
                NOT_FOUND,
                "",
            ),
            (agent("probe"), ("ListTaskPushNotificationConfigs", json!({ "taskId": missing })), NOT_FOUND, ""),
            (
                agent("probe"),
                ("DeleteTaskPushNotificationConfig", json!({ "taskId": missing, "id": "x" })),
                NOT_FOUND,
                "",
            ),
            (
                agent("probe"),
                ("CancelTask", json!({ "id": done["id"] })),
                ("TASK_NOT_CANCELABLE", [-32002, 400, 9]),
                "",
            ),
            (agent("probe"), ("SubscribeToTask", json!({ "id": done["id"] })), UNSUPPORTED, ""),
            (agent("probe"), send(answering(&done, text("x"))), UNSUPPORTED, ""),
            (
                agent("probe"),
                ("SendStreamingMessage", json!({ "message": answering(&running, text("x")) })),
                UNSUPPORTED,
                "",
            ),
            (agent("plain"), ("GetExtendedAgentCard", json!({})), UNSUPPORTED, ""),
            (
                agent("probe"),
                send(with(answering(&paused, text("x")), "contextId", "other")),
                INVALID,
                "message.contextId",
            ),
            (agent("probe"), send(message(json!([]))), INVALID, "message.parts"),
            (agent("probe"), send(message(json!([{ "text": "x" }, {}]))), INVALID, "message.parts[1]"),
            (agent("probe"), send(with(text("x"), "messageId", "")), INVALID, "message.messageId"),
            (agent("probe"), send(with(text("x"), "messageId", "x".repeat(513))), INVALID, "message.messageId"),
            (agent("probe"), send(with(text("x"), "role", "ROLE_UNSPECIFIED")), INVALID, "message.role"),
            (agent("probe"), ("SendMessage", json!({})), INVALID, "message"),
            (agent("probe"), ("GetTask", json!({ "id": done["id"], "historyLength": -1 })), INVALID, "historyLength"),
            (agent("probe"), ("ListTasks", json!({ "pageSize": 0 })), INVALID, "pageSize"),
            (agent("probe"), ("ListTasks", json!({ "pageSize": 101 })), INVALID, "pageSize"),
            (agent("probe"), ("ListTasks", json!({ "pageToken": "invalid-token-xyz" })), INVALID, "pageToken"),
            (agent("probe"), hook(""), INVALID, "url"),
            (agent("probe"), hook("file:///etc/passwd"), INVALID, "url"),
            (
                agent("toolbox"),
                send(message(json!([{ "raw": "AA==", "mediaType": "audio/wav" }]))),
                MEDIA,
                "message.parts[0]",
            ),
            (agent("needy"), send(text("x")), ("EXTENSION_SUPPORT_REQUIRED", [-32008, 400, 9]), ""),
            (agent("echo").header("a2a-version", "1.1"), send(text("x")), VERSION, ""),
            (agent("echo").header("a2a-version", ""), send(text("x")), VERSION, ""),
            (agent("echo").stranger(), send(text("x")), ("UNAUTHENTICATED", [-32600, 401, 16]), ""),
            (agent("nobody"), send(text("x")), ("AGENT_NOT_FOUND", [-32601, 404, 5]), ""),
        ];
        for (agent, (method, params), (reason, codes), field) in cases {
            let mut answer = agent.open(method, params.clone()).await;
            assert!(!answer.is_event_stream(), "{method} {params}");
            let fault = answer.next().await.unwrap().expect_err(&format!("{method} {params}"));
            assert_eq!(
                (&*fault.reason, fault.code, &*fault.field),
                (reason, codes[binding as usize], field),
                "{method} {params}"
            );
        }
    })
    .await;
}

#[tokio::test]
async fn sending_streaming_and_canceling_are_alike() {
    on_each_binding(async |host, binding| {
        let (echo, probe) = (host.agent("echo").via(binding), host.agent("probe").via(binding));
        let parts = json!([{ "text": "hi" }, { "raw": "AP8=", "filename": "f", "mediaType": "a/b" }, { "data": { "a": [1.5, "x", true] } }]);
        let task = echo.header("a2a-version", "1.0.1").send(with(message(parts.clone()), "contextId", "mine")).await;
        assert_eq!((&task["artifacts"][0]["parts"], &task["contextId"]), (&parts, &json!("mine")));
        assert_eq!(echo.get(&task).await, task);
        assert_eq!(echo.via(Binding::JsonRpc).get(&task).await["artifacts"], task["artifacts"]);

        let events = probe.stream(steps(json!([{ "do": "chunks", "count": 3 }, { "do": "ask" }]))).await.rest().await;
        assert_eq!((events.len(), streamed(&events)), (5, numbers(3)));
        let flags = |flag: &str| events[1..4].iter().map(|event| event["artifactUpdate"][flag] == true).collect::<Vec<_>>();
        assert_eq!((flags("append"), flags("lastChunk")), (vec![false, true, true], vec![false, false, true]));
        assert_eq!(state(&events[4]["statusUpdate"]), "INPUT_REQUIRED");

        let task = &events[0]["task"];
        let resumed = probe.start(answering(task, steps(json!([{ "do": "spin" }])))).await;
        assert_eq!((state(&resumed), &resumed["contextId"]), ("WORKING", &task["contextId"]));
        let watcher = probe.subscribe(task).await;
        assert_eq!(state(&probe.on("CancelTask", task).await.unwrap()), "CANCELED");
        assert_eq!(state(&watcher.rest().await[1]["statusUpdate"]), "CANCELED");

        let history = async |length: u32| probe.call("GetTask", json!({ "id": task["id"], "historyLength": length })).await.unwrap()["history"].take();
        assert_eq!(history(0).await, Value::Null);
        assert_eq!(items(&history(2).await), &items(&history(9).await)[1..]);
        let short = json!({ "message": text("x"), "configuration": { "historyLength": 0 } });
        assert_eq!(echo.call("SendMessage", short).await.unwrap()["task"].get("history"), None);
    })
    .await;
}

#[tokio::test]
async fn every_ending_is_alike() {
    on_each_binding(async |host, binding| {
        let toolbox = host.agent("toolbox").via(binding);
        let bare = json!({ "message": data(json!({ "end": "reply" })) });
        let reply = toolbox.call("SendMessage", bare.clone()).await.unwrap();
        assert_eq!(
            (&reply["message"]["parts"][0]["text"], reply["message"].get("taskId")),
            (&json!("a bare reply"), None)
        );
        assert!(reply["message"]["contextId"].is_string());
        assert_eq!(toolbox.open("SendStreamingMessage", bare).await.rest().await, [reply]);
        assert!(items(&toolbox.call("ListTasks", json!({})).await.unwrap()["tasks"]).is_empty());

        let announced = toolbox.send(data(json!({ "end": "reply", "use": "progress", "text": "thinking" }))).await;
        assert_eq!((state(&announced), said(&announced)), ("COMPLETED", "a bare reply"));
        assert_eq!(state(&toolbox.send(data(json!({ "end": "reject" }))).await), "REJECTED");
        assert_failed(&toolbox.send(data(json!({ "end": "error" }))).await, "it went wrong");
        let events = toolbox.stream(data(json!({ "end": "auth" }))).await.rest().await;
        assert_eq!(state(&events.last().unwrap()["statusUpdate"]), "AUTH_REQUIRED");
        assert_completed(&toolbox.send(answering(&events[0]["task"], text("untyped text suits any agent"))).await);
        assert_completed(&toolbox.send(message(json!([{ "raw": "AA==", "mediaType": "IMAGE/png; q=1" }]))).await);
    })
    .await;
}

#[tokio::test]
async fn extensions_and_the_extended_card_are_alike() {
    on_each_binding(async |host, binding| {
        let needy = host.agent("needy").via(binding).header("a2a-extensions", "urn:unknown, urn:a");
        let mut answer = needy.open("SendMessage", json!({ "message": text("x") })).await;
        assert_eq!(answer.headers["a2a-extensions"], "urn:a");
        assert_completed(&answer.one().await["task"]);

        let toolbox = host.agent("toolbox").via(binding);
        let extended = toolbox.call("GetExtendedAgentCard", json!({})).await.unwrap();
        assert_eq!((items(&toolbox.card().await["skills"]).len(), &extended["skills"][1]["id"]), (1, &json!("hidden")));
        assert!(extended["signatures"][0]["signature"].is_string());
    })
    .await;
}

#[tokio::test]
async fn listing_is_alike() {
    on_each_binding(async |host, binding| {
        let probe = host.agent("probe").via(binding);
        let mut tasks = Vec::new();
        for number in 0..7 {
            let script = if number % 2 == 0 { json!([{ "do": "count" }]) } else { json!([{ "do": "ask" }]) };
            tasks.insert(
                0,
                probe.send(with(steps(script), "contextId", if number < 3 { "early" } else { "late" })).await,
            );
            pause(2).await;
        }
        let list = async |mut query: Value| {
            let mut found = Vec::new();
            loop {
                let page = probe.call("ListTasks", with(query.clone(), "pageSize", 2)).await.unwrap();
                assert_eq!(page["pageSize"], 2);
                found.extend(
                    items(&page["tasks"])
                        .iter()
                        .map(|task| tasks.iter().position(|own| own["id"] == task["id"]).unwrap()),
                );
                if page["nextPageToken"].as_str().unwrap_or_default().is_empty() {
                    assert_eq!(page["totalSize"].as_u64().unwrap_or(0), found.len() as u64);
                    return found;
                }
                query["pageToken"] = page["nextPageToken"].clone();
            }
        };
        assert_eq!(list(json!({})).await, [0, 1, 2, 3, 4, 5, 6]);
        assert_eq!(list(json!({ "status": "TASK_STATE_INPUT_REQUIRED" })).await, [1, 3, 5]);
        assert_eq!(list(json!({ "contextId": "early" })).await, [4, 5, 6]);
        assert_eq!(list(json!({ "contextId": "late", "status": "TASK_STATE_COMPLETED" })).await, [0, 2]);
        assert_eq!(list(json!({ "statusTimestampAfter": tasks[2]["status"]["timestamp"] })).await, [0, 1, 2]);
        assert!(list(json!({ "contextId": "none" })).await.is_empty());
        probe.on("CancelTask", &tasks[5]).await.unwrap();
        assert_eq!(list(json!({})).await, [5, 0, 1, 2, 3, 4, 6]);
        assert_eq!(list(json!({ "status": "TASK_STATE_INPUT_REQUIRED" })).await, [1, 3]);

        let echo = host.agent("echo").via(binding);
        let founder = echo.send(text("starts a context")).await;
        let joiner = echo.send(with(text("joins it"), "contextId", &founder["contextId"])).await;
        let together = echo
            .call("ListTasks", json!({ "contextId": founder["contextId"], "includeArtifacts": true }))
            .await
            .unwrap();
        assert_eq!((&together["tasks"], &together["totalSize"]), (&json!([joiner, founder]), &json!(2)));
        assert!(list(json!({ "contextId": founder["contextId"] })).await.is_empty());

        let plain = probe.call("ListTasks", json!({ "historyLength": 0 })).await.unwrap();
        assert!(
            items(&plain["tasks"]).iter().all(|task| task.get("artifacts").is_none() && task.get("history").is_none())
        );
        let full = probe.call("ListTasks", json!({ "includeArtifacts": true })).await.unwrap();
        assert_eq!((&full["tasks"][1], &full["pageSize"]), (&tasks[0], &json!(50)));
        assert!(binding == Binding::Grpc || full["tasks"][0]["artifacts"] == json!([]));
    })
    .await;
}

#[tokio::test]
async fn push_configs_are_alike() {
    on_each_binding(async |host, binding| {
        let echo = host.agent("echo").via(binding);
        // The task has ended, so nothing is ever sent to these.
        let task = echo.send(text("x")).await["id"].take();
        let named = json!({ "taskId": task, "id": "a", "url": "https://hooks.invalid/a", "token": "t", "authentication": { "scheme": "Bearer", "credentials": "c" } });
        assert_eq!(echo.call("CreateTaskPushNotificationConfig", named.clone()).await.unwrap(), named);
        let unnamed = || echo.call("CreateTaskPushNotificationConfig", json!({ "taskId": task, "url": "https://hooks.invalid/b" }));
        for _ in 0..9 {
            assert!(unnamed().await.unwrap()["id"].as_str().unwrap().len() > 8);
        }
        assert_has(unnamed().await.unwrap_err().message, "10 push configs");

        let which = json!({ "taskId": task, "id": "a" });
        assert_eq!(echo.call("GetTaskPushNotificationConfig", which.clone()).await.unwrap(), named);
        let first = echo.call("ListTaskPushNotificationConfigs", json!({ "taskId": task, "pageSize": 9 })).await.unwrap();
        let rest = echo.call("ListTaskPushNotificationConfigs", json!({ "taskId": task, "pageToken": first["nextPageToken"] })).await;
        assert_eq!((items(&first["configs"]).len(), &rest.unwrap()["configs"]), (9, &json!([named])));
        for _ in 0..2 {
            echo.call("DeleteTaskPushNotificationConfig", which.clone()).await.unwrap();
        }
        assert_eq!(echo.call("GetTaskPushNotificationConfig", which).await.unwrap_err().reason, "TASK_NOT_FOUND");
    })
    .await;
}
