//! Agents as their owners see them.

use serde::Serialize;
use serde_json::{Value, json};

use super::Catalog;
use super::asks::{describe_permission, is_granted};
use super::uploads::{Upload, Version, parse_grant};
use crate::a2a::{Description, Timestamp};
use crate::ids::AgentId;
use crate::policy::{Grant, Limits, Provenance, Reader, TenantSettings};
use crate::store;

/// What an agent asked for, against what it was granted.
#[derive(Default, Serialize)]
pub struct Permissions {
    pub asked: Vec<Asked>,
    pub granted: Vec<String>,
    pub limits: Option<Limits>,
}

#[derive(Serialize)]
pub struct Asked {
    pub permission: String,
    pub why: String,
    pub required: bool,
    pub granted: bool,
}

impl Permissions {
    pub fn of(description: Option<&Description>, grant: Option<&Grant>) -> Self {
        let asked = description.into_iter().flat_map(|description| &description.asks).map(|ask| Asked {
            permission: describe_permission(&ask.permission),
            why: ask.why.clone(),
            required: ask.required,
            granted: grant.is_some_and(|grant| is_granted(&ask.permission, grant)),
        });
        let granted = grant.map(|grant| grant.in_words(Reader::Owner)).unwrap_or_default();
        Self { asked: asked.collect(), granted, limits: grant.map(|grant| grant.limits.clone()) }
    }
}

#[derive(Default, Serialize)]
pub struct ShownVersion {
    number: u32,
    digest: String,
    status: &'static str,
    uploaded: Timestamp,
    by: String,
    size: usize,
    grant: String,
    changes: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    asked: Option<Vec<Asked>>,
}

impl ShownVersion {
    pub(super) fn new(upload: &Upload, version: &Version, id: &AgentId, settings: &TenantSettings) -> Self {
        let Version { number, digest, uploaded, by, size, grant, .. } = version.clone();
        let (status, changes) = match Some(number) {
            it if it == upload.waiting => {
                ("waiting", upload.additions(&parse_grant(&grant).unwrap_or_default(), id, settings))
            }
            it if it == upload.live => ("live", Vec::new()),
            _ => ("earlier", Vec::new()),
        };
        Self { number, digest: digest.to_string(), status, uploaded, by, size, grant, changes, asked: None }
    }
}

impl Catalog {
    /// As the admin API's `Agent` defines them.
    pub async fn report(&self, is_shown: impl Fn(&AgentId) -> bool) -> store::Result<Vec<Value>> {
        let (mut uploads, mut reports) = (self.stored_uploads().await?, Vec::new());
        let shown = |(id, entry): (&AgentId, &super::Entry)| {
            is_shown(id)
                .then(|| (id.clone(), entry.provenance, entry.serving.clone(), entry.loading, entry.problem.clone()))
        };
        let entries: Vec<_> = self.entries.read().iter().filter_map(shown).collect();
        for (id, provenance, serving, loading, problem) in entries {
            let upload = uploads.remove(&id).filter(|_| provenance == Provenance::Upload).unwrap_or_default();
            // The operator needs to see what a first version is before approving it.
            let component = match (&serving, upload.versions.last()) {
                (Some(agent), _) => Some(agent.component.clone()),
                (None, Some(latest)) => self.library.stored(latest.digest).await.ok(),
                (None, None) => None,
            };
            let (about, settings) = (
                component.as_ref().map(|component| &component.description),
                self.tenants.account(&id.tenant).settings(),
            );
            let Permissions { asked, granted, limits } =
                Permissions::of(about, serving.as_ref().map(|agent| &*agent.grant));
            let status = match (&serving, loading, upload.waiting) {
                (Some(_), ..) => "serving",
                (None, true, _) => "loading",
                (None, false, Some(_)) => "waiting",
                (None, false, None) => "failed",
            };
            let mut versions = Vec::new();
            for version in upload.versions.iter().rev() {
                let shown = versions.push_mut(ShownVersion::new(&upload, version, &id, &settings));
                if upload.waiting == Some(version.number)
                    && let Ok(waiting) = self.library.stored(version.digest).await
                {
                    let grant = parse_grant(&version.grant).ok();
                    shown.asked = Some(Permissions::of(Some(&waiting.description), grant.as_ref()).asked);
                }
            }
            reports.push(json!({
                "id": id,
                "tenant": id.tenant,
                "name": id.name,
                "path": id.path(),
                "source": if provenance == Provenance::Folder { "folder" } else { "upload" },
                "status": status,
                "problem": problem,
                "digest": serving.map(|agent| agent.component.digest()),
                "title": about.map(|about| &*about.name).filter(|name| !name.is_empty()).unwrap_or(id.name.as_str()),
                "description": about.map_or("", |about| &about.description),
                "skills": about.map_or(&[][..], |about| &about.skills),
                "asked": asked,
                "granted": granted,
                "limits": limits,
                "versions": versions,
            }));
        }
        Ok(reports)
    }
}
