//! A load/store bundle: how its two operations may pair, their registers, and the operations that
//! only move data between registers.
//!
//! Source: `mir_schedule_ldst` in Mesa's `midgard_schedule.c`, and `load_store_from_instr`.

use embla_hw::isa::{LdStClass, LdStOp, LdStReg, LdStWord, reg};

use super::Decoder;
use super::builder::Value;
use crate::fault::{Fault, Result, known, require};
use crate::planted::{self, Defect};
use crate::shader::kernel::kernel;
use crate::shader::ops::{Action, Register, SHARED_ADDRESS};
use crate::shader::{Stage, math};

/// Lowers one operation of a pair.
pub(super) struct Access<'a> {
    pub decoder: &'a mut Decoder,
    pub op: LdStOp,
    pub word: LdStWord,
    /// The words of r26 and r27 that the pair's first operation wrote, if this is the second.
    clobbered: u8,
}

fn opcode(word: LdStWord) -> Result<LdStOp> {
    word.op().ok_or_else(|| Fault::unknown(format!("load/store opcode {:#04x}", word.opcode())))
}

/// The bytes that an operation moves by address.
pub(super) fn memory_bytes(word: LdStWord) -> u64 {
    use LdStClass::{Atomic, Load, LoadUbo, Store};
    let addressed = word.op().filter(|op| matches!(op.class(), Atomic | Load | LoadUbo | Store));
    addressed.map_or(0, |op| op.bytes() as u64)
}

fn is_full_varying_store(op: LdStOp) -> bool {
    op.class() == LdStClass::StoreVarying && op.bytes() == 4
}

impl Decoder {
    pub(super) fn load_store_bundle(&mut self, words: [LdStWord; 2]) -> Result<()> {
        let ops = [opcode(words[0])?, opcode(words[1])?];
        if !ops.contains(&LdStOp::Nop) {
            let [first, second] = ops.map(LdStOp::name);
            require!(
                is_full_varying_store(ops[0]) == is_full_varying_store(ops[1]),
                7,
                "{first} is paired with {second}"
            );
        }
        self.usage
            .add("load_store.pair", format_args!("{:?} {:?}", ops[0].class(), ops[1].class()));
        let has_result = |op: LdStOp| op != LdStOp::Nop && !op.is_store();
        if ops.into_iter().all(has_result)
            && words[0].reg() == words[1].reg()
            && words[0].mask() & words[1].mask() != 0
        {
            self.usage.add("load_store.pair", "with one destination");
        }
        self.keep_apart(ops, words)?;
        let mut clobbered = 0;
        let loses_store = planted::is(Defect::PairedStoreLost)
            && ops.iter().any(|op| op.class() == LdStClass::LoadUbo);
        let runs = |&(op, _): &(LdStOp, _)| op != LdStOp::Nop && !(loses_store && op.is_store());
        for (op, word) in ops.into_iter().zip(words).filter(runs) {
            self.usage.add("load_store.op", op.name());
            Access { decoder: self, op, word, clobbered }
                .lower()
                .map_err(|fault| fault.field(op.name()))?;
            self.builder.end_stage();
            if !op.is_store() && matches!(word.reg(), 26 | 27) {
                clobbered = word.mask() << (4 * (word.reg() - reg::LDST));
            }
        }
        Ok(())
    }

    /// The order within a pair is unknown, so one may not write memory that the other uses.
    fn keep_apart(&mut self, ops: [LdStOp; 2], words: [LdStWord; 2]) -> Result<()> {
        use LdStClass::{Atomic, Load, Store};
        let classes = ops.map(LdStOp::class);
        if classes == [Load; 2]
            || !classes.iter().all(|class| matches!(class, Atomic | Load | Store))
        {
            return Ok(());
        }
        let mut footprint = |n: usize| {
            Access { decoder: self, op: ops[n], word: words[n], clobbered: 0 }.footprint()
        };
        let ((first, first_bytes), (second, second_bytes)) = (footprint(0)?, footprint(1)?);
        if first.space == second.space {
            let builder = &mut self.builder;
            let pair =
                [(first.address(builder)?, first_bytes), (second.address(builder)?, second_bytes)];
            builder.request(Action::Disjoint(pair), 0);
        }
        Ok(())
    }
}

impl Access<'_> {
    fn lower(&mut self) -> Result<()> {
        let loaded = match self.op.class() {
            LdStClass::Nop => return Ok(()),
            LdStClass::Store => return self.store(),
            LdStClass::StoreVarying => return self.store_varying(),
            LdStClass::StoreImage => return self.store_image(),
            LdStClass::Convert => self.convert()?,
            LdStClass::Address => self.effective_address()?,
            LdStClass::Atomic => self.atomic()?,
            LdStClass::Load | LdStClass::LoadUbo => self.load()?,
            LdStClass::LoadAttribute => self.load_attribute()?,
            LdStClass::LoadVarying => self.load_varying()?,
            LdStClass::LoadImage | LdStClass::ImageAddress => self.load_image()?,
            LdStClass::LoadSpecial => self.load_special()?,
            LdStClass::LoadTile => self.load_tile()?,
        };
        let register = self.decoder.destination(self.word.reg())?;
        for lane in self.written_lanes() {
            // An atomic's swizzle names its operand instead.
            let component = if self.op.class() == LdStClass::Atomic {
                lane
            } else {
                self.word.swizzle().get(lane)
            };
            self.decoder.write(register, 4 * lane, 4, loaded[component])?;
        }
        Ok(())
    }

    fn written_lanes(&self) -> impl Iterator<Item = usize> + use<> {
        let mask = self.word.mask();
        (0..4).filter(move |lane| mask >> lane & 1 != 0)
    }

    /// The set of loaded words that reach the destination.
    pub(super) fn used_words(&self) -> u8 {
        self.written_lanes().fold(0, |used, lane| used | 1 << self.word.swizzle().get(lane))
    }

    pub(super) fn note(&mut self, detail: impl std::fmt::Display) {
        self.decoder.usage.add("load_store.form", format_args!("{:?} {detail}", self.op.class()));
    }

    pub(super) fn source(&mut self, number: LdStReg, component: usize) -> Result<Value> {
        known!(component < 4, "a source that runs off the end of its register");
        let register = match number {
            LdStReg::R26 | LdStReg::R27 => {
                let is_clobbered = self.clobbered >> (4 * number as usize + component) & 1 != 0;
                require!(
                    !is_clobbered,
                    7,
                    "the second operation of a pair reads the first one's result"
                );
                return self.decoder.read(Register::LoadStore(number as u8), component);
            }
            LdStReg::Zero => return Ok(Value::ZERO),
            // A compare-exchange has no index, so a shader must add one to this itself.
            LdStReg::LocalStorage if component >= 2 && self.decoder.is_stage(Stage::Compute) => {
                self.note("address of workgroup storage");
                self.decoder.behaviour.uses_shared = true;
                return Ok(Value::Constant((SHARED_ADDRESS >> (32 * (component - 2))) as u32));
            }
            LdStReg::PcSp | LdStReg::LocalStorage => {
                return Err(Fault::unknown(format!(
                    "{number:?} as anything but the base of an access"
                )));
            }
            LdStReg::LocalId => Register::LocalId,
            LdStReg::GroupId => Register::GroupId,
            LdStReg::GlobalId => Register::GlobalId,
        };
        known!(self.decoder.is_stage(Stage::Compute), "{number:?} outside a compute shader");
        self.note(format_args!("{number:?}"));
        self.decoder.read(register, component)
    }

    /// The `n`th word of the argument.
    pub(super) fn argument(&mut self, n: usize) -> Result<Value> {
        self.source(self.word.arg_reg(), usize::from(self.word.arg_component()) + n)
    }

    /// The `n`th word of the index.
    pub(super) fn index(&mut self, n: usize) -> Result<Value> {
        self.source(self.word.index_reg(), usize::from(self.word.index_component()) + n)
    }

    /// The swizzled words of a store that are in the set `words`.
    pub(super) fn stored(&mut self, words: u8) -> Result<[Value; 4]> {
        let number = self.word.reg();
        require!(
            number < 2,
            5,
            "a store takes its value from r26 or r27, not from source {number}"
        );
        let mut value = [Value::POISON; 4];
        for lane in (0..4).filter(|lane| words >> lane & 1 != 0) {
            value[lane] = self.source(LdStReg::from_bits(number), self.word.swizzle().get(lane))?;
        }
        Ok(value)
    }

    fn convert(&mut self) -> Result<[Value; 4]> {
        let needed = match self.op {
            LdStOp::Mov => self.used_words(),
            LdStOp::CubeCoords => 0b111,
            LdStOp::ProjectY => self.used_words() | 1 << 1,
            LdStOp::ProjectZ => self.used_words() | 1 << 2,
            LdStOp::ProjectW => self.used_words() | 1 << 3,
            other => return Err(Fault::unknown(format!("the meaning of {}", other.name()))),
        };
        known!(self.word.arg_component() == 0, "a vector source that starts inside its register");
        known!(self.word.wide() == (self.op != LdStOp::Mov), "this size of component");
        let mut vector = [Value::POISON; 4];
        for component in (0..4).filter(|component| needed >> component & 1 != 0) {
            vector[component] = self.argument(component)?;
        }
        Ok(match self.op {
            LdStOp::Mov => vector,
            LdStOp::CubeCoords => self.cube_words(vector),
            projection => self.project(vector, projection as usize - LdStOp::Mov as usize),
        })
    }

    pub(super) fn cube_words(&mut self, mut direction: [Value; 4]) -> [Value; 4] {
        if planted::is(Defect::CubeAxesSwapped) {
            direction.swap(0, 1);
        }
        let [first, second] = [
            kernel!(|x: f32, y: f32, z: f32| math::cube_word(x, y, z, false)),
            kernel!(|x: f32, y: f32, z: f32| math::cube_word(x, y, z, true)),
        ]
        .map(|kernel| self.decoder.builder.apply(kernel, &direction[..3]));
        [first, second, Value::POISON, Value::POISON]
    }

    /// Divides each component by the one at `divisor`.
    pub(super) fn project(&mut self, vector: [Value; 4], divisor: usize) -> [Value; 4] {
        let divide = kernel!(|a: f32, b: f32| a / b);
        vector.map(|value| match value {
            Value::POISON => value,
            _ => self.decoder.builder.apply(divide, &[value, vector[divisor]]),
        })
    }
}
