//! The fallback for a chip whose plain loads and stores are not coherent across cores, or end out of
//! order: whatever invocations may share goes through atomics, a word at a time.
//!
//! Shared memory is one core's, and texels of other formats than one word have no atomics.

use crate::ir::{
    Access, Alu, AtomicOp, Builder, Image, ImageOp, NumClass, Op, Rewrite, Scalar, Shader, Space,
    Src, Srcs, Type,
};

/// Needs helpers to be lowered, since they must still load. Loads then count as `writes_memory`.
pub(crate) fn share_by_atomics(shader: &mut Shader, writes_memory: &mut bool) -> bool {
    let changed = shader.rewrite_if_any(is_shared, |b, _, inst| match inst.op {
        op if !is_shared(&op) => Rewrite::Keep,
        Op::Load(access) => Rewrite::Replace(load(b, Place::new(access, &inst.srcs), inst.ty)),
        Op::Store(access) => {
            store(b, Place::new(access, &inst.srcs), inst.srcs[access.space.address_srcs()]);
            Rewrite::Remove
        }
        Op::Image(image) => access_texel(b, image, &inst.srcs),
        _ => Rewrite::Keep,
    });
    *writes_memory |= changed;
    changed
}

fn is_shared(op: &Op) -> bool {
    match op {
        Op::Load(access) | Op::Store(access) => {
            (access.volatile || access.non_private)
                && matches!(access.space, Space::Storage | Space::Global)
        }
        Op::Image(image) => {
            image.volatile
                && image.one_word
                && !image.sparse
                && matches!(image.op, ImageOp::Load | ImageOp::Store)
        }
        _ => false,
    }
}

fn access_texel(b: &mut Builder, image: Image, srcs: &[Src]) -> Rewrite {
    let (texel, value) = srcs.split_at(image.texel_srcs());
    let atomic = |b: &mut Builder, op, word| {
        let atomic = Op::Image(Image { op: ImageOp::Atomic(op), ..image });
        b.emit(atomic, Type::I32, &[texel, &[word]].concat())
    };
    if let [value] = value {
        let word = b.bitcast(value.lane(0), Scalar::I32);
        atomic(b, AtomicOp::Exchange, word);
        return Rewrite::Remove;
    }
    let is_float = image.shape.class == NumClass::Float;
    let (zero, one) = (b.u32(0), b.u32(if is_float { 1f32.to_bits() } else { 1 }));
    let red = atomic(b, AtomicOp::Or, zero);
    let words = b.vec(&[red, zero, zero, one]);
    Rewrite::Replace(b.bitcast(words, image.shape.class.scalar()))
}

struct Place {
    access: Access,
    handle: Option<Src>,
    /// An offset, or a whole address.
    start: Src,
}

impl Place {
    fn new(access: Access, srcs: &[Src]) -> Self {
        let handle = (access.space == Space::Storage).then(|| srcs[0]);
        Self { access, handle, start: srcs[access.space.address_srcs() - 1] }
    }

    /// The widest pieces of a `scalar` that cannot straddle two words.
    fn piece(&self, scalar: Scalar) -> Scalar {
        Scalar::int(8 * scalar.bytes().min(self.access.align.min(4).into()))
    }

    /// The address of the word that holds the `nth` piece, and how many bits lie below it there.
    fn word(&self, b: &mut Builder, piece: Scalar, nth: u32) -> (Srcs, Src) {
        let byte = b.alu_imm(Alu::IAdd, self.start, (nth * piece.bytes()).into());
        let within = u64::from(4 - piece.bytes());
        let (word, skipped) =
            (b.alu_imm(Alu::And, byte, !within), b.alu_imm(Alu::And, byte, within));
        let skipped = b.convert(Alu::U2U, skipped, Scalar::I32);
        (self.handle.into_iter().chain([word]).collect(), b.alu_imm(Alu::Shl, skipped, 3))
    }

    fn atomic(&self, b: &mut Builder, op: AtomicOp, address: &[Src], value: Src) -> Src {
        let access = Access { align: 4, volatile: true, ..self.access };
        b.emit(Op::Atomic(op, access), Type::I32, &[address, &[value]].concat())
    }
}

fn load(b: &mut Builder, place: Place, ty: Type) -> Src {
    let (piece, whole) = (place.piece(ty.scalar), ty.as_int().with_lanes(1));
    let count = ty.scalar.bits() / piece.bits();
    let lane = |lane: u32| {
        (0..count).fold(b.splat(whole, 0), |lower, nth| {
            let ((address, shift), zero) = (place.word(b, piece, lane * count + nth), b.u32(0));
            let word = place.atomic(b, AtomicOp::Or, &address, zero);
            let bits = b.ushr(word, shift);
            let bits = b.alu_imm(Alu::And, bits, piece.mask());
            let bits = b.convert(Alu::U2U, bits, whole.scalar);
            let placed = b.alu_imm(Alu::Shl, bits, (nth * piece.bits()).into());
            b.or(lower, placed)
        })
    };
    let lanes: Srcs = (0..ty.lanes.into()).map(lane).collect();
    let lanes = b.vec(&lanes);
    b.bitcast(lanes, ty.scalar)
}

fn store(b: &mut Builder, place: Place, value: Src) {
    let (piece, value) = (place.piece(value.scalar()), b.bitcast(value, value.ty.as_int().scalar));
    let count = value.scalar().bits() / piece.bits();
    for nth in 0..count * u32::from(value.lanes()) {
        let (address, shift) = place.word(b, piece, nth);
        let lane = value.lane((nth / count) as u8);
        let bits = b.alu_imm(Alu::UShr, lane, (nth % count * piece.bits()).into());
        let bits = b.convert(Alu::U2U, bits, Scalar::I32);
        if piece == Scalar::I32 {
            place.atomic(b, AtomicOp::Exchange, &address, bits);
            continue;
        }
        // Nobody may read a piece while it is written, but others may write its neighbours.
        let mask = b.u32(piece.mask() as u32);
        let (own, bits) = (b.shl(mask, shift), b.and(bits, mask));
        let (others, placed) = (b.not(own), b.shl(bits, shift));
        place.atomic(b, AtomicOp::And, &address, others);
        place.atomic(b, AtomicOp::Or, &address, placed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::passes::emit::contains;
    use crate::passes::testing::{awkward_inputs, check_unchanged, transform};

    #[test]
    fn shared_values_of_any_size_and_alignment_move_by_atomics() {
        let cases = [("i8x3", 1), ("f16x3", 2), ("i32", 1), ("f32x4", 4), ("i64", 2), ("i64x2", 8)];
        for (ty, align) in cases {
            let body = format!(
                "%at: i32x2 = const {align}, {}
                %value: {ty} = load.storage[align={align}, non_private] %buffer, %at.x
                store.storage[align={align}, volatile] %buffer, %at.y, %value
                %out: i32 = iadd %in.x, %1",
                32 + align
            );
            let pass = |shader: &mut Shader| share_by_atomics(shader, &mut false);
            assert!(!contains(&transform(pass, &body, &awkward_inputs()), is_shared));
        }
    }

    #[test]
    fn private_accesses_stay() {
        let pass = |shader: &mut Shader| share_by_atomics(shader, &mut false);
        check_unchanged(pass, "%out: i32 = load.storage %buffer, %4");
    }
}
