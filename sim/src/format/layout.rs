//! Where an element lies in a u-interleaved image. Source: Mesa's `pan_tiling.c`.

/// Each bit of the index, moved to twice its position.
const SPREAD: [u8; 16] = [0, 1, 4, 5, 16, 17, 20, 21, 64, 65, 68, 69, 80, 81, 84, 85];

/// The offset of the texel at (`x`, `y`), where `row_stride` is that of a row of 16x16 tiles.
#[inline]
pub(crate) fn tiled_offset(x: u32, y: u32, texel_bytes: usize, row_stride: usize) -> usize {
    let (row, index) = interleave(x, y, 4);
    row * row_stride + index * texel_bytes
}

/// For tiles that are `1 << side_log2` elements square: the row of tiles that holds an element,
/// and its index within that row. In a tile, odd bits are y's and even bits are those of x ^ y.
#[inline]
pub(crate) fn interleave(x: u32, y: u32, side_log2: u32) -> (usize, usize) {
    let spread = |n: u32| usize::from(SPREAD[(n & ((1 << side_log2) - 1) & 15) as usize]);
    let tile = ((x >> side_log2) as usize) << (2 * side_log2);
    ((y >> side_log2) as usize, tile | spread(y) << 1 | spread(x ^ y))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_quad_is_stored_as_a_u() {
        let order = [(0, 0), (1, 0), (1, 1), (0, 1), (2, 0), (2, 2), (0, 2), (0, 15), (16, 0)];
        let offsets = order.map(|(x, y)| tiled_offset(x, y, 1, 1000));
        assert_eq!(offsets, [0, 1, 2, 3, 4, 8, 12, 255, 256]);
        assert_eq!(tiled_offset(17, 32, 4, 2048), 2 * 2048 + 257 * 4);
        assert_eq!(interleave(5, 4, 2), (1, 17));
    }
}
