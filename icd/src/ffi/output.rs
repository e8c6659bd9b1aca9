//! Where results go: values, arrays and the two-call enumeration idiom.

use std::ops::{Deref, DerefMut};

use ash::{prelude::VkResult, vk};

use super::Count;
use super::call::Arg;

/// A value that the application initialised and we complete, such as a structure with a chain.
/// We never store a pointer of our own in one, so its chain stays valid.
pub(crate) struct InOut<T>(*mut T);

impl<T> Arg for InOut<T> {
    type Raw = *mut T;
    unsafe fn decode(raw: *mut T) -> Self {
        Self(raw)
    }
}

impl<T> Deref for InOut<T> {
    type Target = T;
    fn deref(&self) -> &T {
        // SAFETY: Vulkan requires the pointer to be valid until the call returns.
        unsafe { &*self.0 }
    }
}

impl<T> DerefMut for InOut<T> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: Vulkan gives the call its outputs to itself, and only `self` leads to this one.
        unsafe { &mut *self.0 }
    }
}

/// Where a result goes. It may be uninitialised.
pub(crate) struct Out<T>(*mut T);

impl<T> Arg for Out<T> {
    type Raw = *mut T;
    unsafe fn decode(raw: *mut T) -> Self {
        Self(raw)
    }
}

impl<T> Out<T> {
    pub(crate) fn set(self, value: T) {
        // SAFETY: Vulkan requires an output's pointer to be aligned and writable.
        unsafe { self.0.write(value) }
    }
}

/// An output array whose length is another parameter.
pub(crate) struct OutArray<T>(*mut T);

impl<T> Arg for OutArray<T> {
    type Raw = *mut T;
    unsafe fn decode(raw: *mut T) -> Self {
        Self(raw)
    }
}

impl<T> OutArray<T> {
    /// Stores `values` from the first element on. A null array takes nothing.
    ///
    /// # Safety
    /// There must be no more values than the length that the call gave for this array.
    pub(crate) unsafe fn store(&self, values: impl IntoIterator<Item = T>) {
        if !self.0.is_null() {
            for (index, value) in values.into_iter().enumerate() {
                // SAFETY: the array is not null, and the caller keeps `index` within it.
                unsafe { self.0.add(index).write(value) };
            }
        }
    }

    /// As `store`, for an array whose length is the call's first [`Count`].
    pub(crate) fn store_up_to(&self, count: Count, values: impl Iterator<Item = T>) {
        // SAFETY: only the call can make a `Count`, and no more values than that are stored.
        unsafe { self.store(values.take(count.get() as usize)) }
    }

    /// Gives the number of `items` if the array is null, and otherwise as many as fit.
    pub(crate) fn enumerate(self, count: InOut<u32>, items: &[T]) -> VkResult<()>
    where
        T: Copy,
    {
        // SAFETY: `enumerate_with` passes only elements within the array.
        self.enumerate_with(count, items, |slot, &item| unsafe { slot.write(item) })
    }

    /// As `enumerate`, for elements that the application initialised with a type and a chain.
    pub(crate) fn enumerate_into<Item>(
        self,
        count: InOut<u32>,
        items: &[Item],
        fill: impl Fn(&mut T, &Item),
    ) -> VkResult<()> {
        // SAFETY: `enumerate_with` passes only elements within the array.
        self.enumerate_with(count, items, |slot, item| fill(unsafe { &mut *slot }, item))
    }

    /// As `enumerate_into`, where the chains are filled too.
    pub(crate) fn enumerate_chained<Item>(
        self,
        count: InOut<u32>,
        items: &[Item],
        fill: impl Fn(InOut<T>, &Item),
    ) -> VkResult<()> {
        self.enumerate_with(count, items, |slot, item| fill(InOut(slot), item))
    }

    fn enumerate_with<Item>(
        self,
        mut count: InOut<u32>,
        items: &[Item],
        fill: impl Fn(*mut T, &Item),
    ) -> VkResult<()> {
        if self.0.is_null() {
            *count = items.len() as u32;
            return Ok(());
        }
        let fitting = items.len().min(*count as usize);
        for (index, item) in items[..fitting].iter().enumerate() {
            fill(self.0.wrapping_add(index), item);
        }
        *count = fitting as u32;
        if fitting < items.len() { Err(vk::Result::INCOMPLETE) } else { Ok(()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn enumeration_counts_then_fills_what_fits() {
        let mut count = 0;
        OutArray(std::ptr::null_mut()).enumerate(InOut(&mut count), &[7, 8, 9]).unwrap();
        assert_eq!(count, 3);

        let (mut count, mut room) = (2, [0; 3]);
        let result = OutArray(room.as_mut_ptr()).enumerate(InOut(&mut count), &[7, 8, 9]);
        assert_eq!((result, count, room), (Err(vk::Result::INCOMPLETE), 2, [7, 8, 0]));
    }
}
