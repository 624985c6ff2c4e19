//! Work whose cost grows with what a caller or a guest sent.

/// More bytes than this take long enough to parse, hash or print that a thread's other connections would feel it.
const LARGE: usize = 256 << 10;

/// Runs `work` on `size` bytes, first moving this thread's other tasks elsewhere if that is a lot.
pub fn run<T>(size: usize, work: impl FnOnce() -> T) -> T {
    if size > LARGE { tokio::task::block_in_place(work) } else { work() }
}
