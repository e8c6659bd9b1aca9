//! Vulkan's meaning, carried out as Midgard jobs.
//!
//! Each module uses only those after it:
//!
//! | Module | Job |
//! |---|---|
//! | [`api`], [`direct`] | The two doors: Vulkan's objects, and compute work without Vulkan |
//! | `meta` | Records transfers as dispatches and passes |
//! | `plan` | Turns lists into batches, and makes every decision |
//! | `submit` | Hands chains to the kernel, and watches them end |
//! | `encode` | Turns values into jobs and descriptors |
//! | `list` | Recorded commands |
//! | `shader` | Graphics state, and programs compiled for it |
//! | `resource` | The device, and its memory, images and signals |
//!
//! The crate takes references and plain structs, never C pointers. It reaches the GPU only through
//! `embla-winsys`, cannot tell a Mali from the model, and never renders or copies on the CPU. It
//! also uses `embla-compiler`, `embla-hw` and, for swapchains, `embla-present`.

pub mod api;
pub mod direct;
mod encode;
mod error;
mod list;
mod meta;
mod plan;
mod resource;
mod shader;
mod submit;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks what stays consistent even if a thread panics while holding it.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
