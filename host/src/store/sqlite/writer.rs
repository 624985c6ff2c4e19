//! The one writing thread. Writes that arrive during an fsync share the next transaction and its fsync.

use std::collections::HashMap;
use std::ops::Deref;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use rusqlite::Connection;
use tokio::runtime::Handle;
use tokio::sync::oneshot;

use super::{Sql, connection};
use crate::a2a::State;
use crate::ids::Owner;
use crate::store::{Error, Result};

/// Bounds how long the first write of a group waits for the others.
const MAX_GROUP_TIME: Duration = Duration::from_millis(5);
/// A commit costs about as much as ten writes. After a large group, others are likely on their way, so the
/// writer waits this long for each write that the group had. A lone writer never waits.
const GATHER_PER_WRITE: Duration = Duration::from_micros(15);
const MAX_GATHER: Duration = Duration::from_micros(300);
const CHECKPOINT_EVERY: Duration = Duration::from_millis(100);
const MAX_CACHED_OWNERS: usize = 100_000;

#[derive(Clone)]
pub struct Writer(mpsc::Sender<Box<dyn Job>>);

impl Writer {
    pub fn start(db: Connection, path: &Path) -> Result<Self> {
        // The checkpoint thread does most of the copying, so the writer's own checkpoints are short. They stay
        // on because only one that runs between two writes lets the log start over.
        db.execute_batch("PRAGMA wal_autocheckpoint = 4096;")?;
        let checkpointer = connection::open(path)?;
        let (jobs, queue) = mpsc::channel();
        let (wrote, writes) = mpsc::sync_channel(1);
        let spawn = |name: &str, work: Box<dyn FnOnce() + Send>| {
            thread::Builder::new().name(name.into()).spawn(work).map_err(Error::failed)
        };
        let runtime = Handle::current();
        let tx = Tx { db, owners: HashMap::new(), counts: HashMap::new() };
        spawn("store-writer", Box::new(move || tx.serve(&queue, &wrote, &runtime)))?;
        spawn("store-checkpoint", Box::new(move || checkpoint(&checkpointer, &writes)))?;
        Ok(Self(jobs))
    }

    /// Runs `work` in a transaction, even if the returned future is dropped. `work` must refuse with
    /// [`Error::Stale`] before it writes anything; any other error undoes its whole group.
    pub fn write<T, F>(&self, work: F) -> impl Future<Output = Result<T>> + use<T, F>
    where
        T: Send + 'static,
        F: FnOnce(&mut Tx) -> Result<T> + Send + 'static,
    {
        let (reply, result) = oneshot::channel();
        // If the thread is gone, the reply's sender is dropped with the job.
        let _ = self.0.send(Box::new(Write { work: Some(work), result: None, reply }));
        async { result.await.unwrap_or_else(|_| Err(Error::failed("the store's writer has stopped"))) }
    }
}

fn checkpoint(db: &Connection, writes: &mpsc::Receiver<()>) {
    while writes.recv().is_ok() {
        thread::sleep(CHECKPOINT_EVERY);
        if let Err(error) = db.pragma_update(None, "wal_checkpoint", "PASSIVE") {
            tracing::warn!(%error, "a checkpoint failed");
        }
    }
}

trait Job: Send {
    fn run(&mut self, tx: &mut Tx) -> Result<()>;
    fn finish(self: Box<Self>, committed: Result<()>);
}

struct Write<F, T> {
    work: Option<F>,
    result: Option<Result<T>>,
    reply: oneshot::Sender<Result<T>>,
}

impl<T: Send, F: FnOnce(&mut Tx) -> Result<T> + Send> Job for Write<F, T> {
    fn run(&mut self, tx: &mut Tx) -> Result<()> {
        let work = self.work.take().expect("a job runs once");
        match catch_unwind(AssertUnwindSafe(|| work(tx))).unwrap_or_else(|_| Err(Error::failed("a write panicked"))) {
            Err(error @ Error::Failed(_)) => return Err(error),
            result => self.result = Some(result),
        }
        Ok(())
    }

    fn finish(self: Box<Self>, committed: Result<()>) {
        let Self { result, reply, .. } = *self;
        let _ = reply.send(committed.and_then(|()| result.expect("every job of a committed group has run")));
    }
}

/// The writer's connection, inside a transaction.
pub struct Tx {
    db: Connection,
    owners: HashMap<Owner, i64>,
    /// Changes to `task_counts`, written once per group.
    counts: HashMap<(i64, State), i64>,
}

impl Deref for Tx {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        &self.db
    }
}

impl Tx {
    fn serve(mut self, queue: &mpsc::Receiver<Box<dyn Job>>, wrote: &mpsc::SyncSender<()>, runtime: &Handle) {
        while let Ok(first) = queue.recv() {
            let mut group = vec![first];
            let committed = self.commit(&mut group, queue);
            if committed.is_err() {
                // SQLite has already rolled back after some errors.
                let _ = self.db.execute_batch("ROLLBACK");
                self.owners.clear();
                self.counts.clear();
            }
            let size = group.len() as u32;
            // Waking each writer from this thread would cost a system call apiece.
            runtime.spawn(async move { group.into_iter().for_each(|job| job.finish(committed.clone())) });
            let _ = wrote.try_send(());
            if size > 2 {
                thread::sleep((GATHER_PER_WRITE * size).min(MAX_GATHER));
            }
        }
    }

    fn commit(&mut self, group: &mut Vec<Box<dyn Job>>, queue: &mpsc::Receiver<Box<dyn Job>>) -> Result<()> {
        self.run("BEGIN IMMEDIATE", [])?;
        let started = Instant::now();
        loop {
            group.last_mut().expect("a group is never empty").run(self)?;
            match (started.elapsed() < MAX_GROUP_TIME).then(|| queue.try_recv()) {
                Some(Ok(next)) => group.push(next),
                _ => break,
            }
        }
        for ((owner, state), change) in self.counts.drain() {
            let sql =
                "INSERT INTO task_counts VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET count = count + excluded.count";
            self.db.run(sql, (owner, state as u8, change))?;
        }
        self.run("COMMIT", []).map(drop)
    }

    pub fn owner_id(&mut self, owner: &Owner) -> Result<i64> {
        if let Some(id) = self.owners.get(owner) {
            return Ok(*id);
        }
        let id = match super::tasks::find_owner(self, owner)? {
            Some(id) => id,
            None => {
                self.run("INSERT INTO owners (tenant, agent, caller) VALUES (?, ?, ?)", super::tasks::names(owner))?;
                self.last_insert_rowid()
            }
        };
        if self.owners.len() == MAX_CACHED_OWNERS {
            self.owners.clear();
        }
        self.owners.insert(owner.clone(), id);
        Ok(id)
    }

    pub fn count(&mut self, owner: i64, state: State, change: i64) {
        *self.counts.entry((owner, state)).or_default() += change;
    }
}
