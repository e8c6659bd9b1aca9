//! The writeout branch, which hands r0 and r1 to the tile buffer.
//!
//! Source: `emit_fragment_store` in Mesa's `midgard_compile.c`, and `mir_schedule_alu`.

use super::{Batch, lanes_equal, split_by};
use crate::fault::{Result, require};
use crate::shader::ops::{Block, END, Register, WriteoutState};
use crate::shader::{Io, LANES, Mask, POISON, Stage, Writeout};

/// Stands for the caller's address in a blend shader's r1.w.
pub(super) const BLEND_RETURN: u32 = 0xb1e7_d000;

/// In r1.z: there is no colour.
const DEPTH_ALONE: u32 = 0xff;

/// How far each thread has come in its dealings with the tile.
#[derive(Default)]
pub(super) struct TileState {
    pub contended: bool,
    /// Has waited for earlier fragments.
    pub ready: Mask,
    failed: Mask,
    wrote_depth: Mask,
}

impl TileState {
    /// Under contention, every first attempt fails.
    pub(super) fn fails(&mut self, lanes: Mask) -> bool {
        let fails = self.contended && self.failed & lanes == 0;
        self.failed = if fails { self.failed | lanes } else { self.failed & !lanes };
        fails
    }
}

impl Batch<'_> {
    pub(super) fn write_out(
        &mut self,
        state: WriteoutState,
        block: &Block,
        io: &mut dyn Io,
    ) -> Result<()> {
        let lanes = self.active & !self.helpers;
        let is_blend = self.launch.program.declared.stage == Stage::Blend;
        let [depth, stencil, target, link] =
            Register::Work(1).words().map(|word| self.file.row(word));
        let expected = if is_blend { BLEND_RETURN } else { block.exit_address as u32 };
        require!(lanes & !lanes_equal(link, expected) == 0, 8, "r1.w is not the return address");
        if state.depth {
            require!(self.tile.wrote_depth & lanes == 0, 8, "depth is written twice");
            self.tile.wrote_depth |= lanes;
        }

        let colour = self.file.gather(Register::Work(0).words());
        let second = self.file.gather(Register::Work(2).words());
        let target = if state.target { target } else { &[0; LANES] };
        for (lane, lanes) in split_by(&[target], lanes) {
            let word = target[lane];
            let (target, chunk) =
                if word == DEPTH_ALONE { (None, 0) } else { (Some(word >> 8), word as u8) };
            require!(
                target.is_none_or(|target| target < 8) && chunk < if is_blend { 16 } else { 1 },
                8,
                "r1.z is {word:#x}, which names no part of a target"
            );
            let writeout = Writeout {
                target: target.map(|target| target as u8),
                chunk,
                colour: &colour,
                second: &second,
                depth: state.depth.then_some(depth),
                stencil: state.stencil.then_some(stencil),
            };
            io.writeout(&writeout, lanes)?;
        }

        // Mesa keeps nothing in r0 to r3 across a writeout, which may call a blend shader.
        if !is_blend && block.next != END {
            for word in (0..4).flat_map(|n| Register::Work(n).words()) {
                self.file.write(word, &[POISON; LANES]);
            }
        }
        Ok(())
    }
}
