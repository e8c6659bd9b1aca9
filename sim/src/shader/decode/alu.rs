//! An arithmetic bundle's two stages: what its units may read and write, and in which order.
//!
//! Source: `mir_schedule_alu` in Mesa's `midgard_schedule.c`, and `midgard_ra_pipeline.c`.

use embla_hw::isa::{AluBundle, AluOp, BranchOp, Unit, reg};

use super::builder::{Lane, Part, Value};
use super::operands::{Operation, Origin, Source, sources_read};
use super::registers::byte_mask;
use super::{Decoder, float, integer};
use crate::fault::{Fault, Result, known, require};
use crate::shader::kernel;
use crate::shader::ops::Register;

/// What the units of a bundle have written so far.
pub(super) struct Written {
    /// For each unit, its register and the bytes of it.
    by_unit: [Option<(u8, u16)>; 5],
    /// For each unit that writes r24, r25 or r31, the words.
    forwarded: [[Value; 4]; 5],
}

impl Written {
    /// The bytes of `register` that the chosen units write.
    pub(super) fn bytes(&self, register: u8, units: impl Fn(Unit) -> bool) -> u16 {
        let writes = Unit::ALL.into_iter().filter(|&unit| units(unit));
        let writes = writes.filter_map(|unit| self.by_unit[unit as usize]);
        writes.filter(|&(dest, _)| dest == register).fold(0, |all, (_, bytes)| all | bytes)
    }

    /// The word of r31 that holds these bytes, if `unit` wrote them.
    pub(super) fn condition(&self, unit: Unit, offset: usize, bytes: usize) -> Option<Value> {
        let missing = byte_mask(offset, bytes) & !self.bytes(reg::CONDITION, |other| other == unit);
        (missing == 0).then_some(self.forwarded[unit as usize][offset / 4])
    }
}

/// Lowers the operations of one bundle.
struct Stages<'a> {
    decoder: &'a mut Decoder,
    bundle: &'a AluBundle,
    address: u64,
    written: Written,
}

fn is_first_stage(unit: Unit) -> bool {
    !unit.is_second_stage()
}

impl Decoder {
    pub(super) fn alu_bundle(&mut self, bundle: &AluBundle, address: u64) -> Result<Written> {
        let written = Written { by_unit: [None; 5], forwarded: [[Value::POISON; 4]; 5] };
        let mut stages = Stages { decoder: self, bundle, address, written };
        for unit in Unit::ALL {
            let vector = |inst| Operation::of_vector(unit, inst);
            let scalar = |inst| Operation::of_scalar(unit, inst);
            let operation = match unit {
                Unit::VMul => bundle.vmul.map(vector),
                Unit::SAdd => bundle.sadd.map(scalar),
                Unit::VAdd => bundle.vadd.map(vector),
                Unit::SMul => bundle.smul.map(scalar),
                Unit::VLut => bundle.vlut.map(vector),
            };
            if let Some(operation) = operation {
                operation
                    .and_then(|operation| stages.operation(&operation.with_planted_fault()))
                    .map_err(|fault| fault.field(unit.name()))?;
            }
            if matches!(unit, Unit::SAdd | Unit::VLut) {
                stages.decoder.builder.end_stage();
            }
        }
        Ok(stages.written)
    }
}

impl Stages<'_> {
    fn operation(&mut self, operation: &Operation) -> Result<()> {
        let Operation { unit, op, dest, .. } = *operation;
        require!(op.runs_on(unit), 2, "{} cannot run on {}", op.name(), unit.name());
        if op.is_one_lane() {
            let offset = |&(lane, _): &(usize, usize)| operation.sources[0].offsets[lane];
            let is_scalar =
                operation.lanes.windows(2).all(|pair| offset(&pair[0]) == offset(&pair[1]));
            require!(is_scalar, 2, "{} computes one lane at a time", op.name());
        }
        self.check_unused_source(operation)?;
        self.decoder.usage.add_operation(operation);

        let size = operation.result_bytes();
        let bytes =
            operation.lanes.iter().fold(0, |bytes, &(_, offset)| bytes | byte_mask(offset, size));
        let is_discarded = dest == reg::UNUSED && unit.is_second_stage();
        let same_stage = |other: Unit| other.is_second_stage() == unit.is_second_stage();
        require!(
            is_discarded || bytes & self.written.bytes(dest, same_stage) == 0,
            2,
            "two units of a stage write the same bytes of r{dest}"
        );
        let is_forwarded =
            dest == reg::CONDITION || matches!(dest, 24 | 25) && is_first_stage(unit);
        let register =
            if is_forwarded || is_discarded { None } else { Some(self.decoder.destination(dest)?) };

        let mut parts: [Vec<Part>; 4] = Default::default();
        for &(lane, start) in &operation.lanes {
            let result = self.lane(operation, lane)?;
            for (offset, value) in (start..start + size).step_by(4).zip(result) {
                match register {
                    Some(register) => self.decoder.write(register, offset, size.min(4), value)?,
                    None => parts[offset / 4].push(Part {
                        offset: offset % 4,
                        bytes: size.min(4),
                        value,
                    }),
                }
            }
        }
        if is_forwarded {
            let builder = &mut self.decoder.builder;
            self.written.forwarded[unit as usize] = parts.map(|parts| {
                let word = builder.merge(Value::POISON, &parts);
                builder.keep(word)
            });
        }
        self.written.by_unit[unit as usize] = Some((dest, bytes));
        Ok(())
    }

    /// Mesa always gives an operation of one source a zero as its second, or r24 as a move's
    /// first. That the chip ignores anything else is not known.
    fn check_unused_source(&self, operation: &Operation) -> Result<()> {
        let Operation { op, width, sources: [first, second], .. } = *operation;
        if op.is_move() {
            known!(
                matches!(first.origin, Origin::Register(reg::UNUSED)),
                "a move whose first source is not r24"
            );
        } else if op.is_unary() {
            let size = if second.widens { width / 2 } else { width }.min(4);
            let is_zero = match (second.origin, self.bundle.constants) {
                (Origin::Inline(bits), _) => bits == 0,
                (Origin::Register(reg::CONSTANT), Some(block)) => {
                    operation.lanes.iter().all(|&(lane, _)| {
                        block
                            .iter()
                            .skip(second.offsets[lane].into())
                            .take(size)
                            .all(|&byte| byte == 0)
                    })
                }
                _ => false,
            };
            known!(is_zero, "{} with a second source other than zero", op.name());
        }
        Ok(())
    }

    /// One lane's result, in the low bytes of its words.
    fn lane(&mut self, operation: &Operation, lane: usize) -> Result<Lane> {
        let Operation { op, width, shrinks, outmod, .. } = *operation;
        let is_plain = |source: &Source| source.modifier == 0 && !source.widens;
        let only_moves = op.is_select() && is_plain(&operation.sources[0]) || op == AluOp::FMov;
        let is_unmodified = is_plain(&operation.sources[1]) && !shrinks && outmod == 0;
        // An fp16 that is only moved need not become an fp32 and back.
        let as_bits = width == 2 && !op.reads_int() && only_moves && is_unmodified;

        let result = if let Some(count) = op.reduced_lanes() {
            known!(matches!(width, 2 | 4), "{} at {} bits", op.name(), 8 * width);
            let first = lane & !3;
            let pairs = (first..first + count).map(|lane| self.operands(operation, lane, false));
            let pairs = pairs.collect::<Result<Vec<_>>>()?;
            self.reduce(operation, &pairs)?
        } else if op.is_select() {
            let [a, b] = self.operands(operation, lane, as_bits)?;
            self.select(operation, lane, a, b)?
        } else {
            let [a, b] = self.operands(operation, lane, as_bits)?;
            let builder = &mut self.decoder.builder;
            match op {
                _ if as_bits => b,
                _ if op.reads_int() && op.writes_int() => {
                    integer::compute(builder, op, width, a, b)?
                }
                _ => float::compute(builder, operation, a, b)?,
            }
        };
        let builder = &mut self.decoder.builder;
        match op.writes_int() {
            _ if as_bits => Ok(result),
            true => integer::narrow(builder, operation, result),
            false => float::narrow(builder, operation, result),
        }
    }

    fn reduce(&mut self, operation: &Operation, pairs: &[[Lane; 2]]) -> Result<Lane> {
        let builder = &mut self.decoder.builder;
        if !operation.op.writes_int() {
            known!(operation.op != AluOp::FDot3R, "the meaning of fdot3r");
            return Ok(float::dot(builder, pairs));
        }
        // The low three bits are those of the plain comparison; bit 3 asks for all lanes.
        let code = operation.op as u8;
        let Some(compare) = AluOp::from_code(code & !0x18) else {
            return Err(Fault::unknown(operation.op.name()));
        };
        let combine = if code & 8 != 0 { AluOp::IAnd } else { AluOp::IOr };
        let mut result = None;
        for &[a, b] in pairs {
            let truth = if compare.reads_int() {
                integer::compute(builder, compare, 4, a, b)?
            } else {
                float::compute_single(builder, compare, a[0], b[0]).map(|truth| [truth; 2])?
            };
            result = Some(match result {
                Some(others) => integer::compute(builder, combine, 4, others, truth)?,
                None => truth,
            });
        }
        Ok(result.unwrap_or([Value::POISON; 2]))
    }

    /// Chooses bit by bit. Mesa's table says that the opcode names the unit with the condition.
    fn select(&mut self, operation: &Operation, lane: usize, a: Lane, b: Lane) -> Result<Lane> {
        let Operation { op, width, .. } = *operation;
        let mut result = [Value::POISON; 2];
        for word in 0..width.div_ceil(4) {
            let (unit, offset, bytes) = match op.selects_per_lane() {
                true => (Unit::VMul, lane * width + 4 * word, width.min(4)),
                false => (Unit::SAdd, 12, 4),
            };
            let Some(condition) = self.written.condition(unit, offset, bytes) else {
                let message =
                    format!("{} needs {} to write its condition to r31", op.name(), unit.name());
                return Err(Fault::rule(4, message));
            };
            let builder = &mut self.decoder.builder;
            let condition = builder.extract(condition, offset % 4, bytes, true);
            result[word] = builder.apply(kernel::select(), &[a[word], b[word], condition]);
        }
        Ok(result)
    }

    /// Both sources of a lane, widened and modified; or, `as_bits`, fp16s left as they are.
    fn operands(&mut self, operation: &Operation, lane: usize, as_bits: bool) -> Result<[Lane; 2]> {
        let Operation { unit, op, width, .. } = *operation;
        let mut operands = [[Value::ZERO; 2]; 2];
        for n in (0..2).filter(|&n| sources_read(op)[n]) {
            let source = &operation.sources[n];
            let (raw, offset, size) = match source.origin {
                Origin::Inline(bits) => ([Value::Constant(bits.into()); 2], 0, width.min(2)),
                Origin::Register(number) => {
                    let size = if source.widens { width / 2 } else { width };
                    let offset = usize::from(source.offsets[lane]);
                    let low = self.word(unit, number, offset, size.min(4))?;
                    let high = if size == 8 {
                        self.word(unit, number, source.offsets[lane + 2].into(), 4)?
                    } else {
                        low
                    };
                    ([low, high], offset % 4, size)
                }
            };
            let builder = &mut self.decoder.builder;
            operands[n] = if as_bits {
                [builder.extract(raw[0], offset, size, false); 2]
            } else if op.reads_int() {
                integer::widen(builder, operation, source.modifier, raw, offset, size)
            } else {
                float::widen(builder, width, source.modifier, raw, offset, size)?
            };
        }
        Ok(operands)
    }

    /// The word that holds these bytes of a source register.
    fn word(&mut self, unit: Unit, number: u8, offset: usize, bytes: usize) -> Result<Value> {
        let (component, wanted) = (offset / 4, byte_mask(offset, bytes));
        let decoder = &mut *self.decoder;
        match number {
            ..reg::FILE_SIZE if reg::FILE_SIZE - number <= decoder.declared.uniform_registers => {
                let index = reg::FILE_SIZE - 1 - number;
                *decoder.uniforms_read.entry(index).or_default() |= wanted;
                Ok(decoder.builder.uniform(index * 4 + component as u8))
            }
            ..reg::FILE_SIZE => {
                let writes_out =
                    self.bundle.branch.is_some_and(|branch| branch.op() == BranchOp::Writeout);
                let is_diverted =
                    writes_out && number == reg::WRITEOUT_STATE && unit.is_second_stage();
                require!(
                    !is_diverted || wanted & self.written.bytes(number, is_first_stage) == 0,
                    8,
                    "a write to r1 in a writeout bundle does not reach the second stage"
                );
                let is_written =
                    |units: &dyn Fn(Unit) -> bool| wanted & self.written.bytes(number, units) != 0;
                if is_written(&|other| other.is_second_stage() == unit.is_second_stage()) {
                    decoder.usage.add("alu.reads", "what an earlier unit of its stage overwrites");
                }
                if writes_out
                    && number == reg::WRITEOUT_COLOUR
                    && unit.is_second_stage()
                    && is_written(&is_first_stage)
                {
                    decoder.usage.add("alu.reads", "the colour that its bundle writes out");
                }
                decoder.read(decoder.work_register(number)?, component)
            }
            24 | 25 => {
                let wrote_all =
                    |&other: &Unit| wanted & !self.written.bytes(number, |unit| unit == other) == 0;
                match [Unit::VMul, Unit::SAdd].into_iter().find(wrote_all) {
                    Some(writer) if unit.is_second_stage() => {
                        Ok(self.written.forwarded[writer as usize][component])
                    }
                    _ => Err(Fault::rule(
                        3,
                        format!("r{number} is read, but no earlier stage of the bundle wrote it"),
                    )),
                }
            }
            reg::CONSTANT => match &self.bundle.constants {
                Some(block) => {
                    Ok(Value::Constant(u32::from_le_bytes(block.as_chunks().0[component])))
                }
                None => Err(Fault::rule(2, "r26 is read in a bundle without constants")),
            },
            27 => Err(Fault::rule(5, "only the load/store pipe reads r27")),
            28 | 29 => {
                require!(!decoder.quirks.register_aliasing, 5, "this GPU has no r{number}");
                decoder.read(Register::TextureResult(number - reg::TEXTURE), component)
            }
            reg::CONDITION => {
                require!(
                    component < 2,
                    4,
                    "as a source, r31.zw is the stack pointer and no condition"
                );
                decoder.usage.add("alu.program_counter", component);
                Ok(Value::Constant((self.address >> (32 * component)) as u32))
            }
            _ => Err(Fault::unknown(format!("a read of r{number}"))),
        }
    }
}
