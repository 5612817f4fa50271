//! How many threads a scan may use, and sharing work among them.

use std::num::NonZero;
use std::panic::resume_unwind;
use std::sync::{LazyLock, Mutex};
use std::{iter, thread};

use crate::mutex::lock;

/// The caller's choice, or else one thread for each core.
pub(crate) fn max_threads(chosen: Option<usize>) -> usize {
    // On Linux, counting the cores reads several cgroup files, so it is done once and only on demand.
    static CORES: LazyLock<usize> =
        LazyLock::new(|| thread::available_parallelism().map_or(1, NonZero::get));
    chosen.unwrap_or_else(|| *CORES)
}

/// Maps the items, keeping their order, on the caller's thread and up to `threads - 1` others.
pub(crate) fn in_parallel<T: Send, R: Send>(
    threads: Option<usize>,
    items: Vec<T>,
    map: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    let threads = max_threads(threads).min(items.len());
    let items = Mutex::new(items.into_iter().enumerate());
    let work = || {
        let taken = iter::from_fn(|| lock(&items).next());
        taken.map(|(at, item)| (at, map(item))).collect::<Vec<_>>()
    };
    let mut results = thread::scope(|scope| {
        let spawn = |_| thread::Builder::new().spawn_scoped(scope, work).ok();
        let helpers: Vec<_> = (1..threads).filter_map(spawn).collect();
        let mut results = work();
        for helper in helpers {
            results.extend(helper.join().unwrap_or_else(|panic| resume_unwind(panic)));
        }
        results
    });
    results.sort_by_key(|&(at, _)| at);
    results.into_iter().map(|(_, result)| result).collect()
}
