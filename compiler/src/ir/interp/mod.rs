//! Runs a compute shader on the CPU, as the reference for what compiled code must do.
//!
//! It knows arithmetic, control flow, locals, all memory, barriers and subgroups, but no images and
//! nothing lowered. An access out of bounds is a [`Fault`], and what is undefined reads as a fixed
//! pattern.
//!
//! An invocation runs alone until it needs its subgroup. Then those that are furthest behind in the
//! list go first, which in structured code makes them reconverge as early as they can.

mod invocation;
mod memory;

use invocation::Invocation;
use memory::Memory;

use super::{Op, Scope, Shader, Span, Value, eval};

/// A dispatch, with the memory that it reads and writes.
#[derive(Clone, Debug, Default)]
pub struct Dispatch {
    pub groups: [u32; 3],
    /// The workgroup size of a shader that declares none.
    pub workgroup_size: [u32; 3],
    pub push_constants: Vec<u8>,
    pub buffers: Vec<Buffer>,
}

/// A uniform or storage buffer.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Buffer {
    pub set: u32,
    pub binding: u32,
    pub element: u32,
    pub bytes: Vec<u8>,
}

/// The instruction at which a run stopped.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause}, at `{line}`")]
pub struct Fault {
    pub cause: &'static str,
    line: String,
}

/// The rounds after which an invocation's loops are taken to be endless.
const MAX_ROUNDS: u32 = 1 << 22;

impl Dispatch {
    /// The address of the nth buffer, for global pointers. A buffer has at most 16 MiB.
    pub const fn address(buffer: usize) -> u64 {
        memory::FIRST_ADDRESS + memory::ADDRESS_STRIDE * buffer as u64
    }

    /// Runs a valid shader: one workgroup after another, in order.
    pub fn run(&mut self, shader: &Shader) -> Result<(), Fault> {
        let program = Program::new(shader, self);
        let fault = |(at, cause)| Fault { cause, line: shader.line(at) };
        ids(self.groups).try_for_each(|group| program.run_group(group, self).map_err(fault))
    }
}

/// Each id within `size`, x changing fastest.
fn ids([x, y, z]: [u32; 3]) -> impl Iterator<Item = [u32; 3]> {
    (0..z).flat_map(move |k| (0..y).flat_map(move |j| (0..x).map(move |i| [i, j, k])))
}

/// A shader, with what every invocation needs to know about it.
struct Program<'a> {
    shader: &'a Shader,
    partners: Vec<Value>,
    /// Where each local starts among an invocation's elements, and last their number.
    local_starts: Vec<usize>,
    has_subgroup_ops: bool,
    groups: [u32; 3],
    size: [u32; 3],
}

impl<'a> Program<'a> {
    fn new(shader: &'a Shader, dispatch: &Dispatch) -> Self {
        let mut local_starts = vec![0];
        for local in &shader.locals {
            local_starts.push(local_starts[local_starts.len() - 1] + local.len as usize);
        }
        Self {
            shader,
            partners: shader.partners(),
            local_starts,
            has_subgroup_ops: shader.insts.iter().any(|inst| inst.op.needs_subgroup()),
            groups: dispatch.groups,
            size: shader.modes.workgroup_size.unwrap_or(dispatch.workgroup_size),
        }
    }

    fn run_group(
        &self,
        group: [u32; 3],
        dispatch: &mut Dispatch,
    ) -> Result<(), (Value, &'static str)> {
        let mut memory = Memory::new(self.shader, dispatch);
        let invocation = |(index, id)| Invocation::new(self, group, id, index);
        let mut invocations: Vec<_> = (0..).zip(ids(self.size)).map(invocation).collect();
        loop {
            for subgroup in invocations.chunks_mut(self.shader.modes.subgroup_size.get() as usize) {
                self.run_subgroup(subgroup, &mut memory)?;
            }
            let Some(barrier) = invocations.iter().filter_map(Invocation::position).min() else {
                return Ok(());
            };
            if invocations.iter().any(|invocation| invocation.position() != Some(barrier)) {
                return Err((barrier, "not every invocation reaches a barrier"));
            }
            invocations.iter_mut().for_each(|invocation| invocation.resume(None));
        }
    }

    /// Runs until the subgroup has ended or waits at a workgroup barrier.
    fn run_subgroup(
        &self,
        subgroup: &mut [Invocation<'_>],
        memory: &mut Memory<'_>,
    ) -> Result<(), (Value, &'static str)> {
        loop {
            subgroup.iter_mut().try_for_each(|invocation| invocation.run(memory))?;
            let earliest = subgroup.iter().filter_map(Invocation::position).min();
            let Some(at) =
                earliest.filter(|&at| self.shader[at].op != Op::Barrier(Scope::Workgroup))
            else {
                return Ok(());
            };
            let inst = &self.shader[at];
            let active: Vec<_> =
                (0..subgroup.len()).filter(|&i| subgroup[i].position() == Some(at)).collect();
            let read = |lane: usize, src: usize| subgroup[lane].read(inst.srcs[src]);
            let result = |lane| match inst.op {
                Op::Ballot => {
                    Some([active.iter().map(|&lane| read(lane, 0)[0] << lane).sum(), 0, 0, 0])
                }
                Op::Shuffle => Some(read(read(lane, 1)[0] as usize % subgroup.len(), 0)),
                Op::Reduce { op, span, cluster } => {
                    let first = lane - lane % usize::from(cluster);
                    let end = match span {
                        Span::All => first + usize::from(cluster),
                        Span::Inclusive => lane + 1,
                        Span::Exclusive => lane,
                    };
                    let combine = |total, &other: &usize| {
                        let srcs = [(inst.ty, total), (inst.ty, read(other, 0))];
                        eval::alu(op, inst.flags, inst.ty, &srcs, &self.shader.modes)
                    };
                    let counted = active.iter().filter(|other| (first..end).contains(other));
                    Some(counted.fold([op.identity(inst.ty.scalar)?; 4], combine))
                }
                _ => None,
            };
            let results: Vec<_> = active.iter().copied().map(result).collect();
            active
                .into_iter()
                .zip(results)
                .for_each(|(lane, result)| subgroup[lane].resume(result));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Buffer, Dispatch, Fault};
    use crate::ir::{parse, validate};

    /// Runs `body` on four invocations, and gives what each leaves in `%out`.
    fn run(body: &str) -> Result<Vec<u8>, Fault> {
        let text = format!(
            "shader.comp[workgroup_size=4x1x1, shared_size=4]
            resource.storage_buffer
            %0: i32 = const 0
            %1: i32 = const 1
            %id: i32 = system.local_invocation_index
            {body}
            %buffer: i32 = descriptor.0 %0
            %byte: i8 = u2u %out
            store.storage[align=1] %buffer, %id, %byte"
        );
        let shader = parse(&text).unwrap();
        validate(&shader).unwrap();
        let buffers = vec![Buffer { bytes: vec![0; 4], ..Buffer::default() }];
        let mut dispatch = Dispatch { groups: [1; 3], buffers, ..Dispatch::default() };
        dispatch.run(&shader).map(|()| dispatch.buffers.remove(0).bytes)
    }

    #[test]
    fn a_loops_parameters_change_all_at_once() {
        let swaps = "
            %loop = loop %0, %0, %1
              %n: i32 = param
              %a: i32 = param
              %b: i32 = param
              %done: bool = ieq %n, %id
              if %done
                break %loop, %a
              else
              endif
              %next: i32 = iadd %n, %1
            endloop %next, %b, %a
            %out: i32 = param";
        assert_eq!(run(swaps).unwrap(), [0, 1, 0, 1]);
    }

    #[test]
    fn a_ballot_sees_those_still_in_the_loop() {
        let last_ballot = "
            %true: bool = const true
            %loop = loop %0
              %n: i32 = param
              %done: bool = ieq %n, %id
              %active: i32 = ballot %true
              if %done
                break %loop, %active
              else
              endif
              %next: i32 = iadd %n, %1
            endloop %next
            %out: i32 = param";
        assert_eq!(run(last_ballot).unwrap(), [0b1111, 0b1110, 0b1100, 0b1000]);
    }

    #[test]
    fn a_barrier_shows_everyones_stores() {
        let reversed = "
            %own: i8 = u2u %id
            store.shared[align=1] %id, %own
            barrier.workgroup
            %3: i32 = const 3
            %other: i32 = isub %3, %id
            %theirs: i8 = load.shared[align=1] %other
            %out: i32 = u2u %theirs";
        assert_eq!(run(reversed).unwrap(), [3, 2, 1, 0]);
    }

    #[test]
    fn what_is_undefined_faults() {
        let cause = |body| run(body).unwrap_err().cause;
        assert!(cause("%out: i32 = load.shared[align=1] %id").contains("out of bounds"));
        assert!(cause("%out: i32 = load.shared %id").contains("alignment"));
        let divergent =
            "%c: bool = ieq %id, %0\nif %c\nbarrier.workgroup\nelse\nendif\n%out: i32 = not %0";
        assert!(cause(divergent).contains("barrier"));
    }
}
