//! The time that draws take, counted for a run of them at once.
//!
//! Most draws differ from the last in nothing that costs but their counts. So those are summed, and
//! the sums go into the batch's loads only when the tariff changes.

use std::ops::AddAssign;

use super::chain_load::{ChainLoad, LAUNCH_CYCLES, LEAST_THREADS};
use super::fragment_load::FragmentLoad;
use super::pace::{Cycles, Estimate, Pace, ThreadCost};
use crate::encode::DrawPart;
use crate::resource::Rect;
use crate::shader::StageId;

/// What the one tiler takes for an index. Source: the board's times for glmark2 that
/// `docs/model.md` gives, which come to about 20 ns a vertex.
const TILER_CYCLES: Cycles = 16.0;

/// How much some draws have to do, with all their instances.
#[derive(Clone, Copy, Default)]
pub(super) struct Volume {
    draws: f64,
    instances: f64,
    /// A draw counts at least so many as keep the cores busy.
    vertices: f64,
    indices: f64,
}

impl AddAssign for Volume {
    fn add_assign(&mut self, other: Self) {
        self.draws += other.draws;
        self.instances += other.instances;
        self.vertices += other.vertices;
        self.indices += other.indices;
    }
}

/// What the vertices and fragments of a draw cost, with the current bindings.
#[derive(Clone, Copy, Default)]
pub(super) struct Tariff {
    pub(super) vertex: (StageId, ThreadCost),
    /// The cost is that of a covered pixel.
    pub(super) fragment: (StageId, ThreadCost),
    /// The pixels that it may touch.
    pub(super) clip: Rect,
    pub(super) rasterizes: bool,
    /// The vertices that the first primitive takes, and that each further one adds.
    pub(super) assembly: (u32, u32),
    prices: Prices,
}

#[derive(Clone, Copy, Default)]
struct Prices {
    /// What to reckon with for each of the vertex shader's cycles.
    rate: Estimate,
    /// The cycles that a vertex adds to the busiest core.
    vertex_cycles: Cycles,
    least_vertices: f64,
    /// The shares of a chain's time.
    draw: f64,
    vertex: f64,
    index: f64,
}

impl Tariff {
    /// Call when the vertex shader's cost or the pace has changed. A shader without a bound has a
    /// rate for each size of draw, so `part` counts for it.
    pub(super) fn reprice(&mut self, pace: &Pace, part: &DrawPart) {
        let ((stage, cost), cores) = (self.vertex, f64::from(pace.cores));
        let vertex_cycles = cost.cycles / cores;
        self.prices.least_vertices = LEAST_THREADS * cores;
        let rate = match cost.is_bounded {
            true => pace.highest_rate(stage),
            false => pace.rate(stage, false, vertex_cycles * self.volume(part).vertices),
        };
        let cycle = pace.share(Estimate::cycles(1.0));
        let (draw, index) = (cycle * LAUNCH_CYCLES, cycle * TILER_CYCLES);
        let vertex = pace.share(rate) * vertex_cycles;
        self.prices = Prices { rate, vertex_cycles, draw, vertex, index, ..self.prices };
    }

    #[inline(always)]
    pub(super) fn volume(&self, part: &DrawPart) -> Volume {
        let instances = f64::from(part.instances);
        let (vertices, least) = (f64::from(part.vertices) * instances, self.prices.least_vertices);
        let vertices = if vertices < least { least } else { vertices };
        Volume { draws: 1.0, instances, vertices, indices: f64::from(part.count) * instances }
    }

    /// The part of a chain's time that it takes, at the pace of the last [`Self::reprice`].
    #[inline(always)]
    pub(super) fn share(&self, volume: Volume) -> f64 {
        let Prices { draw, vertex, index, .. } = self.prices;
        draw * volume.draws + vertex * volume.vertices + index * volume.indices
    }

    pub(super) fn estimate(&self, volume: Volume) -> Estimate {
        let shading = self.prices.rate * (self.prices.vertex_cycles * volume.vertices);
        shading + Estimate::cycles(overhead(volume))
    }
}

fn overhead(volume: Volume) -> Cycles {
    LAUNCH_CYCLES * volume.draws + TILER_CYCLES * volume.indices
}

/// The draws that a batch has taken at one tariff, and has not yet counted.
#[derive(Default)]
pub(super) struct Tally {
    pub(super) tariff: Tariff,
    pub(super) volume: Volume,
}

impl Tally {
    /// Adds them to the loads, and gives the pixels that they may have touched.
    #[inline]
    pub(super) fn count(&mut self, geometry: &mut ChainLoad, fragments: &mut FragmentLoad) -> Rect {
        let Tariff { vertex, fragment, clip, rasterizes, assembly, prices } = self.tariff;
        let volume = std::mem::take(&mut self.volume);
        if volume.draws == 0.0 {
            return Rect::default();
        }
        let shading = prices.vertex_cycles * volume.vertices;
        geometry.add(vertex.0, vertex.1.is_bounded, shading, prices.rate);
        geometry.add_overhead(overhead(volume));
        if !rasterizes {
            return Rect::default();
        }
        let (first, further) = (f64::from(assembly.0), f64::from(assembly.1));
        let primitives = (volume.indices - (first - further) * volume.instances) / further;
        fragments.add(fragment.0, fragment.1, clip, primitives);
        clip
    }
}
