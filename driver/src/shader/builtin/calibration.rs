//! A loop of arithmetic whose cost is known, so that its time gives the GPU's clock.

use embla_compiler::ir::{Access, Alu, Builder, Scalar, Shader, Space, Stage, SystemValue, Type};

use super::push_constant;

pub(crate) const THREADS: u32 = 64;
const TRIPS: u32 = 4000;

/// Its one push constant is the address of a word for each thread.
pub(crate) fn shader() -> Shader {
    let mut b = Builder::new(Stage::Compute);
    b.shader.modes.workgroup_size = Some([THREADS, 1, 1]);
    let id = b.system(SystemValue::GlobalInvocationId).lane(0);
    let state = b.local(Type::I32, 1);
    b.store_local(state, id);
    let [start, end, step] = [0, TRIPS, 1].map(|value| b.u32(value));
    b.for_range(start, end, step, |b, trip| {
        let old = b.load_local(state);
        let square = b.imul(old, old);
        let new = b.xor(square, trip);
        b.store_local(state, new);
    });
    // Without a store the loop would be dead.
    let (words, offset) = (push_constant(&mut b, 0, Type::I32), b.alu_imm(Alu::Shl, id, 2));
    let address = b.iadd(words, offset);
    let (address, result) = (b.convert(Alu::U2U, address, Scalar::I64), b.load_local(state));
    b.store(Access::new(Space::Global, 4), &[address], result);
    b.finish()
}
