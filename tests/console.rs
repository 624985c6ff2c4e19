//! The console in headless Chromium. `browser/console.mjs` has the scenarios.

use crate::support::*;

#[tokio::test]
async fn an_operator_and_a_tenant_use_the_console_and_markup_stays_inert() {
    let host = Site::with(&["echo", "ordering", "probe"]).start();
    let (link, key) = (host.console_link(), host.key("--tenant acme --name owner --can admin").await);
    host.serves(3).await;
    let script = repository().join("tests/browser/console.mjs");
    let arguments = [script.to_str().unwrap(), &link, &key, "agents/probe.wasm"];
    Ran::of(host.command("node", &arguments), "").await.ok();
}
