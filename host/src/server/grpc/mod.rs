//! The gRPC binding. Every A2A call takes one message, so the request is read like any other body.

mod incoming;
mod outgoing;
mod weight;

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use futures_util::{StreamExt, stream};
use http::HeaderMap;
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use tonic::{Code, Status};
use tonic_types::{ErrorDetails, StatusExt};

use super::request::Payload;
use super::response::{self, Response};
use super::{Answer, Head, Server};
use crate::a2a::{Error, ErrorKind, Method, Result, Version};
use crate::heavy;

pub const SERVICE: &str = "/lf.a2a.v1.A2AService/";
const CONTENT_TYPE: &str = "application/grpc";
/// A flag that says "compressed", then the length.
const PREFIX: usize = 5;

impl Server {
    pub(super) async fn grpc(&self, head: &Head, method: &str, payload: Payload) -> Response {
        self.call_grpc(head, method, payload).await.unwrap_or_else(|error| status(&error).into_http())
    }

    async fn call_grpc(&self, head: &Head, method: &str, payload: Payload) -> Result<Response> {
        let unknown = || ErrorKind::MethodNotFound.error(format!("the service has no method {method:?}"));
        let method = Method::named(method, Version::V1).ok_or_else(unknown)?;
        if !head.header(http::header::CONTENT_TYPE).starts_with(CONTENT_TYPE) {
            return Err(ErrorKind::ContentTypeNotSupported.error("send Content-Type: application/grpc"));
        }
        let payer = self.payer(&self.prove(head, None).await.unwrap_or(crate::tasks::Proof::None));
        let (key, operation) =
            self.read(payload, &payer, PREFIX, |body| incoming::parse(method, unframe(body)?)).await?;
        let agent = match self.agent_by_host(head) {
            Some(agent) => agent.clone(),
            None if key.is_empty() => self.default_agent()?,
            None => key
                .parse()
                .map_err(|error| ErrorKind::AgentNotFound.error(format!("`tenant` names no agent: {error}")))?,
        };
        let call = self.authorize(head, &agent).await?.speaking(head.current_version()?)?;

        let failure = Arc::new(OnceLock::new());
        let messages = match self.execute(head, &call, operation?).await? {
            Answer::Output(output) => {
                let message = heavy::run(output.size(), || outgoing::output(&output))?;
                stream::iter([Ok(Frame::data(message.into()))]).boxed()
            }
            Answer::Stream(updates) => {
                let failure = failure.clone();
                let encode = move |buffer: &mut Vec<u8>, update: Result<crate::tasks::Update>| match update {
                    Ok(update) => frame(buffer, &outgoing::stream_response(&update.response)),
                    Err(error) => drop(failure.set(error)),
                };
                // HTTP/2 has pings of its own.
                response::writes(updates, b"", encode).boxed()
            }
        };
        let trailers = stream::once(async move {
            let mut trailers = HeaderMap::new();
            let status = failure.get().map_or_else(|| Status::ok(""), status);
            status.add_header(&mut trailers).expect("the message is percent-encoded");
            Ok(Frame::trailers(trailers))
        });
        let response = response::with_body(CONTENT_TYPE, StreamBody::new(messages.chain(trailers)).boxed_unsync());
        response::finish(response, head, &call)
    }
}

fn unframe(body: &[u8]) -> Result<&[u8]> {
    match body.split_first_chunk::<PREFIX>() {
        Some(([0, length @ ..], message)) if u32::from_be_bytes(*length) as usize == message.len() => Ok(message),
        Some(([1, ..], _)) => Err(ErrorKind::MethodNotFound.error("compressed gRPC messages are not supported")),
        _ => Err(ErrorKind::InvalidRequest.error("the body must be exactly one gRPC message")),
    }
}

fn frame(buffer: &mut Vec<u8>, message: &impl prost::Message) {
    let length = message.encoded_len();
    buffer.reserve(PREFIX + length);
    buffer.push(0);
    buffer.extend((length as u32).to_be_bytes());
    message.encode(buffer).expect("a vector grows");
}

fn status(error: &Error) -> Status {
    let codes = error.kind.codes();
    let code = match codes.status {
        _ if error.kind == ErrorKind::MethodNotFound => Code::Unimplemented,
        "NOT_FOUND" => Code::NotFound,
        "FAILED_PRECONDITION" => Code::FailedPrecondition,
        "INVALID_ARGUMENT" => Code::InvalidArgument,
        "RESOURCE_EXHAUSTED" => Code::ResourceExhausted,
        "UNAUTHENTICATED" => Code::Unauthenticated,
        "PERMISSION_DENIED" => Code::PermissionDenied,
        "ABORTED" => Code::Aborted,
        "UNAVAILABLE" => Code::Unavailable,
        _ => Code::Internal,
    };
    let mut details = ErrorDetails::with_error_info(codes.reason, Error::DOMAIN, HashMap::new());
    if let Some(field) = &error.field {
        details.add_bad_request_violation(field, &error.message);
    }
    if let Some(seconds) = error.kind.retry_after() {
        details.set_retry_info(Some(std::time::Duration::from_secs(seconds.into())));
    }
    response::count_refusal(error);
    Status::with_error_details(code, &error.message, details)
}
