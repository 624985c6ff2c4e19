//! Uploaded agents as the store keeps them, and keeping the catalog in step with that.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use anyhow::{anyhow, ensure};
use serde::{Deserialize, Serialize};

use super::loading::check_grant;
use super::{Catalog, Next, require_asks};
use crate::a2a::Timestamp;
use crate::ids::{AgentId, Digest};
use crate::policy::{Grant, MountSource, Provenance, TenantSettings, parse_toml};
use crate::store::{self, Record};

#[derive(Clone, Default, PartialEq, Deserialize, Serialize)]
pub struct Upload {
    /// Oldest first.
    pub versions: Vec<Version>,
    pub live: Option<u32>,
    pub waiting: Option<u32>,
    /// The last grant that the operator approved. Any that allows no more needs no approval.
    pub approved: String,
    pub last_number: u32,
}

impl Record for Upload {
    const KIND: &str = "agent";
}

/// The last version number of an agent that was removed. No number is used twice, as approvals name them.
#[derive(Deserialize, Serialize)]
pub struct Removed(pub u32);

impl Record for Removed {
    const KIND: &str = "removed agent";
}

#[derive(Clone, PartialEq, Deserialize, Serialize)]
pub struct Version {
    pub number: u32,
    pub digest: Digest,
    pub uploaded: Timestamp,
    pub by: String,
    pub size: usize,
    pub grant: String,
    pub was_live: bool,
}

impl Version {
    pub fn stored_size(&self) -> i64 {
        (self.size + self.grant.len()) as i64
    }
}

pub fn parse_grant(text: &str) -> anyhow::Result<Grant> {
    Ok(parse_toml("the grant", text.as_bytes())?)
}

impl Upload {
    pub fn version(&self, number: Option<u32>) -> Option<&Version> {
        self.versions.iter().find(|version| Some(version.number) == number)
    }

    /// What `grant` allows beyond what was approved, in plain words.
    pub fn additions(&self, grant: &Grant, id: &AgentId, settings: &TenantSettings) -> Vec<String> {
        grant
            .additions(&parse_grant(&self.approved).unwrap_or_default(), (!id.tenant.is_operator()).then_some(settings))
    }
}

/// What each upload was last loaded from.
pub type Applied = HashMap<AgentId, (Upload, Arc<TenantSettings>)>;

impl Catalog {
    /// Returns once the uploads are served, and follows them from then on.
    pub async fn follow_uploads(self: &Arc<Self>) -> store::Result<()> {
        let (this, mut changes) = (self.clone(), self.tenants.changes());
        self.sync_uploads().await?;
        tokio::spawn(async move {
            while changes.changed().await.is_ok() {
                while this.sync_uploads().await.is_err() {
                    tokio::time::sleep(std::time::Duration::from_secs(1)).await;
                }
            }
        });
        Ok(())
    }

    pub(super) async fn stored_uploads(&self) -> store::Result<BTreeMap<AgentId, Upload>> {
        let named =
            |(tenant, name, upload): (_, String, _)| Some((AgentId { tenant, name: name.parse().ok()? }, upload));
        Ok(self.store.records().await?.into_iter().filter_map(named).collect())
    }

    pub async fn sync_uploads(self: &Arc<Self>) -> store::Result<()> {
        let mut applied = self.uploads.lock().await;
        let mut stored = self.stored_uploads().await?;
        stored.retain(|id, _| !self.is_in_folder(id));
        applied.extract_if(|id, _| !stored.contains_key(id)).for_each(|(id, _)| self.remove(&id, Provenance::Upload));
        for (id, upload) in stored {
            let settings = self.tenants.account(&id.tenant).settings();
            let is_same = |(old, terms): &(Upload, _)| *old == upload && Arc::ptr_eq(terms, &settings);
            if !applied.get(&id).is_some_and(is_same) || !self.entries.read().contains_key(&id) {
                self.load_upload(&id, &upload, settings.clone()).await?;
                applied.insert(id, (upload, settings));
            }
        }
        Ok(())
    }

    async fn load_upload(
        self: &Arc<Self>,
        id: &AgentId,
        upload: &Upload,
        settings: Arc<TenantSettings>,
    ) -> store::Result<()> {
        let live = upload.version(upload.live);
        let component = match live {
            Some(live) => {
                Some(self.library.stored(live.digest).await.map_err(|error| error.downcast::<store::Error>()))
            }
            None => None,
        };
        if let Some(Err(Ok(outage))) = component {
            return Err(outage);
        }
        self.begin_loading(id, Provenance::Upload);
        let Some((live, component)) = live.zip(component) else {
            self.withdraw(id, Provenance::Upload, None);
            return Ok(());
        };
        let load = || {
            let (component, grant) = (
                component.map_err(|error| error.map_or_else(|other| other, Into::into))?,
                self.upload_grant(id, &live.grant, &settings)?,
            );
            // The ceiling that once approved it may have been taken away.
            let added = upload.additions(&grant, id, &settings);
            ensure!(added.is_empty(), "its grant now needs approval, so deploy it again: it {}", added.join("; "));
            require_asks(&component.description, &grant).map(|()| Next { component, grant, settings })
        };
        match load() {
            Ok(next) => {
                let (library, component) = (self.library.clone(), next.component.clone());
                self.end_loading(id, Provenance::Upload, Some(next), None);
                tracing::info!(agent = %id, version = live.digest.short(), number = live.number, path = id.path(), "serving");
                if !library.sandbox.is_compiled(live.digest) {
                    // Another host took the upload. A failure here shows at the first call.
                    tokio::spawn(async move { library.program(&component).await.map(drop) });
                }
            }
            Err(problem) => {
                let problem = format!("{problem:#}");
                tracing::error!(agent = %id, problem, "NOT SERVED");
                self.withdraw(id, Provenance::Upload, Some(problem));
            }
        }
        Ok(())
    }

    pub(super) fn upload_grant(&self, id: &AgentId, text: &str, settings: &TenantSettings) -> anyhow::Result<Grant> {
        let mut grant = parse_grant(text)?;
        if grant.files.iter().any(|mount| matches!(mount.source, MountSource::Folder(_))) {
            return Err(anyhow!("an upload cannot mount a folder of the host; build the files into the component"));
        }
        check_grant(&mut grant, id, &self.config, settings, Provenance::Upload).map(|()| grant)
    }

    /// Unloads idle components, and removes those that no agent, earlier version or task needs.
    pub async fn tidy(&self) -> anyhow::Result<()> {
        self.library.tidy(self.uploaded_digests().await?).await
    }

    pub(super) async fn uploaded_digests(&self) -> store::Result<Vec<Digest>> {
        Ok(self
            .stored_uploads()
            .await?
            .values()
            .flat_map(|upload| &upload.versions)
            .map(|version| version.digest)
            .collect())
    }
}
