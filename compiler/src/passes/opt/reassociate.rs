//! Reorders float sums and products to suit a bundle, which can multiply and then add.
//!
//! - A sum of products starts from a term that is ready early, so that the first product has
//!   something to be added to. A matrix times a point takes three bundles instead of four.
//! - Of three factors, two scalars go first if the third is a vector or comes later. Scalar units
//!   then do the work, or do it sooner. Of two vectors, the later goes last.
//! - A dot product is scaled instead of its vector, so it need not wait for a normalisation.

use smallvec::SmallVec;

use super::simplify::may_approximate;
use crate::ir::{Alu, Builder, Inst, Op, Rewrite, Scalar, Shader, Src};

const MAX_PRODUCTS: usize = 4;

pub(crate) fn reassociate(shader: &mut Shader) -> bool {
    let mut readers = vec![0u32; shader.insts.len()];
    shader.insts.iter().flat_map(|inst| &inst.srcs).for_each(|src| readers[src.value.index()] += 1);
    let mut chains = Chains(Vec::with_capacity(shader.insts.len()));
    let is_reordered = |op: &Op| matches!(op, Op::Alu(Alu::FAdd | Alu::FMul | Alu::FDot));
    shader.rewrite_if_any(is_reordered, |b, value, inst| {
        b.flags = inst.flags;
        let mut better = None;
        if is_reordered(&inst.op) && may_approximate(&b.shader, inst.flags, inst.ty.scalar) {
            let reorder = match inst.alu() {
                Some(Alu::FAdd) => Chains::sum,
                Some(Alu::FMul) => Chains::product,
                _ => Chains::dot,
            };
            let (x, y) = (inst.srcs[0], inst.srcs[1]);
            better = reorder(&chains, b, x, y).or_else(|| reorder(&chains, b, y, x));
        }
        let is_unshared = readers[value.index()] == 1;
        match better {
            Some(_) => b.shader.insts[chains.0.len()..]
                .iter()
                .for_each(|new| chains.note(new, is_unshared)),
            None => chains.note(inst, is_unshared),
        }
        better.map_or(Rewrite::Keep, Rewrite::Replace)
    })
}

/// What is known of each new value.
struct Chains(Vec<Link>);

struct Link {
    /// One instruction alone reads it.
    is_unshared: bool,
    /// The longest chain of arithmetic that leads to it.
    depth: u32,
}

impl Chains {
    fn note(&mut self, inst: &Inst, is_unshared: bool) {
        let start = inst.srcs.iter().fold(0, |depth, &src| depth.max(self.depth(src)));
        let takes_time = inst.alu().is_some_and(|alu| !matches!(alu, Alu::FNeg | Alu::FAbs));
        self.0.push(Link { is_unshared, depth: start + u32::from(takes_time) });
    }

    fn depth(&self, src: Src) -> u32 {
        self.0[src.value.index()].depth
    }

    /// The sources of `src`, if it is an `op` that may be taken apart.
    fn operands(&self, shader: &Shader, op: Alu, src: Src) -> Option<[Src; 2]> {
        let inst: &Inst = &shader[src.value];
        let free = inst.alu() == Some(op)
            && self.0[src.value.index()].is_unshared
            && may_approximate(shader, inst.flags, inst.ty.scalar);
        free.then(|| [0, 1].map(|operand| src.through(inst.srcs[operand])))
    }

    fn sum(&self, b: &mut Builder, products: Src, term: Src) -> Option<Src> {
        let shader = &b.shader;
        let is_product = |src: Src| shader[src.value].alu() == Some(Alu::FMul);
        let (mut later, mut rest) = (SmallVec::<[Src; MAX_PRODUCTS]>::new(), products);
        while let Some([x, y]) =
            self.operands(shader, Alu::FAdd, rest).filter(|_| later.len() < MAX_PRODUCTS)
        {
            let (product, others) = if is_product(y) { (y, x) } else { (x, y) };
            later.push(is_product(product).then_some(product)?);
            rest = others;
        }
        if later.is_empty()
            || !is_product(rest)
            || is_product(term)
            || self.depth(term) > self.depth(rest)
        {
            return None;
        }
        let first = b.fadd(term, rest);
        Some(later.into_iter().rev().fold(first, |sum, product| b.fadd(sum, product)))
    }

    fn dot(&self, b: &mut Builder, x: Src, y: Src) -> Option<Src> {
        let [a, c] = self.operands(&b.shader, Alu::FMul, x)?;
        let is_late_scalar = |&(vector, scale): &(Src, Src)| {
            scale.read_mask().is_power_of_two() && self.depth(scale) > self.depth(vector)
        };
        // Half floats overflow too easily.
        let (vector, scale) = [(a, c), (c, a)]
            .into_iter()
            .find(is_late_scalar)
            .filter(|_| x.scalar() == Scalar::F32)?;
        let dot = b.fdot(vector, y);
        Some(b.fmul(dot, scale.lane(0)))
    }

    fn product(&self, b: &mut Builder, scaled: Src, scale: Src) -> Option<Src> {
        let [x, y] = self.operands(&b.shader, Alu::FMul, scaled)?;
        let is_vector =
            |src: Src| !src.read_mask().is_power_of_two() && b.shader.splat_constant(src).is_none();
        let rank = |src| (is_vector(src), self.depth(src));
        let (first, last) = if rank(x) < rank(y) { (x, y) } else { (y, x) };
        // Half floats overflow too easily to be reordered only for time.
        let comes_later = scale.scalar() == Scalar::F32
            && self.depth(last) > self.depth(first).max(self.depth(scale));
        if comes_later && is_vector(first) && self.depth(last) > self.depth(scale) + 1 {
            let both = b.fmul(first, scale);
            return Some(b.fmul(last, both));
        }
        if is_vector(first) || is_vector(scale) || !(is_vector(last) || comes_later) {
            return None;
        }
        let both = b.fmul(first.lane(0), scale.lane(0));
        Some(b.fmul(last, both))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::passes::testing::{check, check_unchanged};

    #[test]
    fn a_sum_of_products_starts_from_its_constant() {
        let products = "
            %c: f32 = const 8.0
            %x: f32 = fmul %f.x, %f.y
            %y: f32 = fmul %f.z, %f.w\n";
        let before =
            |flags| format!("{products}%a: f32 = fadd{flags} %x, %y\n%out: f32 = fadd %a, %c");
        check(
            reassociate,
            &before(""),
            &format!("{products}%a: f32 = fadd %c, %x\n%out: f32 = fadd %a, %y"),
        );
        check_unchanged(reassociate, &before("[exact]"));
    }

    #[test]
    fn the_latest_factor_goes_last() {
        let late = "%late: f32 = fadd %f.x, %f.y\n";
        let after = format!("{late}%a: f32 = fmul %f.z, %f.w\n%out: f32 = fmul %late, %a");
        check(
            reassociate,
            &format!("{late}%a: f32 = fmul %late, %f.z\n%out: f32 = fmul %a, %f.w"),
            &after,
        );
        check_unchanged(reassociate, &after);
    }

    #[test]
    fn scalars_multiply_each_other_first() {
        let before = "%a: f32x2 = fmul %f.xy, %f.zz\n%out: f32x2 = fmul %a, %f.ww";
        check(reassociate, before, "%a: f32 = fmul %f.z, %f.w\n%out: f32x2 = fmul %f.xy, %a.xx");
    }
}
