//! Side tables that describe a shader's control flow.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::ir::{Op, Shader, Value};

/// How a shader's constructs nest, and where control passes between them.
///
/// A construct is named by its first marker. A *jump* is a marker or `break` that passes its sources
/// to the parameters after another marker, its destination.
#[derive(Default)]
pub(super) struct Flow {
    partners: Vec<Value>,
    /// The construct around each instruction, up to the last marker.
    parents: Vec<Option<Value>>,
    jumps: FxHashMap<Value, SmallVec<[Value; 2]>>,
}

impl Flow {
    pub(super) fn new(shader: &Shader) -> Self {
        if !shader.insts.iter().any(|inst| inst.op.is_control()) {
            return Self::default();
        }
        let mut parents = Vec::with_capacity(shader.insts.len());
        let mut flow = Self { partners: shader.partners(), ..Self::default() };
        let mut open = Vec::new();
        for (value, inst) in shader.iter().filter(|(_, inst)| inst.op.is_control()) {
            parents.resize(value.index() + 1, open.last().copied());
            match inst.op {
                Op::If | Op::Loop(_) | Op::Block => open.push(value),
                Op::EndIf | Op::EndLoop | Op::EndBlock => _ = open.pop(),
                _ => {}
            }
            if let Some(destination) = flow.destination(shader, value) {
                flow.jumps.entry(destination).or_default().push(value);
            }
        }
        Self { parents, ..flow }
    }

    /// The next marker of the same construct; from the last, the first.
    pub(super) fn next(&self, marker: Value) -> Value {
        self.partners[marker.index()]
    }

    /// The last marker of a construct.
    pub(super) fn end(&self, construct: Value) -> Value {
        let second = self.next(construct);
        second.max(self.next(second))
    }

    /// The innermost construct that holds an instruction. A construct holds its later markers.
    pub(super) fn parent(&self, value: Value) -> Option<Value> {
        *self.parents.get(value.index())?
    }

    /// Where an instruction passes control, if it is a jump that control can reach.
    pub(super) fn destination(&self, shader: &Shader, value: Value) -> Option<Value> {
        match shader[value].op {
            Op::Loop(_) => Some(value),
            Op::Break(target) => Some(self.next(target)),
            Op::Else | Op::EndLoop if !follows_break(shader, value) => Some(self.next(value)),
            Op::EndIf | Op::EndBlock if !follows_break(shader, value) => Some(value),
            _ => None,
        }
    }

    /// The jumps to a marker, in order.
    pub(super) fn jumps_to(&self, marker: Value) -> &[Value] {
        self.jumps.get(&marker).map_or(&[], |jumps| jumps)
    }
}

/// Whether the region that `marker` closes ends in a `break`.
pub(super) fn follows_break(shader: &Shader, marker: Value) -> bool {
    matches!(shader.insts[marker.index() - 1].op, Op::Break(_))
}

/// The position after a marker and its parameters.
pub(super) fn after_params(shader: &Shader, marker: Value) -> u32 {
    marker.0 + 1 + shader.params(marker).len() as u32
}
