//! A buffer's bytes as a trace has told them so far.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::Mapping;

pub const PAGE: usize = 4096;
/// Changes closer than this go in one run, since a record's own bytes would cost more.
const LEAST_GAP: usize = 32;
static ZEROS: [u8; PAGE] = [0; PAGE];

/// Starts as zeros, like a new buffer, and holds only the pages that were ever written.
#[derive(Default)]
pub struct Image {
    pages: BTreeMap<usize, Box<[u8; PAGE]>>,
}

impl Image {
    fn page(&self, index: usize) -> &[u8; PAGE] {
        self.pages.get(&index).map_or(&ZEROS, |page| page)
    }

    pub fn read(&self, offset: usize, mut bytes: &mut [u8]) {
        for (index, part) in pieces(offset, bytes.len()) {
            let (own, rest) = bytes.split_at_mut(part.len());
            own.copy_from_slice(&self.page(index)[part]);
            bytes = rest;
        }
    }

    pub fn write(&mut self, offset: usize, mut bytes: &[u8]) {
        for (index, part) in pieces(offset, bytes.len()) {
            let (own, rest) = bytes.split_at(part.len());
            self.pages.entry(index).or_insert_with(|| Box::new(ZEROS))[part].copy_from_slice(own);
            bytes = rest;
        }
    }

    /// The runs in which the first `size` bytes of a mapping differ from this, each with its offset
    /// and the mapping's bytes. A run lies in one page, and may bridge a few equal bytes.
    pub fn changes<'a>(
        &'a self,
        mapping: &'a Mapping,
        size: usize,
    ) -> impl Iterator<Item = (usize, Vec<u8>)> + 'a {
        let mut now = ZEROS;
        pieces(0, size).flat_map(move |(index, part)| {
            let now = &mut now[part.clone()];
            mapping.read(index * PAGE, now);
            let runs = differing_runs(&self.page(index)[part], now).into_iter();
            Vec::from_iter(runs.map(|run| (index * PAGE + run.start, now[run].to_vec())))
        })
    }
}

/// Each page that a range touches, with the part of it that is touched.
fn pieces(offset: usize, len: usize) -> impl Iterator<Item = (usize, Range<usize>)> {
    let end = offset + len;
    (offset / PAGE..end.div_ceil(PAGE)).map(move |index| {
        let start = index * PAGE;
        (index, offset.saturating_sub(start)..(end - start).min(PAGE))
    })
}

fn differing_runs(before: &[u8], after: &[u8]) -> Vec<Range<usize>> {
    let mut runs: Vec<Range<usize>> = Vec::new();
    if before == after {
        return runs;
    }
    for (index, (old, new)) in before.chunks(LEAST_GAP).zip(after.chunks(LEAST_GAP)).enumerate() {
        if old == new {
            continue;
        }
        let differs = |&at: &usize| old[at] != new[at];
        let first = index * LEAST_GAP + (0..new.len()).find(differs).unwrap_or(0);
        let end = index * LEAST_GAP + (0..new.len()).rfind(differs).unwrap_or(0) + 1;
        match runs.last_mut() {
            Some(last) if first - last.end < LEAST_GAP => last.end = end,
            _ => runs.push(first..end),
        }
    }
    runs
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_cross_pages_and_the_rest_is_zero() {
        let (mut image, mut bytes) = (Image::default(), [9; 5]);
        image.write(PAGE - 1, &[1, 2, 3]);
        image.read(PAGE - 2, &mut bytes);
        assert_eq!(bytes, [0, 1, 2, 3, 0]);
    }

    #[test]
    fn near_changes_share_a_run() {
        let mut after = ZEROS;
        [30, 40, 100, PAGE - 1].into_iter().for_each(|at| after[at] = 1);
        assert_eq!(differing_runs(&ZEROS, &after), [30..41, 100..101, PAGE - 1..PAGE]);
    }
}
