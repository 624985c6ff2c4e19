//! Connection settings and the schema's version.

use std::path::Path;
use std::time::Duration;

use rusqlite::Connection;

use crate::store::{Error, Result};

/// Each takes the schema from the version at its position to the next.
const MIGRATIONS: &[&str] = &[include_str!("1.sql")];

pub fn open(path: &Path) -> Result<Connection> {
    let db = Connection::open(path)?;
    // Commands write beside a running host.
    db.busy_timeout(Duration::from_secs(10))?;
    db.set_prepared_statement_cache_capacity(64);
    db.execute_batch(
        "PRAGMA journal_mode = WAL;
         PRAGMA synchronous = FULL;
         PRAGMA fullfsync = ON;
         PRAGMA secure_delete = FAST;
         PRAGMA temp_store = MEMORY;
         PRAGMA journal_size_limit = 134217728;",
    )?;
    Ok(db)
}

pub fn migrate(db: &Connection) -> Result<()> {
    let version: usize = db.pragma_query_value(None, "user_version", |row| row.get(0))?;
    let Some(missing) = MIGRATIONS.get(version..) else {
        let known = MIGRATIONS.len();
        return Err(Error::failed(format!(
            "the data has schema version {version}, and this agentyard knows up to {known}; use a newer one"
        )));
    };
    if !missing.is_empty() {
        missing.iter().try_for_each(|migration| db.execute_batch(migration))?;
        db.pragma_update(None, "user_version", MIGRATIONS.len())?;
    }
    Ok(())
}
