//! Recording and submitting command buffers.

use ash::vk;
use bytemuck::Pod;

use crate::{Access, Buffer, Gpu, Pass, Pipeline};

/// A command buffer that is being recorded.
pub struct Commands<'gpu> {
    pub device: &'gpu ash::Device,
    pub raw: vk::CommandBuffer,
}

impl Gpu {
    /// Records, submits and waits.
    pub fn run(&self, body: impl FnOnce(&Commands<'_>)) {
        let commands = [self.record(body)];
        self.wait(self.submit(vk::SubmitInfo::default().command_buffers(&commands)));
    }

    /// Records a command buffer that may be pending many times. It ends by making its writes
    /// visible to the host, which orders nothing on the device.
    pub fn record(&self, body: impl FnOnce(&Commands<'_>)) -> vk::CommandBuffer {
        let device = &self.device;
        let created = unsafe { device.create_command_pool(&Default::default(), None) };
        let pool = self.own(created, ash::Device::destroy_command_pool);
        let info =
            vk::CommandBufferAllocateInfo::default().command_pool(pool).command_buffer_count(1);
        let raw = unsafe { device.allocate_command_buffers(&info) }.unwrap()[0];
        let flags = vk::CommandBufferUsageFlags::SIMULTANEOUS_USE;
        let begin = vk::CommandBufferBeginInfo::default().flags(flags);
        unsafe { device.begin_command_buffer(raw, &begin) }.unwrap();
        let commands = Commands { device, raw };
        body(&commands);
        commands.barrier(Access::ANY_WRITE, Access::HOST_READ);
        unsafe { device.end_command_buffer(raw) }.unwrap();
        raw
    }

    pub fn submit(&self, info: vk::SubmitInfo<'_>) -> vk::Fence {
        let fence = self.fence();
        unsafe { self.device.queue_submit(self.queue, &[info], fence) }.unwrap();
        fence
    }

    pub fn wait(&self, fence: vk::Fence) {
        unsafe { self.device.wait_for_fences(&[fence], true, u64::MAX) }.unwrap();
    }

    pub fn fence(&self) -> vk::Fence {
        let created = unsafe { self.device.create_fence(&Default::default(), None) };
        self.own(created, ash::Device::destroy_fence)
    }

    pub fn semaphore(&self) -> vk::Semaphore {
        let created = unsafe { self.device.create_semaphore(&Default::default(), None) };
        self.own(created, ash::Device::destroy_semaphore)
    }

    /// Needs the feature `timelineSemaphore`.
    pub fn timeline(&self) -> vk::Semaphore {
        let mut ty =
            vk::SemaphoreTypeCreateInfo::default().semaphore_type(vk::SemaphoreType::TIMELINE);
        let info = vk::SemaphoreCreateInfo::default().push_next(&mut ty);
        self.own(
            unsafe { self.device.create_semaphore(&info, None) },
            ash::Device::destroy_semaphore,
        )
    }

    pub fn event(&self) -> vk::Event {
        let created = unsafe { self.device.create_event(&Default::default(), None) };
        self.own(created, ash::Device::destroy_event)
    }
}

impl Commands<'_> {
    /// Orders `after` behind `before`, and nothing else.
    pub fn barrier(&self, before: Access, after: Access) {
        let memory =
            [vk::MemoryBarrier::default().src_access_mask(before.mask).dst_access_mask(after.mask)];
        let (src, dst, flags) = (before.stages, after.stages, vk::DependencyFlags::empty());
        unsafe { self.device.cmd_pipeline_barrier(self.raw, src, dst, flags, &memory, &[], &[]) };
    }

    /// Gives an image the `GENERAL` layout and undefined contents, for its `first` access.
    pub fn discard_to_general(
        &self,
        image: vk::Image,
        range: vk::ImageSubresourceRange,
        first: Access,
    ) {
        let old = (vk::ImageLayout::UNDEFINED, first.execution());
        self.change_layout(image, range, old, (vk::ImageLayout::GENERAL, first));
    }

    pub fn change_layout(
        &self,
        image: vk::Image,
        range: vk::ImageSubresourceRange,
        (old, before): (vk::ImageLayout, Access),
        (new, after): (vk::ImageLayout, Access),
    ) {
        let barrier = [vk::ImageMemoryBarrier::default()
            .src_access_mask(before.mask)
            .dst_access_mask(after.mask)
            .old_layout(old)
            .new_layout(new)
            .src_queue_family_index(vk::QUEUE_FAMILY_IGNORED)
            .dst_queue_family_index(vk::QUEUE_FAMILY_IGNORED)
            .image(image)
            .subresource_range(range)];
        let (src, dst, flags) = (before.stages, after.stages, vk::DependencyFlags::empty());
        unsafe { self.device.cmd_pipeline_barrier(self.raw, src, dst, flags, &[], &[], &barrier) };
    }

    /// Binds a pipeline and its descriptor set.
    pub fn bind(&self, pipeline: &Pipeline) {
        let Pipeline { raw, bind_point, bindings } = *pipeline;
        unsafe {
            self.device.cmd_bind_pipeline(self.raw, bind_point, raw);
            let sets = [bindings.set];
            self.device.cmd_bind_descriptor_sets(
                self.raw,
                bind_point,
                bindings.layout,
                0,
                &sets,
                &[],
            );
        }
    }

    pub fn push<T: Pod>(&self, pipeline: &Pipeline, constants: &[T]) {
        let (layout, bytes) = (pipeline.bindings.layout, bytemuck::cast_slice(constants));
        unsafe {
            self.device.cmd_push_constants(self.raw, layout, vk::ShaderStageFlags::ALL, 0, bytes)
        };
    }

    pub fn dispatch(&self, [x, y, z]: [u32; 3]) {
        unsafe { self.device.cmd_dispatch(self.raw, x, y, z) };
    }

    /// Runs `body` inside a pass.
    pub fn render(&self, pass: &Pass, body: impl FnOnce()) {
        let info = vk::RenderPassBeginInfo::default()
            .render_pass(pass.raw)
            .framebuffer(pass.framebuffer)
            .render_area(pass.area)
            .clear_values(&pass.clear_values);
        let vk::Rect2D { offset, extent } = pass.area;
        let viewport = vk::Viewport::default().x(offset.x as f32).y(offset.y as f32).max_depth(1.0);
        let viewport = viewport.width(extent.width as f32).height(extent.height as f32);
        unsafe {
            self.device.cmd_begin_render_pass(self.raw, &info, vk::SubpassContents::INLINE);
            self.device.cmd_set_viewport(self.raw, 0, &[viewport]);
            self.device.cmd_set_scissor(self.raw, 0, &[pass.area]);
        }
        body();
        unsafe { self.device.cmd_end_render_pass(self.raw) };
    }

    pub fn bind_vertices(&self, binding: u32, buffer: Buffer<'_>) {
        unsafe { self.device.cmd_bind_vertex_buffers(self.raw, binding, &[buffer.raw], &[0]) };
    }

    /// Draws one instance.
    pub fn draw(&self, vertices: u32) {
        unsafe { self.device.cmd_draw(self.raw, vertices, 1, 0, 0) };
    }

    /// Draws one instance from a whole buffer of 32-bit indices.
    pub fn draw_indexed(&self, indices: Buffer<'_>) {
        unsafe {
            self.device.cmd_bind_index_buffer(self.raw, indices.raw, 0, vk::IndexType::UINT32);
            self.device.cmd_draw_indexed(self.raw, indices.size as u32 / 4, 1, 0, 0, 0);
        }
    }
}
