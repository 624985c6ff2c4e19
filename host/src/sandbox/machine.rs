//! What this machine or container allows.

use std::num::NonZero;

use rustix::process::{Resource, getrlimit};

fn number_in(file: &str) -> Option<usize> {
    std::fs::read_to_string(file).ok()?.trim().parse().ok()
}

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, NonZero::get)
}

pub fn memory() -> usize {
    let mut system = sysinfo::System::new();
    system.refresh_memory();
    system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory) as usize
}

/// Past this many memory maps, an allocation aborts the process.
pub fn memory_maps() -> usize {
    number_in("/proc/sys/vm/max_map_count").unwrap_or(65_530)
}

pub fn address_space() -> usize {
    getrlimit(Resource::As).current.map_or(usize::MAX, |limit| limit as usize)
}

/// Puts the calling thread behind the serving threads. Elsewhere than on Linux this would slow the whole process.
pub fn lower_thread_priority() {
    if cfg!(target_os = "linux") {
        // Failing only costs fairness.
        let _ = rustix::process::setpriority_process(None, 10);
    }
}
