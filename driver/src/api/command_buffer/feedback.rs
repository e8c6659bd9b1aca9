//! Transform feedback and conditional rendering.

use super::CommandBuffer;
use crate::api::{Buffer, CapturedDraw, FeedbackCounters};
use crate::list::PassCommand;

impl CommandBuffer {
    /// `size` may be `WHOLE_SIZE`.
    pub fn bind_feedback_buffer(&mut self, binding: u32, buffer: &Buffer, offset: u64, size: u64) {
        self.recorder().bind_feedback_buffer(binding, buffer.range(offset, size));
    }

    pub fn begin_feedback(&mut self, counters: FeedbackCounters) {
        self.recorder().push_in_pass(PassCommand::BeginFeedback(Box::new(counters)));
    }

    pub fn end_feedback(&mut self, counters: FeedbackCounters) {
        self.recorder().push_in_pass(PassCommand::EndFeedback(Box::new(counters)));
    }

    pub fn draw_captured(&mut self, draw: CapturedDraw) {
        self.recorder().draw_captured(draw);
    }

    pub fn begin_condition(&mut self, buffer: &Buffer, offset: u64, is_inverted: bool) {
        self.recorder().set_condition(Some(Box::new((buffer.slice(offset, 4), is_inverted))));
    }

    pub fn end_condition(&mut self) {
        self.recorder().set_condition(None);
    }
}
