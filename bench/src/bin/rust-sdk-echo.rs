//! The peer: an in-memory server on the official Rust SDK, with the same allocator as agentyard. It echoes, or
//! runs the probe's `sleep` and `chunks` steps.

use std::sync::Arc;
use std::time::Duration;

use a2a::{
    A2AError, Artifact, Message, Part, PartContent, StreamResponse, Task, TaskArtifactUpdateEvent, TaskState,
    TaskStatus, TaskStatusUpdateEvent,
};
use axum::serve::ListenerExt;
use futures_util::StreamExt;
use futures_util::stream::{self, BoxStream};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Events = BoxStream<'static, Result<StreamResponse, A2AError>>;

struct Echo {
    /// Publish what agentyard does: the task, its artifact, its end. Otherwise only the finished task, which is the
    /// least work that the SDK can be given.
    every_event: bool,
}

fn status(state: TaskState) -> TaskStatus {
    TaskStatus { state, message: None, timestamp: Some(std::time::SystemTime::now().into()) }
}

fn artifact(artifact_id: String, parts: Vec<Part>) -> Artifact {
    Artifact { artifact_id, name: None, description: None, parts, metadata: None, extensions: None }
}

/// How long to sleep, and then how many chunks to send.
fn steps(message: &Message) -> Option<(Duration, u64)> {
    let PartContent::Data(data) = &message.parts.first()?.content else { return None };
    let number = |step: usize, name: &str| data["steps"][step][name].as_f64().map(|number| number as u64);
    Some((Duration::from_millis(number(0, "ms")?), number(1, "count")?))
}

impl Echo {
    fn events(&self, task_id: String, context_id: String, message: Message) -> Events {
        let (script, id, end) = (steps(&message), a2a::new_artifact_id(), status(TaskState::Completed));
        let (echo, history) = (artifact(id.clone(), message.parts.clone()), Some(vec![message]));
        let task = |id, context_id, status, artifacts| {
            StreamResponse::Task(Task { id, context_id, status, artifacts, history, metadata: None })
        };
        if !self.every_event {
            return stream::iter([Ok(task(task_id, context_id, end, Some(vec![echo])))]).boxed();
        }
        let first = task(task_id.clone(), context_id.clone(), status(TaskState::Working), None);
        let last = TaskStatusUpdateEvent {
            task_id: task_id.clone(),
            context_id: context_id.clone(),
            status: end,
            metadata: None,
        };
        let last = StreamResponse::StatusUpdate(last);
        let update = move |artifact, append, last_chunk| {
            let (task_id, context_id) = (task_id.clone(), context_id.clone());
            let (append, last_chunk, metadata) = (Some(append), Some(last_chunk), None);
            let event = TaskArtifactUpdateEvent { task_id, context_id, artifact, append, last_chunk, metadata };
            StreamResponse::ArtifactUpdate(event)
        };
        let Some((sleep, count)) = script else {
            return stream::iter([first, update(echo, false, true), last].map(Ok)).boxed();
        };
        let chunks = stream::iter(0..count).then(move |number| {
            let chunk = artifact(id.clone(), vec![Part::text(number.to_string())]);
            let event = update(chunk, number > 0, number + 1 == count);
            async move {
                // The SDK drops a subscriber that is 32 events behind, so they get a turn after each.
                if number == 0 {
                    tokio::time::sleep(sleep).await
                } else {
                    tokio::task::yield_now().await
                }
                event
            }
        });
        stream::iter([first]).chain(chunks).chain(stream::iter([last])).map(Ok).boxed()
    }
}

macro_rules! execute_for {
    ($($sdk:ident),*) => {$(
        impl $sdk::AgentExecutor for Echo {
            fn execute(&self, context: $sdk::ExecutorContext) -> Events {
                self.events(context.task_id, context.context_id, context.message.expect("a send has a message"))
            }

            fn cancel(&self, context: $sdk::ExecutorContext) -> Events {
                stream::iter([Err(A2AError::task_not_cancelable(&context.task_id))]).boxed()
            }
        }
    )*};
}
execute_for!(a2a_server, a2a_server_for_grpc);

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let has = |flag: &str| std::env::args().any(|word| word == flag);
    let echo = Echo { every_event: has("--every-event") };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    println!("serving at http://{}", listener.local_addr()?);
    if has("--grpc") {
        use a2a_server_for_grpc::{DefaultRequestHandler, InMemoryTaskStore};
        let handler = a2a_grpc::GrpcHandler::new(DefaultRequestHandler::new(echo, InMemoryTaskStore::new()).into());
        let service = a2a_pb_for_grpc::proto::a2a_service_server::A2aServiceServer::new(handler);
        let connections = tonic::transport::server::TcpIncoming::from(listener).with_nodelay(Some(true));
        return Ok(tonic::transport::Server::builder().serve_with_incoming(service, connections).await?);
    }
    let handler = Arc::new(a2a_server::DefaultRequestHandler::new(echo, a2a_server::InMemoryTaskStore::new()));
    let routes = a2a_server::jsonrpc::jsonrpc_router(handler.clone()).merge(a2a_server::rest::rest_router(handler));
    let routes = routes.layer(axum::extract::DefaultBodyLimit::disable());
    Ok(axum::serve(listener.tap_io(|stream| drop(stream.set_nodelay(true))), routes).await?)
}
