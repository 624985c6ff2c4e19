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

/// Whether [`bytes_faulted_in`] bounds what a guest has written to.
pub fn counts_faults() -> bool {
    static COUNTS: std::sync::LazyLock<bool> = std::sync::LazyLock::new(|| {
        // With this setting one fault can bring in megabytes.
        let setting = std::fs::read_to_string("/sys/kernel/mm/transparent_hugepage/enabled").unwrap_or_default();
        cfg_select! {
            target_os = "linux" => !setting.contains("[always]") || rustix::thread::disable_transparent_huge_pages(true).is_ok(),
            _ => false,
        }
    });
    *COUNTS
}

/// By this thread, so far.
pub fn bytes_faulted_in() -> usize {
    cfg_select! {
        target_os = "linux" => {
            let usage = nix::sys::resource::getrusage(nix::sys::resource::UsageWho::RUSAGE_THREAD).expect("a valid call");
            (usage.minor_page_faults() + usage.major_page_faults()) as usize * rustix::param::page_size()
        }
        _ => 0,
    }
}

/// How many compiled components may be loaded. Each holds a file descriptor and up to four maps.
pub fn loaded_programs() -> usize {
    let descriptors = getrlimit(Resource::Nofile).current.map_or(usize::MAX, |limit| limit as usize);
    (memory_maps() / 8 / 4).min(descriptors / 8)
}
