//! Addresses in the GPU's address space.

use std::fmt;
use std::ops::{Add, AddAssign, Sub};

/// An address as the GPU sees it.
#[derive(
    Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, bytemuck::Pod, bytemuck::Zeroable,
)]
#[repr(transparent)]
pub struct GpuVa(pub u64);

impl GpuVa {
    /// What descriptors hold in place of a pointer that they do not need.
    pub const NULL: Self = Self(0);

    pub const fn is_null(self) -> bool {
        self.0 == 0
    }

    pub const fn is_aligned(self, alignment: u64) -> bool {
        self.0.is_multiple_of(alignment)
    }

    pub const fn align_up(self, alignment: u64) -> Self {
        Self(self.0.next_multiple_of(alignment))
    }

    pub const fn align_down(self, alignment: u64) -> Self {
        Self(self.0 - self.0 % alignment)
    }

    pub const fn from_bits(bits: u64) -> Self {
        Self(bits)
    }

    pub const fn into_bits(self) -> u64 {
        self.0
    }
}

/// Wraps, as the GPU's adders do: an address read from GPU memory can hold anything.
impl Add<u64> for GpuVa {
    type Output = Self;

    fn add(self, bytes: u64) -> Self {
        Self(self.0.wrapping_add(bytes))
    }
}

impl AddAssign<u64> for GpuVa {
    fn add_assign(&mut self, bytes: u64) {
        *self = *self + bytes;
    }
}

impl Sub for GpuVa {
    type Output = u64;

    fn sub(self, base: Self) -> u64 {
        self.0.wrapping_sub(base.0)
    }
}

impl fmt::Display for GpuVa {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.0)
    }
}

impl fmt::Debug for GpuVa {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
