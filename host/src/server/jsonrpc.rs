//! The JSON-RPC binding, in 1.0 and 0.3.

use futures_util::{StreamExt, stream};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::request::{Payload, json_text};
use super::response::{self, JSON, Response};
use super::{Answer, Head, Server, version_required};
use crate::a2a::{Error, ErrorKind, Method, Operation, Result, Version, v03};
use crate::heavy;
use crate::ids::AgentId;
use crate::tasks::Updates;

/// Every event of a stream repeats the id.
const MAX_ID: usize = 512;

#[derive(Deserialize)]
#[serde(expecting = "a JSON-RPC request")]
struct Envelope<'a> {
    #[serde(borrow)]
    jsonrpc: Option<&'a RawValue>,
    id: Option<&'a RawValue>,
    method: Option<&'a RawValue>,
    params: Option<&'a RawValue>,
}

/// What is known of a request so far, which shapes its error too.
#[derive(Default)]
struct Exchange {
    id: Option<Box<RawValue>>,
    /// The 0.3 Python SDK loses a streaming call's error unless it comes as an event.
    errors_as_events: bool,
}

#[derive(Serialize)]
struct Reply<'a, T> {
    jsonrpc: &'static str,
    id: &'a Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    result: Option<T>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<Value>,
}

impl Exchange {
    fn result<T: Serialize>(&self, result: T) -> Reply<'_, T> {
        Reply { jsonrpc: "2.0", id: &self.id, result: Some(result), error: None }
    }

    fn error(&self, error: &Error) -> Reply<'_, ()> {
        let error = json!({ "code": error.kind.codes().json_rpc, "message": error.message, "data": error.details() });
        Reply { jsonrpc: "2.0", id: &self.id, result: None, error: Some(error) }
    }

    fn events(self, updates: Updates, version: Version) -> Response {
        response::events(updates, move |buffer, update| match (update, version) {
            (Ok(update), Version::V1) => response::write_json(buffer, &self.result(update.response)),
            (Ok(update), Version::V03) => {
                response::write_json(buffer, &self.result(v03::Event::new(&update.response, update.last)))
            }
            (Err(error), _) => response::write_json(buffer, &self.error(&error)),
        })
    }

    fn parse(&mut self, head: &Head, body: &[u8]) -> Result<(Version, Operation)> {
        let invalid = |problem: &str| ErrorKind::InvalidRequest.error(problem);
        let text = json_text(body)?;
        let envelope = serde_json::from_str::<Envelope>(text).ok().filter(|_| text.trim_start().starts_with('{'));
        let envelope = envelope.ok_or_else(|| match serde_json::from_str::<serde::de::IgnoredAny>(text) {
            Ok(_) => {
                invalid("the body must be one JSON-RPC request object, with no key twice; batches are not supported")
            }
            Err(fault) => ErrorKind::Parse.error(format!("invalid JSON: {fault}")),
        })?;
        if envelope.id.is_some_and(|id| id.get().starts_with(['{', '[', 't', 'f']) || id.get().len() > MAX_ID) {
            return Err(invalid("`id` must be a number or a short string"));
        }
        self.id = envelope.id.map(RawValue::to_owned);
        if envelope.jsonrpc.map(RawValue::get) != Some("\"2.0\"") {
            return Err(invalid("`jsonrpc` must be \"2.0\""));
        }
        let name = envelope.method.and_then(|method| serde_json::from_str::<String>(method.get()).ok());
        let name = name.ok_or_else(|| invalid("`method` is required, and must be a string"))?;

        let version = head.version()?;
        let method = Method::named(&name, version).ok_or_else(|| match version {
            Version::V03 if Method::named(&name, Version::V1).is_some() => version_required(),
            _ => ErrorKind::MethodNotFound.error(format!("A2A {} has no method {name:?}", version.as_str())),
        })?;
        self.errors_as_events = version == Version::V03 && method.streams();
        let params = envelope.params.map_or("{}", RawValue::get);
        let operation = if version == Version::V1 {
            Operation::parse(method, params)
        } else {
            v03::parse_operation(method, params)
        };
        Ok((version, operation?))
    }
}

impl Server {
    pub(super) async fn json_rpc(&self, head: &Head, agent: Result<AgentId>, payload: Payload) -> Response {
        let mut exchange = Exchange::default();
        match self.call_json_rpc(head, agent, payload, &mut exchange).await {
            Ok(response) => response,
            Err(error) if error.kind.is_transport() => {
                response::with_status(response::json(JSON, &exchange.error(&error)), &error)
            }
            Err(error) if exchange.errors_as_events => {
                exchange.events(stream::iter([Err(error)]).boxed(), Version::V03)
            }
            Err(error) => response::json(JSON, &exchange.error(&error)),
        }
    }

    async fn call_json_rpc(
        &self,
        head: &Head,
        agent: Result<AgentId>,
        payload: Payload,
        exchange: &mut Exchange,
    ) -> Result<Response> {
        // A stranger's body is not worth reading.
        let call = self.authorize(head, &agent?).await?;
        head.require_json()?;
        let (version, operation) = self.read(payload, &call.agent.share, 0, |body| exchange.parse(head, body)).await?;
        let call = call.speaking(version)?;
        let response = match self.execute(head, &call, operation).await? {
            Answer::Output(output) if version == Version::V1 => {
                heavy::run(output.size(), || response::json(JSON, &exchange.result(&output)))
            }
            Answer::Output(output) => {
                heavy::run(output.size(), || response::json(JSON, &exchange.result(v03::output(&output))))
            }
            Answer::Stream(updates) => std::mem::take(exchange).events(updates, version),
        };
        response::finish(response, head, &call)
    }
}
