//! Passes with layers for shaders to choose from.
//!
//! A batch has one layer. The first is drawn as the commands go by, and what they mean for the
//! others is kept and then done for each in turn. Front stages still run only once.

use std::collections::BTreeMap;

use super::dispatch::footprints;
use super::front::{FrontDraw, Primitives};
use super::layer::Layer;
use super::pass::PassPlanner;
use super::query::Position;
use super::ranges::RangeSet;
use super::relay::Span;
use super::schedule::BATCH_BYTES;
use crate::error::Result;
use crate::list::{BindPoint, Clear, Dependency, PassDesc};
use crate::resource::GpuRange;

/// With more layers, the CPU waits to see which of them each list reaches.
const FEW_LAYERS: u32 = 8;

pub(super) struct OtherLayers<'a> {
    desc: &'a PassDesc,
    /// Those that have been begun, by number.
    begun: BTreeMap<u32, Layer<'a>>,
    deferred: Vec<Deferred<'a>>,
    /// The memory that the deferred draws hold, what they read, and whether they write any.
    bytes: u64,
    reads: RangeSet,
    writes_memory: bool,
}

pub(super) enum Deferred<'a> {
    Draw(Box<(FrontDraw<'a>, Primitives, Position)>),
    Clear(&'a Clear),
    Barrier(&'a Dependency),
}

impl<'a> OtherLayers<'a> {
    pub(super) fn new(desc: &'a PassDesc) -> Self {
        Self {
            desc,
            begun: BTreeMap::new(),
            deferred: Vec::new(),
            bytes: 0,
            reads: RangeSet::default(),
            writes_memory: false,
        }
    }
}

/// The layers that a draw reaches, if its lists have an equal part for each in turn.
fn sorted_layers(draw: &FrontDraw) -> Option<u32> {
    let (geometry, _) = draw.front.geometry.as_ref()?;
    geometry.is_sorted_by_layer.then_some(geometry.invocations)
}

impl<'a> PassPlanner<'a> {
    /// Whether the CPU waits to see which layers a draw reaches.
    pub(super) fn reads_layers(&self, draw: &FrontDraw) -> bool {
        let has_many = self.other_layers.as_ref().is_some_and(|it| it.desc.layers > FEW_LAYERS);
        has_many && sorted_layers(draw).is_none()
    }

    /// The part of a list that may reach the open layer, as far as the shaders tell.
    pub(super) fn span_in_layer(&self, draw: &FrontDraw, list: &Primitives) -> Option<Span> {
        match sorted_layers(draw).filter(|_| self.other_layers.is_some()) {
            Some(layers) => list.part(self.layer.number, layers),
            None => Some(list.all()),
        }
    }

    pub(super) fn defer_to_other_layers(&mut self, command: Deferred<'a>) -> Result<()> {
        let Some(others) = &mut self.other_layers else { return Ok(()) };
        // What follows a barrier may need the writes of every layer.
        let is_due = others.bytes > BATCH_BYTES
            || others.writes_memory && matches!(command, Deferred::Barrier(_));
        others.deferred.push(command);
        if is_due { self.draw_other_layers(false) } else { Ok(()) }
    }

    pub(super) fn defer_draw(&mut self, draw: &FrontDraw<'a>, list: Primitives) -> Result<()> {
        let Some(others) = self.other_layers.as_mut().filter(|_| draw.front.output.layer.is_some())
        else {
            return Ok(());
        };
        if let Some(stage) = draw.bindings.graphics.and_then(|it| it.usual().fragment.as_ref()) {
            let [all, _] = footprints(stage, &draw.bindings.sets[BindPoint::Graphics as usize]);
            others.reads.extend(&all.reads);
            others.writes_memory |= stage.writes_memory;
        }
        others.bytes += u64::from(list.memory.size()) + size_of::<FrontDraw>() as u64;
        let position = self.queries.position;
        self.defer_to_other_layers(Deferred::Draw(Box::new((draw.clone(), list, position))))
    }

    /// Call before `range` is written.
    pub(super) fn finish_deferred_reads(&mut self, range: GpuRange) -> Result<()> {
        let is_read = self.other_layers.as_ref().is_some_and(|others| others.reads.overlaps(range));
        if is_read { self.draw_other_layers(false) } else { Ok(()) }
    }

    /// Ends the first layer's batch, and does for the others what has been deferred.
    pub(super) fn draw_other_layers(&mut self, is_last: bool) -> Result<()> {
        let Some(others) = &mut self.other_layers else { return Ok(()) };
        let desc = others.desc;
        let OtherLayers { mut begun, deferred, .. } =
            std::mem::replace(&mut **others, OtherLayers::new(desc));
        let spans = deferred
            .iter()
            .map(|command| self.spans_by_layer(command))
            .collect::<Result<Vec<_>>>()?;
        self.end_batch(is_last)?;
        let (first, position) = (std::mem::take(&mut self.layer), self.queries.position);
        for number in 1..desc.layers {
            self.layer = begun.remove(&number).unwrap_or_else(|| Layer::new(desc, number));
            for (command, spans) in deferred.iter().zip(&spans) {
                match command {
                    Deferred::Draw(deferred) => {
                        let (draw, list, position) = &**deferred;
                        self.queries.position = *position;
                        let span = spans
                            .as_ref()
                            .map_or(self.span_in_layer(draw, list), |it| it.get(&number).cloned());
                        span.into_iter().try_for_each(|span| self.rasterize(draw, list, span))?;
                    }
                    Deferred::Clear(clear) => self.clear_attachment(clear, number)?,
                    Deferred::Barrier(dependency) => self.barrier(dependency, true)?,
                }
            }
            if is_last || self.batch.is_some() {
                self.end_batch(is_last)?;
            }
            if !is_last {
                begun.insert(number, std::mem::take(&mut self.layer));
            }
        }
        (self.layer, self.queries.position) = (first, position);
        if let Some(others) = &mut self.other_layers {
            others.begun = begun;
        }
        Ok(())
    }

    /// The part of a draw that reaches each layer, if that is worth a wait.
    fn spans_by_layer(&mut self, command: &Deferred) -> Result<Option<BTreeMap<u32, Span>>> {
        let Deferred::Draw(deferred) = command else { return Ok(None) };
        let (draw, list, _) = &**deferred;
        let Some(offset) = draw.front.output.layer.filter(|_| self.reads_layers(draw)) else {
            return Ok(None);
        };
        self.schedule.finish_compute()?;
        let mut spans = BTreeMap::<u32, Span>::new();
        for (layer, span) in list.read_routes(list.all(), Some(offset)) {
            spans.entry(layer).and_modify(|it| it.extend(&span)).or_insert(span);
        }
        Ok(Some(spans))
    }
}
