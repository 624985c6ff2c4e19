//! Who may call, and whose tasks they see.

use crate::support::*;

#[tokio::test]
async fn only_a_local_request_needs_no_credentials() {
    let host = Site::with(&["echo"]).start();
    let (echo, by_name) = (host.agent("echo"), format!("localhost:{}", host.port()));
    for local in [echo.clone(), echo.header("host", &by_name), echo.header("origin", &host.url)] {
        assert_completed(&local.send(text("hi")).await);
    }
    for (name, value) in [
        ("host", "rebound.example"),
        ("host", "localhost.example"),
        ("origin", "https://evil.example"),
        ("origin", "http://127.0.0.1:1"),
        ("origin", "null"),
        ("forwarded", "for=203.0.113.7"),
        ("x-forwarded-proto", "https"),
        ("x-real-ip", "203.0.113.7"),
        ("via", "1.1 proxy"),
    ] {
        for binding in Binding::ALL {
            let refused = echo.via(binding).header(name, value).try_send(text("hi")).await;
            assert_eq!(refused.unwrap_err().reason, "UNAUTHENTICATED", "{name}: {value}");
        }
    }
    let refused = http::send("POST", &echo.url(), &[("via", "proxy")], "{}").await;
    assert_eq!((refused.status, refused.header("www-authenticate")), (401, "Bearer"));
    assert!(echo.card().await.get("securitySchemes").is_none());
    assert!(echo.stranger().card().await["securitySchemes"]["bearer"].is_object());
    assert_eq!(echo.call("ListTasks", json!({})).await.unwrap()["totalSize"], 3);
}

#[tokio::test]
async fn with_a_public_url_nobody_is_local() {
    let host = Site::with(&["echo"])
        .agent("open", "echo", "public = true")
        .env("AGENTYARD_PUBLIC_URL", "https://a.example")
        .start();
    assert_eq!(host.agent("echo").try_send(text("hi")).await.unwrap_err().reason, "UNAUTHENTICATED");
    assert_completed(&host.agent("open").send(text("hi")).await);
    let listed = http::get(&format!("{}/agents", host.url), &[]).await.json();
    assert_eq!(
        items(&listed["agents"]).iter().map(|card| &card["url"]).collect::<Vec<_>>(),
        ["https://a.example/agents/open"]
    );
}

#[tokio::test]
async fn anonymous_callers_are_strangers_to_each_other() {
    let host = Site::new().agent("echo", "echo", "public = true").start();
    let (anonymous, hello) = (host.agent("echo").stranger(), text("hello"));
    let task = anonymous.send(hello.clone()).await;
    assert_ne!(anonymous.send(hello).await["id"], task["id"]);
    assert_eq!(anonymous.get(&task).await, task);
    assert_eq!(
        anonymous.send(with(text("more"), "contextId", &task["contextId"])).await["contextId"],
        task["contextId"]
    );

    let local = host.agent("echo").send(text("private")).await;
    for context in [json!("chosen"), local["contextId"].clone()] {
        assert_eq!(
            anonymous.try_send(with(text("x"), "contextId", context)).await.unwrap_err().field,
            "message.contextId"
        );
    }
    for method in ["ListTasks", "GetExtendedAgentCard"] {
        assert_eq!(anonymous.call(method, json!({})).await.unwrap_err().reason, "UNAUTHENTICATED");
    }
    let id = task["id"].as_str().unwrap();
    let guess = format!("{}{}", &id[..35], if id.ends_with('0') { '1' } else { '0' });
    assert_eq!(anonymous.call("GetTask", json!({ "id": guess })).await.unwrap_err().reason, "TASK_NOT_FOUND");
}

#[tokio::test]
async fn only_anonymous_tasks_expire() {
    let host =
        Site::new().agent("echo", "echo", "public = true").config("[limits]\nanonymous_tasks = \"200ms\"").start();
    let (local, anonymous) = (host.agent("echo"), host.agent("echo").stranger());
    let (kept, passing) = (local.send(text("a")).await, anonymous.send(text("b")).await);
    eventually("the task expires", async || anonymous.on("GetTask", &passing).await.is_err()).await;
    assert_eq!(local.get(&kept).await, kept);
}

#[tokio::test]
async fn cors_is_only_for_listed_origins() {
    let host = Site::with(&["echo"]).config("[cors]\norigins = [\"https://App.example/\"]").start();
    let url = host.agent("echo").url();
    let preflight = async |url: &str, origin: &str| {
        let headers = [
            ("origin", origin),
            ("access-control-request-method", "POST"),
            ("access-control-request-headers", "a2a-version"),
        ];
        http::send("OPTIONS", url, &headers, "").await
    };
    let allowed = preflight(&url, "https://app.example").await;
    assert_eq!(allowed.header("access-control-allow-origin"), "https://app.example");
    assert_eq!(allowed.header("access-control-allow-headers"), "a2a-version");
    assert_completed(&host.agent("echo").header("origin", "https://app.example").send(text("hi")).await);
    assert_eq!(preflight(&url, "https://other.example").await.header("access-control-allow-origin"), "");

    let plain = Site::with(&["echo"]).start();
    assert_eq!(
        preflight(&plain.agent("echo").url(), "https://app.example").await.header("access-control-allow-origin"),
        ""
    );
}
