//! Outbound HTTP. Each case runs through `wasi:http` (the probe) and the small import (the toolbox).

use std::sync::Arc;

use futures_util::{StreamExt, stream};

use crate::support::*;

pub fn site(grant: &str) -> Site {
    Site::new().agent("probe", "probe", grant).agent("toolbox", "toolbox", grant)
}

/// The response through each door, or else `{"error"}`.
pub async fn through_both(host: &Host, request: Value) -> [Value; 2] {
    let wasi = result(&host.agent("probe").send(steps(json!([with(request.clone(), "do", "fetch")]))).await);
    let small = result(&host.agent("toolbox").send(data(with(request, "use", "http"))).await);
    [wasi, small.get("ok").unwrap_or(&small).clone()]
}

async fn assert_refused(host: &Host, request: Value) {
    let [wasi, small] = through_both(host, request.clone()).await;
    assert!(
        wasi["error"].to_string().contains("Denied") && small["error"].to_string().contains("not-granted"),
        "{request}: {wasi} {small}"
    );
}

#[tokio::test]
async fn with_no_rule_nothing_leaves_and_the_operator_learns_what_would_allow_it() {
    let upstream = Upstream::ok().await;
    let host = site("").start();
    let request = json!({ "method": "POST", "url": format!("{}/v1/orders?card=4111", upstream.url), "body": "x" });
    assert_refused(&host, request.clone()).await;
    let socket = host.agent("toolbox").send(data(json!({ "use": "connect", "address": &upstream.url[7..] }))).await;
    assert_has(&result(&socket)["error"], "denied");
    assert_eq!(upstream.connections(), 0);

    let records: Value = serde_json::from_str(&host.run(&["audit", "--json"], "").await.ok()).unwrap();
    assert_eq!(
        (items(&records).len(), &records[0]["action"], &records[0]["agent"]),
        (2, &json!("http-refused"), &json!("probe"))
    );
    assert!(!records.to_string().contains("4111") && !host.log().contains("4111"));
    assert_has(host.log(), records[0]["remedy"].to_string().as_str());
    host.write("agents/probe.toml", records[0]["remedy"].as_str().unwrap());
    eventually("the printed rule allows it", async || through_both(&host, request.clone()).await[0]["status"] == 200)
        .await;
}

#[tokio::test]
async fn a_rule_allows_only_what_it_names() {
    let (upstream, other) = (Upstream::ok().await, Upstream::ok().await);
    let host = site(&(upstream.rule("/read/*", "") + &upstream.rule("/write", "methods = [\"POST\"]"))).start();
    let (url, port) = (&upstream.url, upstream.port);
    for (method, url) in [
        ("POST", format!("{url}/read/a")),
        ("DELETE", format!("{url}/write")),
        ("GET", format!("{url}/admin")),
        ("GET", format!("{url}/read/../admin")),
        ("GET", format!("{url}/read/%2E%2e/admin")),
        ("GET", format!("{url}/read/..%2fadmin")),
        ("GET", format!("{url}/read/..;/admin")),
        ("POST", format!("{url}/write?_method=DELETE")),
        ("GET", format!("https://127.0.0.1:{port}/read/a")),
        ("GET", format!("http://localhost:{port}/read/a")),
        ("GET", format!("{}/read/a", other.url)),
    ] {
        assert_refused(&host, json!({ "method": method, "url": url })).await;
    }
    assert_has(result(&host.agent("toolbox").send(data(json!({ "use": "http", "url": "nope" }))).await), "invalid");
    let disguised =
        through_both(&host, json!({ "url": format!("http://127.0.0.1:{port}@127.0.0.1:{}/read/a", other.port) })).await;
    assert!(disguised.iter().all(|answer| answer["error"].is_string()));
    assert_eq!((upstream.connections(), other.connections()), (0, 0));

    for answer in through_both(&host, json!({ "url": format!("http://0x7f.1:{port}/x/../read/a?b=c") })).await {
        assert_eq!((&answer["status"], &answer["body"]), (&json!(200), &json!("ok")));
    }
    let large = "x".repeat(300_000);
    through_both(&host, json!({ "method": "POST", "url": format!("{url}/write"), "body": large })).await;
    let seen = upstream.seen();
    assert!(seen[..2].iter().all(|seen| seen.target == "/read/a?b=c" && seen.header("host") == &url[7..]));
    assert!(seen.len() == 4 && seen[2..].iter().all(|seen| seen.body == large && seen.method == "POST"));
    assert_eq!(upstream.connections(), 2, "one for each agent");
}

#[tokio::test]
async fn headers_cannot_redirect_a_request() {
    let upstream = Upstream::ok().await;
    let host = site(&upstream.rule("/", "headers = { X-Team = \"ours\" }")).start();
    let sly = json!({ "X-HTTP-Method-Override": "DELETE", "x_http_method": "DELETE", "X-Original-URL": "/admin", "X-Forwarded-Host": "other", "x-team": "theirs", "x-own": "kept" });
    through_both(&host, json!({ "url": upstream.url, "headers": sly })).await;
    through_both(&host, json!({ "url": upstream.url, "headers": { "Host": "other", "x-own": "kept" } })).await;
    assert_eq!(upstream.seen().len(), 3, "wasi:http itself refuses a Host header");
    for seen in upstream.seen() {
        assert_eq!(
            (seen.header("host"), seen.header("x-team"), seen.header("x-own")),
            (&upstream.url[7..], "ours", "kept")
        );
        assert!(
            seen.headers
                .values()
                .all(|value| !["DELETE", "/admin", "other", "theirs"].contains(&value.to_str().unwrap()))
        );
    }
}

#[tokio::test]
async fn a_redirect_is_the_guests_to_follow_and_is_checked_again() {
    let elsewhere = Upstream::ok().await;
    let location = elsewhere.url.clone();
    let upstream = Upstream::start(move |_| Reply::body("").status(302).header("location", &location)).await;
    let host = site(&upstream.rule("/", "")).start();
    for answer in through_both(&host, json!({ "url": upstream.url })).await {
        assert_eq!(answer["status"], 302);
        assert_refused(&host, json!({ "url": answer["headers"]["location"] })).await;
    }
    assert_eq!(elsewhere.connections(), 0);
}

#[tokio::test]
async fn no_rule_reaches_the_hosts_own_listener() {
    let upstream = Upstream::ok().await;
    let host = site("[[http]]\nurl = \"http://127.0.0.1:*\"\n[[http]]\nurl = \"http://localhost:*\"").start();
    for name in ["127.0.0.1", "localhost"] {
        assert_eq!(
            through_both(&host, json!({ "url": format!("http://{name}:{}/", upstream.port) })).await[0]["status"],
            200
        );
        assert_refused(&host, json!({ "url": format!("http://{name}:{}/agents", host.port()) })).await;
    }
}

#[tokio::test]
async fn https_needs_a_trusted_certificate_and_speaks_http2() {
    let authority = Authority::new();
    let upstream = Upstream::secure(&authority, |_| Reply::body("secure")).await;
    let host = site(&upstream.rule("/", "")).start();
    for answer in through_both(&host, json!({ "url": upstream.url })).await {
        assert_has(answer["error"].to_string().to_lowercase(), "certificate");
    }
    host.write("ca.pem", authority.pem());
    let (host, before) = (host.kill().config("[egress]\nca = [\"ca.pem\"]").start(), upstream.connections());
    for _ in 0..3 {
        assert!(
            through_both(&host, json!({ "url": upstream.url })).await.iter().all(|answer| answer["body"] == "secure")
        );
    }
    assert!(upstream.seen().iter().all(|seen| seen.version == ::http::Version::HTTP_2));
    assert_eq!((upstream.seen().len(), upstream.connections() - before), (6, 2));
}

#[tokio::test]
async fn a_response_reaches_the_caller_while_it_is_still_being_made() {
    let go_on = Arc::new(tokio::sync::Notify::new());
    let gate = go_on.clone();
    let upstream = Upstream::start(move |_| {
        let gate = gate.clone();
        Reply::chunks(stream::iter(["data: one\n\n".into()]).chain(stream::once(async move {
            gate.notified().await;
            "data: two\n\n".into()
        })))
    })
    .await;
    // With a secret in the grant, the body also passes the blanking.
    let host =
        Site::new().agent("toolbox", "toolbox", &upstream.rule("/", "headers = { a = \"{{secret.key}}\" }")).start();
    host.run(&["secret", "set", "key"], "a-long-enough-secret").await.ok();
    let mut events =
        host.agent("toolbox").stream(data(json!({ "use": "http", "url": upstream.url, "stream": true }))).await;
    events.one().await;
    assert_eq!(texts(&events.one().await["artifactUpdate"]["artifact"]), ["data: one\n\n"]);
    go_on.notify_one();
    assert_eq!(texts(&events.one().await["artifactUpdate"]["artifact"]), ["data: two\n\n"]);
}

#[tokio::test]
async fn a_guest_can_wait_on_several_calls() {
    let (quick, silent) = (Upstream::ok().await, std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let silent = format!("http://{}", silent.local_addr().unwrap());
    let host = site("[[http]]\nurl = \"http://127.0.0.1:*\"").start();
    let race = async |order: Value| result(&host.agent("toolbox").send(data(with(order, "use", "race"))).await);
    assert_eq!(race(json!({ "urls": [silent, quick.url] })).await, json!({ "ok": 1 }));
    assert_eq!(race(json!({ "urls": [silent], "ms": 50 })).await, json!({ "ok": null }));
}
