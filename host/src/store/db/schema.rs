//! Numbered migrations, and which releases may share a database.

use super::Db;
use crate::store::{Error, Result};

struct Migration {
    sql: &'static str,
    /// The oldest schema version whose hosts can still work on the result. A release only adds to the schema,
    /// with defaults, and drops what it stopped using one release later; so this is never above the version before.
    oldest_user: usize,
}

/// Each takes the schema from the version at its position to the next.
const MIGRATIONS: &[Migration] = &[Migration { sql: include_str!("1.sql"), oldest_user: 1 }];

/// Runs inside a writing transaction.
pub fn migrate(db: &dyn Db) -> Result<()> {
    db.script(
        "/*pg SET LOCAL client_min_messages = warning; SELECT pg_advisory_xact_lock(hashtext('agentyard')); pg*/
         CREATE TABLE IF NOT EXISTS meta (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID, STRICT;",
    )?;
    let number = |key| db.meta(key)?.map_or(Ok(0), |text| text.parse::<usize>().map_err(Error::failed));
    let (version, oldest_user, known) = (number("schema")?, number("oldest user")?, MIGRATIONS.len());
    if oldest_user > known {
        return Err(Error::failed(format!(
            "the data has schema version {version}, and this agentyard knows up to {known}; use a newer one"
        )));
    }
    for (migration, reached) in MIGRATIONS.iter().zip(1usize..).skip(version) {
        db.script(migration.sql)?;
        db.set_meta("schema", &reached.to_string())?;
        db.set_meta("oldest user", &migration.oldest_user.to_string())?;
    }
    Ok(())
}

/// Whether this release knows every table and column.
pub fn is_current(db: &dyn Db) -> Result<bool> {
    Ok(db.meta("schema")? == Some(MIGRATIONS.len().to_string()))
}
