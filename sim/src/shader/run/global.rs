//! Loads and stores in GPU memory, with an address for each lane.

use bytemuck::Pod;

use crate::fault::Result;
use crate::memory::{Memory, Span};
use crate::shader::{LANES, Mask, Row, Vec4, lanes_of};

/// Finds addresses in GPU memory, remembering the last buffer: most lanes use the same one.
struct Cursor<'m> {
    memory: &'m Memory,
    span: Span<'m>,
}

impl<'m> Cursor<'m> {
    fn new(memory: &'m Memory, address: u64) -> Result<Self> {
        Ok(Self { memory, span: memory.rest_of_buffer(address)? })
    }

    /// The offset of `address` in `self.span`, after moving that if need be.
    #[inline(always)]
    fn seek(&mut self, address: u64) -> Result<usize> {
        let offset = address.wrapping_sub(self.span.address());
        if offset < self.span.len() as u64 {
            return Ok(offset as usize);
        }
        self.span = self.memory.rest_of_buffer(address)?;
        Ok(0)
    }
}

/// Loads a `T` for each lane, and spreads it over `N` rows.
fn gather<T: Pod, const N: usize>(
    memory: &Memory,
    at: &[u64; LANES],
    lanes: Mask,
    out: &mut Vec4,
    words: impl Fn(T) -> [u32; N],
) -> Result<()> {
    let Some(first) = lanes_of(lanes).next() else { return Ok(()) };
    let mut cursor = Cursor::new(memory, at[first])?;
    for lane in lanes_of(lanes) {
        let offset = cursor.seek(at[lane])?;
        let words = words(cursor.span.read(offset)?);
        (0..N).for_each(|n| out[n][lane] = words[n]);
    }
    Ok(())
}

/// Loads `bytes`, a power of two up to 16, for each lane.
pub(super) fn load(
    memory: &Memory,
    at: &[u64; LANES],
    bytes: usize,
    lanes: Mask,
    out: &mut Vec4,
) -> Result<()> {
    memory.afbc.raw_reads.note(lanes_of(lanes).map(|lane| at[lane]));
    match bytes {
        1 => gather(memory, at, lanes, out, |byte: u8| [byte.into()]),
        2 => gather(memory, at, lanes, out, |half: u16| [half.into()]),
        4 => gather(memory, at, lanes, out, |words: [u32; 1]| words),
        8 => gather(memory, at, lanes, out, |words: [u32; 2]| words),
        _ => gather(memory, at, lanes, out, |words: [u32; 4]| words),
    }
}

/// Stores the bytes in `byte_mask`. A lane's go out together, so the last of several writers wins.
pub(super) fn store(
    memory: &Memory,
    at: &[u64; LANES],
    value: [&Row; 4],
    byte_mask: u16,
    lanes: Mask,
) -> Result<()> {
    let Some(first) = lanes_of(lanes).next() else { return Ok(()) };
    let mut cursor = Cursor::new(memory, at[first])?;
    for lane in lanes_of(lanes) {
        let offset = cursor.seek(at[lane])?;
        let words = [value[0][lane], value[1][lane], value[2][lane], value[3][lane]];
        match byte_mask {
            0xf => cursor.span.write(offset, words[0])?,
            0xff => cursor.span.write(offset, [words[0], words[1]])?,
            0xffff => cursor.span.write(offset, words)?,
            _ => {
                for byte in lanes_of(byte_mask.into()) {
                    cursor.span.write(offset + byte, bytemuck::bytes_of(&words)[byte])?;
                }
            }
        }
    }
    Ok(())
}
