//! The functions of `wasi:io` whose results depend on timing. Each is recorded, and repeated by waiting until the
//! same result can be had.

use std::time::Duration;

use wasmtime::Result;
use wasmtime::component::{Linker, Resource};
use wasmtime_wasi::p2::{DynInputStream, DynOutputStream, DynPollable, StreamError, StreamResult};
use wasmtime_wasi_io::bindings::wasi::io::poll::{Host as _, HostPollable};
use wasmtime_wasi_io::bindings::wasi::io::streams::{Host as _, HostInputStream, HostOutputStream};

use crate::sandbox::Stop;
use crate::sandbox::guest::Guest;
use crate::sandbox::journal::checksum;

/// All that a repeated wait needs is already at hand, so one that takes this long has gone another way.
const PATIENCE: Duration = Duration::from_secs(30);

type Input = Resource<DynInputStream>;
type Output = Resource<DynOutputStream>;

pub async fn as_before<T>(wait: impl Future<Output = T>) -> Result<T, Stop> {
    let never = |_| Stop::Diverged("the agent now waits for something that never came before".into());
    tokio::time::timeout(PATIENCE, wait).await.map_err(never)
}

fn again<T: 'static>(resource: &Resource<T>) -> Resource<T> {
    Resource::new_borrow(resource.rep())
}

/// 0 for an error, and otherwise one more than the size.
fn encode(size: Option<u64>) -> u32 {
    size.map_or(0, |size| u32::try_from(size).unwrap_or(u32::MAX).saturating_add(1))
}

impl Guest {
    async fn poll(&mut self, pollables: Vec<Resource<DynPollable>>) -> Result<Vec<u32>> {
        let ready = match self.journal.timing()? {
            None => {
                // A guest that polls in a loop must let its own calls get on.
                tokio::task::coop::consume_budget().await;
                self.table.poll(pollables).await?
            }
            Some(mut before) => {
                before.retain(|position| (*position as usize) < pollables.len());
                for position in &before {
                    as_before(self.table.block(again(&pollables[*position as usize]))).await??;
                }
                before
            }
        };
        self.journal.timed(&ready)?;
        Ok(ready)
    }

    async fn is_ready(&mut self, pollable: Resource<DynPollable>) -> Result<bool> {
        let ready = match self.journal.timing()?.as_deref() {
            None => self.table.ready(pollable).await?,
            Some([1]) => as_before(self.table.block(pollable)).await?.map(|()| true)?,
            Some(_) => false,
        };
        self.journal.timed(&[ready.into()])?;
        Ok(ready)
    }

    async fn read(&mut self, stream: Input, most: u64, blocking: bool) -> Result<StreamResult<Vec<u8>>> {
        let read = match self.journal.timing()?.as_deref() {
            None if blocking => self.table.blocking_read(stream, most).await,
            None => self.table.read(stream, most),
            Some([size @ (1..), _]) => as_before(self.read_exactly(stream, most.min(u64::from(size - 1)))).await?,
            Some(_) => as_before(self.table.blocking_read(stream, most)).await?,
        };
        let bytes = read.as_deref().ok();
        self.journal.timed(&[encode(bytes.map(|bytes| bytes.len() as u64)), checksum(bytes)])?;
        Ok(read)
    }

    async fn read_exactly(&mut self, stream: Input, size: u64) -> StreamResult<Vec<u8>> {
        let mut bytes = Vec::new();
        while let missing @ 1.. = size - bytes.len() as u64 {
            bytes.extend(self.table.blocking_read(again(&stream), missing).await?);
        }
        Ok(bytes)
    }

    async fn check_write(&mut self, stream: Output) -> Result<StreamResult<u64>> {
        let room = match self.journal.timing()?.as_deref() {
            None => self.table.check_write(stream),
            Some([1]) => Ok(0),
            Some(_) => as_before(self.table.get_mut(&stream)?.write_ready()).await?.map(|room| room as u64),
        };
        self.journal.timed(&[encode(room.as_ref().ok().copied())])?;
        Ok(room)
    }

    async fn splice(&mut self, into: Output, from: Input, most: u64, blocking: bool) -> Result<StreamResult<u64>> {
        let room = match blocking {
            true => self.table.get_mut(&into)?.write_ready().await.map(|room| room as u64),
            false => self.check_write(again(&into)).await?,
        };
        let bytes = match room {
            Ok(room @ 1..) => self.read(from, most.min(room), blocking).await?,
            other => return Ok(other),
        };
        Ok(bytes.and_then(|bytes| {
            let size = bytes.len() as u64;
            self.table.write(into, bytes).map(|()| size)
        }))
    }
}

pub fn link(linker: &mut Linker<Guest>) -> Result<()> {
    macro_rules! replace {
        ($instance:ident, $name:literal, |$guest:ident, $($arg:ident: $type:ty),*| $body:expr) => {
            $instance.func_wrap_async($name, |mut store, ($($arg,)*): ($($type,)*)| {
                Box::new(async move {
                    let $guest: &mut Guest = store.data_mut();
                    Ok(($body,))
                })
            })?;
        };
    }
    let mut poll = linker.instance("wasi:io/poll@0.2.12")?;
    replace!(poll, "poll", |guest, all: Vec<Resource<DynPollable>>| guest.poll(all).await?);
    replace!(poll, "[method]pollable.ready", |guest, one: Resource<DynPollable>| guest.is_ready(one).await?);
    poll.func_wrap_async("[method]pollable.block", |mut store, (one,): (Resource<DynPollable>,)| {
        Box::new(async move { store.data_mut().poll(vec![one]).await.map(drop) })
    })?;

    let mut streams = linker.instance("wasi:io/streams@0.2.12")?;
    macro_rules! stream {
        ($name:literal, |$guest:ident, $($arg:ident: $type:ty),*| $body:expr) => {
            replace!(streams, $name, |$guest, $($arg: $type),*| {
                let result: Result<_, StreamError> = $body;
                match result {
                    Ok(value) => Ok(value),
                    Err(error) => Err($guest.table.convert_stream_error(error)?),
                }
            });
        };
    }
    fn size(bytes: Vec<u8>) -> u64 {
        bytes.len() as u64
    }
    stream!("[method]input-stream.read", |guest, from: Input, most: u64| guest.read(from, most, false).await?);
    stream!("[method]input-stream.blocking-read", |guest, from: Input, most: u64| guest.read(from, most, true).await?);
    stream!("[method]input-stream.skip", |guest, from: Input, most: u64| guest
        .read(from, most, false)
        .await?
        .map(size));
    stream!("[method]input-stream.blocking-skip", |guest, from: Input, most: u64| guest
        .read(from, most, true)
        .await?
        .map(size));
    stream!("[method]output-stream.check-write", |guest, into: Output| guest.check_write(into).await?);
    stream!("[method]output-stream.splice", |guest, into: Output, from: Input, most: u64| guest
        .splice(into, from, most, false)
        .await?);
    stream!("[method]output-stream.blocking-splice", |guest, into: Output, from: Input, most: u64| guest
        .splice(into, from, most, true)
        .await?);
    Ok(())
}
