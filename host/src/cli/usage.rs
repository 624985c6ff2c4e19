use std::io::Write;

use super::source::SourceArgs;
use super::terminal::{items, say_json, say_rows};
use crate::ids::Tenant;
use crate::tenants::usage::{self, Selection};

#[derive(clap::Args)]
pub struct Args {
    /// Only this tenant; - is the operator's own
    #[arg(long)]
    tenant: Option<Tenant>,
    #[command(flatten)]
    selection: Selection,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Print CSV
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    #[command(flatten)]
    source: SourceArgs,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let (by, rows) = (args.selection.groups()?, args.source.open().await?.usage(args.tenant, args.selection).await?);
    if args.json {
        return say_json(&rows);
    }
    let mut table = usage::table(by, items(&rows));
    if args.csv {
        return Ok(std::io::stdout().write_all(&usage::csv(table))?);
    }
    table[0].iter_mut().for_each(|title| title.make_ascii_uppercase());
    Ok(say_rows(table)?)
}
