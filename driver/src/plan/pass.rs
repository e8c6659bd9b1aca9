//! The walk over a pass's commands, once for each layer.

use super::draw::Bound;
use super::layer::{Layer, Target};
use super::pace::Estimate;
use super::query::Queries;
use super::render_batch::RenderBatch;
use super::request::Request;
use super::schedule::{BATCH_BYTES, BATCH_LAUNCHES, Schedule};
use crate::error::Result;
use crate::list::{Bindings, Clear, CommandList, Indirect, Load, Pass, PassCommand, Rectangle};
use crate::resource::Ticket;
use crate::shader::Dirty;

pub(super) fn plan_pass<'a>(
    schedule: &mut Schedule,
    queries: &mut Queries,
    list: &'a CommandList,
    Pass { desc, commands }: &'a Pass,
    bindings: &mut Bindings<'a>,
) -> Result<()> {
    let is_multiview = desc.view_mask != 0;
    let start = is_multiview.then(|| (bindings.clone(), queries.position));
    for number in desc.layer_numbers() {
        if let Some(start) = &start {
            (*bindings, queries.position) = start.clone();
        }
        let (layer, views) = (Layer::new(desc, number), desc.view_mask.count_ones().max(1));
        let mut planner = PassPlanner { schedule, queries, layer, views, batch: None };
        // No shader chooses a layer, so draws reach only the first.
        if is_multiview || number == 0 {
            planner.walk(list, commands, &mut Bound::new(bindings))?;
        } else {
            planner.walk_clears(commands)?;
        }
        planner.end_batch(true)?;
    }
    Ok(())
}

/// Exists only inside a layer of a pass.
pub(super) struct PassPlanner<'a> {
    pub(super) schedule: &'a mut Schedule,
    pub(super) queries: &'a mut Queries,
    pub(super) layer: Layer<'a>,
    views: u32,
    /// Opened by the first draw, so that the clears before it can be the tile buffer's own.
    pub(super) batch: Option<RenderBatch>,
}

impl PassPlanner<'_> {
    fn walk<'a>(
        &mut self,
        list: &'a CommandList,
        commands: &'a [PassCommand],
        bound: &mut Bound<'_, 'a>,
    ) -> Result<()> {
        for command in commands {
            match command {
                PassCommand::Bind(bind) => bound.dirty |= bound.bindings.apply(list, bind),
                PassCommand::Draw(words) => self.draw(bound, Request::direct(*words))?,
                PassCommand::DrawIndexed(words) => self.draw(bound, Request::indexed(*words))?,
                PassCommand::DrawIndirect { records, indexed } => {
                    self.draw_indirect(bound, records, *indexed)?
                }
                // In a multiview pass, layer zero stands for every view.
                PassCommand::Clear(clear) => self.clear(clear, 0)?,
                PassCommand::Rectangle(rectangle) => self.draw_rectangle(rectangle)?,
                PassCommand::Call(list) => {
                    self.walk(list, &list.continuation, &mut Bound::new(&mut Bindings::new()))?;
                    bound.dirty = Dirty::all();
                }
                PassCommand::Barrier(dependency) => {
                    self.end_batch(false)?;
                    self.schedule.order(dependency);
                }
                PassCommand::Query(command) => {
                    self.queries.apply(&self.schedule.device, command, self.views)?;
                    bound.dirty |= Dirty::PRIMITIVE | Dirty::TESTS;
                }
            }
        }
        Ok(())
    }

    fn walk_clears(&mut self, commands: &[PassCommand]) -> Result<()> {
        commands.iter().try_for_each(|command| match command {
            PassCommand::Clear(clear) => self.clear(clear, self.layer.number),
            PassCommand::Call(list) => self.walk_clears(&list.continuation),
            _ => Ok(()),
        })
    }

    fn draw_indirect(
        &mut self,
        bound: &mut Bound,
        records: &Indirect,
        indexed: bool,
    ) -> Result<()> {
        let [limit] = match &records.count_buffer {
            Some(buffer) => self.schedule.read_words(buffer, 0)?,
            None => [records.count],
        };
        for draw_index in 0..records.count.min(limit) {
            let offset = u64::from(draw_index) * u64::from(records.stride);
            let request = match indexed {
                true => Request::indexed(self.schedule.read_words(&records.buffer, offset)?),
                false => Request::direct(self.schedule.read_words(&records.buffer, offset)?),
            };
            self.draw(bound, Request { draw_index, ..request })?;
        }
        Ok(())
    }

    /// Vulkan lets a clear miss the layer, and name an attachment that is unused.
    fn clear(&mut self, clear: &Clear, layer_number: u32) -> Result<()> {
        let &Clear { output, value, rect, ref layers } = clear;
        let (area, rect) = (self.layer.area, rect.intersection(self.layer.area));
        let reaches = layers.contains(&layer_number) && !rect.is_empty();
        match self.layer.attached(output).filter(|_| reaches) {
            Some(target) if self.batch.is_none() && rect == area => {
                target.load = Load::Clear(value)
            }
            Some(&mut Target { view, .. }) => {
                let Schedule { device, library, .. } = &*self.schedule;
                let clear =
                    device.persist(|| Rectangle::clear(library, output, view, value, rect))?;
                self.draw_rectangle(&clear)?;
            }
            None => {}
        }
        Ok(())
    }

    fn draw_rectangle(&mut self, rectangle: &Rectangle) -> Result<()> {
        let samples = rectangle.pipeline.state.multisample.samples;
        self.make_room(samples, 0, Estimate::default())?;
        let Self { schedule, layer, batch, .. } = self;
        open_batch(batch, schedule, layer, samples)?.draw_rectangle(&schedule.pace, rectangle)
    }

    /// Ends the open batch if a draw does not fit it.
    pub(super) fn make_room(&mut self, samples: u32, bytes: u64, time: Estimate) -> Result<()> {
        let Some(batch) = &self.batch else { return Ok(()) };
        let has_space = batch.encoder.launches() < BATCH_LAUNCHES
            && batch.encoder.bytes_used() + bytes <= BATCH_BYTES
            && batch.samples == self.layer.samples.unwrap_or(samples);
        let has_time = self.schedule.share(batch.geometry_load.estimate + time)? <= 1.0;
        if !(has_space && has_time) {
            let is_bounded = batch.geometry_load.is_bounded();
            let geometry = self.end_batch(false)?;
            // A guess at a loop is better measured than repeated.
            if !has_time && !is_bounded {
                self.schedule.settle(geometry)?;
            }
        }
        Ok(())
    }

    /// Gives the ticket of the batch's vertex and tiler jobs, if it has any.
    fn end_batch(&mut self, is_last: bool) -> Result<Ticket> {
        let Self { schedule, layer, batch, .. } = self;
        if layer.has_work(is_last) && !layer.area.is_empty() {
            open_batch(batch, schedule, layer, 1)?;
        }
        match batch.take() {
            Some(batch) => schedule.submit_batch(batch.close(layer, is_last)),
            None => Ok(Ticket::default()),
        }
    }
}

/// The open batch, or a new one.
pub(super) fn open_batch<'b>(
    batch: &'b mut Option<RenderBatch>,
    schedule: &mut Schedule,
    layer: &mut Layer,
    samples: u32,
) -> Result<&'b mut RenderBatch> {
    Ok(match batch {
        Some(batch) => batch,
        None => batch.insert(RenderBatch::open(schedule, layer, samples)?),
    })
}
