//! Clients of other services. They send through a [`Transport`], and so reach only what it allows.

mod a2a;
mod events;

use async_trait::async_trait;
use http::{HeaderMap, Method, Response};

pub use a2a::A2aClient;

use crate::egress::{Body, Failure};

#[async_trait]
pub trait Transport: Send + Sync {
    async fn send(
        &self,
        method: Method,
        url: &str,
        headers: HeaderMap,
        body: Vec<u8>,
    ) -> Result<Response<Body>, Failure>;
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Transport(#[from] Failure),
    /// The server understood, and said no.
    #[error("{message} ({code})")]
    Refused { code: i64, message: String },
    #[error("{0}")]
    Protocol(String),
}

impl From<crate::a2a::Error> for Error {
    fn from(error: crate::a2a::Error) -> Self {
        Self::Protocol(format!("the answer is not valid A2A: {error}"))
    }
}
