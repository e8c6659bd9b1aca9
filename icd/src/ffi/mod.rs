//! How C arguments become Rust values: calls, handles, pointers and `pNext` chains.
//!
//! Everything here rests on Vulkan's valid usage: the application promises live handles, pointers
//! that cover their counts, and external synchronization where the specification asks for it.
//! The argument types can only be made from a real call, so holding one is holding that promise.

pub(crate) mod call;
mod chain;
mod object;
mod pointer;
mod pool;

pub(crate) use chain::{Link, find, find_mut, links};
pub(crate) use object::{Allocator, Callbacks, Object, Owned, Parent, is_ours, private_data};
pub(crate) use pointer::{Array, In, InOut, Out, OutArray, bytes, slice};
pub(crate) use pool::Members;
