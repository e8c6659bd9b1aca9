//! Reads bytes where they lie, in place of the shifts and masks that take a word apart.
//!
//! A 16-bit operation can widen the bytes of a source for free. That serves conversions to floats,
//! and products of bytes, which fit 16 bits. The back end then joins two words' worth in one
//! instruction.

use smallvec::SmallVec;

use crate::ir::lowered::Lowered;
use crate::ir::{Alu, Builder, Inst, Op, Rewrite, Scalar, Shader, Src};

/// How many instructions a byte is followed through.
const MAX_DEPTH: u32 = 12;

/// Needs 8-bit integers to be lowered, and scalars to be vectorised.
pub(crate) fn read_bytes_in_place(shader: &mut Shader) -> bool {
    shader.insts.iter().any(|inst| Reader::of(shader, inst).is_some())
        && shader.rewrite(|b, _, inst| match Reader::of(&b.shader, inst) {
            Some(reader) => Rewrite::Replace(reader.emit(b, inst.ty.scalar)),
            None => Rewrite::Keep,
        })
}

/// An instruction that 16-bit lanes would serve as well.
enum Reader {
    Shorts(Bytes),
    Floats(Bytes),
    Products(Bytes, Factor),
}

enum Factor {
    Bytes(Bytes),
    /// From -128 to 127.
    Constant(Src),
}

impl Reader {
    fn of(shader: &Shader, inst: &Inst) -> Option<Self> {
        let op = inst.alu().filter(|_| inst.ty.lanes > 1)?;
        let bytes = |nth: usize| Bytes::of(shader, inst.srcs[nth], |_| Some(0));
        Some(match (op, inst.ty.scalar) {
            (Alu::S2F, _) => Self::Floats(bytes(0)?),
            (Alu::U2F, _) => Self::Floats(bytes(0).filter(|bytes| !bytes.signed)?),
            (Alu::S2S | Alu::U2U, Scalar::I16) => Self::Shorts(bytes(0)?),
            (Alu::FMul, Scalar::F32) => Self::Floats(scaled_down(shader, inst)?),
            (Alu::IMul, Scalar::I32) => {
                let is_small = |bits: u64| i8::try_from(bits as i32).is_ok();
                let factor = match shader.constant(inst.srcs[1]) {
                    Some(lanes) => {
                        lanes.into_iter().all(is_small).then_some(Factor::Constant(inst.srcs[1]))
                    }
                    None => bytes(1).map(Factor::Bytes),
                };
                Self::Products(bytes(0)?, factor?)
            }
            _ => return None,
        })
    }

    fn emit(self, b: &mut Builder, to: Scalar) -> Src {
        match self {
            Self::Shorts(bytes) => bytes.emit(b),
            Self::Floats(bytes) => {
                let shorts = bytes.emit(b);
                b.convert(Alu::S2F, shorts, to)
            }
            Self::Products(bytes, factor) => {
                let (factor, signed) = match factor {
                    Factor::Bytes(other) => (other.emit(b), other.signed || bytes.signed),
                    Factor::Constant(src) => (b.convert(Alu::S2S, src, Scalar::I16), true),
                };
                let shorts = bytes.emit(b);
                let products = b.imul(shorts, factor);
                b.convert(if signed { Alu::S2S } else { Alu::U2U }, products, to)
            }
        }
    }
}

/// The bytes that `product` gives, if they were converted where they lie and it scales them down.
fn scaled_down(shader: &Shader, product: &Inst) -> Option<Bytes> {
    let floats = Some(&shader[product.srcs[0].value]).filter(|it| it.alu() == Some(Alu::U2F))?;
    let scales = shader.constant(product.srcs[1])?;
    let place = |lane: u8| {
        let scale = Scalar::F32.float_value(scales[usize::from(lane)]);
        (0..4).find(|&place| scale == 256f64.powi(-i32::from(place)))
    };
    Bytes::of(shader, product.srcs[0].through(floats.srcs[0]), place).filter(|bytes| !bytes.signed)
}

/// A vector whose lanes are bytes of one word.
struct Bytes {
    /// A 32-bit lane, or one or two of 16 bits.
    word: SmallVec<[Src; 2]>,
    picks: SmallVec<[u8; 4]>,
    signed: bool,
}

impl Bytes {
    /// `src` as bytes, if each lane has its own at `place`, and nothing else but the extension.
    fn of(shader: &Shader, src: Src, place: impl Fn(u8) -> Option<u8>) -> Option<Self> {
        let size = size_of_lanes(src)?;
        let (mut found, mut signed) = (SmallVec::<[(Src, u8); 4]>::new(), None);
        for lane in 0..src.lanes() {
            let (place, byte) = (place(lane)?, |nth| trace(shader, src.lane(lane), nth, MAX_DEPTH));
            let Byte::Of(origin, nth) = byte(Some(place).filter(|&it| it < size)?) else {
                return None;
            };
            for other in (0..size).filter(|&other| other != place).map(byte) {
                let is_sign = other == Byte::SignOf(origin, nth);
                (is_sign || other == Byte::Zero).then_some(())?;
                (*signed.get_or_insert(is_sign) == is_sign).then_some(())?;
            }
            found.push((origin, nth));
        }
        let mut word: SmallVec<[Src; 2]> = found.iter().map(|found| found.0).collect();
        word.sort_by_key(|origin| (origin.value, origin.swizzle.get(0)));
        word.dedup();
        let start = |origin| if origin == word[0] { 0 } else { 2 };
        let picks = found.iter().map(|&(origin, nth)| start(origin) + nth).collect();
        let fits = word.iter().map(|origin| origin.ty.bytes()).sum::<u32>() <= 4;
        fits.then_some(Self { word, picks, signed: signed? })
    }

    fn emit(&self, b: &mut Builder) -> Src {
        let word = match self.word[..] {
            [word] if word.scalar() == Scalar::I32 => word,
            _ => {
                let halves = b.vec(&[self.word[0], self.word[self.word.len() - 1]]);
                b.bitcast(halves, Scalar::I32)
            }
        };
        let picks = std::array::from_fn(|lane| self.picks.get(lane).copied().unwrap_or(0));
        let ty = Scalar::I16.x(self.picks.len() as u8);
        b.emit(Lowered::Bytes { picks, signed: self.signed }, ty, &[word])
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Byte {
    Zero,
    /// This byte of a lane.
    Of(Src, u8),
    /// That byte's top bit, repeated.
    SignOf(Src, u8),
}

/// The bytes in a lane, for the integers that are followed.
fn size_of_lanes(src: Src) -> Option<u8> {
    matches!(src.scalar(), Scalar::I16 | Scalar::I32).then(|| src.scalar().bytes() as u8)
}

/// Where byte `nth` of `lane` first comes from.
fn trace(shader: &Shader, lane: Src, nth: u8, depth: u32) -> Byte {
    let earlier = depth.checked_sub(1).and_then(|depth| step_back(shader, lane, nth, depth));
    earlier.unwrap_or(Byte::Of(lane, nth))
}

fn step_back(shader: &Shader, lane: Src, nth: u8, depth: u32) -> Option<Byte> {
    let (inst, at) = (&shader[lane.value], lane.swizzle.get(0));
    let source = *inst.srcs.first()?;
    let size = size_of_lanes(source)?;
    let from = |lane, nth| trace(shader, lane, nth, depth);
    let extended = |nth: u8, signed: bool| match from(source.lane(at), nth.min(size - 1)) {
        byte if nth < size => byte,
        Byte::Of(origin, nth) | Byte::SignOf(origin, nth) if signed => Byte::SignOf(origin, nth),
        _ => Byte::Zero,
    };
    let constant = || shader.splat_constant(inst.srcs[1].lane(at));
    let count = || constant().filter(|&bits| bits % 8 == 0 && bits / 8 < size.into());
    Some(match inst.op {
        Op::Vec => {
            let mut lanes = inst.srcs.iter().flat_map(|src| (0..src.lanes()).map(|n| src.lane(n)));
            from(lanes.nth(at.into())?, nth)
        }
        Op::Alu(Alu::Bitcast) => {
            let position = at * size_of_lanes(lane)? + nth;
            from(source.lane(position / size), position % size)
        }
        Op::Alu(op @ (Alu::S2S | Alu::U2U)) => extended(nth, op == Alu::S2S),
        Op::Alu(op @ (Alu::SShr | Alu::UShr)) => {
            extended(nth + count()? as u8 / 8, op == Alu::SShr)
        }
        Op::Alu(Alu::Shl) => {
            nth.checked_sub(count()? as u8 / 8).map_or(Byte::Zero, |nth| extended(nth, false))
        }
        Op::Alu(Alu::And) => match (constant()? >> (8 * nth)) as u8 {
            0 => Byte::Zero,
            0xff => extended(nth, false),
            _ => return None,
        },
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::passes::emit::Emit;
    use crate::passes::lower::int8::lower_int8;
    use crate::passes::opt::simplify::simplify;
    use crate::passes::testing::{awkward_inputs, transform};

    /// How many vectors of bytes `body` reads in place. Shifts stand for them in the interpreter.
    fn read_in_place(body: &str) -> usize {
        let mut count = 0;
        let pass = |shader: &mut Shader| {
            lower_int8(shader);
            simplify(shader);
            read_bytes_in_place(shader);
            shader.rewrite(|b, _, inst| {
                let Op::Lowered(Lowered::Bytes { picks, signed }) = inst.op else {
                    return Rewrite::Keep;
                };
                count += 1;
                let counts = b.u32s(&picks.map(|pick| 24 - 8 * u32::from(pick)));
                let raised = b.shl(inst.srcs[0], counts.pick(0..inst.ty.lanes));
                let wide = b.alu_imm(if signed { Alu::SShr } else { Alu::UShr }, raised, 24);
                Rewrite::Replace(b.convert(Alu::U2U, wide, Scalar::I16))
            })
        };
        let bytes = "%x: i8x4 = bitcast %in.x\n%y: i8x4 = bitcast %in.w";
        transform(pass, &format!("{bytes}\n{body}"), &awkward_inputs());
        count
    }

    #[test]
    fn bytes_are_converted_in_any_order() {
        for result in ["f32x4 = s2f", "f32x4 = u2f", "f16x4 = s2f", "i16x4 = s2s", "i16x4 = u2u"] {
            assert_eq!(read_in_place(&format!("%out: {result} %x.wxxz")), 1, "{result}");
        }
    }

    #[test]
    fn products_keep_their_signs() {
        for (first, second) in [("s2s", "s2s"), ("s2s", "u2u"), ("u2u", "u2u")] {
            let factors = format!("%a: i32x4 = {first} %x\n%b: i32x4 = {second} %y");
            assert_eq!(read_in_place(&format!("{factors}\n%out: i32x4 = imul %a, %b")), 2);
        }
        for (factor, count) in [("-127", 1), ("255", 0)] {
            let factors = format!("%a: i32x4 = u2u %x\n%b: i32 = const {factor}");
            assert_eq!(read_in_place(&format!("{factors}\n%out: i32x4 = imul %a, %b.xxxx")), count);
        }
    }

    #[test]
    fn two_words_and_mixed_signs_stay() {
        assert_eq!(read_in_place("%v: i8x2 = vec %x.x, %y.x\n%out: f32x2 = s2f %v"), 0);
        let mixed = "%a: i32 = s2s %x.x\n%b: i32 = u2u %x.y\n%v: i32x2 = vec %a, %b";
        assert_eq!(read_in_place(&format!("{mixed}\n%out: f32x2 = s2f %v")), 0);
        assert_eq!(read_in_place("%a: i32x4 = s2s %x\n%out: f32x4 = u2f %a"), 0);
    }
}
