//! How a task's events are laid out in rows.

use std::ops::ControlFlow;

use bytes::Bytes;

use super::Result;
use super::db::{Db, Row};
use crate::a2a::{Document, Event};

/// A task's row is rewritten at each commit, so only this much of the log may live in it.
const MAX_OPENING: usize = 3000;
/// A subscriber that has fallen behind reads about this much at a time.
const PAGE: usize = 256 << 10;
/// A database copies a row several times as it writes it. This is a whole number of base64's groups.
const FILE_ROW: usize = 3 << 19;

/// Events as JSON. They are encoded by the caller, to keep that work off the writing thread.
#[derive(Default)]
pub struct Encoded {
    pub opening: Option<Vec<u8>>,
    rows: Vec<(u64, bool, Document)>,
}

fn is_artifact(event: &Event) -> bool {
    matches!(event, Event::Artifact(_))
}

fn size_of_files(row: &Document) -> usize {
    row.files.iter().map(|(_, file)| file.len()).sum()
}

impl Encoded {
    /// `size` is about how many bytes the events hold.
    pub fn new(after: u64, events: &[Event], size: usize) -> Self {
        if after == 0 && size <= MAX_OPENING {
            return Self { opening: Some(Document::of(&events).json), rows: Vec::new() };
        }
        // Artifacts get rows of their own, so that a reader who wants none can skip them.
        let mut seq = after;
        let rows = events.chunk_by(|a, b| is_artifact(a) == is_artifact(b)).map(|run| {
            seq += run.len() as u64;
            (seq, is_artifact(&run[0]), Document::of(&run))
        });
        Self { opening: None, rows: crate::heavy::run(size, || rows.collect()) }
    }

    pub fn size(&self) -> usize {
        let rows = self.rows.iter().map(|(.., row)| row.json.len() + size_of_files(row));
        self.opening.iter().map(Vec::len).chain(rows).sum()
    }

    pub fn insert_rows(&self, db: &dyn Db, key: i64) -> Result<()> {
        for (seq, artifacts, row) in &self.rows {
            let sql = "INSERT INTO events (task, seq, artifacts, files, json) VALUES (?, ?, ?, ?, ?)";
            db.run(sql, &[&key, seq, artifacts, &size_of_files(row), &row.json])?;
            let pieces =
                row.files.iter().flat_map(|(place, file)| file.chunks(FILE_ROW).map(move |bytes| (place, bytes)));
            for (number, (place, bytes)) in pieces.enumerate() {
                let sql = "INSERT INTO files (task, seq, number, place, bytes) VALUES (?, ?, ?, ?, ?)";
                db.run(sql, &[&key, seq, &number, place, &bytes])?;
            }
        }
        Ok(())
    }
}

fn decode(json: &[u8]) -> Result<Vec<Event>> {
    Ok(serde_json::from_slice(json)?)
}

/// One row of `events`.
struct Run {
    last: u64,
    size_of_files: usize,
    json: Vec<u8>,
}

impl Run {
    fn read(row: &Row) -> Result<Self> {
        Ok(Self { last: row.get(0)?, size_of_files: row.get(1)?, json: row.get(2)? })
    }

    fn events(self, db: &dyn Db, task: i64) -> Result<Vec<Event>> {
        if self.size_of_files == 0 {
            return decode(&self.json);
        }
        let sql = "SELECT place, bytes FROM files WHERE task = ? AND seq = ? ORDER BY number";
        let files = db.rows(sql, &[&task, &self.last], |row| Ok((row.get(0)?, Bytes::copy_from_slice(row.get(1)?))))?;
        let mut json = Vec::new();
        Document { json: self.json, files }.write_to(&mut json);
        decode(&json)
    }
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
            let sql = "SELECT seq, files, json FROM events WHERE task = ? AND artifacts <= ? ORDER BY seq";
            for run in db.rows(sql, &[&self.key, &artifacts], Run::read)? {
                visit_all(run.events(db, self.key)?);
            }
        }
        Ok(size)
    }

    pub fn page(&self, db: &dyn Db, after: u64) -> Result<Vec<Event>> {
        // PostgreSQL sends every row that matches, wanted or not.
        let sql = "SELECT seq, files, json FROM events WHERE task = ?1 AND seq > ?2
            /*pg AND seq <= (SELECT max(seq) FROM (
                SELECT seq, sum(length(json)) OVER (ORDER BY seq) - length(json) AS start
                FROM events WHERE task = ?1 AND seq > ?2 ORDER BY seq LIMIT 256) AS next WHERE start < 262144) pg*/
            ORDER BY seq";
        let (mut runs, mut size) = (Vec::new(), 0);
        db.each(sql, &[&self.key, &after], &mut |row| {
            let run = runs.push_mut(Run::read(row)?);
            size += run.json.len() + run.size_of_files;
            Ok(if size < PAGE { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
        })?;
        let mut events: Vec<_> = self.opening()?.into_iter().skip(after as usize).collect();
        for run in runs {
            let (unseen, run) = ((run.last - after) as usize, run.events(db, self.key)?);
            let seen = run.len().saturating_sub(unseen);
            events.extend(run.into_iter().skip(seen));
        }
        Ok(events)
    }
}
