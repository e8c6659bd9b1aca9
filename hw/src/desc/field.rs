//! Field encodings that several descriptors share.

use std::fmt;

use crate::GpuVa;
use crate::declare::{Flaw, Inspect, Inspector, Packed};

/// Bits that Mesa leaves zero. Named, so that `Debug` shows them and the model refuses them.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(transparent)]
pub struct Reserved(pub u32);

impl Reserved {
    pub const fn from_bits(bits: u32) -> Self {
        Self(bits)
    }

    pub const fn into_bits(self) -> u32 {
        self.0
    }
}

impl fmt::Debug for Reserved {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.0)
    }
}

impl Packed for Reserved {
    const SIZE: usize = 4;

    #[inline]
    fn read(bytes: &[u8]) -> Self {
        Self(u32::read(bytes))
    }

    #[inline]
    fn write(&self, bytes: &mut [u8]) {
        self.0.write(bytes);
    }
}

impl Inspect for Reserved {
    fn inspect(&self, field: &'static str, inspector: &mut Inspector<'_>) {
        if self.0 != 0 {
            inspector.reject(Flaw::Reserved(field));
        }
    }
}

/// A count in eight bits: an odd number up to 15 times a power of two. The default is 1.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Padded(u8);

impl Padded {
    /// `None` unless `count` has exactly that form.
    pub const fn new(count: u32) -> Option<Self> {
        let shift = count.trailing_zeros();
        if count == 0 || count >> shift > 15 {
            return None;
        }
        Some(Self::from_parts(shift as u8, (count >> shift >> 1) as u8))
    }

    /// From the fields that `v5.xml` calls "Divisor R" and "Divisor P" (or "Divisor E").
    pub const fn from_parts(shift: u8, half_odd: u8) -> Self {
        assert!(shift < 32 && half_odd < 8);
        Self(shift | half_odd << 5)
    }

    pub const fn shift(self) -> u8 {
        self.0 & 31
    }

    /// The odd factor, halved and rounded down.
    pub const fn half_odd(self) -> u8 {
        self.0 >> 5
    }

    pub const fn get(self) -> u64 {
        (2 * self.half_odd() as u64 + 1) << self.shift()
    }

    pub const fn from_bits(bits: u8) -> Self {
        Self(bits)
    }

    pub const fn into_bits(self) -> u8 {
        self.0
    }
}

impl fmt::Debug for Padded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} << {}", 2 * self.half_odd() + 1, self.shift())
    }
}

impl Inspect for Padded {}

pub(super) const fn plus_one(stored: u32) -> u32 {
    stored + 1
}

pub(super) const fn minus_one(count: u32) -> u32 {
    count.checked_sub(1).expect("the hardware cannot count zero of these")
}

/// For a size or offset that is stored without its `BITS` low bits.
pub(super) const fn widen<const BITS: u32>(stored: u32) -> u32 {
    stored << BITS
}

pub(super) const fn narrow<const BITS: u32>(bytes: u32) -> u32 {
    assert!(bytes.trailing_zeros() >= BITS, "misaligned size or offset");
    bytes >> BITS
}

/// For a pointer that is stored without its `BITS` low bits.
pub(super) const fn widen_va<const BITS: u32>(stored: u64) -> GpuVa {
    GpuVa(stored << BITS)
}

pub(super) const fn narrow_va<const BITS: u32>(va: GpuVa) -> u64 {
    assert!(va.is_aligned(1 << BITS), "misaligned pointer");
    va.0 >> BITS
}
