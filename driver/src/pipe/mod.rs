//! Midgard state and jobs.
