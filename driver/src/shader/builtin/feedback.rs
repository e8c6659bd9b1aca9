//! The compute shaders behind transform feedback, and behind counting what a geometry shader made.
//!
//! Only the GPU knows how far the buffers are filled. [`advance`] settles how many primitives of a
//! list fit and moves the offsets past them, and [`capture`] then copies those. After a geometry
//! shader, [`rank`] comes first. Their words are vectors with a lane for each stream or buffer.

use embla_compiler::abi::{FeedbackBuffer, FeedbackBuffers, Front, MAX_STREAMS};
use embla_compiler::ir::{
    Access, Alu, Builder, Scalar, Shader, Space, Src, Stage, SystemValue, Type,
};

use super::copy::global;
use super::push_constant;

/// The threads of a geometry shader whose counts one thread of [`rank`] adds up.
pub(crate) const RUN: u32 = 64;

const VECTOR: Type = Scalar::I32.x(MAX_STREAMS as u8);

/// The push constants of all three shaders. Addresses have 32 bits.
#[derive(Clone, Copy, Default, bytemuck::NoUninit)]
#[repr(C)]
pub(crate) struct Arguments {
    /// By buffer: its address, or zero if nothing goes there.
    pub(crate) buffers: [u32; MAX_STREAMS],
    /// By buffer: how far the last whole primitive may reach, the bytes of one, and its stream.
    pub(crate) sizes: [u32; MAX_STREAMS],
    pub(crate) steps: [u32; MAX_STREAMS],
    pub(crate) streams: [u32; MAX_STREAMS],
    /// The vertices of a primitive.
    pub(crate) corners: u32,
    /// The primitives of stream zero, if they need no counting.
    pub(crate) primitives: u32,
    /// Otherwise, the geometry shader's threads, and the address of their counts.
    pub(crate) emitters: u32,
    pub(crate) counts: u32,
    /// Where the sums of those go: within each [`RUN`], and of whole runs.
    pub(crate) ranks: u32,
    pub(crate) sums: u32,
    /// The address of the buffers' offsets, and of an [`Outcome`].
    pub(crate) offsets: u32,
    pub(crate) outcome: u32,
    /// The list's records and indices, the bytes from one stream's indices to the next's, and the
    /// corners that each stream has room for.
    pub(crate) records: u32,
    pub(crate) indices: u32,
    pub(crate) list_bytes: u32,
    pub(crate) room: u32,
}

impl Arguments {
    pub(crate) fn words(&self) -> &[u32] {
        bytemuck::cast_slice(bytemuck::bytes_of(self))
    }
}

/// The byte offsets of the vectors that [`advance`] leaves.
pub(crate) struct Outcome;

impl Outcome {
    /// By buffer: the address where the list starts, or zero. This and the next are also what a
    /// vertex shader that captures by itself reads.
    const STARTS: u32 = 0;
    /// By stream: the vertices that fit, their primitives, and all primitives.
    const ENDS: u32 = 16;
    pub(crate) const WRITTEN: u32 = 32;
    pub(crate) const GENERATED: u32 = 48;
    pub(crate) const BYTES: u32 = 64;
}

macro_rules! argument {
    ($b:expr, $field:ident) => {{
        let lanes = size_of_val(&Arguments::default().$field) / 4;
        push_constant(
            $b,
            std::mem::offset_of!(Arguments, $field) as u32 / 4,
            Scalar::I32.x(lanes as u8),
        )
    }};
}

/// The address of an element of an array.
fn element(b: &mut Builder, array: Src, index: Src, bytes: u32) -> Src {
    let offset = b.alu_imm(Alu::IMul, index, bytes.into());
    b.iadd(array, offset)
}

fn load(b: &mut Builder, address: Src, offset: u32, ty: Type) -> Src {
    let address = global(b, address, offset.into());
    b.load(Access::new(Space::Global, 4), ty, &[address])
}

fn store(b: &mut Builder, address: Src, offset: u32, value: Src) {
    let address = global(b, address, offset.into());
    b.store(Access::new(Space::Global, 4), &[address], value);
}

fn load_vector(b: &mut Builder, array: Src, index: Src) -> Src {
    let address = element(b, array, index, VECTOR.bytes());
    load(b, address, 0, VECTOR)
}

fn kernel(threads: u32, body: impl FnOnce(&mut Builder, Src)) -> Shader {
    let mut b = Builder::new(Stage::Compute);
    b.shader.modes.workgroup_size = Some([threads, 1, 1]);
    let number = b.system(SystemValue::GlobalInvocationId).lane(0);
    body(&mut b, number);
    b.finish()
}

/// Stores for each of `count` vectors `from` one array the sum of those before it, and gives the
/// sum of all.
fn scan(b: &mut Builder, (from, to): (Src, Src), count: Src) -> Src {
    let (total, zero, one) = (b.local(VECTOR, 1), b.u32(0), b.u32(1));
    b.store_local(total, zero.splat(4));
    b.for_range(zero, count, one, |b, nth| {
        let (own, before) = (load_vector(b, from, nth), b.load_local(total));
        let (address, after) = (element(b, to, nth, VECTOR.bytes()), b.iadd(before, own));
        store(b, address, 0, before);
        b.store_local(total, after);
    });
    b.load_local(total)
}

/// It has a thread for each [`RUN`].
pub(super) fn rank() -> Shader {
    kernel(16, |b, run| {
        let (emitters, first) = (argument!(b, emitters), b.alu_imm(Alu::IMul, run, RUN.into()));
        let exists = b.ult(first, emitters);
        b.if_then(exists, |b| {
            let arrays = [argument!(b, counts), argument!(b, ranks)];
            let [counts, ranks] = arrays.map(|array| element(b, array, first, VECTOR.bytes()));
            let left = b.isub(emitters, first);
            let count = b.alu_imm(Alu::UMin, left, RUN.into());
            let (total, sums) = (scan(b, (counts, ranks), count), argument!(b, sums));
            let address = element(b, sums, run, VECTOR.bytes());
            store(b, address, 0, total);
        });
    })
}

/// It has one thread.
pub(super) fn advance() -> Shader {
    kernel(1, |b, _| {
        let (emitters, sums, zero) = (argument!(b, emitters), argument!(b, sums), b.u32(0));
        let padded = b.alu_imm(Alu::IAdd, emitters, (RUN - 1).into());
        let runs = b.alu_imm(Alu::UShr, padded, RUN.ilog2().into());
        let (counted, given) = (scan(b, (sums, sums), runs), argument!(b, primitives));
        let given = b.vec(&[given, zero.splat(3)]);
        let generated = b.iadd(counted, given);

        let (offsets, outcome) = (argument!(b, offsets), argument!(b, outcome));
        let (sizes, steps, streams) =
            (argument!(b, sizes), argument!(b, steps), argument!(b, streams));
        let starts = load(b, offsets, 0, VECTOR);
        let starts = b.alu_imm(Alu::And, starts, !3);
        let ends = b.alu(Alu::UMax, &[sizes, starts]);
        let room = b.isub(ends, starts);
        let (fits, is_used) = (b.alu(Alu::UDiv, &[room, steps]), b.alu_imm(Alu::INe, steps, 0));
        let numbers = b.constant(Scalar::I32, &[0, 1, 2, 3]);
        let written = (0..4).fold(generated, |written, buffer| {
            let is_own = b.ieq(numbers, streams.lane(buffer));
            let limits = b.and(is_own, is_used.lane(buffer));
            let fewer = b.alu(Alu::UMin, &[written, fits.lane(buffer)]);
            b.select(limits, fewer, written)
        });
        let by_buffer = (0..4).fold(zero.splat(4), |others, stream| {
            let is_own = b.ieq(streams, numbers.lane(stream));
            b.select(is_own, written.lane(stream), others)
        });
        let bytes = b.imul(by_buffer, steps);
        let moved = b.iadd(starts, bytes);
        store(b, offsets, 0, moved);
        let (buffers, corners) = (argument!(b, buffers), argument!(b, corners));
        let (addresses, ends) = (b.iadd(buffers, starts), b.imul(written, corners));
        let addresses = b.select(is_used, addresses, zero.splat(4));
        for (offset, value) in [
            (Outcome::STARTS, addresses),
            (Outcome::ENDS, ends),
            (Outcome::WRITTEN, written),
            (Outcome::GENERATED, generated),
        ] {
            store(b, outcome, offset, value);
        }
    })
}

/// It has a thread for each corner that a stream has room for.
pub(crate) fn capture(front: &Front, buffers: &FeedbackBuffers) -> Shader {
    let buffers = (0..).zip(buffers).filter_map(|(nth, it)| Some((nth, it.as_ref()?)));
    let stride = front.stages().last().map_or(0, |stage| stage.stride);
    kernel(64, |b, corner| {
        let room = argument!(b, room);
        let exists = b.ult(corner, room);
        b.if_then(exists, |b| {
            let outcome = argument!(b, outcome);
            let [starts, ends] =
                [Outcome::STARTS, Outcome::ENDS].map(|it| load(b, outcome, it, VECTOR));
            let (vertex, is_made) = place(b, front, corner);
            let fits = b.ult(vertex, ends);
            let is_captured = b.and(fits, is_made);
            for (nth, buffer) in buffers {
                let is_bound = b.alu_imm(Alu::INe, starts.lane(nth), 0);
                let is_due = b.and(is_bound, is_captured.lane(buffer.stream));
                b.if_then(is_due, |b| {
                    let (records, record) =
                        (argument!(b, records), record_number(b, front, buffer, corner));
                    let from = element(b, records, record, stride);
                    let to =
                        element(b, starts.lane(nth), vertex.lane(buffer.stream), buffer.stride);
                    let copies = front.output.copies.iter().filter(|copy| copy.buffer == nth);
                    let words = copies
                        .clone()
                        .map(|copy| load(b, from, copy.from, Scalar::I32.x(copy.words)));
                    for (words, copy) in Vec::from_iter(words).into_iter().zip(copies) {
                        store(b, to, copy.to, words);
                    }
                });
            }
        });
    })
}

/// By stream: a corner's place among those that were made, and whether it is one of them.
fn place(b: &mut Builder, front: &Front, corner: Src) -> (Src, Src) {
    let Some((geometry, _)) = front.geometry else {
        return (corner.splat(4), b.bool(true).splat(4));
    };
    let (corners, room) = (front.output.corners, front.output.corners * geometry.primitives.max(1));
    let (emitter, own) =
        (b.alu_imm(Alu::UDiv, corner, room.into()), b.alu_imm(Alu::URem, corner, room.into()));
    let run = b.alu_imm(Alu::UDiv, emitter, RUN.into());
    let arrays = [
        (argument!(b, counts), emitter),
        (argument!(b, ranks), emitter),
        (argument!(b, sums), run),
    ];
    let [count, rank, sum] = arrays.map(|(array, index)| {
        let primitives = load_vector(b, array, index);
        b.alu_imm(Alu::IMul, primitives, corners.into())
    });
    let before = b.iadd(rank, sum);
    (b.iadd(before, own), b.ult(own, count))
}

fn record_number(b: &mut Builder, front: &Front, buffer: &FeedbackBuffer, corner: Src) -> Src {
    if front.tessellation.is_none() && front.geometry.is_none() {
        return corner;
    }
    let (indices, list_bytes) = (argument!(b, indices), argument!(b, list_bytes));
    let list = element(b, indices, list_bytes, buffer.stream.into());
    let address = element(b, list, corner, 4);
    load(b, address, 0, Type::I32)
}
