//! The store on SQLite: one writer that groups commits, and a few readers.

mod audit;
mod components;
mod connection;
mod data_dir;
mod listing;
mod log;
mod pushes;
mod readers;
mod resends;
mod secrets;
mod state;
mod task_writes;
mod tasks;
mod writer;

use std::path::Path;
use std::sync::Arc;

use rusqlite::{Connection, OptionalExtension, Params, Row};

use self::data_dir::DataDir;
use self::readers::Readers;
use self::resends::Resends;
use self::writer::Writer;
use super::{Audit, AuditRecord, Error, Result, SecretKey, Secrets, Store, Vault};

pub struct Sqlite {
    dir: DataDir,
    vault: Vault,
    writer: Writer,
    readers: Readers,
    resends: Arc<Resends>,
}

impl Sqlite {
    /// Opens the store for the one host that may run tasks in it. With no `key`, it uses the folder's key file.
    pub fn open_for_host(folder: &Path, key: Option<SecretKey>) -> Result<Self> {
        let mut this = Self::connect(DataDir::lock(folder)?, key)?;
        this.resends = Arc::new(Resends::recover(&connection::open(&this.dir.database())?)?);
        Ok(this)
    }

    /// Opens the store for a command, beside any running host.
    pub fn open(folder: &Path, key: Option<SecretKey>) -> Result<Self> {
        Self::connect(DataDir::open(folder)?, key)
    }

    fn connect(dir: DataDir, key: Option<SecretKey>) -> Result<Self> {
        let mut db = connection::open(&dir.database())?;
        let setup = db.transaction_with_behavior(rusqlite::TransactionBehavior::Immediate)?;
        connection::migrate(&setup)?;
        let known = setup.row("SELECT value FROM meta WHERE key = 'secret key'", [], |row| row.get::<_, String>(0))?;
        let vault = dir.unlock(key, known.as_deref())?;
        setup.run("INSERT OR IGNORE INTO meta VALUES ('secret key', ?)", [vault.fingerprint()])?;
        setup.commit()?;
        let (writer, readers) = (Writer::start(db, &dir.database())?, Readers::start(&dir.database())?);
        Ok(Self { dir, vault, writer, readers, resends: Arc::default() })
    }

    /// Encrypts everything under a new key: the one given, or else a new one that is kept in the key file.
    pub async fn change_key(self, new: Option<SecretKey>) -> Result<()> {
        let key = new.clone().map_or_else(|| self.dir.stage_key(), Ok)?;
        self.reseal(Vault::new(&key)).await?;
        self.audit(AuditRecord::new("secret-key-changed", &Default::default(), Vault::new(&key).fingerprint().into()))
            .await?;
        self.dir.retire_key(new.is_none())?;
        // The old ciphertexts are still in the write-ahead log.
        Ok(connection::open(&self.dir.database())?.pragma_update(None, "wal_checkpoint", "TRUNCATE")?)
    }
}

impl Store for Sqlite {
    fn folder(&self) -> Option<&Path> {
        Some(self.dir.path())
    }
}

impl From<rusqlite::Error> for Error {
    fn from(cause: rusqlite::Error) -> Self {
        Self::failed(format!("SQLite: {cause}"))
    }
}

/// Statements, each prepared once per connection.
trait Sql {
    fn run(&self, sql: &str, params: impl Params) -> Result<usize>;
    fn row<T>(
        &self,
        sql: &str,
        params: impl Params,
        map: impl FnOnce(&Row) -> rusqlite::Result<T>,
    ) -> Result<Option<T>>;
    fn rows<T>(&self, sql: &str, params: impl Params, map: impl FnMut(&Row) -> Result<T>) -> Result<Vec<T>>;
}

impl Sql for Connection {
    fn run(&self, sql: &str, params: impl Params) -> Result<usize> {
        Ok(self.prepare_cached(sql)?.execute(params)?)
    }

    fn row<T>(
        &self,
        sql: &str,
        params: impl Params,
        map: impl FnOnce(&Row) -> rusqlite::Result<T>,
    ) -> Result<Option<T>> {
        Ok(self.prepare_cached(sql)?.query_row(params, map).optional()?)
    }

    fn rows<T>(&self, sql: &str, params: impl Params, map: impl FnMut(&Row) -> Result<T>) -> Result<Vec<T>> {
        self.prepare_cached(sql)?.query_and_then(params, map)?.collect()
    }
}
