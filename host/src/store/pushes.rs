//! Push configs. A config's place in its task's log is the outbox: what follows it is still to be delivered.

use super::db::Tx;
use super::leases::UNHELD;
use super::tasks::{Head, find_owner, owned};
use super::{Delivery, Error, Push, Result, Store, StoredPush, Vault};
use crate::ids::{Owner, TaskId};

pub struct SealedPush {
    id: String,
    sealed: Vec<u8>,
}

fn place(task: TaskId, id: &str) -> String {
    format!("push config {}/{id}", task.key)
}

pub fn seal(vault: &Vault, task: TaskId, push: &Push) -> Result<SealedPush> {
    let id = push.config.id.clone();
    Ok(SealedPush { sealed: vault.seal(&place(task, &id), &serde_json::to_vec(push)?), id })
}

/// A config that replaces another keeps its place in the log, so nothing is skipped.
pub fn insert(tx: &Tx, task: TaskId, SealedPush { id, sealed }: &SealedPush, after: u64) -> Result<()> {
    let sql = "INSERT INTO pushes (task, id, delivered, failures, pending, host, place, sealed)
               VALUES (?, ?, ?, 0, 0, 0, ?, ?) ON CONFLICT (task, id) DO UPDATE SET sealed = excluded.sealed, failures = 0";
    tx.run(sql, &[&task.key, &id.as_bytes(), &after, &place(task, id).as_bytes(), sealed]).map(drop)
}

/// A config that is already pending stays with its host, so that its events stay in order.
/// Returns whether any is this host's.
pub fn make_pending(tx: &Tx, task: i64) -> Result<bool> {
    let sql = "UPDATE pushes SET host = CASE WHEN pending = 1 THEN host ELSE ? END, pending = 1 WHERE task = ?
               RETURNING host";
    Ok(tx.rows(sql, &[&tx.host, &task], |row| row.get::<i64>(0))?.contains(&tx.host))
}

/// Locks the task, so that its log cannot grow unnoticed meanwhile.
fn lock(tx: &Tx, id: TaskId) -> Result<Option<u64>> {
    tx.row("SELECT seq FROM tasks WHERE key = ? /*pg FOR UPDATE pg*/", &[&id.key], |row| row.get(0))
}

fn require_task(tx: &Tx, owner: &Owner, id: TaskId) -> Result<()> {
    Head::find(&**tx, find_owner(&**tx, owner)?, id)?.map(drop).ok_or(Error::Stale)
}

impl Store {
    /// Adds or replaces a config, which starts at the log's end.
    pub async fn put_push(&self, owner: &Owner, id: TaskId, push: Push) -> Result<()> {
        let (owner, push) = (owner.clone(), seal(&self.vault, id, &push)?);
        let put = self.writer.of(&owner.agent.tenant).write(move |tx| {
            require_task(tx, &owner, id)?;
            insert(tx, id, &push, lock(tx, id)?.ok_or(Error::Stale)?)
        });
        put.await
    }

    /// In order of id.
    pub async fn pushes(&self, owner: &Owner, id: TaskId) -> Result<Vec<StoredPush>> {
        let (vault, host) = (self.vault.clone(), self.lease.host);
        let read = self.read_task(owner, id, move |db, _| {
            let sql = "SELECT id, sealed, delivered, failures, pending, host FROM pushes WHERE task = ? ORDER BY id";
            db.rows(sql, &[&id.key], |row| {
                let json = vault.open(&place(id, &row.get::<String>(0)?), row.get(1)?)?;
                let delivery = Delivery { seq: row.get(2)?, failures: row.get(3)? };
                let pending = row.get(4)? && row.get::<i64>(5)? == host;
                Ok(StoredPush { push: serde_json::from_slice(&json)?, delivery, pending })
            })
        });
        Ok(read.await?.unwrap_or_default())
    }

    pub async fn delete_push(&self, owner: &Owner, id: TaskId, config_id: &str) -> Result<()> {
        let (owner, config_id) = (owner.clone(), config_id.as_bytes().to_vec());
        let delete = self.writer.of(&owner.agent.tenant).write(move |tx| {
            require_task(tx, &owner, id)?;
            tx.run("DELETE FROM pushes WHERE task = ? AND id = ?", &[&id.key, &config_id])
        });
        delete.await.map(drop)
    }

    pub async fn record_delivery(&self, id: TaskId, config_id: &str, progress: Delivery) -> Result<()> {
        let config_id = config_id.as_bytes().to_vec();
        let record = self.writer.write(move |tx| {
            let sql = "UPDATE pushes SET delivered = ?1, failures = ?2, pending = ?3
                       WHERE task = ?4 AND id = ?5 AND delivered <= ?1";
            let pending = lock(tx, id)?.is_some_and(|end| progress.seq < end);
            tx.run(sql, &[&progress.seq, &progress.failures, &pending, &id.key, &config_id])
        });
        record.await.map(drop)
    }

    /// Takes over the deliveries of hosts that are gone, and returns their tasks.
    pub async fn claim_deliveries(&self) -> Result<Vec<(Owner, TaskId)>> {
        let (host, unheld) = (self.lease.host, format!("pending = 1 AND {UNHELD}"));
        let filter = format!("WHERE key IN (SELECT task FROM pushes WHERE {unheld})");
        let found = self.readers.query(move |db| owned(db, &filter, &[&host])).await?;
        let keys: Vec<_> = found.iter().map(|(_, id)| id.key).collect();
        if !keys.is_empty() {
            let sql = format!("UPDATE pushes SET host = ?1 WHERE task = ?2 AND {unheld}");
            self.writer.write(move |tx| keys.iter().try_for_each(|key| tx.run(&sql, &[&host, key]).map(drop))).await?;
        }
        Ok(found)
    }

    /// The tasks that this host has something to deliver for.
    pub async fn held_deliveries(&self) -> Result<Vec<(Owner, TaskId)>> {
        let (filter, host) = ("WHERE key IN (SELECT task FROM pushes WHERE pending = 1 AND host = ?)", self.lease.host);
        self.readers.query(move |db| owned(db, filter, &[&host])).await
    }
}
