//! The SPIR-V of a draw's shaders. `reference` says the same in its own words.
//!
//! Each fragment has a colour, which is interpolated, and a *key*, which is an exact integer. The
//! key decides all that must not be in doubt: discards, masks, depths and integer outputs.

mod front;

use std::array;

use embla_compiler::ir::{Scalar, Type};
use spirv::{
    BuiltIn, Capability, Decoration, ExecutionMode, ExecutionModel, GlslStd450Op, Op, StorageClass,
};

pub(super) use self::front::before_rasterizer;
use super::case::{Discard, Draw, Formats, Input, PerSample, Shaders};
use super::format::{Format, Numeric};
use crate::assembler::{Assembler, Id};

/// The locations of the vertex inputs.
pub(super) const POSITION: u32 = 0;
pub(super) const COLOR: u32 = 1;
/// Two clip distances, a cull distance and the point size.
pub(super) const DISTANCES: u32 = 2;
pub(super) const KEY: u32 = 3;
pub(super) const SHIFT: u32 = 4;
/// All of its buffer is zero.
pub(super) const OVERRUN: u32 = 5;

/// Makes a colour of `FragCoord`.
pub(super) const COORDINATE_SCALE: [f32; 4] = [1.0 / 32.0, 1.0 / 32.0, 0.0, 0.5];
/// What each sample adds to the colour of the one before.
pub(super) const SAMPLE_STEP: f32 = 0.125;
pub(super) const TEXTURE_SIDE: u32 = 32;
/// Of the square of words that fragments mark. No frame is larger.
pub(super) const MARKS_SIDE: usize = 40;

const VEC2: Type = Scalar::F32.x(2);
const VEC4: Type = Scalar::F32.x(4);
const UVEC4: Type = Scalar::I32.x(4);

/// A texture's rows are each of one colour, so that any filter along them gives the same.
pub(super) fn texel(level: u32, row: u32) -> [u8; 4] {
    let row = row % (TEXTURE_SIDE >> level);
    (level * TEXTURE_SIDE + row + 1).wrapping_mul(0x9e37_79b9).to_le_bytes().map(|it| it | 0x40)
}

/// What the key is multiplied by, before its top bits go to an integer channel.
pub(super) fn integer_factor(slot: usize, lane: usize) -> u32 {
    0x85eb_ca6b_u32.wrapping_mul((8 * slot + 2 * lane + 1) as u32)
}

pub(super) fn fragment(draw: &Draw, attached: &Formats) -> Vec<u32> {
    let (shaders, mut w) = (&draw.shaders, Writer::new(draw.shaders.relaxed));
    let coord = w.built_in(VEC4, BuiltIn::FragCoord, &[]);
    let sample = (shaders.per_sample == Some(PerSample::SampleId)).then(|| {
        w.asm.require(Capability::SampleRateShading);
        w.built_in(Type::I32, BuiltIn::SampleId, &[Decoration::Flat])
    });
    let key = w.key(draw, coord, sample);
    if shaders.discard == Some(Discard::Demote) {
        w.discard(Discard::Demote, key);
    }
    if shaders.stores {
        w.mark(coord);
    }
    let color = w.color(shaders, coord, sample);
    if shaders.discard == Some(Discard::Kill) {
        w.discard(Discard::Kill, key);
    }

    for (slot, blend) in draw.blends.iter().enumerate() {
        let covers = slot == 0 && draw.fixed.alpha_to_coverage;
        match attached[slot] {
            _ if shaders.omits_masked && blend.write_mask.is_empty() => {}
            Some(format) if format.is_integer() => w.integer_output(slot, &format, key),
            None if !covers => {}
            _ => _ = w.float_output(slot, slot, color, covers.then_some(key)),
        }
    }
    if draw.blends[0].is_dual_source() {
        let second = w.float_output(0, 1, color, None);
        w.asm.decorate(second, Decoration::Index, &[1]);
    }

    w.mode(ExecutionMode::OriginUpperLeft, None);
    if shaders.writes_depth {
        let sixteenths = w.bits_as_float(key, 15);
        let depth = w.asm.op_imm(Op::FMul, Type::F32, sixteenths, bits(1.0 / 16.0));
        let float = w.asm.ty(Type::F32);
        w.built_in_output(BuiltIn::FragDepth, float, depth);
        w.mode(ExecutionMode::DepthReplacing, None);
    }
    if shaders.writes_mask {
        let mask = w.asm.op_imm(Op::ShiftRightLogical, Type::I32, key, 1);
        w.array_output(BuiltIn::SampleMask, Type::I32, &[mask]);
    }
    if shaders.early_tests {
        w.mode(ExecutionMode::EarlyFragmentTests, None);
    }
    w.finish(ExecutionModel::Fragment)
}

fn bits(value: f32) -> u64 {
    value.to_bits().into()
}

struct Writer {
    asm: Assembler,
    main: Id,
    modes: Vec<(ExecutionMode, Option<u32>)>,
    /// Whether colours have `RelaxedPrecision`.
    relaxed: bool,
}

/// The parts of the fragment shader.
impl Writer {
    fn key(&mut self, Draw { shaders, front, .. }: &Draw, coord: Id, sample: Option<Id>) -> Id {
        let mut terms = Vec::from_iter(sample);
        let ids = [
            (true, Capability::Geometry, BuiltIn::PrimitiveId, 1),
            (front.writes_layer, Capability::Geometry, BuiltIn::Layer, 3),
            (front.viewports > 1, Capability::MultiViewport, BuiltIn::ViewportIndex, 5),
        ];
        for (_, capability, id, factor) in ids.into_iter().filter(|it| it.0 && front.reads_ids) {
            self.asm.require(capability);
            let id = self.built_in(Type::I32, id, &[Decoration::Flat]);
            terms.push(self.asm.op_imm(Op::IMul, Type::I32, id, factor));
        }
        if shaders.patterned {
            let [x, y] = self.pixel(coord);
            terms.extend([x, self.asm.op_imm(Op::IMul, Type::I32, y, 3)]);
        }
        let key = self.input(Type::I32, KEY, &[Decoration::Flat]);
        terms.into_iter().fold(key, |key, term| self.asm.op(Op::IAdd, Type::I32, &[key, term]))
    }

    fn discard(&mut self, how: Discard, key: Id) {
        let low = self.asm.op_imm(Op::BitwiseAnd, Type::I32, key, 3);
        let zero = self.asm.u32(0);
        let condition = self.asm.op(Op::IEqual, Type::BOOL, &[low, zero]);
        let (then, merge) = (self.asm.id(), self.asm.id());
        self.asm.statement(Op::SelectionMerge, &[merge, 0]);
        self.asm.statement(Op::BranchConditional, &[condition, then, merge]);
        self.asm.label(then);
        match how {
            Discard::Kill => self.asm.statement(Op::Kill, &[]),
            Discard::Demote => {
                self.asm.require(Capability::DemoteToHelperInvocation);
                self.asm.statement(Op::DemoteToHelperInvocation, &[]);
                self.asm.statement(Op::Branch, &[merge]);
            }
        }
        self.asm.label(merge);
    }

    fn mark(&mut self, coord: Id) {
        let [x, y] = self.pixel(coord);
        let row = self.asm.op_imm(Op::IMul, Type::I32, y, MARKS_SIDE as u64);
        let index = self.asm.op(Op::IAdd, Type::I32, &[row, x]);
        let block = self.asm.block_of(Type::I32, None);
        let marks = self.descriptor(StorageClass::StorageBuffer, block, 1);
        let [zero, one] = [0, 1].map(|it| self.asm.u32(it));
        let mark = self.asm.chain(StorageClass::StorageBuffer, Type::I32, &[marks, zero, index]);
        self.asm.statement(Op::Store, &[mark, one]);
    }

    fn pixel(&mut self, coord: Id) -> [Id; 2] {
        let pixel = self.asm.op(Op::ConvertFToU, UVEC4, &[coord]);
        [0, 1].map(|lane| self.asm.op(Op::CompositeExtract, Type::I32, &[pixel, lane]))
    }

    fn descriptor(&mut self, class: StorageClass, ty: Id, binding: u32) -> Id {
        let variable = self.asm.variable(class, ty, false);
        self.asm.decorate(variable, Decoration::DescriptorSet, &[0]);
        self.asm.decorate(variable, Decoration::Binding, &[binding]);
        variable
    }

    fn color(&mut self, shaders: &Shaders, coord: Id, sample: Option<Id>) -> Id {
        let mut color = self.first_color(shaders, coord);
        if shaders.reads_facing {
            let front = self.built_in(Type::BOOL, BuiltIn::FrontFacing, &[]);
            let front = self.asm.op(Op::CompositeConstruct, Scalar::Bool.x(4), &[front; 4]);
            let reversed = self.swizzle(color, [3, 2, 1, 0]);
            color = self.color_op(Op::Select, &[front, color, reversed]);
        }
        if let Some((level, stretch)) = shaders.texture {
            let texel = self.sample(coord, [level + stretch, level]);
            color = self.color_op(Op::FMul, &[color, texel]);
        }
        let tint = self.push_constant(0);
        color = self.color_op(Op::FMul, &[color, tint]);
        if let Some(sample) = sample {
            let (sample, step) =
                (self.bits_as_float(sample, !0), self.asm.splat(VEC4, bits(SAMPLE_STEP)));
            let step = self.asm.op(Op::VectorTimesScalar, VEC4, &[step, sample]);
            color = self.color_op(Op::FAdd, &[color, step]);
        }
        color
    }

    fn first_color(&mut self, shaders: &Shaders, coord: Id) -> Id {
        let mut decorations = match shaders.input {
            Input::White => return self.asm.splat(VEC4, bits(1.0)),
            Input::FragCoord => {
                let scale = self.asm.constant(Scalar::F32, &COORDINATE_SCALE.map(bits));
                return self.asm.op(Op::FMul, VEC4, &[coord, scale]);
            }
            Input::PointCoord => {
                let coord = self.built_in(VEC2, BuiltIn::PointCoord, &[]);
                return self.swizzle(coord, [0, 1, 0, 1]);
            }
            Input::Flat => vec![Decoration::Flat],
            Input::Smooth => Vec::new(),
            Input::NoPerspective => vec![Decoration::NoPerspective],
        };
        if shaders.per_sample == Some(PerSample::Decoration) {
            self.asm.require(Capability::SampleRateShading);
            decorations.push(Decoration::Sample);
        }
        decorations.extend(self.relaxed.then_some(Decoration::RelaxedPrecision));
        let color = self.input(VEC4, COLOR, &decorations);
        self.relax(color)
    }

    /// Samples at texel centres, with a step of one texel of these `levels` across and down.
    fn sample(&mut self, coord: Id, levels: [u32; 2]) -> Id {
        let xy = self.asm.op(Op::VectorShuffle, VEC2, &[coord, coord, 0, 1]);
        let corner = self.asm.glsl(GlslStd450Op::Floor, VEC2, &[xy]);
        let centre = self.asm.op_imm(Op::FAdd, VEC2, corner, bits(0.5));
        let steps = levels.map(|level| bits((1 << level) as f32 / TEXTURE_SIDE as f32));
        let steps = self.asm.constant(Scalar::F32, &steps);
        let uv = self.asm.op(Op::FMul, VEC2, &[centre, steps]);

        let float = self.asm.ty(Type::F32);
        let image =
            self.asm.type_op(Op::TypeImage, &[float, spirv::Dim::Dim2D as u32, 0, 0, 0, 1, 0]);
        let ty = self.asm.type_op(Op::TypeSampledImage, &[image]);
        let variable = self.descriptor(StorageClass::UniformConstant, ty, 0);
        let texture = self.asm.typed(Op::Load, ty, &[variable]);
        self.color_op(Op::ImageSampleImplicitLod, &[texture, uv])
    }

    /// The colour, rotated. With a `key`, its alpha is 0 or 1.
    fn float_output(&mut self, slot: usize, rotation: usize, color: Id, key: Option<Id>) -> Id {
        let rotated = self.swizzle(color, array::from_fn(|lane| ((lane + rotation) % 4) as u32));
        let mut value = self.relax(rotated);
        if let Some(key) = key {
            let bit = self.bits_as_float(key, 8);
            let alpha = self.asm.op_imm(Op::FMul, Type::F32, bit, bits(0.125));
            value = self.color_op(Op::CompositeInsert, &[alpha, value, 3]);
        }
        let vec4 = self.asm.ty(VEC4);
        let output = self.output(vec4, slot as u32, value);
        self.relax(output)
    }

    /// Values that the format cannot hold would be undefined, so they are shifted into its range.
    fn integer_output(&mut self, slot: usize, format: &Format, key: Id) {
        let factors: [u64; 4] = array::from_fn(|lane| integer_factor(slot, lane).into());
        let spare = format.bits.map(|bits| u64::from(32 - bits.max(1)));
        let [factors, spare] = [factors, spare].map(|it| self.asm.constant(Scalar::I32, &it));
        let keys = self.asm.op(Op::CompositeConstruct, UVEC4, &[key; 4]);
        let words = self.asm.op(Op::IMul, UVEC4, &[keys, factors]);
        let signed = format.numeric == Numeric::Sint;
        let lane = self.asm.type_op(Op::TypeInt, &[32, signed.into()]);
        let ty = self.asm.type_op(Op::TypeVector, &[lane, 4]);
        let shift = if signed { Op::ShiftRightArithmetic } else { Op::ShiftRightLogical };
        let value = self.asm.typed(shift, ty, &[words, spare]);
        self.output(ty, slot as u32, value);
    }
}

/// What all stages are written with.
impl Writer {
    fn new(relaxed: bool) -> Self {
        let mut asm = Assembler::default();
        let (main, _) = asm.function(Type::VOID, &[]);
        Self { asm, main, modes: Vec::new(), relaxed }
    }

    fn mode(&mut self, mode: ExecutionMode, operand: Option<u32>) {
        self.modes.push((mode, operand));
    }

    /// The tint, and then the size of a pixel in clip space. A shader may read only one.
    fn push_constant(&mut self, nth: u32) -> Id {
        let block = self.asm.block_of(VEC4, Some(2));
        let block = self.asm.variable(StorageClass::PushConstant, block, false);
        let [zero, nth] = [0, nth].map(|it| self.asm.u32(it));
        let vector = self.asm.chain(StorageClass::PushConstant, VEC4, &[block, zero, nth]);
        self.asm.op(Op::Load, VEC4, &[vector])
    }

    fn finish(mut self, model: ExecutionModel) -> Vec<u32> {
        self.asm.statement(Op::Return, &[]);
        self.asm.statement(Op::FunctionEnd, &[]);
        let modes: Vec<_> = self.modes.iter().map(|(mode, it)| (*mode, it.as_slice())).collect();
        self.asm.finish_stage(model, self.main, &modes)
    }

    fn named(&mut self, class: StorageClass, ty: Id, name: (Decoration, u32)) -> Id {
        let variable = self.asm.variable(class, ty, false);
        self.asm.decorate(variable, name.0, &[name.1]);
        variable
    }

    fn read(&mut self, ty: Type, name: (Decoration, u32), more: &[Decoration]) -> Id {
        let pointee = self.asm.ty(ty);
        let variable = self.named(StorageClass::Input, pointee, name);
        more.iter().for_each(|&decoration| self.asm.decorate(variable, decoration, &[]));
        self.asm.op(Op::Load, ty, &[variable])
    }

    fn input(&mut self, ty: Type, location: u32, more: &[Decoration]) -> Id {
        self.read(ty, (Decoration::Location, location), more)
    }

    fn built_in(&mut self, ty: Type, built_in: BuiltIn, more: &[Decoration]) -> Id {
        self.read(ty, (Decoration::BuiltIn, built_in as u32), more)
    }

    /// Gives the variable.
    fn write(&mut self, ty: Id, name: (Decoration, u32), value: Id) -> Id {
        let variable = self.named(StorageClass::Output, ty, name);
        self.asm.statement(Op::Store, &[variable, value]);
        variable
    }

    fn output(&mut self, ty: Id, location: u32, value: Id) -> Id {
        self.write(ty, (Decoration::Location, location), value)
    }

    fn built_in_output(&mut self, built_in: BuiltIn, ty: Id, value: Id) -> Id {
        self.write(ty, (Decoration::BuiltIn, built_in as u32), value)
    }

    fn array_output(&mut self, built_in: BuiltIn, element: Type, values: &[Id]) -> Id {
        let element = self.asm.ty(element);
        let ty = self.asm.array(element, values.len() as u32);
        let array = self.asm.typed(Op::CompositeConstruct, ty, values);
        self.built_in_output(built_in, ty, array)
    }

    fn relax(&mut self, id: Id) -> Id {
        if self.relaxed {
            self.asm.decorate(id, Decoration::RelaxedPrecision, &[]);
        }
        id
    }

    fn color_op(&mut self, op: Op, operands: &[Id]) -> Id {
        let id = self.asm.op(op, VEC4, operands);
        self.relax(id)
    }

    fn lane(&mut self, vector: Id, lane: u32) -> Id {
        self.asm.op(Op::CompositeExtract, Type::F32, &[vector, lane])
    }

    fn swizzle(&mut self, vector: Id, [x, y, z, w]: [u32; 4]) -> Id {
        self.asm.op(Op::VectorShuffle, VEC4, &[vector, vector, x, y, z, w])
    }

    fn bits_as_float(&mut self, word: Id, mask: u32) -> Id {
        let bits = self.asm.op_imm(Op::BitwiseAnd, Type::I32, word, mask.into());
        self.asm.op(Op::ConvertUToF, Type::F32, &[bits])
    }
}
