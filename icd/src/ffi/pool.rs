//! The objects that a command pool or a descriptor pool owns.

use std::collections::HashMap;

use ash::prelude::VkResult;
use ash::vk::{self, Handle};

use super::{Allocator, Object, OutArray, Owned};

pub(crate) struct Members<T: Object> {
    allocator: Allocator,
    by_handle: HashMap<u64, Owned<T>>,
}

impl<T: Object> Members<T> {
    pub(crate) fn new(allocator: Allocator) -> Self {
        Self { allocator, by_handle: HashMap::new() }
    }

    /// Adds all of `objects` or none. After a failure every handle in `out` is null.
    ///
    /// # Safety
    /// `out` must have an element for each object.
    pub(crate) unsafe fn add(
        &mut self,
        objects: impl ExactSizeIterator<Item = VkResult<T>>,
        out: OutArray<T::Handle>,
    ) -> VkResult<()> {
        // SAFETY: `out` has an element for each object, and this stores that many.
        unsafe { out.store((0..objects.len()).map(|_| T::Handle::from_raw(0))) };
        let mut added = Vec::new();
        let room = added.try_reserve(objects.len()).and(self.by_handle.try_reserve(objects.len()));
        room.or(Err(vk::Result::ERROR_OUT_OF_HOST_MEMORY))?;
        for object in objects {
            added.push(self.allocator.own(object?)?);
        }
        // SAFETY: `added` has one element for each object, as `out` does.
        unsafe { out.store(added.iter().map(Owned::handle)) };
        self.by_handle.extend(added.into_iter().map(|object| (object.handle().as_raw(), object)));
        Ok(())
    }

    /// Null handles are ignored.
    pub(crate) fn remove(&mut self, handles: &[T::Handle]) {
        for handle in handles {
            self.by_handle.remove(&handle.as_raw());
        }
    }

    pub(crate) fn clear(&mut self) {
        self.by_handle.clear();
    }

    pub(crate) fn len(&self) -> usize {
        self.by_handle.len()
    }

    pub(crate) fn iter_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.by_handle.values_mut().map(|object| &mut **object)
    }
}
