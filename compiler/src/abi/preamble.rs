//! Arithmetic that the driver does for a shader, once for each draw or dispatch.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::UniformSource;
use crate::ir::{Alu, Flags, Modes, Type, eval};

/// Steps that each give up to four words, which [`UniformSource::Precomputed`] names.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Preamble {
    /// The push constants and system values that it reads, four words of each.
    pub inputs: Vec<UniformSource>,
    pub(crate) steps: Vec<Step>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Step {
    Constant([u32; 4]),
    /// A position in [`Preamble::inputs`].
    Input(u16),
    /// One lane of each operand.
    Gather(Vec<Operand>),
    Compute {
        op: Alu,
        ty: Type,
        operands: Vec<Operand>,
    },
}

/// Lanes of an earlier step's result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Operand {
    pub step: u16,
    pub lanes: [u8; 4],
    pub ty: Type,
}

impl Preamble {
    /// Each step's result. `input` gives the words of the nth of [`Self::inputs`].
    pub fn run(&self, input: impl Fn(usize) -> [u32; 4]) -> Vec<[u32; 4]> {
        let mut results: Vec<[u32; 4]> = Vec::with_capacity(self.steps.len());
        for step in &self.steps {
            let read = |it: &Operand| {
                it.lanes.map(|lane| results[usize::from(it.step)][usize::from(lane)])
            };
            results.push(match step {
                Step::Constant(words) => *words,
                Step::Input(nth) => input(usize::from(*nth)),
                Step::Gather(lanes) => {
                    std::array::from_fn(|lane| lanes.get(lane).map_or(0, |it| read(it)[0]))
                }
                Step::Compute { op, ty, operands } => {
                    let srcs: SmallVec<[_; 3]> =
                        operands.iter().map(|it| (it.ty, read(it).map(u64::from))).collect();
                    eval::alu(*op, Flags::default(), *ty, &srcs, &Modes::default())
                        .map(|lane| lane as u32)
                }
            });
        }
        results
    }
}
