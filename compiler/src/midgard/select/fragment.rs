//! A fragment's inputs and outputs: varyings, the tile and the writeout.

use embla_hw::isa::{LdStOp, LdStReg, LdStWord, VaryingParams};

use super::Selector;
use super::memory::{bare, load_store, scalar, typed};
use super::values::Held;
use crate::ir::lowered::Lowered;
use crate::ir::{self, NumClass, Op, Sampling, Scalar, Src, Type};
use crate::midgard::mir::{Inst, Kind, Order, Role, Source, Space, Writeout};
use crate::midgard::view::{Width, first_lanes};

/// The selectors with which a T720 reads its tile.
const OLD_TILE_CONVERTED: u8 = 1;
const OLD_TILE_RAW: u8 = 16;
/// The value of r1.z in a writeout that has no colour.
const NO_COLOUR: u32 = 0xff;

pub(super) fn varying_word(
    slot: u8,
    class: NumClass,
    flat: bool,
    sampling: Sampling,
    ty: Type,
) -> LdStWord {
    let op = match ty.scalar {
        Scalar::F16 => LdStOp::LdVaryF16,
        _ => typed(class, [LdStOp::LdVaryF32, LdStOp::LdVaryU32, LdStOp::LdVaryI32]),
    };
    let params = VaryingParams::new()
        .with_flat(flat)
        .with_perspective(true)
        .with_centroid(!flat && sampling == Sampling::Centroid)
        .with_per_sample(true);
    bare(op).with_slot(slot).with_table(true, false).with_varying_params(params)
}

impl Selector<'_> {
    pub(super) fn varying(&mut self, word: LdStWord, first: u8, inst: &ir::Inst) -> Held {
        let per_word = if inst.ty.scalar == Scalar::F16 { 2 } else { 1 };
        let words = first / per_word..(first + inst.ty.lanes).div_ceil(per_word);
        let pipe = load_store(word, words.collect(), Order::Constant);
        self.receive(self.indexed(pipe, inst.srcs.first()), inst.ty, first % per_word)
    }

    pub(super) fn tile_load(&mut self, target: u8, raw: bool, inst: &ir::Inst) -> Held {
        let (op, old_op, selector) = match inst.ty.scalar {
            _ if raw => (LdStOp::LdTileRaw, LdStOp::LdSpecialU32, OLD_TILE_RAW),
            Scalar::F16 => (LdStOp::LdTileF16, LdStOp::LdSpecialF16, OLD_TILE_CONVERTED),
            _ => (LdStOp::LdTileF32, LdStOp::LdSpecialF32, OLD_TILE_CONVERTED),
        };
        // The target is a five-bit number in the register fields.
        let word = LdStWord::of(op)
            .with_index_reg(LdStReg::from_bits(target >> 2))
            .with_index_component(target & 3);
        let (word, sample) = match inst.srcs.first().map(|&sample| self.parts(sample)[0]) {
            _ if self.quirks.old_tile_loads => {
                (LdStWord::of(old_op).with_index_reg(LdStReg::Zero).with_slot(selector), None)
            }
            None => (word, None),
            // Mesa gives a constant sample as an immediate only in blend shaders.
            Some(sample) => (word.with_offset(1), Some(scalar(Role::Arg, sample))),
        };
        let words = first_lanes(inst.ty.bytes().div_ceil(4) as usize);
        let order = Order::Access { space: Space::Tile, writes: false, bytes: None };
        let mut pipe = load_store(word, words, order);
        pipe.operands.extend(sample);
        self.receive(pipe, inst.ty, 0)
    }

    pub(super) fn writeout(
        &mut self,
        target: Option<u8>,
        extras: [bool; 3],
        inst: &ir::Inst,
    ) -> Held {
        let mut srcs = inst.srcs.iter().copied();
        let padded = |src: Src| src.pick((0..4).map(|lane| lane.min(src.lanes() - 1)));
        let colour = target.and_then(|_| srcs.next()).map(|src| self.source(padded(src)));
        let [second, depth, stencil] = extras.map(|present| {
            let src = if present { srcs.next() } else { None };
            src.map(|src| self.in_register(self.source(src), Width::B32))
        });
        let target = match target {
            Some(0) => None,
            Some(target) => Some(u32::from(target) << 8),
            None => Some(NO_COLOUR),
        };
        let colour = colour.unwrap_or(Source::splat(0, 4));
        let rest = &self.shader.insts[self.held.len() + 1..];
        let is_last =
            !rest.iter().any(|inst| matches!(inst.op, Op::Lowered(Lowered::Writeout { .. })));
        let writeout = Writeout { colour, second, depth, stencil, target, is_last };
        self.push(Inst { dest: None, kind: Kind::Writeout(writeout) });
        self.start_block();
        Held::default()
    }
}
