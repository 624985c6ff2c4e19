//! Every case, by name.

mod crowds;
mod echo;
mod outbound;
mod scale;
mod streams;

use anyhow::Result;
use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;

use self::echo::Echo;
use crate::exchange::{Binding, Payload};
use crate::figures::Row;
use crate::servers::Peer;

pub fn all() -> Vec<(&'static str, LocalBoxFuture<'static, Result<Vec<Row>>>)> {
    const ECHO: Echo = Echo::SMALL;
    let large = |payload| Echo { payload, connections: 8, ..ECHO };
    vec![
        ("echo", ECHO.run().boxed_local()),
        ("echo-least", Echo { peer: Peer::RustOneEvent, ..ECHO }.run().boxed_local()),
        ("wasmtime", Echo { peer: Peer::Wasmtime, ..ECHO }.run().boxed_local()),
        ("rest", Echo { binding: Binding::Rest, ..ECHO }.run().boxed_local()),
        ("grpc", Echo { binding: Binding::Grpc, peer: Peer::RustGrpc, ..ECHO }.run().boxed_local()),
        ("streaming", Echo { binding: Binding::Streaming, ..ECHO }.run().boxed_local()),
        ("0.3", Echo { binding: Binding::OldDialect, ..ECHO }.run().boxed_local()),
        ("mcp", Echo { binding: Binding::Mcp, ..ECHO }.run().boxed_local()),
        ("python", Echo { agent: "echo-py", peer: Peer::Python, ..ECHO }.run().boxed_local()),
        ("python-least", Echo { agent: "echo-py", peer: Peer::PythonOneEvent, ..ECHO }.run().boxed_local()),
        ("js", Echo { agent: "echo-js", peer: Peer::JavaScript, ..ECHO }.run().boxed_local()),
        ("postgres", Echo { on_postgres: true, peer: Peer::Python, ..ECHO }.run().boxed_local()),
        ("text-1MiB", large(Payload::Text(1 << 20)).run().boxed_local()),
        ("file-1MiB", large(Payload::File(1 << 20)).run().boxed_local()),
        ("file-20MiB", echo::largest_file().boxed_local()),
        ("spans", echo::exporting_spans().boxed_local()),
        ("chunks", streams::chunks().boxed_local()),
        ("subscribers", streams::subscribers().boxed_local()),
        ("outbound", outbound::requests().boxed_local()),
        ("peers", outbound::peers().boxed_local()),
        ("neighbour", crowds::neighbour().boxed_local()),
        ("neighbour-store", crowds::neighbour_in_the_store().boxed_local()),
        ("waiting", crowds::waiting("behaviour-rs", 8_000).boxed_local()),
        ("waiting-py", crowds::waiting("behaviour-py", 5_000).boxed_local()),
        ("waiting-js", crowds::waiting("behaviour-js", 5_000).boxed_local()),
        ("agents", scale::agents().boxed_local()),
        ("stored", scale::stored_tasks().boxed_local()),
        ("soak", scale::soak().boxed_local()),
    ]
}
