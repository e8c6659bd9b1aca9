//! Structured control flow as blocks and jumps.
//!
//! Each parameter gets two registers: one that its predecessors write, and one that it copies
//! itself to on arrival. That is always correct, and coalescing removes nearly all of the moves.

use super::Selector;
use super::values::{Held, part_count, width};
use crate::ir::{self, Alu, Op, Src, Type, Value};
use crate::midgard::mir::{Branch, Goal, Inst, Kind, Loop, Source};
use crate::midgard::view::{Reg, View, Width};

/// An `if`, loop or block whose end has not been reached.
pub(super) struct Construct {
    marker: Value,
    /// The block that ends in an `if`'s branch, or a loop's first block.
    head: usize,
    /// The registers for a loop's parameters.
    carried: Vec<Reg>,
    /// The registers for the parameters after the end.
    results: Vec<Reg>,
    /// The blocks that end in a jump to the end.
    exits: Vec<usize>,
}

/// Stands for a jump's target until that is known.
const UNRESOLVED: Goal = Goal::Block(usize::MAX);

impl Selector<'_> {
    /// Selects a marker or a `break`. `None` for anything else.
    pub(super) fn control(&mut self, value: Value, inst: &ir::Inst) -> Option<()> {
        match inst.op {
            Op::If => {
                let (condition, holds) = self.condition(inst.srcs[0]);
                self.push(Inst::branch(UNRESOLVED, Some((condition, !holds))));
                let otherwise = self.partners[value.index()];
                self.open(value, self.partners[otherwise.index()], Vec::new());
                self.start_block();
            }
            Op::Else => {
                let innermost = self.open.len() - 1;
                self.leave(innermost, &inst.srcs);
                self.resolve(self.open[innermost].head);
            }
            Op::Loop(trips) => {
                let carried = self.param_regs(value);
                self.pass(&carried, &inst.srcs);
                let (loops, parent) = (&mut self.program.loops, self.in_loop);
                self.in_loop = loops.len();
                loops.push(Loop { parent, depth: loops[parent].depth + 1, trips: trips.most });
                self.start_block();
                self.arriving = carried.iter().rev().copied().collect();
                self.loop_carried.extend(&carried);
                self.open(value, self.partners[value.index()], carried);
            }
            Op::Block => self.open(value, self.partners[value.index()], Vec::new()),
            Op::Break(marker) => {
                let target = self.open.binary_search_by_key(&marker, |open| open.marker).ok()?;
                self.leave(target, &inst.srcs);
            }
            Op::EndLoop => {
                let construct = self.open.pop()?;
                self.pass(&construct.carried, &inst.srcs);
                self.push(Inst::branch(Goal::Block(construct.head), None));
                self.in_loop = self.program.loops[self.in_loop].parent;
                self.close(construct);
            }
            Op::EndIf | Op::EndBlock => {
                let construct = self.open.pop()?;
                self.pass(&construct.results, &inst.srcs);
                self.close(construct);
            }
            _ => return None,
        }
        Some(())
    }

    pub(super) fn param(&mut self, ty: Type) -> Held {
        let reg = self.arriving.pop().expect("parameters follow a marker");
        let dest = self.temp(width(ty.scalar), part_count(ty));
        self.push(Inst::copy(dest, Source::plain(View { reg, ..dest })));
        Held::of(dest)
    }

    /// A register with `src` or its opposite, and which of the two.
    pub(super) fn condition(&mut self, mut src: Src) -> (View, bool) {
        let mut holds = true;
        while self.shader[src.value].alu() == Some(Alu::Not) {
            (src, holds) = (src.through(self.shader[src.value].srcs[0]), !holds);
        }
        (self.in_register(self.source(src), Width::B32), holds)
    }

    fn param_regs(&mut self, marker: Value) -> Vec<Reg> {
        self.shader.params(marker).map(|_| self.program.new_reg()).collect()
    }

    fn open(&mut self, marker: Value, end: Value, carried: Vec<Reg>) {
        let results = self.param_regs(end);
        self.open.push(Construct { marker, head: self.current(), carried, results, exits: vec![] });
    }

    fn pass(&mut self, regs: &[Reg], srcs: &[Src]) {
        for (&reg, &src) in regs.iter().zip(srcs) {
            let dest = View::new(reg, width(src.scalar()), part_count(src.ty));
            self.copy_parts(dest, self.parts(src));
        }
    }

    /// Jumps to the end of the `target`th open construct.
    fn leave(&mut self, target: usize, results: &[Src]) {
        self.pass(&self.open[target].results.clone(), results);
        self.push(Inst::branch(UNRESOLVED, None));
        let current = self.current();
        self.open[target].exits.push(current);
        self.start_block();
    }

    fn close(&mut self, construct: Construct) {
        self.start_block();
        construct.exits.into_iter().for_each(|exit| self.resolve(exit));
        self.arriving = construct.results.into_iter().rev().collect();
    }

    /// Points the jump that ends `block` at the current block.
    fn resolve(&mut self, block: usize) {
        let here = Goal::Block(self.current());
        if let Some(Inst { kind: Kind::Branch(Branch { to, .. }), .. }) =
            self.program.blocks[block].insts.last_mut()
        {
            *to = here;
        }
    }
}
