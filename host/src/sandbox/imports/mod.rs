//! What a guest can call: one module for each import.

pub mod calls;
mod clocks;
mod config;
pub mod files;
pub mod http;
mod io;
mod log;
mod services;
mod state;
mod task;

use wasmtime::Engine;
use wasmtime::component::{HasSelf, Linker};

use super::guest::Guest;
use super::wit::{Agent, model};

/// All of WASI 0.2 is linked, so that any toolchain's output loads. The grant decides what it reaches.
pub fn link(engine: &Engine) -> wasmtime::Result<Linker<Guest>> {
    let mut linker = Linker::new(engine);
    wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
    wasmtime_wasi_http::p2::add_only_http_to_linker_async(&mut linker)?;
    Agent::add_to_linker::<_, HasSelf<_>>(&mut linker, |guest| guest)?;
    linker.allow_shadowing(true);
    [clocks::link, files::link, http::link, io::link].into_iter().try_for_each(|replace| replace(&mut linker))?;
    Ok(linker)
}

impl model::Host for Guest {}

/// An answer that the guest can act on, where `wasmtime::Result` holds what ends its turn.
type Answer<T> = wasmtime::Result<Result<T, model::Error>>;

fn refusal(code: &str, message: impl ToString) -> model::Error {
    model::Error { code: code.into(), message: message.to_string() }
}
