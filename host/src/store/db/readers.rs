//! A few reading threads, each with its own connection.
//!
//! A read needs nothing more from its caller once it is queued. With a semaphore, a caller that was given a permit
//! and is not being polled, such as a guest waiting for a processor, would hold everyone else's reads up.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, mpsc};

use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::{Address, Db};
use crate::store::{Error, Result};

const READERS: usize = 6;

type Job = Box<dyn FnOnce(&dyn Db) + Send>;

pub struct Readers(mpsc::Sender<Job>);

impl Readers {
    pub fn start(address: &Address, for_host: bool) -> Result<Self> {
        let (jobs, queue) = mpsc::channel::<Job>();
        let queue = Arc::new(Mutex::new(queue));
        for _ in 0..if for_host { READERS } else { 1 } {
            let (db, queue) = (address.connect()?, queue.clone());
            let next = move || queue.lock().recv().ok();
            // A panic drops the job's reply, which its caller sees as an error.
            let serve = move || {
                for job in std::iter::from_fn(next) {
                    if catch_unwind(AssertUnwindSafe(|| job(&*db))).is_err() {
                        db.recover();
                    }
                }
            };
            std::thread::Builder::new().name("store-reader".into()).spawn(serve).map_err(Error::failed)?;
        }
        Ok(Self(jobs))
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
        let _ = self.0.send(Box::new(move |db| {
            let again = || work(db).inspect_err(|_| _ = db.recover());
            if !reply.is_closed() {
                let _ = reply.send(work(db).or_else(|error| if db.recover() { again() } else { Err(error) }));
            }
        }));
        result.await.unwrap_or_else(|_| Err(Error::failed("a read panicked")))
    }
}
