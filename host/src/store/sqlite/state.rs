use async_trait::async_trait;
use rusqlite::Connection;

use super::{Sql, Sqlite};
use crate::store::{Error, Result, Space, StateWrite, StateWritten, States};

/// What a key costs beside its bytes, so that a quota also bounds their number.
const ROW_OVERHEAD: usize = 32;
const KEYS_PER_PAGE: u32 = 1000;

fn columns(space: &Space) -> (&str, &str, &str, String) {
    let (agent, caller, name) = match space {
        Space::Task(owner, id) => (&owner.agent, owner.caller.as_str(), format!("task/{}", id.key)),
        Space::Context(owner, id) => (&owner.agent, owner.caller.as_str(), format!("context/{id}")),
        Space::Agent(agent) => (agent, "", "agent".into()),
    };
    (agent.tenant.as_str(), agent.name.as_str(), caller, name)
}

/// The space's id and size, if anything was ever written to it.
fn find(db: &Connection, space: &Space) -> Result<(Option<i64>, usize)> {
    let sql = "SELECT id, size FROM spaces WHERE tenant = ? AND agent = ? AND caller = ? AND name = ?";
    Ok(db.row(sql, columns(space), |row| Ok((row.get(0)?, row.get(1)?)))?.unwrap_or_default())
}

fn value(db: &Connection, space: Option<i64>, key: &str) -> Result<Option<Vec<u8>>> {
    db.row("SELECT value FROM state WHERE space = ? AND key = ?", (space, key), |row| row.get(0))
}

pub fn remove(db: &Connection, space: &Space) -> Result<()> {
    if let (Some(id), _) = find(db, space)? {
        db.run("DELETE FROM state WHERE space = ?", [id])?;
        db.run("DELETE FROM spaces WHERE id = ?", [id])?;
    }
    Ok(())
}

fn write(db: &Connection, write: &StateWrite) -> Result<StateWritten> {
    let sql = "SELECT 1 FROM tasks WHERE key = ? AND turn = ? AND attempt = ? AND state IN (1, 2)";
    db.row(sql, (write.task.key, write.attempt.turn, write.attempt.number), |_| Ok(()))?.ok_or(Error::Stale)?;

    let (id, before) = find(db, &write.space)?;
    let old = value(db, id, &write.key)?;
    if write.expected.as_ref().is_some_and(|expected| *expected != old) {
        return Ok(StateWritten::NotAsExpected);
    }
    let cost = |value: &Option<Vec<u8>>| value.as_ref().map_or(0, |value| ROW_OVERHEAD + write.key.len() + value.len());
    let size = before - cost(&old) + cost(&write.value);
    // A space that is over a lowered quota may still shrink.
    if size > write.quota.max(before) {
        return Ok(StateWritten::OverQuota);
    }

    let (tenant, agent, caller, name) = columns(&write.space);
    let sql = "INSERT INTO spaces (tenant, agent, caller, name, size) VALUES (?, ?, ?, ?, ?)
               ON CONFLICT DO UPDATE SET size = excluded.size RETURNING id";
    let id: Option<i64> = db.row(sql, (tenant, agent, caller, name, size), |row| row.get(0))?;
    match &write.value {
        Some(value) => db.run("INSERT OR REPLACE INTO state VALUES (?, ?, ?)", (id, &write.key, value))?,
        None => db.run("DELETE FROM state WHERE space = ? AND key = ?", (id, &write.key))?,
    };
    Ok(StateWritten::Done)
}

#[async_trait]
impl States for Sqlite {
    async fn state(&self, space: Space, key: String) -> Result<Option<Vec<u8>>> {
        self.readers.read(move |db| value(db, find(db, &space)?.0, &key)).await
    }

    async fn state_keys(&self, space: Space, prefix: String, after: Option<String>) -> Result<Vec<String>> {
        // Text compares by byte, and 0xff is in no UTF-8, so it sorts after every key with the prefix.
        let sql = "SELECT key FROM state WHERE space = ?1 AND key >= max(?2, coalesce(?3, '')) AND key IS NOT ?3
                   AND key < ?2 || CAST(x'ff' AS TEXT) ORDER BY key LIMIT ?4";
        let keys = move |db: &Connection| {
            db.rows(sql, (find(db, &space)?.0, prefix, after, KEYS_PER_PAGE), |row| Ok(row.get(0)?))
        };
        self.readers.read(keys).await
    }

    async fn write_state(&self, change: StateWrite) -> Result<StateWritten> {
        self.writer.write(move |tx| write(tx, &change)).await
    }
}
