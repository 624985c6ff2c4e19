use std::path::PathBuf;

use super::project::{Language, Project};

#[derive(clap::Args)]
pub struct Args {
    /// The agent's name, which is also the folder to make
    name: PathBuf,
    #[arg(long)]
    lang: Language,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let name = Project::create(&args.name, args.lang)?.name;
    eprintln!(
        "Made {folder}. Next:

  cd {folder}
  agentyard build
  agentyard run {name}.wasm world
  agentyard test
  agentyard dev",
        folder = args.name.display(),
    );
    Ok(())
}
