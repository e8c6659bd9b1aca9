//! The operations that exist only after lowering, for the back end to select from.

use super::Effect;

/// An operation of the chip that has no counterpart in SPIR-V. IR text shows it as `Debug` does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Lowered {
    /// `[x]`: the sine of pi times `x`, lane by lane.
    SinPi,
    /// `[x]`: the cosine of pi times `x`, lane by lane.
    CosPi,
}

impl Lowered {
    pub fn effect(&self) -> Effect {
        match self {
            Self::SinPi | Self::CosPi => Effect::Pure,
        }
    }
}
