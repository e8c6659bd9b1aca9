//! The thread that takes finished frames to an X server or a display, each in its turn.
//!
//! So neither the application nor the queue's thread ever waits for a refresh or a copy.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use embla_winsys::{Deadline, thread};

use crate::images::out_of_memory;
use crate::ledger::{Errand, Ledger};
use crate::{Error, Fit, Request, Result};

/// Another thread may read our events from the connection, and nothing then wakes us.
pub(crate) const LISTEN_SLICE: Duration = Duration::from_millis(2);
/// For a closing chain's last frames. A hidden window may take only one a second.
const GRACE: Duration = Duration::from_millis(250);

/// Where a courier takes frames. It tells the ledger itself of each frame that is shown, and
/// gives each image back.
pub(crate) trait Destination: Send + 'static {
    /// Whether it is the next frame's turn.
    fn is_ready(&self) -> bool;
    /// Whether an event must come before it is ready, or before it gives back all that it can.
    fn expects_events(&self) -> bool;
    fn show(&mut self, request: Request) -> Result<Fit>;
    /// Handles the events that have come, after waiting for one if there is none.
    fn listen(&mut self, deadline: Deadline) -> Result<()>;
}

pub(crate) struct Courier {
    ledger: Arc<Ledger>,
    /// Taken on drop.
    thread: Option<JoinHandle<()>>,
}

impl Courier {
    pub(crate) fn start(mut destination: impl Destination, ledger: &Arc<Ledger>) -> Result<Self> {
        let shared = Arc::clone(ledger);
        let body = move || {
            let outcome = catch_unwind(AssertUnwindSafe(|| run(&mut destination, &shared)));
            if let Err(error) = outcome.unwrap_or(Err(Error::Lost("its thread panicked".into()))) {
                shared.report(Err(error));
            }
        };
        let thread = thread::spawn("embla-present", body);
        Ok(Self { ledger: Arc::clone(ledger), thread: Some(thread.map_err(out_of_memory)?) })
    }
}

impl Drop for Courier {
    fn drop(&mut self) {
        self.ledger.close(GRACE);
        // The thread reports its own panics.
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

fn run(destination: &mut impl Destination, ledger: &Ledger) -> Result<()> {
    loop {
        match ledger.next_errand(destination.is_ready(), destination.expects_events()) {
            Errand::Show(request) => {
                ledger.report(Ok(destination.show(request)?));
                destination.listen(Deadline::PAST)?;
            }
            Errand::Listen => destination.listen(Deadline::after(LISTEN_SLICE))?,
            Errand::Stop => return Ok(()),
        }
    }
}
