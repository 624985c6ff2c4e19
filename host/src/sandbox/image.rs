//! An instance's initial memory is a shared image, which costs nothing until it is written to. A Python agent starts
//! with 12 MiB and writes to two, so that is charged by the page fault.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::atomic::Ordering::Relaxed;

use super::engine::KEPT_PER_SLOT;
use super::{Halt, Program, Seat, Stop, machine};

impl Program {
    /// What a slot keeps resident comes with no fault, and is paid for with the slot.
    fn image(&self) -> usize {
        self.initial_memory.saturating_sub(KEPT_PER_SLOT)
    }

    /// How much of its image a turn waits for before it starts: all, until one has shown what it needs. The rest of
    /// that need comes out of growth, which is as large as what turns wait for, and so cannot run out by this alone.
    pub(super) fn deposit(&self) -> usize {
        match self.touched.load(Relaxed) {
            0 => self.image(),
            touched => (touched / 5 * 3).min(self.image()),
        }
    }

    /// Rises at once and sinks slowly. A far smaller figure says only that its slot had the pages already.
    fn learn(&self, touched: usize) {
        let next = |known: usize| (touched > known / 2).then(|| touched.max(known - known / 16));
        let _ = self.touched.fetch_update(Relaxed, Relaxed, next);
    }
}

/// Charges whenever `work` pauses, so at most one slice on each processor is unpaid.
pub async fn charged<T>(program: &Program, seat: &Seat, halt: &Halt, mut work: Pin<&mut impl Future<Output = T>>) -> T {
    let (mut touched, mut paid) = (0, seat.share.memory());
    // Counting costs a system call, which would show in a turn of a few microseconds.
    let is_counted = program.image() > KEPT_PER_SLOT && machine::counts_faults();
    poll_fn(|cx| {
        let before = is_counted.then(machine::bytes_faulted_in);
        let polled = work.as_mut().poll(cx);
        if let Some(before) = before {
            touched = program.image().min(touched + machine::bytes_faulted_in() - before);
            program.learn(touched);
            if polled.is_pending() && !paid.grow_to(touched.saturating_sub(seat.deposit())) {
                halt.stop(Stop::HostMemory);
            }
        }
        polled
    })
    .await
}
