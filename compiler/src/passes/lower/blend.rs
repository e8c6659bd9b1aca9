//! Blend equations and logic operations, as the Vulkan specification's "Framebuffer" chapter has them.

use crate::abi::{Blend, BlendEquation, BlendFactor, BlendOp, ColorFormat, LogicOp, Numeric};
use crate::ir::{Alu, Builder, Src};
use crate::passes::emit::Emit;

/// The inputs of blending, each of four floats.
#[derive(Clone, Copy)]
pub(super) struct Colors {
    pub(super) src: Src,
    pub(super) src1: Src,
    pub(super) dst: Src,
    pub(super) constant: Src,
}

pub(super) fn blend(
    b: &mut Builder,
    format: &ColorFormat,
    blend: Blend,
    mut colors: Colors,
) -> Src {
    for color in [&mut colors.src, &mut colors.src1, &mut colors.constant] {
        *color = match format.numeric {
            Numeric::Unorm | Numeric::Srgb => b.fsat(*color),
            Numeric::Snorm => b.fclamp(*color, -1.0, 1.0),
            _ => *color,
        };
    }
    if format.channels[3].bits == 0 {
        let one = b.f32(1.0);
        colors.dst = b.vec(&[colors.dst.pick(0..3), one]);
    }
    let color = equation(b, blend.color, colors);
    if blend.alpha == blend.color {
        return color;
    }
    let alpha = equation(b, blend.alpha, colors);
    b.vec(&[color.pick(0..3), alpha.lane(3)])
}

fn equation(b: &mut Builder, equation: BlendEquation, colors: Colors) -> Src {
    let mut term = |color, weight| {
        // One minus a negative colour is over one. The specification's text would clamp it, but
        // Khronos's tests require that it is not (`rrFragmentOperations.cpp`).
        let weight = factor(b, weight, colors);
        b.fmul(color, weight)
    };
    let (src, dst) = (term(colors.src, equation.src), term(colors.dst, equation.dst));
    match equation.op {
        BlendOp::Add => b.fadd(src, dst),
        BlendOp::Subtract => b.fsub(src, dst),
        BlendOp::ReverseSubtract => b.fsub(dst, src),
        BlendOp::Min => b.fmin(colors.src, colors.dst),
        BlendOp::Max => b.fmax(colors.src, colors.dst),
    }
}

fn factor(b: &mut Builder, factor: BlendFactor, colors: Colors) -> Src {
    use BlendFactor::*;
    let Colors { src, src1, dst, constant } = colors;
    let one = b.f32(1.0);
    match factor {
        Zero => b.f32(0.0),
        One => one,
        SrcColor => src,
        DstColor => dst,
        ConstantColor => constant,
        Src1Color => src1,
        SrcAlpha => src.lane(3),
        DstAlpha => dst.lane(3),
        ConstantAlpha => constant.lane(3),
        Src1Alpha => src1.lane(3),
        OneMinusSrcColor => b.fsub(one, src),
        OneMinusDstColor => b.fsub(one, dst),
        OneMinusConstantColor => b.fsub(one, constant),
        OneMinusSrc1Color => b.fsub(one, src1),
        OneMinusSrcAlpha => b.fsub(one, src.lane(3)),
        OneMinusDstAlpha => b.fsub(one, dst.lane(3)),
        OneMinusConstantAlpha => b.fsub(one, constant.lane(3)),
        OneMinusSrc1Alpha => b.fsub(one, src1.lane(3)),
        SrcAlphaSaturate => {
            let room = b.fsub(one, dst.lane(3));
            let least = b.fmin(src.lane(3), room);
            b.vec(&[least.splat(3), one])
        }
    }
}

pub(super) fn logic_op(b: &mut Builder, op: LogicOp, src: Src, dst: Src) -> Src {
    use LogicOp::*;
    let (not_src, not_dst) = (b.not(src), b.not(dst));
    let (op, srcs) = match op {
        Clear => return b.splat(src.ty, 0),
        Set => return b.splat(src.ty, u64::MAX),
        Copy => return src,
        CopyInverted => return not_src,
        NoOp => return dst,
        Invert => return not_dst,
        And => (Alu::And, [src, dst]),
        AndReverse => (Alu::And, [src, not_dst]),
        AndInverted => (Alu::And, [not_src, dst]),
        Nor => (Alu::And, [not_src, not_dst]),
        Or => (Alu::Or, [src, dst]),
        OrReverse => (Alu::Or, [src, not_dst]),
        OrInverted => (Alu::Or, [not_src, dst]),
        Nand => (Alu::Or, [not_src, not_dst]),
        Xor => (Alu::Xor, [src, dst]),
        Equivalent => (Alu::Xor, [src, not_dst]),
    };
    b.alu(op, &srcs)
}
