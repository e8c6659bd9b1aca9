//! Which 16-bit units of which registers are live, at the edges of blocks and within them.

use smallvec::SmallVec;

use super::mir::{Inst, Program};
use super::view::{Reg, RegMap, Units, View};

pub(super) type LiveList = Vec<(Reg, Units)>;

/// What is live at each block's edges. Reordering within blocks leaves it true.
#[derive(Clone)]
pub(super) struct Liveness {
    pub live_in: Vec<LiveList>,
    pub live_out: Vec<LiveList>,
}

/// What one block does to one register.
#[derive(Clone, Copy, Default)]
struct Use {
    read_first: Units,
    written: Units,
}

impl Liveness {
    pub(super) fn of(program: &Program) -> Self {
        Self::of_code(program, program.blocks.iter().map(|block| block.insts.iter()))
    }

    /// The liveness of `blocks` that are joined as those of `program` are. It follows each register
    /// back from its reads on its own, so the cost is the result's size.
    pub(super) fn of_code<'a>(
        program: &Program,
        blocks: impl Iterator<Item = impl Iterator<Item = &'a Inst>>,
    ) -> Self {
        let count = program.blocks.len();
        let mut result = Self { live_in: vec![vec![]; count], live_out: vec![vec![]; count] };
        let predecessors = program.predecessors();
        // Straight code often ends in an empty block, into which nothing lives.
        let is_idle = |block: usize| block > 0 && program.blocks[block].insts.is_empty();
        if (0..count).all(|block| predecessors[block].is_empty() || is_idle(block)) {
            return result;
        }
        let mut written: Vec<Units> = vec![0; count];
        let mut work = Vec::new();
        for uses in global_uses(program.regs, blocks).chunk_by(|a, b| a.0 == b.0) {
            let reg = uses[0].0;
            for &(_, block, usage) in uses {
                written[block] = usage.written;
                work.push((block, usage.read_first));
            }
            while let Some((block, units)) = work.pop() {
                if add(&mut result.live_in[block], reg, units) {
                    for &predecessor in &predecessors[block] {
                        add(&mut result.live_out[predecessor], reg, units);
                        work.push((predecessor, units & !written[predecessor]));
                    }
                }
            }
            uses.iter().for_each(|&(_, block, _)| written[block] = 0);
        }
        result
    }
}

/// The live units of `reg` in a list from [`Liveness`].
pub(super) fn live_units(list: &LiveList, reg: Reg) -> Units {
    list.binary_search_by_key(&reg, |&(reg, _)| reg).map_or(0, |index| list[index].1)
}

/// Adds to a list whose last entry is the only one that can be `reg`'s. True if it grew.
fn add(list: &mut LiveList, reg: Reg, units: Units) -> bool {
    match list.last_mut() {
        Some((last, live)) if *last == reg => std::mem::replace(live, *live | units) != *live,
        _ if units == 0 => false,
        _ => {
            list.push((reg, units));
            true
        }
    }
}

/// Each block's use of each register that some block reads before writing, sorted by register.
fn global_uses<'a>(
    regs: usize,
    blocks: impl Iterator<Item = impl Iterator<Item = &'a Inst>>,
) -> Vec<(Reg, usize, Use)> {
    let mut uses = Vec::new();
    let mut is_global = vec![false; regs];
    let mut local = RegMap::<Use>::new(regs);
    for (index, block) in blocks.enumerate() {
        for inst in block {
            inst.work_reads(|view| {
                let usage = &mut local[view.reg];
                usage.read_first |= view.units() & !usage.written;
            });
            if let Some(dest) = inst.work_dest() {
                local[dest.reg].written |= dest.units();
            }
        }
        for &reg in local.touched() {
            is_global[reg.index()] |= local[reg].read_first != 0;
            uses.push((reg, index, local[reg]));
        }
        local.clear();
    }
    uses.retain(|(reg, ..)| is_global[reg.index()]);
    uses.sort_unstable_by_key(|&(reg, block, _)| (reg, block));
    uses
}

/// What is live at one point of a walk from a block's end to its start.
pub(super) struct LiveSet {
    units: RegMap<Units>,
    /// The number of live units.
    pub pressure: u32,
}

impl LiveSet {
    pub(super) fn new(regs: usize) -> Self {
        Self { units: RegMap::new(regs), pressure: 0 }
    }

    pub(super) fn reset(&mut self, live: &LiveList) {
        self.units.clear();
        self.pressure = 0;
        live.iter().for_each(|&(reg, units)| self.set(reg, units));
    }

    pub(super) fn get(&self, reg: Reg) -> Units {
        self.units[reg]
    }

    pub(super) fn set(&mut self, reg: Reg, units: Units) {
        let old = std::mem::replace(&mut self.units[reg], units);
        self.pressure = self.pressure + units.count_ones() - old.count_ones();
    }

    pub(super) fn touches(&self, view: View) -> bool {
        self.get(view.reg) & view.units() != 0
    }

    /// How many more units are live before `inst` than after it.
    pub(super) fn growth(&self, inst: &Inst) -> i32 {
        let mut changed: SmallVec<[(Reg, Units); 4]> = SmallVec::new();
        changed.extend(inst.work_dest().map(|dest| (dest.reg, self.get(dest.reg) & !dest.units())));
        inst.work_reads(|view| match changed.iter_mut().find(|(reg, _)| *reg == view.reg) {
            Some((_, units)) => *units |= view.units(),
            None => changed.push((view.reg, self.get(view.reg) | view.units())),
        });
        let count = |units: Units| units.count_ones() as i32;
        changed.iter().map(|&(reg, units)| count(units) - count(self.get(reg))).sum()
    }

    /// The most units that are live at once in a block, given its instructions last first.
    pub(super) fn peak<'a>(
        &mut self,
        live_out: &LiveList,
        backwards: impl Iterator<Item = &'a Inst>,
    ) -> u32 {
        self.reset(live_out);
        backwards.fold(self.pressure, |peak, inst| {
            self.step_back(inst);
            peak.max(self.pressure)
        })
    }

    /// Moves from after `inst` to before it.
    pub(super) fn step_back(&mut self, inst: &Inst) {
        if let Some(dest) = inst.work_dest() {
            self.set(dest.reg, self.get(dest.reg) & !dest.units());
        }
        inst.work_reads(|view| self.set(view.reg, self.get(view.reg) | view.units()));
    }
}
