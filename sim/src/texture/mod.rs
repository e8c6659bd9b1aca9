//! The texture unit.
