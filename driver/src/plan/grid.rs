//! Cutting a grid of workgroups or tiles into boxes, one for each job.

/// Boxes are taken in order along x, then y, then z.
pub(super) struct Grid {
    size: [u32; 3],
    /// The most that a box may have along each axis.
    widest: [u32; 3],
    next: [u32; 3],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct GridBox {
    pub(super) first: [u32; 3],
    pub(super) count: [u32; 3],
}

impl GridBox {
    pub(super) fn cells(self) -> u64 {
        self.count.into_iter().map(u64::from).product()
    }
}

impl Grid {
    pub(super) fn new(size: [u32; 3], widest: [u32; 3]) -> Self {
        Self { size, widest, next: [0; 3] }
    }

    pub(super) fn is_done(&self) -> bool {
        self.next[2] == self.size[2] || self.size.contains(&0)
    }

    /// The next box, which has at most `most` cells, or one. Where it can, it has a multiple of
    /// `round`, so that no core idles at its end.
    pub(super) fn take(&mut self, most: u64, round: u32) -> Option<GridBox> {
        if self.is_done() {
            return None;
        }
        let mut part = GridBox { first: self.next, count: [1; 3] };
        for axis in 0..3 {
            let (each, left) = (part.cells(), self.size[axis] - self.next[axis]);
            let mut count = (most / each).clamp(1, left.min(self.widest[axis]).into());
            if count < left.into() {
                let mut fewer = (1..=count).rev().take(round as usize);
                count = fewer.find(|n| (n * each).is_multiple_of(round.into())).unwrap_or(count);
            }
            part.count[axis] = count as u32;
            // Only whole rows can be stacked, and only whole slices.
            if part.count[axis] < self.size[axis] || axis == 2 {
                self.advance(axis, part.count[axis]);
                break;
            }
        }
        Some(part)
    }

    fn advance(&mut self, axis: usize, count: u32) {
        self.next[axis] += count;
        for axis in axis..2 {
            if self.next[axis] == self.size[axis] {
                (self.next[axis], self.next[axis + 1]) = (0, self.next[axis + 1] + 1);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn boxes_cover_each_cell_once_as_their_size_changes() {
        let size = [7, 5, 3];
        for (first, growth) in [(0, 1), (2, 1), (1, 2), (4, 3), (36, 1), (1000, 1)] {
            let (mut grid, mut most) = (Grid::new(size, [7, 4, 3]), first);
            let mut seen = vec![0; 105];
            while let Some(part) = grid.take(most, 4) {
                assert!(part.cells() <= most.max(1) && part.count[1] <= 4);
                let [x, y, z] = [0, 1, 2].map(|i| part.first[i]..part.first[i] + part.count[i]);
                let rows = z.flat_map(|z| y.clone().map(move |y| 7 * (5 * z + y)));
                rows.for_each(|row| x.clone().for_each(|x| seen[(row + x) as usize] += 1));
                most *= growth;
            }
            assert_eq!(seen, [1; 105]);
        }
    }

    #[test]
    fn boxes_hold_whole_rounds() {
        let mut grid = Grid::new([6, 100, 1], [u32::MAX; 3]);
        assert_eq!([47, 5].map(|most| grid.take(most, 4).unwrap().count), [[6, 6, 1], [4, 1, 1]]);
    }
}
