//! Loads, stores and atomics on buffers, uniform buffers, the stack and shared memory.
//!
//! What a chip reads beyond a uniform buffer, a stack or a workgroup's memory is unknown: here it
//! is poison. A write there would hit another thread's data, and is refused.

use std::sync::atomic::Ordering::SeqCst;

use super::Batch;
use crate::fault::{Fault, Result, known};
use crate::memory::Memory;
use crate::shader::ops::{Address, Atomic, Space, Word};
use crate::shader::{LANES, Mask, POISON, Vec4, lanes_of};

/// The shared memory of the workgroups that run together.
#[derive(Default)]
pub(in crate::shader) struct Shared {
    words: Vec<u32>,
    words_each: usize,
}

impl Shared {
    pub(in crate::shader) fn reset(&mut self, workgroups: usize, bytes_each: u32) {
        self.words_each = bytes_each as usize / 4;
        self.words.clear();
        self.words.resize(workgroups * self.words_each, POISON);
    }
}

/// The stack or shared memory, as the lanes of a batch see it.
struct Local<'a> {
    name: &'static str,
    words: &'a mut [u32],
    /// How many words a lane can reach, and how far apart they are.
    len: u64,
    stride: usize,
    /// A lane's first word is its owner's number times `spacing`.
    owners: &'a [u8; LANES],
    spacing: usize,
}

const LANE_NUMBERS: [u8; LANES] = {
    let mut numbers = [0; LANES];
    let mut lane = 0;
    while lane < LANES {
        numbers[lane] = lane as u8;
        lane += 1;
    }
    numbers
};

impl Local<'_> {
    #[inline]
    fn word(&mut self, lane: usize, index: u64) -> Option<&mut u32> {
        let first = usize::from(self.owners[lane]) * self.spacing;
        (index < self.len).then(|| &mut self.words[first + index as usize * self.stride])
    }

    #[inline]
    fn read(&mut self, lane: usize, address: u64) -> u32 {
        let mut word = |index| self.word(lane, index).map_or(POISON, |word| *word);
        match address % 4 * 8 {
            0 => word(address / 4),
            shift => word(address / 4) >> shift | word(address / 4 + 1) << (32 - shift),
        }
    }

    /// Writes those bits of `value` that are in `bits`.
    #[inline]
    fn write(&mut self, lane: usize, address: u64, value: u32, bits: u32) -> Result<()> {
        let [value, bits] = [value, bits].map(|word| u64::from(word) << (address % 4 * 8));
        for half in 0..2 {
            let [value, bits] = [value, bits].map(|wide| (wide >> (32 * half)) as u32);
            if bits != 0 {
                let Some(word) = self.word(lane, address / 4 + half) else {
                    return Err(self.overrun(address));
                };
                *word = *word & !bits | value & bits;
            }
        }
        Ok(())
    }

    #[cold]
    fn overrun(&self, address: u64) -> Fault {
        Fault::unknown(format!(
            "a write at {address:#x} in {} bytes of {}",
            self.len * 4,
            self.name
        ))
    }
}

/// Reads `bytes`, a power of two up to 16, zero-extended.
#[inline(always)]
fn read_global(memory: &Memory, address: u64, bytes: usize) -> Result<[u32; 4]> {
    Ok(match bytes {
        1 => [memory.read::<u8>(address)?.into(), 0, 0, 0],
        2 => [memory.read::<u16>(address)?.into(), 0, 0, 0],
        4 => [memory.read(address)?, 0, 0, 0],
        8 => memory.read(address).map(|[x, y]: [u32; 2]| [x, y, 0, 0])?,
        _ => memory.read(address)?,
    })
}

fn join(low: u32, high: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

impl Batch<'_> {
    fn addresses(&self, address: &Address) -> [u64; LANES] {
        let [base, base_high] = address.base.map(|word| self.file.row(word));
        let [index, index_high] = address.index.map(|word| self.file.row(word));
        let at = |lane: usize| {
            let scaled = join(index[lane], index_high[lane]) << (address.shift % 64);
            let sum = join(base[lane], base_high[lane]).wrapping_add(scaled);
            sum.wrapping_add_signed(address.offset.into())
        };
        if address.uniform { [at(0); LANES] } else { std::array::from_fn(at) }
    }

    fn local<'s>(&'s mut self, space: Space, shared: &'s mut Shared) -> Local<'s> {
        if space == Space::Stack {
            let words = &mut self.file.stack;
            let len = (words.len() / LANES) as u64;
            Local { name: "stack", words, len, stride: LANES, owners: &LANE_NUMBERS, spacing: 1 }
        } else {
            let (words, spacing, owners) = (&mut shared.words, shared.words_each, &self.workgroup);
            Local { name: "shared memory", words, len: spacing as u64, stride: 1, owners, spacing }
        }
    }

    pub(super) fn effective_address(&self, address: &Address, out: &mut Vec4) {
        for (lane, address) in self.addresses(address).into_iter().enumerate() {
            (out[0][lane], out[1][lane]) = (address as u32, (address >> 32) as u32);
        }
    }

    /// A load of less than a word leaves anything in the rest of that word.
    pub(super) fn load(
        &mut self,
        address: &Address,
        bytes: usize,
        shared: &mut Shared,
        out: &mut Vec4,
    ) -> Result<()> {
        let at = self.addresses(address);
        let out = &mut out[..bytes.div_ceil(4)];
        let (memory, active) = (self.launch.memory, self.active);
        let is_same_for_all =
            address.uniform && !matches!(address.space, Space::Stack | Space::Shared);
        let lanes: Mask = if is_same_for_all { 1 } else { active };
        let mut deliver = |lane: usize, words: [u32; 4]| {
            out.iter_mut().zip(words).for_each(|(row, word)| row[lane] = word);
        };
        match address.space {
            Space::Global => {
                for lane in lanes_of(lanes) {
                    deliver(lane, read_global(memory, at[lane], bytes)?);
                }
            }
            Space::UniformBuffer(index) => {
                let Some(buffer) = self.launch.uniform_buffers.get(usize::from(index)) else {
                    return Err(Fault::unknown(format!(
                        "uniform buffer {index} is beyond the table"
                    )));
                };
                for lane in lanes_of(lanes) {
                    let offset = u64::from(at[lane] as u32);
                    let room = u64::from(buffer.bytes).saturating_sub(offset) as usize;
                    let mut words = [POISON; 4];
                    if room >= bytes {
                        words = read_global(memory, buffer.address + offset, bytes)?;
                    } else if room > 0 {
                        let inside = &mut bytemuck::bytes_of_mut(&mut words)[..room];
                        memory.read_bytes(buffer.address + offset, inside)?;
                    }
                    deliver(lane, words);
                }
            }
            Space::Stack if let Some(rows) = self.stack_rows(address, at[0], bytes) => {
                out.as_flattened_mut().copy_from_slice(rows);
            }
            Space::Stack | Space::Shared => {
                let mut local = self.local(address.space, shared);
                for (row, offset) in out.iter_mut().zip([0, 4, 8, 12]) {
                    for lane in lanes_of(lanes) {
                        row[lane] = local.read(lane, at[lane].wrapping_add(offset));
                    }
                }
            }
        }
        if is_same_for_all {
            out.iter_mut().for_each(|row| *row = [row[0]; LANES]);
        }
        Ok(())
    }

    /// The whole rows that an access covers when every lane makes it alike, as a spill does.
    fn stack_rows(&mut self, address: &Address, at: u64, bytes: usize) -> Option<&mut [u32]> {
        let first = usize::from(u16::try_from(at / 4).ok()?) * LANES;
        let rows = self.file.stack.get_mut(first..first + bytes.div_ceil(4) * LANES);
        rows.filter(|_| address.uniform && at.is_multiple_of(4))
    }

    pub(super) fn store(
        &mut self,
        address: &Address,
        value: [Word; 4],
        byte_mask: u16,
        shared: &mut Shared,
    ) -> Result<()> {
        let at = self.addresses(address);
        let (memory, lanes) = (self.launch.memory, self.active);
        let value = self.file.gather(value);
        let parts = (0..4).map(|n| (4 * n as u64, &value[n], byte_mask >> (4 * n) & 0xf));
        let parts = parts.filter(|&(_, _, bytes)| bytes != 0);
        if address.space == Space::Global {
            // A lane's words go out together, so that the last of several writers wins whole.
            for lane in lanes_of(lanes) {
                let target = memory.rest_of_buffer(at[lane])?;
                for (offset, row, bytes) in parts.clone() {
                    if bytes == 0xf {
                        target.write(offset as usize, row[lane])?;
                        continue;
                    }
                    for byte in lanes_of(bytes.into()) {
                        target.write(offset as usize + byte, (row[lane] >> (8 * byte)) as u8)?;
                    }
                }
            }
            return Ok(());
        }
        let is_spill = address.space == Space::Stack && lanes == self.alive;
        for (offset, row, bytes) in parts {
            if is_spill
                && bytes == 0xf
                && let Some(whole) = self.stack_rows(address, at[0].wrapping_add(offset), 4)
            {
                whole.copy_from_slice(row);
                continue;
            }
            let bits = lanes_of(bytes.into()).fold(0, |bits, byte| bits | 0xff << (8 * byte));
            let mut local = self.local(address.space, shared);
            for lane in lanes_of(lanes) {
                local.write(lane, at[lane].wrapping_add(offset), row[lane], bits)?;
            }
        }
        Ok(())
    }

    pub(super) fn atomic(
        &mut self,
        atomic: &Atomic,
        shared: &mut Shared,
        out: &mut Vec4,
    ) -> Result<()> {
        let at = self.addresses(&atomic.address);
        let memory = self.launch.memory;
        for lane in lanes_of(self.active) {
            // Sign extension keeps the order of signed and of unsigned words.
            let widen =
                |low: u32, high: u32| if atomic.wide { join(low, high) } else { low as i32 as u64 };
            let [operand, compared] = [atomic.operand, atomic.compared]
                .map(|[low, high]| widen(self.file.row(low)[lane], self.file.row(high)[lane]));
            let update = |old: u64| {
                (atomic.update)(widen(old as u32, (old >> 32) as u32), operand, compared)
            };
            let address = at[lane];
            let old = match (atomic.address.space, atomic.wide) {
                (Space::Global, true) => {
                    let (Ok(old) | Err(old)) =
                        memory
                            .atomic_u64(address)?
                            .fetch_update(SeqCst, SeqCst, |old| Some(update(old)));
                    old
                }
                (Space::Global, false) => {
                    let update = |old: u32| Some(update(old.into()) as u32);
                    let (Ok(old) | Err(old)) =
                        memory.atomic_u32(address)?.fetch_update(SeqCst, SeqCst, update);
                    old.into()
                }
                (space, wide) => {
                    known!(
                        address.is_multiple_of(if wide { 8 } else { 4 }),
                        "a misaligned atomic at {address:#x}"
                    );
                    let mut local = self.local(space, shared);
                    let high_address = address.wrapping_add(4);
                    let old = join(local.read(lane, address), local.read(lane, high_address));
                    let new = update(old);
                    local.write(lane, address, new as u32, u32::MAX)?;
                    if wide {
                        local.write(lane, high_address, (new >> 32) as u32, u32::MAX)?;
                    }
                    old
                }
            };
            (out[0][lane], out[1][lane]) = (old as u32, (old >> 32) as u32);
        }
        Ok(())
    }
}
