//! Keys and tokens on every binding, and what one tenant can learn of another.

use crate::support::*;

const HOOK: &str = "https://hooks.invalid/";

/// Every operation that names a task, with its parameters.
fn operations_on(task: &Value) -> Vec<(&'static str, Value)> {
    let (id, config) = (json!({ "id": task["id"] }), json!({ "taskId": task["id"], "id": "c" }));
    let answer = json!({ "message": answering(task, steps(json!([{ "do": "ask" }]))) });
    vec![
        ("GetTask", id.clone()),
        ("SubscribeToTask", id.clone()),
        ("SendMessage", answer.clone()),
        ("SendStreamingMessage", answer),
        ("CreateTaskPushNotificationConfig", with(config.clone(), "url", HOOK)),
        ("GetTaskPushNotificationConfig", config.clone()),
        ("ListTaskPushNotificationConfigs", json!({ "taskId": task["id"] })),
        ("DeleteTaskPushNotificationConfig", config),
        ("CancelTask", id),
    ]
}

#[tokio::test]
async fn every_operation_on_every_binding_is_its_owners_alone() {
    let host = Site::new().agent("acme/probe", "probe", "").agent("globex/probe", "probe", "").start();
    let mut keys = Vec::new();
    for options in [
        "acme --name alice",
        "acme --name bob",
        "globex --name alice",
        "acme --name alice --expires 1ms",
        "acme --name gone",
        "acme --name alice --can deploy",
        "acme --name alice --agent other",
    ] {
        keys.push(host.key(&format!("--tenant {options}")).await);
    }
    let [alice, bob, foreign, expired, revoked, deployer, limited] = &keys[..] else { panic!() };
    let probe = host.agent("acme/probe");
    assert_completed(&probe.with_key(revoked).send(steps(json!([]))).await);
    host.words("key revoke --tenant acme gone").await;
    eventually("the key is revoked", async || probe.with_key(revoked).call("ListTasks", json!({})).await.is_err())
        .await;

    for binding in Binding::ALL {
        let (probe, elsewhere) = (probe.via(binding), host.agent("globex/probe").via(binding).with_key(foreign));
        let opening = steps(json!([{ "do": "ask" }]));
        let task = probe.with_key(alice).send(opening.clone()).await;
        let missing = json!({ "id": "01900000-0000-7000-8000-000000000000" });
        let unnamed = [
            ("SendMessage", json!({ "message": opening })),
            ("ListTasks", json!({})),
            ("GetExtendedAgentCard", json!({})),
        ];
        for (method, params) in operations_on(&task).into_iter().chain(unnamed) {
            let refused = [
                ("", "UNAUTHENTICATED"),
                (expired, "UNAUTHENTICATED"),
                (revoked, "UNAUTHENTICATED"),
                ("ay_made-up", "UNAUTHENTICATED"),
            ];
            for (key, reason) in
                refused.into_iter().chain([foreign, deployer, limited].map(|key| (&**key, "PERMISSION_DENIED")))
            {
                assert_eq!(
                    probe.with_key(key).call(method, params.clone()).await.unwrap_err().reason,
                    reason,
                    "{binding:?} {method}"
                );
            }
        }
        for ((method, params), (_, of_missing)) in operations_on(&task).into_iter().zip(operations_on(&missing)) {
            for other in [probe.with_key(bob), elsewhere.clone()] {
                let (seen, unseen) = (
                    other.call(method, params.clone()).await.unwrap_err(),
                    other.call(method, of_missing.clone()).await.unwrap_err(),
                );
                assert_eq!(
                    (&*seen.reason, format!("{seen:?}")),
                    ("TASK_NOT_FOUND", format!("{unseen:?}")),
                    "{binding:?} {method}"
                );
            }
            probe
                .with_key(alice)
                .call(method, params)
                .await
                .unwrap_or_else(|fault| panic!("{binding:?} {method}: {fault:?}"));
        }
        for other in [probe.with_key(bob), elsewhere] {
            assert!(
                items(&other.call("ListTasks", json!({ "contextId": task["contextId"] })).await.unwrap()["tasks"])
                    .is_empty()
            );
            assert_ne!(other.send(opening.clone()).await["id"], task["id"]);
        }
    }
}

#[tokio::test]
async fn a_key_names_its_caller_and_is_never_stored_or_shown() {
    let host = Site::new().agent("acme/toolbox", "toolbox", "").start();
    let key = host.key("--tenant acme --name alice --scope orders,refunds").await;
    let forged = with(data(json!({ "use": "info" })), "metadata", json!({ "caller": { "id": "key:root" } }));
    let task = host.agent("acme/toolbox").with_key(&key).send(forged).await;
    let caller =
        json!({ "id": "key:alice", "anonymous": false, "scopes": ["orders", "refunds"], "claims": null, "via": [] });
    assert_eq!(result(&task)["ok"]["caller"], caller);
    let shown = [task.to_string(), host.log(), host.words("key list").await, host.words("audit").await].concat();
    assert!(!host.stores(&key[3..]) && !shown.contains(&key[3..]));

    let successor = host.key("--tenant acme --name alice").await;
    assert_eq!(host.agent("acme/toolbox").with_key(&successor).get(&task).await, task);
}

#[tokio::test]
async fn local_callers_are_trusted_only_until_the_host_has_had_a_key_or_a_tenant() {
    let is_open = async |host: &Host, agent: &str| host.agent(agent).try_send(text("hi")).await.is_ok();
    let host = Site::with(&["echo"]).start();
    assert!(is_open(&host, "echo").await && host.agent("echo").card().await["securitySchemes"].is_null());
    let key = host.key("--name alice").await;
    eventually("local trust ends", async || !is_open(&host, "echo").await).await;
    assert!(host.agent("echo").card().await["securitySchemes"]["bearer"].is_object());
    assert_completed(&host.agent("echo").with_key(&key).send(text("hi")).await);
    host.words("key revoke alice").await;
    let host = host.kill().start();
    assert!(!is_open(&host, "echo").await);

    let host = host.kill().agent("acme/echo", "echo", "").config("trust_local = true").start();
    assert!(is_open(&host, "echo").await && !is_open(&host, "acme/echo").await);
    for site in [Site::with(&["echo"]).config("[tenants.acme]"), Site::with(&["echo"]).agent("acme/echo", "echo", "")] {
        assert!(!is_open(&site.start(), "echo").await);
    }
}

#[tokio::test]
async fn a_stream_ends_when_its_key_is_revoked_and_its_task_goes_on() {
    let host = Site::with(&["probe"]).start();
    for binding in Binding::ALL {
        let probe = host.agent("probe").via(binding);
        let mut stream = probe
            .with_key(&host.key("--name alice").await)
            .stream(steps(json!([{ "do": "sleep", "ms": 600_000 }])))
            .await;
        let task = stream.one().await["task"].take();
        host.words("key revoke alice").await;
        assert_eq!(stream.next().await.unwrap().unwrap_err().reason, "UNAUTHENTICATED");
        assert_eq!(state(&probe.with_key(&host.key("--name alice").await).get(&task).await), "WORKING");
    }
}

#[tokio::test]
async fn tokens_of_a_real_issuer_are_checked_in_full() {
    use base64::Engine;
    use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
    let [issuer, other] = [(); 2].map(|()| server("node".into(), "oidc_issuer.mjs", &[]));
    let token = async |issuer: &Host, client: &str, audience: &str, scope: &str| {
        let form = format!(
            "grant_type=client_credentials&client_id={client}&client_secret=secret&scope={scope}&resource=https://{audience}.example"
        );
        let answer = http::send(
            "POST",
            &format!("{}/token", issuer.url),
            &[("content-type", "application/x-www-form-urlencoded")],
            form,
        )
        .await;
        answer.json()["access_token"].as_str().unwrap().to_owned()
    };
    let config = format!(
        "[tenants.acme.oidc]\nissuer = \"{}/\"\naudience = \"https://agents.example\"\nscopes = [\"agents\"]",
        issuer.url
    );
    let host =
        Site::new().config(&config).agent("acme/toolbox", "toolbox", "").agent("globex/toolbox", "toolbox", "").start();
    let (toolbox, good) = (host.agent("acme/toolbox"), token(&issuer, "alice", "agents", "agents+orders").await);
    let card = toolbox.card().await;
    assert_eq!(
        card["securitySchemes"]["oidc"]["openIdConnectSecurityScheme"]["openIdConnectUrl"],
        format!("{}/.well-known/openid-configuration", issuer.url)
    );
    assert_eq!(card["securityRequirements"][1], json!({ "schemes": { "oidc": { "list": ["agents"] } } }));

    let claims = good.split('.').nth(1).unwrap();
    let with_algorithm = |name: &str| format!("{}.{claims}", BASE64.encode(json!({ "alg": name }).to_string()));
    // Signed with the issuer's public key as a shared secret.
    let public = http::get(&format!("{}/jwks", issuer.url), &[]).await.json()["keys"][0]["n"].to_string();
    let secret = aws_lc_rs::hmac::Key::new(aws_lc_rs::hmac::HMAC_SHA256, public.as_bytes());
    let confused = format!(
        "{}.{}",
        with_algorithm("HS256"),
        BASE64.encode(aws_lc_rs::hmac::sign(&secret, with_algorithm("HS256").as_bytes()))
    );
    let bob = token(&issuer, "bob", "agents", "agents").await;
    let refused = [
        (token(&other, "alice", "agents", "agents").await, "no key of the issuer"),
        (token(&issuer, "alice", "elsewhere", "agents").await, "another audience"),
        (token(&issuer, "alice", "expired", "agents").await, "expired"),
        (token(&issuer, "alice", "agents", "orders").await, "lacks the scope agents"),
        (with_algorithm("none") + ".", "neither a key nor a signed JWT"),
        (confused, "algorithm"),
        (bob.replace(bob.split('.').nth(1).unwrap(), claims), "no key of the issuer"),
    ];
    for binding in Binding::ALL {
        let task = toolbox.via(binding).with_key(&good).send(data(json!({ "use": "info" }))).await;
        let caller = &result(&task)["ok"]["caller"];
        assert_eq!(
            (&caller["id"], &caller["scopes"]),
            (&json!(format!("oidc:alice@{}", issuer.url)), &json!(["agents", "orders"]))
        );
        assert!(caller["claims"]["client_id"] == "alice" && !task.to_string().contains(claims));
        assert_eq!(
            toolbox.via(binding).with_key(&bob).on("GetTask", &task).await.unwrap_err().reason,
            "TASK_NOT_FOUND"
        );
        for (token, cause) in &refused {
            assert_has(toolbox.via(binding).with_key(token).try_send(text("hi")).await.unwrap_err().message, cause);
        }
    }
    assert_eq!(
        host.agent("globex/toolbox").with_key(&good).try_send(text("hi")).await.unwrap_err().reason,
        "UNAUTHENTICATED"
    );
    assert_eq!(host.admin(&good, "GET me", "").await.status, 401);

    http::send("POST", &format!("{}/rotate", issuer.url), &[], "").await;
    let rotated = token(&issuer, "alice", "agents", "agents").await;
    eventually("the new key is fetched", async || {
        toolbox.with_key(&rotated).call("ListTasks", json!({})).await.is_ok()
    })
    .await;
    assert!(toolbox.with_key(&good).call("ListTasks", json!({})).await.is_err());
}

#[tokio::test]
async fn a_grant_in_a_tenants_folder_cannot_exceed_its_ceiling_or_leave_the_folder() {
    let ceiling = "[tenants.acme]\npublic = false\nlimits = { fuel = 5_000_000 }\n[[tenants.acme.http]]\nurl = \"https://api.example.com/v1/*\"\n[models.big]\nurl = \"http://127.0.0.1:9\"";
    let cases = [
        ("[[http]]\nurl = \"https://api.example.com/*\"", "GET https://api.example.com/*"),
        ("[[http]]\nurl = \"https://api.example.com/v1/a\"\nmethods = [\"POST\"]", "POST https://api.example.com/v1/a"),
        ("[[http]]\nurl = \"https://api.example.com/v1/a\"\nprivate = true", "(private)"),
        ("[[tools]]\nurl = \"https://tools.example.com/mcp\"\nallow = [\"a\"]", "POST https://tools.example.com/mcp"),
        ("[[peers]]\nurl = \"https://peer.example.com/a\"", "POST https://peer.example.com"),
        ("[[http]]\nurl = \"https://api.example.com/v1/a\"\nquery = { _Method = \"DELETE\" }", "setting _Method"),
        (
            "[[http]]\nurl = \"https://api.example.com/v1/a\"\nheaders = { X_Original_URL = \"/\" }",
            "setting x_original_url",
        ),
        ("[llm]\nmodels = [\"big\"]", "the model big"),
        ("public = true", "public = true"),
        ("[llm]\ntokens = 200_001", "tokens from 200000 to 200001"),
        ("[state]\nsize = \"17MiB\"", "state size from 16 MiB"),
        ("[limits]\nfuel = 5_000_001", "fuel from 5000000 to 5000001"),
        ("[[files]]\npath = \"/s\"\nscratch = \"65MiB\"", "scratch"),
        ("[[files]]\npath = \"/d\"\nfrom = \"../private\"", "leads out of the tenant's folder"),
        ("[[files]]\npath = \"/d\"\nfrom = \"/etc\"", "leads out of the tenant's folder"),
        ("[[files]]\npath = \"/d\"\nfrom = \"link\"", "leads out of the tenant's folder"),
    ];
    let site = cases.iter().enumerate().fold(Site::new().config(ceiling), |site, (number, (grant, _))| {
        site.agent(&format!("acme/over-{number}"), "echo", grant)
    });
    let within = "[[http]]\nurl = \"https://api.example.com/v1/orders/*\"\n[[files]]\npath = \"/d\"\nfrom = \"docs\"";
    let site = site.agent("acme/toolbox", "toolbox", within).agent("acme/probe", "probe", "").agent("echo", "echo", "");
    let site = site.agent("globex/echo", "echo", "[[http]]\nurl = \"https://api.example.com/v1/a\"");
    site.write("agents/private/file", "the operator's");
    site.write("agents/acme/docs/file", "the tenant's");
    let link = |to: &str, at: &str| std::os::unix::fs::symlink(to, site.path(at)).unwrap();
    link("../private", "agents/acme/link");
    link("../echo.wasm", "agents/acme/stolen.wasm");

    let host = site.start();
    let key = host.key("--name root --can admin").await;
    eventually("all have loaded", async || !host.ask(&key, "GET agents").await.to_string().contains("\"loading\""))
        .await;
    let agents = host.ask(&key, "GET agents").await;
    let others = [
        ("acme/stolen".into(), "leads out of the tenant's folder"),
        ("globex/echo".into(), "exceeds the tenant's ceiling"),
    ];
    for (name, problem) in
        cases.iter().enumerate().map(|(number, (_, problem))| (format!("acme/over-{number}"), *problem)).chain(others)
    {
        assert_has(&items(&agents).iter().find(|agent| agent["id"] == name).unwrap()["problem"], problem);
        assert_eq!(host.agent(&name).with_key(&key).try_send(text("hi")).await.unwrap_err().reason, "AGENT_NOT_FOUND");
    }
    assert_failed(
        &host.agent("acme/probe").with_key(&key).send(steps(json!([{ "do": "spin" }]))).await,
        "fuel = 5000000",
    );

    let read = async || {
        host.agent("acme/toolbox").with_key(&key).send(data(json!({ "use": "read-file", "path": "/d/file" }))).await
    };
    assert_eq!(result(&read().await)["ok"], "the tenant's");
    std::fs::remove_dir_all(host.path("agents/acme/docs")).unwrap();
    std::os::unix::fs::symlink("../private", host.path("agents/acme/docs")).unwrap();
    assert_eq!(state(&read().await), "FAILED");
}

#[tokio::test]
async fn state_secrets_and_webhook_targets_are_each_tenants_own() {
    let upstream = Upstream::ok().await;
    let grant = upstream.rule("/", "headers = { x-key = \"{{secret.key}}\" }") + "[state]\nscopes = [\"agent\"]";
    let ceiling = |name: &str| format!("[[tenants.{name}.http]]\nurl = \"{}\"\n", upstream.url);
    let config = format!(
        "[push]\nallow = [\"{0}\"]\n[tenants.acme.push]\nallow = [\"{0}\"]\n{1}{2}",
        upstream.url,
        ceiling("acme"),
        ceiling("globex")
    );
    let host = Site::new()
        .config(&config)
        .agent("acme/toolbox", "toolbox", &grant)
        .agent("globex/toolbox", "toolbox", &grant)
        .start();
    host.run(&["secret", "set", "key"], "the-operators").await.ok();
    host.run(&["secret", "set", "key", "--tenant", "acme"], "acmes-secret").await.ok();
    let acme = host.agent("acme/toolbox").with_key(&host.key("--tenant acme --name a").await);
    let globex = host.agent("globex/toolbox").with_key(&host.key("--tenant globex --name a").await);

    let (add, fetch) =
        (json!({ "use": "add", "scope": "agent", "key": "n" }), json!({ "use": "http", "url": upstream.url }));
    for (agent, sum) in [(&acme, 1), (&acme, 2), (&globex, 1)] {
        assert_eq!(result(&agent.send(data(add.clone())).await)["ok"], sum);
    }
    let tasks = [acme.send(data(fetch.clone())).await, globex.send(data(fetch)).await];
    assert_has(&result(&tasks[1])["error"], "not set");
    assert_eq!(upstream.seen().iter().map(|seen| seen.header("x-key")).collect::<Vec<_>>(), ["acmes-secret"]);
    let hook = |task: &Value| json!({ "taskId": task["id"], "url": upstream.url });
    acme.call("CreateTaskPushNotificationConfig", hook(&tasks[0])).await.unwrap();
    assert_eq!(globex.call("CreateTaskPushNotificationConfig", hook(&tasks[1])).await.unwrap_err().field, "url");
}

#[tokio::test]
async fn the_extended_card_says_what_the_host_enforces_and_names_no_secret() {
    let grant = "[limits]\nfuel = 7000\n[[http]]\nurl = \"https://api.example.com/v1/*\"\nheaders = { x-key = \"{{secret.orders}}\" }";
    let host = Site::new().agent("echo", "echo", grant).start();
    let digest = hex::encode(aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, &wasm("echo")));
    for binding in Binding::ALL {
        let card = host.agent("echo").via(binding).call("GetExtendedAgentCard", json!({})).await.unwrap();
        let enforced = &card["capabilities"]["extensions"][0]["params"];
        assert_eq!(
            (&enforced["digest"], enforced["limits"]["fuel"].as_f64()),
            (&json!(format!("sha256:{digest}")), Some(7000.0))
        );
        assert_eq!(enforced["reaches"][0], "GET, HEAD https://api.example.com/v1/*");
    }
    assert!(!host.agent("echo").card().await.to_string().contains("api.example.com"));
}

#[tokio::test]
async fn an_id_token_is_no_access_token() {
    use base64::Engine;
    use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
    use p256::ecdsa::signature::Signer;
    let key = p256::ecdsa::SigningKey::from_slice(&[7; 32]).unwrap();
    let point = key.verifying_key().to_sec1_point(false);
    let [x, y] = [1, 33].map(|start| BASE64.encode(&point.as_bytes()[start..start + 32]));
    let issuer = Upstream::start(move |seen| {
        let (url, keys) =
            (format!("http://{}", seen.header("host")), json!([{ "kty": "EC", "crv": "P-256", "x": x, "y": y }]));
        Reply::body(json!({ "issuer": url, "jwks_uri": url, "keys": keys }).to_string())
    });
    let url = issuer.await.url;
    let host = Site::with(&["echo"]).config(&format!("[oidc]\nissuer = \"{url}\"\naudience = \"app\"")).start();
    for (kind, claim, is_accepted) in [("JWT", "nonce", false), ("at+jwt", "nonce", true), ("JWT", "jti", true)] {
        let claims = json!({ "iss": url, "aud": "app", "sub": "a", "exp": 9_000_000_000u64, claim: "1" });
        let signed =
            [json!({ "alg": "ES256", "typ": kind }), claims].map(|part| BASE64.encode(part.to_string())).join(".");
        let signature: p256::ecdsa::Signature = key.sign(signed.as_bytes());
        let token = format!("{signed}.{}", BASE64.encode(signature.to_bytes()));
        assert_eq!(
            host.agent("echo").with_key(&token).try_send(text("hi")).await.is_ok(),
            is_accepted,
            "{kind} {claim}"
        );
    }
}
