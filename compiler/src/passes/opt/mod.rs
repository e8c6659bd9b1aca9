//! Passes that keep a shader's meaning and make it cheaper.

mod algebra;
pub(super) mod control_flow;
pub(super) mod dead_code;
pub(super) mod if_convert;
mod numbering;
pub(super) mod precision;
pub(super) mod reassociate;
pub(super) mod rotate;
pub(super) mod simplify;
pub(super) mod ssa;
pub(super) mod transfers;
pub(super) mod unroll;
pub(super) mod vectorize;
