//! Work on a timer, and on other hosts' notices.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::{sleep, timeout};

use super::Service;
use super::hub::Live;
use crate::a2a::Timestamp;
use crate::sandbox::Stop;
use crate::store::{self, Detail, Notice};

const SWEEP: Duration = Duration::from_millis(500);
const RETENTION_SWEEP: Duration = Duration::from_mins(1);
const TIDY: Duration = Duration::from_mins(10);
/// Small enough that the survivors of a host share its turns.
const CLAIM_AT_ONCE: u32 = 100;

/// Another host got there first, which is as good.
fn settled(results: Vec<store::Result<()>>) -> store::Result<usize> {
    let done = results.iter().filter(|result| result.is_ok()).count();
    results.into_iter().find(|result| matches!(result, Err(store::Error::Failed(_)))).unwrap_or(Ok(())).map(|()| done)
}

impl Service {
    pub(super) fn start_housekeeping(self: &Arc<Self>) {
        self.check_disk();
        tokio::spawn(self.clone().sweep_for_ever());
        tokio::spawn(self.clone().cancel_for_ever());
        if let Some(notices) = self.store.notices() {
            tokio::spawn(self.clone().hear(notices));
        }
        let catalog = self.catalog.clone();
        tokio::spawn(async move {
            loop {
                sleep(TIDY).await;
                if let Err(error) = catalog.tidy().await {
                    tracing::warn!(error = format!("{error:#}"), "cannot remove unused components");
                }
            }
        });
    }

    async fn sweep_for_ever(self: Arc<Self>) {
        let mut retention_due = Instant::now();
        loop {
            let swept = self.sweep(&mut retention_due).await;
            match (&swept, self.store_is_away.swap(swept.is_err(), Relaxed)) {
                (Err(error), false) => {
                    tracing::error!(%error, "the store cannot be used; refusing new work until it can")
                }
                (Ok(_), true) => tracing::info!("the store works again"),
                _ => {}
            }
            self.in_doubt.fetch_or(swept.is_err(), Relaxed);
            if !swept.is_ok_and(|done| done >= CLAIM_AT_ONCE as usize) {
                sleep(SWEEP).await;
            }
            self.check_disk();
            self.stop_suspended();
        }
    }

    /// Returns how many tasks it dealt with.
    async fn sweep(self: &Arc<Self>, retention_due: &mut Instant) -> store::Result<usize> {
        if self.in_doubt.swap(false, Relaxed) {
            self.store.probe().await?;
            self.release_strays().await?;
            self.store.held_deliveries().await?.iter().for_each(|(owner, id)| self.deliver(owner, *id));
        }
        if self.turns.is_closed() {
            return Ok(0);
        }
        let claimed =
            if self.disk_is_low.load(Relaxed) { Vec::new() } else { self.store.claim_turns(CLAIM_AT_ONCE).await? };
        // Each is marked as running before the next sweep could take it for a stray.
        join_all(claimed.iter().map(|(owner, id, attempt)| self.take_up(self.hub.open(owner, *id), *attempt)))
            .await
            .into_iter()
            .collect::<store::Result<()>>()?;
        self.store.claim_deliveries().await?.iter().for_each(|(owner, id)| self.deliver(owner, *id));

        let due = self.store.expired(Timestamp::now()).await?;
        let due: Vec<_> =
            due.iter().map(|(owner, id)| self.hub.open(owner, *id)).filter(|live| live.running().is_none()).collect();
        let mut done = claimed.len() + settled(join_all(due.iter().map(|live| self.expire(live))).await)?;
        if let Some(retention) = self.config.retention.filter(|_| Instant::now() >= *retention_due) {
            let old = self.store.ended_before(Timestamp::now().minus(retention.0)).await?;
            done += settled(join_all(old.iter().map(|(owner, id)| self.store.delete(owner, *id))).await)?;
            if old.is_empty() {
                *retention_due = Instant::now() + RETENTION_SWEEP.min(retention.0);
            }
        }
        Ok(done)
    }

    /// Cancels the tasks that another host asked to have canceled, and the children of those that were stopped.
    async fn cancel_for_ever(self: Arc<Self>) {
        loop {
            let _ = timeout(SWEEP, self.cancels.notified()).await;
            // After a failure the marks are still there.
            let marked = self.store.to_cancel().await.unwrap_or_default();
            let marked: Vec<_> = marked.iter().map(|(owner, id)| self.hub.open(owner, *id)).collect();
            join_all(marked.iter().map(|live| self.stop_here(live))).await;
        }
    }

    async fn hear(self: Arc<Self>, mut notices: UnboundedReceiver<Notice>) {
        while let Some(notice) = notices.recv().await {
            for live in self.hub.find(if let Notice::Task(key) = notice { Some(key) } else { None }) {
                live.poke(false);
                if live.running().is_some() {
                    self.cancels.notify_one();
                    tokio::spawn(self.clone().stop_if_superseded(live));
                }
            }
        }
    }

    /// The store would refuse its next write anyway. This frees its instance sooner.
    async fn stop_if_superseded(self: Arc<Self>, live: Arc<Live>) {
        if let Some(turn) = live.running()
            && let Ok(Some(head)) = self.store.load(&live.owner, live.id, Detail::Head).await
            && head.attempt > turn.attempt
        {
            turn.halt.stop(Stop::Superseded);
        }
    }

    fn stop_suspended(&self) {
        for account in self
            .catalog
            .tenants
            .accounts()
            .iter()
            .filter(|account| account.running() > 0 && account.require_active().is_err())
        {
            let own = self.hub.find(None).into_iter().filter(|live| live.owner.agent.tenant == account.tenant);
            own.filter_map(|live| live.running()).for_each(|turn| turn.halt.stop(Stop::Suspended));
        }
    }

    fn check_disk(&self) {
        let Some(Ok(disk)) = self.store.folder().map(rustix::fs::statvfs) else { return };
        let low = disk.f_bavail.saturating_mul(disk.f_frsize) < self.config.limits.free_disk.0 as u64;
        if low && !self.disk_is_low.load(Relaxed) {
            tracing::error!(floor = %self.config.limits.free_disk, "the disk is nearly full; refusing new work");
        }
        self.disk_is_low.store(low, Relaxed);
    }
}
