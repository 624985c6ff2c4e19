use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};

use super::terminal::{inert_line, say};
use super::workbench::Workbench;
use crate::ids::Digest;
use crate::policy::Config;
use crate::sandbox::journal::Conclusion;
use crate::sandbox::{ReplayFile, Verdict};

#[derive(clap::Args)]
#[command(
    after_help = "Exits with 0 if the turn goes as it was recorded or, with --with, if it no longer fails. Otherwise with 1."
)]
pub struct Args {
    /// A file from `agentyard trace ID --export`
    file: PathBuf,
    /// Run this component in place of the recorded one
    #[arg(long, value_name = "NEW.wasm")]
    with: Option<PathBuf>,
}

fn read(path: &Path) -> anyhow::Result<Vec<u8>> {
    std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let file = ReplayFile::parse(&read(&args.file)?).with_context(|| args.file.display().to_string())?;
    let wasm = args.with.as_deref().map_or_else(|| Ok(file.component.0.to_vec()), read)?;
    ensure!(
        !wasm.is_empty() || args.with.is_some(),
        "the host no longer had the version that ran; give a component with --with"
    );
    let bench = Workbench::new(Config::default(), Some(Vec::new())).await?;
    let (sandbox, is_original) = (&bench.host.catalog.library.sandbox, wasm == file.component.0);
    let program = sandbox.compile(Digest::of(&wasm), &wasm).await.context("cannot use the component")?;
    let Verdict { before, now, difference } = sandbox.replay(file, program.into(), is_original).await?;

    let show =
        |ending: &Conclusion| inert_line(format!("{}: {}", ending.state, ending.text).trim_end_matches([':', ' ']));
    say(format!("recorded  {}", before.as_ref().map_or("cut off before it ended".into(), show)))?;
    let stopped =
        if difference.is_some() { "stopped at the first difference" } else { "came as far as the recording goes" };
    say(format!("replayed  {}", now.as_ref().map_or(stopped.into(), show)))?;
    say(difference.as_ref().map_or("No difference.".into(), |how| format!("First difference: {}.", inert_line(how))))?;
    match args.with {
        Some(_) => ensure!(now.is_some_and(|ending| ending.state != "failed"), "the turn still fails"),
        None => ensure!(difference.is_none(), "the turn did not go as it was recorded"),
    }
    Ok(())
}
