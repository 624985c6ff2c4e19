//! Exporting and erasing all that a tenant, or one of its callers, has stored.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::future::try_join_all;
use serde::Serialize;
use serde_json::json;
use tokio::sync::mpsc;

use super::ending::detached;
use super::{Service, inspection};
use crate::a2a::{Base64, ErrorKind, Result};
use crate::ids::{Caller, Owner, TaskId, Tenant};
use crate::store::{self, AuditRecord, Detail, Scope, UsageQuery};
use crate::tenants::keys;

/// A caller that is still sending can start tasks as fast as they are erased.
const ROUNDS: usize = 5;

fn is_about(caller: Option<&str>, owner: &Caller) -> bool {
    caller.is_none_or(|caller| owner.as_str() == caller || owner.original() == caller)
}

/// A key's name is lower-cased when it is made.
fn as_stored(caller: Option<String>) -> Option<String> {
    caller.map(|caller| if caller.starts_with("key:") { caller.to_lowercase() } else { caller })
}

struct Lines(mpsc::Sender<Result<Bytes>>);

impl Lines {
    /// `fields` must be an object.
    async fn add(&self, kind: &str, fields: impl Serialize) -> Result<()> {
        #[derive(Serialize)]
        struct Line<'a, T> {
            kind: &'a str,
            #[serde(flatten)]
            fields: T,
        }
        let mut line =
            tokio::task::block_in_place(|| serde_json::to_vec(&Line { kind, fields })).map_err(store::Error::from)?;
        line.push(b'\n');
        self.0.send(Ok(line.into())).await.map_err(|_| ErrorKind::Unavailable.error("the reader has gone"))
    }
}

impl Service {
    async fn owners(&self, tenant: &Tenant, caller: Option<&str>) -> Result<Vec<Owner>> {
        Ok(self.store.owners(tenant).await?.into_iter().filter(|owner| is_about(caller, &owner.caller)).collect())
    }

    /// One JSON object a line. A whole export ends with one of the kind `end`.
    pub fn export(self: &Arc<Self>, tenant: Tenant, caller: Option<String>) -> mpsc::Receiver<Result<Bytes>> {
        let (this, (sender, receiver)) = (self.clone(), mpsc::channel(1));
        tokio::spawn(async move {
            let lines = Lines(sender);
            if let Err(error) = this.write_export(&tenant, as_stored(caller).as_deref(), &lines).await {
                let _ = lines.0.send(Err(error)).await;
            }
        });
        receiver
    }

    async fn write_export(&self, tenant: &Tenant, caller: Option<&str>, lines: &Lines) -> Result<()> {
        let (store, scope) = (&self.store, Scope::Of(tenant.clone()));
        for owner in self.owners(tenant, caller).await? {
            let mut after = 0;
            while let ids = store.task_ids(&owner, after).await?
                && let Some(last) = ids.last()
            {
                after = last.key;
                for id in ids {
                    self.export_task(&owner, id, &scope, lines).await?;
                }
            }
        }
        let mut place = Default::default();
        while let entries = store.state_entries(tenant, place).await?
            && let Some(last) = entries.last()
        {
            place = last.place.clone();
            for entry in entries.into_iter().filter(|entry| is_about(caller, &Caller::from_stored(&entry.caller))) {
                let value = Base64(entry.value.into());
                lines.add("state", json!({ "agent": entry.agent, "caller": entry.caller, "space": entry.space, "key": entry.key, "value": value })).await?;
            }
        }
        let everything =
            UsageQuery { scope: scope.clone(), agent: None, caller: None, from: None, to: None, by: [true; 4] };
        for row in store.usage(everything).await? {
            if is_about(caller, &Caller::from_stored(row.caller.as_deref().unwrap_or_default())) {
                lines.add("usage", row).await?;
            }
        }
        for key in keys::list(store, &scope).await?.iter().filter(|key| is_about(caller, &Caller::key(&key.name))) {
            lines.add("key", key).await?;
        }
        let mut after = 0;
        while let records = store.audit_page(tenant, after).await?
            && let Some((last, _)) = records.last()
        {
            after = *last;
            for (_, record) in records.iter().filter(|(_, record)| is_about(caller, &Caller::from_stored(&record.by))) {
                lines.add("audit", record).await?;
            }
        }
        if caller.is_none() {
            for agent in self.catalog.report(|id| id.tenant == *tenant).await? {
                lines.add("agent", agent).await?;
            }
            for secret in store.secret_names(tenant).await? {
                lines.add("secret", secret).await?;
            }
        }
        lines.add("end", json!({})).await
    }

    async fn export_task(&self, owner: &Owner, id: TaskId, scope: &Scope, lines: &Lines) -> Result<()> {
        #[derive(Serialize)]
        struct Exported {
            #[serde(flatten)]
            story: inspection::Story,
            task: crate::a2a::Task,
            reply: Option<Arc<crate::a2a::Message>>,
            webhooks: Vec<String>,
        }
        let (Some(found), Some(stored)) =
            (self.store.inspect(scope, id).await?, self.store.load(owner, id, Detail::Artifacts).await?)
        else {
            return Ok(());
        };
        let story = inspection::tell(&self.store, scope, found, &mut 0).await?;
        let webhooks = self.store.pushes(owner, id).await?.into_iter().map(|stored| stored.push.config.url).collect();
        lines.add("task", Exported { story, task: stored.task, reply: stored.reply, webhooks }).await
    }

    /// Returns how many tasks went. With no `caller`, the whole tenant goes.
    pub async fn erase(self: &Arc<Self>, tenant: Tenant, caller: Option<String>, by: String) -> Result<usize> {
        let (this, caller) = (self.clone(), as_stored(caller));
        detached(async move {
            let mut had_key = false;
            if let Some(name) = caller.as_deref().and_then(|caller| caller.strip_prefix("key:")) {
                had_key = keys::erase(&this.store, &tenant, name, &by).await?;
                this.catalog.tenants.refresh().await?;
            }
            let (owners, mut erased) = (this.owners(&tenant, caller.as_deref()).await?, 0);
            if let Some(caller) = caller.as_ref().filter(|_| owners.is_empty() && !had_key) {
                let problem = format!(
                    "nothing is stored for {caller:?}; a caller is like key:NAME, and the usage report lists them"
                );
                return Err(ErrorKind::NotFound.error(problem));
            }
            for owner in owners {
                erased += this.erase_owner(&owner).await?;
            }
            let record = match caller {
                Some(_) => AuditRecord::new("caller-erased", &by, &tenant, format!("tasks: {erased}")),
                None => {
                    this.catalog.undeploy_all(&tenant, &by).await?;
                    this.store.erase_tenant(&tenant).await.map_err(|error| match error {
                        store::Error::Stale => {
                            ErrorKind::Conflict.error("a task of the tenant was still under way; erase it again")
                        }
                        other => other.into(),
                    })?;
                    AuditRecord::new("tenant-erased", &by, &Tenant::OPERATOR, tenant.to_string())
                }
            };
            this.store.audit(record).await?;
            this.store.finish_erasing().await?;
            Ok(erased)
        })
        .await
    }

    async fn erase_owner(self: &Arc<Self>, owner: &Owner) -> Result<usize> {
        let mut erased = 0;
        for _ in 0..ROUNDS {
            let mut after = 0;
            while let ids = self.store.task_ids(owner, after).await?
                && let Some(last) = ids.last()
            {
                after = last.key;
                erased += try_join_all(ids.iter().map(|id| self.erase_task(owner, *id))).await?.len();
            }
            match self.store.erase_owner(owner).await {
                Err(store::Error::Stale) => {}
                done => return Ok(done.map(|()| erased)?),
            }
        }
        Err(ErrorKind::Conflict.error("the caller keeps starting tasks; stop it first"))
    }

    async fn erase_task(self: &Arc<Self>, owner: &Owner, id: TaskId) -> Result<()> {
        match self.store.delete(owner, id).await {
            Err(store::Error::Stale) => match self.remove(&self.hub.open(owner, id)).await {
                Err(gone) if gone.kind == ErrorKind::TaskNotFound => Ok(()),
                removed => removed,
            },
            deleted => Ok(deleted?),
        }
    }
}
