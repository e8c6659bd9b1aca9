//! Passes, draws and dispatches.

use ash::vk;

use super::{CommandBuffer, Recording};
use crate::api::{Buffer, ClearValue, Dependency, Indirect, PassInstance, Rendering};

impl CommandBuffer {
    pub fn begin_render_pass(&mut self, instance: PassInstance) {
        let Recording { recorder, pass, .. } = self.recording();
        pass.insert(instance).begin_subpass(recorder);
    }

    pub fn next_subpass(&mut self) {
        let Recording { recorder, pass, .. } = self.recording();
        match pass {
            Some(instance) => instance.next_subpass(recorder),
            None => self.fail(self.misuse("vkCmdNextSubpass outside a render pass")),
        }
    }

    pub fn begin_rendering(&mut self, rendering: &Rendering) {
        if rendering.flags.contains(vk::RenderingFlags::RESUMING) {
            let graphics = vk::PipelineStageFlags2::ALL_GRAPHICS;
            self.barrier(Dependency::global(graphics, graphics));
        }
        self.recorder().begin_pass(rendering.desc());
        if self.library.device().options.local_read && rendering.may_read_clears() {
            self.barrier(Dependency::of_clears_for_inputs());
        }
    }

    /// Ends a render pass or dynamic rendering.
    pub fn end_pass(&mut self) {
        let Recording { recorder, pass, .. } = self.recording();
        match pass.take() {
            Some(instance) => instance.end(recorder),
            None => recorder.end_pass(),
        }
    }

    #[inline]
    pub fn draw(&mut self, draw: vk::DrawIndirectCommand) {
        self.recorder().draw(draw);
    }

    #[inline]
    pub fn draw_indexed(&mut self, draw: vk::DrawIndexedIndirectCommand) {
        self.recorder().draw_indexed(draw);
    }

    pub fn draw_indirect(&mut self, records: Indirect, indexed: bool) {
        self.recorder().draw_indirect(records, indexed);
    }

    pub fn clear_attachment(
        &mut self,
        aspects: vk::ImageAspectFlags,
        location: u32,
        value: ClearValue,
        rect: &vk::ClearRect,
    ) {
        self.recorder().clear_attachment(aspects, location, value, rect);
    }

    pub fn dispatch(&mut self, base: [u32; 3], groups: [u32; 3]) {
        self.recorder().dispatch(base, groups);
    }

    pub fn dispatch_indirect(&mut self, buffer: &Buffer, offset: u64) {
        self.recorder().dispatch_indirect(buffer.slice(offset, vk::WHOLE_SIZE));
    }
}
