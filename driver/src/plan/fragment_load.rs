//! The work in a batch's fragment jobs, and how many tiles each of them can take.
//!
//! Nobody knows where primitives land until the tiler has run. The bound has each one cover its whole
//! scissor, which is about right for a few and absurd for a mesh. So a mesh's overdraw is measured:
//! a pipeline is expected to take what it took, and more in proportion as its bound has grown.

use std::ops::Add;

use super::history::{History, SAME_MAGNITUDE, Sample};
use super::pace::{
    ABSURD, Cycles, LIMIT, MEASURED_MARGIN, MEMORY_MARGIN, Pace, ThreadCost, UNBOUNDED_MARGIN,
};
use super::small_map::SmallMap;
use crate::resource::{Rect, TILE};
use crate::shader::StageId;

/// A pipeline that draws no more primitives in a batch is taken at its bound.
const FEW_PRIMITIVES: f64 = 4.0;
/// The overdraw that is reckoned with for a mesh that has never been measured.
const UNMEASURED_LAYERS: f64 = 1024.0;
/// Moving a byte between the tile buffer and memory, while every core does so.
const CYCLES_PER_BYTE: Cycles = 0.5;
const TILE_PIXELS: f64 = (TILE * TILE) as f64;

pub(super) struct FragmentLoad {
    number: u64,
    stages: SmallMap<StageId, Coverage>,
    /// What a pixel costs with nothing drawn.
    pixel_overhead: Cycles,
}

/// What one pipeline draws in a batch.
#[derive(Default)]
struct Coverage {
    primitives: f64,
    /// Holds all its scissors.
    area: Rect,
    /// For one pixel: its dearest fragment, and those of all its primitives together.
    dearest: Cycles,
    deepest: Cycles,
    /// For all pixels.
    bound: Cycles,
    is_unbounded: bool,
}

/// The seconds that one core would take for all tiles, and for the dearest.
#[derive(Clone, Copy, Debug, Default)]
struct Spread {
    total: f64,
    tile: f64,
}

/// The tiles that one job can take.
pub(super) struct TileLimits {
    /// By what is known.
    pub(super) most: u64,
    /// By that and by what is feared, which a measurement may disprove.
    pub(super) first: u64,
    /// A pipeline has never been measured with about this much to draw.
    pub(super) is_cold: bool,
}

impl FragmentLoad {
    pub(super) fn new(history: &mut History) -> Self {
        Self { number: history.number_batch(), stages: SmallMap::default(), pixel_overhead: 1.0 }
    }

    /// Counts the bytes of a pixel that are loaded or stored.
    pub(super) fn add_traffic(&mut self, bytes: u32) {
        self.pixel_overhead += f64::from(bytes) * CYCLES_PER_BYTE;
    }

    /// `cost` is that of one pixel.
    pub(super) fn add(&mut self, stage: StageId, cost: ThreadCost, clip: Rect, primitives: f64) {
        let coverage = self.stages.entry(stage);
        coverage.primitives += primitives;
        coverage.area = coverage.area.union(clip);
        coverage.dearest = coverage.dearest.max(cost.cycles);
        coverage.deepest += cost.cycles * primitives;
        coverage.bound += cost.cycles * primitives * pixels(clip);
        coverage.is_unbounded |= !cost.is_bounded;
    }

    pub(super) fn limits(&self, pace: &Pace, tiles: u64) -> TileLimits {
        let cycle = 1.0 / pace.hertz();
        let tile = self.pixel_overhead * TILE_PIXELS * cycle;
        let overhead = Spread { total: tile * tiles as f64, tile };
        let (mut bounds, mut cold, mut growth) =
            (Pile::default(), Pile::default(), Spread::default());
        // Pipelines that were measured together were each charged with up to all of that time.
        let mut steady = SmallMap::<u64, (Spread, Spread)>::default();
        for (stage, coverage) in self.stages.iter() {
            let one_layer = coverage.layers(1.0).times(cycle);
            let is_bounded = !coverage.is_unbounded && one_layer.tile < ABSURD * LIMIT;
            if is_bounded {
                bounds.add(coverage, 1.0, cycle);
            }
            let margin = if is_bounded { MEMORY_MARGIN } else { UNBOUNDED_MARGIN };
            let sample = pace.history.nearest(stage, coverage.bound);
            // Far less work says little, since its few primitives may have been out of sight.
            if sample.is_none_or(|sample| coverage.bound > SAME_MAGNITUDE * sample.bound) {
                cold.add(coverage, UNMEASURED_LAYERS, margin * cycle);
            }
            let Some(sample) = sample else { continue };
            let (then, ratio) =
                (sample.seconds * f64::from(pace.cores), coverage.bound / sample.bound);
            // Fewer primitives may well cover as much.
            let same = then.min((then * ratio).max(margin * cycle * coverage.bound));
            let together = same.max(sample.batch_seconds * f64::from(pace.cores));
            let (sum, cap) = steady.entry(sample.batch);
            *sum = *sum + coverage.spread(MEASURED_MARGIN * same);
            *cap = cap.max(coverage.spread(MEASURED_MARGIN * together));
            growth = growth + coverage.spread(MEASURED_MARGIN * then * (ratio - 1.0).max(0.0));
        }
        let steady = steady.iter().map(|(_, &(sum, cap))| sum.min(cap)).fold(overhead, Spread::add);
        let most = steady.max(overhead + bounds.sum()).tiles_per_job(pace.cores);
        let first = (steady + growth + cold.sum()).tiles_per_job(pace.cores).min(most);
        TileLimits { most, first, is_cold: cold.sum().total > 0.0 }
    }

    /// Charges each pipeline with as much of the batch's time as its bound allows.
    pub(super) fn record(&self, history: &mut History, seconds: f64, share: f64, hertz: f64) {
        let most = |coverage: &Coverage| match coverage.is_unbounded {
            true => seconds,
            false => seconds.min(coverage.bound / hertz),
        };
        let explained: f64 = self.stages.iter().map(|(_, coverage)| most(coverage)).sum();
        let stretch = (seconds / explained).max(1.0);
        for (stage, coverage) in self.stages.iter() {
            let own = Sample::alone(coverage.bound, most(coverage) * stretch);
            history
                .record(stage, Sample { batch: self.number, batch_seconds: seconds, share, ..own });
        }
    }
}

fn pixels(rect: Rect) -> f64 {
    let [width, height] = rect.size().map(f64::from);
    width * height
}

impl Coverage {
    /// Its cycles if no pixel is shaded more often than this.
    fn layers(&self, layers: f64) -> Spread {
        let pixel = self.deepest.min(self.dearest * layers);
        let total = self.bound.min(pixel * pixels(self.area));
        Spread { total, tile: total.min(pixel * TILE_PIXELS) }
    }

    /// Spreads a time over the tiles as the bound is spread.
    fn spread(&self, total: f64) -> Spread {
        Spread { total, tile: total * (self.deepest * TILE_PIXELS / self.bound).min(1.0) }
    }
}

/// Bounds together. Those of few primitives add up, while meshes share their layers between them.
#[derive(Default)]
struct Pile {
    few: Spread,
    meshes: Spread,
    /// Holds the meshes' scissors.
    area: Rect,
    /// The seconds for a pixel whose every layer is the dearest mesh's.
    dearest: f64,
}

impl Pile {
    fn add(&mut self, coverage: &Coverage, mesh_layers: f64, cycle: f64) {
        if coverage.primitives <= FEW_PRIMITIVES {
            self.few = self.few + coverage.layers(FEW_PRIMITIVES).times(cycle);
        } else {
            self.meshes = self.meshes + coverage.layers(mesh_layers).times(cycle);
            self.area = self.area.union(coverage.area);
            self.dearest = self.dearest.max(coverage.dearest * mesh_layers * cycle);
        }
    }

    fn sum(&self) -> Spread {
        let all_pixels = Spread { total: pixels(self.area), tile: TILE_PIXELS };
        self.few + self.meshes.min(all_pixels.times(self.dearest))
    }
}

impl Spread {
    fn times(self, factor: f64) -> Self {
        Self { total: self.total * factor, tile: self.tile * factor }
    }

    fn max(self, other: Self) -> Self {
        Self { total: self.total.max(other.total), tile: self.tile.max(other.tile) }
    }

    fn min(self, other: Self) -> Self {
        Self { total: self.total.min(other.total), tile: self.tile.min(other.tile) }
    }

    fn tiles_per_job(self, cores: u32) -> u64 {
        // The last core may start its dearest tile as the others finish.
        match self.total / f64::from(cores) + self.tile <= LIMIT {
            true => u64::MAX,
            false => whole_rounds(LIMIT / self.tile, cores),
        }
    }
}

impl Add for Spread {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { total: self.total + other.total, tile: self.tile + other.tile }
    }
}

/// The tiles or workgroups in so many rounds of the cores, and in at least one.
pub(super) fn whole_rounds(rounds: f64, cores: u32) -> u64 {
    (rounds as u64).max(1).saturating_mul(cores.into())
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::time::Duration;

    use super::*;
    use crate::plan::pace::Lesson;

    const SCREEN: Rect = Rect { min: [0; 2], max: [1280, 720] };
    const TILES: u64 = 80 * 45;

    /// The limits for a frame at 800 MHz, after another that took 4 ms. Each is a shader's cycles
    /// and a number of primitives.
    fn limits(before: Option<(Cycles, f64)>, now: (Cycles, f64)) -> TileLimits {
        let (mut pace, stage) = (Pace::with(4, 2), StageId::new());
        pace.learn(&Lesson::Clock(8e5), Duration::from_millis(1));
        let load = |pace: &mut Pace, (cycles, primitives)| {
            let mut load = FragmentLoad::new(&mut pace.history);
            load.add(stage, ThreadCost { cycles, is_bounded: true }, SCREEN, primitives);
            Arc::new(load)
        };
        if let Some(before) = before {
            let lesson = Lesson::Tiles(load(&mut pace, before), 1.0);
            pace.learn(&lesson, Duration::from_millis(4));
        }
        load(&mut pace, now).limits(&pace, TILES)
    }

    #[test]
    fn a_mesh_starts_small_and_is_then_drawn_whole() {
        let mesh = (30.0, 100_000.0);
        let cold = limits(None, mesh);
        assert!(cold.is_cold && cold.first < 100 && cold.most >= TILES);
        assert!(limits(Some(mesh), mesh).first >= TILES);
    }

    #[test]
    fn a_long_loop_is_cut_however_soon_it_has_ended_so_far() {
        let looping = (20_000.0, 1.0);
        let rounds = limits(Some(looping), looping).most / 4;
        assert!((0.3..=0.4).contains(&(rounds as f64 * 256.0 * 20_000.0 / 800e6)), "{rounds}");
    }

    /// Each quarter's loop could take 350 ms.
    #[test]
    fn meshes_side_by_side_add_up() {
        let mut pace = Pace::with(4, 2);
        pace.learn(&Lesson::Clock(8e5), Duration::from_millis(1));
        let mut load = FragmentLoad::new(&mut pace.history);
        for [x, y] in [[0, 0], [640, 0], [0, 360], [640, 360]] {
            let quarter = Rect { min: [x, y], max: [x + 640, y + 360] };
            let cost = ThreadCost { cycles: 4860.0, is_bounded: true };
            load.add(StageId::new(), cost, quarter, 100.0);
        }
        assert!(load.limits(&pace, TILES).most < TILES / 3);
    }

    #[test]
    fn more_layers_take_more_time() {
        let TileLimits { first, is_cold, .. } = limits(Some((10.0, 1.0)), (10.0, 600.0));
        // Its growth and its cold bound each come to about 25 s, so a job takes half of 160 ms.
        let seconds = 600.0 * 0.004 * first as f64 / TILES as f64;
        assert!(is_cold && (0.05..0.1).contains(&seconds), "{first}");
    }
}
