//! Selections, loops, switches, jumps and calls, with phis wherever control meets.

use embla_compiler::ir::{Scalar, Stage, Type};
use spirv::{Op, StorageClass};

use super::Generator;
use super::value::Value;
use crate::assembler::Id;

/// The most times that a block may run.
const MAX_ROUNDS: u32 = 48;

#[derive(Clone)]
pub(super) struct Callee {
    id: Id,
    result: Type,
    params: Vec<Type>,
}

/// A block that several edges lead to, or the end of a function.
pub(super) struct Target {
    kind: Kind,
    label: Id,
    /// Each phi's id, type and operands so far.
    phis: Vec<(Id, Type, Vec<u32>)>,
    /// Only the whole workgroup may jump here.
    uniform: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Merge,
    Break,
    Continue,
    Return(Type),
}

impl Generator {
    pub(super) fn function(
        &mut self,
        result: Type,
        params: Vec<Type>,
        budget: u32,
        uniform: bool,
    ) -> Callee {
        let (id, args) = self.asm.function(result, &params);
        self.pool = args.into_iter().zip(&params).map(|(id, &ty)| Value::new(id, ty)).collect();
        self.variables.retain(|variable| variable.class != StorageClass::Function);
        self.targets =
            vec![Target { kind: Kind::Return(result), label: 0, phis: Vec::new(), uniform }];
        (self.budget, self.uniform) = (budget, uniform);
        self.statements(budget);
        self.leave(0, 0);
        self.asm.statement(Op::FunctionEnd, &[]);
        Callee { id, result, params }
    }

    pub(super) fn call(&mut self, callee: &Callee) -> Value {
        let mut operands = vec![callee.id];
        operands.extend(callee.params.iter().map(|&ty| self.pick_tame(ty)));
        Value::new(self.asm.op(Op::FunctionCall, callee.result, &operands), callee.result)
    }

    /// Adds a target, and gives its position.
    fn open(&mut self, kind: Kind, uniform: bool) -> usize {
        let phis =
            (0..self.rng.u8(..3)).map(|_| (self.asm.id(), self.any_type(), Vec::new())).collect();
        self.targets.push(Target { kind, label: self.asm.id(), phis, uniform });
        self.targets.len() - 1
    }

    /// Gives the target's phis their values for an edge from the current block.
    fn edge(&mut self, target: usize) -> Id {
        for phi in 0..self.targets[target].phis.len() {
            let value = self.pick_tame(self.targets[target].phis[phi].1);
            self.targets[target].phis[phi].2.extend([value, self.asm.block]);
        }
        self.targets[target].label
    }

    /// Ends the current block, and the scope that starts at `first`, with a jump.
    fn leave(&mut self, target: usize, first: usize) {
        let (op, operand) = match self.targets[target].kind {
            Kind::Return(ty) => (Op::ReturnValue, self.pick_tame(ty)),
            _ => (Op::Branch, self.edge(target)),
        };
        self.end_scope(first);
        self.asm.statement(op, &[operand]);
    }

    /// Starts the block of the innermost target.
    fn arrive(&mut self) {
        let Target { label, phis, .. } = self.targets.pop().expect("a target is open");
        self.asm.label(label);
        phis.into_iter().for_each(|(id, ty, edges)| self.phi(id, ty, &edges));
    }

    fn phi(&mut self, id: Id, ty: Type, edges: &[u32]) {
        let type_id = self.asm.ty(ty);
        self.asm.statement(Op::Phi, &[&[type_id, id], edges].concat());
        self.pool.push(Value::new(id, ty));
    }

    /// A number below `len`, a power of two. It is the same for the workgroup if `uniform`.
    fn small_number(&mut self, len: u32, uniform: bool) -> Id {
        let number = if uniform {
            // A quad of fragments spans two of the rows that stand for workgroups.
            let varies = self.features.portable && self.features.stage == Stage::Fragment;
            let index = if self.rng.bool() && !varies {
                self.group()
            } else {
                self.asm.u32(self.rng.u32(..16))
            };
            let words = self.load_constants(index);
            self.asm.op(Op::CompositeExtract, Type::I32, &[words, self.rng.u32(..4)])
        } else {
            self.pick(Type::I32).id
        };
        self.asm.op_imm(Op::BitwiseAnd, Type::I32, number, (len - 1).into())
    }

    fn condition(&mut self, uniform: bool) -> Id {
        if !uniform {
            return self.boolean(Type::BOOL).id;
        }
        let operands = [self.small_number(2, true), self.asm.u32(0)];
        self.asm.op(Op::IEqual, Type::BOOL, &operands)
    }

    fn some_statements(&mut self) {
        let count = self.rng.u32(..6);
        self.statements(count);
    }

    /// Runs `arm` where `condition` holds, and perhaps where it does not.
    pub(super) fn branch(&mut self, condition: Id, uniform: bool, arm: impl Fn(&mut Self)) {
        let (outer, merge) =
            (std::mem::replace(&mut self.uniform, uniform), self.open(Kind::Merge, uniform));
        let (then, otherwise) = (self.asm.id(), self.rng.bool().then(|| self.asm.id()));
        let second = otherwise.unwrap_or_else(|| self.edge(merge));
        self.asm.statement(Op::SelectionMerge, &[self.targets[merge].label, 0]);
        self.asm.statement(Op::BranchConditional, &[condition, then, second]);
        for label in [then].into_iter().chain(otherwise) {
            let first = self.pool.len();
            self.asm.label(label);
            arm(self);
            self.leave(merge, first);
        }
        self.arrive();
        self.uniform = outer;
    }

    pub(super) fn selection(&mut self) {
        let uniform = self.uniform && self.rng.bool();
        let condition = self.condition(uniform);
        self.branch(condition, uniform, Self::some_statements);
    }

    /// A conditional `break`, `continue` or `return`.
    pub(super) fn jump(&mut self) {
        let innermost = |kind| self.targets.iter().rposition(|target| target.kind == kind);
        let (leaves, continues) = (innermost(Kind::Break), innermost(Kind::Continue));
        let target = self.choose(&[leaves, leaves, continues, None]).unwrap_or(0);
        // Those who stay behind must not be left waiting at a barrier.
        let uniform = self.targets[target..].iter().any(|target| target.uniform);
        if uniform && !self.uniform {
            return;
        }
        let (condition, [arm, merge]) = (self.condition(uniform), [self.asm.id(), self.asm.id()]);
        self.asm.statement(Op::SelectionMerge, &[merge, 0]);
        self.asm.statement(Op::BranchConditional, &[condition, arm, merge]);
        let first = self.pool.len();
        self.asm.label(arm);
        self.statements(1);
        self.leave(target, first);
        self.asm.label(merge);
    }

    pub(super) fn switch(&mut self) {
        let uniform = self.uniform && self.rng.bool();
        let (outer, scalar) = (std::mem::replace(&mut self.uniform, uniform), self.any_int());
        let mut selector = self.small_number(4, uniform);
        if scalar != Scalar::I32 {
            selector = self.asm.op(Op::UConvert, scalar.x(1), &[selector]);
        }
        let merge = self.open(Kind::Break, uniform);
        let cases: Vec<_> = (0..self.rng.u8(1..4)).map(|_| self.asm.id()).collect();
        // Literals and cases are in one order, as falling through requires.
        let mut operands =
            vec![selector, if self.rng.bool() { cases[0] } else { self.edge(merge) }];
        for (literal, &case) in
            (0..).zip(cases.iter().chain(cases.last().filter(|_| cases.len() < 3)))
        {
            operands.extend(
                [literal].into_iter().chain((scalar == Scalar::I64).then_some(0)).chain([case]),
            );
        }
        self.asm.statement(Op::SelectionMerge, &[self.targets[merge].label, 0]);
        self.asm.statement(Op::Switch, &operands);
        for (index, &case) in cases.iter().enumerate() {
            let first = self.pool.len();
            self.asm.label(case);
            self.some_statements();
            match cases.get(index + 1).filter(|_| self.one_in(3)) {
                Some(&next) => {
                    self.end_scope(first);
                    self.asm.statement(Op::Branch, &[next]);
                }
                None => self.leave(merge, first),
            }
        }
        self.arrive();
        self.uniform = outer;
    }

    /// A counted loop, tested at its top or its bottom.
    pub(super) fn looping(&mut self) {
        let (outer, rounds) = (self.uniform, self.rounds);
        if rounds * 4 > MAX_ROUNDS {
            return;
        }
        let uniform = outer && self.rng.bool();
        // Lavapipe 22.3 can lose a value when invocations leave a loop in different rounds.
        let in_step = uniform || self.features.portable;
        let limit = if self.one_in(3) {
            self.asm.u32(self.rng.u32(..5))
        } else {
            self.small_number(4, in_step)
        };
        (self.uniform, self.rounds) = (uniform, rounds * 4);
        let (merge, next) = (self.open(Kind::Break, in_step), self.open(Kind::Continue, uniform));
        let [header, top, counter, stepped] = [(); 4].map(|()| self.asm.id());
        let (before, latch) = (self.asm.block, self.targets[next].label);

        // What the continue target's phis gather goes round to the header's.
        let carried: Vec<_> = self.targets[next].phis.iter().map(|&(id, ty, _)| (id, ty)).collect();
        let starts: Vec<_> = carried.iter().map(|&(_, ty)| self.pick_tame(ty)).collect();
        let zero = self.asm.u32(0);
        self.asm.statement(Op::Branch, &[header]);
        self.asm.label(header);
        self.phi(counter, Type::I32, &[zero, before, stepped, latch]);
        for (&(again, ty), start) in carried.iter().zip(starts) {
            let id = self.asm.id();
            self.phi(id, ty, &[start, before, again, latch]);
        }
        self.asm.statement(Op::LoopMerge, &[self.targets[merge].label, latch, 0]);
        self.asm.statement(Op::Branch, &[top]);
        self.asm.label(top);

        let tests_first = !self.one_in(3);
        if tests_first {
            let body = self.asm.id();
            self.test(counter, limit, body, merge);
            self.asm.label(body);
        }
        // The header's values dominate the merge block, and stay in the pool.
        let first = self.pool.len();
        self.counters.push(counter);
        self.some_statements();
        self.counters.pop();
        self.leave(next, first);
        self.arrive();
        let (word, one) = (self.asm.ty(Type::I32), self.asm.u32(1));
        self.asm.statement(Op::IAdd, &[word, stepped, counter, one]);
        match tests_first {
            true => self.asm.statement(Op::Branch, &[header]),
            false => self.test(stepped, limit, header, merge),
        }
        self.pool.truncate(first);
        self.arrive();
        (self.uniform, self.rounds) = (outer, rounds);
    }

    fn test(&mut self, counter: Id, limit: Id, onward: Id, merge: usize) {
        let op = self.choose(&[Op::ULessThan, Op::SLessThan]);
        let (more, exit) = (self.asm.op(op, Type::BOOL, &[counter, limit]), self.edge(merge));
        self.asm.statement(Op::BranchConditional, &[more, onward, exit]);
    }
}
