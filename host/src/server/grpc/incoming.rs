//! From protobuf requests to operations.

use std::sync::Arc;

use a2a_pb::proto as pb;
use prost_types::value::Kind;
use serde::ser::{Error as _, Serialize, Serializer};

use super::weight::Shape;
use crate::a2a::*;

/// The routing key, and the operation. A fault in the second waits until the caller is known to be allowed.
pub fn parse(method: Method, bytes: &[u8]) -> Result<(String, Result<Operation>)> {
    fn decode<M: prost::Message + Default>(bytes: &[u8]) -> Result<M> {
        M::decode(bytes).map_err(|fault| ErrorKind::Parse.error(fault.to_string()))
    }
    let one_push = |task_id, id| PushRequest { task_id, id, ..PushRequest::default() };

    Ok(match method {
        Method::Send | Method::Stream => {
            Shape::Send.check(bytes)?;
            let mut request: pb::SendMessageRequest = decode(bytes)?;
            let operation = if method == Method::Send { Operation::Send } else { Operation::Stream };
            (std::mem::take(&mut request.tenant), send(request).map(operation))
        }
        Method::Get => {
            let pb::GetTaskRequest { tenant, id, history_length } = decode(bytes)?;
            (tenant, Ok(Operation::Get(TaskRequest { id, history_length })))
        }
        Method::List => {
            let mut request: pb::ListTasksRequest = decode(bytes)?;
            (std::mem::take(&mut request.tenant), list(request).map(Operation::List))
        }
        Method::Cancel => {
            Shape::Cancel.check(bytes)?;
            let pb::CancelTaskRequest { tenant, id, .. } = decode(bytes)?;
            (tenant, Ok(Operation::Cancel(TaskRequest::new(id))))
        }
        Method::Subscribe => {
            let pb::SubscribeToTaskRequest { tenant, id } = decode(bytes)?;
            (tenant, Ok(Operation::Subscribe(TaskRequest::new(id))))
        }
        Method::CreatePush => {
            let config: pb::TaskPushNotificationConfig = decode(bytes)?;
            (config.tenant.clone(), Ok(Operation::CreatePush(push_config(config))))
        }
        Method::GetPush => {
            let pb::GetTaskPushNotificationConfigRequest { tenant, task_id, id } = decode(bytes)?;
            (tenant, Ok(Operation::GetPush(one_push(task_id, id))))
        }
        Method::ListPush => {
            let pb::ListTaskPushNotificationConfigsRequest { tenant, task_id, page_size, page_token } = decode(bytes)?;
            (
                tenant,
                Ok(Operation::ListPush(PushRequest {
                    task_id,
                    id: String::new(),
                    page_size: Some(page_size),
                    page_token,
                })),
            )
        }
        Method::DeletePush => {
            let pb::DeleteTaskPushNotificationConfigRequest { tenant, task_id, id } = decode(bytes)?;
            (tenant, Ok(Operation::DeletePush(one_push(task_id, id))))
        }
        Method::ExtendedCard => (decode::<pb::GetExtendedAgentCardRequest>(bytes)?.tenant, Ok(Operation::ExtendedCard)),
    })
}

fn enum_value<T: Copy>(all: &[T], number: i32, field: &str) -> Result<T> {
    let known = usize::try_from(number).ok().and_then(|number| all.get(number));
    known.copied().ok_or_else(|| Error::invalid(field, format!("{number} is not a value of this enum")))
}

fn send(request: pb::SendMessageRequest) -> Result<SendRequest> {
    let message = request.message.ok_or_else(|| Error::invalid("message", "is required"))?;
    let parts = message.parts.into_iter().enumerate().map(|(index, given)| {
        part(given).map(Arc::new).map_err(|problem| Error::invalid(format!("message.parts[{index}]"), problem))
    });
    let message = Message {
        message_id: message.message_id,
        context_id: message.context_id,
        task_id: message.task_id,
        role: enum_value(&Role::ALL, message.role, "message.role")?,
        parts: parts.collect::<Result<_>>()?,
        metadata: object(message.metadata).map_err(|problem| Error::invalid("message.metadata", problem))?,
        extensions: message.extensions,
        reference_task_ids: message.reference_task_ids,
    };
    let configuration = request.configuration.unwrap_or_default();
    let configuration = SendConfiguration {
        accepted_output_modes: configuration.accepted_output_modes,
        task_push_notification_config: configuration.task_push_notification_config.map(push_config).map(Box::new),
        history_length: configuration.history_length,
        return_immediately: configuration.return_immediately,
    };
    Ok(SendRequest {
        message,
        configuration,
        metadata: object(request.metadata).map_err(|problem| Error::invalid("metadata", problem))?,
    })
}

fn part(part: pb::Part) -> serde_json::Result<Part> {
    let content = match part.content.ok_or_else(|| serde_json::Error::custom(Part::NEEDS_CONTENT))? {
        pb::part::Content::Text(text) => Content::Text(text),
        pb::part::Content::Raw(bytes) => Content::Raw(bytes.into()),
        pb::part::Content::Url(url) => Content::Url(url),
        pb::part::Content::Data(value) => Content::Data(Json::of(&AsJson(&value.kind))?),
    };
    Ok(Part { content, media_type: part.media_type, filename: part.filename, metadata: object(part.metadata)? })
}

fn list(request: pb::ListTasksRequest) -> Result<ListRequest> {
    Ok(ListRequest {
        context_id: request.context_id,
        status: enum_value(&State::ALL, request.status, "status")?,
        page_size: request.page_size,
        page_token: request.page_token,
        history_length: request.history_length,
        status_timestamp_after: request
            .status_timestamp_after
            .map(|time| Timestamp::from_parts(time.seconds, time.nanos)),
        include_artifacts: request.include_artifacts.unwrap_or_default(),
    })
}

fn push_config(config: pb::TaskPushNotificationConfig) -> PushConfig {
    let authentication =
        config.authentication.map(|given| Authentication { scheme: given.scheme, credentials: given.credentials });
    PushConfig { id: config.id, task_id: config.task_id, url: config.url, token: config.token, authentication }
}

fn object(object: Option<prost_types::Struct>) -> serde_json::Result<Option<Json>> {
    object.map(|object| Json::of(&AsJson(&Some(Kind::StructValue(object))))).transpose()
}

struct AsJson<'a>(&'a Option<Kind>);

impl Serialize for AsJson<'_> {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        const EXACT: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;
        match self.0 {
            None | Some(Kind::NullValue(_)) => output.serialize_unit(),
            Some(Kind::BoolValue(value)) => output.serialize_bool(*value),
            Some(Kind::StringValue(text)) => output.serialize_str(text),
            // Protobuf has only doubles, and an agent that expects a count should not be sent 3.0.
            Some(Kind::NumberValue(number)) if number.fract() == 0.0 && number.abs() <= EXACT => {
                output.serialize_i64(*number as i64)
            }
            Some(Kind::NumberValue(number)) if number.is_finite() => output.serialize_f64(*number),
            Some(Kind::NumberValue(number)) => Err(S::Error::custom(format!("{number} is not a JSON number"))),
            Some(Kind::ListValue(list)) => output.collect_seq(list.values.iter().map(|value| AsJson(&value.kind))),
            Some(Kind::StructValue(object)) => {
                output.collect_map(object.fields.iter().map(|(key, value)| (key, AsJson(&value.kind))))
            }
        }
    }
}
