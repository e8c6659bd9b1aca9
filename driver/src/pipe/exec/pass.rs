//! Render passes as batches: a chain of vertex and tiler jobs, then fragment jobs.
//!
//! A pass takes one batch for each layer, and more if it is split, in which case each batch stores
//! every attachment for the next to load. The tile buffer can only be cleared or left undefined, so
//! loads, and clears of less than whole tiles, are drawn.

use std::sync::Arc;

use embla_compiler::abi::Numeric;
use embla_hw::GpuVa;

use super::Executor;
use super::arena::Place;
use super::bound::Bound;
use super::chain::Chain;
use super::framebuffer::{self, FramebufferDesc, Surface};
use super::queue::Deferred;
use super::raster::Tests;
use super::{fragments, storage, tiler};
use crate::pipe::format::StencilPlace;
use crate::pipe::list::{Clear, Command, Painter, Pass};
use crate::pipe::rect::TILE;
use crate::pipe::{Attachment, CommandList, ImageView, Load, Output, Rect, Result, limits};

/// How many times a pixel is guessed to be shaded at most, however many draws a batch has.
const OVERDRAW: u64 = 4;
/// The cycles that a sample takes to pass through the tile buffer.
const SAMPLE_COST: u64 = 1;

struct Target {
    view: Arc<ImageView>,
    /// For the next batch.
    load: Load<[u32; 4]>,
    store: bool,
    resolve: Option<Arc<ImageView>>,
}

impl Target {
    fn new<C: Copy>(attachment: &Attachment<C>, words: impl Fn(C) -> [u32; 4]) -> Self {
        Self {
            view: Arc::clone(&attachment.view),
            load: match attachment.load {
                Load::Keep => Load::Keep,
                Load::Clear(value) => Load::Clear(words(value)),
                Load::DontCare => Load::DontCare,
            },
            store: attachment.store,
            resolve: attachment.resolve.clone(),
        }
    }
}

/// One layer of the pass that is being executed.
pub(super) struct Layer {
    targets: [Option<Target>; Output::COUNT],
    painter: Painter,
    pub(super) number: u32,
    pub(super) is_first: bool,
    pub(super) views: u32,
    /// What draws are confined to: the render area, or its tiles while those are loaded.
    pub(super) area: Rect,
    tiles: Rect,
    /// That of the attachments, if there are any.
    samples: Option<u32>,
    pub(super) tests: Tests,
    pub(super) batch: Option<Batch>,
}

pub(super) struct Batch {
    pub(super) chain: Chain,
    framebuffer: Place,
    pub(super) thread_storage: GpuVa,
    pub(super) samples: u32,
    /// Where anything was drawn.
    pub(super) touched: Rect,
    pub(super) vertices: u64,
    pub(super) varying_bytes: u64,
    pub(super) stack_bytes: u32,
    /// Of one fragment of each draw, summed, and of the dearest.
    fragment_costs: (u64, u64),
    /// For when it has ended.
    then: Vec<Deferred>,
}

impl Batch {
    /// Counts a draw whose shader costs `cost` for each pixel.
    #[inline]
    pub(super) fn add_fragment_cost(&mut self, cost: u64) {
        let (sum, dearest) = self.fragment_costs;
        self.fragment_costs = (sum + cost, dearest.max(cost));
    }
}

impl Layer {
    fn new(pass: &Pass, number: u32) -> Self {
        let desc = &pass.desc;
        let mut targets: [_; Output::COUNT] = Default::default();
        for (target, color) in targets.iter_mut().zip(&desc.colors) {
            *target = color.as_ref().map(|color| Target::new(color, |words| words));
        }
        let [.., depth, stencil] = &mut targets;
        *depth = desc.depth.as_ref().map(|depth| Target::new(depth, |z| [z.to_bits(), 0, 0, 0]));
        *stencil =
            desc.stencil.as_ref().map(|stencil| Target::new(stencil, |s| [s.into(), 0, 0, 0]));

        // Packed depth and stencil are written as one, so what the pass leaves out must be kept.
        let either = depth.as_ref().or(stencil.as_ref()).map(|target| Arc::clone(&target.view));
        if let Some(view) = either.filter(|view| view.info.stencil == Some(StencilPlace::TopByte)) {
            let store = [&*depth, &*stencil].into_iter().flatten().any(|target| target.store);
            for target in [depth, stencil] {
                let kept =
                    || Target { view: Arc::clone(&view), load: Load::Keep, store, resolve: None };
                target.get_or_insert_with(kept).store = store;
            }
        }
        let tiles = desc.tiles();
        Self {
            targets,
            painter: pass.painter,
            number,
            is_first: desc.layer_numbers().next() == Some(number),
            views: desc.view_mask.count_ones().max(1),
            area: tiles.intersection(desc.area.into()),
            tiles,
            samples: desc.views().next().map(|view| view.samples()),
            tests: Tests {
                has_depth: desc.depth.is_some(),
                has_stencil: desc.stencil.is_some(),
                float_depth: desc
                    .depth
                    .iter()
                    .any(|depth| depth.view.info.numeric == Numeric::Float),
                counts_samples: false,
            },
            batch: None,
        }
    }

    /// Whether the next batch has work even if nothing is drawn.
    fn has_work(&self, last: bool) -> bool {
        let mut targets = self.targets.iter().flatten();
        targets.any(|target| match target.load {
            Load::Clear(_) => target.store || !last || target.resolve.is_some(),
            _ => last && target.resolve.is_some(),
        })
    }
}

impl Executor {
    pub(super) fn run_pass<'a>(
        &mut self,
        list: &'a CommandList,
        pass: &'a Pass,
        bound: &mut Bound<'a>,
    ) -> Result<()> {
        self.flush_dispatches()?;
        let multiview = pass.desc.view_mask != 0;
        let start = multiview.then(|| (bound.clone(), self.queries.position));
        for number in pass.desc.layer_numbers() {
            self.layer = Some(Layer::new(pass, number));
            if let Some(start) = &start {
                (*bound, self.queries.position) = start.clone();
            }
            // No shader chooses a layer, so draws reach only the first.
            if multiview || number == 0 {
                self.run_commands(list, &pass.commands, bound)?;
            } else {
                self.run_clears(&pass.commands)?;
            }
            self.close_batch(true)?;
        }
        self.layer = None;
        Ok(())
    }

    fn run_clears(&mut self, commands: &[Command]) -> Result<()> {
        commands.iter().try_for_each(|command| match command {
            Command::Clear(clear) => self.clear(clear, false),
            Command::Call(list) => self.run_clears(&list.commands),
            _ => Ok(()),
        })
    }

    pub(super) fn clear(&mut self, clear: &Clear, draws_reach_layer: bool) -> Result<()> {
        let Some(layer) = &mut self.layer else { return Ok(()) };
        let rect = clear.rect.intersection(layer.area);
        // In a multiview pass, layer zero stands for every view.
        let in_layer = clear.layers.contains(if draws_reach_layer { &0 } else { &layer.number });
        let attached = match clear.output {
            Output::Color(location) => location < limits::COLOR_TARGETS,
            Output::Depth => layer.tests.has_depth,
            Output::Stencil => layer.tests.has_stencil,
        };
        if !in_layer || !attached || rect.is_empty() {
            return Ok(());
        }
        let Some(target) = &mut layer.targets[clear.output.index()] else { return Ok(()) };
        if layer.batch.is_none() && rect == layer.area {
            target.load = Load::Clear(clear.value);
            return Ok(());
        }
        let Painter { clear_rect, .. } = layer.painter;
        let list = clear_rect(&self.queue.device, clear.output, &target.view, clear.value, rect)?;
        self.draw_own(list)
    }

    fn draw_own(&mut self, list: Arc<CommandList>) -> Result<()> {
        self.run_uncounted(&list)?;
        self.after_batch(Deferred::Release { _list: list });
        Ok(())
    }

    /// Defers `action` until the open batch, if there is one, has ended.
    pub(super) fn after_batch(&mut self, action: Deferred) {
        match self.batch() {
            Some(batch) => batch.then.push(action),
            None => self.queue.defer(action),
        }
    }

    #[inline]
    pub(super) fn batch(&mut self) -> Option<&mut Batch> {
        self.layer.as_mut()?.batch.as_mut()
    }

    /// Starts a batch. `samples` counts only in a pass without attachments.
    pub(super) fn open_batch(&mut self, samples: u32) -> Result<()> {
        let Some(layer) = &mut self.layer else { return Ok(()) };
        let framebuffer = self.queue.arena.alloc(framebuffer::MAX_BYTES as u32, 64)?;
        layer.batch = Some(Batch {
            chain: Chain::new(),
            framebuffer,
            thread_storage: GpuVa(
                framebuffer::draw_pointer(self.queue.device.gpu().model.arch(), framebuffer)
                    .into_bits(),
            ),
            samples: layer.samples.unwrap_or(samples),
            touched: Rect::default(),
            vertices: 0,
            varying_bytes: 0,
            stack_bytes: 0,
            fragment_costs: (0, 0),
            then: Vec::new(),
        });

        let (device, area, tiles) = (&self.queue.device, layer.area, layer.tiles);
        let Painter { load_tiles, clear_rect } = layer.painter;
        let (mut loads, mut clears) = (Vec::new(), Vec::new());
        for output in Output::all() {
            let Some(target) = &mut layer.targets[output.index()] else { continue };
            if area != tiles || matches!(target.load, Load::Keep) {
                loads.push(load_tiles(device, output, &target.view, layer.number, tiles)?);
                if let Load::Clear(value) = std::mem::replace(&mut target.load, Load::Keep) {
                    clears.push(clear_rect(device, output, &target.view, value, area)?);
                }
            }
        }
        // Loads also reach an aspect that the pass merely keeps.
        let tests = layer.tests;
        (layer.area, layer.tests) = (tiles, Tests { has_depth: true, has_stencil: true, ..tests });
        self.loading = true;
        loads.into_iter().try_for_each(|list| self.draw_own(list))?;
        if let Some(layer) = &mut self.layer {
            (layer.area, layer.tests) = (area, tests);
            // A tile that was only loaded need not be drawn at all.
            layer.batch.iter_mut().for_each(|batch| batch.touched = Rect::default());
        }
        clears.into_iter().try_for_each(|list| self.draw_own(list))?;
        self.loading = false;
        Ok(())
    }

    /// Submits what the layer has drawn. Unless this is its `last` batch, nothing is discarded.
    pub(super) fn close_batch(&mut self, last: bool) -> Result<()> {
        if self
            .layer
            .as_ref()
            .is_some_and(|l| l.batch.is_none() && l.has_work(last) && !l.area.is_empty())
        {
            self.open_batch(1)?;
        }
        let Some(layer) = &mut self.layer else { return Ok(()) };
        let Some(mut batch) = layer.batch.take() else { return Ok(()) };

        self.tiler_memory.swap(0, 1);
        let (queue, memory) = (&mut self.queue, &mut self.tiler_memory[0]);
        let size = layer.tiles.max;
        let tiler = if batch.chain.has_tiler_jobs() {
            let context = memory.context(queue, size, batch.vertices)?;
            batch.chain.start_tiler(&mut queue.arena, context.polygon_list)?;
            context
        } else {
            tiler::empty_context(queue)?
        };
        let surfaces = layer.targets.each_ref().map(|target| {
            let Target { view, load, store, resolve } = target.as_ref()?;
            let clear = if let Load::Clear(value) = *load { Some(value) } else { None };
            let write = if *store || !last { Some(view) } else { resolve.as_ref() };
            Some(Surface { view, clear, write })
        });
        let desc = FramebufferDesc {
            surfaces,
            size,
            samples: batch.samples,
            layer: layer.number,
            local_storage: storage::with_stacks(queue, &mut memory.stacks, batch.stack_bytes)?,
            tiler,
        };
        let framebuffer =
            desc.write(queue.device.gpu().model.arch(), &mut queue.arena, batch.framebuffer);

        if let Some(jobs) = batch.chain.linked() {
            queue.hold_until(memory.busy_until);
            queue.submit(jobs)?;
        }
        let everywhere = layer.has_work(last) || batch.touched.is_empty();
        let (sum, dearest) = batch.fragment_costs;
        let pixel_cost = sum.min(OVERDRAW * dearest) + SAMPLE_COST * u64::from(batch.samples);
        let tile_cost = pixel_cost * u64::from(TILE * TILE);
        let bounds = if everywhere { layer.area } else { batch.touched };
        fragments::submit(queue, framebuffer, bounds, tile_cost)?;
        memory.busy_until = queue.last_fragment();
        queue.end_batch();
        batch.then.into_iter().for_each(|action| queue.defer(action));
        layer.targets.iter_mut().flatten().for_each(|target| target.load = Load::Keep);
        Ok(())
    }
}
