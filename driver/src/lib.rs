//! Vulkan's meaning, carried out as Midgard jobs.
//!
//! [`api`] tracks Vulkan's objects and state. [`pipe`] knows the hardware and no handles, and can
//! be used on its own. Between them, `meta` builds transfers and attachment loads out of `pipe`'s
//! draws and dispatches. Each uses only those below it.
//!
//! The crate takes references and plain structs, never C pointers. It reaches the GPU only through
//! `embla-winsys`, cannot tell a Mali from the model, and never renders or copies on the CPU. It
//! also uses `embla-compiler`, `embla-hw` and, for swapchains, `embla-present`.

pub mod api;
mod meta;
pub mod pipe;
