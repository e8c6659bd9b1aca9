//! What the application passes in: structures, arrays with their counts, and strings.

use std::ffi::{CStr, c_char, c_void};
use std::marker::PhantomData;
use std::ops::Deref;

use super::call::Arg;
use super::object::Object;

/// Untyped data, whose pointer may be null or dangling if `size` is zero.
///
/// # Safety
/// `size` bytes must be readable at `data` for `'a`.
pub(crate) unsafe fn bytes<'a>(data: *const c_void, size: usize) -> &'a [u8] {
    if size == 0 || data.is_null() {
        return &[];
    }
    // SAFETY: the pointer is not null, bytes need no alignment, and the caller vouches for `size`.
    unsafe { std::slice::from_raw_parts(data.cast(), size) }
}

/// A structure or an array of the application's, which stays valid for `'a`.
///
/// Unlike a reference, it cannot point at a value of ours. So its chain, and the handles and
/// pointers in it, are as valid as Vulkan requires, and safe code can follow them.
pub(crate) struct In<'a, T: ?Sized>(*const T, PhantomData<&'a T>);

impl<T: ?Sized> Copy for In<'_, T> {}

impl<T: ?Sized> Clone for In<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Arg for In<'_, T> {
    type Raw = *const T;
    unsafe fn decode(raw: *const T) -> Self {
        Self(raw, PhantomData)
    }
}

impl<T> Arg for Option<In<'_, T>> {
    type Raw = *const T;
    unsafe fn decode(raw: *const T) -> Self {
        (!raw.is_null()).then_some(In(raw, PhantomData))
    }
}

impl Arg for &CStr {
    type Raw = *const c_char;
    unsafe fn decode(raw: *const c_char) -> Self {
        // SAFETY: Vulkan declares every name as a null-terminated string.
        unsafe { CStr::from_ptr(raw) }
    }
}

impl<'a, T: ?Sized> In<'a, T> {
    pub(crate) fn into_ref(self) -> &'a T {
        // SAFETY: an `In` is made only from a pointer that Vulkan requires to be valid for `'a`.
        unsafe { &*self.0 }
    }
}

impl<T: ?Sized> Deref for In<'_, T> {
    type Target = T;
    fn deref(&self) -> &T {
        self.into_ref()
    }
}

impl<T> Default for In<'_, [T]> {
    fn default() -> Self {
        Self(<&[T]>::default(), PhantomData)
    }
}

impl<'a, T> In<'a, [T]> {
    /// The array is empty if `first` is null. `first` may dangle if `count` is zero.
    ///
    /// # Safety
    /// Otherwise `first` must lead to `count` valid elements of the application's, for `'a`.
    pub(crate) unsafe fn array(first: *const T, count: u32) -> Self {
        if count == 0 || first.is_null() {
            return Self::default();
        }
        Self(std::ptr::slice_from_raw_parts(first, count as usize), PhantomData)
    }

    pub(crate) fn each(self) -> impl ExactSizeIterator<Item = In<'a, T>> {
        self.into_ref().iter().map(|element| In(element, PhantomData))
    }

    /// The objects behind an array of handles, none of which may be null.
    pub(crate) fn objects<O: Object<Handle = T>>(self) -> impl ExactSizeIterator<Item = &'a O>
    where
        T: Copy,
    {
        self.optional_objects().map(|object| object.expect("a null handle"))
    }

    pub(crate) fn optional_objects<O: Object<Handle = T>>(
        self,
    ) -> impl ExactSizeIterator<Item = Option<&'a O>>
    where
        T: Copy,
    {
        // SAFETY: each handle in a valid array is live or null.
        self.into_ref().iter().map(|&handle| unsafe { O::borrow_optional(handle) })
    }
}

impl<'a> In<'a, [*const c_char]> {
    pub(crate) fn strings(self) -> impl Iterator<Item = &'a CStr> {
        // SAFETY: Vulkan's arrays of names hold null-terminated strings.
        self.into_ref().iter().map(|&name| unsafe { CStr::from_ptr(name) })
    }
}

/// The length of every array parameter that has the same `ID`, like `len` in the registry.
#[derive(Clone, Copy)]
pub(crate) struct Count<const ID: u8 = 0>(u32);

impl<const ID: u8> Arg for Count<ID> {
    type Raw = u32;
    unsafe fn decode(raw: u32) -> Self {
        Self(raw)
    }
}

impl<const ID: u8> Count<ID> {
    pub(crate) fn get(self) -> u32 {
        self.0
    }
}

/// An input array whose length is the [`Count`] parameter with the same `ID`.
pub(crate) struct Array<'a, T, const ID: u8 = 0>(*const T, PhantomData<&'a T>);

impl<T, const ID: u8> Arg for Array<'_, T, ID> {
    type Raw = *const T;
    unsafe fn decode(raw: *const T) -> Self {
        Self(raw, PhantomData)
    }
}

impl<'a, T, const ID: u8> Array<'a, T, ID> {
    pub(crate) fn take(self, count: Count<ID>) -> In<'a, [T]> {
        // SAFETY: only the call can make a `Count`, and the signature pairs it with this array.
        unsafe { In::array(self.0, count.0) }
    }
}
