use async_trait::async_trait;
use rusqlite::Connection;

use super::tasks::{Head, owned};
use super::{Sql, Sqlite};
use crate::ids::{Owner, TaskId};
use crate::store::{Delivery, Error, Push, Pushes, Result, StoredPush, Vault};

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
pub fn insert(db: &Connection, task: TaskId, push: &SealedPush, after: u64) -> Result<()> {
    let sql = "INSERT INTO pushes VALUES (?, ?, ?, 0, 0, ?, ?) ON CONFLICT DO UPDATE SET sealed = excluded.sealed, failures = 0";
    db.run(sql, (task.key, &push.id, after, place(task, &push.id), &push.sealed)).map(drop)
}

#[async_trait]
impl Pushes for Sqlite {
    async fn put_push(&self, owner: &Owner, id: TaskId, push: Push) -> Result<()> {
        let (owner, push) = (owner.clone(), seal(&self.vault, id, &push)?);
        let put = self.writer.write(move |tx| {
            let owner = tx.owner_id(&owner)?;
            let head = Head::find(tx, Some(owner), id)?.ok_or(Error::Stale)?;
            insert(tx, id, &push, head.stored.seq)
        });
        put.await
    }

    async fn pushes(&self, owner: &Owner, id: TaskId) -> Result<Vec<StoredPush>> {
        let vault = self.vault.clone();
        let read = self.read_task(owner, id, move |db, _| {
            db.rows(
                "SELECT id, sealed, delivered, failures, pending FROM pushes WHERE task = ? ORDER BY id",
                [id.key],
                |row| {
                    let json = vault.open(&place(id, &row.get::<_, String>(0)?), &row.get::<_, Vec<u8>>(1)?)?;
                    let delivery = Delivery { seq: row.get(2)?, failures: row.get(3)? };
                    Ok(StoredPush { push: serde_json::from_slice(&json)?, delivery, pending: row.get(4)? })
                },
            )
        });
        Ok(read.await?.unwrap_or_default())
    }

    async fn delete_push(&self, owner: &Owner, id: TaskId, config_id: &str) -> Result<()> {
        let (owner, config_id) = (owner.clone(), config_id.to_owned());
        let delete = self.writer.write(move |tx| {
            let owner = tx.owner_id(&owner)?;
            Head::find(tx, Some(owner), id)?.ok_or(Error::Stale)?;
            tx.run("DELETE FROM pushes WHERE task = ? AND id = ?", (id.key, config_id))
        });
        delete.await.map(drop)
    }

    async fn record_delivery(&self, id: TaskId, config_id: &str, progress: Delivery) -> Result<()> {
        let sql = "UPDATE pushes SET delivered = max(delivered, ?1), failures = ?2,
                   pending = max(delivered, ?1) < (SELECT seq FROM tasks WHERE key = ?3) WHERE task = ?3 AND id = ?4";
        let config_id = config_id.to_owned();
        self.writer.write(move |tx| tx.run(sql, (progress.seq, progress.failures, id.key, config_id))).await.map(drop)
    }

    async fn undelivered(&self) -> Result<Vec<(Owner, TaskId)>> {
        self.readers.read(|db| owned(db, "WHERE key IN (SELECT task FROM pushes WHERE pending)", [])).await
    }
}
