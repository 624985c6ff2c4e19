use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use futures_util::future::join_all;
use serde::Serialize;

use super::settings::{Settings, has_store};
use super::terminal::{inert_line, say, say_json};
use super::workbench::Workbench;
use crate::catalog::{Asked, Layout, Loader, Permissions, Scan, Source, grant_lines, require_asks};
use crate::ids::AgentId;
use crate::policy::TenantSettings;

#[derive(clap::Args)]
pub struct Args {
    /// A folder of agents, or one agent's .wasm or .toml file [default: agents]
    path: Option<PathBuf>,
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    settings: Settings,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Report {
    agent: String,
    /// Why it would not be served.
    problems: Vec<String>,
    digest: Option<String>,
    #[serde(flatten)]
    permissions: Permissions,
    /// A grant that gives all that was asked.
    starting_grant: String,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let config = args.settings.load()?;
    let path = args.path.clone().unwrap_or(config.agents.clone());
    let scan = if path.is_dir() {
        Scan::of(&path, Layout::WithTenants).with_context(|| format!("cannot read {}", path.display()))?
    } else {
        only(&path)?
    };
    // Tenants that were set up through the API have their ceilings in the store.
    let store = if has_store(&config) && !scan.tenant_folders.is_empty() {
        Some(args.settings.open_store().await?)
    } else {
        None
    };
    let listed =
        if let Some(store) = store { crate::tenants::roster::list(&store, &config).await? } else { Default::default() };
    let bench = Workbench::new(config, None).await?;
    let (loader, unset) = (bench.loader(), Default::default());
    let settings = |id: &AgentId| {
        let in_config = || bench.config.tenants.get(id.tenant.0.as_ref()?);
        listed.get(&id.tenant).map(|listed| &listed.terms).or_else(in_config).unwrap_or(&unset)
    };
    let reports = join_all(scan.agents.iter().map(|(id, source)| examine(&loader, id, source, settings(id)))).await;

    if args.json {
        say_json(&serde_json::json!({ "agents": reports, "problems": scan.problems }))?;
    } else {
        reports.iter().try_for_each(print)?;
        scan.problems.iter().try_for_each(|problem| say(format!("problem: {}", inert_line(problem))))?;
    }
    let problems = reports.iter().map(|report| report.problems.len()).sum::<usize>() + scan.problems.len();
    ensure!(problems == 0, "found {problems} problem{}", if problems == 1 { "" } else { "s" });
    ensure!(!reports.is_empty(), "there is no .wasm file in {}", path.display());
    Ok(())
}

fn only(file: &Path) -> anyhow::Result<Scan> {
    let (id, source) = Source::beside(file)?;
    Ok(Scan { agents: [(id, source)].into(), ..Scan::default() })
}

async fn examine(loader: &Loader, id: &AgentId, source: &Source, settings: &TenantSettings) -> Report {
    let mut report = Report { agent: id.to_string(), ..Report::default() };
    let mut note = |error: anyhow::Error| report.problems.push(format!("{error:#}"));
    let grant = loader.grant(id, source, settings).await.map_err(&mut note).ok();
    let component = loader.component(id, source).await.map_err(&mut note).ok();
    if let (Some(component), Some(grant)) = (&component, &grant) {
        require_asks(&component.description, grant).unwrap_or_else(note);
    }
    let description = component.as_ref().map(|component| &component.description);
    Report {
        digest: component.as_ref().map(|component| component.digest().to_string()),
        starting_grant: description.map(grant_lines).unwrap_or_default(),
        permissions: Permissions::of(description, grant.as_ref()),
        ..report
    }
}

fn print(report: &Report) -> std::io::Result<()> {
    say(format!("{}: {}", report.agent, if report.problems.is_empty() { "ok" } else { "would not be served" }))?;
    let line = |label: &str, text: &str| say(format!("  {label:<9}{}", inert_line(text)));
    report.problems.iter().try_for_each(|problem| line("problem", problem))?;
    for Asked { permission, why, required, granted } in &report.permissions.asked {
        let verdict = if *granted { "granted" } else { "NOT GRANTED" };
        line(if *required { "requires" } else { "asks for" }, &format!("{permission} [{verdict}] {why}"))?;
    }
    report.permissions.granted.iter().try_for_each(|granted| line("has", granted))?;
    if report.permissions.asked.iter().any(|asked| !asked.granted) && !report.starting_grant.is_empty() {
        say(format!(
            "\n# A grant to start from, for {}.toml. Keep only what you trust it with.\n{}",
            report.agent, report.starting_grant
        ))?;
    }
    Ok(())
}
