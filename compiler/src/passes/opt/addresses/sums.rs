//! Offsets as sums of terms, which is exact since integers wrap round.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::ir::{Alu, Op, Scalar, Shader, Src, Value};

const MAX_TERMS: usize = 8;
/// How far into an offset's expression its terms are looked for.
const MAX_DEPTH: u32 = 16;
const MAX_NESTING: u32 = 3;

/// A position in [`Sums::atoms`].
pub(super) type AtomId = u32;
/// Atoms, in order, each with its factor.
pub(super) type Terms = SmallVec<[(AtomId, u32); 4]>;

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Sum {
    pub terms: Terms,
    pub constant: u32,
}

/// What a sum cannot take apart.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Atom {
    /// One lane of a value.
    Lane(Src),
    /// An operation on a sum and a constant.
    Of(Alu, Sum, u32),
}

impl Sum {
    pub(super) fn plus(mut self, other: Self) -> Self {
        for (atom, factor) in other.terms {
            match self.terms.binary_search_by_key(&atom, |term| term.0) {
                Ok(at) => self.terms[at].1 = self.terms[at].1.wrapping_add(factor),
                Err(at) => self.terms.insert(at, (atom, factor)),
            }
        }
        self.terms.retain(|term| term.1 != 0);
        Self { constant: self.constant.wrapping_add(other.constant), ..self }
    }

    fn times(mut self, factor: u32) -> Self {
        self.terms.iter_mut().for_each(|term| term.1 = term.1.wrapping_mul(factor));
        self.terms.retain(|term| term.1 != 0);
        Self { constant: self.constant.wrapping_mul(factor), ..self }
    }
}

pub(super) struct Sums<'a> {
    shader: &'a Shader,
    pub atoms: Vec<Atom>,
    ids: FxHashMap<Atom, AtomId>,
    known: FxHashMap<Src, Sum>,
}

impl<'a> Sums<'a> {
    pub(super) fn new(shader: &'a Shader) -> Self {
        Self { shader, atoms: Vec::new(), ids: FxHashMap::default(), known: FxHashMap::default() }
    }

    /// The last of the values that an atom is made of.
    pub(super) fn latest(atoms: &[Atom], atom: AtomId) -> Value {
        match &atoms[atom as usize] {
            Atom::Lane(src) => src.value,
            Atom::Of(_, sum, _) => {
                sum.terms.iter().map(|term| Self::latest(atoms, term.0)).max().unwrap_or(Value(0))
            }
        }
    }

    pub(super) fn of(&mut self, offset: Src) -> Sum {
        self.expand(offset, MAX_DEPTH)
    }

    /// How many operations on sums lie within each other in `sum`.
    fn nesting(&self, sum: &Sum) -> u32 {
        let of_term = |term: &(AtomId, u32)| match &self.atoms[term.0 as usize] {
            Atom::Lane(_) => 0,
            Atom::Of(_, inner, _) => 1 + self.nesting(inner),
        };
        sum.terms.iter().map(of_term).max().unwrap_or(0)
    }

    fn atom(&mut self, atom: Atom) -> Sum {
        let id = *self.ids.entry(atom).or_insert_with_key(|atom| {
            self.atoms.push(atom.clone());
            self.atoms.len() as AtomId - 1
        });
        Sum { terms: Terms::from_slice(&[(id, 1)]), constant: 0 }
    }

    fn expand(&mut self, src: Src, depth: u32) -> Sum {
        if let Some(sum) = self.known.get(&src) {
            return sum.clone();
        }
        let sum = depth.checked_sub(1).and_then(|depth| self.take_apart(src, depth));
        let sum = sum.filter(|sum| sum.terms.len() <= MAX_TERMS);
        let sum = sum.unwrap_or_else(|| self.atom(Atom::Lane(src)));
        self.known.insert(src, sum.clone());
        sum
    }

    fn take_apart(&mut self, src: Src, depth: u32) -> Option<Sum> {
        let inst = &self.shader[src.value];
        if let Op::Const(bits) = inst.op {
            return Some(Sum {
                constant: bits[src.swizzle.get(0) as usize] as u32,
                ..Sum::default()
            });
        }
        // One operation serves all the lanes of a vector, which is cheaper than any sum for each.
        let (op, &[a, b]) = (inst.alu().filter(|_| inst.ty == Scalar::I32.x(1))?, &inst.srcs[..])
        else {
            return None;
        };
        let constant = self.shader.splat_constant(b).map(|bits| bits as u32);
        Some(match (op, constant) {
            (Alu::IAdd, _) => self.expand(a, depth).plus(self.expand(b, depth)),
            (Alu::ISub, _) => self.expand(a, depth).plus(self.expand(b, depth).times(u32::MAX)),
            (Alu::IMul, Some(factor)) => self.scale(a, factor, depth),
            (Alu::Shl, Some(count @ ..32)) => self.scale(a, 1 << count, depth),
            (Alu::UShr, Some(count @ ..32)) => {
                let inner = self.expand(a, depth);
                let has_room = self.nesting(&inner) < MAX_NESTING;
                has_room.then(|| self.atom(Atom::Of(op, inner, count)))?
            }
            _ => return None,
        })
    }

    /// `src` times `factor`. A shift right that the factor undoes only clears low bits, which terms
    /// that have none pass by.
    fn scale(&mut self, src: Src, factor: u32, depth: u32) -> Sum {
        let sum = self.expand(src, depth);
        let mut scaled = Sum { terms: Terms::new(), ..sum }.times(factor);
        for (atom, own) in sum.terms {
            let factor = own.wrapping_mul(factor);
            scaled = scaled.plus(match self.atoms[atom as usize].clone() {
                Atom::Of(Alu::UShr, inner, count) if factor.trailing_zeros() >= count => {
                    self.clear_low_bits(inner, count).times((factor as i32 >> count) as u32)
                }
                _ => Sum { terms: Terms::from_slice(&[(atom, 1)]), constant: 0 }.times(factor),
            });
        }
        scaled
    }

    fn clear_low_bits(&mut self, sum: Sum, count: u32) -> Sum {
        let mask = u32::MAX << count;
        let (passing, terms): (Terms, Terms) =
            sum.terms.into_iter().partition(|term| term.1 & !mask == 0);
        let outside = Sum { terms: passing, constant: sum.constant & mask };
        if terms.is_empty() {
            return outside;
        }
        outside.plus(self.atom(Atom::Of(
            Alu::And,
            Sum { terms, constant: sum.constant & !mask },
            mask,
        )))
    }
}
