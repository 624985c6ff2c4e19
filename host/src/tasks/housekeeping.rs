//! Work at start-up and on a timer.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_util::future::try_join_all;
use tokio::time::sleep;

use super::Service;
use crate::a2a::{Result, Timestamp};

const SWEEP: Duration = Duration::from_millis(500);
const TIDY: Duration = Duration::from_mins(10);

impl Service {
    pub(super) async fn recover(self: &Arc<Self>) -> Result<()> {
        let reason = "The turn was cut off by a crash or restart of the host. It may have been partly carried out.";
        let cut_off: Vec<_> = self.store.active().await?.iter().map(|(owner, id)| self.hub.open(owner, *id)).collect();
        try_join_all(cut_off.iter().map(|live| self.fail_cut_off(live, reason))).await?;
        if !cut_off.is_empty() {
            tracing::warn!(tasks = cut_off.len(), "failed the tasks whose turns the last stop cut off");
        }
        for (owner, id) in self.store.undelivered().await? {
            self.deliver(&owner, id);
        }

        self.check_disk();
        let this = self.clone();
        tokio::spawn(async move {
            loop {
                // An error was logged where it arose, and the next sweep tries again.
                if !matches!(this.sweep().await, Ok(1..)) {
                    sleep(SWEEP).await;
                }
                this.check_disk();
            }
        });
        let library = self.catalog.library.clone();
        tokio::spawn(async move {
            loop {
                sleep(TIDY).await;
                if let Err(error) = library.tidy().await {
                    tracing::warn!(error = format!("{error:#}"), "cannot remove unused components");
                }
            }
        });
        Ok(())
    }

    /// Returns how many tasks were due and had no turn running.
    async fn sweep(self: &Arc<Self>) -> Result<usize> {
        let due = self.store.expired(Timestamp::now()).await?;
        let due = due.iter().map(|(owner, id)| self.hub.open(owner, *id));
        let due: Vec<_> = due.filter(|live| live.read(|feed| feed.turn.is_none())).collect();
        Ok(try_join_all(due.iter().map(|live| self.expire(live))).await?.len())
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
