//! Finds a task by the fingerprint of its first message.
//!
//! Fingerprints are random, so an index on them would dirty a random page for every task. Instead the recent
//! ones stay in memory, and can be read back from the tasks after a crash. When enough have gathered they are
//! written in key order as one run, which leaves only a Bloom filter in memory: about two bytes a message.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use fastbloom::BloomFilter;
use parking_lot::Mutex;
use rusqlite::Connection;

use super::Sql;
use super::readers::Readers;
use super::writer::Writer;
use crate::a2a::Timestamp;
use crate::ids::TaskId;
use crate::store::{Fingerprint, Result};

/// In tasks, with or without a fingerprint, as start-up reads all that no run covers.
const RUN: usize = 100_000;
/// Rows per write, so that saving a run holds no task's commit up for long.
const SLICE: usize = 1024;
const KEEP: Duration = Duration::from_hours(25);
const FILTER_BITS_PER_ENTRY: usize = 20;
const FILTER_HASHES: u32 = 10;

type Entries = HashMap<Fingerprint, TaskId>;

pub struct Resends {
    run_size: usize,
    memory: Mutex<Memory>,
}

impl Default for Resends {
    fn default() -> Self {
        Self { run_size: RUN, memory: Mutex::default() }
    }
}

#[derive(Default)]
struct Memory {
    last_key: i64,
    uncovered_tasks: usize,
    recent: Entries,
    /// On their way to disk.
    saving: Option<Arc<Entries>>,
    runs: Arc<Vec<Arc<Run>>>,
}

struct Run {
    id: i64,
    sealed: Timestamp,
    filter: BloomFilter,
}

impl Run {
    /// Filters are rebuilt from the rows and not stored, as the library does not promise a stable layout.
    fn new(id: i64, sealed: Timestamp, requests: &[Fingerprint]) -> Self {
        let mut filter = BloomFilter::with_num_bits((requests.len() + 1) * FILTER_BITS_PER_ENTRY).hashes(FILTER_HASHES);
        for request in requests {
            filter.insert_hash(*request as u64);
        }
        Self { id, sealed, filter }
    }
}

impl Resends {
    pub fn recover(db: &Connection) -> Result<Self> {
        let fingerprint = |row: &rusqlite::Row| Ok(u128::from_be_bytes(row.get(0)?));
        let runs = db.rows("SELECT run, sealed FROM resend_runs ORDER BY run", [], |row| {
            let id = row.get(0)?;
            let requests = db.rows("SELECT request FROM resends WHERE run = ?", [id], fingerprint)?;
            Ok(Arc::new(Run::new(id, Timestamp(row.get(1)?), &requests)))
        })?;
        let covered = runs.last().map_or(0, |run| run.id);
        db.run("DELETE FROM resends WHERE run > ?", [covered])?;

        let mut memory = Memory { last_key: covered, runs: runs.into(), ..Memory::default() };
        let sql =
            "SELECT iif(turn = 1, request, (SELECT request FROM turns WHERE task = key AND turn = 1)), key, secret
                   FROM tasks WHERE key > ? ORDER BY key";
        db.rows(sql, [covered], |row| {
            let id = TaskId { key: row.get(1)?, secret: row.get(2)? };
            memory.note(id, row.get::<_, Option<_>>(0)?.map(u128::from_be_bytes));
            Ok(())
        })?;
        Ok(Self { memory: Mutex::new(memory), ..Self::default() })
    }

    pub fn new_task(self: &Arc<Self>, request: Option<Fingerprint>, writer: &Writer) -> TaskId {
        let now = Timestamp::now();
        let mut memory = self.memory.lock();
        let id = TaskId::after(memory.last_key, now.0);
        memory.note(id, request);
        if memory.uncovered_tasks >= self.run_size && memory.saving.is_none() {
            let room = Entries::with_capacity(memory.recent.len());
            let entries = Arc::new(std::mem::replace(&mut memory.recent, room));
            (memory.saving, memory.uncovered_tasks) = (Some(entries.clone()), 0);
            tokio::spawn(self.clone().save(id.key, now, entries, writer.clone()));
        }
        id
    }

    pub async fn find(&self, request: Fingerprint, readers: &Readers) -> Result<Option<TaskId>> {
        let runs = {
            let memory = self.memory.lock();
            let saving = || memory.saving.as_ref()?.get(&request);
            if let Some(id) = memory.recent.get(&request).or_else(saving) {
                return Ok(Some(*id));
            }
            memory.runs.clone()
        };
        for run in runs.iter().rev().filter(|run| run.filter.contains_hash(request as u64)) {
            let (sql, run) = ("SELECT key, secret FROM resends WHERE run = ? AND request = ?", run.id);
            let id = |row: &rusqlite::Row| Ok(TaskId { key: row.get(0)?, secret: row.get(1)? });
            if let Some(id) = readers.read(move |db| db.row(sql, (run, request.to_be_bytes()), id)).await? {
                return Ok(Some(id));
            }
        }
        Ok(None)
    }

    async fn save(self: Arc<Self>, id: i64, now: Timestamp, entries: Arc<Entries>, writer: Writer) {
        let prepare = move || {
            let mut sorted: Vec<_> = entries.iter().map(|(request, task)| (*request, *task)).collect();
            sorted.sort_unstable_by_key(|(request, _)| *request);
            let requests: Vec<_> = sorted.iter().map(|(request, _)| *request).collect();
            (Arc::new(Run::new(id, now, &requests)), sorted)
        };
        let Ok((run, sorted)) = tokio::task::spawn_blocking(prepare).await else { return };
        while let Err(error) = write_run(&run, &sorted, &writer).await {
            tracing::error!(%error, "cannot save the index of resent messages; trying again");
            tokio::time::sleep(Duration::from_secs(5)).await;
        }
        let oldest = now.minus(KEEP);
        {
            let mut memory = self.memory.lock();
            let runs = Arc::make_mut(&mut memory.runs);
            runs.retain(|run| run.sealed >= oldest);
            runs.push(run);
            memory.saving = None;
        }
        let expire = writer.write(move |tx| {
            let sql = "DELETE FROM resends WHERE run IN (SELECT run FROM resend_runs WHERE sealed < ?)";
            tx.run(sql, [oldest.0])?;
            tx.run("DELETE FROM resend_runs WHERE sealed < ?", [oldest.0])
        });
        // If this fails, the next run removes them.
        let _ = expire.await;
    }
}

impl Memory {
    fn note(&mut self, id: TaskId, request: Option<Fingerprint>) {
        self.last_key = id.key;
        self.uncovered_tasks += 1;
        self.recent.extend(request.map(|request| (request, id)));
    }
}

async fn write_run(run: &Run, sorted: &[(Fingerprint, TaskId)], writer: &Writer) -> Result<()> {
    let (id, sealed) = (run.id, run.sealed.0);
    for slice in sorted.chunks(SLICE).map(<[_]>::to_vec) {
        let insert = move |tx: &mut super::writer::Tx| {
            let mut insert = tx.prepare_cached("INSERT OR IGNORE INTO resends VALUES (?, ?, ?, ?)")?;
            for (request, task) in slice {
                insert.execute((id, request.to_be_bytes(), task.key, task.secret))?;
            }
            Ok(())
        };
        writer.write(insert).await?;
    }
    writer.write(move |tx| tx.run("INSERT OR IGNORE INTO resend_runs VALUES (?, ?)", (id, sealed))).await.map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::{Sqlite, Tasks};

    #[tokio::test]
    async fn a_request_is_found_in_memory_in_a_saved_run_and_after_a_restart() {
        let folder = tempfile::tempdir().unwrap();
        let mut store = Sqlite::open_for_host(folder.path(), None).unwrap();
        store.resends = Arc::new(Resends { run_size: 1500, ..Resends::default() });
        let request = |n: u128| n.wrapping_mul(0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835);
        let ids: Vec<_> = (0..1600).map(|n| store.new_task(Some(request(n)))).collect();
        assert_eq!(store.find_request(request(7)).await.unwrap(), Some(ids[7]));
        while store.resends.memory.lock().saving.is_some() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        assert_eq!(store.resends.memory.lock().recent.len(), 100);
        assert_eq!(store.find_request(request(1599)).await.unwrap(), Some(ids[1599]));

        drop(store);
        let store = Sqlite::open_for_host(folder.path(), None).unwrap();
        for n in 0..1500 {
            assert_eq!(store.find_request(request(n)).await.unwrap(), Some(ids[n as usize]));
        }
        assert_eq!(store.find_request(request(5000)).await.unwrap(), None);
        assert!(store.new_task(None).key > ids[1499].key);
    }
}
