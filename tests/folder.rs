//! The live folder.

use std::fs;
use std::io::Write;
use std::os::unix::fs::symlink;

use crate::support::components::{Wat, described};
use crate::support::*;

fn version(number: u32) -> Vec<u8> {
    described(&format!(r#"{{"description": "An agent.", "version": "{number}"}}"#))
}

async fn is_served(host: &Host, name: &str) -> bool {
    http::get(&host.agent(name).url(), &[]).await.status == 200
}

/// Calls the agent without a break until its card shows the version.
async fn serves_throughout(agent: &Agent, number: u32) {
    eventually("the new version serves", async || {
        assert_completed(&agent.send(text("hi")).await);
        agent.card().await["version"].as_str() == Some(&number.to_string())
    })
    .await;
}

#[tokio::test]
async fn every_way_of_replacing_a_file_takes_effect_with_no_failed_request() {
    let host = Site::new().start();
    let (agent, path) = (host.agent("a"), host.path("agents/a.wasm"));
    fs::write(&path, version(1)).unwrap();
    eventually("it is served", async || is_served(&host, "a").await).await;

    fs::write(&path, version(2)).unwrap();
    serves_throughout(&agent, 2).await;
    host.write("agents/.upload", version(3));
    fs::rename(host.path("agents/.upload"), &path).unwrap();
    serves_throughout(&agent, 3).await;

    let slow_copy = async {
        let mut file = fs::File::create(&path).unwrap();
        for piece in version(4).chunks(400) {
            file.write_all(piece).unwrap();
            pause(300).await;
        }
    };
    tokio::join!(slow_copy, serves_throughout(&agent, 4));
    assert!(!host.log().contains("ERROR"), "{}", host.log());

    fs::remove_file(&path).unwrap();
    eventually("it is gone", async || !is_served(&host, "a").await).await;
}

#[tokio::test]
async fn a_kubernetes_style_swap_changes_component_and_grant_together() {
    let site = Site::new();
    for number in 1..=2 {
        site.write(&format!("agents/..v{number}/a.wasm"), version(number));
        site.write(&format!("agents/..v{number}/a.toml"), format!("list_grpc = {}", number == 2));
    }
    for (target, link) in
        [("..v1", "..data"), ("..v2", "..next"), ("..data/a.wasm", "a.wasm"), ("..data/a.toml", "a.toml")]
    {
        symlink(target, site.path("agents").join(link)).unwrap();
    }
    let host = site.start();
    serves_throughout(&host.agent("a"), 1).await;
    fs::rename(host.path("agents/..next"), host.path("agents/..data")).unwrap();
    fs::remove_dir_all(host.path("agents/..v1")).unwrap();
    serves_throughout(&host.agent("a"), 2).await;
    assert_has(host.agent("a").card().await, "GRPC");
}

#[tokio::test]
async fn half_a_grant_is_never_applied() {
    let host = Site::new().agent("echo", "echo", "public = true").start();
    let anonymous = host.agent("echo").stranger();
    anonymous.send(text("hi")).await;
    let mut file = fs::File::create(host.path("agents/echo.toml")).unwrap();
    writeln!(file, "list_grpc = true").unwrap();
    pause(1500).await;
    assert_completed(&anonymous.send(text("hi")).await);
    writeln!(file, "public = true").unwrap();
    drop(file);
    eventually("the grant applies", async || anonymous.card().await.to_string().contains("GRPC")).await;
    assert_completed(&anonymous.send(text("hi")).await);
}

#[tokio::test]
async fn a_task_keeps_its_version_and_outlives_its_file() {
    let host = Site::new().agent("a", "probe", "").start();
    let agent = host.agent("a");
    let (ask, count) = (|| steps(json!([{ "do": "ask" }])), || steps(json!([{ "do": "count" }])));
    let (first, second) = (agent.send(ask()).await, agent.send(ask()).await);
    let running = agent.start(steps(json!([{ "do": "sleep", "ms": 1500 }, { "do": "count" }]))).await;
    host.write("agents/a.wasm", version(2));
    serves_throughout(&agent, 2).await;
    assert_eq!(result(&agent.settled(&running).await)["count"], 1);
    assert_eq!(result(&agent.send(answering(&first, count())).await)["count"], 1);

    let site = host.kill();
    fs::remove_dir_all(site.path(".agentyard/compiled")).unwrap();
    fs::remove_file(site.path("agents/a.wasm")).unwrap();
    let host = site.start();
    host.write("agents/a.toml", "[limits]\nfuel = 1000");
    host.write("agents/a.wasm", version(3));
    eventually("it is back", async || is_served(&host, "a").await).await;
    // The probe, compiled again from the store, and under today's grant.
    assert_failed(&host.agent("a").send(answering(&second, count())).await, "fuel = 1000");
    assert_completed(&host.agent("a").send(count()).await);
}

#[tokio::test]
async fn a_broken_update_leaves_the_previous_version_serving() {
    let host = Site::with(&["echo"]).start();
    let echo = host.agent("echo");
    echo.card().await;
    host.write("agents/echo.toml", "# A slip.\n\n[limits]\nfule = 5\n");
    host.logs("echo.toml, line 4: unknown key `fule`; the nearest valid one is `fuel`").await;
    assert_has(host.log(), "NOT UPDATED");
    assert_completed(&echo.send(text("hi")).await);

    host.write("agents/echo.wasm", "oops");
    host.write("agents/echo.toml", "public = true");
    host.logs("not a WebAssembly file").await;
    assert_completed(&echo.stranger().send(text("a sound grant still applies")).await);
}

#[tokio::test]
async fn each_kind_of_wrong_file_gets_its_own_message() {
    let site =
        Site::with(&["echo"]).agent("slip", "echo", "public = yes").agent("twin", "echo", "").agent("Twin", "echo", "");
    let foreign = r#"(component (import "other:pkg/api" (instance (export "f" (func)))) (instance $h) (export "agentyard:agent/handler@0.1.0" (instance $h)))"#;
    let cases = [
        ("core", Wat::default().core_module(), "a core module, not a component"),
        ("world", wat::parse_str("(component)").unwrap(), "a component of another world"),
        ("page", b"<html>".into(), "not a WebAssembly file"),
        ("empty", Vec::new(), "the file is empty"),
        ("short", wasm("echo")[..5000].into(), "cut short"),
        ("imports", wat::parse_str(foreign).unwrap(), "other:pkg/api"),
        ("mute", described("{}"), "description: is required"),
        ("My Agent", wasm("echo"), r#"\"my-agent\" would do"#),
    ];
    cases.iter().for_each(|(name, bytes, _)| site.write(&format!("agents/{name}.wasm"), bytes));
    for ignored in ["._echo.wasm", ".echo.toml.swp", "echo.toml~", "README.md"] {
        site.write(&format!("agents/{ignored}"), "junk");
    }
    site.write("agents/LOUD.WASM", wasm("echo"));
    let host = site.start();
    let others = [("slip", "slip.toml, line 1"), ("twin", "the same name once lower-cased")];
    for (name, message) in cases.iter().map(|(name, _, message)| (*name, *message)).chain(others) {
        host.logs(message).await;
        assert!(!is_served(&host, &name.replace(' ', "-")).await, "{name}");
    }
    assert!(is_served(&host, "echo").await && is_served(&host, "loud").await);
    assert!(!host.log().contains("._echo") && !host.log().contains(".swp"));
}

#[tokio::test]
async fn a_grant_reads_the_same_however_it_was_saved() {
    let site = Site::new().agent("echo", "echo", "");
    let limits = async |grant: &[u8]| {
        site.write("agents/echo.toml", grant);
        let mut report: Value = serde_json::from_str(&site.run(&["check", "--json"], "").await.out).unwrap();
        report["agents"][0].take()
    };
    let clean = limits(b"[limits]\nmemory = \"64MiB\"\ntimeout = \"90s\"\n[[http]]\nurl = \"https://a.example\"\nmethods = [\"POST\"]\n").await;
    assert_eq!(clean["limits"]["memory"], 64 << 20);
    let saved = "\u{feff}[limits]\r\nmemory = '64 mib'\r\ntimeout = \"1 Minute 30 seconds\"\r\n[[http]]\r\nurl = \" https://a.example \"\r\nmethods = [\"post\"]";
    assert_eq!(limits(saved.as_bytes()).await, clean);
    for (grant, problem) in [
        (&b"\xff\xfep\0"[..], "save the file as UTF-8"),
        (b"[limits]\ntimeout = 30", "write it like \\\"30s\\\""),
        (b"[limits]\ntimeout = \"15M\"", "minutes or months"),
        (b"[limits]\nmemory = \"lots\"", "is not a size"),
        (b"[[http]]\nurl = \"api.example.com\"", "must start with https://"),
        (
            b"[[http]]\nurl = \"https://a.example\"\nmethod = [\"GET\"]",
            "line 3: unknown key `method`; the nearest valid one is `methods`",
        ),
        (b"[[http]]\nurl = \"http://a.example\"\nheaders = { a = \"{{secret.k}}\" }", "in the clear"),
        (b"[config]\nkey = \"{{secret.k}}\"", "cannot read a secret"),
    ] {
        assert_has(&limits(grant).await["problems"], problem);
    }
}

#[tokio::test]
async fn compiled_code_is_reused_after_a_restart() {
    let host = Site::with(&["echo"]).start();
    host.agent("echo").send(text("hi")).await;
    // With this limit, no compile could succeed.
    let host =
        host.kill().config("[limits]\ncompile_time = \"1ns\"\ncompile_memory = 1").agent("new", "probe", "").start();
    assert_completed(&host.agent("echo").send(text("hi")).await);
    assert!(!is_served(&host, "new").await);
}

#[tokio::test]
async fn more_agents_are_called_than_can_stay_loaded() {
    let site = Site::on_sqlite();
    for number in 0..30 {
        site.write(
            &format!("agents/a{number}.wasm"),
            components::described(&json!({ "description": number.to_string() }).to_string()),
        );
    }
    // That leaves room for 20.
    let host = site.start_after("ulimit -n 160");
    host.serves(30).await;
    for number in (0..30).chain(0..30) {
        assert_completed(&host.agent(&format!("a{number}")).send(text("hi")).await);
    }
    assert_eq!(host.open_files().iter().filter(|path| path.ends_with(".cwasm")).count(), 20);
}
