//! The texture pipe's operations: sampling, fetches, derivatives and barriers.
//!
//! Source: `emit_texop_native` in Mesa's `midgard_compile.c`, `midgard_derivatives.c`,
//! `midgard_helper_invocations.c` and `emit_binary_bundle`.

use embla_hw::isa::{
    FloatOutMod, HelperMode, SamplerType, Tag, TexDim, TexOp, TexRegSelect, TexWord, tex_mode,
};

use super::builder::Value;
use super::registers::{InFlight, byte_mask};
use super::{Decoder, float};
use crate::fault::{Fault, Result, known, require};
use crate::planted::{self, Defect};
use crate::shader::kernel::kernel;
use crate::shader::ops::{Action, Exit, Register, Texture};
use crate::shader::{Dimension, Filtering, Level, Stage, ValueType, math};

/// How an operand of 16 bits becomes one of 32.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Float,
    Integer,
}

fn written_lanes(word: TexWord) -> impl Iterator<Item = usize> {
    (0..4).filter(move |lane| word.mask() >> lane & 1 != 0)
}

impl Decoder {
    pub(super) fn texture_bundle(&mut self, word: TexWord, tag: Tag) -> Result<Exit> {
        let op = word.op();
        known!(op != TexOp::Invalid, "texture opcode {}", word.into_bits() >> 8 & 0xf);
        let expected = match op {
            TexOp::Barrier => Tag::Barrier,
            _ if op == TexOp::Fetch || !self.is_stage(Stage::Fragment) => Tag::TextureAlone,
            _ => Tag::Texture,
        };
        require!(
            tag == expected,
            10,
            "{} has tag {} here, not {}",
            op.name(),
            expected as u8,
            tag as u8
        );
        if op == TexOp::Barrier {
            return self.barrier(word);
        }
        known!(!self.is_stage(Stage::Blend), "{} in a blend shader", op.name());
        known!(
            word.reserved_35() == 0 && word.reserved_60() == 0,
            "reserved bits of a texture operation"
        );
        known!(word.helpers() != HelperMode::Invalid, "helper mode 0");
        if matches!(op, TexOp::Sample | TexOp::Derivative) {
            require!(
                self.is_stage(Stage::Fragment),
                11,
                "{} needs the quads of a fragment shader",
                op.name()
            );
            self.behaviour.needs_helpers = true;
        }
        self.note_texture(word);

        let kind = if op == TexOp::Fetch { Kind::Integer } else { Kind::Float };
        let swaps = op == TexOp::Sample && planted::is(Defect::CoordinatesSwapped);
        let coords = if swaps { [1, 0, 2, 3] } else { [0, 1, 2, 3] }.map(|lane| {
            let select =
                TexRegSelect::new().with_full(word.coord_full()).with_upper(word.coord_upper());
            let component = word.coord_swizzle().get(lane) as u8;
            self.operand(select.with_select(word.coord_select()).with_component(component), kind)
        });
        let used = written_lanes(word).fold(0, |used, lane| used | 1 << word.swizzle().get(lane));
        let texel = match op {
            TexOp::Derivative => self.derivative(word, coords, used)?,
            _ => self.sample(word, coords, used)?,
        };
        self.deliver(word, texel)?;
        Ok(if word.helpers() == HelperMode::Kill { Exit::EndHelpers } else { Exit::Continue })
    }

    fn barrier(&mut self, word: TexWord) -> Result<Exit> {
        let plain = TexWord::new().with_op(TexOp::Barrier).with_helpers(HelperMode::Execute);
        known!(word == plain, "a barrier with other fields set");
        known!(self.is_stage(Stage::Compute), "a barrier outside a compute shader");
        self.usage.add("texture.op", "barrier");
        self.behaviour.has_barrier = true;
        Ok(Exit::Barrier)
    }

    fn note_texture(&mut self, word: TexWord) {
        let name = word.op().name();
        self.usage.add("texture.op", format_args!("{name} {:?} mode {}", word.dim(), word.mode()));
        self.usage.add("texture.helpers", format_args!("{name} {:?}", word.helpers()));
        let bits = if word.dest_full() { 32 } else { 16 };
        self.usage.add("texture.result", format_args!("{name} {:?} {bits}", word.sampler_type()));
        let operands = [
            (!word.coord_full(), "half coordinates"),
            (word.coord_upper(), "upper coordinates"),
            (word.lod_register(), "lod register"),
            (word.lod_select().is_some_and(|select| !select.full()), "half lod"),
            (!word.lod_register() && word.lod() != 0, "lod immediate"),
            (word.offset_register(), "offset register"),
            (word.offset_select().is_some_and(|select| !select.full()), "half offset"),
            (!word.offset_register() && word.offset() != 0, "offset immediate"),
            (word.texture_register(), "texture register"),
            (word.sampler_register(), "sampler register"),
            (word.outmod() != FloatOutMod::None, "clamp"),
            (word.out_of_order() != 0, "out of order"),
        ];
        for (_, operand) in operands.into_iter().filter(|(used, _)| *used) {
            self.usage.add("texture.operand", format_args!("{name} {operand}"));
        }
    }

    fn operand(&mut self, select: TexRegSelect, kind: Kind) -> Value {
        let register = match self.quirks.register_aliasing {
            true => Register::LoadStore(select.select()),
            false => Register::TextureOperand(select.select()),
        };
        let component = usize::from(select.component());
        if select.full() {
            return Value::Row(register.word(component));
        }
        let offset = 8 * usize::from(select.upper()) + 2 * component;
        let word = Value::Row(register.word(offset / 4));
        match kind {
            Kind::Float => float::from_half(&mut self.builder, word, offset % 4),
            Kind::Integer => self.builder.extract(word, offset % 4, 2, true),
        }
    }

    /// An operand that a 16-bit field either holds or names.
    fn field(
        &mut self,
        bits: u16,
        is_register: bool,
        kind: Kind,
        immediate: Value,
    ) -> Result<Value> {
        if !is_register {
            return Ok(immediate);
        }
        known!(bits >> 5 == 0, "reserved bits in a texture operand's register");
        Ok(self.operand(TexRegSelect::from_bits(bits as u8), kind))
    }

    fn offset(&mut self, word: TexWord) -> Result<Option<[Value; 3]>> {
        if let Some(select) = word.offset_select() {
            known!(select.reserved() == 0, "reserved bits in a texel offset's register");
            let register = TexRegSelect::from_bits(select.into_bits() as u8 & 7);
            let component = |axis| register.with_component(select.swizzle().get(axis) as u8);
            return Ok(Some([0, 1, 2].map(|axis| self.operand(component(axis), Kind::Integer))));
        }
        known!(
            word.op() == TexOp::Fetch || word.offset() & 0x888 == 0,
            "a negative immediate offset when filtering"
        );
        let axis =
            |n: u32| Value::Constant((i32::from(word.offset()) << (28 - 4 * n) >> 28) as u32);
        Ok((word.offset() != 0).then(|| [0, 1, 2].map(axis)))
    }

    fn sample(&mut self, word: TexWord, coords: [Value; 4], used: u8) -> Result<[Value; 4]> {
        let level = match word.op() {
            TexOp::Sample => Level::Implicit,
            TexOp::SampleLod => Level::Explicit,
            _ => Level::Fetch,
        };
        let filtering = match (word.mode(), level) {
            (tex_mode::NORMAL, _) => Filtering::Normal,
            (tex_mode::SHADOW, Level::Implicit | Level::Explicit) => Filtering::Compare,
            (tex_mode::GATHER_SHADOW, Level::Explicit) => Filtering::GatherCompare,
            (mode @ 8..12, Level::Explicit) => Filtering::Gather(mode - tex_mode::GATHER),
            (mode, _) => {
                return Err(Fault::unknown(format!("{} in mode {mode}", word.op().name())));
            }
        };
        let ty = match word.sampler_type() {
            SamplerType::Float => ValueType::Float,
            SamplerType::Unsigned => ValueType::Unsigned,
            SamplerType::Signed => ValueType::Signed,
            SamplerType::None => return Err(Fault::unknown("sampler type 0")),
        };
        let dimension = match word.dim() {
            TexDim::Cube => Dimension::Cube,
            TexDim::D1 => Dimension::D1,
            TexDim::D2 => Dimension::D2,
            TexDim::D3 => Dimension::D3,
        };
        let is_cube = dimension == Dimension::Cube;
        known!(
            !is_cube || level != Level::Fetch && word.coord_full(),
            "a fetch from a cube, or its coordinates in 16 bits"
        );
        let direction = is_cube.then(|| {
            let kernel =
                kernel!(|first: u32, second: u32, axis: u32| math::cube_axis(first, second, axis));
            [0, 1, 2].map(|axis| {
                self.builder.apply(kernel, &[coords[0], coords[1], Value::Constant(axis)])
            })
        });
        let (kind, immediate) = match level {
            Level::Fetch => (Kind::Integer, Value::Constant(word.lod() as u32)),
            _ => (Kind::Float, Value::from(f32::from(word.lod()) / 256.0)),
        };
        let lod = self.field(word.lod() as u16, word.lod_register(), kind, immediate)?;
        let mut handle = |bits: u16, is_register| {
            self.field(bits, is_register, Kind::Integer, Value::Constant(bits.into()))
        };
        let texture = handle(word.texture(), word.texture_register())?;
        let sampler = match word.sampler_register() && planted::is(Defect::SamplerIndexIgnored) {
            true => Value::ZERO,
            false => handle(word.sampler(), word.sampler_register())?,
        };
        let offset = self.offset(word)?;

        let builder = &mut self.builder;
        let texture = Texture {
            texture: builder.source(texture),
            sampler: builder.source(sampler),
            indirect: word.texture_register() || word.sampler_register(),
            dimension,
            level,
            filtering,
            ty,
            coords: builder.sources(coords),
            direction: direction.map(|direction| builder.sources(direction)),
            lod: builder.source(lod),
            offset: offset.map(|offset| builder.sources(offset)),
            skip_helpers: word.helpers() != HelperMode::Execute,
        };
        Ok(builder.request(Action::Texture(texture), used))
    }

    fn derivative(&mut self, word: TexWord, coords: [Value; 4], used: u8) -> Result<[Value; 4]> {
        let step = match word.mode() {
            tex_mode::DERIVATIVE_X => 1,
            tex_mode::DERIVATIVE_Y => 2,
            mode => return Err(Fault::unknown(format!("a derivative in mode {mode}"))),
        };
        known!(
            word.dim() == TexDim::D2 && word.sampler_type() == SamplerType::Float,
            "a derivative of anything but two floats"
        );
        let sources = self.builder.sources([coords[0], coords[1]]);
        let skip_helpers =
            word.helpers() != HelperMode::Execute || planted::is(Defect::HelpersSkipDerivatives);
        Ok(self.builder.request(Action::Derivative { sources, step, skip_helpers }, used & 0b11))
    }

    fn deliver(&mut self, word: TexWord, texel: [Value; 4]) -> Result<()> {
        let is_float = word.sampler_type() == SamplerType::Float;
        known!(is_float || word.outmod() == FloatOutMod::None, "a clamp on an integer texel");
        known!(
            !(word.dest_full() && word.dest_upper()),
            "a 32-bit texel in a register's upper half"
        );
        require!(
            word.out_of_order() == 0 || !self.quirks.no_out_of_order_texturing,
            10,
            "this GPU cannot texture out of order"
        );
        let register = match self.quirks.register_aliasing {
            true => self.work_register(word.dest_select())?,
            false => Register::TextureResult(word.dest_select()),
        };
        let size = if word.dest_full() { 4 } else { 2 };
        let mut bytes = 0;
        for lane in written_lanes(word) {
            let mut value =
                float::clamp(&mut self.builder, texel[word.swizzle().get(lane)], word.outmod());
            if is_float && size == 2 {
                value = float::to_half(&mut self.builder, value);
            }
            let offset = 8 * usize::from(word.dest_upper()) + lane * size;
            self.write(register, offset, size, value)?;
            bytes |= byte_mask(offset, size);
        }
        self.builder.end_stage();
        self.in_flight =
            Some(InFlight { register, byte_mask: bytes, bundles: word.out_of_order() });
        Ok(())
    }
}
