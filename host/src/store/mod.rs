//! Everything durable, on SQLite or PostgreSQL. Each operation is one whole transaction, and a write is on
//! disk when it returns. Every query that a request can cause names an [`Owner`](crate::ids::Owner) or a [`Scope`].

mod audit;
mod components;
mod data_dir;
mod db;
mod erasure;
mod inspection;
mod leases;
mod listing;
mod log;
mod pushes;
mod records;
mod registry;
mod resends;
mod secrets;
mod state;
mod tally;
mod task_writes;
mod tasks;
mod transfer;
mod usage;
mod vault;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use audit::AuditRecord;
pub use db::PostgresAddress;

pub use inspection::{Inspected, Search, Summary, TurnRecord};
pub use leases::Notice;
pub use records::*;
pub use registry::{Record, Records};

pub use usage::{Meter, UsageQuery};
pub use vault::{SecretKey, Vault};

use self::data_dir::DataDir;
use self::db::{Address, Readers, Writer, schema};
use self::leases::Lease;
use self::resends::Resends;

pub type Result<T, E = Error> = std::result::Result<T, E>;

const KEY_FINGERPRINT: &str = "secret key";
const READERS: usize = 6;
const SURVEYORS: usize = 2;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The task has moved on, or is gone, since the writer last saw it.
    #[error("the task was changed by someone else")]
    Stale,
    #[error("{0}")]
    Failed(Arc<str>),
}

impl Error {
    fn failed(cause: impl std::fmt::Display) -> Self {
        Self::Failed(cause.to_string().into())
    }
}

impl From<serde_json::Error> for Error {
    fn from(cause: serde_json::Error) -> Self {
        Self::failed(format!("a stored record is damaged: {cause}"))
    }
}

impl From<Error> for crate::a2a::Error {
    fn from(error: Error) -> Self {
        match error {
            Error::Stale => Self::task_not_found(),
            Error::Failed(cause) => {
                tracing::error!(error = &*cause, "the store failed");
                crate::a2a::ErrorKind::Unavailable.error("the host's store failed; its log has the details")
            }
        }
    }
}

#[derive(Clone)]
pub enum Location {
    Folder(PathBuf),
    Postgres(Box<PostgresAddress>),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// To run tasks. A folder has one such user at a time.
    Host,
    /// For a command, beside any running host.
    Command,
}

pub struct Store {
    address: Address,
    dir: Option<DataDir>,
    vault: Vault,
    writer: Writer,
    readers: Readers,
    /// For reads across callers, which may scan a whole table. No task waits behind them.
    surveyors: Readers,
    resends: Arc<Resends>,
    lease: Lease,
}

impl Store {
    /// With no `key`, a folder uses its key file.
    pub async fn open(location: Location, purpose: Purpose, key: Option<SecretKey>) -> Result<Self> {
        blocking(move || Self::connect(location, purpose, key)).await
    }

    fn connect(location: Location, purpose: Purpose, key: Option<SecretKey>) -> Result<Self> {
        let host = if purpose == Purpose::Host { rand::random_range(1..i64::MAX) } else { 0 };
        let (address, dir) = match location {
            Location::Folder(folder) => {
                let dir = if purpose == Purpose::Host { DataDir::lock(&folder) } else { DataDir::open(&folder) }?;
                (Address::Sqlite(dir.database()), Some(dir))
            }
            Location::Postgres(mut address) => {
                address.set_name(&leases::connection_name(host));
                (Address::Postgres(address), None)
            }
        };
        let db = address.connect()?;
        db.begin(true)?;
        schema::migrate(&*db)?;
        let known = db.meta(KEY_FINGERPRINT)?;
        let vault = match &dir {
            Some(dir) => dir.unlock(key, known.as_deref())?,
            None => unlock_shared(key, known.as_deref())?,
        };
        if known.is_none() {
            db.set_meta(KEY_FINGERPRINT, vault.fingerprint())?;
        }
        let lease = Lease::take(&*db, &address, host)?;
        let resends = match dir {
            Some(_) if purpose == Purpose::Host => Resends::recover(&*db)?,
            _ => Resends::default(),
        };
        db.commit()?;
        let (readers, surveyors) = match purpose {
            Purpose::Host => (Readers::start(&address, READERS)?, Readers::start(&address, SURVEYORS)?),
            Purpose::Command => Readers::start(&address, 1).map(|only| (only.clone(), only))?,
        };
        let writer = Writer::start(&address, host)?;
        Ok(Self { address, dir, vault, writer, readers, surveyors, resends: resends.into(), lease })
    }

    /// The folder whose free space bounds what can be stored, if it is on this machine.
    pub fn folder(&self) -> Option<&Path> {
        self.dir.as_ref().map(DataDir::path)
    }

    /// Whether other hosts may be using it too.
    pub fn is_shared(&self) -> bool {
        self.address.is_shared()
    }

    /// Proves that a write can be committed.
    pub async fn probe(&self) -> Result<()> {
        self.writer.write(|tx| tx.set_meta("probe", &crate::ids::unique_id())).await
    }

    /// Clears SQLite's write-ahead log of what was deleted or replaced.
    async fn scrub(&self) -> Result<()> {
        let address = self.address.clone();
        let clear = move || {
            let db = address.connect()?;
            // Writers wait while this does.
            db.exists("PRAGMA busy_timeout = 100", &[])?;
            for _ in 0..50 {
                if db.row("PRAGMA wal_checkpoint(TRUNCATE)", &[], |row| row.get(0))? == Some(false) {
                    return Ok(true);
                }
                std::thread::sleep(std::time::Duration::from_millis(70));
            }
            Ok(false)
        };
        if !self.is_shared() && !blocking(clear).await? {
            tracing::warn!(
                "a long read, such as a backup, keeps what was removed in SQLite's log until that is reused"
            );
        }
        Ok(())
    }
}

fn unlock_shared(key: Option<SecretKey>, known: Option<&str>) -> Result<Vault> {
    let needed = "with PostgreSQL, every host and command needs the same key in AGENTYARD_SECRET_KEY";
    let vault = Vault::new(&key.ok_or_else(|| Error::failed(format!("{needed}; `openssl rand -hex 32` makes one")))?);
    match known.filter(|known| *known != vault.fingerprint()) {
        Some(known) => Err(Error::failed(format!("{needed}; this is not the one with fingerprint {known}"))),
        None => Ok(vault),
    }
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(Error::failed)?
}
