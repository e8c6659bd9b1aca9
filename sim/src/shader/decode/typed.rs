//! The load/store operations that a fixed-function unit serves: attributes, varyings, images,
//! special values and the tile.
//!
//! Source: `emit_intrinsic` and its helpers in Mesa's `midgard_compile.c`.

use embla_hw::isa::{LdStOp, LdStReg, VaryingModifier};

use super::builder::{Part, Value};
use super::float;
use super::load_store::Access;
use crate::fault::{Fault, Result, known, require};
use crate::shader::kernel::kernel;
use crate::shader::ops::{Action, Typed};
use crate::shader::{Interpolation, Slot, Stage, Table, TileTarget, ValueType};

/// Selectors of `ld_special`. The first two are how the T720 reads its tile.
const SPECIAL_COLOUR: u16 = 1;
const SPECIAL_RAW_COLOUR: u16 = 16;
const SPECIAL_COVERAGE: u16 = 96;
const SPECIAL_SAMPLE_ID: u16 = 97;

impl Access<'_> {
    fn is_half(&self) -> bool {
        self.op.bytes() == 2
    }

    /// The components that reach the destination, when fp16s come in pairs.
    fn used_components(&self) -> u8 {
        let words = self.used_words();
        if self.is_half() { (words & 1) * 0b11 + (words >> 1 & 1) * 0b1100 } else { words }
    }

    /// The words that a load of these components yields.
    fn packed(&mut self, components: [Value; 4]) -> [Value; 4] {
        if !self.is_half() {
            return components;
        }
        let builder = &mut self.decoder.builder;
        let [x, y] = [0, 2].map(|first| {
            let half = |n: usize| Part {
                offset: 2 * n,
                bytes: 2,
                value: float::to_half(builder, components[first + n]),
            };
            let halves = [0, 1].map(half);
            builder.merge(Value::POISON, &halves)
        });
        [x, y, Value::POISON, Value::POISON]
    }

    /// The four components of a store, whatever its mask.
    fn stored_components(&mut self) -> Result<[Value; 4]> {
        if !self.is_half() {
            return self.stored(0b1111);
        }
        let words = self.stored(0b11)?;
        Ok([0, 1, 2, 3]
            .map(|n| float::from_half(&mut self.decoder.builder, words[n / 2], n % 2 * 2)))
    }

    /// The descriptor, and what a register adds to its index.
    fn slot(&mut self, components: u8) -> Result<(Slot, Option<Value>)> {
        let word = self.word;
        let ty = match self.op as u8 & 3 {
            _ if word.infers_type() => ValueType::Auto,
            2 => ValueType::Unsigned,
            3 => ValueType::Signed,
            _ => ValueType::Float,
        };
        known!(!(word.infers_type() && self.is_half()), "an inferred type of 16 bits");
        let table = if word.uses_varying_table() { Table::Varyings } else { Table::Attributes };
        self.note(format_args!(
            "{table:?} {}",
            if word.infers_type() { "inferred" } else { "typed" }
        ));
        let slot = Slot { table, index: word.slot().into(), ty, components };
        if word.index_reg() == LdStReg::Zero {
            return Ok((slot, None));
        }
        self.note("indexed");
        let mut index = self.index(0)?;
        if word.index_shift() != 0 {
            self.note("shifted index");
            let shift = Value::Constant(word.index_shift().into());
            index = self
                .decoder
                .builder
                .apply(kernel!(|a: u32, b: u32| a.wrapping_shl(b)), &[index, shift]);
        }
        Ok((slot, Some(index)))
    }

    fn request(
        &mut self,
        access: Typed,
        (slot, index): (Slot, Option<Value>),
        results: u8,
    ) -> [Value; 4] {
        let builder = &mut self.decoder.builder;
        let index = index.map(|index| builder.source(index));
        builder.request(Action::Typed { access, slot, index }, results)
    }

    /// Attributes and varyings can name another vertex than the thread's. Mesa never does.
    fn own_vertex(&self, other_bits: u16) -> Result<()> {
        let word = self.word;
        known!(
            word.arg_reg() == LdStReg::Zero && !word.wide() && other_bits == 0,
            "an explicit vertex or sample position"
        );
        Ok(())
    }

    pub(super) fn load_attribute(&mut self) -> Result<[Value; 4]> {
        self.own_vertex(self.word.varying_params().into_bits())?;
        let used = self.used_components();
        let slot = self.slot(used)?;
        let components = self.request(Typed::LoadAttribute, slot, used);
        Ok(self.packed(components))
    }

    pub(super) fn store_varying(&mut self) -> Result<()> {
        self.own_vertex(self.word.varying_params().into_bits())?;
        let (value, slot) = (self.stored_components()?, self.slot(0b1111)?);
        let value = self.decoder.builder.sources(value);
        self.request(Typed::StoreVarying(value), slot, 0);
        Ok(())
    }

    pub(super) fn load_varying(&mut self) -> Result<[Value; 4]> {
        let params = self.word.varying_params();
        self.own_vertex(params.reserved().into())?;
        known!(self.decoder.is_stage(Stage::Fragment), "a varying load outside a fragment shader");
        let how = Interpolation {
            flat: params.flat(),
            perspective: params.perspective(),
            centroid: params.centroid(),
            per_sample: params.per_sample(),
        };
        let flags = [
            (how.flat, " flat"),
            (how.perspective, " perspective"),
            (how.centroid, " centroid"),
            (how.per_sample, " sample"),
        ];
        let [a, b, c, d] = flags.map(|(set, name)| if set { name } else { "" });
        self.decoder
            .usage
            .add("load_store.interpolation", format_args!("{}{a}{b}{c}{d}", self.op.name()));
        let modifier = params.modifier();
        self.note(format_args!("modifier {modifier:?}"));
        let used = match modifier {
            VaryingModifier::None => self.used_components(),
            VaryingModifier::Cube if !self.is_half() => 0b111,
            VaryingModifier::Cube | VaryingModifier::Invalid => {
                return Err(Fault::unknown("this varying modifier"));
            }
            divisor => self.used_components() | 1 << divisor as u8,
        };
        let slot = self.slot(used)?;
        let loaded = self.request(Typed::LoadVarying(how), slot, used);
        let components = match modifier {
            VaryingModifier::None => loaded,
            VaryingModifier::Cube => self.cube_words(loaded),
            divisor => self.project(loaded, divisor as usize),
        };
        Ok(self.packed(components))
    }

    fn image_coordinates(&mut self) -> Result<[Value; 3]> {
        known!(self.word.varying_params().into_bits() == 0, "an offset in an image access");
        self.note(if self.word.wide() { "three coordinates" } else { "two coordinates" });
        let xy = self.argument(0)?;
        let z = if self.word.wide() { self.argument(1)? } else { Value::ZERO };
        Ok([(xy, 0), (xy, 2), (z, 0)]
            .map(|(word, offset)| self.decoder.builder.extract(word, offset, 2, false)))
    }

    /// A texel, or its address.
    pub(super) fn load_image(&mut self) -> Result<[Value; 4]> {
        let is_address = self.op == LdStOp::LeaImage;
        let used = if is_address { 0b11 } else { self.used_components() };
        let (at, slot) = (self.image_coordinates()?, self.slot(used)?);
        let at = self.decoder.builder.sources(at);
        let access = if is_address { Typed::ImageAddress(at) } else { Typed::LoadImage(at) };
        let components = self.request(access, slot, used);
        Ok(self.packed(components))
    }

    pub(super) fn store_image(&mut self) -> Result<()> {
        let (at, value, slot) =
            (self.image_coordinates()?, self.stored_components()?, self.slot(0b1111)?);
        self.decoder.behaviour.writes_memory = true;
        let builder = &mut self.decoder.builder;
        let access = Typed::StoreImage(builder.sources(at), builder.sources(value));
        self.request(access, slot, 0);
        Ok(())
    }

    pub(super) fn load_special(&mut self) -> Result<[Value; 4]> {
        let selector = self.word.slot();
        let is_plain =
            self.word.index_reg() == LdStReg::Zero && self.word.varying_params().into_bits() == 0;
        known!(is_plain && self.decoder.has_tile(), "this form of special load");
        self.note(format_args!("selector {selector}"));
        let is_old = self.decoder.quirks.old_tile_loads;
        let action = match (self.op, selector) {
            (LdStOp::LdSpecialU32, SPECIAL_COVERAGE) => Action::Coverage,
            (LdStOp::LdSpecialU32, SPECIAL_SAMPLE_ID) => Action::SampleId,
            (LdStOp::LdSpecialU32, SPECIAL_RAW_COLOUR) if is_old => {
                return Ok(self.read_tile(TileTarget::Colour(0), Some(self.immediate_sample())));
            }
            (LdStOp::LdSpecialF32 | LdStOp::LdSpecialF16, SPECIAL_COLOUR) if is_old => {
                return Ok(self.read_tile(TileTarget::Colour(0), None));
            }
            _ => return Err(Fault::unknown(format!("special value {selector}"))),
        };
        Ok(self.decoder.builder.request(action, 1))
    }

    /// A tile load keeps a number in the argument's register and component fields.
    fn immediate_sample(&self) -> Value {
        Value::Constant((self.word.arg_reg() as u32) << 2 | u32::from(self.word.arg_component()))
    }

    pub(super) fn load_tile(&mut self) -> Result<[Value; 4]> {
        known!(self.decoder.has_tile(), "a tile load in a shader without a tile");
        require!(!self.decoder.quirks.old_tile_loads, 9, "this GPU reads its tile with ld_special");
        let target = match (self.word.index_reg() as u8) << 2 | self.word.index_component() {
            target @ 0..8 => TileTarget::Colour(target),
            0x1e => TileTarget::Stencil,
            0x1f => TileTarget::Depth,
            other => return Err(Fault::unknown(format!("tile target {other:#x}"))),
        };
        let sample = match (self.op, self.word.offset()) {
            (LdStOp::LdTileRaw, 0) => Some(self.immediate_sample()),
            (LdStOp::LdTileRaw, 1) => Some(self.argument(0)?),
            (_, 0) if self.immediate_sample() == Value::ZERO => None,
            _ => return Err(Fault::unknown("this form of tile load")),
        };
        match target {
            TileTarget::Colour(_) => self.note("Colour"),
            other => self.note(format_args!("{other:?}")),
        }
        match sample {
            Some(Value::Row(_)) => self.note("sample register"),
            Some(Value::Constant(1..)) => self.note("sample immediate"),
            _ => {}
        }
        Ok(self.read_tile(target, sample))
    }

    fn read_tile(&mut self, target: TileTarget, sample: Option<Value>) -> [Value; 4] {
        self.decoder.behaviour.reads_tile = true;
        let used = self.used_components();
        let builder = &mut self.decoder.builder;
        let sample = sample.map(|sample| builder.source(sample));
        let components = builder.request(Action::LoadTile { target, sample }, used);
        self.packed(components)
    }
}
