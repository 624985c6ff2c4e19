//! A turn as one portable file, and running it again with no store and no network.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, ensure};
use cap_primitives::fs::{OpenOptions, open, open_dir, read_base_dir};
use serde::{Deserialize, Serialize};

use super::imports::files::open_mount;
use super::journal::{CAP, Conclusion, End, Mode, Part, Past};
use super::{Conversation, Journal, Program, Run, Sandbox, Stop};
use crate::a2a::{Base64, Message};
use crate::policy::{Grant, MountSource, Size};

const FORMAT: u32 = 1;
/// Mounted files come along up to this much, each counting a little more than its size.
const MAX_BUNDLED: Size = Size::mib(16);
const PER_FILE: usize = 1024;
/// A turn that was stopped from outside may have run on a little since its fuel was last counted.
const FUEL_SLACK: u64 = 20_000_000;

#[derive(Deserialize, Serialize)]
pub struct ReplayFile {
    #[serde(rename = "agentyardReplay")]
    format: u32,
    conversation: Conversation,
    journal: Vec<Part>,
    /// For each of the grant's mounts, its files.
    files: Vec<BTreeMap<PathBuf, Base64>>,
    /// Empty if the host no longer had that version.
    pub component: Base64,
}

pub struct Verdict {
    /// None if the turn was cut off, and never ended.
    pub before: Option<Conclusion>,
    /// None if it came as far as the recording, where the host had stopped it.
    pub now: Option<Conclusion>,
    pub difference: Option<String>,
}

impl ReplayFile {
    /// Blocks while it reads the mounts.
    pub fn new(mut journal: Vec<Part>, history: &[Arc<Message>], component: Vec<u8>) -> anyhow::Result<Self> {
        ensure!(
            !journal.iter().any(|part| part.overflowed),
            "the turn's journal passed its cap of {CAP}, so it is not whole"
        );
        let briefing = journal.first().and_then(|part| part.briefing.as_ref());
        let conversation =
            briefing.and_then(|briefing| briefing.conversation(history)).context("the task has no journal")?;
        let (mut files, mut room) = (Vec::new(), MAX_BUNDLED.0);
        if let Some(end) = journal.last_mut().and_then(|part| part.end.as_mut()) {
            let (grant, home): (Grant, _) = (serde_json::from_value(end.grant.clone())?, end.home.take());
            for (position, mount) in grant.files.iter().enumerate() {
                let bundle = files.push_mut(BTreeMap::new());
                if let MountSource::Folder(folder) = &mount.source {
                    end.grant["files"][position]["from"] = ".".into();
                    // A replay that needs a file which is left out shows that as a difference.
                    let _ = open_mount(home.as_deref(), folder)
                        .and_then(|root| gather(&root, Path::new(""), bundle, &mut room));
                }
            }
        }
        Ok(Self { format: FORMAT, conversation, journal, files, component: Base64(component.into()) })
    }

    pub fn parse(bytes: &[u8]) -> anyhow::Result<Self> {
        let this: Self =
            serde_json::from_slice(bytes).context("it is not a whole file from `agentyard trace --export`")?;
        ensure!(this.format == FORMAT, "it has format {}, and this agentyard reads {FORMAT}", this.format);
        Ok(this)
    }

    /// The recorded grant, with its folders unpacked below `folder`. No path in the file is trusted.
    fn grant(&self, end: Option<&End>, folder: &Path) -> anyhow::Result<Grant> {
        let mut grant: Grant = end.map_or(Ok(Grant::default()), |end| serde_json::from_value(end.grant.clone()))?;
        for (position, mount) in grant.files.iter_mut().enumerate() {
            let MountSource::Folder(root) = &mut mount.source else { continue };
            *root = folder.join(position.to_string());
            std::fs::create_dir(&root)?;
            for (path, bytes) in self.files.get(position).into_iter().flatten() {
                ensure!(
                    path.components().all(|step| matches!(step, Component::Normal(_))),
                    "a file's path leaves its folder"
                );
                std::fs::create_dir_all(root.join(path).with_file_name(""))?;
                std::fs::write(root.join(path), &bytes.0)?;
            }
        }
        Ok(grant)
    }
}

fn gather(
    root: &std::fs::File,
    below: &Path,
    bundle: &mut BTreeMap<PathBuf, Base64>,
    room: &mut usize,
) -> std::io::Result<()> {
    for entry in read_base_dir(&open_dir(root, &Path::new(".").join(below))?)? {
        let (entry, Some(left)) = (entry?, room.checked_sub(PER_FILE)) else { break };
        let (path, mut bytes) = (below.join(entry.file_name()), Vec::new());
        *room = left;
        if entry.file_type()?.is_dir() {
            gather(root, &path, bundle, room)?;
        } else if let Ok(about) = cap_primitives::fs::stat(root, &path, cap_primitives::fs::FollowSymlinks::Yes)
            && about.is_file()
            && about.len() <= *room as u64
        {
            *room -= open(root, &path, OpenOptions::new().read(true))?.take(about.len()).read_to_end(&mut bytes)?;
            bundle.insert(path, Base64(bytes.into()));
        }
    }
    Ok(())
}

impl Sandbox {
    /// `is_original` says whether `program` is the component that was recorded.
    pub async fn replay(
        &self,
        mut file: ReplayFile,
        program: Arc<Program>,
        is_original: bool,
    ) -> anyhow::Result<Verdict> {
        let briefing =
            file.journal.first().and_then(|part| part.briefing.clone()).context("the journal has no beginning")?;
        let (end, folder) = (file.journal.last_mut().and_then(|part| part.end.take()), tempfile::tempdir()?);
        let mut grant = file.grant(end.as_deref(), folder.path())?;
        let was_stopped = is_original && end.as_ref().is_none_or(|end| end.by_host);
        if let Some(end) = end.as_ref().filter(|_| was_stopped) {
            grant.limits.fuel = grant.limits.fuel.min(end.fuel.saturating_add(FUEL_SLACK));
        }
        let past = Past::new(if is_original { Mode::Replay } else { Mode::Trial }, briefing.started, file.journal);
        let (journal, seat) =
            (Journal::new(Some(past), self.loading.memory()), self.loading.seat(&program, None).await);
        let run = Run { told: Some((briefing, file.conversation)), ..Run::detached(program, grant, journal.clone()) };
        let result = self.handle(run, seat).await.result;

        let past = journal.into_past().context("the journal is gone")?;
        let (before, now) = (end.map(|end| end.conclusion), Conclusion::of(&result));
        Ok(match result {
            _ if before.as_ref() == Some(&now) => Verdict { before, now: Some(now), difference: past.difference },
            _ if was_stopped && past.is_used_up() => Verdict { before, now: None, difference: None },
            Err(Stop::Diverged(how)) => Verdict { before, now: None, difference: Some(how) },
            Err(Stop::JournalEnds) => Verdict {
                before,
                now: None,
                difference: Some("the agent now goes on, where before it had ended".into()),
            },
            _ => Verdict {
                before,
                now: Some(now),
                difference: past.difference.or(Some("the turn ends otherwise".into())),
            },
        })
    }
}
