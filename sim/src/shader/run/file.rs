//! A batch's register file and stack, and the pool that reuses them on each host thread.

use std::cell::RefCell;
use std::mem;

use crate::shader::kernel::{self, Kernel};
use crate::shader::ops::{Extra, Register, Word};
use crate::shader::{LANES, Launch, Mask, POISON, Row};

#[derive(Clone)]
#[repr(align(64))]
struct Aligned(Row);

fn new_row() -> Box<Aligned> {
    Box::new(Aligned([POISON; LANES]))
}

thread_local! {
    static POOL: RefCell<Vec<File>> = const { RefCell::new(Vec::new()) };
}

/// A kernel writes to a spare row, which then trades places with its destination: so a result
/// never overlaps a source, and is never copied.
#[derive(Default)]
pub(super) struct File {
    #[expect(clippy::vec_box, reason = "rows trade places by pointer")]
    rows: Vec<Box<Aligned>>,
    /// For each row after the registers, the value that is known to fill it.
    filled_with: Vec<Option<u32>>,
    spares: Option<Spares>,
    /// Whether writes to registers must spare the lanes outside `Spares::mask`.
    masked: bool,
    /// Word n of every lane, then word n + 1.
    pub stack: Vec<u32>,
}

struct Spares {
    result: Box<Aligned>,
    merged: Box<Aligned>,
    mask: Box<Aligned>,
    select: Kernel,
}

impl Spares {
    fn new() -> Self {
        Self { result: new_row(), merged: new_row(), mask: new_row(), select: kernel::select() }
    }

    #[inline]
    fn commit(&mut self, dest: &mut Box<Aligned>, masked: bool) {
        if masked {
            self.select.run(&mut self.merged.0, &self.result.0, &dest.0, &self.mask.0);
            mem::swap(dest, &mut self.merged);
        } else {
            mem::swap(dest, &mut self.result);
        }
    }
}

impl File {
    /// A file with the launch's constants and uniforms, and poison wherever it could be seen.
    pub(super) fn take(launch: &Launch<'_>) -> Self {
        let code = &launch.program.code;
        let mut file =
            POOL.try_with(|pool| pool.borrow_mut().pop()).ok().flatten().unwrap_or_default();
        if file.rows.len() < Register::WORDS + code.extras.len() {
            file.rows.resize_with(Register::WORDS + code.extras.len(), new_row);
            file.filled_with.resize(code.extras.len(), None);
        }
        let uniforms = launch.uniforms.as_flattened();
        let extras = file.rows[Register::WORDS..].iter_mut().zip(&mut file.filled_with);
        for ((row, filled_with), extra) in extras.zip(&code.extras) {
            let wanted = match *extra {
                Extra::Temporary => None,
                Extra::Constant(value) => Some(value),
                Extra::Uniform(index) => Some(*uniforms.get(usize::from(index)).unwrap_or(&POISON)),
            };
            if mem::replace(filled_with, wanted) != wanted
                && let Some(value) = wanted
            {
                row.0.fill(value);
            }
        }
        file.masked = false;
        for word in &code.read_first {
            file.rows[word.index()].0.fill(POISON);
        }
        file.stack.clear();
        if launch.program.behaviour.uses_stack {
            file.stack.resize(launch.stack_bytes as usize / 4 * LANES, POISON);
        }
        file
    }

    pub(super) fn release(&mut self) {
        // A chain may run from an exit handler, when the pool is gone.
        let _ = POOL.try_with(|pool| pool.borrow_mut().push(mem::take(self)));
    }

    /// Limits writes to these lanes; `None` when no other lane has anything to lose.
    pub(super) fn set_mask(&mut self, lanes: Option<Mask>) {
        self.masked = lanes.is_some();
        if let Some(lanes) = lanes {
            let mask = &mut self.spares.get_or_insert_with(Spares::new).mask.0;
            for (bytes, byte) in mask.chunks_exact_mut(8).zip(lanes.to_le_bytes()) {
                for (bit, word) in bytes.iter_mut().enumerate() {
                    *word = if u32::from(byte) & 1 << bit != 0 { u32::MAX } else { 0 };
                }
            }
        }
    }

    #[inline]
    pub(super) fn row(&self, word: Word) -> &Row {
        &self.rows[word.index()].0
    }

    #[inline]
    pub(super) fn gather<const N: usize>(&self, words: [Word; N]) -> [Row; N] {
        std::array::from_fn(|n| *self.row(words[n]))
    }

    #[inline]
    pub(super) fn apply(&mut self, kernel: Kernel, [a, b, c]: [Word; 3], dest: Word) {
        let spares = self.spares.get_or_insert_with(Spares::new);
        let row = |word: Word| &self.rows[word.index()].0;
        kernel.run(&mut spares.result.0, row(a), row(b), row(c));
        spares.commit(&mut self.rows[dest.index()], self.masked && dest.is_register());
    }

    #[inline]
    pub(super) fn write(&mut self, dest: Word, value: &Row) {
        let spares = self.spares.get_or_insert_with(Spares::new);
        spares.result.0 = *value;
        spares.commit(&mut self.rows[dest.index()], self.masked && dest.is_register());
    }
}
