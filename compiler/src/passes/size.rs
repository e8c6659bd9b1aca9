//! Refuses shaders so large that the back end would take over a second, or hundreds of megabytes.
//! A small module can ask for one through calls, arrays or operations that expand.

use super::flow::Flow;
use super::pressure::life_ends;
use crate::Error;
use crate::ir::Shader;

const MAX_INSTRUCTIONS: u64 = 80_000;
/// Liveness lists each value at each branch and join that it outlives.
const MAX_CROSSINGS: u64 = 1 << 21;

pub(super) fn check_size(shader: &Shader) -> Result<(), Error> {
    let size = shader.insts.len() as u64;
    Error::check_limit("instructions once optimised", size, MAX_INSTRUCTIONS)?;
    if size * size / 4 <= MAX_CROSSINGS {
        return Ok(());
    }
    Error::check_limit("values kept across branches, all told", crossings(shader), MAX_CROSSINGS)
}

/// For each value but constants, the markers between its definition and the end of its life.
fn crossings(shader: &Shader) -> u64 {
    let ends = life_ends(shader, &Flow::new(shader));
    let (mut markers_before, mut markers) = (Vec::new(), 0);
    for inst in &shader.insts {
        markers_before.push(markers);
        markers += u64::from(inst.op.opens_region() || inst.op.closes_region());
    }
    ends.iter().zip(&markers_before).map(|(end, start)| markers_before[end.index()] - start).sum()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::{Builder, Stage};

    /// `values` that are read after `branches` empty `if`s.
    fn shader(values: u32, branches: u32) -> Shader {
        let mut b = Builder::new(Stage::Compute);
        let (condition, zero) = (b.bool(true), b.u32(0));
        let values: Vec<_> = (0..values).map(|_| b.not(zero)).collect();
        (0..branches).for_each(|_| b.if_then(condition, |_| {}));
        values.into_iter().for_each(|value| _ = b.not(value));
        b.finish()
    }

    #[test]
    fn many_values_and_many_branches_are_refused_only_together() {
        assert_eq!(crossings(&shader(5, 7)), 5 * 3 * 7);
        assert!(check_size(&shader(10_000, 10)).is_ok() && check_size(&shader(10, 10_000)).is_ok());
        assert!(matches!(check_size(&shader(1000, 1000)), Err(Error::Limit { .. })));
    }

    #[test]
    fn a_huge_shader_is_refused() {
        let error = check_size(&shader(50_000, 0)).unwrap_err().to_string();
        assert!(error.contains("instructions once optimised"), "{error}");
    }
}
