//! What a shader does to a colour target where the hardware's blender cannot.

use super::blend::{Colors, blend, logic_op};
use super::pack::{
    channel_mask, from_integers, has_halves, join, pack, pack_halves, repeat, to_integers, unpack,
    unpack_halves,
};
use crate::abi::{ColorFormat, ColorTarget, Numeric, Operation};
use crate::ir::lowered::Lowered;
use crate::ir::{Alu, Builder, Scalar, Src};

/// The bits of a sample, four of which fill the two colours of a writeout.
const MOST_BITS_BY_PIXEL: u32 = 64;

/// What the shader itself must do to a target's old colour, if anything.
fn operation(target: &ColorTarget) -> Operation {
    match (target.operation, target.format.numeric) {
        (Operation::FixedFunction, _) if !target.raw => Operation::FixedFunction,
        (Operation::FixedFunction, _) => Operation::Replace,
        (Operation::Logic(_), Numeric::Float | Numeric::Srgb) => Operation::Replace,
        (Operation::Blend(_), Numeric::Uint | Numeric::Sint) => Operation::Replace,
        (operation, _) => operation,
    }
}

/// The channels that the target has and that must keep their old values.
fn kept_channels(target: &ColorTarget) -> u8 {
    let present = target.format.channels.iter().enumerate().filter(|(_, channel)| channel.bits > 0);
    present.fold(0, |mask, (index, _)| mask | 1 << index) & !target.write_mask
}

pub(super) fn reads_tile(target: &ColorTarget) -> bool {
    match operation(target) {
        Operation::FixedFunction => false,
        Operation::Replace => kept_channels(target) != 0,
        Operation::Blend(_) | Operation::Logic(_) => true,
    }
}

/// Whether one thread can merge into four samples. It can name a sample only in a raw target.
pub(super) fn merges_by_pixel(target: &ColorTarget) -> bool {
    target.raw && target.format.tile_bits() <= MOST_BITS_BY_PIXEL
}

/// The words of one sample of a raw target.
pub(super) fn load_raw(b: &mut Builder, slot: u8, format: &ColorFormat, sample: Src) -> Src {
    let words = Scalar::I32.x(format.tile_bits().div_ceil(32) as u8);
    b.emit(Lowered::TileLoad { target: slot, raw: true }, words, &[sample])
}

/// A fragment's colours on their way into one target.
pub(super) struct Merge<'a> {
    pub(super) slot: u8,
    pub(super) target: &'a ColorTarget,
    pub(super) src: Src,
    pub(super) src1: Src,
    pub(super) constant: Src,
}

impl Merge<'_> {
    /// The 128 bits to write out, from the old colour of one sample.
    pub(super) fn one_sample(&self, b: &mut Builder, sample: Src) -> Src {
        if self.target.raw {
            let words = self.raw(b, sample);
            return repeat(b, &self.target.format, words);
        }
        if !reads_tile(self.target) {
            return self.src;
        }
        let format = &self.target.format;
        let old = b.emit(Lowered::TileLoad { target: self.slot, raw: false }, self.src.ty, &[]);
        let new = match operation(self.target) {
            Operation::Logic(_) => {
                let dst = to_integers(b, format, old);
                let integers = self.integers(b, self.src, dst);
                from_integers(b, format, integers)
            }
            _ => self.blended(b, old),
        };
        self.masked(b, new, old)
    }

    /// The one or two colours to write out, from the old colours of all four samples.
    pub(super) fn each_sample(&self, b: &mut Builder) -> (Src, Option<Src>) {
        let samples = [0, 1, 2, 3].map(|sample| {
            let sample = b.u32(sample);
            self.raw(b, sample)
        });
        join(b, &self.target.format, samples)
    }

    /// The new words of a sample. The load of the old ones is dead unless they count.
    fn raw(&self, b: &mut Builder, sample: Src) -> Src {
        let format = &self.target.format;
        let words = load_raw(b, self.slot, format, sample);
        if has_halves(format) {
            let old = unpack_halves(b, format, words);
            let color = self.blended(b, old);
            let new = b.convert(Alu::F2F, color, Scalar::F16);
            let merged = self.masked(b, new, old);
            return pack_halves(b, format, merged);
        }
        let old = unpack(b, format, words);
        let color = match operation(self.target) {
            Operation::Blend(_) => {
                let dst = from_integers(b, format, old);
                self.blended(b, dst)
            }
            _ => self.src,
        };
        let new = self.integers(b, color, old);
        let merged = self.masked(b, new, old);
        pack(b, format, merged)
    }

    fn blended(&self, b: &mut Builder, dst: Src) -> Src {
        let Self { target, src, src1, constant, .. } = *self;
        let Operation::Blend(equations) = operation(target) else { return src };
        blend(b, &target.format, equations, Colors { src, src1, dst, constant })
    }

    /// The integers of `color`, after any logic operation with those of the old colour.
    fn integers(&self, b: &mut Builder, color: Src, old: Src) -> Src {
        let integers = to_integers(b, &self.target.format, color);
        let Operation::Logic(op) = operation(self.target) else { return integers };
        let (bits, mask) = (logic_op(b, op, integers, old), channel_mask(b, &self.target.format));
        b.and(bits, mask)
    }

    fn masked(&self, b: &mut Builder, new: Src, old: Src) -> Src {
        let kept = kept_channels(self.target);
        b.vec(&[0, 1, 2, 3].map(|lane| if kept >> lane & 1 != 0 { old } else { new }.lane(lane)))
    }
}
