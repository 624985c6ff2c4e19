//! The official SDKs, as clients of the host and as servers for `agentyard send`.

use std::path::PathBuf;

use crate::support::*;

/// Each script discovers, verifies signatures, sends, streams, answers a question, resumes and cancels.
async fn passes(program: PathBuf, name: &str, bindings: &[&str]) {
    let site = ["echo", "ordering", "probe"]
        .iter()
        .fold(Site::with(&["toolbox"]), |site, name| site.agent(name, name, "list_grpc = true"));
    let host = site.start();
    for name in ["echo", "ordering", "probe", "toolbox"] {
        host.agent(name).card().await;
    }
    for binding in bindings {
        let ran = Ran::of(host.command(&program, &[&script(name), &host.url, binding]), "").await;
        assert_eq!(ran.ok().lines().last(), Some("ok"), "{binding}");
    }
}

#[tokio::test]
async fn the_python_1_sdk_works_on_every_binding() {
    passes(python("a2a-1"), "python_1.py", &["JSONRPC", "HTTP+JSON", "GRPC"]).await;
}

#[tokio::test]
async fn the_python_0_3_sdk_works() {
    passes(python("a2a-0.3"), "python_0_3.py", &["JSONRPC"]).await;
}

#[tokio::test]
async fn the_javascript_sdk_works() {
    passes("node".into(), "javascript.mjs", &["JSONRPC", "HTTP+JSON"]).await;
}

#[tokio::test]
async fn send_talks_to_the_python_sdks_servers() {
    for (venv, offer) in [
        ("a2a-1", "JSONRPC"),
        ("a2a-1", "HTTP+JSON"),
        ("a2a-1", "blocking"),
        ("a2a-0.3", "JSONRPC"),
        ("a2a-0.3", "blocking"),
    ] {
        let server = server(python(venv), "python_server.py", &[offer]);
        assert_eq!(server.run(&["send", &server.url, "hi"], "Ada\n").await.ok(), "hello Ada\n", "{venv} {offer}");
    }
}
