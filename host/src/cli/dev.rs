use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use walkdir::WalkDir;

use super::project::Project;
use super::settings::Settings;
use super::workbench::compile_cache;

const POLL: Duration = Duration::from_millis(250);
/// Written by builds, or of no concern to them.
const NOT_SOURCE: [&str; 7] =
    ["target", "node_modules", "__pycache__", "tests", "Cargo.lock", "package-lock.json", "go.sum"];

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    project: super::build::Args,
    /// The address to listen on [default: 127.0.0.1:8080]
    #[arg(long, env = "AGENTYARD_LISTEN", value_name = "HOST:PORT")]
    listen: Option<String>,
    #[command(flatten)]
    settings: Settings,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let (project, mut config) = (args.project.open()?, args.settings.load()?);
    config.agents = project.folder.clone();
    config.listen = args.listen.unwrap_or(config.listen);
    // The host notices the new component, and any change to the grant, as it would in production.
    tokio::spawn(rebuild_on_save(project));
    let compiled = compile_cache(&config.data);
    super::serve::serve(config, crate::catalog::Layout::Flat, compiled).await
}

async fn rebuild_on_save(project: Project) {
    let mut built = None;
    loop {
        let sources = Some(tokio::task::block_in_place(|| sources(&project)));
        if sources != built {
            built = sources;
            if let Err(error) = project.build().await {
                tracing::error!("{error:#}; save a file to try again");
            }
        }
        tokio::time::sleep(POLL).await;
    }
}

fn sources(project: &Project) -> Vec<(PathBuf, SystemTime)> {
    let outputs = [project.component(), project.component().with_extension("toml")];
    let is_source = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        !name.starts_with('.')
            && !name.ends_with('~')
            && !NOT_SOURCE.contains(&&*name)
            && !outputs.iter().any(|output| output == entry.path())
    };
    let entries =
        WalkDir::new(&project.folder).min_depth(1).sort_by_file_name().into_iter().filter_entry(is_source).flatten();
    let files = entries.filter(|entry| !entry.file_type().is_dir());
    files.filter_map(|file| Some((file.path().into(), file.path().metadata().ok()?.modified().ok()?))).collect()
}
