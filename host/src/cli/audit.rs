use super::source::SourceArgs;
use super::terminal::{inert_line, say, say_json};
use crate::ids::Tenant;
use crate::store::AuditRecord;

#[derive(clap::Args)]
pub struct Args {
    /// How many of the latest records to show
    #[arg(long, default_value_t = 50)]
    limit: u32,
    /// Only this tenant's; - is the operator's own
    #[arg(long)]
    tenant: Option<Tenant>,
    /// Print them as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    source: SourceArgs,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let records = args.source.open().await?.audit(args.tenant, args.limit).await?;
    if args.json {
        return say_json(&records);
    }
    for AuditRecord { time, action, by, tenant, agent, task, detail, remedy } in
        serde_json::from_value::<Vec<_>>(records)?
    {
        let about: String = [("by", by), ("tenant", tenant), ("agent", agent), ("task", task)]
            .iter()
            .filter(|(_, value)| !value.is_empty())
            .map(|(name, value)| format!(" {name}={value}"))
            .collect();
        say(inert_line(&format!("{time} {action}{about}: {detail}")))?;
        remedy.lines().try_for_each(|line| say(format!("    {line}")))?;
    }
    Ok(())
}
