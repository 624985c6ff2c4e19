//! Servers that agents delegate to.

use std::path::PathBuf;

use bytes::Bytes;
use futures_util::stream;

use super::{Host, Reply, Site, Value, json, repository, target};

pub fn python(venv: &str) -> PathBuf {
    target().join("venvs").join(venv).join("bin/python")
}

pub fn script(name: &str) -> String {
    repository().join("tests/clients").join(name).to_str().unwrap().into()
}

/// One of the scripts in `tests/clients` that serve, and print their URL.
pub fn server(program: PathBuf, name: &str, arguments: &[&str]) -> Host {
    let site = Site::on_sqlite();
    let command = site.command(program, &[&[&*script(name)], arguments].concat());
    site.launch(command)
}

/// One event of a model's stream.
pub fn model_chunk(delta: Value, finish_reason: Option<&str>) -> Bytes {
    let chunk = json!({ "id": "1", "object": "chat.completion.chunk", "choices": [{ "index": 0, "delta": delta, "finish_reason": finish_reason }] });
    format!("data: {chunk}\n\n").into()
}

/// A whole answer, which says that it cost `tokens`.
pub fn model_reply(deltas: Vec<Value>, finish_reason: &str, tokens: u64) -> Reply {
    let usage = format!("data: {}\n\ndata: [DONE]\n\n", json!({ "choices": [], "usage": { "total_tokens": tokens } }));
    let end = [model_chunk(json!({}), Some(finish_reason)), usage.into()];
    Reply::chunks(stream::iter(deltas.into_iter().map(|delta| model_chunk(delta, None)).chain(end)))
        .header("content-type", "text/event-stream")
}

pub fn model_says(pieces: &[&str], tokens: u64) -> Reply {
    model_reply(pieces.iter().map(|piece| json!({ "content": piece })).collect(), "stop", tokens)
}
