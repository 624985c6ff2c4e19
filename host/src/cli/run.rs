use std::path::PathBuf;

use futures_util::{StreamExt, TryStreamExt};

use super::conversation::{Display, converse};
use super::message::MessageArgs;
use super::settings::Settings;
use super::test::Case;
use super::workbench::Workbench;

#[derive(clap::Args)]
#[command(after_help = "Exits with 0 if the task completes, 3 if it is left waiting for input, and 1 if it fails.")]
pub struct Args {
    /// The agent; its grant is the .toml beside it
    #[arg(value_name = "FILE.wasm")]
    component: PathBuf,
    #[command(flatten)]
    message: MessageArgs,
    /// Answer HTTP from this file's [[http]] tables, and send nothing
    #[arg(long, value_name = "FILE")]
    responses: Option<PathBuf>,
    #[command(flatten)]
    display: Display,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let (config, first) = (Settings::from_environment().load()?, args.message.build()?);
    let canned = args.responses.as_deref().map(Case::read).transpose()?.map(|case| case.http);
    let bench = Workbench::new(config, canned).await?;
    let agent = bench.start(&args.component).await?;
    let send = async |message| Ok(agent.send(message).await?.map_ok(|update| update.response).err_into().boxed());
    converse(args.display, first, send).await
}
