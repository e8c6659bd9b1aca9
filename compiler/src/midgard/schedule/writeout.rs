//! The bundles that send a fragment to the tile, in Mesa's forms and on its units.
//!
//! A writeout can fail. The bundle that retries it rewrites r0 and r1 with their own values, and
//! branches to itself. The bundle before it puts the colour there. In a shader's last writeout, that
//! one also makes the first try, unless the colour's own instructions then lose their units, or a
//! second colour takes the unit that would set the return address.

use embla_hw::isa::{AluOp, BranchOp, Unit, reg};

use super::draft::Draft;
use super::graph::Node;
use super::list::Attempt;
use super::ports::redirect;
use super::units::{ANY_UNIT, UnitSet, only};
use crate::ir::lowered::Chunk;
use crate::midgard::bundle::Bundle;
use crate::midgard::mir::{Alu, Goal, Inst, Source, Word, Writeout};
use crate::midgard::view::{Lanes, Reg, View, Width, first_lanes};

const COLOUR: Reg = Reg::fixed(reg::WRITEOUT_COLOUR);
const STATE: Reg = Reg::fixed(reg::WRITEOUT_STATE);
/// Where Mesa passes the second source of dual-source blending.
const SECOND: Reg = Reg::fixed(reg::WRITEOUT_SECOND);
const DEPTH: u8 = 0;
const STENCIL: u8 = 1;
const TARGET: u8 = 2;
const RETURN_ADDRESS: u8 = 3;

/// A bundle in the making, and what has gone into it.
#[derive(Default)]
struct Setup {
    draft: Draft,
    /// Last first.
    insts: Vec<Inst>,
    /// The colour's own instructions among them.
    writers: Vec<Node>,
    writes_out: bool,
}

impl Setup {
    /// A setup that has the branch that writes out, and its part of r1.
    fn writing_out(goal: Goal, writeout: &Writeout, return_address: Alu) -> Self {
        let mut setup = Self { writes_out: true, ..Self::default() };
        setup.draft.add(&Inst::branch(goal, None), ANY_UNIT);
        setup.add(Inst::alu(View::word(STATE, RETURN_ADDRESS), return_address), only(Unit::VAdd));
        if let Some(bits) = writeout.target {
            let target = Inst::copy(View::word(STATE, TARGET), Source::splat(bits, 1));
            setup.add(target, only(Unit::SAdd));
        }
        setup
    }

    fn add(&mut self, inst: Inst, units: UnitSet) {
        assert!(self.draft.add(&inst, units), "each part of a writeout has a unit of its own");
        self.insts.push(inst);
    }

    /// In a writeout's bundle, Mesa never lets the table unit write the colour's last lane.
    fn colour_units(&self, lanes: &[u8]) -> UnitSet {
        if self.writes_out && lanes.contains(&3) { ANY_UNIT & !only(Unit::VLut) } else { ANY_UNIT }
    }

    fn add_depth_and_stencil(&mut self, writeout: &Writeout) {
        let parts = [(DEPTH, writeout.depth, Unit::SMul), (STENCIL, writeout.stencil, Unit::VLut)];
        for (lane, view, unit) in parts {
            if let Some(view) = view {
                let copy = Inst::copy(View::word(STATE, lane), Source::plain(view));
                self.add(copy, only(unit));
            }
        }
    }
}

fn copy_colour(colour: Source, lanes: Lanes) -> Inst {
    Inst::copy(View { reg: COLOUR, width: Width::B32, lanes }, colour.pick(&lanes))
}

/// It takes the colour from the register `from`.
fn retry(writeout: &Writeout, from: Reg, return_address: Alu) -> Setup {
    let in_place = Writeout {
        colour: Source::plain(View::new(from, Width::B32, 4)),
        depth: writeout.depth.map(|_| View::word(STATE, DEPTH)),
        stencil: writeout.stencil.map(|_| View::word(STATE, STENCIL)),
        ..*writeout
    };
    let mut setup = Setup::writing_out(Goal::Retry(BranchOp::Writeout), writeout, return_address);
    setup.add_depth_and_stencil(&in_place);
    setup.add(copy_colour(in_place.colour, first_lanes(4)), only(Unit::VMul));
    setup
}

/// A blend shader's bundle, which passes on a colour and the return address that it was given.
pub(in crate::midgard) fn blend_writeout(target: u32, chunk: Chunk) -> Bundle {
    let (colour, target) = (Source::splat(0, 4), Some(target));
    let writeout =
        Writeout { colour, second: None, depth: None, stencil: None, target, is_last: false };
    let from = if chunk == Chunk::Second { SECOND } else { COLOUR };
    let address = Source::plain(View::word(STATE, RETURN_ADDRESS));
    retry(&writeout, from, Alu::new(AluOp::IMov, Width::B32, address, None)).draft.finish()
}

impl Attempt<'_> {
    pub(super) fn writeout(&mut self, node: Node, writeout: &Writeout) {
        let counter = Source::plain(View::word(Reg::CONDITION, 0));
        let address = Alu::new(AluOp::IAdd, Width::B32, counter, Some(Source::splat(0, 1)));
        self.retire(node);
        let retry = self.commit(retry(writeout, COLOUR, address));
        self.bundles.push(retry.finish());

        self.begin_bundle();
        if self.job.quirks.register_aliasing {
            self.texels.overwrite_all(self.bundles.len());
        }
        let plain = self.with_results(Setup::default(), node, writeout);
        let may_try = writeout.is_last && writeout.second.is_none();
        let first_try = (may_try && self.policy.tries_writeout_early()).then(|| {
            self.with_results(Setup::writing_out(Goal::FirstTry, writeout, address), node, writeout)
        });
        match first_try.filter(|first_try| first_try.writers == plain.writers) {
            Some(first_try) => {
                let draft = self.commit(first_try);
                self.bundles.push(draft.finish());
            }
            None => {
                let draft = self.commit(plain);
                self.fill(draft, false);
            }
        }
    }

    /// Adds what writes the colour, depth and stencil. The colour's own instructions write r0, as
    /// long as a move for the rest still fits.
    fn with_results(&self, mut setup: Setup, node: Node, writeout: &Writeout) -> Setup {
        setup.add_depth_and_stencil(writeout);
        if let Some(second) = writeout.second {
            let copy = Inst::copy(View::new(SECOND, Width::B32, 4), Source::plain(second));
            setup.add(copy, only(Unit::VAdd));
        }
        let mut missing = first_lanes(4);
        for &writer in self.job.survey.graph.before[node].iter().rev() {
            let (Some(colour), mut inst) = (writeout.colour.view(), self.job.insts[writer].clone())
            else {
                break;
            };
            let word = |lane: u8| Word::Lane(colour.reg, colour.lanes[usize::from(lane)]);
            let wanted = [0, 1, 2, 3].map(|lane| missing.contains(&lane).then(|| word(lane)));
            let is_wanted_elsewhere = |dest: View| {
                let others = [writeout.second, writeout.depth, writeout.stencil];
                let mut others = others.into_iter().flatten();
                self.scratch.live.touches(dest) || others.any(|view| view.overlaps(dest))
            };
            if self.waiting[writer] == 0
                && self.is_in_window(writer)
                && inst.as_alu().is_some_and(|alu| !alu.op.is_select())
                && !inst.dest.is_none_or(is_wanted_elsewhere)
                && let Some(met) = redirect(&mut inst, wanted, COLOUR)
                && let mut with_writer = setup.draft.clone()
                && with_writer.add(&inst, setup.colour_units(&met))
                && let rest =
                    missing.iter().copied().filter(|lane| !met.contains(lane)).collect::<Lanes>()
                && let mut with_rest = with_writer.clone()
                && (rest.is_empty()
                    || with_rest
                        .add(&copy_colour(writeout.colour, rest), setup.colour_units(&rest)))
            {
                (setup.draft, missing) = (with_writer, rest);
                setup.insts.push(inst);
                setup.writers.push(writer);
            }
        }
        if !missing.is_empty() {
            setup.add(copy_colour(writeout.colour, missing), setup.colour_units(&missing));
        }
        setup
    }

    fn commit(&mut self, setup: Setup) -> Draft {
        setup.writers.into_iter().for_each(|writer| self.retire(writer));
        setup.insts.iter().for_each(|inst| self.account(inst));
        setup.draft
    }
}
