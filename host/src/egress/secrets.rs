//! The secrets that rules name, read afresh often enough that a change needs no restart.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::blanking::Blanker;
use super::{Failure, Refusal, Sponsor};
use crate::ids::Name;
use crate::policy::Template;

const FRESH_FOR: Duration = Duration::from_millis(500);

/// Finding them in responses takes a hundred times their size.
const MAX_TOGETHER: usize = 32 << 10;

/// Whose secrets a rule names.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Holder {
    /// The agent's own tenant.
    Tenant,
    Operator,
}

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

type Wanted = (Holder, Vec<Name>);

#[derive(Default)]
pub struct SecretCache(Mutex<HashMap<Wanted, (Instant, Arc<Secrets>)>>);

impl SecretCache {
    /// None if no secret is wanted.
    pub async fn get(&self, wanted: Wanted, sponsor: &dyn Sponsor) -> Result<Option<Arc<Secrets>>, Failure> {
        if wanted.1.is_empty() {
            return Ok(None);
        }
        let cached = self.0.lock().get(&wanted).cloned();
        if let Some((_, secrets)) = cached.as_ref().filter(|(read, _)| read.elapsed() < FRESH_FOR) {
            return Ok(Some(secrets.clone()));
        }
        let (read, mut values) = (Instant::now(), HashMap::new());
        for name in &wanted.1 {
            values.extend(sponsor.secret(wanted.0, name).await?.map(|value| (name.clone(), value)));
        }
        if values.values().map(String::len).sum::<usize>() > MAX_TOGETHER {
            return Err(Failure::Refused(Refusal::new(format!(
                "the grant's secrets hold more than {MAX_TOGETHER} bytes"
            ))));
        }
        let unchanged = cached.map(|(_, secrets)| secrets).filter(|secrets| secrets.values == values);
        let secrets = unchanged.unwrap_or_else(|| Arc::new(Secrets { blanker: Blanker::new(values.values()), values }));
        self.0.lock().insert(wanted, (read, secrets.clone()));
        Ok(Some(secrets))
    }
}
