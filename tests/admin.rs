//! The admin API: who may use each route, and exporting and erasing.

use crate::support::*;

#[tokio::test]
async fn every_route_is_open_to_exactly_those_it_is_for() {
    let host = Site::new().agent("acme/probe", "probe", "").start();
    let mut keys = Vec::new();
    for options in [
        "--can admin",
        "--tenant acme --can admin",
        "--tenant acme --can deploy",
        "--tenant acme",
        "--tenant globex --can admin",
        "--can admin --expires 1ms",
        "--can deploy,metrics,call",
    ] {
        keys.push(host.key(&format!("--name k{} {options}", keys.len())).await);
    }
    let [operator, admin, deployer, caller, foreign, expired, operators_helper] = &keys[..] else { panic!() };
    let revoked = host.key("--name gone --can admin").await;
    host.ask(operator, "DELETE tenants/-/keys/gone").await;
    let task = host.agent("acme/probe").with_key(caller).send(steps(json!([{ "do": "panic" }]))).await;

    let document = host.ask(caller, "GET openapi.json").await;
    let mut routes = 0;
    for (path, methods) in document["paths"].as_object().unwrap() {
        for (method, about) in methods
            .as_object()
            .unwrap()
            .iter()
            .filter(|(method, _)| (path.as_str(), method.as_str()) != ("/admin/sessions", "post"))
        {
            let path = path["/admin/".len()..]
                .replace("tasks/{id}", &format!("tasks/{}", id(&task)))
                .replace("{tenant}", "acme");
            let names_acme = path.contains("acme")
                || path.starts_with("tasks/")
                || about.to_string().contains("\"name\":\"tenant\"");
            let request = format!("{} {}?tenant=acme&version=1", method.to_uppercase(), path.replace(['{', '}'], ""));
            let status = async |key: &str| host.admin(key, &request, "").await.status;
            let (needs, is_operators) = (
                about["description"].as_str().unwrap(),
                about["description"].as_str().unwrap().starts_with("Needs an admin key of the operator"),
            );
            let is_for_any = needs == "Needs any key.";
            for key in ["", expired, &revoked, "ay_made-up"] {
                assert_eq!(status(key).await, 401, "{request}");
            }
            assert_eq!(status(caller).await, if is_for_any { 200 } else { 403 }, "{request}");
            assert_eq!(status(deployer).await == 403, !is_for_any && !needs.contains("deploy"), "{request}");
            assert_eq!(status(admin).await == 403, is_operators, "{request}");
            if !is_for_any {
                assert!([403, 404].contains(&status(operators_helper).await) || !names_acme, "{request}");
                let (seen, unseen) = (
                    host.admin(foreign, &request, "").await,
                    host.admin(foreign, &request.replace("acme", "nobody"), "").await,
                );
                assert_eq!(
                    (seen.status, seen.text.replace("acme", "nobody")),
                    (unseen.status, unseen.text),
                    "{request}"
                );
                assert!([403, 404].contains(&seen.status) || !names_acme, "{request}");
            }
            let answer = host.admin(operator, &request, "").await;
            assert!(
                ![401, 403].contains(&answer.status) && answer.status < 500 && !answer.text.contains("no route"),
                "{request}: {}",
                answer.text
            );
            host.ask(operator, "POST tenants/acme/resume").await;
            routes += 1;
        }
    }
    assert_eq!(routes, 28);
    for request in ["tasks", "logs", "usage", "agents", "audit", "tenants", &format!("tasks?q={}", id(&task))] {
        assert_has(host.ask(operator, &format!("GET {request}")).await, "acme");
        assert!(!host.ask(foreign, &format!("GET {request}")).await.to_string().contains("acme"), "{request}");
    }
    assert_eq!(host.admin(foreign, &format!("GET tasks/{}", id(&task)), "").await.status, 404);
}

#[tokio::test]
async fn a_console_link_signs_in_once_and_does_not_end_local_trust() {
    let host = Site::with(&["echo"]).start();
    let link = host.console_link();
    let code = link.split_once("#code=").unwrap().1;
    assert_eq!(host.admin(code, "GET me", "").await.status, 401);
    let session = host.ask(code, "POST sessions").await["key"].as_str().unwrap().to_owned();
    assert_eq!(
        (host.admin(code, "POST sessions", "").await.status, host.admin(&session, "POST sessions", "").await.status),
        (401, 401)
    );
    assert_eq!(host.ask(&session, "GET me").await["operator"], true);
    assert_completed(&host.agent("echo").send(text("hi")).await);
    host.ask(&session, "DELETE sessions").await;
    assert_eq!(host.admin(&session, "GET me", "").await.status, 401);
}

#[tokio::test]
async fn a_caller_and_then_a_tenant_are_exported_and_erased_from_every_table() {
    let host = Site::new().start();
    let operator = host.key("--name root --can admin").await;
    for tenant in ["initech", "globex"] {
        host.ask(&operator, &format!("PUT tenants/{tenant}")).await;
        assert_eq!(
            host.upload(
                &operator,
                &format!("{tenant}/toolbox"),
                &wasm("toolbox"),
                "keep_journal = true\n[[peers]]\nagent = \"echo\""
            )
            .await
            .status,
            200
        );
        assert_eq!(host.upload(&operator, &format!("{tenant}/echo"), &wasm("echo"), "").await.status, 200);
        host.admin(&operator, &format!("PUT tenants/{tenant}/secrets/key"), "a-secret-value").await;
    }
    for (tenant, name) in [("initech", "alice"), ("initech", "bob"), ("globex", "carol")] {
        let (toolbox, mark) = (
            host.agent(&format!("{tenant}/toolbox"))
                .with_key(&host.key(&format!("--tenant {tenant} --name {name}")).await),
            format!("mark-of-{name}"),
        );
        let each = json!([
            { "use": "set", "scope": "context", "key": mark, "value": mark },
            { "use": "log", "text": mark },
            { "use": "send", "peer": "echo", "text": mark },
            { "use": "http", "url": format!("https://{mark}.example/") },
        ]);
        toolbox.send(data(json!({ "use": "all", "each": each, "end": "ask" }))).await;
        toolbox.try_send(data(json!({ "end": "reply", "note": mark }))).await.unwrap();
        toolbox.start(data(json!({ "use": "all", "each": [{ "use": "progress", "text": mark }, { "use": "sleep", "ms": 600_000 }] }))).await;
    }
    let remote = |command: &str| format!("tenant {command} --url {} --key {operator}", host.url);
    let export = host.words(&remote("export initech --caller key:alice")).await;
    let kinds =
        |kind: &str| export.lines().filter(|line| serde_json::from_str::<Value>(line).unwrap()["kind"] == kind).count();
    assert_eq!(["task", "state", "key", "audit", "end"].map(kinds), [4, 1, 1, 1, 1]);
    assert!(export.contains("mark-of-alice") && !export.contains("bob"));
    let whole = host.words(&remote("export initech")).await;
    assert!(whole.contains("mark-of-bob") && !whole.contains("carol") && !whole.contains("a-secret-value"));

    assert!(host.stores("mark-of-alice"));
    host.words(&remote("erase initech --caller key:alice")).await;
    assert!(!host.stores("alice") && host.stores("mark-of-bob"));
    assert_eq!(host.json("usage --tenant initech --caller erased --by caller").await[0]["turns"], 4);

    assert_eq!(host.admin(&operator, "DELETE tenants/initech", "").await.status, 409);
    host.words("tenant suspend initech").await;
    host.words(&remote("erase initech")).await;
    // The operator's own log says that it was erased.
    host.sql("DELETE FROM audit WHERE tenant = '' AND json LIKE '%tenant-erased%'");
    assert_eq!(host.admin(&operator, "DELETE tenants/globex/callers/carol", "").await.status, 404);
    host.key("--tenant globex --name dave").await;
    host.words(&remote("erase globex --caller key:dave")).await;
    assert!(!host.stores("initech") && !host.stores("mark-of-bob") && host.stores("mark-of-carol"));
    assert_eq!(
        host.agent("initech/echo").with_key(&operator).try_send(text("hi")).await.unwrap_err().reason,
        "AGENT_NOT_FOUND"
    );
    assert_completed(&host.agent("globex/echo").with_key(&operator).send(text("hi")).await);
}

#[tokio::test]
async fn a_tenant_with_only_a_key_uses_the_same_commands() {
    let host = Site::new().agent("acme/echo", "echo", "").start();
    let away = Site::on_sqlite()
        .env("AGENTYARD_URL", &host.url)
        .env("AGENTYARD_KEY", &host.key("--tenant acme --name boss --can admin").await);
    let task = host.agent("acme/echo").with_key(&away.key("--name alice --expires 90d").await).send(text("hi")).await;
    away.run(&["secret", "set", "orders"], "a-value\n").await.ok();
    for command in [
        "key list --tenant acme",
        "secret list --tenant acme",
        "usage --csv --from 2020-01-01",
        "audit --tenant acme",
        "tenant list",
        &format!("trace {}", id(&task)),
    ] {
        assert_eq!(away.words(command).await, host.words(command).await, "{command}");
    }
    away.words("secret remove orders").await;
    away.words("key revoke alice").await;
    away.run(&["tenant", "suspend", "acme"], "").await.fails_with("admin key of the operator");
    assert_eq!((items(&host.json("key list").await).len(), away.path(".agentyard").exists()), (1, false));
    host.run(&["usage", "--tenant", "acmee"], "").await.fails_with("no tenant acmee");
    host.run(&["tenant", "set", "acme"], "").await.fails_with("acme exists");
}

/// Runs the commands of the guide as they stand.
#[tokio::test]
async fn the_guide_leads_from_nothing_to_two_billed_tenants() {
    let guide = std::fs::read_to_string(repository().join("docs/tenants.md")).unwrap();
    let commands: String = code_blocks(&guide).filter(|(label, _)| *label == "sh").map(|(_, text)| text).collect();
    let address = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let path =
        format!("{}:{}", std::path::Path::new(BINARY).parent().unwrap().display(), std::env::var("PATH").unwrap());
    let site = Site::new()
        .env("PATH", &path)
        .env("AGENTYARD_LISTEN", &address.to_string())
        .env("AGENTYARD_URL", &format!("http://{address}"));
    ["echo", "probe"].iter().for_each(|name| site.write(&format!("{name}.wasm"), wasm(name)));
    let script = format!("trap 'kill $(jobs -p) 2>/dev/null || true' EXIT\n{commands}");
    Ran::of(site.command("bash", &["-euo", "pipefail", "-c", &script]), "").await.ok();
    let billed = site.json("usage --by tenant").await;
    assert!(
        items(&billed).len() == 2 && items(&billed).iter().all(|tenant| tenant["fuel"].as_u64() > Some(0)),
        "{billed}"
    );
}
