//! Reorders float sums and products to suit a bundle, which can multiply and then add.
//!
//! - A sum of products starts from its uniform or constant term, so that the first product has
//!   something to be added to. A matrix times a point takes three bundles instead of four.
//! - A vector times two scalars is the vector times their product, which a scalar unit computes.

use smallvec::SmallVec;

use super::simplify::may_approximate;
use crate::ir::lowered::Lowered;
use crate::ir::{Alu, Builder, Inst, Op, Rewrite, Shader, Src};

const MAX_PRODUCTS: usize = 4;

pub(crate) fn reassociate(shader: &mut Shader) -> bool {
    let mut readers = vec![0u32; shader.insts.len()];
    shader.insts.iter().flat_map(|inst| &inst.srcs).for_each(|src| readers[src.value.index()] += 1);
    // By new name: whether one instruction alone reads it.
    let mut unshared = Vec::new();
    shader.rewrite(|b, value, inst| {
        b.flags = inst.flags;
        let chains = Chains { unshared: &unshared };
        let better = match inst.alu() {
            Some(Alu::FAdd | Alu::FMul)
                if !may_approximate(&b.shader, inst.flags, inst.ty.scalar) =>
            {
                None
            }
            Some(Alu::FAdd) => [(0, 1), (1, 0)]
                .into_iter()
                .find_map(|(x, y)| chains.sum(b, inst.srcs[x], inst.srcs[y])),
            Some(Alu::FMul) => [(0, 1), (1, 0)]
                .into_iter()
                .find_map(|(x, y)| chains.product(b, inst.srcs[x], inst.srcs[y])),
            _ => None,
        };
        let result = better.map_or(b.shader.insts.len(), |src| src.value.index());
        unshared.resize(result + 1, false);
        unshared[result] = readers[value.index()] == 1;
        better.map_or(Rewrite::Keep, Rewrite::Replace)
    })
}

struct Chains<'a> {
    unshared: &'a [bool],
}

impl Chains<'_> {
    /// The sources of `src`, if it is an `op` that may be taken apart.
    fn operands(&self, shader: &Shader, op: Alu, src: Src) -> Option<[Src; 2]> {
        let inst: &Inst = &shader[src.value];
        let free = inst.alu() == Some(op)
            && self.unshared.get(src.value.index()) == Some(&true)
            && may_approximate(shader, inst.flags, inst.ty.scalar);
        free.then(|| [0, 1].map(|operand| inst.srcs[operand].pick(src.picks())))
    }

    fn sum(&self, b: &mut Builder, products: Src, term: Src) -> Option<Src> {
        let shader = &b.shader;
        if !matches!(
            shader[term.value].op,
            Op::Const(_) | Op::Lowered(Lowered::Uniform { .. } | Lowered::Load(_))
        ) {
            return None;
        }
        let is_product = |src: Src| shader[src.value].alu() == Some(Alu::FMul);
        let (mut later, mut rest) = (SmallVec::<[Src; MAX_PRODUCTS]>::new(), products);
        while let Some([x, y]) =
            self.operands(shader, Alu::FAdd, rest).filter(|_| later.len() < MAX_PRODUCTS)
        {
            let (product, others) = if is_product(y) { (y, x) } else { (x, y) };
            later.push(is_product(product).then_some(product)?);
            rest = others;
        }
        if later.is_empty() || !is_product(rest) {
            return None;
        }
        let first = b.fadd(term, rest);
        Some(later.into_iter().rev().fold(first, |sum, product| b.fadd(sum, product)))
    }

    fn product(&self, b: &mut Builder, scaled: Src, scale: Src) -> Option<Src> {
        let is_scalar = |b: &Builder, src: Src| {
            src.read_mask().is_power_of_two() || b.shader.splat_constant(src).is_some()
        };
        let [x, y] = self.operands(&b.shader, Alu::FMul, scaled)?;
        let (vector, first) = if is_scalar(b, y) { (x, y) } else { (y, x) };
        if !is_scalar(b, scale) || !is_scalar(b, first) || is_scalar(b, vector) {
            return None;
        }
        let both = b.fmul(first.lane(0), scale.lane(0));
        Some(b.fmul(vector, both))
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
    fn scalars_multiply_each_other_first() {
        let before = "%a: f32x2 = fmul %f.xy, %f.zz\n%out: f32x2 = fmul %a, %f.ww";
        check(reassociate, before, "%a: f32 = fmul %f.z, %f.w\n%out: f32x2 = fmul %f.xy, %a.xx");
    }
}
