//! Transform feedback from a vertex shader that needs no front stages.

use super::front::record::{VECTOR, load_words, store_words};
use super::tables::Tables;
use super::vertex::id;
use crate::abi::{Attribute, FeedbackBuffer, FeedbackBuffers, FrontValue, SystemValue};
use crate::ir::{Alu, Feedback, Op, Scalar, Shader, Type};
use crate::passes::emit::append;

pub(crate) fn feedback_buffers(shader: &Shader) -> FeedbackBuffers {
    let mut buffers = FeedbackBuffers::default();
    for &Feedback { words, stream, buffer, offset, stride, .. } in &shader.modes.feedback {
        let buffer =
            buffers[usize::from(buffer)].get_or_insert(FeedbackBuffer { stream, stride, end: 0 });
        buffer.end = buffer.end.max(offset + 4 * u32::from(words));
        buffer.stride = buffer.stride.max(stride);
    }
    buffers
}

/// Needs descriptors to be flattened, and outputs not to be gathered.
pub(crate) fn capture_outputs(shader: &mut Shader, tables: &mut Tables) -> bool {
    let (outputs, buffers) = (shader.modes.feedback.clone(), feedback_buffers(shader));
    append(shader, |b| {
        let value = tables.uniforms.system(b, SystemValue::Front(FrontValue::Capture), Scalar::I32);
        let (base, first, second) =
            (b.bitcast(value.pick(0..2), Scalar::I64), b.u32(0), b.u32(VECTOR.bytes()));
        let (starts, end) =
            (load_words(b, base, first, VECTOR), load_words(b, base, second, Type::I32));
        let (own, instance) =
            (id(b, tables, Attribute::VertexId), id(b, tables, Attribute::InstanceId));
        let before = b.imul(instance, value.lane(2));
        let vertex = b.iadd(before, own);
        let (fits, are_bound) = (b.ult(vertex, end), b.alu_imm(Alu::INe, starts, 0));
        for (nth, buffer) in (0..).zip(buffers).filter_map(|(nth, it)| Some((nth, it?))) {
            let is_due = b.and(fits, are_bound.lane(nth));
            b.if_then(is_due, |b| {
                let base = b.convert(Alu::U2U, starts.lane(nth), Scalar::I64);
                let start = b.alu_imm(Alu::IMul, vertex, buffer.stride.into());
                for &Feedback { io, words, offset, .. } in
                    outputs.iter().filter(|it| it.buffer == nth)
                {
                    let value = b.emit(Op::LoadOutput(io), io.class.scalar().x(words), &[first]);
                    let offset = b.alu_imm(Alu::IAdd, start, offset.into());
                    store_words(b, base, offset, value, 4);
                }
            });
        }
    });
    true
}
