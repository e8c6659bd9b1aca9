//! Chooses which of the registers that cross blocks stay in place, and where.
//!
//! Those that would cost the most transfers for their size choose first. One stays only if that
//! saves more than it costs the blocks whose own values it crowds out.

use std::cmp::Reverse;

use super::file::first_registers;
use super::{Facts, Room, SCRATCH};
use crate::midgard::allocate::{Span, Walk, find_place, take};
use crate::midgard::liveness::Liveness;
use crate::midgard::mir::{Kind, Program};
use crate::midgard::view::{Place, Reg, RegMap, UNITS_PER_REG};

/// How far ahead a value looks for a home that would drive it out.
const FORESIGHT: u32 = 256;

/// Each block has a position for its start, and one after each instruction.
pub(super) struct Homes {
    pub places: Vec<Option<Place>>,
    /// The units that homes take at each position.
    pub taken: Vec<u128>,
}

impl Homes {
    pub(super) fn choose(
        program: &Program,
        liveness: &Liveness,
        facts: &[Facts],
        room: Room,
    ) -> Self {
        let Survey { mut spans, barred, blocks } = Survey::new(program, liveness, room);
        let mut homes = Self { places: vec![None; program.regs], taken: vec![0; barred.len()] };
        // The units that the values of each position's own block need, and then the homes too.
        let mut load = vec![room.reserved * UNITS_PER_REG; barred.len()];
        let add = |load: &mut [u32], span: &Span| {
            load[span.positions.clone()]
                .iter_mut()
                .for_each(|load| *load += span.units.count_ones());
        };
        for span in spans.extract_if(.., |span| !facts[span.reg.index()].crosses_blocks) {
            add(&mut load, &span);
        }
        spans.sort_unstable_by_key(|span| (span.reg, span.positions.start));
        let savings = savings(program, facts);
        let mut candidates: Vec<&[Span]> = spans.chunk_by(|a, b| a.reg == b.reg).collect();
        candidates.sort_by_cached_key(|spans| {
            let size = spans.iter().fold(0, |units, span| units | span.units).count_ones();
            Reverse(UNITS_PER_REG as u64 * savings[spans[0].reg.index()] / u64::from(size))
        });

        let mut unusable = barred;
        for spans in candidates.into_iter().filter(|_| !room.is_forced) {
            let reg = spans[0].reg.index();
            let Some(place) = find_place(&unusable, spans, facts[reg].shifts, room.registers)
            else {
                continue;
            };
            let crowding = spans.iter().map(|span| {
                let size = span.units.count_ones();
                let peak = load[span.positions.clone()].iter().max().map_or(0, |peak| peak + size);
                let excess = peak.saturating_sub(room.registers * UNITS_PER_REG).min(size);
                let weight = program.blocks[blocks[span.positions.start]].weight();
                2 * weight * u64::from(excess)
            });
            if crowding.sum::<u64>() <= savings[reg] * u64::from(UNITS_PER_REG) {
                homes.places[reg] = Some(place);
                for span in spans {
                    take(&mut unusable, span, place);
                    take(&mut homes.taken, span, place);
                    add(&mut load, span);
                }
            }
        }
        homes
    }

    pub(super) fn taken_between(&self, start: u32, end: u32) -> u128 {
        let positions = start as usize..end.clamp(start, start + FORESIGHT) as usize;
        self.taken[positions].iter().fold(0, |all, taken| all | taken)
    }
}

/// The transfers that each register would need without a home, weighted by their loops.
fn savings(program: &Program, facts: &[Facts]) -> Vec<u64> {
    let mut savings = vec![0; program.regs];
    let mut uses = RegMap::<[bool; 2]>::new(program.regs);
    for block in &program.blocks {
        for inst in &block.insts {
            inst.work_reads(|view| uses[view.reg][0] |= !uses[view.reg][1]);
            inst.dest.into_iter().for_each(|dest| uses[dest.reg][1] = true);
        }
        for &reg in uses.touched() {
            let [is_filled, is_written] = uses[reg];
            let is_stored = is_written && facts[reg.index()].remake.is_none();
            savings[reg.index()] += block.weight() * (u64::from(is_filled) + u64::from(is_stored));
        }
        uses.clear();
    }
    savings
}

struct Survey {
    spans: Vec<Span>,
    /// The units that no home may take at each position.
    barred: Vec<u128>,
    /// Each position's block.
    blocks: Vec<usize>,
}

impl Survey {
    fn new(program: &Program, liveness: &Liveness, room: Room) -> Self {
        let (mut walk, mut barred, mut blocks) = (Walk::new(program.regs), Vec::new(), Vec::new());
        for (index, block) in program.blocks.iter().enumerate() {
            let (entry, end) = (barred.len(), barred.len() + 1 + block.insts.len());
            barred.resize(end, first_registers(room.reserved + SCRATCH));
            blocks.resize(end, index);
            if block.insts.last().is_some_and(|last| matches!(last.kind, Kind::Writeout(_))) {
                barred[end - 2..].fill(first_registers(Reg::PINNED + SCRATCH));
            }
            walk.enter(&liveness.live_out[index], end);
            for (position, inst) in (entry + 1..end).zip(&block.insts).rev() {
                walk.step(inst, position..position + 1);
            }
            walk.leave(&liveness.live_in[index], entry);
        }
        Self { spans: walk.spans, barred, blocks }
    }
}
