//! Blend equations and logic operations, as the Vulkan specification's "Framebuffer" chapter has them.

use crate::abi::{Blend, BlendEquation, BlendFactor, BlendOp, ColorFormat, LogicOp, Numeric};
use crate::ir::{Alu, Builder, Scalar, Src};
use crate::passes::emit::Emit;

/// The inputs of blending, each of four floats. The destination's may be halves: whatever meets it
/// is then narrowed, and so is the result.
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
        let one = b.float(colors.dst.ty.with_lanes(1), 1.0);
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
        let product = narrowest(b, Alu::FMul, [color, weight]);
        b.convert(Alu::F2F, product, colors.dst.scalar())
    };
    let (src, dst) = (term(colors.src, equation.src), term(colors.dst, equation.dst));
    match equation.op {
        BlendOp::Add => b.fadd(src, dst),
        BlendOp::Subtract => b.fsub(src, dst),
        BlendOp::ReverseSubtract => b.fsub(dst, src),
        BlendOp::Min => narrowest(b, Alu::FMin, [colors.src, colors.dst]),
        BlendOp::Max => narrowest(b, Alu::FMax, [colors.src, colors.dst]),
    }
}

/// An operation on halves if either source has them.
fn narrowest(b: &mut Builder, op: Alu, srcs: [Src; 2]) -> Src {
    let scalar = if srcs[0].scalar() == Scalar::F16 { Scalar::F16 } else { srcs[1].scalar() };
    let srcs = srcs.map(|src| b.convert(Alu::F2F, src, scalar));
    b.alu(op, &srcs)
}

fn factor(b: &mut Builder, factor: BlendFactor, colors: Colors) -> Src {
    use BlendFactor::*;
    let Colors { src, src1, dst, constant } = colors;
    match factor {
        Zero => b.f32(0.0),
        One => b.f32(1.0),
        SrcColor => src,
        DstColor => dst,
        ConstantColor => constant,
        Src1Color => src1,
        SrcAlpha => src.lane(3),
        DstAlpha => dst.lane(3),
        ConstantAlpha => constant.lane(3),
        Src1Alpha => src1.lane(3),
        OneMinusSrcColor => b.one_minus(src),
        OneMinusDstColor => b.one_minus(dst),
        OneMinusConstantColor => b.one_minus(constant),
        OneMinusSrc1Color => b.one_minus(src1),
        OneMinusSrcAlpha => b.one_minus(src.lane(3)),
        OneMinusDstAlpha => b.one_minus(dst.lane(3)),
        OneMinusConstantAlpha => b.one_minus(constant.lane(3)),
        OneMinusSrc1Alpha => b.one_minus(src1.lane(3)),
        SrcAlphaSaturate => {
            let room = b.one_minus(dst.lane(3));
            let least = narrowest(b, Alu::FMin, [src.lane(3), room]);
            let one = b.float(least.ty, 1.0);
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
