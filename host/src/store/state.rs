use super::db::{Db, Tx};
use super::{Error, Result, Space, StateWrite, StateWritten, Store};
use crate::ids::AgentId;

/// What a key costs beside its bytes, so that a quota also bounds their number.
const ROW_OVERHEAD: usize = 32;
const KEYS_PER_PAGE: u32 = 1000;

fn columns(space: &Space) -> (&AgentId, &str, Vec<u8>) {
    match space {
        Space::Task(owner, id) => (&owner.agent, owner.caller.as_str(), format!("task/{}", id.key).into()),
        Space::Context(owner, id) => (&owner.agent, owner.caller.as_str(), format!("context/{id}").into()),
        Space::Agent(agent) => (agent, "", "agent".into()),
    }
}

/// The space's id, if anything was ever written to it.
fn find(db: &dyn Db, space: &Space) -> Result<Option<i64>> {
    let (agent, caller, name) = columns(space);
    let sql = "SELECT id FROM spaces WHERE tenant = ? AND agent = ? AND caller = ? AND name = ?";
    db.row(sql, &[&agent.tenant, &agent.name, &caller, &name], |row| row.get(0))
}

fn value(db: &dyn Db, space: Option<i64>, key: &str) -> Result<Option<Vec<u8>>> {
    db.row("SELECT value FROM state WHERE space = ? AND key = ?", &[&space, &key.as_bytes()], |row| row.get(0))
}

pub fn lock(tx: &Tx, space: &Space) -> Result<Option<i64>> {
    let Some(id) = find(&**tx, space)? else { return Ok(None) };
    tx.row("SELECT id FROM spaces WHERE id = ? /*pg FOR UPDATE pg*/", &[&id], |row| row.get(0))
}

pub fn remove(tx: &mut Tx, space: &Space) -> Result<()> {
    find(&**tx, space)?.map_or(Ok(()), |id| remove_by_id(tx, id))
}

pub fn remove_by_id(tx: &mut Tx, id: i64) -> Result<()> {
    let sql = "DELETE FROM spaces WHERE id = ? RETURNING tenant, size";
    if let Some((tenant, size)) = tx.row(sql, &[&id], |row| Ok((row.get(0)?, row.get::<i64>(1)?)))? {
        tx.tally.store(&tenant, -size);
    }
    tx.run("DELETE FROM state WHERE space = ?", &[&id]).map(drop)
}

pub fn write(tx: &mut Tx, write: &StateWrite) -> Result<StateWritten> {
    let (agent, caller, name) = columns(&write.space);
    // This also locks the space, so that a swap is atomic among hosts.
    let sql = "INSERT INTO spaces (tenant, agent, caller, name, size) VALUES (?, ?, ?, ?, 0)
               ON CONFLICT (tenant, agent, caller, name) DO UPDATE SET size = spaces.size RETURNING id, size";
    let space = tx.row(sql, &[&agent.tenant, &agent.name, &caller, &name], |row| Ok((row.get(0)?, row.get(1)?)))?;
    let (id, before): (i64, usize) = space.ok_or_else(|| Error::failed("a space vanished"))?;
    let old = value(&**tx, Some(id), &write.key)?;
    if write.expected.as_ref().is_some_and(|expected| *expected != old) {
        return Ok(StateWritten::NotAsExpected);
    }
    let cost = |value: &Option<Vec<u8>>| value.as_ref().map_or(0, |value| ROW_OVERHEAD + write.key.len() + value.len());
    let size = before - cost(&old) + cost(&write.value);
    // A space that is over a lowered quota may still shrink.
    if size > write.quota.max(before) {
        return Ok(StateWritten::OverQuota);
    }
    tx.run("UPDATE spaces SET size = ? WHERE id = ?", &[&size, &id])?;
    tx.tally.store(&agent.tenant, size as i64 - before as i64);
    let (key, put) = (
        write.key.as_bytes(),
        "INSERT INTO state (space, key, value) VALUES (?, ?, ?)
         ON CONFLICT (space, key) DO UPDATE SET value = excluded.value",
    );
    match &write.value {
        Some(value) => tx.run(put, &[&id, &key, value])?,
        None => tx.run("DELETE FROM state WHERE space = ? AND key = ?", &[&id, &key])?,
    };
    Ok(StateWritten::Done)
}

impl Store {
    pub async fn state(&self, space: Space, key: String) -> Result<Option<Vec<u8>>> {
        self.read_space(space, move |db, space| value(db, space, &key)).await
    }

    pub async fn state_keys(&self, space: Space, prefix: String, after: Option<String>) -> Result<Vec<String>> {
        // Keys compare by byte. 0xff is in no UTF-8, so it sorts after every key with the prefix.
        let end = [prefix.as_bytes(), &[0xff]].concat();
        let start = after.map(|after| after + "\0").unwrap_or_default().max(prefix).into_bytes();
        let sql = "SELECT key FROM state WHERE space = ? AND key >= ? AND key < ? ORDER BY key LIMIT ?";
        self.read_space(space, move |db, space| db.rows(sql, &[&space, &start, &end, &KEYS_PER_PAGE], |row| row.get(0)))
            .await
    }

    async fn read_space<T: Send + 'static>(
        &self,
        space: Space,
        work: impl Fn(&dyn Db, Option<i64>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let readers = self.readers.of(&columns(&space).0.tenant);
        readers.read(move |db| work(db, find(db, &space)?)).await
    }
}
