//! The HTTP+JSON binding.

use http::{StatusCode, header};
use percent_encoding::percent_decode_str;
use serde::de::DeserializeOwned;

use super::request::{Payload, json_text};
use super::response::{self, JSON, Response};
use super::{Answer, Head, Server};
use crate::a2a::{self, Error, ErrorKind, Operation, Output, PushConfig, PushRequest, Result, TaskRequest};
use crate::heavy;
use crate::ids::AgentId;

const A2A_JSON: &str = "application/a2a+json";
const PUSH: &str = "pushNotificationConfigs";

impl Server {
    pub(super) async fn rest(&self, head: &Head, agent: Result<AgentId>, path: &str, payload: Payload) -> Response {
        // The specification prefers its own type, yet the clients send and expect plain JSON.
        let wants_own = [header::ACCEPT, header::CONTENT_TYPE].iter().any(|name| head.header(name).contains(A2A_JSON));
        let content_type = if wants_own { A2A_JSON } else { JSON };
        self.call_rest(head, agent, path, payload, content_type).await.unwrap_or_else(|error| {
            let about_whole_body = error.kind == ErrorKind::ContentTypeNotSupported && error.field.is_none();
            if !about_whole_body {
                return response::error(content_type, &error);
            }
            let mut response =
                response::json(content_type, &response::status_json(&error, StatusCode::UNSUPPORTED_MEDIA_TYPE));
            *response.status_mut() = StatusCode::UNSUPPORTED_MEDIA_TYPE;
            response
        })
    }

    async fn call_rest(
        &self,
        head: &Head,
        agent: Result<AgentId>,
        path: &str,
        payload: Payload,
        content_type: &'static str,
    ) -> Result<Response> {
        let agent = agent?;
        let call = self.authorize(head, &agent).await?;
        // Each route also exists below the routing key, which a client may have taken from the gRPC interface.
        let keyed = path.strip_prefix(&format!("/{agent}")).and_then(|path| Route::of(head, path));
        let unknown =
            || ErrorKind::MethodNotFound.error(format!("this agent has no route {} {path}", head.parts.method));
        let route = Route::of(head, path).or(keyed).ok_or_else(unknown)?;
        let call = call.speaking(head.current_version()?)?;

        let answer = match route {
            Route::Delete(id) => self.service.delete(&call, &id).await.map(|()| Answer::Output(Output::Empty))?,
            Route::Bare(operation) => self.execute(head, &call, *operation?).await?,
            Route::WithBody(parse) => {
                head.require_json()?;
                let operation = self.read(payload, &call.agent.share, 0, |body| parse(json_text(body)?)).await?;
                self.execute(head, &call, operation).await?
            }
        };
        let response = match answer {
            Answer::Output(output) => heavy::run(output.size(), || response::json(content_type, &output)),
            Answer::Stream(updates) => response::events(updates, |buffer, update| match update {
                Ok(update) => response::write_json(buffer, &update.response),
                Err(error) => response::write_json(buffer, &response::status_json(&error, error.kind.codes().http)),
            }),
        };
        response::finish(response, head, &call)
    }
}

type ParseBody = Box<dyn FnOnce(&str) -> Result<Operation> + Send>;

enum Route {
    Bare(Result<Box<Operation>>),
    WithBody(ParseBody),
    Delete(String),
}

impl Route {
    fn of(head: &Head, path: &str) -> Option<Self> {
        let decode = |segment: &str| percent_decode_str(segment).decode_utf8_lossy().into_owned();
        let push = |task: &str, id: &str| {
            query(head).map(|page| PushRequest { task_id: decode(task), id: decode(id), ..page })
        };
        let segments: Vec<_> = path.strip_prefix('/')?.split('/').collect();
        let bare = match (head.parts.method.as_str(), &segments[..]) {
            ("POST", ["message:send"]) => {
                return Some(Self::WithBody(Box::new(|body| a2a::parse(body).map(Operation::Send))));
            }
            ("POST", ["message:stream"]) => {
                return Some(Self::WithBody(Box::new(|body| a2a::parse(body).map(Operation::Stream))));
            }
            ("POST", ["tasks", task, PUSH]) => {
                let task_id = decode(task);
                let create = |config| Operation::CreatePush(PushConfig { task_id, ..config });
                return Some(Self::WithBody(Box::new(|body| a2a::parse(body).map(create))));
            }
            (method, ["tasks", task]) => match (method, task.rsplit_once(':')) {
                ("POST", Some((id, "cancel"))) => Ok(Operation::Cancel(TaskRequest::new(decode(id)))),
                ("POST" | "GET", Some((id, "subscribe"))) => Ok(Operation::Subscribe(TaskRequest::new(decode(id)))),
                ("GET", _) => query(head).map(|request| Operation::Get(TaskRequest { id: decode(task), ..request })),
                ("DELETE", _) => return Some(Self::Delete(decode(task))),
                _ => return None,
            },
            ("GET", ["tasks"]) => query(head).map(Operation::List),
            ("GET", ["tasks", task, PUSH]) => push(task, "").map(Operation::ListPush),
            ("GET", ["tasks", task, PUSH, id]) => push(task, id).map(Operation::GetPush),
            ("DELETE", ["tasks", task, PUSH, id]) => push(task, id).map(Operation::DeletePush),
            ("GET", ["extendedAgentCard"]) => Ok(Operation::ExtendedCard),
            _ => return None,
        };
        Some(Self::Bare(bare.map(Box::new)))
    }
}

pub fn query<T: DeserializeOwned>(head: &Head) -> Result<T> {
    let pairs = serde_urlencoded::Deserializer::new(url::form_urlencoded::parse(head.query().as_bytes()));
    serde_path_to_error::deserialize(pairs).map_err(|fault| Error::invalid(fault.path().to_string(), fault.inner()))
}
