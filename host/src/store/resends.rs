//! Finds a task by the fingerprint of its first message.
//!
//! Fingerprints are random, so an index on them would dirty a random page for every task. Instead the recent
//! ones stay in memory, and can be read back from the tasks after a crash. When enough have gathered they are
//! written in key order as one run, which leaves only their bits in a Bloom filter: about two bytes a message.
//!
//! Hosts that share a database cannot do that. There each fingerprint is written with its task, all in run 0.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use fastbloom::AtomicBloomFilter;
use parking_lot::Mutex;

use super::db::{Db, Readers, Row, Tx, Writer};
use super::leases::LANES;
use super::tasks::read_id;
use super::{Fingerprint, Result, Store};
use crate::a2a::Timestamp;
use crate::ids::{TaskId, Tenant};

/// In tasks, with or without a fingerprint, as start-up reads all that no run covers.
const RUN: usize = 100_000;
/// Each new message asks every filter, and each that it passes has all of its runs looked up.
const RUNS_PER_FILTER: usize = 32;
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
    shelves: Arc<Vec<Shelf>>,
}

#[derive(Clone, Copy)]
struct Run {
    id: i64,
    sealed: Timestamp,
}

/// Runs that share a filter. That is rebuilt from the rows and not stored, as the library promises no stable layout.
#[derive(Clone)]
struct Shelf {
    runs: Vec<Run>,
    filter: Arc<AtomicBloomFilter>,
    /// In entries.
    room: usize,
}

fn shelve(shelves: &mut Vec<Shelf>, run: Run, requests: &[Fingerprint], run_size: usize) {
    let size = requests.len().max(run_size);
    let shelf = match shelves.last_mut() {
        Some(last) if last.room >= size => last,
        _ => {
            let room = size.max(run_size * RUNS_PER_FILTER);
            let filter = AtomicBloomFilter::with_num_bits(room * FILTER_BITS_PER_ENTRY).hashes(FILTER_HASHES);
            shelves.push_mut(Shelf { runs: Vec::new(), filter: filter.into(), room })
        }
    };
    for request in requests {
        shelf.filter.insert_hash(*request as u64);
    }
    shelf.runs.push(run);
    shelf.room -= size;
}

const FIRST_REQUEST: &str =
    "CASE WHEN turn = 1 THEN request ELSE (SELECT request FROM turns WHERE task = key AND turn = 1) END";

impl Store {
    /// Makes an id for a new task. `find_request` knows it by `request` from its first commit at the latest.
    pub fn new_task(&self, request: Option<Fingerprint>) -> TaskId {
        if !self.is_shared() {
            return self.resends.new_task(request, &self.writer);
        }
        let mut memory = self.resends.memory.lock();
        let id = TaskId::after(memory.last_key, Timestamp::now().0, (self.lease.lane, LANES));
        memory.last_key = id.key;
        id
    }

    /// The latest id made for this request, for at least 24 hours. Its task may never have been stored.
    pub async fn find_request(&self, tenant: &Tenant, request: Fingerprint) -> Result<Option<TaskId>> {
        let readers = self.readers.of(tenant);
        if self.is_shared() { look_up(0, request, &readers).await } else { self.resends.find(request, &readers).await }
    }
}

async fn look_up(run: i64, request: Fingerprint, readers: &Readers) -> Result<Option<TaskId>> {
    let sql = "SELECT key, secret FROM resends WHERE run = ? AND request = ?";
    readers.query(move |db| db.row(sql, &[&run, &request.to_be_bytes()], read_id)).await
}

fn insert(db: &dyn Db, run: i64, request: Fingerprint, id: TaskId) -> Result<bool> {
    let sql = "INSERT INTO resends (run, request, key, secret) VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING";
    Ok(db.run(sql, &[&run, &request.to_be_bytes(), &id.key, &id.secret])? > 0)
}

/// False if another host has stored a task for this request first.
pub fn claim(tx: &Tx, request: Option<Fingerprint>, id: TaskId) -> Result<bool> {
    request.filter(|_| tx.is_shared()).map_or(Ok(true), |request| insert(&**tx, 0, request, id))
}

/// For a task that is about to be deleted.
pub fn release(tx: &Tx, id: TaskId) -> Result<()> {
    if tx.is_shared() {
        let own = format!("SELECT {FIRST_REQUEST} FROM tasks WHERE key = ?1");
        tx.run(&format!("DELETE FROM resends WHERE run = 0 AND key = ?1 AND request = ({own})"), &[&id.key])?;
    }
    Ok(())
}

pub fn remove_orphans(tx: &Tx) -> Result<()> {
    let sql = "DELETE FROM resends WHERE run > 0 AND NOT EXISTS (SELECT 1 FROM tasks WHERE tasks.key = resends.key)";
    tx.run(sql, &[]).map(drop)
}

/// For a new copy of a store. A folder's host rebuilds its own when it starts.
pub fn rebuild(db: &dyn Db) -> Result<()> {
    db.script(&format!(
        "/*pg INSERT INTO resends (run, request, key, secret) SELECT 0, request, key, secret
         FROM (SELECT {FIRST_REQUEST} AS request, key, secret FROM tasks) AS first
         WHERE request IS NOT NULL ORDER BY key DESC ON CONFLICT DO NOTHING pg*/"
    ))
}

impl Resends {
    pub fn recover(db: &dyn Db) -> Result<Self> {
        let sealed = |row: &Row| Ok((row.get::<i64>(0)?, row.get(1)?));
        let (mut shelves, mut covered) = (Vec::new(), 0);
        for (id, sealed) in db.rows("SELECT run, sealed FROM resend_runs ORDER BY run", &[], sealed)? {
            let requests = db.rows("SELECT request FROM resends WHERE run = ?", &[&id], |row| row.get(0))?;
            shelve(&mut shelves, Run { id, sealed }, &requests, RUN);
            covered = id;
        }
        db.run("DELETE FROM resends WHERE run > ?", &[&covered])?;

        let mut memory = Memory { last_key: covered, shelves: shelves.into(), ..Memory::default() };
        let sql = format!("SELECT key, secret, {FIRST_REQUEST} FROM tasks WHERE key > ? ORDER BY key");
        // A restored backup has no runs.
        let oldest = TaskId::after(0, Timestamp::now().minus(KEEP).0, (0, 1)).key;
        db.rows(&sql, &[&covered.max(oldest)], |row| {
            memory.note(read_id(row)?, row.get(2)?);
            Ok(())
        })?;
        Ok(Self { memory: Mutex::new(memory), ..Self::default() })
    }

    fn new_task(self: &Arc<Self>, request: Option<Fingerprint>, writer: &Writer) -> TaskId {
        let now = Timestamp::now();
        let mut memory = self.memory.lock();
        let id = TaskId::after(memory.last_key, now.0, (0, 1));
        memory.note(id, request);
        if memory.uncovered_tasks >= self.run_size && memory.saving.is_none() {
            let room = Entries::with_capacity(memory.recent.len());
            let entries = Arc::new(std::mem::replace(&mut memory.recent, room));
            (memory.saving, memory.uncovered_tasks) = (Some(entries.clone()), 0);
            tokio::spawn(self.clone().save(id.key, now, entries, writer.clone()));
        }
        id
    }

    async fn find(&self, request: Fingerprint, readers: &Readers) -> Result<Option<TaskId>> {
        let shelves = {
            let memory = self.memory.lock();
            let saving = || memory.saving.as_ref()?.get(&request);
            if let Some(id) = memory.recent.get(&request).or_else(saving) {
                return Ok(Some(*id));
            }
            memory.shelves.clone()
        };
        let likely = shelves.iter().filter(|shelf| shelf.filter.contains_hash(request as u64));
        for run in Vec::from_iter(likely.flat_map(|shelf| &shelf.runs).rev()) {
            if let Some(id) = look_up(run.id, request, readers).await? {
                return Ok(Some(id));
            }
        }
        Ok(None)
    }

    async fn save(self: Arc<Self>, id: i64, now: Timestamp, entries: Arc<Entries>, writer: Writer) {
        let (run, oldest, run_size) = (Run { id, sealed: now }, now.minus(KEEP), self.run_size);
        let mut shelves = Vec::clone(&self.memory.lock().shelves);
        let prepare = move || {
            let mut sorted: Vec<_> = entries.iter().map(|(request, task)| (*request, *task)).collect();
            sorted.sort_unstable_by_key(|(request, _)| *request);
            let requests: Vec<_> = sorted.iter().map(|(request, _)| *request).collect();
            shelves.retain_mut(|shelf| {
                shelf.runs.retain(|run| run.sealed >= oldest);
                !shelf.runs.is_empty()
            });
            shelve(&mut shelves, run, &requests, run_size);
            (shelves, sorted)
        };
        let Ok((shelves, sorted)) = tokio::task::spawn_blocking(prepare).await else { return };
        while let Err(error) = write_run(&run, &sorted, &writer).await {
            tracing::error!(%error, "cannot save the index of resent messages; trying again");
            tokio::time::sleep(Duration::from_secs(5)).await;
        }
        {
            let mut memory = self.memory.lock();
            (memory.shelves, memory.saving) = (shelves.into(), None);
        }
        let expire = writer.write(move |tx| {
            let sql = "DELETE FROM resends WHERE run IN (SELECT run FROM resend_runs WHERE sealed < ?)";
            tx.run(sql, &[&oldest])?;
            tx.run("DELETE FROM resend_runs WHERE sealed < ?", &[&oldest])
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
        let write = move |tx: &mut Tx| {
            slice.iter().try_for_each(|(request, task)| insert(&**tx, id, *request, *task).map(drop))
        };
        writer.write(write).await?;
    }
    let sql = "INSERT INTO resend_runs (run, sealed) VALUES (?, ?) ON CONFLICT DO NOTHING";
    writer.write(move |tx| tx.run(sql, &[&id, &sealed])).await.map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::{Location, Purpose};

    #[tokio::test]
    async fn a_request_is_found_in_any_run_of_any_filter() {
        let folder = tempfile::tempdir().unwrap();
        let mut store = Store::open(Location::Folder(folder.path().into()), Purpose::Host, None).await.unwrap();
        store.resends = Arc::new(Resends { run_size: 1, ..Resends::default() });
        let mut ids = Vec::new();
        for request in 0..=2 * RUNS_PER_FILTER as u128 {
            ids.push((request, store.new_task(Some(request))));
            while store.resends.memory.lock().saving.is_some() {
                tokio::time::sleep(Duration::from_millis(1)).await;
            }
        }
        assert_eq!(store.resends.memory.lock().shelves.len(), 3);
        for (request, id) in ids {
            assert_eq!(store.find_request(&Tenant::OPERATOR, request).await.unwrap(), Some(id));
        }
    }

    #[tokio::test]
    async fn a_request_is_found_in_memory_in_a_saved_run_and_after_a_restart() {
        let folder = tempfile::tempdir().unwrap();
        let mut store = Store::open(Location::Folder(folder.path().into()), Purpose::Host, None).await.unwrap();
        store.resends = Arc::new(Resends { run_size: 1500, ..Resends::default() });
        let request = |n: u128| n.wrapping_mul(0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835);
        let ids: Vec<_> = (0..1600).map(|n| store.new_task(Some(request(n)))).collect();
        assert_eq!(store.find_request(&Tenant::OPERATOR, request(7)).await.unwrap(), Some(ids[7]));
        while store.resends.memory.lock().saving.is_some() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        assert_eq!(store.resends.memory.lock().recent.len(), 100);
        assert_eq!(store.find_request(&Tenant::OPERATOR, request(1599)).await.unwrap(), Some(ids[1599]));

        drop(store);
        let store = Store::open(Location::Folder(folder.path().into()), Purpose::Host, None).await.unwrap();
        for n in 0..1500 {
            assert_eq!(store.find_request(&Tenant::OPERATOR, request(n)).await.unwrap(), Some(ids[n as usize]));
        }
        assert_eq!(store.find_request(&Tenant::OPERATOR, request(5000)).await.unwrap(), None);
        assert!(store.new_task(None).key > ids[1499].key);
    }
}
