//! How a task's events are laid out in rows.

use std::ops::ControlFlow;

use super::Result;
use super::db::Db;
use crate::a2a::Event;

/// A task's row is rewritten at each commit, so only this much of the log may live in it.
const MAX_OPENING: usize = 3000;
/// A subscriber that has fallen behind reads about this much at a time.
const PAGE: usize = 256 << 10;

/// Events as JSON. They are encoded by the caller, to keep that work off the writing thread.
#[derive(Default)]
pub struct Encoded {
    pub opening: Option<Vec<u8>>,
    rows: Vec<(u64, bool, Vec<u8>)>,
}

fn is_artifact(event: &Event) -> bool {
    matches!(event, Event::Artifact(_))
}

fn encode(events: &[Event], size: usize) -> Result<Vec<u8>> {
    let mut json = Vec::with_capacity(size + size / 3);
    crate::heavy::run(size, || serde_json::to_writer(&mut json, events))?;
    Ok(json)
}

impl Encoded {
    pub fn new(after: u64, events: &[Event]) -> Result<Self> {
        let size = |events: &[Event]| events.iter().map(Event::size).sum::<usize>();
        if after == 0
            && let whole @ ..=MAX_OPENING = size(events)
        {
            return Ok(Self { opening: Some(encode(events, whole)?), rows: Vec::new() });
        }
        // Artifacts get rows of their own, so that a reader who wants none can skip them.
        let (mut seq, mut rows) = (after, Vec::new());
        for run in events.chunk_by(|a, b| is_artifact(a) == is_artifact(b)) {
            seq += run.len() as u64;
            rows.push((seq, is_artifact(&run[0]), encode(run, size(run))?));
        }
        Ok(Self { opening: None, rows })
    }

    pub fn size(&self) -> usize {
        self.opening.iter().chain(self.rows.iter().map(|(.., json)| json)).map(Vec::len).sum()
    }

    pub fn insert_rows(&self, db: &dyn Db, key: i64) -> Result<()> {
        let sql = "INSERT INTO events (task, seq, artifacts, json) VALUES (?, ?, ?, ?)";
        self.rows.iter().try_for_each(|(seq, artifacts, json)| db.run(sql, &[&key, seq, artifacts, json]).map(drop))
    }
}

fn decode(json: &[u8]) -> Result<Vec<Event>> {
    Ok(serde_json::from_slice(json)?)
}

pub struct Log {
    pub key: i64,
    pub seq: u64,
    pub opening: Option<Vec<u8>>,
}

impl Log {
    fn opening(&self) -> Result<Vec<Event>> {
        self.opening.as_deref().map_or(Ok(Vec::new()), decode)
    }

    /// Visits every event in order, and returns about how many bytes they hold.
    pub fn replay(&self, db: &dyn Db, artifacts: bool, mut visit: impl FnMut(&Event)) -> Result<usize> {
        let mut size = 0;
        let mut visit_all = |events: Vec<Event>| {
            for event in events.iter().filter(|event| artifacts || !is_artifact(event)) {
                size += event.size();
                visit(event);
            }
        };
        let opening = self.opening()?;
        let more = (opening.len() as u64) < self.seq;
        visit_all(opening);
        if more {
            let sql = "SELECT json FROM events WHERE task = ? AND artifacts <= ? ORDER BY seq";
            db.rows(sql, &[&self.key, &artifacts], |row| decode(row.get(0)?).map(&mut visit_all))?;
        }
        Ok(size)
    }

    pub fn page(&self, db: &dyn Db, after: u64) -> Result<Vec<Event>> {
        let (mut events, mut size): (Vec<_>, _) = (self.opening()?.into_iter().skip(after as usize).collect(), 0);
        // PostgreSQL sends every row that matches, wanted or not.
        let sql = "SELECT seq, json FROM events WHERE task = ?1 AND seq > ?2
            /*pg AND seq <= (SELECT max(seq) FROM (
                SELECT seq, sum(length(json)) OVER (ORDER BY seq) - length(json) AS start
                FROM events WHERE task = ?1 AND seq > ?2 ORDER BY seq LIMIT 256) AS next WHERE start < 262144) pg*/
            ORDER BY seq";
        db.each(sql, &[&self.key, &after], &mut |row| {
            let (last, json): (u64, &[u8]) = (row.get(0)?, row.get(1)?);
            let run = decode(json)?;
            let seen = (run.len() as u64).saturating_sub(last - after);
            events.extend(run.into_iter().skip(seen as usize));
            size += json.len();
            Ok(if size < PAGE { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
        })?;
        Ok(events)
    }
}
