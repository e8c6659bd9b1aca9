//! One invocation, and the instructions that it runs alone.

use smallvec::SmallVec;

use super::memory::{Memory, POISON, decode, encode};
use super::{MAX_ROUNDS, Program};
use crate::ir::eval::{self, Lanes};
use crate::ir::{Access, Alu, AtomicOp, Inst, LocalId, Op, Scope, Src, SystemValue, Type, Value};

const UNDEFINED: Lanes = [u64::from_ne_bytes([POISON; 8]); 4];

pub(super) struct Invocation<'a> {
    program: &'a Program<'a>,
    group: [u32; 3],
    id: [u32; 3],
    index: u32,
    /// The next instruction.
    at: Value,
    values: Vec<Lanes>,
    locals: Vec<Lanes>,
    private: Vec<u8>,
    rounds: u32,
}

impl<'a> Invocation<'a> {
    pub(super) fn new(program: &'a Program<'a>, group: [u32; 3], id: [u32; 3], index: u32) -> Self {
        let shader = program.shader;
        Self {
            program,
            group,
            id,
            index,
            at: Value(0),
            values: vec![UNDEFINED; shader.insts.len()],
            locals: vec![UNDEFINED; program.local_starts[shader.locals.len()]],
            private: vec![POISON; shader.private_size as usize],
            rounds: 0,
        }
    }

    /// The instruction that it waits at; `None` once it has ended.
    pub(super) fn position(&self) -> Option<Value> {
        (self.at.index() < self.values.len()).then_some(self.at)
    }

    pub(super) fn read(&self, src: Src) -> Lanes {
        let (whole, mut lanes) = (&self.values[src.value.index()], [0; 4]);
        for (lane, pick) in lanes.iter_mut().zip(src.picks()) {
            *lane = whole[usize::from(pick)] & src.scalar().mask();
        }
        lanes
    }

    /// Runs until it ends or has to wait for others.
    pub(super) fn run(&mut self, memory: &mut Memory<'_>) -> Result<(), (Value, &'static str)> {
        while let Some(inst) = self.program.shader.insts.get(self.at.index()) {
            if self.rounds > MAX_ROUNDS {
                return Err((self.at, "a loop does not end"));
            }
            // Waiting at the end of a loop keeps a subgroup in one round.
            let waits = inst.op == Op::Barrier(Scope::Workgroup)
                || (self.program.has_subgroup_ops
                    && (inst.op.needs_subgroup() || inst.op == Op::EndLoop));
            if waits {
                break;
            }
            let result = self.execute(inst, memory).map_err(|cause| (self.at, cause))?;
            self.resume(result);
        }
        Ok(())
    }

    /// Finishes the current instruction, and goes on to the one that control reaches next.
    pub(super) fn resume(&mut self, result: Option<Lanes>) {
        let (inst, partners) = (&self.program.shader[self.at], &self.program.partners);
        if let Some(result) = result {
            self.values[self.at.index()] = result;
        }
        let (marker, passed) = match inst.op {
            Op::If if self.read(inst.srcs[0])[0] == 0 => (partners[self.at.index()], &[][..]),
            Op::Else | Op::EndLoop => (partners[self.at.index()], &inst.srcs[..]),
            Op::Break(target) => (partners[target.index()], &inst.srcs[..]),
            Op::Loop(_) | Op::EndIf | Op::EndBlock => (self.at, &inst.srcs[..]),
            _ => (self.at, &[][..]),
        };
        self.rounds += u32::from(inst.op == Op::EndLoop);
        if !passed.is_empty() {
            let passed: Vec<_> = passed.iter().map(|&src| self.read(src)).collect();
            self.values[marker.index() + 1..][..passed.len()].copy_from_slice(&passed);
        }
        self.at = Value(marker.0 + 1);
    }

    fn execute(
        &mut self,
        inst: &Inst,
        memory: &mut Memory<'_>,
    ) -> Result<Option<Lanes>, &'static str> {
        let shader = self.program.shader;
        let scalar = |index: usize| self.read(inst.srcs[index])[0];
        Ok(Some(match inst.op {
            Op::Const(bits) => bits,
            Op::Undef => UNDEFINED,
            Op::Vec => {
                std::array::from_fn(|lane| if lane < inst.srcs.len() { scalar(lane) } else { 0 })
            }
            Op::Alu(op) => {
                let srcs: SmallVec<[_; 3]> =
                    inst.srcs.iter().map(|&src| (src.ty, self.read(src))).collect();
                eval::alu(op, inst.flags, inst.ty, &srcs, &shader.modes)
            }
            Op::LoadLocal(local) => self.locals[self.element(local, scalar(0))?],
            Op::StoreLocal { local, first_lane } => {
                let (element, value) = (self.element(local, scalar(0))?, self.read(inst.srcs[1]));
                let lanes = usize::from(inst.srcs[1].lanes());
                self.locals[element][first_lane.into()..][..lanes].copy_from_slice(&value[..lanes]);
                return Ok(None);
            }
            Op::System(value) => self.system(value)?,
            Op::Descriptor(id) => {
                [memory.handle(&shader.resources[id.index()], scalar(0) as u32); 4]
            }
            Op::BufferSize => [memory.buffer(scalar(0))?.len() as u64; 4],
            Op::Load(access) => decode(self.bytes(memory, inst, access, inst.ty)?, inst.ty),
            Op::Store(access) => {
                let data = inst.srcs[access.space.address_srcs()];
                let value = self.read(data);
                encode(self.bytes(memory, inst, access, data.ty)?, data.ty, value);
                return Ok(None);
            }
            Op::Atomic(op, access) => {
                let (ty, data) = (inst.ty, &inst.srcs[access.space.address_srcs()..]);
                let (value, expected) = (self.read(data[0]), self.read(data[data.len() - 1]));
                let bytes = self.bytes(memory, inst, access, ty)?;
                let old = decode(bytes, ty);
                let new = match atomic_arithmetic(op) {
                    Some(op) => {
                        eval::alu(op, inst.flags, ty, &[(ty, old), (ty, value)], &shader.modes)
                    }
                    None if op == AtomicOp::Exchange || old == expected => value,
                    None => old,
                };
                encode(bytes, ty, new);
                old
            }
            Op::If | Op::Else | Op::EndIf | Op::Loop(_) | Op::EndLoop => return Ok(None),
            Op::Block | Op::EndBlock | Op::Break(_) | Op::Param | Op::MemoryBarrier => {
                return Ok(None);
            }
            _ => return Err("the interpreter lacks this operation"),
        }))
    }

    fn element(&self, local: LocalId, index: u64) -> Result<usize, &'static str> {
        let inside = index < self.program.shader.locals[local.index()].len.into();
        let element = || self.program.local_starts[local.index()] + index as usize;
        inside.then(element).ok_or("an index is out of bounds")
    }

    fn bytes<'b>(
        &'b mut self,
        memory: &'b mut Memory<'_>,
        inst: &Inst,
        access: Access,
        ty: Type,
    ) -> Result<&'b mut [u8], &'static str> {
        let address = [0, access.space.address_srcs() - 1].map(|src| self.read(inst.srcs[src])[0]);
        memory.bytes(&mut self.private, access, address, ty)
    }

    fn system(&self, value: SystemValue) -> Result<Lanes, &'static str> {
        let Program { size, groups, .. } = *self.program;
        let [x, y, z] = match value {
            SystemValue::LocalInvocationId => self.id,
            SystemValue::LocalInvocationIndex => [self.index; 3],
            SystemValue::GlobalInvocationId => {
                [0, 1, 2].map(|i| self.group[i] * size[i] + self.id[i])
            }
            SystemValue::WorkgroupId => self.group,
            SystemValue::NumWorkgroups => groups,
            SystemValue::WorkgroupSize => size,
            SystemValue::SubgroupId => {
                [self.index / self.program.shader.modes.subgroup_size.get(); 3]
            }
            SystemValue::SubgroupInvocation => {
                [self.index % self.program.shader.modes.subgroup_size.get(); 3]
            }
            _ => return Err("a compute shader has no such value"),
        };
        Ok([x, y, z, 0].map(u64::from))
    }
}

fn atomic_arithmetic(op: AtomicOp) -> Option<Alu> {
    Some(match op {
        AtomicOp::Add => Alu::IAdd,
        AtomicOp::SMin => Alu::SMin,
        AtomicOp::SMax => Alu::SMax,
        AtomicOp::UMin => Alu::UMin,
        AtomicOp::UMax => Alu::UMax,
        AtomicOp::And => Alu::And,
        AtomicOp::Or => Alu::Or,
        AtomicOp::Xor => Alu::Xor,
        AtomicOp::Exchange | AtomicOp::CompareExchange => return None,
    })
}
