use std::path::Path;
use std::time::Duration;

use rusqlite::types::ValueRef;
use rusqlite::{Connection, params_from_iter};

use super::{Db, Params, Row, Value, Visit};
use crate::store::{Error, Result};

pub fn open(path: &Path) -> Result<Connection> {
    let db = Connection::open(path)?;
    // Commands write beside a running host.
    db.busy_timeout(Duration::from_secs(10))?;
    db.set_prepared_statement_cache_capacity(96);
    // The checkpoint thread does most of the copying, so a writer's own checkpoints are short. They stay
    // on because only one that runs between two writes lets the log start over.
    // Each page costs several system calls, so with the default size large files are written at two thirds the speed.
    db.execute_batch(
        "PRAGMA page_size = 16384;
         PRAGMA journal_mode = WAL;
         PRAGMA synchronous = FULL;
         PRAGMA fullfsync = ON;
         PRAGMA secure_delete = ON;
         PRAGMA temp_store = MEMORY;
         PRAGMA wal_autocheckpoint = 2048;
         PRAGMA journal_size_limit = 134217728;",
    )?;
    Ok(db)
}

fn bound<'a>(params: Params<'a>) -> impl rusqlite::Params + 'a {
    params_from_iter(params.iter().map(|param| match param.value() {
        Value::Null => ValueRef::Null,
        Value::Int(number) => ValueRef::Integer(number),
        Value::Text(text) => ValueRef::Text(text.as_bytes()),
        Value::Blob(bytes) => ValueRef::Blob(bytes),
    }))
}

impl Db for Connection {
    fn run(&self, sql: &str, params: Params) -> Result<usize> {
        Ok(self.prepare_cached(sql)?.execute(bound(params))?)
    }

    fn each(&self, sql: &str, params: Params, visit: Visit) -> Result<()> {
        let mut statement = self.prepare_cached(sql)?;
        let width = statement.column_count();
        let mut rows = statement.query(bound(params))?;
        while let Some(row) = rows.next()? {
            let read = |column| {
                Ok(match row.get_ref(column)? {
                    ValueRef::Integer(number) => Value::Int(number),
                    ValueRef::Text(text) => Value::Text(str::from_utf8(text).map_err(Error::failed)?),
                    ValueRef::Blob(bytes) => Value::Blob(bytes),
                    ValueRef::Null | ValueRef::Real(_) => Value::Null,
                })
            };
            if visit(&Row(&(0..width).map(read).collect::<Result<Vec<_>>>()?))?.is_break() {
                break;
            }
        }
        Ok(())
    }

    fn script(&self, sql: &str) -> Result<()> {
        Ok(self.execute_batch(sql)?)
    }

    fn begin(&self, writes: bool) -> Result<()> {
        self.run(if writes { "BEGIN IMMEDIATE" } else { "BEGIN" }, &[]).map(drop)
    }

    fn recover(&self) -> bool {
        // SQLite has already rolled back after some errors.
        let _ = self.execute_batch("ROLLBACK");
        false
    }

    fn is_shared(&self) -> bool {
        false
    }
}

impl From<rusqlite::Error> for Error {
    fn from(cause: rusqlite::Error) -> Self {
        Self::failed(format!("SQLite: {cause}"))
    }
}
