use std::collections::HashSet;
use std::sync::Arc;

use async_trait::async_trait;

use super::{Sql, Sqlite};
use crate::ids::Digest;
use crate::store::{Components, Result};

#[async_trait]
impl Components for Sqlite {
    async fn put_component(&self, digest: Digest, wasm: Arc<[u8]>, description: String) -> Result<()> {
        let sql = "INSERT OR IGNORE INTO components VALUES (?, ?, ?)";
        self.writer.write(move |tx| tx.run(sql, (digest.0, description, &*wasm))).await.map(drop)
    }

    async fn description(&self, digest: Digest) -> Result<Option<String>> {
        let sql = "SELECT description FROM components WHERE digest = ?";
        self.readers.read(move |db| db.row(sql, [digest.0], |row| row.get(0))).await
    }

    async fn wasm(&self, digest: Digest) -> Result<Option<Vec<u8>>> {
        let sql = "SELECT wasm FROM components WHERE digest = ?";
        self.readers.read(move |db| db.row(sql, [digest.0], |row| row.get(0))).await
    }

    async fn prune_components(&self, in_use: Vec<Digest>) -> Result<Vec<Digest>> {
        let prune = self.writer.write(move |tx| {
            let in_use: HashSet<_> = in_use.into_iter().collect();
            let mut kept = Vec::new();
            for digest in tx.rows("SELECT digest FROM components", [], |row| Ok(Digest(row.get(0)?)))? {
                let sql = "DELETE FROM components WHERE digest = ?1
                           AND NOT EXISTS (SELECT 1 FROM tasks WHERE state IN (1, 2, 6, 8) AND digest = ?1)";
                if in_use.contains(&digest) || tx.run(sql, [digest.0])? == 0 {
                    kept.push(digest);
                }
            }
            Ok(kept)
        });
        prune.await
    }
}
