//! The compute shader behind copies and fills: each thread moves one element of a box.
//!
//! Source of the tiled order: Mesa's `docs/drivers/panfrost/tiling.rst`.

use embla_compiler::ir::{
    Access, Alu, Builder, Scalar, Shader, Space, Src, Stage, SystemValue, Type,
};

use super::push_constant;

/// The push constants, by word: two [`SIDE_WORDS`] long, then the box's width and height in
/// threads. A side is its address, its row and slice strides, [`LINE_STRIDE`], and the box's x and y; or a
/// fill's value.
pub(crate) const SOURCE: u32 = 0;
pub(crate) const DESTINATION: u32 = SIDE_WORDS;
pub(crate) const EXTENT: u32 = 2 * SIDE_WORDS;
/// The bytes between the rows within a square.
pub(super) const LINE_STRIDE: u32 = 3;
pub(crate) const SIDE_WORDS: u32 = 8;
pub(crate) const WORDS: usize = EXTENT as usize + 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct CopyKey {
    /// The size of each element: a power of two up to 16, or 3 for packed depth.
    pub(crate) bytes: u32,
    /// The order of the source, or `None` for a fill.
    pub(crate) source: Option<Order>,
    pub(crate) destination: Order,
    /// The box is a single row.
    pub(crate) row: bool,
}

/// How elements lie in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Order {
    /// The bytes from one to the next.
    pub(crate) pitch: u32,
    /// A tile has `1 << tile_shift` of them a side.
    pub(crate) tile_shift: u32,
}

impl CopyKey {
    fn workgroup(self) -> [u32; 3] {
        if self.row { [64, 1, 1] } else { [8, 8, 1] }
    }

    pub(crate) fn shader(self) -> Shader {
        for_each_in_box(self.workgroup(), |b, id| {
            let from = self.source.map(|order| address(b, SOURCE, order, id));
            let to = address(b, DESTINATION, self.destination, id);
            let pieces: &[_] = match self.bytes {
                1 => &[(0, Type::I8)],
                2 => &[(0, Type::I16)],
                3 => &[(0, Type::I16), (2, Type::I8)],
                bytes => &[(0, Scalar::I32.x(bytes as u8 / 4))],
            };
            for &(offset, ty) in pieces {
                let access = Access::new(Space::Global, ty.bytes() as u8);
                let value = match from {
                    Some(from) => {
                        let from = global(b, from, offset);
                        b.load(access, ty, &[from])
                    }
                    None => push_constant(b, SOURCE, ty),
                };
                let to = global(b, to, offset);
                b.store(access, &[to], value);
            }
        })
    }
}

/// A shader that runs `body` with the position of each thread that lies in the box.
pub(super) fn for_each_in_box(workgroup: [u32; 3], body: impl FnOnce(&mut Builder, Src)) -> Shader {
    let mut b = Builder::new(Stage::Compute);
    b.shader.modes.workgroup_size = Some(workgroup);
    let id = b.system(SystemValue::GlobalInvocationId);
    let extent = push_constant(&mut b, EXTENT, Scalar::I32.x(2));
    let inside = b.ult(id.pick([0, 1]), extent);
    let inside = b.alu(Alu::All, &[inside]);
    b.if_then(inside, |b| body(b, id));
    b.finish()
}

/// The kernel keeps every address below 4 GiB, so 32 bits do.
pub(super) fn address(b: &mut Builder, side: u32, order: Order, id: Src) -> Src {
    let surface = push_constant(b, side, Scalar::I32.x(3));
    let origin = push_constant(b, side + 4, Scalar::I32.x(2));
    let position = b.iadd(id.pick([0, 1]), origin);
    let shift = u64::from(order.tile_shift);
    let (element, row) = if shift == 0 {
        (position.lane(0), position.lane(1))
    } else {
        let tile = b.alu_imm(Alu::UShr, position, shift);
        let before = b.alu_imm(Alu::Shl, tile.lane(0), 2 * shift);
        let within = b.alu_imm(Alu::And, position, (1 << shift) - 1);
        let within = interleave(b, within, shift);
        (b.iadd(before, within), tile.lane(1))
    };
    let offsets = [
        b.alu_imm(Alu::Shl, element, order.pitch.ilog2().into()),
        b.imul(row, surface.lane(1)),
        b.imul(id.lane(2), surface.lane(2)),
    ];
    offsets.into_iter().fold(surface.lane(0), |address, offset| b.iadd(address, offset))
}

pub(super) fn global(b: &mut Builder, address: Src, offset: u64) -> Src {
    let address = b.convert(Alu::U2U, address, Scalar::I64);
    b.alu_imm(Alu::IAdd, address, offset)
}

/// The place of (x, y) in its tile: the bits of y alternate with those of x ^ y.
fn interleave(b: &mut Builder, position: Src, bits: u64) -> Src {
    let mut spread = position;
    for (shift, mask) in [(2, 0x33), (1, 0x55)].into_iter().filter(|&(shift, _)| shift < bits) {
        let moved = b.alu_imm(Alu::Shl, spread, shift);
        let both = b.or(spread, moved);
        spread = b.alu_imm(Alu::And, both, mask);
    }
    let y_twice = b.alu_imm(Alu::IMul, spread.lane(1), 3);
    b.xor(spread.lane(0), y_twice)
}
