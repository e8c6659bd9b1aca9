//! Removes instructions, parameters, lanes and whole constructs that no effect depends on.
//!
//! Liveness starts from the effects and spreads to their sources and to the constructs around them,
//! so dead cycles go too. A loop without effects is assumed to end.

use crate::ir::{Alu, Effect, Inst, Op, Rewrite, Shader, Src, Value};
use crate::passes::flow::Flow;

/// The mask of a live instruction without a result.
const LIVE: u8 = 1;

struct Liveness<'a> {
    shader: &'a Shader,
    flow: Flow,
    /// Each marker that has parameters, in order.
    markers: Vec<Value>,
    /// A bit for each lane that is read. A construct is live if its first marker is.
    lanes: Vec<u8>,
    /// The sweep runs backwards. What it has passed is here and after.
    passed: Value,
    /// What has gained lanes since the sweep passed it.
    pending: Vec<Value>,
}

pub(crate) fn remove_dead_code(shader: &mut Shader) -> bool {
    let Liveness { flow, mut lanes, .. } = Liveness::new(shader);

    // Jumps shrink in place first, while their destinations' parameters can still be found.
    let mut changed = false;
    for value in (0..shader.insts.len() as u32).map(Value) {
        if shader[value].op.is_control() {
            if let Some(destination) = flow.destination(shader, value) {
                let masks = &lanes[destination.index() + 1..];
                let live = shader[value].srcs.iter().zip(masks).filter(|(_, mask)| **mask != 0);
                shader[value].srcs = live.map(|(src, &mask)| src.pick(set_bits(mask))).collect();
            }
            if let Some(construct) = flow.parent(value).filter(|_| shader[value].op.closes_region())
            {
                lanes[value.index()] = lanes[construct.index()];
            }
        }
        let (inst, mask) = (&shader[value], lanes[value.index()]);
        changed = changed || mask == 0 || has_spare_lanes(inst, mask);
    }
    if !changed {
        return false;
    }
    shader.rewrite(|b, value, inst| {
        let (mask, old_lanes) = (lanes[value.index()], inst.ty.lanes);
        if mask == 0 {
            return Rewrite::Remove;
        } else if !has_spare_lanes(inst, mask) {
            return Rewrite::Keep;
        }
        shrink(inst, mask);
        let position = |lane: u8| match mask >> lane & 1 {
            0 => 0,
            _ => (mask & ((1 << lane) - 1)).count_ones() as u8,
        };
        Rewrite::Replace(b.push(inst.clone()).pick((0..old_lanes).map(position)))
    })
}

fn set_bits(mut mask: u8) -> impl Iterator<Item = u8> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as u8)?;
        mask &= mask - 1;
        Some(lane)
    })
}

/// Whether each lane of the result depends on that lane of the sources alone.
pub(crate) fn is_per_lane(inst: &Inst) -> bool {
    match inst.op {
        Op::Alu(Alu::Bitcast) => inst.srcs[0].lanes() == inst.ty.lanes,
        Op::Alu(alu) => alu.is_per_lane(),
        Op::Derivative { .. } => true,
        _ => false,
    }
}

/// Whether `inst` computes lanes outside `mask`, and need not.
fn has_spare_lanes(inst: &Inst, mask: u8) -> bool {
    mask < (1 << inst.ty.lanes) - 1
        && (matches!(inst.op, Op::Const(_) | Op::Undef | Op::Param | Op::Vec) || is_per_lane(inst))
}

/// Makes `inst` compute just the lanes of `mask`, packed together.
fn shrink(inst: &mut Inst, mask: u8) {
    match inst.op {
        Op::Const(old) => {
            let mut bits = [0; 4];
            bits.iter_mut().zip(set_bits(mask)).for_each(|(new, lane)| *new = old[lane as usize]);
            inst.op = Op::Const(bits);
        }
        Op::Vec => inst.srcs = set_bits(mask).map(|lane| inst.srcs[lane as usize]).collect(),
        _ => inst.srcs.iter_mut().for_each(|src| *src = src.pick(set_bits(mask))),
    }
    inst.ty.lanes = mask.count_ones() as u8;
}

impl<'a> Liveness<'a> {
    fn new(shader: &'a Shader) -> Self {
        let is_param = |inst: &Inst| matches!(inst.op, Op::Param);
        let has_params = |(pair, at): (&[Inst], u32)| {
            (is_param(&pair[1]) && !is_param(&pair[0])).then_some(Value(at))
        };
        let markers = shader.insts.windows(2).zip(0..).filter_map(has_params);
        let mut liveness = Self {
            shader,
            flow: Flow::new(shader),
            markers: markers.collect(),
            lanes: vec![0; shader.insts.len()],
            passed: Value(0),
            pending: Vec::new(),
        };
        for (value, inst) in shader.iter().rev() {
            liveness.passed = value;
            let lanes = &mut liveness.lanes[value.index()];
            if *lanes == 0 && inst.op.effect() == Effect::Writes {
                *lanes = LIVE;
            }
            if *lanes != 0 {
                liveness.spread(value);
            }
        }
        while let Some(value) = liveness.pending.pop() {
            liveness.spread(value);
        }
        liveness
    }

    #[inline]
    fn mark(&mut self, value: Value, mask: u8) {
        let lanes = &mut self.lanes[value.index()];
        if value >= self.passed && mask & !*lanes != 0 {
            self.pending.push(value);
        }
        *lanes |= mask;
    }

    #[inline]
    fn read(&mut self, src: Src, mask: u8) {
        self.mark(
            src.value,
            set_bits(mask).fold(0, |read, lane| read | 1 << src.swizzle.get(lane)),
        );
    }

    fn spread(&mut self, value: Value) {
        let (inst, mask) = (&self.shader[value], self.lanes[value.index()]);
        if let Some(parent) = self.flow.parent(value) {
            self.mark(parent, LIVE);
        }
        match inst.op {
            Op::Param => {
                let marker =
                    self.markers[self.markers.partition_point(|&marker| marker < value) - 1];
                if !self.shader[marker].op.is_loop() {
                    self.mark(self.flow.next(marker), LIVE);
                }
                let position = value.index() - marker.index() - 1;
                for jump in 0..self.flow.jumps_to(marker).len() {
                    self.read(self.shader[self.flow.jumps_to(marker)[jump]].srcs[position], mask);
                }
            }
            Op::Loop(_) | Op::Block => {
                let end = self.flow.end(value);
                for jump in 0..self.flow.jumps_to(end).len() {
                    self.mark(self.flow.jumps_to(end)[jump], LIVE);
                }
            }
            Op::Break(_) | Op::EndBlock => {}
            Op::Vec => set_bits(mask).for_each(|lane| self.read(inst.srcs[lane as usize], 1)),
            _ if is_per_lane(inst) => inst.srcs.iter().for_each(|&src| self.read(src, mask)),
            _ => inst.srcs.iter().for_each(|src| self.mark(src.value, src.read_mask())),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::passes::testing::after;

    fn count(shader: &Shader, op: Op) -> usize {
        shader.insts.iter().filter(|inst| inst.op == op).count()
    }

    const LOOP: &str = "
        %loop = loop %0, %1
          %i: i32 = param
          %product: i32 = param
          %done: bool = ule %in.x, %i
          if %done
            break %loop, %i, %product
          else
          endif
          %next: i32 = iadd %i, %1
          %tripled: i32 = imul %product, %3
        endloop %next, %tripled
        %trips: i32 = param
        %power: i32 = param";

    #[test]
    fn a_cycle_that_nothing_reads_goes_and_so_does_a_whole_loop() {
        let counted = after(remove_dead_code, &format!("{LOOP}\n%out: i32 = not %trips"));
        assert_eq!([count(&counted, Alu::IMul.into()), count(&counted, Op::Param)], [0, 2]);
        let unread = after(remove_dead_code, &format!("{LOOP}\n%out: i32 = not %in.x"));
        assert_eq!([count(&unread, Op::LOOP), count(&unread, Op::If)], [0, 0]);
    }

    #[test]
    fn unread_lanes_go_from_arithmetic_and_parameters() {
        let body = "
            %sum: i32x4 = iadd %in, %in.wzyx
            if %p
            else %sum
            endif %in
            %chosen: i32x4 = param
            %out: i32x2 = not %chosen.wy";
        let shader = after(remove_dead_code, body);
        let lanes = |op| shader.insts.iter().find(|inst| inst.op == op).unwrap().ty.lanes;
        assert_eq!([lanes(Alu::IAdd.into()), lanes(Op::Param)], [2, 2]);
    }
}
