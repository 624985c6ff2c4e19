//! A task's story, for its tenant's admin or the operator. It needs only the store.

use serde::Serialize;

use super::resuming::read_journal;
use crate::a2a::{Error, ErrorKind, Event, Result, State, Timestamp, text_of};
use crate::ids::{AgentId, Caller, Digest, Name, TaskId};
use crate::sandbox::ReplayFile;
use crate::store::{Detail, Inspected, Receipt, Scope, Store, Summary, TurnRecord};
use crate::telemetry::{Note, NoteKind};

const MAX_TASKS_IN_TREE: usize = 1100;
/// Of the entries that come from the task's own log. The last is always shown.
const MAX_EVENTS: usize = 500;
const PREVIEW: usize = 500;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TaskSummary {
    pub id: String,
    pub agent: AgentId,
    pub caller: Caller,
    pub context_id: String,
    pub state: &'static str,
    pub updated: Timestamp,
    pub turns: u32,
    pub micros: Option<u64>,
}

impl From<Summary> for TaskSummary {
    fn from(Summary { id, owner, context_id, state, updated, turns, micros }: Summary) -> Self {
        let state = if state == State::Unspecified { "replied" } else { state.word() };
        Self { id: id.text(), agent: owner.agent, caller: owner.caller, context_id, state, updated, turns, micros }
    }
}

#[derive(Serialize)]
pub struct Story {
    #[serde(flatten)]
    pub summary: TaskSummary,
    pub digest: Digest,
    pub parent: Option<String>,
    pub reason: String,
    pub receipts: Vec<TurnRecord>,
    pub timeline: Vec<Note>,
    pub children: Vec<Story>,
    /// Of this task and its children.
    pub total: Receipt,
    pub replayable: bool,
}

#[derive(Serialize)]
pub struct LogLine {
    pub agent: AgentId,
    pub task: String,
    #[serde(flatten)]
    pub note: Note,
}

async fn find(store: &Store, scope: &Scope, id: &str) -> Result<Inspected> {
    store.inspect(scope, super::parse_id(id.trim())?).await?.ok_or_else(Error::task_not_found)
}

fn notes(json: &[u8]) -> Vec<Note> {
    serde_json::from_slice(json).unwrap_or_default()
}

pub async fn story(store: &Store, scope: &Scope, id: &str) -> Result<Story> {
    tell(store, scope, find(store, scope, id).await?, &mut { MAX_TASKS_IN_TREE }).await
}

/// `room` is how many more tasks may be told of.
pub(super) async fn tell(store: &Store, scope: &Scope, task: Inspected, room: &mut usize) -> Result<Story> {
    let (owner, id) = (task.summary.owner.clone(), task.summary.id);
    let head = store.load(&owner, id, Detail::Head).await?.ok_or_else(Error::task_not_found)?;
    let (mut log, mut seq) = (LogReader::default(), 0);
    while let events = store.events(&owner, id, seq).await?
        && !events.is_empty()
        && seq < head.seq
    {
        seq += events.len() as u64;
        events.iter().for_each(|event| log.read(event, task.summary.updated));
    }
    log.date(Timestamp::now());
    // The sort is stable, and within one millisecond a turn's opening comes before its notes and its end after them.
    let (before, after): (Vec<_>, Vec<_>) = log.entries.into_iter().partition(|(opens, _)| *opens);
    let own = task.notes.iter().flat_map(|json| notes(json));
    let mut timeline: Vec<_> =
        before.into_iter().map(|(_, note)| note).chain(own).chain(after.into_iter().map(|(_, note)| note)).collect();
    timeline.sort_by_key(|note| note.time);

    let (mut children, mut total) = (Vec::new(), Receipt::default());
    for (_, child) in if *room > 0 { store.children(&owner, id).await? } else { Vec::new() } {
        if *room > 0
            && let Some(child) = store.inspect(scope, child).await?
        {
            *room -= 1;
            children.push(Box::pin(tell(store, scope, child, room)).await?);
        }
    }
    task.turns
        .iter()
        .map(|turn| &turn.receipt)
        .chain(children.iter().map(|child: &Story| &child.total))
        .for_each(|used| total.add(used));
    Ok(Story {
        summary: task.summary.into(),
        digest: head.digest,
        parent: task.parent.map(TaskId::text),
        reason: log.reason,
        receipts: task.turns,
        timeline,
        children,
        total,
        replayable: task.journaled_turn.is_some(),
    })
}

/// Turns a task's events into entries. Only a status has a time. An artifact's is in its id, if the host made that;
/// all else takes the time of the next status.
#[derive(Default)]
struct LogReader {
    /// With whether each belongs to a turn's opening.
    entries: Vec<(bool, Note)>,
    message: Option<String>,
    /// Since the last status: the start of each, and how many chunks followed.
    artifacts: indexmap::IndexMap<String, (String, usize)>,
    last_status: Timestamp,
    reason: String,
}

impl LogReader {
    fn read(&mut self, event: &Event, ended: Timestamp) {
        let preview = |parts| format!("{:.PREVIEW$}", text_of(parts));
        match event {
            Event::Received(message) => self.message = Some(preview(&message.parts)),
            Event::Artifact(chunk) if self.artifacts.len() <= MAX_EVENTS => {
                let known = self.artifacts.entry(chunk.artifact.artifact_id.clone());
                known.and_modify(|(_, more)| *more += 1).or_insert_with(|| (preview(&chunk.artifact.parts), 0));
            }
            Event::Artifact(_) => {}
            Event::Status(status) => self.status(
                status.state.word(),
                status.message.as_ref().map(|said| preview(&said.parts)),
                status.timestamp.unwrap_or(ended),
            ),
            Event::Reply(message) => self.status("replied", Some(preview(&message.parts)), ended),
        }
    }

    fn status(&mut self, state: &str, said: Option<String>, time: Timestamp) {
        let opens = self.message.take().inspect(|text| self.add(true, NoteKind::Message, text, time)).is_some();
        self.date(time);
        (self.reason, self.last_status) = (said.unwrap_or_default(), time);
        self.add(
            opens,
            NoteKind::Status,
            &if self.reason.is_empty() { state.into() } else { format!("{state}: {}", self.reason) },
            time,
        );
    }

    fn date(&mut self, latest: Timestamp) {
        for (id, (text, more)) in std::mem::take(&mut self.artifacts) {
            let time = crate::ids::time_of(&id).map_or(latest, Timestamp).max(self.last_status).min(latest);
            self.add(
                false,
                NoteKind::Artifact,
                &if more > 0 { format!("{text} (and {more} more)") } else { text },
                time,
            );
        }
    }

    fn add(&mut self, opens: bool, kind: NoteKind, text: &str, time: Timestamp) {
        if self.entries.len() == MAX_EVENTS {
            self.entries.push((
                false,
                Note { time, ..Note::now(NoteKind::Dropped, "Further changes are left out, but for the last.") },
            ));
        }
        self.entries.truncate(MAX_EVENTS + 1);
        self.entries.push((opens, Note { time, ..Note::now(kind, text) }));
    }
}

/// With where the next page starts.
pub async fn log_lines(
    store: &Store,
    scope: &Scope,
    agent: Option<Name>,
    after: Option<i64>,
) -> Result<(Vec<LogLine>, i64)> {
    let (rows, next) = store.notes(scope, agent, after).await?;
    let lines = rows.into_iter().flat_map(|(owner, id, json)| {
        notes(&json).into_iter().map(move |note| LogLine { agent: owner.agent.clone(), task: id.text(), note })
    });
    Ok((lines.collect(), next))
}

pub async fn replay_file(store: &Store, scope: &Scope, id: &str) -> Result<ReplayFile> {
    let Inspected { summary: Summary { owner, id, .. }, journaled_turn, .. } = find(store, scope, id).await?;
    let lacking = |what: &str| ErrorKind::NotFound.error(what);
    let turn = journaled_turn.ok_or_else(|| {
        lacking("the task has no journal; one is kept if a turn fails, or if the grant says keep_journal = true")
    })?;
    let stored = store.load(&owner, id, Detail::History).await?.ok_or_else(Error::task_not_found)?;
    let component = store.wasm(stored.digest).await?.unwrap_or_default();
    let journal = read_journal(store, &owner, id, turn).await?;
    let file = tokio::task::block_in_place(|| ReplayFile::new(journal, &stored.task.history, component));
    file.map_err(|error| ErrorKind::Conflict.error(format!("{error:#}")))
}
