//! Reading tasks. Every lookup names the owner, so someone else's task is simply not there.

use super::db::{Db, Params, Row};
use super::log::Log;
use super::{
    Attempt, Detail, Error, Fingerprint, JournalPart, ListQuery, Listing, Result, Spent, StateWritten, Store,
    StoredTask, listing,
};
use crate::a2a::{Event, Status, Task, Timestamp};
use crate::ids::{AgentId, Caller, Owner, TaskId};

/// Housekeeping takes tasks in batches, so that a backlog cannot fill memory.
pub const BATCH: u32 = 1000;

impl Store {
    /// Whether this request opened one of the task's turns.
    pub async fn has_request(&self, owner: &Owner, id: TaskId, request: Fingerprint) -> Result<bool> {
        let sql = "SELECT 1 FROM tasks WHERE key = ?1 AND request = ?2
                   UNION ALL SELECT 1 FROM turns WHERE task = ?1 AND request = ?2";
        let found = self.read_task(owner, id, move |db, _| db.exists(sql, &[&id.key, &request.to_be_bytes()]));
        Ok(found.await? == Some(true))
    }

    pub async fn load(&self, owner: &Owner, id: TaskId, detail: Detail) -> Result<Option<StoredTask>> {
        self.read_task(owner, id, move |db, head| Ok(head.fill(db, detail)?.0)).await
    }

    /// Some of the events that follow number `after`; none only if there are none. [`Error::Stale`] if the task is gone.
    pub async fn events(&self, owner: &Owner, id: TaskId, after: u64) -> Result<Vec<Event>> {
        self.read_task(owner, id, move |db, head| head.log.page(db, after)).await?.ok_or(Error::Stale)
    }

    pub async fn journal_size(&self, owner: &Owner, id: TaskId, turn: u32) -> Result<usize> {
        let sql = "SELECT coalesce(sum(length(json)), 0) FROM journals WHERE task = ? AND turn = ?";
        let size = self.read_task(owner, id, move |db, _| db.row(sql, &[&id.key, &turn], |row| row.get(0)));
        Ok(size.await?.flatten().unwrap_or(0))
    }

    pub async fn journal(&self, owner: &Owner, id: TaskId, turn: u32) -> Result<Vec<JournalPart>> {
        let sql = "SELECT json, verdict FROM journals WHERE task = ? AND turn = ? ORDER BY part";
        let part = |row: &Row| {
            let verdict = row.get::<Option<usize>>(1)?.and_then(|number| StateWritten::ALL.get(number).copied());
            Ok(JournalPart { json: row.get(0)?, verdict })
        };
        Ok(self.read_task(owner, id, move |db, _| db.rows(sql, &[&id.key, &turn], part)).await?.unwrap_or_default())
    }

    pub async fn list(&self, owner: &Owner, query: ListQuery) -> Result<Listing> {
        self.read_as(owner, move |db, owner| listing::list(db, owner, &query)).await
    }

    pub async fn has_context(&self, owner: &Owner, context_id: &str) -> Result<bool> {
        let context_id = context_id.to_owned();
        self.read_as(owner, move |db, owner| has_context(db, owner, &context_id)).await
    }

    /// The tasks that this one delegated, whoever owns them.
    pub async fn children(&self, owner: &Owner, id: TaskId) -> Result<Vec<(Owner, TaskId)>> {
        let children = self.read_task(owner, id, move |db, _| owned(db, "WHERE parent = ?", &[&id.key]));
        Ok(children.await?.unwrap_or_default())
    }

    /// Some of the tasks whose `expires` has passed.
    pub async fn expired(&self, now: Timestamp) -> Result<Vec<(Owner, TaskId)>> {
        self.readers.query(move |db| owned(db, "WHERE expires <= ? LIMIT ?", &[&now, &BATCH])).await
    }

    /// Some of the tasks that ended before this time.
    pub async fn ended_before(&self, time: Timestamp) -> Result<Vec<(Owner, TaskId)>> {
        let filter = "WHERE (owner, state) IN (SELECT owner, state FROM task_counts
                      WHERE count > 0 AND state IN (0, 3, 4, 5, 7)) AND stamp < ? LIMIT ?";
        self.readers.query(move |db| owned(db, filter, &[&time, &BATCH])).await
    }

    /// Runs `work` if the owner has this task.
    pub(super) async fn read_task<T: Send + 'static>(
        &self,
        owner: &Owner,
        id: TaskId,
        work: impl Fn(&dyn Db, Head) -> Result<T> + Send + 'static,
    ) -> Result<Option<T>> {
        self.read_as(owner, move |db, owner| Head::find(db, owner, id)?.map(|head| work(db, head)).transpose()).await
    }

    /// `work` is given the owner's id, if it has one.
    pub(super) async fn read_as<T: Send + 'static>(
        &self,
        owner: &Owner,
        work: impl Fn(&dyn Db, Option<i64>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (readers, owner) = (self.readers.of(&owner.agent.tenant), owner.clone());
        readers.read(move |db| work(db, find_owner(db, &owner)?)).await
    }
}

pub fn find_owner(db: &dyn Db, Owner { agent, caller }: &Owner) -> Result<Option<i64>> {
    let sql = "SELECT id FROM owners WHERE tenant = ? AND agent = ? AND caller = ?";
    db.row(sql, &[&agent.tenant, &agent.name, &caller.as_str()], |row| row.get(0))
}

/// From the columns `tenant, agent, caller`.
pub fn read_owner(row: &Row, first: usize) -> Result<Owner> {
    let agent = AgentId { tenant: row.get(first)?, name: row.get(first + 1)? };
    Ok(Owner { agent, caller: Caller::from_stored(&row.get::<String>(first + 2)?) })
}

/// From the columns `key, secret`, which come first.
pub fn read_id(row: &Row) -> Result<TaskId> {
    Ok(TaskId { key: row.get(0)?, secret: row.get(1)? })
}

/// The key of the task that started a context, if the host made its id.
pub fn founder(context_id: &str) -> Option<i64> {
    TaskId::parse(context_id).map(|id| id.key)
}

/// The tasks of a context, given the owner (?1), the context's id (?2) and its founder (?3).
pub const CONTEXT: &str =
    "(SELECT stamp, key, state FROM tasks INDEXED BY tasks_by_context WHERE owner = ?1 AND context = ?2 AND joined = 1
      UNION ALL SELECT stamp, key, state FROM tasks WHERE key = ?3 AND +owner = ?1 AND context = ?2) AS found";

pub fn has_context(db: &dyn Db, owner: Option<i64>, context_id: &str) -> Result<bool> {
    db.exists(&format!("SELECT 1 FROM {CONTEXT} LIMIT 1"), &[&owner, &context_id.as_bytes(), &founder(context_id)])
}

/// The tasks that `filter` selects, whoever owns them.
pub fn owned(db: &dyn Db, filter: &str, params: Params) -> Result<Vec<(Owner, TaskId)>> {
    let sql = format!(
        "SELECT key, secret, tenant, agent, caller FROM (SELECT key, secret, owner FROM tasks {filter}) AS found
         CROSS JOIN owners WHERE id = owner ORDER BY key"
    );
    db.rows(&sql, params, |row| Ok((read_owner(row, 2)?, read_id(row)?)))
}

/// A task's row.
pub struct Head {
    pub stored: StoredTask,
    pub log: Log,
}

impl Head {
    pub const COLUMNS: &str = "key, secret, context, state, stamp, expires, seq, size, noted, digest, turn, attempt, cancel, opening, trace, cut_offs";

    pub fn find(db: &dyn Db, owner: Option<i64>, id: TaskId) -> Result<Option<Self>> {
        let sql = format!("SELECT {} FROM tasks WHERE key = ? AND secret = ? AND owner = ?", Self::COLUMNS);
        db.row(&sql, &[&id.key, &id.secret, &owner], Self::from_row)
    }

    pub fn from_row(row: &Row) -> Result<Self> {
        let id = read_id(row)?;
        let status = Status { state: row.get(3)?, message: None, timestamp: Some(row.get(4)?) };
        let stored = StoredTask {
            task: Task { id: id.to_string(), context_id: row.get(2)?, status, ..Task::default() },
            reply: None,
            expires: row.get(5)?,
            seq: row.get(6)?,
            spent: Spent { output: row.get(7)?, timeline: row.get(8)? },
            digest: row.get(9)?,
            attempt: Attempt { turn: row.get(10)?, number: row.get(11)? },
            to_cancel: row.get(12)?,
            trace: row.get(14)?,
            cut_offs: row.get(15)?,
        };
        Ok(Self { log: Log { key: id.key, seq: stored.seq, opening: row.get(13)? }, stored })
    }

    /// The task with as much of its log as `detail` asks for, and about how many bytes that is.
    pub fn fill(self, db: &dyn Db, detail: Detail) -> Result<(StoredTask, usize)> {
        let Self { mut stored, log } = self;
        if detail == Detail::Head {
            return Ok((stored, 0));
        }
        stored.task.status = Status::default();
        let size = log.replay(db, detail == Detail::Artifacts, |event| match event {
            Event::Reply(message) => stored.reply = Some(message.clone()),
            event => stored.task.apply(event),
        })?;
        Ok((stored, size))
    }
}
