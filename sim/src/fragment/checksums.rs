//! Transaction elimination: a tile whose checksum is the one in memory is not written.
//!
//! No source gives the function. The model's covers a whole tile's pixels in their memory format
//! and nothing else, and as with a CRC, a tile of zeros gives zero. So no value is safe to
//! invalidate a checksum with. Sources: Mesa's `pan_desc.c` and `pan_resource.c`.

use embla_hw::crc::{self, BYTES, MAX_PIXEL_BYTES, TILE};
use embla_hw::desc::BlockFormat;

use super::tile::place_of;
use super::writeback::Plane;
use crate::descriptor::require_aligned;
use crate::fault::{Fault, Result, known, require};
use crate::generation::Attachments;
use crate::memory::{Memory, Span};
use crate::planted::{self, Defect};
use crate::raster::Rect;
use crate::usage::note_text;

/// The rule of `docs/hardware.md` for checksums.
const RULE: u8 = 26;

/// Those of the first target.
pub(super) struct Checksums<'m> {
    span: Span<'m>,
    row_stride: usize,
    reads: bool,
    writes: bool,
}

impl<'m> Checksums<'m> {
    /// `pixel_bytes` is what the first target writes of each pixel, if it is written at all.
    pub(super) fn new(
        memory: &'m Memory,
        attachments: &Attachments,
        pixel_bytes: Option<usize>,
    ) -> Result<Option<Self>> {
        let parameters = attachments.framebuffer.parameters;
        let (reads, writes) = (parameters.zs.crc_read(), parameters.zs.crc_write());
        if !reads && !writes {
            return Ok(None);
        }
        let Some(extension) = attachments.zs else {
            return Err(Fault::rule(RULE, "checksums have nowhere to go"));
        };
        let (targets, pixels) =
            (attachments.targets.len(), 1 << parameters.layout.tile_size_log2());
        require!(targets == 1, RULE, "checksums with {targets} targets");
        require!(pixels == TILE * TILE, RULE, "checksums with tiles of {pixels} pixels");
        known!(pixel_bytes.is_some(), "checksums of a target that is not written");
        let bytes = pixel_bytes.unwrap_or_default();
        require!(bytes <= MAX_PIXEL_BYTES as usize, RULE, "checksums with {bytes} bytes a pixel");

        const FIELD: &str = "ZsExtension.crc_base";
        let (width, height) = (parameters.extent.width(), parameters.extent.height());
        let (stride, row) = (extension.crc_row_stride, crc::row_stride(width));
        require!(
            stride >= row && stride.is_multiple_of(crc::row_stride(1)),
            RULE,
            "a stride of {stride} bytes for the checksums of {width} pixels"
        );
        require_aligned(extension.crc_base, 64, FIELD)?;
        let len = crc::buffer_bytes(width, height) / u64::from(row) * u64::from(stride);
        let span = memory.span(extension.crc_base.0, usize::try_from(len).unwrap_or(usize::MAX));
        let span = span.map_err(|fault| fault.field(FIELD))?;

        let writeback = attachments.targets[0].writeback;
        let access = match (reads, writes) {
            (true, true) => "read and write",
            (true, false) => "read",
            _ => "write",
        };
        let clean = if writeback.clean_pixel_write() { "all" } else { "drawn" };
        let layout = writeback.block_format();
        note_text("checksum.access", format_args!("{access} of {clean} tiles"));
        note_text("checksum.layout", format_args!("{layout:?} {:?}", writeback.msaa()));
        note_text("checksum.wider_than_framebuffer", format_args!("{}", stride > row));
        note_text("checksum.format", format_args!("{:?}", writeback.format()));
        if parameters.zs.depth_write() && extension.writeback.zs_block_format() == BlockFormat::Afbc
        {
            note_text("checksum.beside", format_args!("AFBC depth"));
        }
        Ok(Some(Self { span, row_stride: stride as usize, reads, writes }))
    }

    /// The bytes that are read and written for a tile.
    pub(super) fn traffic(&self) -> [u64; 2] {
        [self.reads, self.writes].map(|does| u64::from(does) * u64::from(BYTES))
    }

    /// Takes a tile's new checksum, and says whether the tile can be skipped.
    pub(super) fn eliminates(&self, tile: Rect, checksum: u64) -> Result<bool> {
        let at = (tile.y0 / TILE) as usize * self.row_stride + (tile.x0 / TILE * BYTES) as usize;
        let matches = self.span.read::<u64>(at)? == checksum;
        if self.writes {
            self.span.write(at, checksum)?;
        }
        Ok(self.reads && (matches || planted::is(Defect::ChecksumsAlwaysMatch)))
    }
}

/// Adds one layer of a tile, whose pixels have `bytes` bytes, to a checksum that starts as zero.
pub(super) fn add(checksum: u64, tile: Rect, plane: &Plane, bytes: usize) -> u64 {
    let stir = |sum: u64, bits: u64| {
        let product = (sum ^ bits).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        product ^ product >> 29
    };
    let mask = u32::MAX >> (32 - 8 * bytes);
    // Four sums, since the host's multiplications overlap only if they are independent.
    let mut sums = [0; 4];
    for y in (tile.y0..tile.y0 + TILE).step_by(2) {
        let quads = &plane[4 * usize::from(place_of(tile.x0, y))..][..2 * TILE as usize];
        for eight in quads.as_chunks::<8>().0 {
            for (sum, [a, b]) in sums.iter_mut().zip(eight.as_chunks().0) {
                *sum = stir(*sum, u64::from(a & mask) << 32 | u64::from(b & mask));
            }
        }
    }
    sums.into_iter().fold(checksum, stir)
}
