//! Writing tasks. Each function checks all that it needs before its first write.

use super::db::Tx;
use super::log::Encoded;
use super::pushes::{self, SealedPush};
use super::tasks::{self, Head};
use super::{
    Append, Appended, Attempt, Error, JournalChange, Receipt, Result, Space, StateWritten, Store, resends, state,
};
use crate::a2a::{Event, State, Timestamp};
use crate::ids::{Owner, TaskId};

/// About what a task's row and its index entries take.
const ROW_SIZE: usize = 256;

impl Store {
    /// Adds to a task's log, and creates the task if these are its first events.
    pub async fn append(&self, mut write: Append) -> Result<Appended> {
        let encoded = Encoded::new(write.after, &write.events, write.events.iter().map(Event::size).sum());
        let push = write.opens.as_mut().and_then(|turn| turn.push.take());
        let push = push.map(|push| pushes::seal(&self.vault, write.id, &push)).transpose()?;
        let locks_more = write.state.is_some() || write.opens.as_ref().is_some_and(|turn| turn.parent.is_some());
        let writer = self.writer.of(&write.owner.agent.tenant);
        writer.write_alone(locks_more, move |tx| append(tx, &write, &encoded, push.as_ref())).await
    }

    /// Removes a task that has ended, with all that is kept for it. The sums of its receipts stay.
    pub async fn delete(&self, owner: &Owner, id: TaskId) -> Result<()> {
        let (writer, owner) = (self.writer.of(&owner.agent.tenant), owner.clone());
        writer.write_alone(true, move |tx| delete(tx, &owner, id)).await
    }
}

fn append(tx: &mut Tx, write: &Append, encoded: &Encoded, push: Option<&SealedPush>) -> Result<Appended> {
    let (owner, key, tenant) = (tx.owner_id(&write.owner)?, write.id.key, &write.owner.agent.tenant);
    let status = write.events.iter().rev().find_map(|event| match event {
        Event::Status(status) => Some((status.state, status.timestamp.unwrap_or_default())),
        Event::Reply(_) => Some((State::Unspecified, Timestamp::now())),
        Event::Received(_) | Event::Artifact(_) => None,
    });
    let journal = if let JournalChange::Add { json, .. } = &write.journal { json.len() } else { 0 };
    let mut added = encoded.size() + journal + write.notes.as_ref().map_or(0, Vec::len);
    if write.after == 0 {
        added += ROW_SIZE;
        create(tx, owner, write, status.ok_or(Error::Stale)?, encoded, added)?;
    } else {
        advance(tx, owner, write, status, added)?;
    }
    tx.tally.store(tenant, added as i64);
    tx.size += added + write.state.as_ref().and_then(|change| change.value.as_ref()).map_or(0, Vec::len);
    if let Some(receipt) = &write.receipt {
        tx.tally.bill(tenant, owner, receipt);
    }
    encoded.insert_rows(&**tx, key)?;
    let verdict = write.state.as_ref().map(|change| state::write(tx, change)).transpose()?;
    change_journal(tx, write, verdict)?;
    if let Some(notes) = &write.notes {
        tx.run("INSERT INTO notes (task, json) VALUES (?, ?)", &[&key, notes])?;
    }
    if let Some(push) = push {
        pushes::insert(tx, write.id, push, write.after)?;
    }
    let may_have_pushes = (write.after > 0 || push.is_some()) && !write.events.is_empty();
    Ok(Appended { has_pushes: may_have_pushes && pushes::make_pending(tx, key)?, verdict })
}

fn create(
    tx: &mut Tx,
    owner: i64,
    write: &Append,
    (state, stamp): (State, Timestamp),
    log: &Encoded,
    stored: usize,
) -> Result<()> {
    let (turn, id) = (write.opens.as_ref().ok_or(Error::Stale)?, write.id);
    let [fuel, peak_memory, micros, requests, traffic, tokens] = receipt(write);
    // Another host may have made the same key.
    let sql = "INSERT INTO tasks (key, secret, owner, context, joined, parent, state, stamp, expires, seq, size, noted,
        stored, digest, host, cancel, cut_offs, turn, attempt, request, started, trace, fuel, peak_memory, micros, requests,
        traffic, tokens, opening) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 0, 0, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
        /*pg ON CONFLICT DO NOTHING pg*/";
    let made = tx.run(
        sql,
        &[
            &id.key,
            &id.secret,
            &owner,
            &turn.context_id.as_bytes(),
            &(tasks::founder(&turn.context_id) != Some(id.key)),
            &turn.parent.map(|parent| parent.key),
            &state,
            &stamp,
            &write.expires,
            &write.events.len(),
            &write.spent.output,
            &write.spent.timeline,
            &stored,
            &turn.digest,
            // Kept small in a task that needs no lease.
            &if state.is_active() { tx.host } else { 0 },
            &write.attempt.turn,
            &write.attempt.number,
            &turn.request.map(u128::to_be_bytes),
            &started(write, stamp),
            &turn.trace,
            &fuel,
            &peak_memory,
            &micros,
            &requests,
            &traffic,
            &tokens,
            &log.opening,
        ],
    )?;
    if made == 0 {
        return Err(Error::Stale);
    }
    if !resends::claim(tx, turn.request, id)? {
        tx.run("DELETE FROM tasks WHERE key = ?", &[&id.key])?;
        return Err(Error::Stale);
    }
    if let Some(parent) = turn.parent.filter(|_| !state.is_terminal()) {
        // The parent may have been stopped while this write was on its way.
        let sql = "SELECT state FROM tasks WHERE key = ? /*pg FOR UPDATE pg*/";
        if let Some(State::Canceled | State::Failed) | None = tx.row(sql, &[&parent.key], |row| row.get(0))? {
            tx.run("UPDATE tasks SET cancel = 1 WHERE key = ?", &[&id.key])?;
        }
    }
    tx.tally.count(owner, state, 1);
    Ok(())
}

/// The time of a turn's first status.
fn started(write: &Append, otherwise: Timestamp) -> Timestamp {
    let first =
        write.events.iter().find_map(|event| if let Event::Status(status) = event { status.timestamp } else { None });
    first.unwrap_or(otherwise)
}

fn advance(tx: &mut Tx, owner: i64, write: &Append, status: Option<(State, Timestamp)>, added: usize) -> Result<()> {
    let key = write.id.key;
    let sql = "SELECT state, turn, attempt FROM tasks WHERE key = ? AND secret = ? AND owner = ? AND seq = ?
               /*pg FOR UPDATE pg*/";
    let found = tx.row(sql, &[&key, &write.id.secret, &owner, &write.after], |row| {
        Ok((row.get::<State>(0)?, Attempt { turn: row.get(1)?, number: row.get(2)? }))
    })?;
    let (before, attempt) = found.ok_or(Error::Stale)?;
    let in_order = match write.opens {
        Some(_) => before.is_paused() && write.attempt.turn == attempt.turn + 1,
        None => (before.is_active() || before.is_paused()) && write.attempt == attempt,
    };
    if !in_order {
        return Err(Error::Stale);
    }
    if let Some(turn) = &write.opens {
        let columns = format!("turn, attempt, request, started, trace, {}", Receipt::COLUMNS);
        tx.run(
            &format!("INSERT INTO turns (task, {columns}) SELECT key, {columns} FROM tasks WHERE key = ?"),
            &[&key],
        )?;
        let sql = "UPDATE tasks SET turn = ?, attempt = ?, request = ?, started = ?, trace = ?, host = ?, cut_offs = 0 WHERE key = ?";
        let (request, started) = (turn.request.map(u128::to_be_bytes), started(write, Timestamp::now()));
        tx.run(sql, &[&write.attempt.turn, &write.attempt.number, &request, &started, &turn.trace, &tx.host, &key])?;
    }
    if write.opens.is_some() || write.receipt.is_some() {
        let [fuel, peak_memory, micros, requests, traffic, tokens] = receipt(write);
        let sql = "UPDATE tasks SET fuel = ?, peak_memory = ?, micros = ?, requests = ?, traffic = ?, tokens = ?
                   WHERE key = ?";
        tx.run(sql, &[&fuel, &peak_memory, &micros, &requests, &traffic, &tokens, &key])?;
    }
    let sql = "UPDATE tasks SET seq = seq + ?, size = ?, noted = ?, stored = stored + ? WHERE key = ?";
    tx.run(sql, &[&write.events.len(), &write.spent.output, &write.spent.timeline, &added, &key])?;
    // Kept apart so that a commit of chunks alone rewrites no index.
    if let Some((state, stamp)) = status {
        let sql = "UPDATE tasks SET state = ?, stamp = ?, expires = ?, cancel = cancel * ? WHERE key = ?";
        tx.run(sql, &[&state, &stamp, &write.expires, &!state.is_terminal(), &key])?;
        tx.tally.count(owner, before, -1);
        tx.tally.count(owner, state, 1);
        if matches!(state, State::Canceled | State::Failed) {
            // A child that has ended may have left children of its own behind.
            let sql = "WITH RECURSIVE tree (member) AS
                (SELECT key FROM tasks WHERE parent = ? UNION SELECT key FROM tree JOIN tasks ON parent = member)
                UPDATE tasks SET cancel = 1 WHERE key IN (SELECT member FROM tree) AND +state IN (1, 2, 6, 8)";
            tx.run(sql, &[&key])?;
        }
    }
    if !write.events.is_empty() {
        tx.tally.changed.insert(key);
    }
    Ok(())
}

fn receipt(write: &Append) -> [Option<u64>; 6] {
    let Some(used) = write.receipt else { return [None; 6] };
    [used.fuel, used.peak_memory, used.micros, used.requests, used.traffic, used.tokens].map(Some)
}

fn change_journal(tx: &mut Tx, write: &Append, verdict: Option<StateWritten>) -> Result<()> {
    let (key, turn) = (write.id.key, write.attempt.turn);
    match &write.journal {
        JournalChange::None => {}
        JournalChange::Add { part, json } => {
            let sql = "INSERT INTO journals (task, turn, part, verdict, json) VALUES (?, ?, ?, ?, ?)";
            tx.run(sql, &[&key, &turn, part, &verdict.map(|verdict| verdict as u8), json])?;
        }
        JournalChange::Drop => {
            let sql = "DELETE FROM journals WHERE task = ? AND turn = ? RETURNING length(json)";
            let freed: i64 = tx.rows(sql, &[&key, &turn], |row| row.get::<i64>(0))?.iter().sum();
            tx.run("UPDATE tasks SET stored = stored - ? WHERE key = ?", &[&freed, &key])?;
            tx.tally.store(&write.owner.agent.tenant, -freed);
        }
    }
    Ok(())
}

fn delete(tx: &mut Tx, owner: &Owner, id: TaskId) -> Result<()> {
    let owner_id = tasks::find_owner(&**tx, owner)?.ok_or(Error::Stale)?;
    let task = Head::find(&**tx, Some(owner_id), id)?.ok_or(Error::Stale)?.stored.task;
    if task.status.state.is_active() || task.status.state.is_paused() {
        return Err(Error::Stale);
    }
    resends::release(tx, id)?;
    let stored = tx.row("DELETE FROM tasks WHERE key = ? RETURNING stored", &[&id.key], |row| row.get::<i64>(0))?;
    tx.tally.store(&owner.agent.tenant, -stored.ok_or(Error::Stale)?);
    for table in ["turns", "events", "files", "journals", "notes", "pushes"] {
        tx.run(&format!("DELETE FROM {table} WHERE task = ?"), &[&id.key])?;
    }
    tx.tally.count(owner_id, task.status.state, -1);
    state::remove(tx, &Space::Task(owner.clone(), id))?;
    // Locked first, or two writers that delete a context's last tasks would each see the other's.
    if let Some(space) = state::lock(tx, &Space::Context(owner.clone(), task.context_id.clone()))?
        && !tasks::has_context(&**tx, Some(owner_id), &task.context_id)?
    {
        state::remove_by_id(tx, space)?;
    }
    Ok(())
}
