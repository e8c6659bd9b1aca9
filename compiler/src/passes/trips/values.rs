//! Turns single lanes of a shader's values into expressions, as they are asked for.

use rustc_hash::FxHashMap;

use crate::abi::{self, CostInput, MAX_PUSH_CONSTANT_BYTES, MAX_WORKGROUP_INVOCATIONS};
use crate::formula::{Binary, Expr, ExprId, Motion, Range, Sign, Unary};
use crate::ir::{
    Access, Alu, Dim, ImageOp, Inst, Op, Scalar, Shader, Signature, Space, Src, SystemValue, TexOp,
    Value,
};
use crate::passes::accesses::named_descriptor;
use crate::passes::flow::Flow;
use crate::passes::lower::tables::Tables;

/// How many operations deep a value is followed.
const MAX_DEPTH: u32 = 24;
/// The hardware's window coordinates have 16 bits.
const MAX_FRAG_COORD: f64 = 65536.0;

pub(super) struct Values<'a, 'b> {
    pub(super) shader: &'a Shader,
    pub(super) flow: &'a Flow,
    pub(super) tables: &'a mut Tables<'b>,
    known: FxHashMap<Src, ExprId>,
    /// The keys of `known`, in the order in which they were added.
    order: Vec<Src>,
    /// The lane that an expression stands for, where that can change while its operands do not.
    pub(super) origins: FxHashMap<ExprId, Src>,
    /// The rounds of the loops that have been run on their constants, by head.
    pub(super) fixed_rounds: FxHashMap<Value, Option<u32>>,
    depth: u32,
}

impl<'a, 'b> Values<'a, 'b> {
    pub(super) fn new(shader: &'a Shader, flow: &'a Flow, tables: &'a mut Tables<'b>) -> Self {
        let (known, order, origins, fixed_rounds) = Default::default();
        Self { shader, flow, tables, known, order, origins, fixed_rounds, depth: 0 }
    }

    /// The expression for one lane. Two lanes with the same expression are equal.
    pub(super) fn of(&mut self, lane: Src) -> ExprId {
        if let Some(&id) = self.known.get(&lane) {
            return id;
        }
        self.depth += 1;
        let is_word = matches!(lane.scalar(), Scalar::I32 | Scalar::F32);
        let id = if is_word && self.depth <= MAX_DEPTH { self.translate(lane) } else { None };
        let id = id.unwrap_or_else(|| self.unknown(lane, Range::ANY));
        self.depth -= 1;
        self.known.insert(lane, id);
        self.order.push(lane);
        id
    }

    /// A lane of a parameter of the loop at `head`: its first value, its current one and its next.
    pub(super) fn versions(&mut self, lane: Src, head: Value) -> [ExprId; 3] {
        let (shader, position) = (self.shader, (lane.value.0 - head.0 - 1) as usize);
        let passed = |jump: Value| lane.through(shader[jump].srcs[position]);
        [passed(head), lane, passed(self.flow.end(head))].map(|src| self.of(src))
    }

    /// Says that a loop's parameter is `id` from now on.
    pub(super) fn define(&mut self, lane: Src, id: ExprId) {
        self.origins.insert(id, lane);
        self.known.insert(lane, id);
    }

    pub(super) fn mark(&self) -> usize {
        self.order.len()
    }

    /// Forgets what was found out since `mark` about the values after `head`.
    pub(super) fn forget_since(&mut self, mark: usize, head: Value) {
        for lane in self.order.drain(mark..).filter(|lane| lane.value > head) {
            self.known.remove(&lane);
        }
    }

    /// Whether `id` is sure to stay the same while the loop at `head` runs.
    pub(super) fn is_invariant(&self, id: ExprId, head: Value) -> bool {
        self.leaves(id).is_some_and(|lanes| lanes.iter().all(|lane| lane.value < head))
    }

    /// A parameter of the loop at `head` that `id` is computed from.
    pub(super) fn param_in(&self, id: ExprId, head: Value) -> Option<Src> {
        let params = head.0 + 1..=head.0 + self.shader[head].srcs.len() as u32;
        self.leaves(id)?.into_iter().find(|lane| params.contains(&lane.value.0))
    }

    /// The lanes with which `id` can change, unless it is too large to search.
    fn leaves(&self, id: ExprId) -> Option<Vec<Src>> {
        const MAX_SIZE: usize = 64;
        let (mut lanes, mut work) = (Vec::new(), vec![id]);
        for _ in 0..MAX_SIZE {
            let Some(id) = work.pop() else { return Some(lanes) };
            match (self.origins.get(&id), self.tables.formula.get(id)) {
                (Some(&lane), _) => lanes.push(lane),
                (None, Expr::Unary(_, a)) => work.push(a),
                (None, Expr::Binary(_, a, b)) => work.extend([b, a]),
                (None, _) => {}
            }
        }
        None
    }

    /// What `id` is before any rounding to 16 bits.
    pub(super) fn unrelaxed(&self, mut id: ExprId) -> ExprId {
        while let Expr::Unary(Unary::Relax, inner) = self.tables.formula.get(id) {
            id = inner;
        }
        id
    }

    /// How `now` becomes `next` and by what step, unless that is by adding integers.
    pub(super) fn scaling(
        &mut self,
        now: ExprId,
        next: ExprId,
        relaxed: bool,
    ) -> Option<(Motion, ExprId)> {
        let Expr::Binary(op, a, b) = self.tables.formula.get(self.unrelaxed(next)) else {
            return None;
        };
        let commutes = matches!(op, Binary::Mul | Binary::FAdd);
        let (counter, step) = if commutes && self.unrelaxed(b) == now { (b, a) } else { (a, b) };
        if self.unrelaxed(counter) != now {
            return None;
        }
        let mut power = || {
            let one = self.tables.formula.constant(1);
            self.tables.formula.binary(Binary::Shl, one, step)
        };
        Some(match op {
            Binary::Mul => (Motion::Multiply, step),
            Binary::Shl => (Motion::Multiply, power()),
            Binary::Div(sign) => (Motion::Divide(sign), step),
            Binary::Shr(sign) => (Motion::Divide(sign), power()),
            Binary::FAdd => (Motion::FloatAdd { relaxed: relaxed || counter != now }, step),
            _ => return None,
        })
    }

    fn unknown(&mut self, lane: Src, range: Range) -> ExprId {
        let id = self.tables.formula.push(Expr::Within(range));
        self.origins.insert(id, lane);
        id
    }

    fn translate(&mut self, lane: Src) -> Option<ExprId> {
        let (shader, index) = (self.shader, lane.swizzle.get(0));
        let inst = &shader[lane.value];
        let id = match inst.op {
            Op::Const(bits) => {
                let word = self.tables.formula.constant(bits[usize::from(index)] as u32);
                self.typed(word, lane)
            }
            Op::Vec => self.of(inst.srcs[usize::from(index)]),
            Op::Alu(op) => self.alu(lane, op, inst)?,
            Op::Param => self.merge(lane)?,
            Op::System(value) => self.system(value, index)?,
            Op::Load(access) => {
                let word = self.load(access, inst, index)?;
                self.typed(word, lane)
            }
            Op::BufferSize => self.query(abi::SystemValue::Buffer, inst, 2)?,
            Op::Image(image) if image.op == ImageOp::Size && is_extent(image.shape.dim, index) => {
                self.query(abi::SystemValue::ImageSize, inst, index)?
            }
            Op::Tex(tex) if tex.op == TexOp::Size && is_extent(tex.shape.dim, index) => {
                let first_level = self.query(abi::SystemValue::TextureSize, inst, index)?;
                let any = self.unknown(lane, Range::ANY);
                self.tables.formula.binary(Binary::Min(Sign::Unsigned), first_level, any)
            }
            Op::Tex(tex) if tex.op == TexOp::Levels => {
                self.query(abi::SystemValue::TextureSize, inst, 3)?
            }
            Op::Tex(tex) if tex.op == TexOp::Samples => {
                self.query(abi::SystemValue::TextureSamples, inst, 0)?
            }
            _ => return None,
        };
        Some(self.relaxed(id, lane, inst))
    }

    /// A word of memory, as the type of `lane`.
    fn typed(&mut self, word: ExprId, lane: Src) -> ExprId {
        if lane.scalar().is_float() {
            self.tables.formula.unary(Unary::FromBits, word)
        } else {
            word
        }
    }

    /// A source or result of `inst`, which a later pass may narrow.
    fn relaxed(&mut self, id: ExprId, lane: Src, inst: &Inst) -> ExprId {
        let may_narrow = inst.flags.relaxed && lane.scalar().is_float() && inst.op != Op::Param;
        if may_narrow { self.tables.formula.unary(Unary::Relax, id) } else { id }
    }

    fn alu(&mut self, lane: Src, op: Alu, inst: &Inst) -> Option<ExprId> {
        let from = inst.srcs[0].scalar();
        if !op.is_per_lane() && (op, from) != (Alu::Bitcast, Scalar::I32) {
            return None;
        }
        let src = |values: &mut Self, position: usize| {
            let src = lane.through(inst.srcs[position]);
            let id = values.of(src);
            values.relaxed(id, src, inst)
        };
        if let Some(unary) = unary(op).filter(|_| from.bits() == 32) {
            let a = src(self, 0);
            return Some(self.tables.formula.unary(unary, a));
        }
        if let Some(binary) = binary(op) {
            let (a, b) = (src(self, 0), src(self, 1));
            return Some(self.tables.formula.binary(binary, a, b));
        }
        Some(match op {
            Alu::Select => {
                let (a, b) = (src(self, 1), src(self, 2));
                let op = self.extreme(lane, inst).unwrap_or(Binary::Either);
                let id = self.tables.formula.binary(op, a, b);
                if op == Binary::Either {
                    self.origins.insert(id, lane);
                }
                id
            }
            Alu::Bitcast => {
                let word = src(self, 0);
                self.typed(word, lane)
            }
            Alu::Not => {
                let (ones, a) = (self.tables.formula.constant(u32::MAX), src(self, 0));
                self.tables.formula.binary(Binary::Sub, ones, a)
            }
            Alu::FFma => {
                let [a, b, c] = [0, 1, 2].map(|position| src(self, position));
                let product = self.tables.formula.binary(Binary::FMul, a, b);
                let product = self.relaxed(product, lane, inst);
                self.tables.formula.binary(Binary::FAdd, product, c)
            }
            Alu::FRcp => {
                let one = self.tables.formula.push(Expr::Within(Range::between_floats(1.0, 1.0)));
                let a = src(self, 0);
                self.tables.formula.binary(Binary::FDiv, one, a)
            }
            Alu::FSat => self.unknown(lane, Range::between_floats(0.0, 1.0)),
            Alu::Clz | Alu::BitCount => self.unknown(lane, Range::between(0, 32)),
            _ if op.signature() == Signature::IntToInt && from.bits() < 32 => {
                let least = if op == Alu::S2S { -(1 << (from.bits() - 1)) } else { 0 };
                self.unknown(lane, Range::between(least, least + from.mask() as i64))
            }
            _ => return None,
        })
    }

    /// The minimum or maximum that a select such as `a < b ? a : b` takes.
    fn extreme(&self, lane: Src, select: &Inst) -> Option<Binary> {
        let [condition, a, b] = [0, 1, 2].map(|position| lane.through(select.srcs[position]));
        let test = &self.shader[condition.value];
        let sign = match test.alu()? {
            Alu::ULt | Alu::ULe => Sign::Unsigned,
            Alu::SLt | Alu::SLe => Sign::Signed,
            _ => return None,
        };
        match [0, 1].map(|position| condition.through(test.srcs[position])) {
            sides if sides == [a, b] => Some(Binary::Min(sign)),
            sides if sides == [b, a] => Some(Binary::Max(sign)),
            _ => None,
        }
    }

    fn load(&mut self, access: Access, inst: &Inst, lane: u8) -> Option<ExprId> {
        let offset = self.shader.splat_constant(*inst.srcs.last()?)? as u32;
        let offset = offset.checked_add(4 * u32::from(lane)).filter(|it| it.is_multiple_of(4))?;
        let input = match access.space {
            Space::PushConstant if offset < MAX_PUSH_CONSTANT_BYTES => {
                CostInput::PushConstant { word: offset / 4 }
            }
            Space::Uniform | Space::Storage if !access.volatile => {
                let descriptor = named_descriptor(self.shader, self.tables.options, inst.srcs[0])?;
                if !access.constant && self.tables.accesses.may_write(descriptor) {
                    return None;
                }
                CostInput::Uniform { descriptor, offset }
            }
            _ => return None,
        };
        Some(self.tables.formula.input(input))
    }

    /// A word of a system value of the descriptor that `inst` names.
    fn query(
        &mut self,
        value: fn(abi::Descriptor) -> abi::SystemValue,
        inst: &Inst,
        word: u8,
    ) -> Option<ExprId> {
        let descriptor = named_descriptor(self.shader, self.tables.options, inst.srcs[0])?;
        Some(self.system_word(value(descriptor), word))
    }

    fn system_word(&mut self, value: abi::SystemValue, word: u8) -> ExprId {
        self.tables.formula.input(CostInput::System { value, word: word.into() })
    }

    fn system(&mut self, value: SystemValue, axis: u8) -> Option<ExprId> {
        let modes = &self.shader.modes;
        let size = |values: &mut Self| match modes.workgroup_size {
            Some(size) => values.tables.formula.constant(size[usize::from(axis)]),
            None => values.system_word(abi::SystemValue::WorkgroupSize, axis),
        };
        let groups_end = |values: &mut Self| {
            let base = values.system_word(abi::SystemValue::BaseWorkgroup, axis);
            let count = values.system_word(abi::SystemValue::WorkgroupCount, axis);
            values.tables.formula.binary(Binary::Add, base, count)
        };
        let invocations = modes
            .workgroup_size
            .map_or(MAX_WORKGROUP_INVOCATIONS, |it| it.into_iter().fold(1, u32::saturating_mul));
        let end = match value {
            SystemValue::WorkgroupSize => return Some(size(self)),
            SystemValue::NumWorkgroups => {
                return Some(self.system_word(abi::SystemValue::WorkgroupCount, axis));
            }
            SystemValue::FragCoord if axis < 2 => {
                let window = Range::between_floats(-1.0, MAX_FRAG_COORD);
                return Some(self.tables.formula.push(Expr::Within(window)));
            }
            SystemValue::LocalInvocationId => size(self),
            SystemValue::LocalInvocationIndex => self.tables.formula.constant(invocations),
            SystemValue::SubgroupInvocation => {
                self.tables.formula.constant(modes.subgroup_size.get())
            }
            SystemValue::SubgroupId => {
                self.tables.formula.constant(invocations.div_ceil(modes.subgroup_size.get()))
            }
            SystemValue::WorkgroupId => groups_end(self),
            SystemValue::GlobalInvocationId => {
                let (groups, size) = (groups_end(self), size(self));
                self.tables.formula.binary(Binary::Mul, groups, size)
            }
            _ => return None,
        };
        let formula = &mut self.tables.formula;
        let (last, any) =
            (formula.binary_imm(Binary::Sub, end, 1), formula.push(Expr::Within(Range::ANY)));
        Some(formula.binary(Binary::Min(Sign::Unsigned), last, any))
    }
}

/// Whether this lane of an image's size is the same word of its system value.
fn is_extent(dim: Dim, lane: u8) -> bool {
    lane == 0 || dim == Dim::D3 || lane == 1 && matches!(dim, Dim::D2 | Dim::Cube)
}

fn unary(op: Alu) -> Option<Unary> {
    Some(match op {
        Alu::IAbs => Unary::Abs,
        Alu::S2F => Unary::ToFloat(Sign::Signed),
        Alu::U2F => Unary::ToFloat(Sign::Unsigned),
        Alu::F2S => Unary::ToInt(Sign::Signed),
        Alu::F2U => Unary::ToInt(Sign::Unsigned),
        Alu::FNeg => Unary::FNeg,
        Alu::FAbs => Unary::FAbs,
        Alu::FTrunc | Alu::FRoundEven => Unary::FRound,
        Alu::FFloor => Unary::FFloor,
        Alu::FCeil => Unary::FCeil,
        _ => return None,
    })
}

fn binary(op: Alu) -> Option<Binary> {
    Some(match op {
        Alu::IAdd => Binary::Add,
        Alu::ISub => Binary::Sub,
        Alu::IMul => Binary::Mul,
        Alu::SDiv => Binary::Div(Sign::Signed),
        Alu::UDiv => Binary::Div(Sign::Unsigned),
        Alu::SRem => Binary::Rem(Sign::Signed),
        Alu::URem => Binary::Rem(Sign::Unsigned),
        Alu::SMin => Binary::Min(Sign::Signed),
        Alu::UMin => Binary::Min(Sign::Unsigned),
        Alu::SMax => Binary::Max(Sign::Signed),
        Alu::UMax => Binary::Max(Sign::Unsigned),
        Alu::Shl => Binary::Shl,
        Alu::SShr => Binary::Shr(Sign::Signed),
        Alu::UShr => Binary::Shr(Sign::Unsigned),
        Alu::And => Binary::And,
        Alu::Or => Binary::Or,
        Alu::Xor => Binary::Xor,
        Alu::FAdd => Binary::FAdd,
        Alu::FMul => Binary::FMul,
        Alu::FDiv => Binary::FDiv,
        Alu::FMin => Binary::FMin,
        Alu::FMax => Binary::FMax,
        _ => return None,
    })
}
