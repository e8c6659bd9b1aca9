//! A strict model of a Midgard GPU and its kernel driver.

mod format;
mod shader;
mod texture;
