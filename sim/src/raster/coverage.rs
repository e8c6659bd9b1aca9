//! Finds the pixels of a block in which a shape covers one sample position.

use super::setup::{Edge, Shape};
use super::{Rect, SUBPIXELS, SamplePosition};

/// The side of the squares that host threads render: four of the hardware's tiles.
pub(crate) const BLOCK_SIZE: u32 = 32;

/// A bit for each pixel of a block, a word for each row.
pub(crate) type Rows = [u32; BLOCK_SIZE as usize];

impl Edge {
    fn at(&self, x: i64, y: i64) -> i64 {
        self.a * x + self.b * y + self.c
    }

    /// The least and greatest value over a box of subpixels.
    fn range(&self, [x0, y0]: [i64; 2], [x1, y1]: [i64; 2]) -> (i64, i64) {
        let (across, down) = (self.a * (x1 - x0), self.b * (y1 - y0));
        let corner = self.at(x0, y0);
        (corner + across.min(0) + down.min(0), corner + across.max(0) + down.max(0))
    }
}

/// The low `count` bits, for any count.
fn low_bits(count: i64) -> u32 {
    ((1u64 << count.clamp(0, 32)) - 1) as u32
}

fn subpixel(x: u32, y: u32, sample: SamplePosition) -> [i64; 2] {
    [i64::from(x) * SUBPIXELS + sample[0], i64::from(y) * SUBPIXELS + sample[1]]
}

impl Shape {
    /// False only if no sample in `area` can be covered.
    pub(crate) fn may_touch(&self, area: Rect) -> bool {
        let (first, last) =
            (subpixel(area.x0, area.y0, [0; 2]), subpixel(area.x1, area.y1, [0; 2]));
        self.edges.iter().all(|edge| edge.range(first, last).1 >= 0)
    }

    /// A bit for each of `samples` that is covered in one pixel.
    pub(crate) fn samples_in(&self, [x, y]: [u32; 2], samples: &[SamplePosition]) -> u32 {
        samples.iter().rev().fold(0, |mask, &sample| {
            let [x, y] = subpixel(x, y, sample);
            mask << 1 | u32::from(self.edges.iter().all(|edge| edge.at(x, y) >= 0))
        })
    }

    /// The pixels of `area`, which lies in one block and is not empty, that are covered at `sample`.
    pub(crate) fn cover(&self, area: Rect, sample: SamplePosition) -> Rows {
        let mut covered = Rows::default();
        let rows = &mut covered[(area.y0 % BLOCK_SIZE) as usize..][..(area.y1 - area.y0) as usize];
        let (left, width) = (area.x0 % BLOCK_SIZE, area.x1 - area.x0);
        rows.fill(low_bits(width.into()) << left);

        let first = subpixel(area.x0, area.y0, sample);
        let last = subpixel(area.x1 - 1, area.y1 - 1, sample);
        for edge in self.edges.iter().filter(|edge| edge.range(first, last).0 < 0) {
            let step = edge.a * SUBPIXELS;
            let mut value = edge.at(first[0], first[1]);
            for row in rows.iter_mut() {
                let inside = match (value >= 0, value + step * i64::from(width - 1) >= 0) {
                    (true, true) => !0,
                    (false, false) => 0,
                    (true, false) => low_bits(value / -step + 1),
                    (false, true) => !low_bits((-value - 1) / step + 1),
                };
                *row &= inside << left;
                value += edge.b * SUBPIXELS;
            }
        }
        covered
    }
}
