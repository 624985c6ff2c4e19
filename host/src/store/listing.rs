//! `ListTasks`, read from the indexes.

use super::db::{Db, Param, Row};
use super::tasks::{CONTEXT, Head, founder};
use super::{Cursor, Error, ListQuery, Listing, Result};
use crate::a2a::State;

/// A page ends early once it holds this much, as a hundred large tasks would not fit in memory.
const MAX_PAGE_SIZE: usize = 32 << 20;

const PAGE_OF_STATE: &str = "SELECT stamp, key FROM tasks INDEXED BY tasks_by_state
    WHERE owner = ?1 AND state = ?2 AND stamp >= ?3 AND (stamp, key) < (?4, ?5)
    ORDER BY stamp DESC, key DESC LIMIT ?6";
const COUNT_SINCE: &str =
    "SELECT count(*) FROM tasks INDEXED BY tasks_by_state WHERE owner = ? AND state = ? AND stamp >= ?";

pub fn list(db: &dyn Db, owner: Option<i64>, query: &ListQuery) -> Result<Listing> {
    let (mut places, total) = find(db, owner, query)?;
    places.sort_unstable_by(|a, b| b.cmp(a));
    let sql = format!("SELECT {} FROM tasks WHERE key = ?", Head::COLUMNS);
    let (mut tasks, mut page_size) = (Vec::new(), 0);
    for place in places.iter().take(query.limit) {
        let head = db.row(&sql, &[&place.key], Head::from_row)?.ok_or(Error::Stale)?;
        let (stored, size) = head.fill(db, query.detail)?;
        tasks.push(stored.task);
        page_size += size;
        if page_size > MAX_PAGE_SIZE {
            break;
        }
    }
    let next = (places.len() > tasks.len()).then(|| places[tasks.len() - 1]);
    Ok(Listing { tasks, next, total })
}

/// Enough matches to fill the page and tell whether more follow, and the number of all matches.
fn find(db: &dyn Db, owner: Option<i64>, query: &ListQuery) -> Result<(Vec<Cursor>, u64)> {
    // State 0 is a bare reply, which is never listed.
    let (first, last) = query.state.map_or((1, State::ALL.len() as u8 - 1), |state| (state as u8, state as u8));
    let since = query.since.map_or(i64::MIN, |since| since.0);
    let (stamp, key) = query.after.map_or((i64::MAX, i64::MAX), |after| (after.stamp.0, after.key));
    let limit = query.limit + 1;
    let place = |row: &Row| Ok(Cursor { stamp: row.get(0)?, key: row.get(1)? });
    let number = |row: &Row| row.get::<u64>(0);

    if let Some(context) = &query.context_id {
        let matches = format!("{CONTEXT} WHERE state BETWEEN ?4 AND ?5 AND stamp >= ?6");
        let page = format!(
            "SELECT stamp, key FROM {matches} AND (stamp, key) < (?7, ?8) ORDER BY stamp DESC, key DESC LIMIT ?9"
        );
        let params: [&dyn Param; 9] =
            [&owner, &context.as_bytes(), &founder(context), &first, &last, &since, &stamp, &key, &limit];
        let total = db.row(&format!("SELECT count(*) FROM {matches}"), &params[..6], number)?;
        return Ok((db.rows(&page, &params, place)?, total.unwrap_or(0)));
    }

    let sql = "SELECT state, count FROM task_counts WHERE owner = ? AND state BETWEEN ? AND ? AND count > 0";
    let counts = db.rows(sql, &[&owner, &first, &last], |row| Ok((row.get::<u8>(0)?, row.get::<u64>(1)?)))?;
    let (mut places, mut total) = (Vec::new(), 0);
    for (state, count) in counts {
        places.extend(db.rows(PAGE_OF_STATE, &[&owner, &state, &since, &stamp, &key, &limit], place)?);
        total += match query.since {
            Some(_) => db.row(COUNT_SINCE, &[&owner, &state, &since], number)?.unwrap_or(0),
            None => count,
        };
    }
    Ok((places, total))
}
