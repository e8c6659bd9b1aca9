//! Value numbering: finds an equal instruction whose result is still visible.

use rustc_hash::FxHashMap;

use crate::ir::{Builder, Effect, Inst, Op, Src, Value};

/// The instructions of a shader under construction.
#[derive(Default)]
pub(super) struct Numbering {
    /// Each instruction, with the `writes` before it if it reads what may change.
    seen: FxHashMap<(Inst, u32), Seen>,
    /// The markers that opened the regions now open.
    regions: Vec<Value>,
    /// Counts the places where memory may have changed.
    writes: u32,
}

#[derive(Clone, Copy)]
struct Seen {
    value: Value,
    depth: usize,
}

impl Numbering {
    /// Takes note of a control instruction that is about to become `value`.
    pub(super) fn follow(&mut self, op: &Op, value: Value) {
        if op.closes_region() {
            self.regions.pop();
        }
        if op.opens_region() {
            self.regions.push(value);
        }
        // Later trips see the writes of the whole body.
        self.writes += u32::from(*op == Op::Loop);
    }

    /// Appends `inst`, unless an earlier result will do.
    pub(super) fn add(&mut self, b: &mut Builder, inst: Inst) -> Src {
        let writes = match inst.op.effect() {
            // These see which invocations are active, and that changes without any write.
            _ if matches!(inst.op, Op::Ballot | Op::Shuffle) => return b.push(inst),
            Effect::Pure | Effect::ReadsConstant | Effect::Convergent => 0,
            Effect::Reads => self.writes,
            Effect::Writes | Effect::Control => {
                self.writes += 1;
                return b.push(inst);
            }
        };
        let fresh = Seen { value: Value(b.shader.insts.len() as u32), depth: self.regions.len() };
        let seen = self.seen.entry((inst.clone(), writes)).or_insert(fresh);
        // A region that was open then is open still if the one now at its depth began no later.
        let visible = seen.depth == 0
            || self.regions.get(seen.depth - 1).is_some_and(|&start| start < seen.value);
        if visible && seen.value != fresh.value {
            return Src::new(seen.value, inst.ty);
        }
        *seen = fresh;
        b.push(inst)
    }
}
