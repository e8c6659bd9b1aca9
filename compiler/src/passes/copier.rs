//! Rebuilding a shader out of order, for passes that move or repeat whole regions.

use std::mem;
use std::ops::Range;

use crate::ir::{Builder, Flags, Inst, Remap, Shader, Src, Srcs, Value};

/// Appends an old shader's instructions to a new one, dropping whatever follows a `break`.
pub(super) struct Copier {
    /// The old shader's instructions. Its tables have moved to the new one.
    pub(super) old: Shader,
    pub(super) b: Builder,
    pub(super) remap: Remap,
    /// Constructs opened since the `break` that the new shader ends in.
    dead_depth: u32,
}

impl Copier {
    /// Takes `shader`, which [`Self::finish`] gives back.
    pub(super) fn new(shader: &mut Shader) -> Self {
        let mut old = Shader::new(shader.stage);
        old.insts = mem::take(&mut shader.insts);
        let mut shader = mem::replace(shader, Shader::new(old.stage));
        shader.insts.reserve(old.insts.len());
        let remap = Remap::new(old.insts.len());
        Self { old, b: Builder { shader, flags: Flags::default() }, remap, dead_depth: 0 }
    }

    pub(super) fn finish(self) -> Shader {
        self.b.finish()
    }

    /// Appends an instruction whose sources are old values, unless control cannot reach it.
    pub(super) fn append(&mut self, mut inst: Inst) -> Option<Src> {
        if self.b.has_jumped() {
            if self.dead_depth > 0 || !inst.op.closes_region() {
                self.dead_depth += u32::from(inst.op.opens_region());
                self.dead_depth -= u32::from(inst.op.closes_region());
                return None;
            }
            inst.srcs.clear();
        }
        self.remap.apply(&mut inst);
        Some(self.b.push(inst))
    }

    /// Appends `inst` in the place of an old instruction.
    pub(super) fn append_as(&mut self, old: Value, inst: Inst) {
        if let Some(new) = self.append(inst) {
            self.remap.set(old, new);
        }
    }

    pub(super) fn copy(&mut self, old: Value) {
        self.append_as(old, self.old[old].clone());
    }

    pub(super) fn copy_range(&mut self, range: Range<u32>) {
        range.for_each(|index| self.copy(Value(index)));
    }

    /// Makes the parameters after `marker` stand for what `jump` passes, all at once.
    pub(super) fn bind(&mut self, marker: Value, jump: Value) {
        if self.b.has_jumped() {
            return;
        }
        let passed: Srcs =
            self.old[jump].srcs.iter().filter_map(|&src| self.remap.src(src)).collect();
        for (param, src) in self.old.params(marker).zip(passed) {
            self.remap.set(param, src);
        }
    }
}
