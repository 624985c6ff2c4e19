//! Agents that call agents.

use futures_util::future::join_all;

use crate::support::*;

fn peers(names: &[&str]) -> String {
    names.iter().map(|name| format!("[[peers]]\nagent = \"{name}\"\n")).collect()
}

fn call(agent: &str, steps: Value) -> Value {
    json!({ "do": "call", "agent": agent, "steps": steps })
}

async fn uses(agent: &Agent, order: Value) -> Value {
    result(&agent.send(data(order)).await)["ok"].take()
}

#[tokio::test]
async fn an_agent_finds_sends_streams_answers_and_cancels() {
    let host = Site::with(&["echo", "ordering", "probe"])
        .agent("toolbox", "toolbox", &peers(&["missing", "ordering", "probe"]))
        .start();
    let toolbox = host.agent("toolbox");
    assert_eq!(uses(&toolbox, json!({ "use": "find" })).await, json!(["ordering", "probe"]));
    assert_eq!(uses(&toolbox, json!({ "use": "find", "skill": "Shop" })).await, json!(["ordering"]));

    let asked = uses(&toolbox, json!({ "use": "send", "skill": "place-order", "text": "mugs" })).await;
    assert_eq!((&asked["peer"], &asked["state"]), (&json!("ordering"), &json!("input-required")));
    // The child belongs to the agent and the caller together, so the caller alone cannot reach it.
    assert!(host.agent("ordering").on("GetTask", &json!({ "id": asked["taskId"] })).await.is_err());
    let placed =
        uses(&toolbox, json!({ "use": "send", "peer": "ordering", "taskId": asked["taskId"], "text": "3" })).await;
    assert_eq!((&placed["state"], &placed["data"]["quantity"]), (&json!("completed"), &json!(3)));

    let streamed = uses(&toolbox, json!({ "use": "send", "peer": "probe", "stream": true, "data": { "steps": [{ "do": "chunks", "count": 30 }] } })).await;
    assert_eq!((&streamed["before"], &streamed["texts"]), (&json!(numbers(30)), &json!(numbers(30))));
    let paused = uses(&toolbox, json!({ "use": "send", "peer": "ordering", "text": "mugs" })).await;
    assert_eq!(
        uses(&toolbox, json!({ "use": "cancel", "peer": "ordering", "taskId": paused["taskId"] })).await["state"],
        "canceled"
    );

    for (order, code) in [
        (json!({ "peer": "echo" }), "not-granted"),
        (json!({ "peer": "missing" }), "not-started"),
        (json!({ "skill": "none" }), "not-started"),
    ] {
        assert_eq!(uses(&toolbox, with(with(order, "use", "send"), "text", "hi")).await["code"], code);
    }
    assert_has(host.words("audit").await, "[[peers]]\n    agent = \"echo\"");
}

#[tokio::test]
async fn calls_run_side_by_side_up_to_the_limit() {
    let host = Site::with(&["probe"])
        .agent("toolbox", "toolbox", &format!("[limits]\nconcurrent_requests = 3\n{}", peers(&["probe"])))
        .start();
    host.agent("probe").card().await;
    let wait = json!({ "peer": "probe", "data": { "steps": [{ "do": "sleep", "ms": 600_000 }] } });
    let task = host.agent("toolbox").start(data(json!({ "use": "send-all", "each": vec![wait; 4] }))).await;
    eventually("three run and one is refused", async || {
        let story = host.story(&task).await;
        items(&story["children"]).len() == 3 && entries(&story, "peer").concat().contains("busy")
    })
    .await;
}

#[tokio::test]
async fn identity_travels_down_and_only_narrows_and_other_tenants_must_consent() {
    let front = "[[peers]]\nagent = \"back\"\nscopes = [\"orders\", \"never-had\"]\n".to_owned()
        + &peers(&["globex/open", "globex/closed"]);
    let site = Site::new().agent("acme/front", "toolbox", &front).agent("acme/back", "toolbox", "");
    let host = site
        .agent("globex/open", "toolbox", "callers = [\"acme/front\"]")
        .agent("globex/closed", "toolbox", "callers = [\"front\", \"acme/other\"]")
        .start();
    let [alice, bob] = [
        host.key("--tenant acme --name alice --scope orders,refunds").await,
        host.key("--tenant acme --name bob").await,
    ]
    .map(|key| host.agent("acme/front").with_key(&key));
    let ask = |peer: &str| json!({ "use": "send", "peer": peer, "data": { "use": "info", "end": "ask" } });

    let near = uses(&alice, ask("back")).await;
    assert_eq!(
        near["data"]["ok"]["caller"],
        json!({ "id": "key:alice", "anonymous": false, "scopes": ["orders"], "claims": null, "via": ["acme/front"] })
    );
    assert_has(&uses(&bob, with(ask("back"), "taskId", &near["taskId"])).await["message"], "no such task");
    let far = uses(&alice, ask("open")).await["data"]["ok"]["caller"].take();
    assert_eq!((&far["id"], &far["scopes"]), (&json!("acme/key:alice"), &json!([])));
    assert_eq!(uses(&alice, ask("closed")).await["code"], "not-granted");
    assert_eq!(host.json("usage --tenant globex --by caller").await[0]["caller"], "agent:acme/front>acme/key:alice");

    let root = alice.send(data(ask("open"))).await;
    let seen_by = async |options: &str| {
        host.ask(&host.key(options).await, &format!("GET tasks/{}", id(&root))).await["children"].take()
    };
    assert_eq!(
        (
            items(&seen_by("--name o --can admin").await).len(),
            items(&seen_by("--tenant acme --name a --can admin").await).len()
        ),
        (1, 0)
    );
}

#[tokio::test]
async fn a_tree_shares_its_roots_fuel_and_deadline_and_each_receipt_is_its_own() {
    let site = Site::new().agent("child", "probe", "").agent(
        "root",
        "probe",
        &format!("[limits]\nfuel = 50_000_000\n{}", peers(&["child"])),
    );
    let host = site.agent("hasty", "probe", &format!("[limits]\ntimeout = \"2s\"\n{}", peers(&["child"]))).start();
    let task = host
        .agent("root")
        .send(steps(json!([call("child", json!([])), call("child", json!([{ "do": "spin" }])), { "do": "spin" }])))
        .await;
    assert_failed(&task, "call tree shares (limit: fuel = 50000000)");
    let story = host.story(&task).await;
    assert_has(&story["children"][1]["reason"], "call tree shares");
    let fuel = [&story, &story["children"][0], &story["children"][1]]
        .map(|task| task["receipts"][0]["fuel"].as_u64().unwrap());
    assert!(
        fuel[2] > 45_000_000 && fuel[1] < 1_000_000 && story["total"]["fuel"] == fuel.iter().sum::<u64>(),
        "{fuel:?}"
    );

    let task = host
        .agent("hasty")
        .send(steps(
            json!([call("child", json!([{ "do": "sleep", "ms": 600_000 }])), { "do": "sleep", "ms": 600_000 }]),
        ))
        .await;
    assert_failed(&task, "timeout = 2s");
    eventually("the child ends too", async || host.story(&task).await["children"][0]["state"] != "working").await;
}

#[tokio::test]
async fn a_cycle_and_too_deep_a_tree_end_in_clear_errors() {
    let site = (0..10).fold(Site::new(), |site, level| {
        site.agent(&format!("p{level}"), "probe", &peers(&[&format!("p{}", (level + 1) % 10)]))
    });
    let host = site.agent("a", "probe", &peers(&["b"])).agent("b", "probe", &peers(&["a"])).start();
    let story = host.story(&host.agent("a").send(steps(json!([call("b", json!([call("a", json!([]))]))]))).await).await;
    assert_has(entries(&story["children"][0], "peer")[0], "cycle: a > b > a");

    let nested = (1..10).rev().fold(json!([]), |inner, level| json!([call(&format!("p{level}"), inner)]));
    let story = host.story(&host.agent("p0").send(steps(nested)).await).await;
    let deepest = (0..8).fold(&story, |task, _| &task["children"][0]);
    assert_eq!(
        (&deepest["agent"], &deepest["state"], items(&deepest["children"]).len()),
        (&json!("p8"), &json!("completed"), 0)
    );
    assert_has(entries(deepest, "peer")[0], "depth = 8");
}

#[tokio::test]
async fn parents_cannot_take_the_slots_that_their_children_need() {
    let site = Site::new().config("[limits]\nrunning = 4").agent("leaf", "probe", "");
    let host = site.agent("root", "probe", &peers(&["middle"])).agent("middle", "probe", &peers(&["leaf"])).start();
    let script = json!([{ "do": "sleep", "ms": 20 }, call("middle", json!([call("leaf", json!([{ "do": "sleep", "ms": 5 }]))]))]);
    for task in join_all((0..20).map(async |_| host.agent("root").send(steps(script.clone())).await)).await {
        assert_eq!(result(&task)["state"], "TASK_STATE_COMPLETED");
    }
    assert_eq!(host.number("SELECT count(*) FROM tasks WHERE state = 3"), 60);
}

#[tokio::test]
async fn canceling_the_root_cancels_the_tree_with_its_paused_children() {
    let host = Site::new()
        .agent("leaf", "probe", "")
        .agent("root", "probe", &peers(&["middle"]))
        .agent("middle", "probe", &peers(&["leaf"]))
        .start();
    let (ask, wait) = (json!({ "do": "ask" }), json!({ "do": "sleep", "ms": 600_000 }));
    let waiting = json!([
        call("middle", json!([call("leaf", json!([ask])), ask])),
        call("middle", json!([call("leaf", json!([wait]))]))
    ]);
    // One middle task completes, and leaves its own child behind.
    let paused = json!([call("middle", json!([ask])), call("middle", json!([call("leaf", json!([ask]))])), ask]);
    let (root, count) = (host.agent("root"), |states: &str| {
        host.number(&format!("SELECT count(*) FROM tasks WHERE state IN ({states})"))
    });
    let tasks = [root.start(steps(waiting)).await, root.send(steps(paused)).await];
    eventually("the trees have grown", async || count("2, 6") == 8 && count("6") == 5).await;
    for task in &tasks {
        root.on("CancelTask", task).await.unwrap();
    }
    eventually("all are canceled", async || count("5") == 8).await;
}

/// A server whose card is sound, and whose answer to each message is `answer`.
async fn fake_peer(answer: fn() -> Reply) -> Upstream {
    Upstream::start(move |seen| {
        let url = format!("http://{}/rpc", seen.header("host"));
        let interfaces = json!([{ "url": url, "protocolBinding": "JSONRPC", "protocolVersion": "1.0" }]);
        if seen.method == "GET" {
            Reply::body(
                json!({ "name": "Fake", "skills": [{ "id": "place-order" }], "supportedInterfaces": interfaces })
                    .to_string(),
            )
        } else {
            answer()
        }
    })
    .await
}

#[tokio::test]
async fn a_call_is_retried_or_moved_on_only_if_it_certainly_did_not_start() {
    let (busy, broken) = (
        fake_peer(|| Reply::body("later").status(429)).await,
        fake_peer(|| Reply::body("bad gateway").status(502)).await,
    );
    let before_ordering = |peer: &Upstream| {
        format!(
            "[[peers]]\nname = \"far\"\nurl = \"{}\"\nheaders = {{ x-key = \"{{{{secret.key}}}}\" }}\n{}",
            peer.url,
            peers(&["ordering"])
        )
    };
    let host = Site::with(&["ordering"])
        .agent("after-busy", "toolbox", &before_ordering(&busy))
        .agent("after-broken", "toolbox", &before_ordering(&broken))
        .start();
    host.run(&["secret", "set", "key"], "the-peers-key").await.ok();
    let (order, posts) = (json!({ "use": "send", "skill": "place-order", "text": "2 mugs" }), |peer: &Upstream| {
        Vec::from_iter(peer.seen().into_iter().filter(|seen| seen.method == "POST"))
    });

    assert_eq!(uses(&host.agent("after-busy"), order.clone()).await["peer"], "ordering");
    let tries = posts(&busy);
    assert!(
        tries.len() == 3
            && tries.iter().all(|seen| seen.body == tries[0].body && seen.header("x-key") == "the-peers-key")
    );
    assert!(
        tries[0].header("traceparent").starts_with("00-") && tries[0].header("x-agentyard-deadline").ends_with('Z')
    );
    assert_eq!(uses(&host.agent("after-broken"), order).await["code"], "outcome-unknown");
    assert_eq!(
        (
            posts(&broken).len(),
            host.agent("ordering").card().await.is_object(),
            host.number("SELECT count(*) FROM tasks WHERE parent IS NOT NULL")
        ),
        (1, true, 1)
    );
}

#[tokio::test]
async fn a_remote_card_must_be_signed_by_the_pinned_key_and_stay_in_its_origin() {
    let (far, other) = (Site::with(&["echo"]).start(), Site::new().start());
    let elsewhere = far.agent("echo").card().await.to_string();
    let redirecting = Upstream::start(move |_| Reply::body(elsewhere.clone())).await;
    let mut grant = format!("[[peers]]\nname = \"astray\"\nurl = \"{}\"\n", redirecting.url);
    for (name, signer) in [("right", &far), ("wrong", &other)] {
        let key = http::get(&format!("{}/.well-known/jwks.json", signer.url), &[]).await.json()["keys"][0].take();
        grant += &format!("[[peers]]\nname = \"{name}\"\nurl = \"{}\"\nkey = '{key}'\n", far.agent("echo").url());
    }
    let host = Site::new().agent("toolbox", "toolbox", &grant).start();
    let send =
        async |peer: &str| uses(&host.agent("toolbox"), json!({ "use": "send", "peer": peer, "text": "hi" })).await;
    assert_eq!(send("right").await["texts"], json!(["hi"]));
    assert_has(&send("wrong").await["message"], "not signed by the key");
    assert_eq!((&send("astray").await["code"], far.number("SELECT count(*) FROM tasks")), (&json!("not-granted"), 1));
}

#[tokio::test]
async fn an_agent_delegates_to_servers_on_the_python_sdk() {
    for (venv, offer) in [("a2a-1", "JSONRPC"), ("a2a-1", "blocking"), ("a2a-0.3", "JSONRPC")] {
        let peer = server(python(venv), "python_server.py", &[offer]);
        let host = Site::new()
            .agent("toolbox", "toolbox", &format!("[[peers]]\nname = \"greeter\"\nurl = \"{}\"", peer.url))
            .start();
        let asked = uses(&host.agent("toolbox"), json!({ "use": "send", "peer": "greeter", "text": "hi" })).await;
        assert_eq!(asked["state"], "input-required", "{venv} {offer}: {asked}");
        let greeted = uses(
            &host.agent("toolbox"),
            json!({ "use": "send", "peer": "greeter", "taskId": asked["taskId"], "text": "Ada" }),
        )
        .await;
        assert_eq!(
            items(&greeted["texts"]).iter().filter_map(Value::as_str).collect::<String>(),
            "hello Ada",
            "{venv} {offer}"
        );
    }
}
