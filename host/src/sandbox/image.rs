//! An instance's initial memory is a shared image, which costs nothing until it is written to. A Python agent starts
//! with 12 MiB and writes to two. So a turn queues for all of it, and gives most back when it first waits for something.
//! From then on it pays by the page fault.

use std::future::poll_fn;
use std::pin::Pin;

use super::engine::KEPT_PER_SLOT;
use super::{Halt, Journal, Program, Seat, Stop, machine};

/// For a turn that waits before it has done much.
const LEAST_DEPOSIT: usize = 768 << 10;

impl Program {
    /// What a slot keeps resident comes with no fault, and is paid for with the slot.
    pub(super) fn image(&self) -> usize {
        self.initial_memory.saturating_sub(KEPT_PER_SLOT)
    }
}

/// Charges whenever `work` pauses, so at most one slice on each processor is unpaid.
pub async fn charged<T>(
    image: usize,
    seat: &mut Seat,
    (journal, halt): (&Journal, &Halt),
    mut work: Pin<&mut impl Future<Output = T>>,
) -> T {
    // Counting costs system calls, which would show in a turn of a few microseconds.
    if image <= KEPT_PER_SLOT || !machine::counts_faults() {
        return work.await;
    }
    let (mut touched, mut paid) = (0, seat.share.memory());
    poll_fn(|cx| {
        let before = machine::bytes_faulted_in();
        let polled = work.as_mut().poll(cx);
        if polled.is_pending() {
            touched = image.min(touched + machine::bytes_faulted_in() - before);
            // Half of the growth stays free for what waiting turns write to later. Until then it takes part of the load.
            if journal.is_waiting() && seat.share.has_growth_to_spare() {
                seat.lower_deposit((touched / 10 * 7).max(LEAST_DEPOSIT));
            }
            if !paid.grow_to(touched.saturating_sub(seat.deposit())) {
                halt.stop(Stop::HostMemory);
            }
        }
        polled
    })
    .await
}
