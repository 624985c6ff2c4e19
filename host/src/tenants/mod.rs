//! Who the tenants are, who may call, and how much. Each host keeps a copy of the store's records, and follows it.

mod account;
mod credential;
pub mod keys;
mod oidc;
pub mod roster;
pub mod usage;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::RwLock;
use tokio::sync::watch;

pub use account::{Account, Admitted};
pub use credential::{Ability, Credential};

use self::keys::Key;
use self::roster::{Guarded, Listed};
use crate::egress::Direct;
use crate::ids::{Digest, Tenant};
use crate::policy::{Config, Quotas, TenantSettings};
use crate::sandbox::Share;
use crate::store::{self, Store};

const FOLLOW_EVERY: Duration = Duration::from_millis(200);

pub struct Tenants {
    store: Arc<Store>,
    config: Arc<Config>,
    direct: Direct,
    new_share: Box<dyn Fn() -> Arc<Share> + Send + Sync>,
    accounts: RwLock<HashMap<Tenant, Arc<Account>>>,
    keys: RwLock<HashMap<Digest, Arc<Credential>>>,
    guarded: AtomicBool,
    /// Of the records, as last read.
    edition: tokio::sync::Mutex<Option<String>>,
    changed: watch::Sender<()>,
}

impl Tenants {
    pub async fn start(
        store: Arc<Store>,
        config: Arc<Config>,
        direct: Direct,
        new_share: impl Fn() -> Arc<Share> + Send + Sync + 'static,
    ) -> store::Result<Arc<Self>> {
        if !config.tenants.is_empty() || config.oidc.is_some() {
            store.change_records(&Tenant::OPERATOR, "", Guarded::note).await?;
        }
        let (accounts, keys, guarded, edition, changed) = Default::default();
        let this = Arc::new(Self {
            store,
            config,
            direct,
            new_share: Box::new(new_share),
            accounts,
            keys,
            guarded,
            edition,
            changed,
        });
        let (push, oidc) = (this.config.push.clone(), this.config.oidc.clone());
        let own = TenantSettings { push, oidc, quotas: Quotas::NONE, ..TenantSettings::default() };
        this.account(&Tenant::OPERATOR).set_terms(own.into(), String::new(), false);
        this.refresh().await?;
        let follower = this.clone();
        tokio::spawn(async move {
            loop {
                // While the store is away, what was read last holds. The task service reports the outage.
                let _ = tokio::join!(follower.refresh(), follower.read_meters(), tokio::time::sleep(FOLLOW_EVERY));
            }
        });
        Ok(this)
    }

    /// Only for a tenant that exists, as the account is kept.
    pub fn account(&self, tenant: &Tenant) -> Arc<Account> {
        if let Some(account) = self.accounts.read().get(tenant) {
            return account.clone();
        }
        let open = || Arc::new(Account::new(tenant.clone(), (self.new_share)(), self.direct.clone()));
        self.accounts.write().entry(tenant.clone()).or_insert_with(open).clone()
    }

    pub fn issuer(&self, tenant: &Tenant) -> Option<Arc<oidc::Issuer>> {
        self.accounts.read().get(tenant)?.issuer()
    }

    pub fn accounts(&self) -> Vec<Arc<Account>> {
        self.accounts.read().values().cloned().collect()
    }

    /// Whether the host has ever had a key, a tenant or an issuer.
    pub fn is_guarded(&self) -> bool {
        self.guarded.load(Relaxed)
    }

    /// Fires after any record has changed.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.changed.subscribe()
    }

    /// For a tenant that has only a folder.
    pub async fn imply(&self, tenant: &Tenant) -> store::Result<()> {
        self.guarded.store(true, Relaxed);
        self.store.change_records(tenant, "the agents' folder", roster::imply).await
    }

    /// Catches up with the store.
    pub async fn refresh(&self) -> store::Result<()> {
        let mut known = self.edition.lock().await;
        let edition = Some(self.store.records_edition().await?);
        if edition == *known {
            return Ok(());
        }
        let (listed, keys) = (roster::list(&self.store, &self.config).await?, self.store.records::<Key>().await?);
        self.guarded.fetch_or(!self.store.records::<Guarded>().await?.is_empty(), Relaxed);
        for erased in
            self.accounts().iter().filter(|old| !old.tenant.is_operator() && !listed.contains_key(&old.tenant))
        {
            erased.set_terms(Arc::default(), String::new(), false);
        }
        for (tenant, Listed { terms, settings, suspended, .. }) in listed {
            self.account(&tenant).set_terms(terms, settings, suspended);
        }
        let usable =
            |(tenant, _, key): (Tenant, _, Key)| (key.hash, Arc::new(Credential::of_key(self.account(&tenant), key)));
        *self.keys.write() = keys.into_iter().map(usable).collect();
        *known = edition;
        self.changed.send_replace(());
        Ok(())
    }

    async fn read_meters(&self) -> store::Result<()> {
        let accounts = self.accounts();
        if accounts.len() > 1 {
            let meters: HashMap<_, _> = self.store.meters().await?.into_iter().collect();
            for account in accounts {
                account.update(meters.get(&account.tenant).copied().unwrap_or_default(), self.store.hosts());
            }
        }
        Ok(())
    }
}
