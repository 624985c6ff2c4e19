//! `new`, `build`, `dev`, `run` and `test`, beyond what each language's template shows.

use crate::support::*;

#[tokio::test]
async fn run_keeps_to_the_grant_and_can_stand_in_for_the_network() {
    let upstream = Upstream::ok().await;
    let rule = upstream.rule("/api/*", "headers = { Authorization = \"{{secret.key}}\" }");
    let site = Site::new().agent("probe", "probe", &format!("[limits]\nfuel = 50_000_000\n{rule}"));
    let canned = |path: &str, more: &str| upstream.rule(path, more);
    let responses = [
        canned("/api/a", "times = 1\nstatus = 503"),
        canned("/api/a", "body = \"one \"\nchunks = [\"two\"]"),
        canned("/api/b", "fault = \"broken\""),
        canned("/other", ""),
    ];
    site.write("responses.toml", responses.concat());
    let run = async |steps: Value, more: &[&str]| {
        site.run(&[&["run", "agents/probe.wasm", "--data", &json!({ "steps": steps }).to_string()], more].concat(), "")
            .await
    };
    let fetching = |paths: &[&str]| {
        paths.iter().map(|path| json!({ "do": "fetch", "url": upstream.url.clone() + path })).collect()
    };

    let ran =
        run(fetching(&["/api/a", "/api/a", "/api/b", "/api/c", "/other"]), &["--responses", "responses.toml"]).await;
    assert!(
        ran.err.contains("no canned response is left") && ran.err.contains("| [[http]]") && ran.err.contains("fuel="),
        "{}",
        ran.err
    );
    let results: Vec<Value> = ran.ok().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!((&results[0]["status"], &results[1]["body"]), (&json!(503), &json!("one two")));
    assert!(results[2..].iter().all(|result| result["error"].is_string()) && results[4].to_string().contains("Denied"));
    assert_eq!(upstream.connections(), 0);

    site.run(&["secret", "set", "key"], "live-value").await.ok();
    assert_has(run(fetching(&["/api/a"]), &[]).await.ok(), "\"ok\"");
    assert_eq!(upstream.seen()[0].header("authorization"), "live-value");
    run(json!([{ "do": "spin" }]), &[]).await.fails_with("fuel = 50000000");
}

#[tokio::test]
async fn new_and_build_say_what_is_wrong() {
    let site = Site::new();
    site.run(&["new", "my café", "--lang", "go"], "").await.fails_with("\"my-cafe\" would do");
    site.run(&["build"], "").await.fails_with("`agentyard new NAME --lang L` makes a project");
    for (language, tool) in
        [("go", "go 1.25"), ("ts", "node 20.0"), ("rust", "cargo"), ("python", "python3"), ("c", "python3")]
    {
        site.run(&["new", language, "--lang", language], "").await.ok();
        let mut build = site.command(BINARY, &["build", language]);
        build.env("PATH", site.path("agents"));
        let ran = Ran::of(build, "").await;
        ran.fails_with(&format!("this build needs {tool}"));
        ran.fails_with("get it at https://");
    }
    site.run(&["new", "go", "--lang", "c"], "").await.fails_with("already exists");
}

#[tokio::test]
async fn dev_follows_each_save_and_test_reports_a_failure() {
    let site = Site::new();
    site.run(&["new", "greeter", "--lang", "go"], "").await.ok();
    let source = std::fs::read_to_string(site.path("greeter/agent.go")).unwrap();
    let command = site.command(BINARY, &["dev", "greeter", "--listen", "127.0.0.1:0"]);
    let host = site.launch(command);
    let says =
        async |words: &str| host.agent("greeter").try_send(text("Ada")).await.is_ok_and(|task| said(&task) == words);
    eventually("the first build serves", async || says("Hello, Ada!").await).await;
    host.logs("fuel=").await;

    host.write("greeter/agent.go", source.clone() + "oops");
    host.logs("save a file to try again").await;
    assert!(says("Hello, Ada!").await);
    host.write("greeter/agent.go", source.replace("Hello", "Goodbye"));
    eventually("the change serves", async || says("Goodbye, Ada!").await).await;

    let tested = host.kill().run(&["test", "greeter"], "").await;
    assert_eq!(tested.code, 1);
    assert_has(tested.out, "turn 1 did not give \"Hello, world!\", but \"Goodbye, world!\"");
}
