//! Blending, logic operations and write masks.

use std::array;

use ash::vk::{BlendFactor as Factor, BlendOp, LogicOp};

use super::Color;
use super::fragment::Output;
use crate::draws::case::{Draw, Equation};
use crate::draws::format::{Format, Numeric};
use crate::draws::interval::Interval;

/// The most pairs of codes for which a logic operation is worked out.
const MOST_PAIRS: f64 = 64.0;

/// Merges a fragment's output with the `codes` of a sample.
pub(super) fn write(draw: &Draw, slot: usize, format: &Format, output: &Output, codes: &mut Color) {
    let (blend, logic_op) = (&draw.blends[slot], draw.fixed.logic_op);
    let operands = (blend.enable && logic_op.is_none()).then(|| Operands {
        format,
        source: output.first.map(|it| format.operand(it)),
        second: output.second.map(|it| format.operand(it)),
        constant: draw.state.blend_constants.map(|it| format.operand(it.into())),
        destination: array::from_fn(|channel| format.load(channel, codes[channel])),
    });
    let logic_op = logic_op.filter(|_| !format.is_float() && format.numeric != Numeric::Srgb);
    for channel in format.channels().filter(|it| blend.write_mask.as_raw() >> it & 1 == 1) {
        let plain = || format.store(channel, output.first[channel]);
        codes[channel] = match (&operands, logic_op) {
            (Some(operands), _) => {
                operands.blend(channel, if channel == 3 { blend.alpha } else { blend.color })
            }
            (_, Some(op)) => logic(op, format, channel, plain(), codes[channel]),
            _ => plain(),
        };
    }
}

struct Operands<'a> {
    format: &'a Format,
    source: Color,
    second: Color,
    constant: Color,
    destination: Color,
}

impl Operands<'_> {
    fn blend(&self, channel: usize, (op, src, dst): Equation) -> Interval {
        // An undefined float may be a NaN, which not even a factor of zero removes.
        if self.source.iter().chain(&self.destination).any(|it| it.is_undefined()) {
            return Interval::UNDEFINED;
        }
        let (source, destination) = (self.source[channel], self.destination[channel]);
        let term = |value, factor| self.rounded(value * self.factor(factor, channel));
        let value = match op {
            BlendOp::MIN => source.min(destination),
            BlendOp::MAX => source.max(destination),
            BlendOp::ADD => term(source, src) + term(destination, dst),
            BlendOp::SUBTRACT => term(source, src) - term(destination, dst),
            _ => term(destination, dst) - term(source, src),
        };
        self.format.store(channel, self.rounded(value))
    }

    /// Floats may be rounded after each operation.
    fn rounded(&self, value: Interval) -> Interval {
        if self.format.is_float() { self.format.operand(value) } else { value }
    }

    /// As in Khronos's reference renderer, the factor of a signed format can reach two.
    fn factor(&self, factor: Factor, channel: usize) -> Interval {
        let invert = |value| self.rounded(Interval::ONE - value);
        match factor {
            Factor::ZERO => Interval::ZERO,
            Factor::ONE => Interval::ONE,
            Factor::SRC_COLOR => self.source[channel],
            Factor::ONE_MINUS_SRC_COLOR => invert(self.source[channel]),
            Factor::DST_COLOR => self.destination[channel],
            Factor::ONE_MINUS_DST_COLOR => invert(self.destination[channel]),
            Factor::SRC_ALPHA => self.source[3],
            Factor::ONE_MINUS_SRC_ALPHA => invert(self.source[3]),
            Factor::DST_ALPHA => self.destination[3],
            Factor::ONE_MINUS_DST_ALPHA => invert(self.destination[3]),
            Factor::CONSTANT_COLOR => self.constant[channel],
            Factor::ONE_MINUS_CONSTANT_COLOR => invert(self.constant[channel]),
            Factor::CONSTANT_ALPHA => self.constant[3],
            Factor::ONE_MINUS_CONSTANT_ALPHA => invert(self.constant[3]),
            Factor::SRC_ALPHA_SATURATE if channel == 3 => Interval::ONE,
            Factor::SRC_ALPHA_SATURATE => self.source[3].min(invert(self.destination[3])),
            Factor::SRC1_COLOR => self.second[channel],
            Factor::ONE_MINUS_SRC1_COLOR => invert(self.second[channel]),
            Factor::SRC1_ALPHA => self.second[3],
            _ => invert(self.second[3]),
        }
    }
}

fn logic(op: LogicOp, format: &Format, channel: usize, new: Interval, old: Interval) -> Interval {
    if (new.high - new.low + 1.0) * (old.high - old.low + 1.0) > MOST_PAIRS {
        return Interval::UNDEFINED;
    }
    // The number of an operation is its truth table.
    let apply = |s: i64, d: i64| {
        let rows = [s & d, s & !d, !s & d, !s & !d].into_iter().enumerate();
        let bits = rows.filter(|(row, _)| op.as_raw() >> row & 1 == 1).fold(0, |a, (_, b)| a | b);
        Interval::exactly(format.code_of_bits(channel, bits as u32))
    };
    let each = |codes: Interval| codes.low as i64..=codes.high as i64;
    let results = each(new).flat_map(|s| each(old).map(move |d| apply(s, d)));
    results.reduce(Interval::hull).expect("an interval has a code")
}
