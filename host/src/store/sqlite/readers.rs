//! A few reading threads, each with its own connection.
//!
//! A read needs nothing more from its caller once it is queued. With a semaphore, a caller that was given a permit
//! and is not being polled, such as a guest waiting for a processor, would hold everyone else's reads up.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::{Arc, mpsc};

use parking_lot::Mutex;
use rusqlite::Connection;
use tokio::sync::oneshot;

use super::connection;
use crate::store::{Error, Result};

const READERS: usize = 6;

type Job = Box<dyn FnOnce(&mut Connection) + Send>;

pub struct Readers(mpsc::Sender<Job>);

impl Readers {
    pub fn start(path: &Path) -> Result<Self> {
        let (jobs, queue) = mpsc::channel::<Job>();
        let queue = Arc::new(Mutex::new(queue));
        for _ in 0..READERS {
            let (mut db, queue) = (connection::open(path)?, queue.clone());
            let next = move || queue.lock().recv().ok();
            // A panic drops the job's reply, which its caller sees as an error.
            let serve =
                move || std::iter::from_fn(next).for_each(|job| drop(catch_unwind(AssertUnwindSafe(|| job(&mut db)))));
            std::thread::Builder::new().name("store-reader".into()).spawn(serve).map_err(Error::failed)?;
        }
        Ok(Self(jobs))
    }

    /// Runs `work` on one snapshot of the database.
    pub async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Connection) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (reply, result) = oneshot::channel();
        let _ = self.0.send(Box::new(move |db| {
            if !reply.is_closed() {
                let _ = reply.send(db.transaction().map_err(Error::from).and_then(|snapshot| work(&snapshot)));
            }
        }));
        result.await.unwrap_or_else(|_| Err(Error::failed("a read panicked")))
    }
}
