//! Builds steps from values, so that the operations of a stage seem to run at once.
//!
//! Each step first gets a temporary for its result, and writes to registers wait for the end of
//! the stage. Where nothing can tell the difference, the step then writes the register itself.

use std::collections::HashMap;

use crate::shader::kernel::{self, Kernel, kernel};
use crate::shader::ops::{Action, Extra, Register, Request, Step, WideKernel, Word};
use crate::shader::{LANES, POISON};

/// A word that is known now, or one that a row will hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Value {
    Constant(u32),
    Row(Word),
}

impl Value {
    pub(super) const ZERO: Self = Self::Constant(0);
    pub(super) const POISON: Self = Self::Constant(POISON);
}

impl From<f32> for Value {
    fn from(value: f32) -> Self {
        Self::Constant(value.to_bits())
    }
}

/// A lane's low word and, at 64 bits, its high word. Narrower floats are held as fp32.
pub(super) type Lane = [Value; 2];

/// One, two or four bytes of a word, taken from the low end of `value`.
#[derive(Clone, Copy)]
pub(super) struct Part {
    pub offset: usize,
    pub bytes: usize,
    pub value: Value,
}

/// What has happened to a row in the current stage; steps count from 1.
#[derive(Clone, Copy, Default)]
struct History {
    written_by: usize,
    last_read_by: usize,
}

#[derive(Default)]
pub(super) struct Builder {
    steps: Vec<Step>,
    extras: Vec<Extra>,
    extra_rows: HashMap<Extra, Word>,
    temporaries: Vec<Word>,
    temporaries_used: usize,
    history: HashMap<Word, History>,
    computed: Vec<((usize, [Word; 3]), Word)>,
    writes: Vec<(Word, Part)>,
    /// Sets of register words: those that every thread has written, and those it may read first.
    initialised: u128,
    read_first: u128,
    past_entry: bool,
    bundle_address: u64,
}

impl Builder {
    pub(super) fn begin_bundle(&mut self, address: u64) {
        self.bundle_address = address;
        self.temporaries_used = 0;
    }

    pub(super) fn end_block(&mut self) -> Vec<Step> {
        self.past_entry = true;
        self.history.clear();
        std::mem::take(&mut self.steps)
    }

    /// The rows after the registers, and the register words that need poison.
    pub(super) fn finish(self) -> (Vec<Extra>, Vec<Word>) {
        let words = (0..Register::WORDS as u32).filter(|word| self.read_first >> word & 1 != 0);
        let words = words.map(Word).collect();
        (self.extras, words)
    }

    fn new_extra(&mut self, extra: Extra) -> Word {
        self.extras.push(extra);
        Word((Register::WORDS + self.extras.len() - 1) as u32)
    }

    fn shared_extra(&mut self, extra: Extra) -> Word {
        if let Some(&word) = self.extra_rows.get(&extra) {
            return word;
        }
        let word = self.new_extra(extra);
        self.extra_rows.insert(extra, word);
        word
    }

    pub(super) fn uniform(&mut self, word: u8) -> Value {
        Value::Row(self.shared_extra(Extra::Uniform(word)))
    }

    /// A row for the next step's result.
    fn temporary(&mut self) -> Word {
        if self.temporaries_used == self.temporaries.len() {
            let word = self.new_extra(Extra::Temporary);
            self.temporaries.push(word);
        }
        let word = self.temporaries[self.temporaries_used];
        self.temporaries_used += 1;
        self.history.entry(word).or_default().written_by = self.steps.len() + 1;
        word
    }

    /// The row from which the next step, or the block's exit, reads `value`.
    pub(super) fn source(&mut self, value: Value) -> Word {
        let word = match value {
            Value::Constant(constant) => return self.shared_extra(Extra::Constant(constant)),
            Value::Row(word) => word,
        };
        let history = self.history.entry(word).or_default();
        history.last_read_by = history.last_read_by.max(self.steps.len() + 1);
        if word.is_register() {
            self.read_first |= 1 << word.0 & !self.initialised;
        }
        word
    }

    pub(super) fn sources<const N: usize>(&mut self, values: [Value; N]) -> [Word; N] {
        values.map(|value| self.source(value))
    }

    fn push(&mut self, kernel: Kernel, sources: [Word; 3]) -> Word {
        let dest = self.temporary();
        self.steps.push(Step::Lanewise { kernel, sources, dest });
        dest
    }

    /// Applies a kernel to its one to three operands.
    pub(super) fn apply(&mut self, kernel: Kernel, operands: &[Value]) -> Value {
        let operands = [0, 1, 2].map(|n| *operands.get(n).unwrap_or(&operands[0]));
        if let [Value::Constant(a), Value::Constant(b), Value::Constant(c)] = operands {
            let mut out = [0; LANES];
            kernel.run(&mut out, &[a; LANES], &[b; LANES], &[c; LANES]);
            return Value::Constant(out[0]);
        }
        let sources = self.sources(operands);
        let key = (kernel.id(), sources);
        if let Some(&(_, word)) = self.computed.iter().find(|(other, _)| *other == key) {
            return Value::Row(word);
        }
        let word = self.push(kernel, sources);
        self.computed.push((key, word));
        Value::Row(word)
    }

    pub(super) fn apply_wide(
        &mut self,
        kernel: WideKernel,
        a: [Value; 2],
        b: [Value; 2],
    ) -> [Value; 2] {
        let sources = self.sources([a[0], a[1], b[0], b[1]]);
        let [low, high, ..] = self.request(Action::Wide { kernel, sources }, 0b11);
        [low, high]
    }

    /// Adds a step whose sources were just named, keeping the results in `components`. The others
    /// are poison.
    pub(super) fn request(&mut self, action: Action, components: u8) -> [Value; 4] {
        let results = [0, 1, 2, 3].map(|n| (components >> n & 1 != 0).then(|| self.temporary()));
        let address = self.bundle_address;
        self.steps.push(Step::Request(Box::new(Request { action, results, address })));
        results.map(|word| word.map_or(Value::POISON, Value::Row))
    }

    /// `bytes` bytes from `offset` in `word`, extended to 32 bits.
    pub(super) fn extract(
        &mut self,
        word: Value,
        offset: usize,
        bytes: usize,
        signed: bool,
    ) -> Value {
        if bytes == 4 {
            return word;
        }
        let [up, down] = [4 - offset - bytes, 4 - bytes].map(|n| Value::Constant(8 * n as u32));
        let kernel = if signed {
            kernel!(|a: i32, up: u32, down: u32| a.wrapping_shl(up).wrapping_shr(down))
        } else {
            kernel!(|a: u32, up: u32, down: u32| a.wrapping_shl(up).wrapping_shr(down))
        };
        self.apply(kernel, &[word, up, down])
    }

    /// `old` with these parts replaced.
    pub(super) fn merge(&mut self, old: Value, parts: &[Part]) -> Value {
        if let [a @ Part { bytes: 2, .. }, b @ Part { bytes: 2, .. }] = parts {
            let halves = if a.offset == 0 { [a.value, b.value] } else { [b.value, a.value] };
            return self.apply(kernel!(|low: u32, high: u32| low & 0xffff | high << 16), &halves);
        }
        parts.iter().fold(old, |old, part| {
            let kernel = match (part.bytes, part.offset) {
                (4, _) => return part.value,
                (2, 0) => kernel!(|old: u32, new: u32| old & !0xffff | new & 0xffff),
                (2, _) => kernel!(|old: u32, new: u32| old & 0xffff | new << 16),
                _ => {
                    let shift = Value::Constant(8 * part.offset as u32);
                    let insert = kernel!(|old: u32, new: u32, shift: u32| {
                        old & !0xffu32.wrapping_shl(shift) | (new & 0xff).wrapping_shl(shift)
                    });
                    return self.apply(insert, &[old, part.value, shift]);
                }
            };
            self.apply(kernel, &[old, part.value])
        })
    }

    /// `value`, safe from this stage's writes to registers.
    pub(super) fn keep(&mut self, value: Value) -> Value {
        match value {
            Value::Row(word) if word.is_register() => Value::Row(self.copy(value)),
            Value::Row(word) => {
                self.history.entry(word).or_default().last_read_by = usize::MAX;
                value
            }
            Value::Constant(_) => value,
        }
    }

    fn copy(&mut self, value: Value) -> Word {
        let source = self.source(value);
        self.push(kernel::copy(), [source; 3])
    }

    /// Writes part of a register's word when the stage ends.
    pub(super) fn write(&mut self, dest: Word, part: Part) {
        self.writes.push((dest, part));
    }

    /// Gives each word that the stage writes its new value.
    pub(super) fn end_stage(&mut self) {
        let mut writes = std::mem::take(&mut self.writes);
        writes.sort_by_key(|(dest, _)| dest.0);
        let mut moves: Vec<(Word, Word)> = Vec::new();
        for group in writes.chunk_by(|a, b| a.0 == b.0) {
            let dest = group[0].0;
            let parts: Vec<Part> = group.iter().map(|&(_, part)| part).collect();
            let value = self.merge(Value::Row(dest), &parts);
            let holder = match value {
                Value::Row(word) if word == dest => continue,
                Value::Row(word)
                    if self.is_new(word) && moves.iter().all(|&(_, other)| other != word) =>
                {
                    word
                }
                _ => self.copy(value),
            };
            moves.push((dest, holder));
        }
        for &(dest, holder) in &moves {
            let of = |word| self.history.get(&word).copied().unwrap_or_default();
            let History { written_by, last_read_by } = of(holder);
            if last_read_by == 0 && of(dest).last_read_by <= written_by {
                self.redirect(written_by - 1, holder, dest);
            } else {
                self.steps.push(Step::Lanewise {
                    kernel: kernel::copy(),
                    sources: [holder; 3],
                    dest,
                });
            }
            if !self.past_entry {
                self.initialised |= 1 << dest.0;
            }
        }
        self.history.clear();
        self.computed.clear();
    }

    /// Whether a step of this stage computes `word`.
    fn is_new(&self, word: Word) -> bool {
        self.history.get(&word).is_some_and(|history| history.written_by != 0)
    }

    fn redirect(&mut self, step: usize, from: Word, to: Word) {
        match &mut self.steps[step] {
            Step::Lanewise { dest, .. } => *dest = to,
            Step::Request(request) => {
                request
                    .results
                    .iter_mut()
                    .flatten()
                    .filter(|word| **word == from)
                    .for_each(|word| *word = to);
            }
        }
    }
}
