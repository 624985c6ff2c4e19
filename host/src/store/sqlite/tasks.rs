//! Reading tasks. Every lookup names the owner, so someone else's task is simply not there.

use async_trait::async_trait;
use rusqlite::{Connection, Row};

use super::log::{Encoded, Log};
use super::{Sql, Sqlite, listing, pushes, task_writes};
use crate::a2a::{Event, State, Status, Task, Timestamp};
use crate::ids::{AgentId, Caller, Digest, Owner, TaskId};
use crate::store::{Append, Attempt, Detail, Error, Fingerprint, ListQuery, Listing, Result, StoredTask, Tasks};

/// Housekeeping takes expired tasks in batches, so that a backlog cannot fill memory.
const EXPIRY_BATCH: u32 = 1000;

#[async_trait]
impl Tasks for Sqlite {
    fn new_task(&self, request: Option<Fingerprint>) -> TaskId {
        self.resends.new_task(request, &self.writer)
    }

    async fn find_request(&self, request: Fingerprint) -> Result<Option<TaskId>> {
        self.resends.find(request, &self.readers).await
    }

    async fn has_request(&self, owner: &Owner, id: TaskId, request: Fingerprint) -> Result<bool> {
        let sql = "SELECT 1 FROM tasks WHERE key = ?1 AND request = ?2
                   UNION ALL SELECT 1 FROM turns WHERE task = ?1 AND request = ?2";
        let found = self.read_task(owner, id, move |db, _| db.row(sql, (id.key, request.to_be_bytes()), |_| Ok(())));
        Ok(found.await?.flatten().is_some())
    }

    async fn append(&self, mut write: Append) -> Result<bool> {
        let encoded = Encoded::new(write.after, &write.events)?;
        let push = write.opens.as_mut().and_then(|turn| turn.push.take());
        let push = push.map(|push| pushes::seal(&self.vault, write.id, &push)).transpose()?;
        self.writer.write(move |tx| task_writes::append(tx, &write, &encoded, push)).await
    }

    async fn load(&self, owner: &Owner, id: TaskId, detail: Detail) -> Result<Option<StoredTask>> {
        self.read_task(owner, id, move |db, head| Ok(head.fill(db, detail)?.0)).await
    }

    async fn events(&self, owner: &Owner, id: TaskId, after: u64) -> Result<Vec<Event>> {
        Ok(self.read_task(owner, id, move |db, head| head.log.page(db, after)).await?.unwrap_or_default())
    }

    async fn list(&self, owner: &Owner, query: ListQuery) -> Result<Listing> {
        let owner = owner.clone();
        self.readers.read(move |db| listing::list(db, &owner, &query)).await
    }

    async fn has_context(&self, owner: &Owner, context_id: &str) -> Result<bool> {
        let (owner, context_id) = (owner.clone(), context_id.to_owned());
        self.readers.read(move |db| has_context(db, find_owner(db, &owner)?, &context_id)).await
    }

    async fn delete(&self, owner: &Owner, id: TaskId) -> Result<()> {
        let owner = owner.clone();
        self.writer.write(move |tx| task_writes::delete(tx, &owner, id)).await
    }

    async fn active(&self) -> Result<Vec<(Owner, TaskId)>> {
        let filter = "INDEXED BY tasks_unfinished WHERE state IN (1, 2, 6, 8) AND state <= 2";
        self.readers.read(move |db| owned(db, filter, [])).await
    }

    async fn expired(&self, now: Timestamp) -> Result<Vec<(Owner, TaskId)>> {
        self.readers.read(move |db| owned(db, "WHERE expires <= ? LIMIT ?", (now.0, EXPIRY_BATCH))).await
    }
}

impl Sqlite {
    /// Runs `work` if the owner has this task.
    pub(super) async fn read_task<T: Send + 'static>(
        &self,
        owner: &Owner,
        id: TaskId,
        work: impl FnOnce(&Connection, Head) -> Result<T> + Send + 'static,
    ) -> Result<Option<T>> {
        let owner = owner.clone();
        self.readers
            .read(move |db| Head::find(db, find_owner(db, &owner)?, id)?.map(|head| work(db, head)).transpose())
            .await
    }
}

pub fn names(owner: &Owner) -> (&str, &str, &str) {
    (owner.agent.tenant.as_str(), owner.agent.name.as_str(), owner.caller.as_str())
}

pub fn find_owner(db: &Connection, owner: &Owner) -> Result<Option<i64>> {
    db.row("SELECT id FROM owners WHERE tenant = ? AND agent = ? AND caller = ?", names(owner), |row| row.get(0))
}

/// The key of the task that started a context, if the host made its id.
pub fn founder(context_id: &str) -> Option<i64> {
    TaskId::parse(context_id).map(|id| id.key)
}

/// The tasks of a context, given the owner (?1), the context's id (?2) and its founder (?3).
pub const CONTEXT: &str =
    "(SELECT stamp, key, state FROM tasks INDEXED BY tasks_by_context WHERE owner = ?1 AND context = ?2 AND joined
    UNION ALL SELECT stamp, key, state FROM tasks WHERE key = ?3 AND +owner = ?1 AND context = ?2)";

pub fn has_context(db: &Connection, owner: Option<i64>, context_id: &str) -> Result<bool> {
    Ok(db.row(&format!("SELECT 1 FROM {CONTEXT}"), (owner, context_id, founder(context_id)), |_| Ok(()))?.is_some())
}

/// The tasks that `filter` selects, whoever owns them.
pub fn owned(db: &Connection, filter: &str, params: impl rusqlite::Params) -> Result<Vec<(Owner, TaskId)>> {
    let tasks = format!("SELECT key, secret, owner FROM tasks {filter}");
    let sql = format!("SELECT key, secret, tenant, agent, caller FROM ({tasks}) CROSS JOIN owners ON id = owner");
    db.rows(&sql, params, |row| {
        let text = |column| row.get::<_, String>(column);
        let agent = AgentId {
            tenant: text(2)?.parse().map_err(Error::failed)?,
            name: text(3)?.parse().map_err(Error::failed)?,
        };
        let caller = Caller::from_stored(&text(4)?).ok_or_else(|| Error::failed("a stored caller is damaged"))?;
        Ok((Owner { agent, caller }, TaskId { key: row.get(0)?, secret: row.get(1)? }))
    })
}

/// A task's row.
pub struct Head {
    pub stored: StoredTask,
    pub log: Log,
}

impl Head {
    pub const COLUMNS: &str = "key, secret, context, state, stamp, expires, seq, size, digest, turn, attempt, opening";

    pub fn find(db: &Connection, owner: Option<i64>, id: TaskId) -> Result<Option<Self>> {
        let sql = format!("SELECT {} FROM tasks WHERE key = ? AND secret = ? AND owner = ?", Self::COLUMNS);
        db.row(&sql, (id.key, id.secret, owner), Self::from_row)
    }

    pub fn from_row(row: &Row) -> rusqlite::Result<Self> {
        let id = TaskId { key: row.get(0)?, secret: row.get(1)? };
        let status = Status { state: state(row.get(3)?), message: None, timestamp: Some(Timestamp(row.get(4)?)) };
        let stored = StoredTask {
            task: Task { id: id.to_string(), context_id: row.get(2)?, status, ..Task::default() },
            reply: None,
            expires: row.get::<_, Option<i64>>(5)?.map(Timestamp),
            seq: row.get(6)?,
            size: row.get(7)?,
            digest: Digest(row.get(8)?),
            attempt: Attempt { turn: row.get(9)?, number: row.get(10)? },
        };
        Ok(Self { log: Log { key: id.key, seq: stored.seq, opening: row.get(11)? }, stored })
    }

    /// The task with as much of its log as `detail` asks for, and about how many bytes that is.
    pub fn fill(self, db: &Connection, detail: Detail) -> Result<(StoredTask, usize)> {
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

pub fn state(number: usize) -> State {
    State::ALL.get(number).copied().unwrap_or_default()
}
