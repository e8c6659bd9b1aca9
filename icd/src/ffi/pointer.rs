//! Pointer parameters: inputs, outputs, arrays and the two-call enumeration idiom.

use std::ffi::c_void;
use std::ops::{Deref, DerefMut};

use ash::{prelude::VkResult, vk};

use super::call::Arg;
use super::object::Object;

/// The elements behind a pointer, which may be null or dangling if `count` is zero.
///
/// # Safety
/// `count` elements must be readable at `first` for `'a`.
pub(crate) unsafe fn slice<'a, T>(first: *const T, count: u32) -> &'a [T] {
    if count == 0 || first.is_null() {
        return &[];
    }
    // SAFETY: the caller's promise.
    unsafe { std::slice::from_raw_parts(first, count as usize) }
}

/// As [`slice`], for untyped data.
///
/// # Safety
/// `size` bytes must be readable at `data` for `'a`.
pub(crate) unsafe fn bytes<'a>(data: *const c_void, size: usize) -> &'a [u8] {
    if size == 0 || data.is_null() {
        return &[];
    }
    // SAFETY: the caller's promise.
    unsafe { std::slice::from_raw_parts(data.cast(), size) }
}

/// A structure from the application. Its pointers and handles follow valid usage too.
pub(crate) struct In<T>(*const T);

impl<T> Arg for In<T> {
    type Raw = *const T;
    unsafe fn decode(raw: *const T) -> Self {
        Self(raw)
    }
}

impl<T> Deref for In<T> {
    type Target = T;
    fn deref(&self) -> &T {
        // SAFETY: valid usage, which `decode` asks for.
        unsafe { &*self.0 }
    }
}

/// A value that the application initialised and we complete, such as a structure with a chain.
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
        // SAFETY: valid usage, which `decode` asks for.
        unsafe { &*self.0 }
    }
}

impl<T> DerefMut for InOut<T> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: valid usage, which `decode` asks for.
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
        // SAFETY: valid usage, which `decode` asks for.
        unsafe { self.0.write(value) }
    }
}

/// An input array whose length is another parameter.
pub(crate) struct Array<T>(*const T);

impl<T> Arg for Array<T> {
    type Raw = *const T;
    unsafe fn decode(raw: *const T) -> Self {
        Self(raw)
    }
}

impl<T> Array<T> {
    /// # Safety
    /// `count` must be the length that the call gave for this array.
    pub(crate) unsafe fn take(&self, count: u32) -> &[T] {
        // SAFETY: valid usage and the caller's promise.
        unsafe { slice(self.0, count) }
    }

    /// The objects behind an array of handles.
    ///
    /// # Safety
    /// As for `take`; no handle may be null.
    pub(crate) unsafe fn objects<'a, O: Object<Handle = T> + 'a>(
        &'a self,
        count: u32,
    ) -> impl Iterator<Item = &'a O>
    where
        T: Copy,
    {
        // SAFETY: valid usage and the caller's promise.
        unsafe { self.take(count).iter().map(|&handle| O::borrow(handle)) }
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
                // SAFETY: valid usage and the caller's promise.
                unsafe { self.0.add(index).write(value) };
            }
        }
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
