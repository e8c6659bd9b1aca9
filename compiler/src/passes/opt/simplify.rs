//! Copy propagation, constant folding, algebraic rules and value numbering, in one sweep.
//!
//! Every use follows its definition, so an instruction's sources are final by the time that it is
//! seen, and whatever a rule builds goes through the same steps. Dead code is left behind.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::algebra;
use super::dead_code::is_per_lane;
use super::numbering::Numbering;
use crate::ir::{
    Alu, Builder, Flags, Inst, Op, Rewrite, Rounding, Scalar, Shader, Src, Srcs, Type, Value, eval,
};
use crate::passes::emit::contains;
use crate::passes::flow::Flow;

/// What a parameter is known to be.
#[derive(Clone, Copy, PartialEq)]
enum Same {
    Undef,
    Constant([u64; 4]),
    Value(Src),
}

/// An open construct of the new shader.
struct Open {
    start: Value,
    /// The jumps to its end.
    jumps: SmallVec<[Value; 2]>,
}

pub(crate) fn simplify(shader: &mut Shader) -> bool {
    let invariant = invariant_params(shader);
    let mut numbering = Numbering::with_capacity(shader.insts.len());
    let mut same: FxHashMap<Value, Same> = FxHashMap::default();
    let mut open: Vec<Open> = Vec::new();
    // The last marker, and its construct's jumps if it ended one.
    let mut arrival: (Value, Option<Open>) = (Value(0), None);

    shader.rewrite(|b, old, inst| {
        let mut s = Simplifier { b, numbering: &mut numbering, flags: inst.flags };
        for src in &mut inst.srcs {
            if matches!(s.b.shader[src.value].op, Op::Param)
                && let Some(&same) = same.get(&src.value)
            {
                *src = src.through(s.materialize(same, s.b.shader[src.value].ty));
            }
            s.forward(src);
        }
        if !inst.op.is_control() {
            return s.replacement(inst).map_or(Rewrite::Keep, Rewrite::Replace);
        }

        let (new, reached) = (Value(b.shader.insts.len() as u32), !b.has_jumped());
        numbering.follow(&inst.op, new);
        match inst.op {
            Op::If | Op::Loop(_) | Op::Block => {
                open.push(Open { start: new, jumps: SmallVec::new() });
                arrival = (new, None);
            }
            Op::Break(target) => {
                let depth = open.partition_point(|construct| construct.start < target);
                open[depth].jumps.push(new);
            }
            Op::Param => {
                let position = new.index() - arrival.0.index() - 1;
                let passed = |jump: Value| b.shader[jump].srcs[position];
                let known = match &arrival.1 {
                    Some(ended) => common(&b.shader, ended, ended.jumps.iter().map(|&j| passed(j))),
                    None => invariant[old.index()].then(|| Same::Value(passed(arrival.0))),
                };
                same.extend(known.map(|known| (new, known)));
            }
            _ => {
                let construct = open.last_mut().expect("markers are balanced");
                if reached && inst.op != Op::EndLoop {
                    construct.jumps.push(new);
                }
                if inst.op != Op::Else {
                    arrival = (new, open.pop());
                }
            }
        }
        Rewrite::Keep
    })
}

/// Flags the parameters of loops that go round unchanged.
fn invariant_params(shader: &Shader) -> Vec<bool> {
    let mut invariant = vec![false; shader.insts.len()];
    if contains(shader, Op::is_loop) {
        let flow = Flow::new(shader);
        for (head, inst) in shader.iter().filter(|(_, inst)| inst.op.is_loop()) {
            let next = &shader[flow.end(head)].srcs;
            for ((param, first), next) in shader.params(head).zip(&inst.srcs).zip(next) {
                invariant[param.index()] = *next == shader.src(param) || next == first;
            }
        }
    }
    invariant
}

/// What all the sources that leave a construct are, if that can be named after it.
fn common(shader: &Shader, ended: &Open, passed: impl Iterator<Item = Src>) -> Option<Same> {
    let mut common = Same::Undef;
    for src in passed.filter(|src| shader[src.value].op != Op::Undef) {
        let this = match shader.constant(src) {
            Some(bits) => Same::Constant(bits),
            None if src.value < ended.start => Same::Value(src),
            None => return None,
        };
        if common != Same::Undef && common != this {
            return None;
        }
        common = this;
    }
    Some(common)
}

/// A builder that simplifies what it is given.
pub(super) struct Simplifier<'a> {
    b: &'a mut Builder,
    numbering: &'a mut Numbering,
    /// The flags of the instruction being simplified, which its replacements inherit.
    flags: Flags,
}

impl Simplifier<'_> {
    pub(super) fn shader(&self) -> &Shader {
        &self.b.shader
    }

    fn add(&mut self, mut inst: Inst) -> Src {
        inst.srcs.iter_mut().for_each(|src| self.forward(src));
        self.replacement(&mut inst).unwrap_or_else(|| self.b.push(inst))
    }

    /// What will do instead of `inst`. If nothing will, `inst` must be appended next.
    fn replacement(&mut self, inst: &mut Inst) -> Option<Src> {
        let simpler = match inst.op {
            Op::Vec => self.join(inst.ty, &inst.srcs),
            Op::Alu(alu) => (self.fold(alu, inst))
                .or_else(|| self.scalarize(inst))
                .or_else(|| algebra::rewrite(self, alu, inst)),
            _ => None,
        };
        simpler.or_else(|| self.numbering.find(&self.b.shader, inst))
    }

    fn number(&mut self, inst: Inst) -> Src {
        self.numbering.find(&self.b.shader, &inst).unwrap_or_else(|| self.b.push(inst))
    }

    /// Arithmetic with a result of type `ty`.
    pub(super) fn typed(&mut self, op: Alu, ty: Type, srcs: &[Src]) -> Src {
        self.add(Inst { flags: self.flags, ..Inst::new(op, ty, srcs) })
    }

    /// Arithmetic whose result has the type of its last source.
    pub(super) fn alu(&mut self, op: Alu, srcs: &[Src]) -> Src {
        self.typed(op, srcs[srcs.len() - 1].ty, srcs)
    }

    pub(super) fn constant(&mut self, ty: Type, bits: [u64; 4]) -> Src {
        let lanes = &bits[..usize::from(ty.lanes)];
        if lanes.iter().all(|&lane| lane == bits[0]) {
            return self.splat(ty, bits[0]);
        }
        let bits = std::array::from_fn(|i| lanes.get(i).map_or(0, |lane| lane & ty.scalar.mask()));
        self.number(Inst::new(Op::Const(bits), ty, &[]))
    }

    pub(super) fn splat(&mut self, ty: Type, bits: u64) -> Src {
        let constant = Op::Const([bits & ty.scalar.mask(), 0, 0, 0]);
        self.number(Inst::new(constant, ty.with_lanes(1), &[])).splat(ty.lanes)
    }

    /// The single lanes that `src` reads, if a `vec` gathers them.
    pub(super) fn gathered(&self, src: Src) -> Option<Srcs> {
        let inst = &self.b.shader[src.value];
        let Op::Vec = inst.op else { return None };
        let lanes = [0, 1, 2, 3].map(|lane| inst.srcs[usize::from(src.swizzle.get(lane))]);
        Some(Srcs::from_buf_and_len(lanes, src.lanes().into()))
    }

    pub(super) fn vec(&mut self, lanes: &[Src]) -> Src {
        self.add(Inst::new(Op::Vec, lanes[0].ty.with_lanes(lanes.len() as u8), lanes))
    }

    /// The operation and sources that give the lanes of `src`, if it is lane-by-lane arithmetic.
    pub(super) fn def(&self, src: Src) -> Option<(Alu, Srcs, Flags)> {
        let inst = &self.b.shader[src.value];
        let alu = inst.alu().filter(|_| is_per_lane(inst))?;
        let mut srcs = Srcs::from_slice(&inst.srcs);
        srcs.iter_mut().for_each(|inner| *inner = src.through(*inner));
        Some((alu, srcs, inst.flags))
    }

    fn materialize(&mut self, same: Same, ty: Type) -> Src {
        match same {
            Same::Undef => self.number(Inst::new(Op::Undef, ty, &[])),
            Same::Constant(bits) => self.constant(ty, bits),
            Same::Value(src) => src,
        }
    }

    /// Looks through a `vec` whose lanes that `src` reads are of one value, or all constant.
    #[inline]
    fn forward(&mut self, src: &mut Src) {
        if matches!(self.b.shader[src.value].op, Op::Vec) {
            *src = self.gathered(*src).and_then(|lanes| self.join(src.ty, &lanes)).unwrap_or(*src);
        }
    }

    /// One source for single lanes, where that takes no instruction. Undefined lanes take any value.
    fn join(&mut self, ty: Type, lanes: &[Src]) -> Option<Src> {
        let shader = &self.b.shader;
        let is_defined = |lane: &Src| !matches!(shader[lane.value].op, Op::Undef);
        let first = *lanes.iter().find(|lane| is_defined(lane)).unwrap_or(&lanes[0]);
        let lanes = lanes.iter().map(|lane| if is_defined(lane) { *lane } else { first });
        if lanes.clone().all(|lane| lane.value == first.value) {
            return Some(shader.src(first.value).pick(lanes.map(|lane| lane.swizzle.get(0))));
        }
        let mut bits = [0; 4];
        for (bits, lane) in bits.iter_mut().zip(lanes) {
            *bits = shader.splat_constant(lane)?;
        }
        Some(self.constant(ty, bits))
    }

    fn fold(&mut self, alu: Alu, inst: &Inst) -> Option<Src> {
        let shader = &self.b.shader;
        if !inst.srcs.iter().all(|&src| shader.is_constant(src)) {
            return None;
        }
        let srcs = inst.srcs.iter().map(|&src| Some((src.ty, shader.constant(src)?)));
        let srcs: SmallVec<[_; 3]> = srcs.collect::<Option<_>>()?;
        let bits = eval::alu(alu, inst.flags, inst.ty, &srcs, &shader.modes);
        Some(self.constant(inst.ty, bits))
    }

    /// Computes one lane where all would be equal, which frees a vector unit.
    fn scalarize(&mut self, inst: &Inst) -> Option<Src> {
        let repeats = |&src: &Src| {
            src.read_mask().is_power_of_two() || self.b.shader.splat_constant(src).is_some()
        };
        if inst.ty.lanes == 1 || !is_per_lane(inst) || !inst.srcs.iter().all(repeats) {
            return None;
        }
        let srcs = inst.srcs.iter().map(|src| src.lane(0)).collect();
        Some(self.add(Inst { ty: inst.ty.with_lanes(1), srcs, ..*inst }).splat(inst.ty.lanes))
    }
}

/// Whether a float result of this type may change by rounding, or for zeros, Inf and NaN.
pub(crate) fn may_approximate(shader: &Shader, flags: Flags, scalar: Scalar) -> bool {
    let controls = shader.modes.float(scalar);
    let directed = flags.rounding != Rounding::Even || controls.rounding.is_some();
    let keeps_specials = flags.keeps_specials || controls.preserve_specials;
    !(flags.exact || directed || keeps_specials || controls.flush_denormals)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::passes::testing::{check, check_unchanged};

    #[test]
    fn constants_fold_and_copies_are_seen_through() {
        let before = "
            %six: i32 = imul %2, %3
            %mixed: i32x4 = vec %in.w, %six, %in.y, %1
            %out: i32x2 = xor %mixed.zx, %mixed.yw";
        check(simplify, before, "%c: i32x2 = const 6, 1\n%out: i32x2 = xor %in.yw, %c");
    }

    #[test]
    fn an_equal_instruction_is_reused_only_where_it_is_visible() {
        let before = "
            %outer: i32 = iadd %in.x, %in.y
            if %p
              %again: i32 = iadd %in.y, %in.x
              %first: i32 = not %again
            else %first
              %second: i32 = not %outer
            endif %second
            %out: i32 = param";
        let after = "
            %outer: i32 = iadd %in.x, %in.y
            if %p
              %first: i32 = not %outer
            else %first
              %second: i32 = not %outer
            endif %second
            %out: i32 = param";
        check(simplify, before, after);
    }

    #[test]
    fn a_load_is_repeated_after_a_store() {
        let body = "
            %before: i32 = load.storage %buffer, %4
            store.storage %buffer, %4, %3
            %after: i32 = load.storage %buffer, %4
            %out: i32 = iadd %before, %after";
        check_unchanged(simplify, body);
    }

    #[test]
    fn a_parameter_with_one_possible_value_is_that_value() {
        let before = "
            if %p
              %two: i32 = iadd %1, %1
            else %two, %in.x
            endif %2, %in.x
            %a: i32 = param
            %b: i32 = param
            %out: i32 = xor %a, %b";
        check(simplify, before, "%out: i32 = xor %in.x, %2");
    }
}
