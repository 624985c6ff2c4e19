//! Cards: their URLs, caching, signatures and the directory.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;

use crate::support::*;

async fn key_ids(host: &Host) -> Vec<Value> {
    let jwks = http::get(&format!("{}/.well-known/jwks.json", host.url), &[]).await.json();
    assert!(items(&jwks["keys"]).iter().all(|key| key.get("d").is_none()));
    items(&jwks["keys"]).iter().map(|key| key["kid"].clone()).collect()
}

async fn signed_by(host: &Host) -> Value {
    let protected = BASE64.decode(host.agent("echo").card().await["signatures"][0]["protected"].as_str().unwrap());
    serde_json::from_slice::<Value>(&protected.unwrap()).unwrap()["kid"].take()
}

#[tokio::test]
async fn a_card_is_cached_until_it_changes() {
    let host = Site::with(&["echo"]).start();
    let url = host.agent("echo").url();
    let first = http::get(&url, &[]).await;
    assert_has(first.header("cache-control"), "max-age=");
    for (condition, validator) in [("if-none-match", "etag"), ("if-modified-since", "last-modified")] {
        let again = http::get(&url, &[(condition, first.header(validator))]).await;
        assert_eq!((again.status, again.header("etag"), &*again.text), (304, first.header("etag"), ""));
    }
    assert_eq!(http::get(&url, &[("if-modified-since", "Thu, 01 Jan 2015 00:00:00 GMT")]).await.status, 200);

    assert!(!first.text.contains("GRPC"));
    host.write("agents/echo.toml", "list_grpc = true");
    eventually("the card changes", async || {
        http::get(&url, &[("if-none-match", first.header("etag"))]).await.status == 200
    })
    .await;
    let grpc = json!({ "url": &host.url[7..], "protocolBinding": "GRPC", "protocolVersion": "1.0", "tenant": "echo" });
    assert_eq!(host.agent("echo").card().await["supportedInterfaces"][2], grpc);
}

#[tokio::test]
async fn a_card_repeats_only_a_name_that_is_safe_to_sign() {
    let host = Site::with(&["echo"]).start();
    assert_eq!(host.agent("echo").header("host", "localhost:9").card().await["url"], "http://localhost:9/agents/echo");
    let foreign = host.agent("echo").header("host", "evil.example").header("x-forwarded-proto", "https");
    assert_eq!(foreign.card().await["url"], host.agent("echo").url());
}

#[tokio::test]
async fn the_root_leads_to_the_default_agent_or_the_hosts_own() {
    let root_card = async |host: &Host, name: &str| {
        http::get(&format!("{}/.well-known/agent-card.json", host.url), &[("host", name)]).await
    };
    let only = Site::with(&["echo"]).start();
    assert_eq!(root_card(&only, "localhost").await.json()["name"], "Echo");
    assert_completed(&only.agent("").via(Binding::Grpc).send(text("hi")).await);
    assert_has(root_card(&Site::with(&["echo", "probe"]).start(), "localhost").await.text, "default_agent");

    let config = "default_agent = \"probe\"\n[hosts]\n\"Echo.example\" = \"echo\"";
    let host = Site::with(&["probe"]).agent("echo", "echo", "public = true").config(config).start();
    assert_eq!(root_card(&host, "localhost").await.json()["name"], "Probe");
    assert_eq!(root_card(&host, "echo.example:81").await.json()["url"], "http://echo.example:81");
    let request = json!({ "jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": { "message": text("hi") } });
    let answer =
        http::send("POST", &format!("{}/", host.url), &[http::V1[0], ("host", "echo.example")], request.to_string())
            .await;
    assert_eq!(texts(&answer.json()["result"]["task"]["artifacts"][0]), ["hi"]);
}

#[tokio::test]
async fn the_directory_is_searchable() {
    let host = Site::with(&["echo", "ordering", "toolbox"]).start();
    for name in ["echo", "ordering", "toolbox"] {
        host.agent(name).card().await;
    }
    for (query, expected) in [
        ("", "Echo,Ordering,Toolbox ☕"),
        ("skill=place-order", "Ordering"),
        ("skill=hidden", ""),
        ("tag=kit", "Toolbox ☕"),
        ("q=QUANTITY+item", "Ordering"),
        ("q=quantity&tag=kit", ""),
        ("pageSize=1&pageToken=echo", "Ordering"),
    ] {
        let page = http::get(&format!("{}/agents?{query}", host.url), &[]).await.json();
        let names: Vec<_> = items(&page["agents"]).iter().map(|card| card["name"].as_str().unwrap()).collect();
        assert_eq!(names.join(","), expected, "{query}");
        assert_eq!(page["nextPageToken"], if query.starts_with("page") { "ordering" } else { "" });
    }
}

#[tokio::test]
async fn the_signing_key_lasts_until_it_is_rotated() {
    let host = Site::with(&["echo"]).start();
    let first = signed_by(&host).await;
    let host = host.kill().start();
    assert_eq!(key_ids(&host).await, std::slice::from_ref(&first));

    host.run(&["signing-key", "rotate"], "").await.ok();
    eventually("the new key signs", async || signed_by(&host).await != first).await;
    assert_eq!(key_ids(&host).await, [signed_by(&host).await, first]);
    host.run(&["signing-key", "rotate", "--keep", "0"], "").await.ok();
    eventually("the old keys are withdrawn", async || key_ids(&host).await.len() == 1).await;
}

#[tokio::test]
async fn a_supplied_key_signs_and_is_published() {
    let site = Site::with(&["echo"]).config("[cards]\nsigning_keys = [\"card.pem\"]");
    site.write("card.pem", rcgen::KeyPair::generate_for(&rcgen::PKCS_ED25519).unwrap().serialize_pem());
    site.run(&["serve", "--listen", "127.0.0.1:0"], "").await.fails_with("card.pem is not a P-256 key");
    let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap();
    site.write("card.pem", key.serialize_pem());
    let host = site.start();
    let jwk = http::get(&format!("{}/.well-known/jwks.json", host.url), &[]).await.json()["keys"][0].take();
    assert_eq!(
        (&jwk["x"], &jwk["kid"]),
        (&json!(BASE64.encode(&key.public_key_raw()[1..33])), &signed_by(&host).await)
    );
}
