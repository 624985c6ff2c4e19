//! A turn that is cut off runs again from its journal, and a failed one can be replayed offline.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use crate::support::*;

/// Answers everything but `/wait`, which hangs until the flag is set.
async fn gated() -> (Upstream, Arc<AtomicBool>) {
    let open = Arc::new(AtomicBool::new(false));
    let is_open = open.clone();
    let upstream = Upstream::start(move |seen| match &*seen.target {
        "/wait" if !is_open.load(SeqCst) => Reply::never(),
        "/chat/completions" => model_says(&["Hel", "lo"], 42),
        "/large" => Reply::body(vec![b'x'; 17 << 20]),
        _ => Reply::body("placed"),
    });
    (upstream.await, open)
}

fn anything_at(upstream: &Upstream) -> String {
    upstream.rule("/", "methods = [\"GET\", \"POST\"]")
}

fn count(upstream: &Upstream, target: &str) -> usize {
    upstream.seen().iter().filter(|seen| seen.target == target).count()
}

fn request(upstream: &Upstream, method: &str, path: &str) -> Value {
    json!({ "use": "http", "method": method, "url": format!("{}{path}", upstream.url) })
}

#[tokio::test]
async fn nothing_that_was_done_is_done_twice() {
    let (upstream, open) = gated().await;
    let grant = format!(
        "[llm]\nmodels = [\"chat\"]\n[[peers]]\nagent = \"probe\"\n[state]\nscopes = [\"agent\"]\n{}",
        anything_at(&upstream)
    );
    let site = Site::new().config(&format!("[models.chat]\nurl = \"{}\"", upstream.url)).agent(
        "probe",
        "probe",
        &anything_at(&upstream),
    );
    let host = site.agent("toolbox", "toolbox", &grant).start();
    let each = json!([
        { "use": "add", "scope": "agent", "key": "n" },
        { "use": "log", "text": "said once" },
        request(&upstream, "POST", "/order"),
        { "use": "chat", "request": { "messages": [] } },
        { "use": "send", "peer": "probe", "data": { "steps": [{ "do": "fetch", "url": format!("{}/wait", upstream.url) }] } },
        { "use": "add", "scope": "agent", "key": "n" },
    ]);
    let task = host.agent("toolbox").start(data(json!({ "use": "all", "each": each }))).await;
    eventually("the child is waiting", async || count(&upstream, "/wait") == 1).await;
    open.store(true, SeqCst);

    let host = host.kill().start();
    let done = host.agent("toolbox").settled(&task).await;
    let answers = &result(&done)["ok"];
    assert_eq!(
        [&answers[0], &answers[2]["body"], &answers[3]["text"], &answers[4]["data"]["body"], &answers[5]],
        [&json!(1), &json!("placed"), &json!("Hello"), &json!("placed"), &json!(2)]
    );
    assert_eq!(
        (
            ["/order", "/chat/completions", "/wait"].map(|target| count(&upstream, target)),
            items(&done["artifacts"]).len()
        ),
        ([1, 1, 2], 3)
    );
    let story = host.story(&task).await;
    assert_eq!(
        (entries(&story, "log"), entries(&story, "resumed").len(), items(&story["children"]).len()),
        (vec!["said once"], 1, 1)
    );
    assert_eq!((&story["receipts"][0]["attempt"], &story["receipts"][0]["tokens"]), (&json!(2), &json!(42)));
    assert_eq!(host.number("SELECT count(*) FROM journals"), 0);
}

#[tokio::test]
async fn a_post_that_was_in_flight_is_reported_unknown_and_never_resent() {
    let (upstream, open) = gated().await;
    let host = Site::new()
        .agent("toolbox", "toolbox", &anything_at(&upstream))
        .agent("probe", "probe", &anything_at(&upstream))
        .start();
    let own = host.agent("toolbox").start(data(request(&upstream, "POST", "/wait"))).await;
    let wasi = host.agent("probe").start(steps(json!([{ "do": "fetch", "method": "POST", "url": format!("{}/wait", upstream.url), "body": "x".repeat(200_000) }]))).await;
    upstream.sees(2).await;
    open.store(true, SeqCst);
    let host = host.kill().start();
    assert_has(&result(&host.agent("toolbox").settled(&own).await)["error"], "outcome-unknown");
    assert_has(&result(&host.agent("probe").settled(&wasi).await)["error"], "ConnectionTerminated");
    let story = host.story(&own).await;
    assert_has(entries(&story, "http")[0], &format!("POST {}/wait: outcome-unknown", upstream.url));
    assert_eq!((upstream.seen().len(), &story["total"]["requests"]), (2, &json!(1)));
}

#[tokio::test]
async fn a_subscriber_sees_each_chunk_once_after_a_stop_in_mid_stream() {
    let host = Site::with(&["probe"]).config("grace = \"100ms\"").start();
    let mut stream = host
        .agent("probe")
        .stream(steps(json!([{ "do": "chunks", "count": 400, "delay_ms": 5 }, { "do": "ask" }])))
        .await;
    let task = stream.one().await["task"].take();
    stream.one().await;
    let host = host.terminate().await.start();
    let mut stream = host.agent("probe").subscribe(&task).await;
    let mut events = vec![stream.one().await];
    while streamed(&events).len() < 400 {
        events.push(stream.one().await);
    }
    assert_eq!(streamed(&events), numbers(400));
    assert_eq!(texts(&host.agent("probe").settled(&task).await["artifacts"][0]), numbers(400));
    assert_eq!(entries(&host.story(&task).await, "resumed").len(), 1);
}

#[tokio::test]
async fn a_turn_that_cannot_be_resumed_fails_and_says_why() {
    let (upstream, _) = gated().await;
    let site = Site::new().agent(
        "toolbox",
        "toolbox",
        &format!("{}[[files]]\npath = \"/d\"\nfrom = \"d\"", anything_at(&upstream)),
    );
    site.write("agents/d/file", "before");
    let mut host = site.start();
    let then_wait = |first: Value| {
        data(
            json!({ "use": "all", "each": [first, request(&upstream, "POST", "/order"), request(&upstream, "GET", "/wait")] }),
        )
    };
    let mut tasks = Vec::new();
    for first in [json!({ "use": "read-file", "path": "/d/file" }), request(&upstream, "GET", "/large"), json!({})] {
        tasks.push(host.agent("toolbox").start(then_wait(first)).await);
    }
    host.write("agents/d/file.new", "after!");
    for cut_offs in 0..3 {
        eventually("the turn is waiting", async || count(&upstream, "/wait") == 3 + cut_offs).await;
        let _ = std::fs::rename(host.path("agents/d/file.new"), host.path("agents/d/file"));
        host = host.kill().start();
        for (task, reason) in tasks.iter().zip(["diverged", "cap of 16 MiB"]) {
            assert_failed(&host.agent("toolbox").settled(task).await, reason);
        }
    }
    assert_failed(&host.agent("toolbox").settled(&tasks[2]).await, "cut off 3 times");
    host.words(&format!("trace {} --export turn.json", id(&tasks[2]))).await;
    assert_has(host.words("replay turn.json").await, "No difference");
    assert_eq!((count(&upstream, "/order"), host.json("usage --by agent").await[0]["turns"].clone()), (3, json!(3)));
}

#[tokio::test]
async fn a_cut_off_turn_waits_for_its_agent_and_can_be_canceled_meanwhile() {
    let host = Site::with(&["probe"]).start();
    let task = host.agent("probe").start(steps(json!([{ "do": "sleep", "ms": 600_000 }]))).await;
    let site = host.kill();
    std::fs::remove_file(site.path("agents/probe.wasm")).unwrap();
    let host = site.start();
    eventually("it is claimed", async || host.story(&task).await["receipts"][0]["attempt"] == 2).await;
    host.write("agents/probe.wasm", wasm("echo"));
    host.logs("resuming a turn").await;
    assert_eq!(state(&host.agent("probe").on("CancelTask", &task).await.unwrap()), "CANCELED");
}

#[tokio::test]
async fn a_failure_replays_offline_and_becomes_a_test_for_its_fix() {
    let (upstream, _) = gated().await;
    let grant = format!(
        "{}headers = {{ x-key = \"{{{{secret.key}}}}\" }}\n[[files]]\npath = \"/d\"\nfrom = \"d\"",
        anything_at(&upstream)
    );
    let site = Site::new().agent("toolbox", "toolbox", &grant).agent("kept", "toolbox", "keep_journal = true");
    let site = site.agent("probe", "probe", "[limits]\ntimeout = \"1s\"\nfuel = 20_000_000");
    site.write("agents/d/inner/file", "mounted");
    site.run(&["secret", "set", "key"], "a-secret-value").await.ok();
    let host = site.start();
    let each = json!([{ "use": "add", "key": "n" }, { "use": "read-file", "path": "/d/inner/file" }, request(&upstream, "POST", "/order"), { "use": "progress", "text": "ordered" }, { "use": "panic" }]);
    let crashed = host.agent("toolbox").send(data(json!({ "use": "all", "each": each }))).await;
    let others = [
        (host.agent("probe").send(steps(json!([{ "do": "count" }, { "do": "spin" }]))).await, "ran out of fuel"),
        (
            host.agent("probe")
                .send(steps(json!([{ "do": "sleep", "ms": 1 }, { "do": "sleep", "ms": 600_000 }])))
                .await,
            "as far as the recording goes",
        ),
        (host.agent("kept").send(data(json!({ "use": "info" }))).await, "replayed  completed"),
    ];
    let succeeded = host.agent("toolbox").send(data(json!({ "use": "add", "key": "n" }))).await;
    host.run(&["trace", id(&succeeded), "--export", "none.json"], "").await.fails_with("keep_journal");

    let elsewhere = Site::on_sqlite();
    let export = async |task: &Value| {
        host.words(&format!("trace {} --export {}", id(task), elsewhere.path("turn.json").display())).await
    };
    for (task, ending) in &others {
        export(task).await;
        let replayed = elsewhere.words("replay turn.json").await;
        assert!(replayed.contains(ending) && replayed.ends_with("No difference.\n"), "{replayed}");
    }
    export(&crashed).await;
    let file = std::fs::read_to_string(elsewhere.path("turn.json")).unwrap();
    assert!(!file.contains("a-secret-value") && !file.contains(host.path("").to_str().unwrap()));
    drop(host);
    let replayed = elsewhere.run(&["replay", "turn.json"], "").await;
    assert_has(&replayed.err, "asked to");
    assert_has(replayed.ok(), "replayed  failed: The agent crashed");

    elsewhere.write("fixed.wasm", wasm("echo"));
    assert_has(
        elsewhere.words("replay turn.json --with fixed.wasm").await,
        "at step 1, the agent now ends, where before it reads the task state 'n'",
    );
    elsewhere.write("same.wasm", wasm("toolbox"));
    elsewhere.run(&["replay", "turn.json", "--with", "same.wasm"], "").await.fails_with("still fails");
    elsewhere.write("turn.json", file.replacen("/order", "/other", 1));
    assert_has(elsewhere.run(&["replay", "turn.json"], "").await.out, "at step 3, the agent now sends POST");
    elsewhere.write("turn.json", file.replace("\"inner/file\"", "\"../file\""));
    elsewhere.run(&["replay", "turn.json"], "").await.fails_with("leaves its folder");
    assert_eq!(upstream.seen().len(), 1);
}

#[tokio::test]
async fn clean_restarts_are_no_cut_offs_and_each_attempt_is_told_its_own_deadline() {
    let (upstream, open) = gated().await;
    let mut host = Site::new().config("grace = \"10ms\"").agent("toolbox", "toolbox", &anything_at(&upstream)).start();
    let each = json!([{ "use": "info" }, request(&upstream, "GET", "/wait"), { "use": "info" }]);
    let task = host.agent("toolbox").start(data(json!({ "use": "all", "each": each }))).await;
    for attempt in 1..=4 {
        upstream.sees(attempt).await;
        open.store(attempt == 4, SeqCst);
        host = host.terminate().await.start();
    }
    let answers = result(&host.agent("toolbox").settled(&task).await)["ok"].take();
    assert!(answers[2]["deadline"].as_str() > answers[0]["deadline"].as_str(), "{answers}");
}

#[tokio::test]
async fn a_turn_whose_outcome_is_refused_keeps_its_journal() {
    let host = Site::new().agent("echo", "echo", "[limits]\noutput = \"4KiB\"").start();
    let task = host.agent("echo").send(text(&"x".repeat(2500))).await;
    assert_failed(&task, "output = 4 KiB");
    host.words(&format!("trace {} --export turn.json", id(&task))).await;
    assert_has(host.words("replay turn.json").await, "as far as the recording goes");
}
