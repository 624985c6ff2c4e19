//! Small records that every host keeps a copy of: keys, tenants and uploaded agents.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::audit::{self, AuditRecord};
use super::db::Tx;
use super::{Result, Store};
use crate::ids::{Tenant, unique_id};

/// A key in `meta` that changes whenever a record does.
const EDITION: &str = "records";

pub trait Record: Serialize + DeserializeOwned + Send + 'static {
    const KIND: &str;
}

/// One tenant's records, inside a transaction that no other change to records overlaps.
pub struct Records<'a> {
    tx: &'a mut Tx,
    pub tenant: &'a Tenant,
    by: &'a str,
}

impl Records<'_> {
    pub fn get<T: Record>(&self, name: &str) -> Result<Option<T>> {
        let sql = "SELECT json FROM records WHERE kind = ? AND tenant = ? AND name = ?";
        self.tx.row(sql, &[&T::KIND, self.tenant, &name], |row| Ok(serde_json::from_slice(row.get(0)?)?))
    }

    pub fn all<T: Record>(&self) -> Result<Vec<(String, T)>> {
        let sql = "SELECT name, json FROM records WHERE kind = ? AND tenant = ? ORDER BY name";
        self.tx.rows(sql, &[&T::KIND, self.tenant], |row| Ok((row.get(0)?, serde_json::from_slice(row.get(1)?)?)))
    }

    pub fn count<T: Record>(&self) -> Result<usize> {
        let sql = "SELECT count(*) FROM records WHERE kind = ? AND tenant = ?";
        Ok(self.tx.row(sql, &[&T::KIND, self.tenant], |row| row.get(0))?.unwrap_or(0))
    }

    pub fn of_operator<T>(&mut self, change: impl FnOnce(&mut Records) -> T) -> T {
        change(&mut Records { tx: self.tx, tenant: &Tenant::OPERATOR, by: self.by })
    }

    pub fn put<T: Record>(&mut self, name: &str, record: &T) -> Result<()> {
        let sql = "INSERT INTO records (kind, tenant, name, json) VALUES (?, ?, ?, ?)
                   ON CONFLICT (kind, tenant, name) DO UPDATE SET json = excluded.json";
        self.tx.run(sql, &[&T::KIND, self.tenant, &name, &serde_json::to_string(record)?])?;
        note_change(self.tx)
    }

    pub fn remove<T: Record>(&mut self, name: &str) -> Result<()> {
        self.tx
            .run("DELETE FROM records WHERE kind = ? AND tenant = ? AND name = ?", &[&T::KIND, self.tenant, &name])?;
        note_change(self.tx)
    }

    /// Counts bytes that a record refers to against the tenant's storage.
    pub fn charge(&mut self, bytes: i64) {
        self.tx.tally.store(self.tenant, bytes);
    }

    pub fn audit(&mut self, action: &str, agent: &str, detail: String) -> Result<()> {
        audit::add(
            self.tx,
            &AuditRecord { agent: agent.into(), ..AuditRecord::new(action, self.by, self.tenant, detail) },
        )
    }
}

pub fn note_change(tx: &Tx) -> Result<()> {
    tx.set_meta(EDITION, &unique_id())
}

impl Store {
    /// `change` may run more than once. `by` is for the audit log.
    pub async fn change_records<T: Send + 'static>(
        &self,
        tenant: &Tenant,
        by: &str,
        change: impl Fn(&mut Records) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (tenant, by) = (tenant.clone(), by.to_owned());
        let write = self.writer.write(move |tx| {
            tx.exists("SELECT 1 FROM meta WHERE key = 'schema' /*pg FOR UPDATE pg*/", &[])?;
            change(&mut Records { tx, tenant: &tenant, by: &by })
        });
        write.await
    }

    /// Differs after any change to the records.
    pub async fn records_edition(&self) -> Result<String> {
        Ok(self.readers.query(|db| db.meta(EDITION)).await?.unwrap_or_default())
    }

    /// Every tenant's, for a host's own copy.
    pub async fn records<T: Record>(&self) -> Result<Vec<(Tenant, String, T)>> {
        let sql = "SELECT tenant, name, json FROM records WHERE kind = ? ORDER BY tenant, name";
        let read = move |db: &dyn super::db::Db| {
            db.rows(sql, &[&T::KIND], |row| Ok((row.get(0)?, row.get(1)?, serde_json::from_slice(row.get(2)?)?)))
        };
        self.readers.query(read).await
    }
}
