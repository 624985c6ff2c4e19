use std::path::PathBuf;

use super::project::Project;

#[derive(clap::Args)]
#[group(id = "folder")]
pub struct Args {
    /// The project's folder
    #[arg(default_value = ".", value_name = "DIR")]
    project: PathBuf,
}

impl Args {
    pub fn open(&self) -> anyhow::Result<Project> {
        Project::open(&self.project)
    }
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    args.open()?.build().await.map(drop)
}
