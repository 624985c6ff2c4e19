//! The secrets that an agent's grant names, read afresh often enough that a change needs no restart.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::Mutex;

use super::blanking::Blanker;
use super::{Failure, Refusal, Sponsor};
use crate::ids::Name;
use crate::policy::{Grant, Template};

const FRESH_FOR: Duration = Duration::from_millis(500);

pub struct Secrets {
    values: HashMap<Name, String>,
    pub blanker: Blanker,
}

impl Secrets {
    pub fn fill(secrets: Option<&Self>, template: &Template) -> Result<String, Failure> {
        template.fill(|name| secrets?.values.get(name).map(String::as_str)).map_err(|name| {
            let reason = format!("the rule needs the secret {name}, which is not set");
            Failure::Refused(Refusal { reason, remedy: format!("agentyard secret set {name}\n") })
        })
    }
}

#[derive(Default)]
pub struct SecretCache(Mutex<Option<(Instant, Arc<Secrets>)>>);

impl SecretCache {
    /// None if the grant names no secret.
    pub async fn get(&self, grant: &Grant, sponsor: &dyn Sponsor) -> Result<Option<Arc<Secrets>>, Failure> {
        if grant.secrets().next().is_none() {
            return Ok(None);
        }
        let mut cached = self.0.lock().await;
        if let Some((_, secrets)) = cached.as_ref().filter(|(read, _)| read.elapsed() < FRESH_FOR) {
            return Ok(Some(secrets.clone()));
        }
        let (read, mut values) = (Instant::now(), HashMap::new());
        for name in grant.secrets().cloned().collect::<Vec<_>>() {
            values.extend(sponsor.secret(&name).await?.map(|value| (name, value)));
        }
        let unchanged = cached.take().map(|(_, secrets)| secrets).filter(|secrets| secrets.values == values);
        let secrets = unchanged.unwrap_or_else(|| Arc::new(Secrets { blanker: Blanker::new(values.values()), values }));
        *cached = Some((read, secrets.clone()));
        Ok(Some(secrets))
    }
}
