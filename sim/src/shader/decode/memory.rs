//! The load/store operations that take an address: loads, stores and atomics.
//!
//! Source: Mesa's `midgard_address.c`; `emit_global`, `emit_atomic` and `emit_ubo_read` in
//! `midgard_compile.c`; and `midgard_pack_common_store_mask`.

use embla_hw::isa::{IndexFormat, LdStClass, LdStOp, LdStReg};

use super::builder::{Builder, Value};
use super::integer;
use super::load_store::Access;
use super::registers::byte_mask;
use crate::fault::{Fault, Result, known};
use crate::shader::Stage;
use crate::shader::ops::{Action, Address, Atomic, Space};

/// An [`Address`] whose values are not yet tied to a step.
pub(super) struct Terms {
    pub space: Space,
    base: [Value; 2],
    index: [Value; 2],
    shift: u8,
    offset: i32,
}

impl Terms {
    /// Call this last before the request, which reads the address.
    pub(super) fn address(self, builder: &mut Builder) -> Result<Address> {
        let Self { space, base, index, shift, offset } = self;
        known!(shift < 8, "an index shifted by {shift}");
        let uniform = base.iter().chain(&index).all(|value| matches!(value, Value::Constant(_)));
        let (base, index) = (builder.sources(base), builder.sources(index));
        Ok(Address { space, base, index, shift, offset, uniform })
    }
}

fn update_of(op: LdStOp) -> fn(u64, u64, u64) -> u64 {
    use LdStOp::*;
    match op {
        AtomicAdd | AtomicAdd64 => |old, operand, _| old.wrapping_add(operand),
        AtomicAnd | AtomicAnd64 => |old, operand, _| old & operand,
        AtomicOr | AtomicOr64 => |old, operand, _| old | operand,
        AtomicXor | AtomicXor64 => |old, operand, _| old ^ operand,
        AtomicIMin | AtomicIMin64 => |old, operand, _| (old as i64).min(operand as i64) as u64,
        AtomicIMax | AtomicIMax64 => |old, operand, _| (old as i64).max(operand as i64) as u64,
        AtomicUMin | AtomicUMin64 => |old, operand, _| old.min(operand),
        AtomicUMax | AtomicUMax64 => |old, operand, _| old.max(operand),
        AtomicCmpXchg | AtomicCmpXchg64 => {
            |old, operand, compared| if old == compared { operand } else { old }
        }
        _ => |_, operand, _| operand,
    }
}

impl Access<'_> {
    fn base(&mut self) -> Result<(Space, [Value; 2])> {
        let (word, zero) = (self.word, [Value::ZERO; 2]);
        let (space, name) = match (word.arg_reg(), word.arg_component(), word.wide()) {
            (LdStReg::PcSp, 2, true) => (Space::Stack, "stack pointer"),
            (LdStReg::LocalStorage, 0, true) => (Space::Stack, "thread storage"),
            (LdStReg::LocalStorage, 2, true) => (Space::Shared, "workgroup storage"),
            (LdStReg::Zero, ..) => (Space::Global, "zero"),
            (_, component, wide) => {
                known!(
                    !wide || component.is_multiple_of(2),
                    "a 64-bit address in a register's middle"
                );
                self.note(if wide { "base 64" } else { "base 32" });
                let high = if wide { self.argument(1)? } else { Value::ZERO };
                return Ok((Space::Global, [self.argument(0)?, high]));
            }
        };
        self.note(format_args!("base {name}"));
        known!(
            space != Space::Shared || self.decoder.is_stage(Stage::Compute),
            "shared memory outside a compute shader"
        );
        self.decoder.behaviour.uses_stack |= space == Space::Stack;
        self.decoder.behaviour.uses_shared |= space == Space::Shared;
        Ok((space, zero))
    }

    fn terms(&mut self) -> Result<Terms> {
        let (space, base) = self.base()?;
        let index = if self.op.is_compare_exchange() || self.word.index_reg() == LdStReg::Zero {
            [Value::ZERO; 2]
        } else {
            self.note(format_args!("index {:?}", self.word.index_format()));
            let low = self.index(0)?;
            match self.word.index_format() {
                IndexFormat::Unset => return Err(Fault::unknown("index format 0")),
                IndexFormat::U64 => [low, self.index(1)?],
                IndexFormat::U32 => [low, Value::ZERO],
                IndexFormat::I32 => [low, integer::sign_of(&mut self.decoder.builder, low)],
            }
        };
        if self.word.offset() != 0 {
            self.note(if self.word.offset() < 0 { "negative offset" } else { "offset" });
        }
        Ok(Terms { space, base, index, shift: self.word.index_shift(), offset: self.word.offset() })
    }

    /// Mesa fills all 16 bits of the offset for a buffer of 64 KB, so they carry no sign.
    fn uniform_buffer_terms(&mut self) -> Result<Terms> {
        known!(self.word.offset() & 3 == 0, "a uniform buffer chosen by a register");
        let offset = self.word.ubo_offset() & 0xffff;
        if offset >= 1 << 15 {
            self.note("offset above 32 KB");
        }
        let space = Space::UniformBuffer(self.word.ubo_index());
        Ok(Terms {
            space,
            base: [Value::ZERO; 2],
            index: [self.index(0)?, Value::ZERO],
            shift: self.word.index_shift(),
            offset,
        })
    }

    pub(super) fn effective_address(&mut self) -> Result<[Value; 4]> {
        let terms = self.terms()?;
        known!(terms.space == Space::Global, "the address of the stack or of shared memory");
        let address = terms.address(&mut self.decoder.builder)?;
        Ok(self.decoder.builder.request(Action::Address(address), 0b11))
    }

    pub(super) fn load(&mut self) -> Result<[Value; 4]> {
        let terms = if self.op.class() == LdStClass::LoadUbo {
            self.uniform_buffer_terms()?
        } else {
            self.terms()?
        };
        let (address, bytes) = (terms.address(&mut self.decoder.builder)?, self.op.bytes());
        let used = self.used_words() & ((1 << bytes.div_ceil(4)) - 1);
        let load = Action::Load { address, bytes: bytes as u8, kept: self.bytes_touched() };
        let builder = &mut self.decoder.builder;
        let mut loaded = builder.request(load, used);
        let signed =
            matches!(self.op, LdStOp::LdI8 | LdStOp::LdI16 | LdStOp::LdUboI8 | LdStOp::LdUboI16);
        loaded[0] = builder.extract(loaded[0], 0, bytes.min(4), signed);
        Ok(loaded)
    }

    /// The bytes that matter to an access, as a mask from its address.
    fn bytes_touched(&self) -> u16 {
        let bytes = self.op.bytes();
        let spread = |parts: u8, size: usize| {
            (0..4)
                .filter(|n| parts >> n & 1 != 0)
                .fold(0, |mask, n| mask | byte_mask(n * size, size))
        };
        match self.op.class() {
            LdStClass::Store => spread(self.word.mask(), bytes.div_ceil(4)),
            LdStClass::Load | LdStClass::LoadUbo => {
                spread(self.used_words(), 4) & byte_mask(0, bytes)
            }
            _ => byte_mask(0, bytes),
        }
    }

    /// Where a load, a store or an atomic goes, for holding it against the other of its pair.
    pub(super) fn footprint(&mut self) -> Result<(Terms, u16)> {
        Ok((self.terms()?, self.bytes_touched()))
    }

    pub(super) fn store(&mut self) -> Result<()> {
        let bytes = self.op.bytes();
        let mask = self.bytes_touched();
        known!(mask & !byte_mask(0, bytes) == 0, "a mask wider than the store");
        if mask != byte_mask(0, bytes) {
            self.note(format_args!("part of {} bits", 8 * bytes));
        }
        let words =
            (0..4).filter(|n| mask >> (4 * n) & 0xf != 0).fold(0, |words, n| words | 1 << n);
        let (value, terms) = (self.stored(words)?, self.terms()?);
        self.decoder.behaviour.writes_memory |= terms.space == Space::Global;
        let address = terms.address(&mut self.decoder.builder)?;
        let value = self.decoder.builder.sources(value);
        self.decoder.builder.request(Action::Store { address, value, byte_mask: mask }, 0);
        Ok(())
    }

    pub(super) fn atomic(&mut self) -> Result<[Value; 4]> {
        let wide = self.op.bytes() == 8;
        let terms = self.terms()?;
        known!(terms.space != Space::Stack, "an atomic on the stack");
        self.decoder.behaviour.has_atomics = true;
        self.decoder.behaviour.writes_memory |= terms.space == Space::Global;
        let (register, component) = self.word.atomic_source();
        let (mut operand, mut compared) = ([Value::ZERO; 2], [Value::ZERO; 2]);
        for n in 0..self.op.bytes() / 4 {
            operand[n] = self.source(register, usize::from(component) + n)?;
            if self.op.is_compare_exchange() {
                compared[n] = self.index(n)?;
            }
        }
        let address = terms.address(&mut self.decoder.builder)?;
        let builder = &mut self.decoder.builder;
        let (operand, compared) = (builder.sources(operand), builder.sources(compared));
        let atomic = Atomic { address, wide, update: update_of(self.op), operand, compared };
        let [low, high, ..] = builder.request(Action::Atomic(atomic), if wide { 0b11 } else { 1 });
        Ok(if wide { [low, high, low, high] } else { [low; 4] })
    }
}
