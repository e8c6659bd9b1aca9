//! Subgroup operations and derivatives, among the invocations of one thread.
//!
//! Each invocation offers its value in its turn. A ballot or reduction keeps a running total, from
//! which a scan has its result at once. The rest are received in the next segment.

use std::ops::Range;

use super::segments::is_exchange;
use super::{Turn, Weaver, load, store};
use crate::ir::{Alu, Axis, Builder, Flags, Op, Span, Src, Value};
use crate::passes::emit::Emit;

impl Weaver<'_, '_> {
    /// Gives the meetings of a segment their locals, and starts the totals.
    pub(super) fn prepare_offers(&mut self, range: Range<u32>) {
        let b = &mut self.copier.b;
        if b.has_jumped() {
            return;
        }
        for value in range.map(Value) {
            let inst = &self.copier.old[value];
            let (len, start) = match inst.op {
                Op::Ballot => (1, Some(0)),
                Op::Reduce { op, cluster, .. } => {
                    (self.per_thread / u32::from(cluster), op.identity(inst.ty.scalar))
                }
                op if is_exchange(&op) => (self.per_thread, None),
                _ => continue,
            };
            let local = b.local(inst.ty, len);
            for (element, start) in (0..len).filter_map(|element| Some((element, start?))) {
                let (element, start) = (b.u32(element), b.splat(inst.ty, start));
                store(b, local, element, start);
            }
            self.offers.insert(value, local);
        }
    }

    /// Which total of a reduction the invocation `number` adds to.
    fn total_of(&mut self, number: Src, cluster: u8) -> Src {
        match self.per_thread == cluster.into() {
            true => self.copier.b.u32(0),
            false => self.copier.b.alu_imm(Alu::UDiv, number, cluster.into()),
        }
    }

    /// Hands in the invocation's value. Gives its result, if the `meeting` is a scan.
    pub(super) fn offer(&mut self, turn: Turn, meeting: Value) -> Src {
        let (inst, local) = (self.copier.old[meeting].clone(), self.offers[&meeting]);
        let value = self.read(turn, inst.srcs[0]);
        match inst.op {
            Op::Ballot => {
                let b = &mut self.copier.b;
                let (others, vote) = (b.load_local(local), b.count(value));
                let vote = b.shl(vote, turn.number);
                let all = b.or(others, vote);
                b.store_local(local, all);
                all
            }
            Op::Reduce { op, span, cluster } => {
                let (element, b) = (self.total_of(turn.number, cluster), &mut self.copier.b);
                let before = load(b, local, element);
                let after = with_flags(b, inst.flags, |b| b.alu(op, &[before, value]));
                store(b, local, element, after);
                if span == Span::Exclusive { before } else { after }
            }
            _ => {
                store(&mut self.copier.b, local, turn.number, value);
                value
            }
        }
    }

    /// Works out the results of the exchanges before `segment` that are the same for everyone.
    pub(super) fn receive_in_common(&mut self, segment: u32) {
        for exchange in self.segments.exchanges[segment as usize].clone() {
            if self.is_common(exchange) && !self.copier.b.has_jumped() {
                let chosen = self.copier.old[exchange].srcs.get(1);
                let chosen = chosen.and_then(|&src| self.copier.remap.src(src));
                let first = self.copier.b.u32(0);
                let result = self.result(exchange, first, chosen);
                self.copier.remap.set(exchange, result);
            }
        }
    }

    /// Gives the invocation its own results of the exchanges before this segment.
    pub(super) fn receive(&mut self, turn: Turn) {
        for exchange in self.segments.exchanges[turn.segment as usize].clone() {
            if !self.is_common(exchange) {
                let chosen = self.copier.old[exchange].srcs.get(1).copied();
                let chosen = chosen.map(|src| self.read(turn, src));
                let result = self.result(exchange, turn.number, chosen);
                self.copier.remap.set(exchange, result);
                self.send_home(turn, exchange, result);
            }
        }
    }

    /// What `exchange` gives the invocation `number`, which a shuffle has had choose another.
    fn result(&mut self, exchange: Value, number: Src, chosen: Option<Src>) -> Src {
        let (op, local) = (self.copier.old[exchange].op, self.offers[&exchange]);
        if let Op::Reduce { cluster, .. } = op {
            let element = self.total_of(number, cluster);
            return load(&mut self.copier.b, local, element);
        }
        let b = &mut self.copier.b;
        let size = b.shader.modes.subgroup_size.get();
        let within = u64::from(size - 1);
        let first = b.alu_imm(Alu::And, number, if size == self.per_thread { 0 } else { !within });
        match (op, chosen) {
            (Op::Derivative { axis, .. }, _) => {
                let bit = if axis == Axis::X { 1 } else { 2 };
                let ends = [b.alu_imm(Alu::Or, number, bit), b.alu_imm(Alu::And, number, !bit)];
                let [later, earlier] = ends.map(|number| load(b, local, number));
                b.fsub(later, earlier)
            }
            (_, Some(chosen)) => {
                let chosen = b.alu_imm(Alu::And, chosen, within);
                let number = b.or(first, chosen);
                load(b, local, number)
            }
            (_, None) => {
                let votes = b.load_local(local);
                let votes = b.ushr(votes, first);
                b.alu_imm(Alu::And, votes, (1 << size) - 1)
            }
        }
    }
}

fn with_flags(b: &mut Builder, flags: Flags, emit: impl FnOnce(&mut Builder) -> Src) -> Src {
    b.flags = flags;
    let result = emit(b);
    b.flags = Flags::default();
    result
}
