//! Moving descriptors to and from the bytes that the GPU reads.

use std::fmt::Debug;

use super::{Flaw, Inspect, Inspector, Setting};
use crate::GpuVa;

/// A value with a little-endian form in GPU memory.
pub trait Packed: Sized {
    /// Bytes, which is also the stride of a table of these.
    const SIZE: usize;

    /// Reads the first `SIZE` bytes, and panics if there are fewer.
    fn read(bytes: &[u8]) -> Self;

    /// Writes the first `SIZE` bytes, and panics if there are fewer.
    fn write(&self, bytes: &mut [u8]);
}

/// A whole structure that the GPU reads.
pub trait Descriptor: Packed + Inspect + Debug + Copy {
    const NAME: &'static str;
    /// Of one descriptor, or of the start of a table of them.
    const ALIGN: u64;
    /// `[u8; SIZE]`.
    type Bytes: AsRef<[u8]> + Copy;

    fn pack(&self) -> Self::Bytes;

    /// Shows `note` the value of every flag and enum, and reports the first reserved bit that is
    /// set or enum that has no such value.
    fn check(&self, note: &mut dyn FnMut(Setting)) -> Result<(), Flaw> {
        let mut inspector = Inspector::new(Self::NAME, note);
        self.inspect(Self::NAME, &mut inspector);
        inspector.finish()
    }
}

#[inline]
pub(crate) fn read_next<T: Packed>(bytes: &mut &[u8]) -> T {
    let (own, rest) = bytes.split_at(T::SIZE);
    *bytes = rest;
    T::read(own)
}

#[inline]
pub(crate) fn write_next<T: Packed>(value: &T, bytes: &mut &mut [u8]) {
    let (own, rest) = std::mem::take(bytes).split_at_mut(T::SIZE);
    *bytes = rest;
    value.write(own);
}

macro_rules! packed_numbers {
    ($($type:ty),*) => {$(
        impl Packed for $type {
            const SIZE: usize = size_of::<Self>();

            #[inline]
            fn read(bytes: &[u8]) -> Self {
                Self::from_le_bytes(*bytes.first_chunk().expect("a whole field"))
            }

            #[inline]
            fn write(&self, bytes: &mut [u8]) {
                bytes[..Self::SIZE].copy_from_slice(&self.to_le_bytes());
            }
        }
    )*};
}

packed_numbers!(u16, u32, u64, i32, f32);

impl Packed for GpuVa {
    const SIZE: usize = 8;

    #[inline]
    fn read(bytes: &[u8]) -> Self {
        Self(u64::read(bytes))
    }

    #[inline]
    fn write(&self, bytes: &mut [u8]) {
        self.0.write(bytes);
    }
}

impl<T: Packed, const N: usize> Packed for [T; N] {
    const SIZE: usize = N * T::SIZE;

    #[inline]
    fn read(mut bytes: &[u8]) -> Self {
        std::array::from_fn(|_| read_next(&mut bytes))
    }

    #[inline]
    fn write(&self, mut bytes: &mut [u8]) {
        self.iter().for_each(|item| write_next(item, &mut bytes));
    }
}
