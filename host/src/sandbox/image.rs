//! An instance's initial memory is a shared image, which costs nothing until it is written to. A Python agent starts
//! with 12 MiB and writes to one, so a seat covers a little of it and the rest is charged by the page fault.

use std::future::poll_fn;
use std::pin::pin;

use super::engine::KEPT_PER_SLOT;
use super::{Halt, Program, Reservation, Seat, Stop, machine};

pub struct Image {
    /// How much of it the seat does not cover.
    unpaid: usize,
    /// Of what faults bring in, how much the seat covers. What the slot kept resident comes with no fault.
    prepaid: usize,
    touched: usize,
    paid: Reservation,
}

impl Image {
    pub fn new(program: &Program, seat: &Seat) -> Self {
        let (unpaid, prepaid) = (program.initial_memory.saturating_sub(seat.memory()), seat.memory() - KEPT_PER_SLOT);
        Self { unpaid, prepaid, touched: 0, paid: seat.share.memory() }
    }

    /// Charges whenever `work` pauses, so at most one slice on each processor is unpaid.
    pub async fn charge_for<T>(mut self, halt: &Halt, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        poll_fn(|cx| {
            let before = (self.touched < self.prepaid + self.unpaid && self.unpaid > 0).then(machine::bytes_faulted_in);
            let polled = work.as_mut().poll(cx);
            if let Some(before) = before.filter(|_| polled.is_pending()) {
                self.touched += machine::bytes_faulted_in() - before;
                if !self.paid.grow_to(self.touched.saturating_sub(self.prepaid).min(self.unpaid)) {
                    halt.stop(Stop::HostMemory);
                }
            }
            polled
        })
        .await
    }
}
