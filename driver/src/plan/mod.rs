//! Lists in, batches out. Every decision is made here: what goes in a chain, what it waits for, and
//! where work is cut so that no chain outlasts the kernel's 500 ms.
//!
//! A batch is a value that owns its memory. The [`Planner`] walks the commands and fills batches, and
//! the schedule orders and submits them. No decision looks at how far the GPU happens to have come:
//! the planner knows only of the steps that it has waited for. So a program gets the same chains
//! however fast or busy the host is.

mod assembly;
mod bound;
mod capture;
mod chain_load;
mod compute_batch;
mod continuation;
mod cost;
mod cut;
mod discard;
mod dispatch;
mod draw;
mod early_tests;
mod footprint;
mod fragment_load;
mod fragments;
mod front;
mod front_job;
mod grid;
mod history;
mod index_cache;
mod indices;
mod intact;
mod layer;
mod layered;
mod pace;
mod pass;
mod plain_copies;
mod planner;
mod query;
mod ranges;
mod readback;
mod relay;
mod render_batch;
mod request;
mod schedule;
mod scratch;
mod short_buffers;
mod small_map;
mod tally;
mod tessellation;
mod tessellator;
mod vertex_bounds;
mod writeback;

pub(crate) use planner::Planner;
