//! Models and tools, and the hosted agents as tools.

use futures_util::{StreamExt, stream};

use crate::support::*;

fn chat(more: Value) -> Value {
    let mut request = json!({ "messages": [{ "role": "user", "content": "hello" }] });
    request.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    json!({ "use": "chat", "request": request })
}

fn with_model(model: &Upstream, more: &str) -> Site {
    let table = |name: &str| {
        format!(
            "[models.{name}]\nurl = \"{}/v1/\"\nmodel = \"real-{name}\"\nheaders = {{ authorization = \"Bearer {{{{secret.model}}}}\" }}\n",
            model.url
        )
    };
    Site::new().config(&[table("chat"), table("other"), more.into()].concat())
}

async fn started(site: Site) -> Host {
    site.run(&["secret", "set", "model"], "the-operators-key").await.ok();
    site.start()
}

async fn uses(agent: &Agent, order: Value) -> Value {
    result(&agent.send(data(order)).await)["ok"].take()
}

#[tokio::test]
async fn a_model_streams_under_the_operators_key_and_its_tokens_are_billed() {
    let model = Upstream::start(|seen| model_says(&["Hel", "lo ", seen.header("authorization")], 42)).await;
    let site = with_model(&model, "[tenants.acme]\nmodels = [\"chat\"]\nquotas = { tokens_per_day = 50 }");
    let host = started(site.agent("acme/toolbox", "toolbox", "[llm]\nmodels = [\"chat\"]\ntokens = 1000")).await;
    let toolbox = host.agent("acme/toolbox").with_key(&host.key("--tenant acme --name a").await);
    let image = json!([{ "role": "user", "content": [{ "type": "image_url", "image_url": { "url": "http://127.0.0.1:9/" } }] }]);
    for (more, code) in [
        (json!({ "model": "other" }), "not-granted"),
        (json!({ "n": 50 }), "invalid"),
        (json!({ "stream_options": {} }), "invalid"),
        (json!({ "messages": image }), "invalid"),
        (json!({ "stop": vec![0; 500_001] }), "invalid"),
    ] {
        assert_eq!(uses(&toolbox, chat(more)).await["code"], code);
    }

    let task = toolbox.send(data(chat(json!({ "max_tokens": 5000, "tools": [] })))).await;
    assert_eq!(
        result(&task)["ok"],
        json!({ "text": format!("Hello Bearer {}", "*".repeat(17)), "calls": [], "reason": "stop", "tokens": 42 })
    );
    assert_eq!(texts(&task["artifacts"][0]), ["Hel"]);
    let [seen] = &model.seen()[..] else { panic!() };
    assert_eq!((&*seen.target, seen.header("authorization")), ("/v1/chat/completions", "Bearer the-operators-key"));
    let sent = seen.json();
    assert_eq!(
        (&sent["model"], &sent["stream"], &sent["stream_options"]),
        (&json!("real-chat"), &json!(true), &json!({ "include_usage": true }))
    );
    assert!(sent.get("tools").is_none() && (900..1000).contains(&sent["max_tokens"].as_u64().unwrap()));

    let twice = uses(&toolbox, json!({ "use": "all", "each": [chat(json!({})), chat(json!({}))] })).await;
    assert_has(&twice[1]["message"], "tokens_per_day = 50");
    assert_eq!(host.json("usage --by tenant").await[0]["tokens"], 84);
    eventually("the quota closes the agent", async || {
        toolbox.try_send(text("hi")).await.is_err_and(|fault| fault.reason == "QUOTA_EXCEEDED")
    })
    .await;
}

#[tokio::test]
async fn the_token_budget_stops_an_endless_answer_and_covers_the_call_tree() {
    let model = Upstream::start(|seen| match seen.json()["seed"].as_u64() {
        Some(1) => Reply::chunks(stream::repeat(model_chunk(json!({ "content": "word" }), None)))
            .header("content-type", "text/event-stream"),
        Some(2) => Reply::chunks(stream::repeat(model_chunk(json!({ "content": "word" }), None)).take(2))
            .header("content-type", "text/event-stream"),
        Some(3) => Reply::body(r#"{"error": {"message": "no such model", "code": "model_not_found"}}"#).status(404),
        _ => model_says(&["fine"], 90),
    })
    .await;
    let site = with_model(&model, "").agent("child", "toolbox", "[llm]\nmodels = [\"chat\"]");
    let host = started(site.agent(
        "toolbox",
        "toolbox",
        "[llm]\nmodels = [\"chat\"]\ntokens = 100\n[[peers]]\nagent = \"child\"",
    ))
    .await;
    for (seed, code, tokens) in [(1, "quota", 101..=101), (2, "outcome-unknown", 10..=30), (3, "not-started", 0..=0)] {
        let task = host.agent("toolbox").send(data(chat(json!({ "seed": seed })))).await;
        assert_eq!(result(&task)["ok"]["code"], code);
        assert!(tokens.contains(&host.story(&task).await["total"]["tokens"].as_u64().unwrap()), "{seed}");
    }
    let delegated = json!({ "use": "send", "peer": "child", "data": chat(json!({})) });
    let answers =
        uses(&host.agent("toolbox"), json!({ "use": "all", "each": [delegated, delegated, chat(json!({}))] })).await;
    assert_eq!(
        [&answers[0]["data"]["ok"]["text"], &answers[1]["data"]["ok"]["code"], &answers[2]["code"]],
        ["fine", "quota", "quota"]
    );
}

#[tokio::test]
async fn only_granted_tools_are_listed_and_called_on_both_generations_of_server() {
    for venv in ["mcp-1", "mcp-2"] {
        let tools = server(python(venv), "mcp_server.py", &[]);
        let grant = format!("[[tools]]\nurl = \"{}\"\nallow = [\"add\", \"fail\", \"greet\"]", tools.url);
        let host = Site::new().agent("toolbox", "toolbox", &grant).start();
        let invoke = |name: &str| json!({ "use": "invoke", "name": name, "arguments": { "a": 1, "b": 2 } });
        let answers = uses(
            &host.agent("toolbox"),
            json!({ "use": "all", "each": [{ "use": "tools" }, invoke("add"), invoke("fail"), invoke("secret")] }),
        )
        .await;
        assert_eq!(
            items(&answers[0]).iter().map(|tool| &tool["function"]["name"]).collect::<Vec<_>>(),
            ["add", "fail", "greet"],
            "{venv}: {answers}"
        );
        assert_eq!(answers[0][0]["function"]["parameters"]["required"], json!(["a", "b"]));
        assert_eq!(
            (&answers[1], &answers[2]["isError"], &answers[3]["code"]),
            (&json!({ "text": "3", "isError": false }), &json!(true), &json!("not-granted"))
        );
        let greet = json!({ "use": "invoke", "name": "greet", "arguments": { "region": "eu" } });
        assert_eq!(uses(&host.agent("toolbox"), greet).await["text"], "Hello, eu");

        let add =
            |a: u128| json!({ "use": "invoke-text", "name": "add", "arguments": format!(r#"{{"a": {a}, "b": 2}}"#) });
        let most = u128::from(u64::MAX);
        assert_has(
            uses(&host.agent("toolbox"), add(most - 2)).await.as_str().unwrap(),
            r#"{"result":18446744073709551615}"#,
        );
        assert_has(
            uses(&host.agent("toolbox"), add(most)).await.as_str().unwrap(),
            r#"{"result":"18446744073709551617"}"#,
        );
        assert_has(
            uses(&host.agent("toolbox"), add(most + 1)).await.to_string(),
            "18446744073709551616 needs more than 64 bits",
        );
        let malformed = json!({ "use": "invoke-text", "name": "add", "arguments": "not-json 2026-01-02" });
        assert_has(uses(&host.agent("toolbox"), malformed).await.to_string(), "must be a JSON object");
        drop(tools);
        assert_eq!(uses(&host.agent("toolbox"), invoke("add")).await["code"], "not-started");
    }
}

#[tokio::test]
async fn both_generations_of_mcp_client_use_hosted_agents_under_the_same_keys() {
    let host = Site::new().agent("acme/ordering", "ordering", "").agent("globex/echo", "echo", "").start();
    let (key, url) = (host.key("--tenant acme --name a").await, format!("{}/mcp", host.url));
    host.agent("acme/ordering").card().await;
    for (venv, revision) in [("mcp-1", "2025-11-25\n"), ("mcp-2", "2026-07-28\n")] {
        assert_eq!(
            Ran::of(host.command(python(venv), &[&script("mcp_client.py"), &url, &key]), "").await.ok(),
            revision
        );
    }
    let rpc = async |key: &str, method: &str, params: Value| {
        let headers = [
            ("authorization", &*format!("Bearer {key}")),
            ("content-type", "application/json"),
            ("accept", "application/json, text/event-stream"),
        ];
        http::send(
            "POST",
            &url,
            &headers,
            json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }).to_string(),
        )
        .await
    };
    assert_eq!(
        (rpc("", "tools/list", json!({})).await.status, rpc("ay_made-up", "tools/list", json!({})).await.status),
        (401, 401)
    );
    assert_eq!(items(&rpc(&key, "tools/list", json!({})).await.json()["result"]["tools"]).len(), 1);
    assert_has(
        rpc(&key, "tools/call", json!({ "name": "globex.echo", "arguments": { "message": "hi" } })).await.text,
        "no agent globex.echo",
    );
    assert_has(rpc(&key, "resources/read", json!({ "uri": "agent://globex.echo" })).await.text, "no agent globex.echo");
    assert_eq!(
        rpc(&key, "tools/call", json!({ "name": "ordering", "arguments": {} })).await.json()["result"]["isError"],
        true
    );
}

#[tokio::test]
async fn an_mcp_client_finds_its_tenants_issuer_and_signs_in() {
    let issuer = server("node".into(), "oidc_issuer.mjs", &[]);
    let site = Site::new().config("trust_local = true").agent("acme/echo", "echo", "public = true");
    let host = site.agent("globex/ordering", "ordering", "").start();
    let url = format!("{}/tenants/globex/mcp", host.url);
    let metadata = format!("{}/.well-known/oauth-protected-resource/tenants/globex/mcp", host.url);
    assert_eq!(http::get(&metadata, &[]).await.status, 404);

    // Both accept the token, and the endpoint says which is meant.
    host.write(
        "oidc.toml",
        format!("[oidc]\nissuer = \"{}/\"\naudience = \"{url}\"\nscopes = [\"agents\"]", issuer.url),
    );
    for tenant in ["acme", "globex"] {
        host.words(&format!("tenant set {tenant} oidc.toml")).await;
    }
    eventually("the issuer is known", async || http::get(&metadata, &[]).await.status == 200).await;
    let refusal = http::send("POST", &url, &[], "{}").await;
    assert_eq!(
        (refusal.status, refusal.header("www-authenticate")),
        (401, &*format!("Bearer resource_metadata=\"{metadata}\""))
    );
    for venv in ["mcp-1", "mcp-2"] {
        Ran::of(host.command(python(venv), &[&script("mcp_client.py"), &url, "", &issuer.url]), "").await.ok();
    }
    assert_has(
        host.words("usage --by tenant,caller --csv").await,
        &format!(r#""globex","oidc:alice@{}",4,"#, issuer.url),
    );
}

#[tokio::test]
async fn mcp_keeps_every_digit_of_a_number() {
    let host = Site::with(&["echo"]).start();
    let data = r#"{"a": [-9223372036854775809, -9223372036854775808, 1e30], "b": "\" 99999999999999999999"}"#;
    let body = format!(
        r#"{{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {{"name": "echo", "arguments": {{"data": {data}}}}}}}"#
    );
    let headers = [("accept", "application/json, text/event-stream"), http::V1[1]];
    let result = &http::send("POST", &format!("{}/mcp", host.url), &headers, body).await.json()["result"];
    assert_eq!(result["content"][0]["text"], data);
    let exact = json!({ "a": ["-9223372036854775809", i64::MIN, 1e30], "b": "\" 99999999999999999999" });
    assert_eq!(result["structuredContent"]["data"], json!([exact]));
}

#[tokio::test]
async fn a_models_refusal_is_its_answer() {
    let model = Upstream::start(|_| model_reply(vec![json!({ "content": null, "refusal": "No." })], "stop", 1)).await;
    let host = started(with_model(&model, "").agent("toolbox", "toolbox", "[llm]\nmodels = [\"chat\"]")).await;
    assert_eq!(uses(&host.agent("toolbox"), chat(json!({}))).await["text"], "No.");
}

#[tokio::test]
async fn mcp_refuses_a_foreign_page_and_a_flood_of_values() {
    let host = Site::new().agent("echo", "echo", "public = true").start();
    host.serves(1).await;
    let call = async |origin: &str, values: usize| {
        let params = json!({ "name": "echo", "arguments": { "data": { "list": vec![0; values] } } });
        let body = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params }).to_string();
        let headers = [("origin", origin), ("accept", "application/json, text/event-stream"), http::V1[1]];
        http::send("POST", &format!("{}/mcp", host.url), &headers, body).await.status
    };
    let statuses = [call(&host.url, 499_000).await, call(&host.url, 501_000).await, call("https://a.example", 1).await];
    assert_eq!(statuses, [200, 413, 403]);
}
