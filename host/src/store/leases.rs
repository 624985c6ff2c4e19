//! Which host runs which turn.
//!
//! A host's row in `hosts` is its lease on all of its turns and deliveries. When the row goes, any host may claim
//! them. A claim starts a new attempt, and that is the fence: the store refuses every write of an older one.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::mpsc;

use super::db::{Address, Db, Postgres, PostgresAddress};
use super::tasks::{BATCH, owned};
use super::{Attempt, Error, Result, Store};
use crate::ids::{Owner, TaskId};

const RENEW_EVERY: Duration = Duration::from_secs(1);
/// By the database's clock, so that the hosts' own need not agree.
const RENEW: &str =
    "INSERT INTO hosts (id, lane, expires) VALUES (?, ?, extract(epoch FROM clock_timestamp()) * 1000 + 8000)
                     ON CONFLICT (id) DO UPDATE SET expires = excluded.expires";
const REAP: &str = "DELETE FROM hosts WHERE expires < extract(epoch FROM clock_timestamp()) * 1000 RETURNING id";
/// Hosts in different lanes never make the same task id. Past this many hosts a clash is retried.
pub const LANES: i64 = 256;
/// A payload holds 8,000 bytes.
const KEYS_PER_NOTICE: usize = 300;

/// What another host did.
pub enum Notice {
    /// The key of a task that has new events, a new host, or is to be canceled.
    Task(i64),
    /// Notices may have been missed.
    Anything,
}

pub struct Lease {
    pub host: i64,
    pub lane: i64,
    shared: Arc<Shared>,
    notices: Mutex<Option<mpsc::UnboundedReceiver<Notice>>>,
}

#[derive(Default)]
struct Shared {
    hosts: AtomicUsize,
    given_up: AtomicBool,
}

pub fn connection_name(host: i64) -> String {
    format!("agentyard {host}")
}

impl Lease {
    /// `host` is 0 for a command, which takes none.
    pub fn take(db: &dyn Db, address: &Address, host: i64) -> Result<Self> {
        let mut this = Self { host, lane: 0, shared: Arc::default(), notices: Mutex::default() };
        match address {
            _ if host == 0 => {}
            // The folder's lock proves that no other host is left.
            Address::Sqlite(_) => {
                db.run("DELETE FROM hosts", &[])?;
                db.run("INSERT INTO hosts (id, lane, expires) VALUES (?, 0, ?)", &[&host, &i64::MAX])?;
            }
            Address::Postgres(address) => {
                let taken = db.rows("SELECT lane FROM hosts", &[], |row| row.get::<i64>(0))?;
                this.lane = (0..LANES).find(|lane| !taken.contains(lane)).unwrap_or(host % LANES);
                db.run(RENEW, &[&host, &this.lane])?;
                let (sender, notices) = mpsc::unbounded_channel();
                this.notices = Some(notices).into();
                let keeper = Keeper { host, lane: this.lane, shared: this.shared.clone(), notices: sender };
                let address = (**address).clone();
                let thread = std::thread::Builder::new().name("store-lease".into());
                thread.spawn(move || keeper.run(&address)).map_err(Error::failed)?;
            }
        }
        Ok(this)
    }
}

/// Renews the lease and listens, on a connection that waits for nothing else.
struct Keeper {
    host: i64,
    lane: i64,
    shared: Arc<Shared>,
    notices: mpsc::UnboundedSender<Notice>,
}

impl Keeper {
    fn run(&self, address: &PostgresAddress) {
        let mut is_reported = false;
        while let Err(error) =
            Postgres::connect(address.clone()).inspect(|_| is_reported = false).and_then(|db| self.keep(&db))
        {
            if !std::mem::replace(&mut is_reported, true) {
                tracing::warn!(%error, "cannot renew this host's lease; trying until it works");
            }
            std::thread::sleep(RENEW_EVERY / 2);
        }
    }

    fn keep(&self, connection: &Postgres) -> Result<()> {
        let db: &dyn Db = connection;
        db.script("LISTEN agentyard")?;
        let _ = self.notices.send(Notice::Anything);
        // After an outage every lease has lapsed, so the others get a moment to renew theirs.
        let reap_from = Instant::now() + 2 * RENEW_EVERY;
        while !self.shared.given_up.load(Relaxed) && !self.notices.is_closed() {
            db.run(RENEW, &[&self.host, &self.lane])?;
            if Instant::now() > reap_from {
                for lapsed in db.rows(REAP, &[], |row| row.get(0))? {
                    // A host that is only paused may be holding locks.
                    let sql = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity
                               WHERE application_name = ? AND usename = current_user";
                    db.run(sql, &[&connection_name(lapsed)])?;
                }
            }
            self.shared.hosts.store(count_hosts(db)?, Relaxed);
            let next = Instant::now() + RENEW_EVERY;
            while let Some(left) = next.checked_duration_since(Instant::now())
                && let Some(payload) = connection.notification(left)?
            {
                let mut numbers = payload.split(' ').filter_map(|number| number.parse().ok());
                if numbers.next() != Some(self.host) {
                    numbers.for_each(|key| _ = self.notices.send(Notice::Task(key)));
                }
            }
        }
        Ok(())
    }
}

fn count_hosts(db: &dyn Db) -> Result<usize> {
    Ok(db.row("SELECT count(*) FROM hosts", &[], |row| row.get(0))?.unwrap_or(0))
}

/// Tells the other hosts, when the transaction commits.
pub fn notify(db: &dyn Db, host: i64, keys: BTreeSet<i64>) -> Result<()> {
    if db.is_shared() {
        for keys in Vec::from_iter(keys).chunks(KEYS_PER_NOTICE) {
            let numbers: Vec<_> = [&host].into_iter().chain(keys).map(i64::to_string).collect();
            db.run("SELECT pg_notify('agentyard', ?)", &[&numbers.join(" ")])?;
        }
    }
    Ok(())
}

/// Selects what no living host holds. `?1` is this host, which is alive whatever its row says.
pub const UNHELD: &str = "host != ?1 AND host NOT IN (SELECT id FROM hosts)";

impl Store {
    /// For the one who asks first, and only if there can be other hosts.
    pub fn notices(&self) -> Option<mpsc::UnboundedReceiver<Notice>> {
        self.lease.notices.lock().take()
    }

    /// How many hosts are serving, this one included.
    pub fn hosts(&self) -> usize {
        self.lease.shared.hosts.load(Relaxed).max(1)
    }

    /// Takes over up to `limit` turns that were cut off, each as a new attempt.
    pub async fn claim_turns(&self, limit: u32) -> Result<Vec<(Owner, TaskId, Attempt)>> {
        let (host, running) = (self.lease.host, "INDEXED BY tasks_running WHERE state IN (1, 2)");
        let any = format!("SELECT 1 FROM tasks {running} AND {UNHELD} LIMIT 1");
        if !self.readers.query(move |db| db.exists(&any, &[&host])).await? {
            return Ok(Vec::new());
        }
        let claim = self.writer.write(move |tx| {
            let filter = format!("{running} AND {UNHELD} LIMIT ?2 /*pg FOR UPDATE SKIP LOCKED pg*/");
            // A turn that was handed over, or was still queued, cannot be why its host is gone.
            let sql = "UPDATE tasks SET host = ?, attempt = attempt + 1,
                cut_offs = cut_offs + CASE WHEN host != 0 AND state = 2 THEN 1 ELSE 0 END
                WHERE key = ? RETURNING turn, attempt";
            let mut claimed = Vec::new();
            for (owner, id) in owned(&**tx, &filter, &[&host, &limit])? {
                let attempt =
                    tx.row(sql, &[&host, &id.key], |row| Ok(Attempt { turn: row.get(0)?, number: row.get(1)? }))?;
                tx.tally.changed.insert(id.key);
                claimed.extend(attempt.map(|attempt| (owner, id, attempt)));
            }
            Ok(claimed)
        });
        claim.await
    }

    /// The turns under this host's lease, whether or not it is running them.
    pub async fn held_turns(&self) -> Result<Vec<(Owner, TaskId)>> {
        let (filter, host) = ("INDEXED BY tasks_running WHERE state IN (1, 2) AND host = ?", self.lease.host);
        self.readers.query(move |db| owned(db, filter, &[&host])).await
    }

    /// Lets any host claim a turn that this one has stopped running.
    pub async fn release_turn(&self, id: TaskId, attempt: Attempt) -> Result<()> {
        let sql = "UPDATE tasks SET host = 0, cut_offs = cut_offs + 1 WHERE key = ? AND host = ? AND turn = ? AND attempt = ?";
        let release = move |tx: &mut super::db::Tx| tx.run(sql, &[&id.key, &tx.host, &attempt.turn, &attempt.number]);
        self.writer.write(release).await.map(drop)
    }

    /// Asks whichever host has the task's turn, or next claims it, to cancel the task.
    pub async fn request_cancel(&self, owner: &Owner, id: TaskId) -> Result<()> {
        let owner = owner.clone();
        let request = self.writer.write(move |tx| {
            let sql =
                "UPDATE tasks SET cancel = 1 WHERE key = ? AND secret = ? AND owner = ? AND state IN (1, 2, 6, 8)";
            let owner = tx.owner_id(&owner)?;
            tx.tally.changed.insert(id.key);
            tx.run(sql, &[&id.key, &id.secret, &owner])
        });
        request.await.map(drop)
    }

    /// Some of the tasks that are to be canceled, and that this host can cancel.
    pub async fn to_cancel(&self) -> Result<Vec<(Owner, TaskId)>> {
        let filter = "INDEXED BY tasks_to_cancel WHERE cancel = 1 AND (state > 2 OR host = ?) LIMIT ?";
        let host = self.lease.host;
        self.readers.query(move |db| owned(db, filter, &[&host, &BATCH])).await
    }

    /// Lets others take this host's turns at once.
    pub async fn give_up_lease(&self) -> Result<()> {
        self.lease.shared.given_up.store(true, Relaxed);
        self.writer.flush().await;
        let hand_over = self.writer.write_alone(true, |tx| {
            tx.run(
                "UPDATE tasks INDEXED BY tasks_running SET host = 0 WHERE state IN (1, 2) AND host = ?",
                &[&tx.host],
            )?;
            tx.run("DELETE FROM hosts WHERE id = ?", &[&tx.host])
        });
        hand_over.await.map(drop)
    }

    /// Whether any host but this one has a lease that has not lapsed.
    pub(super) async fn has_other_hosts(&self) -> Result<bool> {
        let sql =
            "SELECT 1 FROM hosts WHERE id != ? /*pg AND expires > extract(epoch FROM clock_timestamp()) * 1000 pg*/";
        let host = self.lease.host;
        self.readers.query(move |db| db.exists(sql, &[&host])).await
    }
}
