//! Uploading, approving, rolling back and removing. Each is one change to one record, so it is atomic.

use std::sync::Arc;

use super::report::ShownVersion;
use super::uploads::{Removed, Upload, Version, parse_grant};
use super::{Catalog, require_asks};
use crate::a2a::{Error, ErrorKind, Result, Timestamp};
use crate::ids::{AgentId, Digest, Tenant};
use crate::policy::TenantSettings;
use crate::store;

/// How many versions of an agent are kept.
const KEEP: usize = 10;

pub struct Deployment {
    pub wasm: Arc<[u8]>,
    /// With none, the live version's.
    pub grant: Option<String>,
    /// The operator approves it in the same step.
    pub approved: bool,
}

fn refused(error: anyhow::Error) -> Error {
    error
        .downcast::<store::Error>()
        .map_or_else(|error| ErrorKind::InvalidParams.error(format!("{error:#}")), Error::from)
}

fn no_upload(id: &AgentId) -> Error {
    ErrorKind::NotFound.error(format!("there is no uploaded agent \"{id}\""))
}

/// A version's number, and what to put in the audit log.
type Done = (u32, &'static str, String);

impl Upload {
    /// Makes a version live, or has it wait if it asks for more than was approved.
    fn offer(
        &mut self,
        number: u32,
        id: &AgentId,
        settings: &TenantSettings,
        approved: bool,
        action: &'static str,
    ) -> Result<Done> {
        let version = self
            .version(Some(number))
            .cloned()
            .ok_or_else(|| ErrorKind::NotFound.error(format!("there is no version {number}")))?;
        let added = self.additions(&parse_grant(&version.grant).map_err(refused)?, id, settings);
        let detail = added
            .iter()
            .fold(format!("version {number} ({})", version.digest.short()), |text, line| format!("{text}; {line}"));
        if !added.is_empty() && !approved {
            self.waiting = Some(number);
            return Ok((number, "approval-asked", detail));
        }
        if approved {
            self.approved = version.grant;
        }
        (self.live, self.waiting) = (Some(number), None);
        self.versions.iter_mut().for_each(|version| version.was_live |= version.number == number);
        Ok((number, action, detail))
    }

    fn require_waiting(&self, number: u32) -> Result<()> {
        let other =
            || ErrorKind::Conflict.error(format!("version {number} is not the one that is waiting; look again"));
        self.waiting.filter(|waiting| *waiting == number).map(drop).ok_or_else(other)
    }

    fn trim(&mut self) {
        let (live, waiting) = (self.live, self.waiting);
        self.versions.retain(|version| version.was_live || Some(version.number) == waiting);
        let mut excess = self.versions.len().saturating_sub(KEEP);
        self.versions.retain(|version| {
            let goes = excess > 0 && ![live, waiting].contains(&Some(version.number));
            excess -= usize::from(goes);
            !goes
        });
    }
}

impl Catalog {
    pub async fn deploy(
        self: &Arc<Self>,
        id: &AgentId,
        Deployment { wasm, grant, approved }: Deployment,
        by: &str,
    ) -> Result<ShownVersion> {
        let account = self.tenants.account(&id.tenant);
        let _one_at_a_time = account.uploading.lock().await;
        if self.is_in_folder(id) {
            return Err(
                ErrorKind::Conflict.error(format!("\"{id}\" is an agent in the host's folder; choose another name"))
            );
        }
        let names = self.names_in(&id.tenant);
        if !names.contains(id) {
            account.check_agents(names.len())?;
        }
        let mut uploads = self.stored_uploads().await?;
        uploads.retain(|other, _| other.tenant == id.tenant);
        // A version that is no longer kept is charged no more, yet stays while a task pins it.
        let is_kept = |digest| uploads.values().flat_map(|upload| &upload.versions).any(|kept| kept.digest == digest);
        let pinned = self.store.pinned_components(&id.tenant).await?;
        let uncharged: usize = pinned.into_iter().filter(|(digest, _)| !is_kept(*digest)).map(|(_, size)| size).sum();
        account.check_storage(wasm.len() + uncharged)?;
        let text = match grant {
            Some(text) => text,
            None => {
                let upload = uploads.remove(id).unwrap_or_default();
                upload.version(upload.live).map(|live| live.grant.clone()).unwrap_or_default()
            }
        };
        let grant = self.upload_grant(id, &text, &account.settings()).map_err(refused)?;
        let (digest, size) = (crate::heavy::run(wasm.len(), || Digest::of(&wasm)), wasm.len());
        let added = self.library.add(digest, wasm).await;
        let _held = match added.and_then(|component| require_asks(&component.description, &grant).map(|()| component)) {
            Ok(component) => component,
            Err(error) => return self.forget(vec![digest]).await.and(Err(refused(error))),
        };
        let (name, author) = (id.clone(), by.to_owned());
        self.change(id, by, move |upload, settings| {
            let is_same = |version: &&Version| (version.digest, &version.grant) == (digest, &text);
            let number = [upload.live, upload.waiting]
                .into_iter()
                .find_map(|number| upload.version(number).filter(is_same))
                .map(|same| same.number);
            let number = number.unwrap_or_else(|| {
                upload.last_number += 1;
                let (number, uploaded) = (upload.last_number, Timestamp::now());
                upload.versions.push(Version {
                    number,
                    digest,
                    uploaded,
                    by: author.clone(),
                    size,
                    grant: text.clone(),
                    was_live: false,
                });
                number
            });
            upload.offer(number, &name, settings, approved, "deployed")
        })
        .await
    }

    pub async fn approve(self: &Arc<Self>, id: &AgentId, number: u32, by: &str) -> Result<ShownVersion> {
        self.require_loadable(id, |upload| upload.require_waiting(number).map(|()| number)).await?;
        let name = id.clone();
        self.change(id, by, move |upload, settings| {
            upload.require_waiting(number).and_then(|()| upload.offer(number, &name, settings, true, "approved"))
        })
        .await
    }

    pub async fn reject(self: &Arc<Self>, id: &AgentId, number: u32, by: &str) -> Result<()> {
        let reject = self.change(id, by, move |upload, _| {
            upload.require_waiting(number)?;
            upload.waiting = None;
            Ok((number, "rejected", format!("version {number}")))
        });
        reject.await.map(drop)
    }

    /// By default, to the version before the live one.
    pub async fn roll_back(self: &Arc<Self>, id: &AgentId, to: Option<u32>, by: &str) -> Result<ShownVersion> {
        let choose = |upload: &Upload| {
            let fits = |version: &&Version| {
                version.was_live && to.map_or(Some(version.number) < upload.live, |to| to == version.number)
            };
            let none =
                || ErrorKind::NotFound.error(format!("\"{id}\" has no such earlier version; the last {KEEP} are kept"));
            upload.versions.iter().rfind(fits).map(|version| version.number).ok_or_else(none)
        };
        self.tenants.account(&id.tenant).check_storage(0)?;
        let (number, name) = (self.require_loadable(id, choose).await?, id.clone());
        self.change(id, by, move |upload, settings| upload.offer(number, &name, settings, false, "rolled-back")).await
    }

    pub async fn undeploy(self: &Arc<Self>, id: &AgentId, by: &str) -> Result<()> {
        let remove = self.change(id, by, |upload, _| {
            upload.versions.clear();
            Ok((0, "removed", String::new()))
        });
        remove.await.map(drop)
    }

    pub async fn undeploy_all(self: &Arc<Self>, tenant: &Tenant, by: &str) -> Result<()> {
        for id in self.stored_uploads().await?.keys().filter(|id| id.tenant == *tenant) {
            self.undeploy(id, by).await?;
        }
        Ok(())
    }

    /// The ceiling may have been lowered since the version was uploaded.
    async fn require_loadable(&self, id: &AgentId, choose: impl FnOnce(&Upload) -> Result<u32>) -> Result<u32> {
        let upload = self.stored_uploads().await?.remove(id).ok_or_else(|| no_upload(id))?;
        let (number, settings) = (choose(&upload)?, self.tenants.account(&id.tenant).settings());
        upload
            .version(Some(number))
            .map(|version| self.upload_grant(id, &version.grant, &settings))
            .transpose()
            .map_err(refused)?;
        Ok(number)
    }

    async fn change(
        self: &Arc<Self>,
        id: &AgentId,
        by: &str,
        change: impl Fn(&mut Upload, &TenantSettings) -> Result<Done> + Send + 'static,
    ) -> Result<ShownVersion> {
        let settings = self.tenants.account(&id.tenant).settings();
        let (agent, terms) = (id.clone(), settings.clone());
        let write = self.store.change_records(&id.tenant, by, move |records| {
            let name = agent.name.as_str();
            let Removed(last_number) = records.get(name)?.unwrap_or(Removed(0));
            let before = records.get(name)?.unwrap_or(Upload { last_number, ..Upload::default() });
            let mut after = before.clone();
            let (number, action, detail) = match change(&mut after, &terms) {
                _ if before.versions.is_empty() && after.versions.is_empty() => return Ok(Err(no_upload(&agent))),
                Err(refusal) => return Ok(Err(refusal)),
                Ok(done) => done,
            };
            after.trim();
            let size = |upload: &Upload| upload.versions.iter().map(Version::stored_size).sum::<i64>();
            records.charge(size(&after) - size(&before));
            if after.versions.is_empty() {
                records.remove::<Upload>(name)?;
                records.put(name, &Removed(after.last_number))?;
            } else {
                records.put(name, &after)?;
            }
            records.audit(action, name, format!("{detail:.4000}"))?;
            Ok(Ok((number, before, after)))
        });
        let (number, before, after) = write.await??;
        self.sync_uploads().await?;
        self.forget(before.versions.iter().map(|version| version.digest).collect()).await?;
        Ok(after
            .version(Some(number))
            .map(|version| ShownVersion::new(&after, version, id, &settings))
            .unwrap_or_default())
    }

    /// Frees the space of those that are no longer needed, as nobody is charged for it.
    async fn forget(&self, mut digests: Vec<Digest>) -> Result<()> {
        let needed = self.uploaded_digests().await?;
        digests.retain(|digest| !needed.contains(digest));
        Ok(self.library.forget(digests).await?)
    }
}
