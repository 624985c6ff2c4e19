//! Uploads: versions, approval and rollback.

use crate::support::components::described;
use crate::support::*;

const REFUNDS: &str = "[[http]]\nurl = \"https://api.example.com/v1/refunds\"\nmethods = [\"POST\"]\n";

fn version(number: u32) -> Vec<u8> {
    described(&json!({ "description": format!("version {number}") }).to_string())
}

async fn start(site: Site) -> (Host, String, String) {
    let (operator, deployer) =
        (site.key("--name root --can admin").await, site.key("--tenant acme --name ci --can deploy,call").await);
    (site.start(), operator, deployer)
}

#[tokio::test]
async fn a_version_that_asks_for_more_waits_for_the_operator() {
    let (host, operator, deployer) = start(Site::new()).await;
    let command = async |key: &str, words: &str| {
        host.run(&format!("{words} --url {} --key {key}", host.url).split(' ').collect::<Vec<_>>(), "").await
    };
    let live = async |host: &Host| host.agent("acme/orders").card().await["description"].clone();
    host.write("orders.wasm", version(1));
    assert_has(command(&deployer, "deploy orders.wasm").await.ok(), "acme/orders version 1");

    host.write("orders.wasm", version(2));
    host.write("orders.toml", REFUNDS);
    let waiting = command(&deployer, "deploy orders.wasm").await;
    assert_eq!((waiting.code, live(&host).await), (3, json!("version 1")));
    assert_has(waiting.out, "adds POST https://api.example.com/v1/refunds");
    assert_has(
        command(&operator, "approve").await.ok(),
        "acme/orders 2, uploaded by key:ci:\n  adds POST https://api.example.com/v1/refunds",
    );
    command(&deployer, "approve orders 2").await.fails_with("admin key of the operator");
    command(&deployer, "deploy orders.wasm --approve").await.fails_with("admin key of the operator");

    // What the operator read is no longer what waits.
    assert_eq!(
        host.upload(&deployer, "acme/orders", &version(3), &format!("public = true\n{REFUNDS}")).await.json()["version"]
            ["changes"][0],
        "adds calls from anyone, with no credentials"
    );
    command(&operator, "approve acme/orders 2").await.fails_with("not the one that is waiting");
    command(&operator, "approve acme/orders 3").await.ok();
    assert_eq!(live(&host).await, "version 3");
    assert_eq!(host.upload(&deployer, "acme/orders", &version(4), REFUNDS).await.json()["version"]["status"], "live");
    let with_secret = format!("{REFUNDS}headers = {{ x = \"{{{{secret.key}}}}\" }}");
    assert_eq!(
        host.upload(&deployer, "acme/orders", &version(5), &with_secret).await.json()["version"]["status"],
        "waiting"
    );

    for earlier in ["version 3", "version 1"] {
        command(&deployer, "rollback orders").await.ok();
        assert_eq!(live(&host).await, earlier);
    }
    command(&deployer, "rollback orders").await.fails_with("no such earlier version");
    command(&deployer, "rollback orders --to 2").await.fails_with("no such earlier version");
    let audit = host.words("audit --tenant acme").await;
    for line in ["deployed by=key:ci", "approval-asked by=key:ci", "approved by=-/key:root", "rolled-back by=key:ci"] {
        assert_has(&audit, line);
    }
    let site = host.kill();
    std::fs::remove_dir_all(site.path(".agentyard/compiled")).unwrap();
    let host = site.start();
    assert_eq!(live(&host).await, "version 1");
    assert_completed(&host.agent("acme/orders").with_key(&deployer).send(text("hi")).await);
}

#[tokio::test]
async fn a_bad_upload_changes_nothing() {
    let config = "[limits]\ncomponent = \"1MiB\"\n[tenants.acme.quotas]\nagents = 2";
    let (host, _, deployer) = start(Site::new().config(config).agent("acme/taken", "echo", "")).await;
    assert_eq!(host.upload(&deployer, "acme/orders", &version(1), "").await.status, 200);
    host.agent("acme/taken").card().await;
    let (before, components) =
        (host.ask(&deployer, "GET agents").await, host.number("SELECT count(*) FROM components"));
    let needy = described(r#"{"description": "x", "asks": [{"kind": "llm", "required": true}]}"#);
    for (name, wasm, grant, status, cause) in [
        ("orders", b"not wasm".to_vec(), "", 400, "not a WebAssembly file"),
        ("orders", version(2)[..200].to_vec(), "", 400, "cut short"),
        ("orders", needy, "", 400, "requires what its grant does not give"),
        ("orders", vec![0; (1 << 20) + 1], "", 413, "component = 1 MiB"),
        ("orders", version(2), "publik = true", 400, "nearest valid one is `public`"),
        ("orders", version(2), "[[http]]\nurl = \"http://127.0.0.1:9/\"", 400, "(private)"),
        ("orders", version(2), "[[http]]\nurl = \"https://a.example/\"\nprivate = true", 400, "(private)"),
        ("orders", version(2), "[[files]]\npath = \"/d\"\nfrom = \".\"", 400, "cannot mount a folder"),
        ("orders", version(2), "[limits]\nmemory = \"1GiB\"", 400, "ceiling"),
        ("taken", version(2), "", 409, "in the host's folder"),
        ("third", version(2), "", 429, "agents = 2"),
        ("no%20good", version(2), "", 400, "would do"),
    ] {
        let answer = host.upload(&deployer, &format!("acme/{name}"), &wasm, grant).await;
        assert_eq!(answer.status, status, "{}", answer.text);
        assert_has(answer.text, cause);
    }
    assert_eq!(
        (host.ask(&deployer, "GET agents").await, host.number("SELECT count(*) FROM components")),
        (before, components)
    );
    let limited = host.key("--tenant acme --name other --can deploy --agent other").await;
    assert_eq!(host.upload(&limited, "acme/orders", &version(2), "").await.status, 403);
}

#[tokio::test]
async fn a_paused_task_resumes_on_its_version_under_todays_grant_and_ceiling() {
    let (upstream, (host, operator, deployer)) = (Upstream::ok().await, start(Site::new()).await);
    let rule = upstream.rule("/", "");
    assert_eq!(host.admin(&operator, "PUT tenants/acme", &rule).await.status, 200);
    assert_eq!(host.upload(&deployer, "acme/agent", &wasm("probe"), &rule).await.json()["version"]["status"], "live");
    let (agent, fetch) = (host.agent("acme/agent").with_key(&deployer), json!({ "do": "fetch", "url": upstream.url }));
    let paused = agent.send(steps(json!([fetch, { "do": "ask" }]))).await;
    assert_eq!(result(&paused)["status"], 200);
    for number in 0..11 {
        host.upload(&deployer, "acme/agent", &version(number), "").await;
    }
    assert_eq!(items(&host.ask(&deployer, "GET agents").await[0]["versions"]).len(), 10);
    assert_has(&result(&agent.send(answering(&paused, steps(json!([fetch])))).await)["error"], "Denied");

    host.upload(&deployer, "acme/agent", &wasm("probe"), &rule).await;
    host.ask(&operator, "PUT tenants/acme").await;
    eventually("the lowered ceiling applies", async || agent.try_send(steps(json!([]))).await.is_err()).await;
    assert_has(&host.ask(&deployer, "GET agents").await[0]["problem"], "ceiling");
}

#[tokio::test]
async fn calls_never_fail_while_versions_are_swapped() {
    let (host, _, deployer) = start(Site::new()).await;
    host.upload(&deployer, "acme/agent", &version(0), "").await;
    let agent = host.agent("acme/agent").with_key(&deployer);
    let swap = async {
        for number in 1..8 {
            assert_eq!(host.upload(&deployer, "acme/agent", &version(number), "").await.status, 200);
        }
    };
    let call = async {
        loop {
            assert_completed(&agent.send(text("hi")).await);
        }
    };
    tokio::select! { () = swap => {}, () = call => {} }
}

#[tokio::test]
async fn an_approval_covers_what_was_read_and_no_more() {
    let (host, operator, deployer) = start(Site::new()).await;
    let upload = async |key: &str, agent: &str, grant: &str| host.upload(key, agent, &version(1), grant).await.json();
    let offer = async |grant: &str| upload(&deployer, "acme/orders", grant).await["version"].take();
    assert_eq!(offer(REFUNDS).await["number"], 1);
    assert_eq!(host.ask(&operator, "GET agents").await[0]["versions"][0]["asked"], json!([]));
    host.ask(&deployer, "DELETE tenants/acme/agents/orders").await;
    let with_secret = |place: &str| format!("{REFUNDS}{place} = {{ x = \"{{{{secret.key}}}}\" }}");
    assert_eq!(offer(&with_secret("headers")).await["number"], 2);
    assert_eq!(host.admin(&operator, "POST tenants/acme/agents/orders/approve?version=1", "").await.status, 409);
    host.ask(&operator, "POST tenants/acme/agents/orders/approve?version=2").await;
    assert_has(&offer(&with_secret("query")).await["changes"][0], "with the secret key in the parameter");

    for path in ["v1/status/%2e%2e/%2e%2e/", "v1/status/../*", "v1/%2A", "v1/status\\\\..\\\\"] {
        let refused = upload(&deployer, "acme/orders", &REFUNDS.replace("v1/refunds", path)).await;
        assert_has(&refused["error"]["message"], "write the path plainly");
    }
    // The operator takes the approval back.
    upload(&operator, "acme/orders?approve=true", "").await;
    assert_eq!(host.ask(&deployer, "POST tenants/acme/agents/orders/rollback").await["version"]["status"], "waiting");
}

#[tokio::test]
async fn a_removed_version_counts_as_storage_while_a_task_pins_it() {
    let quota = format!("[tenants.acme.quotas]\nstorage = {}", wasm("probe").len() + wasm("echo").len() / 2);
    let (host, _, deployer) = start(Site::new().config(&quota)).await;
    host.upload(&deployer, "acme/agent", &wasm("probe"), "").await;
    let paused = host.agent("acme/agent").with_key(&deployer).send(steps(json!([{ "do": "ask" }]))).await;
    host.ask(&deployer, "DELETE tenants/acme/agents/agent").await;
    eventually("it is refunded", async || host.upload(&deployer, "acme/agent", &version(1), "").await.status == 200)
        .await;
    pause(500).await;
    assert_has(host.upload(&deployer, "acme/other", &wasm("echo"), "").await.text, "storage");
    host.agent("acme/agent").with_key(&deployer).on("CancelTask", &paused).await.unwrap();
    assert_eq!(host.upload(&deployer, "acme/other", &wasm("echo"), "").await.status, 200);
}

#[tokio::test]
async fn a_tenant_cannot_outlast_a_ceiling_or_a_quota_from_its_folder() {
    let site = Site::new().agent("acme/b", "echo", "public = true");
    site.write("acme.toml", "quotas = { agents = 1 }");
    site.words("tenant set acme acme.toml").await;
    let host = site.start();
    assert_completed(&host.agent("acme/b").send(text("hi")).await);
    host.write("agents/acme/a.wasm", wasm("echo"));
    host.logs("agents = 1").await;

    host.write("acme.toml", "public = false");
    let keep_changing = async {
        loop {
            host.write("agents/acme/next", "public = true");
            std::fs::rename(host.path("agents/acme/next"), host.path("agents/acme/b.toml")).unwrap();
            pause(10).await;
        }
    };
    let lower = async {
        host.words("tenant set acme acme.toml").await;
        let answers = async || {
            tokio::time::timeout(std::time::Duration::from_secs(2), host.agent("acme/b").try_send(text("hi"))).await
        };
        eventually("it is no longer public", async || !matches!(answers().await, Ok(Ok(_)))).await;
    };
    tokio::select! { () = keep_changing => {}, () = lower => {} }
}
