//! A fragment shader's system values.

use super::link::FragmentTable;
use super::tables::Tables;
use crate::abi::{self, GraphicsKey, Varying};
use crate::ir::lowered::{Lowered, Special};
use crate::ir::{
    Alu, Builder, NumClass, Op, Rewrite, Sampling, Scalar, Shader, Src, SystemValue, Type,
};
use crate::passes::emit::Emit;

/// Vulkan's standard locations of four samples, which are the chip's rotated grid: a hexadecimal
/// digit for each, in sixteenths of a pixel, for x and then y.
const FOUR_SAMPLES: [u32; 2] = [0xa2e6, 0xea62];

/// How often a fragment shader runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Rate {
    #[default]
    Pixel,
    /// Once for each sample, as the application asked.
    Sample,
    /// Once for each sample, because its output is merged sample by sample.
    SampleForOutput,
}

/// Where in its pixel a sample is.
pub(super) fn sample_position(b: &mut Builder, sample: Src, samples: u32) -> Src {
    if samples == 1 {
        return b.f32(0.5).splat(2);
    }
    let (digits, shift) = (b.u32s(&FOUR_SAMPLES), b.alu_imm(Alu::Shl, sample, 2));
    let shifted = b.ushr(digits, shift);
    let sixteenths = b.alu_imm(Alu::And, shifted, 0xf);
    let sixteenths = b.convert(Alu::U2F, sixteenths, Scalar::F32);
    b.alu_fimm(Alu::FMul, sixteenths, 1.0 / 16.0)
}

pub(super) fn view_index(b: &mut Builder, tables: &mut Tables, key: &GraphicsKey) -> Src {
    if key.multiview { tables.uniforms.word(b, abi::SystemValue::ViewIndex) } else { b.u32(0) }
}

pub(crate) fn lower_fragment_values(
    shader: &mut Shader,
    tables: &mut Tables,
    varyings: &mut FragmentTable,
    (key, rate): (&GraphicsKey, Rate),
) -> bool {
    let is_system = |op: &Op| matches!(op, Op::System(_));
    shader.rewrite_if_any(is_system, |b, _, inst| {
        let Op::System(value) = inst.op else { return Rewrite::Keep };
        let mut special = |b: &mut Builder, varying, class: NumClass, lanes| {
            let (slot, flat) = (varyings.slot(varying), class != NumClass::Float);
            let load =
                Lowered::Varying { slot, component: 0, class, flat, sampling: Sampling::Center };
            b.emit(load, class.scalar().x(lanes), &[])
        };
        let sample = |b: &mut Builder| match rate {
            Rate::Pixel => b.u32(0),
            _ => b.emit(Lowered::Special(Special::SampleId), Type::I32, &[]),
        };
        Rewrite::Replace(match value {
            SystemValue::FragCoord => {
                let coord = special(b, Varying::FragCoord, NumClass::Float, 4);
                let integer = b.shader.modes.pixel_center_integer;
                let sample = sample(b);
                let samples = if rate == Rate::Sample { key.samples } else { 1 };
                let mut xy = coord.pick(0..2);
                if rate != Rate::Pixel {
                    let (pixel, within) = (b.ffloor(xy), sample_position(b, sample, samples));
                    xy = b.fadd(pixel, within);
                }
                if integer {
                    xy = b.alu_fimm(Alu::FAdd, xy, -0.5);
                }
                b.vec(&[xy, coord.pick(2..4)])
            }
            SystemValue::PointCoord => special(b, Varying::PointCoord, NumClass::Float, 2),
            SystemValue::FrontFacing => {
                let front = special(b, Varying::FrontFacing, NumClass::Unsigned, 1);
                b.alu_imm(Alu::INe, front, 0)
            }
            SystemValue::SampleId => sample(b),
            SystemValue::SamplePosition => {
                let sample = sample(b);
                sample_position(b, sample, key.samples)
            }
            SystemValue::SampleMaskIn => {
                let coverage = b.emit(Lowered::Special(Special::Coverage), Type::I32, &[]);
                let shaded = if rate == Rate::Pixel { (1 << key.samples) - 1 } else { 1 };
                let (shaded, sample) = (b.u32(shaded), sample(b));
                let shaded = b.shl(shaded, sample);
                b.and(coverage, shaded)
            }
            SystemValue::ViewIndex => view_index(b, tables, key),
            SystemValue::Layer => tables.uniforms.word(b, abi::SystemValue::Layer),
            // No stage has chosen a viewport, or given the primitive an id.
            _ => b.splat(inst.ty, 0),
        })
    })
}
