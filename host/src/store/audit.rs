//! Who did what, and what agents were refused.

use serde::{Deserialize, Serialize};

use super::db::{Param, Row, Tx};
use super::{Error, Result, Scope, Store};
use crate::a2a::Timestamp;
use crate::ids::{Owner, TaskId, Tenant};

/// Guests can cause records, so each agent has a ring of its own. None can push out another's, or a person's.
const KEEP_PER_AGENT: u32 = 10_000;

#[derive(Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct AuditRecord {
    pub time: Timestamp,
    /// Such as `http-refused` or `secret-set`.
    pub action: String,
    /// Who did it. For a refusal, the task's caller.
    pub by: String,
    pub tenant: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub agent: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub task: String,
    pub detail: String,
    /// For a refusal, the lines that would allow it.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub remedy: String,
}

impl AuditRecord {
    pub fn new(action: &str, by: &str, tenant: &Tenant, detail: String) -> Self {
        let (action, by, tenant) = (action.into(), by.into(), tenant.as_str().into());
        Self { time: Timestamp::now(), action, by, tenant, detail, ..Self::default() }
    }

    /// For what a guest did.
    pub fn of_task(action: &str, owner: &Owner, task: TaskId, detail: String) -> Self {
        let record = Self::new(action, owner.caller.as_str(), &owner.agent.tenant, detail);
        Self { agent: owner.agent.name.to_string(), task: task.to_string(), ..record }
    }
}

pub fn add(tx: &mut Tx, record: &AuditRecord) -> Result<()> {
    let (ring, caller) = if record.task.is_empty() { ("", "") } else { (&*record.agent, &*record.by) };
    let (sql, tenant) = ("SELECT max(number) FROM audit WHERE tenant = ? AND ring = ?", &record.tenant);
    let number = tx.row(sql, &[tenant, &ring], |row| row.get::<Option<i64>>(0))?.flatten().unwrap_or(0) + 1;
    let sql = "INSERT INTO audit (tenant, ring, number, caller, json) VALUES (?, ?, ?, ?, ?)";
    let json = serde_json::to_string(record)?;
    tx.run(sql, &[tenant, &ring, &number, &caller, &json])?;
    let tenant = tenant.parse().map_err(Error::failed)?;
    tx.tally.store(&tenant, json.chars().count() as i64);
    remove(tx, &tenant, "ring = ? AND ring != '' AND number <= ?", [&ring, &(number - i64::from(KEEP_PER_AGENT))])
}

pub fn remove(tx: &mut Tx, tenant: &Tenant, condition: &str, [a, b]: [&dyn Param; 2]) -> Result<()> {
    let sql = format!("DELETE FROM audit WHERE tenant = ? AND {condition} RETURNING length(json)");
    let freed: i64 = tx.rows(&sql, &[tenant, a, b], |row| row.get::<i64>(0))?.iter().sum();
    tx.tally.store(tenant, -freed);
    Ok(())
}

impl Store {
    pub async fn audit(&self, record: AuditRecord) -> Result<()> {
        self.writer.of(&record.tenant.parse().unwrap_or_default()).write(move |tx| add(tx, &record)).await
    }

    /// Replaces the start of those details that start so, in what people did.
    pub async fn redact_audit(&self, tenant: &Tenant, start: String, with: &str) -> Result<()> {
        let (tenant, [old, new]) = (tenant.clone(), [&start, with].map(|text| format!("\"detail\":\"{text}")));
        let sql = "UPDATE audit SET json = replace(json, ?1, ?2) WHERE tenant = ?3 AND ring = '' AND json != replace(json, ?1, ?2)";
        self.writer.write(move |tx| tx.run(sql, &[&old, &new, &tenant])).await.map(drop)
    }

    /// Some of the records that follow the one numbered `after`, with their numbers.
    pub async fn audit_page(&self, tenant: &Tenant, after: i64) -> Result<Vec<(i64, AuditRecord)>> {
        let (sql, own) =
            ("SELECT id, json FROM audit WHERE id > ? AND tenant || '' = ? ORDER BY id LIMIT 1000", tenant.clone());
        let read = |row: &Row| Ok((row.get(0)?, serde_json::from_slice(row.get(1)?)?));
        self.surveyors.of(tenant).query(move |db| db.rows(sql, &[&after, &own], read)).await
    }

    /// The latest records, oldest first.
    pub async fn audit_log(&self, scope: &Scope, limit: u32) -> Result<Vec<AuditRecord>> {
        let filter = scope.filter();
        let latest = format!("SELECT id, json FROM audit WHERE {} ORDER BY id DESC LIMIT {limit}", filter.sql);
        let sql = format!("SELECT json FROM ({latest}) AS latest ORDER BY id");
        self.surveyors
            .of(scope.tenant())
            .query(move |db| db.rows(&sql, &filter.params(), |row| Ok(serde_json::from_slice(row.get(0)?)?)))
            .await
    }
}
