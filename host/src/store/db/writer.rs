//! The writing threads. Writes that arrive during an fsync share the next transaction and its fsync.
//! Tenants take turns, so that one's large writes do not all come before another's.

use std::ops::Deref;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use tokio::runtime::Handle;
use tokio::sync::oneshot;

use super::lanes::{self, Lane};
use super::{Address, Db};
use crate::ids::Tenant;
use crate::store::tally::Tally;
use crate::store::{Error, Result};
use crate::telemetry::METRICS;

/// SQLite has one writer at a time. PostgreSQL's wait for the network, so several overlap.
const SHARED_WRITERS: usize = 4;
/// These bound how long a write waits for the others of its group. Large ones take their time at the commit.
const MAX_GROUP_TIME: Duration = Duration::from_millis(5);
const MAX_GROUP_SIZE: usize = 1 << 20;
/// A commit costs about as much as ten writes. After a large group, others are likely on their way, so the
/// writer waits this long for each write that the group had. A lone writer never waits.
const GATHER_PER_WRITE: Duration = Duration::from_micros(15);
const MAX_GATHER: Duration = Duration::from_micros(300);
const CHECKPOINT_EVERY: Duration = Duration::from_millis(100);
const TRIES: u32 = 4;

type Queue = lanes::Queue<Box<dyn Job>>;

/// Writes through one lane: the host's own, unless [`Writer::of`] chose a tenant's.
#[derive(Clone)]
pub struct Writer(Lane<Box<dyn Job>>);

impl Writer {
    /// `host` is 0 for a command.
    pub fn start(address: &Address, host: i64) -> Result<Self> {
        let ((lane, queue), (wrote, writes)) = (Lane::open(1), mpsc::sync_channel(1));
        let spawn = |name: &str, work: Box<dyn FnOnce() + Send>| {
            thread::Builder::new().name(name.into()).spawn(work).map_err(Error::failed)
        };
        for _ in 0..if address.is_shared() && host != 0 { SHARED_WRITERS } else { 1 } {
            let tx = Tx { db: address.connect()?, host, tally: Tally::default(), size: 0, held_over: None };
            if !address.is_shared() {
                // In KiB. Each busy caller has an index page of its own.
                tx.script("PRAGMA cache_size = -32768")?;
            }
            let (queue, wrote, runtime) = (queue.clone(), wrote.clone(), Handle::current());
            spawn("store-writer", Box::new(move || tx.serve(&queue, &wrote, &runtime)))?;
        }
        if !address.is_shared() {
            let db = address.connect()?;
            spawn("store-checkpoint", Box::new(move || checkpoint(&*db, &writes)))?;
        }
        Ok(Self(lane))
    }

    pub fn of(&self, tenant: &Tenant) -> Self {
        Self(self.0.of(Some(tenant)))
    }

    /// Waits for what is queued in every lane, which a write in another lane would overtake.
    pub async fn flush(&self) {
        let lanes = self.0.busy().into_iter().chain([self.0.clone()]);
        join_all(lanes.map(|lane| Self(lane).write(|_| Ok(())))).await;
    }

    /// Runs `work` in a transaction, even if the returned future is dropped, and again if that is undone by a
    /// deadlock or a lost connection. `work` must refuse with [`Error::Stale`] before it writes anything; any other
    /// error undoes its whole group.
    pub fn write<T, F>(&self, work: F) -> impl Future<Output = Result<T>> + use<T, F>
    where
        T: Send + 'static,
        F: Fn(&mut Tx) -> Result<T> + Send + 'static,
    {
        self.write_alone(false, work)
    }

    /// Among several writers, `alone` gives it a transaction of its own. That is for work that locks a row which others
    /// often want, since groups would take such rows in any order and deadlock.
    pub fn write_alone<T, F>(&self, alone: bool, work: F) -> impl Future<Output = Result<T>> + use<T, F>
    where
        T: Send + 'static,
        F: Fn(&mut Tx) -> Result<T> + Send + 'static,
    {
        let (reply, result) = oneshot::channel();
        self.0.send(Box::new(Write { work, alone, result: None, reply }));
        async { result.await.unwrap_or_else(|_| Err(Error::failed("the store's writer has stopped"))) }
    }
}

fn checkpoint(db: &dyn Db, writes: &mpsc::Receiver<()>) {
    while writes.recv().is_ok() {
        thread::sleep(CHECKPOINT_EVERY);
        if let Err(error) = db.exists("PRAGMA wal_checkpoint(PASSIVE)", &[]) {
            tracing::warn!(%error, "a checkpoint failed");
        }
    }
}

trait Job: Send {
    fn is_alone(&self) -> bool;
    fn run(&mut self, tx: &mut Tx) -> Result<()>;
    fn finish(self: Box<Self>, committed: Result<()>);
}

struct Write<F, T> {
    work: F,
    alone: bool,
    result: Option<Result<T>>,
    reply: oneshot::Sender<Result<T>>,
}

impl<T: Send, F: Fn(&mut Tx) -> Result<T> + Send> Job for Write<F, T> {
    fn is_alone(&self) -> bool {
        self.alone
    }
    fn run(&mut self, tx: &mut Tx) -> Result<()> {
        let panicked = |_| Err(Error::failed("a write panicked"));
        match catch_unwind(AssertUnwindSafe(|| (self.work)(tx))).unwrap_or_else(panicked) {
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

/// A writer's connection, inside a transaction.
pub struct Tx {
    db: Box<dyn Db>,
    pub host: i64,
    pub tally: Tally,
    /// About how many bytes the group has added.
    pub size: usize,
    /// It could not join the last group, and starts the next.
    held_over: Option<Box<dyn Job>>,
}

impl Deref for Tx {
    type Target = dyn Db;

    fn deref(&self) -> &Self::Target {
        &*self.db
    }
}

impl Tx {
    pub fn owner_id(&mut self, owner: &crate::ids::Owner) -> Result<i64> {
        self.tally.owner_id(&*self.db, owner)
    }

    pub fn write_tally(&mut self) -> Result<()> {
        self.tally.write(&*self.db, self.host)
    }

    fn serve(mut self, queue: &Queue, wrote: &mpsc::SyncSender<()>, runtime: &Handle) {
        while let Some(first) = self.held_over.take().or_else(|| queue.lock().recv().ok().map(|(job, _)| job)) {
            let (mut group, started) = (vec![first], Instant::now());
            let committed = self.commit(&mut group, queue);
            let size = group.len() as u32;
            METRICS.commit(committed.is_ok(), size, started.elapsed());
            // Waking each writer from this thread would cost a system call apiece.
            runtime.spawn(async move { group.into_iter().for_each(|job| job.finish(committed.clone())) });
            let _ = wrote.try_send(());
            if size > 2 {
                thread::sleep((GATHER_PER_WRITE * size).min(MAX_GATHER));
            }
        }
    }

    fn commit(&mut self, group: &mut Vec<Box<dyn Job>>, queue: &Queue) -> Result<()> {
        let mut tries = 1;
        while let Err(error) = self.fill(group, queue) {
            if !self.undo() || tries == TRIES {
                return Err(error);
            }
            tries += 1;
        }
        // A commit that fails may yet have happened, so it is never tried again.
        self.db.commit().inspect_err(|_| _ = self.undo())
    }

    fn fill(&mut self, group: &mut Vec<Box<dyn Job>>, queue: &Queue) -> Result<()> {
        self.db.begin(true)?;
        self.tally.begin(&*self.db)?;
        self.size = 0;
        let (started, mut done) = (Instant::now(), 0);
        while let Some(job) = group.get_mut(done) {
            job.run(self)?;
            done += 1;
            let may_share = |job: &mut Box<dyn Job>| !(job.is_alone() && self.db.is_shared());
            let has_room = self.size < MAX_GROUP_SIZE && started.elapsed() < MAX_GROUP_TIME;
            if done == group.len() && has_room && may_share(&mut group[0]) {
                self.held_over =
                    self.held_over.take().or_else(|| queue.try_lock()?.try_recv().ok().map(|(job, _)| job));
                group.extend(self.held_over.take_if(may_share));
            }
        }
        self.write_tally()
    }

    fn undo(&mut self) -> bool {
        self.tally = Tally::default();
        self.db.recover()
    }
}
