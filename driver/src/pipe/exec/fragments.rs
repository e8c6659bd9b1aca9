//! A batch's fragment jobs, each with as many tiles as a chain has time for.

use embla_hw::desc::{FragmentJob, FramebufferPointer, JobControl, JobHeader, JobType, TileBounds};

use super::queue::Queue;
use crate::pipe::{Rect, Result, TILE};

/// Renders the tiles that `bounds` reaches, each of which is guessed to take `tile_cost` cycles.
pub(super) fn submit(
    queue: &mut Queue,
    framebuffer: FramebufferPointer,
    bounds: Rect,
    tile_cost: u64,
) -> Result<()> {
    let is_whole = queue.device.options.fallbacks.whole_passes;
    let most = if is_whole { u64::MAX } else { queue.pace.budget() / tile_cost };
    for tiles in tile_runs(bounds, most) {
        let control = JobControl::new().with_job_type(JobType::Fragment).with_index(1);
        let job = FragmentJob {
            header: JobHeader { control, ..Default::default() },
            bounds: TileBounds::new()
                .with_min_x(tiles.min[0])
                .with_min_y(tiles.min[1])
                .with_max_x(tiles.max[0] - 1)
                .with_max_y(tiles.max[1] - 1),
            framebuffer,
            ..Default::default()
        };
        let (job, [across, down]) = (queue.arena.emit(&job)?, tiles.size());
        queue.submit_fragment(job, tile_cost * u64::from(across * down))?;
    }
    Ok(())
}

/// Rectangles, counted in tiles, that cover `pixels` with `most` tiles each, or with one.
fn tile_runs(pixels: Rect, most: u64) -> impl Iterator<Item = Rect> {
    let tiles = Rect {
        min: pixels.min.map(|min| min / TILE),
        max: pixels.max.map(|max| max.div_ceil(TILE)),
    };
    let most = most.clamp(1, u32::MAX.into()) as u32;
    let across = tiles.size()[0].min(most);
    let down = (most / across).min(tiles.size()[1]);
    let starts =
        move |axis: usize, step: u32| (tiles.min[axis]..tiles.max[axis]).step_by(step as usize);
    starts(1, down).flat_map(move |y| {
        starts(0, across)
            .map(move |x| Rect { min: [x, y], max: [x + across, y + down] }.intersection(tiles))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_cover_each_tile_once() {
        let pixels = Rect { min: [17, 0], max: [81, 33] };
        for most in [0, 2, 5, 11, 1000] {
            let mut tiles = Vec::new();
            for run in tile_runs(pixels, most) {
                let before = tiles.len();
                tiles.extend(
                    (run.min[0]..run.max[0])
                        .flat_map(|x| (run.min[1]..run.max[1]).map(move |y| (x, y))),
                );
                assert!((tiles.len() - before) as u64 <= most.max(1));
            }
            tiles.sort_unstable();
            assert_eq!(tiles, Vec::from_iter((1..6).flat_map(|x| (0..3).map(move |y| (x, y)))));
        }
    }
}
