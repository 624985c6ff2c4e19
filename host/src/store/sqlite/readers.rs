//! A small pool of reading connections, used off the serving threads.

use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use rusqlite::Connection;
use tokio::sync::Semaphore;

use super::connection;
use crate::store::{Error, Result};

const READERS: usize = 8;

#[derive(Clone)]
pub struct Readers {
    path: Arc<PathBuf>,
    idle: Arc<Mutex<Vec<Connection>>>,
    turns: Arc<Semaphore>,
}

impl Readers {
    pub fn new(path: PathBuf) -> Self {
        Self { path: path.into(), idle: Arc::default(), turns: Arc::new(Semaphore::new(READERS)) }
    }

    /// Runs `work` on one snapshot of the database.
    pub async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Connection) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let turn = self.turns.clone().acquire_owned().await.expect("never closed");
        let this = self.clone();
        let read = move || {
            let idle = this.idle.lock().pop();
            let mut db = idle.map_or_else(|| connection::open(&this.path), Ok)?;
            let result = work(&*db.transaction()?);
            this.idle.lock().push(db);
            drop(turn);
            result
        };
        tokio::task::spawn_blocking(read).await.map_err(Error::failed)?
    }
}
