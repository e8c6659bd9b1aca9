//! The branch that ends an arithmetic bundle: jumps, discards, and the two that deal with the tile.
//!
//! Source: `emit_branch` in Mesa's `midgard_emit.c`, and `mir_schedule_alu`.

use embla_hw::isa::{AluBundle, Branch, BranchOp, CallMode, Condition, Tag, Unit, reg};

use super::Decoder;
use super::alu::Written;
use super::builder::Value;
use super::fetch::{Fetched, Listing};
use super::registers::byte_mask;
use crate::fault::{Fault, Result, known, require};
use crate::shader::Stage;
use crate::shader::ops::{Exit, Register, Test, Word, WriteoutState};

impl Decoder {
    pub(super) fn branch(
        &mut self,
        bundle: &AluBundle,
        fetched: &Fetched,
        written: &Written,
        listing: &Listing,
    ) -> Result<Exit> {
        let tag = fetched.bundle.tag;
        require!(
            tag.is_tile_alu() == (bundle.touches_tile() && !self.quirks.no_high_alu_tags),
            9,
            "tag {:#x} does not suit this bundle on the {}",
            tag as u8,
            self.declared.gpu
        );
        let Some(branch) = bundle.branch else {
            return Ok(Exit::Continue);
        };
        let test = self.test(branch, written)?;
        let is_conditional = !matches!(test, Test::Always);
        if is_conditional && written.bytes(reg::CONDITION, |unit| !unit.is_second_stage()) != 0 {
            self.usage.add("branch.beside", "select");
        }
        known!(!(bundle.touches_tile() && is_conditional), "a conditional {:?}", branch.op());
        known!(
            !bundle.touches_tile() || self.has_tile(),
            "{:?} in a shader without a tile",
            branch.op()
        );
        let target = listing.block_at(branch.target_tag(), fetched.target_of(branch));
        match branch.op() {
            BranchOp::Invalid => Err(Fault::unknown("a branch opcode")),
            BranchOp::Jump | BranchOp::Conditional => Ok(Exit::Branch { test, target }),
            BranchOp::Discard => {
                known!(self.is_stage(Stage::Fragment), "a discard outside a fragment shader");
                require!(
                    branch.target_tag() == Tag::Invalid && branch.offset() == 2,
                    1,
                    "a discard has tag 0 and offset 2"
                );
                self.behaviour.discards = true;
                Ok(Exit::Discard(test))
            }
            BranchOp::TilePending => {
                let is_loop =
                    fetched.target_of(branch) == fetched.address && branch.target_tag() == tag;
                require!(is_loop, 9, "the branch that waits for the tile does not loop on itself");
                Ok(Exit::WaitForTile)
            }
            BranchOp::Writeout => {
                require!(
                    branch.target_tag() != Tag::End,
                    8,
                    "a writeout that fails is not retried"
                );
                Ok(Exit::Writeout { state: self.writeout(written)?, retry: target })
            }
        }
    }

    fn test(&mut self, branch: Branch, written: &Written) -> Result<Test> {
        let form = match branch {
            Branch::Jump(word) => {
                known!(word.call_mode() == CallMode::Plain, "a jump with {:?}", word.call_mode());
                "compact"
            }
            Branch::Compact(_) => "compact",
            Branch::Extended(word) => {
                require!(
                    word.op() != BranchOp::Jump,
                    12,
                    "a far jump must use the conditional form"
                );
                known!(word.call_mode() == CallMode::Unset, "a branch with {:?}", word.call_mode());
                "extended"
            }
        };
        let condition = branch.condition();
        let test = match condition {
            Some(Condition::Always) => Test::Always,
            Some(Condition::True) => Test::True(self.condition(written)?),
            Some(Condition::False) => Test::False(self.condition(written)?),
            Some(Condition::Never) | None => return Err(Fault::unknown("a branch's truth table")),
        };
        let kind = if condition == Some(Condition::Always) { "always" } else { "if" };
        self.usage.add("branch", format_args!("{:?} {form} {kind}", branch.op()));
        Ok(test)
    }

    fn condition(&mut self, written: &Written) -> Result<Word> {
        match written.condition(Unit::SMul, 12, 4) {
            Some(value) => Ok(self.builder.source(value)),
            None => Err(Fault::rule(4, "a conditional branch needs smul to write r31.w")),
        }
    }

    fn writeout(&mut self, written: &Written) -> Result<WriteoutState> {
        let colour = written.bytes(reg::WRITEOUT_COLOUR, |_| true);
        require!(colour == u16::MAX, 8, "a writeout's bundle does not write all of r0");
        let bytes = written.bytes(reg::WRITEOUT_STATE, |_| true);
        let [depth, stencil, target, link] =
            [0, 4, 8, 12].map(|offset| bytes & byte_mask(offset, 4) != 0);
        require!(link, 8, "a writeout's bundle does not write the return address to r1.w");
        known!(
            !(self.is_stage(Stage::Blend) && (depth || stencil)),
            "depth or stencil from a blend shader"
        );
        for unit in Unit::ALL {
            let [colour, state] = [reg::WRITEOUT_COLOUR, reg::WRITEOUT_STATE]
                .map(|number| written.bytes(number, |other| other == unit));
            // Mesa keeps VLUT from writing any w in a writeout's bundle.
            let parts = [
                ("colour", colour & 0xfff),
                ("alpha", colour >> 12),
                ("depth", state & 0xf),
                ("stencil", state & 0xf0),
                ("target", state & 0xf00),
                ("return", state >> 12),
            ];
            for (part, _) in parts.into_iter().filter(|&(_, bytes)| bytes != 0) {
                self.usage.add("writeout.unit", format_args!("{part} {}", unit.name()));
            }
        }
        if written.bytes(reg::CONDITION, |_| true) != 0 {
            self.usage.add("writeout.beside", "select");
        }
        // A blend shader may read r2, and a retry rewrites r0 with itself: neither may be stale.
        for register in [Register::Work(0), Register::Work(2)] {
            self.builder.sources(register.words().map(Value::Row));
        }
        self.behaviour.writes_out = true;
        self.behaviour.writes_depth |= depth;
        self.behaviour.writes_stencil |= stencil;
        Ok(WriteoutState { depth, stencil, target })
    }
}
