//! A queue at which tenants take turns. The host's own work has a lane too.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, mpsc};

use parking_lot::Mutex;

use crate::ids::Tenant;

/// Each item comes with its place in its lane.
pub type Queue<T> = Mutex<mpsc::Receiver<(T, Place<T>)>>;

/// The sending end of one lane.
pub struct Lane<T> {
    all: Arc<Lanes<T>>,
    tenant: Option<Tenant>,
}

struct Lanes<T> {
    queue: mpsc::Sender<(T, Place<T>)>,
    places: usize,
    busy: Mutex<HashMap<Option<Tenant>, Backlog<T>>>,
}

struct Backlog<T> {
    placed: usize,
    waiting: VecDeque<T>,
}

/// When it is dropped, the lane's next item goes behind what the other lanes have in the queue.
pub struct Place<T>(Lane<T>);

impl<T> Lane<T> {
    /// The host's lane of a new queue, in which each lane has this many `places`.
    pub fn open(places: usize) -> (Self, Arc<Queue<T>>) {
        let (queue, receiver) = mpsc::channel();
        (
            Self { all: Arc::new(Lanes { queue, places, busy: Mutex::default() }), tenant: None },
            Arc::new(receiver.into()),
        )
    }

    pub fn of(&self, tenant: Option<&Tenant>) -> Self {
        Self { all: self.all.clone(), tenant: tenant.cloned() }
    }

    /// The lanes that have an item.
    pub fn busy(&self) -> Vec<Self> {
        self.all.busy.lock().keys().map(|tenant| self.of(tenant.as_ref())).collect()
    }

    pub fn send(&self, item: T) {
        let mut busy = self.all.busy.lock();
        let backlog = busy.entry(self.tenant.clone()).or_insert(Backlog { placed: 0, waiting: VecDeque::new() });
        if backlog.placed == self.all.places {
            return backlog.waiting.push_back(item);
        }
        backlog.placed += 1;
        drop(busy);
        self.place(item);
    }

    fn place(&self, item: T) {
        if let Err(_unsent) = self.all.queue.send((item, Place(self.clone()))) {
            // Nobody takes items any more. Dropping them tells those who wait for them.
            let _backlog = self.all.busy.lock().remove(&self.tenant);
        }
    }
}

impl<T> Clone for Lane<T> {
    fn clone(&self) -> Self {
        self.of(self.tenant.as_ref())
    }
}

impl<T> Drop for Place<T> {
    fn drop(&mut self) {
        let Self(lane) = self;
        let mut busy = lane.all.busy.lock();
        let Some(backlog) = busy.get_mut(&lane.tenant) else { return };
        match backlog.waiting.pop_front() {
            Some(item) => {
                drop(busy);
                lane.place(item);
            }
            None if backlog.placed == 1 => drop(busy.remove(&lane.tenant)),
            None => backlog.placed -= 1,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lanes_take_turns_and_each_keeps_its_order() {
        let (host, queue) = Lane::open(1);
        for (tenant, items) in [("noisy", "abcd"), ("quiet", "xy")] {
            items.chars().for_each(|item| host.of(Some(&tenant.parse().unwrap())).send(item));
        }
        host.send('!');
        drop(host);
        assert_eq!(String::from_iter(queue.lock().iter().map(|(item, _)| item)), "ax!bycd");
    }

    #[test]
    fn nothing_waits_for_a_queue_that_is_gone() {
        let ((lane, queue), item) = (Lane::open(1), Arc::new(()));
        (0..3).for_each(|_| lane.send(item.clone()));
        drop(queue);
        (0..3).for_each(|_| lane.send(item.clone()));
        assert_eq!(Arc::strong_count(&item), 1);
    }
}
