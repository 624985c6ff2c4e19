//! `agentyard test`: each file in a project's `tests` folder is one task, run offline.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, ensure};
use futures_util::TryStreamExt;
use serde::Deserialize;

use super::settings::Settings;
use super::terminal::say;
use super::workbench::{TrialAgent, Workbench};
use crate::a2a::{Content, Json, Message, Part, State, StreamResponse, text_of};
use crate::policy::{CannedResponse, parse_toml};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    project: super::build::Args,
    #[command(flatten)]
    settings: Settings,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Case {
    turn: Vec<Turn>,
    pub http: Vec<CannedResponse>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Turn {
    text: Option<String>,
    data: Option<toml::Value>,
    /// By default, `completed`.
    state: Option<String>,
    /// In what the agent said or made during the turn.
    #[serde(default)]
    contains: String,
}

impl Case {
    pub fn read(file: &Path) -> anyhow::Result<Self> {
        let bytes = std::fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
        Ok(parse_toml(&file.display().to_string(), &bytes)?)
    }
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let project = args.project.open()?;
    let folder = project.folder.join("tests");
    let is_case = |file: &PathBuf| crate::catalog::Kind::of(file) == Some(crate::catalog::Kind::Grant);
    let mut cases: Vec<_> =
        folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).filter(is_case).collect();
    ensure!(!cases.is_empty(), "there is no .toml file in {}", folder.display());
    cases.sort();

    let (component, mut failed) = (project.build().await?, 0);
    for file in &cases {
        let check = async {
            let (case, config) = (Case::read(file)?, args.settings.load()?);
            let bench = Workbench::new(config, Some(case.http)).await?;
            play(&bench.start(&component).await?, case.turn).await
        };
        let verdict = check
            .await
            .inspect_err(|_| failed += 1)
            .map_or_else(|error| format!("FAILED: {error:#}"), |()| "ok".into());
        say(format!("{}: {verdict}", file.file_name().unwrap_or_default().display()))?;
    }
    say(format!("{} passed, {failed} failed", cases.len() - failed))?;
    ensure!(failed == 0, "not every test passed");
    Ok(())
}

async fn play(agent: &TrialAgent, turns: Vec<Turn>) -> anyhow::Result<()> {
    ensure!(!turns.is_empty(), "it has no [[turn]]");
    let mut task_id = String::new();
    for (number, turn) in (1..).zip(turns) {
        let data = turn.data.map(|data| Json::of(&data)).transpose()?.map(|json| Arc::new(Content::Data(json).into()));
        let message = Message {
            task_id: task_id.clone(),
            ..Message::from_user(turn.text.map(Part::text).into_iter().chain(data).collect())
        };
        ensure!(!message.parts.is_empty(), "turn {number} needs `text` or `data`");
        let mut updates = agent.send(message).await.with_context(|| format!("turn {number}"))?;

        let (mut state, mut output) = (State::Completed, String::new());
        while let Some(update) = updates.try_next().await? {
            let (parts, separator) = match update.response {
                StreamResponse::Task(task) => {
                    task_id = task.id;
                    continue;
                }
                StreamResponse::Message(reply) => (reply.parts.clone(), "\n"),
                StreamResponse::StatusUpdate { status, .. } => {
                    state = status.state;
                    (status.message.map(|message| message.parts.clone()).unwrap_or_default(), "\n")
                }
                StreamResponse::ArtifactUpdate { artifact, append, .. } => {
                    (artifact.parts.clone(), if append { "" } else { "\n" })
                }
            };
            output.extend([separator, &text_of(&parts)]);
        }
        let expected: State = turn.state.as_deref().unwrap_or("completed").parse().map_err(anyhow::Error::msg)?;
        let (expected, output) = (expected.word(), output.trim());
        ensure!(state.word() == expected, "turn {number} ended as {}, not {expected}: {output}", state.word());
        ensure!(output.contains(&turn.contains), "turn {number} did not give {:?}, but {output:?}", turn.contains);
    }
    Ok(())
}
