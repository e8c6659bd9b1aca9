//! Vertex and fragment shaders, textures and storage images.
//!
//! The interpreter knows none of these. So each program is written twice, and its reference is a
//! compute shader that finds the same values in buffers. Both must draw the same random numbers.

use embla_compiler::ir::{Scalar, Stage, Type};
use spirv::{BuiltIn, Decoration, Dim, ImageFormat, ImageOperands, Op, StorageClass};

use super::value::Value;
use super::{CHECKSUM, Generator, IMAGE, INPUT, OWN_TEXELS, TARGET_SIZE, TEXTURE_SIDE};
use crate::assembler::Id;

const WORDS: Type = Scalar::I32.x(4);
const PAIR: Type = Scalar::I32.x(2);

#[derive(Clone, Copy, PartialEq)]
enum Lookup {
    Fetch,
    Explicit,
    Implicit,
    Gather(u32),
}

impl Generator {
    pub(super) fn is_drawn(&self) -> bool {
        self.features.stage != Stage::Compute && !self.is_reference
    }

    fn interface(&mut self, class: StorageClass, ty: Type, with: (Decoration, u32)) -> Id {
        let pointee = self.asm.ty(ty);
        let variable = self.asm.variable(class, pointee, false);
        self.asm.decorate(variable, with.0, &[with.1]);
        variable
    }

    /// The pixel of the invocation's point. Each row stands for a workgroup.
    fn pixel(&mut self) -> [Id; 2] {
        if self.features.stage == Stage::Vertex {
            return [BuiltIn::VertexIndex, BuiltIn::InstanceIndex]
                .map(|builtin| self.load_builtin(builtin, Type::I32));
        }
        let place = self.load_builtin(BuiltIn::FragCoord, Scalar::F32.x(4));
        [0, 1].map(|axis| {
            let lane = self.asm.op(Op::CompositeExtract, Scalar::F32.x(1), &[place, axis]);
            self.asm.op(Op::ConvertFToU, Type::I32, &[lane])
        })
    }

    /// What stands for a compute shader's built-in.
    pub(super) fn drawn_builtin(&mut self, builtin: BuiltIn, ty: Type) -> Id {
        let ([column, row], zero) = (self.pixel(), self.asm.u32(0));
        let x = match builtin {
            BuiltIn::LocalInvocationIndex => return column,
            BuiltIn::WorkgroupId => row,
            BuiltIn::GlobalInvocationId => self.invocation(),
            _ => column,
        };
        self.asm.op(Op::CompositeConstruct, ty, &[x, zero, zero])
    }

    /// The attribute or varying, and a texel for which helper invocations must run.
    pub(super) fn stage_inputs(&mut self) -> Vec<Value> {
        let pointer = if self.is_drawn() {
            let input = self.interface(StorageClass::Input, WORDS, (Decoration::Location, 0));
            if self.features.stage == Stage::Fragment {
                self.asm.decorate(input, Decoration::Flat, &[]);
            }
            input
        } else {
            let column = self.local_index();
            self.element(INPUT, WORDS, column)
        };
        let mut inputs = vec![Value::new(self.asm.op(Op::Load, WORDS, &[pointer]), WORDS)];
        if self.features.stage == Stage::Fragment && self.features.images && self.rng.bool() {
            self.pool = inputs.clone();
            inputs.push(self.texel(Lookup::Implicit, Scalar::I32));
        }
        inputs
    }

    pub(super) fn write_outputs(&mut self) {
        let output = self.interface(StorageClass::Output, CHECKSUM, (Decoration::Location, 0));
        let checksum = self.asm.op(Op::Load, CHECKSUM, &[self.checksum]);
        self.asm.statement(Op::Store, &[output, checksum]);
        if self.features.stage != Stage::Vertex {
            return;
        }
        let float = Scalar::F32.x(1);
        let [zero, one] = [0.0, 1.0].map(|value| self.splat_float(float, value));
        let [x, y] = self.pixel().map(|place| {
            let place = self.centre(place, float, 0.5 - f64::from(TARGET_SIZE / 2));
            self.scaled(place, float, 1 - TARGET_SIZE.ilog2() as i32)
        });
        let position = self.asm.op(Op::CompositeConstruct, float.with_lanes(4), &[x, y, zero, one]);
        for (builtin, lanes, value) in
            [(BuiltIn::Position, 4, position), (BuiltIn::PointSize, 1, one)]
        {
            let with = (Decoration::BuiltIn, builtin as u32);
            let output = self.interface(StorageClass::Output, float.with_lanes(lanes), with);
            self.asm.statement(Op::Store, &[output, value]);
        }
    }

    fn centre(&mut self, whole: Id, ty: Type, addend: f64) -> Id {
        let float = self.asm.op(Op::ConvertUToF, ty, &[whole]);
        self.asm.op_imm(Op::FAdd, ty, float, Scalar::F32.float_bits(addend))
    }

    /// Loads the image at `binding`, with its sampler unless it is the storage image. Also gives
    /// the type of the image alone.
    fn load_image(&mut self, binding: u32, scalar: Scalar) -> (Id, Id) {
        let asm = &mut self.asm;
        let (sampled, format) =
            if binding == IMAGE { (2, ImageFormat::Rgba32ui) } else { (1, ImageFormat::Unknown) };
        let lane = asm.ty(scalar.x(1));
        let image =
            asm.type_op(Op::TypeImage, &[lane, Dim::Dim2D as u32, 0, 0, 0, sampled, format as u32]);
        let ty = if binding == IMAGE { image } else { asm.type_op(Op::TypeSampledImage, &[image]) };
        let variable = *self.views.entry((binding, Type::VOID)).or_insert_with(|| {
            let variable = asm.variable(StorageClass::UniformConstant, ty, false);
            asm.decorate(variable, Decoration::DescriptorSet, &[0]);
            asm.decorate(variable, Decoration::Binding, &[binding]);
            variable
        });
        (asm.typed(Op::Load, ty, &[variable]), image)
    }

    pub(super) fn image_access(&mut self) {
        let has_floats = self.features.scalars.contains(&Scalar::F32);
        let scalar = if has_floats && self.rng.bool() { Scalar::F32 } else { Scalar::I32 };
        let gather = Lookup::Gather(self.rng.u32(..4));
        let value = match self.choose(&[
            Some(Lookup::Fetch),
            Some(Lookup::Explicit),
            Some(gather),
            None,
            None,
        ]) {
            Some(lookup) => Some(self.texel(lookup, scalar)),
            None => self.own_texel(),
        };
        self.pool.extend(value);
    }

    /// Reads or writes this invocation's row of the storage image.
    fn own_texel(&mut self) -> Option<Value> {
        let stored = (self.can_store() && self.rng.bool()).then(|| self.pick(WORDS).id);
        let (x, y) = (self.index(OWN_TEXELS), self.invocation());
        let (read, write, mut operands) = if self.is_reference {
            let first = self.asm.op_imm(Op::IMul, Type::I32, y, OWN_TEXELS.into());
            let index = self.asm.op(Op::IAdd, Type::I32, &[first, x]);
            (Op::Load, Op::Store, vec![self.element(IMAGE, WORDS, index)])
        } else {
            let place = self.asm.op(Op::CompositeConstruct, PAIR, &[x, y]);
            (Op::ImageRead, Op::ImageWrite, vec![self.load_image(IMAGE, Scalar::I32).0, place])
        };
        let Some(stored) = stored else {
            return Some(Value::new(self.asm.op(read, WORDS, &operands), WORDS));
        };
        operands.push(stored);
        self.asm.statement(write, &operands);
        None
    }

    fn texel(&mut self, lookup: Lookup, scalar: Scalar) -> Value {
        let wraps = lookup != Lookup::Fetch;
        let place = [(); 2].map(|()| self.index(TEXTURE_SIDE << u8::from(wraps)));
        let offset = (wraps && self.one_in(3)).then(|| [(); 2].map(|()| self.rng.i32(-8..8)));
        let ty = scalar.x(4);
        let id = match (self.is_reference, lookup) {
            (false, _) => self.look_up(lookup, ty, place, offset),
            (true, Lookup::Gather(lane)) => {
                let [x, y] = offset.unwrap_or_default();
                let lanes = [[0, 1], [1, 1], [1, 0], [0, 0]].map(|[right, down]| {
                    let texel = self.texel_of_input(ty, place, [x + right, y + down]);
                    self.asm.op(Op::CompositeExtract, ty.with_lanes(1), &[texel, lane])
                });
                self.asm.op(Op::CompositeConstruct, ty, &lanes)
            }
            (true, _) => self.texel_of_input(ty, place, offset.unwrap_or_default()),
        };
        if scalar == Scalar::F32 && self.rng.bool() {
            self.asm.decorate(id, Decoration::RelaxedPrecision, &[]);
        }
        Value::small(id, ty)
    }

    fn look_up(
        &mut self,
        lookup: Lookup,
        ty: Type,
        place: [Id; 2],
        offset: Option<[i32; 2]>,
    ) -> Id {
        let binding = IMAGE + 1 + u32::from(ty.scalar.is_float());
        let (texture, image) = self.load_image(binding, ty.scalar);
        let (place, floats) = (self.asm.op(Op::CompositeConstruct, PAIR, &place), Scalar::F32.x(2));
        if lookup == Lookup::Fetch {
            let (image, level) = (self.asm.typed(Op::Image, image, &[texture]), self.asm.u32(0));
            return self.asm.op(
                Op::ImageFetch,
                ty,
                &[image, place, ImageOperands::LOD.bits(), level],
            );
        }
        let place =
            self.centre(place, floats, if matches!(lookup, Lookup::Gather(_)) { 1.0 } else { 0.5 });
        let mut operands =
            vec![texture, self.scaled(place, floats, -(TEXTURE_SIDE.ilog2() as i32))];
        let (mut mask, mut rest) = (ImageOperands::empty(), Vec::new());
        let op = match lookup {
            Lookup::Gather(lane) => {
                operands.push(self.asm.u32(lane));
                Op::ImageGather
            }
            Lookup::Implicit => Op::ImageSampleImplicitLod,
            _ => {
                mask |= ImageOperands::LOD;
                rest.push(self.splat_float(floats.with_lanes(1), 0.0));
                Op::ImageSampleExplicitLod
            }
        };
        if let Some(offset) = offset {
            mask |= ImageOperands::CONST_OFFSET;
            rest.push(self.asm.signed_constant(&offset));
        }
        operands.extend((!mask.is_empty()).then_some(mask.bits()).into_iter().chain(rest));
        self.asm.op(op, ty, &operands)
    }

    /// The textures repeat, and hold the input's words, or half of their low four bits as floats.
    fn texel_of_input(&mut self, ty: Type, place: [Id; 2], offset: [i32; 2]) -> Id {
        let [x, y] = [0, 1].map(|axis| {
            let moved = self.asm.op_imm(Op::IAdd, Type::I32, place[axis], offset[axis] as u64);
            self.asm.op_imm(Op::BitwiseAnd, Type::I32, moved, (TEXTURE_SIDE - 1).into())
        });
        let first = self.asm.op_imm(Op::IMul, Type::I32, y, TEXTURE_SIDE.into());
        let index = self.asm.op(Op::IAdd, Type::I32, &[first, x]);
        let pointer = self.element(INPUT, WORDS, index);
        let words = self.asm.op(Op::Load, WORDS, &[pointer]);
        if ty == WORDS {
            return words;
        }
        let low = self.asm.op_imm(Op::BitwiseAnd, WORDS, words, 15);
        let floats = self.asm.op(Op::ConvertUToF, ty, &[low]);
        self.scaled(floats, ty, -1)
    }
}
