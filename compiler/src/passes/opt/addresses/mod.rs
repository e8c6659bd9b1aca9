//! Rebuilds the offsets of loads and stores, so that neighbours share all but a constant and loops
//! do as little as they can.
//!
//! An offset is taken apart into a sum of terms. Those that a loop does not change are added up
//! before it. If the rest only follow its counters, the whole sum becomes a counter of its own.
//! Needs memory not to be lowered yet, and loops to have their trips counted.

mod blocks;
mod sums;

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use self::blocks::Blocks;
use self::sums::{Atom, AtomId, Sum, Sums, Terms};
use crate::ir::{Access, Alu, Inst, Op, Shader, Space, Src, Type, Value};
use crate::passes::copier::Copier;
use crate::passes::emit::contains;
use crate::passes::flow::{Flow, after_params, follows_break};

/// The sums that one loop keeps in registers.
const MAX_KEPT: usize = 8;
/// Larger shaders could outgrow the limit before the copies of shared terms are merged.
const MAX_SHADER_SIZE: usize = 1 << 14;

/// A source that is an offset.
struct Offset {
    reader: Value,
    position: usize,
    sum: Sum,
    /// The innermost loop around it.
    head: Option<Value>,
}

/// A sum that a loop has ready.
struct Kept {
    terms: Terms,
    /// What it gains in each trip: the products of a factor and up to two values from outside.
    steps: Vec<(u32, [Option<Src>; 2])>,
    /// Its value in the new shader, once that has reached the loop.
    value: Option<Src>,
}

/// Offsets that `are_clamped` cannot have their last shift done by the load/store unit.
pub(crate) fn shape_addresses(shader: &mut Shader, are_clamped: bool) -> bool {
    if shader.insts.len() > MAX_SHADER_SIZE || !has_offsets(shader) {
        return false;
    }
    let flow = Flow::new(shader);
    let (mut offsets, atoms) = find_offsets(shader, are_clamped);
    let mut popularity = FxHashMap::default();
    let mut constants = FxHashMap::<Terms, (u32, bool)>::default();
    for Offset { sum, .. } in &offsets {
        sum.terms.iter().for_each(|&term| *popularity.entry(term).or_insert(0) += 1);
        let seen = constants.entry(sum.terms.clone()).or_insert((sum.constant, false));
        seen.1 |= seen.0 != sum.constant;
    }
    let mut planner =
        Planner { shader, flow: &flow, atoms: &atoms, are_clamped, kept: FxHashMap::default() };
    offsets.retain(|offset| {
        let has_neighbours = constants[&offset.sum.terms].1;
        offset.head.is_some_and(|head| planner.plan(&offset.sum, head)) || has_neighbours
    });
    if offsets.is_empty() {
        return false;
    }
    offsets.sort_by_key(|offset| offset.reader);
    let kept = planner.kept;
    let mut emitter = Emitter { copier: Copier::new(shader), atoms, popularity, kept };
    emitter.run(&offsets);
    *shader = emitter.copier.finish();
    true
}

pub(crate) fn has_offsets(shader: &Shader) -> bool {
    contains(shader, |op| offset_position(op).is_some())
}

/// Which source of `op` is an offset that may be rebuilt.
fn offset_position(op: &Op) -> Option<usize> {
    let (Op::Load(access) | Op::Store(access) | Op::Atomic(_, access)) = op else { return None };
    matches!(access.space, Space::Storage | Space::Shared | Space::Private)
        .then(|| access.space.address_srcs() - 1)
}

fn find_offsets(shader: &Shader, are_clamped: bool) -> (Vec<Offset>, Vec<Atom>) {
    let (mut sums, mut offsets, mut loops) = (Sums::new(shader), Vec::new(), Vec::new());
    let mut blocks = Blocks::default();
    for (value, inst) in shader.iter() {
        if inst.op.is_control() {
            blocks = Blocks::default();
        }
        match inst.op {
            Op::Loop(_) => loops.push(value),
            Op::EndLoop => _ = loops.pop(),
            _ => {}
        }
        let Some(position) = offset_position(&inst.op) else { continue };
        // A clamp that was added for this access stands right before it.
        let offset = inst.srcs[position];
        let is_clamp = offset.value.0 + 1 == value.0
            && shader[offset.value].op == Op::Alu(Alu::UMin)
            && shader[offset.value].ty == Type::I32;
        let (reader, position) = if is_clamp { (offset.value, 0) } else { (value, position) };
        let mut sum = sums.of(shader[reader].srcs[position]);
        if let Op::Load(Access { space: Space::Storage, speculative: false, stride, .. }) = inst.op
            && !are_clamped
        {
            sum = blocks.relate(&sums.atoms, inst.srcs[0], stride, sum);
        }
        if !sum.terms.is_empty() {
            offsets.push(Offset { reader, position, sum, head: loops.last().copied() });
        }
    }
    (offsets, sums.atoms)
}

/// The terms that come from before the loop at `head`, and the others.
fn split(atoms: &[Atom], terms: &Terms, head: Value) -> (Terms, Terms) {
    terms.iter().copied().partition(|term| Sums::latest(atoms, term.0) < head)
}

struct Planner<'a> {
    shader: &'a Shader,
    flow: &'a Flow,
    atoms: &'a [Atom],
    are_clamped: bool,
    kept: FxHashMap<Value, Vec<Kept>>,
}

impl Planner<'_> {
    /// Has the loop at `head` keep what it can of `sum`. False if that is nothing.
    fn plan(&mut self, sum: &Sum, head: Value) -> bool {
        let (outer, inner) = split(self.atoms, &sum.terms, head);
        let is_plain = |terms: &Terms| match terms[..] {
            [(atom, factor)] => {
                (factor == 1 || factor.is_power_of_two() && !self.are_clamped)
                    && self.lane(atom).is_some_and(|src| {
                        self.shader[src.value].op == Op::Param || src.value < head
                    })
            }
            _ => terms.is_empty(),
        };
        let steps: Option<Vec<_>> = inner.iter().map(|&term| self.step(term, head)).collect();
        if let Some(steps) = steps.filter(|_| !is_plain(&sum.terms)) {
            return self.keep(head, &sum.terms, steps);
        }
        let mut is_useful = !is_plain(&outer) && self.keep(head, &outer, Vec::new());
        for (atom, _) in inner {
            if let Atom::Of(_, sum, _) = &self.atoms[atom as usize] {
                is_useful |= self.plan(sum, head);
            }
        }
        is_useful
    }

    fn keep(&mut self, head: Value, terms: &Terms, steps: Vec<(u32, [Option<Src>; 2])>) -> bool {
        let kept = self.kept.entry(head).or_default();
        let is_known = kept.iter().any(|kept| kept.terms == *terms);
        let has_room = !is_known && kept.len() < MAX_KEPT;
        kept.extend(has_room.then(|| Kept { terms: terms.clone(), steps, value: None }));
        is_known || has_room
    }

    fn lane(&self, atom: AtomId) -> Option<Src> {
        if let Atom::Lane(src) = self.atoms[atom as usize] { Some(src) } else { None }
    }

    /// What a term gains in each trip, if it is a counter, or one times a value from outside.
    fn step(&self, (atom, factor): (AtomId, u32), head: Value) -> Option<(u32, [Option<Src>; 2])> {
        let (counter, scale) = factors(self.shader, self.lane(atom)?, head)?;
        let end = self.flow.end(head);
        let position = counter.value.index() - head.index() - 1;
        let next =
            *self.shader[end].srcs.get(position).filter(|_| !follows_break(self.shader, end))?;
        let sum = Some(&self.shader[next.value]).filter(|sum| sum.alu() == Some(Alu::IAdd))?;
        let [a, b] = [0, 1].map(|at| next.through(sum.srcs[at]));
        let step = if a == counter { b } else { Some(a).filter(|_| b == counter)? };
        match self.shader.splat_constant(step) {
            Some(bits) => Some((factor.wrapping_mul(bits as u32), [None, scale])),
            None => (step.value < head).then_some((factor, [Some(step), scale])),
        }
    }
}

/// `src` as a scalar parameter of the loop at `head`, perhaps times a value from before the loop.
fn factors(shader: &Shader, src: Src, head: Value) -> Option<(Src, Option<Src>)> {
    let is_counter = |src: Src| {
        (head.0 + 1..after_params(shader, head)).contains(&src.value.0)
            && shader[src.value].ty == Type::I32
    };
    if is_counter(src) {
        return Some((src, None));
    }
    let product = Some(&shader[src.value]).filter(|product| product.alu() == Some(Alu::IMul))?;
    let [a, b] = [0, 1].map(|at| src.through(product.srcs[at]));
    let (counter, scale) =
        [(a, b), (b, a)].into_iter().find(|&(a, b)| is_counter(a) && b.value < head)?;
    Some((counter, Some(scale)))
}

struct Emitter {
    copier: Copier,
    atoms: Vec<Atom>,
    /// How many offsets have each term.
    popularity: FxHashMap<(AtomId, u32), u32>,
    kept: FxHashMap<Value, Vec<Kept>>,
}

/// Where a sum is wanted.
#[derive(Clone, Copy)]
enum Site {
    /// In the loop with this head, if any.
    Within(Option<Value>),
    /// Just before this loop, for its first trip.
    Before(Value),
}

impl Emitter {
    fn run(&mut self, offsets: &[Offset]) {
        let mut offsets = offsets.iter().peekable();
        // For each open loop, its new counters and their steps.
        let mut counters: Vec<Vec<(Src, Src)>> = Vec::new();
        let mut index = 0;
        while index < self.copier.old.insts.len() as u32 {
            let value = Value(index);
            index += 1;
            let mut inst = self.copier.old[value].clone();
            self.copier.remap.apply(&mut inst);
            if inst.op.is_loop() {
                counters.push(self.enter_loop(value, inst));
                index = after_params(&self.copier.old, value);
                continue;
            }
            if inst.op == Op::EndLoop {
                let b = &mut self.copier.b;
                let ended = counters.pop().unwrap_or_default();
                inst.srcs.extend(ended.into_iter().map(|(counter, step)| b.iadd(counter, step)));
            }
            while let Some(offset) = offsets.next_if(|offset| offset.reader == value) {
                inst.srcs[offset.position] = self.sum(&offset.sum, Site::Within(offset.head));
                if let Op::Load(access) | Op::Store(access) = &mut inst.op {
                    let factors =
                        offset.sum.terms.iter().fold(offset.sum.constant, |all, term| all | term.1);
                    access.align = access.align.max(1 << (factors | 16).trailing_zeros());
                }
            }
            let new = self.copier.b.push(inst);
            self.copier.remap.set(value, new);
        }
    }

    /// Appends what a loop keeps, its `marker` and its parameters.
    fn enter_loop(&mut self, head: Value, mut marker: Inst) -> Vec<(Src, Src)> {
        let mut kept = self.kept.remove(&head).unwrap_or_default();
        let mut steps = Vec::new();
        for kept in &mut kept {
            let first = self.terms(&kept.terms, Site::Before(head));
            kept.value = Some(first);
            let Copier { b, remap, .. } = &mut self.copier;
            let products = kept.steps.iter().map(|&(factor, values)| {
                let values = values.into_iter().flatten().filter_map(|src| remap.src(src));
                values.fold(b.u32(factor), |product, value| b.imul(value, product))
            });
            let products: Vec<_> = products.collect();
            if let Some(step) = products.into_iter().reduce(|sum, product| b.iadd(sum, product)) {
                marker.srcs.push(first);
                steps.push(step);
            }
        }
        let new = self.copier.b.push(marker);
        self.copier.remap.set(head, new);
        self.copier.copy_range(head.0 + 1..after_params(&self.copier.old, head));
        let counting = kept.iter_mut().filter(|kept| !kept.steps.is_empty());
        let counters = counting.map(|kept| *kept.value.insert(self.copier.b.param(Type::I32)));
        let counters = counters.zip(steps).collect();
        self.kept.insert(head, kept);
        counters
    }

    fn sum(&mut self, sum: &Sum, site: Site) -> Src {
        let terms = self.terms(&sum.terms, site);
        self.copier.b.alu_imm(Alu::IAdd, terms, sum.constant.into())
    }

    fn terms(&mut self, terms: &Terms, site: Site) -> Src {
        if let Site::Within(Some(head)) = site {
            let ready = |terms: &Terms| {
                self.kept[&head]
                    .iter()
                    .find(|kept| kept.terms == *terms)
                    .and_then(|kept| kept.value)
            };
            let (outer, inner) = split(&self.atoms, terms, head);
            if let Some(whole) = ready(terms) {
                return whole;
            } else if let Some(outer) = ready(&outer) {
                let inner = self.add_up(&inner, site);
                return self.copier.b.iadd(inner, outer);
            }
        }
        self.add_up(terms, site)
    }

    /// Terms that many offsets have go first, so that their sum is shared. A common factor goes
    /// last, where the load/store unit may take it over.
    fn add_up(&mut self, terms: &Terms, site: Site) -> Src {
        let mut terms = terms.clone();
        terms.sort_by_key(|term| (Reverse(self.popularity.get(term)), term.1));
        let common =
            terms.iter().fold(0, |common, term| gcd(common, (term.1 as i32).unsigned_abs()));
        let mut total = self.copier.b.u32(0);
        for alike in terms.chunk_by(|a, b| a.1 == b.1) {
            let factor = i64::from(alike[0].1 as i32) / i64::from(common);
            let mut part = if factor == 1 { total } else { self.copier.b.u32(0) };
            for &(atom, _) in alike {
                let value = self.atom(atom, site);
                part = self.copier.b.iadd(part, value);
            }
            let b = &mut self.copier.b;
            let scaled = b.alu_imm(Alu::IMul, part, factor.unsigned_abs());
            total = match factor {
                1 => part,
                ..=0 => b.isub(total, scaled),
                _ => b.iadd(total, scaled),
            };
        }
        self.copier.b.alu_imm(Alu::IMul, total, common.into())
    }

    fn atom(&mut self, atom: AtomId, site: Site) -> Src {
        let src = match self.atoms[atom as usize].clone() {
            Atom::Lane(src) => src,
            Atom::Of(op, sum, constant) => {
                let sum = self.sum(&sum, site);
                return self.copier.b.alu_imm(op, sum, constant.into());
            }
        };
        let Copier { old, b, remap, .. } = &mut self.copier;
        let new = |src| remap.src(src).expect("a term's value comes before its offset");
        match site {
            Site::Before(head) if let Some((counter, scale)) = factors(old, src, head) => {
                let first = new(old[head].srcs[counter.value.index() - head.index() - 1]);
                scale.map_or(first, |scale| b.imul(first, new(scale)))
            }
            _ => new(src),
        }
    }
}

fn gcd(a: u32, b: u32) -> u32 {
    if b == 0 { a } else { gcd(b, a % b) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::passes::opt::dead_code::remove_dead_code;
    use crate::passes::opt::simplify::simplify;
    use crate::passes::testing::{after, check, check_unchanged};

    fn shape(shader: &mut Shader) -> bool {
        shape_addresses(shader, false) && simplify(shader)
    }

    #[test]
    fn neighbours_differ_only_in_their_constants() {
        let before = "
            %later: i32 = iadd %in.x, %2
            %pairs: i32 = ushr %in.x, %1
            %later_pairs: i32 = ushr %later, %1
            %first: i32 = shl %pairs, %2
            %second: i32 = shl %later_pairs, %2
            %a: i32 = load.storage %buffer, %first
            %b: i32 = load.storage %buffer, %second
            %out: i32 = xor %a, %b";
        let after = "
            %mask: i32 = const -2
            %even: i32 = and %in.x, %mask
            %first: i32 = shl %even, %1
            %a: i32 = load.storage %buffer, %first
            %second: i32 = iadd %first, %4
            %b: i32 = load.storage %buffer, %second
            %out: i32 = xor %a, %b";
        check(shape, before, after);
    }

    #[test]
    fn blocks_of_one_array_lie_a_constant_apart_if_a_wrap_would_leave_it() {
        let shifts = |stride: u8, between: &str, are_clamped| {
            let load = |name: &str, index: &str| {
                format!(
                    "%{name}_block: i32 = ushr {index}, %4
                    %{name}_at: i32 = imul %{name}_block, %stride
                    %{name}: i16 = load.storage[align=2,stride={stride}] %buffer, %{name}_at\n"
                )
            };
            let body = format!(
                "%stride: i32 = const {stride}
                %gap: i32 = const 32
                %later: i32 = iadd %in.x, %gap
                {}{between}{}%out: i16 = xor %a, %b",
                load("a", "%in.x"),
                load("b", "%later"),
            );
            let pass = |shader: &mut Shader| {
                shape_addresses(shader, are_clamped) | simplify(shader) | remove_dead_code(shader)
            };
            after(pass, &body).insts.iter().filter(|inst| inst.alu() == Some(Alu::UShr)).count()
        };
        assert_eq!(shifts(10, "", false), 1);
        assert_eq!(shifts(6, "", false), 2);
        assert_eq!(shifts(10, "", true), 2);
        assert_eq!(shifts(10, "if %p\nelse\nendif\n", false), 2);
    }

    #[test]
    fn a_lone_offset_stays() {
        let body = "%i: i32 = iadd %in.x, %1\n%at: i32 = shl %i, %2\n%out: i32 = load.storage %buffer, %at";
        check_unchanged(shape, body);
    }

    #[test]
    fn a_row_of_a_matrix_needs_no_product_in_its_loop() {
        let body = "
            %loop = loop %1, %0
              %i: i32 = param
              %sum: i32 = param
              %done: bool = ult %2, %i
              if %done
                break %loop, %sum
              else
              endif
              %row: i32 = imul %in.z, %i
              %index: i32 = iadd %row, %in.x
              %at: i32 = shl %index, %2
              %word: i32 = load.storage %buffer, %at
              %more: i32 = iadd %sum, %word
              %next: i32 = iadd %i, %1
            endloop %next, %more
            %out: i32 = param";
        let mut shader = after(shape, body);
        remove_dead_code(&mut shader);
        let in_loop = shader.insts.iter().skip_while(|inst| !inst.op.is_loop());
        assert!(in_loop.filter_map(Inst::alu).all(|op| !matches!(op, Alu::IMul | Alu::Shl)));
    }
}
