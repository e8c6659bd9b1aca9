//! The checksums of transaction elimination, with which the GPU skips writing a tile that has not
//! changed. Source: Mesa's `pan_layout.c` and `pan_resource.c`.

/// The side of the tile that a checksum covers, in pixels.
pub const TILE: u32 = 16;
/// Of one checksum.
pub const BYTES: u32 = 8;
/// The most that a pixel's samples may take together: a tile must fit the write-back buffer.
pub const MAX_PIXEL_BYTES: u32 = 4;
/// The GPU fetches the checksums of squares of this many pixels.
const REGION: u32 = 32;

const fn tiles(pixels: u32) -> u32 {
    pixels.next_multiple_of(REGION) / TILE
}

pub const fn row_stride(width: u32) -> u32 {
    tiles(width) * BYTES
}

pub const fn buffer_bytes(width: u32, height: u32) -> u64 {
    row_stride(width) as u64 * tiles(height) as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_buffer_covers_whole_regions() {
        assert_eq!((row_stride(1280), buffer_bytes(1280, 720)), (640, 640 * 46));
        assert_eq!(buffer_bytes(1, 33), 2 * 4 * 8);
    }
}
