//! The only caller of `Kernel::submit`.
//!
//! The [`Submitter`] hands chains over on its caller's thread. A second thread, the watcher, sleeps
//! on each chain's fence in turn and does what waits for it. So a fence, a query or a presentation
//! never waits for the planning of later work.

mod fault;
mod retire;
mod submitter;
mod watcher;

pub(crate) use retire::{Completion, Retire, Stamp, nanoseconds};
pub(crate) use submitter::{Flight, JobSlot, Submitter};
