//! The driver's own threads.

use std::io;
use std::thread::{Builder, JoinHandle};

use nix::sys::signal::{SigSet, SigmaskHow, Signal};

/// A thread raises these itself, and if they are blocked Linux ends the process without calling the
/// application's handler.
const FAULTS: [Signal; 6] = [
    Signal::SIGBUS,
    Signal::SIGFPE,
    Signal::SIGILL,
    Signal::SIGSEGV,
    Signal::SIGSYS,
    Signal::SIGTRAP,
];

/// Starts a thread that takes none of the application's signals.
///
/// Linux gives a signal to any thread that does not block it, so ours would take those that the
/// application blocks later, to read them with `sigwait` or `signalfd`.
pub fn spawn(name: &str, body: impl FnOnce() + Send + 'static) -> io::Result<JoinHandle<()>> {
    let builder = Builder::new().name(name.into());
    let mut blocked = SigSet::all();
    FAULTS.into_iter().for_each(|signal| blocked.remove(signal));
    let before = blocked.thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
    // The new thread starts with this thread's mask.
    let thread = builder.spawn(body);
    before.thread_set_mask()?;
    thread
}
