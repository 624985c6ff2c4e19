use async_trait::async_trait;

use super::{Sql, Sqlite};
use crate::store::{Audit, AuditRecord, Result};

/// Guests can cause records, so each agent has a ring of its own. None can push out another's, or the operator's.
const KEEP_PER_AGENT: u32 = 10_000;

#[async_trait]
impl Audit for Sqlite {
    async fn audit(&self, record: AuditRecord) -> Result<()> {
        let json = serde_json::to_string(&record)?;
        let add = self.writer.write(move |tx| {
            let sql = "INSERT INTO audit SELECT NULL, ?1, ?2, coalesce(max(number), 0) + 1, ?3 FROM audit
                       WHERE tenant = ?1 AND agent = ?2 RETURNING number";
            let number: Option<i64> = tx.row(sql, (&record.tenant, &record.agent, json), |row| row.get(0))?;
            let sql = "DELETE FROM audit WHERE tenant = ? AND agent = ? AND agent != '' AND number <= ? - ?";
            tx.run(sql, (&record.tenant, &record.agent, number, KEEP_PER_AGENT))
        });
        add.await.map(drop)
    }

    async fn audit_log(&self, limit: u32) -> Result<Vec<AuditRecord>> {
        let sql = "SELECT json FROM (SELECT id, json FROM audit ORDER BY id DESC LIMIT ?) ORDER BY id";
        self.readers
            .read(move |db| db.rows(sql, [limit], |row| Ok(serde_json::from_str(&row.get::<_, String>(0)?)?)))
            .await
    }
}
