//! Transform feedback, and counting the primitives that front stages make.

use std::sync::Arc;

use embla_compiler::abi::MAX_STREAMS;
use embla_hw::GpuVa;

use super::front::{FrontDraw, Primitives};
use super::pass::PassPlanner;
use crate::error::Result;
use crate::list::{FeedbackCounters, Side, Source, Transfer};
use crate::resource::{Extent, GpuRange, PoolKind, Statistic};
use crate::shader::builtin::Kernel;
use crate::shader::builtin::feedback::{Arguments, Outcome, RUN};

impl PassPlanner<'_> {
    pub(super) fn begin_feedback(&mut self, counters: &FeedbackCounters) -> Result<()> {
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

    pub(super) fn end_feedback(&mut self, counters: &FeedbackCounters) -> Result<()> {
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
            batch.reads(range)
        });
        if is_read { self.end_batch(false).map(drop) } else { Ok(()) }
    }

    /// `rasterized` is the stream that goes on to be drawn, if any does.
    pub(super) fn capture_and_count(
        &mut self,
        draw: &FrontDraw,
        list: &Primitives,
        rasterized: Option<u8>,
    ) -> Result<()> {
        let capture = draw.front.capture.as_ref().zip(self.feedback_offsets.clone());
        if list.emitted.is_none() {
            self.queries.count(Statistic::Generated(0), list.count.into());
            self.queries.count(Statistic::Rasterized, rasterized.map_or(0, |_| list.count.into()));
        }
        let needs_counting = list.emitted.is_some() && self.queries.is_counting();
        if list.count == 0 || capture.is_none() && !needs_counting {
            return Ok(());
        }

        let emitters = list.emitted.map_or(0, |it| it.threads);
        let runs = emitters.div_ceil(RUN);
        let (sums_memory, [ranks, sums]) =
            self.schedule.front_memory(PoolKind::Scratch, [16 * emitters, 16 * runs])?;
        let (outcome, _) = self.schedule.front_memory(PoolKind::Data, [Outcome::BYTES])?;
        let low = |va: GpuVa| va.0 as u32;
        let mut arguments = Arguments {
            primitives: if emitters == 0 { list.count } else { 0 },
            emitters,
            counts: list.emitted.map_or(0, |it| low(it.counts)),
            ranks: low(ranks),
            sums: low(sums),
            // With nothing to capture, any vector will do.
            offsets: low(capture.as_ref().map_or(outcome.va(), |(_, offsets)| offsets.va())),
            outcome: low(outcome.va()),
            records: low(list.records),
            indices: list.indices.map_or(0, low),
            list_bytes: list.emitted.map_or(0, |it| it.list_bytes),
            corners: list.count * list.corners,
            ..Arguments::default()
        };
        let buffers =
            capture.as_ref().map_or(Vec::new(), |_| describe_buffers(draw, &mut arguments));
        buffers.iter().try_for_each(|&range| self.before_writing(range))?;

        let (schedule, words) =
            (&mut *self.schedule, bytemuck::cast_slice(bytemuck::bytes_of(&arguments)));
        for (kernel, threads) in
            [(Kernel::Rank, runs), (Kernel::Advance, 1)].into_iter().filter(|it| it.1 > 0)
        {
            let program = schedule.device.persist(|| schedule.library.kernel(kernel))?;
            schedule.run_kernel(&program, words, threads, &[])?;
        }
        if let Some((program, offsets)) = &capture {
            schedule.run_kernel(program, words, arguments.corners, &buffers)?;
            schedule.hold(offsets);
        }
        let [sums_memory, outcome] = [sums_memory, outcome].map(Arc::new);
        schedule.hold(&sums_memory);
        schedule.hold(&outcome);

        for stream in 0..MAX_STREAMS as u8 {
            let (captures, emits) = (capture.is_some(), list.emitted.is_some());
            let counted = [
                (captures, Statistic::Written(stream), Outcome::WRITTEN),
                (captures, Statistic::Needed(stream), Outcome::GENERATED),
                (emits, Statistic::Generated(stream), Outcome::GENERATED),
                (emits, Statistic::GeometryPrimitives, Outcome::GENERATED),
                (emits && rasterized == Some(stream), Statistic::Rasterized, Outcome::GENERATED),
            ];
            for (_, statistic, vector) in counted.into_iter().filter(|it| it.0) {
                self.queries.count_word(statistic, &outcome, vector + 4 * u32::from(stream));
            }
        }
        Ok(())
    }
}

/// Gives the ranges that are captured to.
fn describe_buffers(draw: &FrontDraw, arguments: &mut Arguments) -> Vec<GpuRange> {
    let (output, mut ranges) = (&draw.front.output, Vec::new());
    for (nth, (buffer, range)) in
        output.buffers.iter().zip(draw.bindings.feedback_buffers).enumerate()
    {
        let Some(buffer) = buffer.as_ref().filter(|_| !range.va.is_null()) else { continue };
        // The last vertex needs no room for the gap that it ends in.
        let end = buffer.copies.iter().map(|copy| copy.to + 4 * u32::from(copy.words)).max();
        arguments.buffers[nth] = range.va.0 as u32;
        arguments.sizes[nth] =
            (range.size as u32).saturating_add(buffer.stride - end.unwrap_or(buffer.stride));
        arguments.steps[nth] = buffer.stride.saturating_mul(output.corners);
        arguments.streams[nth] = buffer.stream.into();
        ranges.push(range);
    }
    ranges
}
