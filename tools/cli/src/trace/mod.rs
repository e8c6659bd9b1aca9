//! `embla decode` and `embla replay`, and the traces that both read.

pub(crate) mod decode;
mod memory;
mod parts;
mod playback;
pub(crate) mod replay;
mod walk;
