//! Secrets: added by the host, never seen by the guest, and encrypted at rest.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;

use flate2::Compression;
use flate2::write::{GzEncoder, ZlibEncoder};
use futures_util::{StreamExt, stream};

use crate::egress::{site, through_both};
use crate::support::*;

const SECRET: &str = "sk-Live/9f+8e7d6c5b4a";
const USES_IT: &str = "headers = { Authorization = \"Bearer {{secret.key}}\" }\nquery = { key = \"{{ secret.key }}\" }";
const SERVE: &[&str] = &["serve", "--listen", "127.0.0.1:0"];

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn reflect(seen: &Seen) -> Reply {
    let echoed = format!("you sent Bearer {SECRET} to {}", seen.target);
    match seen.target.split('?').next().unwrap() {
        "/header" => Reply::body("").header("x-echo", &echoed),
        "/split" => Reply::chunks(stream::iter(echoed.into_bytes()).then(async |byte| {
            pause(1).await;
            vec![byte].into()
        })),
        "/gzip" => Reply::body(gzip(echoed.as_bytes())).header("content-encoding", "gzip"),
        "/deflate" => {
            let mut encoder = ZlibEncoder::new(Vec::new(), Compression::default());
            encoder.write_all(echoed.as_bytes()).unwrap();
            Reply::body(encoder.finish().unwrap()).header("content-encoding", "deflate")
        }
        "/twice" => Reply::body(gzip(&gzip(echoed.as_bytes())))
            .header("content-encoding", "gzip")
            .header("content-encoding", "gzip"),
        "/unknown" => Reply::body(echoed).header("content-encoding", "compress"),
        _ => Reply::body(echoed),
    }
}

#[tokio::test]
async fn the_guest_never_sees_a_secret_that_is_reflected() {
    let upstream = Upstream::start(reflect).await;
    let host =
        site(&(upstream.rule("/later", "") + &upstream.rule("/*", USES_IT))).env("AGENTYARD_LOG", "trace").start();
    host.run(&["secret", "set", "key"], &format!("{SECRET}\r\n")).await.ok();
    for path in ["/body", "/header", "/split", "/gzip", "/deflate", "/later"] {
        let headers = json!({ "authorization": "mine", "range": "bytes=0-3" });
        for answer in
            through_both(&host, json!({ "url": format!("{}{path}?key=mine&a=b", upstream.url), "headers": headers }))
                .await
        {
            assert_has(&answer, &format!("you sent Bearer {} to", "*".repeat(SECRET.len())));
            assert!(!answer.to_string().contains("8e7d6c"), "{answer}");
        }
    }
    let (first, last) = (&upstream.seen()[0], upstream.seen().pop().unwrap());
    assert_eq!((first.header("authorization"), first.header("range")), (&*format!("Bearer {SECRET}"), ""));
    assert_eq!(first.target, "/body?a=b&key=sk-Live%2F9f%2B8e7d6c5b4a");
    assert_eq!(
        (last.header("authorization"), last.header("range"), &*last.target),
        ("mine", "", "/later?key=mine&a=b")
    );

    for path in ["/twice", "/unknown"] {
        assert!(
            through_both(&host, json!({ "url": upstream.url.clone() + path }))
                .await
                .iter()
                .all(|answer| answer["error"].is_string())
        );
    }
    let everything = [host.stored_bytes(), host.log().into(), host.run(&["audit"], "").await.ok().into()].concat();
    assert!(!everything.windows(6).any(|bytes| bytes == b"8e7d6c"));
}

#[tokio::test]
async fn a_change_needs_no_restart_and_stays_with_its_tenant() {
    let upstream = Upstream::ok().await;
    let host = site(&upstream.rule("/", USES_IT)).start();
    let call = async || through_both(&host, json!({ "url": upstream.url })).await[1].clone();
    host.run(&["secret", "set", "key", "--tenant", "acme"], "theirs").await.ok();
    assert_has(call().await, "the secret key, which is not set");
    assert_eq!(upstream.connections(), 0);

    for value in ["first", "second"] {
        host.run(&["secret", "set", "key"], value).await.ok();
        pause(1000).await;
        call().await;
        assert_eq!(upstream.seen().pop().unwrap().header("authorization"), format!("Bearer {value}"));
    }
    let listed = host.run(&["secret", "list", "--json"], "").await.ok();
    assert!(listed.matches("\"name\":\"key\"").count() == 1 && !listed.contains("second"));
    host.run(&["secret", "remove", "key"], "").await.ok();
    host.run(&["secret", "remove", "key"], "").await.fails_with("there is no secret key");
    eventually("the removal applies", async || call().await["error"].is_string()).await;
    assert_has(host.run(&["secret", "list", "--tenant", "acme"], "").await.ok(), "key");
    host.run(&["secret", "set", "key"], "two\nlines").await.fails_with("one line");
    host.run(&["secret", "set", "key"], "\n").await.fails_with("empty");
}

#[tokio::test]
async fn only_the_right_key_opens_the_store_and_it_can_be_changed() {
    let upstream = Upstream::ok().await;
    let host =
        site(&upstream.rule("/", USES_IT)).env("AGENTYARD_DATABASE_URL", "").env("AGENTYARD_SECRET_KEY", "").start();
    host.run(&["secret", "set", "key"], SECRET).await.ok();
    let task = host.agent("probe").send(steps(json!([]))).await;
    let config = json!({ "taskId": task["id"], "id": "c", "url": "https://hooks.invalid/", "token": "t" });
    host.agent("probe").call("CreateTaskPushNotificationConfig", config.clone()).await.unwrap();
    let jwks = async |host: &Host| http::get(&format!("{}/.well-known/jwks.json", host.url), &[]).await.text;
    let signing_keys = jwks(&host).await;
    let key_file = host.path(".agentyard/secret.key");
    assert_eq!(key_file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    host.run(&["secret", "rekey"], "").await.fails_with("stop it first");

    let (first, new) = (std::fs::read_to_string(&key_file).unwrap(), "ab".repeat(32));
    let site = host.kill().env("AGENTYARD_SECRET_KEY", "abc");
    site.run(SERVE, "").await.fails_with("64 hex digits");
    let site = site.env("AGENTYARD_SECRET_KEY", &new);
    site.run(SERVE, "").await.fails_with("AGENTYARD_SECRET_KEY is wrong");
    let site = site.env("AGENTYARD_SECRET_KEY", "");
    site.run(&["secret", "rekey"], "").await.ok();
    // As if the command had been killed between its commit and its rename.
    std::fs::rename(&key_file, site.path(".agentyard/secret.key.new")).unwrap();
    site.write(".agentyard/secret.key", &first);
    let site = site.env("AGENTYARD_NEW_SECRET_KEY", &new);
    site.run(&["secret", "rekey"], "").await.ok();
    site.run(SERVE, "").await.fails_with("secret.key is missing");
    let site = site.env("AGENTYARD_SECRET_KEY", &first);
    site.run(SERVE, "").await.fails_with("is wrong");

    let host = site.env("AGENTYARD_SECRET_KEY", &new).start();
    through_both(&host, json!({ "url": upstream.url })).await;
    assert_eq!(upstream.seen()[0].header("authorization"), format!("Bearer {SECRET}"));
    assert_eq!(host.agent("probe").call("GetTaskPushNotificationConfig", config.clone()).await.unwrap(), config);
    assert_eq!(jwks(&host).await, signing_keys);
}

#[tokio::test]
async fn a_compressed_response_counts_at_its_inflated_size() {
    let upstream = Upstream::start(|seen| {
        Reply::body(gzip(&vec![0; seen.target[1..].split('?').next().unwrap().parse().unwrap()]))
            .header("content-encoding", "gzip")
    })
    .await;
    let grant = format!("[limits]\ntraffic = \"1MiB\"\n{}", upstream.rule("/*", USES_IT));
    let host = Site::new().agent("hostile", "hostile", &grant).start();
    host.run(&["secret", "set", "key"], SECRET).await.ok();
    let download = async |size: usize| {
        host.agent("hostile")
            .send(data(json!({ "attack": "download", "url": format!("{}/{size}", upstream.url) })))
            .await
    };
    assert_completed(&download(1_040_000).await);
    assert_failed(&download(20 << 20).await, "traffic");
}
