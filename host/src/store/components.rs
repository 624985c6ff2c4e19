use std::sync::Arc;
use std::time::Duration;

use super::db::Db;
use super::{Result, Store};
use crate::a2a::Timestamp;
use crate::ids::{Digest, Tenant};

/// Each host says every few minutes which components it uses, so one that nobody named for this long is unused.
const UNUSED_AFTER: Duration = Duration::from_hours(1);

fn note_use(db: &dyn Db, digest: Digest) -> Result<()> {
    let sql = "INSERT INTO component_uses (digest, used) VALUES (?, ?)
               ON CONFLICT (digest) DO UPDATE SET used = excluded.used";
    db.run(sql, &[&digest, &Timestamp::now()]).map(drop)
}

impl Store {
    /// Keeps a component, with what its `describe` returned.
    pub async fn put_component(&self, digest: Digest, wasm: Arc<[u8]>, description: String) -> Result<()> {
        let sql = "INSERT INTO components (digest, description, wasm) VALUES (?, ?, ?) ON CONFLICT DO NOTHING";
        let put = self.writer.write(move |tx| {
            note_use(&**tx, digest)?;
            tx.run(sql, &[&digest, &description.as_bytes(), &&*wasm])
        });
        put.await.map(drop)
    }

    /// Keeps other hosts from pruning a component that comes back into use.
    pub async fn keep_component(&self, digest: Digest) -> Result<()> {
        if self.is_shared() { self.writer.write(move |tx| note_use(&**tx, digest)).await } else { Ok(()) }
    }

    pub async fn description(&self, digest: Digest) -> Result<Option<String>> {
        let sql = "SELECT description FROM components WHERE digest = ?";
        self.readers.query(move |db| db.row(sql, &[&digest], |row| row.get(0))).await
    }

    pub async fn wasm(&self, digest: Digest) -> Result<Option<Vec<u8>>> {
        let sql = "SELECT wasm FROM components WHERE digest = ?";
        self.readers.query(move |db| db.row(sql, &[&digest], |row| row.get(0))).await
    }

    /// Those that the tenant's unfinished tasks pin, with their sizes.
    pub async fn pinned_components(&self, tenant: &Tenant) -> Result<Vec<(Digest, usize)>> {
        let sql = "SELECT digest, length(wasm) FROM components WHERE digest IN
            (SELECT digest FROM owners JOIN tasks ON owner = id WHERE tenant = ? AND state IN (1, 2, 6, 8))";
        let own = tenant.clone();
        self.readers.of(tenant).query(move |db| db.rows(sql, &[&own], |row| Ok((row.get(0)?, row.get(1)?)))).await
    }

    /// Removes the components that no host has in use and that no unfinished task pins. Returns those that stay.
    pub async fn prune_components(&self, mut in_use: Vec<Digest>) -> Result<Vec<Digest>> {
        in_use.sort();
        let prune = self.writer.write(move |tx| {
            in_use.iter().try_for_each(|digest| note_use(&**tx, *digest))?;
            let sql = "DELETE FROM component_uses WHERE used < ? AND NOT EXISTS
                (SELECT 1 FROM tasks WHERE state IN (1, 2, 6, 8) AND tasks.digest = component_uses.digest) RETURNING digest";
            for digest in tx.rows(sql, &[&Timestamp::now().minus(UNUSED_AFTER)], |row| row.get::<Digest>(0))? {
                tx.run("DELETE FROM components WHERE digest = ?", &[&digest])?;
            }
            tx.rows("SELECT digest FROM component_uses", &[], |row| row.get(0))
        });
        prune.await
    }

    /// Removes these at once, unless an unfinished task pins them.
    pub async fn remove_components(&self, digests: Vec<Digest>) -> Result<()> {
        let sql = "DELETE FROM components WHERE digest = ?1
                   AND NOT EXISTS (SELECT 1 FROM tasks WHERE state IN (1, 2, 6, 8) AND digest = ?1)";
        self.writer.write(move |tx| digests.iter().try_for_each(|digest| tx.run(sql, &[digest]).map(drop))).await
    }
}
