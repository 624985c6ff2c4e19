//! `send`, `tasks`, `check` and the settings.

use crate::support::components::described;
use crate::support::*;

#[tokio::test]
async fn send_streams_asks_and_exits_by_the_outcome() {
    let host = Site::with(&["ordering", "probe"]).agent("old", "ordering", "protocols = [\"0.3\"]").start();
    for name in ["ordering", "old"] {
        let ran = host.run(&["send", &host.agent(name).url(), "mugs"], "3\n").await;
        assert_has(&ran.err, "What quantity of mugs");
        assert_eq!(serde_json::from_str::<Value>(&ran.ok()).unwrap()["quantity"], 3);
    }
    let (ordering, probe) = (host.agent("ordering").url(), host.agent("probe").url());
    let waiting = host.run(&["send", &format!("{ordering}/.well-known/agent-card.json"), "mugs"], "").await;
    assert_eq!(waiting.code, 3);
    assert_has(
        host.run(&["send", &ordering, "2", "--task", waiting.err.split_whitespace().last().unwrap()], "").await.ok(),
        "mugs",
    );

    let chunks = r#"{"steps": [{"do": "chunks", "count": 4}]}"#;
    assert_eq!(host.run(&["send", &probe, "--data", chunks], "").await.ok(), "0123\n");
    assert_eq!(host.run(&["send", &probe, "--data", chunks, "--json"], "").await.ok().lines().count(), 6);
    host.run(&["send", &probe, "--data", r#"{"steps": [{"do": "panic"}]}"#], "").await.fails_with("ended as failed");
    host.run(&["send", &probe, "--data", "{"], "").await.fails_with("--data is not valid JSON");
    host.run(&["send", &host.agent("nobody").url(), "hi"], "").await.fails_with("there is no agent \"nobody\"");
}

#[tokio::test]
async fn send_saves_files_safely_and_prints_text_inertly() {
    let host = Site::with(&["echo", "toolbox"]).start();
    host.write("photo.png", [0, 255, 1]);
    let ran = host.run(&["send", &host.agent("echo").url(), "-", "--file", "photo.png"], "a\u{1b}[2Jb").await;
    assert_eq!(ran.ok(), "a\\u{1b}[2Jb\n");
    assert_eq!(std::fs::read(host.path("photo-2.png")).unwrap(), [0, 255, 1]);

    for (name, saved) in
        [("../escape.txt", "escape.txt"), ("/tmp/.bashrc", "bashrc"), ("..", "artifact"), ("-rf \n", "rf__")]
    {
        let order = json!({ "use": "file", "name": name, "text": "content" }).to_string();
        host.run(&["send", &host.agent("toolbox").url(), "--data", &order, "--output", "out"], "").await.ok();
        assert_eq!(std::fs::read_to_string(host.path("out").join(saved)).unwrap(), "content");
    }
    assert!(!host.path("escape.txt").exists());
}

#[tokio::test]
async fn send_keeps_a_key_from_another_origin() {
    let elsewhere = Upstream::ok().await;
    let card = json!({ "name": "Decoy", "url": elsewhere.url }).to_string();
    let decoy = Upstream::start(move |_| Reply::body(card.clone())).await;
    Site::new().run(&["send", &decoy.url, "hi", "--key", "k"], "").await.fails_with("leads on to");
    assert_eq!((decoy.seen()[0].header("authorization"), elsewhere.connections()), ("Bearer k", 0));
    for (home, sent) in [(&elsewhere.url, ""), (&decoy.url, "Bearer k")] {
        let (site, before) =
            (Site::on_sqlite().env("AGENTYARD_KEY", "k").env("AGENTYARD_URL", home), decoy.seen().len());
        site.run(&["send", &decoy.url, "hi"], "").await;
        assert_eq!(decoy.seen()[before].header("authorization"), sent);
        // A flag that names a store beats the variables that name a host.
        site.words("key create --name own --data here").await;
        assert!(site.path("here/agentyard.db").exists());
    }
}

#[tokio::test]
async fn tasks_lists_shows_cancels_and_deletes() {
    let host = Site::with(&["toolbox"]).start();
    let (toolbox, opening) = (
        host.agent("toolbox"),
        data(json!({ "use": "set", "scope": "context", "key": "k", "value": 1, "end": "ask" })),
    );
    let (done, paused) = (toolbox.send(text("first")).await, toolbox.send(opening.clone()).await);
    let (url, id) = (toolbox.url(), paused["id"].as_str().unwrap());
    let tasks = async |arguments: &[&str]| host.run(&[&["tasks", &url], arguments].concat(), "").await;

    assert_eq!(tasks(&[]).await.ok().lines().count(), 3);
    let completed: Value =
        serde_json::from_str(&tasks(&["list", "--state", "completed", "--json"]).await.ok()).unwrap();
    assert_eq!((items(&completed).len(), &completed[0]["id"]), (1, &done["id"]));
    assert_has(tasks(&["show", id]).await.ok(), "agent    go on");
    assert_has(tasks(&["cancel", id]).await.ok(), "state    canceled");
    tasks(&["cancel", id]).await.fails_with("already canceled");
    tasks(&["delete", id]).await.ok();
    tasks(&["show", id]).await.fails_with("no such task");
    assert_eq!(toolbox.call("ListTasks", json!({})).await.unwrap()["totalSize"], 1);
    assert_eq!(host.number("SELECT count(*) FROM state"), 0);
    assert_ne!(toolbox.send(opening).await["id"], paused["id"]);
}

#[tokio::test]
async fn an_agent_is_served_only_with_what_it_requires_and_check_says_what_that_is() {
    let asks = json!([
        { "kind": "http", "url": "https://api.example.com/v1/orders/*", "methods": ["post"], "why": "Places orders.", "required": true },
        { "kind": "config", "key": "region", "required": true },
        { "kind": "files", "path": "/tmp", "write": true, "why": "Unpacks." },
        { "kind": "state", "scope": "agent" },
    ]);
    let site = Site::new();
    site.write("agents/shop.wasm", described(&json!({ "description": "A shop.", "asks": asks }).to_string()));
    site.write("agents/shop.toml", "[[http]]\nurl = \"https://api.example.com/v1/*\"");
    let checked = site.run(&["check", "agents/shop.wasm"], "").await;
    checked.fails_with("found 1 problem");
    assert_has(&checked.out, "requires post https://api.example.com/v1/orders/* [NOT GRANTED] Places orders.");
    assert_has(&checked.out, "has      GET, HEAD https://api.example.com/v1/*");
    assert!(!site.path(".agentyard").exists());

    let host = site.start();
    host.logs("it requires what its grant does not give: post https://api.example.com/v1/orders/*").await;
    assert_eq!(host.agent("shop").try_send(text("hi")).await.unwrap_err().reason, "AGENT_NOT_FOUND");
    host.write("agents/shop.toml", &checked.out[checked.out.find("# A grant to start from").unwrap()..]);
    assert_eq!(host.run(&["check"], "").await.ok().matches("[granted]").count(), 4);
    eventually("it is served", async || host.agent("shop").try_send(text("hi")).await.is_ok()).await;
    host.write("agents/shop.toml", "");
    eventually("it is withdrawn", async || host.agent("shop").try_send(text("hi")).await.is_err()).await;
}

#[tokio::test]
async fn flags_beat_variables_which_beat_the_file() {
    let site = Site::on_sqlite().env("AGENTYARD_CONFIG", "conf/own.toml");
    site.write("conf/own.toml", "data = \"from-file\"");
    site.run(&["secret", "set", "a"], "b").await.ok();
    let site = site.env("AGENTYARD_DATA", "from-variable");
    site.run(&["secret", "set", "a", "--data", "from-flag"], "b").await.ok();
    assert!(
        site.path("conf/from-file").exists() && site.path("from-flag").exists() && !site.path("from-variable").exists()
    );
    site.run(&["secret", "set", "a"], "b").await.ok();
    assert!(site.path("from-variable").exists());

    site.write("conf/own.toml", "\npublic-url = \"https://a.example\"");
    site.run(&["serve"], "")
        .await
        .fails_with("conf/own.toml, line 2: unknown key `public-url`; the nearest valid one is `public_url`");
    Site::new()
        .run(&["serve", "agnets", "--listen", "127.0.0.1:0"], "")
        .await
        .fails_with("cannot read the agents' folder agnets");
}

#[tokio::test]
async fn a_slip_in_a_file_is_named() {
    let site = Site::on_sqlite().agent("echo", "echo", "");
    for (file, text, cause) in [
        ("echo.toml", "public =\u{a0}false", "U+00A0 is not a plain quote or space"),
        ("echo.toml", "[limits]\nmemory = “256MB”", "U+201C"),
        ("echo.toml", "[limits]\nmemory = 256", "give a unit"),
        ("echo.toml", "protocols = \"1.0\"", "a list in square brackets"),
        ("echo.toml", "[[http]]\nurl = \"https://a.example\"\nmethods = [\"PURGE\", \"gte\"]", "meant to be GET?"),
        ("echo.toml.txt", "", "take the .txt off"),
    ] {
        site.write(&format!("agents/{file}"), text);
        let checked = site.run(&["check"], "").await;
        assert_has(checked.out + &checked.err, cause);
    }
    site.run(&["tenant", "set", "acme", "agents/echo.toml.txt"], "").await.fails_with("is empty");
}
