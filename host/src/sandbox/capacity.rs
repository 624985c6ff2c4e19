//! The host's slots, memory and queue, and the share of them that a tenant, or one of the operator's agents, may use.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use tokio::sync::{Semaphore, SemaphorePermit};

use super::engine::KEPT_PER_SLOT;
use super::{MAX_DEPTH, Program, machine};
use crate::telemetry::Gauges;

/// Deposits are counted in these.
const PAGE: usize = 16 << 10;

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
    /// Agents that may wait for others get half of the slots at depth 0, a quarter at depth 1 and so on,
    /// so that what they wait for always finds one.
    parents: [Semaphore; MAX_DEPTH],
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
        let parents = std::array::from_fn(|depth| Semaphore::new(Self::parents_at(sizes, depth)));
        Self { sizes, slots: Semaphore::new(sizes.slots), parents, pages: Semaphore::new(sizes.pages), growth, queue }
    }

    fn parents_at(sizes: Sizes, depth: usize) -> usize {
        (sizes.slots >> (depth + 1)).max(1)
    }

    pub fn gauges(&self) -> Gauges {
        let Sizes { slots, pages, growth, queue } = self.sizes;
        let memory = (pages - self.pages.available_permits()) * PAGE + growth - self.growth.0.load(Relaxed);
        vec![
            ("slots", "Instances that the pool can hold", slots),
            ("slots_used", "Live instances", slots - self.slots.available_permits()),
            ("queue_length", "Turns waiting for an instance", queue - self.queue.0.load(Relaxed)),
            ("memory_budget_bytes", "Memory for turns, beyond what slots keep", pages * PAGE + growth),
            ("memory_used_bytes", "How much of that is claimed", memory),
        ]
    }
}

pub struct Share {
    own: Pool,
    host: Arc<Pool>,
    /// A turn that has used up its first slice needs one of these for each further one.
    pub(super) cpu: Semaphore,
    /// A tenant's quota on its instances' memories, and how much they hold.
    pub memory_quota: AtomicUsize,
    pub(super) instance_memory: AtomicUsize,
}

/// What an instance starts with. A slot comes with the memory that it keeps resident.
#[derive(Clone, Copy)]
struct Needs {
    slots: u32,
    pages: u32,
    /// Its depth, and how many slots it counts as there.
    parent: Option<(usize, u32)>,
}

impl Share {
    /// Some of everything stays out of any one agent's reach.
    pub(super) fn large(host: &Arc<Pool>) -> Arc<Self> {
        let all_but = |all: usize, part: usize| (all - all.div_ceil(part)).max(all.min(1));
        let Sizes { slots, pages, growth, queue } = host.sizes;
        let (slots, pages, growth, queue) =
            (all_but(slots, 16), all_but(pages, 8), all_but(growth, 4), all_but(queue, 4));
        Self::of(host, Sizes { slots, pages, growth, queue })
    }

    /// Only memory, and an eighth of it.
    pub(super) fn small(host: &Arc<Pool>) -> Arc<Self> {
        Self::of(host, Sizes { slots: 0, pages: 0, growth: host.sizes.growth / 8, queue: 0 })
    }

    fn of(host: &Arc<Pool>, sizes: Sizes) -> Arc<Self> {
        let own = Pool::of(sizes);
        let (cpu, memory_quota) = (Semaphore::new(machine::cores()), usize::MAX.into());
        Arc::new(Self { own, host: host.clone(), cpu, memory_quota, instance_memory: 0.into() })
    }

    pub fn quota_has_room_for(&self, program: &Program) -> bool {
        self.instance_memory.load(Relaxed).saturating_add(program.initial_memory) <= self.memory_quota.load(Relaxed)
    }

    pub(super) fn has_growth_to_spare(&self) -> bool {
        [&self.own, &self.host].iter().all(|pool| pool.growth.0.load(Relaxed) > pool.sizes.growth / 2)
    }

    pub(super) fn slots(&self) -> usize {
        self.own.sizes.slots
    }

    fn needs(&self, program: &Program, parent_at: Option<usize>) -> Needs {
        let own = self.own.sizes;
        let pages = program.image().div_ceil(PAGE).min(own.pages);
        // Parents must leave memory for their children too.
        let weight = (pages * own.slots).div_ceil(own.pages.max(1)).max(program.slots as usize);
        let parent = parent_at.filter(|depth| *depth < MAX_DEPTH);
        let parent = parent.map(|depth| (depth, weight.min(Pool::parents_at(own, depth)) as u32));
        Needs { slots: program.slots, pages: pages as u32, parent }
    }

    fn gates(&self, Needs { slots, pages, parent }: Needs) -> impl Iterator<Item = (&Semaphore, u32)> {
        let parents = parent
            .into_iter()
            .flat_map(|(depth, weight)| [(&self.own.parents[depth], weight), (&self.host.parents[depth], weight)]);
        let rest =
            [(&self.own.slots, slots), (&self.own.pages, pages), (&self.host.slots, slots), (&self.host.pages, pages)];
        parents.chain(rest).filter(|(_, count)| *count > 0)
    }

    /// `parent_at` is its depth in a call tree, if it may call peers on this host.
    pub fn try_seat(self: &Arc<Self>, program: &Program, parent_at: Option<usize>) -> Option<Seat> {
        let needs = self.needs(program, parent_at);
        let mut held: [Option<SemaphorePermit>; 6] = Default::default();
        for (permit, (gate, count)) in held.iter_mut().zip(self.gates(needs)) {
            *permit = Some(gate.try_acquire_many(count).ok()?);
        }
        held.into_iter().flatten().for_each(SemaphorePermit::forget);
        Some(Seat { share: self.clone(), needs })
    }

    /// Waits in line, holding no instance.
    pub async fn seat(self: &Arc<Self>, program: &Program, parent_at: Option<usize>) -> Seat {
        let needs = self.needs(program, parent_at);
        let mut held = Vec::new();
        for (gate, count) in Vec::from_iter(self.gates(needs)) {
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
    needs: Needs,
}

impl Seat {
    pub(super) fn deposit(&self) -> usize {
        self.needs.pages as usize * PAGE
    }

    pub(super) fn lower_deposit(&mut self, to: usize) {
        let freed = self.deposit().saturating_sub(to) / PAGE;
        self.needs.pages -= freed as u32;
        [&self.share.own, &self.share.host].iter().for_each(|pool| pool.pages.add_permits(freed));
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.share.gates(self.needs).for_each(|(gate, count)| gate.add_permits(count as usize));
    }
}

/// Given back when dropped.
pub struct Reservation {
    pub(super) share: Arc<Share>,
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
