//! Adding a draw to the open batch.

use super::bound::Bound;
use super::pass::PassPlanner;
use super::render_batch::RenderBatch;
use super::request::Request;
use crate::encode::{DrawPart, DrawSetup, Tests};
use crate::error::Result;
use crate::list::{BindPoint, Bindings};
use crate::resource::Outputs;
use crate::shader::{Dirty, GraphicsProgram, Input};

impl<'a> PassPlanner<'a> {
    pub(super) fn draw(&mut self, bound: &mut Bound<'_, 'a>, request: Request) -> Result<()> {
        if !bound.dirty.is_empty() {
            self.update(bound)?;
        }
        match self.draw_or_cut(bound, request)? {
            None => Ok(()),
            Some(cut) => self.draw_pieces(bound, cut),
        }
    }

    /// Adds a draw that needs no more cutting.
    #[inline(always)]
    pub(super) fn draw_part(
        &mut self,
        bound: &mut Bound<'_, 'a>,
        program: &'a GraphicsProgram,
        part: &DrawPart,
    ) -> Result<()> {
        if !bound.tariff.rasterizes && (!program.vertex.writes_memory || self.layer.area.is_empty())
        {
            return Ok(());
        }
        if !bound.drawn.replace(program).is_some_and(|last| std::ptr::eq(last, program)) {
            bound.dirty |= Dirty::PROGRAM;
        }
        let (samples, volume) =
            (bound.bindings.state.multisample.samples, bound.tariff.volume(part));
        let bytes = u64::from(part.varying_slots()) * u64::from(program.varying_bytes);
        let share = bound.tariff.share(volume);
        let batch = match &mut self.batch {
            Some(batch) if share <= batch.time_left && batch.has_space(samples, bytes) => batch,
            _ => {
                self.make_room_for_draw(bound, part, bytes)?;
                self.batch.as_mut().expect("it has been opened")
            }
        };
        let Bound { bindings, dirty, tariff, .. } = bound;
        let dirty = std::mem::take(dirty);
        if !dirty.is_empty() {
            batch.begin_targets(self.schedule, &mut self.layer)?;
            batch.note_changes(dirty, bindings, program, self.layer.tests.attached);
            if dirty.contains(Dirty::TARIFF) {
                batch.count_draws();
                batch.tally.tariff = *tariff;
            }
        }
        batch.tally.volume += volume;
        batch.time_left -= share;

        let occlusion = self.queries.active().map(|counters| counters.row(batch.samples));
        let tests = Tests { occlusion, ..self.layer.tests };
        let (clip, rasterizes, layer) = (tariff.clip, tariff.rasterizes, self.layer.number);
        let setup = DrawSetup { program, clip, rasterizes, tests, layer };
        batch.encoder.draw(&mut batch.last, dirty, bindings, &setup, part)
    }

    /// Works out exactly what is left of the batch, ends it if that is too little, and opens one if
    /// none is open.
    #[cold]
    fn make_room_for_draw(&mut self, bound: &mut Bound, part: &DrawPart, bytes: u64) -> Result<()> {
        let (samples, tariff) = (bound.bindings.state.multisample.samples, &mut bound.tariff);
        self.make_room(samples, bytes, tariff.estimate(tariff.volume(part)))?;
        tariff.reprice(&self.schedule.pace, part);
        let batch = RenderBatch::open(&mut self.batch, self.schedule, &self.layer, samples)?;
        batch.time_left = 1.0 - self.schedule.pace.share(batch.geometry_load.estimate);
        let is_first = !std::mem::replace(&mut batch.has_drawn, true);
        bound.dirty |= if is_first { Dirty::all() } else { Dirty::TARIFF };
        Ok(())
    }
}

impl RenderBatch {
    /// Adds what a draw reads and writes that the last did not.
    fn note_changes(
        &mut self,
        dirty: Dirty,
        bindings: &Bindings,
        program: &GraphicsProgram,
        attached: Outputs,
    ) {
        let sets = &bindings.sets[BindPoint::Graphics as usize];
        if dirty.intersects(program.vertex.accesses_follow) {
            self.geometry.add_stage(&program.vertex, sets);
        }
        if let Some(stage) =
            program.fragment.as_ref().filter(|it| dirty.intersects(it.accesses_follow))
        {
            self.fragments.add_stage(stage, sets);
        }
        if dirty.intersects(Dirty::PROGRAM | Dirty::TESTS) {
            self.changed |= (program.colors | bindings.state.tests_write()).intersection(attached);
            self.reads_depth_stencil |= program.reads_depth_stencil;
        }
        if dirty.intersects(Dirty::PROGRAM | Dirty::VERTEX_BUFFERS) {
            for input in &program.vertex.inputs {
                if let Input::Vertex { location } | Input::IndexedVertex { location } = *input
                    && let Some(attribute) = bindings.state.attribute(location)
                {
                    self.geometry.reads.insert(bindings.vertex_buffers[attribute.binding]);
                }
            }
        }
        if let Some((buffer, _)) =
            bindings.index_buffer.filter(|_| dirty.contains(Dirty::INDEX_BUFFER))
        {
            self.geometry.reads.insert(buffer.gpu_range());
        }
    }
}
