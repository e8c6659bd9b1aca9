//! Unrolls innermost loops whose trip count is known.
//!
//! The count comes from running the loop on its constants, so any counter and any comparison will
//! do. The copies go in a block that takes over the loop's `break`s, and folding removes the tests.
//! A loop that is too long for that may still run several trips as one, if it has the registers.

use rustc_hash::FxHashMap;

use super::control_flow::is_exit;
use crate::ir::{Effect, Inst, Op, Shader, Space, Src, Srcs, Type, Value, eval};
use crate::passes::copier::Copier;
use crate::passes::emit::contains;
use crate::passes::flow::{Flow, after_params};
use crate::passes::pressure::Pressure;

pub(crate) const MAX_TRIPS: u32 = 32;
/// The same where it may turn an array into registers, of which a thread has as many words.
const MAX_TRIPS_WITH_ARRAYS: u32 = 64;
/// Instructions that unrolling may leave in a loop's place.
const MAX_SIZE: u32 = 640;
/// The same where it may turn an array on the stack into registers.
const MAX_SIZE_WITH_ARRAYS: u32 = 2048;
/// The size past which unrolling does not take a whole shader.
const MAX_SHADER_SIZE: u32 = 1 << 14;

/// The most trips that are counted to see whether several can be one.
const MAX_PARTLY_TRIPS: u32 = 512;
/// Instructions that the joined trips may have.
const MAX_PARTLY_SIZE: u32 = 256;

/// How a loop ends.
#[derive(Clone, Copy)]
pub(crate) struct Ending {
    /// The times that it goes round.
    pub(crate) rounds: u32,
    /// The `if` that then leaves it.
    exit: Value,
}

pub(crate) fn unroll_loops(shader: &mut Shader) -> bool {
    let loops = innermost_loops(shader);
    if loops.is_empty() {
        return false;
    }
    let flow = Flow::new(shader);
    let mut room = MAX_SHADER_SIZE.saturating_sub(shader.insts.len() as u32);
    let counted = |&head: &Value| {
        let ending = run_loop(shader, &flow, head, affordable_rounds(shader, &flow, head, room))?;
        room -= ending.rounds * (flow.end(head).0 - head.0);
        Some((head, ending))
    };
    let loops: Vec<_> = loops.iter().filter_map(counted).collect();
    if loops.is_empty() {
        return false;
    }

    let mut copier = Copier::new(shader);
    let mut position = 0;
    for (head, ending) in loops {
        copier.copy_range(position..head.0);
        let (body, end) = (after_params(&copier.old, head), flow.end(head));
        copier.bind(head, head);
        copier.append_as(head, Inst::new(Op::Block, Type::VOID, &[]));
        for _ in 0..ending.rounds {
            copier.copy_range(body..end.0);
            copier.bind(head, end);
        }
        copier.copy_range(body..ending.exit.0);
        copier.copy_range(ending.exit.0 + 1..flow.next(ending.exit).0);
        copier.append(Inst::new(Op::EndBlock, Type::VOID, &[]));
        position = end.0 + 1;
    }
    copier.copy_range(position..copier.old.insts.len() as u32);
    *shader = copier.finish();
    true
}

/// Joins two or four trips of straight loops that load. Their loads then share addresses and transfers.
pub(crate) fn unroll_partly(shader: &mut Shader) -> bool {
    let mut loops = innermost_loops(shader);
    if loops.is_empty() || !contains(shader, is_merged_load) {
        return false;
    }
    let flow = Flow::new(shader);
    loops.retain(|&head| is_straight(shader, &flow, head));
    let pressure = Pressure::new(shader, &flow);
    let ceiling = pressure.ceiling();
    let mut room = MAX_SHADER_SIZE.saturating_sub(shader.insts.len() as u32);
    let plan = |&head: &Value| {
        let body = head.index()..flow.end(head).index();
        let spare = ceiling.checked_sub(*pressure.live[body.clone()].iter().max()?)?;
        let loads = body.clone().filter(|&at| is_merged_load(&shader.insts[at].op));
        // A narrow load may grow to a whole register.
        let growth = |words: u32, factor: u32| (words * factor).min(4).saturating_sub(words);
        let fits = |&factor: &u32| {
            let words: u32 = loads.clone().map(|at| growth(pressure.sizes[at], factor)).sum();
            words <= spare && body.len() as u32 * factor <= MAX_PARTLY_SIZE.min(room)
        };
        let largest = [4, 2].into_iter().find(fits).filter(|_| loads.clone().next().is_some())?;
        let ending = run_loop(shader, &flow, head, MAX_PARTLY_TRIPS)?;
        let factor = [largest, 2].into_iter().find(|&it| ending.rounds.is_multiple_of(it))?;
        room -= body.len() as u32 * factor;
        Some((head, ending.exit, factor))
    };
    let plans: Vec<_> = loops.iter().filter_map(plan).collect();
    if plans.is_empty() {
        return false;
    }

    let (mut copier, mut position) = (Copier::new(shader), 0);
    for (head, exit, factor) in plans {
        let (body, end) = (after_params(&copier.old, head), flow.end(head));
        copier.copy_range(position..end.0);
        for _ in 1..factor {
            copier.bind(head, end);
            copier.copy_range(body..exit.0);
            copier.copy_range(flow.end(exit).0 + 1..end.0);
        }
        position = end.0;
    }
    copier.copy_range(position..copier.old.insts.len() as u32);
    *shader = copier.finish();
    true
}

fn is_merged_load(op: &Op) -> bool {
    matches!(op, Op::Load(access) if matches!(access.space, Space::Storage | Space::Shared))
}

/// Whether a loop has no branch but one exit, and nothing at which invocations meet.
fn is_straight(shader: &Shader, flow: &Flow, head: Value) -> bool {
    let is_odd = |value: &Value| {
        let op = shader[*value].op;
        op.is_control() || op.effect() == Effect::Convergent || matches!(op, Op::Barrier(_))
    };
    let mut odd = (after_params(shader, head)..flow.end(head).0).map(Value).filter(is_odd);
    let exit = odd.next().filter(|&exit| is_exit(shader, flow, exit));
    exit.is_some_and(|exit| odd.all(|other| other <= flow.end(exit)))
}

fn innermost_loops(shader: &Shader) -> Vec<Value> {
    let (mut loops, mut latest) = (Vec::new(), None);
    for (value, inst) in shader.iter() {
        match inst.op {
            Op::Loop(_) => latest = Some(value),
            Op::EndLoop => loops.extend(latest.take()),
            _ => {}
        }
    }
    loops
}

/// The most rounds whose copies are worth their size, and take no more than `room` instructions.
fn affordable_rounds(shader: &Shader, flow: &Flow, head: Value, room: u32) -> u32 {
    let end = flow.end(head);
    let body = &shader.insts[head.index()..end.index()];
    let size = body.iter().filter(|inst| !matches!(inst.op, Op::Const(_) | Op::Param)).count();
    let has_arrays =
        body.iter().any(|inst| matches!(inst.op, Op::LoadLocal(_) | Op::StoreLocal { .. }));
    let (budget, trips) = if has_arrays {
        (MAX_SIZE_WITH_ARRAYS, MAX_TRIPS_WITH_ARRAYS)
    } else {
        (MAX_SIZE, MAX_TRIPS)
    };
    (budget / size as u32).min(room / body.len() as u32).min(trips)
}

/// Runs the arithmetic of a loop that depends on constants alone, until an exit is certain or it
/// has made `most` rounds.
pub(crate) fn run_loop(shader: &Shader, flow: &Flow, head: Value, most: u32) -> Option<Ending> {
    let end = flow.end(head);
    let mut known = Known { shader, values: FxHashMap::default() };
    let mut passed: &Srcs = &shader[head].srcs;
    for rounds in 0..=most {
        let params = shader.params(head).zip(passed);
        known.values = params.filter_map(|(param, &src)| Some((param, known.get(src)?))).collect();
        if known.values.is_empty() {
            return None;
        }
        let mut has_known_exit = false;
        for value in (head.0 + 1..end.0).map(Value).filter(|&v| flow.parent(v) == Some(head)) {
            match is_exit(shader, flow, value).then(|| known.get(shader[value].srcs[0])) {
                Some(Some([1, ..])) => return Some(Ending { rounds, exit: value }),
                Some(condition) => has_known_exit |= condition.is_some(),
                None => _ = known.evaluate(value),
            }
        }
        if !has_known_exit {
            return None;
        }
        passed = &shader[end].srcs;
    }
    None
}

/// The values that are known in one trip.
struct Known<'a> {
    shader: &'a Shader,
    values: FxHashMap<Value, [u64; 4]>,
}

impl Known<'_> {
    fn get(&self, src: Src) -> Option<[u64; 4]> {
        self.shader.constant(src).or_else(|| {
            let (bits, mut lanes) = (self.values.get(&src.value)?, [0; 4]);
            lanes.iter_mut().zip(src.picks()).for_each(|(lane, pick)| *lane = bits[pick as usize]);
            Some(lanes)
        })
    }

    fn evaluate(&mut self, value: Value) -> Option<()> {
        let inst = &self.shader[value];
        let alu = inst.alu()?;
        let srcs = inst.srcs.iter().map(|&src| Some((src.ty, self.get(src)?)));
        let srcs: smallvec::SmallVec<[_; 3]> = srcs.collect::<Option<_>>()?;
        self.values.insert(value, eval::alu(alu, inst.flags, inst.ty, &srcs, &self.shader.modes));
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::Alu;
    use crate::passes::testing::{after, check_unchanged};

    fn counting_to(end: &str) -> String {
        format!(
            "%loop = loop %1, %in.x, %in.y
              %i: i32 = param
              %x: i32 = param
              %y: i32 = param
              %done: bool = ult {end}, %i
              if %done
                break %loop, %x
              else
              endif
              %early: bool = ieq %x, %3
              if %early
                break %loop, %0
              else
              endif
              %next: i32 = shl %i, %1
              %sum: i32 = iadd %x, %i
            endloop %next, %y, %sum
            %out: i32 = param"
        )
    }

    #[test]
    fn any_counter_will_do_and_other_exits_survive() {
        let shader = after(unroll_loops, &counting_to("%4"));
        let count = |op| shader.insts.iter().filter(|inst| inst.op == op).count();
        assert_eq!([count(Op::LOOP), count(Alu::IAdd.into())], [0, 3]);
    }

    /// The loads in a trip of a loop that sums `streams` arrays, once it is partly unrolled.
    fn loads_in_a_trip(trips: u32, streams: usize) -> usize {
        let read = "%word: i32 = load.storage %buffer, %at\n%sum: i32 = iadd %sum, %word\n";
        let body = format!(
            "%trips: i32 = const {trips}
            %loop = loop %0, %0
              %i: i32 = param
              %sum: i32 = param
              %done: bool = ule %trips, %i
              if %done
                break %loop, %sum
              else
              endif
              %index: i32 = and %i, %3
              %at: i32 = shl %index, %2
              {}%next: i32 = iadd %i, %1
            endloop %next, %sum
            %out: i32 = param",
            read.repeat(streams)
        );
        let shader = after(unroll_partly, &body);
        let in_loop = shader.insts.iter().skip_while(|inst| !inst.op.is_loop());
        in_loop.filter(|inst| is_merged_load(&inst.op)).count()
    }

    #[test]
    fn trips_are_joined_as_their_count_and_the_registers_allow() {
        assert_eq!([100, 102, 101].map(|trips| loads_in_a_trip(trips, 1)), [4, 2, 1]);
        assert_eq!([6, 14].map(|streams| loads_in_a_trip(100, streams)), [12, 14]);
    }

    #[test]
    fn an_unknown_count_stays_a_loop() {
        check_unchanged(unroll_loops, &counting_to("%in.z"));
    }
}
