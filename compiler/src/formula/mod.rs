//! Formulas for how often loops run, which the driver evaluates once it knows their inputs.
//!
//! An [`Expr`] stands for a 32-bit value of the shader, and evaluates to a [`Range`] that holds
//! that value in every invocation. What the compiler cannot follow, and an input that the driver
//! cannot read, is simply a wide range.

mod counter;
mod range;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

pub(crate) use self::counter::{Counter, Motion, Test};
pub(crate) use self::range::{Binary, Range, Sign, Unary};
use crate::abi::CostInput;

/// A position in a [`Formula`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct ExprId(u32);

impl ExprId {
    pub(crate) const fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Expr {
    /// A constant, or a value of which no more is known.
    Within(Range),
    /// A position in [`Formula::inputs`].
    Input(u32),
    Unary(Unary, ExprId),
    Binary(Binary, ExprId, ExprId),
    /// How often a loop's head runs: from one to a bound, or [`Range::ANY`] without a bound.
    Trips(Counter),
}

impl Expr {
    fn operands(&mut self) -> SmallVec<[&mut ExprId; 4]> {
        match self {
            Self::Within(_) | Self::Input(_) => SmallVec::new(),
            Self::Unary(_, a) => [a].into_iter().collect(),
            Self::Binary(_, a, b) => [a, b].into_iter().collect(),
            Self::Trips(Counter { start, step, limit, distance, .. }) => {
                [start, step, limit, distance].into()
            }
        }
    }
}

/// Expressions, each after its operands.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Formula {
    exprs: Vec<Expr>,
    pub(crate) inputs: Vec<CostInput>,
}

impl Formula {
    /// The range of each expression. An input that is missing may be anything.
    pub(crate) fn evaluate(&self, inputs: &[Option<u32>]) -> SmallVec<[Range; 32]> {
        let mut ranges = SmallVec::<[Range; 32]>::with_capacity(self.exprs.len());
        for expr in &self.exprs {
            let range = match *expr {
                Expr::Within(range) => range,
                Expr::Input(position) => inputs
                    .get(position as usize)
                    .and_then(|&word| word)
                    .map_or(Range::ANY, Range::of),
                Expr::Unary(op, a) => op.apply(ranges[a.index()]),
                Expr::Binary(op, a, b) => op.apply(ranges[a.index()], ranges[b.index()]),
                Expr::Trips(counter) => counter.trips(&ranges),
            };
            ranges.push(range);
        }
        ranges
    }
}

/// A formula that is being built, with one expression for each input.
#[derive(Clone, Default)]
pub(crate) struct FormulaBuilder {
    formula: Formula,
    inputs: FxHashMap<CostInput, ExprId>,
}

impl FormulaBuilder {
    pub(crate) fn get(&self, id: ExprId) -> Expr {
        self.formula.exprs[id.index()]
    }

    pub(crate) fn push(&mut self, expr: Expr) -> ExprId {
        self.formula.exprs.push(expr);
        ExprId(self.formula.exprs.len() as u32 - 1)
    }

    pub(crate) fn constant(&mut self, word: u32) -> ExprId {
        self.push(Expr::Within(Range::of(word)))
    }

    pub(crate) fn unary(&mut self, op: Unary, a: ExprId) -> ExprId {
        self.push(Expr::Unary(op, a))
    }

    pub(crate) fn binary(&mut self, op: Binary, a: ExprId, b: ExprId) -> ExprId {
        self.push(Expr::Binary(op, a, b))
    }

    pub(crate) fn binary_imm(&mut self, op: Binary, a: ExprId, word: u32) -> ExprId {
        let b = self.constant(word);
        self.binary(op, a, b)
    }

    pub(crate) fn input(&mut self, input: CostInput) -> ExprId {
        if let Some(&id) = self.inputs.get(&input) {
            return id;
        }
        let id = self.push(Expr::Input(self.formula.inputs.len() as u32));
        self.formula.inputs.push(input);
        self.inputs.insert(input, id);
        id
    }

    /// Keeps what `roots` need, with whatever reads no input folded, and renumbers them.
    pub(crate) fn finish(self, roots: &mut [&mut ExprId]) -> Formula {
        let Self { mut formula, .. } = self;
        let without_inputs = formula.evaluate(&[]);
        let mut reads_input = Vec::with_capacity(formula.exprs.len());
        for (expr, &range) in formula.exprs.iter_mut().zip(&without_inputs) {
            let reads = matches!(expr, Expr::Input(_))
                || expr.operands().iter().any(|id| reads_input[id.index()]);
            reads_input.push(reads);
            if !reads {
                *expr = Expr::Within(range);
            }
        }

        let mut needed = vec![false; formula.exprs.len()];
        roots.iter().for_each(|root| needed[root.index()] = true);
        for (index, expr) in formula.exprs.iter_mut().enumerate().rev() {
            if needed[index] {
                expr.operands().iter().for_each(|id| needed[id.index()] = true);
            }
        }

        let (mut kept, mut new_ids) = (Self::default(), vec![ExprId(0); needed.len()]);
        for (index, mut expr) in formula.exprs.into_iter().enumerate().filter(|it| needed[it.0]) {
            expr.operands().into_iter().for_each(|id| *id = new_ids[id.index()]);
            new_ids[index] = match expr {
                Expr::Input(position) => kept.input(formula.inputs[position as usize]),
                _ => kept.push(expr),
            };
        }
        roots.iter_mut().for_each(|root| **root = new_ids[root.index()]);
        kept.formula
    }
}
