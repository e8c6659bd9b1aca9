//! Passes that keep a shader's meaning and make it cheaper.

pub(super) mod addresses;
mod algebra;
pub(super) mod bytes;
pub(super) mod conditions;
pub(super) mod control_flow;
pub(super) mod dead_code;
pub(super) mod dots;
pub(super) mod if_convert;
pub(super) mod invariants;
mod numbering;
pub(super) mod precision;
pub(super) mod ranges;
pub(super) mod reassociate;
pub(super) mod rotate;
pub(super) mod simplify;
pub(super) mod sink;
pub(super) mod ssa;
pub(super) mod transfers;
pub(super) mod unroll;
pub(super) mod vectorize;
pub(super) mod widen;
