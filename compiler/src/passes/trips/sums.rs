//! Differences of expressions, in which what both have in common cancels.
//!
//! Ranges alone lose that `(group + 1) * size` is just `size` above `group * size`. So both are
//! multiplied out into sums of products, modulo 2^32, and only the terms that remain are evaluated.

use smallvec::{SmallVec, smallvec};

use super::values::Values;
use crate::formula::{Binary, Expr, ExprId, Range, Sign};
use crate::ir::Value;

/// How many operations deep an expression is multiplied out.
const MAX_DEPTH: u32 = 6;
const MAX_TERMS: usize = 8;
/// How many minima, maxima or choices deep a difference is taken apart.
const MAX_SPLITS: u32 = 3;

/// A constant times some expressions, which are sorted.
#[derive(Clone)]
pub(super) struct Term {
    factor: u32,
    atoms: SmallVec<[ExprId; 2]>,
}

/// No two terms have the same atoms, and none has a factor of zero.
type Sum = SmallVec<[Term; 4]>;

fn add_term(sum: &mut Sum, term: Term) {
    match sum.iter_mut().find(|other| other.atoms == term.atoms) {
        Some(like) => like.factor = like.factor.wrapping_add(term.factor),
        None => sum.push(term),
    }
    sum.retain(|term| term.factor != 0);
}

/// `a + factor * b`
fn add_scaled(mut a: Sum, factor: u32, b: Sum) -> Sum {
    for term in b {
        add_term(&mut a, Term { factor: term.factor.wrapping_mul(factor), ..term });
    }
    a
}

fn subtract(a: Sum, b: Sum) -> Sum {
    add_scaled(a, u32::MAX, b)
}

fn multiply(a: &Sum, b: &Sum) -> Sum {
    let mut product = Sum::new();
    for (a, b) in a.iter().flat_map(|a| b.iter().map(move |b| (a, b))) {
        let mut atoms: SmallVec<_> = a.atoms.iter().chain(&b.atoms).copied().collect();
        atoms.sort_unstable();
        add_term(&mut product, Term { factor: a.factor.wrapping_mul(b.factor), atoms });
    }
    product
}

impl Values<'_, '_> {
    fn exact(&self, id: ExprId) -> Option<u32> {
        if let Expr::Within(range) = self.tables.formula.get(id) { range.exact() } else { None }
    }

    fn sum(&self, id: ExprId) -> Sum {
        self.expand(id, MAX_DEPTH)
    }

    fn expand(&self, id: ExprId, depth: u32) -> Sum {
        if let Some(factor) = self.exact(id) {
            return add_scaled(
                Sum::new(),
                factor,
                smallvec![Term { factor: 1, atoms: smallvec![] }],
            );
        }
        let part = |id| self.expand(id, depth - 1);
        let expanded = match self.tables.formula.get(id) {
            _ if depth == 0 => None,
            Expr::Binary(Binary::Add, a, b) => Some(add_scaled(part(a), 1, part(b))),
            Expr::Binary(Binary::Sub, a, b) => Some(subtract(part(a), part(b))),
            Expr::Binary(Binary::Mul, a, b) => Some(multiply(&part(a), &part(b))),
            Expr::Binary(Binary::Shl, a, count) => {
                let factor = self.exact(count).and_then(|count| 1u32.checked_shl(count));
                factor.map(|factor| add_scaled(Sum::new(), factor, part(a)))
            }
            _ => None,
        };
        let atom = || smallvec![Term { factor: 1, atoms: smallvec![id] }];
        expanded.filter(|sum| sum.len() <= MAX_TERMS).unwrap_or_else(atom)
    }

    fn emit(&mut self, sum: Sum) -> ExprId {
        let formula = &mut self.tables.formula;
        let mut total = None;
        for Term { factor, atoms } in sum {
            let factor = (factor != 1 || atoms.is_empty()).then(|| formula.constant(factor));
            let product =
                atoms.into_iter().chain(factor).reduce(|a, b| formula.binary(Binary::Mul, a, b));
            total =
                total.into_iter().chain(product).reduce(|a, b| formula.binary(Binary::Add, a, b));
        }
        total.unwrap_or_else(|| formula.constant(0))
    }

    /// `id` as `factor * param + offset`, where the loop at `head` does not change the offset.
    pub(super) fn linear_in(&self, id: ExprId, param: ExprId, head: Value) -> Option<(u32, Sum)> {
        let mut offset = self.sum(id);
        let position = offset.iter().position(|term| term.atoms[..] == [param])?;
        let factor = offset.remove(position).factor;
        let is_fixed = |term: &Term| term.atoms.iter().all(|&atom| self.is_invariant(atom, head));
        offset.iter().all(is_fixed).then_some((factor, offset))
    }

    /// `factor * id + offset`
    pub(super) fn scaled(&mut self, id: ExprId, factor: u32, offset: Sum) -> ExprId {
        if factor == 1 && offset.is_empty() {
            return id;
        }
        self.emit(add_scaled(offset, factor, self.sum(id)))
    }

    pub(super) fn difference(&mut self, a: ExprId, b: ExprId) -> ExprId {
        self.emit(subtract(self.sum(a), self.sum(b)))
    }

    /// `next - now`, taken for each branch on its own where `next` comes from several.
    pub(super) fn step(&mut self, now: ExprId, next: ExprId) -> ExprId {
        self.emit_by_branch(subtract(self.sum(next), self.sum(now)), MAX_SPLITS)
    }

    fn emit_by_branch(&mut self, mut sum: Sum, splits: u32) -> ExprId {
        let choice = sum.iter().enumerate().find_map(|(position, term)| match term.atoms[..] {
            [atom] if splits > 0 => match self.tables.formula.get(atom) {
                Expr::Binary(Binary::Either, a, b) => Some((position, [a, b])),
                _ => None,
            },
            _ => None,
        });
        let Some((position, arms)) = choice else { return self.emit(sum) };
        let factor = sum.remove(position).factor;
        let [a, b] = arms.map(|arm| {
            self.emit_by_branch(add_scaled(sum.clone(), factor, self.sum(arm)), splits - 1)
        });
        self.tables.formula.binary(Binary::Either, a, b)
    }

    /// A bound on `high - low` wherever `low <= high`, if the two have anything in common.
    pub(super) fn gap(&mut self, low: ExprId, high: ExprId, sign: Sign) -> ExprId {
        let gap = self.least_gap(low, high, sign, MAX_SPLITS);
        gap.unwrap_or_else(|| self.tables.formula.push(Expr::Within(Range::ANY)))
    }

    fn least_gap(&mut self, low: ExprId, high: ExprId, sign: Sign, splits: u32) -> Option<ExprId> {
        let pairs = match [low, high].map(|id| self.tables.formula.get(id)) {
            [_, Expr::Binary(op, a, b)] if op == Binary::Min(sign) && splits > 0 => {
                [(low, a), (low, b)]
            }
            [Expr::Binary(op, a, b), _] if op == Binary::Max(sign) && splits > 0 => {
                [(a, high), (b, high)]
            }
            _ => {
                let (low, high) = (self.sum(low), self.sum(high));
                let is_shared = |term: &Term| high.iter().any(|other| other.atoms == term.atoms);
                let cancels = low.iter().any(|term| !term.atoms.is_empty() && is_shared(term));
                return cancels.then(|| self.emit(subtract(high, low)));
            }
        };
        let gaps = pairs.map(|(low, high)| self.least_gap(low, high, sign, splits - 1));
        let least = |a, b| self.tables.formula.binary(Binary::Min(Sign::Unsigned), a, b);
        gaps.into_iter().flatten().reduce(least)
    }
}
