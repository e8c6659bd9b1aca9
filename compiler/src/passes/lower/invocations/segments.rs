//! Where a shader is cut into segments, and what a thread's invocations have in common.

use crate::ir::lowered::{Lowered, Memory, Transfer};
use crate::ir::{Effect, Inst, Op, Shader, Span, Src, SystemValue, Value};
use crate::passes::flow::Flow;

/// The longest chain of arithmetic on ids and common values that is redone instead of kept.
const MAX_REDONE_DEPTH: u8 = 3;
/// Each sweep follows values round one more loop. After this many, nothing counts as common.
const MAX_SWEEPS: usize = 12;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// The same for all invocations, so the thread computes it once.
    Common,
    /// Computed again wherever it is needed.
    Redone,
    Own,
}

pub(super) struct Segments {
    pub flow: Flow,
    /// The instructions that end segments, in order.
    pub cuts: Vec<Value>,
    /// The segment in which each result appears: for a cut or an exchange, the one after it.
    pub of: Vec<u32>,
    pub kinds: Vec<Kind>,
    /// The exchanges whose results appear in each segment.
    pub exchanges: Vec<Vec<Value>>,
    /// All of a thread's invocations exist, and take the same way from cut to cut.
    pub are_in_step: bool,
}

fn is_meeting(op: &Op) -> bool {
    op.needs_subgroup() || matches!(op, Op::Barrier(_) | Op::Derivative { .. })
}

/// Whether an invocation must wait for later ones to know the result. A scan needs only those before.
pub(super) fn is_exchange(op: &Op) -> bool {
    matches!(
        op,
        Op::Ballot | Op::Shuffle | Op::Reduce { span: Span::All, .. } | Op::Derivative { .. }
    )
}

/// If all of a `subgroup` gets the same result from `inst`, the sources that must agree for that.
fn agrees(inst: &Inst, subgroup: u32) -> Option<&[Src]> {
    match inst.op {
        Op::Ballot | Op::System(SystemValue::SubgroupId) => Some(&[]),
        Op::Reduce { span: Span::All, cluster, .. } if subgroup == cluster.into() => Some(&[]),
        Op::Shuffle => Some(&inst.srcs[1..]),
        _ => None,
    }
}

/// Whether `inst` may give each invocation something else, even from the same sources.
fn differs(inst: &Inst) -> bool {
    use SystemValue::*;
    match inst.op {
        Op::System(value) => !matches!(value, WorkgroupId | NumWorkgroups | WorkgroupSize),
        Op::Lowered(Lowered::Load(Transfer { memory: Memory::Stack, .. })) => true,
        op => !matches!(op.effect(), Effect::Pure | Effect::ReadsConstant | Effect::Control),
    }
}

impl Segments {
    pub(super) fn new(shader: &Shader, per_thread: u32) -> Self {
        let flow = Flow::new(shader);
        let meets = with_constructs(shader, &flow, |inst| is_meeting(&inst.op));
        // A jump out of a construct that is taken together must be taken together too, and so must
        // the constructs around that jump.
        let mut steers = meets.clone();
        let is_settled = (0..MAX_SWEEPS).any(|_| {
            let leaves =
                |inst: &Inst| matches!(inst.op, Op::Break(target) if steers[target.index()]);
            let more = with_constructs(shader, &flow, |inst| is_meeting(&inst.op) || leaves(inst));
            std::mem::replace(&mut steers, more) == steers
        });

        let subgroup = Some(per_thread).filter(|&it| it == shader.modes.subgroup_size.get());
        let mut is_common = find_common(shader, &flow, &steers, subgroup);
        let invocations = shader.modes.workgroup_size.map(|size| size.iter().product::<u32>());
        let is_agreed = |(value, inst): (Value, &Inst)| {
            inst.op != Op::If || !steers[value.index()] || is_common[inst.srcs[0].value.index()]
        };
        let are_in_step = is_settled
            && invocations.is_some_and(|count| count.is_multiple_of(per_thread))
            && shader.iter().all(is_agreed);
        if !are_in_step {
            // The constructs around meetings then lose their shape, and with it what is common.
            is_common = find_common(shader, &flow, &vec![false; steers.len()], None);
        }

        let marks = if are_in_step { steers } else { meets };
        let cuts = find_cuts(shader, &flow, &marks);
        let mut exchanges = vec![Vec::new(); cuts.len() + 1];
        let (mut segment, mut of, mut depths) = (0, Vec::new(), Vec::<u8>::new());
        for (value, inst) in shader.iter() {
            let is_cut = cuts.get(segment) == Some(&value);
            if is_exchange(&inst.op) {
                exchanges[segment + 1].push(value);
            }
            of.push(segment as u32 + u32::from(is_cut || is_exchange(&inst.op)));
            segment += usize::from(is_cut);
            let deepest =
                inst.srcs.iter().map(|src| depths[src.value.index()].saturating_add(1)).max();
            depths.push(match inst.op.effect() {
                _ if is_common[value.index()] => 0,
                Effect::Pure => deepest.unwrap_or(0),
                _ => u8::MAX,
            });
        }
        let kind = |(&is_common, depth)| match is_common {
            true => Kind::Common,
            false if depth <= MAX_REDONE_DEPTH => Kind::Redone,
            false => Kind::Own,
        };
        Self {
            flow,
            cuts,
            of,
            exchanges,
            kinds: is_common.iter().zip(depths).map(kind).collect(),
            are_in_step,
        }
    }

    pub(super) fn is_cut(&self, value: Value) -> bool {
        self.of[value.index()].checked_sub(1).is_some_and(|last| self.cuts[last as usize] == value)
    }
}

/// The barriers and markers that are `marked`, and the last of each run of exchanges that need
/// none of each other's results.
fn find_cuts(shader: &Shader, flow: &Flow, marked: &[bool]) -> Vec<Value> {
    let (mut cuts, mut run) = (Vec::new(), None::<(Value, Value)>);
    for (value, inst) in shader.iter() {
        let owner = flow.parent(value).filter(|_| inst.op.closes_region()).unwrap_or(value);
        let is_cut = marked[owner.index()] && inst.ty.is_void();
        let waits = |first| {
            inst.srcs.iter().any(|src| src.value >= first && is_exchange(&shader[src.value].op))
        };
        cuts.extend(run.take_if(|&mut (first, _)| is_cut || waits(first)).map(|(_, last)| last));
        if is_exchange(&inst.op) {
            run = Some((run.map_or(value, |(first, _)| first), value));
        } else if is_cut {
            cuts.push(value);
        }
    }
    cuts.extend(run.map(|(_, last)| last));
    cuts
}

/// Flags the instructions that `matter`, and the constructs around them.
fn with_constructs(shader: &Shader, flow: &Flow, matters: impl Fn(&Inst) -> bool) -> Vec<bool> {
    let mut flags = vec![false; shader.insts.len()];
    for (value, inst) in shader.iter().rev() {
        flags[value.index()] |= matters(inst);
        if let Some(parent) = flow.parent(value) {
            flags[parent.index()] |= flags[value.index()];
        }
    }
    flags
}

/// Flags what is the same for all invocations, given that they go through the constructs that are
/// `shared` together. Any other construct is common as a whole, or not at all. With a `subgroup`
/// size, they are one whole subgroup.
fn find_common(shader: &Shader, flow: &Flow, shared: &[bool], subgroup: Option<u32>) -> Vec<bool> {
    // What each instruction shares its fate with: itself, or the outermost such construct.
    let mut units: Vec<Value> = Vec::with_capacity(shader.insts.len());
    let mut marker = Value(0);
    for (value, inst) in shader.iter() {
        marker = if inst.op == Op::Param { marker } else { value };
        let construct =
            if shader[marker].op.is_loop() { Some(marker) } else { flow.parent(marker) };
        let construct = construct.filter(|&it| it != value).or(flow.parent(value));
        units
            .push(construct.filter(|it| !shared[it.index()]).map_or(value, |it| units[it.index()]));
    }
    let mut is_common = vec![true; units.len()];
    for _ in 0..MAX_SWEEPS {
        let mut changed = false;
        for (value, inst) in shader.iter() {
            let is_own =
                |is_common: &[bool], value: Value| !is_common[units[value.index()].index()];
            let mut spoil = |is_common: &mut [bool], value: Value| {
                changed |= std::mem::take(&mut is_common[units[value.index()].index()]);
            };
            let agreed = subgroup.and_then(|size| agrees(inst, size));
            let srcs = agreed.or((!differs(inst)).then_some(&inst.srcs));
            if srcs.is_none_or(|srcs| srcs.iter().any(|src| is_own(&is_common, src.value))) {
                spoil(&mut is_common, value);
            }
            let params =
                flow.destination(shader, value).into_iter().flat_map(|it| shader.params(it));
            for (param, src) in params.zip(&inst.srcs) {
                if is_own(&is_common, src.value) {
                    spoil(&mut is_common, param);
                }
            }
        }
        if !changed {
            return units.iter().map(|unit| is_common[unit.index()]).collect();
        }
    }
    vec![false; units.len()]
}
