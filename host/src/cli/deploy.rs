//! `deploy`, `rollback` and `approve`. They go through the admin API, so a tenant needs only a key.

use std::path::{Path, PathBuf};

use anyhow::Context;
use http::Method;
use serde_json::Value;

use super::admin_api::AdminApi;
use super::terminal::{cell, items, say, say_json};
use crate::ids::{AgentId, Name, Tenant, unique_id};

#[derive(Debug, thiserror::Error)]
#[error("the version waits for the operator, who can approve it in the console or with `agentyard approve`")]
pub struct Waiting;

#[derive(clap::Args)]
struct Target {
    /// The tenant [default: the key's own]
    #[arg(long)]
    tenant: Option<Tenant>,
    /// Print the host's answer as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    api: AdminApi,
}

fn say_changes(version: &Value) -> std::io::Result<()> {
    items(&version["changes"]).iter().try_for_each(|change| say(format!("  {}", cell(change))))
}

impl Target {
    /// With its path in the admin API.
    async fn resolve(&self, mut id: AgentId) -> anyhow::Result<(AgentId, String)> {
        if id.tenant.is_operator() {
            id.tenant = self.api.tenant_or_own(self.tenant.clone()).await?;
        }
        let path = format!("tenants/{}/agents/{}", id.tenant, id.name);
        Ok((id, path))
    }

    fn report(&self, id: &AgentId, answer: &Value) -> anyhow::Result<()> {
        let version = &answer["version"];
        let (is_waiting, name) = (
            version["status"] == "waiting",
            format!("{id} version {} ({:.24})", version["number"], cell(&version["digest"])),
        );
        match is_waiting {
            _ if self.json => say_json(answer)?,
            true => say(format!("{name} asks for more than was approved. It:")).and_then(|()| say_changes(version))?,
            false => say(format!("{name} is live at {}{}", self.api.base(), id.path()))?,
        }
        if is_waiting { Err(Waiting.into()) } else { Ok(()) }
    }
}

#[derive(clap::Args)]
#[command(after_help = "Exits with 0 if the version is live, 3 if it waits for approval, and 1 if it is refused.")]
pub struct Deploy {
    #[arg(value_name = "FILE.wasm")]
    component: PathBuf,
    /// Its grant [default: the .toml beside it, or else the live version's]
    #[arg(long, value_name = "FILE")]
    grant: Option<PathBuf>,
    /// The agent's name [default: the file's]
    #[arg(long)]
    name: Option<Name>,
    /// For the operator: approve what it asks for in the same step
    #[arg(long)]
    approve: bool,
    #[command(flatten)]
    target: Target,
}

impl Deploy {
    pub async fn run(self) -> anyhow::Result<()> {
        let from_file = || {
            self.component
                .file_stem()
                .unwrap_or_default()
                .to_string_lossy()
                .parse()
                .context("name the agent with --name")
        };
        let name = self.name.clone().map_or_else(from_file, Ok)?;
        let beside = || {
            ["toml", "TOML"].map(|ending| self.component.with_extension(ending)).into_iter().find(|file| file.exists())
        };
        let (boundary, mut form) = (unique_id(), Vec::new());
        let mut add = |field: &str, file: &Path| {
            form.extend(format!("--{boundary}\r\nContent-Disposition: form-data; name=\"{field}\"\r\n\r\n").bytes());
            form.extend(std::fs::read(file).with_context(|| format!("cannot read {}", file.display()))?);
            form.extend(b"\r\n");
            anyhow::Ok(())
        };
        add("component", &self.component)?;
        self.grant.clone().or_else(beside).iter().try_for_each(|grant| add("grant", grant))?;
        form.extend(format!("--{boundary}--\r\n").bytes());
        let (id, path) = self.target.resolve(AgentId { tenant: Tenant::OPERATOR, name }).await?;
        let content = Some((format!("multipart/form-data; boundary={boundary}"), form));
        self.target
            .report(&id, &self.target.api.ask(Method::PUT, &format!("{path}?approve={}", self.approve), content).await?)
    }
}

#[derive(clap::Args)]
pub struct Rollback {
    /// NAME, or TENANT/NAME
    agent: AgentId,
    /// The version's number [default: the one before the live one]
    #[arg(long, value_name = "NUMBER")]
    to: Option<u32>,
    #[command(flatten)]
    target: Target,
}

impl Rollback {
    pub async fn run(self) -> anyhow::Result<()> {
        let ((id, path), query) =
            (self.target.resolve(self.agent).await?, self.to.map(|to| format!("?version={to}")).unwrap_or_default());
        self.target.report(&id, &self.target.api.ask(Method::POST, &format!("{path}/rollback{query}"), None).await?)
    }
}

#[derive(clap::Args)]
pub struct Approve {
    /// NAME, or TENANT/NAME [default: show all that wait]
    #[arg(requires = "number")]
    agent: Option<AgentId>,
    /// The waiting version's number
    number: Option<u32>,
    /// Drop the version instead
    #[arg(long, requires = "agent")]
    reject: bool,
    #[command(flatten)]
    target: Target,
}

impl Approve {
    pub async fn run(self) -> anyhow::Result<()> {
        let Some((agent, number)) = self.agent.clone().zip(self.number) else { return self.list().await };
        let ((id, path), verb) = (self.target.resolve(agent).await?, if self.reject { "reject" } else { "approve" });
        let answer = self.target.api.ask(Method::POST, &format!("{path}/{verb}?version={number}"), None).await?;
        if self.reject { Ok(()) } else { self.target.report(&id, &answer) }
    }

    async fn list(&self) -> anyhow::Result<()> {
        let query = self.target.tenant.as_ref().map(|tenant| format!("?tenant={tenant}")).unwrap_or_default();
        let (agents, mut waiting) =
            (self.target.api.ask(Method::GET, &format!("agents{query}"), None).await?, Vec::new());
        for agent in items(&agents) {
            let versions = items(&agent["versions"]).iter().filter(|version| version["status"] == "waiting");
            waiting.extend(versions.map(|version| serde_json::json!({ "agent": agent["id"], "version": version })));
        }
        if self.target.json {
            return say_json(&waiting);
        }
        eprintln!(
            "{}",
            if waiting.is_empty() { "Nothing is waiting." } else { "To approve one: agentyard approve AGENT NUMBER" }
        );
        for (agent, version) in waiting.iter().map(|one| (cell(&one["agent"]), &one["version"])) {
            say(format!("{agent} {}, uploaded by {}:", version["number"], cell(&version["by"])))?;
            say_changes(version)?;
        }
        Ok(())
    }
}
