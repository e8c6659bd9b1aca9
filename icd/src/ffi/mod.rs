//! How C arguments become Rust values: calls, handles, pointers and `pNext` chains.
//!
//! Everything here rests on Vulkan's valid usage: the application promises live handles, pointers
//! that cover their counts, and external synchronization where the specification asks for it.
//! The argument types can only be made from a real call, so holding one is holding that promise.
//! An entry point's signature is therefore a claim about Vulkan: that an `In` is never null, that a
//! `&mut` is externally synchronized, and that a `Count` is the length of its `Array`s.

pub(crate) mod call;
mod chain;
mod input;
mod object;
mod output;
mod pool;

pub(crate) use chain::{InLink, OutLink};
pub(crate) use input::{Array, Count, In, bytes};
pub(crate) use object::{Allocator, Callbacks, Object, Owned, Parent, is_ours, private_data};
pub(crate) use output::{InOut, Out, OutArray};
pub(crate) use pool::Members;
