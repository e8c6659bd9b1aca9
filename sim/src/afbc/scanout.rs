//! The decoder of a device beside the GPU, such as a display controller.

use embla_hw::afbc::{HEADER_BYTES, Layout, MODIFIER, MODIFIER_YTR, Mode, SUPERBLOCK};

use super::coding::{Coding, Form, Header, PIXELS, position};

/// The rows of a frame of four 8-bit channels, without gaps. Gives `None` if the buffer is too short
/// for it, or was not written with this modifier and width.
pub fn scan_out_afbc(buffer: &[u8], modifier: u64, width: u32, height: u32) -> Option<Vec<u8>> {
    let layout = Layout::new(Mode::R8G8B8A8, width, height);
    let ytr = [MODIFIER, MODIFIER_YTR].iter().position(|&it| it == modifier)? == 1;
    let coding = Coding::new(Form { mode: layout.mode, ytr, columns: layout.columns });
    let buffer = buffer.get(..usize::try_from(layout.bytes()).ok()?)?;
    let decode = |&header: &[u8; HEADER_BYTES as usize]| match u128::from_le_bytes(header) {
        0 => Some([0; PIXELS]),
        bits => {
            let Header { offset, sizes } = Header::from_bits(bits);
            coding.decode(buffer.get(offset as usize..)?).filter(|it| coding.estimate(it) == sizes)
        }
    };
    let headers = &buffer.as_chunks().0[..layout.superblocks() as usize];
    let superblocks = headers.iter().map(decode).collect::<Option<Vec<_>>>()?;
    let pixel = |index| {
        let (x, y) = (index % width, index / width);
        superblocks[(y / SUPERBLOCK * layout.columns + x / SUPERBLOCK) as usize][position(x, y)]
    };
    Some((0..width * height).map(pixel).flat_map(u32::to_le_bytes).collect())
}
