mod client;
pub mod components;
mod database;
mod host;
pub mod http;
mod manual;
mod mutation;
mod operating;
mod postgres;
mod services;
mod upstream;

use std::path::PathBuf;
use std::time::{Duration, Instant};

pub use self::postgres::Postgres;
pub use client::{Agent, Binding, Fault};
pub use host::{BINARY, Host, Ran, Site};
pub use manual::{code_blocks, manual};
pub use mutation::Mutator;
pub use operating::{entries, id};
pub use serde_json::{Value, json};
pub use services::*;
pub use upstream::{Authority, Reply, Seen, Upstream};

/// Only a hung test waits this long.
pub const PATIENCE: Duration = Duration::from_mins(5);

/// The host under test is unoptimised, and compiles at low priority beside other tests.
pub const SLOW_MACHINE: &str = "[limits]\ncompile_time = \"10m\"";

pub fn repository() -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).parent().unwrap().into()
}

pub fn target() -> PathBuf {
    PathBuf::from(env!("CARGO_TARGET_TMPDIR")).parent().unwrap().into()
}

pub fn wasm(name: &str) -> Vec<u8> {
    let read = |folder: &str| std::fs::read(target().join(folder).join(format!("{name}.wasm")));
    read("agents")
        .or_else(|_| read("test-guests"))
        .unwrap_or_else(|_| panic!("{name} is not built; run `cargo xtask test`"))
}

/// From the environment, for a longer or another run.
pub fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

pub async fn pause(ms: u64) {
    tokio::time::sleep(Duration::from_millis(ms)).await;
}

/// Waits until `check` holds.
pub async fn eventually(what: &str, mut check: impl AsyncFnMut() -> bool) {
    let started = Instant::now();
    while !check().await {
        assert!(started.elapsed() < PATIENCE, "never happened: {what}");
        pause(20).await;
    }
}

pub fn message(parts: Value) -> Value {
    json!({ "messageId": format!("{:x}", rand::random::<u128>()), "role": "ROLE_USER", "parts": parts })
}

pub fn text(text: &str) -> Value {
    message(json!([{ "text": text }]))
}

pub fn data(data: Value) -> Value {
    message(json!([{ "data": data }]))
}

pub fn steps(steps: Value) -> Value {
    data(json!({ "steps": steps }))
}

pub fn with(mut object: Value, key: &str, value: impl serde::Serialize) -> Value {
    object[key] = json!(value);
    object
}

/// The message, as the next one of the task.
pub fn answering(task: &Value, message: Value) -> Value {
    with(message, "taskId", &task["id"])
}

/// Of a task or a status update, without the `TASK_STATE_`.
pub fn state(holder: &Value) -> &str {
    holder["status"]["state"]
        .as_str()
        .unwrap_or_else(|| panic!("no state in {holder}"))
        .trim_start_matches("TASK_STATE_")
}

pub fn said(holder: &Value) -> &str {
    holder["status"]["message"]["parts"][0]["text"].as_str().unwrap_or_default()
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// The data of the task's last artifact.
pub fn result(task: &Value) -> Value {
    items(&task["artifacts"]).last().unwrap_or_else(|| panic!("no artifact in {task}"))["parts"][0]["data"].clone()
}

pub fn texts(artifact: &Value) -> Vec<String> {
    items(&artifact["parts"]).iter().map(|part| part["text"].as_str().unwrap().to_owned()).collect()
}

/// What the probe's `chunks` step sends.
pub fn numbers(count: usize) -> Vec<String> {
    (0..count).map(|number| number.to_string()).collect()
}

/// The texts of a stream's artifact, from its snapshot and then its updates.
pub fn streamed(events: &[Value]) -> Vec<String> {
    let updates = events[1..].iter().map(|event| &event["artifactUpdate"]["artifact"]);
    [&events[0]["task"]["artifacts"][0]].into_iter().chain(updates).flat_map(texts).collect()
}

#[track_caller]
pub fn assert_has(text: impl ToString, expected: &str) {
    let text = text.to_string();
    assert!(text.contains(expected), "expected {expected:?} in: {text:.2000}");
}

#[track_caller]
pub fn assert_failed(task: &Value, reason: &str) {
    assert_eq!(state(task), "FAILED", "expected {reason:?}: {:.2000}", task["status"].to_string());
    assert_has(said(task), reason);
}

#[track_caller]
pub fn assert_completed(task: &Value) {
    assert_eq!(state(task), "COMPLETED", "{}", task["status"]);
}
