//! Command buffers: their life cycle, and the commands that need more than a [`Recorder`] knows.

use std::ops::Range;
use std::sync::Arc;

use ash::{prelude::VkResult, vk};

use super::sync::Monitor;
use super::{
    Buffer, DescriptorSet, Device, Event, Image, PassInstance, Pipeline, PipelineLayout, QueryPool,
    Rendering,
};
use crate::pipe::{self, BindPoint, CommandList, Recorder};

/// What a command buffer holds once it has ended.
#[derive(Clone)]
pub(super) struct Commands {
    pub(super) list: Arc<CommandList>,
    /// Executing the list may block until the host sets an event.
    pub(super) waits_for_host: bool,
}

struct Recording {
    recorder: Recorder,
    pass: Option<PassInstance>,

    /// The set that was last pushed, at each bind point.
    pushed: [Option<DescriptorSet>; 2],
    waits_for_host: bool,
    /// The first failure, which waits for the end.
    outcome: VkResult<()>,
}

#[derive(Default)]
enum Stage {
    #[default]
    Initial,
    Recording(Box<Recording>),
    Executable(Commands),
}

pub struct CommandBuffer {
    device: Arc<pipe::Device>,
    monitor: Arc<Monitor>,
    is_secondary: bool,
    stage: Stage,
}

impl CommandBuffer {
    pub fn new(device: &Device, level: vk::CommandBufferLevel) -> Self {
        let is_secondary = level == vk::CommandBufferLevel::SECONDARY;
        let (device, monitor) = (device.pipe.clone(), device.monitor.clone());
        Self { device, monitor, is_secondary, stage: Stage::Initial }
    }

    pub fn reset(&mut self) {
        self.stage = Stage::Initial;
    }

    /// Every list may be submitted again and be pending many times, so most flags mean nothing.
    pub fn begin(&mut self, flags: vk::CommandBufferUsageFlags) {
        let continues = flags.contains(vk::CommandBufferUsageFlags::RENDER_PASS_CONTINUE);
        let recorder = match self.is_secondary && continues {
            true => Recorder::continuing_pass(&self.device),
            false => Recorder::new(&self.device),
        };
        let recording = Recording {
            recorder,
            pass: None,
            pushed: [None, None],
            waits_for_host: false,
            outcome: Ok(()),
        };
        self.stage = Stage::Recording(Box::new(recording));
    }

    pub fn end(&mut self) -> VkResult<()> {
        let Stage::Recording(recording) = std::mem::take(&mut self.stage) else {
            return Err(self.misuse("vkEndCommandBuffer on a command buffer that is not recording"));
        };
        let Recording { recorder, waits_for_host, outcome, .. } = *recording;
        outcome?;
        self.stage = Stage::Executable(Commands { list: recorder.finish()?, waits_for_host });
        Ok(())
    }

    /// Makes the recording end with `error`, unless something failed earlier.
    pub fn fail(&mut self, error: vk::Result) {
        if let Stage::Recording(recording) = &mut self.stage {
            recording.outcome = recording.outcome.and(Err(error));
        }
    }

    pub(super) fn commands(&self) -> VkResult<&Commands> {
        match &self.stage {
            Stage::Executable(commands) => Ok(commands),
            _ => Err(self.misuse("a command buffer was used before it ended without error")),
        }
    }

    fn recording(&mut self) -> &mut Recording {
        if !matches!(self.stage, Stage::Recording(_)) {
            self.begin_by_mistake();
        }
        let Stage::Recording(recording) = &mut self.stage else { unreachable!("it has begun") };
        recording
    }

    /// Starts a recording that will fail, to take this command and those after it.
    #[cold]
    fn begin_by_mistake(&mut self) {
        let error = self.misuse("a command was recorded outside vkBeginCommandBuffer and its end");
        self.begin(vk::CommandBufferUsageFlags::empty());
        self.fail(error);
    }

    /// Programs lose track of their command buffers after a loss, which has been logged already.
    fn misuse(&self, what: &str) -> vk::Result {
        self.monitor.check().err().unwrap_or_else(|| {
            log::error!("{what}");
            vk::Result::ERROR_UNKNOWN
        })
    }

    /// For commands that mean the same to Vulkan and to `pipe`.
    pub fn recorder(&mut self) -> &mut Recorder {
        &mut self.recording().recorder
    }

    pub fn execute(&mut self, secondary: &Self) {
        match secondary.commands() {
            Ok(commands) => {
                self.recording().waits_for_host |= commands.waits_for_host;
                self.recorder().call(&commands.list);
            }
            Err(error) => self.fail(error),
        }
    }

    pub fn bind_pipeline(&mut self, pipeline: &Pipeline) {
        match pipeline {
            Pipeline::Graphics(program) => self.recorder().bind_graphics(program),
            Pipeline::Compute(program) => self.recorder().bind_compute(program),
        }
    }

    pub fn bind_descriptor_sets<'a>(
        &mut self,
        point: vk::PipelineBindPoint,
        first: u32,
        sets: impl IntoIterator<Item = &'a DescriptorSet>,
        mut dynamic_offsets: &[u32],
    ) {
        for (index, set) in (first..).zip(sets) {
            let set = set.lock();
            let (offsets, rest) = dynamic_offsets.split_at(set.layout().dynamic_count());
            self.recorder().bind_set(bind_point(point), index, &set, offsets);
            dynamic_offsets = rest;
        }
    }

    /// Lets `update` write to a set of the command buffer's own, which keeps what earlier pushes
    /// to the same bindings wrote, and binds it.
    pub fn push_descriptors(
        &mut self,
        point: vk::PipelineBindPoint,
        layout: &PipelineLayout,
        index: u32,
        update: impl FnOnce(&DescriptorSet),
    ) {
        let (point, layout) = (bind_point(point), &layout.sets[index as usize]);
        let Recording { recorder, pushed, .. } = self.recording();
        let pushed = &mut pushed[point as usize];
        pushed.take_if(|set| !set.is_compatible_with(layout));
        let set = pushed.get_or_insert_with(|| DescriptorSet::for_pushes(layout));
        update(set);
        recorder.bind_set(point, index, &set.lock(), &[]);
    }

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
        let recorder = self.recorder();
        if rendering.flags.contains(vk::RenderingFlags::RESUMING) {
            let graphics = vk::PipelineStageFlags2::ALL_GRAPHICS;
            recorder.barrier(graphics, graphics);
        }

        recorder.begin_pass(rendering.desc());
    }

    /// Ends a render pass or dynamic rendering.
    pub fn end_pass(&mut self) {
        let Recording { recorder, pass, .. } = self.recording();

        match pass.take() {
            Some(instance) => instance.end(recorder),
            None => recorder.end_pass(),
        }
    }

    /// The GPU can neither store an arbitrary value nor wait, so the queue's thread does both.
    pub fn set_event(&mut self, event: &Event, is_set: bool) {
        let event = event.clone();
        self.recorder().host_task(Arc::new(move || {
            event.set(is_set);
            Ok(())
        }));
    }

    /// A host task orders everything before it against everything after, so no barrier follows.
    pub fn wait_events(&mut self, events: &[&Event]) {
        let events: Vec<Event> = events.iter().map(|&event| event.clone()).collect();
        self.recording().waits_for_host = true;
        self.recorder().host_task(Arc::new(move || {
            let abandoned = |_| pipe::Error::DeviceLost("an event was never set".into());
            events.iter().try_for_each(Event::wait).map_err(abandoned)
        }));
    }

    pub fn reset_queries(&mut self, pool: &QueryPool, queries: Range<u32>) {
        self.recorder().reset_queries(&pool.0, queries);
    }

    pub fn begin_query(&mut self, pool: &QueryPool, query: u32) {
        self.recorder().begin_query(&pool.0, query);
    }

    pub fn write_timestamp(&mut self, pool: &QueryPool, query: u32) {
        self.recorder().write_timestamp(&pool.0, query);
    }

    pub fn copy_query_results(
        &mut self,
        pool: &QueryPool,
        queries: Range<u32>,
        dst: pipe::BufferSlice,
        stride: u64,
        flags: vk::QueryResultFlags,
    ) {
        self.recorder().copy_query_results(&pool.0, queries, dst, stride, flags);
    }

    pub fn copy_buffer(&mut self, src: &Buffer, dst: &Buffer, regions: &[vk::BufferCopy]) {
        for &vk::BufferCopy { src_offset, dst_offset, size } in regions {
            self.recorder().copy_buffer(src.range(src_offset, size), &dst.slice(dst_offset, size));
        }
    }

    pub fn copy_buffer_to_image(
        &mut self,
        src: &Buffer,
        dst: &Image,
        regions: &[vk::BufferImageCopy],
    ) {
        for region in regions {
            self.recorder().copy_buffer_to_image(src.whole(), dst.pipe(), region);
        }
    }

    pub fn copy_image_to_buffer(
        &mut self,
        src: &Image,
        dst: &Buffer,
        regions: &[vk::BufferImageCopy],
    ) {
        for region in regions {
            self.recorder().copy_image_to_buffer(src.pipe(), dst.whole(), region);
        }
    }

    pub fn copy_image(&mut self, src: &Image, dst: &Image, regions: &[vk::ImageCopy]) {
        for region in regions {
            self.recorder().copy_image(src.pipe(), dst.pipe(), region);
        }
    }

    pub fn blit_image(
        &mut self,
        src: &Image,
        dst: &Image,
        regions: &[vk::ImageBlit],
        filter: vk::Filter,
    ) {
        for region in regions {
            self.recorder().blit_image(src.pipe(), dst.pipe(), region, filter);
        }
    }

    pub fn resolve_image(&mut self, src: &Image, dst: &Image, regions: &[vk::ImageResolve]) {
        for region in regions {
            self.recorder().resolve_image(src.pipe(), dst.pipe(), region);
        }
    }

    pub fn clear_image(
        &mut self,
        image: &Image,
        ranges: &[vk::ImageSubresourceRange],
        value: pipe::ClearValue,
    ) {
        for range in ranges {
            self.recorder().clear_image(image.pipe(), range, value);
        }
    }
}

fn bind_point(point: vk::PipelineBindPoint) -> BindPoint {
    if point == vk::PipelineBindPoint::COMPUTE { BindPoint::Compute } else { BindPoint::Graphics }
}
