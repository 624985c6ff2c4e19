//! Creating, reading and deleting a task's push notification configs.

use super::hub::Live;
use super::{Call, Service, parse_id};
use crate::a2a::{Error, ErrorKind, PushConfig, PushPage, PushRequest, Result, Version};
use crate::egress::Permit;
use crate::ids::{Digest, Owner, unique_id};
use crate::store::{Detail, Push};

/// Each one multiplies the requests that a task causes.
const MAX_PER_TASK: usize = 10;

/// Clients repeat an unnamed config in every message. It gets the same id each time, and so one copy of each event.
pub fn inline_id(config: &PushConfig) -> String {
    if config.id.is_empty() { Digest::of(config.url.as_bytes()).short() } else { config.id.clone() }
}

pub fn inline_push(config: PushConfig, task_id: &str, version: Version) -> Push {
    Push { config: PushConfig { id: inline_id(&config), task_id: task_id.into(), ..config }, version }
}

impl Service {
    pub(super) fn check_webhook(&self, owner: &Owner, config: &PushConfig, field: &str) -> Result<Permit> {
        let settings = self.catalog.tenants.account(&owner.agent.tenant).settings();
        Permit::for_webhook(&settings.push.allow, &config.url).map_err(|problem| Error::invalid(field, problem))
    }

    /// The caller holds the task's gate.
    pub(super) async fn check_push_count(&self, live: &Live, new_id: &str) -> Result<()> {
        let others =
            self.store.pushes(&live.owner, live.id).await?.iter().filter(|old| old.push.config.id != new_id).count();
        if others < MAX_PER_TASK {
            return Ok(());
        }
        Err(Error::invalid("taskId", format!("the task already has {MAX_PER_TASK} push configs, which is the limit")))
    }

    pub(super) async fn create_push(&self, call: &Call, mut config: PushConfig) -> Result<PushConfig> {
        let live = self.hub.open(&call.owner, parse_id(&config.task_id)?);
        let _gate = live.gate.lock().await;
        self.find(&call.owner, live.id, Detail::Head).await?;
        self.check_webhook(&call.owner, &config, "url")?;
        self.readiness()?;
        if config.id.is_empty() {
            config.id = unique_id();
        }
        self.check_push_count(&live, &config.id).await?;
        self.store.put_push(&call.owner, live.id, Push { config: config.clone(), version: call.version }).await?;
        Ok(config)
    }

    async fn configs(&self, call: &Call, task_id: &str) -> Result<impl Iterator<Item = PushConfig>> {
        let id = parse_id(task_id)?;
        self.find(&call.owner, id, Detail::Head).await?;
        Ok(self.store.pushes(&call.owner, id).await?.into_iter().map(|stored| stored.push.config))
    }

    pub(super) async fn get_push(&self, call: &Call, request: &PushRequest) -> Result<PushConfig> {
        let mut configs = self.configs(call, &request.task_id).await?;
        let found = configs.find(|config| request.id.is_empty() || config.id == request.id);
        found.ok_or_else(|| ErrorKind::TaskNotFound.error("the task has no such push config"))
    }

    /// A page's token is the id of its last config.
    pub(super) async fn list_pushes(&self, call: &Call, request: &PushRequest) -> Result<PushPage> {
        let mut rest = self.configs(call, &request.task_id).await?.filter(|config| config.id > request.page_token);
        let size = request.page_size.filter(|size| *size > 0).map_or(usize::MAX, |size| size as usize);
        let configs: Vec<_> = rest.by_ref().take(size).collect();
        let next_page_token = rest.next().and(configs.last()).map(|last| last.id.clone()).unwrap_or_default();
        Ok(PushPage { configs, next_page_token })
    }

    pub(super) async fn delete_push(&self, call: &Call, request: &PushRequest) -> Result<()> {
        Ok(self.store.delete_push(&call.owner, parse_id(&request.task_id)?, &request.id).await?)
    }
}
