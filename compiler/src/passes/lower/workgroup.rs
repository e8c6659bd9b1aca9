//! Maps a workgroup onto the chip's threads, and gives each invocation its ids.
//!
//! A core holds 256, 128 or 64 threads, as they take 4, 8 or 16 registers, and a group that does
//! not fit faults.

use embla_hw::Gpu;

use super::tables::Tables;
use crate::abi::{self, ComputeKey, MAX_WORKGROUP_INVOCATIONS, Workgroup};
use crate::ir::lowered::{Lowered, Memory, Special, Transfer};
use crate::ir::{
    Alu, Builder, DerivativeGroup, Op, QUAD_SIZE, Rewrite, Scalar, Shader, Src, SystemValue,
};
use crate::passes::emit::{Emit, contains};

/// Threads that fit however many registers they take.
const ALWAYS_FIT: u32 = Gpu::REGISTERS_PER_CORE / Gpu::MAX_WORK_REGISTERS;

/// The ways to run a lowered shader's workgroups, best first. The last one allows every register.
pub(crate) fn mappings(shader: &Shader, key: &ComputeKey) -> Vec<Workgroup> {
    use SystemValue::*;
    let in_quads = contains(shader, |op| matches!(op, Op::Derivative { .. }));
    let subgroup_size = shader.modes.subgroup_size;
    // The invocations that must share a thread.
    let together = match key.force_subgroups || has_subgroup_ops(shader) {
        true => subgroup_size.get(),
        false if in_quads => QUAD_SIZE,
        false => 1,
    };
    let cooperates = contains(shader, |op| match *op {
        Op::Lowered(
            Lowered::Load(Transfer { memory, .. }) | Lowered::Store(Transfer { memory, .. }),
        )
        | Op::Lowered(Lowered::Atomic(_, memory)) => memory == Memory::Shared,
        _ => matches!(op, Op::Barrier(_)),
    });
    let knows_group = contains(shader, |op| {
        matches!(
            op,
            Op::System(
                LocalInvocationId
                    | LocalInvocationIndex
                    | WorkgroupId
                    | SubgroupId
                    | SubgroupInvocation
            )
        )
    });

    let size = shader.modes.workgroup_size;
    let invocations = size.map_or(MAX_WORKGROUP_INVOCATIONS, |size| size.iter().product());
    let each = invocations.div_ceil(ALWAYS_FIT).next_multiple_of(together);
    let looped = Workgroup {
        size,
        threads: [invocations.div_ceil(each), 1, 1],
        split: [1; 3],
        invocations_per_thread: each,
        subgroup_size,
        shared_bytes: shader.shared_size,
    };
    let Some(size) = size.filter(|_| together == 1) else { return vec![looped] };

    let whole = Workgroup { threads: size, invocations_per_thread: 1, ..looped };
    let threads = largest_part(size);
    let cut =
        Workgroup { threads, split: [0, 1, 2].map(|axis| size[axis] / threads[axis]), ..whole };
    let roomy = if cooperates { looped } else { cut };
    if invocations <= ALWAYS_FIT {
        vec![whole]
    } else if invocations <= Gpu::MAX_THREADS && (cooperates || knows_group) {
        vec![whole, roomy]
    } else {
        vec![roomy]
    }
}

pub(crate) fn has_subgroup_ops(shader: &Shader) -> bool {
    contains(shader, Op::needs_subgroup)
}

/// The largest box that tiles a workgroup and always fits, widest first.
fn largest_part(size: [u32; 3]) -> [u32; 3] {
    let mut room = ALWAYS_FIT;
    size.map(|length| {
        let part = (1..=room.min(length)).rfind(|&part| length.is_multiple_of(part)).unwrap_or(1);
        room /= part;
        part
    })
}

/// The most registers with which a group's threads fit.
pub(crate) fn register_limit(workgroup: &Workgroup) -> u32 {
    let threads: u32 = workgroup.threads.iter().product();
    Gpu::REGISTERS_PER_CORE / threads.max(ALWAYS_FIT).next_power_of_two()
}

fn special(b: &mut Builder, special: Special) -> Src {
    b.emit(Lowered::Special(special), Scalar::I32.x(3), &[])
}

fn uniform(b: &mut Builder, tables: &mut Tables, value: abi::SystemValue) -> Src {
    tables.uniforms.system(b, value, Scalar::I32).pick(0..3)
}

fn size(b: &mut Builder, tables: &mut Tables) -> Src {
    match b.shader.modes.workgroup_size {
        Some(size) => b.u32s(&size),
        None => uniform(b, tables, abi::SystemValue::WorkgroupSize),
    }
}

fn local_index(b: &mut Builder, id: Src, size: Src) -> Src {
    [1, 0].into_iter().fold(id.lane(2), |index, axis| {
        let rows = b.imul(index, size.lane(axis));
        b.iadd(rows, id.lane(axis))
    })
}

/// One of the subgroup's ids, or the `index` itself. Subgroups are runs of indices.
fn from_index(b: &mut Builder, index: Src, value: SystemValue) -> Src {
    let subgroup_size = b.shader.modes.subgroup_size.get().into();
    match value {
        SystemValue::SubgroupId => b.alu_imm(Alu::UDiv, index, subgroup_size),
        SystemValue::SubgroupInvocation => b.alu_imm(Alu::URem, index, subgroup_size),
        _ => index,
    }
}

/// Lowers the ids of a shader that runs one invocation a thread.
pub(crate) fn lower_ids(shader: &mut Shader, tables: &mut Tables, workgroup: &Workgroup) -> bool {
    let Workgroup { threads, split, .. } = *workgroup;
    let by_split = |b: &mut Builder, op| {
        let group = special(b, Special::GroupId);
        let lanes =
            [0, 1, 2].map(|axis| b.alu_imm(op, group.lane(axis), split[usize::from(axis)].into()));
        b.vec(&lanes)
    };
    let local_id = |b: &mut Builder| {
        let (thread, zero) = (special(b, Special::LocalId), b.u32(0));
        let lanes = [0, 1, 2]
            .map(|axis| if threads[usize::from(axis)] == 1 { zero } else { thread.lane(axis) });
        let (thread, part, threads) = (b.vec(&lanes), by_split(b, Alu::URem), b.u32s(&threads));
        let first = b.imul(part, threads);
        b.iadd(thread, first)
    };
    shader.rewrite(|b, _, inst| {
        let Op::System(value) = inst.op else { return Rewrite::Keep };
        Rewrite::Replace(match value {
            SystemValue::LocalInvocationId => local_id(b),
            SystemValue::LocalInvocationIndex
            | SystemValue::SubgroupId
            | SystemValue::SubgroupInvocation => {
                let (id, size) = (local_id(b), size(b, tables));
                let index = local_index(b, id, size);
                from_index(b, index, value)
            }
            SystemValue::GlobalInvocationId => {
                let (id, base) = (
                    special(b, Special::GlobalId),
                    uniform(b, tables, abi::SystemValue::BaseInvocation),
                );
                b.iadd(id, base)
            }
            SystemValue::WorkgroupId => {
                let (id, base) =
                    (by_split(b, Alu::UDiv), uniform(b, tables, abi::SystemValue::BaseWorkgroup));
                b.iadd(id, base)
            }
            SystemValue::NumWorkgroups => uniform(b, tables, abi::SystemValue::WorkgroupCount),
            _ => size(b, tables),
        })
    })
}

/// One of a thread's several invocations.
#[derive(Clone, Copy)]
pub(super) struct Invocation {
    /// Its place in the workgroup.
    index: Src,
    /// Its place in the thread, if that starts a subgroup.
    number: Option<Src>,
}

impl Invocation {
    pub(super) fn first(b: &mut Builder, workgroup: &Workgroup) -> Self {
        let Workgroup { threads, invocations_per_thread: per_thread, .. } = *workgroup;
        let zero = b.u32(0);
        let thread = if threads == [1; 3] { zero } else { special(b, Special::LocalId).lane(0) };
        let number = per_thread.is_multiple_of(workgroup.subgroup_size.get()).then_some(zero);
        Self { index: b.alu_imm(Alu::IMul, thread, per_thread.into()), number }
    }

    /// The one that comes `number` places after the first.
    pub(super) fn nth(self, b: &mut Builder, number: Src) -> Self {
        Self { index: b.iadd(self.index, number), number: self.number.and(Some(number)) }
    }

    /// False for the places past the end of a workgroup that does not fill its last thread.
    pub(super) fn exists(self, b: &mut Builder, tables: &mut Tables) -> Src {
        let size = size(b, tables);
        let count = b.reduce(Alu::IMul, size);
        b.ult(self.index, count)
    }

    fn local_id(self, b: &mut Builder, size: Src) -> Src {
        let in_quads = b.shader.modes.derivative_group == Some(DerivativeGroup::Quads);
        if matches!(b.shader.modes.workgroup_size, Some([_, 1, 1])) {
            let zero = b.u32(0);
            return b.vec(&[self.index, zero, zero]);
        }
        let halvings = b.u32s(&if in_quads { [1, 1, 0] } else { [0; 3] });
        let (cells, cell) =
            (b.ushr(size, halvings), b.alu_imm(Alu::UShr, self.index, 2 * u64::from(in_quads)));
        let (x, rows) =
            (b.alu(Alu::URem, &[cell, cells.lane(0)]), b.alu(Alu::UDiv, &[cell, cells.lane(0)]));
        let (y, z) =
            (b.alu(Alu::URem, &[rows, cells.lane(1)]), b.alu(Alu::UDiv, &[rows, cells.lane(1)]));
        let cell = b.vec(&[x, y, z]);
        let (corner, places) = (b.shl(cell, halvings), b.u32s(&[0, 1, 0]));
        let shifted = b.ushr(self.index, places);
        let within = b.and(shifted, halvings);
        b.or(corner, within)
    }

    pub(super) fn system_value(
        self,
        b: &mut Builder,
        tables: &mut Tables,
        value: SystemValue,
    ) -> Src {
        let size = size(b, tables);
        let group = |b: &mut Builder, tables: &mut Tables| {
            let (id, base) =
                (special(b, Special::GroupId), uniform(b, tables, abi::SystemValue::BaseWorkgroup));
            b.iadd(id, base)
        };
        match value {
            SystemValue::SubgroupId => from_index(b, self.index, value),
            SystemValue::SubgroupInvocation => {
                from_index(b, self.number.unwrap_or(self.index), value)
            }
            SystemValue::LocalInvocationId => self.local_id(b, size),
            SystemValue::LocalInvocationIndex => match b.shader.modes.derivative_group {
                Some(DerivativeGroup::Quads) => {
                    let id = self.local_id(b, size);
                    local_index(b, id, size)
                }
                _ => self.index,
            },
            SystemValue::GlobalInvocationId => {
                let (group, local) = (group(b, tables), self.local_id(b, size));
                let first = b.imul(group, size);
                b.iadd(first, local)
            }
            SystemValue::WorkgroupId => group(b, tables),
            SystemValue::NumWorkgroups => uniform(b, tables, abi::SystemValue::WorkgroupCount),
            _ => size,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::{Stage, eval};

    #[test]
    fn an_invocations_number_gives_its_id_with_x_changing_fastest() {
        for (size, number, id) in [([64, 1, 1], 37, [37, 0, 0]), ([5, 3, 2], 23, [3, 1, 1])] {
            let mut b = Builder::new(Stage::Compute);
            b.shader.modes.workgroup_size = Some(size);
            let (number, size) = (b.u32(number), b.u32s(&size));
            let found = Invocation { index: number, number: None }.local_id(&mut b, size);
            assert_eq!(evaluate(&b.shader, found)[..3], id);
        }
    }

    fn evaluate(shader: &Shader, src: Src) -> [u64; 4] {
        let inst = &shader[src.value];
        let srcs: Vec<_> = inst.srcs.iter().map(|&src| (src.ty, evaluate(shader, src))).collect();
        let lanes = match inst.op {
            Op::Const(bits) => bits,
            Op::Alu(op) => eval::alu(op, inst.flags, inst.ty, &srcs, &shader.modes),
            _ => std::array::from_fn(|lane| srcs.get(lane).map_or(0, |src| src.1[0])),
        };
        [0, 1, 2, 3].map(|lane| lanes[usize::from(src.swizzle.get(lane))])
    }
}
