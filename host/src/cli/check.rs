use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use futures_util::future::join_all;
use serde::Serialize;

use super::settings::Settings;
use super::terminal::{inert_line, say, say_json};
use super::workbench::Workbench;
use crate::catalog::{Loader, Scan, Source, describe_permission, grant_lines, is_granted, require_asks};
use crate::ids::AgentId;
use crate::policy::{Grant, MountSource};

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
    asked: Vec<Asked>,
    granted: Vec<String>,
    limits: Option<crate::policy::Limits>,
    /// A grant that gives all that was asked.
    starting_grant: String,
}

#[derive(Serialize)]
struct Asked {
    permission: String,
    why: String,
    required: bool,
    granted: bool,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let config = args.settings.load()?;
    let path = args.path.unwrap_or(config.agents.clone());
    let scan = if path.is_dir() {
        Scan::of(&path).with_context(|| format!("cannot read {}", path.display()))?
    } else {
        only(&path)?
    };
    let bench = Workbench::new(&config)?;
    let reports = join_all(scan.agents.iter().map(|(id, source)| examine(&bench.loader, id, source))).await;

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

async fn examine(loader: &Loader, id: &AgentId, source: &Source) -> Report {
    let mut report = Report { agent: id.to_string(), ..Report::default() };
    let mut note = |error: anyhow::Error| report.problems.push(format!("{error:#}"));
    let grant = loader.grant(source).await.map_err(&mut note).ok();
    let component = loader.component(source).await.map_err(&mut note).ok();
    if let (Some(component), Some(grant)) = (&component, &grant) {
        require_asks(&component.description, grant).unwrap_or_else(note);
    }
    if let Some(component) = component {
        report.digest = Some(component.digest().to_string());
        report.starting_grant = grant_lines(&component.description);
        report.asked.extend(component.description.asks.iter().map(|ask| Asked {
            permission: describe_permission(&ask.permission),
            why: ask.why.clone(),
            required: ask.required,
            granted: grant.as_ref().is_some_and(|grant| is_granted(&ask.permission, grant)),
        }));
    }
    report.granted = grant.as_ref().map(granted).unwrap_or_default();
    report.limits = grant.map(|grant| grant.limits);
    report
}

fn granted(grant: &Grant) -> Vec<String> {
    let http = grant.http.iter().map(|rule| {
        let methods: Vec<_> = rule.methods.0.iter().map(http::Method::as_str).collect();
        let secrets: String = rule.secrets().map(|name| format!(", with the secret {name}")).collect();
        format!("{} {}{secrets}", methods.join(", "), rule.url)
    });
    let files = grant.files.iter().map(|mount| match &mount.source {
        MountSource::Folder(folder) => format!("{} to read at {}", folder.display(), mount.path),
        MountSource::Scratch(size) => format!("{size} of scratch at {}", mount.path),
    });
    let config = grant.config.keys().map(|key| format!("the config value {key}"));
    let state = grant.state.scopes.iter().map(|scope| format!("{} state", scope.as_str()));
    let public = grant.public.then(|| "calls from anyone, with no credentials".to_owned());
    public.into_iter().chain(http).chain(files).chain(config).chain(state).collect()
}

fn print(report: &Report) -> std::io::Result<()> {
    say(format!("{}: {}", report.agent, if report.problems.is_empty() { "ok" } else { "would not be served" }))?;
    let line = |label: &str, text: &str| say(format!("  {label:<9}{}", inert_line(text)));
    report.problems.iter().try_for_each(|problem| line("problem", problem))?;
    for Asked { permission, why, required, granted } in &report.asked {
        let verdict = if *granted { "granted" } else { "NOT GRANTED" };
        line(if *required { "requires" } else { "asks for" }, &format!("{permission} [{verdict}] {why}"))?;
    }
    report.granted.iter().try_for_each(|granted| line("has", granted))?;
    if report.asked.iter().any(|asked| !asked.granted) && !report.starting_grant.is_empty() {
        say(format!(
            "\n# A grant to start from, for {}.toml. Keep only what you trust it with.\n{}",
            report.agent, report.starting_grant
        ))?;
    }
    Ok(())
}
