//! Keeps a busy guest from holding anyone else up.
//!
//! Guests pause every millisecond. Most turns end before that, so a turn starts on the thread that admitted it.
//! One that keeps computing moves to low-priority threads, where each slice needs one of its share's permits.
//! There, shares take turns however many tasks each has.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::task::Poll;
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use tokio::runtime::{Builder, Handle};
use tokio_util::task::AbortOnDropHandle;
use wasmtime::Engine;

use super::{Halt, Share, machine};

const TICK: Duration = Duration::from_millis(1);
const INLINE_ALLOWANCE: Duration = Duration::from_millis(2);
/// Waking the ticker costs a system call, so it stays up between turns that come often.
const IDLE_TICKS_BEFORE_PARKING: u32 = 200;

pub struct Scheduler {
    background: Handle,
    running: Arc<AtomicUsize>,
    ticker: Thread,
}

impl Scheduler {
    pub fn start(engine: &Engine) -> std::io::Result<Self> {
        let background = Builder::new_multi_thread()
            .worker_threads(machine::cores())
            .thread_name("guests")
            .on_thread_start(machine::lower_thread_priority)
            // Polls here take a whole tick, so look for timers and newcomers after each one.
            .event_interval(1)
            .global_queue_interval(2)
            .enable_all()
            .build()?;
        let running = Arc::new(AtomicUsize::new(0));
        let (engine, watched, handle) = (engine.clone(), running.clone(), background.handle().clone());
        let ticker = thread::Builder::new().name("epochs".into()).spawn(move || {
            // A runtime cannot be dropped inside another, so it lives here, for as long as the process.
            let _background = background;
            tick(&engine, &watched);
        })?;
        Ok(Self { background: handle, running, ticker: ticker.thread().clone() })
    }

    /// `work` must finish at once when it is polled after `halt` was raised. None if it panicked in the background.
    pub async fn run<T: Send + 'static>(
        &self,
        share: Arc<Share>,
        halt: Arc<Halt>,
        mut work: Pin<Box<dyn Future<Output = T> + Send>>,
    ) -> Option<T> {
        let _running = Running::new(&self.running);
        self.ticker.unpark();

        if share.cpu.available_permits() > 0 {
            let mut spent = Duration::ZERO;
            let inline = poll_fn(|cx| {
                let started = Instant::now();
                let polled = work.as_mut().poll(cx).map(Some);
                spent += started.elapsed();
                if polled.is_pending() && (spent > INLINE_ALLOWANCE || halt.is_heavy()) {
                    Poll::Ready(None)
                } else {
                    polled
                }
            });
            if let Some(done) = inline.await {
                return Some(done);
            }
        }
        AbortOnDropHandle::new(self.background.spawn(in_slices(share, halt, work))).await.ok()
    }
}

async fn in_slices<T>(share: Arc<Share>, halt: Arc<Halt>, mut work: Pin<Box<dyn Future<Output = T> + Send>>) -> T {
    loop {
        let permit = tokio::select! {
            biased;
            permit = share.cpu.acquire() => permit.ok(),
            _ = halt.stopped() => None,
        };
        if let Poll::Ready(done) = poll_fn(|cx| Poll::Ready(work.as_mut().poll(cx))).await {
            return done;
        }
        drop(permit);
        // `work` holds this task's waker, and a guest that is asleep needs no permit.
        let mut woken = false;
        poll_fn(|_| if std::mem::replace(&mut woken, true) { Poll::Ready(()) } else { Poll::Pending }).await;
    }
}

fn tick(engine: &Engine, running: &AtomicUsize) {
    let mut idle = 0;
    loop {
        thread::sleep(TICK);
        engine.increment_epoch();
        idle = if running.load(SeqCst) == 0 { idle + 1 } else { 0 };
        if idle > IDLE_TICKS_BEFORE_PARKING {
            thread::park();
            idle = 0;
        }
    }
}

struct Running<'a>(&'a AtomicUsize);

impl<'a> Running<'a> {
    fn new(count: &'a AtomicUsize) -> Self {
        count.fetch_add(1, SeqCst);
        Self(count)
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, SeqCst);
    }
}
