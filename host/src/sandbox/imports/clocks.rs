//! `wasi:clocks`, read through the journal. Both clocks count from the turn's start, so one reading serves either.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use wasmtime::Result;
use wasmtime::component::{Linker, Resource};
use wasmtime_wasi::p2::bindings::clocks::wall_clock::Datetime;
use wasmtime_wasi::p2::{DynPollable, Pollable, subscribe};

use crate::sandbox::guest::Guest;
use crate::sandbox::journal::{Journal, Mode};

/// In a trial a timer skips ahead, once what the recording holds has had this long to come first.
const TRIAL_WAIT: Duration = Duration::from_millis(20);

pub fn link(linker: &mut Linker<Guest>) -> Result<()> {
    linker.instance("wasi:clocks/wall-clock@0.2.12")?.func_wrap("now", |store, (): ()| {
        let guest: &Guest = store.data();
        let now =
            Duration::from_millis(guest.began().0.cast_unsigned()) + Duration::from_nanos(guest.journal.read_clock()?);
        Ok((Datetime { seconds: now.as_secs(), nanoseconds: now.subsec_nanos() },))
    })?;
    let mut monotonic = linker.instance("wasi:clocks/monotonic-clock@0.2.12")?;
    monotonic.func_wrap("now", |store, (): ()| Ok((store.data().journal.read_clock()?,)))?;
    monotonic.func_wrap("subscribe-instant", |mut store, (due,): (u64,)| store.data_mut().timer(due))?;
    monotonic.func_wrap("subscribe-duration", |mut store, (wait,): (u64,)| {
        let now = store.data().journal.read_clock()?;
        store.data_mut().timer(now.saturating_add(wait))
    })
}

impl Guest {
    fn timer(&mut self, due: u64) -> Result<(Resource<DynPollable>,)> {
        let timer = self.table.push(Timer { journal: self.journal.clone(), due, fired: false })?;
        Ok((subscribe(&mut self.table, timer)?,))
    }
}

struct Timer {
    journal: Arc<Journal>,
    due: u64,
    fired: bool,
}

#[async_trait]
impl Pollable for Timer {
    async fn ready(&mut self) {
        let left = Duration::from_nanos(self.due.saturating_sub(self.journal.elapsed()));
        match self.journal.mode() {
            // While the past is repeated, only a timer that fired then is waited for.
            _ if self.fired => {}
            Some(Mode::Resume | Mode::Replay) => {}
            _ if left.is_zero() => {}
            Some(Mode::Trial) => {
                tokio::time::sleep(left.min(TRIAL_WAIT)).await;
                self.journal.skip_ahead(left.saturating_sub(TRIAL_WAIT));
            }
            None => tokio::time::sleep(left).await,
        }
        self.fired = true;
    }
}
