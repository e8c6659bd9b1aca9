//! Transform feedback, and counting the primitives that front stages make.

use std::sync::Arc;

use embla_compiler::abi::{FrontValue, MAX_STREAMS};
use embla_hw::GpuVa;

use super::bound::Bound;
use super::front::{FrontDraw, Primitives};
use super::front_job::address_and;
use super::pass::PassPlanner;
use crate::encode::DrawPart;
use crate::error::Result;
use crate::list::{Bindings, FeedbackCounters, Side, Source, Transfer};
use crate::resource::{Block, Extent, GpuRange, PoolKind, Statistic};
use crate::shader::builtin::Kernel;
use crate::shader::builtin::feedback::{Arguments, Outcome, RUN};
use crate::shader::{Dirty, GraphicsProgram, corners};

impl<'a> PassPlanner<'a> {
    pub(super) fn begin_feedback(
        &mut self,
        bound: &mut Bound,
        counters: &FeedbackCounters,
    ) -> Result<()> {
        bound.dirty |= Dirty::PROGRAM;
        let (mut offsets, [first]) =
            self.schedule.front_memory(PoolKind::Data, [4 * MAX_STREAMS as u32])?;
        offsets.write(0, &[0; 4 * MAX_STREAMS]);
        let offsets = Arc::new(offsets);
        for (nth, counter) in (0..).zip(counters).filter_map(|(nth, it)| Some((nth, it.as_ref()?)))
        {
            self.copy_word(counter.gpu_range().va, first + 4 * nth)?;
        }
        self.schedule.hold(&offsets);
        self.feedback_offsets = Some(offsets);
        Ok(())
    }

    pub(super) fn end_feedback(
        &mut self,
        bound: &mut Bound,
        counters: &FeedbackCounters,
    ) -> Result<()> {
        bound.dirty |= Dirty::PROGRAM;
        let Some(offsets) = self.feedback_offsets.take() else { return Ok(()) };
        for (nth, counter) in (0..).zip(counters).filter_map(|(nth, it)| Some((nth, it.as_ref()?)))
        {
            self.before_writing(counter.gpu_range())?;
            self.copy_word(offsets.va() + 4 * nth, counter.gpu_range().va)?;
        }
        self.schedule.hold(&offsets);
        Ok(())
    }

    fn copy_word(&mut self, from: GpuVa, to: GpuVa) -> Result<()> {
        let (schedule, [from, to]) =
            (&mut *self.schedule, [from, to].map(|va| Side::linear(va, 4)));
        let copy =
            || Transfer::new(&schedule.library, Source::Memory(from), to, 4, Extent::new(1, 1, 1));
        let copy = schedule.device.persist(copy)?;
        schedule.end_turn()?;
        schedule.transfer(&copy)
    }

    /// A compute job overtakes the draws of the open batch, so those must not be reading `range`.
    fn before_writing(&mut self, range: GpuRange) -> Result<()> {
        self.finish_deferred_reads(range)?;
        let is_read = self.batch.as_mut().is_some_and(|batch| {
            batch.geometry.reads.tidy();
            batch.fragments.reads.tidy();
            let has_pointers = batch.geometry.reads_pointers || batch.fragments.reads_pointers;
            batch.reads(range) || has_pointers && self.layer.is_fenced
        });
        if is_read { self.end_batch(false).map(drop) } else { Ok(()) }
    }

    /// Adds a draw of a list whose vertex shader captures by itself.
    pub(super) fn draw_capturing(
        &mut self,
        bound: &mut Bound<'_, 'a>,
        program: &'a GraphicsProgram,
        part: &DrawPart,
    ) -> Result<()> {
        let corners = corners(bound.bindings.state.topology);
        let primitives = part.count / corners * part.instances;
        let mut arguments = Arguments { corners, primitives, ..Arguments::default() };
        let buffers = describe_buffers(bound.bindings, &mut arguments);
        let outcome = self.advance(&mut arguments, true)?;
        bound.bindings.set_front(FrontValue::Capture, address_and(outcome.va(), [part.count, 0]));
        self.draw_part(bound, program, part)?;
        if let Some(batch) = &mut self.batch {
            buffers.into_iter().for_each(|range| batch.geometry.writes.insert(range));
            batch.hold(&outcome);
        }
        Ok(())
    }

    /// `rasterized` is the stream that goes on to be drawn, if any does.
    pub(super) fn capture_and_count(
        &mut self,
        draw: &FrontDraw,
        list: &Primitives,
        rasterized: Option<u8>,
    ) -> Result<()> {
        let capture = draw.front.capture.as_ref().filter(|_| self.feedback_offsets.is_some());
        if list.emitted.is_none() {
            self.queries.count(Statistic::Generated(0), list.count.into());
            self.queries.count(Statistic::Rasterized, rasterized.map_or(0, |_| list.count.into()));
        }
        let needs_counting = list.emitted.is_some() && self.queries.is_counting();
        if list.count == 0 || capture.is_none() && !needs_counting {
            return Ok(());
        }

        let emitters = list.emitted.map_or(0, |it| it.threads);
        let sizes = [emitters, emitters.div_ceil(RUN)].map(|vectors| 16 * vectors);
        let (memory, [ranks, sums]) = self.schedule.front_memory(PoolKind::Scratch, sizes)?;
        let mut arguments = Arguments {
            corners: list.corners,
            primitives: if emitters == 0 { list.count } else { 0 },
            emitters,
            counts: list.emitted.map_or(0, |it| low(it.counts)),
            ranks: low(ranks),
            sums: low(sums),
            records: low(list.records),
            indices: list.indices.map_or(0, low),
            list_bytes: list.emitted.map_or(0, |it| it.list_bytes),
            room: list.count * list.corners,
            ..Arguments::default()
        };
        let buffers =
            capture.map_or(Vec::new(), |_| describe_buffers(&draw.bindings, &mut arguments));
        buffers.iter().try_for_each(|&range| self.before_writing(range))?;
        let outcome = self.advance(&mut arguments, capture.is_some())?;
        if let Some(program) = capture {
            self.schedule.run_kernel(program, arguments.words(), arguments.room, &buffers)?;
        }
        self.schedule.hold(&Arc::new(memory));
        self.schedule.hold(&outcome);

        for stream in (0..MAX_STREAMS as u8).filter(|_| list.emitted.is_some()) {
            let drawn = (rasterized == Some(stream)).then_some(Statistic::Rasterized);
            for statistic in [Statistic::Generated(stream), Statistic::GeometryPrimitives]
                .into_iter()
                .chain(drawn)
            {
                self.queries.count_word(
                    statistic,
                    &outcome,
                    Outcome::GENERATED + 4 * u32::from(stream),
                );
            }
        }
        Ok(())
    }

    /// Counts a list's primitives, and if it `captures` finds room for them. Gives the [`Outcome`].
    fn advance(&mut self, arguments: &mut Arguments, captures: bool) -> Result<Arc<Block>> {
        let schedule = &mut *self.schedule;
        let outcome = Arc::new(schedule.front_memory(PoolKind::Data, [Outcome::BYTES])?.0);
        // With nothing to capture, any vector will do for the offsets.
        let offsets = self.feedback_offsets.as_ref().filter(|_| captures).unwrap_or(&outcome);
        (arguments.offsets, arguments.outcome) = (low(offsets.va()), low(outcome.va()));
        let jobs = [(Kernel::Rank, arguments.emitters.div_ceil(RUN)), (Kernel::Advance, 1)];
        for (kernel, threads) in jobs.into_iter().filter(|it| it.1 > 0) {
            let program = schedule.device.persist(|| schedule.library.kernel(kernel))?;
            schedule.run_kernel(&program, arguments.words(), threads, &[])?;
        }
        schedule.hold(offsets);
        schedule.hold(&outcome);
        for stream in (0..MAX_STREAMS as u8).filter(|_| captures) {
            let lane = 4 * u32::from(stream);
            self.queries.count_word(Statistic::Written(stream), &outcome, Outcome::WRITTEN + lane);
            self.queries.count_word(Statistic::Needed(stream), &outcome, Outcome::GENERATED + lane);
        }
        Ok(outcome)
    }
}

/// The kernel keeps every address below 4 GiB.
fn low(va: GpuVa) -> u32 {
    va.0 as u32
}

/// Gives the ranges that are captured to.
fn describe_buffers(bindings: &Bindings, arguments: &mut Arguments) -> Vec<GpuRange> {
    let declared = bindings.graphics.map(|it| it.usual().feedback).unwrap_or_default();
    let mut ranges = Vec::new();
    for (nth, (buffer, range)) in declared.into_iter().zip(bindings.feedback_buffers).enumerate() {
        let Some(buffer) = buffer.filter(|_| !range.va.is_null()) else { continue };
        arguments.buffers[nth] = low(range.va);
        // The last vertex needs no room for the gap that it ends in.
        arguments.sizes[nth] =
            (range.size as u32).saturating_add(buffer.stride.saturating_sub(buffer.end));
        arguments.steps[nth] = buffer.stride.saturating_mul(arguments.corners);
        arguments.streams[nth] = buffer.stream.into();
        ranges.push(range);
    }
    ranges
}
