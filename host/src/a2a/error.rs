//! The protocol's errors, and what each is called on each binding.

use std::time::Duration;

use http::StatusCode;
use serde_json::{Value, json};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
    /// The parameter at fault, as a path such as `message.parts[0]`.
    pub field: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    TaskNotFound,
    TaskNotCancelable,
    UnsupportedOperation,
    ContentTypeNotSupported,
    ExtensionSupportRequired,
    VersionNotSupported,
    InvalidParams,
    Parse,
    InvalidRequest,
    MethodNotFound,
    AgentNotFound,
    TooLarge,
    Unauthenticated,
    Forbidden,
    /// Of what the admin API names.
    NotFound,
    Conflict,
    /// With the seconds until it is worth trying again.
    OverQuota(u32),
    Unavailable,
    Internal,
}

pub struct Codes {
    pub reason: &'static str,
    pub json_rpc: i32,
    pub http: StatusCode,
    /// The name of the `google.rpc.Code`.
    pub status: &'static str,
}

impl ErrorKind {
    pub const fn codes(self) -> Codes {
        const BAD: StatusCode = StatusCode::BAD_REQUEST;
        const MISSING: StatusCode = StatusCode::NOT_FOUND;
        let (reason, json_rpc, http, status) = match self {
            Self::TaskNotFound => ("TASK_NOT_FOUND", -32001, MISSING, "NOT_FOUND"),
            Self::TaskNotCancelable => ("TASK_NOT_CANCELABLE", -32002, BAD, "FAILED_PRECONDITION"),
            Self::UnsupportedOperation => ("UNSUPPORTED_OPERATION", -32004, BAD, "FAILED_PRECONDITION"),
            Self::ContentTypeNotSupported => ("CONTENT_TYPE_NOT_SUPPORTED", -32005, BAD, "INVALID_ARGUMENT"),
            Self::ExtensionSupportRequired => ("EXTENSION_SUPPORT_REQUIRED", -32008, BAD, "FAILED_PRECONDITION"),
            Self::VersionNotSupported => ("VERSION_NOT_SUPPORTED", -32009, BAD, "FAILED_PRECONDITION"),
            Self::InvalidParams => ("INVALID_PARAMS", -32602, BAD, "INVALID_ARGUMENT"),
            Self::Parse => ("PARSE_ERROR", -32700, BAD, "INVALID_ARGUMENT"),
            Self::InvalidRequest => ("INVALID_REQUEST", -32600, BAD, "INVALID_ARGUMENT"),
            Self::MethodNotFound => ("METHOD_NOT_FOUND", -32601, MISSING, "NOT_FOUND"),
            Self::AgentNotFound => ("AGENT_NOT_FOUND", -32601, MISSING, "NOT_FOUND"),
            Self::TooLarge => ("REQUEST_TOO_LARGE", -32600, StatusCode::PAYLOAD_TOO_LARGE, "RESOURCE_EXHAUSTED"),
            Self::Unauthenticated => ("UNAUTHENTICATED", -32600, StatusCode::UNAUTHORIZED, "UNAUTHENTICATED"),
            Self::Forbidden => ("PERMISSION_DENIED", -32600, StatusCode::FORBIDDEN, "PERMISSION_DENIED"),
            Self::NotFound => ("NOT_FOUND", -32601, MISSING, "NOT_FOUND"),
            Self::Conflict => ("CONFLICT", -32603, StatusCode::CONFLICT, "ABORTED"),
            Self::OverQuota(_) => ("QUOTA_EXCEEDED", -32603, StatusCode::TOO_MANY_REQUESTS, "RESOURCE_EXHAUSTED"),
            Self::Unavailable => ("UNAVAILABLE", -32603, StatusCode::SERVICE_UNAVAILABLE, "UNAVAILABLE"),
            Self::Internal => ("INTERNAL", -32603, StatusCode::INTERNAL_SERVER_ERROR, "INTERNAL"),
        };
        Codes { reason, json_rpc, http, status }
    }

    /// Refusals that proxies and HTTP clients act on keep their HTTP status on JSON-RPC too.
    pub const fn is_transport(self) -> bool {
        matches!(self, Self::AgentNotFound | Self::TooLarge | Self::Unauthenticated | Self::Forbidden)
            || self.retry_after().is_some()
    }

    /// In seconds.
    pub const fn retry_after(self) -> Option<u32> {
        match self {
            Self::OverQuota(seconds) => Some(seconds),
            Self::Unavailable => Some(1),
            _ => None,
        }
    }

    pub fn error(self, message: impl Into<String>) -> Error {
        // Messages quote what the caller sent, which may be of any size.
        const MAX_MESSAGE: usize = 1000;
        let mut message = message.into();
        message.truncate(message.floor_char_boundary(MAX_MESSAGE));
        Error { kind: self, message, field: None }
    }
}

impl Error {
    pub const DOMAIN: &str = "a2a-protocol.org";

    pub fn invalid(field: impl Into<String>, problem: impl std::fmt::Display) -> Self {
        let field = field.into();
        let error = ErrorKind::InvalidParams.error(format!("{field}: {problem}"));
        Self { field: Some(field), ..error }
    }

    pub fn overloaded(limit: &str) -> Self {
        ErrorKind::Unavailable.error(format!("the host is overloaded (limit: {limit}); try again shortly"))
    }

    pub fn over_quota(quota: &str, value: impl std::fmt::Display, wait: Duration) -> Self {
        let seconds = (wait.as_secs_f64().ceil() as u32).max(1);
        ErrorKind::OverQuota(seconds).error(format!("the tenant is over its quota ({quota} = {value})"))
    }

    pub fn task_not_found() -> Self {
        ErrorKind::TaskNotFound.error("no such task")
    }

    /// The `google.rpc` details, as ProtoJSON.
    pub fn details(&self) -> Value {
        let mut details = vec![json!({
            "@type": "type.googleapis.com/google.rpc.ErrorInfo",
            "reason": self.kind.codes().reason,
            "domain": Self::DOMAIN,
        })];
        details.extend(self.field.as_ref().map(|field| {
            json!({
                "@type": "type.googleapis.com/google.rpc.BadRequest",
                "fieldViolations": [{ "field": field, "description": self.message }],
            })
        }));
        details.into()
    }
}
