//! Merges loads, and stores, of neighbouring bytes into one transfer of up to 16.
//!
//! They may come in any order. A merged load stands where the first of its parts did, and a merged
//! store where the last did, so none may pass an access that could touch the same bytes.
//!
//! A wide load needs a whole word's address. Four halves that may start in mid-word take two loads.

use rustc_hash::FxHashMap;

use crate::ir::lowered::{Lowered, Memory, Transfer};
use crate::ir::{Alu, Builder, Effect, Inst, Op, Rewrite, Scalar, Shader, Src, Srcs, Type, Value};

/// Merging transfers further apart than this would hold registers for too long.
const MAX_DISTANCE: u32 = 96;
const MAX_BYTES: i64 = 16;
const FOUR_HALVES: i64 = 8;

/// An address, less the constant part of its offset.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Origin {
    memory: Memory,
    base: Option<Src>,
    index: Option<Src>,
}

/// A load or store that could be merged.
#[derive(Clone, Copy)]
struct Part {
    at: Value,
    origin: Origin,
    start: i64,
    ty: Type,
    transfer: Transfer,
    is_store: bool,
}

impl Part {
    fn of(shader: &Shader, at: Value) -> Option<Self> {
        let inst = &shader[at];
        let (transfer, ty, is_store) = match inst.op {
            Op::Lowered(Lowered::Load(transfer)) => (transfer, inst.ty, false),
            Op::Lowered(Lowered::Store(transfer)) => (transfer, inst.srcs.last()?.ty, true),
            _ => return None,
        };
        let memory = transfer.memory;
        let offset = inst.srcs[memory.address_srcs() - 1];
        let sum = &shader[offset.value];
        let addend = (sum.alu() == Some(Alu::IAdd) && sum.ty.lanes == 1)
            .then(|| shader.splat_constant(sum.srcs[1]));
        let (index, start) = match (shader.splat_constant(offset), addend.flatten()) {
            (Some(constant), _) => (None, constant),
            (None, Some(constant)) => (Some(sum.srcs[0]), constant),
            (None, None) => (Some(offset), 0),
        };
        let origin =
            Origin { memory, base: (memory == Memory::Global).then(|| inst.srcs[0]), index };
        let start = Scalar::I32.sign_extend(start);
        (!transfer.volatile && !transfer.byte).then_some(Self {
            at,
            origin,
            start,
            ty,
            transfer,
            is_store,
        })
    }

    /// Whether it loads a half that may start in mid-word.
    fn is_loose_half(&self) -> bool {
        let is_plain = matches!(self.origin.memory, Memory::Global | Memory::Shared);
        is_plain && !self.is_store && self.transfer.align == 2 && self.ty.bytes() == 2
    }

    fn end(&self) -> i64 {
        self.start + i64::from(self.ty.bytes())
    }

    /// Whether it may change places with the instruction `other`.
    fn passes(&self, shader: &Shader, other: Value) -> bool {
        match (shader[other].op.effect(), Part::of(shader, other)) {
            (Effect::Control, _) => false,
            (Effect::Pure | Effect::ReadsConstant | Effect::Convergent, _) => true,
            (Effect::Reads, _) if !self.is_store => true,
            _ if shader[other].op == Op::Discard => false,
            _ if self.transfer.constant => true,
            (_, Some(other)) if other.origin == self.origin => {
                other.end() <= self.start || self.end() <= other.start
            }
            (_, Some(other)) => other.origin.memory != self.origin.memory,
            (_, None) => false,
        }
    }
}

/// Transfers that become one.
struct Run {
    parts: Vec<Part>,
    end: i64,
}

impl Run {
    /// Where the merged transfer stands.
    fn position(&self) -> Value {
        let positions = self.parts.iter().map(|part| part.at);
        if self.parts[0].is_store { positions.max() } else { positions.min() }
            .expect("a run has parts")
    }

    fn bytes(&self) -> i64 {
        self.end - self.parts[0].start
    }

    /// Adds `part`, which starts no earlier than the others, if it continues the run.
    fn grow(&mut self, shader: &Shader, part: Part) -> bool {
        let first = self.parts[0];
        // Mesa reads a uniform buffer only within its 16-byte vectors.
        let room = match (first.origin.memory, first.origin.index) {
            (Memory::UniformBuffer(_), None) => MAX_BYTES - first.start.rem_euclid(MAX_BYTES),
            (Memory::UniformBuffer(_), Some(_)) => first.transfer.align.into(),
            _ if first.is_loose_half() => FOUR_HALVES,
            _ => MAX_BYTES,
        };
        let follows = part.start == self.end || !part.is_store && part.start < self.end;
        let is_aligned = first.transfer.align >= 4
            && (part.start - first.start) % i64::from(part.ty.bytes().min(4)) == 0;
        if !follows
            || !(is_aligned || first.is_loose_half() && part.is_loose_half())
            || part.end() - first.start > room
            || part.transfer.constant != first.transfer.constant
        {
            return false;
        }
        self.parts.push(part);
        let position = self.position().0;
        let can_move = self.parts.iter().all(|part| {
            let passed = position.min(part.at.0 + 1)..part.at.0.max(position + 1);
            let is_own = |at: Value| self.parts.iter().any(|part| part.at == at);
            passed.len() as u32 <= MAX_DISTANCE
                && passed.map(Value).all(|other| is_own(other) || part.passes(shader, other))
        });
        if can_move {
            self.end = self.end.max(part.end())
        } else {
            self.parts.truncate(self.parts.len() - 1)
        }
        can_move
    }

    /// Drops a last half word, since a transfer moves whole ones, and loose halves that are too few.
    fn trim(&mut self) {
        let step = if self.parts[0].is_loose_half() { FOUR_HALVES } else { 4 };
        while self.parts.len() > 1 && self.bytes() % step != 0 {
            self.parts.pop();
            self.end = self.parts.iter().map(Part::end).max().unwrap_or(0);
        }
    }
}

pub(crate) fn merge_loads(shader: &mut Shader) -> bool {
    let Some((runs, run_of)) = find_runs(shader, false) else { return false };
    let mut loaded: Vec<Option<Src>> = vec![None; runs.len()];
    shader.rewrite(|b, value, inst| {
        let Some(&(number, part)) = run_of.get(&value) else { return Rewrite::Keep };
        let run = &runs[number];
        let words = *loaded[number].get_or_insert_with(|| {
            let address = address(b, run, part, inst);
            if run.parts[0].is_loose_half() {
                return load_halves(b, run.parts[0], &address);
            }
            let scalar = if inst.ty.scalar == Scalar::F32 { Scalar::F32 } else { Scalar::I32 };
            b.emit(Lowered::Load(run.parts[0].transfer), scalar.x(run.bytes() as u8 / 4), &address)
        });
        Rewrite::Replace(extract(b, words, (part.start - run.parts[0].start) as u8, inst.ty))
    })
}

/// Four halves from `first` on, as two words. If they start in mid-word, the wide load starts a half
/// later. It then ends in the last half's word, so it cannot fault.
fn load_halves(b: &mut Builder, first: Part, address: &[Src]) -> Src {
    let (base, offset) = (&address[..address.len() - 1], address[address.len() - 1]);
    // Runs that lie whole words apart share all but the last addition.
    let index = match first.origin.index {
        Some(_) if first.start != 0 => b.shader[offset.value].srcs[0],
        Some(_) => offset,
        None => b.u32(0),
    };
    let mut low = b.alu_imm(Alu::IAdd, index, first.start as u64 & 2);
    for &base in base {
        let base = b.convert(Alu::U2U, base, Scalar::I32);
        low = b.iadd(low, base);
    }
    let skipped = b.alu_imm(Alu::And, low, 2);
    let index = b.iadd(index, skipped);
    let later = [base, &[b.alu_imm(Alu::IAdd, index, first.start as u64)]].concat();

    let half = b.emit(Lowered::Load(first.transfer), Scalar::I16.x(1), address);
    let wide = Lowered::Load(Transfer { align: 4, ..first.transfer });
    let words = b.emit(wide, Scalar::I32.x(2), &later);
    let halves = b.bitcast(words, Scalar::I16);
    let shifted = b.vec(&[half, halves.pick(0..3)]);
    let (shifted, is_aligned) = (b.bitcast(shifted, Scalar::I32), b.alu_imm(Alu::IEq, skipped, 0));
    b.select(is_aligned, words, shifted)
}

pub(crate) fn merge_stores(shader: &mut Shader) -> bool {
    let Some((runs, run_of)) = find_runs(shader, true) else { return false };
    let mut values = FxHashMap::default();
    shader.rewrite(|b, value, inst| {
        let Some(&(number, part)) = run_of.get(&value) else { return Rewrite::Keep };
        let run = &runs[number];
        values.insert(value, inst.srcs[inst.srcs.len() - 1]);
        if value == run.position() {
            let mut srcs = address(b, run, part, inst);
            srcs.push(join(b, &run.parts.iter().map(|part| values[&part.at]).collect::<Vec<_>>()));
            b.effect(Lowered::Store(run.parts[0].transfer), &srcs);
        }
        Rewrite::Remove
    })
}

type Memberships = FxHashMap<Value, (usize, Part)>;

/// The runs of several loads or stores, and which each of those is in. `None` if there are none.
fn find_runs(shader: &Shader, of_stores: bool) -> Option<(Vec<Run>, Memberships)> {
    // Each part, after its stretch of straight code and a number for its origin.
    let (mut parts, mut origins, mut stretch) = (Vec::new(), FxHashMap::default(), 0);
    for (value, inst) in shader.iter() {
        stretch += u32::from(inst.op.is_control());
        if let Some(part) = Part::of(shader, value).filter(|part| part.is_store == of_stores) {
            let next = origins.len();
            parts.push(((stretch, *origins.entry(part.origin).or_insert(next)), part));
        }
    }
    parts.sort_by_key(|&(group, part)| (group, part.start));
    let mut runs: Vec<Run> = Vec::new();
    for group in parts.chunk_by(|a, b| a.0 == b.0).filter(|group| group.len() > 1) {
        let first = runs.len();
        for &(_, part) in group {
            let mut open = runs[first..].iter_mut().rev().take(MAX_BYTES as usize);
            if !open.any(|run| run.grow(shader, part)) {
                runs.push(Run { parts: vec![part], end: part.end() });
            }
        }
    }
    runs.iter_mut().for_each(Run::trim);
    runs.retain(|run| run.parts.len() > 1);
    let members = runs
        .iter()
        .enumerate()
        .flat_map(|(number, run)| run.parts.iter().map(move |&part| (part.at, (number, part))));
    let run_of = members.collect();
    (!runs.is_empty()).then_some((runs, run_of))
}

/// The address of `run`, given one `part` of it and that part's instruction in the new shader.
fn address(b: &mut Builder, run: &Run, part: Part, inst: &Inst) -> Srcs {
    let mut srcs = Srcs::from_slice(&inst.srcs[..part.origin.memory.address_srcs()]);
    let (offset, start) =
        (srcs.pop().expect("an address has an offset"), run.parts[0].start as u64);
    srcs.push(match part.origin.index {
        _ if part.start == run.parts[0].start => offset,
        None => b.u32(start as u32),
        Some(_) if part.start == 0 => b.alu_imm(Alu::IAdd, offset, start),
        Some(_) => b.alu_imm(Alu::IAdd, b.shader[offset.value].srcs[0], start),
    });
    srcs
}

/// The `ty` that starts so many bytes into `words`. Narrow lanes are taken from a whole half of the
/// vector where they can be, so that neighbours are lanes of one value.
fn extract(b: &mut Builder, words: Src, skipped: u8, ty: Type) -> Src {
    let (size, end) = (ty.scalar.bytes() as u8, skipped + ty.bytes() as u8);
    let within_half = size == 2 && skipped / 8 == (end - 1) / 8;
    let taken = match within_half {
        true => skipped / 8 * 2..(skipped / 8 * 2 + 2).min(words.lanes()),
        false => skipped / 4..end.div_ceil(4),
    };
    let first = (skipped - 4 * taken.start) / size;
    b.bitcast(words.pick(taken), ty.scalar).pick(first..first + ty.lanes)
}

/// The bytes of `values` as one vector of words. Narrow lanes are gathered four at a time.
fn join(b: &mut Builder, values: &[Src]) -> Src {
    let scalar = if values[0].scalar() == Scalar::F32 { Scalar::F32 } else { Scalar::I32 };
    let mut words = Srcs::new();
    for alike in values.chunk_by(|a, b| a.scalar().bits() == b.scalar().bits()) {
        let mut lanes = Vec::new();
        for &value in alike {
            let value = b.bitcast(value, alike[0].scalar());
            lanes.extend((0..value.lanes()).map(|lane| value.lane(lane)));
        }
        for lanes in lanes.chunks(4) {
            let vector = b.vec(lanes);
            words.push(b.bitcast(vector, scalar));
        }
    }
    b.vec(&words)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::abi::Options;
    use crate::passes::testing::{lowered, transfers};

    /// The sizes of the loads or stores that `accesses` become. Each is a line, with `%at` for its
    /// distance from an aligned place.
    fn merged(accesses: &[(u32, &str)], of_loads: bool) -> Vec<u32> {
        let line = |(distance, line): &(u32, &str)| {
            format!("%skip: i32 = const {distance}\n%at: i32 = iadd %first, %skip\n{line}\n")
        };
        let lines: String = accesses.iter().map(line).collect();
        let body = format!("%first: i32 = shl %in.x, %4\n%out: i32 = not %in.y\n{lines}");
        let mut shader = lowered(&body, &Options::default());
        if of_loads {
            merge_loads(&mut shader)
        } else {
            merge_stores(&mut shader)
        };
        crate::ir::validate(&shader).unwrap();
        let mut sizes: Vec<_> = transfers(&shader, of_loads).into_iter().map(|it| it.1).collect();
        // Every test's shader starts with a load and ends with a store.
        sizes.remove(if of_loads { 0 } else { sizes.len() - 1 });
        sizes
    }

    const LOAD: &str = "%word: i32 = load.storage %buffer, %at\n%out: i32 = xor %out, %word";
    const STORE: &str = "store.storage %buffer, %at, %in.z";

    #[test]
    fn neighbours_merge_in_any_order_up_to_sixteen_bytes() {
        for (line, of_loads) in [(LOAD, true), (STORE, false)] {
            let at = |distances: &[u32]| Vec::from_iter(distances.iter().map(|&it| (it, line)));
            assert_eq!(merged(&at(&[8, 0, 12, 4, 16]), of_loads), [16, 4]);
            assert_eq!(merged(&at(&[0, 8]), of_loads), [4, 4]);
        }
    }

    #[test]
    fn a_load_passes_only_a_store_that_cannot_touch_it() {
        assert_eq!(merged(&[(0, LOAD), (32, STORE), (4, LOAD)], true), [8]);
        assert_eq!(merged(&[(0, LOAD), (4, STORE), (4, LOAD)], true), [4, 4]);
        let anywhere = "store.storage %buffer, %in.w, %in.z";
        assert_eq!(merged(&[(0, LOAD), (0, anywhere), (4, LOAD)], true), [4, 4]);
    }

    #[test]
    fn half_words_merge_from_the_start_of_a_word_or_in_fours() {
        let half = |align| {
            format!(
                "%h: i16 = load.storage[align={align}] %buffer, %at\n%w: i32 = u2u %h\n%out: i32 = xor %out, %w"
            )
        };
        let (aligned, other) = (&*half(4), &*half(2));
        assert_eq!(merged(&[(0, aligned), (2, other), (4, aligned)], true), [4, 2]);
        assert_eq!(merged(&[(2, other), (4, other)], true), [2, 2]);
        assert_eq!(merged(&[2, 4, 6, 8, 10].map(|at| (at, other)), true), [2, 8, 2]);
    }
}
