//! Waiting for memory, on a thread whose work has been accepted and can no longer fail.
//!
//! The same pools serve the application's threads, which hear of a shortage at once. So patience is
//! a property of the thread, and no parameter of everything that might allocate.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::time::Duration;

use embla_winsys::Errno;

const PAUSE: Duration = Duration::from_millis(10);
/// About ten seconds.
const ATTEMPTS: u32 = 1000;

type Relief = Box<dyn Fn() -> bool>;

thread_local! {
    /// Having no destructor, it leaves no trace on the application's threads.
    static RELIEF: ManuallyDrop<Cell<Option<Relief>>> = const { ManuallyDrop::new(Cell::new(None)) };
}

/// Runs `work`, during which a request that finds no memory calls `relief`, and is made again if
/// that says so.
pub(crate) fn outlast<T>(relief: impl Fn() -> bool + 'static, work: impl FnOnce() -> T) -> T {
    RELIEF.with(|slot| slot.set(Some(Box::new(relief))));
    let outcome = work();
    RELIEF.with(|slot| slot.take());
    outcome
}

/// Makes a request that takes the kernel's memory or the GPU's addresses.
pub(super) fn persist<T>(request: impl Fn() -> Result<T, Errno>) -> Result<T, Errno> {
    for _ in 1..ATTEMPTS {
        match request() {
            Err(Errno::ENOMEM | Errno::ENOSPC) if relieve() => std::thread::sleep(PAUSE),
            outcome => return outcome,
        }
    }
    request()
}

fn relieve() -> bool {
    RELIEF.with(|slot| {
        let relief = slot.take();
        let goes_on = relief.as_ref().is_some_and(|relief| relief());
        slot.set(relief);
        goes_on
    })
}
