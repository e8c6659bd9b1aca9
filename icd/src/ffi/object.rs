//! Handles and the memory behind them, which comes from the application's allocation callbacks.

use std::alloc::Layout;
use std::collections::BTreeMap;
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;
use std::sync::Mutex;

use ash::prelude::VkResult;
use ash::vk::{self, Handle};

use super::Out;
use super::call::Arg;

/// The loader checks for this in a new dispatchable object, then puts its table there.
const ICD_LOADER_MAGIC: usize = 0x01CD_C0DE;

/// What a handle points to.
#[repr(C)]
struct Shell<T> {
    loader_data: usize,
    private_data: PrivateData,
    allocator: Allocator,
    object: T,
}

fn shell<T: Object>(handle: T::Handle) -> *mut Shell<T> {
    std::ptr::with_exposed_provenance_mut(handle.as_raw() as usize)
}

/// Tells a non-dispatchable handle of ours, whose magic nobody overwrites, from another's structure.
///
/// # Safety
/// `handle` must be null, or point to at least one aligned 32-bit word.
pub(crate) unsafe fn is_ours(handle: u64) -> bool {
    const { assert!(cfg!(target_endian = "little")) };
    let word = std::ptr::with_exposed_provenance::<u32>(handle as usize);
    // SAFETY: the pointer is null or has an aligned word behind it, and any bits make a `u32`.
    unsafe { word.as_ref() }.is_some_and(|&word| word == ICD_LOADER_MAGIC as u32)
}

/// The application's values on an object, by slot.
pub(crate) type PrivateData = Mutex<BTreeMap<u64, u64>>;

/// # Safety
/// `handle` must be live for `'a`, and may be of any type.
pub(crate) unsafe fn private_data<'a>(handle: u64) -> &'a PrivateData {
    let shell: *const Shell<()> = std::ptr::with_exposed_provenance(handle as usize);
    // SAFETY: all shells start alike.
    unsafe { &(*shell).private_data }
}

/// A type that Vulkan names by a handle, which the application may use on any of its threads, and
/// in most calls on several at once.
pub(crate) trait Object: Sized + Send + Sync + 'static {
    type Handle: Handle + Copy;
    const SCOPE: vk::SystemAllocationScope = vk::SystemAllocationScope::OBJECT;

    /// Notes that a call which had the object to itself panicked.
    fn poison(&mut self) {}

    /// # Safety
    /// `handle` must be live for `'a`.
    unsafe fn borrow<'a>(handle: Self::Handle) -> &'a Self {
        // SAFETY: a live handle points to a shell of this type.
        unsafe { &(*shell::<Self>(handle)).object }
    }

    /// # Safety
    /// `handle` must be null, or live for `'a`.
    unsafe fn borrow_optional<'a>(handle: Self::Handle) -> Option<&'a Self> {
        // SAFETY: a handle that is not null is live.
        (!handle.is_null()).then(|| unsafe { Self::borrow(handle) })
    }

    /// # Safety
    /// `handle` must be live and externally synchronized for `'a`.
    unsafe fn borrow_mut<'a>(handle: Self::Handle) -> &'a mut Self {
        // SAFETY: a live handle points to a shell of this type.
        unsafe { &mut (*shell::<Self>(handle)).object }
    }
}

impl<T: Object> Arg for &T {
    type Raw = T::Handle;
    unsafe fn decode(handle: T::Handle) -> Self {
        // SAFETY: Vulkan requires a handle parameter to be live until the call returns.
        unsafe { T::borrow(handle) }
    }
}

impl<T: Object> Arg for Option<&T> {
    type Raw = T::Handle;
    unsafe fn decode(handle: T::Handle) -> Self {
        // SAFETY: Vulkan requires an optional handle to be null, or live until the call returns.
        unsafe { T::borrow_optional(handle) }
    }
}

/// A `&mut` stands for a parameter that the specification marks as externally synchronized.
impl<T: Object> Arg for &mut T {
    type Raw = T::Handle;
    unsafe fn decode(handle: T::Handle) -> Self {
        // SAFETY: external synchronization gives the call this object to itself.
        unsafe { T::borrow_mut(handle) }
    }

    unsafe fn poison(handle: T::Handle) {
        // SAFETY: as for `decode`.
        unsafe { Self::decode(handle) }.poison();
    }
}

/// The `pAllocator` parameter.
#[derive(Clone, Copy)]
pub(crate) struct Callbacks(Option<vk::AllocationCallbacks<'static>>);

impl Arg for Callbacks {
    type Raw = *const vk::AllocationCallbacks<'static>;
    unsafe fn decode(raw: Self::Raw) -> Self {
        // SAFETY: `pAllocator` is null, or points to valid callbacks.
        Self(unsafe { raw.as_ref() }.copied())
    }
}

/// Where shells come from: the nearest callbacks that the application gave, or else Rust's heap.
#[derive(Clone, Copy, Default)]
pub(crate) struct Allocator(Option<vk::AllocationCallbacks<'static>>);

// SAFETY: Vulkan lets a call on any thread use the callbacks, and has them guard their own data.
unsafe impl Send for Allocator {}
// SAFETY: as for `Send`.
unsafe impl Sync for Allocator {}

impl Allocator {
    pub(crate) fn overridden_by(self, callbacks: Callbacks) -> Self {
        Self(callbacks.0.or(self.0))
    }

    pub(crate) fn own<T: Object>(self, object: T) -> VkResult<Owned<T>> {
        let memory = self.allocate(Layout::new::<Shell<T>>(), T::SCOPE)?.cast();
        // SAFETY: the memory is new, and has a shell's layout.
        unsafe {
            memory.write(Shell {
                loader_data: ICD_LOADER_MAGIC,
                private_data: PrivateData::default(),
                allocator: self,
                object,
            })
        };
        Ok(Owned(memory))
    }

    fn allocate(self, layout: Layout, scope: vk::SystemAllocationScope) -> VkResult<NonNull<u8>> {
        // SAFETY: `pfnAllocation` takes any power of two as an alignment, and no shell is empty.
        let memory = unsafe {
            match self.0 {
                Some(vk::AllocationCallbacks { p_user_data, pfn_allocation: Some(f), .. }) => {
                    f(p_user_data, layout.size(), layout.align(), scope).cast()
                }
                _ => std::alloc::alloc(layout),
            }
        };
        NonNull::new(memory).ok_or(vk::Result::ERROR_OUT_OF_HOST_MEMORY)
    }

    /// # Safety
    /// `memory` must come from a compatible allocator's `allocate`, with this layout.
    unsafe fn free(self, memory: NonNull<u8>, layout: Layout) {
        // SAFETY: `memory` came from compatible callbacks, or else from Rust's heap with `layout`.
        unsafe {
            match self.0 {
                Some(vk::AllocationCallbacks { p_user_data, pfn_free: Some(f), .. }) => {
                    f(p_user_data, memory.as_ptr().cast());
                }
                _ => std::alloc::dealloc(memory.as_ptr(), layout),
            }
        }
    }
}

/// An object in its shell, freed on drop.
pub(crate) struct Owned<T: Object>(NonNull<Shell<T>>);

// SAFETY: it owns the shell as a `Box` would, and all in a shell is `Send` and `Sync`.
unsafe impl<T: Object> Send for Owned<T> {}
// SAFETY: as for `Send`.
unsafe impl<T: Object> Sync for Owned<T> {}

impl<T: Object> Owned<T> {
    pub(crate) fn handle(&self) -> T::Handle {
        T::Handle::from_raw(self.0.as_ptr().expose_provenance() as u64)
    }

    /// Hands the object to the application, which will destroy it.
    pub(crate) fn into_handle(self) -> T::Handle {
        std::mem::ManuallyDrop::new(self).handle()
    }

    /// Frees through the callbacks given at destruction, which need only be compatible with those
    /// given at creation.
    pub(crate) fn destroy(self, callbacks: Callbacks) {
        // SAFETY: we own the shell.
        let allocator = unsafe { &mut (*self.0.as_ptr()).allocator };
        *allocator = allocator.overridden_by(callbacks);
    }
}

/// An `Owned` stands for the object that a command destroys.
impl<T: Object> Arg for Option<Owned<T>> {
    type Raw = T::Handle;
    unsafe fn decode(handle: T::Handle) -> Self {
        NonNull::new(shell::<T>(handle)).map(Owned)
    }
}

impl<T: Object> Deref for Owned<T> {
    type Target = T;
    fn deref(&self) -> &T {
        // SAFETY: we own the shell.
        unsafe { &(*self.0.as_ptr()).object }
    }
}

impl<T: Object> DerefMut for Owned<T> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: we own the shell.
        unsafe { &mut (*self.0.as_ptr()).object }
    }
}

impl<T: Object> Drop for Owned<T> {
    fn drop(&mut self) {
        // SAFETY: we own the shell, which `own` made with this allocator or a compatible one.
        unsafe {
            let shell = self.0.read();
            shell.allocator.free(self.0.cast(), Layout::new::<Shell<T>>());
        }
    }
}

/// An object that others are made from, and whose allocator they inherit.
pub(crate) struct Parent<T: Object> {
    object: &'static T,
    allocator: Allocator,
}

impl<T: Object> Arg for Parent<T> {
    type Raw = T::Handle;
    unsafe fn decode(handle: T::Handle) -> Self {
        // SAFETY: the parent's handle is live, so it points to a shell of this type.
        unsafe { Self { object: T::borrow(handle), allocator: (*shell::<T>(handle)).allocator } }
    }
}

impl<T: Object> Deref for Parent<T> {
    type Target = T;
    fn deref(&self) -> &T {
        self.object
    }
}

impl<T: Object> Parent<T> {
    pub(crate) fn allocator(&self, callbacks: Callbacks) -> Allocator {
        self.allocator.overridden_by(callbacks)
    }

    /// Gives the application a handle to `child`.
    pub(crate) fn create<Child: Object>(
        &self,
        child: Child,
        callbacks: Callbacks,
        out: Out<Child::Handle>,
    ) -> VkResult<()> {
        out.set(self.allocator(callbacks).own(child)?.into_handle());
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::entry::surface::{Surface, Target};

    #[test]
    fn the_loaders_own_surface_is_not_taken_for_ours() {
        let ours = Allocator::default().own(Surface::from(Target::Headless)).unwrap();
        // `VK_ICD_WSI_PLATFORM_DIRECTFB`, and padding.
        let foreign = [13_u32, 0];
        let handles = [ours.handle().as_raw(), foreign.as_ptr().expose_provenance() as u64, 0];
        // SAFETY: each is live or null.
        assert_eq!(handles.map(|handle| unsafe { is_ours(handle) }), [true, false, false]);
    }
}
