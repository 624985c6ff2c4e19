//! Asking for usage, and writing it out.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::a2a::{Day, Error, Result};
use crate::ids::Name;
use crate::store::{Scope, UsageQuery};

#[derive(Default, Deserialize, Serialize, clap::Args)]
#[serde(default)]
pub struct Selection {
    /// Only this agent, named with no tenant
    #[arg(long)]
    agent: Option<Name>,
    /// Only this caller, such as key:alice
    #[arg(long)]
    caller: Option<String>,
    /// What to keep apart, of tenant,agent,caller,day [default: all four]
    #[arg(long, value_name = "LIST")]
    by: Option<String>,
    /// The first day, in UTC, such as 2026-01-01
    #[arg(long, value_name = "DAY")]
    from: Option<Day>,
    /// The last day
    #[arg(long, value_name = "DAY")]
    to: Option<Day>,
}

impl Selection {
    /// Which of [`UsageQuery::GROUPS`] are kept apart.
    pub fn groups(&self) -> Result<[bool; 4]> {
        let mut by = [self.by.is_none(); 4];
        for word in self.by.iter().flat_map(|list| list.split(',')).map(str::trim).filter(|word| !word.is_empty()) {
            let known = UsageQuery::GROUPS.iter().position(|group| group.eq_ignore_ascii_case(word));
            by[known.ok_or_else(|| {
                Error::invalid("by", format!("{word:?} is none of {}", UsageQuery::GROUPS.join(", ")))
            })?] = true;
        }
        Ok(by)
    }

    pub fn query(self, scope: Scope) -> Result<UsageQuery> {
        Ok(UsageQuery {
            by: self.groups()?,
            scope,
            agent: self.agent,
            caller: self.caller,
            from: self.from,
            to: self.to,
        })
    }
}

/// The titles, and then the rows.
pub fn table(by: [bool; 4], rows: &[Value]) -> Vec<Vec<String>> {
    let groups = UsageQuery::GROUPS.into_iter().zip(by).filter_map(|(name, kept)| kept.then_some(name));
    let columns: Vec<_> =
        groups.chain(["turns", "fuel", "peakMemory", "micros", "requests", "traffic", "tokens"]).collect();
    let cell = |value: &Value| match value.as_str() {
        Some("-") => "(operator)".into(),
        text => text.map_or_else(|| value.to_string(), String::from),
    };
    let titles = columns.iter().map(|column| column.replace("peakMemory", "peak_memory")).collect();
    [titles]
        .into_iter()
        .chain(rows.iter().map(|row| columns.iter().map(|column| cell(&row[column])).collect()))
        .collect()
}

/// A cell that a spreadsheet would take for a formula gets an apostrophe first. Text is always quoted, since a
/// spreadsheet may also split at `;`.
pub fn csv(table: Vec<Vec<String>>) -> Vec<u8> {
    let mut writer = csv::WriterBuilder::new().quote_style(csv::QuoteStyle::NonNumeric).from_writer(Vec::new());
    let inert =
        |cell: String| if cell.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{cell}") } else { cell };
    table
        .into_iter()
        .try_for_each(|row| writer.write_record(row.into_iter().map(inert)))
        .expect("rows are of one length");
    writer.into_inner().expect("a vector grows")
}
