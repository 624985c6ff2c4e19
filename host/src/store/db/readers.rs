//! A few reading threads, each with its own connection. Tenants take turns at them.
//!
//! A read needs nothing more from its caller once it is queued. With a semaphore, a caller that was given a permit
//! and is not being polled, such as a guest waiting for a processor, would hold everyone else's reads up.

use std::panic::{AssertUnwindSafe, catch_unwind};

use tokio::sync::oneshot;

use super::lanes::Lane;
use super::{Address, Db};
use crate::ids::Tenant;
use crate::store::{Error, Result};

type Work = Box<dyn FnOnce(&dyn Db) + Send>;

/// Reads through one lane: the host's own, unless [`Readers::of`] chose a tenant's.
#[derive(Clone)]
pub struct Readers(Lane<Work>);

impl Readers {
    pub fn start(address: &Address, threads: usize) -> Result<Self> {
        // No lane gets every thread.
        let (lane, queue) = Lane::<Work>::open((threads - 1).max(1));
        for _ in 0..threads {
            let (db, queue) = (address.connect()?, queue.clone());
            let next = move || queue.lock().recv().ok();
            // A panic drops the job's reply, which its caller sees as an error.
            let serve = move || {
                for (work, _place) in std::iter::from_fn(next) {
                    if catch_unwind(AssertUnwindSafe(|| work(&*db))).is_err() {
                        db.recover();
                    }
                }
            };
            std::thread::Builder::new().name("store-reader".into()).spawn(serve).map_err(Error::failed)?;
        }
        Ok(Self(lane))
    }

    pub fn of<'a>(&self, tenant: impl Into<Option<&'a Tenant>>) -> Self {
        Self(self.0.of(tenant.into()))
    }

    /// Runs `work` on one snapshot of the database.
    pub async fn read<T: Send + 'static>(&self, work: impl Fn(&dyn Db) -> Result<T> + Send + 'static) -> Result<T> {
        self.query(move |db| {
            db.begin(false)?;
            work(db).and_then(|value| db.commit().map(|()| value))
        })
        .await
    }

    /// For a single statement, which needs no transaction.
    pub async fn query<T: Send + 'static>(&self, work: impl Fn(&dyn Db) -> Result<T> + Send + 'static) -> Result<T> {
        let (reply, result) = oneshot::channel();
        self.0.send(Box::new(move |db| {
            let again = || work(db).inspect_err(|_| _ = db.recover());
            if !reply.is_closed() {
                let _ = reply.send(work(db).or_else(|error| if db.recover() { again() } else { Err(error) }));
            }
        }));
        result.await.unwrap_or_else(|_| Err(Error::failed("a read panicked")))
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::time::Duration;

    use futures_util::future::try_join_all;

    use super::*;

    #[tokio::test]
    async fn a_tenants_stuck_reads_hold_up_only_its_own() {
        let folder = tempfile::tempdir().unwrap();
        let readers = Readers::start(&Address::Sqlite(folder.path().join("db")), 3).unwrap();
        let [noisy, quiet] = ["noisy", "quiet"].map(|name| readers.of(&name.parse::<Tenant>().unwrap()));
        let gate = Arc::new(tokio::sync::Mutex::new(()));
        let closed = gate.lock().await;
        let stuck = (0..20).map(|number| {
            let gate = gate.clone();
            noisy.query(move |_| Ok((gate.blocking_lock(), number).1))
        });
        let others = async {
            let answers = try_join_all([&quiet, &readers].map(|lane| lane.query(|db| db.exists("SELECT 1", &[]))));
            let answers = tokio::time::timeout(Duration::from_mins(1), answers).await;
            drop(closed);
            answers
        };
        let (stuck, others) = tokio::join!(biased; try_join_all(stuck), others);
        assert_eq!(others.unwrap().unwrap(), [true, true]);
        assert_eq!(stuck.unwrap(), Vec::from_iter(0..20));
    }
}
