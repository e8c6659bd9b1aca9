//! Estimates the registers that a shader needs, in the order in which it stands.

use super::flow::Flow;
use crate::ir::lowered::Lowered;
use crate::ir::{Alu, Inst, Op, Scalar, Shader, Space, Value};

/// The words that surely fit 4, 8 and 16 registers, beside the gaps between vectors.
pub(super) const STEPS: [u32; 3] = [13, 26, 54];

/// Whether `inst` takes no work register and no time: it is a constant, or read from the uniforms.
pub(super) fn is_given(inst: &Inst) -> bool {
    match inst.op {
        Op::Const(_) | Op::Undef | Op::Descriptor(_) | Op::Lowered(Lowered::Uniform { .. }) => true,
        Op::Load(access) => access.space == Space::PushConstant,
        _ => false,
    }
}

/// Whether `inst` only names its source in another way.
pub(super) fn is_modifier(inst: &Inst) -> bool {
    matches!(inst.op, Op::Alu(Alu::FNeg | Alu::FAbs | Alu::Bitcast))
}

pub(super) struct Pressure {
    /// The words of register that each value takes.
    pub(super) sizes: Vec<u32>,
    /// The words that are live after each instruction.
    pub(super) live: Vec<u32>,
}

impl Pressure {
    pub(super) fn new(shader: &Shader, flow: &Flow) -> Self {
        let mut sizes: Vec<u32> = Vec::with_capacity(shader.insts.len());
        for inst in &shader.insts {
            let is_free =
                is_given(inst) || is_modifier(inst) && sizes[inst.srcs[0].value.index()] == 0;
            let bytes = if inst.ty.scalar == Scalar::Bool {
                4 * u32::from(inst.ty.lanes)
            } else {
                inst.ty.bytes()
            };
            sizes.push(if is_free { 0 } else { bytes.div_ceil(4) });
        }
        let (mut deaths, mut words) = (vec![0; sizes.len()], 0);
        for (end, size) in life_ends(shader, flow).into_iter().zip(&sizes) {
            deaths[end.index()] += size;
        }
        let live = sizes.iter().zip(deaths).map(|(born, dead)| {
            words = words + born - dead;
            words
        });
        Self { live: live.collect(), sizes }
    }

    pub(super) fn peak(&self) -> u32 {
        self.live.iter().copied().max().unwrap_or(0)
    }

    /// The words that could be live without costing the shader threads or making it spill.
    pub(super) fn ceiling(&self) -> u32 {
        let peak = self.peak();
        STEPS.into_iter().find(|&step| peak <= step).unwrap_or(STEPS[2])
    }
}

/// For each value, the last instruction that needs it. What a loop reads from outside lives until
/// the loop ends.
pub(super) fn life_ends(shader: &Shader, flow: &Flow) -> Vec<Value> {
    let mut ends: Vec<Value> = shader.iter().map(|(value, _)| value).collect();
    let mut loops = Vec::new();
    for (value, inst) in shader.iter() {
        for src in inst.srcs.iter().filter(|&&src| !shader.is_constant(src)) {
            let entered = loops.get(loops.partition_point(|&head| head < src.value));
            let end = &mut ends[src.value.index()];
            *end = entered.map_or(value, |&head| flow.end(head)).max(*end);
        }
        match inst.op {
            Op::Loop(_) => loops.push(value),
            Op::EndLoop => _ = loops.pop(),
            _ => {}
        }
    }
    ends
}
