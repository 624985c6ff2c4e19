use std::time::Duration;

use serde::Deserialize;

use super::source::SourceArgs;
use super::terminal::{items, say_json};
use super::trace::say_note;
use crate::ids::AgentId;
use crate::telemetry::Note;

const POLL: Duration = Duration::from_millis(250);

#[derive(clap::Args)]
pub struct Args {
    /// NAME, or TENANT/NAME [default: all agents]
    agent: Option<AgentId>,
    /// Keep printing new lines
    #[arg(long, short)]
    follow: bool,
    /// Print one JSON object a line
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    source: SourceArgs,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let (source, mut after) = (args.source.open().await?, None);
    loop {
        let page = source.log_lines(args.agent.clone(), after).await?;
        let lines = items(&page["lines"]);
        for line in lines {
            let (note, text) = (Note::deserialize(line)?, |key: &str| line[key].as_str().unwrap_or_default());
            if args.json {
                say_json(line)?
            } else {
                say_note(&format!("{} {} {} ", note.time, text("agent"), text("task")), "    ", &note)?
            }
        }
        if after.is_none() && lines.is_empty() {
            let whose = args.agent.as_ref().map_or("any agent".into(), |agent| format!("an agent named {agent}"));
            eprintln!("Nothing is logged for {whose} yet.");
        }
        if !args.follow {
            return Ok(());
        }
        after = page["next"].as_i64();
        if lines.is_empty() {
            tokio::time::sleep(POLL).await;
        }
    }
}
