//! The host's slots, memory and queue, and each agent's share of them.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use tokio::sync::{Semaphore, SemaphorePermit};

use super::engine::KEPT_PER_SLOT;
use super::{Program, machine};

/// Initial memory is counted in Wasm pages.
const PAGE: usize = 64 << 10;

/// Something that is taken at once or not at all.
struct Stock(AtomicUsize);

impl Stock {
    fn take(&self, amount: usize) -> bool {
        self.0.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(amount)).is_ok()
    }

    fn give(&self, amount: usize) {
        self.0.fetch_add(amount, Relaxed);
    }
}

#[derive(Clone, Copy)]
struct Sizes {
    slots: usize,
    pages: usize,
    growth: usize,
    queue: usize,
}

/// Memory is split in two. Turns wait for what they start with, and those waiting cannot starve running turns
/// of what they grow by.
pub struct Pool {
    sizes: Sizes,
    slots: Semaphore,
    pages: Semaphore,
    growth: Stock,
    queue: Stock,
}

impl Pool {
    pub fn new(slots: u32, memory: usize, queue: u32) -> Self {
        let half = memory.saturating_sub(slots as usize * KEPT_PER_SLOT) / 2;
        Self::of(Sizes { slots: slots as usize, pages: half / PAGE, growth: half, queue: queue as usize })
    }

    fn of(sizes: Sizes) -> Self {
        let (growth, queue) = (Stock(sizes.growth.into()), Stock(sizes.queue.into()));
        Self { sizes, slots: Semaphore::new(sizes.slots), pages: Semaphore::new(sizes.pages), growth, queue }
    }
}

pub struct Share {
    own: Pool,
    host: Arc<Pool>,
    /// A turn that has used up its first slice needs one of these for each further one.
    pub(super) cpu: Semaphore,
}

impl Share {
    pub(super) fn new(host: &Arc<Pool>) -> Arc<Self> {
        // A quarter of everything stays out of any one agent's reach.
        let most = |all: usize| (all / 4 * 3).max(all / 2).max(all.min(1));
        let Sizes { slots, pages, growth, queue } = host.sizes;
        let own = Pool::of(Sizes { slots: most(slots), pages: most(pages), growth: most(growth), queue: most(queue) });
        Arc::new(Self { own, host: host.clone(), cpu: Semaphore::new(machine::cores()) })
    }

    pub(super) fn slots(&self) -> usize {
        self.own.sizes.slots
    }

    /// The slots and pages that an instance starts with. A slot comes with the memory that it keeps resident.
    fn needs(&self, program: &Program) -> (u32, u32) {
        let pages = program.initial_memory.saturating_sub(KEPT_PER_SLOT).div_ceil(PAGE);
        (program.slots, pages.min(self.own.sizes.pages) as u32)
    }

    fn gates(&self, (slots, pages): (u32, u32)) -> [(&Semaphore, u32); 4] {
        [(&self.own.slots, slots), (&self.own.pages, pages), (&self.host.slots, slots), (&self.host.pages, pages)]
    }

    pub fn try_seat(self: &Arc<Self>, program: &Program) -> Option<Seat> {
        let needs = self.needs(program);
        let [a, b, c, d] = self.gates(needs).map(|(gate, count)| gate.try_acquire_many(count).ok());
        [a?, b?, c?, d?].into_iter().for_each(SemaphorePermit::forget);
        Some(Seat { share: self.clone(), needs })
    }

    /// Waits in line, holding no instance.
    pub async fn seat(self: &Arc<Self>, program: &Program) -> Seat {
        let needs = self.needs(program);
        let mut held = Vec::new();
        for (gate, count) in self.gates(needs) {
            held.push(gate.acquire_many(count).await.expect("never closed"));
        }
        held.into_iter().for_each(SemaphorePermit::forget);
        Seat { share: self.clone(), needs }
    }

    /// None if the queue is full.
    pub fn join_queue(self: &Arc<Self>) -> Option<Reservation> {
        let mut place = Reservation { share: self.clone(), stock: |pool| &pool.queue, amount: 0 };
        place.grow(1).then_some(place)
    }

    /// None if the memory budget has too little left.
    pub fn reserve(self: &Arc<Self>, bytes: usize) -> Option<Reservation> {
        let mut memory = self.memory();
        memory.grow(bytes).then_some(memory)
    }

    /// An empty claim on the memory budget.
    pub fn memory(self: &Arc<Self>) -> Reservation {
        Reservation { share: self.clone(), stock: |pool| &pool.growth, amount: 0 }
    }
}

/// Room for one instance.
pub struct Seat {
    pub(super) share: Arc<Share>,
    needs: (u32, u32),
}

impl Seat {
    pub(super) fn memory(&self) -> usize {
        KEPT_PER_SLOT + self.needs.1 as usize * PAGE
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.share.gates(self.needs).into_iter().for_each(|(gate, count)| gate.add_permits(count as usize));
    }
}

/// Given back when dropped.
pub struct Reservation {
    share: Arc<Share>,
    stock: fn(&Pool) -> &Stock,
    amount: usize,
}

impl Reservation {
    /// False, and nothing is taken, if the share or the host has too little left.
    pub fn grow(&mut self, more: usize) -> bool {
        let (own, host) = ((self.stock)(&self.share.own), (self.stock)(&self.share.host));
        if !own.take(more) {
            return false;
        }
        if !host.take(more) {
            own.give(more);
            return false;
        }
        self.amount += more;
        true
    }

    pub fn grow_to(&mut self, amount: usize) -> bool {
        amount <= self.amount || self.grow(amount - self.amount)
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        if self.amount > 0 {
            [&self.share.own, &*self.share.host].into_iter().for_each(|pool| (self.stock)(pool).give(self.amount));
        }
    }
}
