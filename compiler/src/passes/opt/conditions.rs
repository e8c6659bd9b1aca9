//! Rebuilds chains of `&&` or `||` as balanced trees, which take fewer bundles, and makes one test
//! of `0 <= x && x < n`.

use smallvec::SmallVec;

use crate::ir::{Alu, Builder, Op, Rewrite, Scalar, Shader, Src, Type};
use crate::passes::pressure::is_given;

const MAX_TESTS: usize = 16;

type Tests = SmallVec<[Src; MAX_TESTS]>;

pub(crate) fn balance_conditions(shader: &mut Shader) -> bool {
    let is_link = |op: &Op| matches!(op, Op::Alu(Alu::And | Alu::Or));
    // For each value, its readers, and whether the last of them continues its chain.
    let mut readers = vec![(0u32, false); shader.insts.len()];
    let mut has_chains = false;
    for inst in &shader.insts {
        has_chains |= inst.ty == Type::BOOL && is_link(&inst.op);
        for src in &inst.srcs {
            let (count, continues) = &mut readers[src.value.index()];
            (*count, *continues) =
                (*count + 1, inst.ty == Type::BOOL && inst.op == shader[src.value].op);
        }
    }
    // Whether each new value is in the middle of a chain.
    let mut is_inner = Vec::new();
    has_chains
        && shader.rewrite(|b, value, inst| {
            let op = inst.alu().filter(|_| inst.ty == Type::BOOL && is_link(&inst.op));
            is_inner.resize(b.shader.insts.len(), false);
            let Some(op) = op else { return Rewrite::Keep };
            if readers[value.index()] == (1, true) {
                is_inner.push(true);
                return Rewrite::Keep;
            }
            let mut tests = Tests::from_slice(&inst.srcs);
            while let Some(at) = tests.iter().position(|test| is_inner[test.value.index()])
                && tests.len() < MAX_TESTS
            {
                let link = tests.remove(at);
                tests.insert_from_slice(at, &b.shader[link.value].srcs);
            }
            if !merge_ranges(b, op, &mut tests) && tests.len() < 4 {
                return Rewrite::Keep;
            }
            while tests.len() > 1 {
                let join = |pair: &[Src]| if pair.len() == 2 { b.alu(op, pair) } else { pair[0] };
                tests = tests.chunks(2).map(join).collect();
            }
            Rewrite::Replace(tests[0])
        })
}

/// As unsigned, a negative number is above any limit, which is made no less than zero.
fn merge_ranges(b: &mut Builder, op: Alu, tests: &mut Tests) -> bool {
    // Under `||`, the tests are the opposite ones.
    let sides = |shader: &Shader, test: Src, is_strict: bool| {
        let def = &shader[test.value];
        let wanted = if is_strict == (op == Alu::And) { Alu::SLt } else { Alu::SLe };
        let order = if op == Alu::And { [0, 1] } else { [1, 0] };
        (def.alu() == Some(wanted) && def.srcs[0].scalar() == Scalar::I32)
            .then(|| order.map(|at| test.through(def.srcs[at])))
    };
    let before = tests.len();
    for lower in tests.clone() {
        let sign = sides(&b.shader, lower, false)
            .filter(|[zero, _]| b.shader.splat_constant(*zero) == Some(0));
        let upper = tests.iter().enumerate().find_map(|(at, &test)| {
            let [x, limit] = sides(&b.shader, test, true)?;
            (x == sign?[1] && is_given(&b.shader[limit.value])).then_some((at, x, limit))
        });
        if let Some((at, x, limit)) = upper {
            let limit = b.alu_imm(Alu::SMax, limit, 0);
            tests[at] = if op == Alu::And { b.ult(x, limit) } else { b.alu(Alu::ULe, &[limit, x]) };
            tests.retain(|test| *test != lower);
        }
    }
    tests.len() < before
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::passes::testing::{awkward_inputs, check, transform};

    #[test]
    fn a_chain_becomes_a_tree() {
        let tests =
            "%r: bool = ult %in.x, %in.z\n%s: bool = ult %in.y, %in.w\n%a: bool = or %p, %q\n";
        let end = "\n%out: i32 = select %c, %1, %2";
        let before = format!("{tests}%b: bool = or %a, %r\n%c: bool = or %b, %s{end}");
        check(
            balance_conditions,
            &before,
            &format!("{tests}%b: bool = or %r, %s\n%c: bool = or %a, %b{end}"),
        );
    }

    #[test]
    fn a_range_is_one_test_even_if_it_is_empty() {
        let inside = "%a: bool = sle %0, %in.x\n%b: bool = slt %in.x, %n\n%c: bool = and %a, %b";
        let outside = "%a: bool = slt %in.x, %0\n%b: bool = sle %n, %in.x\n%c: bool = or %a, %b";
        for (tests, limit) in [(inside, 128), (inside, -5), (outside, 128), (outside, -5)] {
            let body = format!("%n: i32 = const {limit}\n{tests}\n%out: i32 = select %c, %1, %2");
            let shader = transform(balance_conditions, &body, &awkward_inputs());
            assert!(shader.insts.iter().any(|inst| inst.alu() == Some(Alu::SMax)));
        }
    }
}
