//! One tenant's terms, and its use of its quotas.

use std::num::NonZero;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use governor::clock::Clock;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use parking_lot::RwLock;
use tokio::sync::Semaphore;

use super::oidc::Issuer;
use crate::a2a::{Day, Error, ErrorKind, Result};
use crate::egress::Direct;
use crate::ids::Tenant;
use crate::policy::{Size, TenantSettings};
use crate::sandbox::{Program, Share};
use crate::store::{Meter, Receipt};

/// For a quota that frees up when something ends.
const SOON: Duration = Duration::from_secs(1);
/// For one that frees up when somebody acts.
const LATER: Duration = Duration::from_mins(1);

const ADMIN_READS_AT_ONCE: usize = 4;

pub struct Account {
    pub tenant: Tenant,
    /// All of a tenant's agents draw on it. Each of the operator's has its own.
    pub share: Arc<Share>,
    /// Held while one of its components is compiled or exported.
    pub uploading: tokio::sync::Mutex<()>,
    /// These are heavy, and count against no quota.
    pub admin_reads: Semaphore,
    /// For its issuer.
    direct: Direct,
    state: RwLock<State>,
    running: AtomicU32,
}

#[derive(Default)]
struct State {
    settings: Arc<TenantSettings>,
    text: String,
    suspended: bool,
    issuer: Option<Arc<Issuer>>,
    meter: Meter,
    hosts: usize,
    rate: Option<(NonZero<u32>, DefaultDirectRateLimiter)>,
}

impl State {
    /// Each host allows its part of the rate.
    fn fit_rate(&mut self) {
        let own = |all: NonZero<u32>| NonZero::new(all.get().div_ceil(self.hosts.max(1) as u32));
        let wanted = self.settings.quotas.requests_per_second.and_then(own);
        if wanted != self.rate.as_ref().map(|(rate, _)| *rate) {
            self.rate = wanted.map(|rate| (rate, RateLimiter::direct(Quota::per_second(rate))));
        }
    }
}

/// A turn's place among its tenant's running ones.
pub struct Admitted(Arc<Account>);

impl Drop for Admitted {
    fn drop(&mut self) {
        self.0.running.fetch_sub(1, Relaxed);
    }
}

fn within(quota: &str, limit: Option<u64>, used: u64, renews: impl Fn(Day) -> Day) -> Result<()> {
    match limit {
        Some(limit) if used >= limit => Err(Error::over_quota(quota, limit, renews(Day::today()).ahead())),
        _ => Ok(()),
    }
}

fn tomorrow(today: Day) -> Day {
    Day(today.0 + 1)
}

impl Account {
    pub(super) fn new(tenant: Tenant, share: Arc<Share>, direct: Direct) -> Self {
        let (uploading, state, running) = Default::default();
        Self { tenant, share, uploading, admin_reads: Semaphore::new(ADMIN_READS_AT_ONCE), direct, state, running }
    }

    /// The settings stay the same object while their `text` does, so that agents are not loaded again for nothing.
    pub(super) fn set_terms(&self, settings: Arc<TenantSettings>, text: String, suspended: bool) {
        let mut state = self.state.write();
        state.suspended = suspended;
        if text != state.text || self.tenant.is_operator() {
            self.share.memory_quota.store(settings.quotas.memory.map_or(usize::MAX, |size| size.0), Relaxed);
            state.issuer = settings.oidc.clone().map(|oidc| Issuer::new(oidc, self.direct.clone()));
            (state.settings, state.text) = (settings, text);
            state.fit_rate();
        }
    }

    pub(super) fn update(&self, meter: Meter, hosts: usize) {
        let mut state = self.state.write();
        (state.meter, state.hosts) = (meter, hosts);
        state.fit_rate();
    }

    /// Counts a receipt before the store's meter is next read.
    pub fn spend(&self, receipt: &Receipt) {
        if !self.tenant.is_operator() {
            let meter = &mut self.state.write().meter;
            meter.fuel_today += receipt.fuel;
            meter.fuel_this_month += receipt.fuel;
            meter.tokens_today += receipt.tokens;
            meter.tokens_this_month += receipt.tokens;
        }
    }

    pub fn settings(&self) -> Arc<TenantSettings> {
        self.state.read().settings.clone()
    }

    pub(super) fn issuer(&self) -> Option<Arc<Issuer>> {
        self.state.read().issuer.clone()
    }

    pub fn running(&self) -> u32 {
        self.running.load(Relaxed)
    }

    pub fn require_active(&self) -> Result<()> {
        match self.state.read().suspended {
            true => Err(ErrorKind::Forbidden.error(format!("the tenant {} is suspended", self.tenant))),
            false => Ok(()),
        }
    }

    pub fn count_request(&self) -> Result<()> {
        let state = self.state.read();
        let (Some((_, limiter)), Some(quota)) = (&state.rate, state.settings.quotas.requests_per_second) else {
            return Ok(());
        };
        let refuse = |until: governor::NotUntil<_>| {
            Error::over_quota("requests_per_second", quota, until.wait_time_from(limiter.clock().now()))
        };
        limiter.check().map_err(refuse)
    }

    /// `more` bytes are about to be stored.
    pub fn check_storage(&self, more: usize) -> Result<()> {
        let state = self.state.read();
        match state.settings.quotas.storage {
            Some(quota) if state.meter.storage + more as u64 > quota.0 as u64 => {
                Err(Error::over_quota("storage", quota, LATER))
            }
            _ => Ok(()),
        }
    }

    /// `others` is how many agents it has besides.
    pub fn check_agents(&self, others: usize) -> Result<()> {
        match self.settings().quotas.agents {
            Some(quota) if others >= quota as usize => Err(Error::over_quota("agents", quota, LATER)),
            _ => Ok(()),
        }
    }

    /// `unbilled` tokens were used by a turn that has not ended.
    pub fn check_tokens(&self, unbilled: u64) -> Result<()> {
        let State { settings, meter, .. } = &*self.state.read();
        within(
            "tokens_per_month",
            settings.quotas.tokens_per_month,
            meter.tokens_this_month + unbilled,
            Day::first_of_next_month,
        )?;
        within("tokens_per_day", settings.quotas.tokens_per_day, meter.tokens_today + unbilled, tomorrow)
    }

    /// For a new turn, whose message has `size` bytes.
    pub fn admit(self: &Arc<Self>, program: &Program, size: usize) -> Result<Admitted> {
        self.check_storage(size)?;
        let State { settings, meter, .. } = &*self.state.read();
        let quotas = &settings.quotas;
        within("fuel_per_month", quotas.fuel_per_month, meter.fuel_this_month, Day::first_of_next_month)?;
        within("fuel_per_day", quotas.fuel_per_day, meter.fuel_today, tomorrow)?;
        if !self.share.quota_has_room_for(program) {
            return Err(Error::over_quota("memory", quotas.memory.unwrap_or(Size(0)), SOON));
        }
        let (before, admitted) = (self.running.fetch_add(1, Relaxed), Admitted(self.clone()));
        match quotas.running {
            Some(quota) if before >= quota => Err(Error::over_quota("running", quota, SOON)),
            _ => Ok(admitted),
        }
    }

    /// For a turn that was admitted before a restart.
    pub fn readmit(self: &Arc<Self>) -> Admitted {
        self.running.fetch_add(1, Relaxed);
        Admitted(self.clone())
    }
}
