//! Replaces short `if`s with selects. A branch ends a bundle and splits the scheduler's window, so
//! computing both arms is cheaper until they are about a dozen operations long.

use crate::ir::lowered::Lowered;
use crate::ir::{Alu, Effect, Inst, Op, Rewrite, Shader, Space, Src, Srcs, Value};
use crate::passes::emit::contains;

const MAX_COST: u32 = 14;

pub(crate) fn convert_ifs(shader: &mut Shader) -> bool {
    let Some(converted) = find_short_ifs(shader) else { return false };
    // The condition and first results of each open `if` that is being converted.
    let mut open: Vec<(Src, Srcs)> = Vec::new();
    // What the coming parameters are, last first.
    let mut results = Srcs::new();
    shader.rewrite(|b, value, inst| {
        match inst.op {
            Op::Param => return results.pop().map_or(Rewrite::Keep, Rewrite::Replace),
            _ if !converted[value.index()] => return Rewrite::Keep,
            Op::If => open.push((inst.srcs[0], Srcs::new())),
            Op::Else => open.last_mut().expect("markers are balanced").1 = inst.srcs.clone(),
            _ => {
                let (condition, first) = open.pop().expect("markers are balanced");
                let pairs = first.iter().zip(&inst.srcs).rev();
                results =
                    pairs.map(|(&first, &second)| b.select(condition, first, second)).collect();
            }
        }
        Rewrite::Remove
    })
}

/// Flags all markers of the `if`s to convert; `None` if there are none.
fn find_short_ifs(shader: &Shader) -> Option<Vec<bool>> {
    let partners = contains(shader, |op| matches!(op, Op::If)).then(|| shader.partners())?;
    let mut converted = vec![false; shader.insts.len()];
    let mut costs: Vec<u32> = Vec::new();
    for (value, inst) in shader.iter() {
        let cost = match inst.op {
            Op::If => {
                costs.push(0);
                continue;
            }
            Op::Else | Op::Param => 0,
            Op::EndIf => {
                let cost = costs.pop()?.saturating_add(inst.srcs.len() as u32);
                let start: Value = partners[value.index()];
                for marker in [start, partners[start.index()], value] {
                    converted[marker.index()] = cost <= MAX_COST;
                }
                cost
            }
            _ => speculation_cost(inst).unwrap_or(u32::MAX),
        };
        if let Some(total) = costs.last_mut() {
            *total = total.saturating_add(cost);
        }
    }
    converted.contains(&true).then_some(converted)
}

/// Roughly the instructions that `inst` takes, if it is harmless to run where the shader does not.
fn speculation_cost(inst: &Inst) -> Option<u32> {
    let lanes = u32::from(inst.ty.lanes);
    match inst.op {
        Op::Const(_) | Op::Undef | Op::Descriptor(_) | Op::Alu(Alu::FNeg | Alu::FAbs) => Some(0),
        Op::Alu(Alu::Bitcast) => Some(0),
        Op::Alu(Alu::SDiv | Alu::UDiv | Alu::SRem | Alu::URem) => Some(12),
        Op::Alu(Alu::FRcp | Alu::FRsq | Alu::FSqrt | Alu::FExp2 | Alu::FLog2) => Some(lanes),
        Op::Alu(Alu::FSin | Alu::FCos | Alu::FDiv) => Some(lanes + 1),
        Op::Load(access) if access.space == Space::PushConstant => Some(0),
        Op::Lowered(Lowered::Uniform { .. }) => Some(0),
        Op::Lowered(Lowered::Load(transfer)) if transfer.harmless && !transfer.volatile => Some(5),
        Op::LoadInput(_) => Some(2),
        _ => (inst.op.effect() == Effect::Pure).then_some(1),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::passes::testing::{check, check_unchanged};

    #[test]
    fn short_arms_become_a_select() {
        let before = "
            if %p
              %x: i32x2 = not %in.xy
            else %x
            endif %in.zw
            %out: i32x2 = param";
        check(
            convert_ifs,
            before,
            "%x: i32x2 = not %in.xy\n%out: i32x2 = select %p.xx, %x, %in.zw",
        );
    }

    #[test]
    fn a_load_that_could_fault_stays_in_its_arm() {
        let body = "
            if %p
              %x: i32 = load.storage[constant] %buffer, %4
            else %x
            endif %0
            %out: i32 = param";
        check_unchanged(convert_ifs, body);
    }
}
