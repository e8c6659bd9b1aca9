//! The encodings that a shader uses, kept for the model's usage record.

use std::collections::BTreeSet;
use std::fmt;

use embla_hw::isa::{FloatOutMod, IntOutMod, IntSrcMod, SRC_ABS, SRC_NEG};

use super::operands::{Operation, Origin, sources_read};
use crate::usage::{self, Bare};

/// Stays empty unless the model is recording.
pub(in crate::shader) struct Usage {
    items: Option<BTreeSet<(&'static str, Bare)>>,
}

impl Usage {
    pub(super) fn new() -> Self {
        Self { items: usage::epoch().map(|_| BTreeSet::new()) }
    }

    pub(in crate::shader) fn is_kept(&self) -> bool {
        self.items.is_some()
    }

    pub(super) fn add(&mut self, name: &'static str, value: impl fmt::Display) {
        if let Some(items) = &mut self.items {
            items.insert((name, Bare(value.to_string())));
        }
    }

    pub(super) fn add_operation(&mut self, operation: &Operation) {
        if !self.is_kept() {
            return;
        }
        let Operation { unit, op, width, .. } = *operation;
        let (name, bits) = (op.name(), 8 * width);
        self.add("alu.op", format_args!("{name} {} {bits}", unit.name()));
        let mut modifier =
            |text: &dyn fmt::Debug| self.add("alu.modifier", format_args!("{name} {text:?}"));
        if operation.shrinks {
            modifier(&format_args!("Shrink{bits}"));
        }
        match (op.writes_int(), operation.outmod) {
            (false, 0) | (true, 2) => {}
            (false, outmod) => modifier(&format_args!("Clamp{:?}", FloatOutMod::from_bits(outmod))),
            (true, outmod) => modifier(&IntOutMod::from_bits(outmod)),
        }
        let sources = operation.sources.iter().zip(sources_read(op)).filter(|(_, read)| *read);
        for (source, _) in sources.clone() {
            match (source.widens, op.reads_int()) {
                (true, true) => {
                    modifier(&format_args!("{:?}{bits}", IntSrcMod::from_bits(source.modifier)))
                }
                (true, false) => modifier(&format_args!("Widen{bits}")),
                (false, _) => {}
            }
            for (flag, text) in [(SRC_ABS, "Abs"), (SRC_NEG, "Neg")] {
                if !op.reads_int() && source.modifier & flag != 0 {
                    modifier(&format_args!("{text}"));
                }
            }
        }
        for (source, _) in sources {
            // `mir_copy_src` repeats a scalar's selector, against faults seen in this combination.
            let lanes = &source.offsets[..16 / width];
            if source.widens
                && operation.shrinks
                && operation.lanes.len() == 1
                && op.reduced_lanes().is_none()
            {
                let repeats = lanes.iter().take(4).all(|&offset| offset == lanes[0]);
                self.add(
                    "alu.widen_and_shrink",
                    format_args!("{bits} {}", if repeats { "repeated" } else { "scattered" }),
                );
            }
            if let Origin::Inline(_) = source.origin {
                let kind = if op.reads_int() { "int" } else { "float" };
                self.add("alu.inline", format_args!("{kind} {bits}"));
            } else if let Some(expand) = source.expand {
                self.add("alu.expand", format_args!("{expand:?} {bits}"));
            }
        }
        let in_half = |half| operation.lanes.iter().any(|(lane, _)| lane * width / 8 == half);
        if width != 4 && in_half(0) && in_half(1) {
            self.add("alu.both_halves", bits);
        }
    }

    pub(in crate::shader) fn note_all(&self) {
        for (name, value) in self.items.iter().flatten() {
            usage::note(name, value);
        }
    }
}
