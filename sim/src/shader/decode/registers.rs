//! Which storage a register number means, and who may touch it when.
//!
//! Source: the register classes in Mesa's `midgard_ra.c`, and `mir_can_run_ooo`.

use embla_hw::isa::{Body, reg};

use super::Decoder;
use super::builder::{Part, Value};
use super::fetch::Fetched;
use crate::fault::{Fault, Result, require};
use crate::shader::Stage;
use crate::shader::ops::Register;

const BLEND_REGISTERS: u8 = 8;

/// A texture result that has yet to arrive.
#[derive(Clone, Copy)]
pub(super) struct InFlight {
    pub register: Register,
    pub byte_mask: u16,
    /// How many bundles after the current one may run first.
    pub bundles: u8,
}

/// The bits for `bytes` bytes from `offset`, in a mask of a register's sixteen.
pub(super) fn byte_mask(offset: usize, bytes: usize) -> u16 {
    (((1u32 << bytes) - 1) << offset) as u16
}

impl Decoder {
    /// Moves on to `fetched`, which may be covered by an out-of-order count.
    pub(super) fn advance_in_flight(&mut self, fetched: &Fetched) -> Result<()> {
        self.in_flight = self.in_flight.and_then(|texture| {
            Some(InFlight { bundles: texture.bundles.checked_sub(1)?, ..texture })
        });
        if self.in_flight.is_some() {
            let is_texture = matches!(fetched.bundle.body, Body::Texture(_));
            require!(!is_texture, 10, "an out-of-order count covers a texture operation");
            require!(
                fetched.branch().is_none() && !fetched.is_branch_target,
                10,
                "an out-of-order count covers a branch or its target"
            );
        }
        Ok(())
    }

    pub(super) fn work_register(&self, number: u8) -> Result<Register> {
        let declared = self.declared.work_registers;
        if self.is_stage(Stage::Blend) {
            let limit = declared.min(BLEND_REGISTERS);
            require!(
                number < limit,
                13,
                "a blend shader uses r{number} and may have {limit} registers"
            );
        }
        require!(
            number < declared,
            6,
            "r{number} is beyond the {declared} declared work registers"
        );
        Ok(Register::Work(number))
    }

    /// The register that a result goes to, unless it is one that dies with its bundle.
    pub(super) fn destination(&self, number: u8) -> Result<Register> {
        match number {
            ..reg::FILE_SIZE => self.work_register(number),
            26 | 27 => Ok(Register::LoadStore(number - reg::LDST)),
            28 | 29 if !self.quirks.register_aliasing => {
                Ok(Register::TextureOperand(number - reg::TEXTURE))
            }
            28 | 29 => Err(Fault::rule(5, format!("this GPU has no r{number}"))),
            24 | 25 => Err(Fault::rule(3, format!("r{number} is written outside the first stage"))),
            _ => Err(Fault::unknown(format!("a write to r{number}"))),
        }
    }

    pub(super) fn read(&self, register: Register, component: usize) -> Result<Value> {
        require!(
            self.in_flight.is_none_or(|texture| texture.register != register),
            10,
            "a texture result is read within its out-of-order count"
        );
        Ok(Value::Row(register.word(component)))
    }

    /// Writes up to four bytes of one word, `offset` bytes into the register.
    pub(super) fn write(
        &mut self,
        register: Register,
        offset: usize,
        bytes: usize,
        value: Value,
    ) -> Result<()> {
        let races = |texture: InFlight| {
            texture.register == register && texture.byte_mask & byte_mask(offset, bytes) != 0
        };
        require!(
            !self.in_flight.is_some_and(races),
            10,
            "a texture result is overwritten before it arrives"
        );
        self.builder.write(register.word(offset / 4), Part { offset: offset % 4, bytes, value });
        Ok(())
    }
}
