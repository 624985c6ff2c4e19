//! Finding all that a tenant or a caller has stored, to export it or to erase it.

use super::db::{Row, Tx};
use super::tally::{OWNERS_REMOVED, add_usage};
use super::tasks::{BATCH, find_owner, owned, read_owner};
use super::{Error, Receipt, Result, Store, registry, resends, state};
use crate::a2a::Day;
use crate::ids::{Caller, Name, Owner, TaskId, Tenant, unique_id};

const STATE_PER_PAGE: u32 = 64;

pub struct StateEntry {
    pub agent: Name,
    /// Empty for the agent scope.
    pub caller: String,
    pub space: String,
    pub key: String,
    pub value: Vec<u8>,
    /// Where the next page starts.
    pub place: (i64, Vec<u8>),
}

impl Store {
    /// With those whose first write is still queued.
    pub async fn owners(&self, tenant: &Tenant) -> Result<Vec<Owner>> {
        self.writer.flush().await;
        let (sql, own) = ("SELECT tenant, agent, caller FROM owners WHERE tenant = ? ORDER BY id", tenant.clone());
        self.surveyors.of(tenant).query(move |db| db.rows(sql, &[&own], |row| read_owner(row, 0))).await
    }

    /// Some of the owner's tasks, bare replies included, in order of key.
    pub async fn task_ids(&self, owner: &Owner, after: i64) -> Result<Vec<TaskId>> {
        let (filter, owner) = ("WHERE owner = ? AND key > ? ORDER BY key LIMIT ?", owner.clone());
        let surveyors = self.surveyors.of(&owner.agent.tenant);
        let found = surveyors.read(move |db| owned(db, filter, &[&find_owner(db, &owner)?, &after, &BATCH])).await?;
        Ok(found.into_iter().map(|(_, id)| id).collect())
    }

    /// Some of the tenant's state, in a fixed order.
    pub async fn state_entries(&self, tenant: &Tenant, (space, key): (i64, Vec<u8>)) -> Result<Vec<StateEntry>> {
        let sql = "SELECT agent, caller, name, key, value, space FROM state JOIN spaces ON id = space
                   WHERE tenant = ? AND (space, key) > (?, ?) ORDER BY space, key LIMIT ?";
        let read = |row: &Row| {
            let (value, place) = (row.get(4)?, (row.get(5)?, row.get(3)?));
            Ok(StateEntry {
                agent: row.get(0)?,
                caller: row.get(1)?,
                space: row.get(2)?,
                key: row.get(3)?,
                value,
                place,
            })
        };
        let own = tenant.clone();
        self.surveyors.of(tenant).query(move |db| db.rows(sql, &[&own, &space, &key, &STATE_PER_PAGE], read)).await
    }

    /// Removes what is left of an owner whose tasks were deleted; [`Error::Stale`] if it has one again.
    /// Its usage moves to the caller `erased`, so that erasing lowers no bill.
    pub async fn erase_owner(&self, owner: &Owner) -> Result<()> {
        let (writer, owner) = (self.writer.of(&owner.agent.tenant), owner.clone());
        writer.write_alone(true, move |tx| erase_owner(tx, &owner)).await
    }

    /// Removes what is left of a tenant whose owners were erased; [`Error::Stale`] if it has a task again.
    pub async fn erase_tenant(&self, tenant: &Tenant) -> Result<()> {
        let (writer, tenant) = (self.writer.of(tenant), tenant.clone());
        let erase = writer.write_alone(true, move |tx| {
            tx.wait_for_other_writers()?;
            // SQLite gives a removed owner's id to the next one, who would inherit what was left under it.
            if tx.exists("SELECT 1 FROM owners JOIN tasks ON owner = id WHERE tenant = ? LIMIT 1", &[&tenant])? {
                return Err(Error::Stale);
            }
            tx.write_tally()?;
            let sql = "DELETE FROM state WHERE space IN (SELECT id FROM spaces WHERE tenant = ?)";
            tx.run(sql, &[&tenant])?;
            for table in ["usage", "task_counts"] {
                tx.run(
                    &format!("DELETE FROM {table} WHERE owner IN (SELECT id FROM owners WHERE tenant = ?)"),
                    &[&tenant],
                )?;
            }
            for table in ["spaces", "owners", "meters", "records", "secrets", "audit"] {
                tx.run(&format!("DELETE FROM {table} WHERE tenant = ?"), &[&tenant])?;
            }
            forget_owners(tx)?;
            registry::note_change(tx)
        });
        erase.await
    }

    /// Clears the last traces of deleted tasks.
    pub async fn finish_erasing(&self) -> Result<()> {
        self.writer.write(|tx| resends::remove_orphans(tx)).await?;
        self.scrub().await
    }
}

fn erase_owner(tx: &mut Tx, owner: &Owner) -> Result<()> {
    // Another writer could be adding a task for it, unseen.
    tx.wait_for_other_writers()?;
    let Some(id) = find_owner(&**tx, owner)? else { return Ok(()) };
    if tx.exists("SELECT 1 FROM tasks WHERE owner = ? LIMIT 1", &[&id])? {
        return Err(Error::Stale);
    }
    // Earlier writes of this group may have sums for it.
    tx.write_tally()?;
    let names: [&dyn super::db::Param; 3] = [&owner.agent.tenant, &owner.agent.name, &owner.caller.as_str()];
    for space in
        tx.rows("SELECT id FROM spaces WHERE tenant = ? AND agent = ? AND caller = ?", &names, |row| row.get(0))?
    {
        state::remove_by_id(tx, space)?;
    }
    super::audit::remove(tx, &owner.agent.tenant, "ring = ? AND caller = ?", [names[1], names[2]])?;
    let heir = tx.owner_id(&Owner { agent: owner.agent.clone(), caller: Caller::erased() })?;
    if heir != id {
        let sql = format!("DELETE FROM usage WHERE owner = ? RETURNING day, turns, {}", Receipt::COLUMNS);
        for (day, turns, sum) in tx.rows(&sql, &[&id], |row| Ok((row.get(0)?, row.get(1)?, Receipt::read(row, 2)?)))? {
            add_usage(&**tx, heir, Day(day), turns, &sum.unwrap_or_default())?;
        }
        tx.run("DELETE FROM task_counts WHERE owner = ?", &[&id])?;
        tx.run("DELETE FROM owners WHERE id = ?", &[&id])?;
    }
    forget_owners(tx)
}

/// Makes every writer, here and elsewhere, look its owners up again.
fn forget_owners(tx: &mut Tx) -> Result<()> {
    tx.tally.forget_owners();
    tx.set_meta(OWNERS_REMOVED, &unique_id())
}

#[cfg(test)]
mod tests {
    use futures_util::future::try_join_all;

    use super::*;
    use crate::a2a::{Event, State, Status};
    use crate::ids::Digest;
    use crate::store::{Append, Attempt, JournalChange, Location, NewTurn, Purpose};

    fn ended_task(store: &Store, caller: usize) -> Append {
        let (context_id, digest, trace) = (String::new(), Digest::of(b""), Default::default());
        Append {
            owner: Owner {
                agent: "acme/echo".parse().unwrap(),
                caller: Caller::key(&format!("c{caller}").parse().unwrap()),
            },
            id: store.new_task(None),
            attempt: Attempt { turn: 1, number: 1 },
            after: 0,
            events: [Event::Status(Status::now(State::Completed, None))].into(),
            opens: Some(NewTurn { context_id, digest, request: None, parent: None, trace, push: None }),
            receipt: None,
            spent: Default::default(),
            expires: None,
            journal: JournalChange::None,
            notes: None,
            state: None,
        }
    }

    #[tokio::test]
    async fn an_erasure_sees_queued_tasks_and_leaves_none_without_its_owner() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(Location::Folder(folder.path().into()), Purpose::Host, None).await.unwrap();
        let tenant = "acme".parse().unwrap();
        let queued = try_join_all((0..25).map(|caller| store.append(ended_task(&store, caller))));
        let (stored, owners) = tokio::join!(biased; queued, store.owners(&tenant));
        assert_eq!((stored.unwrap().len(), owners.as_ref().unwrap().len()), (25, 25));

        for owner in owners.unwrap() {
            assert!(matches!(store.erase_tenant(&tenant).await, Err(Error::Stale)));
            store.delete(&owner, store.task_ids(&owner, 0).await.unwrap()[0]).await.unwrap();
        }
        store.erase_tenant(&tenant).await.unwrap();
        assert!(store.owners(&tenant).await.unwrap().is_empty());
    }
}
