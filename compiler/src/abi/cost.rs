//! The most that one thread of a program can execute.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::{Descriptor, SystemValue};
use crate::formula::{ExprId, Formula, FormulaBuilder, Range, Sign};

/// A bound on a thread's bundles, as a function of words that the driver knows when it runs.
///
/// A thread runs all of its [`invocations_per_thread`](super::Workgroup::invocations_per_thread).
/// A bundle that waits for the tile by repeating counts once, and a blend shader not at all.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cost {
    formula: Formula,
    paths: Paths,
}

/// A word on which a [`Cost`] depends. The program's own tables need not list it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum CostInput {
    PushConstant {
        word: u32,
    },
    /// The word at this byte offset of a uniform buffer's range, or of a storage buffer's that the
    /// program does not write. It is unknown if it is outside the range, or if anything may write
    /// it before the program ends.
    Uniform {
        descriptor: Descriptor,
        offset: u32,
    },
    /// A word of a system value. Those of a whole dispatch give a bound for each of its parts.
    System {
        value: SystemValue,
        word: u32,
    },
}

/// The bundles that each pipe executes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bundles {
    pub arithmetic: u64,
    pub load_store: u64,
    pub texture: u64,
    /// No thread executes more. Otherwise some loop was taken to make [`Cost::GUESSED_TRIPS`].
    pub is_bounded: bool,
}

impl Cost {
    /// The trips that a loop counts as when nothing bounds it.
    pub const GUESSED_TRIPS: u64 = 16;

    pub(crate) fn new(mut paths: Paths, formula: FormulaBuilder) -> Self {
        let trips = paths.parts.iter_mut().filter_map(|part| match part {
            Part::Loop { trips, .. } => trips.as_mut(),
            Part::Both(..) | Part::Dearer(..) => None,
        });
        Self { formula: formula.finish(&mut trips.collect::<Vec<_>>()), paths }
    }

    pub fn inputs(&self) -> &[CostInput] {
        &self.formula.inputs
    }

    /// Whether it has no inputs.
    pub fn is_constant(&self) -> bool {
        self.inputs().is_empty()
    }

    /// The cost for these values of [`Self::inputs`], where `None` is one that cannot be read now.
    pub fn evaluate(&self, inputs: &[Option<u32>]) -> Bundles {
        let ranges = self.formula.evaluate(inputs);
        let mut costs = SmallVec::<[Bundles; 8]>::with_capacity(self.paths.parts.len());
        for part in &self.paths.parts {
            let cost = match *part {
                Part::Both(a, b) => costs[a.index()].combine(costs[b.index()], u64::saturating_add),
                Part::Dearer(a, b) => costs[a.index()].combine(costs[b.index()], u64::max),
                Part::Loop { trips, round, exit } => {
                    let trips = trips.map_or(Range::ANY, |trips| ranges[trips.index()]);
                    loop_cost(trips, round.cost(&costs), exit.cost(&costs))
                }
            };
            costs.push(cost);
        }
        self.paths.whole.cost(&costs)
    }
}

fn loop_cost(trips: Range, round: Bundles, exit: Bundles) -> Bundles {
    let most = trips.ends(Sign::Unsigned)[1] as u64;
    let is_bounded = most < u32::MAX.into();
    let Some(rounds) = if is_bounded { most } else { Cost::GUESSED_TRIPS }.checked_sub(1) else {
        return Bundles::NONE;
    };
    let round = if rounds == 0 {
        Bundles::NONE
    } else {
        Bundles { is_bounded: is_bounded && round.is_bounded, ..round }
    };
    round.combine(exit, |round, exit| round.saturating_mul(rounds).saturating_add(exit))
}

impl Bundles {
    const NONE: Self = Self { arithmetic: 0, load_store: 0, texture: 0, is_bounded: true };

    fn combine(self, other: Self, op: impl Fn(u64, u64) -> u64) -> Self {
        Self {
            arithmetic: op(self.arithmetic, other.arithmetic),
            load_store: op(self.load_store, other.load_store),
            texture: op(self.texture, other.texture),
            is_bounded: self.is_bounded && other.is_bounded,
        }
    }
}

/// The longest ways through a program's code.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Paths {
    /// Each part comes after those that it names.
    parts: Vec<Part>,
    pub(crate) whole: Path,
}

/// The longest way between two places, for each pipe on its own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Path {
    /// The bundles that are in none of the loops on the way.
    pub(crate) arithmetic: u32,
    pub(crate) load_store: u32,
    pub(crate) texture: u32,
    loops: Option<PartId>,
}

impl Path {
    fn cost(self, parts: &[Bundles]) -> Bundles {
        let [arithmetic, load_store, texture] =
            [self.arithmetic, self.load_store, self.texture].map(u64::from);
        let loops = self.loops.map_or(Bundles::NONE, |id| parts[id.index()]);
        loops.combine(
            Bundles { arithmetic, load_store, texture, is_bounded: true },
            u64::saturating_add,
        )
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct PartId(u32);

impl PartId {
    const fn index(self) -> usize {
        self.0 as usize
    }
}

/// The cost of some loops.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum Part {
    Both(PartId, PartId),
    Dearer(PartId, PartId),
    /// Every trip but the last takes the way `round`, and the last the way to an `exit`.
    Loop {
        trips: Option<ExprId>,
        round: Path,
        exit: Path,
    },
}

impl Paths {
    fn push(&mut self, part: Part) -> PartId {
        self.parts.push(part);
        PartId(self.parts.len() as u32 - 1)
    }

    /// A path that is as long as either.
    pub(crate) fn longer(&mut self, a: Path, b: Path) -> Path {
        Path {
            arithmetic: a.arithmetic.max(b.arithmetic),
            load_store: a.load_store.max(b.load_store),
            texture: a.texture.max(b.texture),
            loops: match (a.loops, b.loops) {
                (Some(a), Some(b)) if a != b => Some(self.push(Part::Dearer(a, b))),
                (a, b) => a.or(b),
            },
        }
    }

    /// The path `before`, and then a loop.
    pub(crate) fn then_loop(
        &mut self,
        before: Path,
        trips: Option<ExprId>,
        round: Path,
        exit: Path,
    ) -> Path {
        let this = self.push(Part::Loop { trips, round, exit });
        let all = before.loops.map_or(this, |earlier| self.push(Part::Both(earlier, this)));
        Path { loops: Some(all), ..before }
    }
}
