//! Writing tasks. Each function checks all that it needs before its first write.

use rusqlite::params;

use super::log::Encoded;
use super::pushes::{self, SealedPush};
use super::tasks::{self, Head};
use super::writer::Tx;
use super::{Sql, state};
use crate::a2a::{Event, State, Timestamp};
use crate::ids::{Owner, TaskId};
use crate::store::{Append, Attempt, Error, Result, Space};

/// Returns whether the task has push configs.
pub fn append(tx: &mut Tx, write: &Append, encoded: &Encoded, push: Option<SealedPush>) -> Result<bool> {
    let owner = tx.owner_id(&write.owner)?;
    let status = write.events.iter().rev().find_map(|event| match event {
        Event::Status(status) => Some((status.state, status.timestamp.unwrap_or_default())),
        Event::Reply(_) => Some((State::Unspecified, Timestamp::now())),
        Event::Received(_) | Event::Artifact(_) => None,
    });
    if write.after == 0 {
        create(tx, owner, write, status.ok_or(Error::Stale)?, encoded)?;
    } else {
        advance(tx, owner, write, status)?;
    }
    encoded.insert_rows(tx, write.id.key)?;
    if let Some(push) = &push {
        pushes::insert(tx, write.id, push, write.after)?;
    }
    let may_have_pushes = write.after > 0 || push.is_some();
    Ok(may_have_pushes && tx.run("UPDATE pushes SET pending = 1 WHERE task = ?", [write.id.key])? > 0)
}

fn create(tx: &mut Tx, owner: i64, write: &Append, (state, stamp): (State, Timestamp), log: &Encoded) -> Result<()> {
    let turn = write.opens.as_ref().ok_or(Error::Stale)?;
    let [fuel, peak_memory, micros, requests, traffic] = receipt(write);
    tx.run(
        "INSERT INTO tasks VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        params![
            write.id.key,
            write.id.secret,
            owner,
            turn.context_id,
            tasks::founder(&turn.context_id) != Some(write.id.key),
            state as u8,
            stamp.0,
            write.expires.map(|time| time.0),
            write.events.len(),
            write.size,
            turn.digest.0,
            write.attempt.turn,
            write.attempt.number,
            turn.request.map(u128::to_be_bytes),
            stamp.0,
            fuel,
            peak_memory,
            micros,
            requests,
            traffic,
            log.opening,
        ],
    )?;
    tx.count(owner, state, 1);
    Ok(())
}

fn advance(tx: &mut Tx, owner: i64, write: &Append, status: Option<(State, Timestamp)>) -> Result<()> {
    let key = write.id.key;
    let sql = "SELECT state, stamp, turn, attempt FROM tasks WHERE key = ? AND secret = ? AND owner = ? AND seq = ?";
    let found = tx.row(sql, (key, write.id.secret, owner, write.after), |row| {
        Ok((tasks::state(row.get(0)?), Timestamp(row.get(1)?), Attempt { turn: row.get(2)?, number: row.get(3)? }))
    })?;
    let (before, stamp, attempt) = found.ok_or(Error::Stale)?;
    let in_order = match write.opens {
        Some(_) => before.is_paused() && write.attempt.turn == attempt.turn + 1,
        None => (before.is_active() || before.is_paused()) && write.attempt == attempt,
    };
    if !in_order {
        return Err(Error::Stale);
    }

    let (state, stamp) = status.unwrap_or((before, stamp));
    if let Some(turn) = &write.opens {
        tx.run(
            "INSERT INTO turns SELECT key, turn, attempt, request, started, fuel, peak_memory, micros, requests, traffic
             FROM tasks WHERE key = ?",
            [key],
        )?;
        tx.run(
            "UPDATE tasks SET turn = ?, attempt = ?, request = ?, started = ? WHERE key = ?",
            (write.attempt.turn, write.attempt.number, turn.request.map(u128::to_be_bytes), stamp.0, key),
        )?;
    }
    if write.opens.is_some() || write.receipt.is_some() {
        let [fuel, peak_memory, micros, requests, traffic] = receipt(write);
        let sql = "UPDATE tasks SET fuel = ?, peak_memory = ?, micros = ?, requests = ?, traffic = ? WHERE key = ?";
        tx.run(sql, (fuel, peak_memory, micros, requests, traffic, key))?;
    }
    tx.run("UPDATE tasks SET seq = seq + ?, size = ? WHERE key = ?", (write.events.len(), write.size, key))?;
    // Kept apart so that a commit of chunks alone rewrites no index.
    if status.is_some() {
        let sql = "UPDATE tasks SET state = ?, stamp = ?, expires = ? WHERE key = ?";
        tx.run(sql, (state as u8, stamp.0, write.expires.map(|time| time.0), key))?;
        tx.count(owner, before, -1);
        tx.count(owner, state, 1);
    }
    Ok(())
}

fn receipt(write: &Append) -> [Option<i64>; 5] {
    let Some(used) = write.receipt else { return [None; 5] };
    [used.fuel, used.peak_memory, used.micros, used.requests, used.traffic]
        .map(|n| Some(n.try_into().unwrap_or(i64::MAX)))
}

pub fn delete(tx: &mut Tx, owner: &Owner, id: TaskId) -> Result<()> {
    let owner_id = tx.owner_id(owner)?;
    let task = Head::find(tx, Some(owner_id), id)?.ok_or(Error::Stale)?.stored.task;
    if task.status.state.is_active() || task.status.state.is_paused() {
        return Err(Error::Stale);
    }
    tx.run("DELETE FROM tasks WHERE key = ?", [id.key])?;
    for table in ["turns", "events", "pushes"] {
        tx.run(&format!("DELETE FROM {table} WHERE task = ?"), [id.key])?;
    }
    tx.count(owner_id, task.status.state, -1);
    state::remove(tx, &Space::Task(owner.clone(), id))?;
    if !tasks::has_context(tx, Some(owner_id), &task.context_id)? {
        state::remove(tx, &Space::Context(owner.clone(), task.context_id))?;
    }
    Ok(())
}
