//! Sums that many writes add to. A group of writes gathers them, and commits each with one statement, in a fixed
//! order so that two hosts cannot deadlock over them.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::mem::take;

use super::db::Db;
use super::tasks::find_owner;
use super::{Error, Receipt, Result, leases};
use crate::a2a::{Day, State};
use crate::ids::{Owner, Tenant};

const MAX_CACHED_OWNERS: usize = 100_000;
/// A key in `meta` that changes whenever an owner is removed.
pub const OWNERS_REMOVED: &str = "owners removed";

#[derive(Default)]
pub struct Tally {
    owners: HashMap<Owner, i64>,
    owners_as_of: Option<String>,
    counts: BTreeMap<(i64, u8), i64>,
    usage: BTreeMap<i64, (u64, Receipt)>,
    meters: BTreeMap<Tenant, (i64, Receipt)>,
    /// The keys of tasks that other hosts may be watching.
    pub changed: BTreeSet<i64>,
}

impl Tally {
    pub fn begin(&mut self, db: &dyn Db) -> Result<()> {
        let as_of = db.meta(OWNERS_REMOVED)?;
        if as_of != self.owners_as_of {
            self.owners_as_of = as_of;
            self.forget_owners();
        }
        Ok(())
    }

    pub fn forget_owners(&mut self) {
        self.owners.clear();
    }

    pub fn owner_id(&mut self, db: &dyn Db, owner: &Owner) -> Result<i64> {
        if let Some(id) = self.owners.get(owner) {
            return Ok(*id);
        }
        let id = match find_owner(db, owner)? {
            Some(id) => id,
            None => {
                let sql = "INSERT INTO owners (tenant, agent, caller) VALUES (?, ?, ?) ON CONFLICT DO NOTHING";
                db.run(sql, &[&owner.agent.tenant, &owner.agent.name, &owner.caller.as_str()])?;
                find_owner(db, owner)?.ok_or_else(|| Error::failed("an owner vanished"))?
            }
        };
        if self.owners.len() == MAX_CACHED_OWNERS {
            self.forget_owners();
        }
        self.owners.insert(owner.clone(), id);
        Ok(id)
    }

    pub fn count(&mut self, owner: i64, state: State, change: i64) {
        *self.counts.entry((owner, state as u8)).or_default() += change;
    }

    pub fn bill(&mut self, tenant: &Tenant, owner: i64, receipt: &Receipt) {
        let (turns, sum) = self.usage.entry(owner).or_default();
        *turns += 1;
        sum.add(receipt);
        self.meter(tenant).into_iter().for_each(|(_, sum)| sum.add(receipt));
    }

    pub fn store(&mut self, tenant: &Tenant, bytes: i64) {
        self.meter(tenant).into_iter().for_each(|(stored, _)| *stored += bytes);
    }

    /// The operator has no quotas.
    fn meter(&mut self, tenant: &Tenant) -> Option<&mut (i64, Receipt)> {
        tenant.0.is_some().then(|| self.meters.entry(tenant.clone()).or_default())
    }

    pub fn write(&mut self, db: &dyn Db, host: i64) -> Result<()> {
        for ((owner, state), change) in take(&mut self.counts).into_iter().filter(|(_, change)| *change != 0) {
            let sql = "INSERT INTO task_counts (owner, state, count) VALUES (?, ?, ?)
                       ON CONFLICT (owner, state) DO UPDATE SET count = task_counts.count + excluded.count";
            db.run(sql, &[&owner, &state, &change])?;
        }
        let today = Day::today();
        for (owner, (turns, sum)) in take(&mut self.usage) {
            add_usage(db, owner, today, turns, &sum)?;
        }
        for (tenant, (stored, Receipt { fuel, tokens, .. })) in take(&mut self.meters) {
            // A host whose clock is behind adds to the newer period.
            let sql = "INSERT INTO meters (tenant, stored, day, day_fuel, day_tokens, month, month_fuel, month_tokens)
                VALUES (?1, ?2, ?3, ?5, ?6, ?4, ?5, ?6) ON CONFLICT (tenant) DO UPDATE SET stored = meters.stored + ?2,
                day_fuel = ?5 + CASE WHEN meters.day < ?3 THEN 0 ELSE meters.day_fuel END,
                day_tokens = ?6 + CASE WHEN meters.day < ?3 THEN 0 ELSE meters.day_tokens END,
                month_fuel = ?5 + CASE WHEN meters.month < ?4 THEN 0 ELSE meters.month_fuel END,
                month_tokens = ?6 + CASE WHEN meters.month < ?4 THEN 0 ELSE meters.month_tokens END,
                day = CASE WHEN meters.day < ?3 THEN ?3 ELSE meters.day END,
                month = CASE WHEN meters.month < ?4 THEN ?4 ELSE meters.month END";
            db.run(sql, &[&tenant, &stored, &today.0, &today.first_of_month().0, &fuel, &tokens])?;
        }
        leases::notify(db, host, take(&mut self.changed))
    }
}

pub fn add_usage(db: &dyn Db, owner: i64, day: Day, turns: u64, sum: &Receipt) -> Result<()> {
    let sql = "INSERT INTO usage (owner, day, turns, fuel, peak_memory, micros, requests, traffic, tokens)
        VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9) ON CONFLICT (owner, day) DO UPDATE SET
        turns = usage.turns + ?3, fuel = usage.fuel + ?4,
        peak_memory = CASE WHEN usage.peak_memory < ?5 THEN ?5 ELSE usage.peak_memory END,
        micros = usage.micros + ?6, requests = usage.requests + ?7, traffic = usage.traffic + ?8,
        tokens = usage.tokens + ?9";
    let Receipt { fuel, peak_memory, micros, requests, traffic, tokens } = sum;
    db.run(sql, &[&owner, &day.0, &turns, fuel, peak_memory, micros, requests, traffic, tokens]).map(drop)
}
