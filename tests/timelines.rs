//! Timelines, logs, traces, metrics and the console.

use crate::support::*;

#[tokio::test]
async fn a_timeline_tells_what_happened_and_guest_text_stays_text() {
    let upstream = Upstream::start(|_| Reply::body("").status(418)).await;
    let host = Site::new()
        .agent("toolbox", "toolbox", &upstream.rule("/ok", ""))
        .agent("probe", "probe", "[limits]\nfuel = 5_000_000")
        .start();
    let fetch = |path: &str| json!({ "use": "http", "url": format!("{}{path}?token=private", upstream.url) });
    let forged = "one\n    9.000s  status   completed\u{1b}[2J";
    let task = host
        .agent("toolbox")
        .send(data(json!({ "use": "all", "each": [{ "use": "log", "text": forged }, fetch("/ok"), fetch("/no")] })))
        .await;
    let story = host.story(&task).await;
    let kinds: Vec<_> = items(&story["timeline"]).iter().map(|entry| entry["kind"].as_str().unwrap()).collect();
    assert_eq!(kinds, ["message", "status", "log", "stdout", "stdout", "http", "refused", "artifact", "status"]);
    let (call, refusal) = (&story["timeline"][5], &story["timeline"][6]);
    assert_eq!(
        (&call["text"], &call["rule"]),
        (&json!(format!("GET {}/ok: 418", upstream.url)), &json!(format!("[[http]] {}/ok", upstream.url)))
    );
    assert!(call["ms"].as_f64() > Some(0.0) && story["caller"] == "local" && story["receipts"][0]["requests"] == 2);
    assert_has(&refusal["detail"], "[[http]]");
    for shown in [host.words(&format!("trace {}", id(&task))).await, host.words("logs toolbox").await] {
        assert!(
            shown.contains("log      one\n") && !shown.contains('\u{1b}') && !shown.contains("\n    9.000s"),
            "{shown}"
        );
    }
    let line: Value = serde_json::from_str(host.log().lines().find(|line| line.contains("\"log\"")).unwrap()).unwrap();
    assert_eq!(
        (&line["agent"], &line["task"], &line["trace"]),
        (&json!("toolbox"), &task["id"], &story["receipts"][0]["traceId"])
    );
    assert!(!host.log().contains("token=private"));

    let story = host.story(&host.agent("probe").send(steps(json!([{ "do": "spin" }]))).await).await;
    let limit = items(&story["timeline"]).iter().find(|entry| entry["kind"] == "limit").unwrap();
    assert_has(&limit["text"], "fuel = 5000000");
    assert_has(&limit["detail"], "probe::handle");
}

#[tokio::test]
async fn a_full_timeline_still_has_room_for_the_cause() {
    let host = Site::with(&["toolbox"]).start();
    let each = [vec![json!({ "use": "log", "text": "x".repeat(3000) }); 100], vec![json!({ "use": "panic" })]].concat();
    let story = host.story(&host.agent("toolbox").send(data(json!({ "use": "all", "each": each }))).await).await;
    assert!((20..40).contains(&entries(&story, "log").len()));
    assert_eq!((entries(&story, "dropped").len(), entries(&story, "crash").len()), (1, 1));
}

#[tokio::test]
async fn a_tenant_follows_its_agents_log_while_the_turn_runs() {
    use std::io::BufRead;
    let host = Site::new().agent("acme/toolbox", "toolbox", "").start();
    let key = host.key("--tenant acme --name a --can admin").await;
    let mut follow = host
        .command(BINARY, &["logs", "-f", "toolbox", "--url", &host.url, "--key", &key])
        .stdout(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = std::io::BufReader::new(follow.stdout.take().unwrap()).lines();
    for said in ["first", "second"] {
        let each = json!([{ "use": "progress" }, { "use": "sleep", "ms": 50 }, { "use": "log", "text": said }, { "use": "sleep", "ms": 600_000 }]);
        let task = host.agent("acme/toolbox").with_key(&key).start(data(json!({ "use": "all", "each": each }))).await;
        for kind in ["log   ", "stdout"] {
            assert_has(lines.next().unwrap().unwrap(), &format!("acme/toolbox {} {kind}   {said}", id(&task)));
        }
    }
    follow.kill().and_then(|()| follow.wait()).unwrap();
}

#[tokio::test]
async fn one_trace_spans_a_parent_its_child_their_call_and_the_webhook() {
    const TRACE: &str = "4bf92f3577b34da6a3ce929d0e0e4736";
    let (collector, upstream) = (Upstream::start(|_| Reply::body("")).await, Upstream::ok().await);
    let site = Site::new().config(&format!("[push]\nallow = [\"{}\"]", upstream.url)).agent(
        "root",
        "probe",
        "[[peers]]\nagent = \"child\"",
    );
    let site = site.agent("child", "probe", &upstream.rule("/", "")).env("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.url);
    let host = site
        .env("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json")
        .env("OTEL_EXPORTER_OTLP_HEADERS", "x-key=abc")
        .env("OTEL_BSP_SCHEDULE_DELAY", "600000")
        .start();
    let script = steps(
        json!([{ "do": "call", "agent": "child", "steps": [{ "do": "fetch", "url": format!("{}/call?private", upstream.url) }] }]),
    );
    let root = host
        .agent("root")
        .header("traceparent", &format!("00-{TRACE}-00f067aa0ba902b7-01"))
        .header("tracestate", "vendor=1");
    root.call(
        "SendMessage",
        json!({ "message": script, "configuration": { "taskPushNotificationConfig": { "url": upstream.url } } }),
    )
    .await
    .unwrap();
    assert!(upstream.sees(4).await.iter().all(|seen| seen.header("traceparent").starts_with(&format!("00-{TRACE}-"))));
    host.agent("child")
        .header("traceparent", "00-11111111111111111111111111111111-00f067aa0ba902b7-00")
        .send(steps(json!([])))
        .await;
    host.terminate().await;

    let [export] = &collector.seen()[..] else { panic!("{:?}", collector.seen()) };
    let sent = export.json()["resourceSpans"][0].take();
    assert_eq!((&*export.target, export.header("x-key")), ("/v1/traces", "abc"));
    assert!(sent["resource"].to_string().contains("agentyard") && !sent.to_string().contains("private"));
    let spans = items(&sent["scopeSpans"][0]["spans"]);
    assert!(spans.iter().all(|span| span["traceId"] == TRACE));
    let below = |parent: &Value, name: &str| {
        spans.iter().find(|span| span["parentSpanId"] == *parent && span["name"] == name).expect(name)["spanId"].clone()
    };
    let call = ["invoke_agent root", "peer", "invoke_agent child", "http"]
        .iter()
        .fold(json!("00f067aa0ba902b7"), |parent, name| below(&parent, name));
    let seen = upstream.seen().into_iter().find(|seen| seen.method == "GET").unwrap();
    assert_eq!(
        (seen.header("traceparent"), seen.header("tracestate")),
        (&*format!("00-{TRACE}-{}-01", call.as_str().unwrap()), "vendor=1")
    );
}

#[tokio::test]
async fn metrics_count_the_work_and_are_not_for_strangers() {
    let host = Site::with(&["probe"]).start();
    host.agent("probe").send(steps(json!([{ "do": "fetch", "url": "https://example.com/" }, { "do": "panic" }]))).await;
    host.agent("made-up-name").try_send(text("hi")).await.unwrap_err();
    let scrape = async |key: &str| {
        http::get(&format!("{}/metrics", host.url), &[("authorization", &format!("Bearer {key}"))]).await
    };
    let metrics = scrape("").await.text;
    for line in [
        "agentyard_turns_total{agent=\"probe\",state=\"failed\"} 1\n",
        "agentyard_turn_seconds_count{agent=\"probe\"} 1\n",
        "agentyard_operations_total{method=\"SendMessage\",outcome=\"OK\"} 1\n",
        "agentyard_http_requests_total{route=\"jsonrpc\",status=\"4xx\"} 1\n",
        "agentyard_refusals_total{reason=\"http-refused\"} 1\n",
        "agentyard_queue_length 0\n",
        "agentyard_ready 1\n",
    ] {
        assert_has(&metrics, line);
    }
    assert!(!metrics.contains("made-up-name"));
    let keys = [
        host.key("--name p --can metrics").await,
        host.key("--name c").await,
        host.key("--tenant acme --name a --can admin").await,
        String::new(),
    ];
    for (key, status) in keys.iter().zip([200, 403, 403, 401]) {
        assert_eq!(scrape(key).await.status, status);
    }
}
