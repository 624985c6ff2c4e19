use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use anyhow::Context;
use serde::Deserialize;
use serde_json::Value;

use super::source::SourceArgs;
use super::terminal::{cell, inert_line, items, say, say_json};
use crate::a2a::Timestamp;
use crate::policy::Size;
use crate::telemetry::Note;

#[derive(clap::Args)]
pub struct Args {
    /// The task's id
    id: String,
    /// Write its failed turn to a file for `agentyard replay`. The file holds the task's messages and all that it read
    #[arg(long, value_name = "FILE")]
    export: Option<PathBuf>,
    /// Print it as JSON
    #[arg(long, conflicts_with = "export")]
    json: bool,
    #[command(flatten)]
    source: SourceArgs,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let source = args.source.open().await?;
    if let Some(path) = args.export {
        let file = source.replay_file(&args.id).await?;
        let written = std::fs::File::options()
            .write(true)
            .create(true)
            .truncate(true)
            .mode(0o600)
            .open(&path)
            .and_then(|mut out| out.write_all(&file));
        written.with_context(|| format!("cannot write {}", path.display()))?;
        eprintln!("Wrote {0} ({1}). Next: agentyard replay {0}", path.display(), Size(file.len()));
        return Ok(());
    }
    let story = source.story(&args.id).await?;
    if args.json { say_json(&story) } else { print(&story, "") }
}

/// The first line follows `lead`, and the others are indented behind a bar, so that none can pass for an entry.
pub fn say_note(lead: &str, indent: &str, note: &Note) -> std::io::Result<()> {
    let mut lines = note.text.lines().chain(note.detail.iter().flat_map(|detail| detail.lines()));
    let took = note.ms.map(|ms| format!(" ({ms:.1} ms)")).unwrap_or_default();
    let rule = note.rule.as_ref().map(|rule| format!(" under {rule}")).unwrap_or_default();
    say(inert_line(&format!("{lead}{:<9}{}{took}{rule}", note.kind.as_str(), lines.next().unwrap_or_default())))?;
    lines.try_for_each(|line| say(format!("{indent}| {}", inert_line(line))))
}

fn receipt(used: &Value) -> String {
    let number = |key: &str| used[key].as_u64().unwrap_or(0);
    let (memory, traffic, ms) =
        (Size(number("peakMemory") as usize), Size(number("traffic") as usize), number("micros") as f64 / 1000.0);
    format!(
        "{} fuel, {memory} of memory, {ms:.1} ms, {} requests, {traffic} of traffic, {} tokens",
        number("fuel"),
        number("requests"),
        number("tokens")
    )
}

fn print(story: &Value, indent: &str) -> anyhow::Result<()> {
    let line = |label: &str, value: String| say(format!("{indent}{label:<9}{value}"));
    let list = |key: &str| items(&story[key]);
    line("task", format!("{} is {}", cell(&story["id"]), cell(&story["state"])))?;
    line("agent", format!("{}, version {:.24}", cell(&story["agent"]), cell(&story["digest"])))?;
    line("caller", cell(&story["caller"]))?;
    if story["parent"].is_string() && indent.is_empty() {
        line("parent", cell(&story["parent"]))?;
    }
    let timeline = Vec::<Note>::deserialize(&story["timeline"])?;
    let start = timeline.first().map_or(Timestamp::default(), |note| note.time);
    line("started", start.to_string())?;
    for note in &timeline {
        say_note(
            &format!("{indent}{:>9.3}s  ", (note.time.0 - start.0) as f64 / 1000.0),
            &format!("{indent}{:21}", ""),
            note,
        )?;
    }
    for turn in list("receipts") {
        let used = if turn["ended"] == true { receipt(turn) } else { "still running".into() };
        line(
            &format!("turn {}", turn["turn"]),
            format!("{used}; attempt {}, trace {}", turn["attempt"], cell(&turn["traceId"])),
        )?;
    }
    if !list("children").is_empty() {
        line("in all", receipt(&story["total"]))?;
    }
    list("children")
        .iter()
        .try_for_each(|child| say("").map_err(Into::into).and_then(|()| print(child, &format!("{indent}    "))))
}
