//! The SPIR-V front end.
