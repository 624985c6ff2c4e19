//! The peer: an in-memory echo server on the official Rust SDK, with the same allocator as agentyard.

use std::sync::Arc;

use a2a::{A2AError, Artifact, StreamResponse, Task, TaskState, TaskStatus};
use a2a_server::{AgentExecutor, DefaultRequestHandler, ExecutorContext, InMemoryTaskStore};
use axum::serve::ListenerExt;
use futures_util::StreamExt;
use futures_util::stream::{self, BoxStream};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

struct Echo;

impl AgentExecutor for Echo {
    /// One event with the finished task: the least work that the SDK can be given.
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
        let task = Task {
            id: context.task_id,
            context_id: context.context_id,
            status: TaskStatus {
                state: TaskState::Completed,
                message: None,
                timestamp: Some(std::time::SystemTime::now().into()),
            },
            artifacts: Some(vec![artifact]),
            history: context.message.map(|message| vec![message]),
            metadata: None,
        };
        stream::iter([Ok(StreamResponse::Task(task))]).boxed()
    }

    fn cancel(&self, context: ExecutorContext) -> BoxStream<'static, Result<StreamResponse, A2AError>> {
        stream::iter([Err(A2AError::task_not_cancelable(&context.task_id))]).boxed()
    }
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let handler = Arc::new(DefaultRequestHandler::new(Echo, InMemoryTaskStore::new()));
    let routes = a2a_server::jsonrpc::jsonrpc_router(handler.clone()).merge(a2a_server::rest::rest_router(handler));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    println!("serving at http://{}", listener.local_addr()?);
    Ok(axum::serve(listener.tap_io(|stream| drop(stream.set_nodelay(true))), routes).await?)
}
