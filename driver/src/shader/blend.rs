//! Shares a colour target's work between the hardware's blender and the fragment shader.
//!
//! The blender computes `a + b * c` on the few formats that it knows. Source: Mesa's
//! `pan_blend.c`. Everything else is compiled into the shader. So are constants that differ from
//! channel to channel, since the blender has only one.

use ash::vk::{self, BlendFactor as Factor};
use embla_compiler::abi::{self, Channel, Numeric, Operation};
use embla_hw::desc::{BlendA, BlendB, BlendC, BlendEquation, BlendFlags, BlendFunction};

use super::state::ColorTarget;
use crate::error::{Error, Result};
use crate::resource::format::FormatInfo;

const ALL_CHANNELS: u8 = 0xf;

pub(crate) struct Plan {
    pub(crate) shader: abi::ColorTarget,
    pub(crate) flags: BlendFlags,
    pub(super) equation: BlendEquation,
    /// The channels of the blend constants for which the blender's one stands.
    pub(super) constant_channels: u8,
}

/// `None` if the target is never written.
pub(crate) fn plan(
    target: &ColorTarget,
    logic_op: Option<vk::LogicOp>,
    constants_differ: bool,
) -> Result<Option<Plan>> {
    if target.format == vk::Format::UNDEFINED {
        return Ok(None);
    }
    let info = FormatInfo::of(target.format)?;
    let unrenderable = || Error::Unsupported(format!("rendering to {:?}", target.format));
    let format = info.color.ok_or_else(unrenderable)?;
    let present =
        format.channels.iter().rev().fold(0, |mask, &c| mask << 1 | u8::from(c != Channel::ABSENT));
    let write_mask = match target.blend.color_write_mask.as_raw() as u8 & present {
        0 => return Ok(None),
        whole if whole == present => ALL_CHANNELS,
        part => part,
    };

    let state = &target.blend;
    let has_alpha = format.channels[3] != Channel::ABSENT;
    let sides = [
        (state.color_blend_op, state.src_color_blend_factor, state.dst_color_blend_factor),
        (state.alpha_blend_op, state.src_alpha_blend_factor, state.dst_alpha_blend_factor),
    ];
    let blends = state.blend_enable != vk::FALSE && logic_op.is_none() && !info.is_integer();
    let replace = BlendEquation::new().with_color_mask(ALL_CHANNELS);
    let mut equation = replace.with_color_mask(write_mask);
    let (mut operation, mut constant_channels) = (Operation::FixedFunction, 0);
    if blends {
        let [color, alpha] = sides;
        let constants = constants_read(color, write_mask & 0b111) | constants_read(alpha, 0b1000);
        let suits_blender = info.blendable.is_some() && (constants == 0 || !constants_differ);
        match [color, for_alpha(alpha)].map(|(op, src, dst)| function(op, src, dst, has_alpha)) {
            [Some(rgb), Some(alpha)] if suits_blender => {
                equation = equation.with_rgb(rgb).with_alpha(alpha);
                constant_channels = constants;
            }
            _ => {
                let [color, alpha] = sides.map(shader_equation);
                operation = Operation::Blend(abi::Blend { color, alpha });
            }
        }
    } else if let Some(op) =
        logic_op.filter(|_| !matches!(info.numeric, Numeric::Float | Numeric::Srgb))
    {
        operation = Operation::Logic(shader_logic_op(op));
    }

    let reads_target =
        blends || operation != Operation::FixedFunction || write_mask != ALL_CHANNELS;
    Ok(Some(Plan {
        shader: abi::ColorTarget { format, raw: info.blendable.is_none(), operation, write_mask },
        flags: BlendFlags::new()
            .with_load_destination(reads_target)
            .with_srgb(info.numeric == Numeric::Srgb)
            .with_round_to_fb_precision(true),
        equation: if operation == Operation::FixedFunction { equation } else { replace },
        constant_channels,
    }))
}

/// The channels of the blend constants that an equation reads to give these `channels`.
fn constants_read((_, src, dst): (vk::BlendOp, Factor, Factor), channels: u8) -> u8 {
    let read = |factor| match factor {
        Factor::CONSTANT_COLOR | Factor::ONE_MINUS_CONSTANT_COLOR => channels,
        Factor::CONSTANT_ALPHA | Factor::ONE_MINUS_CONSTANT_ALPHA => 0b1000,
        _ => 0,
    };
    read(src) | read(dst)
}

/// An equation for alpha, where the destination's colour as a source factor means its alpha.
fn for_alpha((op, src, dst): (vk::BlendOp, Factor, Factor)) -> (vk::BlendOp, Factor, Factor) {
    match (op, src, dst) {
        // The same product, with a factor that the blender takes.
        (vk::BlendOp::ADD, Factor::DST_COLOR | Factor::DST_ALPHA, Factor::ZERO) => {
            (op, Factor::ZERO, Factor::SRC_ALPHA)
        }
        (_, Factor::DST_COLOR, _) => (op, Factor::DST_ALPHA, dst),
        (_, Factor::ONE_MINUS_DST_COLOR, _) => (op, Factor::ONE_MINUS_DST_ALPHA, dst),
        _ => (op, src, dst),
    }
}

/// A factor as the blender's `c`, and whether it is one less that.
type Multiplier = (BlendC, bool);

const ZERO: Multiplier = (BlendC::Zero, false);
const ONE: Multiplier = (BlendC::Zero, true);

fn multiplier(factor: Factor, has_alpha: bool) -> Option<Multiplier> {
    Some(match factor {
        Factor::ZERO => ZERO,
        Factor::ONE => ONE,
        Factor::SRC_COLOR => (BlendC::Src, false),
        Factor::ONE_MINUS_SRC_COLOR => (BlendC::Src, true),
        Factor::DST_COLOR => (BlendC::Dest, false),
        Factor::ONE_MINUS_DST_COLOR => (BlendC::Dest, true),
        Factor::SRC_ALPHA => (BlendC::SrcAlpha, false),
        Factor::ONE_MINUS_SRC_ALPHA => (BlendC::SrcAlpha, true),
        // The tile buffer keeps an alpha even where the format has none.
        Factor::DST_ALPHA if !has_alpha => ONE,
        Factor::ONE_MINUS_DST_ALPHA if !has_alpha => ZERO,
        Factor::DST_ALPHA => (BlendC::DestAlpha, false),
        Factor::ONE_MINUS_DST_ALPHA => (BlendC::DestAlpha, true),
        Factor::CONSTANT_COLOR | Factor::CONSTANT_ALPHA => (BlendC::Constant, false),
        Factor::ONE_MINUS_CONSTANT_COLOR | Factor::ONE_MINUS_CONSTANT_ALPHA => {
            (BlendC::Constant, true)
        }
        _ => return None,
    })
}

/// `±source * s ± dest * d` with one multiplication, if it can be written so.
fn function(op: vk::BlendOp, src: Factor, dst: Factor, has_alpha: bool) -> Option<BlendFunction> {
    let (minus_src, minus_dst) = match op {
        vk::BlendOp::ADD => (false, false),
        vk::BlendOp::SUBTRACT => (false, true),
        vk::BlendOp::REVERSE_SUBTRACT => (true, false),
        _ => return None,
    };
    let (s, d) = (multiplier(src, has_alpha)?, multiplier(dst, has_alpha)?);
    // Mesa 26.1 keeps this source factor from Midgard's blender (`can_fixed_function_equation`).
    if s.0 == BlendC::DestAlpha {
        return None;
    }
    let both =
        |opposite_signs| if opposite_signs { BlendB::SrcMinusDest } else { BlendB::SrcPlusDest };
    let ((a, negate_a), (b, negate_b), (c, invert_c)) = match (s, d) {
        (ZERO, _) => ((BlendA::Zero, false), (BlendB::Dest, minus_dst), d),
        (ONE, _) => ((BlendA::Src, minus_src), (BlendB::Dest, minus_dst), d),
        (_, ZERO) => ((BlendA::Zero, false), (BlendB::Src, minus_src), s),
        (_, ONE) => ((BlendA::Dest, minus_dst), (BlendB::Src, minus_src), s),
        _ if s == d => ((BlendA::Zero, false), (both(minus_src != minus_dst), minus_src), s),
        // With d = 1 - s, the destination appears once whole and once, negated, times s.
        _ if s.0 == d.0 => {
            ((BlendA::Dest, minus_dst), (both(minus_src == minus_dst), minus_src), s)
        }
        _ => return None,
    };
    let function = BlendFunction::new().with_a(a).with_negate_a(negate_a);
    Some(function.with_b(b).with_negate_b(negate_b).with_c(c).with_invert_c(invert_c))
}

fn shader_equation((op, src, dst): (vk::BlendOp, Factor, Factor)) -> abi::BlendEquation {
    use abi::{BlendFactor::*, BlendOp::*};
    /// In Vulkan's order.
    #[rustfmt::skip]
    const FACTORS: [abi::BlendFactor; 19] = [
        Zero, One, SrcColor, OneMinusSrcColor, DstColor, OneMinusDstColor,
        SrcAlpha, OneMinusSrcAlpha, DstAlpha, OneMinusDstAlpha,
        ConstantColor, OneMinusConstantColor, ConstantAlpha, OneMinusConstantAlpha,
        SrcAlphaSaturate, Src1Color, OneMinusSrc1Color, Src1Alpha, OneMinusSrc1Alpha,
    ];
    let [src, dst] = [src, dst].map(|factor| numbered(&FACTORS, factor.as_raw()));
    abi::BlendEquation {
        op: numbered(&[Add, Subtract, ReverseSubtract, Min, Max], op.as_raw()),
        src,
        dst,
    }
}

fn shader_logic_op(op: vk::LogicOp) -> abi::LogicOp {
    use abi::LogicOp::*;
    /// In Vulkan's order.
    #[rustfmt::skip]
    const OPS: [abi::LogicOp; 16] = [
        Clear, And, AndReverse, Copy, AndInverted, NoOp, Xor, Or,
        Nor, Equivalent, Invert, OrReverse, CopyInverted, OrInverted, Nand, Set,
    ];
    numbered(&OPS, op.as_raw())
}

fn numbered<T: Copy>(values: &[T], number: i32) -> T {
    *values.get(number as usize).unwrap_or(&values[0])
}

#[cfg(test)]
mod tests {
    use super::*;

    const SRC: [f32; 2] = [0.3, 0.7];
    const DST: [f32; 2] = [0.11, 0.43];
    const CONSTANT: f32 = 0.83;

    fn run(function: BlendFunction) -> f32 {
        let sign = |negate| if negate { -1.0 } else { 1.0 };
        let a = [0.0, 0.0, SRC[0], DST[0]][function.a() as usize];
        let b = [SRC[0] - DST[0], SRC[0] + DST[0], SRC[0], DST[0]][function.b() as usize];
        let c = [0.0, 0.0, SRC[0], DST[0], 0.0, SRC[1], DST[1], CONSTANT][function.c() as usize];
        let c = if function.invert_c() { 1.0 - c } else { c };
        sign(function.negate_a()) * a + sign(function.negate_b()) * b * c
    }

    #[test]
    fn every_fixed_function_computes_vulkans_equation() {
        let value = |factor: i32| {
            let plain =
                [0.0, SRC[0], DST[0], SRC[1], DST[1], CONSTANT, CONSTANT][factor as usize / 2];
            if factor % 2 == 1 { 1.0 - plain } else { plain }
        };
        let mut fixed = 0;
        for (op, src, dst) in (0..3 * 14 * 14).map(|n| (n / (14 * 14), n / 14 % 14, n % 14)) {
            let factors = [src, dst].map(Factor::from_raw);
            let Some(function) = function(vk::BlendOp::from_raw(op), factors[0], factors[1], true)
            else {
                continue;
            };
            let (s, d) = (SRC[0] * value(src), DST[0] * value(dst));
            assert!(
                (run(function) - [s + d, s - d, d - s][op as usize]).abs() < 1e-6,
                "{op} {factors:?}"
            );
            fixed += 1;
        }
        // A source of zero or one goes with any factor. The ten others that the blender takes go
        // with zero, one, and the factors that have the same `c`.
        assert_eq!(fixed, 3 * (2 * 14 + 10 * 2 + 3 * 2 * 2 + 4 * 4));
    }
}
