//! Building command lists. Passes and transfers are added by the layer above, `meta`.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use ash::vk;

use super::list::{Barrier, Bind, Clear, Command, Painter, Pass};
use super::{
    BindPoint, BufferSlice, ClearValue, CommandList, ComputeProgram, DescriptorSet, Device, Error,
    GpuRange, GraphicsProgram, HostTask, Indirect, Output, PassDesc, QueryPool, Result, State,
};

/// Builds a list. Commands return nothing: the first failure waits for [`Self::finish`].
pub struct Recorder {
    device: Arc<Device>,
    list: CommandList,
    /// The open pass. Until it closes, it holds the commands before it, and the list its own.
    pass: Option<Pass>,
    continues_pass: bool,
    failure: Option<Error>,
}

impl Recorder {
    pub fn new(device: &Arc<Device>) -> Self {
        Self {
            device: Arc::clone(device),
            list: CommandList::default(),
            pass: None,
            continues_pass: false,
            failure: None,
        }
    }

    /// For a list that runs wholly inside another's pass. It inherits the pass and any query.
    pub(crate) fn continuing_pass(device: &Arc<Device>) -> Self {
        Self { continues_pass: true, ..Self::new(device) }
    }

    pub fn finish(mut self) -> Result<Arc<CommandList>> {
        self.close_pass();
        self.failure.map_or(Ok(Arc::new(self.list)), Err)
    }

    pub(crate) fn bind_graphics(&mut self, program: &Arc<GraphicsProgram>) {
        self.bind(Bind::Graphics(Arc::clone(program)));
    }

    pub fn bind_compute(&mut self, program: &Arc<ComputeProgram>) {
        self.bind(Bind::Compute(Arc::clone(program)));
    }

    pub fn bind_set(
        &mut self,
        point: BindPoint,
        index: u32,
        set: &DescriptorSet,
        dynamic_offsets: &[u32],
    ) {
        let offsets = self.store(dynamic_offsets.iter().copied());
        let descriptors = Arc::clone(&set.descriptors);
        self.bind(Bind::Set { point, index: index as u8, descriptors, offsets });
    }

    /// Whole words, at a multiple of four.
    pub fn push_constants(&mut self, offset: u32, bytes: &[u8]) {
        let words = self.store(bytes.as_chunks().0.iter().map(|&word| u32::from_ne_bytes(word)));
        self.bind(Bind::PushConstants { first_word: offset / 4, words });
    }

    pub fn set_state(&mut self, state: State) {
        self.bind(Bind::State(state));
    }

    pub fn bind_vertex_buffer(&mut self, binding: u32, range: GpuRange) {
        self.bind(Bind::VertexBuffer { binding, range });
    }

    pub fn bind_index_buffer(&mut self, buffer: BufferSlice, ty: vk::IndexType) {
        let bytes = match ty {
            vk::IndexType::UINT16 => 2,
            vk::IndexType::UINT32 => 4,
            _ => 1,
        };
        self.bind(Bind::IndexBuffer { buffer, bytes });
    }

    /// Later commands are the pass's. No other may be open.
    pub(crate) fn open_pass(&mut self, desc: PassDesc, painter: Painter) {
        self.pass = Some(Pass { desc, painter, commands: std::mem::take(&mut self.list.commands) });
    }

    pub(crate) fn pass_mut(&mut self) -> Option<&mut PassDesc> {
        self.pass.as_mut().map(|pass| &mut pass.desc)
    }

    /// The tile buffer must be able to do every resolve that is still in the pass.
    pub(crate) fn close_pass(&mut self) {
        let Some(mut pass) = self.pass.take() else { return };
        std::mem::swap(&mut pass.commands, &mut self.list.commands);
        self.push(Command::Pass(Box::new(pass)));
    }

    pub fn draw(&mut self, draw: vk::DrawIndirectCommand) {
        self.push(Command::Draw([
            draw.vertex_count,
            draw.instance_count,
            draw.first_vertex,
            draw.first_instance,
        ]));
    }

    pub fn draw_indexed(&mut self, draw: vk::DrawIndexedIndirectCommand) {
        self.push(Command::DrawIndexed([
            draw.index_count,
            draw.instance_count,
            draw.first_index,
            draw.vertex_offset as u32,
            draw.first_instance,
        ]));
    }

    pub fn draw_indirect(&mut self, records: Indirect, indexed: bool) {
        self.push(Command::DrawIndirect { records: Box::new(records), indexed });
    }

    /// Inside a pass, the caller's too.
    pub fn clear_attachment(
        &mut self,
        aspects: vk::ImageAspectFlags,
        location: u32,
        value: ClearValue,
        rect: &vk::ClearRect,
    ) {
        let outputs = [Output::Color(location as usize), Output::Depth, Output::Stencil];
        for output in outputs.into_iter().filter(|output| aspects.contains(output.aspect())) {
            if location == vk::ATTACHMENT_UNUSED && matches!(output, Output::Color(_)) {
                continue;
            }
            self.push(Command::Clear(Box::new(Clear {
                output,
                value: value.words(output),
                rect: rect.rect.into(),
                layers: rect.base_array_layer..rect.base_array_layer + rect.layer_count,
            })));
        }
    }

    pub fn dispatch(&mut self, base: [u32; 3], groups: [u32; 3]) {
        self.push(Command::Dispatch { base, groups });
    }

    /// For a program whose workgroup size is given at dispatch.
    pub fn set_local_size(&mut self, size: [u32; 3]) {
        self.bind(Bind::LocalSize(size));
    }

    pub fn dispatch_indirect(&mut self, groups: BufferSlice) {
        self.push(Command::DispatchIndirect(groups));
    }

    /// Runs another list here. Neither sees what the other binds.
    pub fn call(&mut self, list: &Arc<CommandList>) {
        list.before_pass.iter().for_each(|task| self.host_task(Arc::clone(task)));
        self.push(Command::Call(Arc::clone(list)));
    }

    /// Earlier work in `src` ends, and its writes are visible, before later work in `dst`.
    ///
    /// Inside a pass it splits the pass, so that input attachments, which are ordinary textures,
    /// see what was drawn. Nothing else orders passes, copies and dispatches.
    pub fn barrier(&mut self, src: vk::PipelineStageFlags2, dst: vk::PipelineStageFlags2) {
        self.push(Command::Barrier(Barrier::between(src, dst)));
    }

    /// Runs `task` once all earlier work has ended, and before any later work starts. Inside a
    /// pass, it runs before the pass.
    pub(crate) fn host_task(&mut self, task: HostTask) {
        match &mut self.pass {
            Some(Pass { commands: before, .. }) => before.push(Command::Host(task)),
            None if self.continues_pass => self.list.before_pass.push(task),
            None => self.push(Command::Host(task)),
        }
    }

    pub fn reset_queries(&mut self, pool: &Arc<QueryPool>, queries: Range<u32>) {
        self.push(Command::ResetQueries(Arc::clone(pool), queries));
    }

    pub fn begin_query(&mut self, pool: &Arc<QueryPool>, query: u32) {
        self.push(Command::BeginQuery(Arc::clone(pool), query));
    }

    /// Ends the query that was begun last.
    pub fn end_query(&mut self) {
        self.push(Command::EndQuery);
    }

    /// Notes when all earlier work has ended, or inside a pass when that has.
    pub fn write_timestamp(&mut self, pool: &Arc<QueryPool>, query: u32) {
        self.push(Command::Timestamp(Arc::clone(pool), query));
    }

    /// The CPU sums the cores' counters, so it is also what stores the results.
    pub fn copy_query_results(
        &mut self,
        pool: &Arc<QueryPool>,
        queries: Range<u32>,
        dst: BufferSlice,
        stride: u64,
        flags: vk::QueryResultFlags,
    ) {
        let pool = Arc::clone(pool);
        // A host task follows all earlier work, so nothing is left to wait for.
        self.host_task(Arc::new(move || {
            let store = |offset, word: &[u8]| dst.memory.write(dst.offset + offset, word);
            pool.report(queries.clone(), stride, flags, store).map(drop)
        }));
    }

    pub(crate) fn device(&self) -> &Arc<Device> {
        &self.device
    }

    /// Records commands that leave bound state as it is, and that no query counts.
    pub(crate) fn aside(&mut self, record: impl FnOnce(&mut Self) -> Result<()>) {
        let mut inner = Self::new(&self.device);
        match record(&mut inner).and_then(|()| inner.finish()) {
            Ok(list) => self.push(Command::Aside(list)),
            Err(error) => self.fail(error),
        }
    }

    /// Announces that the last command writes `buffer`, which may hold indices or arguments.
    pub(crate) fn wrote(&mut self, buffer: &BufferSlice) {
        self.push(Command::Wrote(Arc::clone(&buffer.memory)));
    }

    /// Keeps `object` alive for as long as the list.
    pub(crate) fn keep(&mut self, object: impl Any + Send + Sync) {
        self.list.kept.push(Box::new(object));
    }

    #[inline]
    fn push(&mut self, command: Command) {
        match self.list.commands.try_reserve(1) {
            Ok(()) => self.list.commands.push(command),
            Err(error) => self.fail(error.into()),
        }
    }

    #[inline]
    fn bind(&mut self, bind: Bind) {
        self.push(Command::Bind(bind));
    }

    fn store(&mut self, words: impl ExactSizeIterator<Item = u32>) -> Range<u32> {
        let start = self.list.words.len() as u32;
        match self.list.words.try_reserve(words.len()) {
            Ok(()) => self.list.words.extend(words),
            Err(error) => self.fail(error.into()),
        }
        start..self.list.words.len() as u32
    }

    #[cold]
    fn fail(&mut self, error: Error) {
        self.failure.get_or_insert(error);
    }
}
