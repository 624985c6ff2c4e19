use super::settings::Settings;
use super::terminal::{inert_line, say, say_json};
use crate::store::{Audit, AuditRecord};

#[derive(clap::Args)]
pub struct Args {
    /// How many of the latest records to show
    #[arg(long, default_value_t = 50)]
    limit: u32,
    /// Print them as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    settings: Settings,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let records = args.settings.open_store()?.audit_log(args.limit).await?;
    if args.json {
        return say_json(&records);
    }
    for AuditRecord { time, action, tenant, agent, task, detail, remedy } in records {
        let about: String = [("tenant", tenant), ("agent", agent), ("task", task)]
            .iter()
            .filter(|(_, value)| !value.is_empty())
            .map(|(name, value)| format!(" {name}={value}"))
            .collect();
        say(inert_line(&format!("{time} {action}{about}: {detail}")))?;
        remedy.lines().try_for_each(|line| say(format!("    {line}")))?;
    }
    Ok(())
}
