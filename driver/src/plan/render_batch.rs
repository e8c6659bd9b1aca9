//! A batch of draws, from its preloads to its place in the schedule.

use embla_hw::GpuVa;

use super::chain_load::ChainLoad;
use super::footprint::Footprint;
use super::fragment_load::FragmentLoad;
use super::layer::{Layer, Target};
use super::pace::{Cycles, Lesson, Pace, ThreadCost};
use super::schedule::{Schedule, Work};
use crate::encode::{DrawJobs, FramebufferDesc, RenderEncoder, StorageLayout};
use crate::error::Result;
use crate::list::{Load, Rectangle, Units};
use crate::resource::{Output, Rect, Ticket};
use crate::shader::GraphicsProgram;
use crate::submit::Retire;

pub(super) struct RenderBatch {
    pub(super) encoder: RenderEncoder,
    /// The jobs of the application's last draw, if it has made one.
    pub(super) last: Option<DrawJobs>,
    pub(super) samples: u32,
    /// Where anything was drawn.
    pub(super) touched: Rect,
    pub(super) geometry: Footprint,
    pub(super) geometry_load: ChainLoad,
    pub(super) fragments: Footprint,
    pub(super) fragment_load: FragmentLoad,
    /// What happens once it has ended.
    then: Vec<Retire>,
}

/// A batch that takes no more draws.
pub(super) struct ClosedBatch<'a> {
    batch: RenderBatch,
    framebuffer: FramebufferDesc<'a>,
    /// The pixels whose tiles are rendered.
    area: Rect,
}

impl RenderBatch {
    /// The tile buffer can only be cleared or left undefined, so loads, and clears of less than whole
    /// tiles, are drawn. `samples` counts only in a pass without attachments.
    pub(super) fn open(schedule: &mut Schedule, layer: &mut Layer, samples: u32) -> Result<Self> {
        let Schedule { library, device, pace, .. } = schedule;
        let mut batch = Self {
            encoder: RenderEncoder::new(device.clone(), device.gpu().model, device.sink())?,
            last: None,
            samples: layer.samples.unwrap_or(samples),
            touched: Rect::default(),
            geometry: Footprint::default(),
            geometry_load: ChainLoad::default(),
            fragments: Footprint::default(),
            fragment_load: FragmentLoad::new(&mut pace.history),
            then: Vec::new(),
        };
        let Layer { area, tiles, number, .. } = *layer;
        let mut clears = Vec::new();
        for output in Output::all() {
            let Some(Target { view, load, .. }) = &mut layer.targets[output.index()] else {
                continue;
            };
            if area != tiles || matches!(load, Load::Keep) {
                let preload =
                    device.persist(|| Rectangle::preload(library, output, view, number, tiles))?;
                batch.draw_rectangle(pace, &preload)?;
                batch.fragment_load.add_traffic(view.info.bytes * batch.samples);
                batch.then.push(Retire::release(preload));
                if let Load::Clear(value) = std::mem::replace(load, Load::Keep) {
                    clears.push(
                        device.persist(|| Rectangle::clear(library, output, view, value, area))?,
                    );
                }
            }
        }
        // A tile that was only loaded need not be rendered at all.
        batch.touched = Rect::default();
        clears.iter().try_for_each(|clear| batch.draw_rectangle(pace, clear))?;
        Ok(batch)
    }

    pub(super) fn draw_rectangle(&mut self, pace: &Pace, rectangle: &Rectangle) -> Result<()> {
        let program = &rectangle.pipeline.usual;
        let thread = program.fragment.as_ref().map(|it| pace.thread_cost(it.cost.evaluate(&[])));
        // Its two triangles cover it once.
        self.fragment_load.add(
            program.fragment_id,
            pixel_cost(program, thread),
            rectangle.rect,
            1.0,
        );
        if let Some((view, _)) = &rectangle.texture {
            self.fragments.reads.insert(view.descriptor().range);
        }
        self.touched = self.touched.union(rectangle.rect);
        self.encoder.rectangle(rectangle)
    }

    pub(super) fn close<'a>(mut self, layer: &mut Layer<'a>, is_last: bool) -> ClosedBatch<'a> {
        let is_everywhere = layer.has_work(is_last) || self.touched.is_empty();
        let area = if is_everywhere { layer.area } else { self.touched };
        let framebuffer = layer.take_framebuffer(self.samples, is_last);
        for output in Output::all() {
            if let Some(view) = framebuffer.surfaces[output.index()].and_then(|it| it.write) {
                // Whole tiles are written, so a blit or a resolve reaches beyond its region.
                self.fragments.writes.insert(view.layer_range(output.aspect(), layer.number));
                self.fragment_load.add_traffic(view.info.bytes * view.samples());
            }
        }
        ClosedBatch { batch: self, framebuffer, area }
    }
}

/// What a program costs for a covered pixel, given its fragment shader's cost, if it has one.
pub(super) fn pixel_cost(program: &GraphicsProgram, thread: Option<ThreadCost>) -> ThreadCost {
    /// Rasterizing, testing and blending.
    const FIXED_FUNCTION: Cycles = 1.0;
    let ThreadCost { cycles, is_bounded } =
        thread.unwrap_or(ThreadCost { cycles: 0.0, is_bounded: true });
    let cycles = (cycles + FIXED_FUNCTION) * f64::from(program.threads_per_pixel);
    ThreadCost { cycles, is_bounded }
}

impl Schedule {
    /// Gives the ticket of its vertex and tiler jobs.
    pub(super) fn submit_batch(
        &mut self,
        ClosedBatch { batch, framebuffer, area }: ClosedBatch,
    ) -> Result<Ticket> {
        let RenderBatch {
            encoder,
            geometry,
            geometry_load,
            fragments,
            fragment_load,
            mut then,
            ..
        } = batch;
        self.flush_compute()?;
        self.reads.forget(&geometry);
        self.reads.forget(&fragments);

        let (bytes, has_draws) = (encoder.bytes_used(), encoder.launches() != 0);
        if has_draws {
            self.scratch.tilers.swap(0, 1);
        }
        let (device, memory) = (&self.device, &mut self.scratch.tilers[0]);
        let layout = StorageLayout::with_stacks(device.gpu(), encoder.stack_bytes());
        let stacks = memory.stacks.reserve(device, layout.stack_bytes, &mut then)?;
        let list = encoder.polygon_list(framebuffer.size);
        let context = list.map(|list| memory.context(device, list, &mut then)).transpose()?;
        let pass = encoder.finish(&framebuffer, layout.at(stacks, GpuVa::NULL), context)?;

        let (after, lesson) = (memory.busy_until, Some(Lesson::Chain(geometry_load)));
        let work = Work { lesson, ..Work::new(Units::GEOMETRY, geometry) };
        let ticket =
            pass.geometry.map(|jobs| self.submit_vertex_tiler(jobs, work, after)).transpose()?;
        let work = Work { bytes, ..Work::new(Units::FRAGMENT, fragments) };
        let last = self.render_tiles(pass.framebuffer, area, fragment_load, work)?;
        if has_draws {
            self.scratch.tilers[0].busy_until = last;
        }
        then.push(Retire::release(pass.memory));
        self.defer_all(then);
        Ok(ticket.unwrap_or_default())
    }
}
