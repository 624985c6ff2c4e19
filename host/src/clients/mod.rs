//! Clients of other services. They send through a [`Transport`], and so reach only what it allows.

mod a2a;
mod card_signature;
mod events;
pub mod llm;
mod mcp;

use async_trait::async_trait;
use http::{HeaderMap, Method, Response, StatusCode};

pub use a2a::A2aClient;
pub use card_signature::is_signed_by;
pub use mcp::McpClient;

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
    Refused { status: StatusCode, code: i64, message: String },
    /// A proxy may have said this, and not the server.
    #[error("the server answered {status}: {text}")]
    Status { status: StatusCode, text: String },
    #[error("{0}")]
    Protocol(String),
}

impl Error {
    /// Reads an answer that is not a result.
    fn of_answer(status: StatusCode, text: &str) -> Self {
        let answer: serde_json::Value = serde_json::from_str(text).unwrap_or_default();
        match (answer["error"]["code"].as_i64(), answer["error"]["message"].as_str()) {
            (Some(code), Some(message)) => Self::Refused { status, code, message: format!("{message:.1000}") },
            (None, message) => Self::Status { status, text: format!("{:.300}", message.unwrap_or(text.trim())) },
            (Some(_), None) => Self::Status { status, text: format!("{:.300}", text.trim()) },
        }
    }

    /// Whether the request certainly had no effect.
    pub fn did_nothing(&self) -> bool {
        // JSON-RPC's and A2A's codes for a request that was turned away. -32603 and -32006 come after work has begun.
        let turned_away = |code: &i64| matches!(code, -32700 | -32602..=-32600 | -32005..=-32001 | -32009..=-32007);
        let is_refusal = |status: &StatusCode| status.is_redirection() || status.is_client_error();
        match self {
            Self::Transport(failure) => !matches!(failure, Failure::Broken(_)),
            Self::Refused { status, code, .. } => is_refusal(status) || turned_away(code),
            Self::Status { status, .. } => is_refusal(status),
            Self::Protocol(_) => false,
        }
    }

    /// Whether it had no effect, and another try may fare better.
    pub fn is_worth_retrying(&self) -> bool {
        match self {
            Self::Transport(failure) => matches!(failure, Failure::Unreachable(_)),
            Self::Refused { status, .. } | Self::Status { status, .. } => *status == StatusCode::TOO_MANY_REQUESTS,
            Self::Protocol(_) => false,
        }
    }
}

impl From<crate::a2a::Error> for Error {
    fn from(error: crate::a2a::Error) -> Self {
        Self::Protocol(format!("the answer is not valid A2A: {error}"))
    }
}
