use futures_util::{StreamExt, TryStreamExt};

use super::conversation::{Display, Responses, converse};
use super::message::MessageArgs;
use super::remote::Remote;
use crate::a2a::{Message, SendRequest};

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
        Ok(client.send(&SendRequest { message, ..SendRequest::default() }).await?.err_into().boxed() as Responses)
    };
    converse(args.display, first, send).await
}
