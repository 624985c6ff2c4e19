//! Reading across callers, for a tenant's admin or the operator.

use std::ops::ControlFlow;

use aho_corasick::AhoCorasick;
use serde::Serialize;

use super::db::{Db, Row};
use super::tasks::{read_id, read_owner};
use super::{Error, Receipt, Result, Scope, Store};
use crate::a2a::{State, Timestamp};
use crate::ids::{Name, Owner, TaskId};
use crate::telemetry::StoredTrace;

/// How many tasks one page of a search by text looks through, and how much of each.
const MAX_SEARCHED: usize = 5000;
const SEARCHED_BYTES: usize = 3000;
const NOTE_ROWS_PER_PAGE: u32 = 100;

pub struct Search {
    pub scope: Scope,
    pub agent: Option<Name>,
    pub state: Option<State>,
    pub text: Option<String>,
    /// The key of the last task that was looked at.
    pub before: Option<i64>,
    pub limit: usize,
}

pub struct Summary {
    pub id: TaskId,
    pub owner: Owner,
    pub context_id: String,
    pub state: State,
    pub updated: Timestamp,
    pub turns: u32,
    pub micros: Option<u64>,
}

impl Summary {
    const COLUMNS: &str = "key, secret, tenant, agent, caller, context, state, stamp, turn, micros";

    fn read(row: &Row) -> Result<Self> {
        Ok(Self {
            id: read_id(row)?,
            owner: read_owner(row, 2)?,
            context_id: row.get(5)?,
            state: row.get(6)?,
            updated: row.get(7)?,
            turns: row.get(8)?,
            micros: row.get(9)?,
        })
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TurnRecord {
    pub turn: u32,
    pub attempt: u32,
    pub started: Timestamp,
    pub trace_id: String,
    pub ended: bool,
    #[serde(flatten)]
    pub receipt: Receipt,
}

pub struct Inspected {
    pub summary: Summary,
    /// If it is in the scope too.
    pub parent: Option<TaskId>,
    pub turns: Vec<TurnRecord>,
    /// JSON arrays.
    pub notes: Vec<Vec<u8>>,
    /// The last turn that has a journal.
    pub journaled_turn: Option<u32>,
}

fn find(db: &dyn Db, scope: &Scope, key: i64) -> Result<Option<(Summary, Option<i64>)>> {
    let filter = scope.filter().and("key = ?", Some(key));
    let sql = format!("SELECT {}, parent FROM tasks JOIN owners ON id = owner WHERE {}", Summary::COLUMNS, filter.sql);
    db.row(&sql, &filter.params(), |row| Ok((Summary::read(row)?, row.get(10)?)))
}

impl Store {
    /// Newest first, with where the next page starts.
    pub async fn search(&self, search: Search) -> Result<(Vec<Summary>, Option<i64>)> {
        let finder = AhoCorasick::builder().ascii_case_insensitive(true).build(&search.text).map_err(Error::failed)?;
        let filter = search
            .scope
            .filter()
            .and("agent = ?", search.agent)
            .and("state = ?", search.state)
            .and("key < ?", search.before);
        let (looked_at, first_message) = match search.text {
            Some(_) => (
                MAX_SEARCHED,
                format!(
                    "coalesce(opening, (SELECT substr(json, 1, {SEARCHED_BYTES}) FROM events WHERE task = key ORDER BY seq LIMIT 1))"
                ),
            ),
            None => (search.limit, "NULL".into()),
        };
        let sql = format!(
            "SELECT {}, {first_message} FROM tasks JOIN owners ON id = owner WHERE key IN
             (SELECT key FROM tasks JOIN owners ON id = owner WHERE {} ORDER BY key DESC LIMIT {}) ORDER BY key DESC",
            Summary::COLUMNS,
            filter.sql,
            looked_at + 1,
        );
        let surveyors = self.surveyors.of(search.scope.tenant());
        let read = surveyors.query(move |db| {
            let (mut found, mut seen, mut last, mut next) = (Vec::new(), 0, None, None);
            db.each(&sql, &filter.params(), &mut |row| {
                if seen == looked_at || found.len() == search.limit {
                    next = last;
                    return Ok(ControlFlow::Break(()));
                }
                (seen, last) = (seen + 1, Some(row.get(0)?));
                let has_text = |column| row.get::<&[u8]>(column).is_ok_and(|text| finder.is_match(text));
                if finder.patterns_len() == 0 || [4, 5, 10].into_iter().any(has_text) {
                    found.push(Summary::read(row)?);
                }
                Ok(ControlFlow::Continue(()))
            })?;
            Ok((found, next))
        });
        read.await
    }

    pub async fn inspect(&self, scope: &Scope, id: TaskId) -> Result<Option<Inspected>> {
        let (readers, scope) = (self.readers.of(scope.tenant()), scope.clone());
        let read = readers.read(move |db| {
            let Some((summary, parent)) = find(db, &scope, id.key)?.filter(|(found, _)| found.id == id) else { return Ok(None) };
            let parent = parent.map(|key| find(db, &scope, key)).transpose()?.flatten().map(|(parent, _)| parent.id);
            let columns = format!("turn, attempt, started, trace, {}", Receipt::COLUMNS);
            let sql = format!(
                "SELECT {columns} FROM turns WHERE task = ?1 UNION ALL SELECT {columns} FROM tasks WHERE key = ?1 ORDER BY turn"
            );
            let turns = db.rows(&sql, &[&id.key], |row| {
                let (trace_id, receipt) = (hex::encode(&row.get::<StoredTrace>(3)?[..16]), Receipt::read(row, 4)?);
                let (ended, receipt) = (receipt.is_some(), receipt.unwrap_or_default());
                Ok(TurnRecord { turn: row.get(0)?, attempt: row.get(1)?, started: row.get(2)?, trace_id, ended, receipt })
            })?;
            let notes = db.rows("SELECT json FROM notes WHERE task = ? ORDER BY id", &[&id.key], |row| row.get(0))?;
            let journaled = db.row("SELECT max(turn) FROM journals WHERE task = ?", &[&id.key], |row| row.get(0))?;
            Ok(Some(Inspected { summary, parent, turns, notes, journaled_turn: journaled.flatten() }))
        });
        read.await
    }

    /// Rows of notes in the order of their writing, and where the next page starts. With no `after`, the latest.
    pub async fn notes(
        &self,
        scope: &Scope,
        agent: Option<Name>,
        after: Option<i64>,
    ) -> Result<(Vec<(Owner, TaskId, Vec<u8>)>, i64)> {
        let filter = scope.filter().and("agent = ?", agent).and("notes.id > ?", after);
        let sql = format!(
            "SELECT key, secret, tenant, agent, caller, json, notes.id FROM notes CROSS JOIN tasks CROSS JOIN owners
             WHERE key = task AND owners.id = owner AND {} ORDER BY notes.id {} LIMIT {NOTE_ROWS_PER_PAGE}",
            filter.sql,
            if after.is_some() { "ASC" } else { "DESC" },
        );
        let read = |row: &Row| Ok((row.get::<i64>(6)?, (read_owner(row, 2)?, read_id(row)?, row.get(5)?)));
        let mut rows = self.surveyors.of(scope.tenant()).query(move |db| db.rows(&sql, &filter.params(), read)).await?;
        rows.sort_by_key(|(id, _)| *id);
        let next = rows.last().map(|(id, _)| *id).or(after).unwrap_or(0);
        Ok((rows.into_iter().map(|(_, row)| row).collect(), next))
    }
}
