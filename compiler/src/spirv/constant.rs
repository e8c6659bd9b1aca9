//! The module's global section: constants and their specialization.

use smallvec::SmallVec;
use spirv::{BuiltIn, Decoration, Op};

use super::binary::{Instruction, literal};
use super::error::{Result, ensure, malformed};
use super::translator::{Content, Translator};
use crate::ir::{self, Inst, Scalar, Type, Value, eval};

impl Translator<'_> {
    /// Declares a type, constant or global variable.
    pub(super) fn declare(&mut self, inst: Instruction<'_>) -> Result<()> {
        let start = self.b.shader.insts.len();
        match inst.op {
            Op::Variable => return self.global_variable(inst),
            Op::Undef => return self.define_content(inst, Content::Undefined),
            Op::ConstantNull => return self.define_content(inst, Content::Null),
            Op::ConstantTrue | Op::SpecConstantTrue => return self.scalar_constant(inst, 1),
            Op::ConstantFalse | Op::SpecConstantFalse => return self.scalar_constant(inst, 0),
            Op::Constant | Op::SpecConstant => {
                return self.scalar_constant(inst, literal(inst.args(0)));
            }
            Op::ConstantComposite | Op::SpecConstantComposite => {
                self.instruction(Instruction { op: Op::CompositeConstruct, ..inst })?;
            }
            Op::SpecConstantOp => {
                let op = inst.named(2, "opcode", Op::from_u32)?;
                let operands = &[&inst.operands[..2], inst.args(1)].concat();
                self.instruction(Instruction { op, operands, ..inst })?;
            }
            _ => return self.declare_type(inst),
        }
        (start..self.b.shader.insts.len()).try_for_each(|index| self.fold(Value(index as u32)))?;

        let id = inst.result()?;
        if self.module.annotations.of(id).builtin()? == Some(BuiltIn::WorkgroupSize) {
            let size = self.typed(id, Scalar::I32.x(3))?;
            let size = self.b.shader.constant(size);
            self.workgroup_size_constant = size.map(|[x, y, z, _]| [x, y, z].map(|n| n as u32));
        }
        Ok(())
    }

    fn scalar_constant(&mut self, inst: Instruction<'_>, default: u64) -> Result<()> {
        let scalar = self.types.number(self.result_type(inst)?)?.scalar;
        let spec_id = self.module.annotations.of(inst.result()?).get(Decoration::SpecId);
        let bits = spec_id.and_then(|id| self.specialization.get(&id).copied()).unwrap_or(default);
        let bits = if scalar == Scalar::Bool { u64::from(bits != 0) } else { bits };
        let constant = self.b.constant(scalar, &[bits]);
        self.define(inst, &[constant])
    }

    /// Replaces an instruction on constants by its result.
    fn fold(&mut self, value: Value) -> Result<()> {
        let shader = &mut self.b.shader;
        let inst = &shader[value];
        let srcs = inst.srcs.iter().map(|&src| Some((src.ty, shader.constant(src)?)));
        let srcs: Option<SmallVec<[(Type, eval::Lanes); 4]>> = srcs.collect();
        let bits = match (inst.op, srcs) {
            (ir::Op::Const(bits), _) => bits,
            (ir::Op::Undef, _) => [0; 4],
            (ir::Op::Vec, Some(srcs)) => {
                std::array::from_fn(|lane| srcs.get(lane).map_or(0, |(_, bits)| bits[0]))
            }
            (ir::Op::Alu(op), Some(srcs)) => {
                let fits = ir::alu_types_fit(op.signature(), inst.ty, &inst.srcs);
                ensure(fits, "an operand has the wrong type")?;
                eval::alu(op, inst.flags, inst.ty, &srcs, &shader.modes)
            }
            _ => return Err(malformed("a constant depends on something that is not constant")),
        };
        shader[value] = Inst::new(ir::Op::Const(bits), inst.ty, &[]);
        Ok(())
    }
}
