//! Polygon lists, and the context that gives them and a heap to the tiler.
//!
//! Sources: Mesa's `pan_tiler.c`, `pan_emit_midgard_tiler` in `pan_desc.c`, and
//! `batch_get_polygon_list` in `pan_cmdstream.c`.

use embla_hw::desc::{TilerContext, TilerHierarchy};
use embla_hw::{Gpu, GpuVa};

use super::arena::Arena;
use super::invocation::count_bits;
use super::storage::PAGE;
use crate::error::Result;
use crate::resource::GpuRange;

/// What a polygon list has for each bin, in its header and in its body.
const BIN_BYTES: [u32; 2] = [8, 512];

/// About as many as the smallest bins of 8192x8192 pixels, which take 136 MB.
const MOST_BINS: u64 = 1 << 18;

/// The shape of a batch's polygon list.
#[derive(Clone, Copy)]
pub(crate) struct PolygonList {
    mask: u16,
    header_bytes: u32,
    body_bytes: u32,
}

impl PolygonList {
    pub(crate) fn new(gpu: Gpu, size: [u32; 2], vertices: u64) -> Self {
        let (mask, [header_bytes, body_bytes]) =
            if gpu.quirks().flat_tiler { flat_bins(size) } else { hierarchy_bins(size, vertices) };
        Self { mask, header_bytes, body_bytes }
    }

    pub(crate) fn bytes(self) -> u64 {
        (self.header_bytes + self.body_bytes).into()
    }

    pub(crate) fn context(self, polygon_list: GpuVa, heap: GpuRange) -> TilerContext {
        TilerContext {
            polygon_list_size: self.body_bytes,
            hierarchy: TilerHierarchy::new().with_mask(self.mask),
            polygon_list,
            polygon_list_body: polygon_list + self.header_bytes.into(),
            heap_start: heap.va,
            heap_end: heap.end(),
        }
    }
}

/// The context of a batch that draws nothing, whose polygon list the CPU writes.
pub(super) fn empty_context(gpu: Gpu, arena: &mut Arena) -> Result<TilerContext> {
    const HEADER: u32 = TilerContext::MIN_HEADER_SIZE;
    /// What a flat tiler must find at the start of the body.
    const FLAT_MARKER: u32 = 0xa000_0000;
    let flat = gpu.quirks().flat_tiler;
    let mut words = [0; HEADER as usize / 4 + 1];
    words[HEADER as usize / 4] = if flat { FLAT_MARKER } else { 0 };
    let polygon_list = arena.upload(bytemuck::cast_slice(&words), PAGE)?;
    let mask = if flat { TilerContext::USER } else { TilerContext::DISABLED };
    Ok(TilerContext {
        polygon_list_size: if flat { HEADER + 4 } else { HEADER },
        hierarchy: TilerHierarchy::new().with_mask(mask),
        polygon_list,
        polygon_list_body: polygon_list + HEADER.into(),
        heap_start: polygon_list,
        heap_end: polygon_list,
    })
}

/// The mask, and the sizes of the header and the body. The smallest bins hold about four
/// vertices each, and the largest cover the framebuffer.
fn hierarchy_bins([width, height]: [u32; 2], vertices: u64) -> (u16, [u32; 2]) {
    let level = |side_bits: u32| side_bits.clamp(4, 12) - 4;
    let bin_area =
        (4 * u64::from(width) * u64::from(height) / vertices.clamp(1, 4 * MOST_BINS)).max(1);
    let largest = level(count_bits(width.max(height)));
    let smallest = level(count_bits(bin_area as u32) / 2).min(largest);
    let levels = smallest..=largest.min(smallest + 7);
    let bins: u32 =
        levels.clone().map(|n| width.div_ceil(16 << n) * height.div_ceil(16 << n)).sum();
    let mask = levels.map(|level| 1u16 << level).sum();
    (mask, BIN_BYTES.map(|bytes| (64 + bins * bytes).next_multiple_of(512)))
}

/// A flat tiler has one size of bin, chosen to give about 64 a side at most.
fn flat_bins(size: [u32; 2]) -> (u16, [u32; 2]) {
    let [x, y] = size.map(|side| (side / 63).next_power_of_two().max(16).ilog2() - 4);
    let bins = size[0].div_ceil(8 << x) * size[1].div_ceil(8 << y);
    ((x | y << 6) as u16, BIN_BYTES.map(|bytes| 512 + bins * bytes / 512 * 512))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn few_vertices_get_few_bins() {
        assert_eq!(hierarchy_bins([1920, 1080], 4), (1 << 6 | 1 << 7, [512, 3072]));
        assert_eq!(hierarchy_bins([1920, 1080], 1 << 20).0, 0xff);
        assert_eq!(hierarchy_bins([1, 1], 3), (1, [512, 1024]));
    }
}
