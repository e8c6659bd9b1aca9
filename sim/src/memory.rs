//! The GPU's view of memory: address translation, and access from many host threads.
//!
//! Addresses are plain `u64`s here, as shaders and descriptors hold them. The bytes are shared
//! with the program under test and between modelled cores, so they are only ever copied, never
//! borrowed: a race in the program gives a mixture of values, as it does on the chip.

use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64};

use bytemuck::Pod;
use memmap2::MmapRaw;

use crate::fault::{Fault, Result};

pub(crate) const PAGE_SIZE: u64 = 4096;
/// The kernel hands out addresses below this.
pub(crate) const ADDRESS_LIMIT: u64 = 1 << 32;

/// One GPU address space.
pub(crate) struct Memory {
    /// For each page, the index of its mapping; slot 0 stays empty.
    pages: Vec<u32>,
    mappings: Vec<Option<Mapping>>,
    free_slots: Vec<u32>,
}

struct Mapping {
    start: u64,
    host: Arc<MmapRaw>,
    executable: bool,
}

fn page_range(start: u64, len: usize) -> std::ops::Range<usize> {
    (start / PAGE_SIZE) as usize..(start + len as u64).div_ceil(PAGE_SIZE) as usize
}

impl Memory {
    pub(crate) fn new() -> Self {
        let pages = vec![0; (ADDRESS_LIMIT / PAGE_SIZE) as usize];
        Self { pages, mappings: vec![None], free_slots: Vec::new() }
    }

    /// Makes `host` visible at the page-aligned address `start`.
    pub(crate) fn map(&mut self, start: u64, host: Arc<MmapRaw>, executable: bool) {
        let slot = self.free_slots.pop().unwrap_or_else(|| {
            self.mappings.push(None);
            self.mappings.len() as u32 - 1
        });
        self.pages[page_range(start, host.len())].fill(slot);
        self.mappings[slot as usize] = Some(Mapping { start, host, executable });
    }

    /// Removes the mapping that begins at `start`.
    pub(crate) fn unmap(&mut self, start: u64) {
        let slot = self.pages[(start / PAGE_SIZE) as usize];
        if let Some(mapping) = self.mappings[slot as usize].take() {
            self.pages[page_range(start, mapping.host.len())].fill(0);
            self.free_slots.push(slot);
        }
    }

    #[inline]
    fn mapping(&self, address: u64) -> Result<&Mapping> {
        let page = usize::try_from(address / PAGE_SIZE).ok();
        let slot = page.and_then(|page| self.pages.get(page)).copied().unwrap_or(0);
        self.mappings[slot as usize].as_ref().ok_or_else(|| Fault::page(address, "no buffer"))
    }

    /// Everything from `address` to the end of its buffer.
    #[inline]
    pub(crate) fn rest_of_buffer(&self, address: u64) -> Result<Span<'_>> {
        let Mapping { start, host, .. } = self.mapping(address)?;
        let whole =
            Span { address: *start, host: host.as_mut_ptr(), len: host.len(), memory: PhantomData };
        let offset = (address - start) as usize;
        whole.slice(offset, whole.len.saturating_sub(offset))
    }

    /// Like [`Self::rest_of_buffer`], for instruction fetch.
    pub(crate) fn code(&self, address: u64) -> Result<Span<'_>> {
        if !self.mapping(address)?.executable {
            return Err(Fault::rule(13, "code lies in a NOEXEC buffer").at(address));
        }
        self.rest_of_buffer(address)
    }

    /// `len` bytes of one buffer, translated once for many accesses.
    #[inline]
    pub(crate) fn span(&self, address: u64, len: usize) -> Result<Span<'_>> {
        self.rest_of_buffer(address)?.slice(0, len)
    }

    #[inline]
    pub(crate) fn read<T: Pod>(&self, address: u64) -> Result<T> {
        self.rest_of_buffer(address)?.read(0)
    }

    #[inline]
    pub(crate) fn write<T: Pod>(&self, address: u64, value: T) -> Result<()> {
        self.rest_of_buffer(address)?.write(0, value)
    }

    #[inline]
    pub(crate) fn read_bytes(&self, address: u64, out: &mut [u8]) -> Result<()> {
        self.rest_of_buffer(address)?.read_bytes(0, out)
    }

    #[cfg(test)]
    pub(crate) fn write_bytes(&self, address: u64, bytes: &[u8]) -> Result<()> {
        self.rest_of_buffer(address)?.write_bytes(0, bytes)
    }

    pub(crate) fn atomic_u32(&self, address: u64) -> Result<&AtomicU32> {
        let host = self.aligned(address, 4)?;
        // SAFETY: `aligned` checked bounds and alignment, and `&self` keeps the mapping.
        Ok(unsafe { AtomicU32::from_ptr(host.cast()) })
    }

    pub(crate) fn atomic_u64(&self, address: u64) -> Result<&AtomicU64> {
        let host = self.aligned(address, 8)?;
        // SAFETY: `aligned` checked bounds and alignment, and `&self` keeps the mapping.
        Ok(unsafe { AtomicU64::from_ptr(host.cast()) })
    }

    /// Host mappings start on a page, so a GPU address and its host address are equally aligned.
    fn aligned(&self, address: u64, size: usize) -> Result<*mut u8> {
        if !address.is_multiple_of(size as u64) {
            return Err(Fault::unknown(format!("a misaligned {size}-byte atomic")).at(address));
        }
        Ok(self.span(address, size)?.host)
    }

    /// For unit tests: a new executable buffer that starts with `bytes`, and its address.
    #[cfg(test)]
    pub(crate) fn add_buffer(&mut self, bytes: &[u8]) -> u64 {
        let ends = self.mappings.iter().flatten().map(|m| m.start + m.host.len() as u64);
        let start = ends.max().unwrap_or(32 << 20) + PAGE_SIZE;
        let len = bytes.len().max(1).next_multiple_of(PAGE_SIZE as usize);
        self.map(start, Arc::new(memmap2::MmapMut::map_anon(len).unwrap().into()), true);
        self.write_bytes(start, bytes).unwrap();
        start
    }
}

/// A translated range of one buffer. An access outside it is a page fault.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Span<'m> {
    address: u64,
    host: *mut u8,
    len: usize,
    memory: PhantomData<&'m Memory>,
}

// SAFETY: a span only copies plain bytes to and from a mapping that outlives it.
unsafe impl Send for Span<'_> {}
// SAFETY: as for `Send`.
unsafe impl Sync for Span<'_> {}

impl Span<'_> {
    /// The GPU address of the first byte.
    #[inline]
    pub(crate) fn address(&self) -> u64 {
        self.address
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub(crate) fn slice(&self, offset: usize, len: usize) -> Result<Self> {
        if offset > self.len || len > self.len - offset {
            return Err(self.overrun(offset, len));
        }
        let address = self.address + offset as u64;
        Ok(Self { address, host: self.host.wrapping_add(offset), len, memory: PhantomData })
    }

    #[cold]
    fn overrun(&self, offset: usize, len: usize) -> Fault {
        let end = self.address + self.len as u64;
        let message = format!("memory ends at {end:#x}, short of {len} bytes");
        Fault::page(self.address.wrapping_add(offset as u64), message)
    }

    #[inline]
    pub(crate) fn read<T: Pod>(&self, offset: usize) -> Result<T> {
        let source = self.slice(offset, size_of::<T>())?.host;
        // SAFETY: `slice` checked the bounds, and any bits are a valid `Pod`.
        Ok(unsafe { source.cast::<T>().read_unaligned() })
    }

    #[inline]
    pub(crate) fn write<T: Pod>(&self, offset: usize, value: T) -> Result<()> {
        let target = self.slice(offset, size_of::<T>())?.host;
        // SAFETY: `slice` checked the bounds, and no reference points into GPU memory.
        unsafe { target.cast::<T>().write_unaligned(value) };
        Ok(())
    }

    #[inline]
    pub(crate) fn read_bytes(&self, offset: usize, out: &mut [u8]) -> Result<()> {
        let source = self.slice(offset, out.len())?.host;
        // SAFETY: `slice` checked the bounds, and `out` cannot lie in GPU memory.
        unsafe { source.copy_to_nonoverlapping(out.as_mut_ptr(), out.len()) };
        Ok(())
    }

    #[inline]
    pub(crate) fn write_bytes(&self, offset: usize, bytes: &[u8]) -> Result<()> {
        let target = self.slice(offset, bytes.len())?.host;
        // SAFETY: `slice` checked the bounds, and `bytes` cannot lie in GPU memory.
        unsafe { target.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fault::Cause;

    #[test]
    fn accesses_stop_at_the_end_of_a_buffer() {
        let mut memory = Memory::new();
        let address = memory.add_buffer(&[1, 2, 3, 4, 5]);
        assert_eq!(memory.read::<u32>(address + 1), Ok(0x0504_0302));
        for bad in [0, address + PAGE_SIZE - 3, address + ADDRESS_LIMIT, u64::MAX] {
            assert_eq!(memory.read::<u32>(bad).unwrap_err().cause(), Cause::Page);
        }
        memory.unmap(address);
        assert_eq!(memory.write(address, 0u8).unwrap_err().cause(), Cause::Page);
    }
}
