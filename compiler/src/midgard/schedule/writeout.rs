//! The bundle that sends a fragment to the tile.
//!
//! It must write all of r0, and r1 as the writeout needs it, itself. The units are those that Mesa
//! uses. Mesa retries a failed writeout in a second bundle that rewrites r0 and r1 with their own
//! values. Ours writes nothing but r0 and r1 and keeps its sources out of them, so it is its own
//! retry loop.

use embla_hw::isa::{AluOp, BranchOp, Unit, reg};

use super::draft::Draft;
use super::graph::Node;
use super::list::Attempt;
use super::ports::redirect;
use super::units::{ANY_UNIT, UnitSet, only};
use crate::midgard::bundle::Bundle;
use crate::midgard::mir::{Alu, Goal, Inst, Source, Word, Writeout};
use crate::midgard::view::{Lanes, Reg, View, Width, first_lanes};

const COLOUR: Reg = Reg::fixed(reg::WRITEOUT_COLOUR);
const STATE: Reg = Reg::fixed(reg::WRITEOUT_STATE);
const DEPTH: u8 = 0;
const STENCIL: u8 = 1;
const TARGET: u8 = 2;
const RETURN_ADDRESS: u8 = 3;

/// Mesa never lets the table unit write the colour's last lane.
fn colour_units(lanes: &[u8]) -> UnitSet {
    if lanes.contains(&3) { ANY_UNIT & !only(Unit::VLut) } else { ANY_UNIT }
}

fn copy_colour(colour: Source, lanes: Lanes) -> Inst {
    Inst::copy(View { reg: COLOUR, width: Width::B32, lanes }, colour.pick(&lanes))
}

/// The branch, and the writes to r1.
fn state(writeout: &Writeout, return_address: Alu) -> (Draft, Vec<Inst>) {
    let set = |lane, source| Inst::copy(View::word(STATE, lane), source);
    let late = only(Unit::SMul) | only(Unit::VLut);
    let writes = [
        Some((Inst::alu(View::word(STATE, RETURN_ADDRESS), return_address), only(Unit::VAdd))),
        writeout.target.map(|bits| (set(TARGET, Source::splat(bits, 1)), only(Unit::SAdd))),
        writeout.depth.map(|view| (set(DEPTH, Source::plain(view)), late)),
        writeout.stencil.map(|view| (set(STENCIL, Source::plain(view)), late)),
    ];
    let mut draft = Draft::default();
    draft.add(&Inst::branch(Goal::Retry(BranchOp::Writeout), None), ANY_UNIT);
    let insts = writes.into_iter().flatten().map(|(inst, units)| {
        assert!(draft.add(&inst, units), "each write to r1 has a unit of its own");
        inst
    });
    let insts = insts.collect();
    (draft, insts)
}

/// A blend shader's bundle, which passes on the colour and return address that it was given.
pub(in crate::midgard) fn blend_writeout(target: u32) -> Bundle {
    let colour = Source::plain(View::new(COLOUR, Width::B32, 4));
    let writeout = Writeout { colour, depth: None, stencil: None, target: Some(target) };
    let address = Source::plain(View::word(STATE, RETURN_ADDRESS));
    let (mut draft, _) = state(&writeout, Alu::new(AluOp::IMov, Width::B32, address, None));
    draft.add(&copy_colour(colour, first_lanes(4)), only(Unit::VMul));
    draft.finish()
}

impl Attempt<'_> {
    pub(super) fn writeout(&mut self, node: Node, writeout: &Writeout) {
        let counter = Source::plain(View::word(Reg::CONDITION, 0));
        let address = Alu::new(AluOp::IAdd, Width::B32, counter, Some(Source::splat(0, 1)));
        let (mut draft, state) = state(writeout, address);
        self.retire(node);
        state.iter().for_each(|inst| self.account(inst));

        // Let the colour's own instructions write r0, as long as a move for the rest still fits.
        let mut missing = first_lanes(4);
        for &writer in self.job.survey.graph.before[node].iter().rev() {
            let (Some(colour), mut inst) = (writeout.colour.view(), self.job.insts[writer].clone())
            else {
                break;
            };
            let word = |lane: u8| Word::Lane(colour.reg, colour.lanes[usize::from(lane)]);
            let wanted = [0, 1, 2, 3].map(|lane| missing.contains(&lane).then(|| word(lane)));
            if self.waiting[writer] == 0
                && self.is_in_window(writer)
                && inst.as_alu().is_some_and(|alu| !alu.op.is_select())
                && inst.dest.is_some_and(|dest| !self.scratch.live.touches(dest))
                && let Some(met) = redirect(&mut inst, wanted, COLOUR)
                && let mut with_writer = draft.clone()
                && with_writer.add(&inst, colour_units(&met))
                && let rest =
                    missing.iter().copied().filter(|lane| !met.contains(lane)).collect::<Lanes>()
                && (rest.is_empty()
                    || with_writer
                        .clone()
                        .add(&copy_colour(writeout.colour, rest), colour_units(&rest)))
            {
                (draft, missing) = (with_writer, rest);
                self.retire(writer);
                self.account(&inst);
            }
        }
        if !missing.is_empty() {
            let copy = copy_colour(writeout.colour, missing);
            assert!(draft.add(&copy, colour_units(&missing)), "room was kept for the move");
            self.account(&copy);
        }
        if self.job.quirks.register_aliasing {
            self.texels.overwrite_all(self.bundles.len());
        }
        self.bundles.push(draft.finish());
    }
}
