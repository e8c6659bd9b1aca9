//! Where each IR value is held, and how readers get at it.

use std::ops::Range;

use super::Selector;
use crate::ir::{Scalar, Src, Type};
use crate::midgard::mir::{Inst, Source, Word};
use crate::midgard::view::{Four, Lanes, Reg, View, Width};

/// Pieces of a value, each as wide as [`width`] says: the lanes of a [`Word::Lane`] count in that
/// width here.
pub(super) type Parts = Four<Word>;

#[derive(Clone, Default)]
pub(super) struct Held {
    /// Where each part came from.
    pub parts: Parts,
    /// If the parts lie in several places, a register with a copy of them all in order.
    pub gathered: Option<Reg>,
    /// The block and instructions that compute exactly this value, and so could finish it off
    /// differently for a sole reader.
    pub producers: Option<(usize, Range<usize>)>,
    /// The bytes that its lanes extend, which a 16-bit operation can read instead.
    pub bytes: Option<Source>,
}

/// The width of the parts in which a type is held.
pub(super) fn width(scalar: Scalar) -> Width {
    if scalar.bits() == 16 { Width::B16 } else { Width::B32 }
}

pub(super) fn part_count(ty: Type) -> usize {
    usize::from(ty.lanes) << usize::from(ty.scalar.bits() == 64)
}

pub(super) fn parts_of(view: View) -> Parts {
    view.lanes.iter().map(|&lane| Word::Lane(view.reg, lane)).collect()
}

impl Held {
    pub(super) fn of(view: View) -> Self {
        Self { parts: parts_of(view), ..Self::default() }
    }

    pub(super) fn constant(ty: Type, lanes: [u64; 4]) -> Self {
        let mut parts = Parts::default();
        for &bits in &lanes[..usize::from(ty.lanes)] {
            let low = if ty.scalar == Scalar::Bool { bits.wrapping_neg() } else { bits };
            parts.push(Word::Const(low as u32));
            if ty.scalar.bits() == 64 {
                parts.push(Word::Const((bits >> 32) as u32));
            }
        }
        Self { parts, ..Self::default() }
    }
}

/// The positions among its value's parts that `src` reads.
fn positions(src: Src) -> Lanes {
    match src.scalar().bits() {
        64 => src.picks().flat_map(|lane| [2 * lane, 2 * lane + 1]).collect(),
        _ => src.picks().collect(),
    }
}

impl Selector<'_> {
    pub(super) fn parts(&self, src: Src) -> Parts {
        self.held[src.value.index()].parts.pick(&positions(src))
    }

    /// `src` as an arithmetic source.
    pub(super) fn source(&self, src: Src) -> Source {
        let width = width(src.scalar());
        Source::of_words(&self.parts(src), width).unwrap_or_else(|| {
            let reg = self.held[src.value.index()].gathered.expect("scattered parts are gathered");
            Source::plain(View { reg, width, lanes: positions(src) })
        })
    }

    /// Puts a constant in a register.
    pub(super) fn in_register(&mut self, source: Source, width: Width) -> View {
        match source {
            Source::Reg(view, _) => view,
            Source::Const(lanes) => {
                let dest = self.temp(width, lanes.len());
                self.push(Inst::copy(dest, source));
                dest
            }
        }
    }

    /// Moves `parts` into `dest`, with one move for each place that they come from.
    pub(super) fn copy_parts(&mut self, dest: View, parts: Parts) {
        // A swizzle reaches four lanes, which at 16 bits is half a register.
        let place = |position: u8| match parts[usize::from(position)] {
            Word::Lane(reg, lane) => Some((reg, lane / 4)),
            Word::Const(_) => None,
        };
        let all = 0..parts.len() as u8;
        for first in all.clone() {
            let group: Lanes = all.clone().filter(|&other| place(other) == place(first)).collect();
            if group[0] == first {
                let source = Source::of_words(&parts.pick(&group), dest.width).expect("one place");
                self.push(Inst::copy(dest.pick(&group), source));
            }
        }
    }

    /// A new register with `parts` in order.
    pub(super) fn copy_of(&mut self, parts: Parts, width: Width) -> View {
        let dest = self.temp(width, parts.len());
        self.copy_parts(dest, parts);
        dest
    }

    /// A value made of `parts`.
    pub(super) fn gather(&mut self, parts: Parts, width: Width) -> Held {
        let gathered =
            Source::of_words(&parts, width).is_none().then(|| self.copy_of(parts, width).reg);
        Held { parts, gathered, ..Held::default() }
    }

    /// The bits of `src` as 32-bit words. An odd number of 16-bit lanes repeats its last.
    pub(super) fn words(&mut self, src: Src) -> Parts {
        let parts = self.parts(src);
        if width(src.scalar()) == Width::B32 {
            return parts;
        }
        let halves = parts.padded(parts.len().next_multiple_of(2));
        if let Some(Source::Const(bits)) = Source::of_words(&halves, Width::B16) {
            return bits.chunks(2).map(|pair| Word::Const(pair[0] | pair[1] << 16)).collect();
        }
        if let Some(Source::Reg(view, _)) = Source::of_words(&halves, Width::B16)
            && view.lanes.chunks(2).all(|pair| pair[0] % 2 == 0 && pair[1] == pair[0] + 1)
        {
            return view.lanes.chunks(2).map(|pair| Word::Lane(view.reg, pair[0] / 2)).collect();
        }
        let packed = self.copy_of(halves, Width::B16);
        parts_of(View::new(packed.reg, Width::B32, halves.len() / 2))
    }

    /// The first `count` 16-bit lanes of `words`.
    pub(super) fn halves(&mut self, words: Parts, count: usize) -> Held {
        if let Some(Source::Const(bits)) = Source::of_words(&words, Width::B32) {
            let halves = bits.iter().flat_map(|word| [word & 0xffff, word >> 16]);
            return Held {
                parts: halves.take(count).map(Word::Const).collect(),
                ..Held::default()
            };
        }
        // Words that lie in one half of a register are read where they are.
        if let Some(Source::Reg(view, _)) = Source::of_words(&words, Width::B32)
            && view.lanes.iter().all(|lane| lane / 2 == view.lanes[0] / 2)
        {
            let halves = view.lanes.iter().flat_map(|&word| [2 * word, 2 * word + 1]);
            return Held::of(View {
                width: Width::B16,
                lanes: halves.take(count).collect(),
                ..view
            });
        }
        let packed = self.copy_of(words, Width::B32);
        Held::of(View::new(packed.reg, Width::B16, count))
    }
}
