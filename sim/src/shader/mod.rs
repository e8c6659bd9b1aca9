//! The shader core.
