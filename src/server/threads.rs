//! The threads that a server runs on.

use std::cell::Cell;
use std::pin::pin;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use tokio::runtime::{Builder, Handle, Runtime};
use tokio_util::task::AbortOnDropHandle;

const RELEASE_EVERY: Duration = Duration::from_secs(2);
/// At this niceness a thread gets a tenth of a core that another thread wants too.
const NICENESS: i32 = 10;

/// Started by the first costly review. It leaves one core unused, because priorities do not help once a container has
/// used up its CPU limit.
static LOW_PRIORITY: LazyLock<std::io::Result<Runtime>> = LazyLock::new(|| {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    Builder::new_multi_thread()
        .worker_threads(usize::max(cores - 1, 1))
        .thread_name("costly-reviews")
        // On Linux this applies to the calling thread alone.
        .on_thread_start(|| _ = rustix::process::nice(NICENESS))
        .on_thread_park(release_memory)
        .build()
});

pub fn runtime() -> std::io::Result<Runtime> {
    Builder::new_multi_thread().enable_all().on_thread_park(release_memory).build()
}

/// Runs a future that computes for long without yielding, on threads that give way to the server's own.
pub async fn at_low_priority<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> anyhow::Result<T> {
    let pool = LOW_PRIORITY.as_ref().map_err(|error| anyhow::anyhow!("cannot start a thread: {error}"))?;
    let server = Handle::current();
    let task = pool.spawn(async move {
        let mut work = pin!(work);
        // What it spawns stays on the server's threads: other reviews may wait for the same live read.
        std::future::poll_fn(|context| {
            let _entered = server.enter();
            work.as_mut().poll(context)
        })
        .await
    });
    Ok(AbortOnDropHandle::new(task).await?)
}

/// mimalloc returns memory to the system only while allocating, so a server that goes idle after a large list would
/// stay at its peak.
fn release_memory() {
    thread_local!(static LAST: Cell<Instant> = Cell::new(Instant::now()));
    if LAST.get().elapsed() >= RELEASE_EVERY {
        mimalloc::collect(true);
        LAST.set(Instant::now());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn work_runs_at_a_lower_priority_than_the_tasks_that_it_spawns() {
        let niceness = || rustix::process::getpriority_process(None).expect("a priority");
        let work = async move { (niceness(), tokio::spawn(async move { niceness() }).await.expect("a result")) };
        let own = niceness();
        assert_eq!(at_low_priority(work).await.expect("a result"), ((own + NICENESS).min(19), own));
    }
}
