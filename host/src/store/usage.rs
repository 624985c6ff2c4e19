//! Reads the sums of receipts.

use serde::Serialize;

use super::db::Row;
use super::{Receipt, Result, Scope, Store};
use crate::a2a::Day;
use crate::ids::{Name, Tenant};

pub struct UsageQuery {
    pub scope: Scope,
    pub agent: Option<Name>,
    pub caller: Option<String>,
    pub from: Option<Day>,
    pub to: Option<Day>,
    /// Whether to keep apart each of [`Self::GROUPS`].
    pub by: [bool; 4],
}

impl UsageQuery {
    pub const GROUPS: [&str; 4] = ["tenant", "agent", "caller", "day"];
}

#[derive(Serialize)]
pub struct UsageRow {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tenant: Option<Tenant>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub caller: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub day: Option<Day>,
    pub turns: u64,
    #[serde(flatten)]
    pub sum: Receipt,
}

/// What a tenant's quotas are held against.
#[derive(Clone, Copy, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Meter {
    pub storage: u64,
    pub fuel_today: u64,
    pub fuel_this_month: u64,
    pub tokens_today: u64,
    pub tokens_this_month: u64,
}

impl Store {
    pub async fn usage(&self, query: UsageQuery) -> Result<Vec<UsageRow>> {
        let filter = (query.scope.filter().and("agent = ?", query.agent).and("caller = ?", query.caller))
            .and("day >= ?", query.from.map(|day| day.0))
            .and("day <= ?", query.to.map(|day| day.0));
        let groups = || UsageQuery::GROUPS.into_iter().zip(query.by);
        let shown: Vec<_> = groups().map(|(name, kept)| if kept { name } else { "NULL" }).collect();
        let kept = groups().filter_map(|(name, kept)| kept.then_some(name)).collect::<Vec<_>>().join(", ");
        let grouping = if kept.is_empty() { kept } else { format!("GROUP BY {kept} ORDER BY {kept}") };
        let sums = [
            "sum(turns)",
            "sum(fuel)",
            "max(peak_memory)",
            "sum(micros)",
            "sum(requests)",
            "sum(traffic)",
            "sum(tokens)",
        ]
        .map(|sum| format!("CAST(coalesce({sum}, 0) AS INTEGER)"));
        let (shown, sums) = (shown.join(", "), sums.join(", "));
        let sql =
            format!("SELECT {shown}, {sums} FROM owners JOIN usage ON owner = id WHERE {} {grouping}", filter.sql);
        let read = |row: &Row| {
            let (day, sum) = (row.get::<Option<i64>>(3)?.map(Day), Receipt::read(row, 5)?.unwrap_or_default());
            Ok(UsageRow { tenant: row.get(0)?, agent: row.get(1)?, caller: row.get(2)?, day, turns: row.get(4)?, sum })
        };
        self.surveyors.of(query.scope.tenant()).query(move |db| db.rows(&sql, &filter.params(), read)).await
    }

    /// Every tenant's, for a host's own copy.
    pub async fn meters(&self) -> Result<Vec<(Tenant, Meter)>> {
        let sql = "SELECT tenant, stored, day, day_fuel, day_tokens, month, month_fuel, month_tokens FROM meters";
        let read = |row: &Row| {
            let since = |start: Day, period: usize, column| {
                if row.get::<i64>(period)? < start.0 { Ok(0) } else { row.get(column) }
            };
            let (day, month) = (Day::today(), Day::today().first_of_month());
            let meter = Meter {
                storage: row.get::<i64>(1)?.try_into().unwrap_or(0),
                fuel_today: since(day, 2, 3)?,
                tokens_today: since(day, 2, 4)?,
                fuel_this_month: since(month, 5, 6)?,
                tokens_this_month: since(month, 5, 7)?,
            };
            Ok((row.get(0)?, meter))
        };
        self.readers.query(move |db| db.rows(sql, &[], read)).await
    }
}
