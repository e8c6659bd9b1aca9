//! Copies, blits and clears.
