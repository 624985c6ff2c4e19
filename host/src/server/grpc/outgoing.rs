//! From results to protobuf responses.

use std::sync::Arc;

use a2a_pb::proto as pb;
use prost_types::value::Kind;
use serde_json::Value;

use super::frame;
use crate::a2a::*;

/// The framed message.
pub fn output(output: &Output) -> Result<Vec<u8>> {
    let mut buffer = Vec::new();
    match output {
        // `SendMessageResponse` has the first two fields of `StreamResponse`, under the same numbers.
        Output::Sent(response) => frame(&mut buffer, &stream_response(response)),
        Output::Task(found) => frame(&mut buffer, &task(found)),
        Output::Tasks(TaskPage { tasks, next_page_token, page_size, total_size }) => {
            let (tasks, next_page_token) = (tasks.iter().map(task).collect(), next_page_token.clone());
            frame(
                &mut buffer,
                &pb::ListTasksResponse { tasks, next_page_token, page_size: *page_size, total_size: *total_size },
            );
        }
        Output::Push(config) => frame(&mut buffer, &push_config(config)),
        Output::Pushes(PushPage { configs, next_page_token }) => {
            let (configs, next_page_token) = (configs.iter().map(push_config).collect(), next_page_token.clone());
            frame(&mut buffer, &pb::ListTaskPushNotificationConfigsResponse { configs, next_page_token });
        }
        Output::Card(card) => {
            let card = serde_json::from_value::<a2a_pb::protojson::AgentCard>(card::without_v03_fields(card.clone()));
            frame(
                &mut buffer,
                &card.map_err(|fault| ErrorKind::Internal.error(format!("the card has no protobuf form: {fault}")))?,
            );
        }
        Output::Empty => frame(&mut buffer, &()),
    }
    Ok(buffer)
}

pub fn stream_response(response: &StreamResponse) -> pb::StreamResponse {
    use pb::stream_response::Payload;

    let payload = match response {
        StreamResponse::Task(found) => Payload::Task(task(found)),
        StreamResponse::Message(reply) => Payload::Message(message(reply)),
        StreamResponse::StatusUpdate { task_id, context_id, status: now } => {
            Payload::StatusUpdate(pb::TaskStatusUpdateEvent {
                task_id: task_id.clone(),
                context_id: context_id.clone(),
                status: Some(status(now)),
                metadata: None,
            })
        }
        StreamResponse::ArtifactUpdate { task_id, context_id, artifact: chunk, append, last_chunk } => {
            Payload::ArtifactUpdate(pb::TaskArtifactUpdateEvent {
                task_id: task_id.clone(),
                context_id: context_id.clone(),
                artifact: Some(artifact(chunk)),
                append: *append,
                last_chunk: *last_chunk,
                metadata: None,
            })
        }
    };
    pb::StreamResponse { payload: Some(payload) }
}

fn task(task: &Task) -> pb::Task {
    pb::Task {
        id: task.id.clone(),
        context_id: task.context_id.clone(),
        status: Some(status(&task.status)),
        artifacts: task.artifacts().map(artifact).collect(),
        history: task.history.iter().map(message).collect(),
        metadata: None,
    }
}

fn status(status: &Status) -> pb::TaskStatus {
    let timestamp =
        |Timestamp(ms)| prost_types::Timestamp { seconds: ms / 1000, nanos: (ms % 1000) as i32 * 1_000_000 };
    pb::TaskStatus {
        state: status.state as i32,
        message: status.message.as_ref().map(message),
        timestamp: status.timestamp.map(timestamp),
    }
}

fn message(message: &Arc<Message>) -> pb::Message {
    pb::Message {
        message_id: message.message_id.clone(),
        context_id: message.context_id.clone(),
        task_id: message.task_id.clone(),
        role: message.role as i32,
        parts: message.parts.iter().map(part).collect(),
        metadata: object(&message.metadata),
        extensions: message.extensions.clone(),
        reference_task_ids: message.reference_task_ids.clone(),
    }
}

fn artifact(artifact: &Arc<Artifact>) -> pb::Artifact {
    pb::Artifact {
        artifact_id: artifact.artifact_id.clone(),
        name: artifact.name.clone(),
        description: artifact.description.clone(),
        parts: artifact.parts.iter().map(part).collect(),
        metadata: object(&artifact.metadata),
        extensions: artifact.extensions.clone(),
    }
}

fn part(part: &Arc<Part>) -> pb::Part {
    let content = match &part.content {
        Content::Text(text) => pb::part::Content::Text(text.clone()),
        Content::Raw(bytes) => pb::part::Content::Raw(bytes.to_vec()),
        Content::Url(url) => pb::part::Content::Url(url.clone()),
        Content::Data(json) => pb::part::Content::Data(value(json.to_value())),
    };
    pb::Part {
        content: Some(content),
        metadata: object(&part.metadata),
        filename: part.filename.clone(),
        media_type: part.media_type.clone(),
    }
}

fn push_config(config: &PushConfig) -> pb::TaskPushNotificationConfig {
    let PushConfig { id, task_id, url, token, authentication } = config.clone();
    let authentication =
        authentication.map(|given| pb::AuthenticationInfo { scheme: given.scheme, credentials: given.credentials });
    pb::TaskPushNotificationConfig { tenant: String::new(), id, task_id, url, token, authentication }
}

fn object(json: &Option<Json>) -> Option<prost_types::Struct> {
    match value(json.as_ref()?.to_value()).kind {
        Some(Kind::StructValue(object)) => Some(object),
        _ => None,
    }
}

fn value(json: Value) -> prost_types::Value {
    match json {
        Value::Null => Kind::NullValue(0).into(),
        Value::Bool(flag) => flag.into(),
        Value::Number(number) => number.as_f64().unwrap_or_default().into(),
        Value::String(text) => text.into(),
        Value::Array(items) => items.into_iter().map(value).collect::<Vec<_>>().into(),
        Value::Object(entries) => Kind::StructValue(prost_types::Struct {
            fields: entries.into_iter().map(|(key, item)| (key, value(item))).collect(),
        })
        .into(),
    }
}
