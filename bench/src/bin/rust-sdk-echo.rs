//! The peer: an in-memory echo server on the official Rust SDK, with the same allocator as agentyard.

use std::sync::Arc;

use a2a::{
    A2AError, Artifact, StreamResponse, Task, TaskArtifactUpdateEvent, TaskState, TaskStatus, TaskStatusUpdateEvent,
};
use a2a_server::{AgentExecutor, DefaultRequestHandler, ExecutorContext, InMemoryTaskStore};
use axum::serve::ListenerExt;
use futures_util::StreamExt;
use futures_util::stream::{self, BoxStream};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

struct Echo {
    /// Publish what agentyard does: the task, its artifact, its end. Otherwise only the finished task, which is the
    /// least work that the SDK can be given.
    every_event: bool,
}

fn status(state: TaskState) -> TaskStatus {
    TaskStatus { state, message: None, timestamp: Some(std::time::SystemTime::now().into()) }
}

impl AgentExecutor for Echo {
    fn execute(&self, context: ExecutorContext) -> BoxStream<'static, Result<StreamResponse, A2AError>> {
        let parts = context.message.iter().flat_map(|message| message.parts.clone()).collect();
        let artifact = Artifact {
            artifact_id: a2a::new_artifact_id(),
            name: None,
            description: None,
            parts,
            metadata: None,
            extensions: None,
        };
        let (history, end) = (context.message.map(|message| vec![message]), status(TaskState::Completed));
        let task = |id, context_id, status, artifacts| {
            StreamResponse::Task(Task { id, context_id, status, artifacts, history, metadata: None })
        };
        let (task_id, context_id) = (context.task_id, context.context_id);
        if !self.every_event {
            return stream::iter([Ok(task(task_id, context_id, end, Some(vec![artifact])))]).boxed();
        }
        let events = [
            task(task_id.clone(), context_id.clone(), status(TaskState::Working), None),
            StreamResponse::ArtifactUpdate(TaskArtifactUpdateEvent {
                task_id: task_id.clone(),
                context_id: context_id.clone(),
                artifact,
                append: None,
                last_chunk: Some(true),
                metadata: None,
            }),
            StreamResponse::StatusUpdate(TaskStatusUpdateEvent { task_id, context_id, status: end, metadata: None }),
        ];
        stream::iter(events.map(Ok)).boxed()
    }

    fn cancel(&self, context: ExecutorContext) -> BoxStream<'static, Result<StreamResponse, A2AError>> {
        stream::iter([Err(A2AError::task_not_cancelable(&context.task_id))]).boxed()
    }
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let handler = Arc::new(DefaultRequestHandler::new(
        Echo { every_event: std::env::args().any(|word| word == "--every-event") },
        InMemoryTaskStore::new(),
    ));
    let routes = a2a_server::jsonrpc::jsonrpc_router(handler.clone()).merge(a2a_server::rest::rest_router(handler));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    println!("serving at http://{}", listener.local_addr()?);
    Ok(axum::serve(listener.tap_io(|stream| drop(stream.set_nodelay(true))), routes).await?)
}
