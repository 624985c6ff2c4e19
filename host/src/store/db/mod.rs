//! One way to run SQL on SQLite and on PostgreSQL, so that every query is written once.

mod lanes;
mod postgres;
mod readers;
pub mod schema;
mod sqlite;
mod value;
mod writer;

use std::ops::ControlFlow;
use std::path::PathBuf;

pub use self::postgres::{Postgres, PostgresAddress};
pub use readers::Readers;
pub use value::{Param, Params, Row, Value};
pub use writer::{Tx, Writer};

use super::Result;

#[derive(Clone)]
pub enum Address {
    Sqlite(PathBuf),
    Postgres(Box<PostgresAddress>),
}

impl Address {
    /// Blocks, so it must not run on an async thread.
    pub fn connect(&self) -> Result<Box<dyn Db>> {
        Ok(match self {
            Self::Sqlite(path) => Box::new(sqlite::open(path)?),
            Self::Postgres(address) => Box::new(Postgres::connect((**address).clone())?),
        })
    }

    /// Whether several hosts may use it.
    pub fn is_shared(&self) -> bool {
        matches!(self, Self::Postgres(_))
    }
}

pub type Visit<'a> = &'a mut dyn FnMut(&Row) -> Result<ControlFlow<()>>;

/// A connection. Statements are in SQLite's dialect, and each is prepared once.
pub trait Db: Send {
    /// Returns how many rows changed.
    fn run(&self, sql: &str, params: Params) -> Result<usize>;

    fn each(&self, sql: &str, params: Params, visit: Visit) -> Result<()>;

    fn script(&self, sql: &str) -> Result<()>;

    /// A reading transaction sees one snapshot.
    fn begin(&self, writes: bool) -> Result<()>;

    /// Undoes a failed transaction. True if the failure was one that passes, so that it is worth another try.
    fn recover(&self) -> bool;

    fn is_shared(&self) -> bool;
}

impl dyn Db + '_ {
    pub fn commit(&self) -> Result<()> {
        self.run("COMMIT", &[]).map(drop)
    }

    /// Keeps them all out until this transaction ends.
    pub fn wait_for_other_writers(&self) -> Result<()> {
        self.script("/*pg SELECT pg_advisory_xact_lock(hashtext('agentyard writers')) pg*/")
    }

    pub fn row<T>(&self, sql: &str, params: Params, mut map: impl FnMut(&Row) -> Result<T>) -> Result<Option<T>> {
        let mut first = None;
        self.each(sql, params, &mut |row| {
            first = Some(map(row)?);
            Ok(ControlFlow::Break(()))
        })?;
        Ok(first)
    }

    pub fn rows<T>(&self, sql: &str, params: Params, mut map: impl FnMut(&Row) -> Result<T>) -> Result<Vec<T>> {
        let mut all = Vec::new();
        self.each(sql, params, &mut |row| {
            all.push(map(row)?);
            Ok(ControlFlow::Continue(()))
        })?;
        Ok(all)
    }

    pub fn exists(&self, sql: &str, params: Params) -> Result<bool> {
        Ok(self.row(sql, params, |_| Ok(()))?.is_some())
    }

    pub fn meta(&self, key: &str) -> Result<Option<String>> {
        self.row("SELECT value FROM meta WHERE key = ?", &[&key], |row| row.get(0))
    }

    pub fn set_meta(&self, key: &str, value: &str) -> Result<()> {
        let sql = "INSERT INTO meta VALUES (?, ?) ON CONFLICT (key) DO UPDATE SET value = excluded.value";
        self.run(sql, &[&key, &value]).map(drop)
    }
}

/// A `WHERE` clause that is put together from the conditions that apply.
pub struct Filter {
    pub sql: String,
    values: Vec<Box<dyn Param + Send + Sync>>,
}

impl Filter {
    pub fn everything() -> Self {
        Self { sql: "1 = 1".into(), values: Vec::new() }
    }

    /// `condition` has one `?`.
    pub fn and(mut self, condition: &'static str, value: Option<impl Param + Send + Sync + 'static>) -> Self {
        if let Some(value) = value {
            self.sql.extend([" AND ", condition]);
            self.values.push(Box::new(value));
        }
        self
    }

    pub fn params(&self) -> Vec<&dyn Param> {
        self.values.iter().map(|value| &**value as &dyn Param).collect()
    }
}
