//! Where lanes are computed apart and then gathered, computes them as a vector.
//!
//! It works back from each `vec`, for as long as the lanes come from the same operation and nothing
//! else reads them: Larsen and Amarasinghe's superword-level parallelism. An integer lane that lacks
//! a step gets one that changes nothing.

use smallvec::SmallVec;

use crate::ir::{Alu, Builder, Flags, Inst, Op, Rewrite, Scalar, Shader, Src, Srcs, Value};

const MAX_DEPTH: u32 = 12;
/// The cost of an instruction. Some count in part, since several vectors may share them.
const WHOLE: i32 = 8;

/// A lane that is wanted.
#[derive(Clone, Copy, PartialEq)]
enum Lane {
    Of(Src),
    Constant(Scalar, u64),
}

type Lanes = SmallVec<[Lane; 4]>;

/// A way to get a vector.
enum Tree {
    Gather(Lanes),
    Compute { op: Alu, flags: Flags, scalar: Scalar, operands: Vec<Tree> },
}

pub(crate) fn widen_gathers(shader: &mut Shader) -> bool {
    let mut old_readers = vec![0; shader.insts.len()];
    for inst in &shader.insts {
        let is_first =
            |&(at, src): &(usize, &Src)| inst.srcs[..at].iter().all(|it| it.value != src.value);
        inst.srcs
            .iter()
            .enumerate()
            .filter(is_first)
            .for_each(|(_, src)| old_readers[src.value.index()] += 1);
    }
    let (mut readers, mut block_start) = (Vec::with_capacity(shader.insts.len()), Value(0));
    shader.rewrite_if_any(
        |op| *op == Op::Vec,
        |b, value, inst| {
            if inst.op.is_control() {
                block_start = Value(b.shader.insts.len() as u32);
            }
            let planner = Planner { shader: &b.shader, readers: &readers, block_start };
            let lanes = || inst.srcs.iter().map(|&src| planner.lane(src)).collect();
            // Two lanes fit the scalar units, where neither waits for the other.
            let is_wide = inst.op == Op::Vec && inst.srcs.len() > 2;
            let tree = is_wide.then(|| planner.plan(lanes(), 1, MAX_DEPTH).0);
            let wide =
                tree.filter(|tree| matches!(tree, Tree::Compute { .. })).map(|tree| build(b, tree));
            readers.resize(b.shader.insts.len() - usize::from(wide.is_some()), 1);
            readers.push(old_readers[value.index()]);
            wide.map_or(Rewrite::Keep, Rewrite::Replace)
        },
    )
}

struct Planner<'a> {
    shader: &'a Shader,
    /// How many instructions read each value.
    readers: &'a [u32],
    block_start: Value,
}

fn values(lanes: &[Lane]) -> SmallVec<[Value; 4]> {
    let mut values = SmallVec::new();
    for lane in lanes {
        if let Lane::Of(src) = lane
            && !values.contains(&src.value)
        {
            values.push(src.value);
        }
    }
    values
}

/// The second source with which `op` changes nothing.
fn identity(op: Alu, scalar: Scalar) -> Option<u64> {
    match op {
        Alu::Shl | Alu::UShr | Alu::SShr | Alu::IAdd | Alu::Or => Some(0),
        Alu::IMul => Some(1),
        Alu::And => Some(scalar.mask()),
        _ => None,
    }
}

impl Planner<'_> {
    fn lane(&self, src: Src) -> Lane {
        self.shader
            .splat_constant(src)
            .map_or(Lane::Of(src), |bits| Lane::Constant(src.scalar(), bits))
    }

    /// The cheapest way to get `lanes`, which so many instructions read, and what it costs beyond
    /// the code as it stands.
    fn plan(&self, lanes: Lanes, parents: usize, depth: u32) -> (Tree, i32) {
        let values = values(&lanes);
        let has_constants = lanes.iter().any(|lane| matches!(lane, Lane::Constant(..)));
        if values.len() + usize::from(has_constants) == 1 {
            return (Tree::Gather(lanes), 0);
        }
        let moves = values.iter().map(|&value| {
            let (def, readers) = (&self.shader[value], self.readers[value.index()] as i32);
            let taken =
                lanes.iter().filter(|lane| matches!(lane, Lane::Of(src) if src.value == value));
            let is_written_in_place =
                readers == 1 && taken.count() == def.ty.lanes.into() && !def.srcs.is_empty();
            if is_written_in_place { 0 } else { (2 * WHOLE / readers.max(1)).min(WHOLE) }
        });
        let gathered = moves.sum::<i32>() + WHOLE * i32::from(has_constants);
        let computed = (depth > 0).then(|| self.compute(&lanes, parents, depth - 1)).flatten();
        computed.filter(|(_, cost)| *cost < gathered).unwrap_or((Tree::Gather(lanes), gathered))
    }

    /// The instruction behind `lane`, if it would be dead once its `parents` are.
    fn def(&self, lane: Lane, parents: usize) -> Option<(Src, &Inst)> {
        let Lane::Of(src) = lane else { return None };
        let def = &self.shader[src.value];
        let is_own =
            src.value > self.block_start && self.readers[src.value.index()] as usize <= parents;
        let is_narrow =
            |def: &Inst| def.ty.scalar != Scalar::I64 && def.srcs[0].scalar() != Scalar::I64;
        (is_own && def.alu().is_some_and(has_vector_form) && is_narrow(def)).then_some((src, def))
    }

    fn compute(&self, lanes: &[Lane], parents: usize, depth: u32) -> Option<(Tree, i32)> {
        let shape = |def: &Inst| (def.op, def.flags, def.srcs[def.srcs.len() - 1].scalar());
        let sharers =
            |lane| lanes.iter().filter(|&&other| values(&[other]) == values(&[lane])).count();
        let defs: SmallVec<[_; 4]> =
            lanes.iter().map(|&lane| self.def(lane, sharers(lane).min(parents))).collect();
        let votes =
            |def: &Inst| defs.iter().flatten().filter(|other| shape(other.1) == shape(def)).count();
        let model = defs.iter().flatten().map(|def| def.1).max_by_key(|def| votes(def))?;
        let op = model.alu().filter(|_| 2 * votes(model) >= lanes.len())?;

        let mut operands = vec![Lanes::new(); op.arity()];
        let mut replaced = Lanes::new();
        for (&lane, def) in lanes.iter().zip(&defs) {
            let mut own: SmallVec<[Lane; 3]> = match def.filter(|def| shape(def.1) == shape(model))
            {
                Some((src, def)) => {
                    replaced.push(lane);
                    def.srcs.iter().map(|&inner| self.lane(src.through(inner))).collect()
                }
                None => {
                    let neutral = identity(op, model.ty.scalar)
                        .filter(|_| self.shader.is_constant(model.srcs[1]))?;
                    [lane, Lane::Constant(model.ty.scalar, neutral)].into_iter().collect()
                }
            };
            if let Some(&first) = operands[0].first().filter(|_| op.commutes()) {
                let fit = |a, b| self.likeness(first, a) + self.likeness(operands[1][0], b);
                if fit(own[1], own[0]) > fit(own[0], own[1]) {
                    own.swap(0, 1);
                }
            }
            operands.iter_mut().zip(own).for_each(|(operand, lane)| operand.push(lane));
        }
        let replaced = values(&replaced).len();
        let is_free = matches!(op, Alu::FNeg | Alu::FAbs);
        let mut cost = if is_free { 0 } else { WHOLE * (1 - replaced as i32) };
        let operands = operands.into_iter().map(|lanes| {
            let (tree, own) = self.plan(lanes, replaced, depth);
            cost += own;
            tree
        });
        let operands = operands.collect();
        Some((Tree::Compute { op, flags: model.flags, scalar: model.ty.scalar, operands }, cost))
    }

    fn likeness(&self, a: Lane, b: Lane) -> u32 {
        match (a, b) {
            (Lane::Constant(..), Lane::Constant(..)) => 2,
            (Lane::Of(a), Lane::Of(b)) if a.value == b.value => 2,
            (Lane::Of(a), Lane::Of(b)) => {
                u32::from(self.shader[a.value].op == self.shader[b.value].op)
            }
            _ => 0,
        }
    }
}

/// Whether one instruction computes all the lanes of `op`.
pub(super) fn has_vector_form(op: Alu) -> bool {
    use Alu::*;
    op.is_per_lane() && !matches!(op, FRcp | FRsq | FSqrt | FExp2 | FLog2 | SMulHigh | UMulHigh)
}

fn build(b: &mut Builder, tree: Tree) -> Src {
    match tree {
        Tree::Gather(lanes) => {
            let lane = |lane| match lane {
                Lane::Of(src) => src,
                Lane::Constant(scalar, bits) => b.constant(scalar, &[bits]),
            };
            let lanes: Srcs = lanes.into_iter().map(lane).collect();
            b.vec(&lanes)
        }
        Tree::Compute { op, flags, scalar, operands } => {
            let srcs: Srcs = operands.into_iter().map(|operand| build(b, operand)).collect();
            b.push(Inst { flags, ..Inst::new(op, scalar.x(srcs[0].lanes()), &srcs) })
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::passes::opt::simplify::simplify;
    use crate::passes::testing::{check, check_unchanged};

    const FIELDS: &str = "
        %a: i32 = and %in.x, %3
        %shifted: i32 = ushr %in.x, %2
        %b: i32 = and %shifted, %3
        %c: i32 = ushr %in.x, %4
        %x: f32 = s2f %a
        %y: f32 = s2f %b
        %z: f32 = s2f %c\n";

    #[test]
    fn fields_of_a_word_are_unpacked_together() {
        let after = "
            %counts: i32x3 = const 0, 2, 4
            %shifted: i32x3 = ushr %in.xxx, %counts
            %masks: i32x3 = const 3, 3, -1
            %fields: i32x3 = and %shifted, %masks
            %out: f32x3 = s2f %fields";
        let widen = |shader: &mut Shader| widen_gathers(shader) && simplify(shader);
        check(widen, &format!("{FIELDS}%out: f32x3 = vec %x, %y, %z"), after);
    }

    #[test]
    fn a_lane_that_something_else_reads_is_not_computed_twice() {
        let body = format!("{FIELDS}%sum: f32 = fadd %x, %y\n%out: f32x3 = vec %x, %y, %sum");
        check_unchanged(widen_gathers, &body);
    }
}
