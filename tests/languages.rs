//! One behaviour suite for every language, and each template from `new` to an answer.

use crate::support::*;

/// The upstreams that have kept a request waiting. They answer the next.
static WAITED: parking_lot::Mutex<std::collections::BTreeSet<String>> =
    parking_lot::Mutex::new(std::collections::BTreeSet::new());

async fn behaves(suffix: &str, echo: &str, in_the_stack: &str) -> (Host, Upstream) {
    let upstream = Upstream::start(|seen| match &*seen.target {
        "/granted/chat/completions" => model_says(&["Hel", "lo é"], 9),
        "/granted/wait" if !WAITED.lock().insert(seen.header("host").into()) => Reply::body(""),
        "/granted/wait" => Reply::never(),
        _ => Reply::body("hello é").status(201),
    })
    .await;
    let tools = server(python("mcp-2"), "mcp_server.py", &[]);
    let grant = format!(
        "[limits]\nfuel = 2_000_000_000\n[config]\nregion = \"eu\"\n[llm]\nmodels = [\"chat\"]\n[[peers]]\nagent = \"echo\"\n\
         [[tools]]\nurl = \"{}\"\nallow = [\"add\"]\n{}",
        tools.url,
        upstream.rule("/granted/*", "methods = [\"GET\", \"POST\"]")
    );
    let site = Site::new().config(&format!("{SLOW_MACHINE}\n[models.chat]\nurl = \"{}/granted\"", upstream.url));
    let host = site.agent("echo", echo, "").agent("agent", &format!("behaviour-{suffix}"), &grant).start();
    host.serves(2).await;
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
    assert_eq!(says("delegate").await, "hi|Hello é|add|3");
    (host, upstream)
}

/// The turn draws a random number and reads the clock, posts them, and is killed while it waits.
async fn resumes_and_replays(host: Host, upstream: &Upstream) {
    let sent = |target: &str| Vec::from_iter(upstream.seen().into_iter().filter(|seen| seen.target == target));
    let task = host.agent("agent").start(text(&format!("resume {}/granted", upstream.url))).await;
    eventually("it is waiting", async || !sent("/granted/wait").is_empty()).await;
    let site = host.kill();
    site.write(
        "agents/agent.toml",
        format!("keep_journal = true\n{}", std::fs::read_to_string(site.path("agents/agent.toml")).unwrap()),
    );
    let host = site.start();
    let (done, [first]) = (host.agent("agent").settled(&task).await, &sent("/granted/first")[..]) else {
        panic!("it posted twice")
    };
    assert_eq!(
        (said(&done), items(&done["artifacts"]).len()),
        (&*format!("{} hello é", str::from_utf8(&first.body).unwrap()), 1)
    );

    for (task, ending) in [(done.clone(), said(&done)), (host.agent("agent").send(text("throw")).await, "boom")] {
        host.words(&format!("trace {} --export turn.json", id(&task))).await;
        assert_has(host.words("replay turn.json").await, &format!("{ending}\nNo difference."));
    }
}

/// The language's own HTTP client goes through the same door.
/// The budget holds the whole images of only a few turns.
#[tokio::test]
async fn waiting_turns_pay_for_the_memory_that_they_wrote_to_and_the_rest_queue() {
    let (open, is_open) = tokio::sync::watch::channel(false);
    let upstream = Upstream::start(move |_| {
        let mut is_open = is_open.clone();
        Reply::chunks(futures_util::stream::once(async move {
            is_open.wait_for(|open| *open).await.map(|_| "ok".into()).unwrap()
        }))
    });
    let (upstream, budget) = (upstream.await, format!("{SLOW_MACHINE}\nmemory = \"256MiB\"\nrunning = 100"));
    let host = Site::new().config(&budget).agent("agent", "behaviour-py", &upstream.rule("/", "")).start();
    host.serves(1).await;
    let agent = host.agent("agent");
    let tasks =
        futures_util::future::join_all((0..90).map(|_| agent.start(text(&format!("http {}", upstream.url))))).await;
    upstream.sees(15).await;
    pause(2000).await;
    assert!(upstream.seen().len() < 90);
    open.send_replace(true);
    for task in &tasks {
        assert_completed(&agent.settled(task).await);
    }
}

async fn native_http_works(host: &Host, upstream: &Upstream) {
    let fetch = async |path: &str| host.agent("agent").send(text(&format!("native {}{path}", upstream.url))).await;
    assert_eq!(said(&fetch("/granted/a").await), "201 hello é");
    assert!(said(&fetch("/other").await).starts_with("error"));
    assert_eq!(upstream.seen().len(), 3);
}

#[tokio::test]
async fn rust_behaves() {
    let (host, upstream) = behaves("rs", "echo", "behaviour-rs/src/lib.rs:").await;
    resumes_and_replays(host, &upstream).await;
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
    resumes_and_replays(host, &upstream).await;
}

#[tokio::test]
async fn python_behaves_and_explains_what_cannot_work() {
    let (host, upstream) = behaves("py", "echo-py", "in explode").await;
    native_http_works(&host, &upstream).await;
    assert_failed(&host.agent("agent").send(text("lazy")).await, "at the top");
    assert_failed(&host.agent("agent").send(text(&format!("socket {}", upstream.port))).await, "httpx");
    resumes_and_replays(host, &upstream).await;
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

/// Then the agent at the top of the language's page takes the place of the template's.
async fn template_works(language: &str, example: Option<(&str, &str)>) {
    let site = Site::new().config(SLOW_MACHINE);
    site.run(&["new", "My-Agent", "--lang", language], "").await.ok();
    assert_has(site.run(&["test", "My-Agent"], "").await.ok(), "1 passed, 0 failed");
    assert_eq!(site.run(&["run", "My-Agent/my-agent.wasm", "Ada"], "").await.ok(), "Hello, Ada!\n");
    if let Some((page, source)) = example {
        let page = manual(page);
        site.write(&format!("My-Agent/{source}"), code_blocks(&page).find(|(label, _)| *label == language).unwrap().1);
        site.run(&["build", "My-Agent"], "").await.ok();
        let checked = site.run(&["check", "My-Agent/my-agent.wasm", "--json"], "").await;
        let report: serde_json::Value = serde_json::from_str(&checked.out).unwrap();
        site.write("My-Agent/my-agent.toml", report["agents"][0]["startingGrant"].as_str().unwrap());
        // With no text, each asks a question and calls nobody.
        let asked = site.run(&["run", "My-Agent/my-agent.wasm", "--data", "{}"], "").await;
        assert_eq!(asked.code, 3, "{asked:?}");
    }
}

macro_rules! templates {
    ($($test:ident: $language:literal, $example:expr),*) => {
        $(#[tokio::test]
        async fn $test() {
            template_works($language, $example).await;
        })*
    };
}

templates!(
    the_rust_template_works: "rust", Some(("docs/rust.md", "src/lib.rs")),
    the_typescript_template_works: "ts", Some(("docs/typescript.md", "agent.ts")),
    the_javascript_template_works: "js", None,
    the_python_template_works: "python", Some(("docs/python.md", "agent.py")),
    the_go_template_works: "go", Some(("docs/go.md", "agent.go")),
    the_c_template_works: "c", Some(("docs/c.md", "agent.c"))
);

/// Follows each section of the page: writes its files, runs its commands, and calls the result.
#[tokio::test]
async fn components_made_from_the_wit_alone_run() {
    let page = manual("docs/other-languages.md");
    let sections: Vec<_> = page.split("\n## ").filter(|section| section.contains("```sh")).collect();
    assert_eq!(sections.len(), 3);
    for section in sections {
        let site = Site::new().config(SLOW_MACHINE);
        Ran::of(site.command("cp", &["-r", repository().join("wit").to_str().unwrap(), "."]), "").await.ok();
        for (label, text) in code_blocks(section) {
            match label.split_once(' ') {
                Some((_, file)) => site.write(file, text),
                None => drop(Ran::of(site.command("sh", &["-ec", text]), "").await.ok()),
            }
        }
        assert_eq!(site.run(&["run", "agent.wasm", "plain"], "").await.ok(), "plain\n");
    }
}
