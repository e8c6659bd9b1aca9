//! Transform feedback around draws, each with a buffer, a counter and a query of its own.

use ash::{ext, vk};
use embla_tests::{Buffer, BufferUsage, Commands, Gpu};

use crate::draws::case::{Call, Case};
use crate::draws::front::{CAPTURED_WORDS, UNTOUCHED};
use crate::draws::outcome::Capture;

pub(super) struct Captures<'a> {
    gpu: &'a Gpu,
    feedback: ext::transform_feedback::Device,
    pool: vk::QueryPool,
    queries: u32,
    buffers: Vec<[Buffer<'a>; 2]>,
}

impl<'a> Captures<'a> {
    pub(super) fn new(gpu: &'a Gpu, case: &Case) -> Self {
        let queries = case.draws().filter(|draw| draw.front.captures).count().max(1) as u32;
        let kind = vk::QueryType::TRANSFORM_FEEDBACK_STREAM_EXT;
        let info = vk::QueryPoolCreateInfo::default().query_type(kind).query_count(queries);
        let created = unsafe { gpu.device.create_query_pool(&info, None) };
        let pool = gpu.own(created, ash::Device::destroy_query_pool);
        let feedback = ext::transform_feedback::Device::new(&gpu.instance, &gpu.device);
        Self { gpu, feedback, pool, queries, buffers: Vec::new() }
    }

    pub(super) fn prepare(&self, commands: &Commands<'_>) {
        unsafe { commands.device.cmd_reset_query_pool(commands.raw, self.pool, 0, self.queries) };
    }

    /// The buffer has a vertex more than is bound, which must stay as it is.
    pub(super) fn around(&mut self, commands: &Commands<'_>, call: &Call, draw: impl FnOnce()) {
        let (gpu, raw, fp) = (self.gpu, commands.raw, self.feedback.fp());
        let (vertices, query) = (call.captured + call.room, self.buffers.len() as u32);
        let words = vec![[UNTOUCHED; CAPTURED_WORDS as usize]; vertices as usize + 1];
        let buffer = gpu.buffer(BufferUsage::TRANSFORM_FEEDBACK_BUFFER_EXT, &words);
        let [filled, size] = [call.captured, vertices].map(|it| 4 * CAPTURED_WORDS * it);
        let counter = gpu.buffer(BufferUsage::TRANSFORM_FEEDBACK_COUNTER_BUFFER_EXT, &[filled]);
        let resumed = u32::from(filled != 0);
        let resumed_from = if filled != 0 { &raw const counter.raw } else { std::ptr::null() };
        unsafe {
            (fp.cmd_bind_transform_feedback_buffers_ext)(raw, 0, 1, &buffer.raw, &0, &size.into());
            gpu.device.cmd_begin_query(raw, self.pool, query, vk::QueryControlFlags::empty());
            (fp.cmd_begin_transform_feedback_ext)(raw, 0, resumed, resumed_from, std::ptr::null());
            draw();
            (fp.cmd_end_transform_feedback_ext)(raw, 0, 1, &counter.raw, &0);
            gpu.device.cmd_end_query(raw, self.pool, query);
        }
        self.buffers.push([buffer, counter]);
    }

    /// Once the commands have run.
    pub(super) fn found(&self) -> Vec<Capture> {
        let capture = |(query, [buffer, counter]): (u32, &[Buffer<'_>; 2])| {
            let (mut result, wait) = ([[0_u32; 2]], vk::QueryResultFlags::WAIT);
            unsafe { self.gpu.device.get_query_pool_results(self.pool, query, &mut result, wait) }
                .unwrap();
            let [[written, needed]] = result;
            Capture { counts: [written, needed, counter.read()[0]], words: buffer.read() }
        };
        (0..).zip(&self.buffers).map(capture).collect()
    }
}
