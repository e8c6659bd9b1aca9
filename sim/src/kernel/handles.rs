//! Tables of kernel objects. Like the kernel's, they give out the lowest free handle from 1.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use embla_winsys::Errno;

pub(super) struct Handles<T> {
    objects: Vec<Option<T>>,
    free: BinaryHeap<Reverse<u32>>,
}

impl<T> Default for Handles<T> {
    fn default() -> Self {
        Self { objects: vec![None], free: BinaryHeap::new() }
    }
}

impl<T> Handles<T> {
    pub(super) fn insert(&mut self, object: T) -> u32 {
        let Reverse(handle) = self.free.pop().unwrap_or_else(|| {
            self.objects.push(None);
            Reverse(self.objects.len() as u32 - 1)
        });
        self.objects[handle as usize] = Some(object);
        handle
    }

    /// Closing an unknown handle is `EINVAL`, though using one is `ENOENT`.
    pub(super) fn remove(&mut self, handle: u32) -> Result<T, Errno> {
        let object = self.objects.get_mut(handle as usize).and_then(Option::take);
        object.inspect(|_| self.free.push(Reverse(handle))).ok_or(Errno::EINVAL)
    }

    pub(super) fn get(&self, handle: u32) -> Result<&T, Errno> {
        self.objects.get(handle as usize).and_then(Option::as_ref).ok_or(Errno::ENOENT)
    }

    pub(super) fn get_mut(&mut self, handle: u32) -> Result<&mut T, Errno> {
        self.objects.get_mut(handle as usize).and_then(Option::as_mut).ok_or(Errno::ENOENT)
    }
}
