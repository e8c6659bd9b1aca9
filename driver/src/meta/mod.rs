//! Copies, blits, clears and resolves, as ordinary dispatches and passes.
//!
//! Whatever only moves bits is a compute shader that addresses both sides itself, so depth, blocks
//! and samples need no special route. Whatever converts, filters or touches AFBC is a rectangle
//! drawn in a pass. The commands are methods of [`Recorder`](crate::list::Recorder) and
//! leave its bound state alone; their subresources may use `REMAINING_*`. Passes begin and end
//! here too, since any of them may need a resolve.

mod blit;
mod clear;
mod compressed;
mod copy;
mod pass;
mod resolve;
