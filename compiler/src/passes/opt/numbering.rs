//! Value numbering: finds an equal instruction whose result is still visible.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::ir::{Effect, Inst, Op, Shader, Src, Value};

/// The instructions of a shader under construction.
pub(super) struct Numbering {
    /// The values seen, by hash. Their instructions are in the shader, and a collision only loses
    /// one.
    seen: FxHashMap<u64, Seen>,
    /// The markers that opened the regions now open.
    regions: Vec<Value>,
    /// Counts the places where memory may have changed.
    writes: u32,
}

#[derive(Clone, Copy)]
struct Seen {
    value: Value,
    depth: u32,
    /// The `writes` before it, if it reads what may change.
    writes: u32,
}

impl Numbering {
    pub(super) fn with_capacity(insts: usize) -> Self {
        let seen = FxHashMap::with_capacity_and_hasher(insts, FxBuildHasher);
        Self { seen, regions: Vec::new(), writes: 0 }
    }

    /// Takes note of a control instruction that is about to become `value`.
    pub(super) fn follow(&mut self, op: &Op, value: Value) {
        if op.closes_region() {
            self.regions.pop();
        }
        if op.opens_region() {
            self.regions.push(value);
        }
        // Later trips see the writes of the whole body.
        self.writes += u32::from(op.is_loop());
    }

    /// An earlier result that will do for `inst`. If there is none, `inst` must be appended next.
    pub(super) fn find(&mut self, shader: &Shader, inst: &Inst) -> Option<Src> {
        let writes = match inst.op.effect() {
            // These see which invocations are active, and that changes without any write.
            Effect::Convergent if inst.op.needs_subgroup() => return None,
            Effect::Pure | Effect::ReadsConstant | Effect::Convergent => 0,
            Effect::Reads => self.writes,
            Effect::Writes | Effect::Control => {
                self.writes += 1;
                return None;
            }
        };
        let (value, depth) = (Value(shader.insts.len() as u32), self.regions.len() as u32);
        let fresh = Seen { value, depth, writes };
        let seen = self.seen.entry(FxBuildHasher.hash_one(inst)).or_insert(fresh);
        // A region that was open then is open still if the one now at its depth began no later.
        let is_visible = |seen: &Seen| {
            seen.depth == 0
                || self
                    .regions
                    .get(seen.depth as usize - 1)
                    .is_some_and(|&start| start < seen.value)
        };
        if seen.value != value
            && seen.writes == writes
            && is_visible(seen)
            && shader[seen.value] == *inst
        {
            return Some(Src::new(seen.value, inst.ty));
        }
        *seen = fresh;
        None
    }
}
