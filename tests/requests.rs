//! Requests that are malformed, oversized, or written in ProtoJSON's other forms.

use crate::support::*;

async fn rpc(host: &Host, body: impl Into<bytes::Bytes>) -> http::Answer {
    http::send("POST", &host.agent("echo").url(), http::V1, body).await
}

fn sending(parts: &str) -> String {
    format!(
        r#"{{"jsonrpc":"2.0","id":"x","method":"SendMessage","params":{{"message":{{"messageId":"m","role":"ROLE_USER","parts":[{parts}]}}}}}}"#
    )
}

#[tokio::test]
async fn a_malformed_request_gets_an_error_that_names_the_cause() {
    let host = Site::with(&["echo"]).start();
    let nested = |depth: usize| sending(&format!(r#"{{"data":{}{}}}"#, "[".repeat(depth), "]".repeat(depth)));
    let many = |count: usize| sending(&vec![r#"{"text":""}"#; count].join(","));
    for (body, code, cause) in [
        ("{\"jsonrpc\": ".into(), -32700, "line 1 column 12"),
        (String::new(), -32700, "invalid JSON"),
        ("[]".into(), -32600, "batches"),
        (r#"{"id":1,"method":"GetTask"}"#.into(), -32600, "jsonrpc"),
        (r#"{"jsonrpc":"2.0","id":1}"#.into(), -32600, "method"),
        (r#"{"jsonrpc":"2.0","id":{},"method":"GetTask"}"#.into(), -32600, "id"),
        (r#"{"jsonrpc":"2.0","id":1,"method":"Nope"}"#.into(), -32601, "Nope"),
        (r#"{"jsonrpc":"2.0","id":1,"method":"message/send"}"#.into(), -32601, "A2A 1.0 has no method"),
        (r#"{"jsonrpc":"2.0","id":1,"method":"GetTask","params":[]}"#.into(), -32602, "must be an object"),
        (r#"{"jsonrpc":"2.0","id":1,"method":"GetTask"}"#.into(), -32602, "id: is required"),
        (
            r#"{"jsonrpc":"2.0","id":1,"method":"ListTasks","params":{"status":"DONE"}}"#.into(),
            -32602,
            "status: \"DONE\" is not one of",
        ),
        (sending(r#"{"text":5}"#), -32602, "message.parts[0].text"),
        (sending(r#"{"raw":"!!"}"#), -32602, "not base64"),
        (sending(r#"{"text":"a","url":"b"}"#), -32602, "exactly one"),
        (sending(r#"{"text":"a","metadata":[]}"#), -32602, "must be an object"),
        (sending(r#"{"data":"\ud800"}"#), -32602, "message.parts[0].data"),
        (nested(65), -32602, "nested more than 64"),
        (nested(1_000_000), -32602, "nested more than 64"),
        (many(10_001), -32602, "more than 10000"),
    ] {
        let answer = rpc(&host, body.clone()).await;
        assert_eq!((answer.status, &answer.json()["error"]["code"]), (200, &json!(code)), "{body:.100}");
        assert_has(answer.json()["error"]["message"].as_str().unwrap(), cause);
    }
    for fine in [nested(64), many(10_000), format!("\u{feff}{}", nested(1))] {
        let answer = rpc(&host, fine).await.json();
        assert_eq!((state(&answer["result"]["task"]), &answer["id"]), ("COMPLETED", &json!("x")));
    }
    assert_eq!(rpc(&host, &b"\xff"[..]).await.json()["error"]["code"], -32700);
}

#[tokio::test]
async fn the_other_forms_of_protojson_are_read() {
    let host = Site::with(&["echo"]).start();
    let body = r#"{"message": {"message_id": "m", "role": 1, "context_id": "c", "task_id": null, "extensions": null, "new": 1,
        "parts": [{"raw": "-_8", "media_type": "a/b", "text": null, "data": null}, {"data": {
            "two": "lines"}}]}, "configuration": {"history_length": "0", "return_immediately": null}}"#;
    let url = format!("{}/message:stream?A2A-Version=1.0", host.agent("echo").url());
    let answer = http::send("POST", &url, &[("content-type", "application/a2a+json; charset=utf-8")], body).await;
    let events: Vec<Value> = answer
        .text
        .lines()
        .filter(|line| !line.is_empty())
        .map(|line| serde_json::from_str(&line[6..]).unwrap())
        .collect();
    assert_eq!((&events[0]["task"]["contextId"], events[0]["task"].get("history")), (&json!("c"), None));
    assert_eq!(
        events[1]["artifactUpdate"]["artifact"]["parts"],
        json!([{ "raw": "+/8=", "mediaType": "a/b" }, { "data": { "two": "lines" } }])
    );
}

#[tokio::test]
async fn content_types_are_negotiated_and_checked() {
    let host = Site::with(&["echo"]).start();
    let url = host.agent("echo").url();
    for (accept, given) in [("*/*", "application/json"), ("application/a2a+json", "application/a2a+json")] {
        assert_eq!(
            http::get(&format!("{url}/tasks"), &[http::V1[0], ("accept", accept)]).await.header("content-type"),
            given
        );
    }
    let plain = [http::V1[0], ("content-type", "text/plain")];
    assert_eq!(http::send("POST", &url, &plain, "{}").await.json()["error"]["code"], -32005);
    assert_eq!(http::send("POST", &format!("{url}/message:send"), &plain, "{}").await.status, 415);
    assert_eq!(http::send("POST", &format!("{url}/"), http::V1, sending(r#"{"text":""}"#)).await.json()["id"], "x");
    assert_eq!(http::get(&format!("{url}/echo/tasks"), http::V1).await.json()["totalSize"], 1);
    assert_eq!(http::get(&format!("{url}/nothing"), http::V1).await.status, 404);
}

#[tokio::test]
async fn a_request_may_be_as_large_as_the_limit_and_no_larger() {
    let host = Site::with(&["echo"]).start();
    let of_size =
        |size: usize| sending(&format!(r#"{{"text":"{}"}}"#, "x".repeat(size - sending(r#"{"text":""}"#).len())));
    assert_has(rpc(&host, of_size(32 << 20)).await.text, "TASK_STATE_COMPLETED");
    let refused = rpc(&host, of_size((32 << 20) + 1)).await;
    assert_eq!(refused.status, 413);
    assert_has(refused.text, "request = 32 MiB");

    let host = Site::with(&["echo"]).config("[limits]\nrequest = \"2 MiB\"").start();
    for binding in Binding::ALL {
        let echo = host.agent("echo").via(binding);
        assert_completed(&echo.send(text(&"x".repeat((2 << 20) - 200))).await);
        assert_eq!(echo.try_send(text(&"x".repeat(2 << 20))).await.unwrap_err().reason, "REQUEST_TOO_LARGE");
    }
}

#[tokio::test]
async fn a_small_protobuf_cannot_decode_into_a_large_one() {
    let host = Site::with(&["echo"]).start();
    let echo = host.agent("echo").via(Binding::Grpc);
    assert_completed(&echo.send(data(json!(vec![true; 100_000]))).await);
    assert_has(echo.try_send(data(json!(vec![true; 250_000]))).await.unwrap_err().message, "protobuf fields");
}

#[tokio::test]
async fn silent_and_slow_connections_cost_little_and_are_closed() {
    use hyper_util::rt::{TokioExecutor, TokioIo};
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    let descriptors = rustix::process::getrlimit(rustix::process::Resource::Nofile);
    let raised = rustix::process::Rlimit { current: descriptors.maximum, ..descriptors };
    rustix::process::setrlimit(rustix::process::Resource::Nofile, raised).unwrap();
    let host = Site::with(&["echo"]).start();
    assert_completed(&host.agent("echo").send(text("hi")).await);
    let (before, mut connections) = (host.peak_memory(), Vec::new());
    let stalled_body = "POST /agents/echo HTTP/1.1\r\nHost: localhost\r\nContent-Length: 30000000\r\n\r\n{";
    for opening in ["", "POST /agents/ec", stalled_body].into_iter().cycle().take(3000) {
        let connection =
            connections.push_mut(tokio::net::TcpStream::connect(("127.0.0.1", host.port())).await.unwrap());
        connection.write_all(opening.as_bytes()).await.unwrap();
    }
    // This one answers the host's pings, and asks for nothing after its first request.
    let stream = TokioIo::new(tokio::net::TcpStream::connect(("127.0.0.1", host.port())).await.unwrap());
    let (mut sender, idle) = hyper::client::conn::http2::handshake(TokioExecutor::new(), stream).await.unwrap();
    let (idle, health) = (tokio::spawn(idle), hyper::Request::get(format!("{}/healthz", host.url)));
    assert_eq!(sender.send_request(health.body(String::new()).unwrap()).await.unwrap().status(), 200);

    assert_completed(&host.agent("echo").send(text("hi")).await);
    for (number, mut connection) in connections.into_iter().enumerate() {
        let mut answer = String::new();
        tokio::time::timeout(PATIENCE, connection.read_to_string(&mut answer)).await.unwrap().unwrap();
        assert_eq!(answer.contains("the body came too slowly"), number % 3 == 2, "{answer}");
    }
    assert!(host.peak_memory() - before < 200, "{} MiB", host.peak_memory() - before);
    tokio::time::timeout(PATIENCE, idle).await.unwrap().unwrap().unwrap();
    assert!(sender.is_closed());
}
