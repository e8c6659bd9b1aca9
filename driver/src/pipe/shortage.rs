//! Waiting for memory, on a thread whose work has been accepted and can no longer fail.
//!
//! The same pools serve the application's threads, which hear of a shortage at once. So patience is
//! a property of the thread, and no parameter of everything that might allocate.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::time::{Duration, Instant};

use embla_winsys::Errno;

/// Linux prints a stack trace for each buffer that finds no pages (`panfrost_mmu_map`), so the
/// pauses between requests double, from the first to the longest.
const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
const PATIENCE: Duration = Duration::from_secs(10);

/// A request has just failed.
#[derive(Clone, Copy)]
pub(crate) struct Shortage {
    pub(crate) lasted: Duration,
    /// How long to wait before the next request, unless memory is freed.
    pub(crate) pause: Duration,
}

type Relief = Box<dyn Fn(Shortage) -> bool>;

thread_local! {
    /// Having no destructor, it leaves no trace on the application's threads.
    static RELIEF: ManuallyDrop<Cell<Option<Relief>>> = const { ManuallyDrop::new(Cell::new(None)) };
}

/// Runs `work`, during which a request that finds no memory calls `relief`. That frees what it can,
/// pauses, and says whether to make the request again.
pub(crate) fn outlast<T>(
    relief: impl Fn(Shortage) -> bool + 'static,
    work: impl FnOnce() -> T,
) -> T {
    RELIEF.with(|slot| slot.set(Some(Box::new(relief))));
    let outcome = work();
    RELIEF.with(|slot| slot.take());
    outcome
}

/// Makes a request that takes the kernel's memory or the GPU's addresses.
pub(crate) fn persist<T>(mut request: impl FnMut() -> Result<T, Errno>) -> Result<T, Errno> {
    let (mut began, mut pause) = (None, FIRST_PAUSE);
    loop {
        let outcome = request();
        if !matches!(outcome, Err(Errno::ENOMEM | Errno::ENOSPC)) {
            return outcome;
        }
        let lasted = began.get_or_insert_with(Instant::now).elapsed();
        if lasted >= PATIENCE || !relieve(Shortage { lasted, pause }) {
            return outcome;
        }
        pause = LONGEST_PAUSE.min(2 * pause);
    }
}

fn relieve(shortage: Shortage) -> bool {
    RELIEF.with(|slot| {
        let relief = slot.take();
        let goes_on = relief.as_ref().is_some_and(|relief| relief(shortage));
        slot.set(relief);
        goes_on
    })
}
