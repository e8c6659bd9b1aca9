//! The control and evaluation stages.
//!
//! A control shader's invocation keeps its own vertex in registers. Only the patch's outputs, and
//! those that another invocation reads, go through memory as they are stored.

use super::record::{Held, Layout, Name, Record, VECTOR, accessed, elements, load_words};
use super::{Context, Thread, address, divide};
use crate::abi::{FrontValue, TessellationLevels};
use crate::ir::{Alu, Builder, Inst, Op, Rewrite, Scalar, Shader, Slot, Src, SystemValue};
use crate::passes::gather::crosses_invocations;
use crate::passes::lower::helpers::writes_memory;

/// The outputs that a control shader reads for another invocation's vertex.
pub(crate) fn shared_outputs(shader: &Shader) -> Layout {
    let read = accessed(shader, |inst| match inst.op {
        Op::LoadOutput(io) if crosses_invocations(shader, &inst.srcs) => Some(io),
        _ => None,
    });
    Layout(read.into_keys().collect())
}

/// The levels of every patch, if each is only ever given one constant. One that is not given at
/// all is undefined, so it does not matter which invocations store.
pub(crate) fn constant_levels(shader: &Shader) -> Option<TessellationLevels> {
    let mut levels = [None; 8];
    for inst in &shader.insts {
        let Op::StoreOutput(io) = inst.op else { continue };
        let first = match io.slot {
            Slot::TessLevelOuter => 0,
            Slot::TessLevelInner => 4,
            _ => continue,
        };
        let bits = shader.splat_constant(inst.srcs[0])? as u32;
        for element in elements(shader, io, inst.srcs[1]) {
            let level = levels.get_mut(first + usize::from(io.location + element))?;
            level.replace(bits).is_none_or(|old| old == bits).then_some(())?;
        }
    }
    Some(levels.map(|bits| f32::from_bits(bits.unwrap_or(0))))
}

/// Drops a control shader's barriers if nothing that they could order comes before them. Says
/// whether any is left.
pub(super) fn settle_barriers(shader: &mut Shader) -> bool {
    let shared = shared_outputs(shader);
    let (mut has_shared, mut loops, mut matters) = (false, 0, false);
    for inst in &shader.insts {
        match inst.op {
            Op::Loop(_) => loops += 1,
            Op::EndLoop => loops -= 1,
            Op::Barrier(_) => matters |= has_shared || loops > 0,
            Op::StoreOutput(io) | Op::LoadOutput(io) => {
                has_shared |= io.patch || !shared.0.is_empty()
            }
            Op::Load(access) => has_shared |= !access.constant,
            op => has_shared |= writes_memory(&op) || matches!(op, Op::Image(_)),
        }
    }
    let is_dropped = |op: &Op| !matters && matches!(op, Op::Barrier(_));
    shader.rewrite_if_any(is_dropped, |_, _, inst| {
        if is_dropped(&inst.op) { Rewrite::Remove } else { Rewrite::Keep }
    });
    matters
}

fn patch_record<'a>(b: &mut Builder, cx: &mut Context<'a, '_>, patch: Src) -> Record<'a> {
    let base = address(b, cx.tables, FrontValue::Patches, 0);
    Record::new(b, &cx.link.patch, base, patch)
}

pub(super) struct Control {
    number: Src,
    patch: Src,
    invocation: Src,
    invocations: u32,
}

impl Thread for Control {
    fn start(b: &mut Builder, _: &mut Context, number: Src) -> Self {
        let invocations = b.shader.modes.tessellation.output_vertices.unwrap_or(1);
        let (patch, invocation) = divide(b, number, invocations);
        Self { number, patch, invocation, invocations }
    }

    fn lower(
        &self,
        b: &mut Builder,
        cx: &mut Context,
        held: &Held,
        inst: &Inst,
    ) -> Option<Rewrite> {
        Some(match inst.op {
            Op::System(SystemValue::InvocationId) => Rewrite::Replace(self.invocation),
            Op::LoadOutput(io) if io.patch => {
                Rewrite::Replace(patch_record(b, cx, self.patch).load(b, io, inst))
            }
            Op::StoreOutput(io) if io.patch => {
                patch_record(b, cx, self.patch).store(b, io, inst);
                Rewrite::Remove
            }
            Op::LoadOutput(io) => {
                let vertex = *inst.srcs.get(1).filter(|it| it.value != self.invocation.value)?;
                let vertex = b.alu_imm(Alu::UMin, vertex, (self.invocations - 1).into());
                let first = b.isub(self.number, self.invocation);
                let number = b.iadd(first, vertex);
                Rewrite::Replace(cx.output(b, number).load(b, io, inst))
            }
            Op::StoreOutput(io) => {
                held.store(b, io, inst);
                let stored = elements(&b.shader, io, inst.srcs[1]);
                let [first, last] = [stored.start, stored.end - 1].map(|it| Name::at(io, it).0);
                let record = cx.output(b, self.number);
                held.flush(b, record, |name| {
                    (first..=last).contains(&name) && cx.link.shared.0.contains(&name)
                });
                Rewrite::Remove
            }
            _ => return cx.read(b, self.patch, inst),
        })
    }

    fn end(&self, b: &mut Builder, cx: &mut Context, held: &Held, number: Src) {
        let record = cx.output(b, number);
        held.flush(b, record, |name| !cx.link.shared.0.contains(&name));
    }
}

pub(super) struct Evaluation {
    /// A [`DomainPoint`](crate::abi::DomainPoint).
    point: Src,
}

impl Thread for Evaluation {
    fn start(b: &mut Builder, cx: &mut Context, number: Src) -> Self {
        let points = address(b, cx.tables, FrontValue::Input, 1);
        let offset = b.alu_imm(Alu::IMul, number, VECTOR.bytes().into());
        Self { point: load_words(b, points, offset, VECTOR) }
    }

    fn lower(&self, b: &mut Builder, cx: &mut Context, _: &Held, inst: &Inst) -> Option<Rewrite> {
        let patch = self.point.lane(3);
        Some(Rewrite::Replace(match inst.op {
            Op::System(SystemValue::TessCoord) => b.bitcast(self.point.pick(0..3), Scalar::F32),
            Op::LoadInput(io) if io.patch => patch_record(b, cx, patch).load(b, io, inst),
            _ => return cx.read(b, patch, inst),
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir;

    fn control(body: &str) -> Shader {
        let prologue = "shader.tesc
            %0: i32 = const 0
            %level: f32 = const 5.0
            %own: i32 = system.invocation_id
            %in: f32 = load_input.generic %0, %own";
        ir::parse(&format!("{prologue}\n{body}")).unwrap()
    }

    #[test]
    fn a_barrier_stays_only_if_another_invocation_reads_what_came_before() {
        let stays = |vertex| {
            settle_barriers(&mut control(&format!(
                "store_output.generic %in, %0, %own
                barrier.workgroup
                %out: f32 = load_output.generic %0, {vertex}
                store_output.generic[location=1] %out, %0, %own"
            )))
        };
        assert_eq!([stays("%own"), stays("%0")], [false, true]);
    }

    #[test]
    fn levels_are_constant_only_if_every_store_is() {
        let levels = |value| {
            constant_levels(&control(&format!("store_output.tess_level_inner[patch] {value}, %0")))
        };
        assert_eq!(levels("%level"), Some([0.0, 0.0, 0.0, 0.0, 5.0, 0.0, 0.0, 0.0]));
        assert_eq!(levels("%in"), None);
    }
}
