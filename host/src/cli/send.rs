use std::time::Duration;

use anyhow::Context;
use futures_util::{StreamExt, stream};

use super::conversation::{Display, Paused, Responses, converse};
use super::message::MessageArgs;
use super::remote::Remote;
use crate::a2a::{Message, SendRequest, StreamResponse};

const POLL: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
#[command(after_help = "Exits with 0 if the task completes, 3 if it is left waiting for input, and 1 if it fails.")]
pub struct Args {
    #[command(flatten)]
    remote: Remote,
    #[command(flatten)]
    message: MessageArgs,
    /// Answer this task, which is waiting for input
    #[arg(long, value_name = "ID")]
    task: Option<String>,
    /// Start the task in this context
    #[arg(long, value_name = "ID")]
    context: Option<String>,
    #[command(flatten)]
    display: Display,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let first = Message {
        task_id: args.task.unwrap_or_default(),
        context_id: args.context.unwrap_or_default(),
        ..args.message.build()?
    };
    let client = std::sync::Arc::new(args.remote.connect().await?);
    let send = async |message| {
        let responses = client.send(&SendRequest { message, ..SendRequest::default() }, true).await?;
        // If the answer ends while the task goes on, or its stream is cut, ask for the task until it settles.
        let followed =
            stream::try_unfold((responses.fuse(), None, client.clone()), async |(mut responses, task, client)| {
                let response = match (responses.next().await, &task) {
                    (Some(Ok(response)), _) => response,
                    (None | Some(Err(_)), Some(id)) => {
                        tokio::time::sleep(POLL).await;
                        StreamResponse::Task(
                            client.get(String::as_str(id)).await.with_context(|| format!("lost track of task {id}"))?,
                        )
                    }
                    (Some(Err(error)), None) => return Err(error.into()),
                    (None, None) => return Ok(None),
                };
                let task = match &response {
                    StreamResponse::Task(task) => Some(task.id.clone()),
                    StreamResponse::StatusUpdate { task_id, .. } => Some(task_id.clone()),
                    _ => task,
                };
                Ok(Some((response, (responses, task, client))))
            });
        Ok(followed.boxed() as Responses)
    };
    converse(args.display, first, send).await.map_err(|error| match error.is::<Paused>() {
        true => error.context("to go on, send again with --task"),
        false => error,
    })
}
