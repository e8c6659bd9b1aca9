//! Turns the stages that the chip lacks, and the vertex shader before them, into compute shaders.
//!
//! [`abi::Front`] describes how they run. Needs descriptors to be flattened, and accesses to have
//! been gathered: the driver knows those to records by itself.

mod geometry;
pub(crate) mod record;
pub(crate) mod relay;
mod tessellation;
mod vertex;

use record::{Held, Layout, Name, Record, load_words, written};

use super::fragment_inputs::view_index;
use super::tables::Tables;
use crate::abi::{self, FrontValue, GraphicsKey};
use crate::ir::lowered::{Lowered, Memory};
use crate::ir::{
    Alu, AtomicOp, Builder, Inst, Op, Rewrite, Scalar, Shader, Slot, Src, Stage, SystemValue, Type,
};
use crate::passes::emit::{append, prepend, rewrite_with_prologue};

pub(crate) use geometry::describe_geometry;
pub(crate) use tessellation::{constant_levels, shared_outputs};

/// The threads of a workgroup whose invocations do not meet.
const GROUP_SIZE: u32 = 64;

/// A list of primitives, as the stage that reads it sees it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Primitives {
    pub(crate) layout: Layout,
    pub(crate) corners: u32,
    /// Indices name their records. Otherwise each has its own, in order.
    pub(crate) is_indexed: bool,
}

/// What a front stage is linked to.
#[derive(Clone, Debug, Default)]
pub(crate) struct Link {
    pub(crate) input: Primitives,
    pub(crate) output: Layout,
    pub(crate) patch: Layout,
    /// The outputs that a control shader reads for another invocation's vertex.
    pub(crate) shared: Layout,
    pub(crate) geometry: Option<abi::Geometry>,
}

/// What lowering any of the stages works with.
struct Context<'a, 'b> {
    tables: &'a mut Tables<'b>,
    key: &'a GraphicsKey,
    link: &'a Link,
}

/// What differs between the stages.
trait Thread: Sized {
    /// Emits what comes first in the thread of this number.
    fn start(b: &mut Builder, cx: &mut Context, number: Src) -> Self;

    /// Lowers an instruction, unless it is one that every stage treats alike.
    fn lower(&self, b: &mut Builder, cx: &mut Context, held: &Held, inst: &Inst)
    -> Option<Rewrite>;

    fn end(&self, b: &mut Builder, cx: &mut Context, held: &Held, number: Src) {
        let record = cx.output(b, number);
        held.flush(b, record, |_| true);
    }
}

pub(crate) fn lower_front(
    shader: &mut Shader,
    tables: &mut Tables,
    key: &GraphicsKey,
    link: &Link,
) -> bool {
    let cx = &mut Context { tables, key, link };
    match shader.stage {
        Stage::TessControl => {
            let meets = tessellation::settle_barriers(shader)
                .then_some(shader.modes.tessellation.output_vertices);
            run::<tessellation::Control>(shader, cx, meets.flatten());
        }
        Stage::TessEval => run::<tessellation::Evaluation>(shader, cx, None),
        Stage::Geometry => run::<geometry::Emitter>(shader, cx, None),
        _ => run::<vertex::Fetcher>(shader, cx, None),
    }
    true
}

/// `meeting` is the number of invocations that wait for each other, if any do.
fn run<T: Thread>(shader: &mut Shader, cx: &mut Context, meeting: Option<u32>) {
    let (outputs, mut started) = (written(shader), None);
    let place = &mut started;
    let prologue = move |b: &mut Builder| {
        let number = b.system(SystemValue::GlobalInvocationId).lane(0);
        if meeting.is_none() {
            let threads = value(b, cx.tables, FrontValue::Output).lane(2);
            let exists = b.ult(number, threads);
            b.effect(Op::If, &[exists]);
        }
        Option::insert(place, (T::start(b, cx, number), Held::new(b, outputs), number, cx))
    };
    rewrite_with_prologue(shader, prologue, |b, (thread, held, _, cx), _, inst| {
        thread.lower(b, cx, held, inst).unwrap_or_else(|| match inst.op {
            Op::System(SystemValue::ViewIndex) => {
                Rewrite::Replace(view_index(b, cx.tables, cx.key))
            }
            Op::LoadOutput(io) => Rewrite::Replace(held.load(b, io, inst)),
            Op::StoreOutput(io) => {
                held.store(b, io, inst);
                Rewrite::Remove
            }
            _ => Rewrite::Keep,
        })
    });
    let (thread, held, number, cx) = started.expect("the prologue has run");
    append(shader, |b| {
        thread.end(b, cx, &held, number);
        if meeting.is_none() {
            b.close(Op::Else, &[]);
            b.close(Op::EndIf, &[]);
        }
    });
    shader.stage = Stage::Compute;
    shader.modes.workgroup_size = Some([meeting.unwrap_or(GROUP_SIZE), 1, 1]);
}

fn value(b: &mut Builder, tables: &mut Tables, value: FrontValue) -> Src {
    tables.uniforms.system(b, abi::SystemValue::Front(value), Scalar::I32)
}

/// The first or the second address in a value.
fn address(b: &mut Builder, tables: &mut Tables, of: FrontValue, nth: u8) -> Src {
    let words = value(b, tables, of).pick(2 * nth..2 * nth + 2);
    b.bitcast(words, Scalar::I64)
}

/// The quotient and the remainder.
fn divide(b: &mut Builder, number: Src, divisor: u32) -> (Src, Src) {
    let quotient = b.alu_imm(Alu::UDiv, number, divisor.into());
    let whole = b.alu_imm(Alu::IMul, quotient, divisor.into());
    (quotient, b.isub(number, whole))
}

impl Primitives {
    /// The number of the record at a corner, or at the last if there is no such corner.
    fn number(&self, b: &mut Builder, tables: &mut Tables, primitive: Src, corner: Src) -> Src {
        let first = b.alu_imm(Alu::IMul, primitive, self.corners.into());
        let corner = b.alu_imm(Alu::UMin, corner, (self.corners - 1).into());
        let place = b.iadd(first, corner);
        if !self.is_indexed {
            return place;
        }
        let (list, offset) =
            (address(b, tables, FrontValue::Input, 1), b.alu_imm(Alu::Shl, place, 2));
        load_words(b, list, offset, Type::I32)
    }

    fn record(&self, b: &mut Builder, tables: &mut Tables, number: Src) -> Record<'_> {
        let base = address(b, tables, FrontValue::Input, 0);
        Record::new(b, &self.layout, base, number)
    }
}

impl<'a> Context<'a, '_> {
    fn output(&mut self, b: &mut Builder, number: Src) -> Record<'a> {
        let base = address(b, self.tables, FrontValue::Output, 0);
        Record::new(b, &self.link.output, base, number)
    }

    fn corner(&mut self, b: &mut Builder, primitive: Src, corner: Src) -> Record<'a> {
        let number = self.link.input.number(b, self.tables, primitive, corner);
        self.link.input.record(b, self.tables, number)
    }

    /// Lowers what reads the primitive. Its id travels in the records of its vertices.
    fn read(&mut self, b: &mut Builder, primitive: Src, inst: &Inst) -> Option<Rewrite> {
        let first = |b: &mut Builder| b.u32(0);
        Some(Rewrite::Replace(match inst.op {
            Op::LoadInput(io) => {
                let corner = inst.srcs.get(1).copied().unwrap_or_else(|| first(b));
                self.corner(b, primitive, corner).load(b, io, inst)
            }
            Op::System(SystemValue::PrimitiveId) => {
                let corner = first(b);
                self.corner(b, primitive, corner).vector(b, Name::of(Slot::PrimitiveId)).lane(0)
            }
            _ => return None,
        }))
    }
}

/// Makes a fragment shader count itself, for a query of pipeline statistics.
pub(crate) fn count_invocations(shader: &mut Shader, tables: &mut Tables) -> bool {
    prepend(shader, |b| {
        let is_helper = b.emit(Op::IsHelper, Type::BOOL, &[]);
        let counts = b.not(is_helper);
        b.if_then(counts, |b| {
            let srcs = [address(b, tables, FrontValue::Invocations, 0), b.u32(0), b.u32(1)];
            b.emit(Lowered::Atomic(AtomicOp::Add, Memory::Global), Type::I32, &srcs);
        });
    });
    true
}
