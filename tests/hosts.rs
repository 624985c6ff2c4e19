//! Several hosts on one PostgreSQL database, and copies of a store.

use futures_util::future::join_all;
use rustix::process::Signal;

use crate::support::*;

fn three(database: &str, prepare: impl Fn(Site) -> Site) -> [Host; 3] {
    [(); 3].map(|()| prepare(Site::on(database)).start())
}

#[tokio::test]
async fn any_host_answers_any_call() {
    let [a, b, c] = three(&Postgres::shared().new_database(), |site| site);
    let key = a.key("--name root --can admin").await;
    assert_eq!(b.upload(&key, "-/probe", &wasm("probe"), "").await.status, 200);
    let [on_a, on_b, on_c] = [&a, &b, &c].map(|host| host.agent("probe").with_key(&key));
    for agent in [&on_a, &on_c] {
        eventually("the upload is served", async || agent.call("ListTasks", json!({})).await.is_ok()).await;
    }
    let task = on_a.start(steps(json!([{ "do": "chunks", "count": 100_000, "delay_ms": 2 }]))).await;
    let mut stream = on_b.subscribe(&task).await;
    let mut events = vec![stream.one().await, stream.one().await];
    let canceled = on_c.on("CancelTask", &task).await.unwrap();
    events.extend(stream.rest().await);
    assert_eq!((state(&canceled), state(&events.last().unwrap()["statusUpdate"])), ("CANCELED", "CANCELED"));
    assert_eq!(streamed(&events), texts(&canceled["artifacts"][0]));

    let everywhere = async |message: Value| {
        join_all([&on_a, &on_b, &on_c].into_iter().cycle().take(9).map(|agent| agent.send(message.clone()))).await
    };
    for _ in 0..10 {
        let copies = everywhere(steps(json!([{ "do": "count" }, { "do": "ask" }]))).await;
        let answers =
            everywhere(answering(&copies[0], steps(json!([{ "do": "sleep", "ms": 20 }, { "do": "count" }])))).await;
        assert!(copies.iter().all(|copy| *copy == copies[0]) && answers.iter().all(|copy| *copy == answers[0]));
        assert_eq!((state(&answers[0]), items(&answers[0]["artifacts"]).len()), ("COMPLETED", 2));
    }
    // Of several different answers to one question, only those that got a turn are acknowledged.
    let asked = on_a.send(steps(json!([{ "do": "ask" }]))).await;
    let rivals = [&on_a, &on_b, &on_c]
        .map(|agent| agent.try_send(answering(&asked, steps(json!([{ "do": "sleep", "ms": 50 }])))));
    assert_eq!(join_all(rivals).await.iter().flatten().count(), 1);
    let jwks = async |host: &Host| http::get(&format!("{}/.well-known/jwks.json", host.url), &[]).await.text;
    eventually("all publish the same keys", async || jwks(&a).await == jwks(&c).await).await;
    assert_eq!(a.json("usage --by agent").await[0]["turns"], 23);
}

#[tokio::test]
async fn a_paused_hosts_turn_is_taken_over_and_it_can_commit_nothing_more() {
    let upstream =
        Upstream::start(|seen| if seen.target == "/hangs" { Reply::never() } else { Reply::body("ok") }).await;
    let [a, b, _] = three(&Postgres::shared().new_database(), |site| {
        site.agent("probe", "probe", &upstream.rule("/", "methods = [\"POST\"]"))
    });
    let post = |path: &str| json!({ "do": "fetch", "method": "POST", "url": format!("{}{path}", upstream.url) });
    let mut stream =
        a.agent("probe").stream(steps(json!([{ "do": "chunks", "count": 1500, "delay_ms": 2 }, post("/once")]))).await;
    let opening = stream.one().await;
    let in_flight = a.agent("probe").start(steps(json!([post("/hangs")]))).await;
    upstream.sees(1).await;
    a.signal(Signal::STOP);

    assert_has(&result(&b.agent("probe").settled(&in_flight).await)["error"], "ConnectionTerminated");
    a.signal(Signal::CONT);
    let (mut events, mut was_cut) = (vec![opening.clone()], false);
    while let Some(event) = stream.next().await {
        // If it was paused in a commit, that has failed, and it says so.
        was_cut = event.map(|event| events.push(event)).is_err_and(|fault| fault.reason == "UNAVAILABLE");
    }
    let (done, seen) = (b.agent("probe").settled(&opening["task"]).await, streamed(&events[..events.len().min(1501)]));
    assert_completed(&done);
    assert_eq!(texts(&done["artifacts"][0]), numbers(1500));
    assert_eq!(seen, numbers(if was_cut { seen.len() } else { 1500 }));
    assert_eq!(upstream.seen().iter().map(|seen| &*seen.target).collect::<Vec<_>>(), ["/hangs", "/once"]);
    assert_completed(&a.agent("probe").send(steps(json!([]))).await);
}

#[tokio::test]
async fn a_lost_database_refuses_work_and_the_host_recovers_over_tls() {
    let authority = Authority::new();
    let postgres = Postgres::start(Some(authority.issue("127.0.0.1")));
    let (database, serve) = (postgres.new_database(), ["serve", "--listen", "127.0.0.1:0"]);
    Site::on(&format!("{database}?sslmode=require")).run(&serve, "").await.fails_with("certificate");
    let site = Site::on(&format!("{database}?sslmode=verify-full&sslrootcert=ca.pem")).agent("probe", "probe", "");
    site.write("ca.pem", authority.pem());
    let host = site.start();
    let (probe, status) =
        (host.agent("probe"), async |path: &str| http::get(&format!("{}/{path}", host.url), &[]).await.status);
    let task = probe.start(steps(json!([{ "do": "chunks", "count": 300, "delay_ms": 5 }]))).await;

    postgres.control(&["stop", "--mode=immediate"]);
    assert_eq!(probe.try_send(steps(json!([]))).await.unwrap_err().reason, "UNAVAILABLE");
    eventually("it says that it is not ready", async || status("readyz").await == 503).await;
    assert_eq!(status("healthz").await, 200);
    host.write("agents/echo.wasm", wasm("echo"));
    host.logs("NOT SERVED").await;
    postgres.control(&["start"]);
    eventually("it is ready again", async || status("readyz").await == 200).await;
    eventually("the agent that came meanwhile loads", async || host.agent("echo").try_send(text("hi")).await.is_ok())
        .await;
    assert_eq!(texts(&probe.settled(&task).await["artifacts"][0]), numbers(300));
    assert_eq!(probe.call("ListTasks", json!({})).await.unwrap()["totalSize"], 1);

    let site = host.kill().env("AGENTYARD_SECRET_KEY", &"cd".repeat(32));
    site.run(&serve, "").await.fails_with("not the one with fingerprint");
    site.env("AGENTYARD_SECRET_KEY", "").run(&serve, "").await.fails_with("needs the same key");
}

#[tokio::test]
async fn an_installation_is_whole_after_a_backup_a_move_and_a_backup_of_that() {
    let upstream = Upstream::ok().await;
    let host = Site::on_sqlite().agent("echo", "echo", "").start();
    let key = host.key("--name root --can admin").await;
    host.run(&["secret", "set", "key"], "a-secret-value").await.ok();
    let grant = upstream.rule("/", "headers = { x-key = \"{{secret.key}}\" }");
    host.upload(&key, "-/toolbox", &wasm("toolbox"), &grant).await;
    host.ask(&key, "POST tenants/-/agents/toolbox/approve?version=1").await;
    let opening = data(json!({ "use": "add", "key": "n", "end": "ask" }));
    let task = host.agent("toolbox").with_key(&key).send(opening.clone()).await;
    let (echo, secret_key) =
        (host.agent("echo").with_key(&key), std::fs::read_to_string(host.path(".agentyard/secret.key")).unwrap());
    let load = tokio::spawn(async move { while echo.try_send(text("load")).await.is_ok() {} });

    let carries_on = async |site: Site, turn: u64| {
        let host = site.start();
        let toolbox = host.agent("toolbox").with_key(&key);
        assert_eq!(toolbox.send(opening.clone()).await["id"], task["id"]);
        let each = json!([{ "use": "add", "key": "n" }, { "use": "http", "url": upstream.url }]);
        assert_eq!(
            result(&toolbox.send(answering(&task, data(json!({ "use": "all", "each": each, "end": "ask" })))).await)["ok"]
                [0],
            turn
        );
        assert_eq!(upstream.seen().last().unwrap().header("x-key"), "a-secret-value");
        assert_eq!(host.json("usage --agent toolbox --by agent").await[0]["turns"], turn);
        assert_completed(&toolbox.send(data(json!({ "use": "log", "text": "new rows get new ids" }))).await);
        host.sql("UPDATE usage SET turns = turns - 1 WHERE owner IN (SELECT id FROM owners WHERE agent = 'toolbox')");
        host
    };
    let back_up = async |from: &Host| {
        let into = Site::on_sqlite();
        assert_has(
            from.run(&["backup", into.path(".agentyard").to_str().unwrap()], "").await.err,
            "secret key is NOT in the copy",
        );
        from.run(&["backup", into.path(".agentyard").to_str().unwrap()], "")
            .await
            .fails_with("already holds an installation");
        into.run(&["serve", "--listen", "127.0.0.1:0"], "").await.fails_with("secret.key is missing");
        into.env("AGENTYARD_SECRET_KEY", secret_key.trim())
    };
    let restored = carries_on(back_up(&host).await, 2).await;
    load.abort();
    assert_eq!(restored.number("SELECT sum(count) FROM task_counts"), restored.number("SELECT count(*) FROM tasks"));

    let database = Postgres::shared().new_database();
    restored.run(&["move", &database], "").await.fails_with("stop it first");
    restored.kill().words(&format!("move {database}")).await;
    let moved = carries_on(Site::on(&database).env("AGENTYARD_SECRET_KEY", secret_key.trim()), 3).await;
    carries_on(back_up(&moved).await, 4).await;
}

#[tokio::test]
async fn a_store_of_each_schema_version_opens_whole_and_moves_to_postgresql() {
    let listed =
        |folder: &str| std::fs::read_dir(repository().join(folder)).unwrap().map(|entry| entry.unwrap().path());
    let versions = listed("host/src/store/db").filter(|path| path.extension().is_some_and(|kind| kind == "sql"));
    for version in 1..=versions.count() {
        let fixture =
            std::fs::read_to_string(repository().join(format!("tests/fixtures/schema-{version}.sql"))).unwrap();
        let key = fixture.lines().find_map(|line| line.strip_prefix("-- Alice's key: ")).unwrap();
        let (stored, database) =
            (Site::on_sqlite().env("AGENTYARD_SECRET_KEY", &"5e".repeat(32)), Postgres::shared().new_database());
        std::fs::create_dir(stored.path(".agentyard")).unwrap();
        stored.sql(&fixture);
        stored.words(&format!("move {database}")).await;
        for site in [stored, Site::on(&database)] {
            let host = site.agent("acme/echo", "echo", "").agent("acme/ordering", "ordering", "").start();
            let only_task = async |agent: &str| {
                let page = host.agent(agent).with_key(key).call("ListTasks", json!({ "includeArtifacts": true })).await;
                page.unwrap()["tasks"][0].take()
            };
            assert_eq!(texts(&only_task("acme/echo").await["artifacts"][0]), ["kept whole"]);
            let order = only_task("acme/ordering").await;
            assert_eq!((&result(&order)["quantity"], items(&order["history"]).len()), (&json!(3), 3));
            assert_eq!(host.json("usage --by tenant").await[0]["turns"], 3);
            assert_eq!(host.json("secret list --tenant acme").await[0]["name"], "orders");
        }
    }
}
