//! One behaviour suite for every language, and each template from `new` to an answer.

use crate::support::*;

/// The host under test is unoptimised, and compiles at low priority beside other tests.
const SLOW_MACHINE: &str = "[limits]\ncompile_time = \"10m\"";

async fn behaves(suffix: &str, echo: &str, in_the_stack: &str) -> (Host, Upstream) {
    let upstream = Upstream::start(|seen| match &*seen.target {
        "/granted/chat/completions" => {
            let delta = |text: &str, end: Value| json!({ "id": "1", "object": "chat.completion.chunk", "choices": [{ "index": 0, "delta": { "content": text }, "finish_reason": end }] });
            let events = [delta("Hel", Value::Null).to_string(), delta("lo é", json!("stop")).to_string(), "[DONE]".into()];
            Reply::chunks(futures_util::stream::iter(events.map(|event| format!("data: {event}\n\n").into()))).header("content-type", "text/event-stream")
        }
        _ => Reply::body("hello é").status(201),
    })
    .await;
    let grant = format!(
        "[limits]\nfuel = 2_000_000_000\n[config]\nregion = \"eu\"\n{}",
        upstream.rule("/granted/*", "methods = [\"GET\", \"POST\"]")
    );
    let host = Site::new()
        .config(SLOW_MACHINE)
        .agent("echo", echo, "")
        .agent("agent", &format!("behaviour-{suffix}"), &grant)
        .start();
    eventually("both have compiled", async || host.log().matches("\"serving\"").count() == 2).await;
    let agent = host.agent("agent");
    let says = async |command: &str| said(&agent.send(text(command)).await).to_owned();

    let parts = r#"[{"text":"é\n☕","metadata":{"z":1,"a":2}},{"raw":"AP/+","mediaType":"image/png","filename":"a.png"},{"url":"https://example.com/f"},{"data":{"z":123456789012345678901234567890,"a":1.10}}]"#;
    let body = format!(r#"{{"message":{{"messageId":"m","role":"ROLE_USER","parts":{parts}}}}}"#);
    let echoed = http::send("POST", &(host.agent("echo").url() + "/message:send"), http::V1, body).await;
    assert_eq!(
        (echoed.text.matches(parts).count(), state(&echoed.json()["task"])),
        (2, "COMPLETED"),
        "{}",
        echoed.text
    );

    assert_eq!(streamed(&agent.stream(text("stream 40")).await.rest().await), numbers(40));
    let task = agent.send(text("count")).await;
    assert_eq!((state(&task), said(&task)), ("INPUT_REQUIRED", "1"));
    assert_eq!(said(&agent.send(answering(&task, text("count"))).await), "2");
    assert_eq!(said(&agent.send(answering(&task, text("done"))).await), "2 4");

    assert_eq!(says(&format!("http {}/granted/a", upstream.url)).await, "201 hello é");
    assert_eq!(says(&format!("http {}/other", upstream.url)).await, "error not-granted");
    assert_eq!(upstream.seen().len(), 1);

    let thrown = agent.send(text("throw")).await;
    assert_failed(&thrown, "boom");
    assert!(!said(&thrown).contains(in_the_stack));
    assert_has(host.log(), in_the_stack);
    assert_failed(&agent.send(text("spin")).await, "fuel");

    let (first, second) = (says("random").await, says("random").await);
    assert!(first.len() > 4 && first.split(' ').zip(second.split(' ')).all(|(a, b)| a != b), "{first} then {second}");
    assert_eq!((says("config region").await, says("config other").await), ("eu".into(), "none".into()));
    says("log a note").await;
    assert_has(host.log(), "\"text\":\"a note\"");
    let informed = agent.send(text("info")).await;
    assert_eq!(said(&informed), informed["id"]);
    (host, upstream)
}

/// The language's own HTTP client goes through the same door.
async fn native_http_works(host: &Host, upstream: &Upstream) {
    let fetch = async |path: &str| host.agent("agent").send(text(&format!("native {}{path}", upstream.url))).await;
    assert_eq!(said(&fetch("/granted/a").await), "201 hello é");
    assert!(said(&fetch("/other").await).starts_with("error"));
    assert_eq!(upstream.seen().len(), 2);
}

#[tokio::test]
async fn rust_behaves() {
    behaves("rs", "echo", "behaviour-rs/src/lib.rs:").await;
}

#[tokio::test]
async fn typescript_behaves_and_streams_from_the_usual_model_packages() {
    let (host, upstream) = behaves("js", "echo-js", "explode (agent.ts:").await;
    native_http_works(&host, &upstream).await;
    for package in ["openai", "ai"] {
        let events =
            host.agent("agent").stream(text(&format!("{package} {}/granted", upstream.url))).await.rest().await;
        assert_eq!(streamed(&events), ["Hel", "lo é"], "{package}");
    }
}

#[tokio::test]
async fn python_behaves_and_explains_what_cannot_work() {
    let (host, upstream) = behaves("py", "echo-py", "in explode").await;
    native_http_works(&host, &upstream).await;
    assert_failed(&host.agent("agent").send(text("lazy")).await, "at the top");
    assert_failed(&host.agent("agent").send(text(&format!("socket {}", upstream.port))).await, "httpx");
}

#[tokio::test]
async fn go_behaves() {
    behaves("go", "echo-go", "explode").await;
}

#[tokio::test]
async fn c_behaves() {
    let (host, _) = behaves("c", "echo-c", "explode").await;
    assert_failed(&host.agent("agent").send(text("assert")).await, "trap");
    assert_has(host.log(), "Assertion failed");
}

async fn template_works(language: &str) {
    let site = Site::new().config(SLOW_MACHINE);
    site.run(&["new", "My-Agent", "--lang", language], "").await.ok();
    assert_has(site.run(&["test", "My-Agent"], "").await.ok(), "1 passed, 0 failed");
    assert_eq!(site.run(&["run", "My-Agent/my-agent.wasm", "Ada"], "").await.ok(), "Hello, Ada!\n");
}

macro_rules! templates {
    ($($test:ident: $language:literal),*) => {
        $(#[tokio::test]
        async fn $test() {
            template_works($language).await;
        })*
    };
}

templates!(
    the_rust_template_works: "rust",
    the_typescript_template_works: "ts",
    the_javascript_template_works: "js",
    the_python_template_works: "python",
    the_go_template_works: "go",
    the_c_template_works: "c"
);

/// Follows each section of the page: writes its files, runs its commands, and calls the result.
#[tokio::test]
async fn components_made_from_the_wit_alone_run() {
    let page = std::fs::read_to_string(repository().join("docs/other-languages.md")).unwrap();
    let sections: Vec<_> = page.split("\n## ").filter(|section| section.contains("```sh")).collect();
    assert_eq!(sections.len(), 3);
    for section in sections {
        let site = Site::new().config(SLOW_MACHINE);
        Ran::of(site.command("cp", &["-r", repository().join("wit").to_str().unwrap(), "."]), "").await.ok();
        for (label, text) in section.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap()) {
            match label.split_once(' ') {
                Some((_, file)) => site.write(file, text),
                None => drop(Ran::of(site.command("sh", &["-ec", text]), "").await.ok()),
            }
        }
        assert_eq!(site.run(&["run", "agent.wasm", "plain"], "").await.ok(), "plain\n");
    }
}
