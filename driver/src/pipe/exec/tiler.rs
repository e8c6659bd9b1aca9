//! The tiler's memory: polygon lists and heaps.
//!
//! Sources: Mesa's `pan_tiler.c`, `pan_emit_midgard_tiler` in `pan_desc.c`, and
//! `batch_get_polygon_list` in `pan_cmdstream.c`.

use embla_hw::GpuVa;
use embla_hw::desc::{TilerContext, TilerHierarchy};
use embla_winsys::{Bo, BoFlags};

use super::chain::count_bits;
use super::queue::{Queue, Ticket};
use super::storage::{PAGE, Reused};
use crate::pipe::shortage::persist;
use crate::pipe::{Error, Result};

/// Addresses only: the kernel adds pages as the tiler touches them.
const HEAP_BYTES: u32 = 128 << 20;
/// What a polygon list has for each bin, in its header and in its body.
const BIN_BYTES: [u32; 2] = [8, 512];

/// What a batch holds from its first vertex job to its last fragment job. With two of these, one
/// batch's vertices overlap the fragments of the batch before.
#[derive(Default)]
pub(super) struct TilerMemory {
    heap: Option<Bo>,
    polygon_list: Reused,
    pub(super) stacks: Reused,
    /// The last fragment job that reads all this.
    pub(super) busy_until: Ticket,
}

impl TilerMemory {
    pub(super) fn context(
        &mut self,
        queue: &mut Queue,
        size: [u32; 2],
        vertices: u64,
    ) -> Result<TilerContext> {
        let heap = match &mut self.heap {
            Some(heap) => heap,
            none => {
                let heap = persist(|| Bo::new(&queue.device.kernel, HEAP_BYTES, BoFlags::HEAP));
                none.insert(heap.map_err(|_| Error::OutOfDeviceMemory)?)
            }
        };
        let flat = queue.device.gpu().model.quirks().flat_tiler;
        let (mask, [header, body]) =
            if flat { flat_bins(size) } else { hierarchy_bins(size, vertices) };
        let polygon_list = self.polygon_list.reserve(queue, (header + body).into())?;
        Ok(TilerContext {
            polygon_list_size: body,
            hierarchy: TilerHierarchy::new().with_mask(mask),
            polygon_list,
            polygon_list_body: polygon_list + header.into(),
            heap_start: GpuVa(heap.address()),
            heap_end: GpuVa(heap.address()) + HEAP_BYTES.into(),
        })
    }
}

/// The context of a batch that draws nothing, whose polygon list the CPU writes.
pub(super) fn empty_context(queue: &mut Queue) -> Result<TilerContext> {
    const HEADER: u32 = TilerContext::MIN_HEADER_SIZE;
    /// What a flat tiler must find at the start of the body.
    const FLAT_MARKER: u32 = 0xa000_0000;
    let flat = queue.device.gpu().model.quirks().flat_tiler;
    let mut words = [0; HEADER as usize / 4 + 1];
    words[HEADER as usize / 4] = if flat { FLAT_MARKER } else { 0 };
    let polygon_list = queue.arena.upload(bytemuck::cast_slice(&words), PAGE)?;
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
    let bin_area = (4 * u64::from(width) * u64::from(height) / vertices.max(1)).max(1);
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
